"""A backtest's record, and the files in its folder."""

import io
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fineness_lab.engine.files import digest, json_bytes
from fineness_lab.engine.fingerprint import DataFingerprint
from fineness_lab.engine.history import read_history
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.errors import InputError
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.columns import find_roles
from fineness_lab.experiments.backtest.config import BacktestConfig, config_of
from fineness_lab.experiments.backtest.forecasts import Forecasts
from fineness_lab.experiments.backtest.resolution import STAYED_OPEN
from fineness_lab.models.spec import Model

KIND = "backtest"
PREDICTIONS, STEPS, TRADES = "predictions.parquet", "steps.json", "trades.parquet"
_IDENTITY = ("market_id", "decision_date", "outcome_label", "winning_label", "outcome")


def doubts_in(details: Mapping[str, Any]) -> tuple[str, ...]:
    """What holds back a run's gate, from its record's details."""
    giveaways = (f"{name!r} gives the outcome away" for name in details.get("suspects", ()))
    return *giveaways, *details.get("open_questions", {}).values()


def details_of(record: ReproducibilityRecord) -> dict[str, Any]:
    details = record.details
    if record.schema_version < 2 and (notes := details.get("assumptions")):
        # Schema 1 kept only notes on what it had assumed, and asked nothing.
        if record.config.get("resolution_lag") is None:
            return details | {"unstated_lag": True}
        if len(notes) > 1:
            return details | {"assumptions": notes[:1], "open_questions": {"splits": STAYED_OPEN}}
    return details


def source_of(data: DataFingerprint, config: BacktestConfig) -> str:
    """Names a panel's markets, dates and outcomes, so that runs pair whatever else it holds."""
    hashes = dict(zip(data.columns, data.column_sha256, strict=False))
    roles = find_roles(data.columns, config.columns)
    named = [hashes.get(roles[role]) for role in _IDENTITY if role in roles]
    return digest(named) if hashes else data.content_sha256


def pricings_of(
    record: ReproducibilityRecord,
) -> list[tuple[BacktestConfig, ReproducibilityRecord]]:
    """This run, and every other in its history that has the same data and predictions."""

    def basis(run: ReproducibilityRecord) -> tuple[object, ...]:
        return run.data.content_sha256, run.files.get(PREDICTIONS), run.seeds

    found = []
    for run in (record, *(read_history(record.root)[0] if record.root else ())):
        if basis(run) == basis(record):
            with suppress(InputError):
                found.append((config_of(run), run))
    return found


def count_new(record: ReproducibilityRecord, configs: Iterable[BacktestConfig]) -> int:
    """How many of these pricings would be a further attempt. The gate's limit changes no trade."""
    known = [replace(config, min_profit=0) for config, _ in pricings_of(record)]
    return sum(replace(config, min_profit=0) not in known for config in configs)


def run_files(book: Book, model: Model | None) -> dict[str, bytes]:
    description, pickled = ({}, None) if model is None else model.stored
    return {
        PREDICTIONS: book.forecasts.table.to_parquet(index=False, use_dictionary=False),
        STEPS: json_bytes({"steps": book.forecasts.steps}),
        TRADES: trades_file(book),
    } | ({} if pickled is None else {description["pickle"]: pickled})


def trades_file(book: Book) -> bytes:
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


def stored_forecasts(record: ReproducibilityRecord, config: BacktestConfig) -> Forecasts:
    """The run's predictions. The hash of each of its files is checked."""
    files = {name: record.read(name) for name in (PREDICTIONS, STEPS, *record.files)}
    try:
        table, steps = pd.read_parquet(io.BytesIO(files[PREDICTIONS])), json.loads(files[STEPS])
        forecasts = Forecasts(
            table, steps["steps"], source_of(record.data, config), config.skill_against == "fair"
        )
        _ = forecasts.arrays
    except (KeyError, OSError, ValueError) as error:
        raise InputError(f"{record.folder} does not hold a backtest's files: {error}") from None
    return forecasts
