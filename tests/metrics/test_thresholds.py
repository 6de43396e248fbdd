"""Thresholds, curves and gaps on plain arrays."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as sk

from fineness_lab.estimates import Estimate, Units
from fineness_lab.metrics import crossfit, curves, scoring
from fineness_lab.metrics.builtin import as_metric, cost, score
from fineness_lab.metrics.gaps import largest_gap
from fineness_lab.metrics.scored import Scored


def calibrated(rng, n, units=None):
    p = expit(rng.normal(-1, 1.5, n))
    return Scored.binary(rng.random(n) < p, p, units or Units(n))


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("name", ["f1", "accuracy", "matthews_corrcoef", "precision_macro"])
def test_one_pass_gives_the_value_at_every_threshold(name, positive):
    rng = np.random.default_rng(0)
    p = rng.random(200).round(1)
    scored = Scored.binary(rng.random(200) < p, p, Units(200))
    scored = replace(scored, weights=rng.random(200), positive=positive)
    at = np.arange(11) / 10
    expected = [score(scored, as_metric(name, t)).value for t in at]
    assert scoring.merits(as_metric(name), scored, at) == pytest.approx(expected)


def test_the_cheapest_threshold_is_the_bayes_threshold():
    scored, price = (
        calibrated(np.random.default_rng(0), 40_000),
        cost(false_negative=4, false_positive=1),
    )
    best, found = scoring.best_threshold(price, scored, scoring.candidates(price, scored))
    assert best == pytest.approx(1 / 5, abs=0.025)
    low, high = found.ci()
    assert low < np.minimum(4 * scored.score, 1 - scored.score).mean() < high


@pytest.mark.parametrize("dependence", ["rows", "groups", "times"])
def test_a_chosen_threshold_shows_no_skill_where_there_is_none(dependence):
    rng, metric, naive, fair = np.random.default_rng(0), as_metric("balanced_accuracy"), [], []
    labels = np.arange(200) // (1 if dependence == "rows" else 5)
    units = Units(200, **{} if dependence == "rows" else {dependence: labels})
    for _ in range(60):
        scored = Scored.binary((rng.random(200) < 0.5)[labels], rng.random(200)[labels], units)
        best, found = scoring.best_threshold(metric, scored, crossfit.candidates(scored, 20))
        naive.append(score(scored, as_metric(metric, best)).value)
        fair.append(found.value)
    assert Estimate.from_samples(naive).ci()[0] > 0.52
    assert Estimate.from_samples(fair).ci()[0] < 0.5


def test_a_function_chooses_the_threshold_that_its_closed_form_does():
    scored, at = calibrated(np.random.default_rng(0), 300), np.arange(11) / 10
    own = replace(as_metric(lambda y, p: 2 * (y @ p) / (y.sum() + p.sum())), higher_is_better=True)
    (ours, a), (theirs, b) = (scoring.best_threshold(m, scored, at) for m in (as_metric("f1"), own))
    assert (ours, a.value) == pytest.approx((theirs, b.value))


def test_a_band_is_wider_than_one_interval_and_narrower_than_bonferronis():
    scored, at = calibrated(np.random.default_rng(0), 2000), np.arange(1, 40) / 50
    value, _, low, _ = curves.along([as_metric("f1")], [scored], at)[0, 9]
    alone = score(scored, "f1@0.2")
    assert value == pytest.approx(sk.f1_score(scored.y, scored.score[0] >= 0.2))
    assert alone.ci(simultaneous=len(at))[0] < low < alone.ci(simultaneous=5)[0]


def test_the_confusion_matrix_counts_each_row_once():
    rng = np.random.default_rng(0)
    y, p, weights = rng.integers(0, 3, 300), rng.dirichlet(np.ones(3), 300), rng.random(300)
    rows, shares = curves.confusion([Scored(y, np.stack([p, p]), Units(300), weights=weights)])
    assert rows == pytest.approx(sk.confusion_matrix(y, p.argmax(axis=1)))
    expected = sk.confusion_matrix(y, p.argmax(axis=1), sample_weight=weights, normalize="true")
    assert shares[..., 0] == pytest.approx(expected)


@pytest.mark.parametrize("true_gap", [0, 0.3])
def test_the_largest_gap_covers_its_truth_also_where_there_is_none(true_gap):
    rng, held, positive = np.random.default_rng(0), [], []
    parts = np.split(np.arange(1200), [20, 60, 200, 400, 600, 800, 1000])
    for _ in range(100):
        right = rng.random(1200) < 0.8 - true_gap * (np.arange(1200) >= 1000)
        scored = Scored.binary(np.ones(1200), right * 1.0, Units(1200, "rows"))
        found = scoring.within_parts(as_metric("recall"), scored, [(rows, None) for rows in parts])
        low, high = largest_gap([dict(zip("abcdefgh", found, strict=True))]).ci()
        held.append(low <= true_gap <= high)
        positive.append(low > 0)
    assert np.mean(held) >= 0.95
    assert np.mean(positive) == pytest.approx(float(true_gap > 0), abs=0.05)


@pytest.mark.parametrize(("name", "truth"), [("recall", 0.7), ("precision", 0.5), ("f1", 7 / 12)])
def test_ten_positives_are_enough_for_an_honest_interval(name, truth):
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        y = rng.random(1000) < 0.01
        flagged = rng.random(1000) < np.where(y, 0.7, 0.007 / 0.99)
        low, high = score(Scored.binary(y, flagged * 1.0, Units(1000)), name).ci()
        held.append(low <= truth <= high)
    assert np.mean(held) >= 0.93
