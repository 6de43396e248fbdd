"""One worker process, which can be killed without harm to the others."""

import os
import pickle
import re
import sys
import time
from concurrent.futures import BrokenExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

from fineness_lab.engine.workers import child
from fineness_lab.engine.workers.processes import LokyContext, ProcessPoolExecutor

# One thread a fit: results then do not depend on the number of workers.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_WORKER_VARIABLES = _ONE_THREAD | {
    # No window may open, and a kernel's inline backend does not exist out here.
    "MPLBACKEND": "agg",
    # loky would take a large table for a leak, and replace the worker that holds it.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}
_IDLE_SECONDS = 600
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Outcome:
    """How task number `index` ended. `error_kind` is error, timeout, memory or crash."""

    index: int
    value: Any = None
    error: str | None = None
    error_kind: str | None = None
    exit_code: int | None = None


@dataclass(frozen=True, eq=False)
class Job:
    """A pickled (function, shared) pair, and the limits on each of its tasks."""

    payload: bytes
    timeout: float | None = None
    memory_limit_mb: float | None = None
    preload: tuple[str, ...] = ()


class Lane:
    """A loky process: started afresh, never forked, and with no import of the user's script."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._process: Any = None
        self._job: Job | None = None
        self._used = time.monotonic()
        self.cancelled = False

    def start(self, preload: tuple[str, ...] = ()) -> Any:
        if time.monotonic() - self._used > _IDLE_SECONDS / 2 and self._job is None:
            self.kill()
        self._used = time.monotonic()
        if self._executor is None:
            self._executor = ProcessPoolExecutor(
                1,
                context=LokyContext(),
                timeout=_IDLE_SECONDS,
                initializer=child.start,
                initargs=(os.getpid(),),
                env=_WORKER_VARIABLES,
            )
        return self._executor.submit(child.preload, preload)

    def run(self, job: Job, index: int, task: bytes) -> Outcome:
        try:
            if self._job is not job:
                self._load(job)
            future = self._executor.submit(child.run, task)
            if stopped := self._watch(future, job):
                self.kill()
                return Outcome(index, None, *stopped)
            result, error, kind = future.result()
        except BrokenExecutor as broken:
            self.kill()
            found = re.search(r"\((-?\d+)\)\}", str(broken))
            code = int(found[1]) if found else None
            return Outcome(index, None, f"the worker died (exit code {code})", "crash", code)
        return Outcome(index, None if result is None else pickle.loads(result), error, kind)

    def rest(self) -> None:
        """Free the job's data, and keep the process warm."""
        if self._executor is not None:
            with suppress(BrokenExecutor):
                self._executor.submit(child.drop_job)
        self._job, self._used = None, time.monotonic()

    def kill(self) -> None:
        executor, self._executor, self._job = self._executor, None, None
        if executor is not None:
            executor.shutdown(wait=True, kill_workers=True)

    def _load(self, job: Job) -> None:
        environ = dict(os.environ) | _WORKER_VARIABLES
        for last_try in (False, True):
            try:
                self._process = psutil.Process(self.start(job.preload).result())
                arguments = (job.payload, sys.path, os.getcwd(), environ)
                if self._executor.submit(child.load_job, *arguments).result():
                    self._job = job
                    return
            except BrokenExecutor:
                # A warm worker may have been killed while idle, through no fault of this task.
                if last_try:
                    raise
            self.kill()

    def _watch(self, future: Any, job: Job) -> tuple[str, str] | None:
        began = time.monotonic()
        while not wait([future], _POLL_SECONDS).done:
            if self.cancelled:
                return "cancelled", "crash"
            if job.timeout is not None and time.monotonic() - began > job.timeout:
                return f"timeout after {job.timeout:g}s", "timeout"
            if job.memory_limit_mb is not None and self._resident_mb() > job.memory_limit_mb:
                return f"MemoryError: over the limit of {job.memory_limit_mb:g} MB", "memory"
        return None

    def _resident_mb(self) -> float:
        with suppress(psutil.Error):
            return self._process.memory_info().rss / 1e6
        return 0.0
