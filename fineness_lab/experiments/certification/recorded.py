"""Checks, a ledger and mutants as one recorded run, made apart from the caller's registry."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fineness_lab.certification.engine import run_check
from fineness_lab.certification.ledger import Ledger
from fineness_lab.certification.levels import VerifiedLedger
from fineness_lab.certification.loading import (
    IMPORTING,
    find_target,
    is_file_reference,
    load_checks,
)
from fineness_lab.certification.mutants.report import MutantReport
from fineness_lab.certification.mutants.run import mutants
from fineness_lab.certification.registry import REGISTRY
from fineness_lab.certification.results import CheckResults
from fineness_lab.displayable import Displayable
from fineness_lab.engine import journal, store
from fineness_lab.engine.seeds import resolve_seeds
from fineness_lab.engine.workers import run_tasks
from fineness_lab.engine.workers.pool import retire_workers
from fineness_lab.errors import InputError, LabError
from fineness_lab.estimates import Decision, Verdict
from fineness_lab.estimates.verdicts import FAIL, PASS

if TYPE_CHECKING:
    from fineness_lab.engine.record import ReproducibilityRecord


@dataclass(frozen=True, repr=False)
class Certification(Displayable):
    """PASS if every check certifies and the ledger is green. Mutants only advise."""

    checks: CheckResults
    ledger: VerifiedLedger | None = None
    mutants: MutantReport | None = None
    record: "ReproducibilityRecord | None" = None

    @property
    def outcome(self) -> str:
        return FAIL if self.ledger is not None and not self.ledger else self.checks.outcome

    @property
    def headline(self) -> str:
        state = "green" if self.ledger else "red"
        return self.checks.summary + ("." if self.ledger is None else f"; the ledger is {state}.")

    @property
    def metrics(self) -> dict[str, Any]:
        found: dict[str, Any] = {"outcome": self.outcome}
        for result in self.checks:
            found[f"{result.name}/outcome"] = result.outcome
            found[f"{result.name}/certifying"] = result.certifying
            found[f"{result.name}/mutations"] = [m.status for m in result.mutations]
            if isinstance(result.verdict, Verdict):
                found[f"{result.name}/residual"] = result.verdict.difference
            elif isinstance(result.verdict, Decision):
                found[f"{result.name}/estimate"] = result.verdict.estimate
        if self.ledger is not None:
            found |= {f"level/{name}": s.effective for name, s in self.ledger.standings.items()}
        if self.mutants is not None:
            found |= {f"mutants/{word.lower()}": n for word, n in self.mutants.counts.items()}
        return found

    def __bool__(self) -> bool:
        return self.outcome == PASS

    def __repr__(self) -> str:
        parts = (
            repr(part) for part in (self.checks, self.ledger, self.mutants) if part is not None
        )
        return "\n\n".join([f"{self.outcome}: {self.headline}", *parts])


def run_certification(
    checks: str | Path | Sequence[str | Path],
    ledger: str | Path | None = None,
    mutate: str | None = None,
    check: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | Path = store.DEFAULT_OUT,
) -> Certification:
    """Import `checks` (modules, files or notebooks) in a new process, run them, and record it.

    `ledger` is a file to verify. `mutate` names a module or a function, whose generated mutants
    are run against `check`; that may be left out if there is only one.
    """
    from fineness_lab.engine.data import whereabouts
    from fineness_lab.engine.fingerprint import NO_DATA
    from fineness_lab.engine.record import ReproducibilityRecord

    if IMPORTING in os.environ:
        raise InputError("Code that is being imported for its checks cannot run a certification.")
    references = list(checks) if isinstance(checks, list | tuple) else [checks]
    if not references or not all(isinstance(each, str | Path) for each in references):
        raise InputError(f"checks must name modules, files or notebooks; got {checks!r}.")
    if not isinstance(mutate, str | None) or not isinstance(check, str | None):
        raise InputError("mutate and check must be names, since a record has to hold them.")
    root, seeds = store.output_root(out), resolve_seeds(seed)
    store.require_writable(root)
    config: dict[str, Any] = {
        "checks": [_portable(r) if is_file_reference(str(r)) else str(r) for r in references],
        "ledger": _portable(ledger) if ledger else None,
        "mutate": mutate,
        "check": check,
        "seed": seed,
    }
    found = certify_apart(config, Path.cwd(), jobs)
    record = ReproducibilityRecord.capture(
        "certification",
        seeds,
        config,
        NO_DATA,
        found.metrics,
        name=Path(config["checks"][0]).name.removesuffix(".py").removesuffix(".ipynb"),
        details={"folder": whereabouts(Path.cwd(), root)},
    )
    with store.new_run(root) as run:
        run.put("report.txt", f"{found!r}\n".encode())
        record = run.commit(record)
    journal.note("verdict", outcome=found.outcome)
    return replace(found, record=record)


def certify_apart(config: Mapping[str, Any], folder: Path, jobs: int | None) -> Certification:
    """A new process has an empty registry, and reads the code as it is on disk now."""
    (outcome,) = run_tasks(
        _certify, [(dict(config), folder, jobs)], isolation="fresh", module_state=False
    )
    if isinstance(outcome.value, Certification):
        return outcome.value
    raise outcome.value or LabError(f"The checks could not be run: {outcome.error}")


def _certify(_: None, task: tuple[dict[str, Any], Path, int | None]) -> Certification | LabError:
    config, folder, jobs = task
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    seed = config["seed"]
    try:
        ledger = Ledger.load(config["ledger"]) if config["ledger"] else None
        modules = load_checks(config["checks"])
        REGISTRY.require_checks()
        verified = None if ledger is None else ledger.certify(seed=seed)
        done = {} if verified is None else {result.name: result for result in verified.checks}
        results = (done[n] if n in done else run_check(n, seed) for n in list(REGISTRY.checks))
        found = Certification(CheckResults(results), verified)
        if config["mutate"]:
            check = REGISTRY.find_or_only(config["check"])
            # A failing check is a result to record, but it can judge no mutant.
            if any(r.name == check.name and r.passed and r.repeatable for r in found.checks):
                target = find_target(config["mutate"], modules)
                found = replace(found, mutants=mutants(target, check.fn, seed=seed, jobs=jobs))
        return found
    except LabError as error:
        return error
    finally:
        # This process is about to be killed, and must not leave workers of its own behind.
        retire_workers()


def _portable(path: Any) -> str:
    """Relative to the working folder where it lies inside, and never spelling out the home."""
    full = Path(os.path.abspath(Path(path).expanduser()))
    for base, prefix in ((Path.cwd(), ""), (Path.home(), "~/")):
        if full.is_relative_to(base):
            return prefix + full.relative_to(base).as_posix()
    return full.as_posix() if Path(path).is_absolute() else Path(path).as_posix()
