"""What the engine found: for a mutation, for a check, and as a report."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fineness_lab.certification.detectable import DetectableError, extremes
from fineness_lab.certification.trial import (
    CHOSEN,
    CRASHED,
    KILLED,
    LOOSE,
    MEASURED,
    NEVER_REACHED,
    SURVIVED,
    TIMED_OUT,
    Trial,
)
from fineness_lab.displayable import Displayable
from fineness_lab.errors import GuardError, InputError
from fineness_lab.estimates import Decision, Verdict, overall
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, PASS

DECLARED, CONTRADICTED, UNKNOWN = "declared", "contradicted", "not claimed"
_FLAWS = {
    SURVIVED: "the mutation {!r} survived, so the check is blind to it",
    CRASHED: "the mutation {!r} crashed, and a crash is not a detection",
    TIMED_OUT: "the mutation {!r} timed out, and a time-out is not a detection",
    NEVER_REACHED: "the check never reached what the mutation {!r} changed",
}


class NotCertifying(AssertionError, GuardError):
    """A check failed, or has not been seen to fail on broken code.

    Examples
    --------
    >>> _ = fl.check(lambda: True, name="never_mutated")
    >>> try:
    ...     fl.assert_all_certifying()
    ... except fl.NotCertifying as error:
    ...     print("no mutation" in str(error))
    True
    """


@dataclass(frozen=True)
class MutationResult:
    """What a check did under one mutation.

    Attributes
    ----------
    name, describe : str
        The mutation's name, and its mistake in words.
    status : str
        KILLED, SURVIVED, CRASHED, TIMED OUT or NEVER REACHED.
    trial : Trial
        The run of the check on the broken code.
    """

    name: str
    describe: str
    status: str
    trial: Trial

    @property
    def detected(self) -> bool:
        """Whether the mutation was killed."""
        return self.status == KILLED

    @property
    def error(self) -> str | None:
        """The message of the failed assertion or of the crash, if there was one."""
        return self.trial.error

    @property
    def flaw(self) -> str | None:
        """Why it stands in the way of certifying, or None if it was killed."""
        if self.detected:
            return None
        cause = f" ({self.error})" if self.error else ""
        return _FLAWS[self.status].format(self.describe) + cause


@dataclass(frozen=True, repr=False)
class CheckResult(Displayable):
    """A check certifies if it passes, repeats under its seed, and kills each of its mutations.

    Attributes
    ----------
    name : str
        The check's name.
    kind : str
        "check" or "invariant".
    trial : Trial
        Its run on the code as it is.
    mutations : tuple of MutationResult
        Empty unless that run passed.
    unrepeatable : str or None
        Why it does not repeat, if it does not.
    against, provenance, exact
        As they were declared.
    discarded : str or None
        A comparison in its source whose answer is neither asserted nor returned.
    """

    name: str
    kind: str
    trial: Trial
    mutations: tuple[MutationResult, ...] = ()
    unrepeatable: str | None = None
    against: str | None = None
    provenance: str = "unknown"
    exact: bool = False
    discarded: str | None = None

    @property
    def outcome(self) -> str:
        """PASS, FAIL, INCONCLUSIVE or CRASHED, on the code as it is."""
        return self.trial.outcome

    @property
    def passed(self) -> bool:
        """Whether it passes on the code as it is. That alone certifies nothing."""
        return self.outcome == PASS

    @property
    def repeatable(self) -> bool:
        """Whether a second run under the same seed gave the same numbers."""
        return self.unrepeatable is None

    @property
    def verdict(self) -> Verdict | Decision | bool | None:
        """What the check returned."""
        return self.trial.verdict

    @property
    def error(self) -> str | None:
        """The message of the failed assertion or of the crash, if there was one."""
        return self.trial.error

    @property
    def certifying(self) -> bool:
        """Whether it counts as evidence. This is also the result's truth value."""
        return self.uncertifying_reason is None

    @property
    def failure(self) -> str | None:
        """Why the check did not pass on the code as it is."""
        if self.passed:
            return None
        verb = {FAIL: "fails", INCONCLUSIVE: "is inconclusive"}.get(self.outcome, "crashed")
        return f"{verb}: {self.trial.detail.rstrip('.')}"

    @property
    def uncertifying_reason(self) -> str | None:
        """Why it does not certify, or None if it does."""
        if self.unrepeatable:
            return f"it is not repeatable: {self.unrepeatable}"
        if not self.passed:
            return f"it {self.failure}"
        if self.discarded:
            return f"it throws away the answer of `{self.discarded}`"
        if not self.mutations and self.kind == "check":
            return "it has no mutation, so it has never been seen to fail"
        return next((flaw for mutation in self.mutations if (flaw := mutation.flaw)), None)

    @property
    def independence(self) -> str:
        """measured, declared, contradicted, or not claimed."""
        if not all(self.trial.independence):
            return CONTRADICTED
        claim = str(self.provenance).strip().lower()
        if self.trial.independence and claim in ("independent", "unknown"):
            return MEASURED
        return DECLARED if claim == "independent" else UNKNOWN

    @property
    def band(self) -> str:
        """measured, exact, or else what the check used. Read from the verdicts that ran."""
        findings = self.trial.findings
        if isinstance(self.verdict, Verdict | Decision):
            findings, decisive = findings[-1:], True
        else:
            # Verdicts that were only asserted count once they are seen to do the failing.
            broken = (f for mutation in self.mutations for f in mutation.trial.findings)
            decisive = all(f.passed for f in findings) and not all(f.passed for f in broken)
        chosen = [f for f in findings if f.band == LOOSE or (f.band == CHOSEN and not self.exact)]
        if findings and decisive and all(f.band == MEASURED for f in findings):
            return MEASURED
        if chosen:
            return f"a chosen tolerance ({chosen[0].tol})"
        return "exact" if self.exact else "no band"

    @property
    def detectable_errors(self) -> list[DetectableError]:
        """The detectable error of each verdict that had to pass for the check to pass."""
        findings = self.trial.findings
        if isinstance(self.verdict, Verdict | Decision) and not all(f.passed for f in findings):
            # The check went on after a failure, so only what it returned was a condition.
            findings = findings[-1:]
        errors = (error for finding in findings if finding.passed for error in finding.detectable)
        found = [replace(error, check=self.name) for error in errors if error.known]
        return found or [DetectableError(check=self.name)]

    @property
    def detectable(self) -> DetectableError:
        """The smallest error that the check sees: of several verdicts, that of the coarsest."""
        return extremes(self.detectable_errors)[0]

    def __bool__(self) -> bool:
        return self.certifying

    def __repr__(self) -> str:
        lines = [_line(f"{self.kind.upper()} {self.name}", self.outcome, self.trial.detail)]
        for mutation in self.mutations:
            row = _line(f"  - mut: {mutation.describe}", mutation.status, mutation.trial.detail)
            lines.append(f"{row}  ok" if mutation.detected else row)
        if self.kind == "check":
            facts = f"independence: {self.independence}; band: {self.band}"
            lines.append(f"  {facts}; detectable error: {self.detectable}")
        if not self.certifying:
            lines.append(f"  CERTIFYING? NO -- UNCERTIFYING: {self.uncertifying_reason}")
        elif self.mutations:
            lines.append("  CERTIFYING? YES")
        return "\n".join(lines)


