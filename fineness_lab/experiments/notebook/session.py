"""What runs inside the kernel: a notebook declares its data and logs its metrics here."""

import json
import os
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fineness_lab.engine import journal
from fineness_lab.engine.seeds import seed_everything
from fineness_lab.errors import InputError, LabError, require_number
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.notebook.logged import facts_of
from fineness_lab.experiments.notebook.watching import Usage

if TYPE_CHECKING:
    import pandas as pd

SETTINGS = "FINENESS_LAB_SESSION"
# This module, as an expression that leaves no name behind in the user's notebook.
IN_KERNEL = f"__import__('importlib').import_module({__name__!r})"


@dataclass
class Session:
    """What the runner asks of a kernel. In a reproduction, `tables` are the checked ones."""

    root: str
    seeds: dict[str, int | None] = field(default_factory=dict)
    preload: list[str] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    tables: list[str] | None = None
    watched: bool = False


_session: Session | None = None


def use_data(data: Any, *, keep_data: bool = True, **read_options: Any) -> "pd.DataFrame":
    """Declare a table that a notebook works on, and get it.

    Work on the table that this returns, since a reproduction hands back the one that it checked.
    Call it once for each table. Outside `run_notebook` it only reads the table.

    Parameters
    ----------
    data : str, Path or DataFrame
        A file, the name of a built-in data set such as "wine", or a table in memory.
    keep_data : bool, default True
        Whether the output folder keeps a copy of a table that was given in memory.
    **read_options
        Passed to `read_table`, for a file.

    Returns
    -------
    DataFrame
        The table, with the index 0, 1, 2, ... A DataFrame's own labels become columns.

    Examples
    --------
    >>> table = fl.use_data("wine")
    >>> len(table)
    178
    """
    import pandas as pd

    from fineness_lab.engine.data import load_data
    from fineness_lab.engine.fingerprint import fingerprint_panel

    in_memory = isinstance(data, pd.DataFrame)
    if in_memory and (any(data.index.names) or data.index.dtype.kind not in "iu"):
        data = data.reset_index(allow_duplicates=True)
    if _session is None or _session.tables is None:
        loaded = load_data(data, read_options)
        if _session is not None:
            journal.note("data", **asdict(loaded.located(Path(_session.root), keep_data)))
        return loaded.table
    if not _session.tables:
        raise InputError("The notebook declares more tables now than when it was recorded.")
    # The runner wrote this file a moment ago, in a private folder.
    checked = pd.read_pickle(_session.tables.pop(0))
    if not in_memory:
        journal.note("data")
        return checked
    built = load_data(data)
    journal.note("data", **asdict(built.fingerprint))
    # Where the values are equal, the notebook's own table has the very types of the first run.
    return checked if built.fingerprint.differences(fingerprint_panel(checked)) else built.table


def log_metrics(metrics: Mapping[str, Any] | None = None, /, **more: Any) -> None:
    """Name the numbers that a reproduction of the notebook must give again.

    If a name is logged twice, the last value counts. Outside `run_notebook` nothing is stored.

    Parameters
    ----------
    metrics : mapping, optional
        Names with their values, each a number or an `Estimate`, whose error and draws are
        kept too, so that it pairs with another run's.
    **more
        The same, as keywords.

    Examples
    --------
    >>> fl.log_metrics({"top-1 error": 0.08}, mean=fl.Estimate(2.0, 0.1), rows=178)
    """
    for name, value in {**({} if metrics is None else metrics), **more}.items():
        if not isinstance(value, Estimate | Real | np.bool_):
            raise InputError(
                f"The metric {name!r} must be a number or an Estimate; "
                f"got a {type(value).__name__}."
            )
        if _session is not None:
            journal.note("metric", name=str(name), **facts_of(value))


def log_timings(timings: Mapping[str, float] | None = None, /, **more: float) -> None:
    """Keep seconds, or any other cost, in the notebook's record.

    A reproduction never compares them. Outside `run_notebook` nothing is stored.

    Parameters
    ----------
    timings : mapping, optional
        Names with their values, each a finite number.
    **more
        The same, as keywords.

    Examples
    --------
    >>> fl.log_timings(fit=0.8, predict=0.02)
    """
    for name, value in {**({} if timings is None else timings), **more}.items():
        seconds = require_number(f"The timing {name!r}", value)
        if _session is not None:
            journal.note("timing", name=str(name), value=seconds)


def secret(name: str) -> Any:
    """A parameter that reaches the kernel without being written into the notebook."""
    if _session is None or name not in _session.secrets:
        raise InputError(f"The parameter {name!r} looks like a credential, and was not stored.")
    return eval(_session.secrets[name])


def begin() -> None:
    """Runs ahead of the first cell, while the runner is still importing papermill."""
    from IPython import get_ipython

    global _session
    _session = Session(**json.loads(os.environ.pop(SETTINGS)))
    session, events = _session, get_ipython().events

    # Not sooner: IPython draws from `random` to pick a tip whenever the runner greets it.
    def seed_first_cell(info: Any) -> None:
        events.unregister("pre_run_cell", seed_first_cell)
        if session.watched:
            events.register("post_run_cell", Usage(session.root).report)
        seed_everything(session.seeds)
        journal.note("ready")

    events.register("pre_run_cell", seed_first_cell)
    events.register("post_run_cell", _note_failure)
    for module in _session.preload:
        # The cell that needs a broken module will report it.
        with suppress(Exception):
            import_module(module)


def _note_failure(result: Any) -> None:
    error = result and (result.error_before_exec or result.error_in_exec)
    if isinstance(error, BaseException):
        frames = traceback.extract_tb(error.__traceback__)
        # IPython 7 has its own name for a cell's frame.
        line = next((f.line for f in frames if f.name.startswith(("<module>", "<cell line"))), None)
        facts = {"type": type(error).__name__, "message": str(error), "line": line}
        journal.note("failure", expected=isinstance(error, LabError), **facts)
