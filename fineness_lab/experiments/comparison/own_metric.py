"""The metric that a run is judged on: checked before any fit, and kept with the record."""

import pickle
import re
from dataclasses import replace
from typing import Any

import numpy as np

from fineness_lab.engine.workers.payload import dumps
from fineness_lab.errors import InputError
from fineness_lab.estimates import Units
from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.experiments.comparison.problem import Target
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import MetricLike, as_metric
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored
from fineness_lab.models.describe import imported

FILE = "metric.pkl"
_TRIAL_ROWS = 2000


def given_metric(
    metric: MetricLike, threshold: float | str | None = None, positive: object = None
) -> Metric:
    """As `as_metric`, and also an import path. A name from a stored file must never come here."""
    if isinstance(metric, str) and _is_path(metric):
        metric = imported(metric)
    return as_metric(metric, threshold, positive)


def _is_path(text: str) -> bool:
    return bool(re.fullmatch(r"\w+([.:]\w+)+", text))


def with_metric(
    config: ComparisonConfig, given: MetricLike | None, target: Target
) -> tuple[ComparisonConfig, bytes | None]:
    """The config with the metric named in it and, for the user's own function, its pickle."""
    if given is None:
        return config, None
    metric = given_metric(given)
    config = replace(config, metric=str(metric), tune_on_metric=True)
    higher_is_better = metric.sign > 0
    scoring.value(metric, _plausible(target, config.positive))
    if scoring.is_built_in(metric) or (isinstance(given, str) and not _is_path(given)):
        return config, None
    try:
        data = dumps(metric)
    except Exception as error:
        raise InputError(f"The metric {metric} cannot be pickled: {error}") from None
    facts = {"higher_is_better": higher_is_better}
    return replace(config, own_metric=facts), data


def _plausible(target: Target, positive: int | None) -> Scored:
    """What a fair model might predict, so that a faulty metric stops the run before any fit."""
    rows, rng = target.known, np.random.default_rng(0)
    # The first row of each class is there, however rare the class.
    firsts = np.unique(target.y[rows], return_index=True)[1][: target.n_classes]
    rows = rows[np.union1d(firsts, rng.permutation(len(rows))[:_TRIAL_ROWS])]
    y = target.y[rows]
    predicted = (3 * y + rng.permutation(y)) / 4
    if target.classes:
        predicted = rng.dirichlet(np.ones(target.n_classes), len(y))
        predicted = 0.3 * np.eye(target.n_classes)[y] + 0.7 * predicted
    return Scored(y, predicted[None], Units(len(y)), **target.meaning(rows, positive))


def loaded(config: ComparisonConfig, data: bytes | None) -> Metric | None:
    """The run's metric, with its function as it was when the run began. This runs its code."""
    if data is None:
        return as_metric(config.metric) if config.metric else None
    try:
        metric: Any = pickle.loads(data)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Cannot load the metric {config.metric}: {error}.") from None
    return metric
