"""Read the whole history, once: a record never changes, so each is kept while its file stands."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from fineness_lab.engine.lookup import read_record
from fineness_lab.engine.project import histories
from fineness_lab.engine.record import MalformedRecord, ReproducibilityRecord
from fineness_lab.engine.store import RECORD_FILE, run_folders


def read_history(root: Path) -> tuple[list[ReproducibilityRecord], list[str]]:
    """The records of `root`'s project, oldest first, and a line for each that cannot be read."""
    records, damaged, known = [], [], _read_before(root)
    for folder in run_folders(*histories(root)):
        with suppress(FileNotFoundError):
            stat = (file := folder / RECORD_FILE).stat()
            version = (folder.name, stat.st_mtime_ns, stat.st_size)
            try:
                if version not in known:
                    known[version] = read_record(file)
                records.append(known[version])
            except MalformedRecord as error:
                damaged.append(str(error))
    return records, damaged


@lru_cache(maxsize=4)
def _read_before(root: Path) -> dict[tuple[str, int, int], ReproducibilityRecord]:
    return {}
