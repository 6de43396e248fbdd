import pandas as pd
import pytest

import fineness_lab as fl


@pytest.fixture
def panel():
    """Synthetic: 300 markets with an edge, each quoted on 3 of 60 dates."""
    return fl.synthetic_panel(markets=300, dates=60, quotes=3)


@pytest.fixture(scope="session")
def quick():
    """A backtest with a small model, which stores nothing unless given `out`."""

    def run(panel, **options):
        small = {} if "model" in options else {"model_params": {"n_estimators": 15}}
        return fl.backtest(panel, **{"stride": 10, "min_edge": 0.05, "out": None} | small | options)

    return run


@pytest.fixture(scope="session")
def same_bets():
    def check(a, b):
        columns = ["row", "predicted_prob", "direction", "fill_price", "realized_pnl"]
        assert len(a.trades) > 50
        pd.testing.assert_frame_equal(a.trades[columns], b.trades[columns])
        assert a.metrics == b.metrics

    return check
