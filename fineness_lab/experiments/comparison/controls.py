"""Refits on shuffled or planted labels, to see the pipeline find nothing and something."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from fineness_lab.engine.workers import run_tasks
from fineness_lab.errors import LabError
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.units import codes_of
from fineness_lab.experiments.comparison.fit import FitId, run_fit
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.problem import Problem
from fineness_lab.experiments.comparison.splits import Split
from fineness_lab.models.spec import CONTROL_LEARNER, Model
from fineness_lab.models.training import Training
from fineness_lab.trust.checks import OPPOSITE

MAX_ROWS = 3000
MIN_TEST_ROWS = 40


class Controls:
    """One split of the run, cut to at most 3,000 rows a side, with labels shuffled within each."""

    def __init__(self, plan: Plan) -> None:
        self._plan, random = plan, np.random.RandomState(0)
        y, n_classes = plan.problem.target.y, plan.problem.target.n_classes
        split = max(
            plan.splits.values(),
            key=lambda s: (min(len(pd.unique(y[s.test])), 2), min(len(s.train), 2 * MIN_TEST_ROWS)),
        )
        sides = [split.train, split.test]
        if len(split.test) < MIN_TEST_ROWS:
            # So few rows could not show a planted signal at four standard errors.
            rows = random.permutation(np.concatenate(sides))
            sides = np.split(rows, [min(MIN_TEST_ROWS, len(rows) * 2 // 3)])[::-1]
        for side, rows in enumerate(sides):
            # Rare classes are taken first, so that the sample holds them.
            rarity = np.bincount(y[rows])[y[rows]] if n_classes else 1
            sides[side] = np.sort(
                rows[np.argsort(random.random_sample(len(rows)) * rarity)[:MAX_ROWS]]
            )
        self._true = plan.problem.training.take(np.concatenate(sides))
        self._split = Split(0, *np.split(np.arange(len(self._true.y)), [len(sides[0])]))
        self._made: dict[tuple[str, int], np.ndarray] = {}

    def chance(self) -> Estimate:
        """The largest skill that any of the user's models shows on the shuffled labels."""
        truth = self._shuffled(0).y[self._split.test]
        skills = (self.skill(truth, p) for p in self._on_noise(self._plan.models, 0).values())
        return max(skills, key=lambda skill: abs(skill.value))

    def remembered(self, models: Iterable[str], shuffle: int) -> dict[str, Estimate]:
        """Their skill on the true labels, after a fit on shuffled ones."""
        truth = self._true.y[self._split.test]
        return {name: self.skill(truth, p) for name, p in self._on_noise(models, shuffle).items()}

    def perfect(self) -> Estimate:
        y, n_classes = self._true.y[self._split.test], self._true.n_classes
        return self.skill(y, np.eye(n_classes)[y] if n_classes else y)

    def planted(self, aligned: bool) -> Estimate:
        predicted, truth = self._planted_predictions, self._shuffled(0).y[self._split.test]
        return self.skill(truth, predicted if aligned else np.roll(predicted, 1, axis=0))

    def skill(self, y: np.ndarray, predicted: np.ndarray) -> Estimate:
        """A rank correlation, scaled so that its error over all shuffles is exactly 1/sqrt(n)."""
        truth = np.eye(self._true.n_classes)[y] if self._true.n_classes else y
        a, b = (pd.DataFrame(values).rank().to_numpy() for values in (truth, predicted))
        a, b = a - a.mean(axis=0), b - b.mean(axis=0)
        variance = float(np.sum((a.T @ a) * (b.T @ b))) / (len(y) - 1)
        z = float(np.sum(a * b)) / math.sqrt(variance) if variance > 0 else 0.0
        return Estimate(z / math.sqrt(len(y)), 1 / math.sqrt(len(y)), estimand="skill")

    def _shuffled(self, number: int) -> Training:
        y, n_classes = self._true.y, self._true.n_classes
        if number == OPPOSITE:
            opposite = (y + 1) % n_classes if n_classes else np.unique(y)[::-1][codes_of(y)]
            return replace(self._true, y=opposite)
        random = np.random.RandomState(number)
        sides = (random.permutation(y[rows]) for rows in (self._split.train, self._split.test))
        return replace(self._true, y=np.concatenate(list(sides)))

    def _on_noise(self, names: Iterable[str], shuffle: int) -> dict[str, np.ndarray]:
        new = {name: self._plan.models[name] for name in names if (name, shuffle) not in self._made}
        self._made |= {
            (name, shuffle): p for name, p in self._predict(self._shuffled(shuffle), new).items()
        }
        return {name: self._made[name, shuffle] for name in names}

    @cached_property
    def _planted_predictions(self) -> np.ndarray:
        training = self._shuffled(0)
        # Ranks, since a tree cannot tell very small numbers apart.
        y = training.y if training.n_classes else codes_of(training.y).astype(float)
        training = replace(training, y=y, features=training.features.with_signal(y))
        return self._predict(training, {"control": CONTROL_LEARNER})["control"]

    def _predict(self, training: Training, models: dict[str, Model]) -> dict[str, np.ndarray]:
        config, predictions = self._plan.config, {}
        weights = training.metadata.get("sample_weight")
        target = replace(self._plan.problem.target, y=training.y, weights=weights)
        problem = Problem(target, training)
        fits = [FitId(name, 0, config.seeds[0]) for name in models]
        for outcome in run_tasks(
            run_fit,
            fits,
            shared=Plan(problem, {0: self._split}, models, config),
            preload=[run_fit.__module__, *(name for m in models.values() for name in m.modules)],
            timeout=config.timeout,
            memory_limit_mb=config.memory_limit_mb,
        ):
            name = fits[outcome.index].model
            if failure := outcome.error or outcome.value.failure:
                raise LabError(f"{name} could not be fitted: {failure}")
            predictions[name] = outcome.value.arrays["scores"]
        return predictions
