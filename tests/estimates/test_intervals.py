"""Inputs on which an interval once looked right and was not."""

import math

import numpy as np
import pytest
from scipy.special import expit

import fineness_lab as fl
from fineness_lab import Estimate
from fineness_lab.estimates import Units
from fineness_lab.metrics.builtin import score
from fineness_lab.metrics.scored import Scored

Z = 1.959964


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("draws", [np.zeros(1000), np.zeros(1000, int), np.eye(1000)[7] * 3])
def test_a_payoff_that_has_hardly_paid_has_no_interval(draws):
    assert Estimate.from_samples(draws).ci() == (-math.inf, math.inf)
    assert fl.judge(Estimate.from_samples(draws > 5), at_most=0.01)


@pytest.mark.parametrize(
    ("found", "value", "interval"),
    [
        (Estimate(0, 1) ** 2, 0, (0, Z**2)),
        (Estimate(0, 1) ** 3, 0, (-(Z**3), Z**3)),
        (Estimate(-0.01, 0.1) ** 0.5, 0, (0, math.sqrt(0.1 * Z - 0.01))),
        (Estimate(1, 0.4).log(), 0, (math.log(1 - 0.4 * Z), math.log(1 + 0.4 * Z))),
        (2 / Estimate(-1, 0.4), -2, (2 / (0.4 * Z - 1), 2 / (-0.4 * Z - 1))),
    ],
)
def test_an_interval_goes_through_a_function(found, value, interval):
    assert (found.value, *found.ci()) == pytest.approx((value, *interval), rel=1e-5)
    assert 1 < max(abs(end - value) for end in interval) / found.se < 10


def test_a_flat_point_is_never_exact():
    a = Estimate(0, 1)
    for found in (a**2, a * a, a * Estimate(0, 1), a.apply(1.0, 0.0), a**2 - Estimate(0, 1) ** 2):
        assert not fl.judge(found, at_least=-1.5, at_most=1.5)


@pytest.mark.parametrize("call", [lambda e: e**0.5, Estimate.log])
def test_a_value_far_outside_the_domain_is_refused(call):
    with pytest.raises(fl.InputError, match="no finite value"):
        call(Estimate(-1, 0.1))


def test_samples_pair_by_position_only_if_they_share_more_than_an_order(rng):
    x, y = np.sort(rng.normal(size=(2, 300))) + rng.normal(size=(2, 300))
    for serial in (None, False):
        a, b, c = (Estimate.from_samples(v, serial=serial) for v in (x, y, x + y / 10))
        assert not (a - b).paired
        assert "paired by position" in a.agrees_with(c)._repr_html_()


def test_dates_never_shrink_the_error_that_groups_show(rng):
    for _ in range(100):
        groups = np.arange(120) // 10
        x = rng.normal(size=12)[groups] + rng.normal(size=120) / 3
        grouped, dated = (
            Estimate.mean_over(x, Units(120, groups=groups, times=times))
            for times in (None, np.arange(120))
        )
        assert dated.se >= grouped.se
        assert np.ptp(dated.bounds(2)) >= np.ptp(grouped.bounds(2)) * (1 - 1e-6)


@pytest.mark.parametrize("repeats", [1, 2])
def test_the_error_has_no_cliff_as_the_folds_drift_apart(rng, repeats):
    folds = np.array([rng.permutation(500) % 5 + 5 * r for r in range(repeats)])
    x, drift = rng.normal(size=500) + rng.normal(size=folds.shape) / 3, rng.normal(size=10)[folds]
    units = Units(500, folds=folds)
    errors = [Estimate.mean_over(x + size * drift, units).se for size in np.linspace(0, 0.6, 600)]
    assert errors[-1] > 2 * errors[0]
    assert np.abs(np.diff(np.log(errors))).max() < 0.025


def two_models(rng, n, change, folds=None):
    logit, units = 1.5 * rng.normal(size=n), Units(n, "rows", folds=folds)
    y = rng.random(n) < expit(logit)
    return [Scored.binary(y, expit(x), units) for x in (logit, change(logit))]


def test_a_difference_stays_inside_its_range(rng):
    for _ in range(20):
        a, b = (
            score(s, "auc") for s in two_models(rng, 8, rng.permutation, np.arange(8)[None] % 3)
        )
        low, high = (a - b).ci(simultaneous=20)
        assert math.isinf(high - low) or -1 <= low < high <= 1


def test_a_constant_model_has_an_auc_of_exactly_a_half(rng):
    e = score(two_models(rng, 300, np.zeros_like)[1], "auc")
    assert (e.se, e.ci()) == (0, (0.5, 0.5))


def test_a_stump_gets_room_for_the_cuts_that_no_fold_chose(rng):
    folds = np.arange(2000)[None] % 5
    fine, stump = two_models(rng, 2000, np.sign, folds)
    ours, theirs = score(stump, "accuracy"), score(fine, "accuracy")
    assert ours.value == theirs.value
    assert ours.se > 1.2 * theirs.se
    assert (ours - score(stump, "accuracy")).se < 0.1 * ours.se


@pytest.mark.parametrize("reference", [Estimate(0, 0.06), Estimate(0, 0.06, n=200)])
def test_no_number_of_draws_makes_up_for_a_vague_reference(reference):
    decision = Estimate(0.01, 0.03, n=1000).equivalent_to(reference, margin=0.1)
    assert (decision.outcome, decision.units_needed) == ("INCONCLUSIVE", None)
    assert "would not settle it" in decision._repr_html_()


def test_the_units_needed_allow_for_the_references_error():
    def decision(n):
        return Estimate(0, 2 / math.sqrt(n), n=n).equivalent_to(Estimate(0, 0.04), margin=0.1)

    needed = decision(1000).units_needed
    assert decision(needed)
    assert not decision(int(0.8 * needed))


@pytest.mark.parametrize(
    ("n", "change", "least", "most"),
    [
        (1000, lambda x: x, 40, 40),
        (3000, lambda x: x + np.random.default_rng(1).normal(0, 0.1, len(x)), 30, 40),
        (3000, lambda x: 1.17 * x, 0, 2),  # The true rise is 0.024.
    ],
)
def test_a_rise_in_calibration_error_passes_only_if_it_is_small(rng, n, change, least, most):
    pairs = ([score(s, "ece") for s in two_models(rng, n, change)] for _ in range(40))
    assert least <= sum(bool(fl.judge(new - old, at_most=0.02)) for old, new in pairs) <= most
