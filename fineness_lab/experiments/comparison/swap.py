"""Can the candidate replace the incumbent? First: is it better? Then: what else changes?"""

import math
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate, overall
from fineness_lab.estimates.digits import interval_text, rounded
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, NOT_APPLICABLE, PASS
from fineness_lab.experiments.comparison import swap_checks
from fineness_lab.experiments.comparison.costs import costs_of
from fineness_lab.experiments.comparison.disagreement import disagreements_of
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.slices import Slices, drops_of, slices_of
from fineness_lab.experiments.comparison.stored import Origin
from fineness_lab.experiments.comparison.swap_checks import (
    LIMIT_OF,
    REPORTED,
    SwapCheck,
    SwapLimits,
    direct,
    judged,
    unmeasured,
)
from fineness_lab.experiments.comparison.swap_slices import SliceCheck
from fineness_lab.metrics.builtin import as_metric
from fineness_lab.metrics.metric import Metric
from fineness_lab.tables.named_rows import NamedRows

_QUALITY = ("quality drop", "AUC drop")
_DISAGREEMENT = ("disagreement", "confident disagreement")
_LOST = "The run's data is not here as it was. Give it with data=."


@dataclass(frozen=True, repr=False)
class Swap(Plottable):
    """Whether one model can replace another. It is true only for a PASS.

    Attributes
    ----------
    incumbent, candidate : str
        The two models.
    metric : str
        What says whether the candidate is better.
    limits : SwapLimits
        The limits that were held.
    checks : list
        Each has a `check` (its name), `observed`, `limit`, `verdict`, `note` and `binding`.
    covers : str
        What the intervals are about.
    by : tuple of str
        The user's slice columns.
    doubts : tuple of str
        What stands in the way of any verdict.
    given : tuple of str
        The limits that the user set.
    quality : {"better", "worse", "undecided"}
        What the candidate is shown to be.
    summary : str
        How much better or worse it is, and how much changes.
    scores : dict
        For each metric that was judged, the two models' Estimates.
    slices : Slices, optional
        What is lost in each slice that was judged.
    """

    incumbent: str
    candidate: str
    metric: str
    limits: SwapLimits
    checks: list[SwapCheck]
    covers: str
    by: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    quality: str = "undecided"
    summary: str = ""
    scores: dict[str, tuple[Estimate, Estimate]] = field(default_factory=dict)
    slices: Slices | None = None

    @property
    def overall(self) -> str:
        """FAIL if any binding check fails, else INCONCLUSIVE if any is, else PASS."""
        verdicts = (check.verdict for check in self.checks if check.binding)
        return INCONCLUSIVE if self.doubts else overall(verdicts)

    @property
    def sentence(self) -> str:
        """The verdict in words, with what is still open and what was not measured."""
        a, b = self.incumbent, self.candidate
        if a == b:
            itself = f"{a} is set against itself, so nothing changes. Name two models."
            return " ".join([itself, *self.doubts[:1]])
        if self.doubts:
            return f"No verdict yet on whether {b} can replace {a}. {self.doubts[0]}"

        def named(verdict: str | None) -> str:
            return ", ".join(
                check.check
                for check in self.checks
                if (
                    check.unmeasured
                    if verdict is None
                    else check.verdict == verdict and not check.unmeasured
                )
            )

        parts = {
            FAIL: [f"Keep {a}: {b} is past the limit on {named(FAIL)}."],
            PASS: [f"{b} can replace {a}."],
            INCONCLUSIVE: [f"The data cannot yet say whether {b} can replace {a}."],
        }[self.overall]
        parts.append(self.summary)
        if self.overall != FAIL and (still_open := named(INCONCLUSIVE)):
            parts.append(f"Still open: {still_open}.")
        if missing := named(None):
            parts.append(f"Not measured: {missing}.")
        return " ".join(filter(None, parts))

    def frame(self) -> pd.DataFrame:
        """Tabulate the checks.

        Returns
        -------
        DataFrame
        """
        return NamedRows(check.to_dict() for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        """Give the verdict and its evidence, as they are stored.

        Returns
        -------
        dict
        """
        keys = ("incumbent", "candidate", "metric", "overall", "quality", "sentence", "covers")
        facts = {key: getattr(self, key) for key in (*keys, "doubts", "given")}
        facts["scores"] = {m: [[e.value, *e.ci()] for e in two] for m, two in self.scores.items()}
        if (slices := self.slices) is not None:
            facts["slices"] = {"metric": slices.metric, "relative": slices.relative}
            facts["slices"]["rows"] = [
                [e.name, e.rows, e.estimate.value, *slices.interval(e)] for e in slices.entries
            ]
        return facts | {
            "slice_columns": self.by,
            "thresholds": asdict(self.limits),
            "checks": [check.to_dict() for check in self.checks],
        }

    def __bool__(self) -> bool:
        return self.overall == PASS

    def __repr__(self) -> str:
        lines = [f"{self.overall}: {self.sentence}"]
        for check in self.checks:
            figures = (
                f"{check.observed_text}, limit {check.limit:g}. " if check.observed_text else ""
            )
            lines.append(f"  {check.verdict:<15}{check.check}: {figures}{check.note}".rstrip())
        return "\n".join(lines)


def decide_swap(
    results: Results,
    origin: Origin,
    swap: Swap,
    named: Metric | None,
    measure: bool | None,
    tries: int,
    is_open: bool,
) -> Swap:
    """Fill in `swap`. `tries` is the number of candidates that this one may have been picked from.

    `is_open` says that nobody named a metric for a classification. `named` is then None, or the
    accuracy at a threshold.
    """
    a, b, limits, total = swap.incumbent, swap.candidate, swap.limits, len(results.test_sets.tests)
    splits = results.completed(a, b) if {a, b} <= set(results.models) else ()
    causes = [f"{fit.model}: {why}" for fit, why in results.failures.items() if fit.model in (a, b)]
    note = f"{len(splits)} of {total} completed by both. {''.join(causes[:1])}".strip()
    checks = [direct("failed splits", total - len(splits), limits.max_failed_splits, note)]
    if not splits or results.without_arrays is not None:
        why = "The run's arrays are not here." if splits else "Nothing to compare."
        return replace(swap, checks=[*checks, unmeasured("quality drop", 0, why, lost=True)])

    if named and (why := results.unlike_scales(named, a, b) or ""):
        raise InputError(why)
    scores: dict[str, tuple[Estimate, Estimate]] = {}

    def drop(metric: Metric) -> Estimate | None:
        if metric is not named and not (results.has(a, metric) and results.has(b, metric)):
            return None
        old, new = (results.metric(model, metric, splits=splits) for model in (a, b))
        if metric.name != "ece" or metric is named:
            scores[str(metric)] = old, new
        key = ("drop", a, b, results.key(metric))
        return results.recent(key, lambda: drops_of(results, a, b, metric).between(old, new))

    held = named or as_metric("accuracy")
    both_state_chances = results.has(a, "brier") and results.has(b, "brier")
    headline = named or (as_metric("brier") if both_state_chances else held)
    loss = drop(headline)
    assert loss is not None
    among = f", allowing for {tries} candidates" if tries > 1 else ""
    # The AUC of bare decisions is their balanced accuracy.
    area = "auc" if results.has(a, "auc") and results.has(b, "auc") else "balanced_accuracy"
    guarded = [held, as_metric(area)] if is_open else [held]
    for name, metric in zip(_QUALITY, guarded, strict=False):
        lost = drop(metric)
        whose = (
            b if metric.relative and [e.value == 0 for e in scores[str(metric)]] == [1, 0] else a
        )
        note = f"In {metric}{f', as a share of that of {whose}' * metric.relative}{among}."
        checks.append(judged(name, lost, limits.max_quality_drop, note, tries))
    low, high = loss.ci(simultaneous=tries)
    drops = overall(check.verdict for check in checks if check.check in _QUALITY)
    quality = "worse" if low > 0 or (drops == FAIL and not high < 0) else "undecided"
    quality = "better" if high < 0 and drops == PASS else quality

    slices, worst = _slices(results, swap, guarded)
    swap = replace(swap, metric=str(headline), quality=quality, scores=scores, slices=slices)
    checks += [*_changes(results, swap, held, drop(as_metric("ece"))), worst]
    checks += _costs(results, origin, swap, measure)
    # While its drop is open, a candidate that leads is not rejected for being different either.
    leads, constant = high < 0 and drops != FAIL, _is_constant(results, a)
    # A few large errors can hide a lead in RMSE that is plain in MAE.
    hints = [loss, results.difference(b, a, "mae")] if headline.name == "rmse" else [loss]
    may_lead = drops != FAIL and loss.value < 0 and any(e.value < -2 * e.se for e in hints)
    checks = [_weighed(check, swap, leads, may_lead, constant) for check in checks]
    disputed = disagreements_of(results, a, b, held).rate.value
    answers = "decisions" if results.classes else "predictions"
    summary = _standing(swap, headline, loss, low, high)
    summary += f" Their {answers} differ on {disputed:.1%} of rows."
    return replace(swap, checks=checks, summary=summary)


def _changes(
    results: Results, swap: Swap, held: Metric, ece: Estimate | None
) -> Iterator[SwapCheck]:
    a, b, limits = swap.incumbent, swap.candidate, swap.limits
    disputes = disagreements_of(results, a, b, held)
    noise, note = disputes.seed_noise, "One seed, so seed noise is taken as 0."
    if noise is not None:
        note = f"Above the {noise.value:.1%} on which two seeds of {a} differ."
    above_noise = results.recent(("above noise", disputes), lambda: disputes.rate - (noise or 0.0))
    yield judged("disagreement", above_noise, limits.max_disagreement, note)
    for name, found in (("confident disagreement", disputes.confident_rate), ("ECE increase", ece)):
        limit = getattr(limits, LIMIT_OF[name])
        unfit = SwapCheck(name, None, limit, NOT_APPLICABLE, "A regression has no classes.")
        yield judged(name, found, limit) if results.classes else unfit


def _slices(results: Results, swap: Swap, metrics: list[Metric]) -> tuple[Slices | None, SwapCheck]:
    """The worst slice in the first metric, with its evidence, unless one fails in another.

    Where positives are rare, a slice can be ranked backwards and keep its accuracy.
    """
    limit, lost = swap.limits.max_slice_drop, results.source.is_lost
    if limit is None or (results.features is None and not swap.by):
        return None, unmeasured(
            "worst slice", limit, _LOST if lost else "Needs the features.", lost
        )
    found = []
    for metric in metrics:
        slices = slices_of(results, swap.incumbent, swap.candidate, metric, swap.by)
        found.append((slices, SliceCheck(results, slices, metric, swap.by, limit).worst()))
        if found[-1][1].verdict == FAIL:
            return found[-1]
    return found[0]


def _costs(results: Results, origin: Origin, swap: Swap, measure: bool | None) -> list[SwapCheck]:
    limits = {"latency": swap.limits.max_latency_ratio, "memory": swap.limits.max_memory_ratio}
    measure = False if set(limits.values()) == {None} else measure
    old, new = costs_of(results, origin, (swap.incumbent, swap.candidate), measure)
    if old is not None and new is not None:
        return swap_checks.costs(old, new, swap.limits)
    lost = results.source.is_lost and bool(results.config.models) and measure is not False
    why = _LOST if lost else "Not measured."
    return [unmeasured(name, limit, why, lost) for name, limit in limits.items()]


def _weighed(
    check: SwapCheck, swap: Swap, leads: bool, may_lead: bool, constant: bool
) -> SwapCheck:
    """What a check counts for. A limit that the user gave always holds in full."""
    if LIMIT_OF[check.check] in swap.given:
        is_unknown = check.unmeasured and check.limit is not None
        return replace(check, verdict=INCONCLUSIVE) if is_unknown else check
    if may_lead and not leads and check.check in _DISAGREEMENT and check.verdict == FAIL:
        note = "It seems better. Once that is shown, this is only reported."
        return replace(check, verdict=INCONCLUSIVE, note=note)
    # What has no value at all is not merely open: the candidate may have none to give.
    if not leads or check.observed is None or math.isnan(check.observed) or check.check in _QUALITY:
        return check
    why = "A better model must differ." if check.check in _DISAGREEMENT else ""
    if constant and check.check in ("ECE increase", "worst slice") and check.verdict != PASS:
        why = "A constant is always calibrated, and right by luck somewhere."
    if why:
        note = re.sub(r" ?About [\d,]+ rows would settle it\.", "", f"{check.note} {why}").strip()
        return replace(check, verdict=REPORTED, binding=False, note=note)
    return replace(check, binding=check.verdict != INCONCLUSIVE)


def _is_constant(results: Results, model: str) -> bool:
    """Whether each of its fits predicts the same for every row."""
    predictions = (np.asarray(fit.predicted) for fit in results.successes(model).values())
    return all((p[:50] == p[0]).all() and (p == p[0]).all() for p in predictions)


def _standing(swap: Swap, metric: Metric, loss: Estimate, low: float, high: float) -> str:
    """How the candidate does on the metric, with the interval of its gain or loss."""
    before, after = (rounded(e.value, e.se or math.inf) for e in swap.scores[str(metric)])
    if math.isinf(low) and math.isinf(high):
        return f"On {metric} it has {after} against {before}, with no interval."
    if not (loss.value or loss.se):
        return f"On {metric} both have {after}."
    if not (high < 0 or low > 0):
        return f"On {metric} it has {after} against {before}, which may be noise."
    word, sign = ("better", -1) if high < 0 else ("worse", 1)
    low, high = sorted((sign * low, sign * high))
    size = f"{rounded(sign * loss.value, loss.se)} {interval_text(low, high, loss.se)}"
    if metric.relative and not swap.scores[str(metric)][0].value:
        return f"It is {word} on {metric}, with {after} against 0."
    if metric.relative:
        size = f"{sign * loss.value:.1%} [{low:.1%}, {high:.1%}]".replace("inf%", "inf")
    return f"It is {word} on {metric} by {size}, with {after} against {before}."
