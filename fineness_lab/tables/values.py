"""Give each column of text its type: numbers, true and false, dates, or text."""

import unicodedata
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fineness_lab.errors import InputError
from fineness_lab.tables import cells
from fineness_lab.tables.cells import Cells
from fineness_lab.tables.columns import find_column
from fineness_lab.tables.dates import parse_dates, unsettled
from fineness_lab.tables.numerals import Numerals, plain_numbers, proves_point
from fineness_lab.tables.options import Options, ask, listed


@dataclass
class Column:
    """One column on its way from text to values."""

    name: str
    values: Cells
    rows: np.ndarray
    """The row of the file that each value came from."""
    wanted: str | None = None
    date_format: str | None = None
    has_point: bool = False
    """Whether some value, such as 2.5, proves that the decimal mark is a point."""
    numerals: Numerals | None = None
    notes: list[str] = field(default_factory=list)

    def refuse(self, text: Cells, stray: str, problem: str, *choices: str) -> InputError:
        row = self.rows[pc.index(text, stray).as_py()]
        as_text = f"types={{{self.name!r}: 'text'}}"
        return InputError(
            f"{listed([stray])} in row {row}, column {self.name!r}, {problem}. Mend it, or set "
            f"the read option {' or '.join([f'missing=[{listed([stray])}]', *choices, as_text])}."
        )


def typed_frame(
    named: dict[str, Cells], rows: np.ndarray, options: Options, stored_types: bool = False
) -> pd.DataFrame:
    """With `stored_types`, the file's text is known to be text, or else dates."""
    columns = [Column(name, values, rows) for name, values in named.items()]
    named.clear()  # so that each column's text is freed once it is converted
    by_name = {column.name: column for column in columns}
    for name, wanted in (options.types or {}).items():
        by_name[find_column(by_name, name)].wanted = wanted
    if isinstance(options.date_format, dict):
        for name, date_format in options.date_format.items():
            column = by_name[find_column(by_name, name)]
            column.wanted, column.date_format = "date", date_format
    with ThreadPoolExecutor(pa.cpu_count() if len(rows) > 20_000 else 1) as threads:
        list(threads.map(lambda column: _convert(column, options, stored_types), columns))
        _settle_decimal_mark(columns, options)
        series = list(threads.map(lambda column: _series(column, options), columns))
    formats = {column.name: column.date_format for column in columns if column.date_format}
    if isinstance(options.date_format, str) and not any(s.dtype.kind == "M" for s in series):
        raise InputError(f"No column holds dates that fit date_format={options.date_format!r}.")
    options.date_format = formats or None
    _gather_notes(columns, options)
    return pd.DataFrame(dict(zip(by_name, series, strict=True)), copy=False)


def _convert(column: Column, options: Options, stored_types: bool) -> None:
    text = column.values
    if not _is_text(text):
        column.has_point = pa.types.is_floating(text.type)
        if column.wanted not in ("text", "date") or pa.types.is_temporal(text.type):
            return
        text = column.values = text.cast(pa.string())
    if stored_types and column.wanted != "number":
        column.values = cells.blanked(text, cells.among(text, options.missing or []))
        if column.wanted != "text":
            _take_dates(column, column.values, options, strict=False)
        return
    # Most columns of most files are plain numbers, which need no cleaning.
    if not (column.wanted or options.missing) and _take_plain(column, text):
        return
    text = pc.utf8_trim(text, _SPACE)
    gaps = ["", *(options.missing or []), *(() if column.wanted == "text" else cells.MISSING)]
    column.values = text = _composed(_blank(column, text, cells.among(text, gaps)))
    present = text.drop_null()
    if column.wanted == "text":
        return
    if not len(present):
        column.values = pa.nulls(len(text), pa.float64())
        return
    if column.wanted != "number" and _take_dates(column, text, options, strict=True):
        return
    sample = [cell for cell in cells.sample_of(present) if not cells.is_gap(cell)]
    sample = sample or cells.sample_of(cells.without_gaps(present).drop_null())
    if (
        column.wanted == "number"
        or 2 * sum(map(cells.looks_like_number, sample)) >= len(sample) > 0
    ):
        _take_numbers(column, text)
    elif {cell.lower() for cell in sample} in ({"true"}, {"false"}, {"true", "false"}):
        flags = pc.ascii_lower(text)
        if cells.all_of(cells.among(flags.drop_null(), ["true", "false"])):
            column.values = pc.equal(flags, "true")


_SPACE = " \t\r\n\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\ufeff"


def _is_text(values: Cells) -> bool:
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type)


def _blank(column: Column, text: Cells, mask: Cells) -> Cells:
    if words := [word for word in pc.unique(text.filter(mask)).to_pylist() if word]:
        column.notes.append(f"Read {listed(sorted(words))} as missing")
    return cells.blanked(text, mask)


def _composed(text: Cells) -> Cells:
    """An accent is the same whether it is stored with its letter or after it."""
    if cells.all_of(pc.string_is_ascii(text)):
        return text
    distinct = pc.unique(text).drop_null()
    composed = [unicodedata.normalize("NFC", cell) for cell in distinct.to_pylist()]
    return pa.array(composed, text.type).take(pc.index_in(text, distinct))


