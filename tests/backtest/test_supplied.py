import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl


@pytest.fixture
def quotes():
    """Synthetic: a true edge of 0.1, half of which the closing price has found."""
    panel = fl.synthetic_panel(edge=0.1, markets=1200, dates=100, quotes=2)
    news = np.random.default_rng(0).normal(0, 0.04, 1200)[pd.factorize(panel["market_id"])[0]]
    closing = (panel["market_price"] + panel["true_probability"]) / 2 + news
    return panel.assign(p=panel["true_probability"], closing_price=closing)


def trade(panel, **options):
    return fl.backtest(panel, **{"forecast": "p", "min_edge": 0.02, "out": None} | options)


def test_a_forecast_is_traded_with_no_fit_and_stays_at_l1(quotes, project):
    b = trade(quotes, out="results")
    yes, won = quotes["p"] > quotes["market_price"], quotes["winning_label"] == "YES"
    price = quotes["market_price"].where(yes, 1 - quotes["market_price"])
    assert b.total_pnl.value == pytest.approx(((yes == won) / price - 1.003).sum())
    assert (b.fits, b.steps, b.gate().outcome) == (0, [], "PASS")
    assert fl.reproduce(b.record).status == "reproduced"
    assert b.certify().level == fl.load_backtest().reprice(kelly=0.1).certify().level == "L1"


def test_forecasts_pair_also_from_two_tables_of_the_same_quotes(quotes):
    a, b = trade(quotes), trade(quotes.assign(p=quotes["p"] + 0.01))
    gap = a.skill - b.skill
    assert gap.paired and gap.se < a.skill.se / 5
    assert (a.reprice(kelly=0.1).growth - b.reprice(kelly=0.1).growth).paired
    other = fl.synthetic_panel(edge=0.1, markets=1200, dates=100, quotes=2, seed=1)
    assert not (a.skill - trade(other, forecast="true_probability").skill).paired


def test_a_row_without_a_forecast_is_not_traded(quotes):
    b = trade(quotes.assign(p=quotes["p"].mask(quotes.index < 10)))
    assert b.trades["row"].min() == 10
    assert "10 of 2,400 quotes have no forecast." in b.notes


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda q: q["p"].mask(q.index == 6, 1.2), {}, "'p', row 7: 1.2 is not a probability"),
        (np.nan, {}, "empty in every row"),
        (0.5, {"tune": 3}, "takes no model"),
        (0.5, {"forecast": [0.5]}, "name of a column"),
        (0.5, {"forecast": "closing_price"}, "is the closing price"),
        (0.5, {"forecast": None, "columns": {"features": "closing_price"}}, "is the closing"),
        (0.5, {"kelly": -1}, "kelly"),
        (0.5, {"bankroll": 1}, "does not cover one stake"),
    ],
)
def test_bad_forecasts_and_stakes_are_refused(quotes, change, options, message):
    with pytest.raises(fl.InputError, match=message):
        trade(quotes.assign(p=change), **options)


def test_only_a_bankroll_needs_dates_of_resolution(quotes):
    undated = trade(quotes.drop(columns="resolved_date"))
    assert undated.metrics == trade(quotes).metrics
    with pytest.raises(fl.InputError, match="resolution_lag"):
        undated.reprice(kelly=0.5)
    with pytest.raises(fl.InputError, match="resolution_lag"):
        trade(quotes.drop(columns="resolved_date"), kelly=0.5)


def test_the_closing_price_changes_no_trade_or_stake(quick, quotes):
    runs = [quick(q, kelly=0.1) for q in (quotes, quotes.assign(closing_price=0.5))]
    pd.testing.assert_frame_equal(*(b.trades.drop(columns="clv") for b in runs))
    assert runs[0].clv.value != runs[1].clv.value


def test_a_copy_of_the_closing_price_holds_the_gate(quick, quotes):
    leaky = quotes.assign(p=quotes["closing_price"], feature_odds=1 / quotes["closing_price"])
    for b, name in ((trade(leaky), "'p'"), (quick(leaky), "'feature_odds'")):
        assert b.gate().outcome == "INCONCLUSIVE" and f"{name} follows the closing" in b.notes[0]
    assert trade(leaky, vouch="closing").gate().outcome == "PASS"


