"""The level contract: what a component's own evidence supports, and what would raise that."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fineness_lab.certification.components import LEVELS, Component, LedgerError
from fineness_lab.certification.results import CONTRADICTED, UNKNOWN, CheckResult
from fineness_lab.certification.trial import MEASURED
from fineness_lab.errors import LabError


class Support(NamedTuple):
    level: str
    reason: str
    remedy: str = ""


NO_SUPPORT = Support(
    "L0", "It has no evidence and no inputs.", "Add an independent check with a mutation."
)


def support_of_checks(results: Sequence[CheckResult], scope: str) -> Support:
    """L1 needs an independent certifying check, L2 its measured band, and L3 an invariant that
    holds and a scope. Anything named as evidence that does not pass blocks every level.
    """
    for result in results:
        if not result.passed:
            what = f"{result.kind} {result.name!r}"
            return Support("L0", f"The {what} {result.failure}.", f"Make the {what} pass.")
    checks = [_support_of(result) for result in results if result.kind == "check"]
    only_invariants = NO_SUPPORT._replace(reason="It has only invariants, and no check.")
    best = max(checks, key=lambda support: support.level, default=only_invariants)
    if best.level != "L2":
        return best
    invariants = [result for result in results if result.kind == "invariant"]
    holding = next((result for result in invariants if result.certifying), None)
    if not invariants:
        return best._replace(remedy="Add an invariant" + ("." if scope else " and a scope."))
    if holding is None:
        name, why = invariants[0].name, invariants[0].uncertifying_reason
        reason = f"The invariant {name!r} does not count: {why}."
        return Support("L2", reason, f"Mend the invariant {name!r}.")
    if not scope:
        return Support("L2", f"{best.reason} It has no scope.", "State the scope where it holds.")
    return Support("L3", f"{best.reason} The invariant {holding.name!r} holds.")


def _support_of(result: CheckResult) -> Support:
    check = f"check {result.name!r}"
    if not result.certifying:
        remedy = f"Make the {check} fail under each of its mutations."
        if not result.repeatable:
            remedy = f"Make the {check} repeat under its seed."
        elif not result.mutations:
            remedy = f"Give the {check} a mutation."
        reason = f"The {check} certifies nothing: {result.uncertifying_reason}."
        return Support("L0", reason, remedy)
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
    """What the recipe for the run's kind says of it. Paths start from the ledger's folder."""
    from fineness_lab.engine.lookup import load_record
    from fineness_lab.engine.recipes import trust_in
    from fineness_lab.engine.store import DEFAULT_OUT

    given = Path(component.run).expanduser()
    ref = folder / given if (folder / given).exists() or given.exists() else component.run
    out = folder / Path(component.out or DEFAULT_OUT).expanduser()
    try:
        record = load_record(ref, runs_dir=out / "runs")
        level, reason = trust_in(record)
    except LabError as error:
        raise LedgerError(f"The 'run' of the component {component.name!r}: {error}") from None
    return Support(level, reason, "" if level == LEVELS[-1] else "Raise the run's own level.")
