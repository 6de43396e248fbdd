"""`compare_predictions`: the same analysis for predictions that the user already has."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.data import load_data
from fineness_lab.engine.store import DEFAULT_OUT, output_root
from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison.class_columns import columns_of_classes, require_plausible
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.experiments.comparison.experiment import ComparisonExperiment
from fineness_lab.experiments.comparison.own_metric import with_metric
from fineness_lab.experiments.comparison.problem import Target, class_numbers_of, read_target
from fineness_lab.metrics.builtin import MetricLike
from fineness_lab.tables import label_codes, tidy_frame
from fineness_lab.tables.frames import as_column

# Wide enough for probabilities saved with three decimals.
_SUM_TOLERANCE_PER_CLASS = 1e-3
_FROM_LABELS = (
    "Give a column of probabilities for each class. Of predicted labels, pd.get_dummies(labels) "
    "makes such columns."
)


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
    metric: MetricLike | None = None,
    weight: Any = None,
    name: str = "predictions",
    study: str | None = None,
    out: str | Path | None = DEFAULT_OUT,
    keep_data: bool = True,
) -> Comparison:
    """Compare predictions that you already have. pandas objects line up by their index.

    Parameters
    ----------
    y : array
        The true label or value of each row. Rows without one are left out.
    predictions : dict
        Each model's predictions: values, one column of probabilities for the positive class, or
        a column a class. Columns are matched to classes by name. Without names they are in the
        order of `classes`, by default scikit-learn's.
    features : DataFrame, optional
        What is known of each row, for slices.
    groups, times : array, optional
        Rows of one group, or of near dates, may move together, and errors allow for that.
    positive : optional
        The class that one column of probabilities is about. By default scikit-learn's second.
    classes : list, optional
        Every label, in the order of the columns.
    task : {"classification", "regression"}, optional
        By default it is found from `y` and the predictions.
    metric : str, scorer or Metric, optional
        What the headline, the slices and the swap judge, as for `Comparison.metric`.
    weight : array, optional
        Each row's weight in every metric.
    name : str
        The data set's name, and so its folder's.
    study : str, optional
        Only runs of the same study count as attempts at one question.
    out : str, Path or None
        The output folder. None stores nothing.
    keep_data : bool
        Keep the table beside the run, so that it can be reproduced.

    Returns
    -------
    Comparison
        Its level is at most L1, since the lab did not see the models trained.

    Examples
    --------
    >>> y = ["no", "yes", "yes", "no"] * 10
    >>> c = fl.compare_predictions(y, {"old": [0.2, 0.7, 0.4, 0.1] * 10}, out=None)
    >>> c.metric("old", "accuracy").value
    0.75
    """
    if not isinstance(predictions, Mapping) or not predictions:
        raise InputError('predictions must map names to predictions: {"old": ..., "new": ...}.')
    if len({str(model).casefold() for model in predictions}) < len(predictions):
        raise InputError(f"Two of the names {list(predictions)[:8]} are the same as text.")
    truth = as_column(y, "y")
    index = truth.index if isinstance(y, pd.Series | pd.DataFrame) else None
    truth = tidy_frame(truth.to_frame("y"))["y"]

    if index is None:
        _require_one_order([*predictions.values(), features, groups, times, weight])

    def lined_up(what: str, values: Any) -> pd.DataFrame:
        return _lined_up(what, values, index, len(truth))

    frames = {str(n): lined_up(f"The predictions {n!r}", p) for n, p in predictions.items()}
    target = _target(truth, list(frames.values()), task, classes)
    order = class_numbers_of(classes, target) if classes is not None and target.classes else None
    chosen = None if positive is None else class_numbers_of([positive], target)[0]
    table = pd.DataFrame() if features is None else tidy_frame(lined_up("features", features))
    columns: dict[str, Any] = {"(target)": target.y}
    for role, values in (("group", groups), ("time", times)):
        if values is not None:
            columns[f"({role})"] = lined_up(f"{role}s", values).iloc[:, 0]
    if weight is not None:
        columns["(weight)"] = lined_up("weight", weight).iloc[:, 0].rename("(weight)")
        target = target.weighted(columns["(weight)"])
    names, assumed = {}, []
    for model, frame in frames.items():
        what, places = f"The predictions {model!r}", None
        if target.classes:
            frame, places, is_assumed = columns_of_classes(what, frame, target, order, chosen)
        matrix = _checked(what, frame, target, places)
        assumed += [matrix] if target.classes and is_assumed else []
        names[model] = [f"({model} {i})" for i in range(matrix.shape[1])]
        columns |= dict(zip(names[model], matrix.T, strict=True))
    require_plausible(assumed, target)
    config = ComparisonConfig(
        target="(target)",
        task=target.task,
        positive=chosen,
        group=None if groups is None else "(group)",
        time=None if times is None else "(time)",
        weight=None if weight is None else "(weight)",
        study=None if study is None else str(study),
        predictions=names,
        classes=target.classes,
        features=list(table.columns),
    )
    config, pickled_metric = with_metric(config, metric, target)
    data = load_data(pd.concat([pd.DataFrame(columns, copy=False), table], axis=1))
    root = None if out is None else output_root(out)
    experiment = ComparisonExperiment(config, data, str(name), pickled_metric=pickled_metric)
    return experiment.recorded(root, keep_data=keep_data)


def _require_one_order(given: list[Any]) -> None:
    """Without an index of its own, y cannot say which of two orders it is in."""
    indexes = [each.index for each in given if isinstance(each, pd.Series | pd.DataFrame)]
    for other in indexes[1:]:
        if not other.equals(indexes[0]) and other.isin(indexes[0]).all():
            raise InputError(
                "The Series and frames hold the same rows in different orders, and y has no index. "
                "Pass y as a Series, or pass arrays to line them up by position."
            )


def _lined_up(what: str, values: Any, index: pd.Index | None, n: int) -> pd.DataFrame:
    if isinstance(values, str):
        raise InputError(
            f"{what} must be one value for each row, not a name. Pass the column itself, as in "
            f"table[{values!r}]."
        )
    is_pandas = isinstance(values, pd.Series | pd.DataFrame)
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    try:
        shape = np.shape(values)
    except ValueError:
        raise InputError(f"{what} must have as many values in each row.") from None
    if len(shape) not in (1, 2) or shape[0] != n:
        raise InputError(f"{what} must have {n:,} rows, as y has; got shape {shape}.")
    frame = pd.DataFrame(values)
    if index is not None and is_pandas and not frame.index.equals(index):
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
                f"The predictions look like class labels. {_FROM_LABELS} "
                'For counts, say task="regression".'
            )
        task = "regression"
    if classes is None:
        return read_target(truth, task)
    # y comes first, so that each label is spelt as it is there.
    both = pd.concat([truth.astype(object), pd.Series([*classes], dtype=object)])
    codes, labels = label_codes(both, spaces=True)
    if len(labels) != len(classes) or len(labels) < 2:
        raise InputError(f"classes must list each label once; y and classes hold {labels!r}.")
    return Target(codes[: len(truth)], labels)


def _checked(
    what: str, frame: pd.DataFrame, target: Target, places: list[int] | None
) -> np.ndarray:
    """A column a class in the lab's order, or one of values. `places` has each column's class."""
    try:
        matrix = frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers, not class labels. {_FROM_LABELS}") from None

    def refuse(bad: np.ndarray, fault: str) -> None:
        if bad.any() and (rows := np.intersect1d(np.flatnonzero(bad), target.known)).size:
            shown = ", ".join(f"{value:g}" for value in matrix[rows[0]][:6])
            raise InputError(
                f"{what} {fault} in row {rows[0] + 1} ({shown}), and {len(rows)} in all."
            )

    ones = np.ones(matrix.shape[1])
    refuse(~np.isfinite(matrix @ ones), "are missing or infinite")
    width, count = matrix.shape[1], target.n_classes
    if width == 1 and count > 2:
        raise InputError(f"{what} are one column, and y has {count} classes. {_FROM_LABELS}")
    if width != (count or 1) and (width, count) != (1, 2):
        wanted = f"the {count} classes of y (see classes=)" if count else "a regression"
        raise InputError(f"{what} have {width} columns, which does not fit {wanted}.")
    if not count:
        return matrix
    refuse(((matrix < 0) | (matrix > 1)) @ ones > 0, "are not probabilities")
    if width == 1:
        return np.hstack([1 - matrix, matrix] if places != [0] else [matrix, 1 - matrix])
    total = matrix @ ones
    refuse(np.abs(total - 1) > _SUM_TOLERANCE_PER_CLASS * width, "do not sum to 1")
    return matrix[:, np.argsort(places or [])]
