"""The interval of a quantile, from order statistics."""

import math

from fineness_lab.estimates.intervals import Bounds, t_quantile, tail
from fineness_lab.estimates.units import Array


def quantile_bounds(ranked: Array, q: float, effect: float, df: float, k: float) -> Bounds:
    """Exact for independent draws. Dependent ones count as fewer, by their design `effect`.

    That is Woodruff's (1952) interval. A side is infinite where too few draws lie beyond `q`.
    """
    from scipy.special import bdtrik

    n = len(ranked)
    count = n / max(1.0, effect * (t_quantile(k, df) / t_quantile(k, n - 1)) ** 2)

    def draws_beyond(share: float) -> int:
        """So many draws, at the least, lie in the outer `share` of the distribution."""
        if (1 - share) ** count > tail(k):
            return 0
        return int((math.floor(bdtrik(tail(k), count, share)) + 1) * n / count)

    below, above = draws_beyond(q), draws_beyond(1 - q)
    return (
        float(ranked[below - 1]) if below else -math.inf,
        float(ranked[-above]) if above else math.inf,
    )
