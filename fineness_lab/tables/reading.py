"""What the reader returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from fineness_lab.displayable import Displayable
from fineness_lab.tables.options import counted

_KINDS = {"b": "true/false", "i": "number", "u": "number", "f": "number", "M": "date", "m": "time"}


@dataclass(frozen=True, eq=False, repr=False)
class Reading(Displayable):
    """A table, the options that read it the same way again, and what the reader did to it.

    Attributes
    ----------
    table : pandas.DataFrame
        What was read.
    options : dict
        The read options, given or found. Pass them to `read_table` to skip the guessing.
    notes : tuple of str
        A sentence for each thing that was skipped or converted.
    file_sha256 : str or None
        The SHA-256 of the file's bytes. None for a table that came from no file.
    left_out : int
        How many rows of `table` a run leaves out because they have no target.

    Examples
    --------
    >>> from pathlib import Path
    >>> from fineness_lab.tables import read_with_report
    >>> _ = Path("sales.csv").write_text("Sales\\nitem;price\\npen;2\\nink;3\\n")
    >>> reading = read_with_report("sales.csv")
    >>> reading.options["separator"], reading.options["skip_rows"]
    (';', 1)
    """

    table: pd.DataFrame
    options: dict[str, Any]
    notes: tuple[str, ...] = ()
    file_sha256: str | None = None
    left_out: int = 0

    def frame(self) -> pd.DataFrame:
        """List the columns.

        Returns
        -------
        pandas.DataFrame
            A row for each column: its name, its type, and how many of its values are missing.
        """
        rows = [
            (name, _kind(values), int(values.isna().sum())) for name, values in self.table.items()
        ]
        return pd.DataFrame(rows, columns=["column", "type", "missing"])

    def summary(self) -> str:
        """Describe the table in a sentence.

        Returns
        -------
        str
            The numbers of rows, of columns by type, and of missing values.
        """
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


def _kind(values: pd.Series) -> str:
    if values.dtype == object and pd.api.types.infer_dtype(values) == "boolean":
        return _KINDS["b"]
    return _KINDS.get(values.dtype.kind, "text")
