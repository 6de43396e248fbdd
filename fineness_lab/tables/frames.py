"""A table in memory, in the lab's one form, and the way back to the form in which it came."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fineness_lab.errors import InputError

MAX_DENSE_CELLS = 100_000_000


@dataclass(frozen=True, eq=False)
class Form:
    """What `tidy` took from a table, which a user's estimator must get all the same.

    `container` is pandas, polars, numpy, sparse, or, for one column, series, vector or list.
    `labels` holds the column labels that were not text, `columns` those columns that Parquet would
    change, and `types` their Arrow or numpy types where the container is not pandas.
    """

    container: str = "pandas"
    labels: dict[str, Any] = field(default_factory=dict)
    index: pd.Index | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    types: Any = None

    @property
    def is_plain(self) -> bool:
        return self.container == "pandas" and self.index is None and not self.labels | self.columns

    def without_values(self) -> "Form":
        return replace(self, index=None, columns={})

    def restored(self, table: pd.DataFrame) -> pd.DataFrame:
        """Some or all columns of the tidy table, with their own values and index."""
        if changed := [name for name in self.columns if name in table]:
            table = table.copy(deep=False)
            for name in changed:
                table[name] = pd.Series(self.columns[name], dtype=self.columns[name].dtype)
        return table if self.index is None else table.set_axis(self.index)

    def wrapped(self, rows: pd.DataFrame) -> Any:
        """Rows of a restored table, with their own labels and in their own container."""
        if self.container == "polars":
            import polars

            types = {name: kind for name, kind in self.types.items() if name in rows}
            return polars.from_pandas(rows).cast(types)
        if self.labels:
            rows = rows.set_axis(pd.Index([self.labels.get(name, name) for name in rows]), axis=1)
        if self.container == "sparse":
            return self.types(rows.to_numpy())
        if self.container in ("numpy", "vector"):
            values = np.require(rows.to_numpy(self.types), requirements=["C", "W"])
            return values if self.container == "numpy" else values[:, 0]
        if self.container in ("series", "list"):
            return rows.iloc[:, 0] if self.container == "series" else rows.iloc[:, 0].tolist()
        return rows


def tidy(data: Any) -> tuple[pd.DataFrame, Form]:
    """A frame that Parquet can hold: text names, a plain index, and one type a column."""
    try:
        given, form = _as_pandas(data)
        names = [str(label) for label in given.columns]
        table = given.set_axis(names, axis=1).reset_index(drop=True)
        if table.columns.has_duplicates:
            repeated = table.columns[table.columns.duplicated()][0]
            raise InputError(f"Two columns are named {repeated!r}.")
        columns = {}
        for name, dtype in table.dtypes.items():
            if not _is_plain(dtype):
                columns[name], table[name] = table[name].array, storable(table[name])
    except UnicodeError as error:
        raise InputError(f"The table holds text that is not valid Unicode: {error}.") from None
    labels = {name: label for name, label in zip(names, given, strict=True) if name != label}
    index = None if given.index.equals(table.index) else given.index
    return table, replace(form, labels=labels, index=index, columns=columns)


def tidy_frame(data: Any) -> pd.DataFrame:
    return tidy(data)[0]


def index_levels(index: pd.Index | None, taken: Collection[str]) -> dict[str, pd.Index]:
    """The levels that may say something of the rows, by name. One without is called "index"."""
    found = {}
    for position in range(0 if index is None else index.nlevels):
        level = index.get_level_values(position)  # type: ignore[union-attr]
        name = "index" if level.name is None else str(level.name)
        if name not in taken and (level.name is not None or level.dtype.kind not in "iu"):
            found[name] = level.to_timestamp() if isinstance(level, pd.PeriodIndex) else level
    return found


def as_column(values: Any, what: str) -> pd.Series:
    """One value a row, from a Series of any library, an array or a list."""
    if isinstance(values, pd.Series):
        return values
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    try:
        frame = pd.DataFrame(values if hasattr(values, "shape") else pd.Series(list(values)))
    except (TypeError, ValueError):
        frame = pd.DataFrame()
    if frame.shape[1] != 1 or (len(frame) and np.ndim(frame.iat[0, 0])):
        raise InputError(f"{what} must be a column's name, or have one value a row.")
    return frame.iloc[:, 0].rename(
        None if isinstance(frame.columns, pd.RangeIndex) else frame.columns[0]
    )


def _as_pandas(data: Any) -> tuple[pd.DataFrame, Form]:
    if isinstance(data, pd.DataFrame):
        return data, Form()
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, pd.Series) or (library == "polars" and hasattr(data, "to_frame")):
        return as_column(data, "data").to_frame(), Form("series")
    if library == "polars" and hasattr(data, "lazy"):
        data = data.lazy().collect()
        return data.to_pandas(), Form("polars", types=dict(data.schema))
    if hasattr(data, "__arrow_c_stream__"):
        return pa.table(data).to_pandas(), Form()
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data):
        if data.shape[0] * data.shape[-1] > MAX_DENSE_CELLS:
            raise InputError(
                f"The sparse matrix has over {MAX_DENSE_CELLS:,} cells. Give the table that it "
                "was made from, and put the vectorizer or encoder into a pipeline."
            )
        return pd.DataFrame(data.toarray(), copy=False), Form("sparse", types=type(data.tocsr()))
    if isinstance(data, np.ndarray) and data.ndim in (1, 2) and not data.dtype.names:
        container = "numpy" if data.ndim == 2 else "vector"
        return pd.DataFrame(data, copy=False), Form(container, types=data.dtype)
    if isinstance(data, list | tuple) and data:
        if isinstance(data[0], list | tuple | np.ndarray):
            return pd.DataFrame(list(data)), Form("numpy")
        return pd.Series(data).to_frame(), Form("list")
    shape = f" of shape {data.shape}" if hasattr(data, "shape") else ""
    raise InputError(
        "data must be a path, a DataFrame, an Arrow frame or an array of rows; "
        f"got a {type(data).__name__}{shape}."
    )


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype | pd.StringDtype) and dtype != np.dtype(object)


def storable(column: pd.Series) -> pd.Series:
    """The column as the tidy table holds it."""
    if _is_plain(column.dtype):
        return column
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(
        column.dtype.pyarrow_dtype
    ):
        column = pa.chunked_array(pa.table({"": column})[0]).to_pandas().set_axis(column.index)
    if isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex):
        return column.cat.rename_categories(str)
    column = column.infer_objects()
    if column.dtype == object:
        kind = pd.api.types.infer_dtype(column)
        too_large = (
            kind == "integer" and max(-column.dropna().min(), column.dropna().max()) >= 2**63
        )
        if too_large or kind in ("mixed", "mixed-integer"):
            return column.map(str, na_action="ignore")
        if kind == "string":
            "".join(column.dropna()).encode()  # a lone surrogate stops here, with a clear message
    return column
