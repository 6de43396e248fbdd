"""One reader for tables, panels and prediction files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.errors import InputError


@dataclass(frozen=True, eq=False)
class Reading:
    """A table, the options that read it the same way again, and what the reader did to it."""

    table: pd.DataFrame
    options: dict[str, Any]
    notes: tuple[str, ...] = ()
    file_sha256: str | None = None


def read_with_report(path: str | Path, **options: Any) -> Reading:
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    if path.suffix == ".parquet":
        return Reading(pd.read_parquet(path), {})
    return Reading(pd.read_csv(path, sep=None, engine="python"), {})


def read_table(path: str | Path, **options: Any) -> pd.DataFrame:
    return read_with_report(path, **options).table
