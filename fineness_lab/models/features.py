"""Turn a table into numbers once, in a way that lets no row learn from another."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.tables import as_dates, find_column
from fineness_lab.tables.dates import looks_like_date

_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")


@dataclass(frozen=True, eq=False)
class Encoder:
    """Numbers stay, dates become days since 1970, and categories their place in sorted order."""

    names: list[str]
    levels: dict[str, list[str]]
    dates: list[str]

    @classmethod
    def of(cls, table: pd.DataFrame, categorical: Collection[str] = ()) -> "Encoder":
        levels, dates = {}, []
        for name, column in table.items():
            kind = "text" if name in categorical else _kind(column)
            if kind == "text":
                levels[name] = sorted({_level(value) for value in column.dropna().unique()})
            elif kind == "date":
                dates.append(name)
        return cls(list(table.columns), levels, dates)

    def encode(self, table: pd.DataFrame) -> "Features":
        """Columns are taken by name, in whatever order they come."""
        values = np.empty((len(table), len(self.names)))
        table = table.rename(columns=str)
        for position, name in enumerate(self.names):
            column = table[name if name in table else find_column(table.columns, name, "feature")]
            values[:, position] = numbers = self._numbers(name, column)
            if (infinite := np.flatnonzero(np.isinf(numbers))).size:
                raise InputError(
                    f"Column {name!r} is infinite in row {infinite[0] + 1}, and in "
                    f"{len(infinite)} in all. Mend those values or drop the column."
                )
        return Features(values, self)

    def _numbers(self, name: str, column: pd.Series) -> np.ndarray:
        if name in self.levels:
            codes, seen = pd.factorize(column)
            places = pd.Index(self.levels[name]).get_indexer([_level(value) for value in seen])
            return np.append(np.where(places < 0, np.nan, places), np.nan)[codes]
        try:
            if name in self.dates:
                dates = (
                    as_dates(column, name)
                    if pd.api.types.infer_dtype(column) == "string"
                    else column
                )
                column = pd.to_datetime(dates, utc=True).dt.as_unit("us") - _EPOCH
            if column.dtype.kind == "m":
                column = column / pd.Timedelta(days=1)
            return column.to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {name!r} is not of the kind it was: {error}") from None


@dataclass(frozen=True, eq=False)
class Features:
    """A matrix with NaN for what is missing, and the encoder that made it."""

    values: np.ndarray
    encoder: Encoder

    @classmethod
    def of(cls, table: pd.DataFrame, categorical: Collection[str] = ()) -> "Features":
        return Encoder.of(table, categorical).encode(table)

    @classmethod
    def signal(cls, y: np.ndarray) -> "Features":
        """One column that is the target itself, for a control to find."""
        return cls(y.astype(float)[:, None], Encoder(["(planted signal)"], {}, []))

    def with_signal(self, y: np.ndarray) -> "Features":
        """A few of these columns, and the signal among them."""
        few, planted = self.encoder.names[:10], self.signal(y)
        encoder = replace(self.encoder, names=few + planted.encoder.names)
        return Features(np.hstack([self.values[:, :10], planted.values]), encoder)

    @property
    def categorical(self) -> list[int]:
        return [i for i, name in enumerate(self.encoder.names) if name in self.encoder.levels]

    def take(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.values[rows], self.encoder)

    def frame(self) -> pd.DataFrame:
        """The table again, with its own names, text and dates."""
        frame = pd.DataFrame(self.values, columns=self.encoder.names)
        for name, levels in self.encoder.levels.items():
            codes = frame[name].fillna(-1).to_numpy(np.intp)
            frame[name] = np.array([*levels, np.nan], object)[codes]
        for name in self.encoder.dates:
            frame[name] = pd.to_datetime(frame[name], unit="D").dt.round("ms")
        return frame


def _kind(column: pd.Series) -> str:
    kind = pd.api.types.infer_dtype(column)
    if kind in ("datetime64", "datetime", "date"):
        return "date"
    if kind == "string" and _evident_dates(column):
        return "date"
    numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "timedelta64")
    return "number" if kind in (*numeric, "empty") else "text"


def _evident_dates(column: pd.Series) -> bool:
    """A DataFrame from pandas.read_csv holds its dates as text."""
    first = column.first_valid_index()
    with suppress(InputError):
        if first is not None and looks_like_date(str(column[first]).strip()):
            return as_dates(column, str(column.name)).dtype.kind == "M"
    return False


def _level(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
