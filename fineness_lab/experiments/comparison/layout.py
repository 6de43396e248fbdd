"""The files of a comparison: their names, the current folder, and its snapshots."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from fineness_lab.engine.files import (
    array_bytes,
    json_bytes,
    read_array,
    read_json,
    safe_name,
    sha256,
    storage_errors,
    write_atomic,
)
from fineness_lab.engine.store import NewRun, new_run, object_path
from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison.cell import Cell, CellId
from fineness_lab.experiments.comparison.testbed import Testbed

MANIFEST = "comparison.json"
SCHEMA_VERSION = 1
CELL_FILE = re.compile(r"(.+)_ss(\d+)_ms(\d+)\.json")
_OURS = re.compile(r".+_ss\d+(_ms\d+)?\.(json|npy|pred\.npy)|groups\.npy|times\.npy")
_RESERVED = ("runs", "report", "smoke", "artifacts", "registry", "evidence", "models")


def folder_name(dataset: str) -> str:
    return safe_name(f"{dataset}-data" if dataset.lower() in _RESERVED else dataset)


def cell_stem(cell: CellId) -> str:
    return f"{safe_name(cell.model)}_ss{cell.split}_ms{cell.seed}"


def testbed_files(testbed: Testbed) -> dict[str, bytes]:
    arrays = {"groups.npy": testbed.groups, "times.npy": testbed.times}
    for split, rows in testbed.tests.items():
        arrays |= {f"y_test_ss{split}.npy": testbed.target.y[rows], f"idx_test_ss{split}.npy": rows}
    return {name: array_bytes(array) for name, array in arrays.items() if array is not None}


def cell_files(cell_id: CellId, cell: Cell) -> dict[str, bytes]:
    """The predictions come first, since a record vouches for them."""
    stem, files, record = cell_stem(cell_id), {}, cell.record
    if cell.predicted is not None:
        files[f"{stem}.pred.npy"] = data = array_bytes(cell.predicted)
        record = record | {"pred_sha256": sha256(data)}
    return files | {f"{stem}.json": json_bytes(record)}


def read_cell(path: Path) -> Cell:
    record = read_json(path)
    if record.get("error") or record.get("refused"):
        return Cell(record)
    return Cell(record, read_array(path.with_suffix(".pred.npy"), record.get("pred_sha256")))


def read_manifest(folder: Path) -> dict[str, Any]:
    return read_json(folder / MANIFEST) if (folder / MANIFEST).is_file() else {}


def result_files(folder: Path) -> list[Path]:
    """The files of the format. Anything else in the folder is the user's, and is left alone."""
    ours = [
        path for path in folder.glob("*") if _OURS.fullmatch(path.name) or path.name == MANIFEST
    ]
    return sorted([*ours, *(path for path in folder.glob("analysis/[!.]*") if path.is_file())])


@contextmanager
def locked(root: Path, name: str) -> Iterator[None]:
    """One writer at a time. The system frees the lock if its holder is killed."""
    with storage_errors(root):
        (root / ".locks").mkdir(parents=True, exist_ok=True)
        lock = FileLock(root / ".locks" / name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        path = folder / name
        if not (path.is_file() and path.read_bytes() == data):
            write_atomic(path, data)


def retire(folder: Path, paths: Iterable[Path]) -> None:
    """Remove current files, once the history holds each of them."""
    root, paths = folder.parent, list(paths)
    with storage_errors(folder):
        hashes = (sha256(path.read_bytes()) for path in paths if path.name != MANIFEST)
        if not all(object_path(root, content).is_file() for content in hashes):
            snapshot(root, result_files(folder), "before-write")
        # Records go first, so that none is left without its predictions.
        for path in sorted(paths, key=lambda path: not CELL_FILE.fullmatch(path.name)):
            path.unlink()


def snapshot(root: Path, paths: Iterable[Path], reason: str) -> Path:
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    sources = set()
    for name in files:
        if CELL_FILE.fullmatch(name):
            with suppress(InputError):
                sources.add(str(read_json(root / name).get("run_id")))
    with new_run(root) as run:
        fill_snapshot(run, files, reason, sources - {"None"})
        return run.publish()


def fill_snapshot(run: NewRun, files: Mapping[str, bytes], reason: str, ids: Iterable[str]) -> None:
    for name, data in files.items():
        run.put(name, data)
    facts = {
        "id": run.id,
        "timestamp": timestamp(),
        "reason": reason,
        "datasets": sorted({name.partition("/")[0] for name in files} - set(_RESERVED)),
        "source_run_ids": sorted(ids),
    }
    run.put("snapshot.json", json_bytes(facts))


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
