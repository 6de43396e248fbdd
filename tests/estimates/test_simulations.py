"""Weights, quantiles, chains, any statistic, curves, and stopping."""

import math
import pickle
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import fineness_lab as fl
from fineness_lab import Estimate, Estimates

NONE = (-math.inf, math.inf)
X = np.random.default_rng(0).normal(size=4000)
CHAINS = signal.lfilter([0.6], [1, -0.8], np.random.default_rng(0).normal(size=(4, 2000)))[:, 1000:]
KINDS = {
    "mean": Estimate.from_samples(X),
    "weighted": Estimate.from_samples(X, weights=np.exp(X / 4)),
    "quantile": Estimate.from_quantile(X, 0.6),
    "chains": Estimate.from_chains(X.reshape(4, -1)),
    "statistic": Estimate.from_statistic(np.median, X),
    "point": Estimates.from_samples(np.c_[X, X + X**2 / 9])[1],
}


def assert_no_pass(e, why):
    assert e.ci() == NONE
    assert why in e.method
    assert why in repr(e)
    assert why in (e - Estimate(0, 1))._repr_html_()
    assert fl.judge(e, at_most=1e9).outcome == "INCONCLUSIVE"
    for tol in ("2se", 1.0):
        verdict = e.agrees_with(e.value, tol)
        assert (bool(verdict), verdict.outcome) == (False, "INCONCLUSIVE")


@pytest.mark.parametrize("a", KINDS)
def test_any_two_kinds_pair_and_subtract(a):
    ours = KINDS[a]
    assert (ours - pickle.loads(pickle.dumps(ours))).se == 0
    for theirs in KINDS.values():
        difference = ours - theirs
        assert difference.paired
        assert difference.se < 0.7 * math.hypot(ours.se, theirs.se)


def test_weights_give_the_self_normalised_mean_and_its_error():
    w = np.exp(X / 4)
    e, mean = Estimate.from_samples(X, weights=7e200 * w), np.average(X, weights=w)
    assert e.value == pytest.approx(mean)
    assert e.se == pytest.approx(np.linalg.norm(w * (X - mean)) / w.sum(), rel=1e-3)
    assert e.effective_n == pytest.approx(w.sum() ** 2 / (w @ w))


def test_weights_follow_the_index_of_a_series():
    x, w = pd.Series(X), pd.Series(np.exp(X / 4))
    assert Estimate.from_samples(x, weights=w[::-1]).value == KINDS["weighted"].value


def test_collapsed_weights_give_no_pass():
    assert_no_pass(Estimate.from_samples(X, weights=np.exp(4 * X)), "weights have collapsed")


def test_a_tail_without_a_variance_gives_no_pass():
    draws = np.random.default_rng(1).standard_cauchy(5000)
    assert_no_pass(Estimate.from_samples(draws), "tail is too heavy")


def test_a_few_spikes_are_no_heavy_tail():
    draws = X / 100 + (np.arange(4000) % 400 == 0)
    assert math.isfinite(Estimate.from_samples(draws).ci()[1])


@pytest.mark.parametrize(("n", "q"), [(30, 0.5), (500, 0.99), (4000, 0.05)])
def test_a_quantile_has_the_exact_interval_of_order_statistics(n, q):
    e = Estimate.from_quantile(X[:n], q, serial=False)
    assert e.value == pytest.approx(np.quantile(X[:n], q))
    assert e.ci() == tuple(stats.quantile_test(X[:n], p=q).confidence_interval())


def test_the_error_of_a_quantile_is_that_of_theory():
    density = stats.norm.pdf(stats.norm.ppf(0.6))
    assert KINDS["quantile"].se == pytest.approx(math.sqrt(0.24 / 4000) / density, rel=0.2)


def test_a_quantile_beyond_the_draws_has_no_interval():
    assert Estimate.from_quantile(X[:100], 0.999).ci() == NONE


