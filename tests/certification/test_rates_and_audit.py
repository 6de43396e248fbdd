import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import fineness_lab as fl


def claiming(factor):
    return lambda rng: fl.Estimate(rng.normal(), se=factor)


def test_error_rates_match_the_normal_law():
    box = SimpleNamespace(shift=0.0)
    fl.check(name="c")(lambda rng: fl.Estimate(rng.normal(box.shift), 1).agrees_with(0, "2se"))
    fl.mutation("c", describe="shift")(lambda patch: patch.replace(box, "shift", 2.5))
    fl.mutation("c", describe="crash")(lambda patch: patch.replace(box, "shift", "x"))

    rates = fl.error_rates("c", seeds=500)

    low, high = rates.false_alarm.ci(0.999)
    assert low < 2 * stats.norm.sf(2) < high
    low, high = rates.kills["shift"].ci(0.999)
    assert low < stats.norm.sf(-0.5) < high
    assert rates.kills["crash"].ci() == pytest.approx(stats.binomtest(0, 500).proportion_ci())
    assert "500 of 500 runs crashed" in repr(rates)
    assert not fl.run_check("c", seed=rates.failing_seeds[0]).passed


def test_a_check_that_ignores_its_seed_gets_no_interval():
    def fixed():
        return fl.Estimate.from_samples(np.random.default_rng(1).normal(size=50)).agrees_with(0)

    assert math.isinf(fl.error_rates(fixed, seeds=20).false_alarm.ci()[1])


@pytest.mark.parametrize("factor", [0, 1e-9, 1 / math.sqrt(2), math.sqrt(2), 1e6])
def test_a_wrong_error_bar_is_dishonest(factor):
    audit = fl.audit_error_bar(claiming(factor))
    assert (bool(audit), audit.outcome) == (False, "FAIL")
    assert "DISHONEST" in audit._repr_html_()


@pytest.mark.parametrize(
    "estimator",
    [
        claiming(1),
        lambda rng: fl.Estimate.from_samples(rng.normal(size=4)),
        lambda rng: fl.Estimate.from_samples(rng.lognormal(size=30)),
        lambda: fl.Estimate(np.random.normal(0, 1e-200), 1e-200),
        lambda rng: fl.Estimate(0.1, 0),
    ],
)
def test_an_honest_error_bar_passes(estimator):
    assert all(fl.audit_error_bar(estimator, seed=seed) for seed in range(2))


def test_the_interval_of_the_ratio_covers():
    bounds = [fl.audit_error_bar(claiming(0.5), 60, seed).ratio.ci() for seed in range(100)]
    assert 88 <= sum(low < 2 < high for low, high in bounds) <= 99


def test_an_estimator_with_a_seed_of_its_own_cannot_be_judged():
    audit = fl.audit_error_bar(lambda rng: fl.Estimate(np.random.default_rng(0).normal(), 1))
    assert audit.outcome == "INCONCLUSIVE"
    assert "rng" in repr(audit)


def test_the_audit_kills_the_wrong_standard_error_that_the_value_check_misses(pi_project, module):
    checks = module("both", "from checks import *\nimport pi_estimator")

    def honest():
        return fl.audit_error_bar(lambda: checks.pi_estimator.estimate_pi(50))

    def fate(check):
        found = fl.mutants("pi_estimator", check).mutants
        (mutant,) = (m for m in found if m.source.startswith("se =") and m.change == "Div -> Mult")
        return mutant.status

    assert (fate("pi_is_right"), fate(honest)) == ("SURVIVED", "KILLED")
