"""Holdout, repeated, group and forward-in-time splits. The same seed gives the same rows always.

These are not scikit-learn's splitters, because stored runs must get their folds back under any
version of it, and because it has none that deals groups by class in one pass.
"""

import inspect
import re
import warnings
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison.problem import Problem

MAX_SPLITS = 1000


@dataclass(frozen=True, eq=False)
class Split:
    """Row positions in the table."""

    id: int
    train: np.ndarray
    test: np.ndarray


def parse_cv(cv: object) -> tuple[int, int]:
    """(folds, repeats); a holdout has 0 folds."""
    text = str(cv).strip().lower()
    if text == "holdout":
        return 0, 1
    if (match := re.fullmatch(r"(\d+)(?:\s*x\s*(\d+))?", text)) and int(match[1]) > 1:
        folds, repeats = int(match[1]), int(match[2] or 1)
        if 0 < folds * repeats <= MAX_SPLITS:
            return folds, repeats
    raise InputError(
        f'cv must be "holdout" or like "5x2" (five folds, twice), with at least 2 folds and at '
        f"most 1,000 splits; got {cv!r}."
    )


def make_splits(
    problem: Problem, cv: str, seed: int, test_size: float = 0.25, rows: np.ndarray | None = None
) -> list[Split]:
    """Split `rows`, by default all that have a target. Classes are spread evenly."""
    folds, repeats = parse_cv(cv)
    rows = problem.target.known if rows is None else rows
    if problem.times is not None:
        splits = _forward(problem, problem.times, rows, folds, test_size)
    else:
        # RandomState, unlike Generator, promises the same stream in every numpy.
        random = np.random.RandomState(seed)
        splits = []
        for _ in range(repeats):
            place = _dealing_order(problem, rows, max(folds, 2), random)
            if folds:
                tests = [place % folds == fold for fold in range(folds)]
            else:
                tests = [
                    np.floor((place + 1) * test_size + 0.5) > np.floor(place * test_size + 0.5)
                ]
            for held_out in tests:
                splits.append(
                    Split(len(splits) if folds else seed, rows[~held_out], rows[held_out])
                )
    if any(not len(split.train) or not len(split.test) for split in splits):
        both = problem.times is not None and problem.groups is not None
        cause = "every group spans the dates; give group or time" if both else "there are too few"
        raise InputError(f"A split has no rows on one side: {cause}.")
    return splits


def checked_splits(cv: Any, problem: Problem) -> list[Split]:
    """The user's own splits, from a splitter or from pairs of positions or masks."""
    known, size = problem.target.known, len(problem.target.y)
    try:
        if hasattr(cv, "test_fold"):
            cv = cv.split()  # it has a place for every row, with a target or without
        elif hasattr(cv, "split"):
            rows = problem.training.take(known)
            y = rows.labels.take(rows.y).to_numpy() if rows.n_classes else rows.y
            asks = "groups" in rows.metadata and "groups" in inspect.signature(cv.split).parameters
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The groups parameter is ignored")
                made = cv.split(
                    rows.features.as_given(),
                    y,
                    **({"groups": rows.metadata["groups"]} if asks else {}),
                )
                cv = [(known[train], known[test]) for train, test in islice(made, MAX_SPLITS + 1)]
        pairs = [
            [np.arange(size)[np.asarray(side)] for side in (train, test)]
            for train, test in islice(cv, MAX_SPLITS + 1)
        ]
    except (TypeError, ValueError, IndexError) as error:
        advice = " Name them with group=." if "groups" in str(error) else ""
        raise InputError(
            f"cv must be a splitter or (train, test) row positions: {error}{advice}"
        ) from None
    if not 0 < len(pairs) <= MAX_SPLITS:
        raise InputError(f"cv must give from 1 to {MAX_SPLITS:,} splits.")
    has_target = np.isin(np.arange(size), known)
    splits = [Split(i, *(rows[has_target[rows]] for rows in pair)) for i, pair in enumerate(pairs)]
    for split in splits:
        if not len(split.train) or not len(split.test):
            raise InputError(f"Split {split.id} of cv has no rows on one side.")
        if len(np.unique(split.test)) < len(split.test) or np.isin(split.test, split.train).any():
            raise InputError(f"Split {split.id} of cv tests a row twice, or one that it trains on.")
    return splits


def _dealing_order(
    problem: Problem, rows: np.ndarray, folds: int, random: np.random.RandomState
) -> np.ndarray:
    """For each row, the place of its group in a shuffled deck that is sorted by class."""
    if problem.groups is None:
        first = unit = np.arange(len(rows))
    else:
        _, first, unit = np.unique(problem.groups[rows], return_index=True, return_inverse=True)
    if len(first) < folds:
        what = "rows" if problem.groups is None else "groups"
        raise InputError(f"There are more folds ({folds}) than {what} ({len(first)}).")
    deck = random.permutation(len(first))
    if problem.target.classes:
        deck = deck[np.argsort(problem.target.y[rows[first[deck]]].astype(np.int16), kind="stable")]
    place = np.empty(len(deck), np.intp)
    place[deck] = np.arange(len(deck))
    return place[unit]


def _forward(
    problem: Problem, times: np.ndarray, rows: np.ndarray, folds: int, test_size: float
) -> list[Split]:
    """Blocks of about equal size in time order. Each is predicted from all the earlier ones."""
    dates, counts = np.unique(times[rows], return_counts=True)
    shares = np.arange(1, folds + 1) / (folds + 1) if folds else np.array([1 - test_size])
    if len(dates) <= len(shares):
        raise InputError(
            f"{len(shares)} forward splits need more dates than the {len(dates)} here."
        )
    starts = np.searchsorted(np.cumsum(counts), shares * len(rows), side="right")
    # Every block holds at least one date, however unequal the dates are.
    steps = np.arange(1, len(starts) + 1)
    slack = np.clip(np.maximum.accumulate(starts - steps), 0, len(dates) - 1 - len(starts))
    block = np.searchsorted(dates[slack + steps], times[rows], side="right")
    splits = []
    for number in range(len(starts)):
        train, test = rows[block <= number], rows[block == number + 1]
        if problem.groups is not None:
            train = train[~np.isin(problem.groups[train], problem.groups[test])]
        splits.append(Split(number, train, test))
    return splits
