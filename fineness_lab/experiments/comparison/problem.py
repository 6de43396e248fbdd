"""A table read as a prediction problem: target, features, and which rows belong together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError, require_choice
from fineness_lab.experiments.comparison.copies import copy_groups, merged
from fineness_lab.models import Features
from fineness_lab.tables import as_dates, find_column, label_codes

MAX_WHOLE_NUMBER_CLASSES = 20
MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Target:
    """A class number or a value for each row of the table; -1 or NaN where there is none."""

    y: np.ndarray
    classes: list[Any] | None

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    @property
    def known(self) -> np.ndarray:
        return np.flatnonzero(self.y >= 0 if self.classes else ~np.isnan(self.y))


@dataclass(frozen=True, eq=False)
class Problem:
    """`groups` joins the user's groups with copied rows. `times` numbers the dates in order."""

    target: Target
    features: Features
    groups: np.ndarray | None
    times: np.ndarray | None
    copied_rows: int

    @classmethod
    def of(cls, table: pd.DataFrame, config: dict[str, Any]) -> "Problem":
        target = read_target(table[config["target"]], config["task"])
        set_aside = {config["target"], config["group"], config["time"], *config["drop"]}
        names = [name for name in table.columns if name not in set_aside]
        if not names:
            raise InputError("No feature is left once the target and dropped columns are removed.")
        features = Features.of(table[names], config["categorical"])
        times = groups = None
        if config["time"] is not None:
            dates = as_dates(table[config["time"]], config["time"])
            times = codes_for_all(dates, target.known, f"The time column {config['time']!r}")
        if config["group"] is not None:
            groups = group_codes(table[config["group"]], target.known)
        copies = copy_groups(features, times, config["copies"])
        copied = 0 if copies is None else len(copies) - int(copies.max()) - 1
        return cls(target, features, merged(groups, copies), times, copied)


def columns_named(table: pd.DataFrame, names: Any, role: str) -> list[str]:
    """`names` is a list, one name, or several with commas between."""
    if names is None:
        return []
    if isinstance(names, str) and names not in table.columns:
        names = [name for name in names.split(",") if name.strip()]
    elif isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    return list(dict.fromkeys(find_column(table.columns, name, role) for name in names))


def read_target(column: pd.Series, task: str | None) -> Target:
    """Text, and whole numbers with at most 20 values, are classes unless `task` says otherwise."""
    name, numeric = f"The target {column.name!r}", column.dtype.kind in "iuf"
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
    codes, classes = label_codes(column)
    if len(classes) < 2:
        raise InputError(f"{name} is constant, so there is nothing to predict.")
    if len(classes) > min(MAX_CLASSES, max(MAX_WHOLE_NUMBER_CLASSES, (codes >= 0).sum() / 2)):
        raise InputError(
            f"{name} has {len(classes):,} different labels in {len(column):,} rows, like an id. "
            f"Classes must repeat, and number at most {MAX_CLASSES:,}."
        )
    return Target(codes, classes)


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
