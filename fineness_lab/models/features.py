"""A table's features: as the user gave them, and as numbers for the lab's own learners."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.tables import as_dates, find_column
from fineness_lab.tables.dates import looks_like_date
from fineness_lab.tables.frames import Form, storable, tidy

_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
# Before pandas 3, a step that writes to its rows could change the table behind them.
_SHARES_WRITES = pd.__version__.startswith("2.")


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

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        """A matrix with NaN for what is missing or infinite."""
        values = np.empty((len(table), len(self.names)))
        for position, name in enumerate(self.names):
            values[:, position] = self.numbers(name, table[name])
        values[np.isinf(values)] = np.nan
        return values

    def only(self, names: list[str]) -> "Encoder":
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return Encoder(names, levels, [name for name in self.dates if name in names])

    def numbers(self, name: str, column: pd.Series) -> np.ndarray:
        column = storable(column)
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
    """`table` has the user's own types and index. `values` is made from it when first needed."""

    encoded: np.ndarray | None
    encoder: Encoder
    table: pd.DataFrame | None = None
    form: Form = field(default_factory=Form)

    @classmethod
    def of(
        cls, table: pd.DataFrame, categorical: Collection[str] = (), form: Form | None = None
    ) -> "Features":
        """`table` is tidy, and `form` says how the user gave it."""
        form = form or Form()
        encoder = Encoder.of(table, categorical)
        return cls(None, encoder, form.restored(table), form.without_values())

    @classmethod
    def matched(cls, rows: Any, encoder: Encoder) -> "Features":
        """New rows, whose columns are taken by name in whatever order they come."""
        table, form = tidy(rows)
        names = [
            name if name in table else find_column(table.columns, name, "feature")
            for name in encoder.names
        ]
        table = form.restored(table)[names].set_axis(encoder.names, axis=1)
        return cls(None, encoder, table, form.without_values())

    @cached_property
    def values(self) -> np.ndarray:
        if self.encoded is not None or self.table is None:
            return np.asarray(self.encoded)
        return self.encoder.encode(self.table)

    def __len__(self) -> int:
        return len(self.values if self.table is None else self.table)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def column(self, position: int) -> np.ndarray:
        """One column of `values`, without the cost of all the others."""
        if self.encoded is not None or self.table is None:
            return self.values[:, position]
        name = self.encoder.names[position]
        return self.encoder.numbers(name, self.table[name])

    def holding(self, numbers: bool, table: bool) -> "Features":
        """With only the forms that are needed, so that no other is copied or sent to a worker."""
        if self.table is None:
            return self
        return replace(
            self, encoded=self.values if numbers else None, table=self.table if table else None
        )

    def require_finite(self) -> None:
        for name, column in self.table.items() if self.table is not None else ():
            if column.dtype.kind in "fO" and name not in self.encoder.levels:
                numbers = self.encoder.numbers(name, column)
                if (infinite := np.flatnonzero(np.isinf(numbers))).size:
                    raise InputError(
                        f"Column {name!r} is infinite in row {infinite[0] + 1}, and in "
                        f"{len(infinite)} in all. Mend those values or drop the column."
                    )

    def without(self, dropped: Collection[str]) -> "Features":
        names = self.encoder.names
        if not (gone := {find_column(names, name, "feature") for name in dropped}):
            return self
        if not (kept := [name for name in names if name not in gone]):
            raise InputError("No feature is left once the dropped columns are removed.")
        return self.only(kept)

    def only(self, names: list[str]) -> "Features":
        if names == self.encoder.names:
            return self
        places = pd.Index(self.encoder.names).get_indexer(names)
        encoded = None if self.encoded is None else self.encoded[:, places]
        table = None if self.table is None else self.table[names]
        return Features(encoded, self.encoder.only(names), table, self.form)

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
        encoded = None if self.encoded is None else self.encoded[rows]
        table = None if self.table is None else self.table.iloc[rows]
        return Features(encoded, self.encoder, table, self.form)

    def as_given(self) -> Any:
        """What scikit-learn would hand to an estimator."""
        return (
            self.frame()
            if self.table is None
            else self.form.wrapped(self.table.copy(deep=_SHARES_WRITES))
        )

    def frame(self) -> pd.DataFrame:
        """The table with its names, text and dates, and a plain index."""
        if self.table is not None:
            return self.table.reset_index(drop=True)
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
