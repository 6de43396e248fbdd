"""A stand-in for a fitted model, so that a scorer can be called as scikit-learn calls it."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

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
