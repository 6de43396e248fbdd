"""The largest gap between groups, with an interval that allows for its being the largest."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.intervals import Bounds, normal_quantile, tail
from fineness_lab.estimates.joint import correlation_of
from fineness_lab.estimates.units import Array


def largest_gap(families: Sequence[dict[str, Estimate]]) -> Estimate:
    """The largest difference between two groups of one family. Its estimand names the two.

    Noise alone makes some gap the largest, so the interval reaches 0 unless a pair stands apart.
    """
    families = [family for family in families if len(family) > 1]
    if not families:
        return Estimate.undefined("fewer than two groups can be compared", "largest gap")
    ranked = (sorted(family.items(), key=lambda item: item[1].value) for family in families)
    widest = max(ranked, key=lambda groups: groups[-1][1].value - groups[0][1].value)
    (lowest, low), (highest, high) = widest[0], widest[-1]
    members = [list(family.values()) for family in families]
    interval = partial(_bounds, [(each, correlation_of(each)) for each in members])
    gap = (high - low).named(f"{high.estimand}: {highest} minus {lowest}")
    return gap.with_interval(interval, f"{gap.method}; allowing for the choice of the pair")


def _bounds(families: list[tuple[list[Estimate], Array]], k: float) -> Bounds:
    """The truly widest pair lies below its own upper bound, so only the lower one is corrected."""
    pairs = sum(math.comb(len(estimates), 2) for estimates, _ in families)
    strict = normal_quantile(1 - 2 * tail(k), pairs)
    low = max(_differences(*family, strict)[0].max() for family in families)
    high = max(_differences(*family, k)[1].max() for family in families)
    return max(float(low), 0.0), float(high)


def _differences(estimates: list[Estimate], correlation: Array, k: float) -> tuple[Array, Array]:
    """Bounds on every difference, from each group's own interval (Zou and Donner 2008).

    Those are exact for shares, so a group with a handful of positives is still treated fairly.
    """
    value, low, high = np.array([(e.value, *e.bounds(k)) for e in estimates]).T
    below, above = (value - low)[:, None], high - value
    reach = np.sqrt(np.maximum(below**2 + above**2 - 2 * correlation * below * above, 0))
    np.fill_diagonal(reach, 0)
    difference = value[:, None] - value
    return difference - reach, difference + reach.T
