import numpy as np
import pandas as pd
import pytest

from fineness_lab import Estimate, InputError
from fineness_lab.estimates import running

RNG = np.random.default_rng(0)
X = RNG.normal(size=600)
GROUPS = np.arange(600) // 20


@pytest.mark.parametrize(
    ("draws", "groups"),
    [(X, None), (X > 1.3, None), (X.cumsum(), None), (X, GROUPS), (pd.Series(X, GROUPS), None)],
    ids=["plain", "rate", "serial", "grouped", "labelled"],
)
def test_the_first_draws_give_what_a_shorter_run_would_have(draws, groups):
    found = Estimate.from_samples(draws, groups).first(150)
    expected = Estimate.from_samples(draws[:150], None if groups is None else groups[:150])
    assert (found.value, found.se, *found.ci()) == pytest.approx(
        (expected.value, expected.se, *expected.ci())
    )
    assert found.method == expected.method


def test_a_supplied_error_grows_as_the_root_and_the_draws_still_pair():
    short = Estimate(X.mean(), 0.5, samples=X).first(150)
    assert (short.value, short.se) == pytest.approx((X[:150].mean(), 1.0))
    assert (short - Estimate.from_samples(X[:150])).paired


@pytest.mark.parametrize(
    "e", [Estimate(1, 0.1, n=600), Estimate.from_samples(np.sort(X)), 2 * Estimate.from_samples(X)]
)
def test_only_draws_in_their_order_have_a_first_part(e):
    with pytest.raises(InputError, match="still in their order"):
        e.first(100)


@pytest.mark.parametrize("e", [Estimate(1, 0.1), Estimate.from_samples(X)])
def test_unpaired_errors_add_in_squares(e):
    assert (e - e).se == 0
    assert (e - e.unpaired()).se == pytest.approx(e.se * 2**0.5)
    assert e.unpaired().ci() == e.ci()


def test_the_running_band_is_the_verdicts_band_at_each_count():
    a, b = Estimate.from_samples(np.exp(X)), Estimate.from_samples(1.6 + X)
    for paired, course in running.running(a, b, 10, 600).items():
        for place, n in enumerate(course.counts):
            other = b.first(n) if paired else b.first(n).unpaired()
            verdict = a.first(n).agrees_with(other, "2.3se")
            assert course.residuals[place] == pytest.approx(verdict.residual)
            assert course.band(2.3)[:, place] == pytest.approx(verdict.band, rel=0.03)


@pytest.mark.parametrize("paired", [True, False])
def test_the_false_alarm_rate_is_what_a_simulation_shows(paired):
    rng, alarms, said = np.random.default_rng(1), [], []
    for _ in range(1500):
        shared = rng.normal(size=100)
        a, b = (Estimate.from_samples(shared + rng.normal(size=100), serial=False) for _ in "ab")
        verdict = a.agrees_with(b if paired else b.unpaired(), "1se")
        alarms.append(not verdict)
        said.append(running.false_alarm_rate(verdict, (a - b).se))
    assert np.mean(said) == pytest.approx(0.317 if paired else 0.157, abs=0.01)
    assert np.mean(alarms) == pytest.approx(np.mean(said), abs=0.035)
