"""When each market's outcome became known, and what speaks against the dates that were given."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest import columns
from fineness_lab.experiments.backtest.columns import cell, refuse
from fineness_lab.experiments.backtest.config import BacktestConfig

STAYED_OPEN = (
    "Some markets were still open resolution_lag days after their last quote. If any that "
    "resolved took that long too, the run has seen the future. Add a resolved_date column, or "
    "raise resolution_lag."
)
UNDATED = (
    "Nothing says when markets resolved, so the Sharpe ratio and the drawdown count each at its "
    "last quote."
)
_ENDS = re.compile(r"resol|settle|expir|matur|(end|close|closing)[_ ]?(date|time|at)", re.I)


def when_known(
    column: dict[str, pd.Series],
    market: Array,
    dates: pd.Series,
    day: Array,
    settled: Array,
    config: BacktestConfig,
) -> tuple[Array, list[str], dict[str, str]]:
    lag, resolved = config.resolution_lag, np.full(len(day), np.nan)
    source = column.get("resolved_date")
    if source is not None and source.notna().any():
        resolved = _resolved_days(source, market, dates, day, settled)
        refuse(
            settled & np.isnan(resolved) & (lag is None),
            str(source.name),
            lambda row: "the market has a winner, but no date",
            "Fill it in, or give resolution_lag= in days for such markets.",
        )
    assumed, notes, questions = settled & np.isnan(resolved), [], {}
    if assumed.any():
        if lag is None:
            raise InputError(
                "The panel does not say when its markets resolved, and a wrong guess would let the "
                "run see the future. Add a resolved_date column, or give resolution_lag=: the "
                "most days from a market's last quote to its result, 0 if that is the same day."
            )
        when = f"{lag:g} days after its last quote" if lag else "on the date of its last quote"
        notes.append(f"A market without a resolved_date is taken to resolve {when}.")
        if config.lag_in_whole_days and lag % 1 == 0 and columns.is_calendar(dates):
            quoted = columns.in_days(dates.dt.normalize(), end_of_day=True)
        else:
            quoted = day
        ends = _market_max(quoted, market) + lag
        if (~settled & (ends < day.max())).any():
            questions["splits"] = STAYED_OPEN
        resolved = np.where(assumed, ends, resolved)
    return np.where(settled, resolved, np.inf), notes, questions


def later_ends(table: pd.DataFrame, dates: pd.Series, known_at: Array) -> dict[str, str]:
    """A column that looks like the true dates of resolution, and disproves the stated lag."""
    for name in filter(_ENDS.search, table.columns):
        with suppress(InputError):
            ends = columns.read_dates(table[name])
            alike = columns.is_calendar(ends) and columns.is_calendar(dates)
            if alike and (np.floor(columns.in_days(ends)) > known_at).any():
                return {
                    "splits": f"{name!r} has dates later than resolution_lag allows. If that is "
                    f"when markets resolved, give columns={{'resolved_date': {name!r}}}. If not, "
                    "remove the column."
                }
    return {}


def _resolved_days(
    source: pd.Series, market: Array, dates: pd.Series, day: Array, settled: Array
) -> Array:
    ends = columns.read_dates(source)
    if columns.is_calendar(ends) != columns.is_calendar(dates):
        raise InputError(
            f"Columns {dates.name!r} and {source.name!r} must both hold dates, or both numbers."
        )
    stated = columns.in_days(ends, end_of_day=True)
    resolved = columns.one_per_market(stated, market, source, "resolution dates")
    refuse(
        settled & (day > resolved),
        str(dates.name),
        lambda row: f"the quote of {cell(dates, row)} comes after the market's {source.name}",
        "Remove quotes made after the outcome was known.",
    )
    return resolved


def _market_max(values: Array, market: Array) -> Array:
    """For each row, the largest value in its market. NaN counts only where there is no other."""
    largest = np.full(market.max() + 1, np.nan)
    np.fmax.at(largest, market, values.astype(float))
    return largest[market]
