"""Profit and skill once more, from the predictions, by code that shares nothing with the book."""

import heapq
import math
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.experiments.backtest.columns import in_days


def recount(quotes: pd.DataFrame, config: dict[str, Any]) -> dict[str, Any]:
    costs, policy, stake = config["costs"], config["policy"], config["flat_stake"]
    fee = costs["taker_bps"] / 1e4
    closing = quotes.get("closing_prob", np.nan)
    sides = {
        "yes": (quotes["market_price"], quotes["predicted_prob"], quotes["happened"], closing),
        "no": (
            quotes["no_price"],
            1 - quotes["predicted_prob"],
            1 - quotes["happened"],
            1 - closing,
        ),
    }
    offers = pd.concat(
        quotes.assign(price=price, chance=chance, won=won, close=close)
        for price, chance, won, close in (sides[side] for side in policy["directions"])
    ).sort_index(kind="stable", ignore_index=True)
    offers["fill"] = _fill(offers["price"], 0 if "kelly" in config else stake, costs)
    offers["edge"] = (offers["chance"] - offers["fill"] - fee).where(offers["price"] > 0, -np.inf)
    rank_by = "chance" if policy["selection"] == "top_prob" else "edge"
    best = offers.loc[offers.groupby(["date", "market"])[rank_by].idxmax()]
    least = -np.inf if policy["min_edge"] is None else policy["min_edge"] - 1e-12
    trades = best[best["edge"] > least].sort_index().assign(stake=stake)
    found: dict[str, Any] = {}
    if "bankroll" in config:
        trades, found["growth"] = _from_bankroll(trades, quotes, config)
    if "closing_prob" in quotes:
        found["clv"] = (trades["close"] / trades["fill"] - 1 - fee).mean()
    settled = trades.dropna(subset="won")
    profit = settled["stake"] * (settled["won"] / settled["fill"] - 1 - fee)
    known = quotes.dropna(subset=["happened", "no_price"])
    price = known["market_price"]
    if config["skill_against"] == "fair":
        price = (price / (price + known["no_price"])).fillna(price)
    misses = [(chance - known["happened"]).abs() for chance in (price, known["predicted_prob"])]
    eps = np.finfo(float).eps
    market, model = (-np.log((1 - miss).clip(eps, 1 - eps)).mean() for miss in misses)
    if not profit.abs().sum() > 1e100:  # beyond that, only the growth is reported
        found |= {"pnl_per_trade": profit.mean(), "total_pnl": profit.sum(min_count=1)}
    return found | {
        "hit_rate": settled["won"].mean(),
        "brier_skill": (misses[0] ** 2 - misses[1] ** 2).mean(),
        "log_loss_skill": market - model,
        "num_trades": len(settled),
        "num_open_trades": len(trades) - len(settled),
    }


def _fill(price: Any, stake: float, costs: dict[str, float]) -> Any:
    depth = costs["depth_bps_per_unit"] * max(0, stake / costs["depth_reference_stake"] - 1)
    raised = price * (1 + (costs["slippage_bps"] + depth) * 1e-4)
    return np.minimum(raised + costs["slippage_fixed"], 1)


def _from_bankroll(
    trades: pd.DataFrame, quotes: pd.DataFrame, config: dict[str, Any]
) -> tuple[pd.DataFrame, float]:
    """The trades that are made and the growth, bet by bet in decimals, which cannot overflow."""
    kelly, gross = config.get("kelly"), 1 + config["costs"]["taker_bps"] / 1e4
    cash = start = Decimal(config["bankroll"])
    flat = Decimal(config["flat_stake"] * gross)
    floor = start / 1000 if kelly else flat * Decimal(1 - 1e-9)
    waiting: list[tuple[float, Decimal, Decimal]] = []
    made, held, ruined, last = {}, dict[int, float](), False, math.nan

    def worth() -> Decimal:
        return cash + sum(cost for _, cost, _ in waiting)

    def settle(today: float) -> None:
        nonlocal cash, ruined, last
        while waiting and waiting[0][0] < today:
            last = waiting[0][0]
            while waiting and waiting[0][0] == last:
                cash += heapq.heappop(waiting)[2]
            ruined = ruined or (cash < floor and worth() < floor)

    for day, bets in trades.groupby(in_days(trades["decision_date"])):
        settle(day)
        if ruined:
            break
        wanted, bankroll = dict[Any, Decimal](), worth()
        for bet in bets.itertuples():
            cost, before = bet.fill * gross, held.get(bet.market, 0.0)
            held[bet.market] = max(before, (bet.chance - cost) / (1 - cost) if cost < 1 else 0)
            if not kelly and cash - flat * len(wanted) >= floor:
                wanted[bet] = flat
            elif kelly and (more := kelly * (held[bet.market] - before)) > 1e-12 and cash > 0:
                wanted[bet] = bankroll * Decimal(more)
        asked = sum(wanted.values(), Decimal(0))
        cut, cash = (cash / asked, Decimal(0)) if asked > cash else (1, cash - asked)
        for bet, outlay in wanted.items():
            stake = float(outlay * cut) / gross
            fill = float(_fill(bet.price, min(stake, 1e200), config["costs"]))
            made[bet.Index] = stake, fill
            payout = outlay * cut / Decimal(gross * fill) * (bet.won == 1)
            heapq.heappush(waiting, (bet.known_at, outlay * cut, payout))
    settle(math.inf)
    ends = quotes["known_at"][quotes["known_at"] <= (last if ruined else 1e300)]
    growth = math.nan if math.isnan(last) else float((worth() / start).ln()) / ends.nunique()
    stakes, fills = np.reshape([*made.values()], (-1, 2)).T
    return trades.loc[[*made]].assign(stake=stakes, fill=fills), growth
