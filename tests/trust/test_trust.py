import json
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import fineness_lab as fl
from fineness_lab.cli import main

pytestmark = pytest.mark.usefixtures("project")
QUICK = {"models": ["linear", "weak"], "cv": "3x1"}
FEW_TREES = {"model_params": {"n_estimators": 15}, "stride": 20, "min_edge": 0.05}


def table(seed=0, n=240):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    return frame.assign(y=(frame.a + rng.normal(size=n) > 0).astype(int))


def panel(edge=0.0, seed=0):
    return fl.synthetic_panel(edge, markets=300, dates=60, quotes=3, seed=seed)


def refused(result, cause, capsys):
    ledger = result.certify()
    assert (ledger.level, ledger["decision"].effective) == ("L0", "L0")
    assert cause in ledger.reason
    assert main(["trust", "latest"]) == main(["promote", result.record.run_id]) == 1
    assert cause in capsys.readouterr().out
    assert not (result.record.root / "champion.json").exists()


@pytest.mark.parametrize(
    "run",
    [
        lambda: fl.compare(table(), "y", **QUICK),
        lambda: fl.compare(table().assign(g=np.arange(240) % 30), "a", group="g", **QUICK),
        lambda: fl.compare(table().assign(t=np.arange(240) // 4), "y", time="t", **QUICK),
        lambda: fl.compare(pd.concat([table(n=60)] * 2), "y", "dummy", cv="holdout"),
        lambda: fl.backtest(panel(0.25), **FEW_TREES),
        lambda: fl.backtest(panel(), **FEW_TREES).reprice(
            policy="top-bin-yes", costs={"slippage_bps": 9}
        ),
        lambda: fl.backtest(panel(), **FEW_TREES | {"min_edge": 0.99}),
    ],
)
def test_a_clean_run_is_l2_and_then_l3_once_reproduced(run):
    result = run()
    ledger = result.certify()
    assert ledger.level == "L2"
    assert all(check.certifying and check.mutations for check in ledger.checks)
    assert "fineness-lab reproduce" in ledger.remedy
    assert "Trust L2" in repr(result)
    fl.reproduce(result.record)
    assert result.certify().level == fl.runs().level[0] == "L3"


def test_clean_runs_are_not_capped_over_twenty_seeds():
    runs = [fl.compare(table(seed), "y", **QUICK) for seed in range(20)]
    runs += [fl.backtest(panel(seed=seed), **FEW_TREES) for seed in range(20)]
    assert sum(run.certify().level != "L2" for run in runs) <= 1


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "diabetes", "digits"])
def test_no_built_in_data_is_capped(name):
    assert fl.compare(name, models="linear", cv="2x1").certify().level == "L2"


def test_a_copied_target_caps_until_it_is_dropped_or_vouched_for(capsys):
    leaky = table().assign(copy=lambda t: t.y)
    refused(fl.compare(leaky, "y", **QUICK), "'copy' alone gives the target away", capsys)
    assert fl.compare(leaky, "y", drop="copy", **QUICK).certify().level == "L2"
    vouched = fl.compare(leaky, "y", vouch="copy", **QUICK)
    assert (vouched.certify().level, vouched.record.config["vouch"]) == ("L2", ["copy"])


def test_the_parts_of_a_sum_cap_the_run(shared_data, capsys):
    c = fl.compare(shared_data / "tables/hour.csv", "cnt", time="dteday", **QUICK)
    refused(c, "linear combination of 'casual', 'registered'", capsys)


def test_a_panel_feature_that_is_the_outcome_caps_the_run(capsys):
    leaky = panel().assign(feature_won=lambda p: p.winning_label == "YES")
    refused(fl.backtest(leaky, **FEW_TREES), "'feature_won' gives the outcome away", capsys)


@pytest.mark.parametrize(
    ("run", "pattern"),
    [
        (lambda: fl.compare(table(), "y", **QUICK), "predictions.npz"),
        (lambda: fl.backtest(panel(), **FEW_TREES), "predictions.parquet"),
    ],
)
def test_an_edited_prediction_file_caps_the_run(run, pattern, capsys):
    result = run()
    (path,) = result.record.folder.glob(pattern)
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    refused(result, path.name, capsys)


