"""The rows and columns that the probe looks at, and the table with a planted leak."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

POOL, ROWS, RUN, COLUMNS, OUTPUTS = 30_000, 2000, 20, 40, 6


def sample_rows(n: int, most: int = POOL) -> np.ndarray:
    """The positions that the probe wants of `n` rows: runs of neighbours, from end to end."""
    if n <= most:
        return np.arange(n)
    runs = most // RUN
    # Uneven steps, so that the runs cannot keep time with a cycle in the file.
    skipped = (np.arange(runs) + np.random.default_rng(0).random(runs)) * (n - most) / runs
    return np.arange(most) + skipped.astype(np.intp).repeat(RUN)


def codes_of(column: np.ndarray) -> np.ndarray:
    """Each value's place among the distinct values; gaps share the last."""
    return np.unique(column, return_inverse=True)[1]


def places_of(codes: np.ndarray) -> np.ndarray:
    """Mid-ranks, between 0 and 1."""
    sizes = np.bincount(codes)
    return (np.cumsum(sizes) - sizes / 2)[codes] / len(codes)


def standardised(columns: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1 in each column, with 0 for a gap. No column may be all gaps."""
    columns = columns / (np.nanmax(np.abs(columns), axis=0) + 1e-300)  # so that squares stay finite
    columns = columns - np.nanmean(columns, axis=0)
    return np.nan_to_num(columns / (np.nanstd(columns, axis=0) + 1e-300))


def sums_by(codes: np.ndarray, columns: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes)
    return np.add.reduceat(columns[np.argsort(codes, kind="stable")], np.cumsum(sizes) - sizes)


def choose_rows(values: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
    """Runs of rows; or whole groups, if an id column has small ones that runs would tear apart."""
    pool, rng = sample_rows(len(y)), np.random.default_rng(0)
    rows = pool[sample_rows(len(pool), ROWS)]
    if len(pool) == len(rows):
        return rows
    pool, some = rng.permutation(pool), values[rows[::4]]
    distinct = (np.diff(np.sort(some, axis=0), axis=0) > 0).sum(axis=0)
    ids = np.flatnonzero((distinct > len(some) / 2) & ~(some % 1 > 0).any(axis=0))
    outputs, surest = _outputs(y[pool], n_classes, rng), 5.0
    for j in ids[:20]:
        order = np.argsort(column := values[pool, j], kind="stable")
        same = np.diff(column[order]) == 0
        apart = np.abs(np.diff(pool[order]))[same]
        if min(same.sum(), (~same).sum()) < len(pool) / 20 or np.median(apart) < RUN:
            continue
        # Rows with the same id have closer targets than rows with the next one.
        steps = (np.diff(outputs[order], axis=0) ** 2).sum(axis=1)
        se = steps.std() * (1 / same.sum() + 1 / (~same).sum()) ** 0.5
        if (closer := steps[~same].mean() - steps[same].mean()) > surest * se:
            turn = rng.permutation(len(pool))[codes_of(column)]
            rows, surest = pool[np.argsort(turn, kind="stable")[:ROWS]], closer / se
    return rows


def corner_rows(values: np.ndarray, columns: list[int]) -> np.ndarray:
    """The rows that lie farthest out in one random direction."""
    pool = sample_rows(len(values))
    z = standardised(values[pool[:, None], columns])
    signs = np.random.default_rng(0).choice([-1, 1], len(columns))
    return pool[np.argsort((z.clip(-2, 2) * signs).sum(axis=1), kind="stable")[: ROWS // 2]]


def _outputs(y: np.ndarray, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    """The target as centred columns whose squared error is that of R2 or of the Brier score."""
    if n_classes:
        k = (classes := codes_of(y)).max() + 1
        # Many classes get random codes, whose distances are those of indicators on average.
        code = np.eye(k)[:, : 1 if k == 2 else k] if k <= OUTPUTS else rng.normal(size=(k, OUTPUTS))
        outputs = code[classes]
    else:
        outputs = y[:, None] / (np.abs(y).max() or 1)
    return outputs - outputs.mean(axis=0)


def _relevance(values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """About what share of the target each column explains alone, by a trend or value by value."""
    n = len(values)
    order = np.argsort(values.T, axis=1, kind="stable")
    trend = np.linspace(-(3**0.5), 3**0.5, n)
    smooth = rough = np.zeros(len(order))
    for output in outputs.T:
        ordered = output[order]
        smooth = smooth + (ordered * trend).mean(axis=1) ** 2
        rough = rough + (ordered[:, 1:] * ordered[:, :-1]).mean(axis=1)
    variance = outputs.var(axis=0).sum() or 1
    return np.maximum(smooth / variance, rough / variance - 2 / n**0.5)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows and the most telling columns. Shuffled, so that file order breaks no tie."""

    values: np.ndarray  # the whole table
    rows: np.ndarray
    codes: dict[int, np.ndarray]  # of each kept column, by its position
    x: np.ndarray  # the same columns as mid-ranks
    chances: np.ndarray  # how often a tree should try each
    y: np.ndarray  # as codes
    outputs: np.ndarray
    units: np.ndarray  # what the user's split keeps together: groups, or single rows

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        groups: np.ndarray | None,
        rows: np.ndarray,
        wanted: Sequence[int],
        unused: Sequence[int] = (),
    ) -> Self:
        rng = np.random.default_rng(0)
        rows = rng.permutation(rows)
        outputs = _outputs(y[rows], n_classes, rng)
        few = max(100, 500_000 // max(values.shape[1], 1))
        relevance = _relevance(values[rows[:few]], outputs[:few] - outputs[:few].mean(axis=0))
        kept = sorted({*wanted, *np.argsort(-relevance, kind="stable")[:COLUMNS].tolist()})
        codes = {j: c for j in kept if (c := codes_of(values[rows, j])).any()}
        x = np.array([places_of(c) for c in codes.values()]).T.copy()
        chances = np.sqrt(relevance[list(codes)] + 0.005) * np.isin(
            list(codes), unused, invert=True
        )
        units = np.arange(len(rows)) if groups is None else codes_of(groups[rows])
        return cls(values, rows, codes, x, chances, codes_of(y[rows]), outputs, units)

    @property
    def in_file(self) -> np.ndarray:
        """The order that undoes the shuffle."""
        return np.argsort(self.rows)

    @property
    def grouped(self) -> bool:
        return self.units.max() + 1 < len(self.rows)

    def column(self, j: int) -> np.ndarray:
        return self.values[self.rows, j]


def planted(
    values: np.ndarray,
    names: Sequence[str],
    categorical: Sequence[int],
    dates: Sequence[int],
    y: np.ndarray,
    n_classes: int,
) -> tuple[np.ndarray, list[str], list[int], list[int], np.ndarray, int]:
    """Arguments on which `probe` must find something.

    Thirty of the table's rows each become a group of five, with a target of its own that says
    nothing about any other group.
    """
    rng = np.random.default_rng(0)
    groups = np.arange(30).repeat(5)
    rows = np.resize(rng.permutation(len(values)), 30)[groups]
    few = min(len(names), 5)
    target = rng.permutation(30)[groups]
    return (
        np.column_stack([values[rows, :few], groups]),
        [*names[:few], "(planted group)"],
        [*(j for j in categorical if j < few), few],
        [j for j in dates if j < few],
        target % 2 if n_classes else target.astype(float),
        n_classes,
    )
