"""Can the candidate replace the incumbent? Each check holds an interval against a limit."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

import pandas as pd

from fineness_lab.displayable import Plottable
from fineness_lab.errors import require_choice, require_number
from fineness_lab.estimates import Decision, Estimate, judge, overall
from fineness_lab.estimates.digits import interval_text
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, NOT_APPLICABLE, PASS
from fineness_lab.experiments.comparison.costs import MIN_MEMORY_MB, costs_of
from fineness_lab.experiments.comparison.disagreement import disagreements_of
from fineness_lab.experiments.comparison.ranking import RELATIVE, quality_drop, ratio
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.slices import scores_within, slices_of
from fineness_lab.experiments.comparison.stored import Origin
from fineness_lab.tables.named_rows import NamedRows

MIN_SLICE_ROWS = 30


@dataclass(frozen=True)
class SwapLimits:
    """Drops in RMSE and MAE are shares of the incumbent's. None switches a check off."""

    max_failed_splits: int | None = 0
    max_quality_drop: float | None = 0.01
    max_disagreement: float | None = 0.05
    max_confident_disagreement: float | None = 0.01
    max_ece_increase: float | None = 0.02
    max_slice_drop: float | None = 0.05
    max_latency_ratio: float | None = 2.0
    max_memory_ratio: float | None = 1.5


@dataclass(frozen=True)
class SwapCheck:
    """`decision` holds the interval, for the checks that have one."""

    check: str
    observed: float | None
    limit: float | None
    verdict: str
    note: str
    decision: Decision | None = None

    @property
    def observed_text(self) -> str:
        if (d := self.decision) is not None:
            return f"{d.estimate} {interval_text(d.low, d.high, d.estimate.se)}"
        return "" if self.observed is None else f"{self.observed:.3g}"

    def to_dict(self) -> dict[str, Any]:
        facts = {
            key: getattr(self, key) for key in ("check", "observed", "limit", "verdict", "note")
        }
        if (d := self.decision) is None:
            return facts
        return facts | {"se": d.estimate.se, "low": d.low, "high": d.high}


