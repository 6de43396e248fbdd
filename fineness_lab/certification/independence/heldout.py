"""Split data so that each part records its use, and find rows that served both fit and eval."""

import random
from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import astuple, dataclass, is_dataclass
from typing import Any

import numpy as np

from fineness_lab.errors import (
    GuardError,
    InputError,
    require_choice,
    require_integer,
    require_number,
)
from fineness_lab.estimates.units import Array


class LeakageError(AssertionError, GuardError):
    """An evaluation saw rows that a fit saw."""


class Dataset:
    """Rows in a list, an array, a Series or a DataFrame.

    Equal rows count as the same row. Say `duplicates_leak=False` where repeats are natural.
    """

    def __init__(self, rows: Any, name: str = "data", *, duplicates_leak: bool = True) -> None:
        if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
            raise InputError(
                f"A Dataset needs a list, an array or a DataFrame; got a {type(rows).__name__}."
            )
        if hasattr(rows, "shape") and not (hasattr(rows, "iloc") or isinstance(rows, np.ndarray)):
            raise InputError(f"Turn this {type(rows).__name__} into an array or a DataFrame first.")
        self.rows: Any = copy(rows) if hasattr(rows, "shape") else tuple(rows)
        self.name, self.duplicates_leak = name, duplicates_leak
        self._used = {purpose: np.zeros(len(self), bool) for purpose in ("fit", "eval")}
        self._misused: dict[str, None] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def split(self, test_frac: float = 0.5, seed: int = 0) -> tuple["Split", "Split"]:
        """(train, test), at random."""
        return self.take(range(len(self)), "").split(test_frac, seed)

    def take(self, positions: Any, role: str = "part") -> "Split":
        """The rows at these positions, or under this mask: for splits that you made yourself."""
        try:
            return Split(self, role, tuple(np.arange(len(self))[np.asarray(positions)].tolist()))
        except IndexError as error:
            raise InputError(f"These are not positions among {len(self)} rows: {error}.") from None

    def leakage(self) -> list[str]:
        """Each leak in words; empty if there is none."""
        fitted, scored = self._used["fit"], self._used["eval"]
        found = []
        if (same := np.flatnonzero(fitted & scored)).size:
            found.append(self._overlap(same, "were also used for a fit"))
        if self.duplicates_leak and fitted.any() and (scored & ~fitted).any():
            codes = _row_codes(self.rows)
            if (copies := np.flatnonzero(scored & ~fitted & np.isin(codes, codes[fitted]))).size:
                found.append(self._overlap(copies, "are duplicates of rows used for a fit"))
        return found + [f"an eval used the train split {name!r}" for name in self._misused]

    def assert_no_leakage(self) -> None:
        if found := self.leakage():
            raise LeakageError(f"{self.name!r} leaks: {'; '.join(found)}.")

    def _overlap(self, positions: Array, what: str) -> str:
        first = ", ".join(map(str, positions[:5])) + (", ..." if len(positions) > 5 else "")
        total = self._used["eval"].sum()
        return f"{len(positions):,} of {total:,} eval rows {what} (positions {first})"

    def __repr__(self) -> str:
        fitted, scored = (int(used.sum()) for used in self._used.values())
        return f"<Dataset {self.name!r}: {len(self)} rows, {fitted} used to fit, {scored} to eval>"


@dataclass(frozen=True, repr=False)
class Split:
    dataset: Dataset
    role: str
    indices: tuple[int, ...]

    @property
    def id(self) -> str:
        return f"{self.dataset.name}:{self.role}"

    @property
    def rows(self) -> Any:
        """The rows, in the kind of container that they came in, without recording a use."""
        rows = self.dataset.rows
        if isinstance(rows, tuple):
            return tuple(rows[index] for index in self.indices)
        return getattr(rows, "iloc", rows)[list(self.indices)]

    def use_for(self, purpose: str) -> Any:
        """Record that these rows serve a "fit" or an "eval", and give them."""
        require_choice("purpose", purpose, ("fit", "eval"))
        self.dataset._used[purpose][list(self.indices)] = True
        if purpose == "eval" and self.role.rpartition(":")[2] == "train":
            self.dataset._misused[self.id] = None
        return self.rows

    def split(self, test_frac: float = 0.5, seed: int = 0) -> tuple["Split", "Split"]:
        count = round(len(self) * require_number("test_frac", test_frac, 0, 1))
        if not 0 < count < len(self):
            raise InputError(f"test_frac={test_frac} of {len(self)} rows leaves one side empty.")
        order = list(self.indices)
        random.Random(require_integer("seed", seed)).shuffle(order)
        prefix = self.role and f"{self.role}:"
        train = Split(self.dataset, f"{prefix}train", tuple(order[count:]))
        return train, Split(self.dataset, f"{prefix}test", tuple(order[:count]))

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"<Split {self.id!r}: {len(self)} rows>"


def _row_codes(rows: Any) -> Array:
    """A number for each row, the same for equal rows. A missing value equals a missing value."""
    if isinstance(rows, tuple) or (isinstance(rows, np.ndarray) and rows.dtype.names):
        return _codes(rows)
    import pandas as pd

    frame = pd.DataFrame(rows.reshape(len(rows), -1) if isinstance(rows, np.ndarray) else rows)
    codes = np.zeros(len(frame), np.int64)
    for _, column in frame.items():
        own = _codes(column) if column.dtype == object else pd.factorize(column)[0] + 1
        codes, distinct = pd.factorize(codes * (len(frame) + 1) + own)
        if len(distinct) == len(frame):
            break
    return codes


def _codes(values: Iterable[Any]) -> Array:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(_key(value), len(seen)) for value in values])


def _key(value: Any) -> Hashable:
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif is_dataclass(value) and not isinstance(value, type):
        value = astuple(value)
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    if isinstance(value, Mapping):
        return frozenset((name, _key(item)) for name, item in value.items())
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, float) and value != value:
        return None
    if isinstance(value, Hashable):
        return value
    return _key(vars(value)) if hasattr(value, "__dict__") else id(value)
