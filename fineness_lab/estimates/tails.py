"""The shape of a sum's error: how skewed it is, and how heavy the tail of its terms."""

import math
from typing import NamedTuple

import numpy as np

from fineness_lab.estimates.units import Array

# Chosen so that the mean of 100 Pareto(1.5) draws passes a false limit under 5% of the time.
_LARGEST_INDEX, _UNSEEN = 0.6, 3.0
TOO_HEAVY = "the tail is too heavy for the draws to have a variance"


class Shape(NamedTuple):
    """`below` and `above` are the size of one more term from beyond the largest on that side."""

    skew: float = 0.0
    below: float = 0.0
    above: float = 0.0


def shape_of(values: Array) -> Shape:
    """For independent terms that sum to zero. What normal draws often show counts as nothing."""
    n, (total, peaked) = len(values), _squares(values)
    if n < 8 or total**1.5 == 0:
        return Shape()
    skew = float(np.einsum("i,i,i", values, values, values)) / total**1.5
    noise = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3) * n))

    def unseen(sign: int, largest: float) -> float:
        outlying = largest / math.sqrt(total / n) - math.sqrt(2 * math.log(n)) - 0.5
        weight = max(_ramp(outlying), _ramp(sign * skew / noise - 2.5))
        if not (weight and _stands_out(largest, total)):
            return 0.0
        index = min(tail_index(sign * values)[0], _LARGEST_INDEX)
        # A sample that holds one giant has not missed the tail.
        edge = min(largest, 1.15 * abs(float(np.partition(sign * values, -2)[-2])))
        return weight * _UNSEEN * edge * index / (1 - index)

    shape = Shape(skew * _ramp(abs(skew) / noise - 2.5))
    if not peaked:
        return shape
    return Shape(shape.skew, unseen(-1, -float(values.min())), unseen(1, float(values.max())))


def _ramp(evidence: float) -> float:
    """From 0 to 1 over half a standard error, so that an interval never jumps."""
    return min(max(2 * evidence, 0.0), 1.0)


def tail_index(values: Array) -> tuple[float, int]:
    """Hill's (1975) estimate for the upper tail, and the number of values that it rests on.

    From 0.5 the variance is infinite, and from 1 the mean. Each gap between neighbours counts
    only so far, since a few large values of one size are a rare event and not a tail.
    """
    excess = values - np.median(values)
    excess = excess[excess > 1e-9 * excess.max()]
    count = min(round(math.sqrt(2 * len(excess))), len(excess) - 1)
    if count < 2:
        return 0.0, 0
    top = np.sort(np.partition(excess, -count - 1)[-count - 1 :])[::-1]
    return float(np.minimum(-np.diff(np.log(top)) * np.arange(1, count + 1), 3).mean()), count


def is_too_heavy(values: Array, most: float) -> bool:
    """Whether the index of either tail is clearly above `most`."""
    total, peaked = _squares(values)
    for sign, largest in ((1, values.max()), (-1, values.min())) if peaked else ():
        if _stands_out(largest, total):
            index, count = tail_index(sign * values)
            if count > 4 and index * (1 - 2 / math.sqrt(count)) > most:
                return True
    return False


def _stands_out(largest: float, total: float) -> bool:
    """A tail matters only if its largest term is a fair part of the error. That spares a sort."""
    return largest**2 > 0.01 * total


def _squares(values: Array) -> tuple[float, bool]:
    """The sum of squares, and whether any term may stand out, from one pass over many values."""
    if len(values) < 100_000:
        return float(values @ values), True
    step = len(values) // 128
    sums = [float(x @ x) for x in (values[i : i + step] for i in range(0, len(values), step))]
    return sum(sums), _stands_out(math.sqrt(max(sums)), sum(sums))
