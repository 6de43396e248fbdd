"""The parts of `backtest`, for a program that keeps its own records. They store nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fineness_lab.engine.data import load_data
from fineness_lab.engine.execution import Resources, run_experiment
from fineness_lab.engine.fingerprint import fingerprint_panel
from fineness_lab.engine.record import ReproducibilityRecord, metric_values
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.experiment import BacktestExperiment
from fineness_lab.experiments.backtest.result import Backtest
from fineness_lab.tables import tidy_frame


@dataclass(frozen=True, eq=False)
class BacktestOutcome:
    """What `run_backtest` gives.

    Attributes
    ----------
    trades : DataFrame
        The settled trades.
    steps : list of dict
        The date and the row counts of each refit.
    metrics : dict
        The numbers that a record keeps.
    book : Book
        The same with their errors.

    Examples
    --------
    >>> panel, config = fl.synthetic_panel(markets=200), fl.BacktestConfig.resolve("any")
    >>> fl.run_backtest(panel, config, fl.resolve_seeds()).metrics["num_steps"]
    7
    """

    trades: pd.DataFrame
    steps: list[dict[str, Any]]
    metrics: dict[str, Any]
    book: Book | None = field(default=None, repr=False)


def run_backtest(
    panel: pd.DataFrame,
    config: BacktestConfig,
    seeds: Mapping[str, int | None],
    *,
    jobs: int | None = None,
    cluster: Any = None,
) -> BacktestOutcome:
    """Fit every step anew, and store nothing.

    Parameters
    ----------
    panel : DataFrame
        As in `backtest`.
    config : BacktestConfig
        The settings.
    seeds : dict
        From `resolve_seeds`.
    jobs, cluster : optional
        As in `backtest`.

    Returns
    -------
    BacktestOutcome

    Examples
    --------
    >>> panel, config = fl.synthetic_panel(markets=200), fl.BacktestConfig.resolve("any")
    >>> len(fl.run_backtest(panel, config, fl.resolve_seeds()).steps)
    7
    """
    book, record = run_experiment(
        BacktestExperiment(config, load_data(panel), seeds), None, Resources(jobs, cluster)
    )
    return BacktestOutcome(book.frame(True), book.steps(), record.metrics, book)


def backtest_metrics(result: BacktestOutcome | Backtest) -> dict[str, Any]:
    """Give the numbers by which a backtest is reproduced.

    Parameters
    ----------
    result : BacktestOutcome or Backtest
        A finished backtest.

    Returns
    -------
    dict

    Examples
    --------
    >>> b = fl.backtest(fl.synthetic_panel(markets=200), out=None)
    >>> fl.backtest_metrics(b) == b.metrics
    True
    """
    return metric_values(result.metrics)


def capture_backtest(
    panel: pd.DataFrame,
    config: BacktestConfig,
    seeds: Mapping[str, int | None],
    metrics: Mapping[str, Any],
    source: str | None = None,
) -> ReproducibilityRecord:
    """Make the record of a finished `run_backtest`. It is not stored.

    Parameters
    ----------
    panel, config, seeds
        As they were given to `run_backtest`.
    metrics : dict
        From `backtest_metrics`.
    source : str, optional
        The panel's file, where a reproduction should read it.

    Returns
    -------
    ReproducibilityRecord

    Examples
    --------
    >>> panel, config = fl.synthetic_panel(markets=200), fl.BacktestConfig.resolve("any")
    >>> outcome = fl.run_backtest(panel, config, seeds := fl.resolve_seeds())
    >>> record = fl.capture_backtest(panel, config, seeds, outcome.metrics)
    >>> fl.reproduce(record, panel=panel).status
    'reproduced'
    """
    data, details = fingerprint_panel(tidy_frame(panel), source), {"headline": "pnl_per_trade"}
    return ReproducibilityRecord.capture(
        BacktestExperiment.kind,
        seeds,
        config.to_dict(),
        data,
        metrics,
        name=config.plugin,
        details=details,
    )