@pytest.mark.parametrize(
    ("draws", "r_hat", "se"),
    [
        (CHAINS, 1.0077703049, 0.05485353),
        (np.exp(CHAINS), 1.0077703049, 0.10839346),
        (CHAINS + 0.3 * np.arange(4)[:, None], 1.0661126060, 0.14116623),
        (CHAINS * np.arange(1, 5)[:, None], 1.1748244541, 0.15303621),
    ],
)
def test_chains_agree_with_arviz(draws, r_hat, se):
    """The values are those of arviz-stats 0.8.0, from `rhat` and `mcse`."""
    e = Estimate.from_chains(draws)
    assert e.r_hat == pytest.approx(r_hat, abs=1e-4)
    assert e.se == pytest.approx(se, rel=0.05)
    if r_hat > 1.05:
        assert_no_pass(e, "have not mixed")


def test_chains_that_stand_still_have_no_interval():
    for draws in (np.ones((4, 50)), np.repeat([[0.0], [1.0]], 50, axis=1), np.zeros((2, 50), bool)):
        assert Estimate.from_chains(draws).ci() == NONE


def test_a_statistic_gets_aligned_rows_of_series_and_frames():
    frame = pd.DataFrame({"x": X, "w": np.exp(X / 4)}, index=np.arange(4000)[::-1])
    whole = Estimate.from_statistic(lambda f: (f.x * f.w).sum() / f.w.sum(), frame)
    apart = Estimate.from_statistic(lambda x, w: np.average(x, weights=w), frame.x, frame.w[::-1])
    assert (whole.value, whole.se) == pytest.approx((apart.value, apart.se))
    assert whole.se == pytest.approx(KINDS["weighted"].se, rel=0.25)


def test_a_statistic_of_sorted_draws_has_the_error_of_shuffled_ones():
    e = Estimate.from_statistic(np.median, np.sort(X))
    assert e.se == pytest.approx(math.sqrt(math.pi / 2 / 4000), rel=0.35)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Estimate.from_samples([1, 2, 3], weights=[1, -1, 1]), "Weight 1 is -1"),
        (lambda: Estimate.from_samples([1, 2, 3], weights=[1, math.nan, 1]), "Weight 1 is nan"),
        (lambda: Estimate.from_samples([1, math.nan, 3], weights=[1, 0, 1]), "Draw 1 is nan"),
        (lambda: Estimate.from_samples([1, 2, 3], weights=[1, 1]), "each of 3 draws"),
        (lambda: Estimate.from_samples([1, 2, 3], weights=[0, 0, 0]), "Every weight is 0"),
        (lambda: Estimate.from_quantile([1, math.nan, 3], 0.5), "Draw 1 is nan"),
        (lambda: Estimate.from_quantile(X, 99), "between 0 and 1"),
        (lambda: Estimate.from_chains(X), "one row for each chain"),
        (lambda: Estimate.from_chains(CHAINS.T), "one row for each chain"),
        (lambda: Estimate.from_chains([[1, 2], [3]]), "real numbers"),
        (lambda: Estimate.from_chains(np.where(CHAINS > 2, np.nan, 0)), r"Draw \(0, \d+\) is nan"),
        (lambda: Estimate.from_statistic(np.mean, X, X[1:]), "same length"),
        (lambda: Estimate.from_statistic(np.mean, [1, 2, math.nan, 4]), "row 2 is nan"),
        (lambda: Estimate.from_statistic(np.sort, X), "one number"),
        (lambda: Estimate.from_statistic(lambda x: math.nan, X), "no finite number"),
        (lambda: Estimate.from_statistic(X, np.mean), "must be a function"),
        (lambda: Estimates.from_samples(X), "one column a point"),
        (lambda: Estimates.from_samples(CHAINS.T, at=[1, 2]), "each of 4 points"),
        (lambda: Estimates.from_samples(CHAINS.T).agrees_with([0, 0]), "each of the 4 points"),
        (lambda: Estimates.from_samples(CHAINS.T).agrees_with([0, 0, math.nan, 0]), "finite"),
        (lambda: Estimate(1, 0.1).ci(anytime=True), "number of draws"),
        (lambda: fl.run_until(lambda rng, n: X[:n]), "at_most or half_width"),
        (lambda: fl.run_until(lambda rng, n: X[:5], at_most=1), r"must give shape \(1000,\)"),
        (lambda: fl.run_until(lambda rng, n: np.full(n, np.nan), at_most=1), "Draw 0 is nan"),
    ],
)
def test_bad_input_gets_a_clear_error(call, message):
    with pytest.raises(fl.InputError, match=message):
        call()


