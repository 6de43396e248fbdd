"""Trades at a flat stake, and their measures. Nothing here fits a model or touches a file."""

from collections.abc import Callable
from copy import copy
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
from fineness_lab.experiments.backtest.returns import Returns, band, falls
from fineness_lab.experiments.backtest.rules import BASIS_POINT, SIDES
from fineness_lab.metrics.scored import rate
from fineness_lab.tables.named_rows import NamedRows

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

    @cached_property
    def num_trades(self) -> int:
        return int(np.count_nonzero(self.settled))

    @property
    def num_open(self) -> int:
        return len(self.positions) - self.num_trades

    @cached_property
    def units(self) -> Units:
        return self.forecasts.units(self.positions[self.settled])

    @cached_property
    def pnl_per_trade(self) -> Estimate:
        return self._flat_profit

    @cached_property
    def _flat_profit(self) -> Estimate:
        won, fill, config = self.won[self.settled], self.fill[self.settled], self.config
        fee_rate = config.cost_model.fee_rate
        return self._measured(
            lambda units: profit.profit_per_trade(won, fill, units, config.flat_stake, fee_rate)
        )

    def _measured(self, measure: Callable[[Units], Estimate]) -> Estimate:
        return self.forecasts.measured(measure, self.positions[self.settled], self.units)

    @cached_property
    def total_pnl(self) -> Estimate:
        total = self.pnl_per_trade * self.num_trades if self.num_trades else self.pnl_per_trade
        return total.named("total profit")

    @cached_property
    def hit_rate(self) -> Estimate:
        if not self.num_trades:
            return self.pnl_per_trade.named("hit rate")
        won = self.won[self.settled]
        return self._measured(lambda u: profit.needing_dates(rate(won, u, "hit rate"), u))

    @cached_property
    def break_even_bps(self) -> Estimate:
        """The taker fee at which these trades earn nothing. Below 0, no fee is low enough."""
        fee = self._flat_profit
        if self.num_trades:
            fee = fee / (self.config.flat_stake * BASIS_POINT) + self.config.costs["taker_bps"]
        return fee.named("break-even fee in basis points")

    @cached_property
    def _closing_value(self) -> Array:
        chance = np.abs(self._column("closing_prob") - self.side)
        return profit.profits(chance, self.fill, 1.0, self.config.cost_model.fee_rate)

    @cached_property
    def clv(self) -> Estimate:
        """What a stake of 1 earns on average, if closing prices are the true probabilities."""
        estimand = "closing-line value"
        if "closing_prob" not in self.forecasts.arrays:
            return Estimate.undefined("the panel has no closing_price column", estimand)
        if not (closed := ~np.isnan(self._closing_value)).any():
            why = "no trade has a closing price whose margin is known; add closing_no_price"
            return Estimate.undefined(why if len(closed) else "there is no trade", estimand)
        units = self.forecasts.units(self.positions[closed]).replace(serial=None)
        value = Estimate.mean_over(self._closing_value[closed], units, estimand)
        if np.ptp(self._closing_value[closed]) < 1e-9:
            return Estimate(round(value.value, 9), 0, units.n, estimand).unbounded(
                "it never varied"
            )
        return profit.needing_dates(value, units)

    @cached_property
    def returns(self) -> Returns:
        """The profit of each date on which a predicted market resolved."""
        due = self.forecasts.due[self.positions[self.settled]]
        by_date = np.bincount(due, self.pnl[self.settled], len(self.forecasts.resolutions))
        return self._returns(by_date, self.config.flat_stake / self.fill)

    def _returns(self, by_date: Array, swing: Array) -> Returns:
        forecasts, dates = self.forecasts, self.forecasts.resolutions[: len(by_date)]
        units = Units(len(dates), ("dates", forecasts.source), ids=dates, times=dates, serial=None)
        trades = (swing, self.fill, self.won, self._column("market"), forecasts.due[self.positions])
        made = self.units.replace(serial=None)
        return Returns(by_date, units, made, *(values[self.settled] for values in trades))

    @cached_property
    def sharpe(self) -> Estimate:
        return (self.returns.sharpe if self.num_trades else self.total_pnl).named("Sharpe ratio")

    @cached_property
    def drawdown(self) -> Estimate:
        deepest = self.returns.drawdown(logs=False) if self.num_trades else self.total_pnl
        return deepest.named("largest drawdown")

    @property
    def growth(self) -> Estimate:
        return Estimate.undefined("growth needs kelly= or bankroll=", "growth")

    @property
    def lead(self) -> Estimate:
        """The number that a verdict is about."""
        return self.pnl_per_trade if self.config.kelly is None else self.growth

    @property
    def ruin(self) -> Any:
        return None

    def gate(self, min_profit: float | None = None, simultaneous: int = 1) -> Decision:
        """Is the profit per trade at least `min_profit`, by default the config's?"""
        estimate, limit = self._claim(self.config.min_profit if min_profit is None else min_profit)
        if self.doubts and self.num_trades and self.ruin is None:
            estimate = estimate.unbounded(self.doubts[0].rstrip("."))
        decision = judge(estimate, at_least=limit, simultaneous=simultaneous * self.tries)
        # Markets that resolve early are no fair sample, so many open trades may hide the losses.
        if decision and self._much_is_open and self._if_open_lose(decision.low) < limit:
            return judge(estimate.unbounded("the open trades could undo it"), at_least=limit)
        return decision

    def judged(self, doubts: tuple[str, ...], tries: int) -> "Book":
        """The same book for another gate. What has been measured is kept."""
        other = copy(self)
        vars(other).update(doubts=doubts, tries=tries)
        return other

    def _claim(self, min_profit: float) -> tuple[Estimate, float]:
        """What the gate judges, and its limit."""
        return self.pnl_per_trade, min_profit

    @property
    def _much_is_open(self) -> bool:
        return self.num_open > _MOST_OPEN * len(self.positions)

    def _if_open_lose(self, value: float) -> float:
        lost = self.num_open * self.config.flat_stake * (1 + self.config.cost_model.fee_rate)
        return (value * self.num_trades - lost) / len(self.positions)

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
        } | ({"clv": self.clv} if "closing_prob" in self.forecasts.arrays else {})

    def steps(self) -> list[dict[str, Any]]:
        steps, step = self.forecasts.steps, self._column("step")
        settled = np.bincount(step[self.settled], minlength=len(steps)).tolist()
        still_open = np.bincount(step[~self.settled], minlength=len(steps)).tolist()
        return [
            described | {"trades": settled[number], "open_trades": still_open[number]}
            for number, described in enumerate(steps)
        ]

    def frame(self, settled: bool | None = None) -> pd.DataFrame:
        """The settled trades, the open ones, or with None all. Probability and price are YES's."""
        frame = pd.DataFrame(self._columns())
        if settled is not None:
            frame = frame[self.settled == settled].reset_index(drop=True)
        return frame.astype({"won": bool}) if settled else frame

    def _columns(self) -> dict[str, Any]:
        table = self.forecasts.table
        closing = {"clv": self._closing_value} if "closing_prob" in table else {}
        return {name: table[name].array.take(self.positions) for name in _COPIED} | {
            "market_price": self._column("market_price"),
            "direction": pd.Index(SIDES).array.take(self.side),
            "fill_price": self.fill,
            "edge": self.edge,
            "won": self.won,
            "realized_pnl": self.pnl,
            "row": self._column("row"),
            **closing,
        }

    def profit_curve(self) -> pd.DataFrame:
        """Cumulative profit by the date of the trade, with its band and its fall from the peak."""
        dates = self._column("date")[self.settled]
        last = np.flatnonzero(np.diff(dates, append=-1))
        low = high = total = np.cumsum(self.pnl[self.settled])[last]
        if len(last):
            risk = np.cumsum(profit.implied_variance(self.fill[self.settled], self.units))[last]
            low, high = band(total, risk, self.total_pnl.ci())
        when = self.forecasts.table["decision_date"].array.take(self.positions[self.settled][last])
        return pd.DataFrame(
            {"date": when, "profit": total, "low": low, "high": high, "drawdown": falls(total)}
        )

    def bankroll_curve(self) -> pd.DataFrame:
        """The money after each date of resolution. Without a bankroll it starts from 0."""
        start, returns = self.config.bankroll or 0.0, self.returns
        low = high = path = np.cumsum(returns.values)
        if self.num_trades:
            low, high = band(path, np.cumsum(returns.risk), self.total_pnl.ci())
        return self._curve(start + path, start + low, start + high, falls(path))

    def _curve(self, *values: Array) -> pd.DataFrame:
        dates = self.forecasts.dates_of(self.forecasts.resolutions[: len(values[0])])
        names = ("date", "bankroll", "low", "high", "drawdown")
        return pd.DataFrame(dict(zip(names, (dates, *values), strict=True)))

    def segments(self) -> pd.DataFrame:
        """Profit by segment at the flat stake. The intervals hold together."""
        names = self.forecasts.table["segment"].take(self.positions)
        groups, rows = sorted(names.groupby(names.to_numpy()).indices.items()), []
        flat = Book(self.forecasts, self.config, *self._trades, self.doubts, self.tries)
        for name, chosen in groups:
            book = flat._subset(chosen)
            mean, gate = book.pnl_per_trade, book.gate(simultaneous=len(groups))
            counts = (name, book.num_trades, book.num_open, book.total_pnl.value)
            rows.append((*counts, mean.value, mean.se, gate.low, gate.high, gate.outcome))
        return NamedRows(rows, columns=_SEGMENT)

    @property
    def _trades(self) -> tuple[Array, Array, Array, Array]:
        return self.positions, self.side, self.fill, self.edge

    def _column(self, name: str) -> Array:
        return self.forecasts.arrays[name][self.positions]

    def _subset(self, chosen: Array) -> "Book":
        names = ("positions", "side", "fill", "edge")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})
