"""A backtest as an experiment: a task for each refit, priced into a book of trades."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.data import RunData
from fineness_lab.engine.experiment import Assembly, Output, Task, Trust
from fineness_lab.engine.files import digest, sha256
from fineness_lab.engine.objects import object_digest
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.errors import InputError
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest import storage
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.config import (
    BacktestConfig,
    config_of,
    model_of,
    with_model,
)
from fineness_lab.experiments.backtest.forecasts import Forecasts
from fineness_lab.experiments.backtest.panel import Panel, prepare_panel
from fineness_lab.experiments.backtest.result import Backtest, load_backtest
from fineness_lab.experiments.backtest.suspects import find_suspects, not_vouched, question_about
from fineness_lab.experiments.backtest.trading import price_trades
from fineness_lab.experiments.backtest.walk import (
    Forecaster,
    Step,
    Walk,
    build_forecaster,
    plan_steps,
    why_no_fit,
)
from fineness_lab.models.features import Features
from fineness_lab.models.pretrained import beforehand_text, made_beforehand
from fineness_lab.models.spec import CONTROL_LEARNER

_ENCODED = (
    "The model could not take the features as given, so it got text and dates as codes, and "
    "medians for gaps that it cannot take."
)


class BacktestExperiment(Walk):
    kind, config_type, label = storage.KIND, BacktestConfig, "Refits"

    def __init__(
        self,
        config: BacktestConfig,
        data: RunData,
        seeds: Mapping[str, int | None],
        panel: Panel | None = None,
    ) -> None:
        panel = panel or prepare_panel(data, config)
        if config.forecast is None:
            super().__init__(panel, plan_steps(panel, config), build_forecaster(config, seeds))
        else:  # a walk of no steps, whose model is never fitted
            super().__init__(panel, [], Forecaster(CONTROL_LEARNER, dict(seeds), {}))
        self.config, self.data, self.name = config, data, data.name

    def tasks(self) -> list[Task]:
        """A refit depends only on the rows that it sees, so appended dates leave it cached."""
        if not self.steps:
            return []
        panel, model = self.panel, self.forecaster.model
        features, rows = panel.features, _comparable(panel.features, with_index=not model.builtin)
        types = (
            [] if model.builtin else [*features.frame().dtypes, features.form, self.config.sklearn]
        )
        context = digest(
            [
                model.key,
                self.seeds,
                features.encoder.names,
                [*features.encoder.levels],
                features.encoder.dates,
                object_digest(types),
            ]
        )

        def key(step: Step) -> str:
            known = panel.known_before(step.date)
            hashed = hashlib.sha256(f"{context} {len(known)}".encode())
            for part in (
                rows.take(known, axis=0),
                panel.happened[known].astype(bool),
                rows[step.start : step.stop],
            ):
                hashed.update(part.data)
            return hashed.hexdigest()

        code = self.config.model if model.holds_users_code else None
        return [replace(task, depends_on=key(task.id), code=code) for task in super().tasks()]  # type: ignore[arg-type]

    def assemble(self, outputs: Mapping[Step, Output]) -> Assembly[Book]:
        panel, config = self.panel, self.config
        source, model = storage.source_of(self.data.fingerprint, config), self.forecaster.model
        questions, notes, suspects = (
            dict(panel.open_questions),
            list(panel.notes),
            tuple[str, ...](),
        )
        if fitted := config.forecast is None:
            predicted, suspects = super().assemble(outputs).result, find_suspects(panel)
            fair = config.skill_against == "fair"
            forecasts = Forecasts.of(panel, self.steps, predicted, source, fair)
            read = (path for output in outputs.values() for path in output.inputs.get("files", ()))
            if config.model not in config.vouch and (parts := made_beforehand(model, read)):
                questions["predictions"] = beforehand_text(config.model, parts)
            if any("features" in output.facts.get("encoded", ()) for output in outputs.values()):
                notes.append(_ENCODED)
        else:
            forecasts = Forecasts.supplied(panel, source)
            if forecasts.table.empty:
                raise InputError(f"The forecast {config.forecast!r} is empty in every row.")
            if missing := len(panel.date) - len(forecasts.table):
                notes.append(f"{missing:,} of {len(panel.date):,} quotes have no forecast.")
            totals = np.bincount(forecasts.offers, forecasts.arrays["predicted_prob"])
            if over := int(np.sum(totals > 1.05)):
                notes.append(f"In {over:,} markets and dates, the forecasts add up to over 1.05.")
        questions = questions or question_about(panel, forecasts, self.data.table, config, suspects)
        stated = forecasts.arrays["predicted_prob"].tobytes()
        details = {
            "headline": "pnl_per_trade" if config.kelly is None else "growth",
            "fits": sum(not output.reused for output in outputs.values()),
            "predicted": [digest([self.data.identity, sha256(stated), config.vouch])],
            "dates": len(panel.days),
            "span": panel.days[[0, -1]],
            "assumptions": notes,
            "suspects": not_vouched(suspects, panel, config),
            "open_questions": questions,
        } | ({"why_no_fit": why_no_fit(panel, config)} if forecasts.table.empty else {})
        book = price_trades(forecasts, config, storage.doubts_in(details))
        with ThreadPoolExecutor(1) as thread:
            files = thread.submit(storage.run_files, book, model if fitted else None)
            return Assembly(book, book.metrics(), details, files.result())

    @classmethod
    def restore(cls, record: ReproducibilityRecord, data: RunData) -> "BacktestExperiment":
        if (config := config_of(record)).forecast is None:
            config = with_model(config, model_of(config, record.read))
        return cls(config, data, record.seeds)

    @classmethod
    def load(cls, record: ReproducibilityRecord) -> Backtest:
        return load_backtest(record)

    @classmethod
    def stored_metrics(cls, record: ReproducibilityRecord) -> dict[str, Any]:
        return load_backtest(record).book.metrics()

    @classmethod
    def check(cls, record: ReproducibilityRecord) -> Trust:
        return load_backtest(record).certify().found


def _comparable(features: Features, with_index: bool) -> Array:
    """A category stands for its text, as its code moves when a later row brings a new one."""
    rows = features.values.copy().view(np.uint64)
    for column in features.categorical:
        levels = features.encoder.levels[features.encoder.names[column]]
        hashes = np.append(pd.util.hash_array(np.array(levels, object)), np.uint64(0))
        rows[:, column] = hashes[np.nan_to_num(features.values[:, column], nan=-1).astype(np.intp)]
    if with_index and features.table is not None:
        rows = np.column_stack([rows, pd.util.hash_pandas_object(features.table.index)])
    return np.ascontiguousarray(rows)
