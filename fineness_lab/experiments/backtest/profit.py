"""The mean profit of bets, with an interval that holds for long shots and for few trades."""

import math

import numpy as np

from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.units import MIN_DATES, Array


def needing_dates(estimate: Estimate, units: Units) -> Estimate:
    """Markets on one date can move together, and a few dates cannot show by how much."""
    if units.time_codes is not None and units.time_codes.max() + 1 < MIN_DATES:
        return estimate.unbounded(f"there are fewer than {MIN_DATES} dates")
    return estimate


def profits(won: Array, fill: Array, stake: float, fee_rate: float) -> Array:
    return stake * (won / fill - 1 - fee_rate)


def implied_variance(fill: Array, units: Units) -> Array:
    """Each trade's part in the variance of the total for a stake of 1, if prices are fair.

    The trades of one market are taken to win or lose together, which is the worst case.
    """
    deviation = _deviation(fill)
    markets = units.group_codes
    return deviation * (deviation if markets is None else np.bincount(markets, deviation)[markets])


def profit_per_trade(
    won: Array, fill: Array, units: Units, stake: float = 1.0, fee_rate: float = 0.0
) -> Estimate:
    """The expected profit of trades like these.

    Profit is linear in the fraction of the shares bought that paid out. At fair prices that
    fraction has the variance of a binomial rate with one trial for each independent trade, whatever
    the mix of prices, so it gets a binomial interval. The count of trials is the smaller of
    what the prices imply and what the spread over markets and dates shows (Korn and Graubard 1998).
    """
    estimand = "profit per trade"
    if not units.n:
        return Estimate.undefined("no trade has settled", estimand)
    # Fair prices leave no persistence from date to date, so it counts as far as it is seen.
    shares, units = 1 / fill, units.replace(serial=units.serial or None)
    variance = float(implied_variance(fill, units).sum())
    trials = units.n * float(np.sum(_deviation(fill) ** 2)) / variance
    paid, bought = won * shares, float(shares.sum())
    value, influence = float(paid.sum()) / bought, (paid - paid.mean()) / bought
    fraction = Estimate.from_influence(value, influence, units)
    if (room := _room_for_drift(paid, fill, units)) > 1:
        lift = room / max(1.0, (fraction.se * bought) ** 2 / variance)
        fraction = Estimate.from_influence(value, influence * math.sqrt(max(lift, 1.0)), units)
        trials /= room
    scale, cost = stake * bought / units.n, stake * (1 + fee_rate)
    profit = fraction.as_rate(trials, limit=trials, exact=False) * scale - cost
    if won.all() or not won.any():
        # Nothing varied, so the measured error says nothing; the prices' own takes its place.
        implied = stake * math.sqrt(variance) / units.n
        measured = (fraction * scale - cost).widened(slack=implied)
        profit = measured.with_interval(profit.bounds, profit.method)
    return needing_dates(profit, units).named(estimand)


def _room_for_drift(paid: Array, fill: Array, units: Units) -> float:
    """The factor, from 1 to 4, on the variance of the prices, where slow swings hint at a drift.

    A weak shock that lasts looks like an edge, and is seldom clear in the dates. But the prices say
    how large the swings would be without it, so a hint can be seen. The weights are the likelihood
    ratio's for a shock that lasts a tenth of the period; see docs/methods.md.
    """
    from scipy.fft import dct

    if not units.dated:
        return 1.0
    sums = np.bincount(units.middle_dates, paid - paid.mean())
    # Long shots that win more often than their prices say also swing more.
    chance = np.minimum(fill * paid.mean(), 1.0)
    edge = max(float(np.sum(chance * (1 - chance) / fill**2) / np.sum(_deviation(fill) ** 2)), 1.0)
    power = len(sums) * dct(sums, norm="ortho")[1:] ** 2 / implied_variance(fill, units).sum()
    weights = 1 / (1 + (np.arange(1, len(sums)) / 6) ** 2)
    hint = weights @ (power / edge - 1) / (math.sqrt(2 * weights @ weights) or 1.0)
    return float(np.clip(1 + 2 * (hint - 0.87), 1, 4))


def _deviation(fill: Array) -> Array:
    """A fill of 1 is a cap on costs, not a certainty."""
    return np.sqrt(1 / np.minimum(fill, 0.999) - 1)
