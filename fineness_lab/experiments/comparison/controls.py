"""Refits on shuffled or planted labels, to see the pipeline find nothing and something."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fineness_lab.errors import LabError
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.units import codes_of
from fineness_lab.experiments.comparison.cell import CellId, Plan
from fineness_lab.experiments.comparison.problem import Problem
from fineness_lab.experiments.comparison.splits import Split
from fineness_lab.experiments.comparison.sweep import Resources, fit_cells
from fineness_lab.models import CONTROL_LEARNER, Model

if TYPE_CHECKING:
    from fineness_lab.experiments.comparison.comparison import Comparison

MAX_ROWS = 3000
MIN_TEST_ROWS = 40


class Controls:
    """One split of the run, cut to at most 3,000 rows a side, with labels shuffled within each."""

    def __init__(self, c: Comparison, plan: Plan) -> None:
        self._c, self._random = c, np.random.RandomState(0)
        y = plan.problem.target.y
        split = max(plan.splits.values(), key=lambda s: min(len(pd.unique(y[s.test])), 2))
        train, test = split.train, split.test
        if len(test) < MIN_TEST_ROWS:
            # So few rows could not show a planted signal at four standard errors.
            rows = self._random.permutation(np.concatenate([train, test]))
            test, train = np.split(rows, [min(MIN_TEST_ROWS, len(rows) * 2 // 3)])
        train, test = (
            self._sample(rows, y, plan.problem.target.n_classes) for rows in (train, test)
        )
        labels = np.concatenate([self._random.permutation(y[rows]) for rows in (train, test)])
        features = plan.problem.features.take(np.concatenate([train, test]))
        problem = Problem(replace(plan.problem.target, y=labels), features, None, None, 0)
        self._split = Split(0, *np.split(np.arange(len(labels)), [len(train)]))
        self._plan = replace(plan, problem=problem, splits={0: self._split}, retain=False)

    def chance(self) -> Estimate:
        """The largest skill that any of the user's models shows."""
        c, models = self._c, {}
        for name in (name for name in c.models if name in self._plan.models):
            record = c.cells[CellId(name, c.completed(name)[0], c.seeds(name)[0])].record
            models[name] = self._plan.models[name].with_params(record.get("tuned_params", {}))
        skills = map(self._skill, self._predict(self._plan, models))
        return max(skills, key=lambda skill: abs(skill.value))

    def planted(self, aligned: bool) -> Estimate:
        predicted = self._planted_predictions
        return self._skill(predicted if aligned else np.roll(predicted, 1, axis=0))

    @cached_property
    def _planted_predictions(self) -> np.ndarray:
        problem = self._plan.problem
        # Ranks, since a tree cannot tell very small numbers apart.
        y = problem.target.y if problem.target.classes else codes_of(problem.target.y).astype(float)
        target, features = replace(problem.target, y=y), problem.features.with_signal(y)
        problem = replace(problem, target=target, features=features)
        return self._predict(replace(self._plan, problem=problem), {"control": CONTROL_LEARNER})[0]

    def _sample(self, rows: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
        """Rare classes are taken first, so that the sample holds them."""
        rarity = np.bincount(y[rows])[y[rows]] if n_classes else 1
        return np.sort(rows[np.argsort(self._random.random_sample(len(rows)) * rarity)[:MAX_ROWS]])

    def _predict(self, plan: Plan, models: dict[str, Model]) -> list[np.ndarray]:
        config, predictions = self._c.config, []
        cells = [CellId(name, 0, config["seeds"][0]) for name in models]
        resources = Resources(timeout=config["timeout"], memory_limit_mb=config["memory_limit_mb"])
        for cell_id, cell in fit_cells(replace(plan, models=models), cells, resources):
            if cell.predicted is None:
                raise LabError(f"{cell_id.model} could not be fitted: {cell.failure}")
            predictions.append(cell.predicted)
        return predictions

    def _skill(self, predicted: np.ndarray) -> Estimate:
        """A rank correlation, scaled so that its error over all shuffles is exactly 1/sqrt(n)."""
        target = self._plan.problem.target
        y = target.y[self._split.test]
        truth = np.eye(target.n_classes)[y] if target.classes else y
        a, b = (pd.DataFrame(values).rank().to_numpy() for values in (truth, predicted))
        a, b = a - a.mean(axis=0), b - b.mean(axis=0)
        variance = float(np.sum((a.T @ a) * (b.T @ b))) / (len(y) - 1)
        z = float(np.sum(a * b)) / math.sqrt(variance) if variance > 0 else 0.0
        return Estimate(z / math.sqrt(len(y)), 1 / math.sqrt(len(y)), estimand="skill")
