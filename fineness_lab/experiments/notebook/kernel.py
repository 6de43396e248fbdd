"""Execute cells through papermill on this interpreter, and leave no process behind."""

import asyncio
import copy
import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from logging import CRITICAL, Logger
from pathlib import Path
from queue import Empty
from typing import Any

import psutil

from fineness_lab.engine import journal
from fineness_lab.engine.files import storage_errors
from fineness_lab.errors import LabError
from fineness_lab.experiments.notebook.session import IN_KERNEL, SETTINGS, Session
from fineness_lab.experiments.notebook.template import notebook_of

_BEGIN = f"{IN_KERNEL}.begin()"
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 3
_EXIT_SECONDS = 15
_LONGEST_SOCKET_FOLDER = 60


@dataclass
class Execution:
    """`stopped` is None once the last cell ran; else error, died, timeout or interrupt."""

    notebook: Any
    cell: int = 0
    stopped: str | None = None
    events: list[dict[str, Any]] = field(default_factory=list)
    log: str = ""

    def of(self, event: str) -> list[dict[str, Any]]:
        return [facts for facts in self.events if facts["event"] == event]


def execute(
    cells: list[dict[str, Any]],
    session: Session,
    *,
    timeout: float,
    environment: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    orderly_exit: bool = True,
    watch: Callable[[Execution], None] = lambda execution: None,
) -> Execution:
    """`orderly_exit` lets the kernel flush open files and run its exit handlers."""
    deadline = time.monotonic() + timeout
    execution = Execution(notebook_of(copy.deepcopy(cells)))
    short = len(tempfile.gettempdir()) < _LONGEST_SOCKET_FOLDER or os.name != "posix"
    parent = tempfile.gettempdir() if short else "/tmp"
    with storage_errors(Path(parent)), tempfile.TemporaryDirectory(None, "fl-", parent) as folder:
        scratch = Path(folder)
        variables = _variables(scratch, session) | dict(environment or {})
        kernel = _Kernel(execution, scratch, variables, cwd, orderly_exit)
        reader = journal.Reader(scratch / "journal")
        try:
            kernel.start()
            while not kernel.done.wait(_POLL_SECONDS):
                execution.events += reader.news()
                watch(execution)
                if time.monotonic() > deadline and not kernel.cells_ended:
                    execution.stopped = "timeout"
                    break
        except KeyboardInterrupt:
            execution.stopped = "interrupt"
        finally:
            kernel.abort()
        execution.events += reader.news()
        with suppress(OSError):
            execution.log = (scratch / "log").read_text(errors="replace")
        if kernel.crash and not execution.stopped:
            raise kernel.crash
    started = any(cell.get("execution_count") for cell in execution.notebook["cells"])
    if started and not execution.stopped and not execution.of("ready"):
        raise LabError(f"The kernel could not load the lab. Is it installed for {sys.executable}?")
    return execution


def _variables(scratch: Path, session: Session) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k not in ("MPLBACKEND", "JPY_SESSION_NAME")}
    return inherited | {
        journal.JOURNAL: str(scratch / "journal"),
        SETTINGS: json.dumps(asdict(session)),
        # A profile's start-up scripts would be code that no record holds.
        "IPYTHONDIR": str(scratch),
    }


