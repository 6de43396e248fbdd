"""The units (draws, rows, trades) behind an estimate: who they are and how they depend."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
DRAWS = "draws"


def codes_of(labels: Array) -> Array:
    """Number the distinct labels 0, 1, 2, ... in sorted order."""
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < 20 * len(labels) + 1000:
        present = np.bincount(labels) > 0
        return (np.cumsum(present) - 1)[labels]
    return np.unique(labels, return_inverse=True)[1]


class Units:
    """Estimates pair when their units have the same `source`: by `ids`, or else by position.

    `groups` labels clusters and `times` orders dates; either may be absent. `serial` says whether
    plain draws depend on their neighbours (None: find out). Under cross-validation, `folds` is
    (repeats, n) and numbers the fit that scored each unit; errors then allow for training anew.
    """

    def __init__(
        self,
        n: int,
        source: Hashable = DRAWS,
        *,
        ids: Any = None,
        groups: Array | None = None,
        times: Array | None = None,
        serial: bool | None = False,
        folds: Array | None = None,
    ) -> None:
        self.n, self.source, self.ids = n, source, ids
        self.groups, self.times, self.serial, self.folds = groups, times, serial, folds

    @cached_property
    def group_codes(self) -> Array | None:
        return None if self.groups is None else codes_of(self.groups)

    @cached_property
    def time_codes(self) -> Array | None:
        return None if self.times is None else codes_of(self.times)

    @cached_property
    def middle_dates(self) -> Array:
        """Each unit's date or, where groups last only a short while, its group's middle date.

        A group that is spread over neighbouring dates would pass for persistence in time.
        """
        dates, groups = self.time_codes, self.group_codes
        assert dates is not None
        if groups is None:
            return dates
        middle = np.rint(np.bincount(groups, dates) / np.bincount(groups)).astype(np.intp)[groups]
        return middle if np.abs(dates - middle).mean() < dates.max() / 32 else dates

    @cached_property
    def effective_n(self) -> float:
        """How many equal, independent units these are worth if groups move as one."""
        if self.group_codes is None:
            return self.n
        sizes = np.bincount(self.group_codes).astype(float)
        return float(self.n**2 / (sizes @ sizes))

    def replace(self, **changes: Any) -> Units:
        names = ("n", "source", "ids", "groups", "times", "serial", "folds")
        return Units(**{name: getattr(self, name) for name in names} | changes)

    def take(self, positions: Array) -> Units:
        """A subset that still pairs with the whole."""
        return self.replace(
            n=len(positions),
            ids=positions if self.ids is None else self.ids[positions],
            groups=None if self.groups is None else self.groups[positions],
            times=None if self.times is None else self.times[positions],
            folds=None if self.folds is None else self.folds.take(positions, axis=1),
        )


def align(a: Units, b: Units) -> tuple[Units, Array | None] | None:
    """The units of a sum, and where those of `b` lie among them; `a` keeps the first places.

    The positions are None when the two line up already. Returns None if they do not pair.
    """
    if a is b:
        return a, None
    if a.source != b.source:
        return None
    by_position = a.ids is None or b.ids is None
    if a.n == b.n and (by_position or np.array_equal(a.ids, b.ids)):
        positions, fresh = None, np.zeros(b.n, bool)
    elif (by_position and a.source == DRAWS) or (positions := _locate(a, b)) is None:
        return None
    else:
        fresh = positions < 0
        positions[fresh] = a.n + np.arange(fresh.sum())
    n = a.n + int(fresh.sum())
    if n == a.n + b.n and a.source == DRAWS and (a.groups is None or b.groups is None):
        return None
    groups = _joined(a.groups, b.groups, positions, fresh, n)
    if groups is None and not (a.groups is None and b.groups is None):
        return None
    times = _joined(a.times, b.times, positions, fresh, n)
    ids = a.ids if n == a.n else np.concatenate([_ids(a), _ids(b)[fresh]])
    serial = True if a.serial or b.serial else None if None in (a.serial, b.serial) else False
    folds = (
        a.folds if a.folds is None or b.folds is None else np.hstack([a.folds, b.folds[:, fresh]])
    )
    return a.replace(
        n=n, ids=ids, groups=groups, times=times, serial=serial, folds=folds
    ), positions


def _ids(units: Units) -> Any:
    return np.arange(units.n) if units.ids is None else units.ids


def _locate(a: Units, b: Units) -> Array | None:
    import pandas as pd

    known, sought = pd.Index(_ids(a)), pd.Index(_ids(b))
    return known.get_indexer(sought) if known.is_unique and sought.is_unique else None


def _joined(
    a: Array | None, b: Array | None, positions: Array | None, fresh: Array, n: int
) -> Array | None:
    """Labels for the joined units; None if some would lack one or the two sides disagree."""
    where = slice(None) if positions is None else positions
    if a is None:
        if b is None or len(b) < n:
            return None
        return b if positions is None else b[np.argsort(positions)]
    if b is None:
        return a if len(a) == n else None
    labels = np.concatenate([a, b[fresh]]) if fresh.any() else a
    if np.array_equal(labels[where], b):
        return labels
    # Other names for the same partition are still the same groups.
    ours, theirs = codes_of(labels[where]), codes_of(b)
    pairs = len(np.unique(ours * (theirs.max() + 1) + theirs))
    return labels if not fresh.any() and pairs == ours.max() + 1 == theirs.max() + 1 else None
