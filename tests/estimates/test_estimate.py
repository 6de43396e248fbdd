import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fineness_lab as fl
from fineness_lab import Estimate
from fineness_lab.estimates.intervals import t_quantile


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("se", [None, -1, math.nan, math.inf, "0.1"])
def test_an_error_bar_is_mandatory(se):
    with pytest.raises(fl.MissingErrorBar):
        Estimate(0.5, se)


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ([1.0], "at least 2"),
        ([1.0, math.nan, 2.0], "Draw 1 is nan"),
        (np.ma.masked_greater([1.0, 9.0, 2.0], 5), "Draw 1"),
        (["1", "2"], "real numbers"),
        ([[1, 2], [3, 4]], "one-dimensional"),
    ],
)
def test_bad_draws_are_named(draws, message):
    with pytest.raises(fl.InputError, match=message):
        Estimate.from_samples(draws)


@pytest.mark.parametrize("n", [3, 10, 5000])
def test_independent_draws_get_the_t_interval(rng, n):
    x = rng.normal(size=n)
    e = Estimate.from_samples(x)
    assert e.se == pytest.approx(stats.sem(x), rel=1e-12)
    assert e.ci(0.9) == pytest.approx(stats.t.interval(0.9, n - 1, x.mean(), stats.sem(x)))


@pytest.mark.parametrize(("k", "df"), [(2, 3), (2, 801), (4, 3300), (1, 1e6)])
def test_t_quantiles_match_scipy(k, df):
    assert t_quantile(k, df) == pytest.approx(stats.t.isf(stats.norm.sf(k), df), rel=1e-9)


@pytest.mark.parametrize(
    "name", ["Mavro", "Michelso", "NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4", "PiDigits"]
)
def test_nist_certified_values(shared_data, name):
    lines = (shared_data / "reference" / f"{name}.txt").read_text().splitlines()
    mean, sd = (
        float(next(line for line in lines[:60] if key in line).split(key)[1].split()[0])
        for key in ("ybar:", " s:")
    )
    draws = [float(line) for line in lines[60:] if line.strip()]
    plain, found = Estimate.from_samples(draws, serial=False), Estimate.from_samples(draws)
    assert plain.value == pytest.approx(mean, rel=1e-14)
    assert plain.se * math.sqrt(len(draws)) == pytest.approx(sd, rel=1e-7)
    assert ("serial" in found.method) == (name in ("Mavro", "Michelso"))
    assert (found.se > 1.5 * plain.se) == (name in ("Mavro", "Michelso"))


def test_equal_groups_match_the_error_of_their_means(rng):
    x = rng.normal(size=(8, 1)) + rng.normal(size=(8, 5))
    e = Estimate.from_samples(x.ravel(), groups=np.repeat(list("abcdefgh"), 5))
    assert e.se == pytest.approx(stats.sem(x.mean(axis=1)))
    assert e.df == pytest.approx(7)


def test_unequal_groups_get_the_jackknife(rng):
    groups = np.repeat(range(5), [2, 3, 5, 10, 30])
    x = rng.normal(size=50)
    left_out = np.array([x[groups != g].mean() for g in range(5)])
    e = Estimate.from_samples(x, groups=groups)
    assert e.se == pytest.approx(math.sqrt(4 / 5 * ((left_out - x.mean()) ** 2).sum()))
    assert e.df < 4


def test_a_rate_of_zero_has_an_exact_interval():
    e = Estimate.from_samples(np.zeros(60, bool))
    assert e.ci() == pytest.approx(tuple(stats.binomtest(0, 60).proportion_ci()))
    assert fl.judge(e, at_most=0.01).outcome == "INCONCLUSIVE"
    assert (1 - e).ci() == pytest.approx((1 - e.ci()[1], 1))


def test_a_rate_matches_clopper_pearson(rng):
    e = Estimate.from_samples(rng.permutation(np.arange(200) < 7), serial=False)
    assert e.ci() == pytest.approx(tuple(stats.binomtest(7, 200).proportion_ci()))


def test_constant_draws_decide_nothing():
    e = Estimate.from_samples([2.5] * 10)
    assert e.equivalent_to(2.5, margin=1).outcome == "INCONCLUSIVE"
    assert e.agrees_with(2.5).outcome == e.agrees_with(3).outcome == "INCONCLUSIVE"
    assert e.agrees_with(2.5, tol=0)
    assert e.agrees_with(3, tol=0.1).outcome == "FAIL"


