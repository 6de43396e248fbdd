"""Split delimited text into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import Grid, looks_like_number
from fineness_lab.tables.options import Options, ask, counted, require_size

_SEPARATORS = "\t;|,"
_SAMPLE_BYTES = 2**20
_SAMPLE_ROWS = 100
_BATCH_ROWS = 20_000


def as_utf8(data: bytes, options: Options) -> bytes:
    if options.encoding in (None, "utf-8") and data.isascii():
        options.encoding = "utf-8"
        return data
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=[options.encoding or "utf-8", "utf-8", "cp1252"])
    options.encoding = decoded.original_encoding
    if not str(options.encoding).startswith("utf"):
        options.notes.append(
            f"Decoded the text as {options.encoding}. If letters look wrong, set the read option "
            "encoding."
        )
    return (decoded.unicode_markup or "").encode()


def delimited_grid(data: bytes, options: Options) -> Grid:
    if data.count(0, 0, 256) > len(data[:256]) // 3:
        raise InputError(f"It is not text, or it is UTF-16 with no mark. {ask('encoding')}")
    sample = _lines(data[:_SAMPLE_BYTES].decode(errors="ignore"))[:_SAMPLE_ROWS]
    # The module's own limit of 128 KB a field is below what a column of documents holds.
    csv.field_size_limit(2**31 - 1)
    options.separator = options.separator or _find_separator(sample)
    width = len(next(_split(sample, options.separator), []))
    require_size(1, width)
    table = even_table(data, options.separator, [pa.string()] * width)
    return _ragged_grid(data, options) if table is None else Grid(table.columns)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _split(lines: list[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        # numpy writes "# " before the names.
        lines = [line.strip().removeprefix("# ").replace("\t", " ") + "\n" for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(sample: list[str]) -> str:
    """The separator that gives rows of one length, with the fewest others left in their cells."""
    if told := re.fullmatch(r'"?sep=([ -~\t])"?\s*', sample[0], re.IGNORECASE):
        return told[1]
    sample = [line for line in sample if line.strip()]
    if len(sample) > 1 and "," not in sample[0] and not re.search(r"\d", sample[0][:1]):
        numbers = (re.fullmatch(r"-?[\d.]+(,\d+)?\s*", line) for line in sample[1:])
        if all(numbers) and "," in "".join(sample):
            return ";"  # one column with decimal commas
    scores = {}
    for separator in _SEPARATORS + " ":
        rows = list(_split(sample, separator))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        split = [row for row in rows if len(row) > 1]
        if 2 * len(split) <= len(rows) and not (split and len(rows[-1]) == len(rows[-2:][0]) > 1):
            continue
        cells = [cell.strip() for row in split for cell in row[:50]]
        even = max(widths.values()) / len(rows)
        if separator == " " and (even < 0.8 or not any(map(looks_like_number, cells))):
            continue
        clean = sum(looks_like_number(c) or not re.search(r'[\t;|,"]', c) for c in cells)
        scores[separator] = len(split) / len(rows) + even + clean / len(cells)
    if len(scores) > 1 and max(scores[key] for key in scores if key != " ") > 2:
        scores.pop(" ", None)
    return max(scores, key=scores.__getitem__, default=",")


def even_table(data: bytes, separator: str, kinds: list[Any], threads: bool = True) -> Any:
    """The fast way, for text with one row a line and the same fields in each. Otherwise None."""
    quoted = b'"' in data
    if not kinds or separator == " " or (quoted and _space_before_quote(data, separator)):
        return None
    types = {str(position): kind for position, kind in enumerate(kinds)}
    block_size = max(2**21, 2**11 * len(kinds))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                use_threads=threads, block_size=block_size, column_names=list(types)
            ),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=types, null_values=[""]),
        )
    except pa.ArrowInvalid:
        return None
    # A stray quote swallows rows, and Arrow does not object.
    if quoted and len(table) != data.count(b"\n") + (not data.endswith(b"\n")):
        return None
    return table


def _space_before_quote(data: bytes, separator: str) -> bool:
    return (
        b' "' in data and re.search(rb'[\n%s] +"' % re.escape(separator.encode()), data) is not None
    )


def _ragged_grid(data: bytes, options: Options) -> Grid:
    rows = _rows(_lines(data.decode()), options)
    batches = []
    lengths: list[int] = []
    while batch := list(islice(rows, _BATCH_ROWS)):
        lengths += map(len, batch)
        require_size(len(lengths), max(lengths))
        columns = Grid.of([row or [""] for row in batch]).columns
        batches.append(pa.table(columns, [str(n) for n in range(len(columns))]))
    table = pa.concat_tables(batches, promote_options="default")
    return Grid([column.fill_null("") for column in table.columns], np.array(lengths))


def _rows(lines: list[str], options: Options) -> Iterator[list[str]]:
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
