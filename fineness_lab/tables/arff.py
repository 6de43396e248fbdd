"""Weka's ARFF. scipy's reader takes neither text attributes nor letters outside ASCII."""

import re

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import Columns, Grid
from fineness_lab.tables.names import with_names
from fineness_lab.tables.options import Options

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)", re.IGNORECASE)
_VALUE = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_TYPES = {"{": "text", "string": "text", "numeric": "number", "real": "number", "integer": "number"}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def is_arff(text: str) -> bool:
    return re.match(r"\s*(%.*\s+)*+@relation\s", text, re.IGNORECASE) is not None


def arff_columns(text: str, options: Options) -> Columns:
    """Categories stay text even where they are digits, as the file declares."""
    names, kinds, rows = [], [], {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquoted(attribute[1]))
            kinds.append(attribute[2].lower())
        elif line.startswith("{") or re.match("(?i)@end", line):
            raise InputError("It is sparse or relational ARFF. Save it as plain ARFF or as CSV.")
        elif line and line[0] not in "%@":
            rows[number] = row = [_unquoted(value.strip()) for value in _VALUE.findall(line)]
            if len(row) != len(names):
                raise InputError(
                    f"Line {number} has {len(row)} values for {len(names)} attributes."
                )
    declared = zip(options.names or names, kinds, strict=False)
    types = {name: _TYPES[kind] for name, kind in declared if kind in _TYPES}
    options.decimal = "."
    options.types = types | (options.types or {})
    return with_names(names, Grid.of([*rows.values()]).columns, options), np.array([*rows])


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return "" if value == "?" else value
