"""Give each column of a table a name of its own."""

import unicodedata
from collections import Counter
from itertools import accumulate, takewhile

from fineness_lab.errors import InputError
from fineness_lab.tables.cells import Cells, Row, any_of, holds_text
from fineness_lab.tables.options import Options, counted, listed


def named_columns(
    header: Row, above: list[Row], columns: list[Cells], options: Options
) -> dict[str, Cells]:
    """`above` is the rows over the header, which may hold the titles of groups of columns."""
    if not options.names:
        header = _told_apart(header, above, columns, options)
    used = [
        (" ".join(unicodedata.normalize("NFC", name).splitlines()), column)
        for name, column in zip(header, columns, strict=True)
        if name or any_of(holds_text(column))
    ]
    if len(used) < len(columns):
        options.notes.append(f"Skipped {counted(len(columns) - len(used), 'empty column')}.")
    names = [name or f"column_{position}" for position, (name, _) in enumerate(used, 1)]
    if options.header and (unnamed := [n for n, (h, _) in zip(names, used, strict=True) if not h]):
        options.notes.append(f"Gave names to the columns that had none: {listed(unnamed)}.")
    return with_names(names, [column for _, column in used], options)


def with_names(names: Row, columns: list[Cells], options: Options) -> dict[str, Cells]:
    if not (columns and len(columns[0])):
        raise InputError("It has no rows of data.")
    if options.names and len(options.names) != len(columns):
        raise InputError(
            f"The read option names has {len(options.names)} names for {len(columns)} columns."
        )
    named: dict[str, Cells] = {}
    for name, column in zip(options.names or names, columns, strict=True):
        if name not in named:
            named[name] = column
        elif named[name].equals(column):
            options.notes.append(f"Skipped an exact copy of the column {name!r}.")
        else:
            raise InputError(
                f"Two different columns are named {name!r}. Rename one, or list every column's "
                "name in the read option names."
            )
    return named


def spread(titles: Row) -> Row:
    """A merged cell is saved in its first column only, and stands for those after it."""
    return list(accumulate(titles, lambda before, title: title or before, initial=""))[1:]


def _told_apart(header: Row, above: list[Row], columns: list[Cells], options: Options) -> Row:
    """Put their groups' titles before repeated names, and where that fails, number them."""
    last = dict(zip(header, columns, strict=True))
    if all(last[name].equals(cells) for name, cells in zip(header, columns, strict=True) if name):
        return header
    names = header
    levels = list(takewhile(lambda row: any(row[1:]), filter(any, reversed(above))))
    for titles in map(spread, levels):
        seen = Counter(filter(None, names))
        pairs = zip(titles, names, strict=True)
        titled = [f"{title} {name}".strip() if seen[name] > 1 else name for title, name in pairs]
        names = titled if len(set(titled)) > len(set(names)) else names
    if levels:
        seen = Counter(filter(None, names))
        names = [f"{name} ({n})" if seen[name] > 1 else name for n, name in enumerate(names, 1)]
    if renamed := [new for new, old in zip(names, header, strict=True) if new != old]:
        options.notes.append(
            f"Told repeated names apart by their titles or places: {listed(renamed)}."
        )
    return names
