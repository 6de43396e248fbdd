"""One setting's metric as an Estimate over its seeds."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from fineness_lab.estimates import Estimate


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
    # Doubled, since a count that happens to be only 0 or 1 would be taken for a rate.
    scale = 1 if draws.dtype == bool else 2
    mean = Estimate.from_samples(draws if scale == 1 else draws * scale, serial=False) / scale
    method = f"mean of {len(values)} seeds"
    if doubted := [each.method for each in own if each.df <= 0]:
        return mean.unbounded(doubted[0])
    if own and mean.df > 0:
        mean, method = _with_own_error(mean, own), f"{method}, keeping the logged error in full"
    return mean._changed(method=method, paired=False, n=len(values)) if mean.df > 0 else mean


def _with_own_error(mean: Estimate, own: Sequence[Estimate]) -> Estimate:
    """The error of one fixed data set leaves no spread between seeds, and no seed reduces it.

    Nothing shows whether the seeds drew new rows: a shuffle or a subsample of old ones looks the
    same. So one run's error is kept. It is that of all their draws, scaled, so that it still pairs.
    """
    typical = math.sqrt(sum(each.se**2 for each in own) / len(own))
    together = sum(own[1:], own[0]) / len(own)
    if together.se < typical / len(own):  # the draws cancel, as antithetic ones do
        together = own[0]
    return (mean + (together - together.value) * (typical / together.se)).within(*together._range)
