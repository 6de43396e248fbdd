"""Check what a user passes as draws, and find the units behind them."""

import math
from collections.abc import Callable, Sequence
from os import urandom
from typing import Any

import numpy as np

from fineness_lab.errors import InputError, MissingErrorBar
from fineness_lab.estimates.halves import Statistic, attempt
from fineness_lab.estimates.tails import is_too_heavy, tail_index
from fineness_lab.estimates.terms import Influence
from fineness_lab.estimates.units import DRAWS, MIN_DATES, Array, Units, date_levels

_GLANCE = 64


def as_numbers(given: Any, what: str = "Draws") -> Array:
    """Floats, unless they are all booleans."""
    if isinstance(given, np.ndarray) and np.any(getattr(given, "mask", False)):
        place = np.flatnonzero(np.ma.getmaskarray(given))[0]
        raise InputError(f"{what[:-1]} {place} is masked. Remove or fill the masked ones first.")
    try:
        values = np.asarray(given if hasattr(given, "__len__") else list(given))
        if values.dtype.kind not in "biufO":
            raise TypeError(f"they are of type {values.dtype}")
        if values.dtype == object and all(isinstance(x, bool | np.bool_) for x in values.flat):
            return values.astype(bool)
        return values if values.dtype == bool else values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be real numbers: {error}.") from None


def as_draws(draws: Any) -> Array:
    values = as_numbers(draws)
    if values.ndim != 1:
        other = " Use Estimates.from_samples for a curve, or from_chains." * (values.ndim == 2)
        raise InputError(f"Draws must be one-dimensional; got shape {values.shape}.{other}")
    if len(values) < 2:
        raise MissingErrorBar(f"An error bar needs at least 2 draws; got {len(values)}.")
    return values


def require_finite(values: Array, what: str = "Draw") -> None:
    if len(bad := np.argwhere(~np.isfinite(values))):
        place = tuple(bad[0].tolist())
        raise InputError(
            f"{what} {place[0] if values.ndim == 1 else place} is {values[place]}, and {len(bad)} "
            "in all are not finite. Remove or mend them first."
        )


def as_weights(weights: Any, draws: Any, n: int) -> Array:
    """Weights that sum to 1."""
    values = as_numbers(lined_up(weights, draws, "weights"), "Weights").astype(float, copy=False)
    if values.shape != (n,):
        raise InputError(f"weights needs one number for each of {n} draws; got {values.shape}.")
    require_finite(values, "Weight")
    if values.min() < 0:
        raise InputError(
            f"Weight {values.argmin()} is {values.min()}, but none may be negative. "
            "If these are logarithms, pass np.exp(weights - weights.max())."
        )
    if not values.any():
        raise InputError("Every weight is 0, so there is nothing to average.")
    values = values / values.max()
    return values / values.sum()


def have_collapsed(weights: Array, contributions: Array) -> bool:
    """Whether a few draws carry nearly all the weight, or far heavier ones are still to come."""
    worth, counted = 1 / float(weights @ weights), int(np.count_nonzero(weights))
    if worth < 2 or worth < min(counted / 4, 30):
        return True
    uneven = worth < counted / 2 and tail_index(weights)[0] > 0.55
    return uneven and max(tail_index(sign * contributions)[0] for sign in (1, -1)) > 0.72


def mean_of(values: Array, units: Units, weights: Array | None = None) -> tuple[float, Influence]:
    n, values = len(values), values.astype(float, copy=False)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = float(values.sum()) / n if weights is None else float(values @ weights)
    if not math.isfinite(mean):
        require_finite(values)
        raise InputError("The draws are too large to add up. Rescale them.")
    if is_constant(counted := values if weights is None else values[weights > 0]):
        mean = float(counted[0])
    deviations, df = values - mean, math.inf
    if weights is not None:
        deviations, df = deviations * weights * n, 1 / float(weights @ weights) - 1
    # Squares of very small or very large draws would leave the range of a float.
    size = float(np.abs(deviations[:_GLANCE]).max())
    if size and not 1e-60 < size < 1e60:
        return mean, Influence(deviations / size, units, size / n, df)
    return mean, Influence(deviations, units, 1 / n, df)


def moves_with_tail(
    statistic: Callable[[Array], float], arrays: Sequence[Any], value: float, se: float
) -> bool:
    """Whether a column's tail is too heavy, and the statistic feels it, as a median does not."""
    tables = (
        x.select_dtypes("number").astype(float) if hasattr(x, "columns") else x for x in arrays
    )
    numeric = (x.reshape(len(x), -1) for x in map(np.asarray, tables) if x.dtype.kind in "iuf")
    for column in (column for table in numeric for column in table.T):
        if is_too_heavy(deviations := column - column.mean(dtype=float), 0.5):
            rows, farthest = np.arange(len(column)), np.argsort(-np.abs(deviations))
            rows[farthest[:5]] = farthest[5]
            if abs(attempt(statistic, rows) - value) > se / 2:
                return True
    return False


