"""The area under the ROC curve, with DeLong's variance."""

import math

import numpy as np

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.parts import pooled_df
from fineness_lab.estimates.units import Array
from fineness_lab.metrics.scored import Scored


def placements(positive: Array, score: Array) -> tuple[float, Array]:
    """The AUC, and for each row the share of the other class that it is ranked right against."""
    order = np.argsort(score := np.ascontiguousarray(score))
    ranked, is_positive = score[order], positive[order]
    # For each row: the positives and all the rows below it, where a tie counts as a half.
    positives, rows = np.cumsum(is_positive) - is_positive / 2, np.arange(0.5, len(ranked))
    if (tied := ranked[1:] == ranked[:-1]).any():
        edges = np.flatnonzero(np.concatenate([[True], ~tied, [True]]))
        before = np.concatenate([[0], np.cumsum(is_positive)])[edges]
        positives, rows = (np.repeat((x[1:] + x[:-1]) / 2, np.diff(edges)) for x in (before, edges))
    m = np.count_nonzero(is_positive)
    right = np.where(is_positive, (rows - positives) / (len(ranked) - m), 1 - positives / m)
    share = np.empty(len(score))
    share[order] = right
    return float(right @ is_positive / m), share


def auc(scored: Scored) -> Estimate:
    """The mean over folds; with more than two classes, also over one class against the rest.

    Scores of different fitted models are never ranked against each other. A class that a fold
    lacks is left out of that fold's mean.
    """
    repeats, n, classes = scored.predicted.shape
    influence, values, errors = np.zeros((repeats, n)), [], []
    for repeat in range(repeats):
        by_fold = []
        for rows in _fold_rows(scored, repeat):
            y = scored.y[rows]
            counts = np.bincount(y, minlength=classes).tolist()
            usable = [c for c in range(classes == 2, classes) if 0 < counts[c] < len(y)]
            by_class = []
            for c in usable:
                positive = y == c
                area, share = placements(positive, scored.predicted[repeat, rows, c])
                # DeLong's variance divides by m(m - 1) within each class.
                scale = [1 / math.sqrt(m * max(m - 1, 1)) for m in (counts[c], len(y) - counts[c])]
                part = (share - area) * np.where(positive, *scale) / len(usable)
                influence[repeat, rows] += part
                by_class.append(area)
                if repeat == 0:
                    errors += [
                        (scale[0], max(counts[c] - 1, 1)),
                        (scale[1], max(len(y) - counts[c] - 1, 1)),
                    ]
            if by_class:
                by_fold.append((rows, float(np.mean(by_class))))
        if not by_fold:
            return Estimate.undefined("no fold holds two classes", "auc")
        values.append(float(np.mean([area for _, area in by_fold])))
        for rows, area in by_fold:
            # A fold's rows share its distance from the mean, which shows how fits differ.
            influence[repeat, rows] += (area - values[-1]) / len(scored.y[rows])
        influence[repeat] *= math.sqrt((n - 1) / n) / len(by_fold)
    area_estimate = Estimate.from_influence(
        float(np.mean(values)), influence, scored.units, "auc", max_df=pooled_df(errors)
    )
    rarer = (n - np.bincount(scored.y).max()) * scored.units.effective_n / n
    return area_estimate.as_rate(max(float(rarer), 1.0), limit=math.inf)


def _fold_rows(scored: Scored, repeat: int) -> list[Array | slice]:
    if scored.folds is None:
        return [slice(None)]
    folds = scored.folds[repeat]
    return [np.flatnonzero(folds == fold) for fold in np.flatnonzero(np.bincount(folds))]
