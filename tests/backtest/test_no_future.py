import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fineness_lab as fl

FEE = 0.003


def test_nothing_is_found_on_fair_prices_with_noise_fixed_for_a_market():
    runs = [fl.backtest(fl.synthetic_panel(edge=0, seed=seed), out=None) for seed in range(4)]
    z = [(b.pnl_per_trade.value + FEE) / b.pnl_per_trade.se for b in runs]
    assert abs(sum(z)) / 2 < 2
    # A gate passes by chance on one such panel in fifty, and seed 0 is one of those.
    assert sum(b.gate().outcome == "PASS" for b in runs) <= 1
    assert all(len(b.trades) > 1000 and b.skill.ci()[1] < 0 for b in runs)


def test_an_edge_that_is_there_is_found_at_its_true_size():
    panel = fl.synthetic_panel()
    b = fl.backtest(panel, out=None)
    yes = panel["true_probability"].to_numpy()[b.trades["row"]]
    chance = np.where(b.trades["direction"] == "yes", yes, 1 - yes)
    assert b.pnl_per_trade.agrees_with((chance / b.trades["fill_price"]).mean() - 1 - FEE)
    assert b.gate().outcome == "PASS"
    assert b.gate(min_profit=0.9).outcome == "FAIL"


def test_twenty_trials_on_no_signal_show_no_edge_on_later_dates():
    b = fl.backtest(fl.synthetic_panel(0, markets=900), tune=20, min_edge=0.01, out=None)
    tuning = b.record.config["tuning"]
    assert len(tuning["trials"]) == 20
    assert "pruned" in {trial["state"] for trial in tuning["trials"]}
    assert b.predictions["decision_date"].min() == pd.Timestamp(tuning["searched_before"])
    assert len(b.trades) > 200
    assert b.pnl_per_trade.agrees_with(-FEE)
    assert b.gate().outcome != "PASS"


def with_another_future(panel, today, rng, lag=None):
    """Change every outcome and resolution not known before `today`, and every later quote."""
    panel = panel.copy()
    last_quote = panel.groupby("market_id")["decision_date"].transform("max")
    ends = panel["resolved_date"] if lag is None else last_quote + pd.Timedelta(days=lag)
    unknown, later = ends >= today, panel["decision_date"] > today
    market = pd.factorize(panel["market_id"])[0]
    winners = rng.choice(["YES", "NO", None], len(panel))[market]
    panel["winning_label"] = panel["winning_label"].mask(unknown, winners)
    if lag is None:
        delay = pd.to_timedelta(rng.integers(9, size=len(panel))[market], unit="D")
        panel.loc[unknown, "resolved_date"] = panel["resolved_date"] + delay
    for name in ("market_price", "feature_price", "feature_noise_1"):
        panel.loc[later, name] = rng.random(later.sum())
    panel.loc[later, "feature_kind"] = rng.choice(["a", "c", "new"], later.sum())
    extra = panel[later].assign(market_id=lambda rows: "extra " + rows["market_id"])
    return pd.concat([panel, extra], ignore_index=True)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    day=st.integers(16, 37),
    stride=st.sampled_from([1, 4, 7]),
    lag=st.sampled_from([None, 0, 3]),
)
def test_nothing_unknown_on_a_date_changes_a_prediction_or_trade_up_to_it(
    quick, seed, day, stride, lag
):
    rng = np.random.default_rng(seed)
    panel = fl.synthetic_panel(markets=150, dates=40, quotes=3, seed=seed)
    panel["feature_kind"] = rng.choice(["b", "c"], len(panel))
    panel = panel.sample(frac=1, random_state=seed, ignore_index=True)
    if lag is not None:
        panel = panel.drop(columns="resolved_date")
    today = panel["decision_date"].min() + pd.Timedelta(days=day)
    known = []
    for table in (panel, with_another_future(panel, today, rng, lag)):
        b = quick(table, stride=stride, resolution_lag=lag, min_edge=0)
        trades = b.book.frame().drop(columns=["won", "realized_pnl"])
        predictions = b.predictions.drop(columns="happened")
        known.append([rows[rows["decision_date"] <= today] for rows in (predictions, trades)])
    assert len(known[0][1]) > 0
    for before, after in zip(*known, strict=True):
        pd.testing.assert_frame_equal(before, after, check_exact=True)


def test_the_search_sees_nothing_that_was_unknown_when_it_ended(quick, panel):
    panel["feature_kind"] = "b"
    first = quick(panel, tune=4).config
    end = pd.Timestamp(first.tuning["searched_before"])
    second = quick(with_another_future(panel, end, np.random.default_rng(0)), tune=4).config
    assert first.tuning == second.tuning
    assert first.model_params == first.tuning["best_params"] | {"n_estimators": 15}


def test_a_market_that_resolves_on_the_day_of_the_fit_does_not_train_it(quick, panel):
    for step in quick(panel).steps:
        assert step["train_rows"] == (panel["resolved_date"] < step["eval_date"]).sum()


def test_a_resolution_date_without_a_time_counts_as_the_end_of_its_day(quick, panel):
    at_noon = panel.assign(decision_date=panel["decision_date"] + pd.Timedelta(hours=12))
    rows = [[step["train_rows"] for step in quick(table).steps] for table in (panel, at_noon)]
    assert rows[0] == rows[1]


def test_the_assumed_resolution_is_stated_and_questioned_where_the_panel_disproves_it(quick, panel):
    panel = panel.drop(columns="resolved_date")
    assert "on the date of its last quote" in repr(quick(panel, resolution_lag=0))
    panel.loc[panel["market_id"] == "m00007", "winning_label"] = None
    held = quick(panel, resolution_lag=0)
    assert (held.gate().outcome, "still open" in repr(held)) == ("INCONCLUSIVE", True)
    assert "5 days after its last quote" in repr(quick(panel, resolution_lag=5))


@pytest.mark.parametrize(
    "leak",
    [
        lambda rows: (rows["outcome_label"] == rows["winning_label"]).astype(int),
        lambda rows: (rows["winning_label"] == "YES").astype(int),
        lambda rows: rows["winning_label"],
        lambda rows: rows["feature_noise_1"].where(rows["winning_label"] == "YES"),
    ],
    ids=["the row's outcome", "the market's outcome", "its label", "its missingness"],
)
def test_a_feature_that_is_the_outcome_is_flagged_with_yes_and_no_rows(quick, panel, leak):
    no = panel.assign(outcome_label="NO", market_price=1 - panel["market_price"])
    both = pd.concat([panel, no]).assign(feature_leak=leak)
    b = quick(both)
    assert b.suspects == ("feature_leak",)
    assert "'feature_leak' gives the outcome away" in repr(b)
    assert b.gate().outcome == "INCONCLUSIVE"
    assert quick(both, drop="feature_leak").suspects == ()
    vouched = quick(both, vouch=["feature_leak"])
    assert (vouched.suspects, vouched.record.config["vouch"]) == ((), ["feature_leak"])


def test_noise_that_only_names_a_few_markets_is_not_flagged(quick):
    assert quick(fl.synthetic_panel(0, markets=40, dates=60, quotes=20)).suspects == ()
