"""Predictions lined up with their targets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.units import Array


@dataclass(frozen=True, eq=False)
class Scored:
    """`y` holds class numbers or values for n rows.

    `predicted` is (repeats, n, classes) or, for regression, (repeats, n). `folds` is (repeats, n)
    and says which fitted model made each prediction; None means that one model made them all.

    `decisions` is (repeats, n): the class that `predict` chose, which need not be the most probable
    one. `kind` says what `predicted` holds for classes: "probabilities", "scores" that only rank
    rows, or "decisions" as ones among zeros.
    """

    y: Array
    predicted: Array
    units: Units
    folds: Array | None = None
    decisions: Array | None = None
    kind: str = "probabilities"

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
        predicted = self.predicted.take(rows, axis=1)
        units = units or self.units.take(rows)
        return Scored(self.y[rows], predicted, units, folds, decisions, self.kind)


def rate(flags: Array, units: Units, estimand: str = "") -> Estimate:
    """The share of units flagged; `flags` is (n,) or (repeats, n)."""
    return Estimate.mean_over(flags, units, estimand).as_rate(units.effective_n)
