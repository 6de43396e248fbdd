"""Compare predictions that lie in files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.predictions import compare_predictions
from fineness_lab.tables import find_column, read_table


def compare_prediction_files(
    truth: str | Path,
    target: str,
    predictions: Mapping[str, str],
    *,
    key: str | None = None,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    **options: Any,
) -> Comparison:
    """Each prediction is a file or a column of `truth`, whose other columns are features.

    A file is joined on `key`, or on a column that it shares with `truth` and that tells the rows
    apart. With no such column, rows line up by position.
    """
    table = read_table(truth)
    roles = {"y": target, "groups": group, "times": time, "weight": weight}
    roles = {role: find_column(table.columns, name) for role, name in roles.items() if name}
    used, found = set(roles.values()), {}
    for model, source in predictions.items():
        if Path(source).is_file() or (source not in table and Path(source).suffix):
            found[model], join = _joined(table, read_table(source), source, key, roles["y"])
            used.add(join)
        else:
            used.add(column := find_column(table.columns, source, "file or column"))
            found[model] = table[column]
    features = table.drop(columns=[name for name in used if name])
    options = {"name": Path(truth).stem} | options | {r: table[name] for r, name in roles.items()}
    return compare_predictions(
        predictions=found, features=features if features.shape[1] else None, **options
    )


def _joined(
    table: pd.DataFrame, frame: pd.DataFrame, source: str, key: str | None, target: str | None
) -> tuple[pd.DataFrame, str | None]:
    ours = {name.casefold(): name for name in table.columns}
    shared = [name for name in frame.columns if name.casefold() in ours]
    if key is None and frame.shape[1] > 1:
        unique = (name for name in shared if table[ours[name.casefold()]].is_unique)
        key = next((name for name in unique if ours[name.casefold()] != target), None)
    if key is not None:
        theirs, key = find_column(frame.columns, key), find_column(table.columns, key)
        if not frame[theirs].is_unique:
            raise InputError(f"{source} has more than one row for the same {theirs!r}.")
        if not (present := table[key].isin(frame[theirs])).all():
            raise InputError(f"{source} has no row for {key} {table[key][~present].iloc[0]!r}.")
        frame = frame.set_index(theirs).loc[table[key]].reset_index(drop=True)
    # A file may repeat the features or the target beside its predictions.
    repeats = [n for n in frame if n in shared and frame[n].equals(table[ours[n.casefold()]])]
    return frame.drop(columns=repeats if len(repeats) < frame.shape[1] else []), key
