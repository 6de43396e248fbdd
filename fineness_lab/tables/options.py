"""The reader's options and limits, and the log of what it decided."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fineness_lab.errors import InputError, require_choice, require_integer

MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
MAX_NESTING = 32


@dataclass
class Options:
    """None means "find out". The reader fills in what it found, and adds to `notes`."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    row_names: bool | None = None
    unit_rows: int | None = None
    skip_footer: int | None = None
    names: list[str] | None = None
    decimal: str | None = None
    date_format: str | dict[str, str] | None = None
    missing: list[str] | None = None
    types: dict[str, str] | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> "Options":
        for name in given:
            require_choice("read option", _PANDAS_NAMES.get(name, name), _NAMES)
            if name in _PANDAS_NAMES:
                raise InputError(
                    f"Unknown read option {name!r}. Did you mean {_PANDAS_NAMES[name]!r}?"
                )
        return cls(**{k: _checked(k, value) for k, value in given.items() if value is not None})

    def resolved(self) -> dict[str, Any]:
        return {name: value for name in _NAMES if (value := getattr(self, name)) is not None}


_NAMES = [option.name for option in fields(Options) if option.name != "notes"]
_PANDAS_NAMES = {
    "sep": "separator",
    "delimiter": "separator",
    "na_values": "missing",
    "dtype": "types",
    "dayfirst": "date_format",
    "thousands": "decimal",
}


def ask(*choices: str) -> str:
    """The end of a message: the options that settle the matter."""
    return f"Set the read option {' or '.join(choices)}."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(values: Iterable[Any], limit: int = 5) -> str:
    shown = [repr(value[:60] if isinstance(value, str) else value) for value in values]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")


def require_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"The table is {rows:,} x {columns:,}; the limits are {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells."
        )


def require_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"It holds more than the limit of {MAX_BYTES / 2**30:g} GiB. Use a part of it, or "
            "pass a DataFrame."
        )


def _checked(name: str, value: Any) -> Any:
    def need(holds: bool, what: str) -> None:
        if not holds:
            raise InputError(f"The read option {name} must be {what}; got {value!r}.")

    if name in ("skip_rows", "unit_rows", "skip_footer"):
        return require_integer(f"The read option {name}", value)
    if name in ("names", "missing"):
        several = isinstance(value, list | tuple)
        need(several or isinstance(value, str | int | float), "a list")
        return [str(item).strip() for item in (value if several else [value])]
    if name == "sheet":
        return str(value)
    if name == "row_names":
        need(isinstance(value, bool), "True or False")
    elif name == "header":
        need(isinstance(value, bool), "True or False (skip_rows counts the rows above the header)")
    elif name == "types" or (name == "date_format" and isinstance(value, Mapping)):
        need(isinstance(value, Mapping), 'like {"zip": "text"}')
        for setting in value.values():
            if name == "types":
                require_choice("column type", setting, ("text", "number"))
            else:
                _checked(name, str(setting))
        return {str(column): setting for column, setting in value.items()}
    else:
        need(isinstance(value, str), "text")
    if name == "separator":
        value = value.replace("\\t", "\t")
        need(len(value.encode()) == 1 and value not in '"\r\n', "one ASCII character")
    elif name == "decimal":
        need(value in (".", ","), '"." or ","')
    elif name == "date_format":
        orders = ("day-first", "month-first", "year-first")
        need("%" in value or value in orders, f"{listed(orders)} or a pattern like '%d/%m/%Y'")
    elif name == "encoding":
        try:
            codecs.lookup(value)
        except LookupError:
            need(False, "the name of an encoding")
    return value
