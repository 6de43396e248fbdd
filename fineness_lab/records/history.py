"""Read the whole history, once: a record never changes, so each is kept while its file stands."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from fineness_lab.records.lookup import read_record
from fineness_lab.records.record import MalformedRecord, ReproducibilityRecord
from fineness_lab.records.store import RECORD_FILE, run_folders


def read_history(root: Path) -> tuple[list[ReproducibilityRecord], list[str]]:
    """The records under `root`, oldest first, and a line for each one that cannot be read."""
    records, damaged = [], []
    for folder in run_folders(root):
        with suppress(FileNotFoundError):
            stat = (file := folder / RECORD_FILE).stat()
            try:
                records.append(_read(file, stat.st_mtime_ns, stat.st_size))
            except MalformedRecord as error:
                damaged.append(str(error))
    return records, damaged


@lru_cache(maxsize=20_000)
def _read(file: Path, modified: int, size: int) -> ReproducibilityRecord:
    return read_record(file)
