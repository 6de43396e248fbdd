"""A backtest's record, and the files in its folder."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fineness_lab.engine.files import inside, json_bytes, read_bytes, read_json
from fineness_lab.engine.fingerprint import DataFingerprint
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import new_run
from fineness_lab.errors import InputError
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.forecasts import Forecasts
from fineness_lab.models import Model

KIND = "backtest"
PREDICTIONS, STEPS, TRADES = "predictions.parquet", "steps.json", "trades.parquet"


def capture_run(
    config: BacktestConfig,
    seeds: Mapping[str, int | None],
    data: DataFingerprint,
    metrics: Mapping[str, Any],
    name: str = "",
    details: Mapping[str, Any] | None = None,
) -> ReproducibilityRecord:
    details = {"headline": "pnl_per_trade", **(details or {})}
    return ReproducibilityRecord.capture(
        KIND, seeds, config.to_dict(), data, metrics, name=name or config.plugin, details=details
    )


def run_files(forecasts: Forecasts, model: Model) -> dict[str, bytes]:
    """The files that every pricing of these predictions shares."""
    description, pickled = model.stored
    return {
        PREDICTIONS: forecasts.table.to_parquet(index=False, use_dictionary=False),
        STEPS: json_bytes({"steps": forecasts.steps}),
    } | ({} if pickled is None else {description["pickle"]: pickled})


def _trades_file(book: Book) -> bytes:
    """Only what the predictions lack, which `row` joins it to: every repricing writes one."""
    table = pa.table(
        {
            "row": book.forecasts.arrays["row"][book.positions],
            "bought_yes": book.side == 0,
            "fill_price": book.fill,
            "realized_pnl": book.pnl,
        }
    )
    sink = io.BytesIO()
    parquet.write_table(table, sink, use_dictionary=False, write_statistics=False)
    return sink.getvalue()


def store_run(
    root: Path, record: ReproducibilityRecord, book: Book, files: Mapping[str, bytes]
) -> ReproducibilityRecord:
    with new_run(root) as run:
        for name, data in {**files, TRADES: _trades_file(book)}.items():
            run.put(name, data)
        return run.commit(record)


def run_file(record: ReproducibilityRecord, name: str) -> bytes:
    """A file of the run, if it still has the recorded hash."""
    return read_bytes(_path(record, name), record.files[name])


def stored_forecasts(record: ReproducibilityRecord) -> tuple[Forecasts, dict[str, bytes]]:
    """The run's predictions, and its files but the trades. Every hash is checked."""
    if record.kind != KIND:
        raise InputError(f"The run {record.run_id} is a {record.kind}, not a backtest.")
    files = {name: run_file(record, name) for name in record.files}
    files.pop(TRADES, None)
    steps = read_json(_path(record, STEPS))
    try:
        table = pd.read_parquet(io.BytesIO(files[PREDICTIONS]))
        forecasts = Forecasts(table, steps["steps"], record.data.content_sha256)
        _ = forecasts.arrays
    except (KeyError, OSError, ValueError) as error:
        raise InputError(f"{record.folder} does not hold a backtest's files: {error}") from None
    return forecasts, files


def _path(record: ReproducibilityRecord, name: str) -> Path:
    if record.folder is None or name not in record.files:
        raise InputError(f"The record has no {name} beside it. Name the run's whole folder.")
    return inside(record.folder, name)
