"""Predictions lined up with their targets."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fineness_lab.errors import InputError, require_choice
from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.units import Array

KINDS = ("probabilities", "scores", "decisions")
_POSITIVE_LABELS = ("1", "1.0", "true", "t", "yes", "y", "positive", "pos")


@dataclass(frozen=True, eq=False)
class Scored:
    """`y` holds class numbers or values for n rows.

    `predicted` is (repeats, n, classes) or, for regression, (repeats, n). `folds` is (repeats, n)
    and says which fitted model made each prediction; None means that one model made them all.

    `decisions` is (repeats, n): the class that `predict` chose, which need not be the most probable
    one. `kind` says what `predicted` holds for classes: "probabilities", "scores" that only rank
    rows, or "decisions" as ones among zeros. `weights` is (n,), as scikit-learn's `sample_weight`.

    `classes` holds the labels as the user wrote them, and `positive` the one that they named.
    """

    y: Array
    predicted: Array
    units: Units
    folds: Array | None = None
    decisions: Array | None = None
    kind: str = "probabilities"
    weights: Array | None = None
    classes: tuple[object, ...] | None = None
    positive: object = None

    @classmethod
    def binary(cls, happened: Array, probability: Array, units: Units) -> "Scored":
        both = np.stack([1 - probability, probability], axis=-1)
        return cls(happened.astype(np.intp), both[None], units)

    @property
    def is_classification(self) -> bool:
        return self.predicted.ndim == 3

    @property
    def gives(self) -> str:
        return self.kind if self.is_classification else "values"

    @property
    def labels(self) -> tuple[object, ...]:
        return self.classes or tuple(range(self.predicted.shape[-1]))

    @cached_property
    def positive_class(self) -> int:
        """The number of the class that a recall or a threshold is about. It is never guessed."""
        names = [str(label).strip() for label in self.labels]
        if self.positive in self.labels:
            return self.labels.index(self.positive)
        if self.positive is not None:
            require_choice("positive class", str(self.positive).strip(), names)
            return names.index(str(self.positive).strip())
        plain = [number for number, name in enumerate(names) if name.lower() in _POSITIVE_LABELS]
        if len(names) == 2 and len(plain) == 1:
            return plain[0]
        averages = ", or take an average such as 'f1_macro'" if len(names) > 2 else ""
        raise InputError(
            f"This metric is about one of the classes {', '.join(map(repr, names[:12]))}. "
            f"Name it with positive={averages}."
        )

    @cached_property
    def happened(self) -> Array:
        return self.y == self.positive_class

    @cached_property
    def score(self) -> Array:
        """The positive class's probability or score, (repeats, n)."""
        return np.ascontiguousarray(self.predicted[..., self.positive_class])

    def against_the_rest(self, keep_label: bool = False) -> "Scored":
        """Two classes: all the others as one, and the positive class. They are labelled 0 and 1.

        With `keep_label` that class keeps its own, and the rest get one that sorts before it.
        """
        both = np.stack([1 - self.score, self.score], axis=-1)
        y, decisions = self.happened.astype(np.intp), (self.answer == self.positive_class) * 1
        two = replace(self, y=y, predicted=both, decisions=decisions, classes=None, positive=None)
        if not keep_label:
            return two
        label = self.labels[self.positive_class]
        rest = label - 1 if isinstance(label, int | float) else " (the rest)"
        return replace(two, classes=(rest, label), positive=label)

    def in_sorted_order(self) -> "Scored":
        """The classes as scikit-learn sorts them, with "Spam" before "ham" and "10" before "2"."""
        order = np.argsort(np.array(self.labels))
        if (order[1:] > order[:-1]).all():
            return self
        place, classes = np.argsort(order), tuple(self.labels[c] for c in order)
        y, predicted, decisions = place[self.y], self.predicted[..., order], place[self.answer]
        return replace(self, y=y, predicted=predicted, decisions=decisions, classes=classes)

    def flagging(self, flagged: Array) -> "Scored":
        """These rows, with the positive class as the decision wherever `flagged` is true."""
        if len(self.labels) == 2:
            others: Array | int = 1 - self.positive_class
        else:
            rest = np.arange(len(self.labels)) != self.positive_class
            others = np.where(rest, self.predicted, -np.inf).argmax(axis=-1)
        return replace(self, decisions=np.where(flagged, self.positive_class, others))

    @cached_property
    def answer(self) -> Array:
        """The predicted class or value, (repeats, n)."""
        if not self.is_classification:
            return self.predicted
        if self.decisions is not None:
            return self.decisions
        if self.predicted.shape[-1] == 2:
            return (self.predicted[..., 1] > self.predicted[..., 0]).astype(np.intp)
        return self.predicted.argmax(axis=-1)

    @cached_property
    def confidence(self) -> Array:
        return np.take_along_axis(self.predicted, self.answer[..., None], axis=-1)[..., 0]

    @cached_property
    def right(self) -> Array:
        return self.answer == self.y

    @cached_property
    def chance_of_truth(self) -> Array:
        return self.predicted[:, np.arange(len(self.y)), self.y]

    def take(self, rows: Array, units: Units | None = None) -> "Scored":
        folds, decisions = (
            None if x is None else x.take(rows, axis=1) for x in (self.folds, self.decisions)
        )
        return replace(
            self,
            y=self.y[rows],
            predicted=self.predicted.take(rows, axis=1),
            units=units or self.units.take(rows),
            folds=folds,
            decisions=decisions,
            weights=None if self.weights is None else self.weights[rows],
        )

    @cached_property
    def w(self) -> Array:
        """Each row's weight, scaled to a mean of 1."""
        if self.weights is None:
            return np.ones(len(self.y))
        return self.weights / (self.weights.mean() or 1.0)

    @cached_property
    def effective_n(self) -> float:
        """How many equal, independent rows these are worth if groups move as one."""
        if self.weights is None:
            return self.units.effective_n
        groups = self.units.group_codes
        return kish(self.w if groups is None else np.bincount(groups, self.w))

    def mean(self, values: Array, estimand: str = "") -> Estimate:
        """The weighted mean of `values`, which is (n,) or (repeats, n)."""
        if self.weights is None:
            return Estimate.mean_over(values, self.units, estimand)
        means = (values * self.w).mean(axis=-1, keepdims=True)
        influence = (values - means) * self.w / len(self.y)
        df = max(self.effective_n - 1, 0)
        return Estimate.from_influence(float(means.mean()), influence, self.units, estimand, df)

    def rate(self, flags: Array, estimand: str = "") -> Estimate:
        """The weighted share of rows flagged."""
        if self.weights is None:
            return rate(flags, self.units, estimand)
        rows = kish(self.w)
        return self.mean(flags, estimand).widened(slack=1 / rows).as_rate(self.effective_n, rows)


def kish(weights: Array) -> float:
    """How many equal weights these are worth (Kish 1965), and at least 1."""
    return max(float(weights.sum() ** 2 / (weights @ weights or 1.0)), 1.0)


def rate(flags: Array, units: Units, estimand: str = "") -> Estimate:
    """The share of units flagged; `flags` is (n,) or (repeats, n)."""
    return Estimate.mean_over(flags, units, estimand).as_rate(units.effective_n)
