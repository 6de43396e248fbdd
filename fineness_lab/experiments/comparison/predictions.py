"""`compare_predictions`: the same analysis for predictions that the user already has."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.data import load_data
from fineness_lab.engine.files import digest
from fineness_lab.engine.store import DEFAULT_OUT, output_root
from fineness_lab.errors import InputError, suggestion
from fineness_lab.experiments.comparison.cell import Cell, CellId
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.problem import (
    Target,
    codes_for_all,
    group_codes,
    read_target,
)
from fineness_lab.experiments.comparison.recording import Recording, recorded
from fineness_lab.experiments.comparison.run import main_metric
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.testbed import Testbed
from fineness_lab.tables import as_dates, label_codes, tidy_frame

# Wide enough for probabilities saved with three decimals.
_SUM_TOLERANCE_PER_CLASS = 1e-3


def compare_predictions(
    y: Any,
    predictions: Mapping[str, Any],
    features: Any = None,
    groups: Any = None,
    *,
    times: Any = None,
    positive: Any = None,
    classes: Sequence[Any] | None = None,
    task: str | None = None,
    metric: str | None = None,
    name: str = "predictions",
    out: str | Path | None = DEFAULT_OUT,
    keep_data: bool = True,
) -> Comparison:
    """Compare predictions made for the same rows. Series and DataFrames line up by their index.

    Probabilities have a column a class: named by label, or in the order of `classes`, by default
    sorted. With two classes, one column is the probability of `positive`, by default the last
    sorted label. `features` allows slices. `out=None` records nothing.
    """
    if not isinstance(predictions, Mapping) or not predictions:
        raise InputError('predictions must map names to predictions: {"old": ..., "new": ...}.')
    if np.ndim(y) == 2 and np.shape(y)[1] == 1:
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else np.asarray(y)[:, 0]
    if np.ndim(y) != 1:
        raise InputError(f"y must have one value a row; got shape {np.shape(y)}.")
    index, truth = getattr(y, "index", None), pd.Series(y).reset_index(drop=True).rename("y")
    index = index if isinstance(y, pd.Series) else None

    def lined_up(what: str, values: Any) -> pd.DataFrame:
        return _lined_up(what, values, index, len(truth))

    frames = {str(n): lined_up(f"The predictions {n!r}", p) for n, p in predictions.items()}
    target = _target(truth, list(frames.values()), task, classes)
    order = _places(classes, target) if classes is not None and target.classes else None
    chosen = None if positive is None else _places([positive], target)[0]
    table = pd.DataFrame() if features is None else tidy_frame(lined_up("features", features))
    config: dict[str, Any] = {
        "target": "(target)",
        "task": target.task,
        "metric": main_metric(target.task, metric),
        "classes": target.classes,
        "positive": chosen,
        "features": list(table.columns),
        "group": None if groups is None else "(group)",
        "time": None if times is None else "(time)",
        "predictions": {},
    }
    columns: dict[str, Any] = {"(target)": target.y}
    for role, values in (("group", groups), ("time", times)):
        if values is not None:
            columns[f"({role})"] = lined_up(f"{role}s", values).iloc[:, 0]
    for model, frame in frames.items():
        matrix = _checked(model, frame, target, order, chosen)
        config["predictions"][model] = names = [f"({model} {i})" for i in range(matrix.shape[1])]
        columns |= dict(zip(names, matrix.T, strict=True))
    data = load_data(pd.concat([pd.DataFrame(columns, copy=False), table], axis=1))
    hashes = dict(zip(data.fingerprint.columns, data.fingerprint.column_sha256, strict=True))
    rows_key = digest([hashes.get(c) for c in ["(target)", "(group)", "(time)", *table.columns]])
    comparison = from_table(data.table, config, str(name), rows_key)
    if out is None:
        return comparison
    keys = {
        c: digest([hashes[n] for n in config["predictions"][c.model]]) for c in comparison.cells
    }
    recording = Recording(data, {}, keys, rows_key, lambda _: {}, {}, keep_data)
    return recorded(
        replace(comparison, cells={}),
        output_root(out),
        recording,
        lambda cells: ((cell, comparison.cells[cell]) for cell in cells),
    )


def from_table(table: pd.DataFrame, config: dict[str, Any], name: str, key: str) -> Comparison:
    """The comparison of a table that holds the target, the predictions and any features."""
    y = table[config["target"]].to_numpy(np.intp if config["classes"] else float)
    target = Target(y, config["classes"])
    rows, groups, times = target.known, None, None
    if config["group"]:
        groups = group_codes(table[config["group"]], rows)
    if config["time"]:
        times = codes_for_all(as_dates(table[config["time"]], "times"), rows, "times")
    cells = {}
    for model, columns in config["predictions"].items():
        matrix = np.column_stack([table[column].to_numpy(float) for column in columns])
        matrix = matrix if len(rows) == len(y) else matrix[rows]
        predicted = matrix if target.classes else matrix[:, 0]
        cells[CellId(model, 0, 0)] = Cell({"n_test": len(rows)}, predicted)
    testbed = Testbed(target, {0: rows}, key, "holdout", 0, groups, times)
    return Comparison(name, testbed, cells, config, Source(lambda: table))


def _lined_up(what: str, values: Any, index: pd.Index | None, n: int) -> pd.DataFrame:
    if np.ndim(values) not in (1, 2) or len(values) != n:
        raise InputError(f"{what} must have {n:,} rows, as y has; got shape {np.shape(values)}.")
    frame = pd.DataFrame(values)
    if index is not None and hasattr(values, "iloc") and not frame.index.equals(index):
        if not (frame.index.is_unique and index.is_unique and index.isin(frame.index).all()):
            raise InputError(
                f"{what} and y have indexes that do not match. "
                "Pass arrays to line them up by position."
            )
        frame = frame.reindex(index)
    return frame.reset_index(drop=True)


def _target(truth: pd.Series, frames: list[pd.DataFrame], task: str | None, classes: Any) -> Target:
    if task is None and (classes is not None or any(frame.shape[1] > 1 for frame in frames)):
        task = "classification"
    if task is None and truth.dtype.kind in "iuf" and len(values := truth.dropna().unique()) > 2:
        if len(values) <= 20 and all(frame.iloc[:, 0].isin(values).all() for frame in frames):
            raise InputError(
                "The predictions look like class labels. Give a column of probabilities for each "
                'class, or say task="regression".'
            )
        task = "regression"
    if classes is None:
        return read_target(truth, task)
    codes, labels = label_codes(pd.concat([pd.Series(list(classes), dtype=object), truth]))
    if len(labels) != len(classes) or len(labels) < 2:
        raise InputError(f"classes must list each label once; y and classes hold {labels!r}.")
    return Target(codes[len(classes) :], labels)


def _places(labels: Sequence[Any], target: Target) -> list[int]:
    """The class number of each label, however it is spelt."""
    known = target.classes or []
    codes = label_codes(pd.Series([*known, *labels], dtype=object))[0].tolist()
    for label, code in zip(labels, codes[len(known) :], strict=True):
        if code not in codes[: len(known)]:
            raise InputError(f"y has no class {label!r}. {suggestion(label, known)}")
    return [codes.index(code) for code in codes[len(known) :]]


def _class_named(column: Any, target: Target) -> int | None:
    """The class that a column is named for, as `yes` or as `p_yes`."""
    label = re.sub(r"(?i)^(p|pr|prob|proba|probability|pred|score|class)[_ .:-]", "", str(column))
    for name in (str(column), label):
        with suppress(InputError):
            return _places([name], target)[0]
    return None


def _by_class(what: str, frame: pd.DataFrame, target: Target, positive: int | None) -> Any:
    """The columns in the order of the classes, or None if they are not named for them."""
    if isinstance(frame.columns, pd.RangeIndex) or not target.classes:
        return None
    named = [_class_named(column, target) for column in frame.columns]
    if sorted(place for place in named if place is not None) == list(range(target.n_classes)):
        return frame.iloc[:, [named.index(place) for place in range(target.n_classes)]]
    if named == [0] and positive is None and isinstance(frame.columns[0], str):
        raise InputError(
            f"{what} are named {frame.columns[0]!r}, but one column is taken as the probability "
            f"of {target.classes[-1]!r}. Say which class it is with positive."
        )
    if len(named) > 1 and any(place not in (None, i) for i, place in enumerate(named)):
        raise InputError(
            f"{what} have the columns {list(frame)[:8]}, which name only some classes."
        )
    return None


def _checked(
    model: str, frame: pd.DataFrame, target: Target, order: list[int] | None, positive: int | None
) -> np.ndarray:
    """A column a class in sorted order, or one column of values."""
    what = f"The predictions {model!r}"
    if (named := _by_class(what, frame, target, positive)) is not None:
        frame, order = named, None
    try:
        matrix = frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers: probabilities, not class labels.") from None

    def refuse(bad: np.ndarray, fault: str) -> None:
        if bad.any() and (rows := np.intersect1d(np.flatnonzero(bad), target.known)).size:
            shown = ", ".join(f"{value:g}" for value in matrix[rows[0]][:6])
            raise InputError(
                f"{what} {fault} in row {rows[0] + 1} ({shown}), and {len(rows)} in all."
            )

    ones = np.ones(matrix.shape[1])
    refuse(~np.isfinite(matrix @ ones), "are missing or infinite")
    width, count = matrix.shape[1], target.n_classes
    if width != (count or 1) and (width, count) != (1, 2):
        wanted = f"the {count} classes of y (see classes=)" if count else "a regression"
        raise InputError(f"{what} have {width} columns, which does not fit {wanted}.")
    if not count:
        return matrix
    refuse(((matrix < 0) | (matrix > 1)) @ ones > 0, "are not probabilities")
    if width == 1:
        return np.hstack([1 - matrix, matrix] if positive != 0 else [matrix, 1 - matrix])
    total = matrix @ ones
    refuse(np.abs(total - 1) > _SUM_TOLERANCE_PER_CLASS * width, "do not sum to 1")
    return matrix if order is None else matrix[:, np.argsort(order)]
