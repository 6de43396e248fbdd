"""Fit any model on training rows alone, and get predictions of one shape from it."""

import json
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.models.catalogue import Setting
from fineness_lab.models.features import Encoder, Features
from fineness_lab.models.spec import Model

# These libraries stop on column names such as `a:b`, so they get plain ones.
_PLAIN_NAMES = ("lightgbm", "xgboost", "catboost")


class Refused(Exception):
    """The model cannot do this kind of task."""


@dataclass(eq=False)
class Fitted:
    """A fitted model with its encoding. `n_classes` is 0 for regression."""

    encoder: Encoder
    n_classes: int
    estimator: Any = None
    classes_seen: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    recode: dict[int, np.ndarray] = field(default_factory=dict)
    native: tuple[int, ...] = ()
    fill: np.ndarray | None = None
    form: str = "array"
    device: str = "cpu"

    @property
    def preprocess(self) -> str:
        return "native" if self.native or self.form == "table" else "ordinal"

    def predict(self, rows: Features | pd.DataFrame) -> np.ndarray:
        """(n, classes) probabilities, or (n,) values. A table's columns are matched by name."""
        features = self.encoder.encode(rows) if isinstance(rows, pd.DataFrame) else rows
        n = len(features.values)
        if not self.n_classes:
            predicted = np.asarray(self.estimator.predict(self.inputs(features)), float).reshape(n)
        else:
            predicted = np.zeros((n, self.n_classes))
            predicted[:, self.classes_seen] = self._probabilities(features)
        if not np.isfinite(predicted).all():
            raise ValueError("the model predicted values that are not finite")
        return predicted

    def inputs(self, features: Features) -> Any:
        if self.form == "table":
            return features.frame()
        values = features.values.copy() if self.recode else features.values
        for column, codes in self.recode.items():
            values[:, column] = codes[np.nan_to_num(values[:, column], nan=-1).astype(np.intp)]
        if self.fill is not None:
            values = np.where(np.isnan(values), self.fill, values)
        if self.form == "array":
            return values
        names = self.encoder.names if self.form == "named" else None
        frame = pd.DataFrame(values, columns=names or [f"x{i}" for i in range(values.shape[1])])
        for column in self.native:
            codes = np.nan_to_num(values[:, column], nan=-1).astype(int) + 1
            levels = range(int(np.nanmax(self.recode[column], initial=0)) + 2)
            frame.isetitem(column, pd.Categorical.from_codes(codes, levels))
        return frame

    def _probabilities(self, features: Features) -> Any:
        if self.estimator is None:
            return 1.0
        p = np.asarray(self.estimator.predict_proba(self.inputs(features)), float)
        if p.shape != (len(features.values), len(self.classes_seen)):
            raise ValueError(f"predict_proba gave shape {p.shape}")
        total = p.sum(axis=1, keepdims=True)
        if (np.abs(total - 1) > 1e-3).any() or (p < 0).any():
            raise ValueError("the model's probabilities do not sum to 1")
        return p / total if (np.abs(total - 1) > 1e-12).any() else p