def test_arithmetic_keeps_correlation(rng):
    x = rng.normal(5, 1, 400)
    y = x + rng.normal(0, 0.3, 400)
    a, b = (Estimate.from_samples(draws, serial=False) for draws in (x, y))
    covariance = np.cov(x, y) / 400
    for result, slopes in [
        (a + b, (1, 1)),
        (a - 2 * b, (1, -2)),
        (a * b, (b.value, a.value)),
        (a / b, (1 / b.value, -a.value / b.value**2)),
        (a**2, (2 * a.value, 0)),
        (np.float64(3) * a + 1, (3, 0)),
        (1 / b, (0, -1 / b.value**2)),
    ]:
        assert result.se == pytest.approx(math.sqrt(slopes @ covariance @ slopes))


@pytest.mark.parametrize(
    "a",
    [
        Estimate(1.5, 0.2),
        Estimate.from_samples([3.0, 1.0, 2.5]),
        Estimate.from_samples([1.0, 2.0, 4.0]),
        Estimate.from_samples([0, 1, 0, 0]),
    ],
)
def test_an_estimate_cancels_itself_exactly(a):
    for zero in (a - a, a + a - 2 * a, a - pickle.loads(pickle.dumps(a))):
        assert (zero.value, zero.se, zero.ci()) == (0, 0, (0, 0))


def test_a_divisor_that_may_be_zero_gives_no_interval():
    assert (Estimate(1, 0.1) / Estimate(0.1, 0.2)).ci() == (-math.inf, math.inf)


def test_series_pair_by_identity(rng):
    x = pd.Series(rng.normal(size=50), index=[f"row{i}" for i in range(50)])
    y = x + rng.normal(0, 0.01, 50)
    a = Estimate.from_samples(x, serial=False)
    for other in (y.sample(frac=1, random_state=0), y.sort_values()):
        difference = a - Estimate.from_samples(other, serial=False)
        assert difference.se == pytest.approx(stats.sem(x - y))
    assert not a.agrees_with(Estimate.from_samples(y.rename(index=str.upper))).paired


def test_a_subset_pairs_with_the_whole(rng):
    x = pd.Series(rng.normal(size=2000))
    whole, half = Estimate.from_samples(x), Estimate.from_samples(x[:1000])
    assert (whole - half).se == pytest.approx(math.sqrt(1 / 1000 - 1 / 2000), rel=0.06)


def test_a_supplied_error_is_kept_and_its_draws_give_the_correlation(rng):
    x = rng.normal(size=300)
    y = x + rng.normal(size=300)
    a, b = Estimate(x.mean(), 2.0, samples=x), Estimate(y.mean(), 3.0, samples=y)
    assert a.se == 2.0
    assert (a - b).se == pytest.approx(math.sqrt(13 - 12 * np.corrcoef(x, y)[0, 1]))


def test_later_changes_to_the_draws_do_not_reach_the_estimate(rng):
    x = rng.normal(size=30)
    a, b = Estimate.from_samples(x), Estimate.from_samples(x.copy())
    x[:] = 0
    assert (a - b).se == 0


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (Estimate(0.731368, 0.05166), "0.731 ± 0.052"),
        (Estimate(123456.7, 2345), "123500 ± 2300"),
        (Estimate(1.23456e-15, 1e-18), "1.2346e-15 ± 1.0e-18"),
        (Estimate(-0.0001, 0.0996), "0.00 ± 0.10"),
    ],
)
def test_digits_follow_the_error(estimate, text):
    assert str(estimate) == text


def test_a_format_spec_applies_to_both_numbers():
    assert f"{Estimate(1.234, 0.056):.2f}" == "1.23 ± 0.06"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 200), st.integers(-200, 200))
def test_intervals_scale_with_the_draws(seed, n, exponent):
    x, scale = np.random.default_rng(seed).lognormal(size=n), 10.0**exponent
    low, high = Estimate.from_samples(x).ci()
    assert low < x.mean() < high
    assert Estimate.from_samples(-scale * x).ci() == pytest.approx(
        (-scale * high, -scale * low), rel=1e-6, abs=0
    )


def test_an_estimate_needs_nothing_but_numpy():
    script = (
        "import sys, fineness_lab as fl; fl.Estimate.from_samples([1., 3., 2.]);"
        "print(sorted({'pandas', 'scipy', 'matplotlib', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
