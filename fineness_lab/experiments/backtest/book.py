"""Turn predictions into trades, and measure them. Nothing here fits a model or touches a file."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.estimates import Decision, Estimate, Units, judge
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest import profit
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.forecasts import Forecasts
from fineness_lab.experiments.backtest.rules import BASIS_POINT, SIDES
from fineness_lab.metrics.scored import rate
from fineness_lab.tables.named_rows import NamedRows

# An edge that equals the minimum on paper must not miss it by rounding.
_ROUNDING = 1e-12
_MOST_OPEN = 0.1
_COPIED = ("market_id", "decision_date", "segment", "outcome_label", "predicted_prob")
_SEGMENT = ["segment", "trades", "open", "total_pnl", "pnl_per_trade", "se", "low", "high", "gate"]


@dataclass(frozen=True, eq=False)
class Book:
    """Trades in date order, as `positions` in the forecasts. Each measure is computed on demand.

    `side` is 0 for YES and 1 for NO. While there are `doubts`, the gate is INCONCLUSIVE. It
    allows for these trades being the best of so many `tries`.
    """

    forecasts: Forecasts
    config: BacktestConfig
    positions: Array
    side: Array
    fill: Array
    edge: Array
    doubts: tuple[str, ...] = ()
    tries: int = 1

    @cached_property
    def won(self) -> Array:
        """1 or 0, and NaN for an open trade."""
        return np.abs(self._column("happened") - self.side)

    @cached_property
    def pnl(self) -> Array:
        config = self.config
        return profit.profits(self.won, self.fill, config.flat_stake, config.cost_model.fee_rate)

    @cached_property
    def settled(self) -> Array:
        return ~np.isnan(self.won)

    @property
    def num_trades(self) -> int:
        return int(self.settled.sum())

    @property
    def num_open(self) -> int:
        return len(self.positions) - self.num_trades

    @cached_property
    def units(self) -> Units:
        return self.forecasts.units(self.positions[self.settled])

    @cached_property
    def pnl_per_trade(self) -> Estimate:
        won, fill, config = self.won[self.settled], self.fill[self.settled], self.config
        fee_rate = config.cost_model.fee_rate
        return profit.profit_per_trade(won, fill, self.units, config.flat_stake, fee_rate)

    @cached_property
    def total_pnl(self) -> Estimate:
        total = self.pnl_per_trade * self.num_trades if self.num_trades else self.pnl_per_trade
        return total.named("total profit")

    @cached_property
    def hit_rate(self) -> Estimate:
        if not self.num_trades:
            return self.pnl_per_trade.named("hit rate")
        return profit.needing_dates(
            rate(self.won[self.settled], self.units, "hit rate"), self.units
        )

    @cached_property
    def break_even_bps(self) -> Estimate:
        """The taker fee at which these same trades earn nothing. Below 0, no fee is low enough."""
        fee = self.pnl_per_trade
        if self.num_trades:
            fee = fee / (self.config.flat_stake * BASIS_POINT) + self.config.costs["taker_bps"]
        return fee.named("break-even fee in basis points")

    def gate(self, min_profit: float | None = None, simultaneous: int = 1) -> Decision:
        """Is the profit per trade at least `min_profit`, by default the config's?"""
        estimate = self.pnl_per_trade
        if self.doubts and self.num_trades:
            estimate = estimate.unbounded(self.doubts[0].rstrip("."))
        limit = self.config.min_profit if min_profit is None else min_profit
        decision = judge(estimate, at_least=limit, simultaneous=simultaneous * self.tries)
        # Markets that resolve early are no fair sample, so many open trades may hide the losses.
        lost = self.num_open * self.config.flat_stake * (1 + self.config.cost_model.fee_rate)
        many_open = self.num_open > _MOST_OPEN * len(self.positions)
        if (
            decision
            and many_open
            and decision.low * self.num_trades - lost < limit * len(self.positions)
        ):
            return judge(estimate.unbounded("the open trades could undo it"), at_least=limit)
        return decision

    def metrics(self) -> dict[str, Any]:
        return {
            "pnl_per_trade": self.pnl_per_trade,
            "total_pnl": self.total_pnl,
            "hit_rate": self.hit_rate,
            "brier_skill": self.forecasts.brier_skill,
            "log_loss_skill": self.forecasts.log_loss_skill,
            "num_trades": self.num_trades,
            "num_open_trades": self.num_open,
            "num_steps": len(self.forecasts.steps),
        }

    def steps(self) -> list[dict[str, Any]]:
        steps, step = self.forecasts.steps, self._column("step")
        settled = np.bincount(step[self.settled], minlength=len(steps)).tolist()
        still_open = np.bincount(step[~self.settled], minlength=len(steps)).tolist()
        return [
            described | {"trades": trades, "open_trades": waiting}
            for described, trades, waiting in zip(steps, settled, still_open, strict=True)
        ]

    def frame(self, settled: bool | None = None) -> pd.DataFrame:
        """The settled trades, the open ones, or with None all. Probability and price are YES's."""
        book = self if settled is None else self._subset(self.settled == settled)
        table = self.forecasts.table
        values = {name: table[name].array.take(book.positions) for name in _COPIED} | {
            "market_price": book._column("market_price"),
            "direction": pd.Index(SIDES).array.take(book.side),
            "fill_price": book.fill,
            "edge": book.edge,
            "won": book.won.astype(bool) if settled else book.won,
            "realized_pnl": book.pnl,
            "row": book._column("row"),
        }
        return pd.DataFrame(values)

    def profit_curve(self) -> pd.DataFrame:
        """Cumulative profit by the date of the trade, and its fall from the peak so far.

        The band is the interval of the total, scaled to the risk that had been taken by each date.
        """
        dates = self._column("date")[self.settled]
        last = np.flatnonzero(np.diff(dates, append=-1))
        total = np.cumsum(self.pnl[self.settled])[last]
        low = high = total
        if len(last):
            risk = np.cumsum(profit.implied_variance(self.fill[self.settled], self.units))[last]
            reach = np.sqrt(risk / risk[-1])
            low, high = (total + (bound - total[-1]) * reach for bound in self.total_pnl.ci())
        when = self.forecasts.table["decision_date"].array.take(self.positions[self.settled][last])
        drawdown = np.maximum.accumulate(np.maximum(total, 0)) - total
        return pd.DataFrame(
            {"date": when, "profit": total, "low": low, "high": high, "drawdown": drawdown}
        )

    def segments(self) -> pd.DataFrame:
        """Profit by segment. The intervals hold together, so the best is not best by chance."""
        names = self.forecasts.table["segment"].take(self.positions)
        groups, rows = sorted(names.groupby(names.to_numpy()).indices.items()), []
        for name, chosen in groups:
            book = self._subset(chosen)
            mean, gate = book.pnl_per_trade, book.gate(simultaneous=len(groups))
            counts = (name, book.num_trades, book.num_open, book.total_pnl.value)
            rows.append((*counts, mean.value, mean.se, gate.low, gate.high, gate.outcome))
        return NamedRows(rows, columns=_SEGMENT)

    def _column(self, name: str) -> Array:
        return self.forecasts.arrays[name][self.positions]

    def _subset(self, chosen: Array) -> "Book":
        names = ("positions", "side", "fill", "edge")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})


