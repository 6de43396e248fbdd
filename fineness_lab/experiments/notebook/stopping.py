"""Why a notebook did not reach its end."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from fineness_lab.engine.files import safe_name, write_atomic
from fineness_lab.errors import LabError
from fineness_lab.experiments.notebook.kernel import Execution
from fineness_lab.experiments.notebook.parameters import Prepared
from fineness_lab.experiments.notebook.template import INJECTED
from fineness_lab.progress import Interrupted


class NotebookFailed(LabError):
    """The last cell of a notebook was not reached.

    Parameters
    ----------
    message : str
        Where it stopped, and why.
    notebook : Path, optional
        The partial notebook, where one was kept.

    Examples
    --------
    >>> issubclass(fl.NotebookFailed, fl.LabError)
    True
    """

    def __init__(self, message: str, notebook: Path | None = None) -> None:
        super().__init__(f"{message} The partial notebook is {notebook}" if notebook else message)
        self.notebook = notebook


def stop_error(
    execution: Execution, prepared: Prepared, partial: Path | None, timeout: float
) -> BaseException:
    """Why a notebook did not reach its end, in one line."""
    if execution.stopped == "interrupt":
        return Interrupted("Interrupted.")
    cells = prepared.cells[: execution.cell + 1]
    number = sum(cell["id"] != INJECTED for cell in cells)
    place = f"cell {number} of {prepared.template.name}"
    failure = (execution.of("failure") or [{}])[-1]
    if execution.stopped == "timeout":
        message = f"The limit of {timeout:g} s ran out in {place}. Raise it with --timeout."
    elif execution.stopped == "died" or not failure:
        said = (execution.log.strip().splitlines() or ["a crash, exit() or too little memory"])[-1]
        message = f"The kernel died in {place}: {said[:300]}."
    elif failure["expected"] and prepared.template.built_in:
        message = failure["message"]
    else:
        line = f", at `{failure['line'][:100]}`" if failure["line"] else ""
        cause = f"{failure['type']}: {failure['message'][:1000]}".rstrip(":. \n")
        if failure["type"] == "SystemExit":
            cause = "it called sys.exit(), so the run is unfinished"
        message = f"Stopped in {place}{line}: {cause}."
    return NotebookFailed(prepared.censored(message), partial)


def keep_partial(root: Path, name: str, notebook: bytes) -> Path | None:
    stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{os.urandom(2).hex()}"
    path = root / "unfinished" / f"{stamp}-{safe_name(name)}.ipynb"
    # The reason for the failure matters more than a second one about the disk.
    with suppress(LabError):
        write_atomic(path, notebook)
        return path
    return None
