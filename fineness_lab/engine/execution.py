"""Run any experiment: reuse what is cached, compute the rest, and record the run."""

import os
import pickle
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fineness_lab.engine.cache import Cache
from fineness_lab.engine.data import FORM_FILE
from fineness_lab.engine.experiment import Assembly, Experiment, Output, Task
from fineness_lab.engine.files import digest
from fineness_lab.engine.fingerprint import DataFingerprint
from fineness_lab.engine.inputs import Watcher, file_version
from fineness_lab.engine.objects import is_user_defined
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.seeds import seeded
from fineness_lab.engine.sources import inputs_of, sources_now, sources_of
from fineness_lab.engine.store import commit, require_writable
from fineness_lab.engine.workers import run_tasks
from fineness_lab.progress import Interrupted, interruptible

R = TypeVar("R")


@dataclass(frozen=True)
class Resources:
    """Where tasks run, which changes no result. `cluster` is a Dask client or address."""

    jobs: int | None = None
    cluster: Any = None


LOCAL = Resources()


@interruptible()
def run_experiment(
    experiment: Experiment[Any, R],
    root: Path | None,
    resources: Resources = LOCAL,
    *,
    force: bool = False,
    keep_data: bool = True,
) -> tuple[R, ReproducibilityRecord]:
    """The result and its record, which is stored under `root` unless that is None."""
    data = experiment.data
    if root is None:
        assembly = experiment.assemble(compute(experiment, resources))
        return assembly.result, record_of(experiment, assembly, data.fingerprint)
    require_writable(root)
    imported, data_version = sources_now(), data.path and file_version(data.path)
    cache = Cache(root, experiment.kind) if experiment.cached else None
    with ThreadPoolExecutor(1) as thread:
        kept = thread.submit(data.located, root, keep_data)
        outputs = compute(experiment, resources, cache, force)
    assembly = experiment.assemble(outputs)
    read = {path for output in outputs.values() for path in output.inputs.get("files", ())}
    runs_code = any(output.inputs for output in outputs.values())
    files = dict(assembly.files)
    if runs_code and not data.form.is_plain:
        files[FORM_FILE] = pickle.dumps(data.form if keep_data else data.form.without_values())
    sources = sources_of(imported if experiment.module_state else {}, read, root)
    sources += inputs_of(root, data.path) if experiment.module_state else []
    details = {"sources": sources, "data_version": data_version}
    record = record_of(experiment, assembly, kept.result(), details)
    return assembly.result, commit(root, record, files, assembly.notebooks)


def record_of(
    experiment: Experiment[Any, R],
    assembly: Assembly[R],
    data: DataFingerprint,
    details: Mapping[str, Any] | None = None,
) -> ReproducibilityRecord:
    return ReproducibilityRecord.capture(
        experiment.kind,
        experiment.seeds,
        experiment.config.to_dict(),
        data,
        assembly.metrics,
        name=experiment.name,
        details={**assembly.details, **(details or {})},
    )


def compute(
    experiment: Experiment[Any, Any],
    resources: Resources = LOCAL,
    cache: Cache | None = None,
    force: bool = False,
) -> dict[Any, Output]:
    """Each task's output, by its id. Each is cached as it ends, so a killed run resumes."""
    outputs: dict[Any, Output] = {}
    unchanged: dict[str | None, bool] = {}

    def run(pending: list[Task]) -> None:
        kept = len(outputs.keys() - {task.id for task in pending})
        total = kept + len(pending)
        try:
            with closing(_run(experiment, pending, resources, kept)) as finished:
                for task, output in finished:
                    stored = cache and not output.failure and cache.put(task, output)
                    outputs[task.id], kept = stored or output, kept + bool(stored)
        except KeyboardInterrupt:
            news = f"{kept:,} of {total:,} kept. Run it again to go on." if cache else "None kept."
            raise Interrupted(f"Interrupted. {experiment.label or 'Tasks'}: {news}") from None

    tasks, order = _completed(experiment, experiment.tasks()), []
    while tasks:
        for task in tasks if not force else ():
            if cache and unchanged.get(task.code, True) and (stored := cache.get(task)):
                outputs[task.id] = stored
        # No key can hold all that the user's code depends on. So one of its stored outputs is made
        # anew, and the others stand only if that one comes out the same.
        samples = {t.code: t for t in tasks if t.id in outputs and t.code not in (None, *unchanged)}
        before = {code: outputs.pop(task.id) for code, task in samples.items()}
        run([task for task in tasks if task.id not in outputs])
        unchanged |= {code: _same(before[code], outputs[task.id]) for code, task in samples.items()}
        run(
            [
                task
                for task in tasks
                if outputs[task.id].reused and not unchanged.get(task.code, True)
            ]
        )
        order += [task.id for task in tasks]
        outputs = {task_id: outputs[task_id] for task_id in order}
        tasks = _completed(experiment, experiment.next_tasks(outputs))
    return outputs


def _completed(experiment: Experiment[Any, Any], tasks: Sequence[Task]) -> list[Task]:
    """The tasks with their defaults filled in."""
    code = experiment.kind if is_user_defined(type(experiment)) else None
    whole = None
    if experiment.cached and any(task.depends_on is None for task in tasks):
        whole = digest([experiment.config.to_dict(), experiment.seeds, experiment.data.identity])
    return [
        replace(task, depends_on=task.depends_on or [whole, repr(task.id)], code=task.code or code)
        for task in tasks
    ]


def _same(old: Output, new: Output) -> bool:
    """Facts may hold timings, so they count only where there are no arrays."""
    if new.failure or old.arrays.keys() != new.arrays.keys():
        return False
    if not old.arrays:
        return digest(old.facts) == digest(new.facts)
    return all(np.array_equal(array, new.arrays[name]) for name, array in old.arrays.items())


def _run(
    experiment: Experiment[Any, Any], tasks: list[Task], resources: Resources, kept: int
) -> Generator[tuple[Task, Output], None, None]:
    if not tasks:
        return
    isolation, (timeout, memory_limit_mb) = experiment.isolation, experiment.limits
    if isolation == "caller":
        yield from ((task, experiment.worker()(task.id)) for task in tasks)
        return
    # Threads share the global generators, so code that draws from those must run in a process.
    seeds = None if isolation == "threads" else experiment.seeds
    outcomes = run_tasks(
        _run_one,
        [(task.id, task.code is not None) for task in tasks],
        shared=(experiment.worker(), seeds, Watcher()),
        jobs=resources.jobs,
        cluster=resources.cluster,
        timeout=timeout,
        memory_limit_mb=memory_limit_mb,
        isolation=isolation,
        preload=[__name__, *experiment.preload],
        progress=experiment.label,
        kept=kept,
        module_state=experiment.module_state,
    )
    with closing(outcomes):
        for outcome in outcomes:
            # A path in a message would put the user's name into the record.
            error = outcome.error and outcome.error.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")
            failure: dict[str, Any] = {"error": error, "error_kind": outcome.error_kind}
            if outcome.error_kind == "crash":
                failure["worker_exit_code"] = outcome.exit_code
            yield tasks[outcome.index], outcome.value or Output(failure)


def _run_one(
    shared: tuple[Callable[[Any], Output], Mapping[str, int | None] | None, Watcher],
    task: tuple[Any, bool],
) -> Output:
    (work, seeds, watcher), (task_id, runs_users_code) = shared, task
    if seeds is None:
        return work(task_id)
    with seeded(seeds):
        if not runs_users_code:
            return work(task_id)
        with watcher.watching():
            output = work(task_id)
    return replace(output, inputs=watcher.inputs())
