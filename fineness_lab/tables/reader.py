"""One reader for tables, panels and prediction files."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from fineness_lab.displayable import Displayable
from fineness_lab.errors import InputError, suggestion
from fineness_lab.tables import formats
from fineness_lab.tables.delimited import as_utf8, delimited_grid
from fineness_lab.tables.layout import table_in
from fineness_lab.tables.options import Options, counted, require_bytes
from fineness_lab.tables.streamed import streamed_columns
from fineness_lab.tables.values import typed_frame

_KINDS = {"b": "true/false", "i": "number", "u": "number", "f": "number", "M": "date", "m": "time"}


@dataclass(frozen=True, eq=False, repr=False)
class Reading(Displayable):
    """A table, the options that read it the same way again, and what the reader did to it."""

    table: pd.DataFrame
    options: dict[str, Any]
    notes: tuple[str, ...] = ()
    file_sha256: str | None = None
    left_out: int = 0
    """Rows of `table` that a run leaves out because they have no target."""

    def frame(self) -> pd.DataFrame:
        """One row a column: its type and how many of its values are missing."""
        rows = [
            (name, _kind(values), int(values.isna().sum())) for name, values in self.table.items()
        ]
        return pd.DataFrame(rows, columns=["column", "type", "missing"])

    def summary(self) -> str:
        columns = self.frame()
        kinds = ", ".join(f"{n} {kind}" for kind, n in columns.groupby("type").size().items())
        text = (
            f"{counted(len(self.table), 'row')} and {counted(len(columns), 'column')} ({kinds}), "
            f"with {counted(int(columns['missing'].sum()), 'missing value')}."
        )
        if self.left_out:
            text += f" Left out for want of a target: {counted(self.left_out, 'row')}."
        return text

    def __repr__(self) -> str:
        return "\n  ".join([f"Reading: {self.summary()}", *self.notes])


def read_table(path: str | Path, **options: Any) -> pd.DataFrame:
    """Read CSV, TSV, Parquet, a workbook or JSON Lines, compressed or not.

    The layout is found from the content. What is ambiguous raises an InputError that names the
    option which settles it: encoding, separator, sheet, skip_rows, header, unit_rows, skip_footer,
    names, decimal, date_format, missing or types. `read_with_report` also says what was done.
    """
    return read_with_report(path, **options).table


def read_with_report(path: str | Path, **options: Any) -> Reading:
    """As `read_table`, with notes on all that was skipped or converted."""
    settings = Options.checked(options)
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the path of a file; got a {type(path).__name__}.")
    path = Path(path).expanduser()
    try:
        if not path.is_file():
            raise _no_file(path)
        with path.open("rb") as file:
            try:
                require_bytes(path.stat().st_size)
                return _streamed(file, deepcopy(settings)) or _whole(file, settings)
            except InputError as error:
                raise InputError(f"{path.name}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from None


def _streamed(file: BinaryIO, options: Options) -> Reading | None:
    hashed = hashlib.sha256()
    if not (named := streamed_columns(file, options, hashed)):
        return None
    rows = np.arange(len(next(iter(named.values())))) + 2
    table = typed_frame(named, rows, options)
    return Reading(table, options.resolved(), tuple(options.notes), hashed.hexdigest())


def _whole(file: BinaryIO, options: Options) -> Reading:
    file.seek(0)
    data = file.read()
    with ThreadPoolExecutor(1) as thread:
        hashed = thread.submit(hashlib.sha256, data)
        table = _parsed(data, options)
    return Reading(table, options.resolved(), tuple(options.notes), hashed.result().hexdigest())


def _parsed(data: bytes, options: Options) -> pd.DataFrame:
    data = formats.unpacked(data)
    is_parquet = data.startswith(b"PAR1\x15") or data[:4] == data[-4:] == b"PAR1"
    if is_parquet or formats.is_workbook(data):
        options.separator = None
        if is_parquet:
            return typed_frame(*formats.parquet_columns(data, options), options, stored_types=True)
        return typed_frame(*table_in(formats.workbook_grid(data, options), options), options)
    data = as_utf8(data, options)
    if not data or data.isspace():
        raise InputError("The file is empty.")
    if formats.is_json(data):
        options.separator = None
        return typed_frame(*formats.json_columns(data, options), options)
    return typed_frame(*table_in(delimited_grid(data, options), options), options)


def _no_file(path: Path) -> InputError:
    if path.is_dir():
        return InputError(f"{str(path)!r} is a folder. Give one file in it.")
    near = suggestion(path.name, os.listdir(path.parent)) if path.parent.is_dir() else ""
    hint = f" {near}" if near.startswith("Did") else ""
    return InputError(f"There is no file {str(path)!r}.{hint}")


def _kind(values: pd.Series) -> str:
    if values.dtype == object and pd.api.types.infer_dtype(values) == "boolean":
        return _KINDS["b"]
    return _KINDS.get(values.dtype.kind, "text")
