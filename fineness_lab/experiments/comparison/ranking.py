"""Which model leads, and whether the lead is more than noise."""

from __future__ import annotations

import math
import warnings
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.digits import interval_text
from fineness_lab.experiments.comparison.config import OWN_SPLITS
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import MetricLike, score
from fineness_lab.metrics.ranking import Ranking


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
    best = results.metric(order[0], metric)
    chosen = interval_text(*best.ci(simultaneous=1 + len(results.dropped)), best.se)
    alone = (
        f"{order[0]}{' won the race, and' * bool(results.dropped)} has {metric} {best} {chosen}."
    )
    if len(order) == 1 or not (shared := _shared(results, metric, *order[:2])):
        return alone + _context(results, order[:1], True, 1)
    sign, others = results.sign(metric), others + _pairs_with_dropped(results)
    tests = math.comb(len(order), 2) + others
    first, second = sorted(
        order[:2], key=lambda m: -sign * results.metric(m, metric, splits=shared).value
    )
    rest = [model for model in order if model != first and _shared(results, metric, first, model)]
    unsettled = _unsettled(results, first, rest, others)
    second = unsettled[0] if unsettled else second
    gap, shared = _lead(results, first, second, metric), results.completed(first, second)
    low, high = gap.ci(simultaneous=tests)
    # Holm's steps can settle what Bonferroni's interval leaves open, and it then starts at 0.
    size = f"{gap} {interval_text(low if unsettled else max(low, 0), high, gap.se)}"
    if len(shared) < len(results.test_sets.tests):
        size += (
            f" on the {len(shared)} of {len(results.test_sets.tests)} splits that both completed"
        )
    if abs(gap.value) <= 1e-9 * gap.se:
        text = f"No clear winner on {metric}: {first} and {second} are level, {size}."
    elif not unsettled:
        text = f"{first} is best on {metric}: it leads {second} by {size}."
    else:
        text = f"No clear winner on {metric}: {first} leads {second} by {size}, which may be noise."
    text += f" That leaves out the {len(results.dropped)} that the race dropped." * bool(
        results.dropped
    )
    order = list(dict.fromkeys([first, second, *order]))
    return text + _context(results, order, not unsettled, tests)


def _unsettled(results: Results, first: str, rest: list[str], others: int) -> list[str]:
    """Those that `first` is not shown to beat. Most are plain without ranking every pair."""
    metric, tests = results.main_metric, math.comb(len(rest) + 1, 2) + others
    close = []
    for model in rest:
        lead = _lead(results, first, model, metric)
        if not lead.ci()[0] > 0:
            return [model]
        close += [] if lead.ci(simultaneous=tests)[0] > 0 else [model]
    board = _ranking(results, metric, others)
    return [model for model in close if board.pair(first, model).winner != first]


def ranking_of(
    results: Results, metric: MetricLike | None, others: int, doubts: Sequence[str]
) -> Ranking:
    """`others` is as for the headline."""
    results.require_arrays()
    metric = results.main_metric if metric is None else metric
    raced_on = _name(results, metric) == results.main_metric
    # The race says nothing of another metric, so there the dropped models count, on their splits.
    back = [] if raced_on else [model for model in results.dropped if results.has(model, metric)]
    board = _ranking(results, metric, others + (not back) * _pairs_with_dropped(results), back)
    values: dict[Any, dict[int, list[float]]] = {model: {} for model in board.scores}
    for model, by_split in values.items():
        for fit_id, fit in results.successes(model).items():
            scored = results.test_sets.scored({fit_id.split: fit}, results.config.positive)
            with suppress(InputError), warnings.catch_warnings(action="ignore"):
                by_split.setdefault(fit_id.split, []).append(
                    scoring.value(results.resolve(metric), scored)
                )
    means = {m: {s: np.mean(x) for s, x in each.items() if x} for m, each in values.items()}
    notes = [*doubts, *filter(None, (results.lacks(model, metric) for model in results.models))]
    if results.dropped:
        how = "are scored and compared only on the splits that they got" if back else "are left out"
        notes.append(f"Those that the race dropped on {results.main_metric} {how}.")
    table = pd.DataFrame(means, dtype=float).rename_axis("split")
    return replace(board, table=table, notes=tuple(notes))


def _ranking(
    results: Results, metric: MetricLike, others: int, dropped: Sequence[str] = ()
) -> Ranking:
    models = [*ranked(results, metric), *dropped] or results.models[:1]
    scores: dict[Hashable, Estimate] = {model: results.metric(model, metric) for model in models}
    name, higher = _name(results, metric), results.sign(metric) > 0
    between = partial(_difference, results, metric)
    return Ranking(scores, higher, results.name, name, unit="row", between=between, others=others)


def _difference(results: Results, metric: MetricLike, a: str, b: str) -> Estimate:
    if not _shared(results, metric, a, b):
        return Estimate.undefined("they did not complete the same splits")
    return results.difference(a, b, metric)


def _shared(results: Results, metric: MetricLike, a: str, b: str) -> tuple[int, ...]:
    """The splits to compare on. A stored run has the user's metric only on all of a model's."""
    is_unknown = results.is_only_recorded(metric) and results.completed(a) != results.completed(b)
    return () if is_unknown else results.completed(a, b)


def _name(results: Results, metric: MetricLike) -> str:
    return (
        results.config.metric if results.is_only_recorded(metric) else str(results.resolve(metric))
    )


def _pairs_with_dropped(results: Results) -> int:
    return math.comb(results.entrants, 2) - math.comb(len(results.models), 2)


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
