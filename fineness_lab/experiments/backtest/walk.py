"""Walk forward: fit on what was known, and predict until the next fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from fineness_lab.engine.execution import LOCAL, Resources, compute
from fineness_lab.engine.experiment import Assembly, Experiment, Output, Task
from fineness_lab.errors import LabError
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.columns import is_calendar
from fineness_lab.experiments.backtest.config import (
    BacktestConfig,
    model_of,
)
from fineness_lab.experiments.backtest.panel import Panel
from fineness_lab.models.features import Features
from fineness_lab.models.fitted import Fitted, inconsistent_encodings
from fineness_lab.models.fitting import fit_and_predict, fit_model
from fineness_lab.models.spec import Model, configured
from fineness_lab.models.training import Training
from fineness_lab.tables.frames import tidy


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
    sklearn: Mapping[str, Any]
    fitted: Fitted | None = None

    def fit(self, x: pd.DataFrame, y: Any) -> "Forecaster":
        table, form = tidy(x)
        self.fitted = fit_model(
            self.model, self.training(Features.of(table, (), form), y), self.seed
        )
        return self

    @property
    def seed(self) -> int:
        return self.seeds.get("lightgbm") or 0

    def training(self, features: Features, y: Any) -> Training:
        preprocess = "native" if self.model.builtin else "ordinal"
        return Training(features, np.asarray(y, np.intp), 2, preprocess=preprocess)

    def predict_proba(self, x: pd.DataFrame) -> Array:
        """One row of (does not happen, happens) for each row of `x`."""
        if self.fitted is None:
            raise LabError("Fit the forecaster before it predicts.")
        return self.fitted.predict(x)


def build_forecaster(config: BacktestConfig, seeds: Mapping[str, int | None]) -> Forecaster:
    """Make the unfitted model of a backtest.

    Parameters
    ----------
    config : BacktestConfig
        Names the model and its parameters.
    seeds : dict
        From `resolve_seeds`. The model's seed is ``seeds["lightgbm"]``.

    Returns
    -------
    Forecaster
        With ``fit`` and ``predict_proba``.

    Examples
    --------
    >>> config = fl.BacktestConfig.resolve("weather", model="linear")
    >>> fl.build_forecaster(config, fl.resolve_seeds()).model.learner
    'linear'
    """
    return Forecaster(model_of(config), dict(seeds), config.sklearn)


def known_counts(panel: Panel) -> Array:
    """How many rows a fit on each distinct date may learn from."""
    too_old = np.maximum(panel.known_at, panel.expires)
    known, old = (np.searchsorted(np.sort(days), panel.days) for days in (panel.known_at, too_old))
    return known - old


def plan_steps(panel: Panel, config: BacktestConfig) -> list[Step]:
    known = known_counts(panel)
    length = config.stride if config.trade_on == "every_date" else 1
    return [
        Step(date, panel.first_row(date), panel.first_row(date + length), int(known[date]))
        for date in range(0, len(panel.days), config.stride)
        if known[date] >= config.min_train_rows and date >= config.held_back_dates
    ]


def why_no_fit(panel: Panel, config: BacktestConfig) -> str:
    needed, known = config.min_train_rows, known_counts(panel)
    if known.max() >= needed:
        return (
            f"with {len(panel.days)} dates and stride={config.stride}, no refit date had {needed} "
            "resolved rows before it. Lower stride or min_train_rows."
        )
    if (resolved := int(np.sum(panel.known_at < panel.days[-1]))) >= needed:
        numbers = not is_calendar(panel.quotes["decision_date"])
        return (
            f"no window of {panel.window:g} days holds {needed} resolved rows; the most is "
            f"{known.max()}. Widen window, or lower min_train_rows."
            + " These dates are numbers, and each unit counts as a day."
            * numbers
        )
    own = "trade probabilities of your own with forecast=."
    if resolved:
        return (
            f"only {resolved} rows had resolved before the last quote, and a fit needs {needed}. "
            f"Lower min_train_rows, or {own}"
        )
    return (
        "no market had resolved before the last quote, so there was nothing to learn from. "
        f"Add markets that resolved earlier, or {own}"
    )


class Walk(Experiment[BacktestConfig, Any]):
    """Some refits, whose result is the probabilities of each one's rows."""

    label: ClassVar[str | None] = None

    def __init__(self, panel: Panel, steps: Sequence[Step], forecaster: Forecaster) -> None:
        self.panel, self.steps, self.forecaster = panel, steps, forecaster
        self.seeds = forecaster.seeds

    def tasks(self) -> list[Task]:
        return [Task(step, step) for step in sorted(self.steps, key=lambda step: -step.train_rows)]

    def worker(self) -> Callable[[Step], Output]:
        builtin = self.forecaster.model.builtin is not None
        features = self.panel.features.holding(builtin, not builtin)
        return partial(
            _refit, replace(self.panel, quotes=pd.DataFrame(), features=features), self.forecaster
        )

    @property
    def isolation(self) -> Literal["threads", "warm"]:
        # LightGBM releases the GIL and draws from no global generator, so threads serve it.
        model = self.forecaster.model
        return "threads" if model.learner == "lightgbm" and not model.holds_users_code else "warm"

    @property
    def preload(self) -> Sequence[str]:
        return self.forecaster.model.modules

    def assemble(self, outputs: Mapping[Step, Output]) -> Assembly[Any]:
        failures = {step: output.failure for step, output in outputs.items() if output.failure}
        if self.panel.features.encoder.levels:
            failures |= inconsistent_encodings({step: ("", o.facts) for step, o in outputs.items()})
        for step, failure in sorted(failures.items()):
            raise LabError(f"The fit of {self.panel.date_label(step.date)} failed: {failure}")
        return Assembly([outputs[step].arrays["probability"] for step in self.steps], {})


def walk_forward(
    panel: Panel, steps: Sequence[Step], forecaster: Forecaster, resources: Resources = LOCAL
) -> list[Array]:
    """The probabilities of each step's rows. Nothing is read from or written to disk."""
    walk = Walk(panel, steps, forecaster)
    return walk.assemble(compute(walk, resources)).result


def _refit(panel: Panel, forecaster: Forecaster, step: Step) -> Output:
    known = panel.known_before(step.date)
    training = forecaster.training(panel.features.take(known), panel.happened[known])
    test = panel.features.take(slice(step.start, step.stop))
    with configured(forecaster.model, forecaster.sklearn):
        fitted, predicted = fit_and_predict(forecaster.model, training, test, forecaster.seed)
    if predicted.kind != "probabilities":
        raise ValueError("a trade needs a probability, and the model has no predict_proba")
    facts = fitted.encoding_facts() if fitted.labels is not None else {}
    return Output(facts, {"probability": predicted.scores[:, 1].copy()})
