"""What a comparison of two estimates would have said with fewer draws, or without pairing."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fineness_lab.estimates.estimate import Estimate, as_estimate
from fineness_lab.estimates.intervals import anytime_quantile, tail
from fineness_lab.estimates.terms import Influence
from fineness_lab.estimates.units import Array
from fineness_lab.estimates.verdicts import Verdict, band_of, standard_errors

BAND_WIDTHS = np.arange(0.5, 6.1, 0.25)
_FEWEST_DRAWS = 10
_COUNTS_A_DECADE = 24


def _ordered_draws(e: Estimate | float) -> Influence | None:
    return e._in_order if isinstance(e, Estimate) else None


def count_of_draws(e: Estimate | float) -> int:
    """0 unless this is a mean that kept its draws in their order."""
    return 0 if (term := _ordered_draws(e)) is None else term.units.n


def fewest_draws(e: Estimate | float) -> int:
    """Where a running estimate starts: after a few draws, and with two groups among them."""
    term = _ordered_draws(e)
    if term is None or (groups := term.units.groups) is None:
        return min(_FEWEST_DRAWS, count_of_draws(e))
    return max(min(_FEWEST_DRAWS, term.units.n), int(np.argmax(groups != groups[0])) + 1)


def cut(e: Estimate | float, n: int) -> Estimate | float:
    """`e` from its first `n` draws, if it has more."""
    return e.first(n) if isinstance(e, Estimate) and count_of_draws(e) > n else e


def false_alarm_rate(verdict: Verdict, true_se: float | None = None) -> float:
    """How often two estimates of one value would fall outside this verdict's band of k errors.

    `true_se` is the difference's real error, where the verdict has ignored a pairing. For an
    anytime band, this bounds the chance that they ever do.
    """
    k = standard_errors(verdict.tol)
    se = verdict.se_diff if true_se is None else true_se
    if not se:
        return 0.0
    return 2 * tail((float(verdict.tol) if k is None else k * verdict.se_diff) / se)


@dataclass(frozen=True, eq=False)
class Running:
    """The difference after each of `counts` draws. `edges` is (counts, BAND_WIDTHS, 2)."""

    counts: Array
    residuals: Array
    edges: Array

    def band(self, k: float) -> Array:
        """(low, high) at each count. Edges are all but linear in k, so they are interpolated."""
        step = min(int(np.searchsorted(BAND_WIDTHS, k, "right")), len(BAND_WIDTHS) - 1)
        share = (k - BAND_WIDTHS[step - 1]) / (BAND_WIDTHS[step] - BAND_WIDTHS[step - 1])
        return ((1 - share) * self.edges[:, step - 1] + share * self.edges[:, step]).T


def running(
    a: Estimate, b: Estimate | float, start: int, end: int, anytime: bool = False
) -> dict[bool, Running]:
    """The course of `a - b` from `start` to `end` draws: paired if it can be, and unpaired."""
    points = 2 + round(_COUNTS_A_DECADE * math.log10(end / start))
    counts = np.unique(np.geomspace(start, end, points).round().astype(int))
    residuals = np.empty(len(counts))
    edges = np.empty((2, len(counts), len(BAND_WIDTHS), 2))
    for place, n in enumerate(counts.tolist()):
        ours, theirs = (as_estimate(cut(side, n)) for side in (a, b))
        residuals[place] = ours.value - theirs.value
        widths = [anytime_quantile(k, n) if anytime else k for k in BAND_WIDTHS.tolist()]
        for paired, other in enumerate((theirs.unpaired(), theirs)):
            difference = ours - other
            edges[paired, place] = [band_of(difference, k) for k in widths]
    return {paired: Running(counts, residuals, edges[int(paired)]) for paired in (False, True)}
