"""Choose a model's parameters on the earlier dates, and hold those dates back from the result."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from fineness_lab.engine.execution import Resources
from fineness_lab.errors import InputError
from fineness_lab.experiments.backtest.config import (
    BacktestConfig,
    changed,
    with_model,
)
from fineness_lab.experiments.backtest.panel import Panel
from fineness_lab.experiments.backtest.walk import (
    Forecaster,
    Step,
    known_counts,
    plan_steps,
    walk_forward,
)
from fineness_lab.models.describe import describe
from fineness_lab.models.spec import with_params
from fineness_lab.models.tuning import search

FOLDS = 6
# A trial can be pruned after each stage. This is fixed, so that `jobs` changes no result.
FOLDS_IN_A_STAGE = 2


def tuned(
    panel: Panel, config: BacktestConfig, forecaster: Forecaster, trials: int, resources: Resources
) -> BacktestConfig:
    """The config with the parameters of the lowest Brier score before a refit near the middle.

    The search sees only markets that had resolved by then, so none of them is traded later.
    """
    model = forecaster.model
    if not model.search_space:
        raise InputError(
            f"Nothing is left to tune in {config.model!r}. Give model=Model(..., space={{...}})."
        )
    refits = [step.date for step in plan_steps(panel, config)]
    cut = next((date for date in refits if date >= len(panel.days) / 2), max(refits, default=0))
    scored = panel.known_at < panel.days[cut]
    folds = [fold for fold in _folds(panel, cut, config) if scored[fold.start : fold.stop].any()]
    if not folds:
        raise InputError(
            f"Tuning needs resolved markets before a refit, and this panel has too few in its "
            f"{len(panel.days)} dates with stride={config.stride}. Lower stride, or use tune=0."
        )

    def losses(params: dict[str, Any]) -> Iterator[float]:
        candidate, errors = replace(forecaster, model=with_params(model, params)), []
        for first in range(0, len(folds), FOLDS_IN_A_STAGE):
            stage = folds[first : first + FOLDS_IN_A_STAGE]
            for fold, p in zip(
                stage, walk_forward(panel, stage, candidate, resources), strict=True
            ):
                rows = slice(fold.start, fold.stop)
                errors.append((p - panel.happened[rows])[scored[rows]])
            yield float(np.mean(np.concatenate(errors) ** 2))

    seed = forecaster.seeds["optuna"] or 0
    found = search(model.search_space, losses, trials, seed)
    provenance = {
        "n_trials": trials,
        "metric": "brier",
        "seed": seed,
        "searched_before": panel.date_label(cut),
        "space": model.search_space,
        "best_params": found.best_params,
        "trials": found.trials,
    }
    config = changed(config, tuning=describe(provenance), held_back_dates=cut)
    return with_model(config, with_params(model, found.best_params))


def _folds(panel: Panel, cut: int, config: BacktestConfig) -> list[Step]:
    """A short walk over the later two thirds of the dates that can be predicted before `cut`."""
    known = known_counts(panel)
    first = int(np.argmax(np.append(known >= config.min_train_rows, True)))
    if first >= cut:
        return []
    edges = np.unique(np.linspace(first + (cut - first) // 3, cut, FOLDS + 1).astype(int)).tolist()
    return [
        Step(date, panel.first_row(date), panel.first_row(end), int(known[date]))
        for date, end in pairwise(edges)
        if known[date] >= config.min_train_rows
    ]
