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
    """An evaluation saw rows that a fit saw.

    Examples
    --------
    >>> data = fl.Dataset(range(10))
    >>> _ = data.split()[0].use_for("eval")
    >>> try:
    ...     data.assert_no_leakage()
    ... except fl.LeakageError as error:
    ...     print(error)
    'data' leaks: an eval used the train split 'data:train'.
    """


class Dataset:
    """Rows whose splits record their use, so that a leak from fit to eval can be found.

    Parameters
    ----------
    rows : list, array, Series or DataFrame
        The data.
    name : str, default "data"
        What messages call it.
    duplicates_leak : bool, default True
        Whether equal rows count as the same row. Make it false where repeats are natural.

    Examples
    --------
    >>> data = fl.Dataset(range(10))
    >>> train, test = data.split(test_frac=0.3)
    >>> len(train.use_for("fit")), len(test.use_for("eval"))
    (7, 3)
    >>> data.assert_no_leakage()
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
        """Split the rows at random.

        Parameters
        ----------
        test_frac : float, default 0.5
            The share that goes to the test side.
        seed : int, default 0
            The seed of the shuffle.

        Returns
        -------
        train, test : Split
            Take the rows of each with `use_for("fit")` or `use_for("eval")`.
        """
        return self.take(range(len(self)), "").split(test_frac, seed)

    def take(self, positions: Any, role: str = "part") -> "Split":
        """Guard a split that you made yourself.

        Parameters
        ----------
        positions : array-like
            The rows' positions, or a mask.
        role : str, default "part"
            Its name. An eval on a split named "train" is a leak.

        Returns
        -------
        Split
            Those rows.
        """
        try:
            return Split(self, role, tuple(np.arange(len(self))[np.asarray(positions)].tolist()))
        except IndexError as error:
            raise InputError(f"These are not positions among {len(self)} rows: {error}.") from None

    def leakage(self) -> list[str]:
        """Look for leaks among the uses recorded so far.

        Returns
        -------
        list of str
            Each leak in words. Empty if there is none.
        """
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
        """Raise `LeakageError` if there is a leak, and `InputError` if no use was recorded."""
        if not any(used.any() for used in self._used.values()):
            raise InputError(
                f"No use of {self.name!r} was recorded, so no leak could be seen. "
                'Take the rows with use_for("fit") and use_for("eval").'
            )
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
    """Some rows of a `Dataset`.

    Attributes
    ----------
    dataset : Dataset
        Where they come from.
    role : str
        Such as "train", "test" or, for a split of a split, "train:test".
    indices : tuple of int
        Their positions.
    """

    dataset: Dataset
    role: str
    indices: tuple[int, ...]

    @property
    def id(self) -> str:
        """The name of the data set, and the role."""
        return f"{self.dataset.name}:{self.role}"

    @property
    def rows(self) -> Any:
        """The rows, in the kind of container that they came in, without recording a use."""
        rows = self.dataset.rows
        if isinstance(rows, tuple):
            return tuple(rows[index] for index in self.indices)
        return getattr(rows, "iloc", rows)[list(self.indices)]

    def use_for(self, purpose: str) -> Any:
        """Record a use of the rows, and give them.

        Parameters
        ----------
        purpose : {"fit", "eval"}
            What they will serve.

        Returns
        -------
        tuple, array, Series or DataFrame
            The same as `rows`.
        """
        require_choice("purpose", purpose, ("fit", "eval"))
        self.dataset._used[purpose][list(self.indices)] = True
        if purpose == "eval" and self.role.rpartition(":")[2] == "train":
            self.dataset._misused[self.id] = None
        return self.rows

    def split(self, test_frac: float = 0.5, seed: int = 0) -> tuple["Split", "Split"]:
        """Split the rows at random.

        Parameters
        ----------
        test_frac : float, default 0.5
            The share that goes to the test side.
        seed : int, default 0
            The seed of the shuffle.

        Returns
        -------
        train, test : Split
            Take the rows of each with `use_for("fit")` or `use_for("eval")`.
        """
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
