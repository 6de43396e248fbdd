"""Tell the header from titles above it, units below it, and data."""

import re
from collections import Counter
from functools import lru_cache
from itertools import filterfalse, groupby, pairwise
from operator import itemgetter
from statistics import median

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import Grid, Row, any_of, holds_text, is_gap, looks_like_number
from fineness_lab.tables.dates import looks_like_date
from fineness_lab.tables.names import spread
from fineness_lab.tables.options import Options, ask, listed

SAMPLE_ROWS = 100
_SAMPLE_COLUMNS = 200
_REMARK = re.compile(r"#.|//|```|sep=|.*:$")
_COMMENT = re.compile(r"(#+|//) [^\W\d]")
_RULE = re.compile(r"---[-+]*|===+|:-+:?|-+:")
_PLACEHOLDER = re.compile(r"[^\W\d]{0,7}[ _]?\d+|[A-Z]{1,2}|")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%$€£]|[°µkcm]?[CFKgmsVWl](/\w+)?|units?|days?|years?|usd|eur|text|string|"
    r"float|int|integer|number|numeric|date|count",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> str | None:
    if is_gap(cell):
        return None
    return "date" if looks_like_date(cell) else "number" if looks_like_number(cell) else "word"


def is_word(cell: str) -> bool:
    return kind_of(cell) == "word"


def filled(row: Row) -> int:
    return sum(map(bool, row))


def is_title(row: Row) -> bool:
    return filled(row) == 1 and is_word(row[0])


def find_header(grid: Grid, options: Options) -> dict[int, str]:
    """Settle skip_rows, header and unit_rows. Returns the kinds of the columns of values."""
    start = options.skip_rows or 0
    sample = Grid(grid.columns[:_SAMPLE_COLUMNS]).rows(start, SAMPLE_ROWS)
    if not any(map(any, sample)):
        raise InputError("It has no rows of data.")
    top = _Top({number: row for number, row in enumerate(sample, start) if any(row)})
    if options.skip_rows is None:
        options.skip_rows = top.first_data_row() if options.header is False else top.first_row()
    else:
        options.skip_rows = min(top.rows)
    if options.header is None:
        options.header = top.is_header(options.skip_rows)
    if not options.header:
        options.notes.append("There is no header, so the first row is data (read option header).")
    elif options.unit_rows is None:
        options.unit_rows = int(top.is_units(options.skip_rows + 1))
    return top.kinds


def find_row_names(grid: Grid, options: Options) -> bool:
    """Whether the header is one field short because, as in R, it skips the names of the rows."""
    if grid.lengths is None or False in (options.row_names, options.header):
        return False
    width = len(grid.columns)
    top = int(np.argmax(grid.lengths == width)) - 1
    one_short = top >= 0 and grid.lengths[top] == width - 1 > 0 and options.skip_rows in (None, top)
    if not (one_short and np.isin(grid.lengths[top + 1 :], (0, width)).all()):
        return False
    if not (options.row_names or _written_by_r(grid, top, options.separator)):
        return False
    options.skip_rows, options.header, options.row_names = top, True, True
    options.notes.append("Took the first field of each row for its name (read option row_names).")
    return True


def _written_by_r(grid: Grid, top: int, separator: str | None) -> bool:
    """The same shape comes of a title, a final separator, or one in a value of every row."""
    header, *rows = filter(any, grid.rows(top, SAMPLE_ROWS))
    names = {row[0] for row in rows}
    if not 0 < len(names) == len(rows) or not any_of(holds_text(grid.columns[-1])):
        return False
    kinds = _Top(dict(enumerate(rows))).kinds
    if any(is_word(rows[0][position]) for position in kinds):
        return False  # the next row is the header
    if grid.quoted:
        return bool(kinds) or len(header) > 2 or separator == " "
    numbered = separator == " " and all(map(str.isdecimal, names))
    in_values = separator in (",", " ")
    return len(header) > 2 and all(map(is_word, header[:-1])) and (numbered or not in_values)


def _are_groups(titles: Row, names: Row) -> bool:
    """Whether names such as x, y, x, y repeat under titles such as Left, Left, Right, Right."""
    runs = groupby(zip(spread(titles), names, strict=True), key=itemgetter(0))
    groups = [tuple(name for _, name in run if name) for _, run in runs]
    groups = [group for group in groups if len(set(group)) == len(group) > 1]
    return len(set(groups)) < len(groups)


