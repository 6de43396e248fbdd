"""Which distributions are installed, and which of them this process has imported."""

import os
import re
import sys
from contextlib import suppress
from functools import lru_cache
from importlib import metadata
from typing import NamedTuple

from fineness_lab.usercode import module_file

_EDITABLE = re.compile(r'"editable":\s*true')
# An upgrade on disk does not change what a process has loaded, so the first version seen stays.
_loaded: dict[str, str] = {}


class _Distribution(NamedTuple):
    name: str
    version: str
    files: frozenset[str]


def installed() -> dict[str, str]:
    """The version that an import would find now, for each distribution's name."""
    return {d.name: d.version for _, found in reversed(_on_path()) for d in found}


def imported() -> dict[str, str]:
    """The version of each distribution from which this process has imported a module."""
    files = [module_file(module) for module in list(sys.modules.values())]
    names = set()
    for folder, found in _on_path():
        own = {f[len(folder) :].replace(os.sep, "/") for f in files if f.startswith(folder)}
        for distribution in found:
            if not own.isdisjoint(distribution.files):
                names.add(distribution.name)
                _loaded.setdefault(distribution.name, distribution.version)
    return {name: _loaded[name] for name in sorted(names, key=str.casefold)}


def _on_path() -> list[tuple[str, list[_Distribution]]]:
    folders = []
    for entry in list(sys.path):
        with suppress(OSError, TypeError):
            folder = os.path.join(os.path.abspath(entry), "")
            folders.append((folder, _in_folder(folder, os.stat(folder).st_mtime_ns)))
    return folders


@lru_cache(64)
def _in_folder(folder: str, modified: int) -> list[_Distribution]:
    """The files are read as text: to parse them through `metadata` takes ten times as long."""
    found = []
    for each in metadata.distributions(path=[folder]):
        with suppress(UnicodeError):
            head = each.read_text("METADATA") or each.read_text("PKG-INFO") or ""
            name, version = (re.search(rf"(?m)^{key}: *(\S+)", head) for key in ("Name", "Version"))
            # An editable install is the user's own code, which is kept as source.
            if not (name and version) or _EDITABLE.search(each.read_text("direct_url.json") or ""):
                continue
            files = re.findall(r"(?m)^(.+\.(?:py|so|pyd)),", each.read_text("RECORD") or "")
            if not files and "-packages" in folder:  # as Debian installs them
                tops = (each.read_text("top_level.txt") or name[1].lower()).split()
                files = [f"{top}{end}" for top in tops for end in (".py", "/__init__.py")]
            if files and "fineness_lab/__init__.py" not in files:
                found.append(_Distribution(name[1], version[1], frozenset(files)))
    return found
