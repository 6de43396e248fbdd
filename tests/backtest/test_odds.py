import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl

PRICES = {"H": "home", "A": "away"}
WRITTEN = {
    "decimal": (["2.5", 2, 4.0], [1.5, "1.8", 1.25]),
    "fractional": (["6/4", " Evens", "3"], ["1-2", "4 / 5", "1 to 4"]),
    "american": (["+150", "EVEN", 300], [-200, "\N{MINUS SIGN}125", "-400"]),
}


def matches(odds="decimal", **columns):
    home, away = WRITTEN[odds]
    days = ["2024-05-01", "2024-05-02", "2024-05-03"]
    table = pd.DataFrame({"day": days, "won": ["h", "A", None], "home": home, "away": away})
    return table.assign(**columns)


def as_panel(table, **options):
    named = {"date": "day", "winner": "won", "prices": PRICES, "odds": "decimal"}
    return fl.match_panel(table, **named | options)


@pytest.mark.parametrize("odds", WRITTEN)
def test_each_kind_of_odds_gives_the_same_prices(odds):
    panel = as_panel(matches(odds), odds=odds)
    assert panel["market_price"].tolist() == pytest.approx([0.4, 2 / 3, 0.5, 5 / 9, 0.25, 0.8])
    assert (panel["outcome_label"] == panel["winning_label"]).tolist() == [1, 0, 0, 1, 0, 0]
    written = np.column_stack([np.array(side, object) for side in WRITTEN[odds]]).ravel()
    long = panel.drop(columns="no_price").assign(market_price=written, p=0.5)
    b = fl.backtest(long, forecast="p", odds=odds, out=None)
    assert b.predictions["market_price"].tolist() == panel["market_price"].tolist()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (matches(home=[2.5, 0.9, 4]), {}, "'home', row 2: 0.9 is not decimal odds of 1 or more"),
        (matches(home=[2.5, 0, 4]), {}, "'home', row 2: 0.0 is not decimal"),
        (matches(), {"odds": "american"}, "'home', row 1: '2.5' is not American"),
        (matches(), {"odds": "fractional"}, "'home', row 1: '2.5' is not fractional"),
        (matches(), {"odds": None}, "'home', row 1.*odds='decimal'"),
        (matches(home=[250, 200, 400], away=150), {}, "row 1: .* add up to 0.01"),
        (matches(won=["H", "D", "A"]), {}, "'won', row 2: the winner 'D' has no price"),
        (matches(), {"prices": "home"}, "all outcomes"),
        (matches(p=[0.5, 0.5, 50]), {"forecast": {"H": "p", "A": "p"}}, "'p', row 3: 50.0"),
        (matches(), {"closing": {"H": "home"}}, "each outcome"),
        (matches(), {"closing": PRICES, "features": ["home"]}, "not known in time"),
    ],
)
def test_bad_matches_are_refused_by_their_own_row(table, options, message):
    with pytest.raises(fl.InputError, match=message):
        as_panel(table, **options)


def test_a_match_without_a_price_is_left_out_aloud():
    with pytest.warns(UserWarning, match="1 of 3 matches .* row 2"):
        panel = as_panel(matches(home=[2.5, None, 4]))
    assert panel["market_id"].unique().tolist() == ["2024-05-01 #1", "2024-05-03 #3"]


def test_a_bookmakers_margin_cannot_be_earned_by_buying_no(panel):
    panel = panel.assign(p=panel["market_price"], market_price=0.8 / panel["market_price"])
    b = fl.backtest(panel, forecast="p", odds="decimal", min_edge=0, out=None)
    assert b.trades.empty and b.certify().level == "L1"
    assert "No quote offers NO" in b.reprice(directions="no").why_no_trades


def season(total):
    """Synthetic: the forecast is the truth, and the prices are it times `total`."""
    rng = np.random.default_rng(0)
    chance = rng.dirichlet([6, 4, 4], 600)
    table = pd.DataFrame(np.hstack([chance, 1 / (total * chance)]), columns=[*"hdaHDA"])
    table = table.assign(day=table.index // 10, won=[rng.choice([*"HDA"], p=p) for p in chance])
    prices, forecast = {c: c for c in "HDA"}, {c: c.lower() for c in "HDA"}
    return as_panel(table, prices=prices, closing=prices, forecast=forecast)


def traded(panel):
    return fl.backtest(panel, forecast="forecast", min_edge=-1, directions="no", out=None)


def test_a_filtered_panel_keeps_the_margin_or_is_asked_about():
    panel = season(1.08).query("market_price > 0.25")
    b = traded(panel)
    assert b.trades["edge"].max() < 0 and b.skill.value == pytest.approx(0, abs=1e-12)
    assert b.clv.value == pytest.approx(1 / 1.08 - 1.003)
    assert "NO is priced without it" in traded(panel.drop(columns="no_price")).notes[0]


@pytest.mark.parametrize("dropped", [[], ["no_price"]])
def test_outcomes_that_cost_less_than_they_pay_are_asked_about(dropped):
    b = traded(season(0.9).drop(columns=dropped))
    assert b.gate().outcome == "INCONCLUSIVE" and "cost less than they pay" in b.notes[0]


def test_a_market_with_unquoted_outcomes_is_not_taken_for_cheap():
    panel = season(1).drop(columns="no_price")
    panel = panel[(panel["outcome_label"] != "D") | (panel.index < 3)]
    assert not traded(panel).record.details["open_questions"]


def test_the_figures_of_the_baseball_games(shared_data):
    path = shared_data / "panels" / "mlb.csv.gz"
    named = {"date": "date", "winner": "y", "forecast": "fivethirtyeight"}
    with pytest.warns(UserWarning, match="7 of 25,165"):
        games = fl.match_panel(path, prices="vegas_open", closing="vegas", **named)
    b = fl.backtest(games, forecast="forecast", min_edge=0.03, costs={"taker_bps": 0}, out=None)
    assert (len(b.trades), str(b.pnl_per_trade)) == (9067, "0.025 ± 0.012")
    assert (round(b.clv.value, 4), round(b.trades["clv"].sem(), 4)) == (0.0210, 0.0008)
    assert b.clv.se >= b.trades["clv"].sem()
    at_the_close = fl.match_panel(path, prices="vegas", **named)
    skill = fl.backtest(at_the_close, forecast="forecast", out=None).skill
    assert round(skill.value, 6) == -0.001633


@pytest.mark.parametrize("season", ["2002-2003", "2004-2005"])
def test_the_manuals_season_of_football_reaches_a_verdict(shared_data, project, season):
    manual = (Path(__file__).parents[2] / "docs" / "betting.md").read_text("utf-8")
    example, names = re.search(r"```py\n(.*?)```", manual, re.S)[1], {}
    (project / "E0.csv").symlink_to(shared_data / "tables" / f"epl-{season}.csv")
    exec(example.replace("stride=10", "stride=10, jobs=1"), names)
    assert len(example.splitlines()) <= 10 and len(names["panel"]) == 3 * 380
    gate = names["b"].gate()
    assert gate.outcome == "INCONCLUSIVE" and -0.1 < gate.low < gate.high < 0.1
