"""Find the table in a grid of cells: its header, its data rows, and what is neither."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import Grid, is_gap, looks_like_number, without_gaps
from fineness_lab.tables.dates import looks_like_date
from fineness_lab.tables.numerals import Numerals
from fineness_lab.tables.options import Options, ask, counted, listed

_SAMPLE_ROWS = 100
_SAMPLE_COLUMNS = 200
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean)\W*", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"[^\W\d]{0,7}[ _]?\d+|[A-Z]{1,2}|")
_UNIT = re.compile(
    r"[(\[].*[)\]]|\W*|[°µkcm]?[CFKgmsVWl](/\w+)?|units?|days?|years?|usd|eur|text|string|"
    r"float|int|integer|number|numeric|date|count",
    re.IGNORECASE,
)
Row = list[str]


def table_in(grid: Grid, options: Options) -> tuple[dict[str, Any], np.ndarray]:
    """The named columns of text, and the row of the file that each data row is."""
    n_rows = len(grid.columns[0])
    kinds = _find_header(Grid(grid.columns[:_SAMPLE_COLUMNS]), options)
    top = options.skip_rows or 0
    start = top + bool(options.header) + (options.unit_rows or 0)
    if start > n_rows:
        raise InputError(f"It has {counted(n_rows, 'row')}, too few for skip_rows={top}.")
    header = grid.rows(top, 1)[0] if options.header else [""] * len(grid.columns)
    _note_skipped(grid.rows(0, top), "above the table", "skip_rows", options)
    units = grid.rows(top + 1, options.unit_rows or 0)
    _note_skipped(units, "of units below the header", "unit_rows", options)

    empty = _rows_equal_to(grid, [""] * len(header), start)
    if sum(map(bool, header)) <= 1 and len(grid.columns) == 1:
        # In a single column, an empty row between values is a missing value.
        empty = empty[empty + len(empty) - np.arange(len(empty)) >= n_rows]
    repeats = _rows_equal_to(grid, header, start) if any(map(_is_word, header)) else empty[:0]
    keep = np.arange(n_rows) >= start
    for rows, what in ((empty, "empty row"), (repeats, "repeated header row")):
        keep[rows] = False
        if len(rows):
            options.notes.append(f"Skipped {counted(len(rows), what)}, first row {rows[0] + 1}.")
    rows = np.flatnonzero(keep)
    if options.skip_footer is None:
        options.skip_footer = _count_footer(grid, rows, kinds)
    rows, footer = np.split(rows, [max(len(rows) - options.skip_footer, 0)])
    below = [grid.rows(row, 1)[0] for row in footer]
    _note_skipped(below, "below the table", "skip_footer", options)
    if not len(rows):
        raise InputError("It has no rows of data.")

    if grid.lengths is not None:
        width = grid.lengths[top] if options.header else np.bincount(grid.lengths[rows]).argmax()
        _check_lengths(grid, rows, int(width), options)
    return _named(header, [_taken(column, rows) for column in grid.columns], options), rows + 1


def _kind(cell: str) -> str | None:
    if is_gap(cell):
        return None
    return "date" if looks_like_date(cell) else "number" if looks_like_number(cell) else "word"


def _is_word(cell: str) -> bool:
    return _kind(cell) == "word"


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _find_header(grid: Grid, options: Options) -> dict[int, str]:
    """Settle skip_rows, header and unit_rows. Returns the kinds of the columns of values."""
    offset = options.skip_rows or 0
    rows = {n: row for n, row in enumerate(grid.rows(offset, _SAMPLE_ROWS), offset) if any(row)}
    if not rows:
        raise InputError("It has no rows of data.")
    body = list(rows.values())[min(len(rows) // 2, 30) :]
    kinds = {}
    for position, cells in enumerate(zip(*body, strict=True)):
        seen = Counter(filter(None, map(_kind, cells)))
        if seen and (kind := max(("number", "date", "word"), key=seen.__getitem__)) != "word":
            kinds[position] = kind
    lead, first = _lead(rows, kinds, median(map(_filled, body)))
    if options.skip_rows is not None:
        top = min(rows)
    elif options.header is False or not lead:
        top = next((n for n, row in rows.items() if not _is_title(row)), min(rows))
        top = min(top, first) if not lead else top
    else:
        top = _best_header(lead, rows, kinds)
    if options.header is None:
        later = [row for n, row in rows.items() if n > top and row != rows[top]]
        options.header = _is_header(rows[top], later, kinds, top)
    if options.unit_rows is None and options.header and top + 1 in lead:
        options.unit_rows = int(_is_units(rows[top + 1], kinds)) or None
    if not options.header:
        options.notes.append("There is no header, so the first row is data (read option header).")
    options.skip_rows = top
    return kinds


def _holds_values(row: Row, kinds: dict[int, str]) -> bool:
    found = [_kind(row[position]) for position in kinds]
    fitting = sum(seen == kind for seen, kind in zip(found, kinds.values(), strict=True))
    return fitting > 0 and 2 * fitting >= sum(map(bool, found))


def _is_title(row: Row) -> bool:
    return len(row) > 1 and _filled(row) == 1 and _is_word(row[0])


def _lead(rows: dict[int, Row], kinds: dict[int, str], usual: float) -> tuple[list[int], int]:
    """The rows that could be the header, and the first row that holds data."""
    wide = [n for n, row in rows.items() if 2 * _filled(row) >= usual and not row[0].endswith(":")]
    wide = wide or list(rows)
    data = [n for n in wide if _holds_values(rows[n], kinds)]
    if not data:
        full = (n for n in wide if _filled(rows[n]) + (not rows[n][0]) >= usual)
        return [next(full, wide[0])], wide[0]
    # Export details such as "Rows, 40" pass for data, until a gap and a full row of names follow.
    for n in wide:
        named = n not in data and _filled(rows[n]) >= usual and all(map(_is_word, rows[n][:2]))
        if named and n - 1 not in rows and data[0] < n < data[:3][-1] and rows[n] != rows[wide[0]]:
            return [n], n + 1
    lead = [n for n in wide if n < data[0]]
    if all(_is_title(rows[n]) for n in lead):
        return [], data[0]
    return lead, data[0]


def _best_header(lead: list[int], rows: dict[int, Row], kinds: dict[int, str]) -> int:
    def names(n: int) -> int:
        return len({cell for cell in rows[n] if cell})

    best = lead[0]
    for n in lead[1:]:
        in_words = any(_kind(rows[n][position]) for position in kinds)
        if not in_words or rows[n] == rows[best] or _is_units(rows[n], kinds, rows[best]):
            continue
        if names(n) > names(best) or all(map(_PLACEHOLDER.fullmatch, rows[best])) or n > best + 1:
            best = n
        elif names(n) == names(best):
            raise InputError(
                f"Row {best + 1} ({listed(rows[best], 3)}) and row {n + 1} ({listed(rows[n], 3)}) "
                f"could each be the header. "
                f"{ask(f'skip_rows={n}', f'skip_rows={best} (with unit_rows=1 to skip the other)')}"
            )
    return best


def _is_units(row: Row, kinds: dict[int, str], above: Row | None = None) -> bool:
    if above is not None and _filled(above) < _filled(row) and len(set(above)) < len(set(row)):
        return False
    under_values = [row[position] for position in kinds if _kind(row[position])]
    united = all(map(_UNIT.fullmatch, under_values))
    repeated = len(under_values) > 1 and len(set(row) - {""}) < len(row)
    return bool(under_values) and (united or repeated)


def _is_header(row: Row, later: list[Row], kinds: dict[int, str], number: int) -> bool:
    if not later or (kinds and not _holds_values(row, kinds) and any(_kind(row[p]) for p in kinds)):
        return True
    words = {p: {other[p] for other in later} for p, c in enumerate(row) if c and p not in kinds}
    recurs = [row[p] in seen for p, seen in words.items() if 3 * len(seen) <= len(later)]
    if not kinds:
        return not (len(recurs) > 1 and all(recurs))
    if not _holds_values(row, kinds):
        return not any(recurs)
    worded = any(_is_word(row[position]) for position in kinds)
    if any(recurs) and not worded:
        return False
    # Names may be numbers: 0, 1, 2 for classes, or 2000, 2005, 2010 for years.
    names = {p: row[p] for p in kinds if _kind(row[p]) == "number"}
    if len(names) > 1 and all(name.isdecimal() for name in names.values()):
        steps = {int(b) - int(a) for a, b in pairwise(names.values())}
        fractions = any(not other[p].isdecimal() for other in later for p in names if other[p])
        if len(steps) == 1 and min(steps) > 0 and (fractions or len(names) > 3):
            return True
        worded = worded or (len(steps) == 1 and min(steps) > 0 and len(names) > 2)
    if worded and len(set(row)) == len(row) and not any(recurs):
        return _named_above_numbers(row, kinds, number)
    if recurs and not any(recurs):
        raise _header_or_data(row, number)
    return False


def _named_above_numbers(row: Row, kinds: dict[int, str], number: int) -> bool:
    if any(_is_word(row[position]) for position in kinds):
        return True
    raise _header_or_data(row, number)


def _header_or_data(row: Row, number: int) -> InputError:
    return InputError(
        f"Row {number + 1} ({listed(row, 4)}) could be the header or data. "
        f"{ask('header=True', 'header=False')}"
    )


def _rows_equal_to(grid: Grid, cells: Row, start: int) -> np.ndarray:
    rows = np.arange(start, len(grid.columns[0]))
    for column, cell in zip(grid.columns, cells, strict=True):
        if len(rows):
            same = pc.equal(pc.utf8_trim(_taken(column, rows), " \t\ufeff\xa0\x1a"), cell)
            rows = rows[same.to_numpy()]
    return rows


def _taken(column: Any, rows: np.ndarray) -> Any:
    if rows[-1] - rows[0] + 1 == len(rows):
        return column.slice(rows[0], len(rows))
    keep = np.zeros(len(column), bool)
    keep[rows] = True
    return column.filter(keep)


def _count_footer(grid: Grid, rows: np.ndarray, kinds: dict[int, str]) -> int:
    """How many of the last rows are remarks or totals."""
    count = 0
    while count < min(len(rows) - 1, 20) and len(grid.columns) > 1:
        number, above = rows[-1 - count], rows[: -1 - count]
        row = grid.rows(number, 1)[0]
        label = next(filter(None, row), "")
        words = [cell for cell in row if _is_word(cell)]
        if _is_title(row) or (
            _filled(row) == 2 and label.endswith(":") and not _TOTAL.match(label)
        ):
            sample = [cells[0] for cells in grid.rows(above[0], min(len(above), _SAMPLE_ROWS))]
            prose = re.search(r"[\s:`]", label) and sum(" " in c for c in sample) < len(sample) / 2
            if not (0 in kinds or prose or number > above[-1] + 1):
                break
        elif words == [label] and _TOTAL.fullmatch(label):
            position = row.index(label)
            if pc.index(_taken(grid.columns[position], above), label).as_py() >= 0:
                break
            sparse = position in kinds or any(not c for p, c in enumerate(row) if p not in kinds)
            if not (sparse or _adds_up(grid, row, above, any)):
                raise _totals_or_data(row, number)
        elif not words and not row[0] and len(above) > 2 and _adds_up(grid, row, above, all):
            raise _totals_or_data(row, number)
        else:
            break
        count += 1
    return count


def _adds_up(grid: Grid, row: Row, above: np.ndarray, enough: Any) -> bool:
    def is_sum(position: int) -> bool:
        text = pc.utf8_trim_whitespace(_taken(grid.columns[position], above))
        text = without_gaps(pa.chunked_array([*text.chunks, [row[position]]]))
        numerals = Numerals.of(text)
        values = None if len(numerals.strays) else numerals.values(".")[0]
        if values is None or pa.types.is_string(values.type):
            return False
        *parts, last = np.nan_to_num(values.to_numpy(zero_copy_only=False).astype(float))
        return bool(np.count_nonzero(parts) > 1 and np.isclose(np.sum(parts), last, rtol=1e-3))

    positions = [p for p, cell in enumerate(row) if _kind(cell) == "number"]
    return bool(positions) and enough(map(is_sum, positions))


def _totals_or_data(row: Row, number: int) -> InputError:
    return InputError(
        f"Row {number + 1} ({listed(row, 4)}) could be totals or data. "
        f"{ask('skip_footer=1', 'skip_footer=0')}"
    )


def _note_skipped(rows: list[Row], where: str, option: str, options: Options) -> None:
    if texts := [" ".join(filter(None, row)) for row in rows if any(row)]:
        skipped = f"{counted(len(texts), 'row')} {where}"
        options.notes.append(f"Skipped {skipped} (read option {option}): {listed(texts, 3)}.")


def _check_lengths(grid: Grid, rows: np.ndarray, width: int, options: Options) -> None:
    assert grid.lengths is not None
    for column in [] if options.names else grid.columns[width:]:
        cells = pc.utf8_trim_whitespace(_taken(column, rows))
        if (place := pc.index(pc.not_equal(cells, ""), True).as_py()) >= 0:
            raise InputError(
                f"Row {rows[place] + 1} has {grid.lengths[rows[place]]} fields, not {width}. A "
                f"value may hold {options.separator!r} without quotes: mend the row, or set the "
                "read option separator, skip_rows or names."
            )
    if len(short := rows[grid.lengths[rows] < width]):
        options.notes.append(
            f"Filled the end of {counted(len(short), 'short row')} with missing values, first "
            f"row {short[0] + 1}."
        )


def _named(header: Row, columns: list[Any], options: Options) -> dict[str, Any]:
    used = [
        (" ".join(unicodedata.normalize("NFC", name).splitlines()), column)
        for name, column in zip(header, columns, strict=True)
        if name
        or any(pc.any(pc.not_equal(pc.utf8_trim_whitespace(c), "")).as_py() for c in column.chunks)
    ]
    if len(used) < len(columns):
        options.notes.append(f"Skipped {counted(len(columns) - len(used), 'empty column')}.")
    names = [name or f"column_{position}" for position, (name, _) in enumerate(used, 1)]
    if options.header and (unnamed := [n for n, (h, _) in zip(names, used, strict=True) if not h]):
        options.notes.append(f"Gave names to the columns that had none: {listed(unnamed)}.")
    return with_names(names, [column for _, column in used], options)


def with_names(names: list[str], columns: list[Any], options: Options) -> dict[str, Any]:
    if options.names and len(options.names) != len(columns):
        raise InputError(
            f"The read option names has {len(options.names)} names for {len(columns)} columns."
        )
    named: dict[str, Any] = {}
    for name, column in zip(options.names or names, columns, strict=True):
        if name not in named:
            named[name] = column
        elif named[name].equals(column):
            options.notes.append(f"Skipped an exact copy of the column {name!r}.")
        else:
            raise InputError(
                f"Two different columns are named {name!r}. Rename one, or list every column's "
                "name in the read option names."
            )
    return named
