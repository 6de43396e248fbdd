"""A data set's current folder: a view of the latest runs on its rows, written from those runs."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from fineness_lab.engine import store
from fineness_lab.engine.files import digest, json_bytes, sha256, write_atomic
from fineness_lab.engine.lookup import MANIFEST
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison import folder_format
from fineness_lab.experiments.comparison.archive import ARRAYS
from fineness_lab.experiments.comparison.fit import FitId
from fineness_lab.experiments.comparison.results import Results

_IGNORED = (
    b"# Copies of what ../runs holds. The lab opens this folder without them.\n*_ss*\n*.npy\n"
)


def write_folder(results: Results, record: ReproducibilityRecord) -> Path:
    """Show this run. Other models' fits on the same rows stay, and so can be compared with it.

    The manifest names whole runs at every moment, so a reader or a kill loses nothing.
    """
    assert record.root is not None and record.folder is not None
    folder = record.root / folder_format.folder_name(results.name)
    files = folder_format.format_files(results, record)
    run = {"run": record.folder.relative_to(record.root).as_posix(), "version": version_of(record)}
    ours = {fit_id.model: run for fit_id in results.fits}
    with store.locked(record.root, folder.name):
        before: dict[str, Any] = {}
        with suppress(InputError):
            before = folder_format.read_manifest(folder)
        same_rows = before.get("rows_key") == record.details["rows_key"] and "models" in before
        others = {m: r for m, r in before["models"].items() if m not in ours} if same_rows else {}
        stems = {
            folder_format.fit_stem(FitId(model, 0, 0)).rpartition("_ss")[0] for model in others
        }
        kept = {
            n: h
            for n, h in before.get("sha256", {}).items()
            if "_ms" in n and n.rpartition("_ss")[0] in stems
        }
        same_fits = same_rows and is_current(before, {model: version_of(record) for model in ours})
        outdated = [
            path
            for path in folder.glob("*")
            if folder_format.OURS.fullmatch(path.name) and path.name not in kept
        ]
        outdated += [] if same_fits else analysis_files(folder)
        _keep_unheld(
            folder,
            outdated,
            {*before.get("sha256", {}).values(), *before.get("pending", ())}
            if "models" in before
            else set(),
        )
        hashes = kept | {name: sha256(content) for name, content in files.items()}
        manifest = {
            "schema_version": folder_format.SCHEMA_VERSION,
            "dataset": results.name,
            "rows_key": record.details["rows_key"],
            **results.test_sets.described(),
            "config": record.config,
            "metrics": record.metrics,
            "errors": record.errors,
            "run_folder": run["run"],
            "models": ours | others,
        }
        pending = [*before.get("sha256", {}).values(), *before.get("pending", ()), *hashes.values()]
        write_atomic(folder / MANIFEST, json_bytes(manifest | {"sha256": kept, "pending": pending}))
        for path in outdated:
            path.unlink()
        for name, content in (files | {".gitignore": _IGNORED}).items():
            write_atomic(folder / name, content)
        write_atomic(folder / MANIFEST, json_bytes(manifest | {"sha256": hashes}))
    return folder


def version_of(record: ReproducibilityRecord) -> str:
    """The same for two runs that made the same predictions."""
    return digest([record.files.get(ARRAYS), record.config])


def is_current(manifest: Mapping[str, Any], versions: Mapping[str, str]) -> bool:
    """Whether a folder still shows these versions of these models, and not a later run's."""
    shown = {model: entry["version"] for model, entry in manifest.get("models", {}).items()}
    return versions.items() <= shown.items() and bool(versions) == bool(shown)


def analysis_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("analysis/[!.]*") if path.is_file())


def snapshot(root: Path, paths: Iterable[Path], reason: str, run_ids: Iterable[str] = ()) -> Path:
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    facts = {
        "timestamp": _now(),
        "reason": reason,
        "datasets": sorted({name.partition("/")[0] for name in files} - {*folder_format.RESERVED}),
        "source_run_ids": sorted(run_ids),
    }
    return store.snapshot(root, files | {"snapshot.json": json_bytes(facts)})


def write_invocation(
    root: Path, name: str, cv: str, states: Mapping[FitId, str], run_id: str | None = None
) -> None:
    invocation = {
        "run_id": run_id,
        "timestamp": _now(),
        "status": "finished" if run_id else "running",
        "datasets": [name],
        "backends": list(dict.fromkeys(fit.model for fit in states)),
        "cv": cv,
        "model_seeds": sorted({fit.seed for fit in states}),
        "cells": [
            {"backend": fit.model, "split_seed": fit.split, "model_seed": fit.seed, "status": state}
            for fit, state in states.items()
        ],
    }
    write_atomic(root / "invocation.json", json_bytes(invocation))


def _keep_unheld(folder: Path, outdated: list[Path], held: set[str]) -> None:
    """Before files are replaced, those that no run holds go into a snapshot."""
    hashes = ((path, sha256(path.read_bytes())) for path in outdated)
    if any(h not in held and not store.object_path(folder.parent, h).is_file() for _, h in hashes):
        snapshot(folder.parent, [*outdated, *folder.glob(MANIFEST)], "before-write")


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
