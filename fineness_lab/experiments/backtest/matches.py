"""From a table with one row a match to a panel with one row an outcome."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.data import load_data
from fineness_lab.errors import InputError, require_choice
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest import columns
from fineness_lab.experiments.backtest.columns import cell, refuse
from fineness_lab.experiments.backtest.config import name_list
from fineness_lab.experiments.backtest.odds import (
    MOST_IN_ALL,
    ODDS,
    read_closing,
    read_prices,
    read_probabilities,
)
from fineness_lab.tables import find_column

ByOutcome = Mapping[Any, str] | str


def match_panel(
    matches: Any,
    *,
    date: str,
    winner: str,
    prices: ByOutcome,
    odds: str | None = None,
    closing: ByOutcome | None = None,
    forecast: ByOutcome | None = None,
    features: Sequence[str] = (),
    teams: Sequence[str] = (),
    segment: str | None = None,
    read_options: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Turn a table with one row a match into a panel. A match resolves at the end of its day.

    Parameters
    ----------
    matches : DataFrame, str or Path
        The table, or its file. Matches that lack a price are left out, with a warning.
    date : str
        The column of the match's date.
    winner : str
        The column of its result, which is empty until it is played.
    prices : dict or str
        For each value of `winner`, the column of its price. One column alone is the price of a
        `winner` of 1, without a margin, in a match that ends 1 or 0.
    odds : {"decimal", "fractional", "american"}, optional
        How `prices` and `closing` are written; by default as prices from 0 to 1.
    closing, forecast : dict or str, optional
        The closing prices and your probabilities, in the form of `prices`.
    features : list of str
        Columns that were known before the match, for a model to learn from.
    teams : list of str
        Columns that name the match in its ``market_id``.
    segment : str, optional
        A column to report on, such as the league.
    read_options : dict, optional
        Options of `read_table`, for a file.

    Returns
    -------
    DataFrame
        For `backtest`, with prices from 0 to 1. The forecast is its column ``"forecast"``. The
        price and the outcome's name are features too.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"day": ["2024-05-01"], "won": "A", "home": "6/4", "away": "1/2"})
    >>> prices = {"H": "home", "A": "away"}
    >>> panel = fl.match_panel(table, date="day", winner="won", prices=prices, odds="fractional")
    >>> panel["market_price"].round(3).tolist()
    [0.4, 0.667]
    """
    if odds is not None:
        require_choice("odds", odds, ODDS)
    table = load_data(matches, read_options).table

    def column(name: str) -> pd.Series:
        return table[find_column(list(table.columns), name)]

    def named(what: str, given: ByOutcome) -> list[pd.Series]:
        if (found := _by_outcome(what, given)).keys() != outcomes.keys():
            raise InputError(
                f"{what} must name a column for each outcome of prices, even an empty one."
            )
        return [column(found[outcome]) for outcome in outcomes]

    outcomes = _by_outcome("prices", prices)
    if odds and len(outcomes) < 2:
        raise InputError(
            "A bookmaker's margin shows only in the odds of all outcomes. "
            "Give each, as in prices={1: 'home_odds', 0: 'away_odds'}."
        )
    quoted = named("prices", prices)
    values = {"market_price": [read_prices(each, odds, optional=True) for each in quoted]}
    if closing is not None:
        values["closing_price"] = [read_closing(c, odds) for c in named("closing", closing)]
        _require_whole(np.sum(values["closing_price"], axis=0), named("closing", closing))
    if forecast is not None:
        values["forecast"] = [read_probabilities(c) for c in named("forecast", forecast)]
    labels, winners = _results(column(winner), list(outcomes), isinstance(prices, str))
    kept = _priced(np.sum(values["market_price"], axis=0), quoted)
    # Each row keeps the price of its other outcomes, so that the panel can be filtered.
    for yes, no in (("market_price", "no_price"), ("closing_price", "closing_no_price")):
        if yes in values and len(quoted) > 1:
            values[no] = [np.sum(values[yes], axis=0) - own for own in values[yes]]
    dates = columns.read_dates(column(date))
    refuse(dates.isna().to_numpy() & kept, str(dates.name), lambda row: "there is no date")
    ids = dates.astype(str) + " #" + pd.Series(np.arange(1, len(table) + 1)).astype(str)
    for number, name in enumerate(name_list("teams", teams)):
        ids += (" v " if number else " ") + column(name).astype("string").fillna("")
    shared = {
        "market_id": ids,
        "decision_date": dates,
        "resolved_date": _when_over(dates),
        "winning_label": winners,
    } | ({} if segment is None else {"segment": column(segment)})
    late = {str(c.name) for c in named("closing", closing)} if closing is not None else set()
    for feature in map(column, name_list("features", features)):
        if feature.name in late | {column(winner).name}:
            raise InputError(f"{feature.name!r} is not known in time, so it cannot be a feature.")
        shared[f"feature_{feature.name}"] = feature
    rows = np.flatnonzero(kept)
    panel = pd.DataFrame(shared).take(rows.repeat(len(labels))).reset_index(drop=True)
    panel.insert(3, "outcome_label", np.tile(labels, len(rows)))
    panel = panel.assign(**{k: np.column_stack(v)[rows].ravel() for k, v in values.items()})
    added = {"feature_price": panel["market_price"], "feature_outcome": panel["outcome_label"]}
    return panel.assign(**{name: each for name, each in added.items() if name not in panel})


