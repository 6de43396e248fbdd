"""What the user's code reads besides its arguments: modules, other files and the environment."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from itertools import filterfalse
from pathlib import Path
from typing import Any

from fineness_lab.engine.files import digest
from fineness_lab.engine.objects import names_in
from fineness_lab.usercode import is_user_file, user_file

_LARGEST_HASHED = 64 * 2**20
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/")
_UNWATCHED = re.compile(
    r"(read|scan)_(?!text|bytes)\w+|load_model|from_pretrained|memory_map|Parquet\w+|Booster"
    r"|(i|r)?glob|listdir|scandir|iterdir|walk|connect|create_engine|urlopen|Popen"
    r"|subprocess|requests|httpx|duckdb|h5py|netCDF4|zarr|pyarrow"
)
_watchers: list["Watcher"] = []


class Watcher:
    """Gathers over all the tasks of a job, since code may read something once and remember it."""

    def __init__(self) -> None:
        self.read: set[str] = set()
        self.written: set[str] = set()
        self.variables: set[str] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        _install_hooks()
        _watchers.append(self)
        try:
            yield
        finally:
            _watchers.remove(self)

    def inputs(self) -> dict[str, list[str]]:
        files = set(filter(is_users_input, self.read - self.written))
        files |= {str(path) for path in source_files()}
        # A file that was sought and not found counts too: it may be there next time.
        return {
            "files": sorted(filterfalse(os.path.isdir, files)),
            "variables": sorted(self.variables),
        }


def is_users_input(path: str) -> bool:
    return is_user_file(path) and not path.startswith(_SYSTEM) and not path.endswith(".pyc")


def reads_unwatched(names: Iterable[str]) -> bool:
    """Whether code that mentions these names may read what no watcher sees.

    That is a file through compiled code, a folder's listing, a database or a server. The user's
    modules among the names are looked through as well, since a method may import them.
    """
    pending, seen = list(names), set()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        if _UNWATCHED.fullmatch(name):
            return True
        if (
            not name.isidentifier()
            or name in sys.modules
            or not (spec := PathFinder.find_spec(name))
        ):
            continue
        if spec.origin and spec.origin.endswith(".py") and is_user_file(spec.origin):
            with suppress(SyntaxError, OSError):
                pending += names_in(compile(Path(spec.origin).read_bytes(), spec.origin, "exec"))
    return False


def source_files() -> list[Path]:
    """The user's modules that this process has imported, and its script."""
    paths = filter(None, map(user_file, list(sys.modules.values())))
    return sorted({path.absolute() for path in paths if path.suffix == ".py"})


def file_version(path: str | Path) -> str | None:
    """None if the file is gone. Line ends do not count, since git may change them."""
    with suppress(OSError):
        stat = os.stat(path)
        return _version(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return None


@lru_cache(1024)
def _version(path: str, size: int, modified: int, changed: int) -> str:
    if size > _LARGEST_HASHED:
        return f"{size} bytes at {modified}"
    return hashlib.sha256(Path(path).read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def inputs_digest(inputs: Mapping[str, list[str]]) -> str:
    """Changes when any of these files or variables does, and holds none of their values."""
    files = [file_version(path) for path in inputs.get("files", ())]
    return digest([files, [os.environ.get(name) for name in inputs.get("variables", ())]])


@cache
def _install_hooks() -> None:
    """Only ever in a worker, since this changes the type of `os.environ` for good."""

    def opened(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open" and type(arguments[0]) is not int:
            writes = arguments[2] & (os.O_WRONLY | os.O_RDWR)
            with suppress(TypeError, OSError):
                path = os.path.abspath(os.fsdecode(arguments[0]))
                (_watchers[-1].written if writes else _watchers[-1].read).add(path)

    class Environment(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> str:
            if _watchers and isinstance(name, str):
                _watchers[-1].variables.add(name)
            return super().__getitem__(name)

    sys.addaudithook(opened)
    os.environ.__class__ = Environment
