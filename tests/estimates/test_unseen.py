"""What the draws have not shown: rare events, far tails, and the steps of a discrete law."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fineness_lab as fl
from fineness_lab import Estimate, Estimates

mean, quantile = Estimate.from_samples, Estimate.from_quantile
NONE = (-math.inf, math.inf)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def waits(rng, n):
    """An M/M/1 queue at load 0.8, where P(wait > w) = 0.8 exp(-w / 4)."""
    walk = np.cumsum(rng.exponential(0.8, n) - rng.exponential(1, n))
    return walk - np.minimum(np.minimum.accumulate(walk), 0)


def covered(estimates, truth):
    return np.mean([low <= truth <= high for low, high in (e.ci() for e in estimates)])


@pytest.mark.parametrize(
    ("make", "truth"),
    [
        (lambda w: mean(w > 20, serial=True), 0.8 * math.exp(-5)),
        (lambda w: mean(np.maximum(w - 20, 0), serial=True), 3.2 * math.exp(-5)),
        (lambda w: Estimate.from_chains((w > 20).reshape(4, -1)), 0.8 * math.exp(-5)),
        (lambda w: quantile(w, 0.99), 4 * math.log(80)),
    ],
)
def test_a_serial_event_needs_enough_bursts(rng, make, truth):
    assert all(make(waits(rng, 8000)).ci() == NONE for _ in range(10))
    low, high = make(waits(rng, 400_000)).ci(0.99)
    assert 0 < low < truth < high < 3 * truth


def test_serial_draws_with_no_event_decide_nothing():
    run = fl.run_until(lambda _, n: np.zeros(n, bool), at_most=0.01, serial=True, max_draws=3000)
    assert run.outcome == "INCONCLUSIVE"


def test_a_chance_pair_of_neighbours_is_no_burst():
    events = np.isin(np.arange(1000), [40, 170, 171, 300, 420, 560, 700, 810, 930])
    assert "serial" in mean(events).method
    assert fl.judge(mean(events), at_most=0.05)


@pytest.mark.parametrize("knocked_out", [0, 1, 3])
def test_a_paired_difference_is_a_rare_payoff(rng, knocked_out):
    x = 100 + rng.exponential(size=1000)
    y = np.where(x > np.sort(x)[-1 - knocked_out], 100, x)
    assert (mean(x) - mean(y)).ci() == pytest.approx(mean(x - y).ci())
    assert mean(x).equivalent_to(mean(y), margin=1e-4).outcome == "INCONCLUSIVE"
    assert (mean(x) - mean(y) + mean(y)).se == pytest.approx(mean(x).se)


def test_equal_draws_agree_exactly_but_are_not_shown_equivalent(rng):
    spot = rng.lognormal(4.6, 0.2, 5000)
    parity = mean(np.maximum(spot - 95, 0)) - mean(np.maximum(95 - spot, 0))
    assert parity.agrees_with(mean(spot) - 95)
    assert (parity - mean(spot - 95)).agrees_with(0)
    assert parity.agrees_with(mean(spot) - 95.001).outcome == "FAIL"
    for x in (spot, rng.pareto(1, 5000), np.zeros(50)):
        assert mean(x).agrees_with(mean(x))
    for make in (
        mean,
        lambda x: Estimate.from_statistic(np.std, x),
        lambda x: Estimate(x.mean(), 0.3, samples=x),
    ):
        a = make(spot)
        assert a.equivalent_to(a, margin=1e-9)
        assert a.equivalent_to(make(spot), margin=1e-9).outcome == "INCONCLUSIVE"


def test_a_payoff_that_never_paid_neither_agrees_nor_disagrees(rng):
    strikes = np.array([0.0, 6.0])
    curve = Estimates.from_samples(np.maximum(rng.normal(size=(500, 1)) - strikes, 0), strikes)
    truth = stats.norm.pdf(strikes) - strikes * stats.norm.sf(strikes)
    for verdict in (curve.agrees_with(truth, "4se"), curve[1].agrees_with(0)):
        assert (verdict.outcome, verdict.detectable) == ("INCONCLUSIVE", math.inf)


def test_a_heavy_tail_is_found_behind_a_statistic_or_a_pairing(rng):
    x, z = rng.pareto(1.1, 5000), 1000 * rng.normal(size=5000)
    frame = pd.DataFrame({"x": x, "count": pd.array(range(5000), "Int64"), "name": "a"})
    assert (mean(z + x) - mean(z)).ci() == NONE
    assert Estimate.from_statistic(np.mean, x).ci() == NONE
    assert Estimate.from_statistic(lambda rows: rows.x.mean(), frame).ci() == NONE
    for steady in (np.median, lambda x: np.log1p(x).mean()):
        assert np.ptp(Estimate.from_statistic(steady, x).ci()) < 0.2


def test_a_discrete_quantile_keeps_its_steps_in_arithmetic(rng):
    medians = [quantile(rng.poisson(3.68, 1000), 0.5) for _ in range(100)]
    assert covered((2 * q + mean(rng.normal(size=1000)) for q in medians), 8) >= 0.92
    assert covered((a - b for a, b in zip(medians[::2], medians[1::2], strict=True)), 0) >= 0.94


def test_a_rate_keeps_its_exact_interval_in_arithmetic():
    rate, exact = mean(np.zeros(1000, bool)), stats.binomtest(0, 1000).proportion_ci().high
    for found in (rate + rate, rate * Estimate(2, 1e-6), rate / Estimate(0.5, 1e-6)):
        assert pickle.loads(pickle.dumps(found)).ci() == pytest.approx((0, 2 * exact))
    assert (rate + Estimate(0, 0.002)).ci()[1] == pytest.approx(math.hypot(exact, 0.00392), 1e-4)


def test_a_curve_matches_labels(rng):
    curve = Estimates.from_samples(pd.DataFrame(rng.normal([1, 5], 1, (500, 2)), columns=[*"ab"]))
    right = pd.Series({"b": 5, "a": 1})
    assert all(curve.agrees_with(x, "4se") for x in (right, right.to_dict(), pd.Series([1, 5])))
    assert not curve.agrees_with(pd.Series({"b": 1, "a": 5}), "4se")
    assert (right - curve).value == pytest.approx([0, 0], abs=0.2)
    with pytest.raises(fl.InputError, match="labels"):
        curve - pd.Series({"a": 1, "c": 5})


def test_run_until_follows_the_names_of_columns():
    def run(*orders):
        names = iter(orders)

        def draw(rng, n):
            return pd.DataFrame({x: rng.normal(ord(x), 1, n) for x in next(names)})

        return fl.run_until(draw, half_width=1e-3, max_draws=1250).curve

    assert run("ab", "ba").agrees_with({"b": 98, "a": 97}, tol=0.1)
    with pytest.raises(fl.InputError, match="columns"):
        run("ab", "ac")


def test_displays_say_what_is_so(rng):
    unmixed = Estimate.from_chains(rng.normal(size=(2, 100)) + np.array([[0], [5]]))
    (ax,) = unmixed.plot().axes
    assert ax.get_title("left").startswith("No interval: the chains have not mixed")
    assert "residual=-0.001 " in repr(Estimate(1, 100).agrees_with(1.001, tol=0.01))


def test_equal_draws_do_not_rule_out_an_event_that_was_not_drawn(rng):
    x = rng.exponential(size=1000)
    knocked_out, lost = mean(np.where(x < 10, x, 0)), 11 * math.exp(-10)
    assert lost < knocked_out.agrees_with(mean(x)).detectable < 0.05
    assert (mean(x) - knocked_out).agrees_with(lost).outcome == "INCONCLUSIVE"


def test_dates_give_the_order_of_a_series(rng):
    dates = pd.date_range("2020", periods=3000, tz="UTC")
    x, y = (pd.Series(waits(rng, 3000), dates) for _ in range(2))
    for moved in (x.sample(frac=1, random_state=0), x.sort_values()):
        assert mean(moved).se == pytest.approx(mean(x).se)
        assert (mean(moved[:2500]) - mean(y)).se > 3 * (x - y).sem()
    daily = pd.Series(rng.normal(size=3000), dates)
    assert mean(pd.concat([daily] * 9)).se == pytest.approx(daily.sem(), rel=0.1)


def test_a_sum_keeps_the_order_in_which_draws_are_serial(rng):
    x, y = pd.Series(waits(rng, 3000)), pd.Series(rng.normal(size=3000))
    difference = mean(y.sample(frac=1, random_state=0)) - mean(x)
    assert difference.se == pytest.approx(mean(y - x, serial=True).se)
    assert "by position" not in difference.method


def test_chains_must_be_independent_of_each_other(rng):
    steps = rng.normal(size=(32, 501))
    walkers = steps[:, 1:] + steps[:, :-1]
    assert Estimate.from_chains(walkers).ci() != NONE
    for wrong in (walkers.T, walkers[[0, 0, 0, 0]]):
        assert "move together" in Estimate.from_chains(wrong).method


def test_run_until_refuses_the_same_draws_again():
    with pytest.raises(fl.InputError, match="same draws"):
        fl.run_until(lambda _, n: np.random.default_rng(0).random(n) < 0.5, half_width=0.01)


def test_python_functions_of_an_estimate():
    a = Estimate(-0.1, 0.1)
    low, high = a.ci()
    assert abs(a).ci() == pytest.approx((0, -low))
    assert (2**a).ci() == pytest.approx((2**low, 2**high))
    assert (round(a, 1), round(a)) == (-0.1, 0)
    with pytest.raises(TypeError, match="judge"):
        max(a, a)
    with pytest.raises(fl.InputError, match="positive"):
        (-2) ** a


def test_a_curve_takes_masks_labels_and_functions_of_one_place(rng):
    draws = pd.DataFrame({k: rng.normal(math.exp(k), 1, 500) for k in (3, 1, 2)})
    curve = Estimates.from_samples(draws, at=[1, 2, 3])
    assert curve.agrees_with(math.exp, "4se")
    assert (1 / -(curve[curve.at > 1] ** 2)).agrees_with(lambda k: -np.exp(-2 * k), "4se")
    assert Estimates({"b": curve[1], "a": curve[0]}).at.tolist() == ["b", "a"]


@pytest.mark.parametrize("function", [abs, lambda e: e**2, lambda e: e * e, lambda e: e.exp() - 1])
def test_what_noise_lifts_is_covered_in_a_sum(rng, function):
    sums = (sum(function(Estimate(x, 0.5)) for x in rng.normal(0, 0.5, 40)) for _ in range(30))
    assert covered(sums, 0) >= 0.9


def test_the_best_of_many_is_not_shown_to_beat_zero(rng):
    found = (
        Estimate.from_statistic(lambda x: x.mean(0).max(), rng.normal(size=(300, 20)))
        for _ in range(40)
    )
    assert covered(found, 0) >= 0.9


def test_sorted_arrays_are_no_pairs_and_zero_is_no_divisor(rng):
    x, y = np.sort(rng.normal(size=(2, 200)))
    assert Estimate.from_statistic(lambda a, b: (a - b).mean(), x, y).ci() == NONE
    with pytest.raises(fl.InputError, match="divide"):
        mean(x) / mean(x > 9)


@pytest.mark.parametrize("noise", [0.01, 0.05])
def test_a_difference_of_close_quantiles_is_covered(rng, noise):
    old = rng.normal(size=(100, 1000))
    new = old + rng.normal(0, noise, old.shape)
    truth = stats.norm.ppf(0.99) * (math.hypot(1, noise) - 1)
    found = (quantile(y, 0.99) - quantile(x, 0.99) for x, y in zip(old, new, strict=True))
    assert covered(found, truth) >= 0.93


def test_a_rate_keeps_its_long_side_through_any_function():
    rate = mean(np.zeros(300, bool))
    assert rate.apply(0, 100).ci()[1] == pytest.approx(100 * rate.ci()[1])


def test_an_unbounded_band_gives_no_verdict():
    assert (Estimate(0.038, 0.022) ** -1).agrees_with(5).outcome == "INCONCLUSIVE"
    assert (Estimate(1, 0.1) / Estimate(0.07, 0.03)).agrees_with(
        70, "4se"
    ).outcome == "INCONCLUSIVE"


def test_chains_with_a_slow_part_under_noise_are_covered(rng):
    from scipy.signal import lfilter

    slow = lfilter([0.028], [1, -0.99], rng.normal(size=(60, 4, 2500)))[..., 500:]
    assert covered(map(Estimate.from_chains, slow + rng.normal(size=slow.shape)), 0) >= 0.88
