import math

import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl
from fineness_lab.estimates.digits import interval_text
from tests.benchmarks import coverage_bankroll


def trade(panel, **options):
    return fl.backtest(panel, **{"forecast": "p", "min_edge": 0, "out": None} | options)


def coin(chance, tosses, seed=0, stated=None):
    """Synthetic: one bet a day at even odds."""
    heads = np.random.default_rng(seed).random(tosses) < chance
    days = np.arange(tosses)
    table = {"market_id": days, "decision_date": days, "resolved_date": days, "outcome": heads}
    return pd.DataFrame(table).assign(market_price=0.5, p=stated or chance, true_probability=chance)


@pytest.fixture(scope="module")
def overlapping():
    """Synthetic: markets last up to 9 days more, forecasts move, and some markets stay open."""
    panel, rng = fl.synthetic_panel(0.1, markets=150, dates=60, quotes=3), np.random.default_rng(0)
    market = pd.factorize(panel["market_id"])[0]
    panel["resolved_date"] += pd.to_timedelta(rng.integers(10, size=150)[market], unit="D")
    panel.loc[market % 40 == 39, ["winning_label", "resolved_date"]] = None
    return panel.assign(p=panel["true_probability"] + rng.normal(0, 0.05, len(panel)))


def by_hand(panel, kelly, fee):
    """The bankroll at the end of each day, from the rules in the manual."""
    cash, bets, most, worth = 1000.0, [], {}, {}
    for day in pd.date_range(panel["decision_date"].min(), panel["resolved_date"].max()):
        wanted = []
        for row in panel[panel["decision_date"] == day].itertuples():
            yes = row.p > row.market_price
            p, price = (row.p, row.market_price) if yes else (1 - row.p, 1 - row.market_price)
            cost, before = price * (1 + fee), most.get(row.market_id, 0)
            if p - price - fee >= 0 and (fraction := (p - cost) / (1 - cost)) > before:
                most[row.market_id] = fraction
                pays = (row.winning_label == ("YES" if yes else "NO")) / cost
                wanted.append((kelly * (fraction - before), pays, row.resolved_date))
        bankroll = cash + sum(spent for spent, _, _ in bets)
        scale = min(bankroll, cash / sum(share for share, _, _ in wanted)) if wanted else 0
        bets += [(share * scale, pays, end) for share, pays, end in wanted]
        cash -= scale * sum(share for share, _, _ in wanted)
        cash += sum(spent * pays for spent, pays, end in bets if end == day)
        bets = [bet for bet in bets if bet[2] != day]
        worth[day] = cash + sum(spent for spent, _, _ in bets)
    return pd.Series(worth)


@pytest.mark.parametrize("kelly", [0.05, 1])
def test_a_second_book_keeping_gives_the_same_bankroll(overlapping, kelly):
    b = trade(overlapping, kelly=kelly, costs={"taker_bps": 100})
    curve = b.bankroll_curve().set_index("date")
    expected = by_hand(overlapping, kelly, 0.01)[curve.index]
    assert curve["bankroll"].tolist() == pytest.approx(expected.tolist())
    assert ("too little money" in repr(b)) == (kelly == 1)
    path = pd.Series([1000, *expected])
    assert b.growth.value == pytest.approx(np.log(path).diff().mean())
    assert b.sharpe.value == pytest.approx(path.pct_change().mean() / path.pct_change().std())
    assert b.drawdown.value == pytest.approx((1 - path / path.cummax()).max())
    for total in (b.total_pnl.value, b.trades["realized_pnl"].sum()):
        assert total == pytest.approx(expected.iloc[-1] - 1000)
    assert tuple(curve[["low", "high"]].iloc[-1] - 1000) == pytest.approx(b.total_pnl.ci())


@pytest.mark.parametrize(
    "settings",
    [
        {"kelly": 2},
        {"kelly": 0.3, "costs": {"depth_bps_per_unit": 5}},
        {"bankroll": 60, "flat_stake": 5},
    ],
)
def test_stakes_never_exceed_what_is_free_and_the_recount_agrees(overlapping, settings):
    b = trade(overlapping, **settings)
    trades = pd.concat([b.trades, b.open_trades])
    cost = trades["stake"] * 1.003
    for day in trades["decision_date"].unique():
        paid = (cost + trades["realized_pnl"])[trades["resolved_date"] < day].sum()
        assert cost[trades["decision_date"] <= day].sum() <= b.config.bankroll + paid + 1e-6
    assert b.certify().level == "L1"


def test_growth_peaks_at_the_kelly_fraction_and_matches_its_closed_form():
    b = trade(coin(0.7, 10_000), costs={"taker_bps": 0})
    growth = {k: b.preview(kelly=k).growth for k in (0.5, 0.8, 1, 1.2)}
    assert max(growth, key=lambda k: growth[k].value) == 1
    assert growth[1].agrees_with(0.7 * math.log(1.4) + 0.3 * math.log(0.6))
    huge = b.reprice(kelly=1)  # more money than a float holds
    assert (huge.gate().outcome, huge.metrics["total_pnl"]) == ("PASS", None)


