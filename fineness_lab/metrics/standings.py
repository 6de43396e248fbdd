"""Which of many estimates are shown to beat which, and the order that follows."""

import math
from collections.abc import Callable, Hashable, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.intervals import normal_quantile, tail
from fineness_lab.estimates.units import Array

# The normal quantile at which a real difference is found four times in five.
_POWER = 0.8416


class Standings(NamedTuple):
    """`beats[i, j]` says that model i is shown better than j. `k` is Holm's last quantile.

    `above` leaves out the pairs that are part of a circle, which says nothing of ranks.
    """

    names: list[Hashable]
    beats: Array
    above: Array
    k: float
    order: list[int]


def standings_of(
    scores: Mapping[Hashable, Estimate],
    difference: Callable[[Hashable, Hashable], Estimate],
    sign: int,
    others: int,
) -> Standings:
    """Test every pair. `sign` is 1 if higher is better, and `others` counts further tests."""
    from scipy.sparse.csgraph import connected_components

    names, count = list(scores), len(scores)
    lead, weight, beats = (np.zeros((count, count), kind) for kind in (float, float, bool))
    tests = math.comb(count, 2) + others
    # Holm's steps: each pair that is settled lowers the bar for the rest. A difference can be
    # large to keep, so only its z is kept, and it is made again once that clears the bar.
    open_pairs, k = dict.fromkeys(combinations(range(count), 2), math.inf), math.inf
    while k > (k := normal_quantile(0.95, max(tests - int(beats.sum()), 1))):
        for i, j in [pair for pair, z in open_pairs.items() if z >= k]:
            found = difference(names[i], names[j])
            size = abs(found.value)
            if not math.isnan(size):
                lead[i, j], weight[i, j] = sign * found.value, found.n or 1
            is_rounding = size <= 1e-12 * abs(scores[names[i]].value)
            z = 0 if is_rounding else size / found.se if found.se else math.inf
            open_pairs[i, j] = z
            if z >= k and (side := _side(found, k)):
                beats[(i, j) if side == sign else (j, i)] = True
                del open_pairs[i, j]
    circle = connected_components(beats, connection="strong")[1]
    above = beats & (circle != circle[:, None])
    return Standings(names, beats, above, k, _in_order(lead - lead.T, weight + weight.T, above))


def _side(difference: Estimate, k: float) -> int:
    """1 or -1 if the interval lies on that side of zero, and else 0."""
    low, high = difference.bounds(k)
    return int(low > 0) - int(high < 0)


def _in_order(lead: Array, weight: Array, beats: Array) -> list[int]:
    """By the strengths that fit all the differences best, so that easy items lift no model.

    Without gaps that is the order of the scores. A place never leaves its interval of ranks.
    """
    laplacian = np.diag(weight.sum(axis=1)) - weight
    strength = np.linalg.lstsq(laplacian, (weight * lead).sum(axis=1), rcond=None)[0]
    strength = np.round(strength / (np.abs(strength).max() or 1), 9)
    places = 1 + np.lexsort([-strength, ~weight.any(axis=1)]).argsort()
    inside = np.clip(places, 1 + beats.sum(axis=0), len(beats) - beats.sum(axis=1))
    return np.lexsort([places, inside]).tolist()


def mean_ranks(values: Array, places: Array) -> Array:
    """One, plus how often each rival is ahead on shared items. Without gaps, the mean place.

    Two that share no item keep their `places`.
    """
    known = np.isfinite(values) * 1.0
    shared, lost = known @ known.T, np.array([(values > own).sum(axis=1) for own in values])
    lead = np.where(
        shared, (lost - lost.T) / np.maximum(shared, 1), np.sign(places[:, None] - places)
    )
    return np.where(known.any(axis=1), (len(values) + 1 + lead.sum(axis=1)) / 2, np.nan)


def more_items(difference: Estimate, k: float) -> int | None:
    """How many more would take this difference past the quantile `k`."""
    n, size = difference.n, abs(difference.value)
    if not n or difference.df <= 0 or size <= 1e-9 * difference.se:
        return None
    # The second term allows for the t quantile at the new size (Guenther 1981). Few items that all
    # point one way show no spread, and need a run that a coin would not give.
    needed = n * ((k + _POWER) * difference.se / size) ** 2
    needed = max(needed + k**2 / 2 * n / min(difference.df + 1, n), -math.log2(tail(k)))
    more = max(math.ceil(needed) - n, 1)
    return more if more < 100 else int(float(f"{more:.2g}"))
