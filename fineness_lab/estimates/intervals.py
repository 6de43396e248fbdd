"""Interval formulas. Each takes `k`, the normal quantile that names the confidence level."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fineness_lab.errors import InputError, require_number

Bounds = tuple[float, float]
Interval = Callable[[float], Bounds]
UNBOUNDED = (-math.inf, math.inf)
K95 = 1.959963984540054
# The number of draws at which an anytime interval is at its tightest.
_TUNED_AT = 1000


def normal_quantile(level: float, simultaneous: float = 1) -> float:
    """The `k` of a two-sided level, shared by Bonferroni's rule among `simultaneous` intervals."""
    from statistics import NormalDist

    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
    return -NormalDist().inv_cdf(
        (1 - level) / (2 * require_number("simultaneous", simultaneous, 1))
    )


def shared_quantile(k: float, simultaneous: float) -> float:
    """The `k` at which so many intervals together miss as seldom as one does at this `k`."""
    from statistics import NormalDist

    return k if simultaneous == 1 or k > 30 else -NormalDist().inv_cdf(tail(k) / simultaneous)


def anytime_quantile(k: float, n: int | None) -> float:
    """The `k` at `n` draws of an interval that holds at every n, at the level of this `k`.

    It is the asymptotic confidence sequence of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas.
    """
    if not n:
        raise InputError("An anytime interval needs the number of draws. Give it as n=.")
    surprise = -2 * math.log(2 * tail(min(k, 30)))
    progress = n * (surprise + math.log1p(surprise)) / _TUNED_AT or 1.0
    return math.sqrt((1 + 1 / progress) * (surprise + math.log1p(progress)))


def tail(k: float) -> float:
    return math.erfc(k / math.sqrt(2)) / 2


def t_quantile(k: float, df: float) -> float:
    """The t quantile that has the same tail as `k` has under the normal law."""
    if df <= 0:
        return math.inf
    if df > 200 * max(k * k, 1):
        # Fisher's expansion is exact to 1e-10 here, and spares the import of scipy.
        return k * (
            1
            + (k**2 + 1) / (4 * df)
            + (5 * k**4 + 16 * k**2 + 3) / (96 * df**2)
            + (3 * k**6 + 19 * k**4 + 17 * k**2 - 15) / (384 * df**3)
        )
    from scipy.special import stdtrit

    return abs(float(stdtrit(df, max(tail(k), 1e-100))))


def reach(k: float, se: float, df: float, terms: Sequence[tuple[float, ...]]) -> Bounds:
    """How far an interval reaches below and above. Each term has its se, and then its `Shape`.

    The long side follows Hall's (1992) cubic. A sample that has missed the far tail looks lighter
    than it is, so each side also has room for as many draws as could have been missed.
    """
    t = t_quantile(k, df)
    skew = sum(skew * (size / se) ** 3 for size, skew, _, _ in terms)
    long, size = t, abs(skew)
    if size > 1e-9:
        # The cubic flattens where its argument reaches -1; the second-order term bounds it there.
        hall = 3 / size * (1 - math.cbrt(1 - size * (t + size / 6)))
        long = max(t, min(hall, t + size * (2 * t**2 + 1) / 2))
    missed = -math.log(tail(min(k, 30)))

    def side(sign: int) -> float:
        ours = [(size / se, unseen[sign > 0] / se) for size, _, *unseen in terms]
        extra = sum(max((missed * unseen) ** 2 - (t * size) ** 2, 0.0) for size, unseen in ours)
        return se * max(long if sign * skew > 0 else t, math.sqrt(t**2 + extra))

    return side(-1), side(1)


def rate_bounds(rate: float, n: float, k: float) -> Bounds:
    """The Clopper-Pearson interval; `n` may be an effective, fractional count."""
    from scipy.special import betaincinv

    if n <= 0:
        return 0.0, 1.0
    hits, misses = rate * n, (1 - rate) * n
    low = float(betaincinv(hits, misses + 1, tail(k))) if hits > 0 else 0.0
    high = 1 - float(betaincinv(misses, hits + 1, tail(k))) if misses > 0 else 1.0
    return low, high


def mid_rate_bounds(rate: float, n: float, k: float) -> Bounds:
    """Jeffreys's interval, which holds its level on average and not at every rate.

    Clopper-Pearson's takes over as the hits or the misses fall from ten to none.
    """
    from scipy.special import betaincinv

    hits, misses = rate * n, (1 - rate) * n
    if not (half := min(hits, misses, 10) / 20):
        return rate_bounds(rate, n, k)
    low = float(betaincinv(hits + half, misses + 1 - half, tail(k)))
    return low, 1 - float(betaincinv(misses + half, hits + 1 - half, tail(k)))


def fieller(
    plain: Interval, value: float, se: float, df: float, noise: float, together: float, k: float
) -> Bounds:
    """A ratio's first-order interval, widened to Fieller's.

    `noise` is the divisor's error over its value, and `together` its correlation with the ratio.
    """
    t, (low, high) = t_quantile(k, df), plain(k)
    if (sure := 1 - (t * noise) ** 2) <= 0:
        return UNBOUNDED
    lean = t * noise * together
    below, above = (t * se * (math.sqrt(lean**2 + sure) + x) / sure for x in (lean, -lean))
    return min(low, value - below), max(high, value + above)


def hull(first: Interval, second: Interval, k: float) -> Bounds:
    ends = (*first(k), *second(k))
    return min(ends), max(ends)


def mapped(interval: Interval, slope: float, offset: float, k: float) -> Bounds:
    low, high = sorted(slope * bound + offset for bound in interval(k))
    return low, high


def image(interval: Interval, function: Callable[[Any], Any], floor: float, k: float) -> Bounds:
    """An interval through a function that is monotone on each side of 0, from `floor` up."""
    low, high = (max(end, floor) for end in interval(k))
    with np.errstate(all="ignore"):
        ends = function(np.array([low, high, min(max(low, 0.0), high)]))
    if low < 0 <= high and np.isinf(ends[2]):
        return UNBOUNDED
    return float(ends.min()), float(ends.max())


def exponentiated(interval: Interval, k: float) -> Bounds:
    low, high = interval(k)
    return math.exp(min(low, 700)), math.exp(high) if high < 700 else math.inf