def fit_model(
    model: Model,
    features: Features,
    y: np.ndarray,
    n_classes: int,
    seed: int = 0,
    preprocess: str = "ordinal",
    device: str = "cpu",
) -> Fitted:
    """`y` holds class numbers below `n_classes`, or values if that is 0.

    Category codes, fill values and the class list all come from these rows, so nothing outside
    them can change a prediction. An unseen category counts as missing.
    """
    fitted = Fitted(features.encoder, n_classes)
    if n_classes:
        fitted.classes_seen, y = np.unique(y, return_inverse=True)
        if len(fitted.classes_seen) == 1:
            return fitted
    learner, limit = model.builtin, None
    if learner:
        if learner.categories == "always" or learner.categories == preprocess == "native":
            fitted.native, limit = tuple(features.categorical), learner.max_categories
        fitted.device = device if learner.cuda else "cpu"
        setting = Setting(n_classes > 0, seed, fitted.native, fitted.device)
        fitted.estimator = learner.build(setting, model.params)
        if model.learner == "autogluon" or (fitted.native and learner.module in _PLAIN_NAMES[1:]):
            fitted.form = "numbered"
    else:
        _adopt(fitted, model.instance(), features, seed, preprocess, device)
    fitted.recode = {
        column: _codes_seen(features, column, limit) for column in features.categorical
    }
    if not learner and fitted.form != "table" and not _takes_missing(fitted.estimator):
        fitted.fill = _medians(np.asarray(fitted.inputs(features), float))
    elif model.learner == "histgb":
        # It stops on a column that has no value at all.
        empty = np.isnan(features.values).all(axis=0)
        fitted.fill = np.where(empty, 0.0, np.nan) if empty.any() else None
        _keep_rare_classes(fitted.estimator, y, n_classes)
    fitted.estimator.fit(fitted.inputs(features), y)
    _confirm_device(fitted)
    return fitted


def _adopt(
    fitted: Fitted, estimator: Any, features: Features, seed: int, preprocess: str, device: str
) -> None:
    """Seed a user's estimator, and choose the form in which it gets the table."""
    needed = "predict_proba" if fitted.n_classes else "predict"
    name = type(estimator).__name__
    if not hasattr(estimator, needed):
        raise Refused(f"{name} has no {needed} method, which this task needs")
    if not fitted.n_classes and hasattr(estimator, "predict_proba"):
        raise Refused(f"{name} is a classifier, and this task is regression")
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unseeded = [k for k, v in params.items() if k.endswith("random_state") and v is None]
    changes: dict[str, Any] = dict.fromkeys(unseeded, seed)
    if "device" in params:
        chosen = params["device"] not in (None, "auto")
        fitted.device = changes["device"] = str(params["device"]) if chosen else device
    fitted.estimator = estimator.set_params(**changes) if changes else estimator
    parts = [type(part) for part in (estimator, *params.values())]
    if any(part.__name__.endswith(("ColumnTransformer", "Encoder")) for part in parts):
        fitted.form = "table"
        return
    plain = any(part.__module__.partition(".")[0] in _PLAIN_NAMES for part in parts)
    fitted.form = "numbered" if plain else "named"
    fitted.native = tuple(features.categorical) if preprocess == "native" else ()


def _codes_seen(features: Features, column: int, limit: int | None) -> np.ndarray:
    """New codes for the categories in these rows, or the commonest `limit`; NaN for the rest."""
    values = features.values[:, column]
    size = len(features.encoder.levels[features.encoder.names[column]])
    counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=size + 1)
    kept = np.flatnonzero(counts)
    if limit is not None and len(kept) > limit:
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[:limit]])
    codes = np.full(size + 1, np.nan)
    codes[kept] = np.arange(len(kept))
    return codes


def _takes_missing(estimator: Any) -> bool:
    """Only an estimator that says it cannot take missing values has them filled."""
    from sklearn.utils import get_tags

    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    if any("Imputer" in type(step).__name__ for step in steps):
        return True
    tagged = [step for step in steps if hasattr(step, "__sklearn_tags__")]
    return all(get_tags(step).input_tags.allow_nan for step in tagged)


def _medians(values: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return np.nan_to_num(np.nanmedian(values, axis=0))


def _keep_rare_classes(estimator: Any, y: np.ndarray, n_classes: int) -> None:
    """Early stopping splits by class, which a class of one row does not allow."""
    if n_classes and estimator.early_stopping == "auto" and np.bincount(y).min() < 2:
        estimator.set_params(early_stopping=False)


def _confirm_device(fitted: Fitted) -> None:
    """XGBoost falls back to the processor with only a warning."""
    if fitted.device.startswith("cuda") and hasattr(fitted.estimator, "get_booster"):
        config = json.loads(fitted.estimator.get_booster().save_config())
        if not config["learner"]["generic_param"]["device"].startswith("cuda"):
            raise RuntimeError("XGBoost could not use the GPU")
