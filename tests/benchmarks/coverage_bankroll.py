"""How often the intervals of growth, Sharpe ratio, closing-line value and drawdown hold the truth.

The truth of a scenario is the figure over all of its synthetic panels together. Run this file
for the table in docs/betting.md.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from fineness_lab import BacktestConfig
from fineness_lab.experiments.backtest.forecasts import Forecasts
from fineness_lab.experiments.backtest.trading import price_trades

SCENARIOS = {
    "one bet a date": {"markets": 300, "dates": 300},
    "a season": {"markets": 380, "dates": 100},
    "forty bets": {"markets": 40, "dates": 40},
    "no edge": {"markets": 380, "dates": 100, "real": 0},
    "full Kelly, a large edge": {"markets": 200, "dates": 200, "kelly": 1, "error": 0.8},
    "money tied up for 10 dates": {"markets": 600, "dates": 150, "quotes": 10, "kelly": 0.5},
    "shared date shocks": {
        "markets": 600,
        "dates": 60,
        "shock": 0.2,
        "kelly": 0.1,
        "directions": "yes",
    },
    "the same, resolved far apart": {
        "markets": 600,
        "dates": 30,
        "shock": 0.3,
        "delay": 200,
        "kelly": 0.01,
        "directions": "yes",
    },
    "long shots": {"markets": 600, "dates": 150, "prices": (0.01, 0.06), "directions": "yes"},
    "favourites": {"markets": 600, "dates": 150, "prices": (0.01, 0.06), "directions": "no"},
    "flat stakes": {"markets": 380, "dates": 100, "kelly": None, "bankroll": 300},
}


def book(rng, markets, dates, prices=(0.2, 0.8), error=0.3, real=1, quotes=1, shock=0, **settings):
    """The forecast differs from the price by `error` in log odds, of which a share is `real`."""
    delay = rng.integers(settings.pop("delay"), size=markets) if "delay" in settings else 0
    price, gap = rng.uniform(*prices, markets), error * rng.normal(size=markets)
    chance, opens = expit(logit(price) + real * gap), np.arange(markets) * dates // markets
    common = np.sqrt(shock) * rng.normal(size=dates)[opens]
    happened = common + np.sqrt(1 - shock) * rng.normal(size=markets) < ndtri(chance)
    news = np.sqrt(shock) * rng.normal(size=dates)[opens] + rng.normal(size=markets)
    market = np.repeat(np.arange(markets), quotes)
    date = opens[market] + np.tile(np.arange(quotes), markets)
    order = np.argsort(date, kind="stable")
    values = {
        "market_price": price,
        "no_price": 1 - price,
        "predicted_prob": expit(logit(price) + gap),
        "closing_prob": expit(logit(chance) + 0.1 * news),
        "happened": happened.astype(float),
        "known_at": opens + quotes - 1.0 + delay,
    }
    market, date = market[order], date[order]
    table = {name: column[market] for name, column in values.items()}
    table |= {"row": order, "market": market, "date": date, "decision_date": date, "step": 0}
    settings = {"kelly": 0.25, "min_edge": 0} | settings
    config = BacktestConfig.resolve("synthetic", forecast="p", **settings)
    return price_trades(Forecasts(pd.DataFrame(table), [], "synthetic"), config)


def coverage(scenario, runs, names=("growth", "sharpe", "clv", "drawdown")):
    """By figure, the share of the intervals that hold the truth, and of the runs that have one."""
    rng = np.random.default_rng(0)
    books = [book(rng, **scenario) for _ in range(runs)]
    pooled, found = np.concatenate([each.returns.values for each in books]), {}
    for name in names:
        estimates = [getattr(each, name) for each in books]
        values = np.array([each.value for each in estimates])
        truths = {name: pooled.mean() / pooled.std() if name == "sharpe" else values.mean()}
        if name == "drawdown":
            truths["next drawdown"] = np.roll(values, 1)
        low, high = np.transpose([each.ci() for each in estimates])
        given = np.isfinite(high)
        for label, truth in truths.items():
            found[label] = ((low <= truth) & (truth <= high))[given].mean(), given.mean()
    return found


if __name__ == "__main__":
    for title, scenario in SCENARIOS.items():
        found = coverage(scenario, int(sys.argv[1]) if sys.argv[1:] else 1000)
        cells = (
            f"{k} {held:.1%}" + f" (of {n:.0%})" * int(n < 1) for k, (held, n) in found.items()
        )
        print(f"{title}: {', '.join(cells)}", flush=True)
