"""Whether a run may have read something that the kernel's watcher cannot see."""

import ast
import math
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any

from fineness_lab.engine.imports import Imports
from fineness_lab.engine.inputs import reads_unwatched
from fineness_lab.experiments.notebook.parameters import Prepared

# pandas and the lab open these files through Python, where they are seen.
_WATCHED_READERS = {f"read_{kind}" for kind in ("csv", "table", "excel", "json", "pickle")}
_COMPILED_READERS = {"cv2", "rasterio", "soundfile", "xarray", "system", "popen"}
_NO_INPUTS = re.compile(r"\..*|__pycache__|.*-packages|node_modules|.*\.ipynb")
_MOST_FILES = 100_000
_SHELL = re.compile(r"(?m)^\s*(!|%%|%sql)|= *!")


def reads_unseen(prepared: Prepared, imports: Imports, setting: Mapping[str, Any]) -> bool:
    """Judged by the names in its cells and its modules, and by a setting that names a folder."""
    cells = [cell["source"] for cell in prepared.cells if cell["cell_type"] == "code"]
    modules = imports.get("modules", {}).values()
    if any(map(_SHELL.search, cells)):
        return True
    sources = [re.sub(r"(?m)^(\s*)%.*$", r"\1pass", cell).encode() for cell in cells]
    sources += [module.get("text", "").encode("latin-1") for module in modules]
    try:
        trees = " ".join(ast.dump(ast.parse(source)) for source in sources)
    except (SyntaxError, ValueError):
        return True
    names = set(re.findall(r"(?:id|attr|name|module)='(\w+)", trees))
    names -= {module["name"] for module in modules}  # Their source has been read here.
    names -= set() if "polars" in names else _WATCHED_READERS
    paths = (value for value in setting.values() if isinstance(value, str))
    return (
        bool(names & _COMPILED_READERS) or reads_unwatched(names) or any(map(os.path.isdir, paths))
    )


def last_change(project: Path, root: Path | None, written: Collection[str]) -> float:
    """When a file last changed, apart from the output folder and what the runs wrote themselves."""
    newest, count = 0.0, 0
    for folder, below, names in os.walk(project):
        below[:] = [n for n in below if not _NO_INPUTS.fullmatch(n) and Path(folder, n) != root]
        if (count := count + len(names)) > _MOST_FILES:
            return math.inf
        for name in filterfalse(_NO_INPUTS.fullmatch, names):
            with suppress(OSError):
                if (path := os.path.join(folder, name)) not in written:
                    newest = max(newest, (found := os.stat(path)).st_mtime, found.st_ctime)
    return newest
