"""Execute cells through papermill on this interpreter, and leave no process behind."""

import asyncio
import json
import logging
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from queue import Empty
from typing import Any

from fineness_lab.engine import journal
from fineness_lab.engine.files import storage_errors
from fineness_lab.engine.workers.processes import kill_tree, start_watchdog
from fineness_lab.errors import LabError
from fineness_lab.experiments.notebook.session import IN_KERNEL, SETTINGS, Session
from fineness_lab.experiments.notebook.template import notebook_of
from fineness_lab.opened import handed_on

_POLL_SECONDS = 0.1
_EXIT_SECONDS = 15
_LONGEST_SOCKET_FOLDER = 60
_LONGEST_WAIT_SECONDS = 600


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
    environment: dict[str, str],
    cwd: Path | None = None,
    orderly_exit: bool = True,
    watch: Callable[[Execution], None] = lambda execution: None,
) -> Execution:
    """`orderly_exit` lets the kernel flush open files and run its exit handlers."""
    deadline = time.monotonic() + timeout
    # Older releases of ipykernel load a debugger on import, which prints a warning.
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
    execution = Execution(notebook_of([dict(cell) for cell in cells]))
    short = len(tempfile.gettempdir()) < _LONGEST_SOCKET_FOLDER or os.name != "posix"
    parent = tempfile.gettempdir() if short else "/tmp"
    with (
        storage_errors(Path(parent)),
        tempfile.TemporaryDirectory(None, "fl-", parent) as folder,
        # Jupyter's event loop gets a thread to itself: the caller may be a kernel, with its own.
        ThreadPoolExecutor(1) as thread,
    ):
        scratch = Path(folder)
        reader = journal.Reader(scratch / "journal")
        variables = _variables(scratch, session) | environment
        launch = thread.submit(_Kernel, scratch, variables, cwd)
        try:
            running = thread.submit(launch.result().run, execution)
            while not wait([running], _POLL_SECONDS).done and time.monotonic() < deadline:
                execution.events += reader.news()
                watch(execution)
            execution.stopped = running.result() if running.done() else "timeout"
            if orderly_exit and execution.stopped in (None, "error"):
                thread.submit(launch.result().ask_to_exit).result()
        except KeyboardInterrupt:
            execution.stopped = "interrupt"
        finally:
            kill_tree(launch.result().pid)
            thread.submit(launch.result().close).result()
        execution.events += reader.news()
        execution.notebook["metadata"]["global_seeds"] = dict(session.seeds)
        execution.log = (scratch / "log").read_text(errors="replace")
    started = any(cell.get("execution_count") for cell in execution.notebook["cells"])
    if started and not execution.stopped and not execution.of("ready"):
        raise LabError(f"The kernel could not load the lab. Is it installed for {sys.executable}?")
    return execution


def _variables(scratch: Path, session: Session) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k not in ("MPLBACKEND", "JPY_SESSION_NAME")}
    return inherited | {
        **handed_on(),
        journal.JOURNAL: str(scratch / "journal"),
        SETTINGS: json.dumps(asdict(session)),
        # A profile's start-up scripts would be code that no record holds.
        "IPYTHONDIR": str(scratch),
    }


class _Kernel:
    """It is started ahead of papermill, and does its own imports while papermill is imported."""

    def __init__(self, scratch: Path, variables: dict[str, str], cwd: Path | None) -> None:
        from jupyter_client import AsyncKernelClient, KernelManager
        from jupyter_client.kernelspec import KernelSpecManager

        sockets = {"transport": "ipc", "ip": str(scratch / "k")} if os.name == "posix" else {}
        manager: Any = KernelManager(
            # With no folders to search, the only kernel is this interpreter.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            client_factory=AsyncKernelClient,
            connection_file=str(scratch / "kernel.json"),
            log=logging.Logger(__name__, logging.CRITICAL),
            **sockets,
        )
        options = [
            "--HistoryManager.enabled=False",
            f"--IPKernelApp.exec_lines={IN_KERNEL}.begin()",
        ]
        with (scratch / "log").open("wb") as log:
            manager.start_kernel(
                env=variables, cwd=cwd, stdout=log, stderr=log, extra_arguments=options
            )
        self._manager, self._client, self.pid = manager, manager.client(), manager.provisioner.pid
        self._watchdog = start_watchdog(self.pid)
        # papermill does not close the client of a kernel that it is handed, so it gets this one.
        manager.client = lambda: self._client
        self._client.wait_for_ready = self._wait_for_broadcast

    async def _wait_for_broadcast(self, timeout: float) -> None:
        """Once one arrives, no output can go unheard. Jupyter's own wait adds 0.2 s to that."""
        while await self._client.is_alive():
            self._client.kernel_info()
            with suppress(Empty):
                await self._client.iopub_channel.get_msg(timeout=0.2)
                return
        raise RuntimeError("The kernel did not start.")

    def run(self, execution: Execution) -> str | None:
        """Run the cells, and say what stopped them."""
        import nbformat
        import papermill

        def follow(notebook: Any) -> None:
            # The list is copied, because papermill adds cells of its own to mark an error.
            execution.notebook = {**notebook, "cells": list(notebook.cells)}
            del notebook.metadata.papermill["input_path"]

        def from_other_threads(record: logging.LogRecord) -> bool:
            return record.thread != this_thread

        this_thread, logger = threading.get_ident(), logging.getLogger("papermill")
        logger.addFilter(from_other_threads)
        try:
            with suppress(papermill.PapermillExecutionError):
                papermill.execute_notebook(
                    nbformat.from_dict(execution.notebook),
                    None,
                    km=self._manager,
                    progress_bar=False,
                    record_timing=False,
                    iopub_timeout=_LONGEST_WAIT_SECONDS,
                    on_notebook_start=follow,
                    on_cell_start=lambda cell, cell_index: setattr(execution, "cell", cell_index),
                    on_cell_executed=_refuse_exit,
                )
        except RuntimeError:
            return "died"
        finally:
            logger.removeFilter(from_other_threads)
        # papermill raises nothing after sys.exit(), but it marks the notebook.
        return "error" if execution.notebook["metadata"]["papermill"]["exception"] else None

    def ask_to_exit(self) -> None:
        # Asked to shut down instead, a kernel would wait for joblib's resource tracker.
        self._client.execute("get_ipython().ask_exit()", silent=True)
        deadline = time.monotonic() + _EXIT_SECONDS
        while self._manager.is_alive() and time.monotonic() < deadline:
            time.sleep(0.005)

    def close(self) -> None:
        self._watchdog.kill()
        self._watchdog.communicate()
        # On leaving, this cancels what papermill left waiting, and closes the loop.
        with asyncio.Runner(loop_factory=asyncio.get_event_loop):
            self._manager.is_alive()  # reaps the process
            self._client.stop_channels()
            self._manager.cleanup_resources()


def _refuse_exit(execute_reply: dict[str, Any], **cell: Any) -> None:
    """After exit(), a kernel lives for a moment, in which some later cells would still run."""
    notes = execute_reply["content"].get("payload", [])
    if any(note.get("source") == "ask_exit" for note in notes):
        raise RuntimeError("A cell called exit().")