def test_a_band_of_independent_points_is_sidaks_and_of_equal_points_that_of_one():
    apart = Estimates([Estimate(0, 1) for _ in range(10)])
    assert apart.ci()[1] == pytest.approx(stats.norm.isf((1 - 0.95**0.1) / 2), abs=0.01)
    alike = Estimates.from_samples(np.c_[X, X, -X])
    assert alike.ci()[1][0] == pytest.approx(alike[0].ci()[1])


def test_a_curve_fails_at_its_worst_point():
    frame = pd.DataFrame(X.reshape(-1, 4), columns=["a", "$b", "<c>", "d"])
    curve = Estimates.from_samples(frame)
    assert curve.agrees_with(0)
    verdict = curve.agrees_with([0, 0, 0.3, 0])
    assert (verdict.outcome, verdict.at[verdict.worst]) == ("FAIL", "<c>")
    assert [bool(point) for point in verdict.points] == [True, True, False, True]
    assert curve.frame()["value"].tolist() == pytest.approx(frame.mean().tolist())
    for shown in (curve, verdict):
        assert "&lt;c&gt;" in shown._repr_html_()
        shown.plot().canvas.draw()


def test_curves_on_common_draws_subtract_point_by_point():
    draws = X.reshape(-1, 4)
    a, b = (Estimates.from_samples(x, at=[1, 2, 3, 4]) for x in (draws, 1.01 * draws + 0.01))
    assert (b - a).se == pytest.approx(a.se / 100)
    assert not b.agrees_with(a)
    with pytest.raises(fl.InputError, match="same points"):
        a[:2] - b[2:]


def test_a_check_may_return_the_verdict_on_a_curve():
    registry, simulation = fl.Registry(), SimpleNamespace(mean=lambda: 0)

    @fl.check(against="zero", registry=registry)
    def curve_is_flat(rng):
        draws = simulation.mean() + rng.normal(size=(2000, 3))
        return Estimates.from_samples(draws).agrees_with(0, "4se")

    @fl.mutation(curve_is_flat, describe="one point is off", registry=registry)
    def bump(patch):
        patch.replace(simulation, "mean", lambda: np.array([0, 0.3, 0]))

    (result,) = fl.run_all(registry=registry, seed=0)
    assert result.passed
    assert result.certifying


def test_the_explorers_show_the_band_of_a_curve_and_of_every_look():
    curve, reference = Estimates.from_samples(X.reshape(-1, 4)), [0, 0, 0.07, 0]
    explorer = fl.explore(curve, reference)
    assert not explorer.result
    assert explorer.set(band=4.5).result
    assert eval(explorer.code).band == explorer.result.band
    e = KINDS["mean"]
    explorer = fl.explore(e, 0.0, draws=1000)
    plain = explorer.view.picture, explorer.result.band[1]
    assert explorer.set(anytime=True).view.picture != plain[0]
    assert explorer.result.band[1] == pytest.approx(1.55 * plain[1], rel=0.02)
    assert eval(explorer.code).band == explorer.result.band


def test_an_anytime_interval_is_the_normal_mixture_boundary():
    """Where the likelihood ratio, mixed over a normal prior on the mean, reaches 1 / 0.05."""
    n, prior = 400, (-2 * math.log(0.05) + math.log(1 - 2 * math.log(0.05))) / 1000
    k = stats.norm.isf(stats.t.sf(Estimate(0, 1, n=n).ci(anytime=True)[1], n - 1))
    ratio = stats.norm.pdf(k, scale=math.sqrt(1 + n * prior)) / stats.norm.pdf(k)
    assert ratio == pytest.approx(20)