def is_tied_quantile(statistic: Statistic, column: Array, value: float) -> bool:
    """Whether the statistic jumps between the few values of a column, which halves cannot show."""
    if len(np.unique(head := column[:3000].astype(float))) > len(head) / 3:
        return False
    levels = np.unique(column.astype(float))
    steps = np.append(levels, (levels[1:] + levels[:-1]) / 2)
    parts = (attempt(statistic, np.arange(start, len(column), 3)) for start in range(3))
    return value in steps and all(part in steps for part in parts)


def units_of(given: Any, columns: Sequence[Array], groups: Any, serial: bool | None) -> Units:
    """`given` is what the user passed, which may have an index, and `columns` its values."""
    if serial not in (None, True, False):
        raise InputError(f"serial must be True, False or None; got {serial!r}.")
    ids, n = index_of(given), len(columns[0])
    source: Any = DRAWS
    labels = None if groups is None else _group_labels(lined_up(groups, given, "groups"), n)
    levels = date_levels(ids)
    times = levels[0] if levels else None
    # A second level of dates, such as expiries beside trade dates, counts as groups.
    if others := [x for x in levels[1:] if len(np.unique(x)) >= MIN_DATES]:
        if len(others) > 1 or labels is not None:
            raise InputError(
                "The index has several levels of dates. Drop all but the one whose draws move "
                "together, with .droplevel(), and give another as groups=."
            )
        labels = others[0]
    if labels is None and times is not None and 1 < len(np.unique(times)) < min(MIN_DATES, n):
        labels = times
    if times is not None and ids.nlevels == 1 and ids.is_unique:
        # Dates add nothing to draws that lie in their order, or are said not to be serial.
        in_order = labels is None and is_sorted(times)
        times = None if in_order or serial is False else times
    if (ranked := any(map(is_sorted, columns))) and (
        # A Series that kept its labels through the sort still says which draw is which.
        ids is None or np.array_equal(ids, np.arange(n))
    ):
        source = urandom(12)
    if times is None and (ranked or labels is not None):
        serial = serial or False
    return Units(n, source, ids=ids, groups=labels, times=times, serial=serial)


def aligned_arrays(arrays: Sequence[Any]) -> list[Any]:
    """Arrays with one row a unit. Series and frames stay as they are, in the first one's order."""
    found = [x if hasattr(x, "iloc") else np.asarray(x) for x in arrays]
    if not found or any(x.ndim == 0 for x in found) or len({len(x) for x in found}) > 1:
        shapes = ", ".join(str(x.shape) for x in found) or "none"
        raise InputError(f"Give one or more arrays of the same length; got {shapes}.")
    if len(found[0]) < 4:
        raise MissingErrorBar(f"An error bar needs at least 4 rows; got {len(found[0])}.")
    for number, x in enumerate(found):
        if (values := np.asarray(x)).dtype.kind == "f":
            require_finite(values, f"In array {number}, row")
    return [lined_up(x, labelled(*found), "the arrays") for x in found]


def lined_up(values: Any, draws: Any, what: str) -> Any:
    ids, index = index_of(draws), index_of(values)
    if ids is None or index is None or index.equals(ids):
        return values
    if not index.is_unique or not ids.isin(index).all():
        raise InputError(f"{what} and draws are Series whose indexes do not match.")
    return values.reindex(ids)


def is_constant(values: Array) -> bool:
    return all((part == values[0]).all() for part in (values[:_GLANCE], values))


def is_binary(values: Array) -> bool:
    return all(((part == 0) | (part == 1)).all() for part in (values[:_GLANCE], values))


def is_sorted(values: Array) -> bool:
    return values[0] != values[-1] and any(
        all(in_order(part[:-1], part[1:]).all() for part in (values[:_GLANCE], values))
        for in_order in (np.less_equal, np.greater_equal)
    )


def labelled(*arrays: Any) -> Any:
    """The first of some aligned arrays that has an index, whose labels then stand for all."""
    return next((x for x in arrays if index_of(x) is not None), arrays[0])


def index_of(values: Any) -> Any:
    return values.index if hasattr(values, "iloc") else None


def _group_labels(groups: Any, n: int) -> Array:
    import pandas as pd

    labels = np.array(groups)
    if labels.shape != (n,):
        raise InputError(f"groups needs one label for each of {n} draws; got {labels.shape}.")
    if (missing := np.flatnonzero(pd.isna(labels))).size:
        raise InputError(f"Draw {missing[0]} has no group.")
    if (labels == labels[0]).all():
        raise MissingErrorBar("An error bar needs at least 2 groups; got 1.")
    return labels.astype(str) if labels.dtype == object else labels
