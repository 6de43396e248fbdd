"""Estimates from a user's draws: means, quantiles, chains and any statistic."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Self

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.estimates import chains, intervals, rare
from fineness_lab.estimates import draws as raw
from fineness_lab.estimates.measured import Measured
from fineness_lab.estimates.quantiles import quantile_bounds
from fineness_lab.estimates.tails import TOO_HEAVY, is_too_heavy
from fineness_lab.estimates.terms import Influence
from fineness_lab.estimates.units import Array, Units

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Sampled(Measured):
    """The ways to make an `Estimate` from draws."""

    effective_n: float | None = None
    r_hat: float | None = None
    _mean: float | None = None
    _boolean: bool = False

    @classmethod
    def from_samples(
        cls,
        draws: ArrayLike,
        groups: ArrayLike | None = None,
        serial: bool | None = None,
        estimand: str = "",
        *,
        weights: ArrayLike | None = None,
    ) -> Self:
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
        fits = weights is not None and np.asarray(weights).shape == values.shape
        units = raw.units_of(
            raw.labelled(draws, weights if fits else None), [values], groups, serial
        )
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
    ) -> Self:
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
            # Without events, nothing shows whether the draws of one date move as one.
            dates = units.replace(groups=units.times).effective_n if units.dated else units.n
            estimate = estimate.as_rate(min(units.effective_n, dates))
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
    ) -> Self:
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
        # Two quantiles with the same draws beyond them still differ by the gaps between draws.
        estimate = estimate.widened(slack=min(1.5 * slope / n, estimate.se))
        inside = ranked[np.searchsorted(ranked, low) : np.searchsorted(ranked, high, "right")]
        steps = int(np.count_nonzero(np.diff(inside))) + 1
        return estimate.with_interval(interval)._changed(_discrete=steps <= min(5, len(inside) / 2))

    @classmethod
    def from_chains(cls, draws: ArrayLike, estimand: str = "") -> Self:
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
            With `r_hat` and `effective_n`. It has no interval above an R-hat of 1.05, or if the
            chains are not independent of each other.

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
        time = chains.correlation_time(values := values.astype(float, copy=False))[0]
        worth = values.size / time
        if r_hat > chains.MAX_R_HAT:
            estimate = estimate.unbounded(f"the chains have not mixed: R-hat is {r_hat:.3g}")
        elif raw.is_constant(values.ravel()):
            estimate, worth = estimate.unbounded("the chains never moved"), 1.0
        elif chains.move_together(values, time):
            estimate = estimate.unbounded(chains.TOGETHER)
        return estimate._changed(r_hat=r_hat, effective_n=worth)

    @classmethod
    def from_statistic(
        cls,
        function: Callable[..., float],
        *arrays: ArrayLike,
        groups: ArrayLike | None = None,
        serial: bool | None = None,
        estimand: str = "",
    ) -> Self:
        """Any function of aligned arrays, with an error from balanced half-samples.

        Parameters
        ----------
        function : callable
            Takes the arrays and gives one number. It is called about 70 times, on half the rows.
        *arrays : array-like
            One row a unit in each. Series and frames reach the function as they are.
        groups, serial, estimand : optional
            As for `from_samples`.

        Returns
        -------
        Estimate
            It has no interval if it follows a tail that is too heavy, or if it grows with the
            rows, as a sum, a maximum or a drawdown does.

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
        units = raw.units_of(
            raw.labelled(*given), columns or [np.zeros(len(given[0]))], groups, serial
        )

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
        if any(raw.is_tied_quantile(statistic, column, estimate.value) for column in columns):
            return estimate.unbounded("it is a quantile of tied draws; use from_quantile")
        if sum(map(raw.is_sorted, columns)) > 1:
            return estimate.unbounded("several arrays are sorted, so their rows are no pairs")
        # Noise lifts a best of many, or a distance, and √2 times as far on half the rows. So the
        # bias is 2.4 times what the halves add, which is itself known only roughly.
        lift = estimate._lift_on_halves
        clear = min(max(abs(lift) / estimate.se - 0.15, 0.0) * 5, 1.0) if estimate.se else 0.0
        return estimate.widened(bias=3 * clear * lift)
