"""Room for the jumps of a coarse model, such as a shallow tree, when it is trained anew.

On another sample it may cut elsewhere. Its fitted loss then hardly moves, but its decisions and its
ranking jump, and where all the folds chose one cut nothing in them shows it.
"""

import math
from functools import partial

import numpy as np

from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.intervals import Bounds
from fineness_lab.estimates.terms import Influence
from fineness_lab.estimates.units import Array, codes_of
from fineness_lab.metrics.scored import Scored

_ROWS_SEEN = 200


def allowing_for_jumps(found: Estimate, scored: Scored) -> Estimate:
    folds, term = scored.units.folds, found._terms[0] if found._terms else None
    if folds is None or scored.gives not in ("probabilities", "scores"):
        return found
    if not (isinstance(term, Influence) and term.se and found.df):
        return found
    rows = np.flatnonzero(folds[0] == folds[0, 0])[:_ROWS_SEEN]
    score = scored.predicted[..., -1]
    cuts = len(np.unique(score[0, rows])) - 1
    if not 0 < cuts < len(rows) / 4:
        return found
    units = jump_units(term.units)
    jumps = Estimate.from_influence(0.0, term.scale * term.values, units)
    # The variance is at least this many times that over the rows, as real tables showed. A jump
    # keeps its size as the rows grow, while the folds come to agree.
    least = min(1.9 + units.n / 1600, 3.2) + 10 * _wandering(score, folds)
    least /= math.sqrt(cuts)
    lacking = least * jumps.se**2 - term.se**2
    if lacking <= 0 or not jumps.se:
        return found
    return with_jumps(found, jumps * (math.sqrt(lacking) / jumps.se))


def with_jumps(found: Estimate, jumps: Estimate) -> Estimate:
    wider = (found + jumps).within(*found._range)
    return wider.with_interval(partial(_stretched, found, wider.se / found.se), found.method)


def jump_units(units: Units) -> Units:
    """On units of their own, jumps cancel only against those of a model that is coarse alike."""
    return units.replace(source=(units.source, "jumps"), folds=None)


def _wandering(score: Array, folds: Array) -> float:
    """How far the fits differ, beyond chance, in the share of rows that they score highly."""
    shares, sizes = [], []
    for values, fits in zip(score, map(codes_of, folds), strict=True):
        sizes += list(size := np.bincount(fits))
        shares += list(np.bincount(fits, values > (np.bincount(fits, values) / size)[fits]) / size)
    share, spread = np.mean(shares), np.var(shares) * len(shares) / max(len(shares) - 1, 1)
    return math.sqrt(max(spread - share * (1 - share) / np.mean(sizes), 0.0))


def _stretched(found: Estimate, factor: float, k: float) -> Bounds:
    return found.bounds(k * factor)
