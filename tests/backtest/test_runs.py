import json
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fineness_lab as fl


@pytest.fixture
def stored(quick, panel, project):
    return quick(panel, out="results")


def test_the_parts_below_the_one_call_give_its_result_and_reproduce(stored, panel):
    config = fl.BacktestConfig.resolve(
        "generic", model_params={"n_estimators": 15}, stride=10, min_edge=0.05
    )
    assert fl.BacktestConfig.from_dict(stored.record.config) == config
    assert "tuning" not in config.to_dict()
    seeds, streams = fl.resolve_seeds(), (random.getstate(), np.random.get_state()[1].tolist())
    outcome = fl.run_backtest(panel, config, seeds)
    assert streams == (random.getstate(), np.random.get_state()[1].tolist())
    assert outcome.metrics == fl.backtest_metrics(outcome) == stored.metrics
    assert outcome.steps == stored.steps
    panel.to_parquet("panel.parquet")
    record = fl.capture_backtest(panel, config, seeds, outcome.metrics, source="panel.parquet")
    record = fl.ReproducibilityRecord.from_dict(json.loads(json.dumps(record.to_dict())))
    assert fl.reproduce(record).status == "reproduced"


def test_the_forecaster_is_lightgbm_with_its_own_defaults(panel):
    from lightgbm import LGBMClassifier

    x, y = panel.filter(like="feature_"), panel["winning_label"] == "YES"
    ours = fl.build_forecaster(fl.BacktestConfig.resolve("any"), fl.resolve_seeds()).fit(x, y)
    theirs = LGBMClassifier(verbosity=-1, n_jobs=1).fit(x, y)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-12)


def test_repricing_equals_a_new_run_and_is_a_recorded_run_without_a_fit(
    quick, same_bets, stored, panel, monkeypatch
):
    settings = {"min_edge": 0.1, "costs": fl.CostModel(slippage_bps=50)}
    anew = quick(panel, **settings)
    with monkeypatch.context() as patch:
        patch.setattr("fineness_lab.experiments.backtest.walk.fit_and_predict", None)
        repriced = fl.load_backtest(stored.record.run_id).reprice(**settings)
    same_bets(repriced, anew)
    assert repriced.record.config == anew.record.config
    assert repriced.record.details["repriced_from"] == stored.record.run_id
    assert fl.load_record("latest").run_id == repriced.record.run_id != stored.record.run_id
    assert fl.reproduce(fl.load_record("latest")).status == "reproduced"


def test_a_preview_writes_nothing_and_keeps_the_other_settings(stored, project):
    before = sorted(project.rglob("*"))
    book = stored.preview(costs={"slippage_bps": 5}, directions=["no"])
    assert (book.config.policy["min_edge"], book.config.costs["taker_bps"]) == (0.05, 30)
    assert set(book.frame()["direction"]) == {"no"}
    assert sorted(project.rglob("*")) == before
    with pytest.raises(fl.InputError, match="policy='live'"):
        stored.reprice(policy="top-bin-yes").reprice(min_edge=0.1)


def test_appended_dates_fit_only_the_new_steps(quick, same_bets, panel, project):
    panel["feature_kind"] = np.where(panel["decision_date"] > "2024-02-15", "a new one", "old")
    earlier = panel[panel["decision_date"] < "2024-02-10"].copy()
    earlier.loc[earlier["resolved_date"] >= "2024-02-10", ["winning_label", "resolved_date"]] = None
    assert quick(earlier, out="results").fits == 3
    b = quick(panel, out="results")
    assert (b.fits, len(b.steps)) == (2, 5)
    same_bets(b, quick(panel))


def test_stored_steps_serve_only_the_same_rows_model_and_seed(quick, stored, panel):
    assert quick(panel, out="results").fits == 0
    assert quick(panel, out="results", seed=1).fits == 5
    assert quick(panel, out="results", model_params={"n_estimators": 16}).fits == 5
    first = panel["market_id"] == "m00000"
    other_winner = panel["winning_label"].map({"YES": "NO", "NO": "YES"})
    edited = panel.assign(winning_label=panel["winning_label"].mask(first, other_winner))
    assert quick(edited, out="results").fits == 5
    panel.loc[len(panel) - 1, "feature_price"] = 0.123
    assert quick(panel, out="results").fits == 1


