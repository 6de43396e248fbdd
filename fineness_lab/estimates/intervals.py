"""Interval formulas. Each takes `k`, the normal quantile that names the confidence level."""

import math
from collections.abc import Callable

from fineness_lab.errors import InputError

Bounds = tuple[float, float]
Interval = Callable[[float], Bounds]
UNBOUNDED = (-math.inf, math.inf)


def normal_quantile(level: float, simultaneous: float = 1) -> float:
    """The `k` of a two-sided level, shared by Bonferroni's rule among `simultaneous` intervals."""
    from statistics import NormalDist

    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
    return -NormalDist().inv_cdf((1 - level) / (2 * simultaneous))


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


def skewed_reach(quantile: float, skew: float) -> Bounds:
    """Standard errors below and above the value. The long side follows Hall's (1992) cubic."""
    size = abs(skew)
    if size < 1e-9:
        return quantile, quantile
    # The cubic flattens where its argument reaches -1; the second-order term bounds it there.
    hall = 3 / size * (1 - math.cbrt(1 - size * (quantile + size / 6)))
    long = max(quantile, min(hall, quantile + size * (2 * quantile**2 + 1) / 2))
    return (quantile, long) if skew > 0 else (long, quantile)


def rate_bounds(rate: float, n: float, k: float) -> Bounds:
    """The Clopper-Pearson interval; `n` may be an effective, fractional count."""
    from scipy.special import betaincinv

    if n <= 0:
        return 0.0, 1.0
    hits, misses = rate * n, (1 - rate) * n
    low = float(betaincinv(hits, misses + 1, tail(k))) if hits > 0 else 0.0
    high = 1 - float(betaincinv(misses, hits + 1, tail(k))) if misses > 0 else 1.0
    return low, high


def mapped(interval: Interval, slope: float, offset: float, k: float) -> Bounds:
    low, high = sorted(slope * bound + offset for bound in interval(k))
    return low, high


def exponentiated(interval: Interval, k: float) -> Bounds:
    low, high = interval(k)
    return math.exp(min(low, 700)), math.exp(high) if high < 700 else math.inf
