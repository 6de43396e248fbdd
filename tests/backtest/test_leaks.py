import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl


def an_id_a_quote(ids, drift=0.0):
    """Synthetic: fair prices, and every outcome quoted on ten dates as ten markets."""
    panel = fl.synthetic_panel(edge=0, markets=200, dates=60, quotes=10)
    rng = np.random.default_rng(0)
    for name in panel.filter(like="feature_noise"):
        panel[name] += drift * rng.normal(size=len(panel))
    return panel.assign(market_id=ids).drop(columns=["resolved_date", "true_probability"])


@pytest.mark.parametrize(
    ("ids", "drift", "named"),
    [
        (lambda p: p.market_id + p.decision_date.astype(str), 5, "ids that differ"),
        (lambda p: p.decision_date.dt.strftime("%d%b") + ":" + p.market_id, 5, "ids that differ"),
        (lambda p: p.index, 0, "the same 'feature_noise_1'"),
        (lambda p: p.index, 0.05, "nearly the same features"),
    ],
)
def test_one_outcome_under_many_ids_is_asked_about(quick, ids, drift, named):
    b = quick(an_id_a_quote(ids, drift), resolution_lag=0)
    assert b.gate().outcome == "INCONCLUSIVE"
    assert named in b.notes[0]


def test_repeated_outcomes_hold_a_run_at_l1_until_they_are_vouched_for(quick):
    panel = an_id_a_quote(lambda p: p.index, 0.05)
    assert quick(panel, resolution_lag=0).certify().level == "L1"
    b = quick(panel, resolution_lag=0, vouch=["markets", "skill"])
    assert (b.gate().outcome, b.certify().level) == ("PASS", "L2")


def test_a_daily_series_of_separate_markets_is_not_asked_about(quick):
    panel = fl.synthetic_panel(markets=1200, dates=60, quotes=1)
    city = (panel.index % 20).astype(str)
    panel["market_id"] = city + "-" + panel["decision_date"].astype(str)
    b = quick(panel.drop(columns="resolved_date"), resolution_lag=0)
    assert b.gate().outcome == "PASS"


@pytest.mark.parametrize("stated", [[], ["true_probability"]])
@pytest.mark.parametrize(
    "leak",
    [
        lambda won, price, rng: (won - price).abs(),
        lambda won, price, rng: won + rng.normal(size=len(won)),
        lambda won, price, rng: won.where(rng.random(len(won)) < 0.2, 0.5),
    ],
    ids=["the price's miss", "a noisy copy", "a copy in some rows"],
)
def test_a_forecast_that_is_too_good_is_asked_about(quick, leak, stated):
    panel = fl.synthetic_panel(edge=0, markets=2000, dates=60, quotes=1).drop(columns=stated)
    won = (panel["winning_label"] == "YES").astype(float)
    panel["feature_leak"] = leak(won, panel["market_price"], np.random.default_rng(1))
    b = quick(panel)
    assert (b.suspects, b.gate().outcome) == ((), "INCONCLUSIVE")
    assert b.reprice(min_edge=0.1).gate().outcome == "INCONCLUSIVE"
    assert "vouch='skill'" in b.notes[0]


def test_skill_that_is_too_good_holds_a_run_at_l1_until_it_is_vouched_for(quick):
    panel = fl.synthetic_panel(markets=900, dates=60, quotes=1).drop(columns="true_probability")
    assert quick(panel).certify().level == "L1"
    b = quick(panel, vouch="skill")
    assert (b.gate().outcome, b.certify().level) == ("PASS", "L2")


def test_real_panels_raise_no_question(quick, shared_data):
    for name, options in (("forecastbench", {"stride": 4}), ("premier-league", {"stride": 300})):
        panel = pd.read_csv(shared_data / "panels" / f"{name}.csv")
        assert not quick(panel, resolution_lag=0, **options).record.details["open_questions"]


@pytest.fixture
def near_even():
    """Synthetic: fair prices from 0.4 to 0.6."""
    rng, days = np.random.default_rng(0), np.arange(3000) // 10
    price = rng.uniform(0.4, 0.6, 3000).round(2)
    table = pd.DataFrame({"decision_date": days, "market_price": price, "p": price})
    return table.assign(market_id=table.index, outcome=rng.random(3000) < price)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"market_price": lambda t: np.roll(t["p"], 1)}, "about how their markets ended"),
        ({"closing_price": lambda t: 1 - t["p"]}, "about their closing prices"),
        ({"p": lambda t: 0.97 * t["p"] + 0.03 * t["outcome"]}, "more than real forecasters"),
    ],
)
def test_faults_that_earn_little_a_share_are_asked_about(near_even, change, named):
    b = fl.backtest(near_even.assign(**change), forecast="p", min_edge=0, out=None)
    assert b.gate().outcome == "INCONCLUSIVE" and named in b.notes[0]


def test_a_table_with_the_winner_first_has_no_repeated_outcomes(near_even):
    winner = near_even["p"].where(near_even["outcome"], 1 - near_even["p"])
    table = near_even.assign(w=winner, l=1 - winner, won="W")
    sides = {"W": "w", "L": "l"}
    panel = fl.match_panel(table, date="decision_date", winner="won", prices=sides, forecast=sides)
    assert not fl.backtest(panel, forecast="forecast", out=None).record.details["open_questions"]


def test_no_match_is_over_before_the_next_of_its_evening_starts():
    def panel(starts):
        matches = pd.DataFrame({"start": starts, "won": [1, 0], "price": 0.5})
        return fl.match_panel(matches, date="start", winner="won", prices="price")

    for starts in (["2020-11-02 18:15-05:00", "2020-11-02 19:45-05:00"], [44216.76, 44216.82]):
        assert panel(starts).resolved_date[0] > panel(starts).decision_date[1]
    with pytest.raises(fl.InputError, match="seconds"):
        panel([1611168900, 1611174300])
