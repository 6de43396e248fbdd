"""Returns by date of resolution: their mean, Sharpe ratio and drawdown, each with an interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.intervals import K95, Bounds, Interval, mid_rate_bounds
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.profit import needing_dates

_FEW = 5


@dataclass(frozen=True, eq=False)
class Returns:
    """`values` has one return a date. The other arrays have an entry for each of the `trades`.

    `swing` is what a trade's win adds to its date's return, over its loss. `date` numbers it.
    """

    values: Array
    units: Units
    trades: Units
    swing: Array
    fill: Array
    won: Array
    market: Array
    date: Array

    @cached_property
    def risk(self) -> Array:
        """Each date's variance if prices are fair, and a market's trades win or lose together."""
        price = np.minimum(self.fill, 0.999)
        deviation = self.swing * np.sqrt(price * (1 - price))
        together = deviation * np.bincount(self.market, deviation)[self.market]
        return np.bincount(self.date, together, len(self.values))

    @cached_property
    def _wins(self) -> tuple[float, float]:
        """The weighted share of trades that won, and how many even trials the prices make it."""
        total = float(self.swing.sum())
        implied = min(float(self.swing @ self.fill) / total, 0.999)
        share = min(float(self.swing @ self.won) / total, 1.0)
        return share, implied * (1 - implied) * total**2 / float(self.risk.sum())

    @cached_property
    def _by_prices(self) -> Interval:
        """A binomial interval for the mean, which holds where a rare win or loss was not seen."""
        slope = float(self.swing.sum()) / len(self.values)
        return partial(_binomial, float(self.values.mean()), slope, *self._wins)

    @cached_property
    def _by_trades(self) -> Estimate:
        """The mean again. Bets of one day can share their luck, however far apart they resolve."""
        gain = self.swing * (self.won - self.fill)
        influence = (gain - self.swing * (gain.sum() / self.swing.sum())) / len(self.values)
        return Estimate.from_influence(float(self.values.mean()), influence, self.trades)

    @cached_property
    def mean(self) -> Estimate:
        measured = Estimate.mean_over(self.values, self.units)
        if self.won.all() or not self.won.any():
            measured = measured.widened(slack=math.sqrt(self.risk.sum()) / len(self.values))
        return self._at_least(measured, self._by_prices, 1.0)

    @cached_property
    def sharpe(self) -> Estimate:
        mean, spread = float(self.values.mean()), float(self.values.std())
        if len(self.values) < 2 or spread <= 1e-9 * abs(mean):
            return Estimate.undefined("the returns do not vary")
        z, ratio = (self.values - mean) / spread, mean / float(self.values.std(ddof=1))
        influence = (z - ratio / 2 * (z * z - 1)) / len(z)
        measured = Estimate.from_influence(ratio, influence, self.units)
        if (
            min(np.count_nonzero(np.bincount(self.market, w)) for w in (self.won, 1 - self.won))
            < _FEW
        ):
            return measured.unbounded(f"fewer than {_FEW} markets were won, or lost")
        return self._at_least(
            measured, partial(_ratios, self._by_prices, spread, *self._wins), 1 / spread
        )

    def _at_least(self, measured: Estimate, by_prices: Interval, scale: float) -> Estimate:
        """The widest of the three intervals. `scale` turns the mean into what was `measured`."""
        if measured.df > 0:
            measured = widest(measured, self._by_trades * scale, by_prices)
        return needing_dates(needing_dates(measured, self.trades), self.units)

    def drawdown(self, logs: bool) -> Estimate:
        """The deepest fall from a peak: as a share of it, if the returns are `logs`.

        It grows with the length of a run, so parts of the run cannot give its error. Whole runs are
        drawn from blocks of these returns instead, each with a mean drawn from the mean's interval.
        """

        def deepest(returns: Array) -> Array:
            fall = falls(np.cumsum(returns, axis=-1)).max(axis=-1)
            return -np.expm1(-fall) if logs else fall

        value, n = float(deepest(self.values)), len(self.values)
        if not np.isfinite(self.values).all():
            return Estimate(value, 0).unbounded("the whole bankroll was lost")
        if self.sharpe.df <= 0:
            return Estimate(value, 0).unbounded(self.sharpe.method)
        rng, runs = np.random.default_rng(0), min(max(2_000_000 // n, 200), 1000)
        block = round(n ** (1 / 3))
        starts = rng.integers(n, size=(runs, n // block + 1, 1))
        drawn = ((starts + np.arange(block)) % n).reshape(runs, -1)[:, :n]
        noise = self.values - self.mean.value
        noise = noise * max(1.0, math.sqrt(self.risk.sum() / (noise @ noise)))
        lows, highs = np.transpose([self.mean.bounds(k) for k in (3, 2, 1)])
        means = np.interp(
            rng.normal(size=(runs, 1)), range(-3, 4), [*lows, self.mean.value, *highs[::-1]]
        )
        others = deepest(noise[drawn] + means)
        # These runs hold only what was seen, so their 98% holds about 95% of real ones.
        low, middle, high = np.quantile(others, [0.01, 0.5, 0.99])
        reach = partial(_between, value, low, middle, high, 1 if logs else math.inf)
        method = "runs of this length, drawn from blocks of its dates"
        return Estimate(value, float(others.std())).with_interval(reach, method)


def widest(measured: Estimate, again: Estimate, *others: Interval) -> Estimate:
    """One number measured in several ways, each of which sees what the others miss."""
    interval = partial(_hull, (measured.bounds, again.bounds, *others))
    # The error follows where the second way shows a clearly larger one.
    if (slack := min(again.se, 3 * (again.se - measured.se))) > measured.se:
        measured = measured.widened(slack=slack)
    return measured.with_interval(interval)


def falls(path: Array) -> Array:
    """How far each point lies below the highest before it. The path starts from 0."""
    return np.maximum.accumulate(np.maximum(path, 0), axis=-1) - path


def band(path: Array, risk: Array, total: Bounds) -> tuple[Array, Array]:
    """The interval of a path's end, scaled to the `risk` that had been taken by each point."""
    with np.errstate(invalid="ignore"):
        reach = np.sqrt(risk / risk[-1])
        low, high = (path + np.where(reach > 0, (end - path[-1]) * reach, 0) for end in total)
    return low, high


def _binomial(mean: float, slope: float, share: float, trials: float, k: float) -> Bounds:
    low, high = mid_rate_bounds(share, trials, k)
    return mean + slope * (low - share), mean + slope * (high - share)


def _ratios(means: Interval, spread: float, share: float, trials: float, k: float) -> Bounds:
    """Other odds of winning would bring another spread as well as another mean."""
    low, high = (
        mean / (spread * math.sqrt(max(other * (1 - other), 1e-12) / (share * (1 - share))))
        for mean, other in zip(means(k), mid_rate_bounds(share, trials, k), strict=True)
    )
    return low, high


def _hull(intervals: Sequence[Interval], k: float) -> Bounds:
    ends = [end for interval in intervals for end in interval(k)]
    return min(ends), max(ends)


def _between(value: float, low: float, middle: float, high: float, most: float, k: float) -> Bounds:
    low, high = (float(middle + (end - middle) * k / K95) for end in (low, high))
    return max(min(low, value), 0.0), min(max(high, value), most)
