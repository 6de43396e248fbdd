"""Each unit's contribution to the error of any statistic, from balanced half-samples.

Units are dealt into at most 63 blocks, and the statistic is computed on halves of them. The rows of
a Hadamard matrix choose the halves, so that each block's effect can be told from every other's
(McCarthy 1969). That costs about 32 evaluations on all the rows.
"""

import math
import warnings
from collections.abc import Callable

import numpy as np

from fineness_lab.estimates.units import Array, Units, codes_of

Statistic = Callable[[Array], float]
_SWEEPS = 8
_GROWS = "the statistic depends on the number of units, as a sum or a maximum does"
_ONE_WAY = (
    f"{_GROWS}; or it moves only one way when rows are left out, as a distance, "
    "a monthly total or a median of ties does"
)


class NoErrorBar(Exception):
    """Half-samples cannot measure this statistic's error. The message says why."""


def contributions(
    statistic: Statistic, value: float, units: Units, folds: Array | None
) -> tuple[Array, float]:
    """A value for each unit, whose sum over a block, or over a fold, is that block's effect.

    With it comes how much higher the statistic is on halves than on the whole.
    """
    if _grows(statistic, units.n):
        raise NoErrorBar(_GROWS)
    if units.folds is None and _grows_along_the_way(statistic, units.n):
        raise NoErrorBar("the statistic depends on the length of the series, as a drawdown does")
    partitions = [codes_of(blocks) for blocks in units.blocks]
    found = [_effects(statistic, value, codes, strict=True) for codes in partitions]
    effects, lift = [each for each, _ in found], max((lift for _, lift in found), key=abs)
    if folds is not None and units.blocked:
        partitions.insert(0, codes_of(folds))
        effects.insert(0, _effects(statistic, value, partitions[0], strict=False)[0])
    influence = np.zeros(units.n)
    # Partitions cut across each other, so each one in turn adds what its sums still lack.
    for _ in range(_SWEEPS if len(partitions) > 1 else 1):
        for codes, effect in zip(partitions, effects, strict=True):
            influence += ((effect - np.bincount(codes, influence)) / np.bincount(codes))[codes]
    return influence, lift


def _effects(statistic: Statistic, value: float, codes: Array, strict: bool) -> tuple[Array, float]:
    shares = np.bincount(codes) / len(codes)
    signs = np.ones((1, 1))
    while len(signs) <= len(shares):
        signs = np.block([[signs, signs], [signs, -signs]])
    signs = signs[1:, 1 : len(shares) + 1]
    shifts, sums = np.zeros((2, len(signs)))
    for row, half in enumerate(signs > 0):
        # The effects of two halves add to zero, so either serves where the other has no value.
        for sign, side in ((1, half), (-1, ~half)) if 0 < half.sum() < len(half) else ():
            shifts[row] = attempt(statistic, np.flatnonzero(side.take(codes))) - value
            sums[row] = sign * shares[side].sum() * shifts[row]
            if math.isfinite(shifts[row]):
                break
    if strict:
        _check(shifts, value)
    effects = 2 * np.nan_to_num(sums, posinf=0, neginf=0) @ signs / (len(signs) + 1)
    return effects - effects.sum() * shares, float(shifts.mean()) if len(shares) > 7 else 0.0


def _grows(statistic: Statistic, n: int) -> bool:
    """Whether two small samples grow alike when taken twice. A sum near zero passes for a mean."""
    rows = np.arange(0, n, n // 400 + 1)
    first, second = (
        attempt(statistic, np.tile(some, 2)) / (attempt(statistic, some) or math.nan)
        for some in (rows[::2], rows[1::2])
    )
    return first > 1.3 and math.isclose(first, second, rel_tol=0.01)


def _grows_along_the_way(statistic: Statistic, n: int) -> bool:
    """Whether a statistic of the units' order, such as a drawdown, is larger on longer series."""
    rng = np.random.default_rng(0)
    rows = rng.choice(n, min(n, 200), replace=False)
    one, other = (attempt(statistic, order) for order in (rows, np.sort(rows)))
    if math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-12):
        return False
    short, long = (
        np.abs([attempt(statistic, rng.choice(n, size)) for _ in range(12)]) for size in (40, 1600)
    )
    return bool(np.mean(long[:, None] > 1.1 * short) > 0.85)


def attempt(statistic: Statistic, rows: Array) -> float:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return float(statistic(rows))
    except (ValueError, ArithmeticError, LookupError):
        return math.nan


def _check(shifts: Array, value: float) -> None:
    if not np.isfinite(shifts).all():
        raise NoErrorBar("the statistic has no value on half of the units")
    rounding = 1e-13 * abs(value)
    above, below = (shifts > rounding).any(), (shifts < -rounding).any()
    if not (above or below):
        raise NoErrorBar("the statistic never varied, so no spread was measured")
    # With few halves, all of them may fall on one side by chance.
    if len(shifts) > 15 and not (above and below):
        raise NoErrorBar(_ONE_WAY)
    if len(shifts) > 30 and np.abs(shifts).max() > 6 * np.quantile(np.abs(shifts), 0.75) > rounding:
        raise NoErrorBar(
            "the statistic leaps on some halves, as a ratio does whose divisor may be 0"
        )
