"""A stand-in for a fitted model, so that a scorer can be called as scikit-learn calls it."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fineness_lab.errors import InputError
from fineness_lab.estimates.units import Array
from fineness_lab.metrics.scored import Scored


class _Classifier(ClassifierMixin, BaseEstimator):
    pass


class _Regressor(RegressorMixin, BaseEstimator):
    pass


def replay(scored: Scored, answer: Array, scores: Array) -> BaseEstimator:
    """A model whose X is row positions, and which gives the stored predictions for those rows."""

    def predict(rows: Array) -> Array:
        return answer[rows]

    def predict_proba(rows: Array) -> Array:
        return scores[rows]

    def decision_function(rows: Array) -> Array:
        return scores[rows, 1] if len(scored.labels) == 2 else scores[rows]

    model = _Classifier() if scored.is_classification else _Regressor()
    model.predict = predict
    if scored.is_classification:
        model.classes_ = np.array(scored.labels)
    if scored.gives == "probabilities":
        model.predict_proba = predict_proba
    elif scored.gives == "scores":
        model.decision_function = decision_function
    return model


def by_log_odds(
    scorer: Callable[..., float], scored: Scored, truth: Array, answer: Array, chances: Array
) -> BaseEstimator:
    """For a scorer that asks for a decision function, where only probabilities were kept.

    Log odds rank as that function does, so they serve a scorer that reads nothing but the order.
    """
    logs = np.log(np.maximum(chances, 1e-300))
    odds, kept = logs - logs.mean(axis=1, keepdims=True), replace(scored, kind="scores")
    other = (odds if odds.shape[1] == 2 else logs) ** 3
    models = [replay(kept, answer, scores) for scores in (odds, other)]
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        first, second = (scorer(model, np.arange(len(truth)), truth) for model in models)
        if abs(first - second) > 1e-9 * abs(first):
            models.clear()
    if not models:
        raise InputError(
            "This scorer reads the size of a decision function, and of a model that has "
            "probabilities only those are kept. Make it with response_method='predict_proba'."
        )
    return models[0]
