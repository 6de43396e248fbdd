"""Find the table in a grid of cells: its header, its data rows, and what is neither."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import Cells, Columns, Grid, Row, holds_text, without_gaps
from fineness_lab.tables.header import (
    SAMPLE_ROWS,
    filled,
    find_header,
    find_row_names,
    is_title,
    is_word,
    kind_of,
)
from fineness_lab.tables.names import named_columns
from fineness_lab.tables.numerals import Numerals
from fineness_lab.tables.options import Options, ask, counted, listed

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean)\W*", re.IGNORECASE)


def table_in(grid: Grid, options: Options) -> Columns:
    """The named columns of text, and the row of the file that each data row is."""
    n_rows = len(grid.columns[0])
    row_names = find_row_names(grid, options)
    kinds = find_header(grid, options)
    top = options.skip_rows or 0
    start = top + bool(options.header) + (options.unit_rows or 0)
    if start > n_rows:
        raise InputError(f"It has {counted(n_rows, 'row')}, too few for skip_rows={top}.")
    header = grid.rows(top, 1)[0] if options.header else [""] * len(grid.columns)
    header = ["", *header[:-1]] if row_names else header
    above = grid.rows(0, top)
    _note_skipped(above, "above the table", "skip_rows", options)
    units = grid.rows(top + 1, options.unit_rows or 0)
    _note_skipped(units, "of units below the header", "unit_rows", options)

    empty = _rows_equal_to(grid, [""] * len(header), start)
    if len(grid.columns) == 1:
        # To skip a gap in a single column, say of predictions, would shift the values after it.
        last = empty + len(empty) - np.arange(len(empty)) >= n_rows
        if not last.all():
            options.notes.append(f"Read empty rows as missing values, first row {empty[0] + 1}.")
        empty = empty[last]
    repeats = _rows_equal_to(grid, header, start) if any(map(is_word, header)) else empty[:0]
    keep = np.arange(n_rows) >= start
    for rows, what in ((empty, "empty row"), (repeats, "repeated header row")):
        keep[rows] = False
        if len(rows):
            options.notes.append(f"Skipped {counted(len(rows), what)}, first row {rows[0] + 1}.")
    rows = np.flatnonzero(keep)
    n_footer = options.skip_footer
    if n_footer is None:
        # A footer that was found is not recorded: in a later file, that row may be data.
        n_footer = _count_footer(grid, rows, kinds)
        options.skip_footer = None if n_footer else 0
    rows, footer = np.split(rows, [max(len(rows) - n_footer, 0)])
    below = [grid.rows(row, 1)[0] for row in footer.tolist()]
    _note_skipped(below, "below the table", "skip_footer", options)
    if not len(rows):
        raise InputError("It has no rows of data.")

    if grid.lengths is not None:
        width = grid.lengths[top] if options.header else np.bincount(grid.lengths[rows]).argmax()
        _check_lengths(grid, rows, int(width) + row_names, options)
    columns = [_taken(column, rows) for column in grid.columns]
    return named_columns(header, above, columns, options), rows + 1


def _rows_equal_to(grid: Grid, cells: Row, start: int) -> np.ndarray:
    rows = np.arange(start, len(grid.columns[0]))
    for column, cell in zip(grid.columns, cells, strict=True):
        if len(rows):
            same = pc.equal(pc.utf8_trim(_taken(column, rows), " \t\ufeff\xa0\x1a"), cell)
            rows = rows[same.to_numpy()]
    return rows


def _taken(column: Cells, rows: np.ndarray) -> Cells:
    if rows[-1] - rows[0] + 1 == len(rows):
        return column.slice(rows[0], len(rows))
    keep = np.zeros(len(column), bool)
    keep[rows] = True
    return column.filter(keep)


def _count_footer(grid: Grid, rows: np.ndarray, kinds: dict[int, str]) -> int:
    """How many of the last rows are remarks or totals."""
    count = 0
    while count < min(len(rows) - 1, 20):
        number, above = rows[-1 - count], rows[: -1 - count]
        row = grid.rows(number, 1)[0]
        label = next(filter(None, row), "")
        words = [cell for cell in row if is_word(cell)]
        remark = is_title(row) and len(row) > 1
        if filled(row) == 1 and label.startswith("```"):
            pass  # the end of a Markdown fence whose start was not copied
        elif (remark and not _TOTAL.fullmatch(label)) or (
            filled(row) == 2 and label.endswith(":") and not _TOTAL.match(label)
        ):
            sample = [cells[0] for cells in grid.rows(above[0], min(len(above), SAMPLE_ROWS))]
            prose = re.search(r"[\s:]", label) and sum(" " in c for c in sample) < len(sample) / 2
            if not (0 in kinds or prose or number > above[-1] + 1):
                break
        elif len(row) > 1 and words == [label] and _TOTAL.fullmatch(label):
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


def _adds_up(grid: Grid, row: Row, above: np.ndarray, enough: Callable[..., bool]) -> bool:
    def is_sum(position: int) -> bool:
        text = pc.utf8_trim_whitespace(_taken(grid.columns[position], above))
        text = without_gaps(pa.chunked_array([*text.chunks, [row[position]]]))
        numerals = Numerals.of(text)
        values = None if len(numerals.strays) else numerals.values(".")[0]
        if values is None or pa.types.is_string(values.type):
            return False
        numbers = np.nan_to_num(values.to_numpy().astype(float), posinf=0, neginf=0)
        parts, last = numbers[:-1], numbers[-1]
        return bool(last and np.count_nonzero(parts) > 1 and np.isclose(parts.sum(), last, 1e-3))

    positions = [p for p, cell in enumerate(row) if kind_of(cell) == "number"]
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
        if (place := pc.index(holds_text(_taken(column, rows)), True).as_py()) >= 0:
            one_more = (grid.lengths[rows] == width + 1).all()
            raise InputError(
                f"Row {rows[place] + 1} has {grid.lengths[rows[place]]} fields, not {width}. A "
                f"value may hold {options.separator!r} without quotes: mend the row, or set the "
                "read option separator, skip_rows or names."
                + (" If each row starts with its name, set row_names=True." if one_more else "")
            )
    if len(short := rows[grid.lengths[rows] < width]):
        options.notes.append(
            f"Filled the end of {counted(len(short), 'short row')} with missing values, first "
            f"row {short[0] + 1}."
        )
