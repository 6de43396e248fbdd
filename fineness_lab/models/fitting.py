"""Fit any model on training rows alone: a user's as scikit-learn would, or a built-in one."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.models import estimators
from fineness_lab.models.builtin import fit_builtin
from fineness_lab.models.features import Features
from fineness_lab.models.fitted import Fitted, Predicted, Refused, class_numbers
from fineness_lab.models.spec import Model, new_estimator
from fineness_lab.models.training import Training, codes_seen

# Parameters that refer to a class by its place in sorted order.
_BY_PLACE = {"scale_pos_weight", "class_weights", "pos_bagging_fraction", "neg_bagging_fraction"}


def fit_model(model: Model, training: Training, seed: int = 0) -> Fitted:
    return fit_and_predict(model, training, None, seed)[0]


def fit_and_predict(
    model: Model, training: Training, test: Features | None, seed: int = 0
) -> tuple[Fitted, Any]:
    """The fitted model, and its `Predicted` for the test rows if there are any.

    Category codes, fill values and the class list all come from the training rows, so nothing
    outside them can change a prediction.
    """
    features = training.features.without(model.drop)
    if not model.builtin and training.rows is not None and estimators.is_pairwise(model.learner):
        # A kernel or distance matrix: its columns are rows too.
        features = features.only([features.encoder.names[row] for row in training.rows])
    training, test = (
        replace(training, features=features),
        test and test.only(features.encoder.names),
    )
    seen = training.classes_seen(
        as_sklearn=not model.builtin or bool(_BY_PLACE & model.params.keys())
    )
    blank = Fitted(training.features.encoder, training.n_classes, classes_seen=seen)
    if len(seen) == 1:
        return blank, blank.outputs(test) if test else None
    if model.builtin:
        fitted = fit_builtin(blank, model, model.builtin, training, seed)
        return fitted, fitted.outputs(test) if test else None
    return _fit_users(blank, model, training, test, seed)


def _fit_users(
    blank: Fitted, model: Model, training: Training, test: Features | None, seed: int
) -> tuple[Fitted, Predicted | None]:
    """As it is; with the lab's encoder in front only if it fails on the table or the labels."""
    failure: Exception | None = None
    for encoded in [(), ("labels",), ("features",), ("features", "labels")]:
        estimator = new_estimator(model)
        if failure is None:
            estimators.require_task(estimator, training.n_classes > 0)
        elif not _could_help(encoded, estimator, training, test, failure):
            continue
        device = estimators.seed_and_place(estimator, seed, training.device)
        fitted = replace(blank, estimator=estimator, device=device, encoded=encoded)
        fitted.why_encoded = f"{type(failure).__name__}: {failure}"[:200] if failure else None
        try:
            _fit_estimator(fitted, training)
            return fitted, fitted.outputs(test) if test else None
        except Refused:
            raise
        except Exception as error:
            failure = failure or error
    assert failure is not None
    raise failure


def _could_help(
    encoded: tuple[str, ...],
    estimator: Any,
    training: Training,
    test: Features | None,
    failure: Exception,
) -> bool:
    if not estimators.is_about_input(failure):
        return False
    if "labels" in encoded:
        are_numbers = training.labels.tolist() == list(range(len(np.unique(training.y))))
        if not training.n_classes or are_numbers or estimators.names_labels(estimator):
            return False
    if "features" in encoded:
        sides = [side for side in (training.features, test) if side]
        return not estimators.reads_columns(estimator) and any(map(_is_awkward, sides))
    return True


def _is_awkward(features: Features) -> bool:
    """Whether it holds text, dates, gaps, or column names that some libraries refuse."""
    table = features.frame()
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in table.dtypes)
    plain = plain and len(features.form.labels) in (0, table.shape[1])
    return not plain or table.isna().any(axis=None) or not estimators.boosters_take(table.columns)


def _fit_estimator(fitted: Fitted, training: Training) -> None:
    estimator, features = fitted.estimator, training.features
    fitted.form, fitted.container = "table", features.form
    if "features" in fitted.encoded:
        features.require_finite()
        named = not estimators.has_booster(estimator) or estimators.boosters_take(
            fitted.encoder.names
        )
        fitted.form = "named" if named else "numbered"
        fitted.native = tuple(features.categorical) if training.preprocess == "native" else ()
        fitted.recode = {column: codes_seen(features, column) for column in features.categorical}
        if not estimators.takes_gaps(estimator):
            with warnings.catch_warnings(action="ignore"):
                medians = np.nanmedian(np.asarray(fitted.inputs(features), float), axis=0)
            fitted.fill = np.nan_to_num(medians)
    x, labels = fitted.inputs(features), training.labels
    if "labels" in fitted.encoded:
        # Numbers without a gap for the classes that are here, and none that is used for the others.
        numbers = -1 - np.arange(training.n_classes)
        numbers[fitted.classes_seen] = np.arange(len(fitted.classes_seen))
        labels = pd.Series(numbers)
    if training.n_classes:
        y = labels.take(training.y)
    else:
        y = (
            pd.Series(training.y)
            if training.written is None
            else pd.Series(training.y, name=labels.name).astype(labels.dtype)
        )
    is_pandas = isinstance(x, pd.DataFrame | pd.Series)
    fitted.unweighted = estimators.fit(
        estimator, x, y.set_axis(x.index) if is_pandas else np.asarray(y), training.metadata
    )
    if training.n_classes:
        fitted.labels = pd.Index(labels, dtype=object)
        known = getattr(estimator, "classes_", None)
        known = np.unique(np.asarray(y)) if known is None else known
        if (numbers := class_numbers(known, fitted.labels)).min() < 0:
            raise ValueError(f"its classes_ are {list(known)[:6]}, which are not the labels")
        fitted.classes_seen = numbers
    estimators.require_search_scores(estimator, strict=bool(fitted.encoded))
    estimators.confirm_device(fitted)
