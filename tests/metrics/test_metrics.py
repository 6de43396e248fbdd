import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression

from fineness_lab.estimates import Units
from fineness_lab.metrics import calibration
from fineness_lab.metrics.builtin import score
from fineness_lab.metrics.scored import Scored


def classification(rng, n, classes, decimals=12):
    p = rng.dirichlet(np.ones(classes), n).round(decimals) + 1e-3
    p /= p.sum(axis=1, keepdims=True)
    y = (rng.random((n, 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return y, p, Scored(y, p[None], Units(n))


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize("classes", [2, 5])
def test_classification_metrics_equal_scikit_learns(classes, decimals):
    y, p, scored = classification(np.random.default_rng(classes), 500, classes, decimals)
    column = p[:, 1] if classes == 2 else p
    expected = {
        "accuracy": sk.accuracy_score(y, p.argmax(axis=1)),
        "auc": sk.roc_auc_score(y, column, multi_class="ovr"),
        "log_loss": sk.log_loss(y, p),
        "brier": sk.brier_score_loss(y, column),
    }
    assert {name: score(scored, name).value for name in expected} == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize(
    ("name", "reference"),
    [("rmse", sk.root_mean_squared_error), ("mae", sk.mean_absolute_error), ("r2", sk.r2_score)],
)
def test_regression_metrics_and_errors_match_scikit_learn_and_the_jackknife(name, reference):
    rng = np.random.default_rng(0)
    y = rng.normal(size=200)
    p = y + rng.normal(0, 0.5, 200)
    estimate = score(Scored(y, p[None], Units(200)), name)
    left_out = [reference(np.delete(y, i), np.delete(p, i)) for i in range(200)]
    assert estimate.value == pytest.approx(reference(y, p), 1e-12)
    assert estimate.se == pytest.approx(np.std(left_out) * 199**0.5, rel=0.03)


def test_auc_has_delongs_variance(shared_data):
    table = pd.read_csv(shared_data / "reference" / "aSAH.csv")
    poor, units = (table.outcome == "Poor").to_numpy(), Units(len(table))
    auc = {
        name: score(Scored.binary(poor, table[name].to_numpy(float), units), "auc")
        for name in ("s100b", "ndka", "wfns")
    }
    assert [(e.value, e.se**2) for e in auc.values()] == [
        pytest.approx((0.731368563685637, 0.00266868245717244), 1e-12),
        pytest.approx((0.611957994579946, 0.0031908105493913), 1e-12),
        pytest.approx((0.823678861788618, 0.00146991470882363), 1e-12),
    ]
    assert auc["wfns"].agrees_with(auc["s100b"]).z == pytest.approx(2.20898359144091, 1e-12)
    assert auc["wfns"].agrees_with(auc["ndka"]).z == pytest.approx(2.79777591868904, 1e-12)


def test_auc_is_taken_within_folds():
    rng = np.random.default_rng(0)
    y, p, _ = classification(rng, 300, 2)
    folds = rng.integers(0, 3, 300)
    p = p[:, 1] / 3 + folds / 3
    scored = Scored(y, np.stack([1 - p, p], axis=-1)[None], Units(300), folds[None])
    within = np.mean([sk.roc_auc_score(y[folds == k], p[folds == k]) for k in range(3)])
    assert score(scored, "auc").value == pytest.approx(within)


def test_a_perfect_auc_still_has_an_interval():
    y = np.arange(40) % 2
    low, high = score(Scored.binary(y, y * 0.8 + 0.1, Units(40)), "auc").ci()
    assert 0.7 < low < 0.95
    assert high == 1


def test_flawless_predictions_never_get_an_interval_of_zero_width():
    y = np.arange(40) % 2
    assert score(Scored.binary(y, y * 1.0, Units(40)), "brier").ci()[1] > 0.04
    assert score(Scored(y * 1.0, y[None] * 1.0, Units(40)), "rmse").ci() == (0, np.inf)


def test_ece_of_a_calibrated_model_holds_zero_and_sits_at_its_noise_floor():
    rng = np.random.default_rng(0)
    trials = [classification(rng, 1000, 2)[2] for _ in range(200)]
    estimates = [calibration.ece(scored) for scored in trials]
    assert np.mean([e.ci()[0] == 0 for e in estimates]) >= 0.9
    floor = calibration.noise_floor(trials[0])
    assert np.mean([e.value for e in estimates]) == pytest.approx(floor, rel=0.06)


def test_ece_finds_a_known_miscalibration():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.2, 0.8, 20_000)
    low, high = calibration.ece(Scored.binary(rng.random(len(p)) < p + 0.1, p, Units(len(p)))).ci()
    assert 0.08 < low < 0.1 < high < 0.12


def test_the_reliability_curve_is_the_isotonic_fit():
    y, p, scored = classification(np.random.default_rng(0), 150, 2)
    expected = IsotonicRegression().fit(p[:, 1], y).predict(np.sort(p[:, 1]))
    assert calibration.reliability_curve(scored).observed == pytest.approx(expected)


@pytest.mark.parametrize("name", ["accuracy", "auc", "log_loss", "brier", "ece", "rmse", "r2"])
def test_whole_weights_give_the_value_of_repeated_rows(name):
    rng = np.random.default_rng(0)
    y, p, _ = classification(rng, 300, 2, decimals=1)
    y, p = (y + rng.normal(size=300), p[:, 1]) if name in ("rmse", "r2") else (y, p)
    weights = rng.integers(0, 4, 300)
    repeated = Scored(y.repeat(weights), p.repeat(weights, axis=0)[None], Units(weights.sum()))
    weighted = score(Scored(y, p[None], Units(300), weights=weights * 0.1), name)
    assert weighted.value == pytest.approx(score(repeated, name).value, 1e-12)
    # A row that counts three times is still one observation.
    assert weighted.se > 1.3 * score(repeated, name).se
