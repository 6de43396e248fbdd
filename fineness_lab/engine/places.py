"""Paths as a record holds them: they survive a move of the project, and name no user."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def portable(path: str | Path, root: Path | None = None) -> str:
    """From the working folder if that holds the path and `root`; else from the home folder."""
    full, home, here = _absolute(path), Path.home().resolve(), Path.cwd()
    in_project = full.is_relative_to(here) and (root or here).is_relative_to(here)
    if in_project and not home.is_relative_to(here):
        return full.relative_to(here).as_posix()
    if full.is_relative_to(home):
        return f"~/{full.relative_to(home).as_posix()}"
    return full.as_posix()


def whereabouts(path: Path, root: Path) -> dict[str, Any]:
    """Where a file is, for a record under `root`."""
    full, home, found = _absolute(path), Path.home().resolve(), {"source": portable(path, root)}
    names_home = full.is_relative_to(home) and not root.is_relative_to(home)
    if names_home or full.anchor != root.anchor:
        return found
    return found | {"source_from_output": Path(os.path.relpath(full, root)).as_posix()}


def places(where: Mapping[str, Any], root: Path | None) -> list[Path]:
    """The reverse of `whereabouts`: first beside the output folder, then where it was."""
    beside = (
        [root / where["source_from_output"]] if root and where.get("source_from_output") else []
    )
    return [*beside, Path(where.get("source") or ".").expanduser()]


def _absolute(path: str | Path) -> Path:
    full, home = Path(os.path.abspath(Path(path).expanduser())), Path.home()
    return home.resolve() / full.relative_to(home) if full.is_relative_to(home) else full
