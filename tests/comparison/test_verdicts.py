"""Swaps on metrics that have no ordinary interval."""

import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import ttest_1samp
from sklearn.metrics import f1_score, get_scorer, precision_recall_curve

import fineness_lab as fl
from fineness_lab.estimates import Estimate
from fineness_lab.metrics.drops import change

N = 3000
SITE = np.arange(N) < 300
RECALL = fl.Metric(lambda truth, said: said[truth == 1].mean(), True, name="found")


def swap(y, old, new, *more, metric=None, column=SITE, **options):
    given, features = {"old": old, "new": new}, pd.DataFrame({"site": column})
    c = fl.compare_predictions(y, given, features, *more, out=None, **options)
    found = c.swap("old", "new", metric=metric, by="site")
    return found, {check.check: check for check in found.checks}


def test_a_share_has_fiellers_interval():
    x, y = np.random.default_rng(0).uniform([[0], [2]], [[2], [6]], (2, 40))
    old, new = Estimate.from_samples(x, serial=False), Estimate.from_samples(y, serial=False)
    for end in change(new, old).ci():
        assert ttest_1samp(y - (1 + end) * x, 0).pvalue == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize(("positives", "verdict"), [(3, "PASS"), (100, "FAIL")])
def test_a_function_that_never_varied_fails_a_slice_only_beyond_chance(positives, verdict):
    rng = np.random.default_rng(0)
    y = np.where(SITE, np.arange(N) < positives, rng.random(N) < 0.5) * 1
    old, new = np.where(SITE, y, y * (rng.random(N) < 0.5)), np.where(SITE, 0, y)
    found, _ = swap(y, old * 1.0, new * 1.0, metric=RECALL)
    assert (found.quality, found.overall) == ("better", verdict)


def test_a_maximum_is_judged_only_where_chance_cannot_explain_it():
    y, a, b = np.random.default_rng(0).normal(size=(3, N))
    assert swap(y, y + a, y + 3 * b, metric="max_error")[0].quality == "worse"
    found, checks = swap(y, y + a, y + b, metric="max_error")
    assert found.quality == "undecided"
    assert "a maximum grows" in checks["quality drop"].note


def test_a_missing_interval_is_explained_by_its_own_reason():
    y, a, b = np.random.default_rng(0).normal(size=(3, N))
    y[0] = 0
    assert "targets are 0" in swap(y, y + a, y + b, metric="mape")[1]["quality drop"].note
    y, low = (y > 0) * 1, np.full(N, 0.1)
    assert "never gives" in swap(y, low, low, metric="precision")[1]["quality drop"].note


def test_a_loss_from_no_cost_at_all_is_no_share_of_it():
    y = np.arange(N) % 2
    new = np.where(np.arange(N) % 10 == 1, 0, y)
    found, checks = swap(y, y * 1.0, new * 1.0, metric=fl.cost(false_negative=5))
    assert found.overall == "FAIL"
    assert "with 0.500 against 0." in found.sentence
    assert checks["quality drop"].observed == 1
    assert "share of that of new" in checks["quality drop"].note


def test_a_better_model_does_not_pass_with_no_value_in_a_slice():
    y, a, b = np.random.default_rng(0).normal(size=(3, N))
    correlation = fl.Metric(lambda truth, said: np.corrcoef(truth, said)[0, 1], True)
    found, _ = swap(y, y + a, np.where(SITE, 0, y + b / 9), metric=correlation)
    assert (found.quality, found.overall) == ("better", "INCONCLUSIVE")


def test_one_of_the_groups_can_fail_as_a_slice():
    y, a, b = np.random.default_rng(0).normal(size=(3, N))
    store = np.arange(N) % 40
    new = y + np.where(store == 7, 2 * b, b / 4)
    found, checks = swap(y, y + a, new, store, column=store)
    assert (found.overall, checks["worst slice"].note[:9]) == ("FAIL", "site = 7 ")


def test_the_slices_shown_are_those_that_failed():
    rng = np.random.default_rng(0)
    p, site = 0.4 * rng.random(N) ** 2, np.arange(N) < 1000
    found, _ = swap(rng.random(N) < p, p, np.where(site, 0.4 - p, p), column=site)
    assert found.slices.metric == "auc"


