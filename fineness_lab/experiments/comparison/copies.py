"""Find rows that are copies of each other, so that they stay on one side of a split."""

import math

import numpy as np
import pandas as pd

from fineness_lab.errors import require_choice
from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.models.features import Features

_FEW_COMBINATIONS = 64


def is_id(features: Features, column: int) -> bool:
    """A different value in every row: text, or whole numbers that count up or are named so."""
    if (name := features.encoder.names[column]) in features.encoder.dates:
        return False
    head = features.take(slice(200)).column(column)
    if len(head) < 20 or (head != np.round(head)).any():
        return False
    if len(np.unique(head)) < len(head) or len(pd.unique(values := features.column(column))) < len(
        values
    ):
        return False
    dense = values.max() - values.min() < 2 * len(values)
    return bool(dense or (np.diff(values) > 0).all() or name.lower().endswith("id"))


def find_copies(
    whole: Features,
    used: Features,
    y: np.ndarray,
    times: np.ndarray | None,
    config: ComparisonConfig,
) -> np.ndarray | None:
    """Copies are sought in the `whole` table, so that dropping a column keeps the folds.

    One column, such as the time of loading, may hide true copies, whether it is dropped or not.
    Where it takes several dropped columns to hide them, keeping them together comes first.
    """
    if config.copies_among == "features":
        return copy_groups(used, times, config.copies)
    visible = copy_groups(whole, times, config.copies)
    fewer = [whole.without([name]) for name in _hiding_column(whole)] + [used] * (used is not whole)
    for features in fewer:
        if (hidden := copy_groups(features, times, config.copies)) is not None:
            revealed = (len(y) if visible is None else visible.max() + 1) - hidden.max() - 1
            differing = (
                len(pd.DataFrame({"set": hidden, "y": y}).drop_duplicates()) - hidden.max() - 1
            )
            if revealed > 0.05 * len(y) and differing <= 0.01 * revealed:
                return hidden
    return visible


def _hiding_column(features: Features) -> list[str]:
    """The one column that has the most values, if no other tells every row apart too."""
    names, sizes = features.encoder.names, []
    for position in range(len(names) if len(names) > 2 else 0):
        sizes.append(0 if is_id(features, position) else len(pd.unique(features.column(position))))
        if sum(size > 0.95 * len(features) for size in sizes) > 1:
            return []
    return [names[int(np.argmax(sizes))]] if sizes else []


def copy_groups(features: Features, times: np.ndarray | None, rule: str) -> np.ndarray | None:
    """A number for each set of rows with equal features and date, or None if none need keeping.

    An id column does not tell copies apart. Under "auto", repeats that few values explain are left.
    """
    require_choice("copies rule", rule, ("auto", "together", "ignore"))
    positions = range(0 if rule == "ignore" else len(features.encoder.names))
    columns = [features.column(i) for i in positions if not is_id(features, i)]
    if not columns:
        return None
    columns += [] if times is None else [times.astype(float)]
    hashes = np.zeros(len(features), np.uint64)
    for number, column in enumerate(columns, 1):
        hashes = pd.util.hash_array(
            hashes ^ np.nan_to_num(column + 0.0, nan=-1e308).view(np.uint64)
        )
        if number in (2, 8, len(columns)) and len(pd.unique(hashes)) == len(hashes):
            return None
    codes = pd.factorize(hashes)[0]
    return None if rule == "auto" and _repeats_are_natural(columns, codes) else codes


def _repeats_are_natural(columns: list[np.ndarray], codes: np.ndarray) -> bool:
    """Would columns with these values, drawn independently, give about as many equal pairs?"""
    n, sizes = len(codes), np.bincount(codes)
    combinations, chance_of_match = 1, 1.0
    for column in columns:
        numbers, values = pd.factorize(column, use_na_sentinel=False)
        if len(values) > _FEW_COMBINATIONS and len(values) == len(sizes):
            # One column tells the rows apart alone. Only counts and codes repeat by nature.
            return bool((np.nan_to_num(values) % 1 == 0).all()) and np.nanmax(values) < n
        combinations *= len(values)
        chance_of_match *= float(((np.bincount(numbers) / n) ** 2).sum())
    equal_pairs = float(sizes @ (sizes - 1)) / 2
    return combinations <= _FEW_COMBINATIONS or 3 * math.comb(n, 2) * chance_of_match >= equal_pairs


def merged(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """The finest grouping in which rows that share either group are together."""
    if first is None or second is None:
        return second if first is None else first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return connected_components(links, directed=False)[1][first]
