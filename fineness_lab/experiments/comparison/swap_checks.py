"""The checks of a swap. Each holds an interval against a limit."""

import math
from collections import defaultdict
from dataclasses import dataclass, fields
from typing import Any

from fineness_lab.errors import require_choice, require_number
from fineness_lab.estimates import Decision, Estimate, judge, overall
from fineness_lab.estimates.digits import interval_text
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, NOT_APPLICABLE, PASS
from fineness_lab.experiments.comparison.costs import MIN_MEMORY_MB, Cost
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.slices import (
    Slices,
    drops_of,
    scores_within,
    tested_places,
)
from fineness_lab.metrics.metric import Metric

MIN_SLICE_ROWS = 30
MIN_LATENCY_MS = 10.0
REPORTED = "REPORTED"


@dataclass(frozen=True)
class SwapLimits:
    """A drop in a relative metric is a share of the incumbent's. None switches a check off."""

    max_failed_splits: int | None = 0
    max_quality_drop: float | None = 0.01
    max_disagreement: float | None = 0.05
    max_confident_disagreement: float | None = 0.01
    max_ece_increase: float | None = 0.02
    max_slice_drop: float | None = 0.05
    max_latency_ratio: float | None = 2.0
    max_memory_ratio: float | None = 1.5


# The limit that each check holds.
LIMIT_OF = {
    "failed splits": "max_failed_splits",
    "quality drop": "max_quality_drop",
    "AUC drop": "max_quality_drop",
    "disagreement": "max_disagreement",
    "confident disagreement": "max_confident_disagreement",
    "ECE increase": "max_ece_increase",
    "worst slice": "max_slice_drop",
    "latency": "max_latency_ratio",
    "memory": "max_memory_ratio",
}


def swap_limits(limits: dict[str, Any]) -> SwapLimits:
    for name, value in limits.items():
        require_choice("swap limit", name, [field.name for field in fields(SwapLimits)])
        if value is not None:
            require_number(name, value)
    return SwapLimits(**limits)


@dataclass(frozen=True)
class SwapCheck:
    """`decision` holds the interval, for the checks that have one.

    The verdict of a check that is not `binding` is shown, and does not count. One is `unmeasured`
    if it fits the task and has no figure.
    """

    check: str
    observed: float | None
    limit: float | None
    verdict: str
    note: str
    decision: Decision | None = None
    binding: bool = True
    unmeasured: bool = False

    @property
    def observed_text(self) -> str:
        if (d := self.decision) is not None:
            # However large the error, the digits must show on which side of the limit an end lies.
            error = min(d.estimate.se, 10 * abs(d.at_most) or math.inf)
            return f"{d.estimate} {interval_text(d.low, d.high, error)}"
        return "" if self.observed is None else f"{self.observed:.3g}"

    def to_dict(self) -> dict[str, Any]:
        keys = ("check", "observed", "limit", "verdict", "note", "binding")
        facts = {key: getattr(self, key) for key in keys}
        if (d := self.decision) is None:
            return facts
        return facts | {"se": d.estimate.se, "low": d.low, "high": d.high}


def unmeasured(name: str, limit: float | None, why: str, lost: bool = False) -> SwapCheck:
    """`lost` says that the run once had what the check needs."""
    if limit is None:
        return SwapCheck(name, None, limit, NOT_APPLICABLE, "Switched off.", unmeasured=True)
    verdict = INCONCLUSIVE if lost else NOT_APPLICABLE
    return SwapCheck(name, None, limit, verdict, why, unmeasured=True)


def direct(name: str, observed: float, limit: float | None, note: str) -> SwapCheck:
    if limit is None:
        return unmeasured(name, limit, "")
    return SwapCheck(name, observed, limit, PASS if observed <= limit else FAIL, note)


def judged(
    name: str, estimate: Estimate | None, limit: float | None, note: str = "", tries: int = 1
) -> SwapCheck:
    if estimate is None or limit is None:
        return unmeasured(name, limit, "Needs class probabilities.")
    decision = judge(estimate, at_most=limit, simultaneous=tries)
    note = f"{note} {_to_settle(decision)}".strip()
    return SwapCheck(name, estimate.value, limit, decision.outcome, note, decision)