def price_trades(
    forecasts: Forecasts, config: BacktestConfig, doubts: tuple[str, ...] = ()
) -> Book:
    """Apply the config's costs and policy. A tie goes to the earlier row, and to YES."""
    costs, policy, arrays = config.cost_model, config.trade_policy, forecasts.arrays
    p = arrays["predicted_prob"]
    fills, edges = [], []
    for name, chance, price in (("yes", p, "market_price"), ("no", 1 - p, "no_price")):
        fills.append(costs.fill(arrays[price], config.flat_stake))
        # Nobody sells at 0, where a stake would buy infinitely many shares.
        on_sale = (arrays[price] > 0) & (name in policy.directions)
        edges.append(np.where(on_sale, chance - fills[-1] - costs.fee_rate, -np.inf))
    edge = np.maximum(*edges)
    best = _first_best(p if policy.selection == "top_prob" else edge, forecasts.offers)
    minimum = -np.inf if policy.min_edge is None else policy.min_edge - _ROUNDING
    taken = best[edge[best] > minimum]
    side = (edges[1][taken] > edges[0][taken]).astype(np.intp)
    fill = np.where(side, fills[1][taken], fills[0][taken])
    return Book(forecasts, config, taken, side, fill, edge[taken], doubts)


def _first_best(values: Array, groups: Array) -> Array:
    """The position of the first maximum in each run of `groups`."""
    best = np.full(len(values), -np.inf)
    np.maximum.at(best, groups, values)
    tied = np.flatnonzero(values == best[groups])
    return tied[np.diff(groups[tied], prepend=-1) != 0]
