"""Checks, a ledger and mutants as one recorded run, made apart from the caller's registry."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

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
from fineness_lab.engine.config import Config
from fineness_lab.engine.data import RunData, no_data
from fineness_lab.engine.execution import run_experiment
from fineness_lab.engine.experiment import Assembly, Experiment, Output, Task
from fineness_lab.engine.overlay import overlaid
from fineness_lab.engine.places import places, portable, whereabouts
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.seeds import resolve_seeds
from fineness_lab.engine.workers.pool import retire_workers
from fineness_lab.errors import InputError, LabError
from fineness_lab.estimates import Decision, Verdict
from fineness_lab.estimates.verdicts import FAIL, PASS


@dataclass(frozen=True, repr=False)
class Certification(Displayable):
    """A recorded run of checks. It is PASS if every check certifies and the ledger is green.

    Attributes
    ----------
    checks : CheckResults
        Each check, with its mutations.
    ledger : VerifiedLedger, optional
        The ledger, if one was named.
    mutants : MutantReport, optional
        Generated mutants, which only advise.
    record : ReproducibilityRecord
        The run's record.
    """

    checks: CheckResults
    ledger: VerifiedLedger | None = None
    mutants: MutantReport | None = None
    record: ReproducibilityRecord | None = None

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
    """Import checks in a new process, run them against their mutations, and record the run.

    Parameters
    ----------
    checks : str, Path or list of them
        Modules, files or notebooks that define checks.
    ledger : str or Path, optional
        A ledger file to verify.
    mutate : str, optional
        A module or a function whose generated mutants are run against `check`.
    check : str, optional
        The check for the mutants, if there are several.
    seed : int
        The seed of every run.
    jobs : int, optional
        Worker processes for the mutants; by default one a core.
    out : str or Path
        The output folder.

    Returns
    -------
    Certification

    Examples
    --------
    >>> fl.run_certification("fineness_lab.certification.example").outcome
    'PASS'
    """
    if IMPORTING in os.environ:
        raise InputError("Code that is being imported for its checks cannot run a certification.")
    references = list(checks) if isinstance(checks, list | tuple) else [checks]
    if not references or not all(isinstance(each, str | Path) for each in references):
        raise InputError(f"checks must name modules, files or notebooks; got {checks!r}.")
    if not isinstance(mutate, str | None) or not isinstance(check, str | None):
        raise InputError("mutate and check must be names, since a record has to hold them.")
    root = store.output_root(out)
    names = [portable(str(r)) if is_file_reference(str(r)) else str(r) for r in references]
    config = CertificationConfig(names, portable(ledger) if ledger else None, mutate, check, seed)
    found, record = run_experiment(CertificationExperiment(config, Path.cwd(), jobs, root), root)
    journal.note("verdict", outcome=found.outcome)
    return replace(found, record=record)


@dataclass(frozen=True)
class CertificationConfig(Config):
    checks: list[str]
    ledger: str | None
    mutate: str | None
    check: str | None
    seed: int


class CertificationExperiment(Experiment[CertificationConfig, Certification]):
    """One task in a new process, with an empty registry and the code as it is on disk."""

    kind, config_type, label, cached = "certification", CertificationConfig, None, False
    module_state, isolation = False, "fresh"

    def __init__(
        self,
        config: CertificationConfig,
        folder: Path,
        jobs: int | None = None,
        root: Path | None = None,
    ) -> None:
        name = Path(config.checks[0]).name.removesuffix(".py").removesuffix(".ipynb")
        super().__init__(config, no_data(), resolve_seeds(config.seed), name)
        self.folder, self.jobs, self.root = folder, jobs, root

    def tasks(self) -> list[Task]:
        return [Task("checks", code="checks")]

    def worker(self) -> Callable[[str], Output]:
        return partial(_run_checks, self.config, self.folder, self.jobs)

    def assemble(self, outputs: Mapping[str, Output]) -> Assembly[Certification]:
        if not isinstance(found := outputs["checks"].value, Certification):
            raise found or LabError(f"The checks could not be run: {outputs['checks'].failure}")
        details = {"folder": whereabouts(self.folder, self.root)} if self.root else {}
        return Assembly(found, found.metrics, details, {"report.txt": f"{found!r}\n".encode()})

    @classmethod
    def restore(cls, record: ReproducibilityRecord, data: RunData) -> "CertificationExperiment":
        """With today's checks, from the first place that may be the project and has them."""
        config = CertificationConfig.from_dict(record.config)
        folders = [*places(record.details.get("folder") or {}, record.root), Path()]
        folders = list(map(overlaid, folders))
        first = config.checks[0]
        names = (first, f"{first}.py", first.partition(".")[0])
        holding = (folder for folder in folders if any((folder / name).exists() for name in names))
        return cls(config, next(holding, next(filter(Path.is_dir, folders))).resolve())


def _run_checks(config: CertificationConfig, folder: Path, jobs: int | None, task: str) -> Output:
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    seed = config.seed
    try:
        ledger = Ledger.load(config.ledger) if config.ledger else None
        modules = load_checks(config.checks)
        REGISTRY.require_checks()
        verified = None if ledger is None else ledger.certify(seed=seed)
        done = {} if verified is None else {result.name: result for result in verified.checks}
        results = (done[n] if n in done else run_check(n, seed) for n in list(REGISTRY.checks))
        found = Certification(CheckResults(results), verified)
        if config.mutate:
            check = REGISTRY.find_or_only(config.check)
            # A failing check is a result to record, but it can judge no mutant.
            if any(r.name == check.name and r.passed and r.repeatable for r in found.checks):
                target = find_target(config.mutate, modules)
                found = replace(found, mutants=mutants(target, check.fn, seed=seed, jobs=jobs))
        return Output(value=found)
    except LabError as error:
        return Output(value=error)
    finally:
        # This process is about to be killed, and must not leave workers of its own behind.
        retire_workers()
