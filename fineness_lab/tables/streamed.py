"""Read a large, clean file straight into numbers, so that its floats are never held as text.

The layout is found from the two ends of the file by the usual rules. If the middle differs from
them, this gives up, and the file is read the careful way.
"""

from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fineness_lab.errors import InputError
from fineness_lab.tables.arff import is_arff
from fineness_lab.tables.cells import Cells, Columns, any_of, blanked, cast_or_none
from fineness_lab.tables.delimited import delimited_grid, even_columns
from fineness_lab.tables.formats import is_json
from fineness_lab.tables.layout import table_in
from fineness_lab.tables.numerals import proves_point
from fineness_lab.tables.options import Options, require_size
from fineness_lab.tables.text import decoded

LARGE_BYTES = 2**23
_END_BYTES = 2**18


def streamed_columns(path: Path, options: Options) -> Columns | None:
    """The columns as floats or text, or None."""
    if path.stat().st_size < LARGE_BYTES or options.types or options.missing:
        return None
    with path.open("rb") as file:
        head = file.read(_END_BYTES) + file.readline(LARGE_BYTES)
        file.seek(max(path.stat().st_size - _END_BYTES, file.tell()))
        tail = file.read().partition(b"\n")[2]
    if b"\0" in head or head.count(b"\n") < 200 or not tail:
        return None
    ends = decoded(head + tail, options)
    if options.encoding != "utf-8" or is_json(ends) or is_arff(ends):
        return None
    try:
        grid = delimited_grid(ends, options)
        named, rows = table_in(grid, options)
    except InputError:
        return None
    kinds = [pa.float64() if _is_float(text) else pa.string() for text in named.values()]
    above = int(rows[0]) - 1
    all_kept = above + len(rows) == len(ends.splitlines()) and len(named) == len(grid.columns) > 1
    # A last row with no first cell may be totals, which only the whole file can show.
    if not (all_kept and pa.float64() in kinds and grid.rows(rows[-1] - 1, 1)[0][0]):
        return None
    with pa.OSFile(str(path)) as file:
        columns = even_columns(file, str(options.separator), kinds, above)
    floats = [column for column in columns if column.type == pa.float64()]
    if not columns or any_of(reduce(pc.and_, map(pc.is_null, floats))):
        return None  # a row without floats may be an empty one
    require_size(len(columns[0]), len(columns))
    return dict(zip(named, columns, strict=True)), np.arange(len(columns[0])) + above + 1


def _is_float(text: Cells) -> bool:
    values = cast_or_none(blanked(text, pc.equal(text, "")), pa.float64())
    return values is not None and proves_point(text)
