"""Metrics along a threshold, and the confusion matrix, with intervals that hold together."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate, effective_tests
from fineness_lab.estimates.joint import over_seeds
from fineness_lab.estimates.units import Array
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import as_metric
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored

MAX_CLASSES = 50
_MAX_HELD = 30_000_000


def together(makers: Sequence[Callable[[Scored], Estimate]], seeds: Sequence[Scored]) -> Array:
    """A row (value, se, low, high) for each estimate. The intervals hold together at 95%."""
    estimates: Iterable[Estimate] = (over_seeds([*map(make, seeds)]) for make in makers)
    tests = float(len(makers))
    # Max-t holds every row's contribution to every estimate at once. Bonferroni's rule holds none.
    if tests * seeds[0].answer.size <= _MAX_HELD:
        estimates = list(estimates)
        tests = effective_tests([e for e in estimates if e.df])
    return np.array([(e.value, e.se, *e.ci(simultaneous=tests)) for e in estimates])


def along(metrics: Sequence[Metric], seeds: Sequence[Scored], thresholds: Array) -> Array:
    """(metrics, thresholds, 4), as from `together`."""
    cut = [as_metric(metric, float(t)) for metric in metrics for t in thresholds]
    makers = [partial(scoring.or_undefined, metric) for metric in cut]
    return together(makers, seeds).reshape(len(metrics), len(thresholds), 4)


def confusion(seeds: Sequence[Scored]) -> tuple[Array, Array]:
    """By true and predicted class: the rows, and their share of the true class from `together`."""
    if (count := len(seeds[0].labels)) > MAX_CLASSES:
        raise InputError(f"A confusion matrix takes at most {MAX_CLASSES} classes; got {count:,}.")

    @cache
    def rows_of(scored: Scored, label: int) -> Scored:
        return scored.take(np.flatnonzero((scored.y == label) & (scored.w > 0)))

    def share(label: int, answer: int, scored: Scored) -> Estimate:
        true = rows_of(scored, label)
        return true.rate(true.answer == answer) if len(true.y) else Estimate.undefined("no rows")

    # With two classes, a row's two shares are one finding. Max-t sees that.
    shares = together([partial(share, *cell) for cell in np.ndindex(count, count)], seeds)
    answers = np.concatenate([scored.answer for scored in seeds])
    cells = np.bincount((seeds[0].y * count + answers).ravel(), minlength=count**2)
    return cells.reshape(count, count) / len(answers), shares.reshape(count, count, 4)
