"""A hash of a table's meaning: the same for any file format, number width or pandas version."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fineness_lab.engine.files import digest
from fineness_lab.errors import InputError

_EXACT_IN_FLOAT = 2**53


@dataclass(frozen=True)
class DataFingerprint:
    """What identifies a table, and where it was read.

    Attributes
    ----------
    content_sha256 : str
        The hash that decides whether two tables are the same.
    n_rows : int
        Its length.
    columns, column_sha256 : list of str
        Each column's name and hash, which say how two tables differ.
    source, source_from_output : str, optional
        Its file: as it was named, and from the output folder.
    read_options : dict
        The options of `read_table` that gave it.

    Examples
    --------
    >>> fl.fingerprint_panel(fl.use_data("wine")).n_rows
    178
    """

    content_sha256: str
    n_rows: int
    columns: list[str]
    source: str | None = None
    column_sha256: list[str] = field(default_factory=list, repr=False)
    source_from_output: str | None = field(default=None, repr=False)
    read_options: dict[str, Any] = field(default_factory=dict, repr=False)

    def differences(self, current: "DataFingerprint") -> list[str]:
        """Say how another table differs from this one.

        Parameters
        ----------
        current : DataFingerprint
            The other table's.

        Returns
        -------
        list of str
            Empty if they are the same.
        """
        if self.content_sha256 == current.content_sha256:
            return []
        before = dict(zip(self.columns, self.column_sha256, strict=False))
        now = dict(zip(current.columns, current.column_sha256, strict=False))
        same_rows = self.n_rows == current.n_rows
        changed = [
            name for name in before if same_rows and now.get(name, before[name]) != before[name]
        ]
        named = {
            "missing column": [name for name in self.columns if name not in current.columns],
            "new column": [name for name in current.columns if name not in self.columns],
            "other values in column": changed,
        }
        found = [] if same_rows else [f"{current.n_rows:,} rows, not {self.n_rows:,}"]
        for what, names in named.items():
            if names:
                more = f" and {len(names) - 8} more" if len(names) > 8 else ""
                found.append(f"{what} {', '.join(map(repr, names[:8]))}{more}")
        if not found and self.columns != current.columns:
            return ["the columns are in another order"]
        return found or ["other values"]


NO_DATA = DataFingerprint(digest([0, [], []]), 0, [])


def fingerprint_panel(df: pd.DataFrame, source: str | None = None) -> DataFingerprint:
    """Hash a table's values, column names and row order. Its index and number widths do not count.

    Parameters
    ----------
    df : DataFrame
        The table.
    source : str, optional
        Its file, to keep beside the hash.

    Returns
    -------
    DataFingerprint

    Examples
    --------
    >>> table = fl.use_data("wine")
    >>> fl.fingerprint_panel(table).differences(fl.fingerprint_panel(table.assign(hue=0)))
    ["other values in column 'hue'"]
    """
    if not isinstance(df, pd.DataFrame):
        raise InputError(f"A fingerprint needs a DataFrame; got a {type(df).__name__}.")
    columns = [column for _, column in df.items()]
    if df.size < 500_000:
        hashes = [_column_hash(column) for column in columns]
    else:
        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            hashes = list(threads.map(_column_hash, columns))
    names = [str(name) for name in df.columns]
    source = None if source is None else str(source)
    return DataFingerprint(digest([len(df), names, hashes]), len(df), names, source, hashes)


def _column_hash(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object if column.hasnans else column.dtype.categories.dtype)
    missing = column.isna().to_numpy()
    has_gaps = bool(missing.any())
    present = column[~missing] if has_gaps else column
    kind, buffers = _canonical(present) if len(present) else ("empty", [])
    hashed = hashlib.sha256(kind.encode() + b"\0")
    for buffer in [np.packbits(missing).data, *buffers]:
        hashed.update(buffer)
    return hashed.hexdigest()


def _canonical(values: pd.Series) -> tuple[str, list[Any]]:
    """The kind of a column without gaps, and its values as little-endian buffers."""
    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean":
        return "boolean", [np.packbits(values.to_numpy(bool))]
    if kind == "integer" and max(-int(values.min()), int(values.max())) > _EXACT_IN_FLOAT:
        return "large integer", _text_buffers(values.astype(str))
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        # Whole numbers count as floats: one gap turns them into floats in a CSV file.
        return "number", [values.to_numpy("<f8") + 0.0]
    if kind == "string":
        return "text", _text_buffers(values)
    if kind in ("datetime64", "datetime", "date"):
        dates = pd.to_datetime(values, utc=getattr(values.iloc[0], "tzinfo", None) is not None)
        zone = "" if dates.dt.tz is None else " in UTC"
        return f"date{zone}", _seconds_and_nanoseconds(pd.DatetimeIndex(dates))
    if kind in ("timedelta64", "timedelta"):
        return "duration", _seconds_and_nanoseconds(pd.TimedeltaIndex(values))
    return "mixed", _text_buffers(values.astype(object).map(_tagged))


def _seconds_and_nanoseconds(times: Any) -> list[Any]:
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[times.unit]
    seconds, rest = np.divmod(times.asi8, per_second)
    return [seconds.astype("<i8"), (rest * (10**9 // per_second)).astype("<i8")]


def _tagged(value: Any) -> str:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    return f"{type(value).__name__}:{value}"


def _text_buffers(values: pd.Series) -> list[Any]:
    text = pa.chunked_array(pa.table([pa.array(values)], ["text"])[0]).cast(pa.large_string())
    lengths, contents = [], []
    for chunk in text.chunks:
        if len(chunk):
            _, offsets, content = chunk.buffers()
            ends = np.frombuffer(offsets, "<i8", len(chunk) + 1, 8 * chunk.offset)
            lengths.append(np.diff(ends).astype("<u4"))
            contents.append(memoryview(content or b"")[ends[0] : ends[-1]])
    return lengths + contents
