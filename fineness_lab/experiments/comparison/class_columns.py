"""Which class each column of supplied probabilities is about. Where that is unclear, it asks."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison.problem import Target

_PREFIX = r"(p|pr|prob|proba|probability|pred|score|class)[_ .:-]"


def columns_of_classes(
    what: str, frame: pd.DataFrame, target: Target, order: list[int] | None, positive: int | None
) -> tuple[pd.DataFrame, list[int], bool]:
    """The columns to use, the class of each, and whether that was only assumed."""
    classes = target.classes or []
    labels = [str(label).strip().casefold() for label in classes]
    names = [str(name).strip().casefold() for name in frame.columns]
    is_named = not isinstance(frame.columns, pd.RangeIndex)
    # scikit-learn sorts text by its code points, so "Spam" comes before "ham" and "10" before "2".
    alike = len({isinstance(label, str) for label in classes}) == 1
    usual = (
        sorted(range(len(classes)), key=classes.__getitem__) if alike else [*range(len(classes))]
    )
    if len(names) == 1:
        default = (order or usual)[-1] if len(classes) == 2 else 0
        named = [c for c, label in enumerate(labels) if is_named and _mentions(names[0], label)]
        if positive is None and len(classes) == 2 and named == [1 - default]:
            raise InputError(
                f"{what} are named {frame.columns[0]!r}, but one column is taken as the "
                f"probability of {classes[default]!r}. Say which class it is with positive=."
            )
        return frame, [default if positive is None else positive], positive is None
    sets = _named_sets(names, labels) if is_named else []
    if len(sets) == 1:
        return frame.iloc[:, sets[0]], [*range(len(classes))], False
    is_numbered = not is_named or any(
        _named_sets(names, [str(first + i) for i in range(len(names))]) == [[*range(len(names))]]
        for first in (0, 1)
    )
    if not is_numbered and len(names) >= len(classes):
        places = order or usual
        misplaced = (
            i
            for i, name in enumerate(names)
            for c, label in enumerate(labels)
            if _mentions(name, label) and places[i : i + 1] != [c]
        )
        if order is None or any(True for _ in misplaced):
            raise InputError(
                f"{what} have the columns {list(frame)[:8]}, which name only some classes, or "
                f"several sets of them. Name the columns for {classes[:8]}, or give their order "
                "with classes=."
            )
    return frame, order or usual, order is None


def require_plausible(matrices: Sequence[np.ndarray], target: Target) -> None:
    """Stop where an assumed order makes a model clearly wrong, and another order right.

    Of 0 and 1 nobody doubts the order, so there one such model among others is only a bad one.
    """
    wrong = [_fits_another_order(matrix, target) for matrix in matrices]
    is_text = any(isinstance(label, str) for label in target.classes or ())
    if any(wrong) and (is_text or all(wrong)):
        raise InputError(
            "These probabilities fit the labels far better with their classes exchanged. Say which "
            "class one column is about with positive=, or the order of several with classes=."
        )


def _named_sets(names: list[str], labels: list[str]) -> list[list[int]]:
    """Each way in which there is a column for every label, with the same text around it."""
    found = []
    for name in names:
        for match in re.finditer(f"(?={re.escape(labels[0])})", name):
            before, after = name[: match.start()], name[match.start() + len(labels[0]) :]
            wanted = [before + label + after for label in labels]
            if set(wanted) <= set(names):
                found.append([names.index(column) for column in wanted])
    return found


def _mentions(name: str, label: str) -> bool:
    """A number or a letter in a name is seldom a class, unless a word such as `p_` says so."""
    if len(label) < 2 or not re.search(r"[^\W\d]", label):
        return bool(re.fullmatch(f"({_PREFIX})?{re.escape(label)}", name))
    return bool(re.search(rf"(?<![^\W_]){re.escape(label)}(?![^\W_])", name))


def _fits_another_order(matrix: np.ndarray, target: Target) -> bool:
    y, p = target.y[target.known], matrix[target.known]
    p = p - p.mean(axis=0)
    best = pd.DataFrame(p).groupby(y).mean().idxmax(axis=1)
    if not best.is_unique:
        return False
    rows = np.arange(len(y))
    gain = p[rows, best.loc[y].to_numpy()] - p[rows, y]
    return bool(gain.sum() > 4 * np.sqrt(gain @ gain))
