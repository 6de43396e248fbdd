"""A checked panel in date order, and when each of its outcomes became known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.data import RunData
from fineness_lab.errors import InputError
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest import columns
from fineness_lab.experiments.backtest.columns import cell, refuse
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.odds import read_probabilities
from fineness_lab.experiments.backtest.prices import odd_prices, prices_of
from fineness_lab.experiments.backtest.resolution import UNDATED, later_ends, when_known
from fineness_lab.models.features import Features
from fineness_lab.tables import find_column, label_codes, read_table
from fineness_lab.tables.frames import Form


@dataclass(frozen=True, eq=False)
class Panel:
    """Rows in date order, and in the table's order within a date.

    `quotes` has what pricing needs. `happened` is NaN while a market is open, and `known_at`, on
    the scale of `days`, is then infinite. `date` numbers the distinct `days`. `open_questions`
    holds what only the user can settle, by the step of the run that it is about. A row
    trains a model until it is `window` days old. With a supplied forecast there are no features.
    """

    quotes: pd.DataFrame
    features: Features
    happened: Array
    known_at: Array
    date: Array
    days: Array
    notes: list[str]
    open_questions: dict[str, str]
    window: float = np.inf

    def first_row(self, date: int) -> int:
        return int(np.searchsorted(self.date, date))

    def known_before(self, date: int) -> Array:
        """The only rows that a fit on this date may learn from."""
        today = self.days[date]
        return np.flatnonzero((self.known_at < today) & (self.expires >= today))

    @property
    def expires(self) -> Array:
        return self.days[self.date] + self.window

    def date_label(self, date: int) -> Any:
        value = self.quotes["decision_date"].iloc[self.first_row(date)]
        if isinstance(value, pd.Timestamp):
            return value.isoformat().removesuffix("T00:00:00")
        return np.asarray(value).item()


def load_panel(path: str | Path) -> pd.DataFrame:
    """Read a panel from a file. `backtest` itself takes every format of `read_table`.

    Parameters
    ----------
    path : str or Path
        A ``.parquet`` or ``.csv`` file.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> fl.synthetic_panel(markets=10).to_csv("panel.csv", index=False)
    >>> len(fl.load_panel("panel.csv"))
    50
    """
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"load_panel reads .parquet or .csv, not {path}. Try read_table.")
    return read_table(path)


def prepare_panel(data: RunData, config: BacktestConfig) -> Panel:
    """Check a table against the rules of a panel, before any fit."""
    table, names = data.table, list(data.table.columns)
    column = {role: table[name] for role, name in columns.find_roles(names, config.columns).items()}
    features, forecast = _inputs(names, config, column)
    if table.empty:
        raise InputError("The panel has no rows.")
    market = columns.read_markets(column["market_id"])
    dates = columns.read_dates(column["decision_date"])
    day = columns.in_days(dates)
    refuse(~np.isfinite(day), str(column["decision_date"].name), lambda row: "there is no date")
    date, days = pd.factorize(day, sort=True)
    outcome, winner, labels = _outcomes(column, market)
    order = _by_date(date)
    offer = number_offers(market, date)
    if offer.max() + 1 < len(offer):
        _refuse_repeats(column, offer * len(labels) + outcome)
    happened = np.where(winner < 0, np.nan, outcome == winner)
    prices = prices_of(column, offer, config.odds)
    quotes = {
        "row": np.arange(len(table)),
        "market_id": column["market_id"],
        "decision_date": dates,
        "segment": _segments(column.get("segment"), len(table)),
        "outcome_label": pd.Index(labels).take(outcome),
        **prices,
        "happened": happened,
        "market": market,
        "date": date,
    }
    known_at, notes, questions = np.full(len(table), np.inf), [UNDATED], dict[str, str]()
    if (
        not forecast
        or config.bankroll
        or "resolved_date" in column
        or config.resolution_lag is not None
    ):
        known_at, notes, questions = when_known(column, market, dates, day, winner >= 0, config)
        quotes["known_at"] = known_at
        if "resolved_date" not in column:
            questions |= later_ends(table, dates, known_at)
    questions |= odd_prices(prices["market_price"], prices["no_price"], happened, market, offer)
    if forecast:
        quotes["predicted_prob"] = read_probabilities(table[forecast])
    encoded = Features.of(table[features], (), data.form if features else Form())
    encoded.require_finite()
    return Panel(
        in_order(pd.DataFrame(quotes, copy=False), order),
        encoded.holding(True, True).take(order),
        happened[order],
        known_at[order],
        date[order],
        days,
        notes,
        questions,
        config.window or np.inf,
    )


def in_order(table: pd.DataFrame, order: Array) -> pd.DataFrame:
    """Most panels are in order already, and a copy of a large one takes long."""
    same = len(order) == len(table) and (order[1:] > order[:-1]).all()
    return (table if same else table.take(order)).reset_index(drop=True)


def _by_date(date: Array) -> Array:
    return np.argsort(date.astype(np.min_scalar_type(date.max())), kind="stable")


def number_offers(market: Array, date: Array) -> Array:
    """Numbers the rows by market and date, in the order in which those first occur."""
    key = date * (market.max(initial=0) + 1) + market
    if (steps := np.diff(key, prepend=-1)).min(initial=0) >= 0:
        return np.cumsum(steps > 0) - 1
    return pd.factorize(key)[0]


def _inputs(
    names: list[str], config: BacktestConfig, column: dict[str, pd.Series]
) -> tuple[list[str], str | None]:
    """The features, or the supplied forecast. What came after the quote can be neither."""
    if config.forecast is None:
        forecast, features = (
            None,
            columns.find_features(names, config.columns.get("features"), config.drop),
        )
    else:
        forecast, features = find_column(names, config.forecast), []
    read = {
        *features,
        forecast,
        *(column[r].name for r in ("market_price", "no_price") if r in column),
    }
    for name in (column[role].name for role in columns.CLOSING if role in column):
        if name in read:
            raise InputError(
                f"{name!r} is the closing price, which is not known when a trade is made. "
                "It cannot also be a feature, the forecast or the price that is paid."
            )
    return features, forecast


def _outcomes(column: dict[str, pd.Series], market: Array) -> tuple[Array, Array, list[str]]:
    if "outcome" in column:
        source = column["outcome"]
        outcome, stated, labels = columns.read_yes_no(source)
    else:
        source, quoted = column["winning_label"], column["outcome_label"]
        outcome, stated, labels = columns.read_labels(quoted, source)
        refuse(outcome < 0, str(quoted.name), lambda row: "the outcome is not named")
    winner = columns.one_per_market(np.where(stated < 0, np.nan, stated), market, source, "winners")
    unmatched = (stated >= 0) & ~np.isin(stated, outcome)
    for pair in np.unique((stated * len(labels) + outcome)[unmatched]):
        won, offered = divmod(pair, len(labels))
        if (labels[won].lower(), labels[offered].lower()) in columns.OPPOSITES:
            unmatched &= (stated != won) | (outcome != offered)
    refuse(
        unmatched,
        str(source.name),
        lambda row: f"the winner {cell(source, row)} matches no outcome anywhere in the panel",
        f"The outcomes are {', '.join(repr(labels[i]) for i in np.unique(outcome)[:8])}. "
        "Leave the winner empty only while a market is open. To bet on some outcomes only, keep "
        "the rows of the others and empty their forecast.",
    )
    return outcome, np.nan_to_num(winner, nan=-1).astype(np.intp), labels


def _refuse_repeats(column: dict[str, pd.Series], key: Array) -> None:
    ids = column["market_id"]
    refuse(
        pd.Index(key).duplicated(),
        str(ids.name),
        lambda row: (
            f"market {cell(ids, row)} repeats row {np.argmax(key == key[row]) + 1}, "
            "with the same date and outcome"
        ),
        "Remove the duplicate rows.",
    )


def _segments(stated: pd.Series | None, rows: int) -> pd.Index:
    if stated is None:
        return pd.Index(["all"]).repeat(rows)
    codes, names = label_codes(stated)
    return pd.Index([*map(str, names), "(none)"]).take(codes)
