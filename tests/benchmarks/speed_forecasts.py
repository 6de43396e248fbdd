"""A supplied forecast on a million synthetic quotes: the backtest, and a repricing."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, timed

import fineness_lab as fl

OPTIONS = {"forecast": "forecast", "min_edge": 0.03}


def million_quotes():
    """The forecast is 0.03 or more from the price, after the fee, in about a quarter of them."""
    panel = fl.synthetic_panel(edge=0.02, markets=200_000, dates=1000, quotes=5)
    noise = np.random.default_rng(0).normal(0, 0.02, len(panel))
    return panel.assign(forecast=(panel.pop("true_probability") + noise).round(4))


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "panel.csv"
        million_quotes().to_csv(path, index=False)
        reading, pandas = timed(lambda: fl.read_table(path)), timed(lambda: pd.read_csv(path))

        def run(data, **options):
            return fl.backtest(data, out=tempfile.mkdtemp(dir=folder), **OPTIONS | options)

        whole, what = timed(lambda: run(path)), "Read, backtest and record a million quotes"
        yield Row(what, whole, "read_table", reading, ("ratio", 3))
        yield Row(what, whole, "pandas.read_csv", pandas)
        panel = fl.read_table(path)
        alone = timed(lambda: run(panel, keep_data=False))
        yield Row("The same from a table in memory", alone, "read_table", reading, ("ratio", 3))
        b, costs = run(path), fl.CostModel(slippage_bps=50)
        for name, settings in (("flat stakes", {"costs": costs}), ("Kelly stakes", {"kelly": 0.1})):
            repricing = timed(lambda settings=settings: b.reprice(**settings), repeats=11)
            yield Row(f"Reprice and record them, {name}", repricing, goal=("seconds", 0.1))
