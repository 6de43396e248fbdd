"""A backtest from its config and seeds alone, with no store: what a reproduction runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from fineness_lab.engine.data import load_data
from fineness_lab.engine.fingerprint import fingerprint_panel
from fineness_lab.engine.record import ReproducibilityRecord, metric_values
from fineness_lab.engine.seeds import seeded
from fineness_lab.experiments.backtest.book import Book, price_trades
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.forecasts import Forecasts
from fineness_lab.experiments.backtest.panel import prepare_panel
from fineness_lab.experiments.backtest.result import load_backtest
from fineness_lab.experiments.backtest.storage import capture_run, run_file
from fineness_lab.experiments.backtest.walk import build_forecaster, plan_steps, walk_forward
from fineness_lab.tables import tidy_frame


@dataclass(frozen=True, eq=False)
class BacktestOutcome:
    """The settled trades, the refits, and the metrics as plain numbers. `book` has their errors."""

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
    """Fit every step anew and store nothing. The caller's random streams stay where they were."""
    data = load_data(panel)
    prepared = prepare_panel(data.table, config)
    steps = plan_steps(prepared, config)
    with seeded(seeds):
        forecaster = build_forecaster(config, seeds)
        predicted = walk_forward(prepared, steps, forecaster, jobs=jobs, cluster=cluster)
    forecasts = Forecasts.of(prepared, steps, predicted, data.fingerprint.content_sha256)
    book = price_trades(forecasts, config)
    return BacktestOutcome(book.frame(True), book.steps(), metric_values(book.metrics()), book)


def backtest_metrics(result: Any) -> dict[str, Any]:
    """The summary by which a `BacktestOutcome` or a `Backtest` is judged and reproduced."""
    return metric_values(result.metrics if result.book is None else result.book.metrics())


def capture_backtest(
    panel: pd.DataFrame,
    config: BacktestConfig,
    seeds: Mapping[str, int | None],
    metrics: Mapping[str, Any],
    source: str | None = None,
) -> ReproducibilityRecord:
    """The record of a finished `run_backtest`. It is not stored."""
    return capture_run(config, seeds, fingerprint_panel(tidy_frame(panel), source), metrics)


def rerun(record: ReproducibilityRecord, table: pd.DataFrame, jobs: int | None) -> dict[str, Any]:
    config = BacktestConfig.from_dict(record.config)
    config = config.with_model(config.restored_model(partial(run_file, record)))
    return run_backtest(table, config, record.seeds, jobs=jobs).metrics


def trust(record: ReproducibilityRecord) -> tuple[str, str]:
    from fineness_lab.trust.checks import trust_of

    return trust_of(lambda: load_backtest(record).certify())


def code_versions(record: ReproducibilityRecord) -> list[str]:
    config = BacktestConfig.from_dict(record.config)
    return config.restored_model(partial(run_file, record)).code_versions()


def stored_metrics(record: ReproducibilityRecord) -> dict[str, Any]:
    return load_backtest(record).book.metrics()