@pytest.mark.parametrize(("mean", "outcome"), [(0.95, "PASS"), (1.05, "FAIL"), (1, "INCONCLUSIVE")])
def test_a_run_stops_once_its_limit_is_settled(mean, outcome):
    run = fl.run_until(lambda rng, n: rng.normal(mean, 1, n), at_most=1, max_draws=50_000)
    assert run.outcome == outcome
    assert (run.n == 50_000) == (outcome == "INCONCLUSIVE")
    assert run.estimate.value == pytest.approx(
        np.random.default_rng(0).normal(mean, 1, run.n).mean()
    )
    assert (run.low, run.high) == run.estimate.ci(anytime=True)
    assert f"{run.n:,} draws" in run._repr_html_()
    run.plot().canvas.draw()


def test_a_run_stops_at_the_first_look_that_is_precise_enough():
    run = fl.run_until(lambda rng, n: rng.normal(size=(n, 2)) * [1, 2], half_width=0.05, at=[5, 6])
    reaches = run.looks[:, 3] - run.looks[:, 1]
    assert run.outcome == "PASS"
    assert reaches[-1] <= 0.05 < reaches[-2]
    assert run.estimate is run.curve[1]
    assert not fl.run_until(lambda rng, n: rng.normal(size=n), half_width=0.01, max_draws=1e3)


def test_a_payoff_that_has_not_paid_settles_nothing():
    run = fl.run_until(lambda rng, n: np.zeros(n), at_most=0.01, max_draws=5000)
    assert (run.outcome, run.n) == ("INCONCLUSIVE", 5000)


@pytest.mark.parametrize("watched", [True, False])
def test_a_slow_run_shows_its_progress_to_a_person(monkeypatch, capsys, watched):
    def draw(rng, n):
        time.sleep(0.6 * (n == 250))  # The bar waits half a second before it appears.
        return rng.normal(size=n)

    monkeypatch.setattr("fineness_lab.progress.is_watched", lambda: watched)
    fl.run_until(draw, half_width=0.06)
    assert ("Draws" in capsys.readouterr().err) == watched


@pytest.mark.parametrize(
    "spelling", ["%m/%d/%Y", "%d.%m.%Y %H:%M", "%d-%b-%Y", "%Y%m%d", "%Y%m%d.0"]
)
def test_dates_in_an_index_count_however_they_are_written(spelling):
    rng, days = np.random.default_rng(0), pd.date_range("2000", periods=40).repeat(20)
    draws = pd.Series(rng.normal(size=40).repeat(20) + rng.normal(size=800), days)
    written = days.strftime(spelling)
    written = written.astype(int) if spelling == "%Y%m%d" else written
    assert (
        fl.Estimate.from_samples(draws.set_axis(written)).se == fl.Estimate.from_samples(draws).se
    )
    few = draws[:60]
    assert fl.Estimate.from_samples(few).se == pytest.approx(few.groupby(level=0).mean().sem())


def test_points_that_may_be_labels_or_places_are_refused():
    draws = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)))
    with pytest.raises(fl.InputError, match="another order"):
        fl.Estimates.from_samples(draws, at=[2, 1, 0])
    assert fl.Estimates.from_samples(draws[[2, 1, 0]], at=[2, 1, 0])[0].value == draws[2].mean()


def test_a_rate_without_events_rests_on_its_dates():
    days = pd.date_range("2020", periods=30).repeat(50)
    assert fl.Estimate.from_samples(pd.Series(False, days)).ci()[1] == pytest.approx(
        1 - 0.025 ** (1 / 30)
    )


def test_a_median_of_tied_counts_gives_no_verdict_from_halves():
    rng = np.random.default_rng(0)
    medians = [fl.Estimate.from_statistic(np.median, rng.poisson(50.5, 400)) for _ in range(30)]
    assert not any(fl.judge(median, at_least=50.01) for median in medians)
    assert fl.judge(fl.Estimate.from_statistic(np.mean, rng.poisson(50.5, 400)), at_least=49)


def test_a_ratio_of_a_function_whose_divisor_may_be_zero_seldom_passes():
    rng = np.random.default_rng(0)
    samples = (rng.normal([[1], [0.01]], size=(2, 200)) for _ in range(100))
    ratios = (fl.Estimate.from_statistic(lambda a, b: a.mean() / b.mean(), *x) for x in samples)
    assert sum(bool(fl.judge(ratio, at_most=100)) for ratio in ratios) <= 6
