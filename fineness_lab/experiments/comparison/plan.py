"""All that the fits of one comparison share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.experiments.comparison.problem import Problem
from fineness_lab.experiments.comparison.splits import Split, make_splits
from fineness_lab.metrics.metric import Metric
from fineness_lab.models.fitted import Fitted, Predicted
from fineness_lab.models.fitting import fit_and_predict
from fineness_lab.models.spec import Model, configured

SMOKE_TRAIN_ROWS, SMOKE_TEST_ROWS = 500, 200


@dataclass(frozen=True, eq=False)
class Plan:
    """`available` has the sizes of the splits before a smoke run cut them down.

    `metric` is what tuning seeks, if the run named one.
    """

    problem: Problem
    splits: dict[int, Split]
    models: dict[str, Model]
    config: ComparisonConfig
    available: dict[int, tuple[int, int]] = field(default_factory=dict)
    metric: Metric | None = None

    @classmethod
    def of(
        cls,
        problem: Problem,
        config: ComparisonConfig,
        models: dict[str, Model],
        own: Sequence[Split] = (),
    ) -> "Plan":
        splits = list(own) or make_splits(problem, config.cv, config.cv_seed, config.test_size)
        available = {split.id: (len(split.train), len(split.test)) for split in splits}
        if config.smoke:
            pick, first = np.random.RandomState(config.cv_seed).permutation, splits[0]
            train, test = pick(first.train)[:SMOKE_TRAIN_ROWS], pick(first.test)[:SMOKE_TEST_ROWS]
            splits = [Split(first.id, np.sort(train), np.sort(test))]
        return cls(problem, {split.id: split for split in splits}, models, config, available)

    def for_workers(self, models: dict[str, Model] | None = None) -> "Plan":
        """With the features only in the forms that the models take."""
        models = self.models if models is None else models
        training = self.problem.training.for_models(*models.values())
        problem = replace(self.problem, training=training, dropped=None)
        return replace(self, models=models, problem=problem)

    def fit(self, model: Model, split: Split, seed: int) -> tuple[Fitted, Predicted]:
        training = self.problem.training.for_models(model)
        with configured(model, self.config.sklearn):
            return fit_and_predict(
                model, training.take(split.train), training.features.take(split.test), seed
            )
