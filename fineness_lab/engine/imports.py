"""What a process has imported: the user's modules as source, and distributions by version."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from fineness_lab.engine import packages
from fineness_lab.engine.files import sha256
from fineness_lab.engine.inputs import source_files
from fineness_lab.usercode import module_file, user_modules


class Module(TypedDict):
    """`name` imports it; a script has none. It has its `text` until that has been `stored`."""

    name: str | None
    version: str
    text: NotRequired[str]
    stored: NotRequired[str]


class Imports(TypedDict, total=False):
    """JSON-like, since it travels from a kernel and into the cache. Modules go by their path."""

    distributions: dict[str, str]
    modules: dict[str, Module]


class ImportLog:
    """Follows one process. It looks again only once something more has been imported."""

    def __init__(self, with_modules: bool = True) -> None:
        self._with_modules = with_modules
        self._modules: dict[str, Module] = {}
        self._last: tuple[list[str], Imports] = [], {}

    def note(self, path: str, source: bytes | None = None) -> None:
        """A file counts as it was when it was first seen, whatever is edited during the run."""
        with suppress(OSError):
            if path not in self._modules:
                source = as_stored(Path(path).read_bytes() if source is None else source)
                text = source.decode("latin-1")  # any bytes, as text that JSON can hold
                self._modules[path] = {"name": None, "version": sha256(source), "text": text}
                self._last = [], {}

    def now(self) -> Imports:
        if self._last[0] != (names := list(sys.modules)):
            self.note_modules()
            modules = {path: module.copy() for path, module in self._modules.items()}
            self._last = names, {"distributions": packages.imported(), "modules": modules}
        return self._last[1]

    def note_modules(self) -> None:
        if not self._with_modules:
            return
        named = {Path(module_file(m)).absolute(): (name, m) for name, m in user_modules().items()}
        for path in source_files():
            name, module = named.get(path, (None, None))
            # A worker's loader holds the source that it was sent.
            self.note(str(path), getattr(getattr(module, "__loader__", None), "source", None))
            if str(path) in self._modules:
                self._modules[str(path)]["name"] = name


def as_stored(source: bytes) -> bytes:
    """Line ends do not count, since git may change them."""
    return source.replace(b"\r\n", b"\n")


def merged(parts: Iterable[Imports]) -> Imports:
    """Where they differ, a later part counts."""
    distributions: dict[str, str] = {}
    modules: dict[str, Module] = {}
    for part in parts:
        distributions |= part.get("distributions", {})
        modules |= part.get("modules", {})
    return {"distributions": distributions, "modules": modules}