@pytest.mark.parametrize(
    ("settings", "floor"), [({"kelly": 4}, 1), ({"kelly": 6}, 1), ({"bankroll": 3}, 1.003)]
)
def test_ruin_is_a_result_with_its_date(settings, floor, project):
    tosses = coin(0.6 if "kelly" in settings else 0.4, 500, stated=0.6)
    b = trade(tosses, out="results", **settings)
    curve = b.bankroll_curve()
    assert b.ruin == curve["date"][curve["bankroll"] < floor].iloc[0] == b.trades["row"].max()
    assert b.gate().outcome == b.attempts().gate.outcome == "FAIL" and b.growth.value < 0
    assert f"Ruin on {b.ruin}" in repr(b) and "used up" in b._repr_html_()
    assert b.plot().png() and b.plot(kind="drawdown").png()
    assert (fl.reproduce(b.record).status, b.certify().level) == ("reproduced", "L1")


def test_a_real_edge_does_not_pass_at_stakes_that_are_too_large():
    b = trade(coin(0.6, 600, seed=3))
    assert b.gate().outcome == b.preview(kelly=0.5).gate().outcome == "PASS"
    assert b.preview(kelly=2.2).gate().outcome != "PASS"


def test_markets_that_resolve_on_one_day_are_traded_but_show_no_growth(overlapping):
    b = trade(overlapping.assign(resolved_date=pd.Timestamp("2025-01-01")), kelly=0.01)
    assert len(b.trades) > 100 and b.gate().outcome == "INCONCLUSIVE"
    assert "fewer than 5 dates" in b._repr_html_()


def test_repricing_equals_a_new_run_and_leads_back_to_flat_stakes(overlapping, project):
    flat = trade(overlapping, out="results")
    kelly = flat.reprice(kelly=0.2, bankroll=50)
    assert kelly.metrics == trade(overlapping, kelly=0.2, bankroll=50).metrics
    pd.testing.assert_frame_equal(fl.load_backtest().bankroll_curve(), kelly.bankroll_curve())
    assert kelly.reprice(kelly=0).config.bankroll == 50
    assert kelly.reprice(kelly=0, bankroll=0).record.config == flat.record.config


def test_the_explorer_moves_the_kelly_fraction(overlapping):
    b = trade(overlapping)
    explorer = fl.explore(b).set(kelly=0.25)
    assert "kelly=0.25" in explorer.code and "0.25 of Kelly" in explorer.view.above
    assert explorer.result.metrics == b.reprice(kelly=0.25).metrics
    assert explorer.set(kelly=0).result.metrics == b.metrics


def test_an_explorer_counts_each_setting_and_each_run_once(overlapping, project):
    def interval(tries):
        low, high = b.preview(min_edge=0.1).pnl_per_trade.ci(simultaneous=tries)
        return interval_text(low, high, b.preview(min_edge=0.1).pnl_per_trade.se)

    b = trade(overlapping, out="results")
    explorer = fl.explore(b, min_edge=0.1)
    assert explorer.view.above.count(interval(2)) == 2
    assert explorer.press("record").view.above.count(interval(2)) == 2
    b.reprice(min_edge=0.02), b.reprice(min_edge=0.03)
    above = explorer.set(min_edge=0.05).set(min_edge=0.1).view.above
    assert interval(4) in above and interval(5) in above and "3 more recorded" in above
    assert b.preview(min_profit=0.1).gate().low == b.gate().low


def test_a_setting_that_is_in_the_history_is_not_recorded_again(overlapping, project):
    b = trade(overlapping, out="results")
    earlier, explorer = b.reprice(kelly=0.5), fl.explore(b)
    assert f"Recorded as run {b.record.run_id}" in explorer.view.below
    assert explorer.set(kelly=0.5).result.record.run_id == earlier.record.run_id
    assert "not recorded" in explorer.set(kelly=0.4).view.below
    assert "Recorded as" in explorer.press("record").press("record").view.below
    assert len(fl.runs()) == 3


@pytest.mark.parametrize("scenario", ["forty bets", "long shots"])
def test_the_intervals_cover(scenario):
    found = coverage_bankroll.coverage(coverage_bankroll.SCENARIOS[scenario], 200)
    assert all(held >= 0.93 and given >= 0.9 for held, given in found.values()), found


@pytest.mark.parametrize("drift", [-0.05, 0, 0.3])
def test_a_drawdown_gets_no_interval_from_parts_of_its_series(drift):
    def drawdown(x):
        return (np.maximum.accumulate(x.cumsum()) - x.cumsum()).max()

    returns = np.random.default_rng(0).normal(drift, 1, 1000)
    assert "as a drawdown does" in fl.Estimate.from_statistic(drawdown, returns).method
    assert fl.Estimate.from_statistic(lambda x: np.abs(np.diff(x)).mean(), returns).df > 0
