"""Metrics along a threshold, and the confusion matrix, with intervals that hold together."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate, effective_tests
from fineness_lab.estimates.units import Array
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import as_metric
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored

MAX_CLASSES = 50
_MAX_HELD = 30_000_000


def together(makers: Sequence[Callable[[], Estimate]], scored: Scored) -> Array:
    """A row (value, se, low, high) for each estimate. The intervals hold together at 95%."""
    estimates: Iterable[Estimate] = (make() for make in makers)
    tests = float(len(makers))
    # Max-t holds every row's contribution to every estimate at once. Bonferroni's rule holds none.
    if tests * scored.answer.size <= _MAX_HELD:
        estimates = list(estimates)
        tests = effective_tests([e for e in estimates if e.df])
    return np.array([(e.value, e.se, *e.ci(simultaneous=tests)) for e in estimates])


def along(metrics: Sequence[Metric], scored: Scored, thresholds: Array) -> Array:
    """(metrics, thresholds, 4), as from `together`."""

    def at(metric: Metric, threshold: float) -> Estimate:
        return scoring.or_undefined(as_metric(metric, threshold), scored)

    makers = [partial(at, metric, float(t)) for metric in metrics for t in thresholds]
    return together(makers, scored).reshape(len(metrics), len(thresholds), 4)


def confusion(scored: Scored) -> tuple[Array, Array]:
    """By true and predicted class: the rows, and their share of the true class from `together`."""
    if (count := len(scored.labels)) > MAX_CLASSES:
        raise InputError(f"A confusion matrix takes at most {MAX_CLASSES} classes; got {count:,}.")
    classes = [scored.take(np.flatnonzero((scored.y == c) & (scored.w > 0))) for c in range(count)]

    def share(true: Scored, answer: int) -> Estimate:
        return true.rate(true.answer == answer) if len(true.y) else Estimate.undefined("no rows")

    # With two classes, a row's two shares are one finding. Max-t sees that.
    shares = together([partial(share, true, c) for true in classes for c in range(count)], scored)
    cells = np.bincount((scored.y * count + scored.answer).ravel(), minlength=count**2)
    return cells.reshape(count, count) / len(scored.answer), shares.reshape(count, count, 4)
