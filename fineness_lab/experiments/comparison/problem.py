"""A table read as a prediction problem: target, features, and which rows belong together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.data import RunData
from fineness_lab.errors import InputError, require_choice, suggestion
from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.experiments.comparison.copies import find_copies, merged
from fineness_lab.models.features import Features
from fineness_lab.models.training import Training
from fineness_lab.tables import as_dates, find_column, label_codes

MAX_WHOLE_NUMBER_CLASSES = 20
MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Target:
    """A class number or a value for each row of the table; -1 or NaN where there is none."""

    y: np.ndarray
    classes: list[Any] | None
    weights: np.ndarray | None = None

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    @property
    def known(self) -> np.ndarray:
        return np.flatnonzero(self.y >= 0 if self.classes else ~np.isnan(self.y))

    def meaning(self, rows: np.ndarray, positive: int | None) -> dict[str, Any]:
        """What `Scored` must know of these rows, besides their targets."""
        return {
            "weights": None if self.weights is None else self.weights[rows],
            "classes": tuple(self.classes) if self.classes else None,
            "positive": self.classes[positive] if self.classes and positive is not None else None,
        }

    def weighted(self, column: pd.Series) -> "Target":
        name, rows = f"The weight column {column.name!r}", self.known
        try:
            weights = column.to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers: {error}.") from None
        if (bad := rows[~(np.isfinite(weights[rows]) & (weights[rows] >= 0))]).size:
            raise InputError(
                f"{name} must be finite and at least 0. It is {weights[bad[0]]:g} in row "
                f"{bad[0] + 1}, and is not so in {len(bad):,} in all."
            )
        if not weights[rows].any():
            raise InputError(f"{name} is 0 in every row.")
        return replace(self, weights=weights)


@dataclass(frozen=True, eq=False)
class Problem:
    """`groups` joins the user's groups with the sets of `copies`. `times` numbers the dates.

    `dropped` has the columns that no model sees. `is_dated` if the time holds dates, not numbers.
    """

    target: Target
    training: Training
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    copies: np.ndarray | None = None
    dropped: Features | None = None
    is_dated: bool = False

    @property
    def features(self) -> Features:
        return self.training.features

    @classmethod
    def of(cls, data: RunData, config: ComparisonConfig) -> "Problem":
        table = data.table
        target = read_target(table[config.target], config.task)
        target = target.weighted(table[config.weight]) if config.weight else target
        if not (names := config.feature_names(list(table.columns))):
            raise InputError("No feature is left once the target and dropped columns are removed.")
        whole = Features.of(
            table[replace(config, drop=[]).feature_names(list(table.columns))],
            config.categorical,
            data.form,
        )
        unused = [name for name in whole.encoder.names if name not in names]
        features, dropped = whole.without(unused), whole.only(unused) if unused else None
        times = groups = dates = None
        if config.time is not None:
            dates = as_dates(table[config.time], config.time)
            times = codes_for_all(dates, target.known, f"The time column {config.time!r}")
        if config.group is not None:
            groups = group_codes(table[config.group], target.known)
        copies = find_copies(whole, features, target.y, times, config)
        metadata = {} if config.group is None else {"groups": table[config.group].to_numpy()}
        metadata |= {} if target.weights is None else {"sample_weight": target.weights}
        written = _written(data.form.restored(table[[config.target]])[config.target], target)
        training = Training(
            features,
            target.y,
            target.n_classes,
            written,
            metadata,
            config.preprocess,
            config.device,
        )
        is_dated = dates is not None and dates.dtype.kind == "M"
        return cls(target, training, merged(groups, copies), times, copies, dropped, is_dated)


def _written(column: pd.Series, target: Target) -> pd.Series | None:
    """Each class's first label, in the column's own type; of a regression, just that type."""
    if not target.classes:
        return column.iloc[:0] if column.dtype.kind in "iuf" else None
    classes, first = np.unique(target.y, return_index=True)
    return column.iloc[first[classes >= 0]].reset_index(drop=True)


def class_numbers_of(labels: Sequence[Any], target: Target) -> list[int]:
    """The class number of each label, however it is spelt."""
    known = target.classes or []
    codes = label_codes(pd.Series([*known, *labels], dtype=object))[0].tolist()
    for label, code in zip(labels, codes[len(known) :], strict=True):
        if code not in codes[: len(known)]:
            raise InputError(f"y has no class {label!r}. {suggestion(label, known)}")
    return [codes.index(code) for code in codes[len(known) :]]


def columns_named(
    table: pd.DataFrame, names: Any, role: str, also: Sequence[str] = ()
) -> list[str]:
    """`names` is a list, one name, or several with commas between. `also` are no columns."""
    if names is None:
        return []
    if isinstance(names, str) and names not in (*table.columns, *also):
        names = [name for name in names.split(",") if name.strip()]
    elif isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    return list(
        dict.fromkeys(
            name if name in also else find_column(table.columns, name, role) for name in names
        )
    )


def read_target(column: pd.Series, task: str | None) -> Target:
    """Text and a few whole numbers are classes, unless `task` says otherwise."""
    name = f"The target {column.name!r}"
    numeric = column.dtype.kind in "iuf" or pd.api.types.infer_dtype(column) == "decimal"
    if task is not None:
        require_choice("task", task, ("classification", "regression"))
    if not column.notna().any():
        raise InputError(f"{name} has no values." if len(column) else "The table has no rows.")
    if column.dtype.kind in "mM":
        raise InputError(f"{name} holds dates. Turn them into numbers or classes first.")
    if task == "regression" or numeric:
        values = _numbers(column, name)
        distinct = np.unique(values[~np.isnan(values)])
        whole = bool((distinct == np.round(distinct)).all())
        if len(distinct) < 2:
            raise InputError(f"{name} is constant, so there is nothing to predict.")
        counts_up = whole and len(distinct) == len(values) == distinct[-1] - distinct[0] + 1
        if task is None and counts_up and len(values) > MAX_WHOLE_NUMBER_CLASSES:
            raise InputError(f'{name} numbers the rows, like an id. If not, say task="regression".')
        few = len(distinct) <= min(MAX_WHOLE_NUMBER_CLASSES, len(values) // 2)
        if task == "regression" or (task is None and len(distinct) > 2 and not (whole and few)):
            return Target(values, None)
        if task is None and _may_be_a_count(values[~np.isnan(values)]):
            raise InputError(
                f"{name} holds {len(distinct)} whole numbers up to {distinct[-1]:g}, "
                'which could be a quantity or classes. Say task="regression" or "classification".'
            )
    codes, classes = label_codes(column, spaces=True)
    if len(classes) < 2:
        raise InputError(f"{name} is constant, so there is nothing to predict.")
    if len(classes) > min(MAX_CLASSES, max(MAX_WHOLE_NUMBER_CLASSES, (codes >= 0).sum() / 2)):
        raise InputError(
            f"{name} has {len(classes):,} different labels in {len(column):,} rows, like an id. "
            f"Classes must repeat, and number at most {MAX_CLASSES:,}."
        )
    written_as_floats = column.dtype.kind == "f" and not column.hasnans
    return Target(codes, [*map(float, classes)] if written_as_floats else classes)


def _may_be_a_count(values: np.ndarray) -> bool:
    """Many values, or several whose frequency falls away toward the largest."""
    counts = np.unique(values, return_counts=True)[1]
    thins_out = counts[-1] < counts.max() / 4 and counts[-2] < counts.max() / 2
    return len(counts) > 10 or (len(counts) > 4 and bool(thins_out))


def group_codes(column: pd.Series, rows: np.ndarray) -> np.ndarray:
    if column.dtype.kind not in "biufmM":
        column = pd.Series(label_codes(column)[0], name=column.name).where(lambda code: code >= 0)
    return codes_for_all(column, rows, f"The group column {column.name!r}")


def codes_for_all(column: pd.Series, rows: np.ndarray, name: str) -> np.ndarray:
    codes = pd.factorize(column, sort=True)[0]
    if (missing := rows[codes[rows] < 0]).size:
        raise InputError(f"{name} is empty in row {missing[0] + 1}, and {len(missing):,} in all.")
    return np.maximum(codes, 0)


def _numbers(column: pd.Series, name: str) -> np.ndarray:
    try:
        values = column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers for regression: {error}.") from None
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise InputError(f"{name} is infinite in row {infinite[0] + 1}.")
    return values
