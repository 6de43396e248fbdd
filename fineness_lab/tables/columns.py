"""Find columns by name, and read labels as their authors meant them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError, suggestion


def find_column(columns: Iterable[Any], name: Any, role: str = "column") -> str:
    """The column of that name, in any letter case, and with spaces around it or for underscores."""
    names = [str(column) for column in columns]
    if str(name) in names:
        return str(name)
    matches = [column for column in names if _folded(column) == _folded(str(name))]
    matches = matches or [column for column in names if _as_words(column) == _as_words(str(name))]
    if len(matches) > 1:
        raise InputError(f"The {role} {name!r} could be {matches[0]!r} or {matches[1]!r}.")
    if not matches:
        raise InputError(f"The table has no {role} {name!r}. {suggestion(name, names)}")
    return matches[0]


def label_codes(values: Any, spaces: bool = False) -> tuple[np.ndarray, list[Any]]:
    """Number the labels in sorted order, -1 where missing, and give each label's first spelling.

    Labels that differ only in case or spaces are one, and so are 1, 1.0 and "1". With `spaces`, a
    label that is always written with spaces around it keeps them.
    """
    codes, spellings = pd.factorize(pd.Series(values))
    spellings = [x.item() if isinstance(x, np.number | np.bool_) else x for x in spellings.tolist()]
    keys = [_label_key(spelling) for spelling in spellings]
    first: dict[Any, Any] = {}
    times_spelt = Counter(keys)
    for key, spelling in zip(keys, spellings, strict=True):
        if key is not None:
            as_it_is = spaces and isinstance(spelling, str) and times_spelt[key] == 1
            first.setdefault(key, str(spelling) if as_it_is else _shown(spelling))
    rank = {key: number for number, key in enumerate(sorted(first))}
    numbers = np.array([*(rank.get(key, -1) for key in keys), -1])
    return numbers[codes], [first[key] for key in rank]


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def _as_words(name: str) -> str:
    return _folded(name.replace("_", " "))


def _label_key(label: Any) -> tuple[int, Any] | None:
    text = _folded(str(label))
    if not text:
        return None
    if text.lstrip("+-").replace(".", "", 1).isdecimal() and text.count("-") + text.count("+") < 2:
        return 0, float(text) if "." in text else int(text)
    return (0, label) if isinstance(label, float) else (1, text)


def _shown(label: Any) -> Any:
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if isinstance(label, int | float) else str(label).strip()
