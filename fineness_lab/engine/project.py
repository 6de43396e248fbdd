"""Which project a folder belongs to, so that its notebooks and terminals share one history."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

DEFAULT_OUT = "results"
_MARKS = (".git", "pyproject.toml")
_NOTEBOOKS = "notebooks"


def project_folder(start: Path | None = None) -> Path:
    """The nearest folder with `.git` or `pyproject.toml`; else with a history; else `start`."""
    start = (start or Path.cwd()).resolve()
    folders = list(_upwards(start))
    for folder in folders:
        if any(os.path.exists(folder / mark) for mark in _MARKS):
            return folder
    found = next((folder for folder in folders if _is_history(folder / DEFAULT_OUT)), start)
    # Notebooks are kept in a folder of their own, beside the project's other files.
    has_parent = found.parent in folders or _is_history(found.parent / DEFAULT_OUT)
    return found.parent if found.name == _NOTEBOOKS and has_parent else found


def histories(root: Path) -> list[Path]:
    """`root`, then its project's other `results` folders, where release 0.1.0 kept runs apart."""
    if root.name != DEFAULT_OUT:
        return [root]
    project, here = project_folder(root.parent), Path.cwd()
    near = [project, *_subfolders(project), *_subfolders(project / _NOTEBOOKS), here, *here.parents]
    found = (folder / DEFAULT_OUT for folder in near if folder.is_relative_to(project))
    others = (f for f in found if _is_history(f) and project_folder(f.parent) == project)
    return list(dict.fromkeys([root, *(folder.resolve() for folder in others)]))


def histories_below(folder: Path, depth: int = 3) -> Iterator[Path]:
    """Every `results` folder down to `depth`. This is slow, and so a last resort."""
    for sub in _subfolders(folder) if depth else ():
        if _is_history(sub / DEFAULT_OUT):
            yield sub / DEFAULT_OUT
        yield from histories_below(sub, depth - 1)


def in_project(path: str | Path) -> Path:
    """A path such as `results/wine` leads into the project's history, from any of its folders."""
    given = Path(os.path.expanduser(path))
    if given.parts[:1] != (DEFAULT_OUT,) or str(path).startswith("."):
        return given
    roots = histories(project_folder() / DEFAULT_OUT)
    places = [root.joinpath(*given.parts[1:]) for root in roots]
    # A folder that the lab did not write is the user's own, and stays what the path names.
    own = [] if _is_history(Path(DEFAULT_OUT)) or len(given.parts) == 1 else [given]
    return next(filter(os.path.exists, (*own, *places)), given)


def _upwards(start: Path) -> Iterator[Path]:
    """No project reaches past its own disk, or into a folder that holds many projects."""
    yield start
    common = {Path.home().resolve(), Path(tempfile.gettempdir()).resolve(), Path("/tmp").resolve()}
    for child, folder in zip((start, *start.parents), start.parents[:-1], strict=False):
        if folder in common or child in common or os.path.ismount(child):
            return
        if not os.access(folder, os.W_OK) and os.access(start, os.W_OK):
            return
        yield folder


def _subfolders(folder: Path) -> list[Path]:
    try:
        names = [entry.name for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if name[0] != "." and name != DEFAULT_OUT]


def _is_history(folder: Path) -> bool:
    return os.path.isdir(folder / ".staging") or any(folder.glob("runs/*/*/record.json"))
