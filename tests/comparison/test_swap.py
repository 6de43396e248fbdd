import json

import numpy as np
import pandas as pd
import pytest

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
    assert found["latency"]["observed"] < 1
    assert found["memory"]["observed"] == 1
    assert "two seeds" in found["disagreement"]["note"]
    assert checks(c.swap("weak", "histgb"))["latency"].verdict == "FAIL"


def test_a_model_against_itself_passes_on_20000_rows(forecasts):
    y, p = forecasts(20_000)
    features = pd.DataFrame({"x": p, "rare": np.where(np.arange(20_000) < 40, "few", "many")})
    c = pair(y, p, p.copy(), features=features)
    assert c.swap("old", "old").overall == c.swap("old", "new").overall == "PASS"
    assert "Too small to pass: rare is a rare category" in checks(c.swap())["worst slice"].note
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
