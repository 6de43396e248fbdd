"""Metrics that are a formula of the confusion matrix, with closed-form errors.

A formula takes a Table and uses only arithmetic, so that one formula gives a value, its slope for
the delta method, and a whole curve over thresholds.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.intervals import Bounds
from fineness_lab.estimates.units import Array
from fineness_lab.metrics.scored import Scored, kish


class Table(NamedTuple):
    """For each class, on the last axis: the share of rows rightly given it, given it, and in it."""

    hit: Array
    said: Array
    true: Array

    @classmethod
    def of(cls, scored: Scored, repeat: int) -> "Table":
        y, answer, w = scored.y, scored.answer[repeat], scored.w / len(scored.y)
        counted = ((y, w * scored.right[repeat]), (answer, w), (y, w))
        return cls(*(np.bincount(codes, by, len(scored.labels)) for codes, by in counted))

    @classmethod
    def at(cls, thresholds: Array, scored: Scored, repeat: int) -> "Table":
        """A table for each of some sorted thresholds, in one pass over rows of two classes."""
        steps, count = np.searchsorted(thresholds, scored.score[repeat], "right"), len(thresholds)
        shares = np.bincount(2 * steps + scored.y, scored.w / len(scored.y), 2 * count + 2)
        below = np.cumsum(shares.reshape(-1, 2), axis=0)
        true = np.broadcast_to(below[-1], (count, 2))
        is_positive = np.arange(2) == scored.positive_class
        hit = np.where(is_positive, true - below[:-1], below[:-1])
        return cls(hit, hit + (true - hit)[:, ::-1], true)

    def cells(self, positive: int) -> tuple[Array, Array, Array, Array]:
        """True positives, false positives, false negatives and true negatives."""
        hit, said, true = (shares[..., positive] for shares in self)
        return hit, said - hit, true - hit, self.true.sum(axis=-1) - said - true + hit


Formula = Callable[[Table, Scored], Array]


def over(a: Array, b: Array) -> Array:
    """a / b, and 0 where there is nothing to divide by, as in scikit-learn."""
    some = b.real > 1e-14
    return some * a / np.where(some, b, 1)


def share_right(t: Table, _: Scored) -> Array:
    return t.hit.sum(axis=-1)


def accuracy(scored: Scored) -> Estimate:
    return scored.rate(scored.right)


PER_CLASS: dict[str, Callable[[Table], Array]] = {
    "precision": lambda t: over(t.hit, t.said),
    "recall": lambda t: over(t.hit, t.true),
    "f1": lambda t: over(2 * t.hit, t.said + t.true),
    "jaccard": lambda t: over(t.hit, t.said + t.true - t.hit),
}


def averaged(name: str, by: str, t: Table, _: Scored) -> Array:
    """The mean over the classes that occur, weighted by their share or, for "macro", alike."""
    weight = t.true if by == "weighted" else (t.true + t.said).real > 1e-14
    return (PER_CLASS[name](t) * weight).sum(axis=-1) / weight.sum(axis=-1)


def balanced_accuracy(t: Table, _: Scored) -> Array:
    return over(t.hit, t.true).sum(axis=-1) / (t.true.real > 1e-14).sum(axis=-1)


def matthews(t: Table, _: Scored) -> Array:
    all_ = t.true.sum(axis=-1)
    said, true = (all_**2 - (shares**2).sum(axis=-1) for shares in (t.said, t.true))
    covariance = t.hit.sum(axis=-1) * all_ - (t.said * t.true).sum(axis=-1)
    return over(covariance, np.sqrt(said * true * ((said * true).real > 1e-14)))


def priced(prices: tuple[float, ...], t: Table, scored: Scored) -> Array:
    """The mean price of a row. `prices` are in the order of `Table.cells`."""
    return np.tensordot(prices, t.cells(scored.positive_class), 1)


def by_delta_method(formula: Formula, scored: Scored) -> Estimate:
    repeats, n = scored.answer.shape
    values, influence, slack = np.empty(repeats), np.empty((repeats, n)), 0.0
    for repeat in range(repeats):
        table = np.array(Table.of(scored, repeat))
        values[repeat] = formula(Table(*table), scored)
        # A step along the imaginary axis gives a slope that is free of rounding error.
        steps = 1e-30j * np.eye(table.size).reshape(-1, *table.shape)
        slopes = formula(Table(*(table + steps).swapaxes(0, 1)), scored).imag * 1e30
        hit, said, true = slopes.reshape(table.shape)
        by_row = true[scored.y] + said[scored.answer[repeat]] + hit[scored.y] * scored.right[repeat]
        influence[repeat] = scored.w * (by_row - by_row @ scored.w / n) / n
        slack = max(slack, _one_more_row(formula, table, scored))
    df = max(scored.effective_n - 1, 0)
    estimate = Estimate.from_influence(float(values.mean()), influence, scored.units, max_df=df)
    # As far as such a row would outweigh every row that was seen, its error adds to theirs.
    unseen = math.sqrt(max(slack**2 - np.abs(influence).max() ** 2, 0.0))
    return estimate.widened(error=unseen, slack=slack or 1 / scored.effective_n)


def _one_more_row(formula: Formula, table: Array, scored: Scored) -> float:
    """How far one more row could move the value. Slopes cannot tell, where a cell is nearly empty.

    The row is a hit of some class, or a mix-up of that class with the commonest, either way round.
    """
    hit, said, true = table
    own = np.eye(len(hit))
    commonest = np.broadcast_to(own[true.argmax()], own.shape)
    truths, answers = np.vstack([own, own, commonest]), np.vstack([own, commonest, own])
    # Where such rows were seldom seen, they may come as a whole group.
    seen = np.concatenate([hit, true - hit, said - hit])
    size = np.maximum(1 / scored.effective_n - seen, 1 / kish(scored.w))[:, None]
    moved = (table[:, None] + size * np.array([truths * answers, answers, truths])) / (1 + size)
    steps = np.abs(formula(Table(*moved), scored) - formula(Table(*table), scored))
    # A row of a class that these rows lack would change what a mean over classes is about.
    return float(steps[(truths @ true > 0) | (len(hit) == 2)].max())


@dataclass(frozen=True)
class Share:
    """The share that some cells have among others; each is 1 or 0 for each of `Table.cells`."""

    part: tuple[int, int, int, int]
    whole: tuple[int, int, int, int]

    def __call__(self, t: Table, scored: Scored) -> Array:
        return over(priced(self.part, t, scored), priced(self.whole, t, scored))

    def estimate(self, scored: Scored) -> Estimate:
        """With an exact binomial interval, which holds however few rows the whole has."""
        cell = 2 * (scored.answer != scored.positive_class) + ~scored.happened
        part, whole = (np.array(cells, float)[cell] * scored.w for cells in (self.part, self.whole))
        totals = whole.sum(axis=1, keepdims=True)
        if not totals.any() and self.whole[:2] == self.whole[2:]:
            return Estimate.undefined("no row is of the class that it is about")
        shares = over(part.sum(axis=1, keepdims=True), totals)
        influence = over(part - shares * whole, totals)
        rows = units = min(map(kish, whole))
        if (groups := scored.units.group_codes) is not None:
            units = min(kish(np.bincount(groups, weights)) for weights in whole)
        estimate = Estimate.from_influence(
            float(shares.mean()), influence, scored.units, max_df=max(units - 1, 1)
        )
        if not totals.all():
            return estimate.unbounded("the model never gives the answer that it is about")
        return estimate.widened(slack=1 / rows).as_rate(units, rows)


JACCARD = Share((1, 0, 0, 0), (1, 1, 1, 0))


def f1_formula(t: Table, scored: Scored) -> Array:
    return 2 - 2 / (1 + JACCARD(t, scored))


def f1(scored: Scored) -> Estimate:
    """F1 is 2J / (1 + J) for the Jaccard index J, which has an exact interval."""
    jaccard = JACCARD.estimate(scored)
    value = np.mean([f1_formula(Table.of(scored, r), scored) for r in range(len(scored.answer))])
    estimate = jaccard.apply(float(value), 2 / (1 + jaccard.value) ** 2)
    return estimate.with_interval(partial(_f1_bounds, jaccard)) if jaccard.df else estimate


def _f1_bounds(jaccard: Estimate, k: float) -> Bounds:
    low, high = jaccard.bounds(k)
    return 2 * low / (1 + low), 2 * high / (1 + high)