def test_an_edit_in_the_current_folder_caps_the_run_too():
    c = fl.compare(table(), "y", **QUICK)
    np.save(c.folder / "weak_ss0_ms0.pred.npy", np.full((80, 2), 0.5))
    assert c.certify().level == "L0"


def test_copies_on_both_sides_cap_the_run():
    c = fl.compare(pd.concat([table(n=60)] * 3), "y", copies="ignore", **QUICK)
    assert (c.certify().level, c.trust.weakest_path[0]) == ("L0", "splits")


def test_a_model_that_sees_the_test_labels_is_caught():
    class Peeker(BaseEstimator):
        def fit(self, x, y):
            return self

        def predict_proba(self, x):
            frame = sys._getframe()
            while not {"plan", "split"} <= frame.f_locals.keys():
                frame = frame.f_back
            labels = frame.f_locals["plan"].problem.target.y[frame.f_locals["split"].test]
            return np.eye(2)[labels[: len(x)]]

    ledger = fl.compare(table(), "y", {"m": Peeker()}, cv="2x1").certify()
    assert ledger.level == "L0"
    assert "no skill is found in shuffled labels" in ledger.reason


def test_changed_data_takes_the_level_away():
    table().to_csv("data.csv", index=False)
    c = fl.compare("data.csv", "y", **QUICK)
    fl.reproduce(c.record)
    assert c.certify().level == "L3"
    table().assign(b=0.5).to_csv("data.csv", index=False)
    for comparison in (c, fl.load_comparison(c.folder)):
        assert comparison.certify().level == "L0"
        assert "column 'b'" in comparison.trust.reason


def test_changed_code_takes_the_level_away(project, monkeypatch):
    monkeypatch.syspath_prepend(project)
    source = project / "own_model.py"
    source.write_text("import sklearn.naive_bayes as nb\nclass Own(nb.GaussianNB): pass\n")
    c = fl.compare(table(), "y", "own_model.Own", cv="2x1")
    fl.reproduce(c.record)
    assert c.certify().level == "L3"
    source.write_text(source.read_text() + "Own.predict_proba = lambda s, x: [[.5, .5]] * len(x)")
    assert (c.certify().level, "Run it again" in c.trust.remedy) == ("L1", True)
    fl.reproduce(c.record)
    assert c.certify().level == "L0"
    del sys.modules["own_model"]


def test_a_loose_reproduction_lifts_nothing():
    c = fl.compare(table(), "y", **QUICK)
    fl.reproduce(c.record, rtol=0.5)
    assert c.certify().level == "L2"


def test_supplied_predictions_stop_at_l1():
    frame = table()
    ledger = fl.compare_predictions(frame.y, {"m": 1 / (1 + np.exp(-frame.a))}).certify()
    assert (ledger.level, "did not see the models trained" in ledger.reason) == ("L1", True)


def test_a_users_ledger_gates_on_a_run(project):
    c = fl.compare(table(), "y", **QUICK)
    claim = {"level": "L3", "inputs": [f"run:{c.record.run_id}"]}
    (project / "ledger.json").write_text(json.dumps({"components": {"forecast": claim}}))
    assert main(["verify", "--ledger", "ledger.json"]) == 1
    fl.reproduce(c.record)
    assert main(["verify", "--ledger", "ledger.json"]) == 0


def test_promotion_keeps_versions_and_both_resolve(project):
    first, second = fl.compare(table(), "y", **QUICK), fl.backtest(panel(), **FEW_TREES)
    assert main(["promote", first.record.run_id, "--level", "L3"]) == 0
    assert fl.promote("latest").version == "v2"
    assert fl.load_record("v1") == fl.load_record("results/registry/v1") == first.record
    for ref in ("champion", "results", "results/champion.json"):
        assert fl.load_record(ref) == second.record
    project.joinpath("results").rename("moved")
    assert fl.reproduce(fl.load_record("moved/registry/v1")).status == "reproduced"


def test_a_run_that_does_not_reproduce_is_not_promoted():
    c = fl.compare(table(), "y", **QUICK)
    stored = json.loads((path := c.record.folder / "record.json").read_text())
    stored["metrics"]["linear.auc"] = 0.99
    path.write_text(json.dumps(stored))
    with pytest.raises(fl.NotPromoted, match="does not reproduce"):
        fl.promote(c.record, "L0")