def _take_plain(column: Column, text: Cells) -> bool:
    values = plain_numbers(text) if text.null_count < len(text) else None
    if values is None:
        return False
    if _is_text(values):
        if column.wanted == "number":
            values = cells.cast_or_none(text, pa.float64())
            if values is None:
                return False
        else:
            column.notes.append("Kept codes with leading zeros or very many digits as text")
    elif pa.types.is_floating(values.type):
        column.has_point = proves_point(text.slice(0, 256)) or proves_point(text)
        if not column.has_point and cells.any_of(pc.match_substring(text, ".")):
            column.numerals = Numerals.of(cells.without_gaps(text))
    column.values = values
    return True


def _take_numbers(column: Column, text: Cells) -> None:
    notes = list(column.notes)
    text = _blank(column, text, cells.among(pc.ascii_lower(text), cells.MISSING_VALUE))
    if _take_plain(column, text):
        return
    numerals = Numerals.of(text)
    if len(strays := numerals.strays):
        share = pc.sum(pc.is_in(text, strays)).as_py() / (len(text) - text.null_count)
        levels = len(numerals.distinct) - len(strays)
        # Numbers mix with words in categories (0, 1, 2, 3+) and in codes (250.8, V57, E909).
        category = numerals.whole and levels <= 10 and share > 0.02
        lettered = cells.all_of(cells.matching(strays, r"[A-Z]+\d[\d.]*"))
        codes = len(strays) > 3 and (numerals.whole or lettered)
        rare = share <= 0.2 or len(strays) <= min(3, levels - 1)
        other_numbers = levels and all(map(cells.looks_like_number, cells.sample_of(strays)))
        if column.wanted == "number" or ((rare or other_numbers) and not (category or codes)):
            raise column.refuse(text, strays[0].as_py(), "is not a number like the others")
        column.notes = [*notes, "Kept a mix of numbers and words as text"] if levels else notes
    else:
        column.numerals = numerals


def _take_dates(column: Column, text: Cells, options: Options, strict: bool) -> bool:
    general = options.date_format if isinstance(options.date_format, str) else None
    date_format = column.date_format or general
    found = parse_dates(text, date_format)
    if found.values is None and date_format and "%" in date_format:
        # A pattern for some columns leaves alone those whose dates have one meaning.
        evident = parse_dates(text)
        if evident.values is not None and not evident.date_format:
            found = evident
        elif not column.date_format and evident.values is None and not evident.problem:
            return False
    if found.stray is not None and (strict or date_format):
        raise column.refuse(text, found.stray, str(found.problem), "date_format")
    if found.values is None and column.date_format and text.null_count < len(text):
        raise InputError(f"Column {column.name!r} does not hold {date_format} dates (date_format).")
    if found.ambiguous:
        column.notes.append(f"Kept as text: {unsettled(column.name, found)}")
    column.date_format = found.date_format
    if found.values is not None:
        column.values = found.values
        if found.date_format:
            column.notes.append(f"Read dates as {found.date_format}")
    return found.values is not None or found.ambiguous


def _settle_decimal_mark(columns: list[Column], options: Options) -> None:
    """A column that shows its own mark keeps it. The rest follow the option, or the file."""
    marks: set[str | None] = set()
    doubtful = []
    for column in columns:
        if column.has_point:
            marks.add(".")
        if column.numerals is not None:
            marks.add(column.numerals.mark)
            doubtful += [column] if column.numerals.either else []
    # A workbook's own numbers say nothing of how its text was typed.
    marks -= {None} if options.separator else {None, "."}
    decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)
    for column in [] if options.decimal else doubtful:
        assert column.numerals is not None
        example = str(column.numerals.either)
        if "," in example or options.separator == ";":
            unsure = decimal is None
        elif options.separator == ",":
            unsure = decimal == ","
        else:
            hundreds = cells.any_of(cells.matching(column.numerals.digits, r"\d\d\d"))
            unsure = decimal is None and hundreds
        if unsure:
            row = column.rows[pc.index(column.numerals.text, example).as_py()]
            raise InputError(
                f"{example!r} in row {row}, column {column.name!r}, could have a decimal mark or "
                f"""a thousands separator. {ask('decimal="."', 'decimal=","')}"""
            )
    decimal = decimal or "."
    if options.separator or doubtful:
        options.decimal = decimal
    for column in columns:
        if column.numerals is not None:
            column.values, how = column.numerals.values(decimal)
            column.notes += [f"Read numbers with {how}"] if how else []


def _series(column: Column, options: Options) -> pd.Series:
    values, column.values = column.values, None
    is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    if is_number:
        for marker in options.missing or []:
            if (number := cells.cast_or_none(pa.array([marker]), pa.float64())) is not None:
                mask = pc.equal(values.cast(pa.float64(), safe=False), number[0])
                column.notes += [f"Read {marker!r} as missing"] if cells.any_of(mask) else []
                values = cells.blanked(values, mask)
    gapped = pa.types.is_integer(values.type) and values.null_count
    if gapped and cells.cast_or_none(values, pa.float64()) is None:
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
        return values.to_pandas(types_mapper=exact.get)
    if is_number:
        # Arrow may lend its memory read-only, and users edit their tables.
        return pd.Series(
            np.require(values.to_numpy(zero_copy_only=False), requirements="W"), copy=False
        )
    series = values.to_pandas(date_as_object=False)
    return series.copy() if isinstance(series.dtype, np.dtype) else series


def _gather_notes(columns: list[Column], options: Options) -> None:
    places = defaultdict(list)
    for column in columns:
        for note in dict.fromkeys(column.notes):
            places[note].append(column.name)
    for note, names in places.items():
        where = (
            listed(names) if len(names) <= 5 else f"{listed(names[:4])} and {len(names) - 4} more"
        )
        options.notes.append(note if note.endswith(".") else f"{note} in {where}.")
