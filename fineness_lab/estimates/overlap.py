"""Samples that overlap in part: the order of their union, and how their errors go together."""

import math

import numpy as np

from fineness_lab.estimates.units import Array, Units, dates_of, runs_of

Side = tuple[Units, Array]


def _places(*sides: Units) -> Array:
    """Each unit's place among the sorted labels of all the sides, or their dates if they have."""
    import pandas as pd

    dates = [found for units in sides if (found := dates_of(units.ids)) is not None]
    first, *rest = (pd.Index(range(x.n) if x.ids is None else x.ids) for x in sides)
    labels = pd.Index(np.concatenate(dates)) if len(dates) == len(sides) else first.append(rest)
    try:
        return labels.factorize(sort=True, use_na_sentinel=False)[0]
    except TypeError:  # Labels of mixed types have no order.
        return labels.factorize(use_na_sentinel=False)[0]


def order_of(units: Units) -> Array:
    return np.argsort(_places(units), kind="stable")


def is_in_order(units: Units) -> bool:
    steps = np.diff(_places(units))
    return bool((steps >= 0).all() or (steps <= 0).all())


def reinforcement(first: Side, second: Side, serial: bool) -> float:
    """The correlation of two errors that cannot be paired, if it is clearly positive; else 0.

    It is measured over their labels, over the clusters of each side and over runs in time,
    and the largest counts. Errors that cancel are left as independent, which is the safe side.
    """
    (a, ours), (b, theirs) = first, second
    if a.n != b.n and (a.ids is None or b.ids is None):
        return 0.0
    by_position = a.ids is None or b.ids is None
    places = np.tile(np.arange(a.n), 2) if by_position else _places(a, b)
    here, there, each = places[: a.n], places[a.n :], np.arange(places.max() + 1)
    in_time = serial or not (dates_of(a.ids) is None or dates_of(b.ids) is None)
    partitions = [each, runs_of(each), runs_of(each) // 4] if in_time else [each]
    for units, own in ((a, here), (b, there)):
        if units.groups is not None or units.blocked:
            partitions.append(each + units.blocks[0].max() + 1)
            partitions[-1][own] = units.blocks[0]
    found = 0.0
    for codes in partitions:
        x = np.bincount(codes[here], ours, codes.max() + 1)
        y = np.bincount(codes[there], theirs, codes.max() + 1)
        if x @ y > 1.5 * np.linalg.norm(x * y):
            found = max(found, float(x @ y) / math.sqrt((x @ x) * (y @ y)))
    return found
