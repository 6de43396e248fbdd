"""Choose the trades that a policy makes from some forecasts, and stake them."""

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.bankroll import stake_trades
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.forecasts import Forecasts
from fineness_lab.experiments.backtest.staked import FundedBook, KellyBook

# An edge that equals the minimum on paper must not miss it by rounding.
_ROUNDING = 1e-12


def price_trades(
    forecasts: Forecasts, config: BacktestConfig, doubts: tuple[str, ...] = ()
) -> Book:
    """Apply the config's costs, policy and stakes. A tie goes to the earlier row, and to YES."""
    policy, (fills, edges) = config.trade_policy, offers(forecasts, config)
    edge = np.maximum(*edges)
    minimum = -np.inf if policy.min_edge is None else policy.min_edge - _ROUNDING
    if policy.selection == "top_prob":
        taken = _first_best(forecasts.arrays["predicted_prob"], forecasts.offers)
        taken = taken[edge[taken] > minimum]
    else:
        taken = np.flatnonzero(edge > minimum)
        taken = taken[_first_best(edge[taken], forecasts.offers[taken])]
    side = (edges[1][taken] > edges[0][taken]).astype(np.intp)
    fill, edge = np.where(side, fills[1][taken], fills[0][taken]), edge[taken]
    if config.bankroll is None:
        return Book(forecasts, config, taken, side, fill, edge, doubts)
    if "known_at" not in forecasts.table:
        raise InputError(
            "A bankroll needs to know when money is free again, and this run did not keep when its "
            "markets resolved. Run it again, with a resolved_date column or resolution_lag=."
        )
    bankroll = stake_trades(forecasts, config, taken, side, fill)
    made, kind = bankroll.made, FundedBook if config.kelly is None else KellyBook
    trades = (taken[made], side[made], bankroll.fill, edge[made])
    return kind(forecasts, config, *trades, doubts, bankroll=bankroll)


def offers(forecasts: Forecasts, config: BacktestConfig) -> tuple[list[Array], list[Array]]:
    """Each quote's fills and edges, for YES and for NO. What is not on sale has an edge of -inf."""
    costs, arrays, directions = config.cost_model, forecasts.arrays, config.trade_policy.directions
    # A Kelly stake is not known yet, so it is chosen and sized at the top of the book.
    stake = config.flat_stake if config.kelly is None else costs.depth_reference_stake
    p, fills, edges = arrays["predicted_prob"], [], []
    for name, chance, price in (("yes", p, "market_price"), ("no", 1 - p, "no_price")):
        fills.append(costs.fill(arrays[price], stake))
        edges.append(chance - fills[-1])
        edges[-1] -= costs.fee_rate
        # Nobody sells at 0, where a stake would buy infinitely many shares.
        edges[-1][~(arrays[price] > 0) if name in directions else slice(None)] = -np.inf
    return fills, edges


def _first_best(values: Array, groups: Array) -> Array:
    """The position of the first maximum in each run of `groups`."""
    if (groups[1:] != groups[:-1]).all():
        return np.arange(len(values))
    best = np.full(groups[-1] + 1, -np.inf)
    np.maximum.at(best, groups, values)
    tied = np.flatnonzero(values == best[groups])
    return tied[np.diff(groups[tied], prepend=-1) != 0]
