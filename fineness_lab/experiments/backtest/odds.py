"""Read prices, odds and probabilities, each as a number from 0 to 1."""

import numpy as np
import pandas as pd

from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.columns import cell, refuse

ODDS = {
    "decimal": "decimal odds of 1 or more, such as 2.5",
    "fractional": "fractional odds, such as 6/4 or evens",
    "american": "American odds, such as +150 or -200",
}
# All outcomes together, and so all but one of them, may cost more than they pay.
MOST_IN_ALL = 1.5
_EVENS = r"^(ev|evs|even|evens|pk)$"
# A lone 2.5 is far more likely decimal odds than 2.5 to 1, so only whole numbers may stand alone.
_FRACTION = r"^(\d+\.\d+(?= *[-/:t])|\d+)(?:\.0)?(?: *(?:[-/:]|to) *(\d+(?:\.\d+)?))?$"


def read_prices(
    column: pd.Series, odds: str | None, optional: bool = False, most: float = 1
) -> Array:
    """What a share that pays 1 costs, which is at `most` that. If `optional`, a gap is NaN."""
    if odds is None:
        advice = "Divide cents by 100, or give odds='decimal', 'fractional' or 'american'."
        return _checked(_numbers(column), column, "a price from 0 to 1", advice, optional, most)
    codes, quotes = pd.factorize(column)
    with np.errstate(all="ignore"):
        prices = np.append(1 / _payouts(pd.Series(quotes), odds), np.nan)[codes]
    advice = f"Mend it, or check odds={odds!r}."
    return _checked(np.where(prices > 0, prices, np.nan), column, ODDS[odds], advice, optional)


def read_closing(column: pd.Series, odds: str | None, most: float = 1) -> Array:
    prices = read_prices(column, odds, True, most)
    advice = "Leave it empty where it is not known."
    refuse(prices == 0, str(column.name), lambda row: "0 is no closing price", advice)
    return prices


def read_probabilities(column: pd.Series) -> Array:
    advice = "It cannot be odds or a percentage. Leave it empty where there is no forecast."
    return _checked(_numbers(column), column, "a probability from 0 to 1", advice, True)


def _payouts(quotes: pd.Series, odds: str) -> Array:
    """What a winning stake of 1 brings back, itself included."""
    if odds == "decimal":
        return _numbers(quotes)
    text = quotes.astype(str).astype(object).str.strip().str.lower()
    if odds == "american":
        signed = text.str.replace("\N{MINUS SIGN}", "-").str.replace(_EVENS, "100", regex=True)
        line = _numbers(signed)
        return np.select([line >= 100, line <= -100], [1 + line / 100, 1 - 100 / line], np.nan)
    parts = text.str.replace(_EVENS, "1", regex=True).str.extract(_FRACTION)
    return 1 + _numbers(parts[0]) / np.nan_to_num(_numbers(parts[1]), nan=1)


def _numbers(column: pd.Series) -> Array:
    return pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)


def _checked(
    values: Array, column: pd.Series, what: str, advice: str, optional: bool, most: float = 1
) -> Array:
    bad = ~((values >= 0) & (values <= most))
    if bad.any():
        empty = (column.isna() | column.astype(str).str.strip().eq("")).to_numpy()
        first = np.argmax(bad := bad & ~empty if optional else bad)
        advice = "Remove rows without a quote." if empty[first] else advice
        refuse(bad, str(column.name), lambda row: f"{cell(column, row)} is not {what}", advice)
    return values
