"""One run of a check under a seed, and what was seen to happen in it."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fineness_lab.certification.audit import ErrorBarAudit
from fineness_lab.certification.calling import TimedOut, within
from fineness_lab.certification.detectable import DetectableError, detectable_by
from fineness_lab.certification.independence.shared_code import IndependenceReport
from fineness_lab.errors import GuardError, require_number
from fineness_lab.estimates import Decision, Estimate, Verdict
from fineness_lab.estimates.observers import observed_by
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, PASS, standard_errors

KILLED, SURVIVED, CRASHED = "KILLED", "SURVIVED", "CRASHED"
TIMED_OUT, NEVER_REACHED = "TIMED OUT", "NEVER REACHED"
MEASURED, CHOSEN, LOOSE = "measured", "chosen", "loose"
_UNDER_MUTATION = {FAIL: KILLED, PASS: SURVIVED, INCONCLUSIVE: SURVIVED}


@dataclass(frozen=True)
class Finding:
    """What is kept of a verdict. Its band is measured, chosen, or chosen over real noise.

    `clear` says that it failed by more than noise can explain.
    """

    passed: bool
    value: float
    band: str
    tol: str
    clear: bool
    detectable: tuple[DetectableError, ...]

    @classmethod
    def of(cls, seen: Verdict | Decision | ErrorBarAudit) -> "Finding":
        verdict = seen.decision if isinstance(seen, ErrorBarAudit) else seen
        # A verdict on a curve holds one for each point, and each has a reference of its own.
        points = getattr(verdict, "points", [verdict])
        detectable = tuple(detectable_by(point, verdict is not seen) for point in points)
        if isinstance(verdict, Decision):
            value, tol, clear = verdict.estimate.value, verdict.limit_text, verdict.outcome == FAIL
            band = MEASURED if verdict.estimate.se > 0 else CHOSEN
        else:
            value, tol, se = verdict.residual, f"tol={verdict.tol!r}", verdict.se_diff
            clear = not verdict and abs(value) > max(each.error for each in detectable) + 2 * se
            band = MEASURED if verdict.measured_band else CHOSEN
            if standard_errors(verdict.tol) is None and 0 < se < 1000 * float(verdict.tol):
                band = LOOSE
        return cls(bool(verdict), value, band, tol, clear, detectable)


@dataclass(frozen=True)
class Trial:
    """`outcome` is PASS, FAIL, INCONCLUSIVE, CRASHED or TIMED OUT.

    `refused` says that the verdict had no interval, as for draws that have become constant.
    """

    outcome: str
    verdict: Verdict | Decision | bool | None = None
    error: str | None = None
    findings: tuple[Finding, ...] = ()
    independence: tuple[IndependenceReport, ...] = ()
    seconds: float = field(default=0.0, compare=False)
    refused: bool = False

    @property
    def status(self) -> str:
        """What this run means if the code was broken on purpose."""
        return KILLED if self.refused else _UNDER_MUTATION.get(self.outcome, self.outcome)

    @property
    def detail(self) -> str:
        verdict = self.verdict
        if self.refused and (judged := _judged(verdict)):
            return f"no interval: {judged.method}"
        if isinstance(verdict, Decision):
            return f"{verdict.estimate}, wanted {verdict.limit_text}"
        if isinstance(verdict, Verdict):
            if verdict.se_diff:
                size = abs(verdict.z)
                return f"residual {size:.1f} se" if size < 1e9 else f"residual {size:.2g} se"
            return "within tolerance" if verdict else f"residual {verdict.residual:+.3g}"
        return self.error or ("it returned False" if verdict is False else "")

    def repeats(self, other: "Trial") -> bool:
        ours, theirs = ([f.value for f in trial.findings] for trial in (self, other))
        same_count = self.outcome == other.outcome and len(ours) == len(theirs)
        return same_count and np.allclose(ours, theirs, rtol=1e-9, atol=0, equal_nan=True)


def run_trial(call: Callable[[int], Any], seed: int, limit: float | None = None) -> Trial:
    findings: list[Finding] = []
    independence: list[IndependenceReport] = []

    def note(seen: Any) -> None:
        if isinstance(seen, IndependenceReport):
            independence.append(seen)
        else:
            findings.append(Finding.of(seen))

    began, verdict, error = time.perf_counter(), None, None
    try:
        with observed_by(note):
            returned = within(limit, lambda: call(seed))
        verdict = _verdict(returned)
        outcome = getattr(verdict, "outcome", PASS if verdict is None or verdict else FAIL)
        if isinstance(verdict, Verdict | Decision):
            note(returned if isinstance(returned, ErrorBarAudit) else verdict)
    except KeyboardInterrupt:
        raise
    except TimedOut:
        outcome = TIMED_OUT
    except (AssertionError, GuardError) as failure:
        outcome, error = FAIL, _failure_text(failure)
    except BaseException as crash:
        outcome, error = CRASHED, error_text(crash)
    seconds = time.perf_counter() - began
    judged = _judged(verdict)
    refused = outcome == INCONCLUSIVE and judged is not None and judged.df <= 0
    return Trial(outcome, verdict, error, tuple(findings), tuple(independence), seconds, refused)


def _judged(verdict: Verdict | Decision | bool | None) -> Estimate | None:
    return getattr(verdict, "difference", getattr(verdict, "estimate", None))


def time_limit(clean: Trial, timeout: float | None, spare: float) -> float:
    if timeout is None:
        return 10 * clean.seconds + spare
    return require_number("timeout", timeout, 1e-3, 1e8)


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}".removesuffix(": ")


def _failure_text(failure: BaseException) -> str:
    if message := " ".join(str(failure).split()):
        return message
    statement = traceback.extract_tb(failure.__traceback__)[-1].line
    return f"`{statement}` failed" if statement else "an assertion failed"


def _verdict(returned: Any) -> Verdict | Decision | bool | None:
    returned = getattr(returned, "decision", returned)
    if returned is None or isinstance(returned, Verdict | Decision):
        return returned
    if isinstance(returned, bool | np.bool_ | IndependenceReport):
        return bool(returned)
    raise TypeError(
        f"the check returned a {type(returned).__name__}. Return one verdict or a bool, "
        "or assert each verdict"
    )
