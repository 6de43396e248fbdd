"""Find a panel's columns, and read each one. A bad cell is refused by column and row."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError, require_choice
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.config import name_list
from fineness_lab.tables import as_dates, find_column, label_codes

_REQUIRED = ("market_id", "decision_date", "market_price")
_LABELS = ("outcome_label", "winning_label")
CLOSING = ("closing_price", "closing_no_price")
_ROLES = (*_REQUIRED, *_LABELS, *CLOSING, "outcome", "resolved_date", "no_price", "segment")
_FEATURE = "feature_"
_YES_NO = ("yes no", "y n", "true false", "t f", "1 0")
_OTHER_PAIRS = ("up down", "over under", "above below", "win lose", "win loss", "won lost")
OPPOSITES = {tuple(pair.split()[::step]) for pair in _YES_NO + _OTHER_PAIRS for step in (1, -1)}
_MILLISECOND = 1 / 86_400_000


def refuse(bad: Array, column: str, problem: Callable[[int], str], advice: str = "") -> None:
    """Stop at the first row that is `bad`. Rows count from 1, below the header."""
    if (rows := np.flatnonzero(bad)).size:
        more = f" ({len(rows):,} such rows in all)" if len(rows) > 1 else ""
        where = f"Column {column!r}, row {rows[0] + 1}"
        raise InputError(f"{where}: {problem(int(rows[0]))}{more}. {advice}".strip())


def cell(column: pd.Series, row: int) -> str:
    value = column.iloc[row]
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return "NaN" if pd.isna(value) else repr(value) if isinstance(value, str) else str(value)


def find_roles(names: Sequence[str], columns: Mapping[str, Any]) -> dict[str, str]:
    """The table's own name for each role that it fills."""
    found = {}
    for role, name in columns.items():
        if role not in (*_ROLES, "features") and name in _ROLES:  # written as for DataFrame.rename
            role, name = name, role
        require_choice("key of columns", role, (*_ROLES, "features"))
        if role != "features":
            found[role] = find_column(names, name)
    yes_no = "outcome" in found
    for role in _ROLES:
        with suppress(InputError):
            if role not in found and (name := find_column(names, role)) not in found.values():
                found[role] = name
    yes_no = yes_no or ("outcome" in found and not found.keys() & set(_LABELS))
    for role in _LABELS if yes_no else ("outcome",):
        found.pop(role, None)
    for role in _REQUIRED if yes_no else (*_REQUIRED, *_LABELS):
        if role not in found:
            try:
                find_column([name for name in names if name not in found.values()], role)
            except InputError as error:
                raise InputError(f"{error} Or map it: columns={{{role!r}: ...}}.") from None
    return found


def find_features(names: Sequence[str], listed: Any, drop: Sequence[str]) -> list[str]:
    if listed is None:
        features = _starting(names, _FEATURE) or _starting(names, "feature ")
    else:
        features = [find_column(names, name) for name in name_list("features", listed)]
    dropped = {find_column(features, name, "feature") for name in drop}
    if not (features := [name for name in dict.fromkeys(features) if name not in dropped]):
        raise InputError(
            f"The panel has no {_FEATURE}* column to learn from. "
            "Rename some, or list them: columns={'features': [...]}. "
            "To trade probabilities of your own, name their column: forecast=."
        )
    return features


def _starting(names: Sequence[str], prefix: str) -> list[str]:
    return [name for name in names if name.strip().lower().startswith(prefix)]


def read_markets(column: pd.Series) -> Array:
    """Ids keep their letter case, which tells markets apart on some exchanges."""
    codes, ids = pd.factorize(column)
    if not pd.api.types.is_numeric_dtype(ids):
        trimmed = pd.Series(ids).astype(str).str.strip()
        if not trimmed.equals(pd.Series(ids)) or (trimmed == "").any():
            codes = np.append(pd.factorize(trimmed.mask(trimmed == ""))[0], -1)[codes]
    refuse(codes < 0, str(column.name), lambda row: "the market is not named")
    return codes


def read_labels(outcome: pd.Series, winner: pd.Series) -> tuple[Array, Array, list[str]]:
    """Both columns in one numbering, so that `Yes` is `YES` and 1 is 1.0. Missing is -1."""
    (outcomes, quoted), (winners, won) = pd.factorize(outcome), pd.factorize(winner)
    numbers, labels = label_codes(pd.Series([*quoted.tolist(), *won.tolist()], dtype=object))
    return (
        np.append(numbers[: len(quoted)], -1)[outcomes],
        np.append(numbers[len(quoted) :], -1)[winners],
        [str(label) for label in labels],
    )


def read_yes_no(column: pd.Series) -> tuple[Array, Array, list[str]]:
    """One 0/1 column as labels: every row quotes YES."""
    codes, labels = label_codes(column)
    meaning = {word: 1 - side for pair in _YES_NO for side, word in enumerate(pair.split())}
    winners = np.array([*(meaning.get(str(label).lower(), -2) for label in labels), -1])[codes]
    refuse(
        winners == -2,
        str(column.name),
        lambda row: f"{cell(column, row)} is not 0 or 1",
        "Leave it empty while the market is open.",
    )
    return np.ones(len(column), np.intp), winners, ["NO", "YES"]


def read_dates(column: pd.Series) -> pd.Series:
    return as_dates(column, str(column.name))


def is_calendar(dates: pd.Series) -> bool:
    return pd.api.types.is_datetime64_any_dtype(dates)


def in_days(dates: pd.Series, end_of_day: bool = False) -> Array:
    """Days on one scale, NaN where missing. `end_of_day` reads a date without a time as late."""
    if not is_calendar(dates):
        return dates.to_numpy(float, na_value=np.nan)
    start, day = pd.Timestamp(0, unit="s", tz=dates.dt.tz), pd.Timedelta(days=1).as_unit("s")
    days = ((dates - start) / day).to_numpy(float)
    if end_of_day:
        return days + (dates == dates.dt.normalize()).to_numpy() * (1 - _MILLISECOND)
    return days


def from_days(days: Array, like: pd.Series) -> pd.Series:
    """The way back from `in_days`, to dates like those given."""
    if not is_calendar(like):
        return pd.Series(days)
    stamps = pd.Series(np.rint(days / _MILLISECOND).astype("timedelta64[ms]"))
    dates = pd.Timestamp(0, unit="ms", tz=like.dt.tz) + stamps
    ends_a_day = dates.dt.microsecond == 999_000
    return dates.mask(ends_a_day, (dates - pd.Timedelta(hours=12).as_unit("ms")).dt.normalize())


def one_per_market(values: Array, market: Array, source: pd.Series, what: str) -> Array:
    """Spread a market's one value over its rows. NaN is an empty cell."""
    given = np.flatnonzero(~np.isnan(values))
    first = np.full(market.max() + 1, len(values))
    np.minimum.at(first, market[given], given)
    spread = np.append(values, np.nan)[first[market]]

    def problem(row: int) -> str:
        other = first[market[row]]
        here, there = cell(source, row), cell(source, other)
        return f"the market has two {what}, {here} here and {there} in row {other + 1}"

    advice = "Mend the row, or give separate markets separate ids."
    refuse((values != spread) & ~np.isnan(values), str(source.name), problem, advice)
    return spread
