"""The error of an Estimate, and the intervals that follow from it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from os import urandom
from typing import Self

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.estimates import intervals
from fineness_lab.estimates.digits import interval_text, with_error
from fineness_lab.estimates.intervals import UNBOUNDED, Bounds, Interval
from fineness_lab.estimates.terms import (
    Influence,
    Opaque,
    Term,
    pooled_df,
    sizes_of,
    total_size,
)


class Uncertain:
    """A value whose error is a sum of independent terms: the base of `Estimate`."""

    value: float
    se: float
    df: float
    n: int | None
    estimand: str
    method: str
    paired: bool = False
    _terms: tuple[Term, ...]
    _interval: Interval | None = None
    _range: Bounds = UNBOUNDED
    # The operands of a result, each with its slope, where some have an interval of their own.
    _parts: tuple[tuple[float, Uncertain], ...] = ()
    # Whether the value moves in steps as large as its error, as a quantile of counts does.
    _discrete: bool = False

    @classmethod
    def _of(
        cls, value: float, terms: Iterable[Term], n: int | None, estimand: str, method: str
    ) -> Self:
        terms = tuple(terms)
        errors = [(term.se, term.df) for term in terms if isinstance(term, Influence)]
        errors += [(t.size, t.df) for t in terms if isinstance(t, Opaque) and t.kind == "error"]
        se = max(math.hypot(*(size for size, _ in errors)), math.hypot(*sizes_of(terms, "slack")))
        reasons = (t.why if isinstance(t, Opaque) else t.doubt for t in terms)
        doubts = dict.fromkeys(filter(None, reasons))
        df = 0.0 if doubts else pooled_df(errors)
        made = object.__new__(cls)
        made.__dict__.update(value=float(value), se=se, df=df, n=n, _terms=terms)
        made.__dict__.update(estimand=estimand, method="; ".join(doubts) or method)
        return made

    def _changed(self, **fields: object) -> Self:
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__ | fields)
        return copy

    def _with(self, *extra: Opaque) -> Self:
        terms = [*self._terms, *(term for term in extra if term.size)]
        made = self._of(self.value, terms, self.n, self.estimand, self.method)
        return made._changed(paired=self.paired, _range=self._range)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"An Estimate is frozen; {name!r} cannot be set.")

    def ci(self, level: float = 0.95, *, simultaneous: float = 1, anytime: bool = False) -> Bounds:
        """The confidence interval, which may be asymmetric.

        Parameters
        ----------
        level : float, default 0.95
            How often such an interval holds the truth.
        simultaneous : float, default 1
            The number of intervals that must hold together at this level.
        anytime : bool, default False
            Hold at every number of draws at once, so that you may look as often as you like, and
            stop when you wish. From 1,000 draws, this is 1.6 to 2.1 times as wide.

        Returns
        -------
        tuple of float
            (low, high). Both are infinite where there is no interval, and `method` says why.
        """
        k = intervals.normal_quantile(level, simultaneous)
        if anytime and self._terms and self.df > 0:
            k = intervals.anytime_quantile(k, self.n)
        return self.bounds(k)

    def bounds(self, k: float) -> Bounds:
        """The interval at the level that ±k standard errors have under the normal law.

        Parameters
        ----------
        k : float
            The normal quantile: 1.96 gives the 95% interval.

        Returns
        -------
        tuple of float
            (low, high).
        """
        if self._interval is not None:
            low, high = self._interval(k)
        elif self.df <= 0:
            return UNBOUNDED
        else:
            shapes = [(t.se, *t.shape) for t in self._terms if isinstance(t, Influence) and t.se]
            if math.isfinite(self._range[1] - self._range[0]):
                shapes = [(se, skew, 0.0, 0.0) for se, skew, _, _ in shapes]  # It has no far tail.
            below, above = intervals.reach(k, self.se, self.df, shapes)
            biases = sizes_of(self._terms, "bias")
            below += sum(bias for bias in biases if bias > 0)
            above -= sum(bias for bias in biases if bias < 0)
            if self._parts and self.se:
                # The parts' reaches add in quadrature, but biases add in full.
                least = below * any(x > 0 for x in biases), above * any(x < 0 for x in biases)
                below, above = map(max, least, self._reach_of_parts(k, (below, above)))
            low, high = self.value - below, self.value + above
        return (max(low, self._range[0]), min(high, self._range[1])) if self.df > 0 else (low, high)

    def _reach_of_parts(self, k: float, plain: Bounds) -> Bounds:
        """Each side adds the parts' own reach on that side in quadrature (MOVER).

        Pairing scales that as it scales the error. As far as the parts cancel, their shapes say
        little, and the `plain` reach is a floor. A discrete part's step adds in full.
        """
        apart = math.hypot(*(slope * total_size(x._terms) for slope, x in self._parts))
        scale = total_size(self._terms) / apart if apart else 1.0
        ends = [sorted(s * (end - x.value) for end in x.bounds(k)) for s, x in self._parts]
        steps = np.array([x._discrete for _, x in self._parts])
        below, above = (
            max(scale * math.hypot(*own[~steps]) + float(own[steps].sum()), (1 - scale**2) * floor)
            for own, floor in zip(np.abs(ends).T, plain, strict=True)
        )
        return below, above

    def named(self, estimand: str) -> Self:
        """The same estimate under another name.

        Parameters
        ----------
        estimand : str
            What is estimated, as cards and plots show it.

        Returns
        -------
        Estimate
        """
        return self._changed(estimand=estimand)

    def within(self, low: float = -math.inf, high: float = math.inf) -> Self:
        """Declare the range of the quantity. Its interval, and that of a difference, stay inside.

        Parameters
        ----------
        low, high : float
            The least and the most that the quantity can be.

        Returns
        -------
        Estimate
        """
        if low > high:
            raise InputError(f"low must not exceed high; got {low!r} and {high!r}.")
        low, high = max(low, self._range[0]), min(high, self._range[1])
        return self._changed(_range=(min(low, self.value), max(high, self.value)))

    def with_interval(self, interval: Interval, method: str | None = None) -> Self:
        """The same estimate with an interval of its own.

        Parameters
        ----------
        interval : callable
            Takes the normal quantile `k`, as `bounds` does, and gives (low, high). It must pickle.
        method : str, optional
            How the interval is found.

        Returns
        -------
        Estimate
        """
        return self._changed(_interval=interval, method=method or self.method)

    def widened(
        self, *, error: float = 0, slack: float = 0, bias: float = 0, df: float = math.inf
    ) -> Self:
        """Allow for something that the units do not show.

        Parameters
        ----------
        error : float
            An independent standard error.
        slack : float
            Room for events too rare to have been seen. The standard error is at least this.
        bias : float
            The most by which the value may be too high.
        df : float, optional
            The degrees of freedom of `error`.

        Returns
        -------
        Estimate
        """
        return self._with(
            Opaque.new(error, df=df), Opaque.new(slack, "slack"), Opaque.new(bias, "bias")
        )

    def unbounded(self, why: str) -> Self:
        """The same value with no interval, so that every decision on it is INCONCLUSIVE.

        Parameters
        ----------
        why : str
            The reason. It becomes the `method`, also of whatever is computed from this.

        Returns
        -------
        Estimate
        """
        return self._with(Opaque.new(1.0, "unknown")._replace(why=why or "no reason was given"))

    def twin(self) -> Self:
        """As if from another model that gave the same answers.

        Returns
        -------
        Estimate
            In a difference with this one, what was seen cancels, and what was unseen does not.
        """
        terms = (t._replace(token=urandom(12)) if isinstance(t, Opaque) else t for t in self._terms)
        return self._changed(_terms=tuple(terms))

    def unpaired(self) -> Self:
        """The same value and error, taken as independent of every other estimate.

        Returns
        -------
        Estimate
        """
        terms = (t.unpaired() if isinstance(t, Influence) else t for t in self.twin()._terms)
        return self._changed(_terms=tuple(terms), paired=False)

    def __float__(self) -> float:
        return self.value

    def __round__(self, digits: int | None = None) -> float:
        return round(self.value, digits)

    def __format__(self, spec: str) -> str:
        if math.isnan(self.value):
            return "n/a"
        if self.df <= 0 and not self.se:
            return f"{self.value:{spec or '.4g'}} ± ?"
        if not spec:
            return with_error(self.value, self.se)
        return f"{self.value:{spec}} ± {self.se:{spec.replace('+', '')}}"

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        name = f"{self.estimand}: " if self.estimand else ""
        if not self._terms:
            return f"<Estimate {name}{self.value:.12g} (exact)>"
        count = f" n={self.n}" if self.n else ""
        why = f": {self.method}" if self.df <= 0 else ""
        return f"<Estimate {name}{self} 95% {interval_text(*self.ci(), self.se)}{count}{why}>"
