import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

import fineness_lab as fl
from fineness_lab.cli import main


def checks(swap):
    return {check.check: check for check in swap.checks}


def pair(y, old, new, **options):
    return fl.compare_predictions(y, {"old": old, "new": new}, out=None, **options)


def test_histgb_to_weak_fails_and_exits_1(capsys):
    c = fl.compare("wine", models=["histgb", "weak"], cv="3x1", seeds=[0, 1])
    assert main(["swap", "results/wine", "histgb", "weak", "--max-ece-increase", "0.5"]) == 1
    assert capsys.readouterr().out.startswith("FAIL: Keep histgb")
    saved = json.loads((c.folder / "analysis/swap_histgb_to_weak.json").read_text())
    assert saved["thresholds"]["max_ece_increase"] == 0.5
    assert saved["thresholds"]["max_quality_drop"] == 0.01
    found = {check["check"]: check for check in saved["checks"]}
    assert found["latency"]["observed"] == 1  # both take less than 10 ms
    assert found["memory"]["observed"] == 1
    assert "two seeds" in found["disagreement"]["note"]
    assert c.swap("weak", "histgb").overall == "PASS"


def test_a_model_against_itself_passes_on_20000_rows(forecasts):
    y, p = forecasts(20_000)
    features = pd.DataFrame({"x": p, "rare": np.where(np.arange(20_000) < 40, "few", "many")})
    c = pair(y, p, p.copy(), features=features)
    assert c.swap("old", "old").overall == c.swap("old", "new").overall == "PASS"
    assert "Too small to pass: rare is a rare category: few" in checks(c.swap())["worst slice"].note
    assert "One seed" in checks(c.swap())["disagreement"].note


def test_no_dispute_in_60_rows_does_not_prove_a_1_percent_limit(forecasts):
    y, p = forecasts(60)
    swap = pair(y, p, p).swap()
    check = checks(swap)["confident disagreement"]
    assert (swap.overall, check.verdict) == ("INCONCLUSIVE", "INCONCLUSIVE")
    assert check.decision.high == pytest.approx(0.06, abs=0.001)
    assert 360 <= check.decision.units_needed <= 420
    assert "rows would settle it" in check.note


def test_a_small_slice_can_fail_a_swap_that_looks_fine_overall(forecasts):
    y, p = forecasts(30_000)
    region = np.where(np.arange(30_000) < 40, "north", "south")
    c = pair(y, p, np.where(region == "north", 1 - p, p), features=pd.DataFrame({"region": region}))
    swap = c.swap(by="Region")
    assert [check.check for check in swap.checks if check.verdict == "FAIL"] == ["worst slice"]
    assert checks(swap)["worst slice"].note.startswith("region = north (40 rows)")
    assert c.swap(max_slice_drop=None).overall == "PASS"


@pytest.mark.parametrize(("rise", "verdict"), [(1.005, "PASS"), (1.02, "FAIL")])
def test_the_drop_in_rmse_is_relative(rise, verdict):
    y, error = np.random.default_rng(0).normal(0, [[5000], [1000]], (2, 500))
    found = checks(pair(y, y + error, y + rise * error).swap())
    assert found["quality drop"].observed == pytest.approx(rise - 1)
    assert found["quality drop"].verdict == verdict
    assert found["ECE increase"].verdict == found["latency"].verdict == "NOT APPLICABLE"


def test_a_misspelt_limit_is_refused(forecasts):
    y, p = forecasts(50)
    with pytest.raises(fl.InputError, match="Did you mean 'max_quality_drop'"):
        pair(y, p, p).swap(max_quality_drp=0.1)


def test_disputes_are_counted_as_by_hand():
    y = [1, 1, 0, 0, 1, 0]
    old, new = [0.95, 0.6, 0.7, 0.1, 0.9, 0.2], [0.05, 0.4, 0.3, 0.2, 0.8, 0.3]
    disputes = pair(y, old, new).disagreements()
    frame = disputes.frame().set_index("row").sort_index()
    assert list(frame.right) == ["old", "old", "new"]
    assert list(frame.both_sure) == [True, False, False]
    assert (disputes.rate.value, disputes.regression_rate.value) == pytest.approx((1 / 2, 1 / 3))


