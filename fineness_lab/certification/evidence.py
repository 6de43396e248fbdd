"""The level contract: what a component's own evidence supports, and what would raise that."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fineness_lab.certification.components import LEVELS, Component, LedgerError
from fineness_lab.certification.detectable import DetectableError
from fineness_lab.certification.results import CONTRADICTED, UNKNOWN, CheckResult
from fineness_lab.certification.trial import MEASURED
from fineness_lab.errors import LabError


class Support(NamedTuple):
    """`failing` says that the evidence speaks against the component, and is not merely lacking."""

    level: str
    reason: str
    remedy: str = ""
    failing: bool = False
    errors: Sequence[DetectableError] = ()


NO_SUPPORT = Support(
    "L0", "It has no evidence and no inputs.", "Add an independent check with a mutation."
)


def support_of_checks(results: Sequence[CheckResult], scope: str) -> Support:
    """L1 needs an independent certifying check, L2 its measured band, and L3 an invariant that
    holds and a scope. Each check covers another fault, so a good one cannot stand in for a bad one.
    """
    checks = [result for result in results if result.kind == "check"]
    invariants = [result for result in results if result.kind == "invariant"]
    errors = [error for check in checks for error in check.detectable_errors]
    errors = [error for error in errors if error.known] or errors
    if bad := [result for result in results if not result.certifying]:
        return Support("L0", *_fault_of(min(bad, key=lambda r: r.passed)), True, errors)
    only_invariants = NO_SUPPORT._replace(reason="It has only invariants, and no check.")
    best = max(map(_support_of, checks), key=lambda s: s.level, default=only_invariants)
    if best.level == "L2":
        if not invariants:
            best = best._replace(remedy="Add an invariant" + ("." if scope else " and a scope."))
        elif not scope:
            best = Support(
                "L2", f"{best.reason} It has no scope.", "State the scope where it holds."
            )
        else:
            best = Support("L3", f"{best.reason} The invariant {invariants[0].name!r} holds.")
    return best._replace(errors=errors)


def _fault_of(result: CheckResult) -> tuple[str, str]:
    what = f"{result.kind} {result.name!r}"
    if not result.passed:
        return f"The {what} {result.failure}.", f"Make the {what} pass."
    remedy = f"Make the {what} fail under each of its mutations."
    if not result.repeatable:
        remedy = f"Make the {what} repeat under its seed."
    elif result.discarded:
        remedy = f"Make the {what} assert or return that."
    elif not result.mutations:
        remedy = f"Give the {what} a mutation."
    return f"The {what} certifies nothing: {result.uncertifying_reason}.", remedy


def _support_of(result: CheckResult) -> Support:
    check = f"check {result.name!r}"
    if result.independence == CONTRADICTED:
        shared = next(found for found in result.trial.independence if not found)
        reason = f"The {check} was measured not to be independent: {shared}."
        return Support("L0", reason, f"Give the {check} a reference that shares no code.")
    if result.independence == UNKNOWN:
        return Support(
            "L0",
            f"The {check} is not known to be independent: its provenance is {result.provenance!r}.",
            f'Call assert_independent in the {check}, or declare provenance="independent".',
        )
    how = "measured" if result.independence == MEASURED else "only declared"
    certifies = f"The {check} certifies (independence {how})"
    if result.band not in (MEASURED, "exact"):
        remedy = f'Make the {check} return a verdict with a band such as "4se"'
        remedy += "." if result.exact else ", or mark it exact=True if it has no noise."
        return Support("L1", f"{certifies}, but it ran with {result.band}.", remedy)
    band = "a measured band" if result.band == MEASURED else "an exact comparison"
    return Support("L2", f"{certifies} with {band}.")


def support_of_run(component: Component, folder: Path) -> Support:
    """What the run's own checks say of it. Paths start from the ledger's folder."""
    from fineness_lab.engine.experiment import trust_in
    from fineness_lab.engine.lookup import load_record
    from fineness_lab.engine.project import DEFAULT_OUT, project_folder

    given = Path(component.run).expanduser()
    ref = folder / given if (folder / given).exists() or given.exists() else component.run
    out = folder / Path(component.out or DEFAULT_OUT).expanduser()
    if component.out in (None, "", DEFAULT_OUT):
        out = project_folder(folder) / DEFAULT_OUT
    try:
        record = load_record(ref, out=out.resolve())
        level, reason, outdated, has_checks = trust_in(record, ref)
    except LabError as error:
        raise LedgerError(f"The 'run' of the component {component.name!r}: {error}") from None
    # L0 is a failure only for a kind of run that has checks of its own.
    failing = outdated or (level == LEVELS[0] and has_checks)
    remedy = "" if level == LEVELS[-1] else "Raise the run's own level."
    return Support(level, reason, remedy, failing, [DetectableError()])
