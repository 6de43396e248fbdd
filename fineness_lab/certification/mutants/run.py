"""Generate small changes to a module or a function, and see which of them a check notices."""

from functools import partial
from types import ModuleType
from typing import Literal

import psutil

from fineness_lab.certification.mutants import worker
from fineness_lab.certification.mutants.operators import key_of
from fineness_lab.certification.mutants.report import Mutant, MutantReport
from fineness_lab.certification.mutants.target import target_of
from fineness_lab.certification.mutants.worker import CLEAN, MARKED, Run, Survey
from fineness_lab.certification.registry import Function, Registry, find_check
from fineness_lab.certification.trial import CRASHED, NEVER_REACHED, TIMED_OUT, Trial, time_limit
from fineness_lab.engine.seeds import checked_seed
from fineness_lab.engine.workers import resolve_jobs, run_tasks
from fineness_lab.engine.workers.pool import retire_workers
from fineness_lab.errors import InputError, require_integer
from fineness_lab.estimates.verdicts import PASS

_SPARE_SECONDS = 1.0
# This process's values would undo what a mutant changes as its module loads.
_run_as_on_disk = partial(run_tasks, module_state=False)


def mutants(
    target: Function | ModuleType | str,
    check: Function | str,
    *,
    seed: int = 0,
    limit: int | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    allow_jit: bool = False,
    registry: Registry | None = None,
) -> MutantReport:
    """Change each operator and number of some code in turn, and see which changes a check notices.

    The mutants run in worker processes. The result is advice, and no ledger uses it.

    Parameters
    ----------
    target : callable, module or str
        The function or module to mutate, or a module's name.
    check : callable or str
        A check or its name, or any function of that form. It must pass and repeat.
    seed : int, default 0
        The seed of every run.
    limit : int, optional
        The most mutants to make, spread over the source. By default all.
    timeout : float, optional
        Seconds for each mutant. By default ten times those of the clean run, plus one.
    jobs : int, optional
        The number of workers. By default one a core.
    allow_jit : bool, default False
        Mutate code that uses numba too, although each mutant compiles it again.
    registry : Registry, optional
        Where the check is. By default the shared one.

    Returns
    -------
    MutantReport
        What became of each mutant.

    Examples
    --------
    >>> import calendar
    >>> report = fl.mutants(calendar.isleap, lambda: calendar.isleap(2024), jobs=1)
    >>> report.killed > 0, report.survivors[0].change
    (True, ...)
    """
    spec, jobs = find_check(check, registry, undeclared=True), resolve_jobs(jobs)
    code = target_of(target, spec.fn, allow_jit)
    sites = code.parse()[1]
    count = len(sites) if limit is None else min(require_integer("limit", limit, 1), len(sites))
    numbers = [place * len(sites) // count for place in range(count)]

    run = Run(code, checked_seed(seed))
    marked, clean = _surveys(run, spec.name, jobs)
    run = run._replace(limit=time_limit(clean.trial, timeout, _SPARE_SECONDS))
    reached = [number for number in numbers if key_of(sites[number]) in marked.reached]
    trials = _trials(run, reached, clean, jobs, "warm")

    lines, found = code.source.split("\n"), []
    for number in numbers:
        (line, column), trial = sites[number].place(lines), trials.get(number)
        outcome = (trial.status, trial.detail) if trial else (NEVER_REACHED, "")
        found.append(Mutant(line, column, sites[number].change, lines[line - 1].strip(), *outcome))
    return MutantReport(code.label, spec.name, tuple(found), len(sites) - count)


def _surveys(run: Run, name: str, jobs: int) -> list[Survey]:
    tasks, preload = [MARKED, CLEAN], [worker.__name__]
    outcomes = _run_as_on_disk(worker.survey, tasks, shared=run, jobs=jobs, preload=preload)
    surveys = []
    for outcome in sorted(outcomes, key=lambda outcome: outcome.index):
        if outcome.error:
            raise InputError(f"The check {name!r} cannot run in a worker: {outcome.error}")
        trial = outcome.value.trial
        if trial.outcome != PASS:
            raise InputError(
                f"The check {name!r} does not pass on the unchanged code ({trial.outcome}: "
                f"{trial.detail}), so every mutant would look killed. Make it pass first."
            )
        surveys.append(outcome.value)
    if not surveys[0].trial.repeats(surveys[1].trial):
        raise InputError(
            f"The check {name!r} is not repeatable, so chance would decide which mutants it kills. "
            "Draw from its `rng` argument."
        )
    return surveys


def _trials(
    run: Run, numbers: list[int], clean: Survey, jobs: int, isolation: Literal["warm", "fresh"]
) -> dict[int, Trial]:
    # A mutant can change what no import undoes, such as a library's settings. So the unchanged
    # code runs again at the end, once for each worker.
    controls = [None] * min(jobs, len(numbers)) if isolation == "warm" else []
    trials, tainted = {}, False
    for outcome in _run_as_on_disk(
        worker.try_mutant,
        [*numbers, *controls],
        shared=run,
        jobs=jobs,
        # The worker stops Python code itself. It is killed only if stuck where that cannot reach.
        timeout=(run.limit or 0) + 2 * _SPARE_SECONDS,
        memory_limit_mb=psutil.virtual_memory().total / 1e6 / min(jobs, 4),
        isolation=isolation,
        preload=clean.libraries,
        progress="mutants",
    ):
        ended = TIMED_OUT if outcome.error_kind == "timeout" else CRASHED
        trial = outcome.value or Trial(ended, error=outcome.error)
        if outcome.index < len(numbers):
            trials[numbers[outcome.index]] = trial
        elif not trial.repeats(clean.trial):
            tainted = True
    if not tainted:
        return trials
    retire_workers()
    return _trials(run, numbers, clean, jobs, "fresh")