def test_closing_line_value_leaves_the_margin_out(quotes):
    fair = trade(quotes, directions="yes")
    expected = quotes["closing_price"] / quotes["market_price"] - 1.003
    assert fair.clv.value == pytest.approx(expected[fair.trades["row"]].mean())
    spread = quotes.assign(
        no_price=1.05 - quotes["market_price"], closing_price=1.05 * quotes["closing_price"]
    )
    assert "closing_no_price" in repr(trade(spread, directions="yes").clv)
    spread["closing_no_price"] = 1.05 - spread["closing_price"]
    no = spread.assign(outcome_label="NO", market_price=spread["no_price"], p=0.0).assign(
        closing_price=spread["closing_no_price"]
    )
    both = pd.concat([spread, no]).drop(columns=["no_price", "closing_no_price"])
    for table in (spread, both):
        assert trade(table, directions="yes").clv.value == pytest.approx(fair.clv.value)


def test_a_window_trains_on_its_own_days_only(quick, panel):
    b = quick(panel, window=12)
    for step in b.steps:
        age = (pd.Timestamp(step["eval_date"]) - panel["decision_date"]).dt.days
        assert step["train_rows"] == (panel["resolved_date"] < step["eval_date"])[age <= 12].sum()
    old = panel["decision_date"] < "2024-01-20"
    other = quick(panel.assign(feature_signal=panel["feature_signal"].mask(old, 0)), window=12)
    late = [run.predictions.query("step >= 3")["predicted_prob"].tolist() for run in (b, other)]
    assert late[0] == late[1] != []
    assert b.certify().level == quick(panel, window=12, tune=2).certify().level == "L2"


def test_a_lag_of_whole_days_ends_with_the_day(quick, panel):
    hours = pd.to_timedelta(pd.factorize(panel["market_id"])[0] % 3, unit="h")
    timed = panel.assign(decision_date=panel["decision_date"] + hours).drop(columns="resolved_date")
    last = panel.groupby("market_id")["decision_date"].transform("max")
    for step in quick(timed, resolution_lag=0, stride=25).steps:
        assert step["train_rows"] == (last < step["eval_date"][:10]).sum()


@pytest.mark.parametrize(
    ("change", "options", "why"),
    [
        ({"resolved_date": pd.Timestamp("2025-01-01")}, {"stride": 1}, "no market had resolved"),
        ({}, {"window": 2}, "Widen window"),
        ({}, {"min_train_rows": 5000}, "a fit needs 5000"),
        ({"p": lambda q: q["market_price"] + 0.05}, {"forecast": "p"}, "costs is 0.047: lower"),
        (
            {"p": lambda q: q["market_price"]},
            {"forecast": "p", "min_edge": -1, "kelly": 1},
            "Kelly",
        ),
    ],
)
def test_a_run_without_trades_names_the_cause(panel, change, options, why):
    b = fl.backtest(panel.assign(**change), out=None, **options)
    assert why in b.why_no_trades and "stride" not in b.why_no_trades
    assert b.gate().outcome == "INCONCLUSIVE" and "no trades" in b._repr_html_()


def test_the_profit_allows_for_luck_that_markets_of_one_expiry_share():
    rng, held = np.random.default_rng(0), []
    for _ in range(40):
        expiry = rng.integers(24, size=1200)
        latent = 0.4 * rng.normal(size=24)[expiry] + rng.normal(size=1200)
        dates = {
            "resolved_date": 30 * expiry,
            "decision_date": 30 * expiry - rng.integers(365, size=1200),
        }
        panel = pd.DataFrame(dates).assign(
            market_id=range(1200), outcome=latent > 0, market_price=0.5, p=0.6
        )
        low, high = trade(panel, costs={"taker_bps": 0}).pnl_per_trade.ci()
        held.append(low <= 0 <= high)
    assert np.mean(held) >= 0.9
