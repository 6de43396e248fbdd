"""Copied as `sitecustomize.py`, so that every process of a reproduction imports the same files.

It runs as Python starts, and so uses nothing of the lab.
"""

import json
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path


class Finder:
    """Finds modules at fixed places, ahead of whatever `sys.path` holds."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name in self._files:
            return spec_from_file_location(name, self._files[name])
        # A folder without `__init__.py` has no file to keep.
        holds_modules = any(known.startswith(f"{name}.") for known in self._files)
        if holds_modules and PathFinder.find_spec(name, path) is None:
            return ModuleSpec(name, None, is_package=True)
        return None


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, Finder(json.loads(Path(__file__).with_suffix(".json").read_text())))