class _Kernel(threading.Thread):
    """Jupyter's event loop gets a thread to itself: the caller may be a kernel, with its own."""

    def __init__(
        self,
        execution: Execution,
        scratch: Path,
        variables: dict[str, str],
        cwd: Path | None,
        orderly_exit: bool,
    ) -> None:
        super().__init__(daemon=True)
        self.execution, self.scratch, self.variables = execution, scratch, variables
        self.cwd, self.orderly_exit = cwd, orderly_exit
        self.done, self.cells_ended = threading.Event(), False
        self.crash: Exception | None = None
        self._process: psutil.Process | None = None
        self._launching, self._aborted = threading.Lock(), False
        self._silent = Logger(__name__, CRITICAL)

    def abort(self) -> None:
        with self._launching:
            self._aborted = True
        if not self.done.is_set():
            _end(self._family())
            self.done.wait(10)

    def run(self) -> None:
        try:
            from jupyter_core.utils import ensure_event_loop

            with closing(ensure_event_loop()) as loop:
                self._serve()
                _cancel_tasks(loop)
        except Exception as error:
            self.crash = error
        finally:
            self.done.set()

    def _serve(self) -> None:
        from jupyter_client.manager import AsyncKernelManager
        from jupyter_core.utils import run_sync

        from fineness_lab.experiments.notebook.lab import ThisInterpreter

        sockets = {"transport": "ipc", "ip": str(self.scratch / "k")} if os.name == "posix" else {}
        manager = AsyncKernelManager(
            kernel_spec_manager=ThisInterpreter(),
            kernel_name="python3",
            connection_file=str(self.scratch / "kernel.json"),
            log=self._silent,
            **sockets,
        )
        with self._launching, (self.scratch / "log").open("wb") as log:
            if self._aborted:
                return
            run_sync(manager.start_kernel)(
                env=self.variables,
                cwd=self.cwd,
                stdout=log,
                stderr=log,
                extra_arguments=["--HistoryManager.enabled=False"],
            )
            self._process = psutil.Process(manager.provisioner.pid)  # type: ignore[union-attr]
        client = manager.client()
        try:
            client.start_channels(stdin=False, hb=False)
            client.allow_stdin = False
            client.execute(_BEGIN, silent=True)
            self._run_cells(manager, client)
        finally:
            self.cells_ended = True
            family = self._family()
            if self.orderly_exit and not self._aborted:
                # Asked to shut down, a kernel would wait on its workers' resource tracker.
                client.execute("get_ipython().ask_exit()", silent=True)
                _wait(family[:1], _EXIT_SECONDS)
            _end(family)
            client.stop_channels()
            run_sync(manager.is_alive)()  # reaps the process
            run_sync(manager.cleanup_resources)()

    def _run_cells(self, manager: Any, client: Any) -> None:
        # These imports take about a second, in which the kernel starts and does its own.
        import nbformat
        from jupyter_core.utils import run_sync
        from nbclient.exceptions import DeadKernelError
        from papermill.clientwrap import PapermillNotebookClient
        from papermill.engines import NotebookExecutionManager

        execution = self.execution
        notebook = execution.notebook = nbformat.from_dict(execution.notebook)
        notebook.metadata.papermill = {}
        state = NotebookExecutionManager(notebook, progress_bar=False)
        papermill = PapermillNotebookClient(
            state,
            km=manager,
            log=self._silent,
            timeout=None,
            iopub_timeout=600,
            record_timing=False,
            on_cell_start=lambda cell, cell_index: setattr(execution, "cell", cell_index),
            on_cell_executed=_refuse_exit,
        )
        papermill.kc = client
        state.notebook_start()
        stopped = None
        try:
            run_sync(_connected)(client, manager)
            papermill.execute()
        except DeadKernelError:
            stopped = "died"
        # papermill returns as usual after a failed cell, and after sys.exit().
        if notebook.metadata.papermill["exception"]:
            stopped = "error"
        if not stopped:
            state.notebook_complete()
        execution.stopped = execution.stopped or stopped

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return [self._process, *self._process.children(True)] if self._process else []
        return []


async def _connected(client: Any, manager: Any) -> None:
    """Wait for any broadcast: until one arrives, a cell's outputs could go unheard."""
    from nbclient.exceptions import DeadKernelError

    while await manager.is_alive():
        client.kernel_info()
        with suppress(Empty):
            await client.iopub_channel.get_msg(timeout=0.2)
            return
    raise DeadKernelError("The kernel did not start.")


def _refuse_exit(execute_reply: dict[str, Any], **cell: Any) -> None:
    """After exit(), a kernel lives for a moment, in which some later cells would still run."""
    from nbclient.exceptions import DeadKernelError

    if any(
        note.get("source") == "ask_exit" for note in execute_reply["content"].get("payload", [])
    ):
        raise DeadKernelError("A cell called exit().")


def _cancel_tasks(loop: asyncio.AbstractEventLoop) -> None:
    if tasks := asyncio.all_tasks(loop):
        for task in tasks:
            task.cancel()
        loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))


def _end(processes: list[psutil.Process]) -> None:
    """Ask first: the workers' resource tracker outlives that, and frees what they held."""
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.Error):
                stop(process)
        _wait(processes, _GRACE_SECONDS)


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.005)


def _running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