class _Top:
    """The first rows of a file by number, judged by what the later ones among them hold."""

    def __init__(self, rows: dict[int, Row]) -> None:
        self.rows = rows
        body = list(rows.values())[min(len(rows) // 2, 30) :]
        self.usual = median(map(filled, body))
        self.kinds: dict[int, str] = {}
        for position, cells in enumerate(zip(*body, strict=True)):
            seen = Counter(filter(None, map(kind_of, cells)))
            if seen and (kind := max(("number", "date", "word"), key=seen.__getitem__)) != "word":
                self.kinds[position] = kind
        self.data = [number for number, row in rows.items() if self._holds_values(row)]

    def first_data_row(self) -> int:
        return next(filterfalse(self._is_remark, self.rows), min(self.rows))

    def first_row(self) -> int:
        """The header, or else the first row of data."""
        rows = self.rows
        wide = [n for n, row in rows.items() if 2 * filled(row) >= self.usual]
        wide = [n for n in wide if not self._is_remark(n)] or list(rows)
        data = [n for n in wide if n in self.data]
        if not data:
            return next(
                (n for n in wide if filled(rows[n]) + (not rows[n][0]) >= self.usual), wide[0]
            )
        # Export details such as "Rows, 40" pass for data, until a gap and a row of names follow.
        for n in wide:
            names = n not in data and filled(rows[n]) >= self.usual and rows[n] != rows[wide[0]]
            if (
                names
                and n - 1 not in rows
                and data[0] < n < data[:3][-1]
                and not any(self._recurs(n))
            ):
                return n
        above = [n for n in wide if n < data[0]]
        if not above:
            return self.first_data_row()
        best = above[0]
        for n in above[1:]:
            if self._replaces(n, best):
                best = n
        return best

    def is_header(self, number: int) -> bool:
        row, recurs = self.rows[number], self._recurs(number)
        if number not in self.data:
            if any(kind_of(row[position]) for position in self.kinds):
                return True
            if not self.kinds and (copies := list(self.rows.values()).count(row) - 1):
                # Among words alone, a row that comes again is data or a repeated header.
                if copies < max(2, len(self.rows) / 10):
                    raise self._header_or_data(number)
                return False
            return not (recurs and all(recurs) and (self.kinds or len(recurs) > 1))
        if any(recurs):
            return False
        if len(self.rows) == 1 or any(is_word(row[position]) for position in self.kinds):
            return True
        # Names may be numbers: 0, 1, 2 for classes, or 2000, 2005, 2010 for years.
        names = {p: row[p] for p in self.kinds if kind_of(row[p]) == "number"}
        counts = len(names) > 1 and all(map(str.isdecimal, names.values()))
        steps = {int(b) - int(a) for a, b in pairwise(names.values())} if counts else {0}
        series = len(steps) == 1 and min(steps) > 0
        later = (self.rows[n][p] for n in self.data if n > number for p in names)
        if series and (len(names) > 3 or any("." in cell or "," in cell for cell in later)):
            return True
        if recurs or (series and len(names) > 2):
            raise self._header_or_data(number)
        return False

    def is_units(self, number: int) -> bool:
        row = self.rows.get(number)
        if row and all(map(_RULE.fullmatch, filter(None, row))):
            return True  # the line under the header of a Markdown table
        names = self.rows.get(number - 1, ["?"])
        if row and is_title(row) and not names[0] and len({*names} - {""}) < filled(names):
            return True  # under names in groups, pandas gives the index's name a row of its own
        if row is None or number in self.data or any(self._recurs(number)):
            return False
        cells = [row[position] for position in self.kinds if row[position]]
        if not any(map(kind_of, cells)):
            # Dashes are units only where nothing else in the row, or below it, is data with gaps.
            below = (self.rows[n][p] for n in self.rows if n > number for p in self.kinds)
            return set(row) - {""} == {"-"} and len(row) > 1 and "-" not in below
        return all(map(_UNIT.fullmatch, cells)) or len(set(cells)) < len(cells) > 2

    def _header_or_data(self, number: int) -> InputError:
        return InputError(
            f"Row {number + 1} ({listed(self.rows[number], 4)}) could be the header or data. "
            f"{ask('header=True', 'header=False')}"
        )

    def _replaces(self, lower: int, upper: int) -> bool:
        """Whether, of two rows above the data, the lower one is the header."""
        row, above = self.rows[lower], self.rows[upper]
        named = any(kind_of(row[position]) for position in self.kinds)
        if not named or row == above or any(self._recurs(lower)):
            return False
        if _are_groups(above, row):
            return True
        gain = len(set(row) - {""}) - len(set(above) - {""})
        if self.is_units(lower) and gain <= 0:
            return False
        if gain > 0 or (len(above) > 2 and all(map(_PLACEHOLDER.fullmatch, above))):
            return True
        if gain == 0 and lower == upper + 1:
            raise InputError(
                f"Row {upper + 1} ({listed(above, 3)}) and row {lower + 1} ({listed(row, 3)}) "
                f"could each be the header. Set the read option skip_rows={lower} or "
                f"skip_rows={upper}; unit_rows=1 skips a row below the header."
            )
        return gain == 0

    def _is_remark(self, number: int) -> bool:
        row, below = self.rows[number], self.rows.get(number + 1, [""])
        # A comment may hold the separator. A full last line of comments is numpy's header.
        if _COMMENT.match(row[0]) and (filled(row) < self.usual or _COMMENT.match(below[0])):
            return True
        if is_title(row):
            return self.usual >= 2 or bool(_REMARK.match(row[0]))
        return filled(row) == 2 and row[0].endswith(":")

    def _holds_values(self, row: Row) -> bool:
        found = {position: kind_of(row[position]) for position in self.kinds}
        fitting = sum(found[position] == kind for position, kind in self.kinds.items())
        return fitting > 0 and 2 * fitting >= sum(map(bool, found.values()))

    def _recurs(self, number: int) -> list[bool]:
        """For each column of categories: whether this row's cell is one of them."""
        row = self.rows[number]
        later = [self.rows[n] for n in self.data or self.rows if n > number and self.rows[n] != row]
        words = (p for p, cell in enumerate(row) if p not in self.kinds and kind_of(cell))
        levels = {position: {other[position] for other in later} for position in words}
        return [row[p] in seen for p, seen in levels.items() if 0 < 3 * len(seen) <= len(later)]
