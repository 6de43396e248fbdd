"""A run's executed notebook: anyone may run it again where it lies, and the run keeps its own."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from fineness_lab.engine.files import write_atomic
from fineness_lab.engine.places import whereabouts

_FIRST_CELL = "back-to-where-it-ran"


def keep_notebook(path: Path, content: bytes) -> None:
    """It is read-only. An executed one gains a first cell, for its folder and its seeds."""
    notebook, root = json.loads(content), _output_folder(path)
    folder = root and whereabouts(Path.cwd(), root).get("source_from_output")
    if folder and "papermill" in notebook.get("metadata", ()):
        source = (
            "# Jupyter starts in this run's folder. Go back to where the notebook ran.\n"
            f"__import__('importlib').import_module({__name__!r}).go_back({folder!r})"
        )
        if seeds := notebook["metadata"].get("global_seeds"):
            source += f"\n__import__('fineness_lab').seed_everything({seeds!r})"
        cell = {"cell_type": "code", "id": _FIRST_CELL, "metadata": {}, "source": source}
        others = (old for old in notebook["cells"] if old.get("id") != _FIRST_CELL)
        notebook["cells"] = [cell | {"execution_count": None, "outputs": []}, *others]
        content = (json.dumps(notebook, indent=1) + "\n").encode()
    write_atomic(path, content)
    with suppress(OSError):
        path.chmod(path.stat().st_mode & ~0o222)


def go_back(folder: str) -> None:
    """`folder` starts from the output folder. Stored notebooks call this, so its name must stay."""
    if (root := _output_folder(Path.cwd())) and (root / folder).is_dir():
        os.chdir(root / folder)


def _output_folder(path: Path) -> Path | None:
    for folder in path.parents:
        if folder.name == ".staging":
            return folder.parent
        if folder.parent.name == "runs" and re.fullmatch(r"\d{4}-\d\d-\d\d", folder.name):
            return folder.parents[1]
    return None
