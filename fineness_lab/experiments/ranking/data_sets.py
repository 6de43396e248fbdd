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
    table = pd.DataFrame(rows, columns=["data set", "model", "score"])
    return table.groupby(["data set", "model"], sort=False, as_index=False).mean(), notes


def _first_of_each(sets: list[DataSet]) -> list[int]:
    """For each, the first on the same data: also shuffled, sampled or with other columns."""

    @cache
    def hashes(number: int, columns: tuple[str, ...]) -> np.ndarray:
        rows = sets[number].features[list(columns)].assign(**{"(target)": sets[number].outcomes})
        return np.unique(pd.util.hash_pandas_object(rows, index=False))

    def are_one(i: int, j: int) -> bool:
        a, b = sets[i], sets[j]
        fewer = min(a.features.shape[1], b.features.shape[1])
        same_outcomes = np.array_equal(a.outcomes, b.outcomes)
        # Unrelated tables that are sorted by their class can have the same labels.
        if same_outcomes and not (fewer and is_sorted(a.outcomes)):
            return True
        shared = tuple(sorted({*a.features} & {*b.features}))
        ours, theirs = hashes(i, shared), hashes(j, shared)
        # Few distinct rows are alike by chance, and so are rounded outcomes on their own.
        least = min(len(ours), len(theirs))
        is_telling = least > min(len(a.outcomes), len(b.outcomes)) / (10 if shared else 2)
        share = np.isin(ours, theirs).sum() / least
        return bool(is_telling and share > (0.1 if 2 * len(shared) >= fewer > 0 else 0.9))

    first: list[int] = []
    for i in range(len(sets)):
        first.append(next((first[j] for j in range(i) if are_one(i, j)), i))
    return first
