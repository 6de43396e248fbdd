"""A curve of estimates, with one band that holds at all its points at once."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError
from fineness_lab.estimates import draws as raw
from fineness_lab.estimates import verdicts
from fineness_lab.estimates.estimate import Estimate, as_estimate
from fineness_lab.estimates.intervals import tail
from fineness_lab.estimates.joint import effective_tests
from fineness_lab.estimates.observers import notify
from fineness_lab.estimates.units import Array
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, Verdict

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike


class Estimates(Plottable):
    """A curve of estimates. `curve[i]` is an Estimate, and arithmetic works point by point.

    Parameters
    ----------
    points : list or dict of Estimate
        Estimates of any kind. Those that share their draws stay correlated.
    at : array-like, optional
        Where each point lies, as a number or a label. By default a Series' index or a dict's
        keys, or else 0, 1, 2, ...
    estimand : str, optional
        What is estimated.

    Attributes
    ----------
    value, se : numpy.ndarray
        The points' values and standard errors.

    Examples
    --------
    >>> curve = fl.Estimates([fl.Estimate(1.0, 0.1), fl.Estimate(2.1, 0.1)], at=[10, 20])
    >>> bool(curve.agrees_with([1, 2]))
    True
    """

    __array_ufunc__ = None  # so that `array - curve` comes to __rsub__
    __pandas_priority__ = 5000  # and `series - curve` too

    def __init__(
        self, points: Iterable[Estimate], at: ArrayLike | None = None, estimand: str = ""
    ) -> None:
        labels = list(points) if isinstance(points, Mapping) else raw.index_of(points)
        given = tuple(points.values() if isinstance(points, Mapping) else points)
        places: Any = labels if at is None else at
        if labels is not None and np.ndim(places) == 1 and list(labels) != list(range(len(given))):
            named = dict(zip(labels, given, strict=True))
            if len(named) == len(given) and set(places) == set(named):
                given = tuple(named[place] for place in places)  # The labels in another order.
        self._points, self.estimand, at = given, estimand, places
        if not self._points or not all(isinstance(point, Estimate) for point in self._points):
            raise InputError("Give one or more Estimates. For draws, use Estimates.from_samples.")
        self.at = np.arange(len(self)) if at is None else np.array(at)
        if self.at.shape != (len(self),):
            raise InputError(
                f"at needs one place for each of {len(self)} points; got {self.at.shape}."
            )
        self.value, self.se = np.array([(point.value, point.se) for point in self]).T

    @classmethod
    def from_samples(
        cls,
        draws: ArrayLike,
        at: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        serial: bool | None = None,
        weights: ArrayLike | None = None,
        estimand: str = "",
    ) -> Estimates:
        """The mean of draws at each point.

        Parameters
        ----------
        draws : array-like
            One row a draw, and one column a point.
        at : array-like, optional
            Where each point lies. By default a frame's column names, or 0, 1, 2, ...
        groups, serial, weights, estimand : optional
            As for `Estimate.from_samples`, for the rows.

        Returns
        -------
        Estimates
        """
        values = raw.as_numbers(draws)
        if values.ndim != 2:
            raise InputError(
                f"Give one row a draw and one column a point; got shape {values.shape}."
            )
        raw.require_finite(values)
        frame: Any = draws
        labelled = hasattr(draws, "iloc")
        columns = (x for _, x in frame.items()) if labelled else np.ascontiguousarray(values.T)
        points = [Estimate.from_samples(x, groups, serial, weights=weights) for x in columns]
        if not labelled:
            return cls(points, at, estimand)
        import pandas as pd

        # Columns 0, 1, 2 may be the points themselves, or only a frame's default labels.
        numbered, places = [*range(len(points))], np.ravel(np.asarray(at)).tolist()
        if list(frame.columns) == numbered != places and set(places) == set(numbered):
            raise InputError("at holds the columns' labels in another order. Use draws[at].")
        return cls(pd.Series(points, frame.columns, object), at, estimand)

    def ci(self, level: float = 0.95, *, anytime: bool = False) -> tuple[Array, Array]:
        """The band that holds at all the points at once, by the max-t correction.

        Parameters
        ----------
        level : float, default 0.95
            How often the whole true curve lies inside such a band.
        anytime : bool, default False
            Hold at every number of draws as well.

        Returns
        -------
        tuple of numpy.ndarray
            (low, high) at each point.
        """
        tests = effective_tests(self._points, level)
        low, high = np.array([x.ci(level, simultaneous=tests, anytime=anytime) for x in self]).T
        return low, high

    def frame(self, level: float = 0.95) -> pd.DataFrame:
        """The curve as a table.

        Parameters
        ----------
        level : float, default 0.95
            The level of the band.

        Returns
        -------
        pandas.DataFrame
            A row a point, with `at`, `value`, `se`, and the band as `low` and `high`.
        """
        import pandas as pd

        low, high = self.ci(level)
        return pd.DataFrame(
            {"at": self.at, "value": self.value, "se": self.se, "low": low, "high": high}
        )

    def agrees_with(
        self,
        reference: Estimates | ArrayLike | Callable[[Array], ArrayLike],
        tol: str | float = "2se",
        *,
        anytime: bool = False,
    ) -> CurveVerdict:
        """Does the whole curve agree with a reference?

        Parameters
        ----------
        reference : Estimates, array-like or callable
            A value for each point, one for all of them, or a function that takes `at`. A Series or
            a dict is matched to `at` by its labels.
        tol : str or float, default "2se"
            The band is widened until a right curve leaves it, anywhere, as seldom as one estimate
            leaves this band. A number is an absolute tolerance at each point.
        anytime : bool, default False
            Widen the band, so that it holds at every number of draws as well.

        Returns
        -------
        Verdict
            That of the point which decides. Its `points` holds the verdict of each.
        """
        others = self._matched(self._values_of(reference) if callable(reference) else reference)
        pairs = [
            (a, as_estimate(b), verdicts.precision_of(b)) for a, b in zip(self, others, strict=True)
        ]
        tests = 1.0
        if k := verdicts.standard_errors(tol):
            tests = effective_tests([a - b for a, b, _ in pairs], 1 - 2 * tail(min(k, 7)))
        points = [verdicts.agreement(a, b, tol, eps, tests, anytime) for a, b, eps in pairs]
        worst = max(range(len(points)), key=lambda i: _severity(points[i]))
        return notify(
            CurveVerdict(**vars(points[worst]), points=tuple(points), at=self.at, worst=worst)
        )

    def _values_of(self, function: Callable[[Any], Any]) -> Any:
        try:
            return function(self.at)
        except (TypeError, ValueError):  # It takes one place at a time, as math.exp does.
            return [function(place) for place in self.at.tolist()]

    def _matched(self, other: Any) -> list[Any]:
        """`other` at each point."""
        if isinstance(other, Estimates) and not np.array_equal(self.at, other.at):
            raise InputError("The two curves must have the same points, in the same order.")
        if isinstance(other, Mapping) or (hasattr(other, "iloc") and other.ndim == 1):
            other = self._by_label(other)
        values = list(other) if np.iterable(other) else [other] * len(self)
        if any(map(np.iterable, values)):
            raise InputError("Give one number for each point; got a row of them for each.")
        if len(values) != len(self):
            raise InputError(
                f"Give one value for each of the {len(self)} points; got {len(values)}."
            )
        return values

    def _by_label(self, other: Any) -> Array:
        """Labels decide, unless one side has only the numbers 0, 1, 2, ... and they do not fit."""
        import pandas as pd

        series, at = pd.Series(other), pd.Index(self.at)
        if series.index.is_unique and at.isin(series.index).all():
            return series.reindex(at).to_numpy()
        if (
            at.equals(series.index)
            or pd.RangeIndex(len(at)).equals(series.index)
            or pd.RangeIndex(len(at)).equals(at)
        ):
            return series.to_numpy()
        raise InputError(
            f"The labels {series.index.tolist()!r:.80} do not match the curve's points "
            f"{at.tolist()!r:.80}. To match by position, give an array."
        )

    def _each(self, operation: Callable[[Any, Any], Estimate], other: object) -> Estimates:
        return Estimates(map(operation, self, self._matched(other)), self.at)

    def __add__(self, other: object) -> Estimates:
        return self._each(operator.add, other)

    def __sub__(self, other: object) -> Estimates:
        return self._each(operator.sub, other)

    def __rsub__(self, other: object) -> Estimates:
        return self._each(lambda ours, theirs: theirs - ours, other)

    def __mul__(self, other: object) -> Estimates:
        return self._each(operator.mul, other)

    def __truediv__(self, other: object) -> Estimates:
        return self._each(operator.truediv, other)

    def __rtruediv__(self, other: object) -> Estimates:
        return self._each(lambda ours, theirs: theirs / ours, other)

    def __pow__(self, other: object) -> Estimates:
        return self._each(operator.pow, other)

    def __neg__(self) -> Estimates:
        return self * -1

    def __abs__(self) -> Estimates:
        return Estimates(map(abs, self), self.at)

    __radd__, __rmul__ = __add__, __mul__

    def __len__(self) -> int:
        return len(self._points)

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self._points)

    def __getitem__(self, place: Any) -> Any:
        if hasattr(place, "iloc") and place.dtype == bool:
            place = self._by_label(place)
        try:
            chosen = np.arange(len(self))[place]
        except IndexError:
            raise IndexError(
                f"Points are numbered 0 to {len(self) - 1}; got {place!r}. "
                "To choose by place, write curve[curve.at == place]."
            ) from None
        if not chosen.ndim:
            return self._points[chosen]
        return Estimates([self._points[i] for i in chosen], self.at[chosen], self.estimand)

    def __repr__(self) -> str:
        ends = (f"{self[i]} at {label_of(self.at[i])}" for i in dict.fromkeys((0, len(self) - 1)))
        name = f"{self.estimand}: " if self.estimand else ""
        return f"<Estimates {name}{len(self)} points, {' to '.join(ends)}>"


@dataclass(frozen=True, repr=False, eq=False)
class CurveVerdict(Verdict[Estimate]):
    """The verdict on a curve: that of its `worst` point, among the `points` that lie `at` these."""

    points: tuple[Verdict[Estimate], ...]
    at: Array
    worst: int

    @property
    def detectable(self) -> float:
        """The smallest true difference that would be found four times in five, at any point."""
        return max(point.detectable for point in self.points)

    def __repr__(self) -> str:
        place = f"worst of {len(self.points)} points at {label_of(self.at[self.worst])}"
        return super().__repr__().replace(" residual=", f" {place}: residual=", 1)


def label_of(place: object) -> str:
    return f"{place:g}" if isinstance(place, float) else str(place)


def _severity(verdict: Verdict[Estimate]) -> tuple[bool, bool, float]:
    edge = verdict.band[verdict.residual > 0]
    share = verdict.residual / edge if edge else 0.0
    return verdict.outcome == FAIL, verdict.outcome == INCONCLUSIVE, share
