"""Fit a built-in learner, which takes numbers for features and for classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError, suggestion
from fineness_lab.models import estimators
from fineness_lab.models.catalogue import Learner, Setting
from fineness_lab.models.features import Features
from fineness_lab.models.fitted import Fitted
from fineness_lab.models.spec import Model
from fineness_lab.models.training import Training, codes_seen
from fineness_lab.tables import label_codes

_BY_CLASS = ("class_weight", "class_weights")
_NAMES_CATEGORIES = ("cat_features", "categorical_feature", "categorical_features")


def fit_builtin(
    fitted: Fitted, model: Model, learner: Learner, training: Training, seed: int
) -> Fitted:
    features, y = training.features, training.y
    asked = categories_asked(model, features.encoder.names)
    if more := {features.encoder.names[i] for i in asked} - features.encoder.levels.keys():
        features = Features.of(features.frame(), more | features.encoder.levels.keys())
        fitted.encoder = features.encoder
    params = _by_class_number(learner.canonical(model.params), training, fitted.classes_seen)
    if training.n_classes:
        y = pd.Index(fitted.classes_seen).get_indexer(y)
    limit = None
    if learner.categories == "always" or learner.categories == training.preprocess == "native":
        fitted.native, limit = tuple(features.categorical), learner.max_categories
    names = fitted.encoder.names
    fitted.native = tuple(sorted({*fitted.native, *asked}))
    params = {name: value for name, value in params.items() if name not in _NAMES_CATEGORIES}
    fitted.recode = {column: codes_seen(features, column, limit) for column in features.categorical}
    fitted.device = training.device if learner.cuda else "cpu"
    fitted.estimator = learner.build(
        Setting(training.n_classes > 0, seed, fitted.native, fitted.device), params
    )
    # Parameters such as monotone constraints may name columns.
    by_name = model.learner != "lightgbm" and any(
        isinstance(v, dict | list) for v in params.values()
    )
    if model.learner in ("autogluon", "xgboost", "catboost") and (
        fitted.native or by_name or model.learner == "autogluon"
    ):
        fitted.form = "named" if by_name and estimators.boosters_take(names) else "numbered"
    elif model.learner in ("histgb", "random_forest", "weak") and isinstance(
        params.get("monotonic_cst"), dict
    ):
        directions = params["monotonic_cst"]
        if unknown := [name for name in directions if name not in names]:
            raise InputError(f"There is no feature {unknown[0]!r}. {suggestion(unknown[0], names)}")
        fitted.estimator.set_params(monotonic_cst=[directions.get(name, 0) for name in names])
    if model.learner == "histgb":
        # It stops on a column that has no value at all.
        empty = np.isnan(features.values).all(axis=0)
        fitted.fill = np.where(empty, 0.0, np.nan) if empty.any() else None
        # Early stopping splits by class, which a class of one row does not allow.
        if (
            training.n_classes
            and fitted.estimator.early_stopping == "auto"
            and np.bincount(y).min() < 2
        ):
            fitted.estimator.set_params(early_stopping=False)
    weights = {name: w for name, w in training.metadata.items() if name == "sample_weight"}
    fitted.unweighted = estimators.fit(fitted.estimator, fitted.inputs(features), y, weights)
    estimators.confirm_device(fitted)
    return fitted


def categories_asked(model: Model, names: list[str]) -> list[int]:
    """The positions of the columns that a built-in model's parameters name as categories."""
    params = model.builtin.canonical(model.params) if model.builtin else {}
    asked = [
        column
        for key in _NAMES_CATEGORIES
        if isinstance(params.get(key), list | tuple)
        for column in params[key]
    ]
    if unknown := [c for c in asked if c not in names and c not in range(len(names))]:
        raise InputError(f"There is no feature {unknown[0]!r}. {suggestion(unknown[0], names)}")
    if asked and all(isinstance(column, bool) for column in asked):
        return np.flatnonzero(asked).tolist()
    return [names.index(column) if isinstance(column, str) else column for column in asked]


def _by_class_number(
    params: dict[str, Any], training: Training, seen: np.ndarray
) -> dict[str, Any]:
    """Built-in learners get class numbers, so the parameters that name labels must too."""
    labels = training.labels.tolist()

    def number(label: Any) -> int:
        *known, code = label_codes(pd.Series([*labels, label], dtype=object))[0].tolist()
        if code in known:
            return known.index(code)
        if label in range(len(labels)) and all(isinstance(known, str) for known in labels):
            return label
        raise InputError(f"The target has no class {label!r}. {suggestion(label, labels)}")

    for name, value in params.items() if training.n_classes else ():
        if name in _BY_CLASS and isinstance(value, Mapping):
            weights = {number(label): weight for label, weight in value.items()}
            params[name] = {place: weights.get(c, 1) for place, c in enumerate(seen.tolist())}
        elif name == "constant" and value is not None:
            params[name] = seen.tolist().index(number(value))
    return params
