"""A fitted model, and its scores and decisions in one shape."""

import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from fineness_lab.models.features import Encoder, Features
from fineness_lab.tables.frames import Form

K = TypeVar("K", bound=Hashable)


class Refused(Exception):
    """The model cannot do this kind of task."""


class Predicted(NamedTuple):
    """`scores` is (n, classes), or (n,) for a regression. The rest is as in `Scored`."""

    scores: np.ndarray
    decisions: np.ndarray | None = None
    kind: str = "probabilities"
    seconds: float = 0.0


@dataclass(eq=False)
class Fitted:
    """A fitted estimator, with what the lab put in front of it.

    `form` is how it takes rows: "table" as the user gave them, or encoded as an "array", a "named"
    frame or a "numbered" one. `labels` holds the label that it knows each class by, and
    `classes_seen` the class of each of its columns of scores. `n_classes` is 0 for regression.
    """

    encoder: Encoder
    n_classes: int
    estimator: Any = None
    classes_seen: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    recode: dict[int, np.ndarray] = field(default_factory=dict)
    native: tuple[int, ...] = ()
    fill: np.ndarray | None = None
    form: str = "array"
    device: str = "cpu"
    labels: pd.Index | None = None
    container: Form | None = None
    encoded: tuple[str, ...] = ()
    why_encoded: str | None = None
    unweighted: bool = False

    def predict(self, rows: Any) -> np.ndarray:
        """A probability or score for each class, or the values. Columns are matched by name."""
        return self.outputs(self._features(rows), decide=False).scores

    def outputs(self, features: Features, decide: bool = True) -> Predicted:
        started, features = time.perf_counter(), features.only(self.encoder.names)
        if features.encoder.levels.keys() != self.encoder.levels.keys():
            features = self._features(features.frame())
        if self.n_classes:
            predicted = self._classified(features, decide)
        else:
            values = self.estimator.predict(self.inputs(features))
            predicted = Predicted(np.asarray(values, float).reshape(len(features)))
        if not np.isfinite(predicted.scores).all():
            raise ValueError("the model predicted values that are not finite")
        return predicted._replace(seconds=time.perf_counter() - started)

    def encoding_facts(self) -> dict[str, Any]:
        return {"encoded": self.encoded, "why_encoded": self.why_encoded}

    def inputs(self, features: Features) -> Any:
        if self.form == "table":
            return features.as_given()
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

    def _features(self, rows: Any) -> Features:
        if isinstance(rows, Features):
            return rows
        found = Features.matched(rows, self.encoder)
        return Features(None, self.encoder, found.table, self.container or found.form)

    def _classified(self, features: Features, decide: bool) -> Predicted:
        n, estimator = len(features), self.estimator
        scores, decisions = np.zeros((n, self.n_classes)), None
        if estimator is None:
            scores[:, self.classes_seen] = 1.0
            return Predicted(scores)
        if not (hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")):
            raise Refused(f"{type(estimator).__name__} has no predict or predict_proba method")
        kind = "probabilities" if hasattr(estimator, "predict_proba") else "decisions"
        if (
            self.labels is not None
            and hasattr(estimator, "predict")
            and (decide or kind == "decisions")
        ):
            decisions = self._decisions(features, self.labels)
        if kind == "probabilities":
            scores[:, self.classes_seen] = self._probabilities(features)
        elif (margins := self._margins(features)) is not None:
            # A class that the training rows lacked ranks below every other.
            kind, scores[:] = "scores", margins.min() - 1
            scores[:, self.classes_seen] = margins
        else:
            scores[np.arange(n), decisions] = 1.0
        return Predicted(scores, decisions, kind)

    def _decisions(self, features: Features, labels: pd.Index) -> np.ndarray:
        answers = np.asarray(self.estimator.predict(self.inputs(features))).reshape(len(features))
        if (unknown := (decisions := class_numbers(answers, labels)) < 0).any():
            raise Refused(
                f"it predicted {answers[unknown][:1].tolist()[0]!r}, which is none of the classes. "
                'If the target is a quantity, give task="regression"'
            )
        return decisions

    def _probabilities(self, features: Features) -> np.ndarray:
        p = np.asarray(self.estimator.predict_proba(self.inputs(features)), float)
        if p.shape != (len(features), len(self.classes_seen)):
            raise ValueError(f"predict_proba gave shape {p.shape}")
        total = p.sum(axis=1, keepdims=True)
        if (np.abs(total - 1) > 1e-3).any() or (p < 0).any():
            raise ValueError("the model's probabilities do not sum to 1")
        is_builtin = self.labels is None
        return p / total if is_builtin and (np.abs(total - 1) > 1e-12).any() else p

    def _margins(self, features: Features) -> np.ndarray | None:
        """None where there is no score for each class, as with an SVC's one for each pair."""
        by_pair = getattr(final_step(self.estimator), "decision_function_shape", "") == "ovo"
        if not hasattr(self.estimator, "decision_function") or (by_pair and self.n_classes > 2):
            return None
        margins = np.asarray(self.estimator.decision_function(self.inputs(features)), float)
        if margins.size == len(features):
            margins = np.column_stack([-margins.ravel(), margins.ravel()])
        return margins if margins.shape == (len(features), len(self.classes_seen)) else None


def inconsistent_encodings(fits: Mapping[K, tuple[str, Mapping[str, Any]]]) -> dict[K, str]:
    """The fits that needed the lab's codes for text which their model took as it is elsewhere.

    Those failed for a cause of their own, which is given. `fits` holds each one's model and facts.
    """
    coded = {
        key: "features" in facts["encoded"]
        for key, (_, facts) in fits.items()
        if "encoded" in facts
    }
    takes_text = {fits[key][0] for key, is_coded in coded.items() if not is_coded}
    return {
        key: fits[key][1]["why_encoded"]
        for key in coded
        if coded[key] and fits[key][0] in takes_text
    }


def class_numbers(values: Any, labels: pd.Index) -> np.ndarray:
    """The place of each value among the labels, or -1. As in Python, True equals 1 and 1.0."""
    codes, distinct = pd.factorize(np.asarray(values, object))
    places = {label: number for number, label in enumerate(labels.tolist())}
    # CatBoost answers with the text of a label that is not text.
    places = {str(label): number for label, number in places.items()} | places
    return np.array([*(places.get(value, -1) for value in distinct), -1])[codes]


def final_step(estimator: Any) -> Any:
    """The estimator at the end of any pipelines and fitted searches."""
    if hasattr(estimator, "best_estimator_"):
        return final_step(estimator.best_estimator_)
    return final_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator
