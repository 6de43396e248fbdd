"""Run tasks side by side. A task that fails becomes an outcome, and the others go on."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager, suppress
from typing import Any, Literal

import cloudpickle

from fineness_lab.engine.workers.lane import Job, Lane, Outcome
from fineness_lab.engine.workers.processes import cpu_count
from fineness_lab.engine.workers.progress import progress_bar
from fineness_lab.errors import InputError, require_integer, require_number

_idle: list[Lane] = []
_idle_lock = threading.Lock()


def resolve_jobs(jobs: int | None) -> int:
    """None or -1 means one worker for each core."""
    return cpu_count() if jobs in (None, -1) else require_integer("jobs", jobs, 1)


def warm_up(jobs: int | None, preload: Sequence[str] = ()) -> None:
    """Start workers and their imports now, while the caller still has other things to do."""
    with borrowed_lanes(resolve_jobs(jobs)) as lanes:
        for lane in lanes:
            with suppress(BrokenExecutor):
                lane.start(tuple(preload))


def retire_workers() -> None:
    """End the warm workers, after tasks that may have changed them for good."""
    with borrowed_lanes(len(_idle)) as lanes:
        for lane in lanes:
            lane.kill()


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
) -> Generator[Outcome, None, None]:
    """Yield the outcome of `function(shared, task)` for each task, as each one ends.

    Tasks start in order. `shared` travels once to each worker. `timeout` counts a task's own
    seconds, not start-up or the imports named in `preload`. `cluster` is a Dask client or address.
    Workers stay warm between calls; "fresh" gives each task a new process, and "threads" stays in
    this one, for trusted code that releases the GIL and needs no limit.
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
        job = Job(_pickled((function, shared)), timeout, memory_limit_mb, tuple(preload))
        pickled = [_pickled(task) for task in tasks]
        if cluster is None:
            outcomes = _in_lanes(job, pickled, count, isolation == "fresh")
        else:
            from fineness_lab.engine.workers.cluster import on_cluster

            outcomes = on_cluster(cluster, _in_lanes, job, pickled)
    try:
        with progress_bar(progress, len(tasks)) as advance:
            for outcome in outcomes:
                advance()
                yield outcome
    finally:
        outcomes.close()


@contextmanager
def borrowed_lanes(count: int) -> Iterator[list[Lane]]:
    with _idle_lock:
        lanes = [_idle.pop() if _idle else Lane() for _ in range(count)]
    try:
        yield lanes
    finally:
        with _idle_lock:
            _idle.extend(reversed(lanes))


def _pickled(value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise InputError(f"This cannot be sent to a worker process: {error}") from error


def _in_lanes(
    job: Job, tasks: list[bytes], count: int = 1, fresh: bool = False
) -> Generator[Outcome, None, None]:
    free: queue.SimpleQueue[Lane] = queue.SimpleQueue()

    def run(index: int) -> Outcome:
        lane = free.get()
        try:
            return lane.run(job, index, tasks[index])
        finally:
            if fresh:
                lane.kill()
            free.put(lane)

    with borrowed_lanes(0 if fresh else count) as warm:
        lanes = warm or [Lane() for _ in range(min(len(tasks), max(count, cpu_count())))]
        for lane in lanes:
            lane.cancelled = False
            free.put(lane)
        threads = ThreadPoolExecutor(count)
        try:
            if fresh:
                # They start together even if they run in turn, and none is timed beside a start.
                wait([lane.start(job.preload) for lane in lanes])
            for future in as_completed([threads.submit(run, i) for i in range(len(tasks))]):
                yield future.result()
        finally:
            for lane in lanes:
                lane.cancelled = True
            threads.shutdown(cancel_futures=True)
            for lane in lanes:
                lane.kill() if fresh else lane.rest()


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
