"""End a process together with all that it started."""

import os
import signal
import sys
import time
from contextlib import suppress

import psutil

_GRACE_SECONDS = 1.0


def descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def kill_tree(pid: int) -> None:
    """Kill a process that leads a process group, with its descendants and that group."""
    family = [process for process in descendants(pid) if process.pid != os.getpid()]
    with suppress(psutil.Error):
        psutil.Process(pid).kill()
    # The others are asked first. joblib's tracker outlives that, and removes its temporary files.
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            with suppress(psutil.Error):
                stop(process)
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(_is_running, family)) and time.monotonic() < deadline:
            time.sleep(0.002)
    if sys.platform != "win32":
        # The group also holds processes whose parent has already gone.
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def kill_when_input_ends(pid: int) -> None:
    """The watchdog's whole life. Its input is a pipe that closes however the lab's process ends."""
    try:
        os.read(0, 1)
        kill_tree(pid)
    finally:
        os._exit(0)


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
