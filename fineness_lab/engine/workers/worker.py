"""One worker process, which can be killed without harm to the others."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.reduction import ForkingPickler, send_handle
from typing import Any

import psutil

from fineness_lab.engine.workers import child, state
from fineness_lab.engine.workers.payload import Payload
from fineness_lab.engine.workers.processes import descendants, kill_tree

# One thread a fit: results then do not depend on the number of workers.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# No window may open, and a kernel's inline backend does not exist out here.
_WORKER_VARIABLES = ONE_THREAD | {"MPLBACKEND": "agg"}
_PROGRAM = (
    f"import sys; sys.path[:] = sys.argv[2:]; import {child.__name__} as c; c.main(sys.argv[1])"
)
_POLL_SECONDS = 0.05
_EXIT_SECONDS = 3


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
    """A pickled (function, shared) pair, the user's modules, and the limits on each task."""

    payload: Payload
    modules: dict[str, state.Module]
    large_variable: Callable[[state.Request], list[state.Variable]]
    timeout: float | None = None
    memory_limit_mb: float | None = None
    preload: tuple[str, ...] = ()
    extra_path: tuple[str, ...] = ()


class _Stopped(Exception):
    """The worker must be killed. The arguments are the outcome's error and its kind."""


class _Unfit(Exception):
    """The worker is warm, but this job needs a new one."""


class Worker:
    """A new Python process. It is never a fork, and never imports the user's script."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._job: Job | None = None
        self.cancelled = False
        _workers.add(self)

    def start(self, preload: tuple[str, ...] = ()) -> None:
        """Start the process and its imports, and do not wait for them."""
        if self._process is not None and self._process.poll() is not None:
            self.kill()
        if self._process is None:
            self._connection, theirs = multiprocessing.Pipe()
            with theirs:
                if sys.platform == "win32":
                    channel, inherited = ForkingPickler.dumps(theirs).hex(), []
                else:
                    channel, inherited = str(theirs.fileno()), [theirs.fileno()]
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, channel, *map(str, sys.path)],
                    # Nothing is written to it. The worker's watchdog waits for it to close.
                    stdin=subprocess.PIPE,
                    env=os.environ | _WORKER_VARIABLES,
                    pass_fds=inherited,
                    start_new_session=True,
                )
        if preload:
            self._tell("preload", preload)

    def prepare(self, job: Job) -> None:
        """Wait until the process is ready for the job's tasks. A task reports what goes wrong."""
        try:
            self._load(job)
        except (_Unfit, EOFError, OSError):
            self.kill()

    def run(self, job: Job, index: int, task: bytes) -> Outcome:
        was_warm = self._process is not None
        try:
            if self._job is not job:
                self._load(job)
            self._tell("run", task)
            result, failure = self._answer(job, limited=True)
        except _Stopped as stopped:
            self.kill()
            return Outcome(index, None, *stopped.args)
        except (_Unfit, EOFError, OSError) as error:
            # A warm worker may have been killed while idle, through no fault of this task.
            again = isinstance(error, _Unfit) or (was_warm and self._job is not job)
            if self._process is None:
                raise
            code = self.kill(patient=not again)
            if again:
                return self.run(job, index, task)
            return Outcome(index, None, f"the worker died (exit code {code})", "crash", code)
        if failure:
            return Outcome(index, None, *failure)
        try:
            return Outcome(index, pickle.loads(result))
        except Exception as error:
            return Outcome(index, None, f"its result cannot be read: {error!r}", "error")

    def rest(self) -> None:
        """Free the job's data, and keep the process warm."""
        if self._job is not None:
            self._tell("unload")
        self._job = None

    def retire(self) -> None:
        """End an idle worker. If a model started processes there, it may shut them down first."""
        # One descendant is the watchdog.
        self.kill(patient=self._process is not None and len(descendants(self._process.pid)) > 1)

    def kill(self, patient: bool = False) -> int | None:
        """End the process and all that it started. Returns its exit code."""
        process, self._process, self._job = self._process, None, None
        if process is None:
            return None
        if patient:
            self._connection.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
        kill_tree(process.pid)
        self._connection.close()
        process.communicate()
        return process.returncode

    def disown(self) -> None:
        """In a fork of the caller: let go of the pipes, which only the caller may use."""
        if self._process is not None and self._process.stdin is not None:
            self._process.stdin.close()
            self._process.returncode = 0
            self._connection.close()
        self._process = self._job = None

    def _load(self, job: Job) -> None:
        self.start()
        path = [*sys.path, *(entry for entry in job.extra_path if entry not in sys.path)]
        here = child.Surroundings(path, os.getcwd(), os.environ | _WORKER_VARIABLES, sys.argv)
        payload = job.payload
        self._tell("load", here, job.modules, job.preload, payload.pickled, payload.spans)
        if payload.file is not None:
            if sys.platform == "win32":
                self._connection.send(payload.file.name)
            else:
                send_handle(self._connection, payload.file.fileno(), 0)
        # On Windows, the process that was started is only a launcher.
        self._pid = self._answer(job, limited=False)
        self._job = job

    def _tell(self, *message: Any) -> None:
        # A worker that has died is noticed when its answer is due.
        with suppress(ConnectionError):
            self._connection.send(message)

    def _answer(self, job: Job, limited: bool) -> Any:
        began = time.monotonic()
        while True:
            if self._connection.poll(_POLL_SECONDS):
                kind, value = self._connection.recv()
                if kind == child.DONE:
                    return value
                if kind == child.RESTART:
                    raise _Unfit
                self._connection.send(job.large_variable(value))
            elif self._process is None or self._process.poll() is not None:
                raise EOFError
            elif self.cancelled:
                raise _Stopped("cancelled", "crash")
            elif limited:
                self._check_limits(job, time.monotonic() - began)

    def _check_limits(self, job: Job, seconds: float) -> None:
        if job.timeout is not None and seconds > job.timeout:
            raise _Stopped(f"timeout after {job.timeout:g}s", "timeout")
        if (limit := job.memory_limit_mb) is not None:
            with suppress(psutil.Error):
                if psutil.Process(self._pid).memory_info().rss / 1e6 > limit:
                    raise _Stopped(f"MemoryError: over the limit of {limit:g} MB", "memory")


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


def _disown_all() -> None:
    for worker in _workers:
        worker.disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