def test_trait_lift_points_at_where_the_disputes_are(forecasts):
    y, p = forecasts(1000)
    gap = np.arange(1000) < 100
    features = pd.DataFrame({"income": np.where(gap, np.nan, 1.0)})
    top = (
        pair(y, p, np.where(gap, 1 - p, p), features=features).disagreements().trait_lift().iloc[0]
    )
    assert (top.trait, top.lift) == ("income is missing", pytest.approx(10))


def test_calibration_by_class_matches_the_frequencies():
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(3), 600)
    y = rng.integers(0, 3, 600)
    frame = pair(y, p, p).calibration(per_class=True).frame()
    row = frame.query("model == 'old' and `class` == '2' and bin == 3").iloc[0]
    inside = (p[:, 2] >= 0.3) & (p[:, 2] < 0.4)
    assert (row.rows, row.observed) == (inside.sum(), pytest.approx((y[inside] == 2).mean()))


def test_a_better_model_may_differ_unless_the_user_limits_that(forecasts):
    y, p = forecasts(3000)
    c = pair(y, np.full(3000, 0.49), p)
    swap = c.swap()
    assert (swap.overall, swap.quality) == ("PASS", "better")
    assert checks(swap)["disagreement"].verdict == "REPORTED"
    assert f"differ on {np.mean(p > 0.5):.1%} of rows" in swap.sentence
    assert swap.sentence.endswith("Not measured: worst slice, latency, memory.")
    assert c.swap(max_disagreement=0.05).overall == "FAIL"
    assert c.swap(max_latency_ratio=2).overall == "INCONCLUSIVE"
    assert (c.swap("new", "old").overall, c.swap("new", "old").quality) == ("FAIL", "worse")


def test_a_model_that_is_only_different_is_held_to_every_limit():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 5000))
    y = a + b + rng.logistic(size=5000) > 0
    swap = pair(y, expit(0.85 * a), expit(0.85 * b)).swap()
    assert (swap.quality, checks(swap)["disagreement"].verdict) == ("undecided", "FAIL")


def test_a_model_that_seems_far_better_is_not_rejected_for_being_different():
    rng = np.random.default_rng(0)
    y = rng.normal(size=500)
    new = y + rng.normal(0, 0.1, 500) + 9 * (np.arange(500) == 0)
    swap = fl.compare_predictions(y, {"old": 0 * y, "new": new}, out=None).swap()
    assert swap.quality == "undecided"
    assert checks(swap)["disagreement"].observed > 0.5
    assert swap.overall == "INCONCLUSIVE"


def test_a_constant_cannot_replace_a_model_of_rare_events():
    rng = np.random.default_rng(0)
    p = expit(rng.normal(-4, 1, 20_000))
    c = pair(rng.random(20_000) < p, p, np.full(20_000, p.mean()))
    assert [check.check for check in c.swap().checks if check.verdict == "FAIL"] == ["AUC drop"]
    assert c.swap(metric="accuracy").overall == "PASS"


def test_a_better_model_is_blocked_by_what_is_shown_and_not_by_what_is_open(forecasts):
    y, p = forecasts(4000)
    region = np.where(np.arange(4000) < 150, "north", "south")
    north = region == "north"
    blurred = np.clip(p + np.random.default_rng(1).normal(0, 0.25, 4000), 0, 1)
    old = np.where(north, p, 0.5 + 0.2 * (blurred - 0.5))
    features = pd.DataFrame({"region": region})
    shown = pair(y, old, np.where(north, 1 - p, p), features=features).swap()
    assert (shown.quality, shown.overall) == ("better", "FAIL")
    assert "north" in checks(shown)["worst slice"].note
    c = pair(y, old, np.where(np.arange(4000) < 12, 1 - p, p), features=features)
    assert c.swap().overall == "PASS"
    assert "Still open: worst slice" in c.swap().sentence
    assert c.swap(max_slice_drop=0.05).overall == "INCONCLUSIVE"


