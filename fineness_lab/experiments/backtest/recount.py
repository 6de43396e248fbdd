"""Profit and skill once more, from the predictions, by code that shares nothing with the book."""

from typing import Any

import numpy as np
import pandas as pd


def recount(quotes: pd.DataFrame, config: dict[str, Any]) -> dict[str, Any]:
    costs, policy, stake = config["costs"], config["policy"], config["flat_stake"]
    fee = costs["taker_bps"] / 1e4
    depth = costs["depth_bps_per_unit"] * max(0, stake / costs["depth_reference_stake"] - 1)
    sides = {
        "yes": (quotes["market_price"], quotes["predicted_prob"], quotes["happened"]),
        "no": (quotes["no_price"], 1 - quotes["predicted_prob"], 1 - quotes["happened"]),
    }
    offers = pd.concat(
        quotes[["date", "market"]].assign(price=price, chance=chance, won=won)
        for price, chance, won in (sides[side] for side in policy["directions"])
    ).sort_index(kind="stable", ignore_index=True)
    raised = offers["price"] * (1 + (costs["slippage_bps"] + depth) * 1e-4)
    offers["fill"] = (raised + costs["slippage_fixed"]).clip(upper=1)
    offers["edge"] = (offers["chance"] - offers["fill"] - fee).where(offers["price"] > 0, -np.inf)
    rank_by = "chance" if policy["selection"] == "top_prob" else "edge"
    best = offers.loc[offers.groupby(["date", "market"])[rank_by].idxmax()]
    least = -np.inf if policy["min_edge"] is None else policy["min_edge"] - 1e-12
    trades = best[best["edge"] > least]
    settled = trades.dropna(subset="won")
    profit = stake / settled["fill"] * settled["won"] - stake - stake * fee
    known = quotes.dropna(subset="happened")
    price = known["market_price"]
    if config["skill_against"] == "fair":
        price = (price / (price + known["no_price"])).fillna(0)
    misses = [(chance - known["happened"]).abs() for chance in (price, known["predicted_prob"])]
    eps = np.finfo(float).eps
    market, model = (-np.log((1 - miss).clip(eps, 1 - eps)).mean() for miss in misses)
    return {
        "pnl_per_trade": profit.mean(),
        "total_pnl": profit.sum(min_count=1),
        "hit_rate": settled["won"].mean(),
        "brier_skill": (misses[0] ** 2 - misses[1] ** 2).mean(),
        "log_loss_skill": market - model,
        "num_trades": len(settled),
        "num_open_trades": len(trades) - len(settled),
    }
