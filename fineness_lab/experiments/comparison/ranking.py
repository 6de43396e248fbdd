"""Which model leads, and whether the lead is more than noise."""

from __future__ import annotations

import math

import numpy as np

from fineness_lab.estimates import Estimate, judge
from fineness_lab.estimates.digits import interval_text, with_interval
from fineness_lab.experiments.comparison.config import OWN_SPLITS
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.metrics.builtin import as_metric

RELATIVE = ("rmse", "mae")


def design(results: Results) -> str:
    sets, config = results.test_sets, results.config
    scheme = f"{sets.cv} cross-validation" if sets.folds else "holdout"
    if config.predictions:
        scheme = "supplied predictions"
    elif sets.cv == OWN_SPLITS:
        scheme = f"{len(sets.tests)} {config.splitter or 'given'} split{'s' * sets.folds}"
    elif config.time:
        scheme = f"{len(sets.tests)} forward splits" if sets.folds else "the latest rows held out"
    scheme += f", by {config.group.strip('()')}" if config.group else ""
    rows = np.count_nonzero(np.bincount(np.concatenate(list(sets.tests.values()))))
    tested = f"{rows:,} rows tested" if rows else "without its arrays"
    return f"{sets.target.task}, {tested}, {scheme}"


def ranked(results: Results) -> list[str]:
    """Best first, on the splits that all completed. Those that lack the metric are left out."""
    sign = as_metric(results.main_metric).sign
    models = [model for model in results.models if results.has(model, results.main_metric)]
    shared = results.completed(*models) or None
    return sorted(
        models,
        key=lambda m: np.nan_to_num(-sign * results.metric(m, splits=shared).value, nan=np.inf),
    )


def headline(results: Results, others: int = 0) -> str:
    """The best model's lead over the next, corrected for its being chosen among all pairs.

    `others` counts the candidates of other runs on the same question.
    """
    order, metric = ranked(results), results.main_metric
    if len(order) == 1 or not (shared := results.completed(*order[:2])):
        return f"{order[0]} has {metric} {with_interval(results.metric(order[0]))}."
    sign = as_metric(metric).sign
    first, second = sorted(order[:2], key=lambda m: -sign * results.metric(m, splits=shared).value)
    difference = results.difference(*((first, second) if sign > 0 else (second, first)))
    gap = judge(difference, at_least=0, simultaneous=math.comb(len(order), 2) + others)
    size = f"{gap.estimate} {interval_text(gap.low, gap.high, gap.estimate.se)}"
    if len(shared) < len(results.test_sets.tests):
        size += (
            f" on the {len(shared)} of {len(results.test_sets.tests)} splits that both completed"
        )
    if abs(gap.estimate.value) <= 1e-9 * gap.estimate.se:
        return f"No clear winner on {metric}: {first} and {second} are level, {size}."
    if gap.low > 0:
        return f"{first} is best on {metric}: it leads {second} by {size}."
    return f"No clear winner on {metric}: {first} leads {second} by {size}, which may be noise."


def quality_drop(old: Estimate, new: Estimate, metric: str) -> Estimate:
    """How much worse `new` is. For RMSE and MAE it is a share of `old`."""
    if metric not in RELATIVE:
        return (old - new if as_metric(metric).sign > 0 else new - old).named(f"{metric} drop")
    if not old.value or not new.value:
        # A perfect model has no scale of its own: any error at all is then past every limit.
        return ((new - old) / (old.value or new.value * 1e-6 or 1.0)).named(f"{metric} rise")
    return (ratio(new, old) - 1).named(f"{metric} rise")


def ratio(a: Estimate, b: Estimate) -> Estimate:
    """a / b for positive quantities, with its interval formed on the log scale."""
    return (a.log() - b.log()).exp()
