"""Stake trades from a bankroll, whose money is tied up until each market resolves."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.forecasts import Forecasts

RUIN = 1e-3
# Money is counted in ever larger units, since a bankroll can outgrow a float.
_HUGE = 1e100


@dataclass(frozen=True, eq=False)
class Bankroll:
    """The trades that were made, and the bankroll, in which an open trade counts at its cost.

    `made` numbers them among those that the policy chose, and `share` is each one's cost as a part
    of the bankroll. `log_returns` has an entry for each date of resolution, and `ruin` is the one
    that ended the betting. `short` trades were cut or left out for lack of free money. `tied` is
    the part of the final bankroll that is in open trades.
    """

    made: Array
    stake: Array
    fill: Array
    share: Array
    log_returns: Array
    ruin: int | None
    short: int
    tied: float


def kelly_shares(chance: Array, cost: Array, market: Array) -> Array:
    """The Kelly fraction of each bet, less what earlier bets have put on the same market."""
    full = np.maximum(chance - cost, 0) / np.where(cost < 1, 1 - cost, np.inf)
    if np.bincount(market).max(initial=0) <= 1:
        return full
    markets = pd.Categorical.from_codes(market, pd.RangeIndex(market.max() + 1))
    most = pd.Series(full).groupby(markets, observed=False).cummax()
    return (most - most.groupby(markets, observed=False).shift(fill_value=0.0)).to_numpy()


@np.errstate(over="ignore", invalid="ignore")
def stake_trades(
    forecasts: Forecasts, config: BacktestConfig, positions: Array, side: Array, fill: Array
) -> Bankroll:
    """Go through the dates: collect what had resolved before each, and then stake its trades."""
    arrays, costs, flat = forecasts.arrays, config.cost_model, config.kelly is None
    made, with_fee = np.arange(len(positions)), 1 + costs.fee_rate
    if config.kelly is None:
        wanted = np.full(len(made), config.flat_stake * with_fee)
    else:
        chance = np.abs(arrays["predicted_prob"][positions] - side)
        wanted = config.kelly * kelly_shares(chance, fill * with_fee, arrays["market"][positions])
        made = np.flatnonzero(wanted > 1e-12)
        positions, side, wanted = positions[made], side[made], wanted[made]
    fill, due, dates = fill[made], forecasts.due[positions], len(forecasts.resolutions)
    won = np.nan_to_num(np.abs(arrays["happened"][positions] - side))
    starts = np.flatnonzero(np.diff(arrays["date"][positions], prepend=-1))
    known = np.searchsorted(forecasts.resolutions, forecasts.days_of(positions[starts]))
    account = _Account(config.bankroll or 0.0, dates, wanted[0] if flat and len(made) else None)
    stake, share, short = np.zeros(len(made)), np.zeros(len(made)), 0
    ends = [*starts[1:].tolist(), len(made)]
    for start, end, resolved in zip(starts.tolist(), ends, known.tolist(), strict=False):
        account.collect(resolved)
        if account.ruin is not None:
            break
        today, worth, free = slice(start, end), account.free + account.tied, account.free
        cost = wanted[today] * (1 if flat else worth)
        if (spent := float(cost.sum())) > free:
            if flat:
                cost[int(free / cost[0] + 1e-9) :] = 0
            else:
                cost *= free / spent
            short += int(np.sum(cost == 0)) if flat else end - start
            spent = min(float(cost.sum()), free) if flat else free
        stake[today], share[today] = cost * (account.unit / with_fee), cost / worth
        if costs.depth_bps_per_unit and not flat:
            at = positions[today]
            quoted = np.where(side[today], arrays["no_price"][at], arrays["market_price"][at])
            fill[today] = costs.fill(quoted, stake[today])
        account.bet(spent, due[today], cost, cost * won[today] / (fill[today] * with_fee))
    account.collect(dates)
    placed, tied = share > 0, account.tied / (account.free + account.tied or 1)
    trades = made[placed], stake[placed], fill[placed], share[placed]
    return Bankroll(*trades, account.log_returns, account.ruin, short, tied)


class _Account:
    """Free and tied money. `cost` and `payout` are by date of resolution, with open trades last."""

    def __init__(self, bankroll: float, dates: int, flat_cost: float | None) -> None:
        self.free, self.tied, self.most_tied, self.unit = bankroll, 0.0, 0.0, 1.0
        self.floor = RUIN * bankroll if flat_cost is None else flat_cost * (1 - 1e-9)
        self.cost, self.payout = np.zeros((2, dates + 1))
        self.log_returns, self.collected = np.zeros(dates), 0
        self.ruin: int | None = None

    def bet(self, spent: float, due: Array, cost: Array, payout: Array) -> None:
        self.free, self.tied = self.free - spent, self.tied + spent
        self.most_tied = max(self.most_tied, self.tied)
        np.add.at(self.cost, due, cost)
        np.add.at(self.payout, due, payout)

    def collect(self, until: int) -> None:
        for date in range(self.collected, until):
            if not (cost := float(self.cost[date])):
                continue
            before = self.free + self.tied
            self.free, self.tied = self.free + float(self.payout[date]), self.tied - cost
            if self.tied < 1e-3 * self.most_tied:  # rounding would be all that is left
                self.tied = self.most_tied = float(self.cost[date + 1 :].sum())
            after = self.free + self.tied
            self.log_returns[date] = math.log(after / before) if after else -math.inf
            if after < self.floor and self.ruin is None:
                self.ruin = date
            if after > _HUGE or (after * _HUGE < 1 < self.unit):
                self._count_in(after)
        self.collected = until

    def _count_in(self, unit: float) -> None:
        self.unit *= unit or 1
        for name in ("free", "tied", "most_tied", "floor", "cost", "payout"):
            setattr(self, name, getattr(self, name) / (unit or 1))
