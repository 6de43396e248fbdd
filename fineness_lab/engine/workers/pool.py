"""Run tasks side by side. A task that fails becomes an outcome, and the others go on."""

import atexit
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, Literal

from fineness_lab.engine.workers import state
from fineness_lab.engine.workers.payload import pack
from fineness_lab.engine.workers.worker import Job, Outcome, Worker
from fineness_lab.errors import require_integer, require_number
from fineness_lab.progress import bar

_idle: list[Worker] = []
_idle_lock = threading.Lock()


def resolve_jobs(jobs: int | None) -> int:
    """None or -1 means one worker for each core."""
    if jobs not in (None, -1):
        return require_integer("jobs", jobs, 1)
    # joblib knows a container's share of the cores. It loads numpy, so it is imported late.
    from joblib import cpu_count

    return cpu_count()


def warm_up(jobs: int | None, preload: Sequence[str] = ()) -> None:
    """Start workers and their imports now, while the caller still has other things to do."""
    with _borrowed(resolve_jobs(jobs)) as workers:
        for worker in workers:
            worker.start(tuple(preload))


@atexit.register
def retire_workers() -> None:
    """End the warm workers, after tasks that may have changed them for good."""
    with _borrowed(len(_idle)) as workers:
        for worker in workers:
            worker.retire()


def run_tasks(
    function: Callable[[Any, Any], Any],
    tasks: Sequence[Any],
    *,
    shared: Any = None,
    jobs: int | None = None,
    timeout: float | None = None,
    memory_limit_mb: float | None = None,
    cluster: Any = None,
    isolation: Literal["warm", "fresh", "threads"] = "warm",
    preload: Sequence[str] = (),
    progress: str | None = None,
    module_state: bool = True,
    done: int = 0,
) -> Generator[Outcome, None, None]:
    """Yield the outcome of `function(shared, task)` for each task, as each one ends.

    Tasks start in order. `shared` travels once to each worker. `timeout` counts a task's own
    seconds, not start-up or the imports named in `preload`. `cluster` is a Dask client or address.
    Workers stay warm between calls; "fresh" gives each task a new process, and "threads" stays in
    this one, for trusted code that releases the GIL and needs no limit.

    Each call imports the user's modules anew, and gives their variables the values that they have
    here. With `module_state=False`, or once its file was edited, a module is as it is on disk.
    """
    for what, limit in (("timeout", timeout), ("memory_limit_mb", memory_limit_mb)):
        if limit is not None:
            require_number(what, limit, 1e-3)
    count = min(resolve_jobs(jobs), len(tasks))
    if not tasks:
        return
    if isolation == "threads" and cluster is None and timeout is None and memory_limit_mb is None:
        outcomes = _in_threads(function, shared, tasks, count)
    else:
        pickled = [pack(task).pickled for task in tasks]
        payload = pack((function, shared), mapped=cluster is None)
        modules = state.snapshot() if module_state else {}
        limits = (timeout, memory_limit_mb)
        job = Job(payload, modules, cache(state.large_variable), *limits, tuple(preload))
        if cluster is None:
            outcomes = _in_workers(job, pickled, count, isolation == "fresh")
        else:
            from fineness_lab.engine.workers.cluster import on_cluster

            outcomes = on_cluster(cluster, _in_workers, job, pickled)
    with closing(outcomes):
        yield from _with_progress(outcomes, progress, len(tasks), done) if progress else outcomes


def _with_progress(
    outcomes: Iterator[Outcome], label: str, count: int, before: int
) -> Iterator[Outcome]:
    """A bar for a person who is watching, which counts on from those done `before`."""
    # Imported late, so that workers can be started before numpy has loaded.
    from fineness_lab.engine import journal

    total = before + count
    with bar(journal.JOURNAL not in os.environ, desc=label, total=total, initial=before) as shown:
        for done, outcome in enumerate(outcomes, before + 1):
            journal.note("progress", label=label, done=done, total=total)
            shown.update()
            yield outcome


@contextmanager
def _borrowed(count: int) -> Iterator[list[Worker]]:
    with _idle_lock:
        workers = [_idle.pop() if _idle else Worker() for _ in range(count)]
    try:
        yield workers
    finally:
        with _idle_lock:
            _idle.extend(reversed(workers))


def _in_workers(
    job: Job, tasks: list[bytes], count: int = 1, fresh: bool = False
) -> Generator[Outcome, None, None]:
    free: queue.SimpleQueue[Worker] = queue.SimpleQueue()

    def run(index: int) -> Outcome:
        worker = free.get()
        try:
            return worker.run(job, index, tasks[index])
        finally:
            if fresh:
                worker.retire()
            free.put(worker)

    with _borrowed(0 if fresh else count) as warm:
        workers = warm or [Worker() for _ in range(min(len(tasks), max(count, resolve_jobs(None))))]
        for worker in workers:
            worker.cancelled = False
            free.put(worker)
        threads = ThreadPoolExecutor(count)
        try:
            if fresh:
                # They start together even if they run in turn, and none is timed beside a start.
                for worker in workers:
                    worker.start(job.preload)
                for worker in workers:
                    worker.prepare(job)
            for future in as_completed([threads.submit(run, i) for i in range(len(tasks))]):
                yield future.result()
        finally:
            for worker in workers:
                worker.cancelled = True
            threads.shutdown(cancel_futures=True)
            for worker in workers:
                worker.retire() if fresh else worker.rest()
            if job.payload.file is not None:
                job.payload.file.close()


def _in_threads(
    function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any], count: int
) -> Generator[Outcome, None, None]:
    def run(index: int) -> Outcome:
        try:
            return Outcome(index, function(shared, tasks[index]))
        except Exception as error:
            return Outcome(index, None, f"{type(error).__name__}: {error}", "error")

    threads = ThreadPoolExecutor(count)
    try:
        for future in as_completed([threads.submit(run, i) for i in range(len(tasks))]):
            yield future.result()
    finally:
        threads.shutdown(cancel_futures=True)
