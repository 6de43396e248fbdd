"""A run's data: load it once, note where it came from, and find it again."""

import os
import pickle
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.engine.files import digest, replacing
from fineness_lab.engine.fingerprint import NO_DATA, DataFingerprint, fingerprint_panel
from fineness_lab.engine.inputs import file_version
from fineness_lab.engine.objects import object_digest
from fineness_lab.engine.places import places, whereabouts
from fineness_lab.engine.record import DataMismatchError, ReproduceError, ReproducibilityRecord
from fineness_lab.errors import InputError
from fineness_lab.tables import BUILTIN, Reading, builtin_table, read_with_report
from fineness_lab.tables.frames import Form, tidy

FORM_FILE = "form.pkl"
_CELLS_AT_ONCE = 1_000_000
_BUILTIN = "builtin:"
_KEPT = "kept:"
_MEANING = ("date_format", "decimal", "missing", "types")
_changes: dict[tuple[str | None, str, str], list[str]] = {}


@dataclass(frozen=True, eq=False)
class RunData:
    """The table that a run uses, its fingerprint, and the form in which the user gave it."""

    reading: Reading
    fingerprint: DataFingerprint
    name: str
    path: Path | None = None
    form: Form = field(default_factory=Form)

    @property
    def table(self) -> pd.DataFrame:
        return self.reading.table

    @property
    def is_built(self) -> bool:
        """Whether the user's program made the table, so that a reproduction will not."""
        return self.path is None and not self.fingerprint.source and bool(self.table.size)

    @cached_property
    def identity(self) -> str:
        """Unlike the fingerprint, this changes with all that an estimator could notice."""
        types = list(map(str, self.table.dtypes))
        return digest([self.fingerprint.content_sha256, types, object_digest(self.form)])

    def located(self, root: Path, keep_data: bool = True) -> DataFingerprint:
        """The fingerprint for a record under `root`. A table with no file is kept there."""
        if self.path is not None:
            return replace(self.fingerprint, **whereabouts(self.path, root))
        if not (self.is_built and keep_data):
            return self.fingerprint
        copy = _keep(self.table, self.fingerprint, root)
        return replace(self.fingerprint, source=f"{_KEPT}data/{copy.name}")


def no_data() -> RunData:
    return RunData(Reading(pd.DataFrame(), {}), NO_DATA, "")


def in_memory(table: pd.DataFrame, form: Form | None = None) -> RunData:
    """`table` is tidy already."""
    return RunData(Reading(table, {}), fingerprint_panel(table), "table", None, form or Form())


def load_data(data: Any, read_options: Mapping[str, Any] | None = None) -> RunData:
    """`data` is a table in memory, a path or the name of a built-in data set."""
    if not isinstance(data, str | Path):
        if read_options:
            raise InputError("read_options say how to read a file, and this table is in memory.")
        return in_memory(*tidy(data))
    if data in BUILTIN and not Path(data).is_file():
        table = builtin_table(str(data))
        return RunData(Reading(table, {}), fingerprint_panel(table, f"{_BUILTIN}{data}"), str(data))
    reading = read_with_report(data, **(read_options or {}))
    fingerprint = replace(fingerprint_panel(reading.table), read_options=reading.options)
    path = Path(os.path.abspath(Path(data).expanduser()))
    stem = Path(path.stem).stem if path.suffix in (".gz", ".bz2", ".xz", ".zst") else path.stem
    return RunData(reading, fingerprint, stem, path)


def recorded_data(
    record: ReproducibilityRecord, given: Any = None, trusted: bool = False
) -> RunData:
    """The record's data as it is today: `given` as a table or a path, or where the run read it.

    If `trusted`, it gets back the form in which it was first given, which loads a pickle.
    """
    if record.data.content_sha256 == NO_DATA.content_sha256:
        if given is not None:
            raise ReproduceError("The run declared no table, so it cannot be given other data.")
        return no_data()
    if given is None or isinstance(given, str | Path):
        data = in_memory(find_table(record.data, record.root, given))
    else:
        data = load_data(given)
    if not (trusted and FORM_FILE in record.files and record.folder):
        return replace(data, form=replace(data.form, index=None))
    form: Form = pickle.loads(record.read(FORM_FILE))
    if record.data.differences(data.fingerprint) or not (form.columns or form.index is not None):
        form = replace(form, index=data.form.index, columns=data.form.columns)
    return replace(data, form=form)


def checked_data(
    record: ReproducibilityRecord, given: Any = None, trusted: bool = False
) -> RunData:
    """The very table that the run used."""
    data = recorded_data(record, given, trusted)
    if record.data.differences(data.fingerprint):
        raise DataMismatchError(record.data, data.fingerprint)
    return data


def changed_data(record: ReproducibilityRecord) -> list[str]:
    """How the run's data file differs from what the run read. One that is gone says nothing."""
    path = next((p for p in places(vars(record.data), record.root) if p.is_file()), None)
    if path is None or (version := file_version(path)) == record.details.get("data_version"):
        return []
    key = (version, record.data.content_sha256, digest(record.data.read_options))
    if key not in _changes:
        try:
            _changes[key] = record.data.differences(
                fingerprint_panel(_read_again(path, record.data))
            )
        except InputError as error:
            _changes[key] = [str(error).rstrip(".")]
    return _changes[key]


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
    for place in places(vars(data), root):
        if place.is_file():
            return _read_again(place, data)
    lost = f"is no longer at {source.removeprefix(_KEPT)}" if source else "was not kept"
    raise ReproduceError(f"The run's data {lost}. Give it with --data, panel= or panel_path=.")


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
        types = pa.Schema.from_pandas(table, preserve_index=False)
        copy = _kept_copy(root, data)
        with suppress(OSError, ValueError):
            if not pq.read_schema(copy).equals(types):
                copy = copy.with_stem(f"{copy.stem}-{digest(list(map(str, types)))[:8]}")
        with suppress(OSError, ValueError):
            if not data.differences(fingerprint_panel(pd.read_parquet(copy))):
                return copy
        # The copy is absent or damaged. Measurements neither repeat nor compress.
        repeating = [name for name, dtype in table.dtypes.items() if dtype.kind != "f"]
        options = {"use_dictionary": repeating, "compression": dict.fromkeys(repeating, "snappy")}
        step = max(1000, _CELLS_AT_ONCE // table.shape[1])
        with (
            replacing(copy, durable=True) as file,
            pq.ParquetWriter(file, types, write_statistics=False, **options) as writer,
        ):
            for start in range(0, len(table), step):
                rows = table[start : start + step]
                writer.write(pa.Table.from_pandas(rows, types, preserve_index=False, nthreads=1))
    except pa.ArrowException as error:
        raise InputError(
            f"The table cannot be kept as Parquet: {error}. "
            "Convert that column, or pass keep_data=False."
        ) from None
    return copy
