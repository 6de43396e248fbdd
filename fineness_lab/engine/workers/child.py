"""What runs inside a worker process: it answers the messages of `worker.Worker`."""

import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any, NamedTuple

import cloudpickle

from fineness_lab.engine.workers import processes, state
from fineness_lab.engine.workers.importer import Importer
from fineness_lab.engine.workers.payload import Spans, map_buffers

# A worker sends one of these, and a value.
DONE, ASK, RESTART = "done", "ask", "restart"
_IDLE_SECONDS = 600


class Surroundings(NamedTuple):
    """What a job takes over from the process that sends it."""

    path: list[str]
    folder: str
    environ: dict[str, str]
    argv: list[str]


def main(channel: str) -> None:
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The watchdog is a process, because a thread cannot run while a model holds the GIL.
    if sys.platform == "win32":
        connection = pickle.loads(bytes.fromhex(channel))
        processes.start_watchdog(os.getpid(), stdin=0)
    else:
        connection, worker = Connection(int(channel)), os.getpid()
        os.set_inheritable(connection.fileno(), False)
        # No thread has run yet, so this fork is safe.
        if os.fork() == 0:
            connection.close()
            processes.kill_when_input_ends(worker)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(EOFError, ConnectionError):
        _Server(connection).serve()


class _Server:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._asking = connection, threading.Lock()
        self._job: Any = None
        self._failure: tuple[str, str] | None = None
        self._importer = Importer(self._ask, self._restart)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self._importer)

    def serve(self) -> None:
        while self._connection.poll(None if self._job or self._failure else _IDLE_SECONDS):
            name, *arguments = self._connection.recv()
            getattr(self, name)(*arguments)
            del arguments
        processes.kill_tree(os.getpid())

    def preload(self, modules: tuple[str, ...]) -> None:
        for module in modules:
            # The task that needs the module reports the error, with its context.
            with suppress(Exception, SystemExit):
                import_module(module)

    def load(
        self,
        surroundings: Surroundings,
        modules: dict[str, state.Module],
        preload: tuple[str, ...],
        pickled: bytes,
        spans: Spans,
    ) -> None:
        buffers = map_buffers(self._receive_file(), spans) if spans else []
        self.unload()
        if not self._importer.is_clean():
            self._restart()
        sys.path[:], sys.argv[:] = surroundings.path, surroundings.argv
        os.chdir(surroundings.folder)
        os.environ.clear()
        os.environ.update(surroundings.environ)
        sys.path_importer_cache.clear()
        invalidate_caches()
        self._importer.modules = modules
        self.preload(preload)
        try:
            self._job = pickle.loads(pickled, buffers=buffers)
        except BaseException as error:
            self._failure = _described(error)
        self._connection.send((DONE, os.getpid()))

    def run(self, task: bytes) -> None:
        """The user's exceptions travel as text, which always works."""
        result, failure = None, self._failure
        if failure is None:
            try:
                function, shared = self._job
                result = cloudpickle.dumps(function(shared, pickle.loads(task)))
            except BaseException as error:
                failure = _described(error)
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        self._connection.send((DONE, (result, failure)))

    def unload(self) -> None:
        self._job = self._failure = None
        self._importer.forget()

    def _receive_file(self) -> int:
        if sys.platform == "win32":
            return os.open(self._connection.recv(), os.O_RDONLY | os.O_BINARY | os.O_TEMPORARY)
        return recv_handle(self._connection)

    def _ask(self, request: state.Request) -> list[state.Variable]:
        with self._asking:
            self._connection.send((ASK, request))
            return self._connection.recv()

    def _restart(self) -> None:
        self._connection.send((RESTART, None))
        threading.Event().wait()


def _described(error: BaseException) -> tuple[str, str]:
    kind = "memory" if isinstance(error, MemoryError) else "error"
    return f"{type(error).__name__}: {error}", kind
