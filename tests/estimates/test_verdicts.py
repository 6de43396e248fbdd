import numpy as np
import pytest
from scipy import signal, stats

import fineness_lab as fl
from fineness_lab import Estimate


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def covers(estimate, truth=0.0):
    low, high = estimate.ci()
    return low <= truth <= high


def test_there_is_no_absolute_epsilon():
    assert not Estimate(1e-15, 1e-18).agrees_with(9e-13)


def test_rounding_is_relative():
    assert Estimate((0.1 + 0.2) * 1e6, 0).agrees_with(0.3 * 1e6)
    assert Estimate(0.1, 0).agrees_with(np.float32(0.1))
    assert not Estimate(1.0, 0).agrees_with(1 + 1e-12)


def test_draws_whose_mean_is_not_the_value_are_not_compared(rng):
    x, y = rng.normal(0, 1, 500), rng.normal(0, 5, 500)
    verdict = Estimate(1.0, 0.03, samples=x).agrees_with(Estimate(5.0, 0.16, samples=y))
    assert not verdict
    assert not verdict.paired
    assert verdict.residual == -4


def test_sorted_samples_do_not_pair(rng):
    def sample():
        return Estimate.from_samples(np.sort(rng.normal(size=200)))

    rejected = np.mean([not sample().agrees_with(sample()) for _ in range(1500)])
    assert 0.03 < rejected < 0.065


@pytest.mark.parametrize("n", [3, 5, 10])
def test_few_draws_cover(rng, n):
    covered = np.mean([covers(Estimate.from_samples(x)) for x in rng.normal(size=(3000, n))])
    assert 0.938 < covered < 0.965


@pytest.mark.parametrize("rho", [0.5, 0.9])
def test_paired_serial_draws_cover(rng, rho):
    series = signal.lfilter([1], [1, -rho], rng.normal(size=(800, 2, 1200)))[..., 200:]
    differences = (Estimate.from_samples(x) - Estimate.from_samples(x + y) for x, y in series)
    assert 0.92 <= np.mean([covers(difference) for difference in differences]) < 0.98


def test_a_noisy_estimate_agrees_but_is_not_equivalent():
    noisy = Estimate(4, 1e6)
    verdict = noisy.agrees_with(-5000)
    assert verdict
    assert verdict.detectable == pytest.approx((2 + stats.norm.ppf(0.8)) * 1e6)
    assert "detectable=2.8e+06" in repr(verdict)
    assert noisy.equivalent_to(-5000, margin=100).outcome == "INCONCLUSIVE"


def test_the_unpaired_band_is_the_quadrature_sum():
    verdict = Estimate(0.0914, 0.0013).agrees_with(Estimate(0.09, 0.0011), tol="2se")
    assert repr(verdict).startswith("<Verdict PASS residual=+0.0014 z=0.82 tol=2 se paired=False")


def test_the_paired_z_is_the_paired_t(rng):
    x = rng.normal(size=11)
    y = x + rng.normal(0.1, 0.1, 11)
    verdict = Estimate.from_samples(x).agrees_with(Estimate.from_samples(y))
    assert verdict.paired
    assert verdict.z == pytest.approx(stats.ttest_rel(x, y).statistic)


def test_absolute_tolerances_ignore_the_error():
    assert Estimate(1.0, 1e-9).agrees_with(1.05, tol=0.1)
    verdict = Estimate(1.0, 10).agrees_with(1.2, tol=0.1)
    assert not verdict
    assert not verdict.measured_band


@pytest.mark.parametrize("tol", ["2", "se", -1, "2 sigma", None, True])
def test_a_bad_tolerance_is_refused(tol):
    with pytest.raises(fl.InputError, match="tol must be"):
        Estimate(1, 1).agrees_with(1, tol=tol)


@pytest.mark.parametrize(("value", "outcome"), [(0, "PASS"), (0.9, "INCONCLUSIVE"), (-2, "FAIL")])
def test_one_rule_gives_three_outcomes(value, outcome):
    assert Estimate(value, 0.1).equivalent_to(0, margin=1).outcome == outcome


def test_the_draws_needed_give_the_promised_power(rng):
    n = Estimate(0, 0.01, n=10_000).draws_needed(0.4)
    samples = rng.normal(0.4, 1, (2000, n))
    found = np.mean([not Estimate.from_samples(x, serial=False).agrees_with(0) for x in samples])
    assert found == pytest.approx(0.8, abs=0.035)


def test_the_units_needed_settle_a_decision():
    needed = fl.judge(Estimate(0.5, 1.0, n=1000), at_most=1).units_needed
    assert fl.judge(Estimate(0.5, (1000 / needed) ** 0.5, n=needed), at_most=1)
    assert not fl.judge(Estimate(0.5, (1250 / needed) ** 0.5, n=needed), at_most=1)
