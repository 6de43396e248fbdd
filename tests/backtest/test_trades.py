import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, log_loss

import fineness_lab as fl
from fineness_lab.estimates import Units
from fineness_lab.experiments.backtest.profit import profit_per_trade
from tests.benchmarks import coverage_trades


@pytest.fixture(scope="module")
def bookmaker():
    """Synthetic matches with three outcomes and a margin, in no particular order."""
    rng = np.random.default_rng(1)
    chance = rng.dirichlet([3, 3, 3], 300)
    rows = [
        (match, match // 8, label, winner, min(1.06 * p * rng.uniform(0.8, 1.2), 1), p)
        for match, winner in enumerate(rng.choice(list("HDA"), p=row) for row in chance)
        for label, p in zip("HDA", chance[match], strict=True)
    ]
    names = ["market_id", "decision_date", "outcome_label", "winning_label", "market_price"]
    table = pd.DataFrame(rows, columns=[*names, "feature_chance"])
    return table.sample(frac=1, random_state=0, ignore_index=True)


def test_trades_equal_a_plain_loop_over_the_rules(quick, bookmaker):
    costs = fl.CostModel(40, 25, 0.004, 10, depth_reference_stake=2)
    b = quick(bookmaker, costs=costs, flat_stake=6, min_edge=0.02, resolution_lag=0)
    quotes = bookmaker.iloc[b.predictions["row"]].assign(p=b.predictions["predicted_prob"].values)
    expected = {}
    for match, rows in quotes.groupby("market_id"):
        bets = []
        for row in rows.itertuples():
            no = max(1 - row.market_price, rows["market_price"].sum() - row.market_price)
            happened = row.outcome_label == row.winning_label
            for p, price, won in (
                (row.p, row.market_price, happened),
                (1 - row.p, no, not happened),
            ):
                fill = min(price * (1 + 0.0025 + 2 * 0.0010) + 0.004, 1)
                bets.append((p - fill - 0.004, 6 / fill * won - 6 - 6 * 0.004))
        if max(bets)[0] >= 0.02:
            expected[match] = max(bets)[1]
    assert set(b.trades["direction"]) == {"yes", "no"}
    assert b.trades.set_index("market_id")["realized_pnl"].to_dict() == pytest.approx(expected)
    assert b.total_pnl.value == pytest.approx(sum(expected.values()))
    assert b.hit_rate.value == pytest.approx(np.mean([pnl > -1 for pnl in expected.values()]))


def test_a_stated_no_price_is_used_and_nothing_is_bought_at_zero(quick, panel):
    panel["no_price"] = np.where(panel.index % 2, 0.31, 0.0)
    trades = quick(panel, directions="no").trades
    assert set(trades["fill_price"]) == {0.31}


def test_skill_equals_scikit_learn(quick, panel):
    b = quick(panel)
    y, model, market = (b.predictions[n] for n in ("happened", "predicted_prob", "market_price"))
    assert b.skill.value == pytest.approx(brier_score_loss(y, market) - brier_score_loss(y, model))
    assert b.log_loss_skill.value == pytest.approx(log_loss(y, market) - log_loss(y, model))


def test_the_break_even_fee_takes_the_whole_profit(quick, panel):
    b = quick(panel, policy="top-bin-yes", flat_stake=3)
    cheap = quick(panel.assign(market_price=panel["market_price"] / 2), policy="top-bin-yes")
    at_break_even = cheap.reprice(costs={"taker_bps": cheap.break_even_bps.value})
    assert at_break_even.total_pnl.value == pytest.approx(0, abs=1e-9)
    assert b.break_even_bps.value == pytest.approx(30 + 1e4 * b.pnl_per_trade.value / 3)


def test_curve_segments_and_steps_add_up_to_the_total(quick, panel):
    b = quick(panel)
    curve, segments = b.profit_curve(), b.segments().set_index("segment")
    by_date = b.trades.groupby("decision_date")["realized_pnl"].sum().cumsum()
    assert curve["profit"].tolist() == pytest.approx(by_date.tolist())
    assert tuple(curve[["low", "high"]].iloc[-1]) == pytest.approx(b.total_pnl.ci())
    falls = [max(0, *by_date.iloc[: i + 1]) - value for i, value in enumerate(by_date)]
    assert curve["drawdown"].tolist() == pytest.approx(falls)
    means = b.trades.groupby("segment")["realized_pnl"].mean()
    assert segments["pnl_per_trade"].to_dict() == pytest.approx(means.to_dict())
    assert sum(step["trades"] for step in b.steps) == segments["trades"].sum() == len(b.trades)


def test_disagreement_names_who_was_right():
    options = {"model": "linear", "out": None, "jobs": 1}
    informed = fl.backtest(fl.synthetic_panel(), **options).disagreement()
    assert informed["right"].iloc[[0, -1]].tolist() == ["model", "model"]
    overfitted = fl.backtest(fl.synthetic_panel(0, markets=2000, quotes=1), out=None).disagreement()
    assert overfitted["right"].iloc[[0, -1]].tolist() == ["market", "market"]


def test_two_pricings_of_one_panel_pair(quick, panel):
    b = quick(panel, policy="top-bin-yes")
    cost = b.pnl_per_trade - b.reprice(costs=fl.CostModel(slippage_bps=100)).pnl_per_trade
    assert cost.paired
    assert 0 < cost.se < b.pnl_per_trade.se / 50


@pytest.mark.parametrize(
    ("options", "why"), [({"min_edge": 0.99}, "No quote met"), ({"stride": 100}, "Lower stride")]
)
def test_no_trades_is_a_clear_result(quick, panel, project, options, why):
    b = quick(panel, out="results", **options)
    assert b.trades.empty and "realized_pnl" in b.trades
    assert math.isnan(b.pnl_per_trade.value) and math.isnan(b.total_pnl.value)
    assert (b.metrics["num_trades"], b.metrics["pnl_per_trade"]) == (0, None)
    assert b.gate().outcome == "INCONCLUSIVE"
    assert why in repr(b) and why in b._repr_html_()
    assert b.segments().empty and b.profit_curve().empty
    assert "no settled trades" in repr(b.plot())
    assert fl.reproduce(b.record).status == "reproduced"
    assert repr(fl.load_backtest()) == repr(b)


def independent(n):
    return Units(n, "trades", groups=np.arange(n), times=np.arange(n))


@pytest.mark.parametrize("won", [0, 1])
def test_trades_that_all_end_alike_get_the_exact_binomial_bound(won):
    profit = profit_per_trade(np.full(40, float(won)), np.full(40, 0.02), independent(40))
    edge = 0.025 ** (1 / 40)
    chances = (edge, 1) if won else (0, 1 - edge)
    assert profit.ci() == pytest.approx([chance / 0.02 - 1 for chance in chances])
    assert profit.se == pytest.approx(math.sqrt(49 / 40))


def test_a_few_dates_give_no_interval(quick, panel):
    b = quick(panel, trade_on="refit_dates", stride=15)
    assert len(b.trades) > 20
    assert b.gate(min_profit=-0.9).outcome == "INCONCLUSIVE"
    assert "fewer than 5 dates" in b._repr_html_()


@pytest.mark.parametrize(
    "scenario",
    ["each market on 10 dates", "shared date shocks", "long shots, fairly priced", "12 trades"],
)
def test_intervals_cover_and_a_gate_without_skill_rarely_passes(scenario):
    rng = np.random.default_rng(0)
    trials = [coverage_trades.trial(rng, **coverage_trades.SCENARIOS[scenario]) for _ in range(400)]
    assert np.mean([e.ci()[0] <= truth <= e.ci()[1] < math.inf for e, truth, _ in trials]) >= 0.92
    assert np.mean([bool(fl.judge(e, at_least=0)) for e, _, _ in trials]) <= 0.05
