"""Split delimited text into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import Cells, Grid, Row, any_of, looks_like_number, matching
from fineness_lab.tables.options import Options, ask, counted, require_size

_DECIMAL = re.compile(r"-?[\d.]+(,\d+)?\s*")
_SAMPLE_LETTERS = 2**20
_SAMPLE_ROWS = 100
_BATCH_ROWS = 20_000


def delimited_grid(text: str, options: Options) -> Grid:
    if text.count("\0", 0, 256) > len(text[:256]) // 3:
        raise InputError(f"It is not text, or it is UTF-16 with no mark. {ask('encoding')}")
    sample = _lines(text[:_SAMPLE_LETTERS])[:_SAMPLE_ROWS]
    # The module's own limit of 128 KB a field is below what a column of documents holds.
    csv.field_size_limit(2**31 - 1)
    options.separator = options.separator or _find_separator(sample)
    width = len(next(_split(sample, options.separator), []))
    require_size(1, width)
    columns = even_columns(pa.BufferReader(text.encode()), options.separator, [pa.string()] * width)
    return Grid(columns) if columns else _ragged_grid(_lines(text), options)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _split(lines: list[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        # numpy writes "# " before the names, and R writes a backslash before a quote in a value.
        lines = [line.replace('\\"', '""') for line in lines]
        lines = [line.strip().removeprefix("# ").replace("\t", " ") + "\n" for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(sample: list[str]) -> str:
    """Not csv.Sniffer, which titles, ragged rows and decimal commas mislead."""
    if told := re.fullmatch(r'"?sep=([ -~\t])"?\s*', sample[0], re.IGNORECASE):
        return told[1]
    sample = [line for line in sample if line.strip()]
    if any(re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', line) for line in sample[:2]):
        return " "  # quoted words, as R writes them
    if _is_one_column_of_decimals(sample):
        return ";"
    scores = {separator: _score(sample, separator) for separator in "\t;|,"}
    # Spaces occur inside values, so they count only where nothing else fits well.
    if max(scores.values()) <= 1.5:
        scores[" "] = _score(sample, " ")
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _is_one_column_of_decimals(sample: list[str]) -> bool:
    """Whether numbers such as 0,5 stand under one name, so that their comma separates nothing."""
    above = list(takewhile(lambda line: not _DECIMAL.fullmatch(line), sample))
    numbers = sample[len(above) :]
    # The last of several comments is no name.
    named = above and not re.match(r"\d|.*," if len(above) == 1 else r"[\d#]|.*,", above[-1])
    return bool(named) and all(map(_DECIMAL.fullmatch, numbers)) and "," in "".join(numbers)


def _score(sample: list[str], separator: str) -> float:
    """The share of rows that split, plus the share of cells with no other separator in them."""
    rows = list(_split(sample, separator))
    split = [row for row in rows if len(row) > 1]
    ends_evenly = split and len(rows[-1]) == len(rows[-2:][0]) > 1
    if 2 * len(split) <= len(rows) and not ends_evenly:
        return 0
    cells = [cell.strip() for row in split for cell in row[:50]]
    if separator == " ":
        # Prose splits too, but not evenly. R's header is one field short.
        even = max(Counter(map(len, split)).values()) >= 0.8 * len(rows)
        like_r = set(map(len, rows[1:])) == {len(rows[0]) + 1} and len(rows[0]) > 1
        if not ((even or like_r) and any(map(looks_like_number, cells))):
            return 0
    clean = sum(looks_like_number(cell) or not re.search(r'[\t;|,"]', cell) for cell in cells)
    return len(split) / len(rows) + clean / len(cells)


def even_columns(
    source: pa.NativeFile, separator: str, kinds: list[pa.DataType], skip_lines: int = 0
) -> list[Cells]:
    """Arrow's reading of text with one row a line and the same fields in each, or else []."""
    if not kinds or separator == " ":
        return []
    types = {str(position): kind for position, kind in enumerate(kinds)}
    block_size = max(2**21, 2**11 * len(kinds))
    try:
        columns = arrow_csv.read_csv(
            source,
            arrow_csv.ReadOptions(
                block_size=block_size, column_names=list(types), skip_rows=skip_lines
            ),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=types, null_values=[""]),
        ).columns
    except pa.ArrowInvalid:
        return []
    texts = (chunk for column in columns if column.type == pa.string() for chunk in column.chunks)
    return [] if any(map(_misquoted, texts)) else columns


def _misquoted(text: Cells) -> bool:
    """Arrow lets a stray quote swallow rows, and keeps a quote that follows a space."""
    letters = bytes(text.buffers()[2] or b"")
    padded = b'"' in letters and any_of(matching(text, ' +".*'))
    return padded or b"\n" in letters or b"\r" in letters


def _ragged_grid(lines: list[str], options: Options) -> Grid:
    rows = _rows(lines, options)
    batches = []
    lengths: list[int] = []
    while batch := list(islice(rows, _BATCH_ROWS)):
        lengths += map(len, batch)
        require_size(len(lengths), max(lengths))
        columns = Grid.of([row or [""] for row in batch]).columns
        batches.append(pa.table(columns, [str(n) for n in range(len(columns))]))
    table = pa.concat_tables(batches, promote_options="default")
    quoted = all(line.startswith('"') for line in islice(filter(str.strip, lines), 2))
    return Grid([column.fill_null("") for column in table.columns], np.array(lengths), quoted)


def _rows(lines: list[str], options: Options) -> Iterator[Row]:
    separator = str(options.separator)
    reader, start, spanning = _split(lines, separator), 0, []
    for row in reader:
        if reader.line_num > start + 1:
            spanning.append(start + 1)
            try:
                list(_split(lines[start : reader.line_num], separator, strict=True))
            except csv.Error:
                raise InputError(
                    f"A quote in line {start + 1} is not closed, and would swallow the rows after "
                    "it. Close it, or double it if it is part of the text."
                ) from None
        start = reader.line_num
        yield row
    if spanning:
        options.notes.append(
            f"Quoted text runs over several lines in {counted(len(spanning), 'row')}, first in "
            f"line {spanning[0]}."
        )
