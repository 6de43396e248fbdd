"""Walk-forward backtests that cannot see the future."""

from fineness_lab.backtesting.config import BacktestConfig
from fineness_lab.backtesting.panel import load_panel
from fineness_lab.backtesting.recipe import (
    BacktestOutcome,
    backtest_metrics,
    capture_backtest,
    run_backtest,
)
from fineness_lab.backtesting.result import Backtest, load_backtest
from fineness_lab.backtesting.rules import CostModel, TradePolicy
from fineness_lab.backtesting.run import backtest
from fineness_lab.backtesting.synthetic import synthetic_panel
from fineness_lab.backtesting.walk import build_forecaster

__all__ = [
    "Backtest",
    "BacktestConfig",
    "BacktestOutcome",
    "CostModel",
    "TradePolicy",
    "backtest",
    "backtest_metrics",
    "build_forecaster",
    "capture_backtest",
    "load_backtest",
    "load_panel",
    "run_backtest",
    "synthetic_panel",
]