class CheckResults(list[CheckResult], Displayable):
    """A list of results that shows itself as their report."""

    @property
    def outcome(self) -> str:
        """PASS if there are checks and all certify."""
        open_only = (r.outcome == INCONCLUSIVE and r.repeatable for r in self if not r.certifying)
        return overall(INCONCLUSIVE if is_open else FAIL for is_open in open_only) if self else FAIL

    @property
    def summary(self) -> str:
        """How many checks certify and how many invariants hold, in words."""
        counts = []
        for kind, state in (("check", "certifying"), ("invariant", "holding")):
            if group := [result for result in self if result.kind == kind]:
                good = sum(result.certifying for result in group)
                counts.append(f"{good} of {len(group)} {kind}{'s' * (len(group) > 1)} {state}")
        return ", ".join(counts) or "there are no checks"

    def __repr__(self) -> str:
        return "\n\n".join([*map(repr, self), f"summary: {self.summary}."])


class Report(str, Displayable):
    """Text, which a notebook shows as a table."""

    results: CheckResults

    def __repr__(self) -> str:
        return str.__str__(self)


def report(results: Iterable[CheckResult] | CheckResult) -> Report:
    """Lay out the results of checks, each with its mutations and its detectable error.

    Parameters
    ----------
    results : CheckResult or iterable of CheckResult
        From `run_check` or `run_all`.

    Returns
    -------
    Report
        Text, which a notebook shows as a table.

    Examples
    --------
    >>> _ = fl.invariant(lambda: sorted([2, 1]) == [1, 2], name="sorts")
    >>> print(fl.report(fl.run_all()))
    INVARIANT sorts  PASS
    <BLANKLINE>
    summary: 1 of 1 invariant holding.
    """
    several = isinstance(results, Iterable) and not isinstance(results, str)
    listed = CheckResults(results if several else [results])  # type: ignore[arg-type, list-item]
    if not all(isinstance(result, CheckResult) for result in listed):
        raise InputError(
            f"fl.report lays out checks, as in fl.report(fl.run_all()); got a "
            f"{type(results).__name__}. For a comparison, call fl.load_comparison(folder).report()."
        )
    text = Report(repr(listed))
    text.results = listed
    return text


def _line(label: str, word: str, detail: str) -> str:
    return f"{label:<54} {word}" + (f"  ({detail})" if detail else "")
