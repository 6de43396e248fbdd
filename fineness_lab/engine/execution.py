"""Run any experiment: reuse what is cached, compute the rest, and record the run."""

import os
import pickle
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from fineness_lab.engine import journal, packages
from fineness_lab.engine.cache import Cache
from fineness_lab.engine.data import FORM_FILE
from fineness_lab.engine.experiment import Assembly, Experiment, Output, Task
from fineness_lab.engine.files import digest
from fineness_lab.engine.fingerprint import DataFingerprint
from fineness_lab.engine.imports import ImportLog, merged
from fineness_lab.engine.inputs import Watcher, file_version
from fineness_lab.engine.objects import is_user_defined
from fineness_lab.engine.provenance import git_state, provenance_of, worth_keeping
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
    if root is None:
        assembly = experiment.assemble(compute(experiment, resources))
        return assembly.result, record_of(experiment, assembly, experiment.data.fingerprint)
    with Recording(experiment, root, keep_data) as recording:
        cache = Cache(root, experiment.kind, experiment.module_state) if experiment.cached else None
        outputs = compute(experiment, resources, cache, force)
    assembly = experiment.assemble(outputs)
    return assembly.result, recording.commit(outputs, assembly)


class Recording(ThreadPoolExecutor):
    """Notes a run's code as it starts, and keeps its data and asks git while the tasks run."""

    def __init__(
        self, experiment: Experiment[Any, Any], root: Path, keep_data: bool = True
    ) -> None:
        super().__init__(2)
        require_writable(root)
        self._experiment, self._root, self._keep_data = experiment, root, keep_data
        self._data = data = experiment.data
        self._git = self.submit(git_state, root)
        self._sources = sources_now() if experiment.module_state else {}
        self._data_version = data.path and file_version(data.path)
        self._imports = ImportLog(with_modules=experiment.module_state)
        self._imports.note_modules()
        self._located = self.submit(data.located, root, keep_data)
        self.submit(packages.installed)  # the first look at them is the slow one

    def commit(
        self, outputs: Mapping[Any, Output], assembly: Assembly[Any]
    ) -> ReproducibilityRecord:
        experiment, root, data = self._experiment, self._root, self._experiment.data
        read = {path for output in outputs.values() for path in output.inputs.get("files", ())}
        files = dict(assembly.files)
        if any(output.inputs for output in outputs.values()) and not data.form.is_plain:
            form = data.form if self._keep_data else data.form.without_values()
            files[FORM_FILE] = pickle.dumps(form)
        sources = sources_of(self._sources, read, root)
        sources += inputs_of(root, data.path) if experiment.module_state else []
        reused, fresh = (
            [o.imports for o in outputs.values() if o.reused is r] for r in (True, False)
        )
        imports = merged([*reused, *fresh])
        imports = merged(
            [*reused, worth_keeping(self._imports.now(), imports, files, root), *fresh]
        )
        details = {
            "sources": sources,
            "data_version": self._data_version,
            "provenance": provenance_of(root, imports, self._git.result()),
        }
        # A notebook declares its data only as it runs.
        located = self._located.result() if data is self._data else data.fingerprint
        record = record_of(experiment, assembly, located, details)
        record = replace(record, environment=record.environment | imports["distributions"])
        return commit(root, record, files, assembly.notebooks)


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
    kept: set[Any] = set()

    def run(pending: list[Task], where: Resources = resources) -> None:
        done = len(outputs.keys() - {task.id for task in pending})
        try:
            with closing(_run(experiment, pending, where, done, len(kept))) as finished:
                for task, output in finished:
                    stored = cache and not output.failure and cache.put(task, output)
                    outputs[task.id] = stored or output
                    kept.update([task.id] if stored else ())
        except KeyboardInterrupt:
            news = f"{len(kept):,} of {done + len(pending):,} kept. Run it again to go on."
            news = news if cache else "none kept."
            raise Interrupted(f"Interrupted. {experiment.label or 'Tasks'}: {news}") from None

    tasks, order = _completed(experiment, experiment.tasks()), []
    while tasks:
        for task in tasks if not force else ():
            if cache and unchanged.get(task.code, True) and (stored := cache.get(task)):
                outputs[task.id] = stored
                kept.add(task.id)
        narrower = experiment.narrower_codes(outputs)
        tasks = [replace(task, code=narrower.get(task.id, task.code)) for task in tasks]
        # No key can hold all that the user's code depends on. So one of its stored outputs is made
        # anew, and the others stand only if that one comes out the same.
        samples = {t.code: t for t in tasks if t.id in outputs and t.code not in (None, *unchanged)}
        before = {code: outputs.pop(task.id) for code, task in samples.items()}
        run([task for task in tasks if task.id not in outputs])
        for code, task in samples.items():
            now = outputs[task.id]
            unchanged[code] = not now.failure and experiment.same(before[code], now)
        run(
            [
                task
                for task in tasks
                if outputs[task.id].reused and not unchanged.get(task.code, True)
            ]
        )
        disturbed = experiment.disturbed(outputs)
        run([task for task in tasks if task.id in disturbed], Resources(jobs=1))
        order += [task.id for task in tasks]
        outputs = {task_id: outputs[task_id] for task_id in order}
        tasks = _completed(experiment, experiment.next_tasks(outputs))
    # Where this is a notebook's kernel, what the workers used belongs to the notebook too.
    if journal.JOURNAL in os.environ:
        files = {path for output in outputs.values() for path in output.inputs.get("files", ())}
        imports = merged(output.imports for output in outputs.values())
        journal.note("used", imports=imports, inputs={"files": sorted(files)})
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


def _run(
    experiment: Experiment[Any, Any], tasks: list[Task], resources: Resources, done: int, kept: int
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
        shared=(experiment.worker(), seeds, Watcher(), ImportLog()),
        jobs=resources.jobs,
        cluster=resources.cluster,
        timeout=timeout,
        memory_limit_mb=memory_limit_mb,
        isolation=isolation,
        preload=[__name__, *experiment.preload],
        progress=experiment.label and experiment.label + f", {kept:,} kept" * bool(kept),
        done=done,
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
    shared: tuple[Callable[[Any], Output], Mapping[str, int | None] | None, Watcher, ImportLog],
    task: tuple[Any, bool],
) -> Output:
    (work, seeds, watcher, log), (task_id, runs_users_code) = shared, task
    if seeds is None:
        return work(task_id)
    with seeded(seeds), watcher.watching() if runs_users_code else nullcontext():
        output = work(task_id)
    if output.imports:
        return output
    if not runs_users_code:
        return replace(output, imports={"distributions": log.now()["distributions"]})
    return replace(output, inputs=watcher.inputs(), imports=log.now())
