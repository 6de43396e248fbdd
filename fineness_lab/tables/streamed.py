"""Read a large, clean file block by block, so that its floats are never held as text.

The layout is found from the two ends of the file by the usual rules. At the first sign that the
middle differs from them, this gives up, and the file is read the careful way.
"""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import any_of, blanked, cast_or_none
from fineness_lab.tables.delimited import as_utf8, delimited_grid, even_table
from fineness_lab.tables.formats import is_json
from fineness_lab.tables.layout import table_in
from fineness_lab.tables.numerals import proves_point
from fineness_lab.tables.options import Options, require_size

BLOCK_BYTES = 2**22
_END_BYTES = 2**18


def streamed_columns(file: BinaryIO, options: Options, hashed: Any) -> dict[str, Any] | None:
    """The columns as floats or text, or None. `hashed` is given every byte that is parsed."""
    size = os.fstat(file.fileno()).st_size
    if size < 2 * BLOCK_BYTES or options.types or options.missing:
        return None
    head = file.read(_END_BYTES) + file.readline(BLOCK_BYTES)
    file.seek(max(size - _END_BYTES, len(head)))
    tail = file.read(_END_BYTES).partition(b"\n")[2]
    kinds = _kinds_of_clean_file(head, tail, options)
    if pa.float64() not in kinds.values():
        return None
    file.seek(0)
    hashed.update(file.readline())
    tables = []
    for table in _parsed_blocks(file, str(options.separator), list(kinds.values()), hashed):
        if table is None:
            return None
        tables.append(table)
    columns = pa.concat_tables(tables).columns
    require_size(len(columns[0]), len(columns))
    floats = [column for column in columns if column.type == pa.float64()]
    if all(column.null_count for column in floats) and any_of(
        reduce(pc.and_, map(pc.is_null, floats))
    ):
        return None  # this may be an empty row
    return dict(zip(kinds, columns, strict=True))


def _kinds_of_clean_file(head: bytes, tail: bytes, options: Options) -> dict[str, pa.DataType]:
    if b"\0" in head or head.count(b"\n") < 200 or not tail or is_json(head):
        return {}
    try:
        grid = delimited_grid(as_utf8(head + tail, options), options)
        named, rows = table_in(grid, options)
    except InputError:
        return {}
    whole = len(rows) + 1 == len(grid.columns[0]) and len(named) == len(grid.columns) > 1
    # A last row with no first cell may be totals, which only the whole file can show.
    even = grid.lengths is None and grid.rows(len(rows), 1)[0][0]
    if not (whole and even and options.header and options.encoding == "utf-8"):
        return {}
    return {name: pa.float64() if _is_float(text) else pa.string() for name, text in named.items()}


def _is_float(text: Any) -> bool:
    values = cast_or_none(blanked(text, pc.equal(text, "")), pa.float64())
    return values is not None and proves_point(text)


def _parsed_blocks(file: BinaryIO, separator: str, kinds: list[Any], hashed: Any) -> Iterator[Any]:
    def parsed(block: bytes) -> Any:
        cut_in_quotes = b'"' in block and block.count(b'"') % 2
        return None if cut_in_quotes else even_table(block, separator, kinds, threads=False)

    waiting: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        while block := file.read(BLOCK_BYTES):
            block += file.readline()
            waiting.append(threads.submit(parsed, block))
            hashed.update(block)
            if len(waiting) > pa.cpu_count() + 1:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
