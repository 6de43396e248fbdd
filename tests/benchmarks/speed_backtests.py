"""Backtests against pmlab 0.9.2, on synthetic panels of about 7,000 and 70,000 rows."""

import tempfile
from pathlib import Path

from harness import Row, peer_seconds, timed

import fineness_lab as fl

STRIDE, TRIALS = 10, 20
PEER = f"""
import statistics, sys, time
import optuna, pandas as pd, pmlab
from pmlab.backtest.rolling_origin import rolling_origin_eval

panel = pd.read_parquet(sys.argv[1])

def backtest():
    result = rolling_origin_eval(panel, pmlab.LGBMForecaster(), stride={STRIDE})
    assert len(result.trades) == int(sys.argv[3]), "the trades differ"
    assert abs(result.trades.realized_pnl.sum() - float(sys.argv[4])) < 1e-6, "the profit differs"

def space(trial):
    return dict(
        learning_rate=trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
        n_estimators=trial.suggest_int("n_estimators", 20, 200, log=True),
        num_leaves=trial.suggest_int("num_leaves", 4, 64, log=True),
        min_child_samples=trial.suggest_int("min_child_samples", 5, 200, log=True),
    )

def tune():
    build = lambda params: pmlab.LGBMForecaster(**params)
    pmlab.TunedForecaster(build, space, n_trials={TRIALS}, stride={STRIDE}).tune(panel)

seconds = []
for job in [tune] if sys.argv[2] == "tune" else [backtest] * 3:
    start = time.perf_counter()
    job()
    seconds.append(time.perf_counter() - start)
print(statistics.median(seconds))
"""


def measure(size, folder):
    # One quote a market, so that both tools train on the same rows and make the same trades.
    panel = fl.synthetic_panel(markets=size, dates=500, quotes=1).drop(columns="resolved_date")
    path = folder / "panel.parquet"
    as_text = panel["decision_date"].dt.strftime("%Y-%m-%d")
    panel.assign(decision_date=as_text).to_parquet(path)

    def run(**options):
        # A new folder each time, or the stored steps would spare every fit.
        out = tempfile.mkdtemp(dir=folder)
        options |= {"stride": STRIDE, "policy": "top-bin-yes", "resolution_lag": 0}
        return fl.backtest(panel, out=out, **options)

    b = run(trade_on="refit_dates")
    peer = peer_seconds(PEER, path, "backtest", len(b.trades), b.total_pnl.value)
    refit_dates = timed(lambda: run(trade_on="refit_dates"))
    what = f"{size:,} rows"
    yield Row(f"Backtest, {what}", refit_dates, "pmlab", peer, ("faster", 1.5))
    yield Row(f"Trade every date, {what}", timed(run), "refit dates", refit_dates, ("ratio", 1.2))
    repricing = timed(lambda: b.reprice(costs=fl.CostModel(slippage_bps=50)), repeats=21)
    yield Row(f"Reprice and record, {what}", repricing, "pmlab rerun", peer, ("faster", 100))
    tuning = timed(lambda: run(trade_on="refit_dates", tune=TRIALS), repeats=1)
    peer = peer_seconds(PEER, path, "tune")
    yield Row(f"{TRIALS} tuning trials, {what}", tuning, "pmlab", peer, ("faster", 3))


def rows():
    for size in (7_000, 70_000):
        with tempfile.TemporaryDirectory() as folder:
            yield from measure(size, Path(folder))
