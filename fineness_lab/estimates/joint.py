"""Several correlated estimates at once: the max-t correction, and their mean over seeds."""

from collections.abc import Sequence

import numpy as np

from fineness_lab.estimates.estimate import Estimate
from fineness_lab.estimates.intervals import normal_quantile, tail
from fineness_lab.estimates.terms import Influence, Opaque
from fineness_lab.estimates.units import Array, Units, align, runs_of

_DRAWS = 4000


def effective_tests(estimates: Sequence[Estimate], level: float = 0.95) -> float:
    """How many independent tests these estimates are worth: from 1 to their number.

    Pass it as `simultaneous=` to `ci` or `judge`, and the intervals hold together at `level`.
    Estimates that do not pair count in full, as under Bonferroni's rule.
    """
    from scipy.special import ndtri

    count = len(estimates)
    if count < 2:
        return 1.0
    correlation = correlation_of(estimates)
    sizes, axes = np.linalg.eigh(correlation)
    rng = np.random.default_rng(0)
    free = rng.normal(size=(_DRAWS, count)) @ (axes * np.sqrt(np.maximum(sizes, 0))) @ axes.T
    chosen, place = (
        rng.permutation(np.arange(max(_DRAWS, count)) % count)[:_DRAWS],
        rng.random(_DRAWS),
    )
    tests = float(count)
    # The chance that any interval misses is the sum of their chances, times the mean of one over
    # the number that miss, given that one does (Owen, Maximov and Chertkov 2019).
    for _ in range(3):
        k = normal_quantile(level, tests)
        shift = -ndtri(place * tail(k)) - free[np.arange(_DRAWS), chosen]
        misses = (np.abs(free + shift[:, None] * correlation[chosen]) > k).sum(axis=1)
        tests = max(1.0, count * float(np.mean(1 / np.maximum(misses, 1))))
    return tests


def correlation_of(estimates: Sequence[Estimate]) -> Array:
    """The correlation of the errors. Room for unseen events is each estimate's own."""
    count = len(estimates)
    pools: list[tuple[Units, list[tuple[int, Influence, Array | None, float]]]] = []
    shared: dict[object, Array] = {}
    for number, estimate in enumerate(estimates):
        se = estimate.se
        for term in estimate._terms if se > 0 else ():
            if isinstance(term, Opaque):
                if term.kind == "error":
                    shared.setdefault(term.token, np.zeros(count))[number] = term.size / se
                continue
            loading = np.sign(term.scale) * term.se / se
            for place, (units, members) in enumerate(pools):
                if aligned := align(units, term.units):
                    pools[place] = aligned[0], [*members, (number, term, aligned[1], loading)]
                    break
            else:
                pools.append((term.units, [(number, term, None, loading)]))
    correlation = sum((np.outer(x, x) for x in shared.values()), np.zeros((count, count)))
    for units, members in pools:
        codes = units.blocks[0] if units.blocked else units.group_codes
        if any(term.serial for _, term, _, _ in members):
            codes = runs_of(np.arange(units.n) if units.times is None else units.middle_dates)
        sums = np.zeros((count, units.n if codes is None else codes.max() + 1))
        for number, term, positions, loading in members:
            values = np.zeros(units.n)
            values[slice(term.units.n) if positions is None else positions] = term.per_unit
            totals = values if codes is None else np.bincount(codes, values)
            sums[number] += loading * totals / (np.linalg.norm(totals) or 1.0)
        correlation += sums @ sums.T
    np.fill_diagonal(correlation, 1.0)
    return correlation


def over_seeds(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of one quantity under several seeds, whose spread is an error of its own."""
    first, *others = estimates
    if all((e.value, e.se) == (first.value, first.se) for e in others):
        return first
    values = [e.value for e in estimates]
    if np.isnan(values).any():
        return next(e for e in estimates if np.isnan(e.value))
    mean = (sum(others, first) / len(values)).named(first.estimand)
    mean = mean.widened(error=float(np.std(values, ddof=1)) / len(values) ** 0.5, df=len(others))
    method = mean.method.replace("paired", f"the mean of {len(values)} seeds", 1)
    return mean._changed(method=method, paired=False)
