"""Inside the kernel: note the code that a notebook runs, and the files that it reads and writes."""

import os
import re
import sys
import time
from contextlib import ExitStack, suppress
from importlib.util import cache_from_source
from typing import Any

from fineness_lab.engine import journal
from fineness_lab.engine.imports import ImportLog
from fineness_lab.engine.inputs import Watcher, is_users_input
from fineness_lab.opened import files_read
from fineness_lab.usercode import is_user_file

_RECENT_SECONDS = 2
_FONTS = re.compile(r"matplotlib.fontlist|\.[ot]tf$")


class Usage:
    """It reports after every cell, since a kernel may get no chance to speak at its end."""

    def __init__(self, root: str) -> None:
        scratch = os.path.dirname(os.environ[journal.JOURNAL])
        self._ours = tuple(os.path.join(folder, "") for folder in (root, scratch))
        self._here = os.path.join(os.getcwd(), "")
        self._imports, self._watcher, self._open = ImportLog(), Watcher(), ExitStack()
        self._reported: dict[str, Any] = {}
        self._open.enter_context(self._watcher.watching())
        sys.addaudithook(self._on_event)

    def report(self, result: object = None) -> None:
        watcher, imports = self._watcher, self._imports.now()
        # The lab's own files are no input, but the notebook itself may read one of them.
        seen = {path for path in watcher.read.copy() if not path.startswith(self._ours)}
        seen = {path for path in seen if not _FONTS.search(path)}
        read = set(filter(is_users_input, {*seen, *files_read(), *imports["modules"]}))
        written = {path for path in watcher.written.copy() if self._is_shared(path)}
        files = sorted(path for path in read - watcher.written if not os.path.isdir(path))
        used = {
            "imports": imports,
            "inputs": {"files": files, "variables": sorted(watcher.variables.copy())},
            "written": sorted(written),
            "read_back": sorted(written & read),
        }
        if news := {key: value for key, value in used.items() if value != self._reported.get(key)}:
            self._reported = used
            journal.note("used", **news)

    def _is_shared(self, path: str) -> bool:
        """Not the caches that libraries keep in hidden folders."""
        hidden = f"{os.sep}." in path and not path.startswith(self._here)
        compiled = f"{os.sep}__pycache__{os.sep}" in path
        return is_users_input(path) and not (hidden or compiled or path.startswith(self._ours))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """This sees a file as it is run: by an import, by `%run` or by its path."""
        if event != "exec" or not (file := getattr(arguments[0], "co_filename", "")).endswith(
            ".py"
        ):
            return
        if is_user_file(file) and os.path.isfile(file):
            self._imports.note(os.path.abspath(file))
            # Python's bytecode file would hide an edit that is made within the same second.
            with suppress(OSError):
                if time.time() - os.stat(file).st_mtime < _RECENT_SECONDS:
                    os.unlink(cache_from_source(file))