def test_every_seed_counts_in_every_analysis():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6)), columns=[*"abcdef"])
    x["g"], y = np.arange(300) % 2, (x.a + x.b > 0) * 1
    model = {"m": fl.Model("weak", {"max_features": 1})}
    c = fl.compare(x, y, model, cv="2x1", seeds=[0, 1, 2, 3], jobs=1, out=None)
    rows = c.predictions().assign(right=lambda t: t.truth == t.prediction)
    assert rows.groupby("seed").right.mean().std() > 0.02
    in_group = pytest.approx(rows.right[rows.row % 2 == 0].mean())
    assert c.gaps("m", by="g").groups["g = 0"].value == in_group
    assert c.slices("m", by="g").entries[0].estimate.value == in_group
    assert c.confusion("m").frame().share[3] == pytest.approx(rows.right[rows.truth == 1].mean())
    found = c.thresholds("m", "recall", at=[0.5]).frame().value[0]
    assert found == pytest.approx((rows.p_1 >= 0.5)[rows.truth == 1].mean())
    assert c.thresholds("m", "f1").estimate.value == c.metric("m", "f1@best").value
    assert c.roc().areas["m"].value == pytest.approx(c.metric("m", "auc").value)


def test_a_function_has_room_for_a_dispute_that_was_not_seen():
    y = (np.arange(N) < 50) * 1
    said = (np.arange(N) < 40) * 1.0
    own, built_in = (swap(y, said, said, metric=m)[1]["quality drop"] for m in (RECALL, "recall"))
    assert own.verdict == built_in.verdict == "INCONCLUSIVE"


MEDIAN = fl.Metric(lambda truth, said: np.median(np.abs(truth - said)), False)


@pytest.mark.parametrize("metric", ["r2", "median_ae", MEDIAN])
def test_a_slice_in_which_nothing_varies_can_fail(metric):
    y, a, b = np.random.default_rng(0).normal(size=(3, N)) * ~SITE
    found, _ = swap(y, y + a, y + b / 9 + SITE / 2, metric=metric)
    assert (found.quality, found.overall) == ("better", "FAIL")


def test_flagging_no_row_of_a_slice_is_no_drop_in_precision():
    rng = np.random.default_rng(0)
    p = np.where(SITE, 0.3, rng.random(N))
    found, _ = swap(rng.random(N) < p, rng.random(N), p, metric="precision")
    assert found.overall == "PASS"


def test_no_verdict_is_wrong_in_a_sample_of_the_study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    study = importlib.import_module("swap_study")
    found = study.faults(study.study(25))
    assert all(could.any() for could, _ in found.values())
    assert not any((could & did).any() for name, (could, did) in found.items() if "pass" in name)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_number_that_mostly_lies_at_one_end_is_still_sliced(sign):
    y, a, b = np.random.default_rng(0).normal(size=(3, N))
    column = sign * np.where(SITE, np.linspace(0.1, 0.9, N), 1)
    assert swap(y, y + a, y + b * np.where(SITE, 2, 0.2), column=column)[0].overall == "FAIL"


