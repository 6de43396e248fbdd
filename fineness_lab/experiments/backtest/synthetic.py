"""A synthetic panel whose true edge is known."""

import numpy as np
import pandas as pd

from fineness_lab.errors import require_integer, require_number

MAX_EDGE = 0.3


def synthetic_panel(
    edge: float = 0.25, *, markets: int = 1500, dates: int = 240, quotes: int = 5, seed: int = 0
) -> pd.DataFrame:
    """Make a synthetic panel of yes/no markets whose true edge is known.

    YES has the probability `market_price + edge * feature_signal`, where the signal is 1 or -1.
    With `edge=0` prices are fair, and every trade loses the fee on average. The noise features are
    fixed for a market, so a model that is shown open markets can learn their outcomes by heart.
    `true_probability` is no feature: it is there to check a result against.

    Parameters
    ----------
    edge : float
        From 0 to 0.3.
    markets, dates : int
        How many there are in all.
    quotes : int
        Each market is quoted on so many days in a row, and resolves on the next.
    seed : int
        The seed of all draws.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> len(fl.synthetic_panel(markets=100, quotes=2))
    200
    """
    edge = require_number("edge", edge, 0, MAX_EDGE)
    markets, quotes = require_integer("markets", markets, 1), require_integer("quotes", quotes, 1)
    dates = require_integer("dates", dates, quotes)
    rng = np.random.default_rng(require_integer("seed", seed))
    price = rng.uniform(MAX_EDGE, 1 - MAX_EDGE, markets).round(2)
    signal = rng.choice([-1, 1], markets)
    probability = price + edge * signal
    first_day = np.arange(markets) * (dates - quotes + 1) // markets
    opens = pd.Timestamp("2024-01-01") + pd.to_timedelta(first_day, unit="D")
    table = pd.DataFrame(
        {
            "market_id": [f"m{number:05d}" for number in range(markets)],
            "segment": rng.choice(["politics", "sports", "weather"], markets),
            "decision_date": opens,
            "resolved_date": opens + pd.Timedelta(days=quotes),
            "outcome_label": "YES",
            "winning_label": np.where(rng.random(markets) < probability, "YES", "NO"),
            "market_price": price,
            "true_probability": probability,
            "feature_price": price,
            "feature_signal": signal,
        }
        | {f"feature_noise_{number}": rng.normal(size=markets).round(4) for number in (1, 2, 3)}
    ).iloc[np.repeat(np.arange(markets), quotes)]
    later = pd.to_timedelta(np.tile(np.arange(quotes), markets), unit="D")
    table = table.assign(decision_date=table["decision_date"] + later)
    return table.sort_values("decision_date", kind="stable", ignore_index=True)
