"""One reader for tables, panels and prediction files."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal, Never

import pandas as pd

from fineness_lab.errors import InputError, suggestion
from fineness_lab.opened import note_read
from fineness_lab.tables import formats
from fineness_lab.tables.arff import arff_columns, is_arff
from fineness_lab.tables.cells import Columns
from fineness_lab.tables.delimited import delimited_grid
from fineness_lab.tables.layout import table_in
from fineness_lab.tables.options import Options, require_bytes
from fineness_lab.tables.reading import Reading
from fineness_lab.tables.streamed import streamed_columns
from fineness_lab.tables.text import decoded, unfenced
from fineness_lab.tables.values import typed_frame


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    skip_rows: int | None = None,
    header: bool | None = None,
    row_names: bool | None = None,
    unit_rows: int | None = None,
    skip_footer: int | None = None,
    names: Sequence[str] | None = None,
    decimal: Literal[".", ","] | None = None,
    date_format: str | Mapping[str, str] | None = None,
    missing: Sequence[str | float] | None = None,
    types: Mapping[str, Literal["text", "number"]] | None = None,
    **unknown: Never,
) -> pd.DataFrame:
    """Read delimited text, Parquet, a workbook, JSON Lines or ARFF, compressed or not.

    The format, the layout and every option left out are found from the content. What is ambiguous
    is refused. `fineness_lab.tables.read_with_report` also says what was skipped or converted.

    Parameters
    ----------
    path : str or path-like
        The file. Its extension does not matter.
    encoding : str, optional
        An encoding to try before UTF-8 and cp1252, such as "cp1251".
    separator : str, optional
        One character. " " means any run of spaces.
    sheet : str, optional
        The name of a workbook's sheet. Needed where several hold a table.
    skip_rows : int, optional
        How many rows lie above the header.
    header : bool, optional
        Whether the first row holds names. If not, columns are column_1, column_2, ...
    row_names : bool, optional
        Whether a header that is one field short leaves out the first column, as R writes it.
    unit_rows : int, optional
        How many rows to skip right below the header.
    skip_footer : int, optional
        How many rows to skip at the end, not counting empty ones. 0 keeps all.
    names : list of str, optional
        A name for every column, in place of the file's.
    decimal : {".", ","}, optional
        The decimal mark of columns, such as 1,234, that do not show their own.
    date_format : str or dict, optional
        "day-first", "month-first", "year-first" or a pattern such as "%Y%j"; or a dict that gives
        one for each column. Without it, dates that fit two orders stay text.
    missing : list, optional
        More values that mean missing, such as [-200, "void"].
    types : dict, optional
        For a column, "text" keeps the cells as written, and "number" reads 007 as 7.
    **unknown
        Any other keyword, such as pandas' `sep`, is refused with the name of the nearest option.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers, true and false, dates or text, under a plain index.

    Raises
    ------
    InputError
        If the file is missing, broken or ambiguous. The message names the option that settles it.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("sales.csv").write_text("day;price\\n01/02/2024;1.234,5\\n03/04/2024;-9\\n")
    >>> fl.read_table("sales.csv", date_format="day-first", missing=[-9])
             day   price
    0 2024-02-01  1234.5
    1 2024-04-03     NaN
    """
    arguments = dict(locals())
    table = read_with_report(**arguments.pop("unknown"), **arguments).table
    note_read(path)
    return table


def read_with_report(path: str | os.PathLike[str], **options: Any) -> Reading:
    """Read a file as `read_table` does, and say what was skipped or converted.

    Parameters
    ----------
    path : str or path-like
        The file.
    **options
        Those of `read_table`: encoding, separator, sheet, skip_rows, header, row_names, unit_rows,
        skip_footer, names, decimal, date_format, missing and types.

    Returns
    -------
    Reading
        The table, the notes, and the options that read it the same way again.

    Examples
    --------
    >>> from pathlib import Path
    >>> from fineness_lab.tables import read_with_report
    >>> _ = Path("sales.csv").write_text("item;price\\npen;1,5\\nink;NA\\n")
    >>> read_with_report("sales.csv")
    Reading: 2 rows and 2 columns (1 number, 1 text), with 1 missing value.
      Read 'NA' as missing in 'price'.
      Read numbers with decimal commas in 'price'.
    """
    settings = Options.checked(options)
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the path of a file; got a {type(path).__name__}.")
    path = Path(path).expanduser()
    try:
        if not path.is_file():
            raise _no_file(path)
        with path.open("rb") as file, ThreadPoolExecutor(1) as thread:
            try:
                require_bytes(path.stat().st_size)
                hashed = thread.submit(hashlib.file_digest, file, "sha256")
                table, used = _streamed(path, deepcopy(settings)) or _whole(path, settings)
            except InputError as error:
                raise InputError(f"{path.name}: {error}") from None
        return Reading(table, used.resolved(), tuple(used.notes), hashed.result().hexdigest())
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from None


def _streamed(path: Path, options: Options) -> tuple[pd.DataFrame, Options] | None:
    columns = streamed_columns(path, options)
    return columns and (typed_frame(*columns, options), options)


def _whole(path: Path, options: Options) -> tuple[pd.DataFrame, Options]:
    data = formats.unpacked(path.read_bytes())
    # The values are read with an eye on the separator, which only delimited text has.
    separator, options.separator = options.separator, None
    is_parquet = data.startswith(b"PAR1\x15") or data[:4] == data[-4:] == b"PAR1"
    if is_parquet:
        columns = formats.parquet_columns(data, options)
    elif formats.is_workbook(data):
        columns = table_in(formats.workbook_grid(data, options), options)
    else:
        columns = _in_text(decoded(data, options), separator, options)
    return typed_frame(*columns, options, stored_types=is_parquet), options


def _in_text(whole: str, separator: str | None, options: Options) -> Columns:
    text = unfenced(whole, options)
    if not text or text.isspace():
        raise InputError("The file is empty.")
    if formats.is_json(text):
        return formats.json_columns(text, options)
    if is_arff(text) and options.skip_rows is None:
        return arff_columns(text, options)
    options.separator, skip_footer = separator, options.skip_footer
    columns = table_in(delimited_grid(text, options), options)
    if text is not whole:
        options.skip_footer = skip_footer  # to record 0 would keep the closing fence next time
    return columns


def _no_file(path: Path) -> InputError:
    if path.is_dir():
        return InputError(f"{str(path)!r} is a folder. Give one file in it.")
    near = suggestion(path.name, os.listdir(path.parent)) if path.parent.is_dir() else ""
    hint = f" {near}" if near.startswith("Did") else ""
    return InputError(f"There is no file {str(path)!r}.{hint}")