def _to_settle(decision: Decision, share: float = 1.0) -> str:
    """`share` is the part of all rows that the estimate rests on."""
    if decision.outcome != INCONCLUSIVE:
        return ""
    if (estimate := decision.estimate).df <= 0 or math.isinf(decision.high - decision.low):
        why = estimate.method if estimate.df <= 0 else "there are too few independent rows"
        lacks = "value" if math.isnan(estimate.value) else "interval"
        lacks = "upper end" if math.isfinite(decision.low) else lacks
        return f"It has no {lacks}: {why.rstrip('.')}."
    if decision.units_needed is None:
        return "It lies on the limit, so more rows may not settle it."
    return f"About {float(f'{decision.units_needed / share:.2g}'):,.0f} rows would settle it."


def worst_slice(
    results: Results, slices: Slices, metric: Metric, by: tuple[str, ...], limit: float
) -> SwapCheck:
    """Each slice is judged by its interval. Only one too small to tell anything is left out."""
    assert slices.pair is not None
    name, a, splits = "worst slice", slices.pair[0], results.completed(*slices.pair)
    before, places = (
        scores_within(results, a, splits, metric, by),
        tested_places(results, splits, by),
    )

    def could_pass(name: str) -> bool:
        """Whether a model that never differed from the incumbent would pass here."""
        drops, own = drops_of(results, a, a, metric), before[name]
        same = drops.between(own, own.twin(), places[name])
        return bool(judge(same, at_most=max(limit, 0), simultaneous=slices.tests))

    found, left_out = [], defaultdict(list)
    for entry in slices.entries:
        decision = judge(entry.estimate, at_most=limit, simultaneous=slices.tests)
        has_value = not (math.isnan(entry.estimate.value) and math.isnan(before[entry.name].value))
        seems_fine = decision.outcome == INCONCLUSIVE and entry.estimate.value <= limit
        if (
            entry.rows >= MIN_SLICE_ROWS
            and has_value
            and (not seems_fine or could_pass(entry.name))
        ):
            found.append((decision, entry))
        else:
            is_small = entry.rows < MIN_SLICE_ROWS or entry.estimate.df > 0
            left_out["Too small to pass" if is_small else "No error can be measured in"].append(
                entry.name
            )
    listed = " ".join(f"{why}: {'; '.join(names)}." for why, names in left_out.items())
    if not found:
        return unmeasured(name, limit, listed or "There are no slices.")
    verdict = overall(decision.outcome for decision, _ in found)
    decision, entry = max(
        (pair for pair in found if pair[0].outcome == verdict),
        key=lambda pair: _badness(pair[0]),
    )
    share = (entry.estimate.n or 1) / results.scored(a, splits).units.n
    where = f"{entry.name} ({entry.rows:,} rows), of {len(slices.entries)} slices, in {metric}"
    where += f"{entry.estimate.estimand.removeprefix(f'{metric} drop')}."
    note = " ".join(filter(None, [where, _to_settle(decision, share), listed]))
    return SwapCheck(name, entry.estimate.value, limit, verdict, note, decision)


def _badness(decision: Decision) -> tuple[bool, bool, float]:
    """First a slice in which the candidate has no value, then one that seems past the limit."""
    value = decision.estimate.value
    if value > decision.at_most:
        return False, True, decision.low if decision.low > 0 else -1 / (value - decision.at_most)
    return math.isnan(value), False, decision.high


def costs(old: Cost, new: Cost, limits: SwapLimits) -> list[SwapCheck]:
    latency, memory = limits.max_latency_ratio, limits.max_memory_ratio
    times = (
        f"{old.latency_ms.value:.2g} ms to {new.latency_ms.value:.2g} ms a row, {new.note}, "
        f"taken as at least {MIN_LATENCY_MS:g}."
    )
    sizes = (
        f"{old.memory_mb:,.0f} MB to {new.memory_mb:,.0f} MB, taken as at least {MIN_MEMORY_MB:g}."
    )
    speed = unmeasured("latency", latency, "")
    if latency is not None:
        before, after = (
            cost.latency_ms
            if cost.latency_ms.value > MIN_LATENCY_MS
            else Estimate(MIN_LATENCY_MS, 0)
            for cost in (old, new)
        )
        decision = judge((after.log() - before.log()).exp(), at_most=latency)
        times += " More rows would not settle it." if decision.outcome == INCONCLUSIVE else ""
        speed = SwapCheck(
            "latency", decision.estimate.value, latency, decision.outcome, times, decision
        )
    return [speed, direct("memory", new.memory_mb / old.memory_mb, memory, sizes)]
