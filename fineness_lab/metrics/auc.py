"""The areas under the ROC curve, with DeLong's variance, and under the precision-recall curve."""

import math
from dataclasses import replace

import numpy as np

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.terms import pooled_df
from fineness_lab.estimates.units import Array
from fineness_lab.metrics.scored import Scored, kish


def placements(positive: Array, score: Array, weights: Array | None = None) -> tuple[float, Array]:
    """The AUC, and for each row the share of the other class that it is ranked right against."""
    order = np.argsort(score := np.ascontiguousarray(score))
    ranked, is_positive = score[order], positive[order]
    w = np.ones(len(order)) if weights is None else weights[order]
    # The weight of the positives, and of the negatives, that come before each place.
    below = np.zeros((2, len(order) + 1))
    np.cumsum([w * is_positive, w * ~is_positive], axis=1, out=below[:, 1:])
    below /= below[:, -1:].copy()
    if (tied := ranked[1:] == ranked[:-1]).any():
        # A tie counts as a half.
        edges = np.flatnonzero(np.concatenate([[True], ~tied, [True]]))
        below = np.repeat((below[:, edges[1:]] + below[:, edges[:-1]]) / 2, np.diff(edges), axis=1)
    right = np.where(is_positive, below[1, : len(order)], 1 - below[0, : len(order)])
    share = np.empty(len(score))
    share[order] = right
    return float(np.average(right, weights=w * is_positive)), share


def auc(scored: Scored) -> Estimate:
    """The mean over folds; with more than two classes, also over one class against the rest.

    Scores of different fitted models are never ranked against each other. A class that a fold
    lacks is left out of that fold's mean.
    """
    repeats, n, classes = scored.predicted.shape
    influence, values, errors = np.zeros((repeats, n)), [], []
    # Of two columns, the one that was given keeps the tiny probabilities which 1 - p rounds away.
    ranked = range(classes)
    if classes == 2:
        ranked = range(1, 2)
        if scored.positive == scored.labels[0]:
            rounded = (scored.predicted == 1).sum(axis=(0, 1))
            ranked = range(1) if rounded[0] <= rounded[1] else ranked
    for repeat in range(repeats):
        by_fold = []
        for rows in _fold_rows(scored, repeat):
            y, w = scored.y[rows], scored.w[rows]
            present = np.bincount(y, w, classes) > 0
            usable = [c for c in ranked if present[c] and present.sum() > 1]
            by_class = []
            for c in usable:
                positive = y == c
                area, share = placements(positive, scored.predicted[repeat, rows, c], w)
                sides = [(side.sum(), kish(side)) for side in (w * positive, w * ~positive)]
                # DeLong's variance divides by m(m - 1) within each class.
                scale = [math.sqrt(m / max(m - 1, 1)) / total for total, m in sides]
                part = (share - area) * w * np.where(positive, *scale) / len(usable)
                influence[repeat, rows] += part
                by_class.append(area)
                if repeat == 0:
                    errors += [((m * max(m - 1, 1)) ** -0.5, max(m - 1, 1)) for _, m in sides]
            if by_class:
                by_fold.append((rows, float(np.mean(by_class))))
        if not by_fold:
            return Estimate.undefined("no fold holds two classes", "auc")
        values.append(float(np.mean([area for _, area in by_fold])))
        for rows, area in by_fold:
            # A fold's rows share its distance from the mean, which shows how fits differ.
            influence[repeat, rows] += (area - values[-1]) * scored.w[rows] / scored.w[rows].sum()
        influence[repeat] *= math.sqrt((n - 1) / n) / len(by_fold)
    if not influence.any() and values[0] == 0.5:
        return Estimate(0.5, 0, n, "auc", "exact: every row has the same score").within(0, 1)
    area_estimate = Estimate.from_influence(
        float(np.mean(values)), influence, scored.units, "auc", max_df=pooled_df(errors)
    )
    commonest = np.bincount(scored.y, scored.w).argmax()
    rarer = kish(scored.w * (scored.y != commonest)) * scored.effective_n / kish(scored.w)
    return area_estimate.as_rate(max(rarer, 1.0), limit=math.inf)


def _fold_rows(scored: Scored, repeat: int) -> list[Array | slice]:
    if scored.folds is None:
        return [slice(None)]
    folds = scored.folds[repeat]
    return [np.flatnonzero(folds == fold) for fold in np.flatnonzero(np.bincount(folds))]


def average_precision(scored: Scored) -> Estimate:
    """The mean, over the positives, of the precision among the rows that score at least as high.

    With more than two classes and none named, it is also the mean over each against the rest.
    """
    if len(scored.labels) > 2 and scored.positive is None:
        present = [scored.labels[c] for c in np.flatnonzero(np.bincount(scored.y, scored.w))]
        first, *others = (average_precision(replace(scored, positive=c)) for c in present)
        return sum(others, first) / len(present)
    positives = scored.w * scored.happened
    if not positives.any():
        return Estimate.undefined("no row is of the positive class")
    values, influence = [], np.empty(scored.score.shape)
    for repeat, score in enumerate(scored.score):
        level = np.unique(-score, return_inverse=True)[1]  # 0 is the highest score
        gained = np.bincount(level, positives) / positives.sum()
        flagged = np.maximum(np.cumsum(np.bincount(level, scored.w)), 1e-300)
        precision = np.cumsum(gained) * positives.sum() / flagged
        values.append(float(gained @ precision))
        # A row also moves the precision of every positive that scores no higher than it does.
        up, down = (np.cumsum((x / flagged)[::-1])[::-1] for x in (gained, gained * precision))
        own = (precision - values[-1]) / positives.sum() + up
        influence[repeat] = positives * own[level] - scored.w * down[level]
    # The value rests on the positives, and most of all on those that lead, so they count as few.
    groups = scored.units.group_codes
    count = max(kish(positives if groups is None else np.bincount(groups, positives)), 2.0)
    influence *= count / (count - 1)
    estimate = Estimate.from_influence(
        float(np.mean(values)), influence, scored.units, max_df=count / 2
    )
    return estimate.as_rate(count, limit=math.inf)
