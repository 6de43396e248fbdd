"""Slices and labels on which a swap could pass a worse model, or a metric be of the wrong class."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import fineness_lab as fl

N = 6000
SITE = np.arange(N) < 300


def worst_slice(y, old, new, column=SITE, **options):
    features = pd.DataFrame({"site": column})
    c = fl.compare_predictions(y, {"old": old, "new": new}, features, out=None)
    swap = c.swap("old", "new", by="site", max_slice_drop=0.05, **options)
    return next(check for check in swap.checks if check.check == "worst slice")


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_a_slice_in_which_the_incumbent_is_exact_can_fail(metric):
    rng = np.random.default_rng(0)
    y = np.where(SITE, 0, rng.gamma(2, 300, N))
    old = np.where(SITE, 0, y + rng.normal(0, 300, N))
    new = np.where(SITE, 700, y + rng.normal(0, 100, N))
    assert worst_slice(y, old, new, metric=metric).verdict == "FAIL"


def test_a_plain_fall_of_r2_in_a_slice_fails():
    rng = np.random.default_rng(0)
    y = rng.gamma(2, 50, N)
    old, new = y + rng.normal(0, 20, N), y + rng.normal(0, 10, N) + 40 * SITE
    assert worst_slice(y, old, new, metric="r2").verdict == "FAIL"


def test_a_slice_in_which_only_the_candidate_has_no_value_stays_open():
    rng = np.random.default_rng(0)
    y = rng.gamma(2, 50, N)
    old, new = y + rng.normal(0, 20, N), np.where(SITE, 100, y + rng.normal(0, 5, N))
    correlation = fl.Metric(lambda truth, predicted: np.corrcoef(truth, predicted)[0, 1], True)
    assert worst_slice(y, old, new, metric=correlation).verdict == "INCONCLUSIVE"


def test_each_whole_number_of_a_named_column_is_a_slice():
    rng = np.random.default_rng(0)
    p, store = rng.beta(0.3, 0.3, N), rng.integers(1, 41, N)
    check = worst_slice(rng.random(N) < p, p, np.where(store == 17, 1 - p, p), store)
    assert (check.verdict, check.note.startswith("site = 17")) == ("FAIL", True)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "recall_macro"])
def test_a_slice_that_lacks_a_class_can_fail(metric):
    rng = np.random.default_rng(0)
    y = np.where(SITE, rng.integers(2, size=N), rng.integers(3, size=N))
    old = 0.4 * np.eye(3)[y] + 0.6 * rng.dirichlet(np.ones(3), N)
    new = np.where(SITE[:, None], old[:, [1, 0, 2]], old)
    assert worst_slice(y, old, new, metric=metric).verdict == "FAIL"


@pytest.fixture
def churn():
    rng = np.random.default_rng(0)
    p = rng.beta(1, 3, N)
    return rng.random(N) < p, p


def supplied(left, p):
    y = np.where(left, "churn", "stay")
    return fl.compare_predictions(y, {"m": p}, positive="churn", out=None)


def test_likelihood_ratios_are_of_the_positive_class(churn):
    left, p = churn
    c, names = supplied(left, p), ("positive_likelihood_ratio", "neg_negative_likelihood_ratio")
    found = [c.metric("m", name).value for name in names]
    assert found == pytest.approx(sk.class_likelihood_ratios(left, p > 0.5))


def test_tiny_probabilities_of_the_first_class_keep_their_order(churn):
    left, p = churn
    assert supplied(left, p * 1e-18).metric("m", "auc").value == pytest.approx(
        sk.roc_auc_score(left, p)
    )


def test_a_single_precision_score_on_the_threshold_is_flagged(churn):
    left, p = churn[0], churn[1].round(1).astype("float32")
    found = supplied(left, p).metric("m", "recall@0.7").value
    assert found == pytest.approx(sk.recall_score(left, p >= 0.7))


@pytest.mark.parametrize(("yes", "no"), [(2, 1), ("churn", "stay")])
def test_a_threshold_is_about_the_class_that_a_scorer_names(churn, yes, no):
    left, p = churn
    given = {"m": pd.DataFrame({f"p_{yes}": p, f"p_{no}": 1 - p})}
    c = fl.compare_predictions(np.where(left, yes, no), given, out=None)
    scorer = sk.make_scorer(sk.fbeta_score, beta=2, pos_label=yes)
    expected = sk.fbeta_score(left, p >= 0.2, beta=2)
    assert c.metric("m", scorer, threshold=0.2).value == pytest.approx(expected)


def test_a_number_that_is_mostly_zero_still_makes_two_groups(churn):
    left, p = churn
    gain = np.where(SITE, np.arange(N) + 1.5, 0)
    given = {"m": np.where(SITE, 1 - p, p)}
    c = fl.compare_predictions(left, given, pd.DataFrame({"gain": gain}), out=None)
    assert c.gaps("m", by="gain").largest.ci()[0] > 0.2


def test_a_named_class_among_several_is_set_against_the_rest():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.3, 1, 3], N)
    y = np.array([*"abc"])[(rng.random(N)[:, None] > p.cumsum(axis=1)).sum(axis=1)]
    c = fl.compare_predictions(y, {"m": p}, out=None)
    assert c.metric("m", "auc[a]").value == pytest.approx(sk.roc_auc_score(y == "a", p[:, 0]))
    assert c.metric("m", "brier[a]").value == pytest.approx(sk.brier_score_loss(y == "a", p[:, 0]))


def test_a_scorer_without_a_class_of_its_own_takes_the_named_one(churn):
    left, p = churn
    c = fl.compare_predictions(1 - left, {"m": p}, positive=0, out=None)
    found = c.metric("m", sk.make_scorer(sk.fbeta_score, beta=2)).value
    assert found == pytest.approx(sk.fbeta_score(left, p > 0.5, beta=2))


def test_series_in_two_orders_are_refused_where_y_cannot_settle_it(churn):
    left, p = churn[0], pd.Series(churn[1])
    with pytest.raises(fl.InputError, match="different orders"):
        fl.compare_predictions(left, {"a": p, "b": p[::-1]}, out=None)


def test_a_scorer_of_a_known_loss_is_never_maximised():
    rng = np.random.default_rng(0)
    y, noise = rng.normal(size=(2, N))
    c = fl.compare_predictions(y, {"old": y + noise, "new": y + 3 * noise}, out=None)
    scorer = sk.make_scorer(sk.mean_absolute_error)
    assert c.metric("old", scorer).value == pytest.approx(np.abs(noise).mean())
    assert c.swap("old", "new", metric=scorer).overall == "FAIL"


def test_one_threshold_is_not_put_on_two_scales():
    from sklearn.linear_model import RidgeClassifier

    models = {"old": "linear", "new": RidgeClassifier()}
    c = fl.compare("breast_cancer", models=models, cv="2x1", positive="malignant", out=None)
    with pytest.raises(fl.InputError, match="Calibrate"):
        c.swap("old", "new", metric="f1", threshold=0.3)


def test_a_slice_that_is_ranked_backwards_fails_though_its_accuracy_holds():
    rng = np.random.default_rng(0)
    p, site = 0.4 * rng.random(N) ** 2, np.arange(N) < 1000
    check = worst_slice(rng.random(N) < p, p, np.where(site, 0.4 - p, p), site)
    assert (check.verdict, "in auc" in check.note) == ("FAIL", True)


def test_a_maximum_that_differs_by_chance_fails_no_slice():
    y, a, b = np.random.default_rng(0).normal(size=(3, N))
    for old, new in ((a, b), (b, a)):
        assert worst_slice(y, y + old, y + new, metric="max_error").verdict != "FAIL"


def test_a_step_in_the_median_of_tied_errors_is_no_verdict():
    found = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = rng.poisson(20, 600) * 1.0
        given = {name: y + rng.normal(0, 2.22, 600).round() for name in "ab"}
        c = fl.compare_predictions(y, given, task="regression", out=None)
        found.append(c.swap("a", "b", metric="median_ae").quality)
    assert found.count("undecided") >= 18


@pytest.mark.parametrize(
    "labels",
    [np.array([2, 7, 10]), np.array(["10", "2", "7"]), np.array([" Spam", "eggs", "ham "])],
)
def test_a_function_gets_the_labels_of_y_and_the_columns_in_scikit_learns_order(labels):
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.3, 1, 3], 500)
    y = labels[(rng.random(500)[:, None] > p.cumsum(axis=1)).sum(axis=1)]
    for classes in (labels, labels.astype(str), None):
        c = fl.compare_predictions(y, {"m": p}, classes=classes, out=None)
        for metric in (sk.get_scorer("neg_log_loss"), fl.Metric(sk.log_loss, False, "score")):
            assert c.metric("m", metric).value == pytest.approx(sk.log_loss(y, p))
        assert c.metric("m", lambda truth, said: np.mean(truth == labels[0])).value > 0


@pytest.mark.parametrize(
    ("no", "yes"), [("Spam", "ham"), ("no", "Yes"), ("no", " yes"), ("no", "yes")]
)
def test_a_scorer_of_two_classes_gets_the_right_column(churn, no, yes):
    left, p = churn
    given = {"m": pd.DataFrame({yes: p, no: 1 - p})}
    c = fl.compare_predictions(np.where(left, yes, no), given, out=None)
    for area in (sk.get_scorer("roc_auc"), sk.roc_auc_score):
        assert c.metric("m", area).value == pytest.approx(sk.roc_auc_score(left, p))
    if no == "no":
        found = c.metric("m", sk.make_scorer(sk.fbeta_score, beta=2)).value
        assert found == pytest.approx(sk.fbeta_score(left, p > 0.5, beta=2))


@pytest.mark.parametrize("labels", [np.array([*"abc"]), np.array([0, 1, 2])])
def test_a_function_or_a_scorer_sets_a_named_class_against_the_rest(labels):
    rng = np.random.default_rng(0)
    p, first = rng.dirichlet([1, 1, 3], 900), labels[0]
    y = labels[(rng.random(900)[:, None] > p.cumsum(axis=1)).sum(axis=1)]
    c, truth, said = fl.compare_predictions(y, {"m": p}, out=None), y == first, p.argmax(1) == 0
    for metric, expected in [
        (sk.make_scorer(sk.cohen_kappa_score), sk.cohen_kappa_score(truth, said)),
        (sk.make_scorer(sk.fbeta_score, beta=2), sk.fbeta_score(truth, said, beta=2)),
        (sk.get_scorer("roc_auc"), sk.roc_auc_score(truth, p[:, 0])),
        (lambda y, score: score[y == first].mean(), p[truth, 0].mean()),
    ]:
        assert c.metric("m", metric, positive=first).value == pytest.approx(expected)
    found = c.metric("m", "accuracy", threshold=0.2, positive=first).value
    assert found == pytest.approx(np.mean(truth == (p[:, 0] >= 0.2)))
    assert c.thresholds("m", "accuracy", at=[0.2], positive=first).frame().value[0] == found
    last = c.confusion("m", positive=first).frame().iloc[-1]
    assert (last.truth, last.rows) == (str(first), np.sum(truth & said))


def test_a_scorer_of_scores_never_gets_the_other_class_in_silence(churn):
    left, p = churn
    c, expected = supplied(left, p), sk.roc_auc_score(left, p, max_fpr=0.1)
    scorer = sk.make_scorer(sk.roc_auc_score, response_method="predict_proba", max_fpr=0.1)
    for metric in (scorer, partial(sk.roc_auc_score, max_fpr=0.1)):
        assert c.metric("m", metric).value == pytest.approx(expected)
    with pytest.raises(fl.InputError, match="the scores of 'stay'"):
        c.metric("m", sk.make_scorer(lambda y, p: p.mean(), response_method="predict_proba"))


def test_a_partial_of_a_known_loss_is_never_maximised():
    scorer = sk.make_scorer(partial(sk.mean_pinball_loss, alpha=0.9))
    assert fl.Metric(scorer).higher_is_better is False


def test_a_candidate_that_flags_nothing_in_a_slice_passes_no_swap_on_precision():
    rng = np.random.default_rng(0)
    p, is_dead = rng.beta(1, 3, 6000), rng.random(6000) < 0.3
    models = {"a": np.clip(p + rng.normal(0, 0.15, 6000), 0, 1), "b": np.where(is_dead, 0.01, p)}
    c = fl.compare_predictions(rng.random(6000) < p, models, pd.DataFrame({"g": is_dead}), out=None)
    for metric in ("precision", "precision_macro"):
        assert not c.swap("a", "b", metric=metric, by="g", max_ece_increase=None)


def test_a_folder_does_not_pair_two_metrics_of_one_name(tmp_path):
    rng = np.random.default_rng(0)
    y, p = rng.integers(2, size=300), rng.random(300)
    for model, gain in (("a", 3), ("b", 6), ("c", 6)):
        profit = fl.Metric(
            lambda t, s, gain=gain: np.mean(s * t) * gain, True, "score", name="profit"
        )
        fl.compare_predictions(y, {model: p}, metric=profit, out=tmp_path)
    folder = fl.load_comparison(tmp_path / "predictions")
    assert folder.metric("b").value == folder.metric("c").value == pytest.approx(np.mean(p * y) * 6)
    with pytest.raises(fl.InputError):
        folder.metric("a")
