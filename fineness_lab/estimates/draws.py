"""Turn what a user passes as draws into a mean and its influence values."""

import math
from os import urandom
from typing import Any

import numpy as np

from fineness_lab.errors import InputError, MissingErrorBar
from fineness_lab.estimates.terms import Influence
from fineness_lab.estimates.units import DRAWS, Array, Units

_GLANCE = 64


def as_draws(draws: Any) -> Array:
    if isinstance(draws, np.ndarray) and hasattr(draws, "mask"):
        draws = np.ma.filled(draws.astype(float), np.nan)
    try:
        values = np.asarray(draws if hasattr(draws, "__len__") else list(draws))
        if values.dtype.kind not in "biufO":
            raise TypeError(f"they are of type {values.dtype}")
        values = values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"Draws must be real numbers: {error}.") from None
    if values.ndim != 1:
        raise InputError(f"Draws must be one-dimensional; got shape {values.shape}.")
    if len(values) < 2:
        raise MissingErrorBar(f"An error bar needs at least 2 draws; got {len(values)}.")
    return values


def centred(values: Array) -> tuple[float, Array]:
    with np.errstate(invalid="ignore", over="ignore"):
        mean = float(values.sum()) / len(values)
    if not math.isfinite(mean):
        bad = np.flatnonzero(~np.isfinite(values))
        if not len(bad):
            raise InputError("The draws are too large to add up. Rescale them.")
        raise InputError(
            f"Draw {bad[0]} is {values[bad[0]]}, and {len(bad)} in all are not finite. "
            "Remove or mend them first."
        )
    if is_constant(values):
        mean = float(values[0])
    return mean, values - mean


def influence_of(
    draws: Any, values: Array, deviations: Array, groups: Any, serial: bool | None
) -> Influence:
    ids = _index_of(draws)
    source: Any = DRAWS
    if is_sorted(values):
        serial = serial or False
        # A Series that kept its labels through the sort still says which draw is which.
        if ids is None or np.array_equal(ids, np.arange(len(values))):
            source = urandom(12)
    labels = None if groups is None else _group_labels(groups, ids, len(values))
    if labels is not None:
        serial = serial or False
    units = Units(len(values), source, ids=ids, groups=labels, serial=serial)
    # Squares of very small or very large draws would leave the range of a float.
    size = float(np.abs(deviations[:_GLANCE]).max())
    if size and not 1e-60 < size < 1e60:
        return Influence(deviations / size, units, size / len(values))
    return Influence(deviations, units, 1 / len(values))


def is_constant(values: Array) -> bool:
    return all((part == values[0]).all() for part in (values[:_GLANCE], values))


def is_binary(values: Array) -> bool:
    return all(((part == 0) | (part == 1)).all() for part in (values[:_GLANCE], values))


def is_sorted(values: Array) -> bool:
    return values[0] != values[-1] and any(
        all(in_order(part[:-1], part[1:]).all() for part in (values[:_GLANCE], values))
        for in_order in (np.less_equal, np.greater_equal)
    )


def _index_of(values: Any) -> Any:
    return values.index if hasattr(values, "iloc") else None


def _group_labels(groups: Any, ids: Any, n: int) -> Array:
    import pandas as pd

    index = _index_of(groups)
    if ids is not None and index is not None and not index.equals(ids):
        if not index.is_unique or not ids.isin(index).all():
            raise InputError("groups and draws are Series whose indexes do not match.")
        groups = groups.reindex(ids)
    labels = np.array(groups)
    if labels.shape != (n,):
        raise InputError(f"groups needs one label for each of {n} draws; got {labels.shape}.")
    if (missing := np.flatnonzero(pd.isna(labels))).size:
        raise InputError(f"Draw {missing[0]} has no group.")
    if (labels == labels[0]).all():
        raise MissingErrorBar("An error bar needs at least 2 groups; got 1.")
    return labels.astype(str) if labels.dtype == object else labels
