"""The units (draws, rows, trades) behind an estimate: who they are and how they depend."""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fineness_lab.errors import InputError

Array = np.ndarray[Any, Any]
DRAWS = "draws"
BLOCKS = 63
MIN_DATES = 5


def codes_of(labels: Array) -> Array:
    """Number the distinct labels 0, 1, 2, ... in sorted order."""
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < 20 * len(labels) + 1000:
        present = np.bincount(labels) > 0
        return (np.cumsum(present) - 1)[labels]
    return np.unique(labels, return_inverse=True)[1]


def runs_of(order: Array) -> Array:
    """Cut dates or positions 0, 1, 2, ... into at most 63 runs of neighbours."""
    length = int(order.max()) + 1
    return order * min(BLOCKS, length) // length


def _formats(label: Any) -> list[str]:
    """How a date that is not written as 2000-01-31 could be meant."""
    if found := re.fullmatch(r"\d\d?([-/.])\d\d?\1\d{4}((?:[ :]\d\d?)*)", str(label)):
        clock = " %H:%M:%S"[: 3 * len(re.findall(r"\d+", found[2]))]
        return [found[1].join(order) + clock for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))]
    if re.fullmatch(r"\d\d?-[A-Za-z]{3}-\d{4}", str(label)):
        return ["%d-%b-%Y"]
    found = re.fullmatch(r"(?:19|20)\d{6}(\.0|)", str(label))
    return [f"%Y%m%d{found[1]}"] if found else []


def date_levels(ids: Any) -> list[Array]:
    """Each level of an index that holds dates or times, as numbers; the finest comes first."""
    if ids is None or (ids.dtype.kind not in "MmO" and not (len(ids) and _formats(ids[0]))):
        return []
    import pandas as pd

    index, found = ids if isinstance(ids, pd.Index) else pd.Index(ids), []
    for level in map(index.get_level_values, range(index.nlevels)):
        if isinstance(level, pd.PeriodIndex):
            level = level.to_timestamp()
        elif isinstance(level, pd.TimedeltaIndex):
            level = level + pd.Timestamp(0)
        elif formats := _formats(first := next(iter(level.dropna()), "")):
            readings = (
                pd.to_datetime(level.astype(str), format=x, errors="coerce") for x in formats
            )
            if not (fits := [x for x in readings if x.isna().sum() == level.isna().sum()]):
                continue
            if len(fits) > 1:
                raise InputError(
                    f"The index has dates such as {first!r}, whose day and month could be either "
                    "way round. Convert it with pandas.to_datetime."
                )
            level = fits[0]
        elif not re.match(r"\d{4}[-/]\d\d", str(first)):
            continue
        dates = pd.DatetimeIndex(pd.to_datetime(level, errors="coerce", utc=True))
        if level.hasnans:
            raise InputError(f"Draw {level.isna().argmax()} has no date. Remove or mend it first.")
        if not dates.hasnans:
            found.append(dates.to_numpy("datetime64[us]").view(np.int64))
    return sorted(found, key=lambda x: -len(np.unique(x))) if len(found) > 1 else found


def dates_of(ids: Any) -> Array | None:
    return next(iter(date_levels(ids)), None)


class Units:
    """Estimates pair when their units have the same `source`: by `ids`, or else by position.

    `groups` labels clusters and `times` orders dates; either may be absent. `serial` says whether
    plain draws depend on their neighbours (None: find out). Under cross-validation, `folds` is
    (repeats, n) and numbers the fit that scored each unit; errors then allow for training anew.

    `blocked` says that contributions are known only for blocks of units, and how those are formed:
    by a "hash" of each group or unit, or as "runs" of neighbouring draws. With `chains`, the units
    are so many Markov chains of equal length, end to end.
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
        blocked: Literal["hash", "runs"] | None = None,
        chains: int = 0,
    ) -> None:
        self.n, self.source, self.ids, self.blocked = n, source, ids, blocked
        self.groups, self.times, self.serial, self.folds = groups, times, serial, folds
        self.chains = chains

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

    @property
    def dated(self) -> bool:
        """Whether there are enough dates to measure how they differ."""
        return self.time_codes is not None and self.time_codes.max() + 1 >= MIN_DATES

    @cached_property
    def in_blocks(self) -> Units:
        """These units, ready for a statistic that is measured on blocks of them."""
        count = self.n if self.group_codes is None else self.group_codes.max() + 1
        if self.blocked or (count <= BLOCKS and (self.n <= BLOCKS or not self.dated)):
            return self
        in_order = self.groups is None and self.times is None and self.serial is not False
        return self.replace(blocked="runs" if in_order else "hash")

    @cached_property
    def blocks(self) -> list[Array]:
        """Each unit's block. With both groups and dates there are two sets, those in time last.

        A hash puts a group or a row in the same block in every subset, so that subsets pair.
        """
        codes = np.arange(self.n) if self.group_codes is None else self.group_codes
        if not self.blocked:
            return [codes]
        if self.blocked == "runs":
            return [runs_of(np.arange(self.n))]
        in_time = [runs_of(self.middle_dates)] if self.dated else []
        if self.groups is None and in_time:
            return in_time
        if codes.max() < BLOCKS and in_time:
            return [codes, *in_time]
        import pandas as pd

        labels = pd.Index(_ids(self) if self.groups is None else self.groups)
        hashes = pd.util.hash_pandas_object(labels).to_numpy()
        return [(hashes % BLOCKS).astype(np.intp), *in_time]

    @cached_property
    def by_position(self) -> bool:
        """Whether nothing but its place says which draw is which."""
        plain = self.ids is None or np.array_equal(self.ids, np.arange(self.n))
        return self.source == DRAWS and plain

    def totals(self, values: Array) -> Array:
        """A value for each unit, summed over each group or block."""
        if self.groups is None and not self.blocked:
            return values
        return np.bincount(self.blocks[0], values)

    def replace(self, **changes: Any) -> Units:
        names = ("n", "source", "ids", "groups", "times", "serial", "folds", "blocked", "chains")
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
    if a.source != b.source or (a.chains and b.chains and a.chains != b.chains):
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
    if a.source == DRAWS and times is None and not (a.times is None and b.times is None):
        times = dates_of(ids)
    folds = (
        a.folds if a.folds is None or b.folds is None else np.hstack([a.folds, b.folds[:, fresh]])
    )
    joint = a.replace(
        n=n,
        ids=ids,
        groups=groups,
        times=times,
        serial=serial,
        folds=folds,
        blocked=a.blocked or b.blocked,
        chains=a.chains or b.chains,
    )
    if b.blocked and not a.blocked and positions is None:
        joint.ids = b.ids
    # Sums over one set of blocks say nothing about another set, unless both are runs of dates.
    for side, where in ((a, slice(a.n)), (b, slice(None) if positions is None else positions)):
        if side.blocked and not side.dated and (side.blocks[0] != joint.blocks[0][where]).any():
            return None
    return joint, positions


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
