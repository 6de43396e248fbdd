"""One setting's metric as an Estimate over its seeds."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from fineness_lab.estimates import Estimate

_SHARED_AT = 3.0  # standard errors of the correlation between the seeds' draws
_TOO_ALIKE = 0.05  # how seldom independent errors leave so little spread


def mean_over_seeds(logged: Mapping[int, Estimate | float | None], name: str) -> Estimate:
    """`logged` has None for a seed that gave no number. Two such means pair seed by seed."""
    found = {seed: value for seed, value in logged.items() if value is not None}
    if not found:
        return Estimate.undefined("no run of this setting gave a finite number", name)
    mean = _mean(found).named(name)
    if lost := len(logged) - len(found):
        # The runs that fail are seldom the average ones.
        return mean.unbounded(f"{lost} of {len(logged)} seeds gave no number")
    return mean


def _mean(found: Mapping[int, Estimate | float]) -> Estimate:
    values = [each.value if isinstance(each, Estimate) else each for each in found.values()]
    own = [e for e in found.values() if isinstance(e, Estimate) and (e.se or e.df <= 0)]
    if len(own) == len(values) and len(set(values)) == 1:
        return own[0]
    if len(values) == 1:
        return Estimate(values[0], 0).unbounded("one seed shows no spread; give seeds=")
    # Labels, not positions, so that seeds which happen to come in order still pair.
    draws = pd.Series(values, [f"seed {seed}" for seed in found])
    mean = Estimate.from_samples(draws, serial=False)
    method = f"mean of {len(values)} seeds"
    if doubted := [each.method for each in own if each.df <= 0]:
        return mean.unbounded(doubted[0])
    if len(own) == len(values) and (whole := _with_shared_error(mean, own)) is not mean:
        mean, method = whole, f"{method}, with the error that they share"
    return mean._changed(method=method, paired=False, n=len(values)) if mean.df > 0 else mean


def _with_shared_error(mean: Estimate, own: Sequence[Estimate]) -> Estimate:
    """An error that every seed has alike, such as that of one test set, leaves no spread."""
    from scipy.special import chdtri

    count, variance = len(own), sum(each.se**2 for each in own) / len(own)
    together = sum(own[1:], own[0]) / count
    if together.paired:
        correlation = (together.se**2 * count / variance - 1) / (count - 1)
        chance = 1 / math.sqrt(math.comb(count, 2) * min(each.df for each in own))
        if correlation > min(_SHARED_AT * chance, 0.9):
            return mean + (together - together.value)
    # Without draws that pair, it shows as seeds that agree better than their errors allow.
    most = mean.se**2 * count * (count - 1) / chdtri(count - 1, 1 - _TOO_ALIKE)
    return mean.widened(error=math.sqrt(variance - most)) if most < variance else mean
