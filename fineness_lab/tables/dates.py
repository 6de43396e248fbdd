"""Read text as dates, and never guess between day-first and month-first."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import cast_or_none, sample_of, without_gaps
from fineness_lab.tables.options import ask

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
_DAY = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/ ]|\. ?)(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/ ]|[.,] ?)(\d{1,4})"
)
_CLOCK = re.compile(
    r"(\d\d?)[:.](\d\d)(?:[:.](\d\d)([.,]\d{1,9})?)? ?(?:([ap])\.?m\.?)? ?"
    r"(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
)
_SOME_ZONES = "have a time zone in some rows only"
_DAY_AND_CLOCK = r"^(?P<day>.*?\d)(?:(?:t|,? +)(?P<clock>\d\d?(?::|\.\d\d\.)\d\d.*))?$"


@dataclass(frozen=True)
class Dates:
    """`values` if the text is dates. Otherwise, `problem` says why text like dates is not."""

    values: Any = None
    date_format: str | None = None
    problem: str | None = None
    stray: str | None = None

    @property
    def ambiguous(self) -> bool:
        return self.problem is not None and self.stray is None


def looks_like_date(cell: str) -> bool:
    parts = re.match(_DAY_AND_CLOCK, cell.lower()) if len(cell) < 64 else None
    return parts is not None and bool(_readings(parts["day"]))


def parse_dates(text: Any, date_format: str | None = None) -> Dates:
    """`text` is an Arrow column; `date_format` is an order or a strptime pattern."""
    if date_format and "%" in date_format:
        return _by_pattern(without_gaps(text), date_format)
    if not any(looks_like_date(cell.strip()) for cell in sample_of(text.drop_null(), 16)):
        return Dates()
    if (values := _from_iso(text)) is not None:
        return Dates(values)
    text = without_gaps(pc.utf8_trim_whitespace(text))
    distinct = pc.unique(text).drop_null()
    parts = pc.extract_regex(pc.utf8_lower(distinct), _DAY_AND_CLOCK)
    days, clocks = (pc.dictionary_encode(parts.field(name)) for name in ("day", "clock"))
    readings = [_readings(day) for day in days.dictionary.to_pylist()]
    iso_clocks = pa.array(map(_iso_clock, clocks.dictionary.to_pylist()), pa.string())

    def joined(order: str) -> Any:
        iso_days = pa.array([found.get(order) for found in readings], pa.string())
        both = iso_days.take(days.indices), iso_clocks.take(clocks.indices)
        return pc.binary_join_element_wise(*both, "")

    tried = {order: joined(order) for order in _ORDERS}
    order = date_format or min(tried, key=lambda name: tried[name].null_count)
    places = pc.index_in(text, distinct)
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
    evident = all(len(found) == 3 and len(set(found.values())) == 1 for found in readings)
    if not (date_format or evident) and (doubt := _doubt(order, tried, distinct)):
        return Dates(problem=doubt)
    if (values := _from_iso(tried[order])) is None:
        return Dates(problem=_SOME_ZONES)
    return Dates(values.take(places), None if evident else order)


def _doubt(order: str, tried: dict[str, Any], distinct: Any) -> str | None:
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


def as_dates(values: pd.Series, name: str, date_format: str | None = None) -> pd.Series:
    """A column that must be put in time order: dates, or numbers that count days or steps."""
    if pd.api.types.is_datetime64_any_dtype(values):
        return values
    if pd.api.types.is_numeric_dtype(values) and not date_format:
        return _compact_dates(values)
    text = _as_text(values)
    found = parse_dates(text, date_format)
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


def _as_text(values: pd.Series) -> Any:
    return pa.array(values.astype("string")).cast(pa.string())


def _like(values: pd.Series, column: Any) -> pd.Series:
    return column.to_pandas().set_axis(values.index).rename(values.name)


def _compact_dates(numbers: pd.Series) -> pd.Series:
    """20240131 is a date: the next day is not 20240132."""
    present = numbers.dropna()
    if present.empty or not (present.between(19000101, 22001231) & (present % 1 == 0)).all():
        return numbers
    found = _by_pattern(_as_text(numbers.astype("Int64")), "%Y%m%d")
    return numbers if found.values is None else _like(numbers, found.values)


def _by_pattern(text: Any, pattern: str) -> Dates:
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


def _from_iso(text: Any) -> Any:
    for unit, zone in (("us", None), ("us", "UTC"), ("ns", None), ("ns", "UTC")):
        if (values := cast_or_none(text, pa.timestamp(unit, zone))) is not None:
            return values
    return None


def _years(iso: Any) -> int:
    ends = pc.min_max(iso).as_py()
    return int(ends["max"][:4]) - int(ends["min"][:4])


def _readings(text: str) -> dict[str, str]:
    """The ISO date that each order makes of a day. A day with one meaning has it in every order."""
    match = _DAY.fullmatch(text)
    if not match:
        return {}
    first, mark, middle, last = match.groups()
    parts = [first, middle, last]
    named = not (first + middle).isdigit()
    short = len(first) != 4 and len(last) != 4
    if not named and (mark == " " or (short and mark == "." and len("".join(parts)) != 6)):
        return {}  # a telephone or version number
    found = {}
    for order, places in _ORDERS.items():
        year, month, day = (parts[place] for place in places)
        if not (year + day).isdigit() or len(year) not in (2, 4) or len(day) > 2:
            continue
        if named:
            month = next((str(n) for n, m in enumerate(_MONTHS, 1) if m.startswith(month)), "0")
        century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000
        try:
            found[order] = date(century + int(year), int(month), int(day)).isoformat()
        except ValueError:
            continue
    if found and (len(first) == 4 or (named and len(found) == 1)):
        return dict.fromkeys(_ORDERS, *found.values())
    return found


def _iso_clock(text: str) -> str | None:
    match = _CLOCK.fullmatch(text or "0:00")
    if not match:
        return None
    hour, minute, second, fraction, half, zone = match.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    if hours > 23 or int(minute) > 59 or int(second or 0) > 59:
        return None
    zone = "Z" if zone.isalpha() else zone
    return f"T{hours:02}:{minute}:{second or '00'}{fraction.replace(',', '.')}{zone}"
