import subprocess
import sys

import pandas as pd
import pytest

import fineness_lab as fl


def test_refit_dates_give_the_trades_and_totals_of_pmlab(shared_data):
    path = shared_data / "panels" / "premier-league.csv"
    top = fl.backtest(
        path, policy="top-bin-yes", trade_on="refit_dates", resolution_lag=0, out=None
    )
    assert len(top.steps) == 51
    assert (top.steps[0]["eval_date"], top.steps[0]["train_rows"]) == ("2005-11-19", 348)
    live = top.reprice(policy="live", directions=["yes"], min_edge=0.05)
    for b, trades, total in ((top, 172, 7.1454810304696625), (live, 70, -18.29823342648076)):
        assert len(b.trades) == b.metrics["num_trades"] == trades
        assert b.total_pnl.value == pytest.approx(total, abs=1e-9)
        assert b.trades["realized_pnl"].sum() == pytest.approx(total, abs=1e-9)


def test_trades_on_open_markets_stay_open_and_are_counted(shared_data):
    panel = pd.read_csv(shared_data / "panels" / "forecastbench.csv")
    b = fl.backtest(panel, stride=2, out=None)
    assert panel["winning_label"].iloc[b.trades["row"]].notna().all()
    assert panel["winning_label"].iloc[b.open_trades["row"]].isna().all()
    assert b.metrics["num_open_trades"] == len(b.open_trades) > 100
    for shown in (repr(b), b._repr_html_()):
        assert f"{len(b.open_trades):,} of" in shown and "not a fair sample" in shown
    assert b.gate().outcome != "PASS"
    with pytest.raises(fl.InputError, match="resolution_lag"):
        fl.backtest(panel.drop(columns="resolved_date"), stride=2, out=None)


@pytest.mark.parametrize(
    ("name", "stride", "jobs"), [("forecastbench", 2, 1), ("premier-league", 150, 2)]
)
def test_the_template_runs_and_reproduces_on_one_worker_and_two(
    shared_data, project, name, stride, jobs
):
    values = {"panel": shared_data / "panels" / f"{name}.csv", "stride": stride, "jobs": jobs}
    values |= {"resolution_lag": 0} if name == "premier-league" else {}
    arguments = [str(word) for pair in values.items() for word in ("-p", *pair)]
    command = [sys.executable, "-m", "fineness_lab", "run", "backtest", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    records = map(fl.load_record, project.glob("results/runs/*/*/record.json"))
    (record,) = (record for record in records if record.kind == "backtest")
    assert record.metrics["num_trades"] > 100
    for workers in (1, 2):
        assert fl.reproduce(record, jobs=workers, rtol=0, atol=0).status == "reproduced"
