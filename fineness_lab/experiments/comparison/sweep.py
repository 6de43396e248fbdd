"""Run every fit of a plan, reuse those that are stored unchanged, and keep each as it ends."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fineness_lab.engine.files import inside, safe_name, write_atomic
from fineness_lab.engine.workers import run_tasks
from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison import layout
from fineness_lab.experiments.comparison.cell import Cell, CellId, Plan, run_cell


@dataclass(frozen=True)
class Resources:
    jobs: int | None = None
    cluster: Any = None
    timeout: float | None = None
    memory_limit_mb: float | None = None


def cell_ids(plan: Plan, seeds: list[int]) -> list[CellId]:
    return [CellId(m, split, seed) for m in plan.models for seed in seeds for split in plan.splits]


def fit_cells(
    plan: Plan, cells: list[CellId], resources: Resources
) -> Iterator[tuple[CellId, Cell]]:
    outcomes = run_tasks(
        run_cell,
        cells,
        shared=plan,
        preload=worker_modules(plan.models),
        progress="Fitting",
        **vars(resources),
    )
    for outcome in outcomes:
        # A path in a message would put the user's name into the record.
        error = outcome.error and outcome.error.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")
        failure: dict[str, Any] = {"error": error, "error_kind": outcome.error_kind}
        if outcome.error_kind == "crash":
            failure["worker_exit_code"] = outcome.exit_code
        yield cells[outcome.index], outcome.value or Cell(failure)


def worker_modules(models: Mapping[str, Any]) -> list[str]:
    return [run_cell.__module__, *(name for model in models.values() for name in model.modules)]


def stored_cells(folder: Path, keys: Mapping[CellId, str], retain: bool) -> dict[CellId, Cell]:
    """The successful, undamaged fits in `folder` that were made under these keys."""
    found = {}
    for cell_id, key in keys.items():
        with suppress(InputError):
            cell = layout.read_cell(folder / f"{layout.cell_stem(cell_id)}.json")
            model_path = cell.record.get("model_path")
            retained = bool(model_path) and inside(folder.parent, model_path or "").is_file()
            usable = cell.failure is None and "pred_sha256" in cell.record
            if usable and cell.record.get("fit_key") == key and (retained or not retain):
                found[cell_id] = cell
    return found


def store_cell(folder: Path, cell_id: CellId, cell: Cell, facts: dict[str, Any]) -> Cell:
    record = facts | cell.record
    where = f"artifacts/{folder.name}/{layout.cell_stem(cell_id)}/{record['run_id']}"
    for name, data in cell.artifacts.items():
        write_atomic(folder.parent / where / name, data)
        record["model_path" if name == "model.pkl" else "leaderboard"] = f"{where}/{name}"
        record["model_retention"] = "retained"
    stored = Cell(record, cell.predicted)
    layout.write_files(folder, layout.cell_files(cell_id, stored))
    return stored


def clear_for(folder: Path, rows_key: str, pending: list[CellId], kept: Iterable[CellId]) -> None:
    """Retire what this sweep outdates, so that the folder never mixes rows, splits or settings.

    Other models' fits on the same rows stay, and so can be compared with these.
    """
    try:
        same_rows = layout.read_manifest(folder).get("rows_key") == rows_key
    except InputError:
        same_rows = False
    refitted = {safe_name(cell.model) for cell in pending}
    reused = {layout.cell_stem(cell) for cell in kept}

    def outdated(path: Path) -> bool:
        if not same_rows or path.parent.name == "analysis":
            return not same_rows or bool(pending)
        stem = path.name.partition(".")[0]
        return "_ms" in stem and stem.rpartition("_ss")[0] in refitted and stem not in reused

    layout.retire(folder, filter(outdated, layout.result_files(folder)))