def _by_outcome(what: str, given: ByOutcome) -> dict[Hashable, str]:
    if not (isinstance(given, str | Mapping) and given):
        raise InputError(
            f"{what} must give each outcome's column, as in {{'H': 'B365H', ...}}; got {given!r}."
        )
    return {"YES": given} if isinstance(given, str) else dict(given)


def _results(winner: pd.Series, outcomes: list[Hashable], yes_no: bool) -> tuple[Array, Array]:
    """The outcomes' names, and each match's winner in the same spelling."""
    if yes_no:
        quoted, won, labels = columns.read_yes_no(winner)
        quoted = quoted[:1]
    else:
        quoted, won, labels = columns.read_labels(pd.Series(outcomes, dtype=object), winner)
        refuse(
            (won >= 0) & ~np.isin(won, quoted),
            str(winner.name),
            lambda row: f"the winner {cell(winner, row)} has no price",
            f"prices names {', '.join(map(repr, outcomes))}, and needs every outcome.",
        )
    names = np.array([*labels, None], object)
    return names[quoted], names[won]


def _priced(total: Array, quoted: list[pd.Series]) -> Array:
    """Which matches have every price. `total` is their sum."""
    kept, names = ~np.isnan(total), ", ".join(repr(column.name) for column in quoted)
    if not kept.any():
        raise InputError(f"No match has all of {names}.")
    _require_whole(total, quoted)
    if not kept.all():
        warnings.warn(
            f"{np.sum(~kept):,} of {len(kept):,} matches lack a price in {names} and are left "
            f"out. The first is in row {np.argmin(kept) + 1}.",
            stacklevel=3,
        )
    return kept


def _require_whole(total: Array, quoted: list[pd.Series]) -> None:
    names = ", ".join(repr(column.name) for column in quoted)
    refuse(
        ((total < 0.8) | (total > MOST_IN_ALL)) & (len(quoted) > 1),
        str(quoted[0].name),
        lambda row: f"the prices of {names} add up to {total[row]:.2f}, far from 1",
        "Check the columns and odds=, or mend the row.",
    )


def _when_over(starts: pd.Series) -> pd.Series:
    """The end of the day, but six hours at least: in UTC, midnight falls into evening matches."""
    if columns.is_calendar(starts):
        day, over = starts.dt.normalize(), starts + pd.Timedelta(hours=6)
        return day.where(over.dt.normalize() == day, over)
    if starts.abs().max() > 1e8:
        raise InputError(
            "Numbers count as days, and these look like seconds. Convert them with "
            "pandas.to_datetime(..., unit='s')."
        )
    return (
        np.maximum(np.floor(starts) + 0.9999, starts + 0.25) if (starts % 1 > 0).any() else starts
    )
