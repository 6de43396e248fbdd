"""Which model leads, and whether the lead is more than noise."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fineness_lab.estimates import Estimate, Units, judge
from fineness_lab.estimates.digits import interval_text, with_interval
from fineness_lab.experiments.comparison.config import OWN_SPLITS
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.metrics.builtin import MetricLike, score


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


def ranked(results: Results, metric: MetricLike | None = None) -> list[str]:
    """Best first, on the splits that all completed. Those that lack the metric are left out."""
    metric = results.main_metric if metric is None else metric
    models = [model for model in results.models if results.has(model, metric)]
    sign, shared = results.sign(metric), results.completed(*models) or None
    values = {m: -sign * results.metric(m, metric, splits=shared).value for m in models}
    return sorted(models, key=lambda model: np.nan_to_num(values[model], nan=np.inf))


def pair(
    results: Results,
    a: str | None = None,
    b: str | None = None,
    metric: MetricLike | None = None,
    failed_too: bool = False,
) -> tuple[str, str]:
    """Two model names; by default the first, and the best of the rest."""
    names = [*dict.fromkeys(fit.model for fit in results.fits)] if failed_too else results.models
    a = next((name for name in names if name != b), names[0]) if a is None else a
    if b is None:
        b = next((name for name in (*ranked(results, metric), *names) if name != a), a)
    for name in (a, b):
        if name not in names:
            results.successes(name)
    return a, b


def headline(results: Results, others: int = 0) -> str:
    """The best model's lead over the next, corrected for its being chosen among all pairs.

    `others` counts the candidates of other runs on the same question.
    """
    order, metric = ranked(results), results.main_metric
    alone = f"{order[0]} has {metric} {with_interval(results.metric(order[0], metric))}."
    if results.is_only_recorded(metric):
        return str(results.findings.get("headline", alone))
    if len(order) == 1 or not (shared := results.completed(*order[:2])):
        return alone + _context(results, order[:1], True, 1)
    sign, tests = results.sign(metric), math.comb(len(order), 2) + others
    first, second = sorted(
        order[:2], key=lambda m: -sign * results.metric(m, metric, splits=shared).value
    )
    gap = judge(_lead(results, first, second, metric), at_least=0, simultaneous=tests)
    size = f"{gap.estimate} {interval_text(gap.low, gap.high, gap.estimate.se)}"
    if len(shared) < len(results.test_sets.tests):
        size += (
            f" on the {len(shared)} of {len(results.test_sets.tests)} splits that both completed"
        )
    if abs(gap.estimate.value) <= 1e-9 * gap.estimate.se:
        text = f"No clear winner on {metric}: {first} and {second} are level, {size}."
    elif gap.low > 0:
        text = f"{first} is best on {metric}: it leads {second} by {size}."
    else:
        text = f"No clear winner on {metric}: {first} leads {second} by {size}, which may be noise."
    return text + _context(results, [first, second, *order[2:]], gap.low > 0, tests)


def _lead(results: Results, a: str, b: str, metric: str) -> Estimate:
    return results.difference(*((a, b) if results.sign(metric) > 0 else (b, a)), metric)


def _context(results: Results, order: list[str], is_clear: bool, tests: int) -> str:
    """Where no metric was named: what a constant scores, and what the other metrics say."""
    if results.config.metric or not results.classes or results.without_arrays is not None:
        return ""
    (first, *rest), main, scored = order, results.main_metric, results.scored(order[0])
    shares = np.bincount(scored.y, scored.w, len(results.classes)) / len(scored.y)
    constant = replace(scored, predicted=np.tile(shares, (1, len(scored.y), 1)), folds=None)
    constant = replace(constant, units=Units(len(scored.y)), decisions=None, kind="probabilities")
    baseline, own = score(constant, main).value, results.metric(first, main).value
    text = f" A constant scores {baseline:.3g}, against {own:.3g} for {first}."
    # Any model that beats the leader is news, and so is any lead where the headline shows none.
    pairs = [(other, first) for other in rest] + [(first, other) for other in rest[: not is_clear]]
    for a, b in pairs:
        names = [
            name
            for name in ("accuracy", "auc", "log_loss")
            if name != main and results.has(a, name) and results.has(b, name)
        ]
        if results.completed(a, b) and (
            won := [
                name
                for name in names
                if _lead(results, a, b, name).ci(simultaneous=tests * len(names))[0] > 0
            ]
        ):
            return f"{text} But {a} is clearly better than {b} on {' and '.join(won)}."
    return text
