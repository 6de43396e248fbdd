"""Which model leads, and whether the lead is more than noise."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fineness_lab.estimates import Decision, Estimate, judge
from fineness_lab.estimates.digits import interval_text, with_interval
from fineness_lab.metrics.builtin import HIGHER_IS_BETTER

if TYPE_CHECKING:
    from fineness_lab.experiments.comparison.comparison import Comparison

RELATIVE = ("rmse", "mae")


def design(c: Comparison) -> str:
    testbed = c.testbed
    scheme = f"{testbed.cv} cross-validation" if testbed.folds else "holdout"
    if "predictions" in c.config:
        scheme = "supplied predictions"
    elif c.config.get("time"):
        scheme = f"{testbed.folds} forward splits" if testbed.folds else "the latest rows held out"
    scheme += f", by {c.config['group'].strip('()')}" if c.config.get("group") else ""
    rows = np.count_nonzero(np.bincount(np.concatenate(list(testbed.tests.values()))))
    return f"{c.task}, {rows:,} rows tested, {scheme}"


def ranked(c: Comparison) -> list[str]:
    """Best first. A model that missed a split was tested on other rows, so it comes last."""
    sign = -1 if c.main_metric in HIGHER_IS_BETTER else 1
    return sorted(c.models, key=lambda m: (-len(c.completed(m)), sign * c.metric(m).value))


def lead(c: Comparison) -> Decision:
    """The best model's lead over the next, corrected for its being chosen among all pairs."""
    first, second = ranked(c)[:2]
    a, b = (first, second) if c.main_metric in HIGHER_IS_BETTER else (second, first)
    return judge(c.difference(a, b), at_least=0, simultaneous=math.comb(len(c.models), 2))


def headline(c: Comparison) -> str:
    order, metric = ranked(c), c.main_metric
    if len(order) == 1 or not c.completed(*order[:2]):
        best = c.metric(order[0])
        return f"{order[0]} has {metric} {with_interval(best)}."
    gap = lead(c)
    size = f"{gap.estimate} {interval_text(gap.low, gap.high, gap.estimate.se)}"
    if abs(gap.estimate.value) <= 1e-9 * gap.estimate.se:
        return f"No clear winner on {metric}: {order[0]} and {order[1]} are level, {size}."
    if gap.low > 0:
        return f"{order[0]} is best on {metric}: it leads {order[1]} by {size}."
    return (
        f"No clear winner on {metric}: {order[0]} leads {order[1]} by {size}, which may be noise."
    )


def quality_drop(old: Estimate, new: Estimate, metric: str) -> Estimate:
    """How much worse `new` is. For RMSE and MAE it is a share of `old`."""
    if metric not in RELATIVE:
        return (old - new if metric in HIGHER_IS_BETTER else new - old).named(f"{metric} drop")
    if not old.value or not new.value:
        # A perfect model has no scale of its own: any error at all is then past every limit.
        return ((new - old) / (old.value or new.value * 1e-6 or 1.0)).named(f"{metric} rise")
    return (ratio(new, old) - 1).named(f"{metric} rise")


def ratio(a: Estimate, b: Estimate) -> Estimate:
    """a / b for positive quantities, with its interval formed on the log scale."""
    return (a.log() - b.log()).exp()
