"""Write a comparison to the current folder as it goes, and to the history when it is done."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fineness_lab.engine.data import RunData
from fineness_lab.engine.files import json_bytes, sha256, write_atomic
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import new_run, new_run_id, require_writable
from fineness_lab.errors import LabError
from fineness_lab.experiments.comparison import layout
from fineness_lab.experiments.comparison.cell import Cell, CellId
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.hardware import env_block
from fineness_lab.experiments.comparison.sweep import clear_for, store_cell, stored_cells

Fits = Callable[[list[CellId]], Iterable[tuple[CellId, Cell]]]


@dataclass(frozen=True, eq=False)
class Recording:
    """`keys` says what each fit depends on, and `rows_key` what they all do.

    `facts(cell)` gives the fields of a fit's record that are known before it runs.
    """

    data: RunData
    seeds: Mapping[str, int | None]
    keys: dict[CellId, str]
    rows_key: str
    facts: Callable[[CellId], dict[str, Any]]
    extra_files: Mapping[str, bytes]
    keep_data: bool = True
    force: bool = False
    retain: bool = False


def recorded(empty: Comparison, root: Path, recording: Recording, fits: Fits) -> Comparison:
    """Fill a comparison that has no fits yet, from the store or from `fits`."""
    require_writable(root)
    run_id, folder = new_run_id(), root / layout.folder_name(empty.name)
    data = recording.data.located(root, recording.keep_data)
    shared = layout.testbed_files(empty.testbed)
    manifest = _manifest(empty, recording.rows_key, shared)
    common = _common_facts(empty, recording, run_id, data.source)
    with layout.locked(root, folder.name):
        cells = {} if recording.force else stored_cells(folder, recording.keys, recording.retain)
        status = {cell: "cached" if cell in cells else "pending" for cell in recording.keys}
        pending = [cell for cell in recording.keys if cell not in cells]
        clear_for(folder, recording.rows_key, pending, cells)
        layout.write_files(folder, {layout.MANIFEST: json_bytes(manifest)} | shared)
        _write_invocation(root, run_id, empty, status)
        for cell_id, cell in fits(pending):
            identity = {"backend": cell_id.model, "split_seed": cell_id.split}
            identity |= {"model_seed": cell_id.seed, "fit_key": recording.keys[cell_id]}
            facts = identity | recording.facts(cell_id) | common
            cells[cell_id] = store_cell(folder, cell_id, cell, facts)
            status[cell_id] = "failed" if cell.failure else "completed"
        _write_invocation(root, run_id, empty, status)
        comparison = replace(empty, cells={c: cells[c] for c in recording.keys}, folder=folder)
        if not comparison.models:
            first = next(iter(comparison.failures.items()))
            raise LabError(f"Every fit failed. {first[0].model}: {first[1]}")
        details = comparison.details() | {
            "folder": folder.name,
            "fits_reused": len(cells) - len(pending),
        }
        record = ReproducibilityRecord.capture(
            "comparison",
            recording.seeds,
            empty.config,
            data,
            comparison.recorded_metrics(),
            name=empty.name,
            details=details,
        )
        files = {layout.MANIFEST: json_bytes(manifest)} | shared
        for cell_id, cell in cells.items():
            files |= layout.cell_files(cell_id, cell)
        with new_run(root, run_id) as run:
            named = {f"{folder.name}/{name}": content for name, content in files.items()}
            sources = {cell.record["run_id"] for cell in cells.values()}
            layout.fill_snapshot(run, named | dict(recording.extra_files), "run", sources)
            record = run.commit(record)
        assert record.folder is not None
        link = {"run_folder": record.folder.relative_to(root).as_posix()}
        write_atomic(folder / layout.MANIFEST, json_bytes(manifest | link))
    return comparison.with_record(record)


def _manifest(c: Comparison, rows_key: str, shared: Mapping[str, bytes]) -> dict[str, Any]:
    """What the format's own files do not say: class labels, dependence, and the pairing key."""
    testbed = c.testbed
    return {
        "schema_version": layout.SCHEMA_VERSION,
        "dataset": c.name,
        "rows_key": rows_key,
        "pairing_key": testbed.key,
        "n_rows": len(testbed.target.y),
        "classes": testbed.target.classes,
        "cv": testbed.cv,
        "splits": list(testbed.tests),
        "config": c.config,
        "sha256": {name: sha256(data) for name, data in shared.items()},
    }


def _common_facts(
    c: Comparison, recording: Recording, run_id: str, source: str | None
) -> dict[str, Any]:
    config, target = c.config, c.testbed.target
    return {
        "dataset": c.name,
        "run_id": run_id,
        "timestamp": layout.timestamp(),
        "run_type": "smoke" if config.get("smoke") else "benchmark",
        "cv": c.testbed.cv,
        "cv_seed": config.get("cv_seed"),
        "task": target.task,
        "dataset_source": {
            "path": source,
            "sha256": recording.data.reading.file_sha256,
            "fingerprint": recording.data.fingerprint.content_sha256,
            "target": config["target"],
            "task": target.task,
            "excluded": config.get("drop", []),
            "categorical": config.get("categorical", []),
            "class_labels": target.classes,
        },
        "env": env_block(config.get("device", "cpu")),
    }


def _write_invocation(root: Path, run_id: str, c: Comparison, status: dict[CellId, str]) -> None:
    cells = [
        {"backend": cell.model, "split_seed": cell.split, "model_seed": cell.seed, "status": state}
        for cell, state in status.items()
    ]
    invocation = {
        "run_id": run_id,
        "timestamp": layout.timestamp(),
        "status": "running" if "pending" in status.values() else "finished",
        "datasets": [c.name],
        "backends": list(dict.fromkeys(cell.model for cell in status)),
        "cv": c.testbed.cv,
        "model_seeds": sorted({cell.seed for cell in status}),
        "cells": cells,
    }
    write_atomic(root / "invocation.json", json_bytes(invocation))
