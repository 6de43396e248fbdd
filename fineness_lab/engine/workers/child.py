"""What runs inside a worker process."""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

import cloudpickle

from fineness_lab.usercode import loaded_user_files

_job: dict[str, Any] = {}
_started = time.time()
_place: list[Any] = []


def start(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def preload(modules: tuple[str, ...]) -> int:
    for module in modules:
        # The task that needs the module reports the error, with its context.
        with suppress(Exception):
            import_module(module)
    return os.getpid()


def load_job(payload: bytes, path: list[str], folder: str, environ: dict[str, str]) -> bool:
    """Take on a job. False means that this process holds stale copies of the user's modules."""
    program = getattr(sys.modules["__main__"], "__file__", None)
    if files := [file for file in loaded_user_files() if str(file) != program]:
        edited = any(not file.exists() or file.stat().st_mtime >= _started for file in files)
        if edited or _place != [path, folder]:
            return False
    _place[:] = [path, folder]
    sys.path[:] = path
    sys.path_importer_cache.clear()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environ)
    _job.clear()
    try:
        _job["function"], _job["shared"] = pickle.loads(payload)
    except Exception as error:
        _job["error"] = f"{type(error).__name__}: {error}"
    return True


def run(task: bytes) -> tuple[bytes | None, str | None, str | None]:
    """(result, error, kind of error). The user's exceptions travel as text, which always works."""
    if "error" in _job:
        return None, _job["error"], "error"
    try:
        return cloudpickle.dumps(_job["function"](_job["shared"], pickle.loads(task))), None, None
    except BaseException as error:
        kind = "memory" if isinstance(error, MemoryError) else "error"
        return None, f"{type(error).__name__}: {error}", kind


def drop_job() -> None:
    _job.clear()