@dataclass(frozen=True, repr=False)
class Swap(Plottable):
    """`overall` is FAIL if any check fails, else INCONCLUSIVE if any is, else PASS."""

    incumbent: str
    candidate: str
    metric: str
    limits: SwapLimits
    checks: list[SwapCheck]
    covers: str
    by: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @property
    def overall(self) -> str:
        return INCONCLUSIVE if self.doubts else overall(check.verdict for check in self.checks)

    @property
    def sentence(self) -> str:
        a, b = self.incumbent, self.candidate
        if self.doubts:
            return f"No verdict yet on whether {b} can replace {a}. {self.doubts[0]}"
        names = ", ".join(check.check for check in self.checks if check.verdict == self.overall)
        if self.overall == FAIL:
            return f"Keep {a}: {b} is past the limit on {names}."
        if self.overall == PASS:
            return f"{b} can replace {a}: it is inside the limit on every check that applies."
        return f"The data cannot yet say whether {b} can replace {a}. Still open: {names}."

    def frame(self) -> pd.DataFrame:
        return NamedRows(check.to_dict() for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        return {
            "incumbent": self.incumbent,
            "candidate": self.candidate,
            "metric": self.metric,
            "overall": self.overall,
            "sentence": self.sentence,
            "covers": self.covers,
            "doubts": self.doubts,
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
    a: str,
    b: str,
    metric: str,
    by: tuple[str, ...],
    limits: SwapLimits,
    measure: bool | None,
    doubts: tuple[str, ...] = (),
    tries: int = 1,
) -> Swap:
    """`tries` is the number of candidates that this one may have been picked from."""
    require_choice("metric", metric, results.metric_names)
    splits = results.completed(a, b) if {a, b} <= set(results.models) else ()
    missed = len(results.test_sets.tests) - len(splits)
    causes = [f"{fit.model}: {why}" for fit, why in results.failures.items() if fit.model in (a, b)]
    note = (
        f"{len(splits)} of {len(results.test_sets.tests)} completed by both. {''.join(causes[:1])}"
    )
    checks = [_direct("failed splits", missed, limits.max_failed_splits, note.strip())]
    if not splits:
        checks.append(SwapCheck("quality drop", None, None, INCONCLUSIVE, "Nothing to compare."))
        return Swap(a, b, metric, limits, checks, results.test_sets.covers, by, doubts)

    def drop(name: str) -> Estimate:
        old, new = (results.metric(model, name, splits=splits) for model in (a, b))
        return results.recent(("drop", a, b, name), lambda: quality_drop(old, new, name))

    disputes = disagreements_of(results, a, b)
    noise = disputes.seed_noise
    above_noise = results.recent(("above noise", a, b), lambda: disputes.rate - (noise or 0.0))
    noise_note = "One seed, so seed noise is taken as 0."
    if noise is not None:
        noise_note = f"Above the {noise.value:.1%} on which two seeds of {a} differ."
    relative = f", as a share of that of {a}" if metric in RELATIVE else ""
    among = f", allowing for {tries} candidates" if tries > 1 else ""
    ece = drop("ece") if disputes.has_probabilities else None
    checks += [
        _judged(
            "quality drop",
            drop(metric),
            limits.max_quality_drop,
            f"In {metric}{relative}{among}.",
            tries,
        ),
        _judged("disagreement", above_noise, limits.max_disagreement, noise_note),
        _judged(
            "confident disagreement", disputes.confident_rate, limits.max_confident_disagreement
        ),
        _judged("ECE increase", ece, limits.max_ece_increase),
        _worst_slice(results, a, b, metric, by, limits.max_slice_drop),
        *_costs(results, origin, a, b, limits, measure),
    ]
    return Swap(a, b, metric, limits, checks, results.test_sets.covers, by, doubts)


def _skipped(name: str, limit: float | None, why: str) -> SwapCheck:
    return SwapCheck(name, None, limit, NOT_APPLICABLE, "Switched off." if limit is None else why)


def _direct(name: str, observed: float, limit: float | None, note: str) -> SwapCheck:
    if limit is None:
        return _skipped(name, limit, "")
    return SwapCheck(name, observed, limit, PASS if observed <= limit else FAIL, note)


def _judged(
    name: str, estimate: Estimate | None, limit: float | None, note: str = "", tries: int = 1
) -> SwapCheck:
    if estimate is None or limit is None:
        return _skipped(name, limit, "Needs class probabilities.")
    decision = judge(estimate, at_most=limit, simultaneous=tries)
    note = f"{note} {_to_settle(decision)}".strip()
    return SwapCheck(name, estimate.value, limit, decision.outcome, note, decision)


def _to_settle(decision: Decision, share: float = 1.0) -> str:
    """`share` is the part of all rows that the estimate rests on."""
    if decision.outcome != INCONCLUSIVE:
        return ""
    if math.isinf(decision.high - decision.low):
        return "No interval can be computed: there are too few independent rows."
    if decision.units_needed is None:
        return "It lies on the limit, so more rows may not settle it."
    return f"About {float(f'{decision.units_needed / share:.2g}'):,.0f} rows would settle it."


def _worst_slice(
    results: Results, a: str, b: str, metric: str, by: tuple[str, ...], limit: float | None
) -> SwapCheck:
    name = "worst slice"
    if limit is None or not (entries := slices_of(results, a, b, metric, by).entries):
        missing = "Needs the features, which were not given or are no longer as they were."
        return _skipped(
            name, limit, missing if results.features is None else "There are no slices."
        )
    judged, too_small = [], []
    for entry in entries:
        decision = judge(entry.estimate, at_most=limit, simultaneous=len(entries))
        counts = entry.rows >= MIN_SLICE_ROWS
        if counts and decision.outcome == INCONCLUSIVE:
            # The interval that two models would get here if they never differed.
            own = scores_within(results, a, results.completed(a, b), metric, by)[entry.name]
            same = quality_drop(own, own.twin(), metric)
            counts = bool(judge(same, at_most=max(limit, 0), simultaneous=len(entries)))
        if counts:
            judged.append((decision, entry))
        else:
            too_small.append(entry.name)
    listed = f"Too small to pass: {'; '.join(too_small)}." if too_small else ""
    if not judged:
        return _skipped(name, limit, listed)
    verdict = overall(decision.outcome for decision, _ in judged)
    decision, entry = max(
        (pair for pair in judged if pair[0].outcome == verdict),
        key=lambda pair: pair[0].low if verdict == FAIL else pair[0].high,
    )
    share = (entry.estimate.n or 1) / results.scored(a, results.completed(a, b)).units.n
    where = f"{entry.name} ({entry.rows:,} rows), of {len(entries)} slices."
    note = " ".join(filter(None, [where, _to_settle(decision, share), listed]))
    return SwapCheck(name, entry.estimate.value, limit, verdict, note, decision)


def _costs(
    results: Results, origin: Origin, a: str, b: str, limits: SwapLimits, measure: bool | None
) -> list[SwapCheck]:
    latency, memory = limits.max_latency_ratio, limits.max_memory_ratio
    measure = False if latency is None and memory is None else measure
    old, new = costs_of(results, origin, (a, b), measure)
    if old is None or new is None:
        return [
            _skipped("latency", latency, "Not measured."),
            _skipped("memory", memory, "Not measured."),
        ]
    times = f"{old.latency_ms.value:.2g} ms to {new.latency_ms.value:.2g} ms a row, {new.note}."
    sizes = (
        f"{old.memory_mb:,.0f} MB to {new.memory_mb:,.0f} MB, taken as at least {MIN_MEMORY_MB:g}."
    )
    speed = _skipped("latency", latency, "")
    if latency is not None:
        decision = judge(ratio(new.latency_ms, old.latency_ms), at_most=latency)
        times += " More rows would not settle it." if decision.outcome == INCONCLUSIVE else ""
        speed = SwapCheck(
            "latency", decision.estimate.value, latency, decision.outcome, times, decision
        )
    return [speed, _direct("memory", new.memory_mb / old.memory_mb, memory, sizes)]


def swap_limits(limits: dict[str, Any]) -> SwapLimits:
    for name, value in limits.items():
        require_choice("swap limit", name, [field.name for field in fields(SwapLimits)])
        if value is not None:
            require_number(name, value)
    return SwapLimits(**limits)
