"""A number with a measured error bar: the class that users hold, and what they ask of it."""

from __future__ import annotations

import math
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError, MissingErrorBar, require_integer
from fineness_lab.estimates import draws as raw
from fineness_lab.estimates import verdicts
from fineness_lab.estimates.observers import notify
from fineness_lab.estimates.sampled import Sampled
from fineness_lab.estimates.terms import Influence, Opaque, Term, fixed_error
from fineness_lab.estimates.units import Array
from fineness_lab.estimates.verdicts import Decision, Verdict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Estimate(Sampled, Plottable):
    """A value and its standard error. Arithmetic keeps the correlation between estimates.

    Call it where you know the error. To measure one, use `from_samples`, `from_quantile`,
    `from_chains` or `from_statistic`.

    Parameters
    ----------
    value : float
        The estimate.
    se : float
        Its standard error, which is kept as it is. Say 0 for an exact number.
    n : int, optional
        The number of draws behind it, which gives the degrees of freedom.
    estimand, method : str, optional
        What is estimated, and how the error was found.
    samples : array-like, optional
        The draws. They give only the correlation with other estimates, and only if their mean is
        the value.

    Attributes
    ----------
    df : float
        The degrees of freedom of `se`. It is 0 where there is no interval, and `method` says why.
    paired : bool
        For a result of arithmetic, whether the two sides shared their units.
    effective_n : float or None
        For weighted draws or chains, how many equal, independent draws they are worth.
    r_hat : float or None
        For chains, the rank-normalised split R-hat.

    Examples
    --------
    >>> fl.Estimate(0.74, 0.04) - fl.Estimate(0.60, 0.03)
    <Estimate 0.140 ± 0.050 95% [0.042, 0.238]>
    """

    def __init__(
        self,
        value: float,
        se: float | None = None,
        n: int | None = None,
        estimand: str = "",
        method: str = "",
        samples: ArrayLike | None = None,
    ) -> None:
        if not isinstance(value, Real) and np.iterable(value) and not isinstance(value, str):
            raise InputError("For the mean of draws, use Estimate.from_samples(draws).")
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"An Estimate's value must be a finite number; got {value!r}.")
        if not isinstance(se, Real) or not 0 <= float(se) < math.inf:
            raise MissingErrorBar(
                f"An Estimate needs a finite standard error of 0 or more; got se={se!r}. "
                "Use Estimate.from_samples(draws) to measure it, or se=0 for an exact value."
            )
        value, se = float(value), float(se)
        n = None if n is None else require_integer("n", n, 1)
        term: Term | None = None
        mean = None
        if samples is not None:
            values = raw.as_draws(samples)
            n = n or len(values)
            centre, influence = raw.mean_of(values, raw.units_of(samples, [values], None, False))
            # Wide enough for a mean that was taken in single precision.
            if influence.se and abs(centre - value) <= 1e-3 * influence.se + 1e-12 * abs(value):
                term, mean = influence.with_se(se, len(values) - 1), centre
                term.mark_as_sample(value)
        term = term or Opaque.new(se, df=n - 1 if n and n > 1 else math.inf)._replace(fixed=not n)
        method = method or ("supplied standard error" if se else "exact")
        made = self._of(value, [term] if se else [], n, estimand, method)
        self.__dict__.update(vars(made), se=se, _mean=mean if se else None)

    @property
    def samples(self) -> Array | None:
        """The draws behind a plain mean, to within rounding. Other estimates have None."""
        term = self._terms[0] if self._terms else None
        if self._mean is None or not isinstance(term, Influence):
            return None
        return term.values + self._mean

    @property
    def _in_order(self) -> Influence | None:
        """Sorted draws have lost their order, and the first of them are no sample."""
        term = None if self._mean is None else self._terms[0]
        return term if isinstance(term, Influence) and not raw.is_sorted(term.values) else None

    def first(self, n: int) -> Estimate:
        """A mean from its first draws, as a shorter run would have given it.

        Parameters
        ----------
        n : int
            How many draws to keep. A supplied standard error grows as their root.

        Returns
        -------
        Estimate
        """
        if (term := self._in_order) is None:
            raise InputError(
                "Only the mean of draws that are still in their order has first draws. "
                "Make it with Estimate.from_samples, and do not sort them."
            )
        units = term.units
        if require_integer("n", n, 2) > units.n:
            raise InputError(f"n must be at most the {units.n:,} draws that there are; got {n:,}.")
        if n == units.n:
            return self
        draws = values = term.values[:n] + self._mean
        if (
            self._boolean or self._interval is not None
        ):  # a rate: its draws must be exactly 0 and 1 again
            draws = values > 0.5 if self._boolean else values.round()
        if units.ids is not None:
            import pandas as pd

            draws = pd.Series(draws, units.ids[:n])
        if term.fixed:
            se = self.se * math.sqrt(units.n / n)
            return Estimate(float(values.mean()), se, n, self.estimand, self.method, draws)
        groups = None if units.groups is None else units.groups[:n]
        return Estimate.from_samples(draws, groups, units.serial, self.estimand)

    def agrees_with(
        self, other: Estimate | float, tol: str | float = "2se", *, anytime: bool = False
    ) -> Verdict[Estimate]:
        """Is the difference within the noise? A noisier estimate agrees more easily.

        Parameters
        ----------
        other : Estimate or float
            The reference.
        tol : str or float, default "2se"
            A band of so many standard errors of the difference, or an absolute tolerance.
        anytime : bool, default False
            Widen the band, so that it holds at every number of draws at once.

        Returns
        -------
        Verdict
            True if they agree. Its `detectable` is the least difference that it would have found.

        Examples
        --------
        >>> bool(fl.Estimate(3.15, 0.01).agrees_with(3.1416))
        True
        """
        precision = verdicts.precision_of(other)
        verdict = verdicts.agreement(self, as_estimate(other), tol, precision, anytime=anytime)
        return notify(verdict)

    def equivalent_to(
        self, other: Estimate | float, margin: float, level: float = 0.95, *, anytime: bool = False
    ) -> Decision[Estimate]:
        """Is the difference shown to be small? A noisier estimate passes less easily.

        Parameters
        ----------
        other : Estimate or float
            The reference.
        margin : float
            The largest difference, either way, that does not matter.
        level : float, default 0.95
            The level of the interval.
        anytime : bool, default False
            Stay valid however often you ask of a growing sample.

        Returns
        -------
        Decision
            PASS if the whole interval of the difference lies within the margin.

        Examples
        --------
        >>> fl.Estimate(3.15, 0.01).equivalent_to(3.1416, margin=0.05).outcome
        'PASS'
        """
        if not isinstance(margin, Real) or not 0 < float(margin) < math.inf:
            raise InputError(f"margin must be a positive number; got {margin!r}.")
        difference = (self - (reference := as_estimate(other))).named("difference")
        decision = verdicts.decide(difference, -margin, margin, level, anytime=anytime)
        if reference.se and self.se and not difference.paired:
            decision = replace(
                decision, fixed_se=math.hypot(reference.se, fixed_error(self._terms))
            )
            decision = replace(decision, estimate=difference._changed(n=self.n))
        return notify(decision)

    def detectable_error(self, tol: str | float = "2se", power: float = 0.8) -> float:
        """The smallest true error that `agrees_with` would find.

        Parameters
        ----------
        tol : str or float, default "2se"
            The band, as for `agrees_with`.
        power : float, default 0.8
            How often the error must be found.

        Returns
        -------
        float
        """
        return verdicts.detectable_error(self, tol, power)

    def draws_needed(self, error: float, tol: str | float = "2se", power: float = 0.8) -> int:
        """About how many draws in all it takes for `agrees_with` to find an error.

        Parameters
        ----------
        error : float
            The size of the error.
        tol, power
            As for `detectable_error`.

        Returns
        -------
        int
        """
        return verdicts.draws_needed(self, error, tol, power)


def as_estimate(value: Any) -> Estimate:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return value if isinstance(value, Estimate) else Estimate(value, 0.0)
