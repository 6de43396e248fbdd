"""Inside the kernel: note the code that a notebook runs, and the files that it reads and writes."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import wraps
from importlib.util import cache_from_source
from itertools import filterfalse
from typing import Any

from fineness_lab.engine import journal
from fineness_lab.engine.imports import ImportLog
from fineness_lab.engine.inputs import Watcher, is_users_input
from fineness_lab.opened import files_read
from fineness_lab.usercode import is_user_file

_RECENT_SECONDS = 2
_MOST_FILES = 2000  # a folder of images would take longer to hash than the run
_STARTS_PROCESSES = re.compile(r"\.popen_\w+$")  # multiprocessing and joblib import these to do so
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
        self._sought, self._reporting = set[str](), False
        self._sizes_reported: list[int] = []
        self._watch_stat()
        sys.addaudithook(self._on_event)

    def report(self, result: object = None) -> None:
        if self._sizes() != self._sizes_reported:  # Most cells use nothing new.
            self._reporting = True
            try:
                self._report()
            finally:
                self._reporting, self._sizes_reported = False, self._sizes()

    def _sizes(self) -> list[int]:
        watcher = self._watcher
        seen = (watcher.read, watcher.written, watcher.variables, self._sought, sys.modules)
        return [*map(len, seen), len(files_read())]

    def _report(self) -> None:
        watcher = self._watcher
        # The lab's own files are no input, but the notebook itself may read one of them.
        read = {*self._inputs_among(watcher.read.copy()), *filter(is_users_input, files_read())}
        for path in read - watcher.written:
            if path.endswith(".py"):  # as for `exec(open(path).read())`
                self._imports.note(path)
        imports = self._imports.now()
        written = {path for path in watcher.written.copy() if self._is_shared(path)}
        files, sought = (
            sorted(p for p in paths - watcher.written if os.path.isfile(p) or not os.path.exists(p))
            for paths in ({*read, *imports["modules"]}, {*self._inputs_among(self._sought.copy())})
        )
        variables = watcher.variables.copy()
        used = {
            "imports": imports,
            "inputs": {"files": files[:_MOST_FILES], "variables": sorted(variables)},
            "sought": sought[:_MOST_FILES],
            "written": sorted(written),
            "read_back": sorted(written & read),
            "unseen": max(len(files), len(sought)) > _MOST_FILES
            or variables >= set(os.environ)
            or any(map(_STARTS_PROCESSES.search, list(sys.modules))),
        }
        if news := {key: value for key, value in used.items() if value != self._reported.get(key)}:
            self._reported = used
            journal.note("used", **news)

    def _inputs_among(self, paths: set[str]) -> Iterator[str]:
        outside = (path for path in paths if not path.startswith(self._ours))
        return filterfalse(_FONTS.search, filter(is_users_input, outside))

    def _watch_stat(self) -> None:
        """That a file exists, or its size, is an input too. Python has no audit event for that."""
        original = os.stat

        @wraps(original)
        def stat(path: Any, **options: Any) -> os.stat_result:
            if not (self._reporting or options.get("dir_fd")):
                with suppress(TypeError, OSError):
                    if self._is_own_place(full := os.path.abspath(os.fsdecode(path))):
                        self._sought.add(full)
            return original(path, **options)

        for group in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            group.update([stat] if original in group else [])
        os.stat = stat  # type: ignore[assignment]

    def _is_own_place(self, path: str) -> bool:
        """Not the caches and settings that libraries keep in hidden folders."""
        return path.startswith(self._here) or f"{os.sep}." not in path

    def _is_shared(self, path: str) -> bool:
        hidden = not self._is_own_place(path)
        compiled = f"{os.sep}__pycache__{os.sep}" in path
        return is_users_input(path) and not (hidden or compiled or path.startswith(self._ours))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """This sees a file as it is run: by an import, by `%run` or by its path."""
        if event == "os.rename":
            self._watcher.written.add(os.path.abspath(os.fsdecode(arguments[1])))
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
