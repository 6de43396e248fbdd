"""The checks of a swap. Each holds an interval against a limit."""

import math
from dataclasses import dataclass, fields
from typing import Any

from fineness_lab.errors import require_choice, require_number
from fineness_lab.estimates import Decision, Estimate, judge
from fineness_lab.estimates.digits import interval_text
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, NOT_APPLICABLE, PASS
from fineness_lab.experiments.comparison.costs import MIN_MEMORY_MB, Cost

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
    note = f"{note} {to_settle(decision)}".strip()
    return SwapCheck(name, estimate.value, limit, decision.outcome, note, decision)


def to_settle(decision: Decision, share: float = 1.0) -> str:
    """`share` is the part of all rows that the estimate rests on."""
    if decision.outcome != INCONCLUSIVE:
        return ""
    if (estimate := decision.estimate).df <= 0 or math.isinf(decision.high - decision.low):
        why = estimate.method if estimate.df <= 0 else "there are too few independent rows"
        state = "has no upper end" if math.isfinite(decision.low) else "has no interval"
        state = "cannot be judged" if math.isnan(estimate.value) else state
        return f"It {state}: {why.rstrip('.')}."
    if decision.units_needed is None:
        return "It lies on the limit, so more rows may not settle it."
    return f"About {float(f'{decision.units_needed / share:.2g}'):,.0f} rows would settle it."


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
