"""Several comparisons as one table of scores, in which each data set counts once."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.estimates.draws import is_sorted
from fineness_lab.metrics.ranking import DataSet


def scores_across(sets: Mapping[Any, DataSet]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each data set and model, and what must be said of them. Text keys are names."""
    measure = next(iter(sets.values())).ranking.measure
    labels: list[str] = []
    rows, notes = [], []
    for (key, found), first in zip(sets.items(), _first_of_each(list(sets.values())), strict=True):
        if found.ranking.measure != measure:
            raise InputError(
                f"The comparisons lead with {measure} and {found.ranking.measure}. Name one "
                "metric= that all have, or rank classifications and regressions apart."
            )
        label = key if isinstance(key, str) else found.ranking.name
        label = f"{label} ({len(labels) + 1})" if label in labels else label
        if first < len(labels):
            notes.append(f"{label} has rows of {labels[first]}, so they count as one data set.")
            label = labels[first]
        labels.append(label)
        rows += [(label, model, score.value) for model, score in found.ranking.scores.items()]
        notes += [f"On {label}: {note}" for note in found.ranking.notes]
    if len(set(labels)) < 2:
        raise InputError("These comparisons are all on one data set. Rank one with its .rank().")
    if any(_are_anonymous(found) for found in sets.values()):
        notes.append("Too little tells the rows apart to see whether these data sets share any.")
    table = pd.DataFrame(rows, columns=["data set", "model", "score"])
    return table.groupby(["data set", "model"], sort=False, as_index=False).mean(), notes


def _are_anonymous(found: DataSet) -> bool:
    rows = found.columns.assign(**{"(target)": found.outcomes})
    return pd.util.hash_pandas_object(rows, index=False).nunique() <= len(rows) / 10


def _first_of_each(sets: list[DataSet]) -> list[int]:
    """For each, the first on the same data: also shuffled, sampled or with other columns."""

    @cache
    def hashes(number: int, columns: tuple[str, ...]) -> np.ndarray:
        rows = sets[number].columns[list(columns)].assign(**{"(target)": sets[number].outcomes})
        return np.unique(pd.util.hash_pandas_object(rows, index=False))

    def overlap(i: int, j: int, columns: tuple[str, ...]) -> bool:
        ours, theirs = hashes(i, columns), hashes(j, columns)
        # Rows that repeat within one table also meet those of another by chance.
        repeats = 1 - min(len(ours) / len(sets[i].outcomes), len(theirs) / len(sets[j].outcomes))
        share = np.isin(ours, theirs).sum() / min(len(ours), len(theirs))
        return repeats < (0.9 if columns else 0.5) and share > min(0.1 + 3 * repeats, 0.9)

    def are_one(i: int, j: int) -> bool:
        a, b = sets[i], sets[j]
        # Unrelated tables that are sorted by their class can have the same labels.
        if np.array_equal(a.outcomes, b.outcomes) and not is_sorted(a.outcomes):
            return True
        shared = tuple(sorted({*a.columns} & {*b.columns}))
        is_most = 2 * len(shared) >= min(a.columns.shape[1], b.columns.shape[1])
        return (is_most and overlap(i, j, shared)) or overlap(i, j, ())

    first: list[int] = []
    for i in range(len(sets)):
        first.append(next((first[j] for j in range(i) if are_one(i, j)), i))
    return first
