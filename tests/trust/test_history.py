import numpy as np
import pytest

import fineness_lab as fl
from fineness_lab.cli import main

pytestmark = pytest.mark.usefixtures("project")


def backtest(seed=0, **options):
    panel = fl.synthetic_panel(0, markets=300, dates=60, quotes=2, seed=seed)
    return fl.backtest(
        panel, stride=20, min_edge=0.05, model_params={"n_estimators": 20}, **options
    )


def test_attempts_count_settings_on_the_same_data_and_nothing_else():
    b = backtest()
    before = b.pnl_per_trade.ci(), dict(b.record.metrics)
    (
        backtest(),
        backtest(seed=1, study="other"),
        fl.reproduce(b.record),
        b.certify(),
        b.preview(min_edge=0.3),
    )
    assert b.attempts().count == 1
    b.reprice(min_edge=0.1), b.reprice(min_edge=0.1), backtest(trade_on="refit_dates")
    assert b.attempts().count == 3
    assert b.attempts().ci() == pytest.approx(b.pnl_per_trade.ci(1 - 0.05 / 3))
    assert "3 configurations" in repr(b)
    assert (b.pnl_per_trade.ci(), fl.load_record(b.record.run_id).metrics) == before


def test_each_model_of_a_comparison_is_a_candidate():
    fl.compare("wine", models=["linear", "weak"], cv="2x1")
    attempts = fl.compare("wine", models=["weak", "dummy"], cv="2x1").attempts()
    assert (attempts.count, attempts.candidates) == (2, 3)


def test_supplied_predictions_for_the_same_rows_are_attempts():
    y, *tries = np.random.default_rng(0).random((4, 50))
    for p in tries:
        c = fl.compare_predictions(y, {"model": p})
    assert c.attempts().count == 3


def test_the_best_of_forty_shows_no_corrected_edge():
    passed = []
    for seed in range(12):
        b = backtest(seed, out=f"trial{seed}")
        settings = [
            {"min_edge": e / 100, "directions": d} for e in range(20) for d in ("yes", "no")
        ]
        tries = [b.reprice(**setting) for setting in settings]
        best = max(tries, key=lambda t: np.nan_to_num(t.gate().low, nan=-9))
        assert best.attempts().count == 41
        passed.append(best.attempts().gate.outcome == "PASS")
    assert not any(passed)


def test_runs_are_listed_newest_first_and_filtered(capsys):
    c, b = fl.compare("wine", models="weak", cv="2x1"), backtest()
    c.certify()
    assert list(fl.runs().run_id) == [b.record.run_id, c.record.run_id]
    assert fl.runs().value[1] == c.metric("weak").value
    for only in (
        {"kind": "comparison"},
        {"name": "WIN"},
        {"level": "l2"},
        {"config": {"cv": "2x1"}},
    ):
        assert list(fl.runs(**only).run_id) == [c.record.run_id]
    assert fl.runs(since="2199-01-01").empty
    assert fl.runs("nowhere").empty
    (b.record.folder / "record.json").write_text("{")
    assert main(["runs"]) == 0
    printed = capsys.readouterr()
    assert c.record.run_id in printed.out
    assert b.record.run_id in printed.err


def test_two_runs_on_the_same_folds_differ_paired(capsys):
    a = fl.compare("wine", models="linear", cv="2x1")
    b = fl.compare("wine", models="linear", cv="2x1", drop="proline")
    both = fl.compare_runs(a.record.run_id, b.record.run_id)
    assert both.config == {"drop": ([], ["proline"])}
    assert both.paired
    assert (
        both.metrics["linear.brier"][2].se
        == (a.metric("linear", "brier") - b.metric("linear", "brier")).se
    )
    other = fl.compare("wine", models="weak", cv="3x1")
    assert main(["runs", a.record.run_id, other.record.run_id]) == 0
    printed = capsys.readouterr().out
    assert "unpaired" in printed
    assert "linear.auc - weak.auc" in printed


def test_two_pricings_differ_paired():
    b = backtest()
    both = fl.compare_runs(b.record, b.reprice(costs={"taker_bps": 40}, min_edge=0.049).record)
    difference = both.metrics["pnl_per_trade"][2]
    assert (difference.value, difference.paired) == (pytest.approx(0.001), True)
    assert difference.se < 1e-9
