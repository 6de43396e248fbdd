"""Synthetic trades with a known mean profit, measured by the backtest's own estimator."""

from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri, stdtrit

from fineness_lab.estimates import Units
from fineness_lab.experiments.backtest.profit import profit_per_trade, profits

FEE = 0.003


def shocked(rng, opens, dates, shock, persistence):
    """A standard normal for each market, with a part that the markets of one date share."""
    common = rng.normal(size=dates)
    common[1:] *= np.sqrt(1 - persistence**2)
    common = lfilter([1], [1, -persistence], common)
    return np.sqrt(shock) * common[opens] + np.sqrt(1 - shock) * rng.normal(size=len(opens))


def trial(rng, markets, dates, prices, odds=1.0, repeats=1, shock=0.0, persistence=0.0):
    """Each market is traded on `repeats` dates in a row, at one price from `prices(rng, n)`.

    Its true odds are `odds` times the price's. `shock` is the share of the outcome's latent
    variance that the markets of one date have in common, an AR(1) series over dates.
    """
    price = prices(rng, markets)
    chance = odds * price / (odds * price + 1 - price)
    opens = rng.integers(dates, size=markets)
    latent = shocked(rng, opens, dates, shock, persistence)
    counts = np.full(markets, repeats) if isinstance(repeats, int) else repeats(rng, markets)
    market = np.repeat(np.arange(markets), counts)
    date = opens[market] + np.arange(len(market)) - (np.cumsum(counts) - counts)[market]
    won, fill = (latent < ndtri(chance))[market].astype(float), price[market]
    units = Units(len(market), "trades", groups=market, times=date)
    truth = float(profits(chance[market], fill, 1.0, FEE).mean())
    return profit_per_trade(won, fill, units, 1.0, FEE), truth, profits(won, fill, 1.0, FEE)


def between(low, high):
    return lambda rng, n: rng.uniform(low, high, n)


def log_between(low, high):
    return lambda rng, n: np.exp(rng.uniform(np.log(low), np.log(high), n))


def unequal(rng, n):
    return np.minimum(rng.zipf(1.8, n), 40)


EVEN, LONG = between(0.2, 0.8), log_between(0.005, 0.05)
SCENARIOS = {
    "independent markets": {"markets": 500, "dates": 100, "prices": EVEN},
    "each market on 10 dates": {"markets": 150, "dates": 100, "prices": EVEN, "repeats": 10},
    "markets on 1 to 40 dates": {"markets": 80, "dates": 100, "prices": EVEN, "repeats": unequal},
    "shared date shocks": {"markets": 1000, "dates": 40, "prices": EVEN, "shock": 0.3},
    "persistent date shocks": {
        "markets": 1500,
        "dates": 150,
        "prices": EVEN,
        "shock": 0.3,
        "persistence": 0.7,
    },
    "weak shocks that drift slowly *": {
        "markets": 500,
        "dates": 100,
        "prices": EVEN,
        "shock": 0.05,
        "persistence": 0.9,
    },
    "repeated markets and date shocks": {
        "markets": 400,
        "dates": 80,
        "prices": EVEN,
        "repeats": 5,
        "shock": 0.2,
    },
    "long shots, fairly priced": {"markets": 100, "dates": 50, "prices": LONG},
    "long shots at twice their odds": {"markets": 100, "dates": 50, "prices": LONG, "odds": 2},
    "long shots at half their odds": {"markets": 300, "dates": 50, "prices": LONG, "odds": 0.5},
    "long shots among even bets": {"markets": 300, "dates": 60, "prices": log_between(0.002, 0.9)},
    "favourites": {"markets": 60, "dates": 40, "prices": between(0.95, 0.995), "odds": 0.5},
    "12 trades": {"markets": 12, "dates": 60, "prices": between(0.05, 0.9)},
    "30 trades with an edge": {"markets": 30, "dates": 60, "prices": EVEN, "odds": 2.5},
}


def cells():
    for name, scenario in SCENARIOS.items():
        yield name, partial(trial, **scenario)


def gate(rng, bets, dates, edge, shock=0.0, persistence=0.0):
    """Whether our interval lies above zero, and whether that of a t clustered by date does."""
    price, date = EVEN(rng, bets), rng.integers(dates, size=bets)
    won = (rng.random(bets) < price * (1 + edge)).astype(float)
    if shock:
        won = (shocked(rng, date, dates, shock, persistence) < ndtri(price * (1 + edge))) * 1.0
    ours = profit_per_trade(won, price, Units(bets, "trades", groups=np.arange(bets), times=date))
    profit, count = won / price - 1, len(np.unique(date))
    sums = np.bincount(date, profit - profit.mean())
    se = np.sqrt(sums @ sums * count / (count - 1)) / bets
    return ours.ci()[0] > 0, profit.mean() > stdtrit(count - 1, 0.975) * se


def gates():
    for bets, dates, edge in (500, 100, 0.13), (500, 30, 0.13), (2000, 300, 0.06), (500, 100, 0):
        name = f"{bets:,} on {dates} dates, an edge of {edge:.0%}"
        yield name, partial(gate, bets=bets, dates=dates, edge=edge)
    usual = partial(gate, bets=500, dates=100)
    yield (
        "The same, with weak shocks that drift slowly",
        partial(usual, edge=0, shock=0.05, persistence=0.9),
    )
    yield (
        "500 on 100 dates that share shocks, an edge of 16%",
        partial(usual, edge=0.16, shock=0.15),
    )
