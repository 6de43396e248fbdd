"""What a cell's text looks like, and small operations on columns of text."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.Array | pa.ChunkedArray
Row: TypeAlias = list[str]
Columns: TypeAlias = tuple[dict[str, Cells], np.ndarray]
"""A table's columns by name, and the row of the file that each of its rows came from."""

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "NaT", "?", "\\N")
# Among words these may be categories. Among numbers or dates they are gaps, in any letter case.
MISSING_VALUE = (
    *(word.lower() for word in MISSING),
    *("none", "nil", "missing", "unknown", "n.a.", "n.a", "-nan", ".", "..", "-", "--", "---"),
    *("\N{EN DASH}", "\N{EM DASH}", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
CURRENCY = "[$€£¥₹]"
UNIT = rf" ?(?:%|{CURRENCY}|°[CF]|[kmc]m|kg|ms)| [A-Za-zµ/]+"
_NUMBER_LIKE = re.compile(
    rf"(?:[-+( ]|{CURRENCY}){{0,4}}[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)?-?(?:{UNIT})?\)?"
    r"|[-+]?(?i:inf|infinity)"
)
_TYPESET = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})


@dataclass(frozen=True)
class Grid:
    """Every row of a file as text. `lengths` counts each row's fields, if they differ."""

    columns: list[Cells]
    lengths: np.ndarray | None = None
    quoted: bool = False
    """Whether the first two lines start with a quote, as R writes a header and a row's name."""

    @classmethod
    def of(cls, rows: list[list[str]]) -> "Grid":
        columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
        return cls([pa.chunked_array([column]) for column in columns])

    def rows(self, start: int, count: int) -> list[list[str]]:
        pieces = (column.slice(start, count).to_pylist() for column in self.columns)
        return [[cell.strip() for cell in row] for row in zip(*pieces, strict=True)]


def looks_like_number(cell: str) -> bool:
    return _NUMBER_LIKE.fullmatch(in_plain_digits(cell)) is not None


def in_plain_digits(cell: str) -> str:
    """Full-width digits, typeset minus signs and no-break spaces as ASCII."""
    # Normalizing would turn the power 10² into 102.
    if cell.isascii() or any(unicodedata.category(letter) == "No" for letter in cell):
        return cell
    return unicodedata.normalize("NFKC", cell).translate(_TYPESET)


def is_gap(cell: str) -> bool:
    return cell.lower() in MISSING_VALUE


def sample_of(column: Cells, size: int = 64) -> list[str]:
    """Values from all along a column."""
    if len(column) <= size:
        return column.to_pylist()
    return [column[int(row)].as_py() for row in np.linspace(0, len(column) - 1, size)]


def blanked(column: Cells, mask: Cells) -> Cells:
    return pc.if_else(mask, pa.scalar(None, column.type), column) if any_of(mask) else column


def among(column: Cells, words: Sequence[str]) -> Cells:
    return pc.is_in(column, pa.array(words, column.type))


def without_gaps(column: Cells) -> Cells:
    return blanked(column, among(pc.ascii_lower(column), MISSING_VALUE))


def holds_text(column: Cells) -> Cells:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "")


def any_of(mask: Cells) -> bool:
    return bool(pc.any(mask).as_py())


def all_of(mask: Cells) -> bool:
    return not any_of(pc.invert(mask))


def matching(column: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(column, f"^(?:{pattern})$")


def cast_or_none(column: Cells, kind: pa.DataType) -> Cells | None:
    try:
        # A failing cast is slow, so a few values go first.
        column.slice(0, 64).cast(kind)
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def cell_text(value: object) -> str:
    """A workbook's or JSON's value as the text that reads back as that value."""
    if isinstance(value, float):
        if value.is_integer() and abs(value) <= 2**53:
            return str(int(value))
        # A fourth decimal keeps 1.234 from being taken for a thousand and more.
        text = repr(value)
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    return "" if value is None else str(value)
