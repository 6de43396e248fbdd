"""Reading users' files, and the built-in data."""

from fineness_lab.tables.builtin import BUILTIN, builtin_table
from fineness_lab.tables.columns import find_column, label_codes
from fineness_lab.tables.dates import ambiguous_dates, as_dates
from fineness_lab.tables.frames import tidy_frame
from fineness_lab.tables.reader import read_table, read_with_report
from fineness_lab.tables.reading import Reading

__all__ = [
    "BUILTIN",
    "Reading",
    "ambiguous_dates",
    "as_dates",
    "builtin_table",
    "find_column",
    "label_codes",
    "read_table",
    "read_with_report",
    "tidy_frame",
]
