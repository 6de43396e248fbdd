"""A stand-in for the file system, in which the user's modules are as a run recorded them."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

OVERLAY = "FINENESS_LAB_OVERLAY"


def build_overlay(folder: Path, files: Mapping[Path, bytes]) -> dict[Path, Path]:
    """Write each file under `folder`, and give its new place. No file of the user's is touched.

    All that lies beside or above a file is linked, so that a module still finds its data.
    """
    for path, content in files.items():
        _under(folder, path).parent.mkdir(parents=True, exist_ok=True)
        _under(folder, path).write_bytes(content)
    for parent in {parent for path in files for parent in path.parents}:
        with suppress(OSError):
            for name in set(os.listdir(parent)) - {"__pycache__"}:
                with suppress(OSError):  # it is one of ours, or Windows allows no links
                    _under(folder, parent / name).symlink_to(parent / name)
    return {path: _under(folder, path) for path in files}


def overlaid(folder: Path) -> Path:
    """Where to work in place of `folder`, if this process runs recorded code."""
    if top := os.environ.get(OVERLAY):
        stand_in = _under(Path(top), Path(os.path.abspath(folder)))
        return stand_in if stand_in.is_dir() else folder
    return folder


def _under(folder: Path, path: Path) -> Path:
    return folder.joinpath(path.drive.strip(":\\/"), *path.parts[1:])
