"""Archives, workbooks, JSON Lines and Parquet."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from fineness_lab.errors import InputError, require_choice
from fineness_lab.tables.cells import Cells, Columns, Grid, cell_text
from fineness_lab.tables.names import with_names
from fineness_lab.tables.options import (
    MAX_NESTING,
    Options,
    ask,
    listed,
    require_bytes,
    require_size,
)

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9]1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5/\xfd": lambda file: pa.input_stream(file, compression="zstd"),
}
_UNCOMPUTED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def unpacked(data: bytes) -> bytes:
    """The content of a compressed file, or of a zip archive that holds one file."""
    try:
        for magic, opener in _OPENERS.items():
            if re.match(magic, data):
                return _read_all(opener(io.BytesIO(data)))
        if not data.startswith(_ZIP):
            return data
        archive = zipfile.ZipFile(io.BytesIO(data))
        require_bytes(sum(member.file_size for member in archive.infolist()))
        names = [n for n in archive.namelist() if not re.search(r"/$|__MACOSX|\.DS_Store", n)]
        if "[Content_Types].xml" in names or "mimetype" in names:
            return data
        if len(names) != 1:
            raise InputError(f"The archive holds {listed(names)}. Unpack the table first.")
        return archive.read(names[0])
    except _DAMAGE as error:
        raise InputError(f"It is cut short, damaged or encrypted: {error}") from None


def _read_all(stream: Any) -> bytes:
    content = io.BytesIO()
    while piece := stream.read(2**24):
        require_bytes(content.tell() + len(piece))
        content.write(piece)
    return content.getvalue()


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def workbook_grid(data: bytes, options: Options) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_worksheets(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        load = cache(partial(book.get_sheet_by_name, load_merged_cells=False))
        if options.sheet is None:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            options.sheet = _only_table({name: load(name) for name in shown})
        require_choice("sheet", options.sheet, book.sheet_names)
        sheet = load(options.sheet)
        require_size(sheet.height, sheet.width)
        rows = sheet.to_python(skip_empty_area=False)
    except (CalamineError, *_DAMAGE) as error:
        raise InputError(f"It is not a workbook that can be opened: {error}") from None
    if others := [name for name in book.sheet_names if name != options.sheet]:
        options.notes.append(f"Read the sheet {options.sheet!r}, and not {listed(others)}.")
    return Grid.of([[cell_text(cell) for cell in row] for row in rows] or [[""]])


def _check_worksheets(data: bytes) -> None:
    """Refuse what the workbook library would read as empty, or run out of memory on."""
    if not data.startswith(_ZIP):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    sheets = [name for name in archive.namelist() if re.match(r"xl/worksheets/[^/]+$", name)]
    for xml in map(archive.read, sheets):
        if b"</f>" in xml and _UNCOMPUTED.search(xml):
            raise InputError(
                "It has formulas that were never computed. Open it in a spreadsheet and save it."
            )
        if corner := re.search(rb'<dimension ref="[A-Z]+\d+:([A-Z]{3})(\d+)"', xml[:4096]):
            width = sum((letter - 64) * 26**n for n, letter in enumerate(corner[1][::-1]))
            require_size(int(corner[2]), width)


def _only_table(sheets: dict[str, Any]) -> str:
    filled = [name for name, sheet in sheets.items() if sheet.height]
    tables = [name for name in filled if sheets[name].height > 1 and sheets[name].width > 1]
    if len(candidates := tables or filled) > 1:
        raise InputError(
            f"The sheets {listed(candidates)} each hold a table. {ask(f'sheet={candidates[0]!r}')}"
        )
    if not candidates:
        raise InputError("It has no rows of data.")
    return candidates[0]


def parquet_columns(data: bytes, options: Options) -> Columns:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        require_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"It is a damaged Parquet file: {error}") from None
    # pandas stores an unnamed index as a column. A named one is data, and stays.
    used = [n for n, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    table = table.select(used)
    columns = [_plain(column) for column in table.columns]
    return with_names(table.column_names, columns, options), np.arange(1, len(table) + 1)


def _plain(column: Cells) -> Cells:
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64() if column.type.scale else pa.string())
    return column.cast(pa.float64()) if pa.types.is_null(column.type) else column


def is_json(text: str) -> bool:
    return re.match(r'\s*((```|//|#).*\n\s*)*(\[\s*)?\{\s*["}]', text) is not None


def json_columns(text: str, options: Options) -> Columns:
    """One object a row. A nested object becomes columns such as `a.b`; a list stays as text."""
    rows, records = [], []
    for line, record in _json_values(text):
        if not isinstance(record, dict):
            raise InputError(f"Line {line} is not a JSON object, which each row must be.")
        rows.append(line)
        records.append(_flat(record, "", 1))
    names = list(dict.fromkeys(name for record in records for name in record))
    require_size(len(records), len(names))
    if len(records) == 1 and any(str(value)[:1] == "[" for value in records[0].values()):
        raise InputError("It is one JSON document. Save the table with one object a row.")
    columns = [
        pa.chunked_array([[cell_text(record.get(name)) for record in records]], pa.string())
        for name in names
    ]
    return with_names([name.strip() for name in names], columns, options), np.array(rows)


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    decoder, gap = json.JSONDecoder(object_pairs_hook=_unique_keys), re.compile(r"[\s,]*")
    line, done, place = 1, 0, len(text) - len(text.lstrip())
    while place < len(text):
        line, done = line + text.count("\n", done, place), place
        try:
            value, place = decoder.raw_decode(text, place)
        except RecursionError:
            raise _too_deep() from None
        except ValueError as error:
            raise InputError(f"The JSON that starts in line {line} is not valid: {error}") from None
        yield from enumerate(value, 1) if isinstance(value, list) else [(line, value)]
        place = gap.match(text, place).end()  # type: ignore[union-attr]


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {max(keys, key=keys.count)!r} is repeated")
    return record


def _flat(record: dict[str, Any], prefix: str, depth: int) -> dict[str, Any]:
    if depth > MAX_NESTING:
        raise _too_deep()
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(_flat(value, f"{prefix}{key}.", depth + 1))
        else:
            flat[prefix + key] = json.dumps(value) if isinstance(value, list) else value
    return flat


def _too_deep() -> InputError:
    return InputError(f"Its JSON is nested deeper than the limit of {MAX_NESTING} levels.")
