"""The summary table, and the files under `analysis/`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

import pandas as pd

from fineness_lab.engine.files import csv_bytes, json_bytes, read_json, safe_name, storage_errors
from fineness_lab.engine.store import add_evidence
from fineness_lab.errors import LabError
from fineness_lab.experiments.comparison import layout
from fineness_lab.tables.named_rows import NamedRows

if TYPE_CHECKING:
    from fineness_lab.experiments.comparison.comparison import Comparison
    from fineness_lab.experiments.comparison.swap import Swap

_COSTS = ("fit_s", "predict_ms_per_row_batch", "single_row_p50_ms", "peak_rss_mb")


def summary(c: Comparison) -> pd.DataFrame:
    rows = {}
    for model in dict.fromkeys(cell.model for cell in c.cells):
        row: dict[str, Any] = {}
        for name in c.metric_names if model in c.models else ():
            estimate = c.metric(model, name)
            row |= {name: estimate.value, f"{name}_se": estimate.se}
            row[f"{name}_low"], row[f"{name}_high"] = estimate.ci()
        cells = [cell for cell_id, cell in c.cells.items() if cell_id.model == model]
        row["splits"] = len(c.completed(model)) if model in c.models else 0
        row["failed_fits"] = sum(cell.failure is not None for cell in cells)
        for name in _COSTS:
            if values := [cell.record[name] for cell in cells if cell.record.get(name) is not None]:
                row[name] = median(values)
        rows[model] = row
    return NamedRows(list(rows.values()), pd.Index(list(rows), name="model"))


def pair_name(a: str, b: str) -> str:
    return f"{safe_name(a)}_vs_{safe_name(b)}"


def write_analysis(c: Comparison) -> Path:
    table = c.summary().rename_axis("backend").reset_index()
    calibration = c.calibration().frame()
    if c.classes and len(c.classes) > 2:
        calibration = pd.concat([calibration, c.calibration(per_class=True).frame()])
    files = {
        "summary.csv": csv_bytes(table),
        "calibration.csv": csv_bytes(calibration),
        "slices.csv": csv_bytes(c.slices().frame()),
    }
    pairs = {}
    for a, b in combinations(c.models, 2):
        if c.completed(a, b):
            disputes, name = c.disagreements(a, b), f"disagreements_{pair_name(a, b)}.csv"
            files[name] = csv_bytes(disputes.frame(features=False))
            lift = disputes.trait_lift().set_index("trait").to_dict("index")
            pairs[f"{a}_vs_{b}"] = disputes.facts() | {"trait_lift": lift, "csv": name}
    sources = (cell.record.get("dataset_source") for cell in c.cells.values())
    facts = {
        "dataset": c.name,
        "task": c.task,
        "metric": c.main_metric,
        "model_seed": c.seeds(c.models[0])[0],
        "splits": list(c.testbed.tests),
        "summary": table.to_dict("records"),
        "dataset_source": next(filter(None, sources), None),
        "pairs": pairs,
    }
    return write_current(c, files | {"analysis.json": json_bytes(facts)})


def save_swap(c: Comparison, swap: Swap) -> None:
    """Beside the run for good, and in `analysis/` while the folder still holds these fits."""
    facts = swap.to_dict()
    _made_here(c)[swap.incumbent, swap.candidate] = facts
    if c.record is not None:
        add_evidence(c.record, "swap", facts)
    name = f"swap_{safe_name(swap.incumbent)}_to_{safe_name(swap.candidate)}.json"
    # A read-only folder or a later run is no reason to withhold the verdict.
    with suppress(LabError):
        write_current(c, {name: json_bytes(facts)})


def _made_here(c: Comparison) -> dict[Any, dict[str, Any]]:
    return c.cached("swaps", dict)


def saved_swaps(c: Comparison) -> list[dict[str, Any]]:
    """The verdicts on these fits, newest first."""
    paths = c.folder.glob("analysis/swap_*.json") if c.folder and is_current(c) else ()
    swaps = [read_json(path) for path in sorted(paths, key=lambda path: path.stat().st_mtime)]
    latest = {(swap.get("incumbent"), swap.get("candidate")): swap for swap in swaps}
    latest |= _made_here(c)
    return [swap for swap in reversed(latest.values()) if "sentence" in swap]


def is_current(c: Comparison) -> bool:
    """Whether the comparison's folder still holds its fits, and not a later run's."""
    for cell_id, cell in c.cells.items():
        path = c.folder and c.folder / f"{layout.cell_stem(cell_id)}.json"
        if "fit_key" in cell.record:
            stored = read_json(path) if path and path.is_file() else {}
            if stored.get("fit_key") != cell.record["fit_key"]:
                return False
    return c.folder is not None


def write_current(c: Comparison, files: Mapping[str, bytes]) -> Path:
    if c.folder is None:
        raise LabError("This comparison has no current folder. Open one, such as results/wine.")
    with layout.locked(c.folder.parent, c.folder.name), storage_errors(c.folder):
        if not is_current(c):
            raise LabError(f"{c.folder} now holds a later run. Run this one again to write there.")
        layout.write_files(c.folder / "analysis", files)
    return c.folder / "analysis"
