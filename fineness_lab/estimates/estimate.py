"""A number with a measured error bar: the ways to make one, and the questions to ask of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from os import urandom
from typing import TYPE_CHECKING, Any

import numpy as np

from fineness_lab.errors import InputError, MissingErrorBar, require_integer
from fineness_lab.estimates import chains, intervals, rare, verdicts
from fineness_lab.estimates import draws as raw
from fineness_lab.estimates.halves import NoErrorBar, Statistic, contributions
from fineness_lab.estimates.observers import notify
from fineness_lab.estimates.quantiles import quantile_bounds
from fineness_lab.estimates.tails import TOO_HEAVY, is_too_heavy
from fineness_lab.estimates.terms import Influence, Opaque, Term, fixed_error
from fineness_lab.estimates.uncertain import Uncertain
from fineness_lab.estimates.units import Array, Units
from fineness_lab.estimates.verdicts import Decision, Verdict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Estimate(Uncertain):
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

    effective_n: float | None = None
    r_hat: float | None = None
    _mean: float | None = None
    _boolean: bool = False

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

    @classmethod
    def from_samples(
        cls,
        draws: ArrayLike,
        groups: ArrayLike | None = None,
        serial: bool | None = None,
        estimand: str = "",
        *,
        weights: ArrayLike | None = None,
    ) -> Estimate:
        """The mean of draws.

        Parameters
        ----------
        draws : array-like
            Numbers, or booleans for a rate. Series pair with others by index, arrays by position.
        groups : array-like, optional
            A label for each draw. Draws of one group may move together.
        serial : bool, optional
            Whether draws depend on their neighbours. By default this is tested.
        estimand : str, optional
            What is estimated.
        weights : array-like, optional
            Importance weights on any scale. The mean is self-normalised.

        Returns
        -------
        Estimate
            It has no interval if the draws are all equal, their tail is too heavy, the weights
            have collapsed, or serial draws show too few bursts of a rare event.

        Examples
        --------
        >>> print(fl.Estimate.from_samples([3, 1, 4, 1, 5, 9, 2, 6]))
        3.88 ± 0.97
        """
        values = raw.as_draws(draws)
        units = raw.units_of(draws, [values], groups, serial)
        if weights is None:
            return cls._mean_of(values, units, estimand)
        shares = raw.as_weights(weights, draws, units.n)
        estimate, worth = cls._mean_of(values, units, estimand, shares), 1 / float(shares @ shares)
        size = f"an effective sample size of {worth:,.0f} in {units.n:,}"
        if raw.have_collapsed(shares, shares * (values - estimate.value)):
            estimate = cls._of(estimate.value, estimate._terms[:1], units.n, estimand, "")
            estimate = estimate.unbounded(f"the weights have collapsed, to {size}")
        elif estimate.df > 0:
            estimate = estimate._changed(method=f"weighted {estimate.method}; {size}")
        return estimate._changed(effective_n=worth)

    @classmethod
    def _mean_of(
        cls, values: Array, units: Units, estimand: str, weights: Array | None = None
    ) -> Estimate:
        mean, term = raw.mean_of(values, units, weights)
        # Numbers that are all 0 may be a rare payoff of any size. Booleans can only be a rate.
        varies, boolean = not raw.is_constant(term.values), values.dtype == bool
        is_rate = weights is None and (boolean or (varies and raw.is_binary(values)))
        why = ""
        if not is_rate:
            why, df = rare.doubt_about(values.astype(float, copy=False), term.dependence)
            term.max_df, term.heaviest = min(term.max_df, df), 0.5 if weights is None else 0.7
            term.mark_as_sample(mean)
        elif rare.too_few_bursts(values.astype(bool, copy=False), term.dependence):
            why = rare.FEW_BURSTS
        estimate = cls._of(mean, [term], units.n, estimand, f"mean; {term.method}")
        if why or not (varies or is_rate):
            estimate = estimate.unbounded(why or rare.ALL_EQUAL)
        elif is_rate:
            estimate = estimate.as_rate(units.effective_n)
        elif is_too_heavy(term.values, term.heaviest):
            estimate = estimate.unbounded(TOO_HEAVY)
        elif boolean:
            estimate = estimate.with_interval(estimate.bounds).within(0, 1)
        plain = weights is None and not units.chains and term.scale == 1 / units.n
        return estimate._changed(_mean=mean if plain else None, _boolean=boolean)

    @classmethod
    def from_quantile(
        cls,
        draws: ArrayLike,
        q: float,
        groups: ArrayLike | None = None,
        serial: bool | None = None,
        estimand: str = "",
    ) -> Estimate:
        """A quantile of draws, with an interval from their order statistics.

        Parameters
        ----------
        draws : array-like
            The numbers.
        q : float
            The share of the distribution below the quantile, between 0 and 1.
        groups, serial, estimand : optional
            As for `from_samples`.

        Returns
        -------
        Estimate
            Its value is `np.quantile`'s. It has no interval if too few draws lie beyond it or, of
            serial draws, too few separate bursts.

        Examples
        --------
        >>> fl.Estimate.from_quantile(range(101), 0.5).ci()
        (40.0, 60.0)
        """
        values = raw.as_draws(draws).astype(float, copy=False)
        if isinstance(q, bool) or not isinstance(q, Real) or not 0 < float(q) < 1:
            raise InputError(f"q must lie between 0 and 1, such as 0.99; got {q!r}.")
        raw.require_finite(values)
        ranked, n = np.sort(values), len(values)
        place = q * (n - 1)
        value = float(np.quantile(ranked[int(place) : int(place) + 2], place % 1))
        beyond = values > value if value < ranked[-1] else values >= value
        share, term = raw.mean_of(beyond, raw.units_of(draws, [values], groups, serial))
        effect = term.se**2 * (n - 1) / (share * (1 - share) or 1.0)
        interval = partial(quantile_bounds, ranked, q, effect, term.df)
        estimand, (low, high) = estimand or f"{q:g} quantile", interval(intervals.K95)
        if not term.se or math.isinf(high - low):
            why = "too few draws lie beyond the quantile" if term.se else "every draw is the same"
            return cls._of(value, [], n, estimand, "").unbounded(why)
        # The interval's width over that of the share beyond gives the slope of the quantile.
        width = high - low or float(np.diff(np.unique(ranked)).min()) / math.sqrt(n)
        slope = width / (2 * intervals.t_quantile(intervals.K95, term.df) * term.se)
        estimate = cls._of(value, [term.times(slope)], n, estimand, f"quantile; {term.method}")
        if rare.too_few_bursts(beyond, term.dependence):
            return estimate.unbounded(rare.FEW_BURSTS)
        inside = ranked[np.searchsorted(ranked, low) : np.searchsorted(ranked, high, "right")]
        steps = int(np.count_nonzero(np.diff(inside))) + 1
        return estimate.with_interval(interval)._changed(_discrete=steps <= min(5, len(inside) / 2))

    @classmethod
    def from_chains(cls, draws: ArrayLike, estimand: str = "") -> Estimate:
        """The mean of several Markov chains, with their R-hat.

        Parameters
        ----------
        draws : array-like
            One row a chain, without its warm-up.
        estimand : str, optional
            What is estimated.

        Returns
        -------
        Estimate
            With `r_hat` and `effective_n`. Above an R-hat of 1.05 it has no interval.

        Examples
        --------
        >>> import numpy as np
        >>> draws = np.random.default_rng(0).normal(size=(4, 1000))
        >>> round(fl.Estimate.from_chains(draws).r_hat, 2)
        1.0
        """
        values = raw.as_numbers(draws)
        if values.ndim != 2 or not len(values) or values.shape[1] < 20:
            raise InputError(
                f"Give one row for each chain, with at least 20 draws; got shape {values.shape}."
            )
        raw.require_finite(values)
        units = Units(values.size, serial=True, chains=len(values))
        estimate, r_hat = cls._mean_of(values.ravel(), units, estimand), chains.r_hat(values)
        worth = values.size / chains.correlation_time(values.astype(float, copy=False))[0]
        if r_hat > chains.MAX_R_HAT:
            estimate = estimate.unbounded(f"the chains have not mixed: R-hat is {r_hat:.3g}")
        elif raw.is_constant(values.ravel()):
            estimate, worth = estimate.unbounded("the chains never moved"), 1.0
        return estimate._changed(r_hat=r_hat, effective_n=worth)

    @classmethod
    def from_statistic(
        cls,
        function: Callable[..., float],
        *arrays: ArrayLike,
        groups: ArrayLike | None = None,
        serial: bool | None = None,
        estimand: str = "",
    ) -> Estimate:
        """Any function of aligned arrays, with an error from balanced half-samples.

        Parameters
        ----------
        function : callable
            Takes the arrays and gives one number. It is called about 70 times, on subsets of rows.
        *arrays : array-like
            One row a unit in each. Series and frames reach the function as they are.
        groups, serial, estimand : optional
            As for `from_samples`.

        Returns
        -------
        Estimate
            It has no interval if it follows a tail that is too heavy. A statistic that grows with
            the rows has no valid one: a sum or a maximum is refused, but a drawdown may not be.

        Examples
        --------
        >>> import numpy as np
        >>> returns = np.random.default_rng(0).normal(0.1, 1, 2000)
        >>> print(fl.Estimate.from_statistic(lambda x: x.mean() / x.std(), returns))
        0.072 ± 0.0...
        """
        if not callable(function):
            raise InputError(
                f"The first argument must be a function; got {type(function).__name__}."
            )
        given = raw.aligned_arrays(arrays)
        columns = [x for x in map(np.asarray, given) if x.ndim == 1 and x.dtype.kind in "biuf"]
        units = raw.units_of(given[0], columns or [np.zeros(len(given[0]))], groups, serial)

        def statistic(rows: Array) -> float:
            value = function(*(x.take(rows, axis=0) for x in given))
            if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
                raise InputError(f"The function must give one number; got {value!r:.60}.")
            return float(value)

        estimate = cls.statistic_over(statistic, units, estimand)
        if math.isnan(estimate.value):
            raise InputError("The function gave no finite number on these arrays.")
        if isinstance(term := estimate._terms[0], Influence):
            term.mark_as_sample(estimate.value)
            if raw.moves_with_tail(statistic, given, estimate.value, estimate.se):
                return estimate.unbounded(TOO_HEAVY)
        return estimate

    @classmethod
    def from_influence(
        cls,
        value: float,
        influence: Array,
        units: Units,
        estimand: str = "",
        max_df: float = math.inf,
    ) -> Estimate:
        """A statistic whose error is a known sum over units.

        Parameters
        ----------
        value : float
            The statistic.
        influence : numpy.ndarray
            Each unit's contribution to its error, or a row of them for each repeat of a split.
        units : Units
            Who the units are, and how they depend on each other.
        estimand : str, optional
            What is estimated.
        max_df : float, optional
            A limit on the degrees of freedom.

        Returns
        -------
        Estimate
        """
        term = Influence(influence, units, max_df=max_df)
        return cls._of(value, [term], units.n, estimand, term.method)

    @classmethod
    def mean_over(cls, values: Array, units: Units, estimand: str = "") -> Estimate:
        """The mean over given units.

        Parameters
        ----------
        values : numpy.ndarray
            A value for each unit, or a row of them for each repeat of a split.
        units, estimand
            As for `from_influence`.

        Returns
        -------
        Estimate
        """
        means = values.mean(axis=-1, keepdims=True)
        term = Influence(values - means, units, 1 / units.n)
        return cls._of(float(means.mean()), [term], units.n, estimand, term.method)

    @classmethod
    def statistic_over(
        cls, statistics: Statistic | Sequence[Statistic], units: Units, estimand: str = ""
    ) -> Estimate:
        """Any statistic of given units, with an error from balanced half-samples.

        Parameters
        ----------
        statistics : callable, or a list of them
            Takes positions among the units and gives a number. A list holds one for each repeat of
            a split, and their mean is estimated.
        units, estimand
            As for `from_influence`.

        Returns
        -------
        Estimate
        """
        repeats = [statistics] if callable(statistics) else statistics
        values = [float(statistic(np.arange(units.n))) for statistic in repeats]
        value, units = float(np.mean(values)), units.in_blocks
        if not math.isfinite(value):
            return cls.undefined("the statistic has no finite value", estimand)
        folds = [None] * len(values) if units.folds is None else units.folds
        try:
            rows = [
                contributions(statistic, own, units, fold)
                for statistic, own, fold in zip(repeats, values, folds, strict=True)
            ]
        except NoErrorBar as why:
            return cls._of(value, [], units.n, estimand, "").unbounded(str(why))
        return cls.from_influence(value, np.array(rows), units, estimand)

    @classmethod
    def undefined(cls, why: str, estimand: str = "") -> Estimate:
        """A statistic that has no value here, such as the mean of no trades.

        Parameters
        ----------
        why, estimand : str
            The reason, and what was to be estimated.

        Returns
        -------
        Estimate
            Its value is NaN.
        """
        return cls._of(math.nan, [], 0, estimand, "").unbounded(why)._changed(se=math.nan)

    def as_rate(self, units: float, limit: float | None = None, exact: bool = True) -> Estimate:
        """This value as a share, with a binomial interval.

        Dependence lowers the count that the interval rests on (Korn and Graubard 1998).

        Parameters
        ----------
        units : float
            The count where the rate is too near 0 or 1 for its error to be measured.
        limit : float, optional
            The most that the count can be; by default `n`.
        exact : bool, default True
            False gives the narrower interval of Jeffreys, for a share that is no count of units.

        Returns
        -------
        Estimate
        """
        rate = min(max(self.value, 0.0), 1.0)
        measured = math.hypot(*(t.se for t in self._terms if isinstance(t, Influence)))
        count, slack, spread = units, 1 / units, rate * (1 - rate)
        if measured and spread:
            count = min(limit or self.n or units, spread / measured**2 + 1)
            # Only a rate that is close to 0 or 1 leaves the design effect unknown.
            if (slack := max(slack - min(rate, 1 - rate), 0.0)) > 0:
                count = min(count, max(units, spread / slack**2))
            slack = max(slack, 0.0 if limit else min(1 / count, measured))
            plain, ours = (intervals.t_quantile(2.0, df) for df in (max(count - 1, 1), self.df))
            count *= min(1.0, (plain / ours) ** 2)
        method = f"{self.method}; {'exact ' * exact}binomial interval"
        estimate = self._changed(value=rate, method=method).widened(slack=slack).within(0, 1)
        bounds = intervals.rate_bounds if exact else intervals.mid_rate_bounds
        return estimate.with_interval(partial(bounds, rate, count))

    def twin(self) -> Estimate:
        """As if from another model that gave the same answers.

        Returns
        -------
        Estimate
            In a difference with this one, what was seen cancels, and what was unseen does not.
        """
        terms = (t._replace(token=urandom(12)) if isinstance(t, Opaque) else t for t in self._terms)
        return self._changed(_terms=tuple(terms))

    def unpaired(self) -> Estimate:
        """The same value and error, taken as independent of every other estimate.

        Returns
        -------
        Estimate
        """
        terms = (t.unpaired() if isinstance(t, Influence) else t for t in self.twin()._terms)
        return self._changed(_terms=tuple(terms), paired=False)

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
