"""The run history as a table."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.certification.components import LEVELS
from fineness_lab.engine.experiment import known_kinds, reader_of
from fineness_lab.engine.files import plain
from fineness_lab.engine.history import read_history
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT, output_root, read_evidence
from fineness_lab.errors import InputError, require_choice, require_integer, suggestion
from fineness_lab.tables.named_rows import NamedRows
from fineness_lab.trust.levels import Level, failed_checks, level_of

_COLUMNS = "run_id created_at kind name metric value se reproduced level data"


def runs(
    out: str | Path = DEFAULT_OUT,
    kind: str | None = None,
    name: str | None = None,
    *,
    data: str | None = None,
    since: Any = None,
    level: str | None = None,
    config: Mapping[str, Any] | None = None,
    limit: int | None = None,
) -> pd.DataFrame:
    """List the runs of an output folder, newest first. A damaged record is named in a warning.

    Parameters
    ----------
    out : str or Path
        The output folder.
    kind : str, optional
        ``comparison``, ``backtest``, ``certification``, ``notebook``, ``grid`` or ``ranking``.
    name : str, optional
        Any part of the run's name.
    data : str, optional
        The start of the data's fingerprint.
    since : str or date, optional
        The earliest time at which it was made.
    level : str, optional
        This level or a higher one.
    config : dict, optional
        Settings, or a notebook's parameters, that the run must have. One point of a grid suffices.
    limit : int, optional
        The most rows to give.

    Returns
    -------
    DataFrame
        A row a run, with its headline number. ``level`` is what its evidence supports now.

    Examples
    --------
    >>> c = fl.compare("wine", models="weak", cv="2x1")
    >>> fl.runs(kind="comparison").run_id[0] == c.record.run_id
    True
    """
    if kind is not None:
        require_choice("kind of run", kind, known_kinds())
    if level is not None:
        require_choice("level", level := level.upper(), LEVELS)
    records, damaged = read_history(root := output_root(out))
    for message in damaged:
        warnings.warn(message, stacklevel=2)
    for key in config or ():
        known = (name for r in records for each in reader_of(r).settings(r) for name in each)
        if records and key not in (names := set(known)):
            raise InputError(f"No run has the setting {key!r}. {suggestion(key, sorted(names))}")
    failed, default = list(filter(failed_checks, records)), output_root()
    rows = [
        _row(record, level_of(record, history=records, failed=failed))
        for record in reversed(records)
        if kind in (None, record.kind)
        and (root == default or record.root == root)
        and (name or "").casefold() in record.name.casefold()
        and record.data.content_sha256.startswith(data or "")
        and (not config or _has(record, plain(config)))
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS.split()).astype({"value": float, "se": float})
    created = pd.to_datetime(table["created_at"], utc=True, format="ISO8601", errors="coerce")
    table["created_at"] = created.dt.floor("s")
    if since is not None:
        table = table[created >= _moment(since)]
    if level is not None:
        table = table[table["level"] >= level]
    table = table[: limit and require_integer("limit", limit, 1)].reset_index(drop=True)
    table = NamedRows(table)
    table.attrs["out"] = str(out)
    return table


def _has(record: ReproducibilityRecord, wanted: Mapping[str, Any]) -> bool:
    return any(
        all(key in setting and setting[key] == value for key, value in wanted.items())
        for setting in reader_of(record).settings(record)
    )


def _row(record: ReproducibilityRecord, level: Level | None) -> tuple[Any, ...]:
    numbers = [key for key, value in record.metrics.items() if isinstance(value, int | float)]
    metric = str(record.details.get("headline") or next(iter(numbers), ""))
    outcomes = [
        e.get("status") for e in read_evidence(record, "reproduction") if e.get("data_match")
    ]
    return (
        *(record.run_id, record.created_at, record.kind, record.name, metric),
        record.metrics[metric] if metric in numbers else None,
        record.errors.get(metric),
        outcomes[-1] == "reproduced" if outcomes else None,
        "" if level is None else level.level,
        record.data.content_sha256[:12] if record.data.columns else "",
    )


def _moment(since: Any) -> pd.Timestamp:
    try:
        return pd.to_datetime(since, utc=True, format="ISO8601")
    except (TypeError, ValueError):
        raise InputError(f"since must be a date such as 2025-03-31; got {since!r}.") from None
