"""Signs of groups and order in the features alone.

Holding out a strong feature's values costs skill too, so a structure is tested only if it shows
itself in some other way as well.
"""

import re

import numpy as np

from fineness_lab.trust.structure.sample import codes_of, places_of, sums_by

FEWEST_GROUPS = 6
MANY_GROUPS = 60  # a category with as many values is taken for groups without any other sign
_GROUP_WORDS = {"id", "subject", "patient", "participant", "user", "customer", "speaker", "session"}
_TIME_WORDS = {"t", "time", "timestamp", "date", "day", "week", "month", "year", "period", "step"}


def together(codes: np.ndarray) -> float:
    """1 if each value fills one stretch of the file, and about 0 if the rows are shuffled."""
    n, sizes = len(codes), np.bincount(codes)
    chance = (sizes * (sizes - 1)).sum() / n
    return float(((np.diff(codes) == 0).sum() - chance) / max(n - len(sizes) - chance, 1))


def decides(one: np.ndarray, other: np.ndarray) -> float:
    """How often rows that share a code in `one` share it in `other`: 1 always, 0 by chance."""
    mates = np.bincount(one)[one] - 1
    both = codes_of(one * len(other) + other)
    if not mates.any():
        return 0.0
    shared = ((np.bincount(both)[both] - 1)[mates > 0] / mates[mates > 0]).mean()
    chance = (np.bincount(other)[other] - 1).mean() / (len(other) - 1)
    return float((shared - chance) / max(1 - chance, 1e-9))


def within(codes: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The columns less their mean for each code, unless most codes have a single row."""
    sizes = np.bincount(codes)
    if len(sizes) > len(codes) / 2:
        return z
    return z - (sums_by(codes, z) / sizes[:, None])[codes]


def likeness(codes: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The share of each standardised column's variance that is surely peculiar to the codes.

    A code's mean is set against those of the codes on either side, so that a smooth relation,
    such as that of the hour to the temperature, counts for nothing.
    """
    sizes = np.bincount(codes)
    sums = sums_by(codes, z)
    means = sums / sizes[:, None]
    inside = ((z**2).sum(axis=0) - (sums * means).sum(axis=0)) / (len(z) - len(sizes))
    noise = np.convolve(1 / sizes, [1, 4, 1], "valid")[:, None] / 6
    excess = np.diff(means, 2, axis=0) ** 2 / 6 - noise * inside
    weight = 1 / (noise + 0.1) ** 2
    weight /= weight.sum()
    se = 2 * inside * np.sqrt(((weight * noise) ** 2).sum())
    return np.clip((weight * excess).sum(axis=0) - 2 * se, 0, 1)


def group_strength(
    column: np.ndarray, name: str, categorical: bool, others: np.ndarray, target: np.ndarray
) -> float:
    """How much a column looks like a mark of groups; 0 if it may be an ordinary feature."""
    levels, codes, sizes = np.unique(column, return_inverse=True, return_counts=True)
    mated = sizes[sizes > 1]
    if len(mated) < FEWEST_GROUPS or mated.sum() - mated.max() < 0.2 * len(codes):
        return 0.0
    even = mated.sum() ** 2 / (mated**2).sum()  # the number of equal groups that these amount to
    if even < 4.5:
        return 0.0
    # Likeness in one column is no sign: a category is often a coarser copy of another feature.
    alike = np.sort(likeness(codes, others))[:-1].sum()
    effect = likeness(codes, target).mean()
    named = names_groups(name)
    many = len(mated) >= (20 if together(codes) > 0.9 else MANY_GROUPS)
    # Rounding repeats every step of a scale. Odd values that repeat were each measured once.
    steps = np.diff(levels[~np.isnan(levels)])
    odd = not categorical and even > 8 and np.median(steps) > 2.5 * steps.min()
    telling = effect > (0 if categorical else 0.03)
    if alike > (0.25 if even > 8 else 2) or named or (telling and (many or odd)):
        return float(min(alike, 3) / 3 + 2 * effect + named + max(together(codes), 0) / 2)
    return 0.0


def names_groups(name: str) -> bool:
    return bool(_words(name) & _GROUP_WORDS)


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def counts_time(column: np.ndarray, name: str) -> bool:
    """Whether the file is sorted by this column, and it is a clock or a row number."""
    steps = np.diff(column) * np.sign(column[-1] - column[0])
    counter = (steps >= 1).all() and (column % 1 == 0).all()
    return counter or ((steps >= 0).all() and bool(_words(name) & _TIME_WORDS))


def file_places(keys: list[np.ndarray]) -> np.ndarray | None:
    """Each row's place, from 0 to 1, among the rows that tie on the keys the file is sorted by.

    The blocks of a file sorted by its target or a feature differ, but new rows would not.
    None if sorting explains the whole order.
    """
    n = len(keys[0])
    edge = np.zeros(n - 1, bool)
    for _ in range(3):
        for codes in keys:
            steps = np.diff(codes)
            inside = steps[~edge]
            changes = np.count_nonzero(inside)
            if changes and (
                min((inside > 0).sum(), (inside < 0).sum()) <= 0.02 * changes
                or changes == codes.max() < FEWEST_GROUPS * 3
            ):
                edge |= steps != 0
    stretch = np.r_[0, np.cumsum(edge)]
    sizes = np.bincount(stretch)
    if np.median(sizes[stretch]) < 12:
        return None
    return (np.arange(n) - (np.cumsum(sizes) - sizes)[stretch] + 0.5) / sizes[stretch]


def periods(codes: np.ndarray) -> np.ndarray:
    """Codes in time order, gathered into at most 40 stretches of about equal size."""
    return codes_of(np.floor(places_of(codes) * 40))


def date_places(column: np.ndarray) -> np.ndarray:
    """Each date's place from 0 to 1; a row without a date has none."""
    places, known = np.full(len(column), np.nan), ~np.isnan(column)
    places[known] = places_of(codes_of(column[known]))
    return places
