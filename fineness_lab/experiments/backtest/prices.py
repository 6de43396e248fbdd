"""Each quote's prices: to buy YES, to buy NO, and at the close."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.odds import MOST_IN_ALL, read_closing, read_prices

_ROUNDING = 1e-3


def prices_of(column: Mapping[str, pd.Series], offer: Array, odds: str | None) -> dict[str, Array]:
    """`offer` numbers the rows by market and date. `no_price` is NaN where NO is not on sale."""
    yes = read_prices(column["market_price"], odds)
    no = _no_prices(column.get("no_price"), yes, offer, odds)
    prices = {"market_price": yes, "no_price": no}
    if "closing_price" in column:
        closing = read_closing(column["closing_price"], odds)
        # A closing price alone is a probability only in a market that has no margin.
        against = np.where(np.abs(yes + no - 1) < _ROUNDING, 1 - closing, np.nan)
        others = _others(closing, offer)
        all_quoted = np.fmax(yes + _others(yes, offer), closing + others) > 1 - _ROUNDING
        against = np.where(all_quoted & (others > 0), others, against)
        if "closing_no_price" in column:
            stated = read_prices(column["closing_no_price"], odds, True, MOST_IN_ALL)
            against = np.where(np.isnan(stated), against, stated)
        both = closing + against
        prices["closing_prob"] = closing / np.where(both > 0, both, np.nan)
    return prices


def _others(price: Array, offer: Array) -> Array:
    return np.bincount(offer, price)[offer] - price


def _no_prices(stated: pd.Series | None, price: Array, offer: Array, odds: str | None) -> Array:
    """A margin is not a free edge, so NO costs at least the other outcomes.

    A bookmaker sells NO only as those other outcomes, so they must all be quoted.
    """
    others = _others(price, offer)
    implied = np.maximum(1 - price, others)
    if odds is not None:
        implied[price + others < 1 - _ROUNDING] = np.nan
    if stated is None:
        return implied
    given = read_prices(stated, odds, True, MOST_IN_ALL)
    return np.where(np.isnan(given), implied, given)


def odd_prices(
    price: Array, no_price: Array, happened: Array, market: Array, offer: Array
) -> dict[str, str]:
    """Prices that give money away are far more often the wrong column than a real offer."""
    if (cheap := np.mean(price + no_price < 0.97)) > 0.2:
        return {
            "data": f"YES and NO together cost less than they pay in {cheap:.0%} of the rows. "
            "Give the prices at which you can buy, not the bids."
        }
    lean = np.bincount(market, np.nan_to_num((price - 0.5) * (happened - 0.5)))
    if lean.sum() < -4 * np.sqrt(lean @ lean):
        return {
            "data": "The dearer an outcome is, the less often it happens. "
            "Check that market_price is the price of that outcome, and not of its opposite."
        }
    return _odd_totals(price, no_price, happened, market, offer)


def _odd_totals(
    price: Array, no_price: Array, happened: Array, market: Array, offer: Array
) -> dict[str, str]:
    """What the prices of a market's outcomes add up to shows a wrong column, or lost rows."""
    count = np.bincount(offer)
    if count.max() < 2:
        return {}
    total, paid = np.bincount(offer, price)[offer], np.bincount(offer, happened)[offer]
    cheap = (count[offer] > 1) & (total < 0.97)
    gain = np.bincount(market, np.nan_to_num(paid - total) * cheap)
    if cheap.mean() > 0.2 and gain.sum() > 4 * np.sqrt(gain @ gain):
        return {
            "data": f"A market's outcomes together cost less than they pay in {cheap.mean():.0%} "
            "of the rows. Give the prices at which you can buy, not the bids."
        }
    margin = np.median(total[count[offer] == count.max()]) - 1
    lost = (count[offer] < count.max()) & (total < 1) & (no_price == 1 - price)
    if margin > 0.02 and lost.mean() > 0.02:
        return {
            "data": f"Whole markets have a margin of {margin:.0%}, but {lost.mean():.0%} of the "
            "rows lack some of their market's outcomes, so NO is priced without it. Keep all "
            "outcomes of a market, or give no_price."
        }
    return {}
