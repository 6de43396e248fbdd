"""Walk forward: fit on what was known, and predict until the next fit."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fineness_lab.engine.seeds import seeded
from fineness_lab.engine.workers import run_tasks
from fineness_lab.errors import LabError
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.panel import Panel
from fineness_lab.models import Features, Fitted, Model, fit_model
from fineness_lab.tables import tidy_frame


class Step(NamedTuple):
    """A fit on the `date`-th distinct date, which predicts the panel's rows `start` to `stop`."""

    date: int
    start: int
    stop: int
    train_rows: int


@dataclass(eq=False)
class Forecaster:
    """A model with its seeds, which predicts whether a row's outcome will happen."""

    model: Model
    seeds: dict[str, int | None]
    fitted: Fitted | None = None

    def fit(self, x: Features | pd.DataFrame, y: Any) -> "Forecaster":
        features = x if isinstance(x, Features) else Features.of(tidy_frame(x))
        preprocess = "native" if self.model.builtin else "ordinal"
        seed = self.seeds.get("lightgbm") or 0
        self.fitted = fit_model(self.model, features, np.asarray(y, np.intp), 2, seed, preprocess)
        return self

    def predict_proba(self, x: Features | pd.DataFrame) -> Array:
        """One row of (does not happen, happens) for each row of `x`."""
        if self.fitted is None:
            raise LabError("Fit the forecaster before it predicts.")
        return self.fitted.predict(x)


def build_forecaster(config: BacktestConfig, seeds: Mapping[str, int | None]) -> Forecaster:
    """The unfitted forecaster of a run, seeded from `seeds["lightgbm"]`."""
    return Forecaster(config.restored_model(), dict(seeds))


def known_counts(panel: Panel) -> Array:
    """How many rows had resolved before each distinct date."""
    return np.searchsorted(np.sort(panel.known_at), panel.days)


def plan_steps(panel: Panel, config: BacktestConfig) -> list[Step]:
    known = known_counts(panel)
    length = config.stride if config.trade_on == "every_date" else 1
    return [
        Step(date, panel.first_row(date), panel.first_row(date + length), int(known[date]))
        for date in range(0, len(panel.days), config.stride)
        if known[date] >= config.min_train_rows and date >= config.held_back_dates
    ]


def walk_forward(
    panel: Panel,
    steps: Sequence[Step],
    forecaster: Forecaster,
    *,
    jobs: int | None = None,
    cluster: Any = None,
    progress: str | None = None,
) -> list[Array]:
    """The probabilities of each step's rows. Nothing is read from or written to disk."""
    order = sorted(range(len(steps)), key=lambda number: -steps[number].train_rows)
    # LightGBM releases the GIL and draws from no global generator, so threads serve it.
    in_threads = forecaster.model.learner == "lightgbm"
    outcomes = run_tasks(
        _predict if in_threads else _predict_seeded,
        [steps[number] for number in order],
        shared=(replace(panel, quotes=pd.DataFrame()), forecaster),
        jobs=jobs,
        cluster=cluster,
        isolation="threads" if in_threads else "warm",
        preload=forecaster.model.modules,
        progress=progress,
    )
    predicted = {}
    with closing(outcomes):
        for outcome in outcomes:
            number = order[outcome.index]
            if outcome.error:
                date = panel.date_label(steps[number].date)
                raise LabError(f"The fit of {date} failed: {outcome.error}")
            predicted[number] = outcome.value
    return [predicted[number] for number in range(len(steps))]


def _predict(shared: tuple[Panel, Forecaster], step: Step) -> Array:
    panel, forecaster = shared
    known = panel.known_before(step.date)
    fitted = replace(forecaster).fit(panel.features.take(known), panel.happened[known])
    return fitted.predict_proba(panel.features.take(slice(step.start, step.stop)))[:, 1].copy()


def _predict_seeded(shared: tuple[Panel, Forecaster], step: Step) -> Array:
    """Seeded for each step, so that the number of workers changes nothing."""
    with seeded(shared[1].seeds):
        return _predict(shared, step)
