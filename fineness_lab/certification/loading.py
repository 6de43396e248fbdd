"""Import the user's checks from a module, a Python file or a notebook."""

import io
import json
import os
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from fineness_lab.certification.trial import error_text
from fineness_lab.engine import journal
from fineness_lab.engine.files import read_bytes
from fineness_lab.errors import InputError, suggestion
from fineness_lab.usercode import is_user_file

SKIP_TAG = "skip-import"
# Set while checks are imported, to stop a notebook that would import itself without end.
IMPORTING = "FINENESS_LAB_IMPORTING"


def load_checks(references: Iterable[str]) -> list[ModuleType]:
    """Run each module or notebook, so that its decorators fill the shared registry."""
    with _as_an_import():
        return [_load(str(reference)) for reference in references]


def is_file_reference(reference: str) -> bool:
    return Path(reference).suffix.lower() in (".py", ".ipynb")


def find_target(name: str, modules: list[ModuleType]) -> Any:
    """What `name` means to `mutants`: a function of the loaded code or of a module, or a module."""
    if name.endswith(".py"):
        return _importable(Path(name))
    owner, _, attribute = name.replace(":", ".").rpartition(".")
    holders = [(module, name) for module in modules]
    with suppress(ImportError, ValueError):
        holders.append((import_module(owner), attribute))
    for holder, path in holders:
        with suppress(AttributeError):
            found = attrgetter(path)(holder)
            # A module and its main function often share a name, which then means the module.
            return name if name in sys.modules else found
    return name


@contextmanager
def _as_an_import() -> Iterator[None]:
    """What the code does on the way is not the result of a notebook run that may be under way."""
    hidden = os.environ.pop(journal.JOURNAL, None)
    os.environ[IMPORTING] = "1"
    try:
        yield
    finally:
        os.environ.pop(IMPORTING, None)
        if hidden:
            os.environ[journal.JOURNAL] = hidden


def _load(reference: str) -> ModuleType:
    path = Path(reference).expanduser()
    name = _importable(path) if is_file_reference(reference) else reference
    if path.suffix.lower() == ".ipynb":
        return _run_notebook(path)
    try:
        module = import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            nearby = [file.stem for file in Path().glob("*.py")]
            nearby += [file.name for file in Path().glob("*.ipynb")]
            advice = suggestion(name, nearby) if nearby else "Give its name or its path."
            raise InputError(f"There is no module {name!r} to import. {advice}") from None
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if is_user_file(frame.filename)]
        where = f" in {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        raise InputError(f"Importing {reference} failed{where}: {error_text(error)}") from error
    if is_file_reference(reference) and not path.samefile(module.__file__ or os.devnull):
        raise InputError(f"{reference} has the name of another module, {name!r}. Rename it.")
    return module


def _importable(path: Path) -> str:
    """Put the file's folder, or its package's, on the path. Returns its module name."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r} to import.")
    folder, names = path.resolve().parent, [path.stem] * (path.stem != "__init__")
    while path.suffix == ".py" and (folder / "__init__.py").is_file():
        folder, names = folder.parent, [folder.name, *names]
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return ".".join(names)


def _run_notebook(path: Path) -> ModuleType:
    """Run the code cells as a kernel would, magics included, and show none of their output."""
    try:
        cells = [
            (number, "".join(cell["source"]))
            for number, cell in enumerate(json.loads(read_bytes(path))["cells"], 1)
            if cell["cell_type"] == "code"
            and SKIP_TAG not in cell.get("metadata", {}).get("tags", ())
        ]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is truncated or is not a notebook: {error}") from None
    shell = _quiet_shell()
    for number, source in cells:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            result = shell.run_cell(source, store_history=True)
        if failure := result.error_before_exec or result.error_in_exec:
            if isinstance(failure, KeyboardInterrupt):
                raise failure
            raise InputError(
                f"Importing {path} failed in cell {number}: {error_text(failure)} "
                f"(a cell with the tag {SKIP_TAG!r} is left out)"
            )
    return shell.user_module


def _quiet_shell() -> Any:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Shell(InteractiveShell):
        def enable_gui(self, gui: Any = None) -> None:
            """There are no windows, and `%matplotlib inline` must not fail for that."""

        def showtraceback(self, *_: Any, **__: Any) -> None:
            """The caller reports the error in one line."""

    if InteractiveShell.initialized():
        return InteractiveShell.instance()
    os.environ.setdefault("MPLBACKEND", "agg")
    with tempfile.TemporaryDirectory() as profile:
        config = Config({"HistoryManager": {"enabled": False}})
        return Shell.instance(config=config, ipython_dir=profile)
