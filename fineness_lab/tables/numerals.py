"""Read text as numbers, exactly, with either decimal mark and the usual signs around them."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from fineness_lab.tables.cells import (
    CURRENCY,
    UNIT,
    Cells,
    all_of,
    any_of,
    blanked,
    cast_or_none,
    in_plain_digits,
    matching,
)
from fineness_lab.tables.options import listed

_EXACT_IN_FLOAT = 2**53
_DRESSED = (
    rf"^(?P<open>\()?(?P<sign>[-+]?) ?(?P<before>{CURRENCY}?) ?(?P<late_sign>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    rf"(?P<end_sign>-?)(?P<after>{UNIT}|)(?P<close>\))?$"
)


def _written_with(mark: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    number = rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    return f"{number}|(?i:inf|infinity)"


_WRITTEN = {".": _written_with(".", ","), ",": _written_with(",", ".")}
_EITHER_MARK = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def plain_numbers(text: Cells) -> Cells:
    """Numbers as a program writes them, or None. Codes such as 007 come back as text."""
    for kind in (pa.int64(), pa.uint64(), pa.float64()):
        if (values := cast_or_none(text, kind)) is not None:
            break
    else:
        return None
    if kind != pa.float64():
        padded = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
        return text if any_of(padded) else values
    ends = pc.min_max(values).as_py()
    if max(-ends["min"], ends["max"]) > _EXACT_IN_FLOAT and all_of(matching(text, r"[-+]?\d+")):
        return text
    return values


def proves_point(text: Cells) -> bool:
    """Whether plain numbers hold one like 2.5, whose point cannot separate thousands."""
    return not all_of(matching(text.filter(pc.match_substring(text, ".")), _EITHER_MARK))


@dataclass(frozen=True)
class Numerals:
    """A column's distinct values, taken apart. `digits` is null where a value is no number."""

    text: Cells
    distinct: Cells
    digits: Cells
    signs: Cells
    unit: str
    mark: str | None
    """The decimal mark, if some value can be read with one mark only."""
    either: str | None
    """A value such as 1,234, if the column itself does not show what it means."""

    @classmethod
    def of(cls, text: Cells) -> "Numerals":
        distinct = pc.unique(text).drop_null()
        plain = distinct
        if not all_of(pc.string_is_ascii(distinct)):
            plain = pa.array(map(in_plain_digits, distinct.to_pylist()), distinct.type)
        parts = pc.extract_regex(plain, _DRESSED)
        digits = blanked(parts.field("digits"), parts.is_null())
        opened, closed = (pc.not_equal(parts.field(name), "") for name in ("open", "close"))
        written = (parts.field(name) for name in ("sign", "late_sign", "end_sign"))
        signs = _joined(pc.if_else(opened, "-", ""), *written)
        odd = pc.or_(pc.xor(opened, closed), pc.greater(pc.binary_length(signs), 1))
        units = pc.utf8_trim_whitespace(_joined(parts.field("before"), parts.field("after")))
        unit = _commonest(blanked(units, digits.is_null()))
        # A currency sign may be left off. "5" among "5%" or "5 kg" could be on another scale.
        if unit in CURRENCY:
            unit = _commonest(units.filter(matching(units, CURRENCY)))
            allowed = pc.is_in(units, pa.array(["", unit]))
        else:
            allowed = pc.or_(pc.equal(units, unit), pc.equal(digits, "0"))
        digits = blanked(digits, pc.or_(odd, pc.invert(allowed)))
        fits = {mark: matching(digits, pattern) for mark, pattern in _WRITTEN.items()}
        point, comma = (pc.sum(fits[mark]).as_py() or 0 for mark in ".,")
        only_one = any_of(pc.xor(fits["."], fits[","]))
        mark = ("." if point >= comma else ",") if only_one else None
        digits = blanked(digits, pc.invert(fits[mark or "."]))
        either = [] if mark else distinct.filter(matching(digits, _EITHER_MARK))[:1].to_pylist()
        return cls(text, distinct, digits, signs, unit, mark, next(iter(either), None))

    @property
    def strays(self) -> Cells:
        return self.distinct.filter(self.digits.is_null())

    @property
    def whole(self) -> bool:
        return all_of(matching(self.digits, r"\d+"))

    def values(self, decimal: str) -> tuple[Cells, str | None]:
        """The numbers, and a phrase for what was done to get them."""
        mark = self.mark or decimal
        bare = pc.replace_substring_regex(self.digits, f"[{',' if mark == '.' else '.'}' ]", "")
        plain = _joined(
            pc.replace_substring(self.signs, "+", ""), pc.replace_substring(bare, ",", ".")
        )
        # Zeros in front of an amount, as in $05, do not make it a code.
        numbers = plain_numbers(pc.replace_substring_regex(plain, r"^0+(\d)", r"\1"))
        if self.unit == "%":
            # Moving the point in the text keeps 12.3% exactly 0.123.
            numbers = cast_or_none(_joined(plain, "e-2"), pa.float64())
            numbers = pc.divide(plain.cast(pa.float64()), 100.0) if numbers is None else numbers
        elif pa.types.is_string(numbers.type):
            return self.text, None
        done = {
            "decimal commas": any_of(pc.match_substring(bare, ",")),
            "thousands separators": not bare.equals(self.digits),
            "brackets or a final minus for negatives": any_of(matching(self.distinct, r"\(.*|.*-")),
            "percentages, now fractions": self.unit == "%",
            f"the unit {listed([self.unit])}, now removed": self.unit not in ("", "%"),
        }
        how = " and ".join(phrase for phrase, applies in done.items() if applies)
        return numbers.take(pc.index_in(self.text, self.distinct)), how or None


def _commonest(text: Cells) -> str:
    counts = pc.value_counts(text.drop_null()).to_pylist()
    return max(counts, key=lambda entry: entry["counts"])["values"] if counts else ""


def _joined(*pieces: Cells) -> Cells:
    return pc.binary_join_element_wise(*pieces, "")
