"""Books whose stakes come out of a bankroll: flat ones, and Kelly's."""

import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.intervals import exponentiated
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest import profit
from fineness_lab.experiments.backtest.bankroll import Bankroll
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.returns import Returns, band, falls

_LARGEST_LOG = 300
# A run that stops when it is down is no fair sample of its dates, and so has no intervals.
_RUINED = "the run ended in ruin"


@dataclass(frozen=True, eq=False)
class FundedBook(Book):
    """Flat stakes, as far as the bankroll allows them."""

    bankroll: Bankroll = field(kw_only=True)

    @property
    def _start(self) -> float:
        return self.config.bankroll or math.nan

    @cached_property
    def _log_returns(self) -> Array:
        """After ruin, the run lasts only until its last trade has settled."""
        returns = self.bankroll.log_returns
        return returns if self.bankroll.ruin is None else np.trim_zeros(returns, "b")

    @property
    def ruin(self) -> Any:
        if (date := self.bankroll.ruin) is None:
            return None
        return self.forecasts.dates_of(self.forecasts.resolutions[[date]]).tolist()[0]

    @cached_property
    def growth(self) -> Estimate:
        if not self.num_trades:
            return self._flat_profit.named("growth")
        if self.ruin is None:
            return self._growth.named("growth")
        return Estimate.undefined(_RUINED).apply(float(self._log_returns.mean()), 1, "growth")

    @cached_property
    def sharpe(self) -> Estimate:
        return super().sharpe if self.ruin is None else Estimate.undefined(_RUINED, "Sharpe ratio")

    @property
    def _growth(self) -> Estimate:
        return (self.total_pnl / self._start + 1).log() / len(self._log_returns)

    @cached_property
    def returns(self) -> Returns:
        whole = super().returns
        return self._returns(
            whole.values[: len(self._log_returns)], self.bankroll.stake / self.fill
        )

    def _claim(self, min_profit: float) -> tuple[Estimate, float]:
        if self.ruin is None:
            return super()._claim(min_profit)
        lowest = min(round(math.expm1(np.cumsum(self._log_returns).min()), 4), -1e-4)
        return Estimate(lowest, 0, estimand="return of the bankroll at its lowest"), 0.0

    def metrics(self) -> dict[str, Any]:
        return super().metrics() | {"growth": self.growth}

    def _columns(self) -> dict[str, Any]:
        dates = np.append(self.forecasts.resolutions, np.nan)[self.forecasts.due[self.positions]]
        added = {"stake": self.bankroll.stake, "resolved_date": self.forecasts.dates_of(dates)}
        return super()._columns() | added


@dataclass(frozen=True, eq=False)
class KellyBook(FundedBook):
    """Stakes that grow with the bankroll. Money compounds, so its errors come from the growth."""

    @cached_property
    def pnl(self) -> Array:
        with np.errstate(all="ignore"):
            return self.bankroll.stake * profit.profits(self.won, self.fill, 1.0, self._fee_rate)

    @property
    def _fee_rate(self) -> float:
        return self.config.cost_model.fee_rate

    @cached_property
    def _payout(self) -> Array:
        """What each trade pays if it wins, as a part of the bankroll."""
        return self.bankroll.share / (self.fill * (1 + self._fee_rate))

    @cached_property
    def returns(self) -> Returns:
        return self._returns(np.expm1(self._log_returns), self._payout)

    @cached_property
    def _logs(self) -> Returns:
        left = np.maximum(1 - self.bankroll.share, 1e-3)
        return self._returns(self._log_returns, np.log1p(self._payout / left))

    @property
    def _growth(self) -> Estimate:
        return self._logs.mean

    @cached_property
    def total_pnl(self) -> Estimate:
        total, name = self.growth, "total profit"
        if not self.num_trades:
            return total.named(name)
        if (log := float(self._log_returns.sum())) > _LARGEST_LOG:
            return Estimate.undefined("the bankroll grew past any real sum", name)
        if total.df <= 0:
            return Estimate(self._start * math.expm1(log), 0, estimand=name).unbounded(total.method)
        total *= len(self._log_returns)
        factor = total.apply(math.exp(log), math.exp(log))
        factor = factor.with_interval(partial(exponentiated, total.bounds))
        return ((factor - 1) * self._start).named(name)

    @cached_property
    def pnl_per_trade(self) -> Estimate:
        total = self.total_pnl
        mean = total if math.isnan(total.value) else total / self.num_trades
        return mean.named("profit per trade")

    @cached_property
    def drawdown(self) -> Estimate:
        deepest = self._logs.drawdown(logs=True) if self.num_trades else self.total_pnl
        return deepest.named("largest drawdown, as a share of the peak")

    def _claim(self, min_profit: float) -> tuple[Estimate, float]:
        if self.ruin is not None or not self.num_trades:
            return super()._claim(min_profit)
        needed = max(1 + min_profit * self.num_trades / self._start, 1e-300)
        return self.growth, math.log(needed) / len(self._log_returns)

    @property
    def _much_is_open(self) -> bool:
        return super()._much_is_open or self.bankroll.tied > 0.1

    def _if_open_lose(self, value: float) -> float:
        return value + math.log(max(1 - self.bankroll.tied, 1e-300)) / len(self._log_returns)

    def bankroll_curve(self) -> pd.DataFrame:
        low = high = path = np.cumsum(self._log_returns)
        if self.num_trades:
            total = tuple(len(path) * end for end in self.growth.ci())
            low, high = band(path, np.cumsum(self._logs.risk), total)  # type: ignore[arg-type]
        with np.errstate(over="ignore"):
            money = (self._start * np.exp(each) for each in (path, low, high))
            return self._curve(*money, -np.expm1(-falls(path)))

    def profit_curve(self) -> pd.DataFrame:
        """By the date of resolution, since that is when the next stakes change."""
        curve = self.bankroll_curve().rename(columns={"bankroll": "profit"})
        curve[["profit", "low", "high"]] -= self._start
        return curve.assign(drawdown=falls(curve["profit"].to_numpy()))
