"""A run's data: load it once, note where it came from, and find it again."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.engine.files import digest, write_atomic
from fineness_lab.engine.fingerprint import DataFingerprint, fingerprint_panel
from fineness_lab.engine.record import DataMismatchError, ReproduceError, ReproducibilityRecord
from fineness_lab.errors import InputError
from fineness_lab.tables import BUILTIN, Reading, builtin_table, read_with_report, tidy_frame

_BUILTIN = "builtin:"
_KEPT = "kept:"
_MEANING = ("date_format", "decimal", "missing", "types")


@dataclass(frozen=True, eq=False)
class RunData:
    """The table that a run uses, and the fingerprint of that very table."""

    reading: Reading
    fingerprint: DataFingerprint
    name: str
    path: Path | None = None

    @property
    def table(self) -> pd.DataFrame:
        return self.reading.table

    def located(self, root: Path, keep_data: bool = True) -> DataFingerprint:
        """The fingerprint for a record under `root`. A table with no file is kept there."""
        if self.path is not None:
            return replace(self.fingerprint, **whereabouts(self.path, root))
        if self.fingerprint.source or not keep_data:
            return self.fingerprint
        copy = _keep(self.table, self.fingerprint, root)
        return replace(self.fingerprint, source=f"{_KEPT}data/{copy.name}")


def load_data(data: Any, read_options: Mapping[str, Any] | None = None) -> RunData:
    """`data` is a DataFrame, a path or the name of a built-in data set."""
    if isinstance(data, RunData):
        return data
    if isinstance(data, pd.DataFrame):
        if read_options:
            raise InputError("read_options say how to read a file, and this is a DataFrame.")
        table = tidy_frame(data)
        return RunData(Reading(table, {}), fingerprint_panel(table), "table")
    if not isinstance(data, str | Path):
        raise InputError(f"data must be a DataFrame or a path; got a {type(data).__name__}.")
    if data in BUILTIN and not Path(data).is_file():
        table = builtin_table(str(data))
        return RunData(Reading(table, {}), fingerprint_panel(table, f"{_BUILTIN}{data}"), str(data))
    reading = read_with_report(data, **(read_options or {}))
    fingerprint = replace(fingerprint_panel(reading.table), read_options=reading.options)
    path = Path(os.path.abspath(Path(data).expanduser()))
    stem = Path(path.stem).stem if path.suffix in (".gz", ".bz2", ".xz", ".zst") else path.stem
    return RunData(reading, fingerprint, stem, path)


def recorded_table(record: ReproducibilityRecord, path: str | Path | None = None) -> pd.DataFrame:
    """The record's data as it is today, from `path` or from where the run read it."""
    return find_table(record.data, record.root, path)


def find_table(
    data: DataFingerprint, root: Path | None, path: str | Path | None = None
) -> pd.DataFrame:
    source = data.source or ""
    if path is not None:
        return _read_again(path, data)
    if source.removeprefix(_BUILTIN) in BUILTIN and source.startswith(_BUILTIN):
        return builtin_table(source.removeprefix(_BUILTIN))
    if root and (copy := _kept_copy(root, data)).is_file() and not data.source_from_output:
        try:
            return pd.read_parquet(copy)
        except (OSError, ValueError) as error:
            raise ReproduceError(f"The kept data {copy} is damaged: {error}") from None
    places = [root / data.source_from_output] if root and data.source_from_output else []
    for place in [*places, Path(source).expanduser()]:
        if place.is_file():
            return _read_again(place, data)
    lost = f"is no longer at {source.removeprefix(_KEPT)}" if source else "was not kept"
    raise ReproduceError(f"The run's data {lost}. Give it with --data, panel= or panel_path=.")


def checked_table(data: DataFingerprint, root: Path | None) -> pd.DataFrame:
    """The very table that `data` describes."""
    table = find_table(data, root)
    if data.differences(current := fingerprint_panel(table)):
        raise DataMismatchError(data, current)
    return table


def _read_again(path: str | Path, data: DataFingerprint) -> pd.DataFrame:
    """The reading of a file that comes closest to the recorded table.

    The recorded options describe one file. The same table saved another way needs only those that
    say what its values mean, and a table that never was a file may have held its dates as text.
    """
    recorded = dict(zip(data.columns, data.column_sha256, strict=False))
    meaning = {k: v for k, v in data.read_options.items() if k in _MEANING}
    attempts = [data.read_options, meaning, {k: meaning[k] for k in meaning if k != "decimal"}, {}]
    readings, errors = [], []
    for number, options in enumerate(attempts):
        if options in attempts[:number]:
            continue
        try:
            table = read_with_report(path, **options).table
        except InputError as error:
            errors.append(error)
            continue
        found = fingerprint_panel(table)
        if not data.differences(found):
            return table
        hashes = dict(zip(found.columns, found.column_sha256, strict=True))
        other = [name for name in recorded if hashes.get(name, recorded[name]) != recorded[name]]
        shared = len(hashes.keys() & recorded.keys())
        readings.append(((shared, shared - len(other), -len(hashes)), table))
        if not (options or data.read_options) and other:
            as_text = [name for name in other if table[name].dtype.kind == "M"]
            attempts.append({"types": dict.fromkeys(as_text, "text")} if as_text else {})
    if not readings:
        raise errors[0]
    return max(readings, key=lambda reading: reading[0])[1]


def _kept_copy(root: Path, data: DataFingerprint) -> Path:
    source = data.source or ""
    name = source if source.startswith(_KEPT) else f"{data.content_sha256}.parquet"
    return root / "data" / Path(name).name


def _keep(table: pd.DataFrame, data: DataFingerprint, root: Path) -> Path:
    """One copy a fingerprint; a second only for other types, which can change a result."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        # Dictionaries only slow down columns of measurements.
        repeating = [name for name, dtype in table.dtypes.items() if dtype.kind != "f"]
        content = table.to_parquet(index=False, use_dictionary=repeating)
    except pa.ArrowException as error:
        raise InputError(
            f"The table cannot be kept as Parquet: {error}. "
            "Convert that column, or pass keep_data=False."
        ) from None
    types = pq.read_schema(pa.BufferReader(content)).remove_metadata()
    first = _kept_copy(root, data)
    for copy in (first, first.with_stem(f"{first.stem}-{digest(list(map(str, types)))[:8]}")):
        with suppress(OSError, ValueError):
            if copy.read_bytes() == content:
                return copy
            if not data.differences(fingerprint_panel(pd.read_parquet(copy))):
                if pq.read_schema(copy).equals(types):
                    return copy
                continue
        break
    # The copy is absent or damaged.
    write_atomic(copy, content, durable=True)
    return copy


def whereabouts(path: Path, root: Path) -> dict[str, Any]:
    """Paths that survive a move of the project, and do not spell out the home folder."""
    home, here = Path.home(), Path.cwd()
    if path.is_relative_to(home):
        path = home.resolve() / path.relative_to(home)
    home = home.resolve()
    if path.is_relative_to(here) and root.is_relative_to(here) and not home.is_relative_to(here):
        source = path.relative_to(here).as_posix()
    elif path.is_relative_to(home):
        source = f"~/{path.relative_to(home).as_posix()}"
    else:
        source = path.as_posix()
    names_home = path.is_relative_to(home) and not root.is_relative_to(home)
    if names_home or path.anchor != root.anchor:
        return {"source": source}
    return {"source": source, "source_from_output": Path(os.path.relpath(path, root)).as_posix()}
