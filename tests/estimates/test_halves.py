import math

import numpy as np
import pytest
from scipy import signal, stats

from fineness_lab.estimates import Estimate, Units, effective_tests

N = 1200
ROWS = np.arange(N)
FOLDS = np.array([ROWS % 5, 5 + ROWS // 240])
DESIGNS = {
    "rows": Units(N, "t"),
    "draws in order": Units(N, serial=None),
    "few groups": Units(N, "t", groups=ROWS // 100),
    "many groups": Units(N, "t", groups=ROWS // 4),
    "dates": Units(N, "t", times=ROWS // 4),
    "groups across dates": Units(N, "t", groups=ROWS % 100, times=ROWS // 4),
    "folds": Units(N, "t", folds=FOLDS),
}


def by_halves(x, units, function=np.mean):
    repeats = [lambda rows, row=row: function(row[rows]) for row in np.atleast_2d(x)]
    return Estimate.statistic_over(repeats, units)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_mean_by_halves_cancels_the_closed_form(design):
    units = DESIGNS[design]
    x = np.random.default_rng(0).normal(size=(2, N) if design == "folds" else N)
    ours, closed = by_halves(x, units), Estimate.mean_over(x, units)
    assert ours.se == pytest.approx(closed.se, rel=0.3)
    for difference in (ours - closed, closed - ours):
        assert difference.paired
        assert difference.se < 1e-3 * closed.se


@pytest.mark.parametrize("design", ["rows", "many groups", "dates", "groups across dates"])
def test_the_error_of_a_median_is_its_spread(design):
    units, rng, found = DESIGNS[design], np.random.default_rng(1), []
    for _ in range(120):
        x = rng.normal(size=N)
        if units.groups is not None:
            x += rng.normal(size=N)[units.groups]
        if units.times is not None:
            x += signal.lfilter([0.5], [1, -0.6], rng.normal(size=N))[units.times]
        found.append(by_halves(x, units, np.median))
    assert 0.8 < np.mean([e.se for e in found]) / np.std([e.value for e in found]) < 1.25


def test_a_slice_by_halves_pairs_with_the_whole():
    x, units = np.random.default_rng(2).normal(size=N), DESIGNS["many groups"]
    most = np.flatnonzero(ROWS % 10 > 0)
    part, whole = by_halves(x[most], units.take(most)), by_halves(x, units)
    closed = Estimate.mean_over(x[most], units.take(most)) - Estimate.mean_over(x, units)
    assert (part - whole).se == pytest.approx(closed.se, rel=0.3)


@pytest.mark.parametrize("function", [np.max, np.sum, lambda x: (x**2).sum(), len, lambda x: 1.0])
def test_what_halves_cannot_measure_has_no_interval(function):
    x = np.random.default_rng(3).normal(size=N)
    assert by_halves(x, DESIGNS["rows"], function).ci() == (-math.inf, math.inf)


@pytest.mark.parametrize("rho", [0, 0.5, 0.9, 1])
def test_max_t_matches_the_equicorrelated_normal_law(rho):
    common = Estimate(0, rho**0.5)
    estimates = [common + Estimate(0, (1 - rho) ** 0.5) for _ in range(20)]
    k = estimates[0].ci(simultaneous=effective_tests(estimates))[1]
    shared = stats.norm.ppf(np.arange(0.5, 20_000) / 20_000) * rho**0.5
    own = stats.norm(shared, max((1 - rho) ** 0.5, 1e-9))
    assert np.mean((own.cdf(k) - own.cdf(-k)) ** 20) == pytest.approx(0.95, abs=0.003)


@pytest.mark.parametrize("design", ["rows", "many groups", "dates"])
def test_max_t_reads_the_correlation_from_the_units(design):
    rng, units = np.random.default_rng(4), DESIGNS[design]
    x = 3 * rng.normal(size=N) + rng.normal(size=(20, N))
    expected = effective_tests([e + Estimate(0, 1) for e in [Estimate(0, 3)] * 20])
    estimates = [Estimate.mean_over(row, units) for row in x]
    assert effective_tests(estimates) == pytest.approx(expected, rel=0.2)
    assert effective_tests([e.unpaired() for e in estimates]) > 19