@pytest.mark.parametrize("first", [10**7, 0.5 + 10**7, np.datetime64("2020-01-01T00", "s")])
def test_close_values_are_slices_apart(first):
    y, a, b = np.random.default_rng(0).normal(size=(3, N))
    store = np.arange(N) % 20
    found, _ = swap(y, y + a, y + b * np.where(store, 0.2, 2), column=first + store)
    assert found.overall == "FAIL"
    assert [entry.rows for entry in found.slices.entries].count(N // 20) == 20


def test_the_best_threshold_may_flag_nobody_where_scores_reach_1():
    y = np.arange(N) % 4 == 0
    c = fl.compare_predictions(y, {"m": (np.arange(N) % 3 == 0) * 1.0}, out=None)
    price = fl.cost(false_negative=1, false_positive=20)
    found = c.thresholds("m", price)
    at_best = c.metric("m", price, threshold=found.best)
    assert (found.estimate.value, at_best.value) == pytest.approx((0.25, 0.25))
    assert "flags no row" in found.sentence


def test_what_cannot_be_a_metric_or_a_slice_column_is_explained():
    y = np.arange(N) % 2
    c = fl.compare_predictions(y, {"m": y * 0.6}, pd.DataFrame({"site": SITE}), out=None)
    with pytest.raises(fl.InputError, match="names of columns"):
        c.gaps("m", by=pd.Series(SITE))
    with pytest.raises(fl.InputError, match="outside its bounds"):
        c.metric("m", fl.Metric(lambda truth, said: 100 * said.mean(), bounds=(0, 1)))
    with pytest.raises(fl.InputError, match="needs the fitted model"):
        c.metric("m", lambda model, x, y: 0)


@pytest.mark.parametrize("metric", ["f1", "auc", "balanced_accuracy", "matthews_corrcoef"])
def test_harm_to_a_slice_of_one_class_blocks_a_metric_that_cannot_see_it(metric):
    rng = np.random.default_rng(0)
    y = ~SITE & (rng.random(N) < 0.5)
    old, new = np.where(SITE, 0.1, rng.random(N)), 0.05 + 0.9 * y
    assert swap(y, old, new, metric=metric)[0].overall == "PASS"
    found, checks = swap(y, old, np.where(SITE, 0.51, new), metric=metric)
    assert (found.quality, found.overall) == ("better", "INCONCLUSIVE")
    assert "all of one class" in checks["worst slice"].note


@pytest.mark.parametrize("sales", [0, 2])
def test_harm_to_a_slice_in_which_a_ratio_has_no_interval_blocks(sales):
    rng = np.random.default_rng(0)
    y = np.where(SITE, np.arange(N) < sales, rng.gamma(4, 50, N))
    old, new = (np.where(SITE, at, y + rng.normal(0, sd, N)) for at, sd in ((0.05, 40), (10, 9)))
    wape = fl.Metric(lambda truth, said: np.abs(truth - said).sum() / truth.sum(), False)
    found, _ = swap(y, old, new, metric=wape)
    assert (found.quality, bool(found)) == ("better", False)


def test_a_threshold_alone_keeps_the_limit_on_auc():
    rng = np.random.default_rng(0)
    p = rng.beta(0.5, 25, 20_000)
    c = fl.compare_predictions(rng.random(20_000) < p, {"a": p, "b": p[::-1]}, out=None)
    assert c.swap("a", "b", threshold=0.5).overall == "FAIL"


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_a_share_and_the_difference_agree_on_whether_there_is_one(metric):
    y, a, b = np.random.default_rng(0).standard_t(4, (3, 300))

    def upper_ends(size):
        c = fl.compare_predictions(y, {"old": y + a, "new": y + size * b}, out=None)
        share = c.swap("old", "new", metric=metric).checks[1].decision.high
        return c.difference("new", "old", metric).ci()[1], share

    assert upper_ends(brentq(lambda size: upper_ends(size)[0], 0.05, 1, xtol=1e-4))[
        1
    ] == pytest.approx(0, abs=0.002)


def test_a_halved_error_over_few_periods_is_shown(shared_data):
    drop = ["instant", "casual", "registered"]
    options = {"models": ["dummy", "lightgbm"], "drop": drop, "time": "dteday", "out": None}
    c = fl.compare(shared_data / "tables" / "hour.csv", "cnt", **options)
    assert c.difference("dummy", "lightgbm").ci(simultaneous=3)[0] > 0


@pytest.mark.parametrize(("share", "slope"), [(0.3, 6), (0.003, 1)])
def test_the_best_threshold_is_found_wherever_the_scores_crowd(share, slope):
    rng = np.random.default_rng(0)
    y = rng.random(40_000) < share
    p = expit(slope * (rng.normal(size=40_000) + 3 * y) + 3)
    precision, recall, _ = precision_recall_curve(y, p)
    found = fl.compare_predictions(y, {"m": p}, out=None).thresholds("m", "f1")
    most = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
    assert f1_score(y, p >= found.best) > most - 0.03


def test_a_direction_or_an_order_that_would_reverse_a_metric_is_refused():
    with pytest.raises(fl.InputError, match="lower is better"):
        fl.Metric(get_scorer("neg_mean_absolute_error"), higher_is_better=True)
    with pytest.raises(fl.InputError, match="truth first"):
        fl.Metric(lambda y_pred, y_true: 0.0)


TOP_K = fl.Metric(lambda truth, score: truth[np.argsort(-score)[:100]].mean(), True)


def test_the_error_of_a_top_k_is_that_of_k_rows():
    rng, errors = np.random.default_rng(0), []
    for _ in range(12):
        c = fl.compare_predictions(rng.random(N) < 0.4, {"m": rng.random(N)}, out=None)
        errors.append(c.metric("m", TOP_K).se)
    assert np.median(errors) == pytest.approx((0.4 * 0.6 / 100) ** 0.5, rel=0.15)


def test_a_ranking_that_is_backwards_in_a_slice_blocks_a_metric_with_no_interval():
    rng, site = np.random.default_rng(0), np.arange(N) < 600
    p = rng.random(N) * np.where(site, 0.49, 1)
    old, new = np.where(site, p, 0.5 + rng.random(N) / 2), np.where(site, 0.49 - p, p)
    check = swap(rng.random(N) < p, old, new, metric=TOP_K, column=site)[1]["worst slice"]
    assert (check.binding, "while auc goes from" in check.note) == (True, True)
