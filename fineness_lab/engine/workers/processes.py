"""End a process together with all that it started."""

import os
import signal
import subprocess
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
        (leader := psutil.Process(pid)).kill()
        family.append(leader)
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


def start_watchdog(pid: int, stdin: int = subprocess.PIPE) -> subprocess.Popen[bytes]:
    """A process that kills `pid` and its descendants once the pipe `stdin` closes."""
    # Run as a file, it starts without importing the lab.
    command = [sys.executable, "-P", __file__, str(pid)]
    return subprocess.Popen(command, stdin=stdin, start_new_session=True)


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


if __name__ == "__main__":
    # On Windows, Ctrl-C reaches every process of the console.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    kill_when_input_ends(int(sys.argv[1]))