def test_the_default_pair_is_the_first_against_the_best_of_the_rest(forecasts):
    y, p = forecasts(1000)
    c = fl.compare_predictions(y, {"first": p**2, "poor": 1 - p, "good": p}, out=None)
    assert (c.swap().incumbent, c.swap().candidate) == ("first", "good")


def test_the_headline_names_the_constant_and_a_metric_that_disagrees(forecasts):
    y, p = forecasts(5000)
    noisy = np.clip(p + np.random.default_rng(1).normal(0, 0.15, 5000), 0.01, 0.99)
    headline = pair(y, 0.5 + 0.1 * (p - 0.5), noisy).headline
    assert headline.startswith("new is best on brier")
    assert f"A constant scores {np.var(y):.3g}" in headline
    assert headline.endswith("But old is clearly better than new on auc.")


def test_the_report_and_the_page_show_what_was_judged(forecasts):
    y, p = forecasts(600)
    features = pd.DataFrame({"shop": np.where(np.arange(600) % 2, "east", "west")})
    c = fl.compare_predictions(y, {"m1": p**3, "m2": p, "m3": p**2, "m4": 1 - p}, features)
    c.swap("m1", "m3", metric="auc", by="shop")
    page = fl.export_html(c.record).read_text()
    for text in (fl.load_comparison(c.folder).report().read_text(), page):
        assert "auc: 95% intervals" in text
        assert "auc lost from m1 to m3" in text
        assert "m1 and m3 differ" in text
        assert "accuracy lost" not in text
    assert "shop = east (300)" in page


def test_a_swap_that_has_lost_its_data_neither_passes_nor_replaces_the_verdict(forecasts):
    y, p = forecasts(30_000)
    region = pd.DataFrame({"region": np.where(np.arange(30_000) < 40, "north", "south")})
    new = np.where(region.region == "north", 1 - p, p)
    c = fl.compare_predictions(y, {"old": p, "new": new}, region, keep_data=False)
    assert c.swap().overall == "FAIL"
    assert fl.load_comparison(c.folder).swap().overall == "INCONCLUSIVE"
    assert json.loads((c.folder / "analysis/swap_old_to_new.json").read_text())["overall"] == "FAIL"


def test_disputes_are_counted_in_rows_and_not_once_a_repeat():
    c = fl.compare("wine", models=["weak", "linear"], cv="2x2", jobs=1, out=None)
    labels = c.disagreements().plot().axes[0].get_legend().get_texts()
    assert sum(int(t.get_text().rpartition("(")[2][:-1]) for t in labels) == pytest.approx(
        178, abs=2
    )


def test_a_swap_at_a_threshold_counts_the_disputes_at_that_threshold(forecasts):
    y, p = forecasts(1000)
    found = checks(pair(y, p, p**2).swap(metric="f1", threshold=0.1))["disagreement"]
    assert found.observed == pytest.approx(np.mean((p >= 0.1) != (p**2 >= 0.1)))


def test_each_of_four_calibration_curves_has_its_band_and_its_spread(forecasts):
    y, p = forecasts(500)
    c = fl.compare_predictions(y, {f"m{k}": p**k for k in range(1, 5)}, out=None)
    panels = c.calibration().plot().axes
    assert [(bool(ax.collections), len(ax.patches)) for ax in panels] == [(True, 1)] * 4


def test_a_constant_without_scores_cannot_replace_a_model_either():
    class Nobody(ClassifierMixin, BaseEstimator):
        def fit(self, x, y):
            self.classes_ = np.unique(y)
            return self

        def predict(self, x):
            return np.zeros(len(x), int)

    x = np.random.default_rng(0).normal(size=(8000, 2))
    y = (x[:, 0] + 0.3 * x[:, 1] > 2.5).astype(int)
    c = fl.compare(x, y, {"old": "weak", "new": Nobody()}, cv="2x1", jobs=1, out=None)
    found = checks(c.swap(measure=False))
    assert (found["quality drop"].verdict, found["AUC drop"].verdict) == ("PASS", "FAIL")
