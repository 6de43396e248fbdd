"""Read text as dates, and never guess between day-first and month-first."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parserinfo

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import Cells, cast_or_none, sample_of, without_gaps
from fineness_lab.tables.options import ask

# Where each order has the year, the month and the day.
_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
_MONTHS = {name.lower(): n for n, names in enumerate(parserinfo.MONTHS, 1) for name in names}
_MONTH = f"(?:{'|'.join(_MONTHS)})"
# The widths of the numbers keep out versions such as 1.10.12.
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>"
    r"\d{4}[-/.] ?\d\d?[-/.] ?\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}"
    r"|\d\d?[-/]\d\d?[-/]\d\d?|\d\d\.\d\d\.\d\d"
    rf"|(?:\d+(?:st|nd|rd|th)?[-/. ]+{_MONTH}|{_MONTH}[-/. ]+\d+(?:st|nd|rd|th)?)[-/., ]+\d+"
    r")(?:(?:t|,? +)(?P<clock>\d\d?(?::|\.\d\d\.)\d\d.*))?$"
)
_CLOCK = re.compile(
    r"(\d\d?)[:.]([0-5]\d)(?:[:.]([0-5]\d)([.,]\d{1,9})?)? ?(?:([ap])\.?m\.?)? ?"
    r"(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
)
_SOME_ZONES = "have a time zone in some rows only"


@dataclass(frozen=True)
class Dates:
    """`values` if the text is dates. Otherwise, `problem` says why text like dates is not."""

    values: Cells | None = None
    date_format: str | None = None
    problem: str | None = None
    stray: str | None = None

    @property
    def ambiguous(self) -> bool:
        return self.problem is not None and self.stray is None


def looks_like_date(cell: str) -> bool:
    return len(cell) < 64 and re.match(_DATE, cell.lower()) is not None


def parse_dates(text: Cells, date_format: str | None = None) -> Dates:
    """`date_format` is an order or a strptime pattern."""
    if date_format and "%" in date_format:
        return _by_pattern(without_gaps(text), date_format)
    if not any(looks_like_date(cell.strip()) for cell in sample_of(text.drop_null(), 16)):
        return Dates()
    if (values := _from_iso(text)) is not None:
        return Dates(values)
    text = without_gaps(pc.utf8_trim_whitespace(text))
    distinct = pc.unique(text).drop_null()
    places = pc.index_in(text, distinct)
    tried = _in_each_order(distinct)
    order = date_format or min(tried, key=lambda name: tried[name].null_count)
    if tried[order].null_count:
        stray = distinct.filter(tried[order].is_null())[0].as_py()
        in_any = pc.coalesce(*tried.values())
        share = in_any.take(places.drop_null()).null_count / len(places.drop_null())
        # Times and codes such as 18.05.30 or 20-11-75 pass for dates, but only by chance.
        by_chance = not date_format and re.fullmatch(r"\d\d[-.]\d\d[-.]\d\d", stray)
        if by_chance or not (share <= 0.1 or in_any.null_count == 1 < len(distinct) - 2):
            return Dates()
        what = f"a {order} date" if looks_like_date(stray) else "a date"
        return Dates(problem=f"is not {what}", stray=stray)
    evident = all(map(tried[order].equals, tried.values()))
    if not (date_format or evident) and (doubt := _doubt(order, tried, distinct)):
        return Dates(problem=doubt)
    if (values := _from_iso(tried[order])) is None:
        return Dates(problem=_SOME_ZONES)
    return Dates(values.take(places), None if evident else order)


def _in_each_order(text: Cells) -> dict[str, Cells]:
    """The text as ISO dates and times, null where it does not fit the order."""
    parts = pc.extract_regex(pc.utf8_lower(text), _DATE)
    days, clocks = (pc.dictionary_encode(parts.field(name)) for name in ("day", "clock"))
    iso_clocks = pa.array(map(_iso_clock, clocks.dictionary.to_pylist()), pa.string())
    readings = [_iso_days(day) for day in days.dictionary.to_pylist()]
    found = {}
    for order in _ORDERS:
        iso_days = pa.array([reading.get(order) for reading in readings], pa.string())
        both = iso_days.take(days.indices), iso_clocks.take(clocks.indices)
        found[order] = pc.binary_join_element_wise(*both, "")
    return found


def _iso_days(text: str) -> dict[str, str]:
    """The date that each order makes of a day. A day with one meaning has it in every order.

    dateutil's parser would swap a day and a month that do not fit, and pandas 2 ends in 2262.
    """
    words = re.findall(r"\d+|[a-z]{3,}", text)
    found = {}
    for order, places in _ORDERS.items() if words else ():
        year, month, day = (words[place] for place in places)
        pattern = "%Y %m %d" if len(year) == 4 else "%y %m %d"
        with suppress(ValueError):
            moment = datetime.strptime(f"{year} {_MONTHS.get(month, month)} {day}", pattern)
            found[order] = moment.date().isoformat()
    if len(found) == 1 and (len(words[0]) == 4 or not "".join(words).isdigit()):
        return dict.fromkeys(_ORDERS, *found.values())
    return found


def _iso_clock(text: str) -> str | None:
    if not (match := _CLOCK.fullmatch(text or "0:00")):
        return None
    hour, minute, second, fraction, half, zone = match.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    rest = f"{minute}:{second or '00'}{fraction.replace(',', '.')}{'Z' if zone.isalpha() else zone}"
    return f"T{hours:02}:{rest}" if hours < 24 else None


def _doubt(order: str, tried: dict[str, Cells], distinct: Cells) -> str | None:
    """Why dates that fit `order` might be in another."""
    if order == "year-first":
        return f"fit only year-first with a short year, such as {distinct[0].as_py()!r}"
    for other, rival in tried.items():
        if rival.null_count or rival.equals(tried[order]):
            continue
        # Nearly any date with a short year also fits year-first, but then spans decades.
        if other != "year-first" or _years(rival) < _years(tried[order]):
            example = distinct.filter(pc.not_equal(rival, tried[order]))[0].as_py()
            return f"fit both {order} and {other}, such as {example!r}"
    return None


def _years(iso: Cells) -> int:
    return int(pc.max(iso).as_py()[:4]) - int(pc.min(iso).as_py()[:4])


def as_dates(values: pd.Series, name: str) -> pd.Series:
    """A column that must be put in time order: dates, or numbers that count days or steps."""
    if pd.api.types.is_datetime64_any_dtype(values):
        return values
    if pd.api.types.is_numeric_dtype(values):
        return _compact_dates(values)
    text = _as_text(values)
    found = parse_dates(text)
    if found.values is None and not found.problem:
        text = without_gaps(pc.utf8_trim_whitespace(text))
        numbers = cast_or_none(text, pa.float64())
        if numbers is not None and numbers.null_count < len(numbers):
            return _compact_dates(_like(values, numbers))
        for months in ("%b %Y", "%B %Y", "%m/%Y", "ISO8601"):
            if (found := _by_pattern(text, months)).values is not None:
                break
        else:
            found = Dates(problem="is not a date", stray=found.stray)
    if found.stray is not None:
        row = pc.index(pc.utf8_trim_whitespace(text), found.stray.strip()).as_py() + 1
        raise InputError(
            f"Column {name!r} does not hold dates: {found.stray!r} in row {row} {found.problem}. "
            f"Mend it, or give the pattern in the read option date_format."
        )
    if found.problem:
        raise InputError(
            f"{unsettled(name, found)} For a DataFrame, convert the column with pandas.to_datetime."
        )
    return _like(values, found.values)


def ambiguous_dates(values: pd.Series) -> bool:
    """Whether a text column holds dates that cannot be ordered without `date_format`."""
    if values.dtype.kind != "O":
        return False
    first = map(str, values.dropna().head(16))
    return any(map(looks_like_date, first)) and parse_dates(_as_text(values)).ambiguous


def unsettled(name: str, found: Dates) -> str:
    choices = 'date_format to "day-first", "month-first", "year-first"', 'a pattern like "%d/%m/%Y"'
    advice = "Give all a zone, or none." if found.problem == _SOME_ZONES else ask(*choices)
    return f"The dates in {name!r} {found.problem}. {advice}"


def _as_text(values: pd.Series) -> Cells:
    return pa.array(values.astype("string")).cast(pa.string())


def _like(values: pd.Series, column: Cells) -> pd.Series:
    return column.to_pandas().set_axis(values.index).rename(values.name)


def _compact_dates(numbers: pd.Series) -> pd.Series:
    """20240131 is a date: the next day is not 20240132."""
    present = numbers.dropna()
    if present.empty or not (present.between(1_011_900, 31_122_200) & (present % 1 == 0)).all():
        return numbers
    text = pc.utf8_lpad(_as_text(numbers.astype("Int64")), 8, "0")
    orders = ["%Y%m%d"] * bool(present.between(19000101, 22001231).all())
    orders += ["%d%m%Y", "%m%d%Y"] * bool((present % 10_000).between(1900, 2200).all())
    found = {o: dates for o in orders if (dates := _by_pattern(text, o).values) is not None}
    if len(found) > 1 and "%Y%m%d" not in found and present.max() - present.min() >= 10_000:
        raise InputError(
            f"Column {numbers.name!r} fits both DDMMYYYY and MMDDYYYY. Give the read option "
            "date_format, or convert the column with pandas.to_datetime."
        )
    settled = "%Y%m%d" in found or len(found) == 1
    return _like(numbers, next(iter(found.values()))) if settled else numbers


def _by_pattern(text: Cells, pattern: str) -> Dates:
    distinct = pc.unique(text).drop_null()
    try:
        parsed = pd.to_datetime(
            distinct.to_pandas(), format=pattern, errors="coerce", utc="%z" in pattern
        )
    except (ValueError, re.error) as error:
        raise InputError(f"The date_format {pattern!r} is not usable: {error}") from None
    if parsed.hasnans:
        stray = distinct[int(parsed.isna().argmax())].as_py()
        return Dates(problem=f"does not fit {pattern}", stray=stray)
    return Dates(pa.array(parsed).take(pc.index_in(text, distinct)), pattern)


def _from_iso(text: Cells) -> Cells | None:
    for unit, zone in (("us", None), ("us", "UTC"), ("ns", None), ("ns", "UTC")):
        if (values := cast_or_none(text, pa.timestamp(unit, zone))) is not None:
            return values
    return None