def test_a_damaged_step_is_fitted_again(quick, same_bets, stored, panel, project):
    step = next((project / "results" / ".cache").iterdir())
    step.write_bytes(step.read_bytes()[:-8] + bytes(8))
    again = quick(panel, out="results")
    assert again.fits == 1
    same_bets(again, stored)


def test_a_reproduction_fits_every_step_and_does_not_search(quick, panel, project, monkeypatch):
    from fineness_lab.experiments.backtest import walk

    b, fits, fit_model = quick(panel, tune=3, out="results"), [], walk.fit_and_predict
    monkeypatch.setattr("fineness_lab.experiments.backtest.tuning.search", None)
    monkeypatch.setattr(walk, "fit_and_predict", lambda *a: fits.append(1) or fit_model(*a))
    assert fl.reproduce(fl.load_record("latest")).status == "reproduced"
    assert len(fits) == len(b.steps) == 3
    assert b.record.seeds["optuna"] == 0


def test_a_run_folder_keeps_its_trades_and_opens_without_the_data(quick, panel, project):
    b = quick(panel, out="results", keep_data=False)
    kept = pd.read_parquet(b.record.folder / "trades.parquet")
    assert kept[["row", "realized_pnl"]].equals(b.trades[["row", "realized_pnl"]])
    pd.testing.assert_frame_equal(fl.load_backtest().trades, b.trades)
    assert not (project / "results" / "data").exists()


@pytest.mark.parametrize("name", ["predictions.parquet", "trades.parquet", "steps.json"])
def test_an_edited_file_is_refused(stored, name):
    with (stored.record.folder / name).open("ab") as file:
        file.write(b" ")
    with pytest.raises(fl.InputError, match=f"{name} was changed"):
        fl.load_backtest()


def test_an_estimator_object_works_and_reproduces(quick, panel, project):
    quick(panel, model=LogisticRegression(C=0.5), model_params={"max_iter": 50}, out="results")
    assert fl.reproduce(fl.load_record("latest")).status == "reproduced"


def test_a_class_from_a_cell_is_seeded_and_reproduces_after_repricing(quick, panel, project):
    class Guess:
        def fit(self, x, y):
            return self

        def predict_proba(self, x):
            p = np.random.random(len(x))
            return np.column_stack([1 - p, p])

    quick(panel, model=Guess(), jobs=2, out="results")
    repriced = fl.load_backtest().reprice(min_edge=0.3)
    assert fl.reproduce(fl.load_record(repriced.record.folder), jobs=1).status == "reproduced"


def test_a_failed_fit_names_its_date_and_leaves_no_run(quick, panel, project):
    with pytest.raises(fl.LabError, match=r"The fit of 2024-\d\d-\d\d failed"):
        quick(panel, model_params={"num_leaves": 1}, out="results")
    assert not list(project.rglob("record.json"))


def test_a_dask_cluster_gives_the_same_result(quick, same_bets, panel):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(processes=False, **options) as client:
        same_bets(quick(panel, cluster=client), quick(panel))


@pytest.mark.parametrize("kind", ["profit", "drawdown", "calibration", "disagreement"])
def test_each_plot_draws(quick, panel, kind):
    figure = quick(panel).plot(kind=kind)
    assert figure.axes[0].has_data()
    assert figure.png().startswith(b"\x89PNG")


def test_names_stay_text_in_the_card(quick, panel):
    card = quick(panel.replace({"sports": "<b>x</b>"}), plugin="<i>y</i>")._repr_html_()
    assert "&lt;b&gt;x" in card and "&lt;i&gt;y" in card
    assert "<b>" not in card and "<i>" not in card
