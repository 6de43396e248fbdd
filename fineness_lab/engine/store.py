"""The run history: one dated folder a run, which appears whole and then only gains evidence."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fineness_lab.engine import journal
from fineness_lab.engine.files import (
    MAX_JSON_BYTES,
    inside,
    json_bytes,
    read_json,
    sha256,
    storage_errors,
    write_atomic,
)
from fineness_lab.engine.kept_notebook import keep_notebook
from fineness_lab.engine.project import DEFAULT_OUT, project_folder
from fineness_lab.errors import InputError, LabError

if TYPE_CHECKING:
    from fineness_lab.engine.record import ReproducibilityRecord

RECORD_FILE = "record.json"
_ABANDONED_SECONDS = 7 * 24 * 3600
_FOR_GIT = {
    ".gitignore": "# Working files. Every run opens without them.\n"
    "/.cache/\n/.locks/\n/.objects/\n/.staging/\n/.steps/\n/.probes/\n/artifacts/\n/unfinished/\n",
    ".gitattributes": "# Records hold the hashes of these files, so their line ends must stay.\n"
    "/runs/** -text\n*_ss*_ms*.json -text\n",
}


def output_root(out: str | Path = DEFAULT_OUT) -> Path:
    """Where runs go. `results` is the project's history; any other path starts from here.

    While a notebook is reproduced, every run goes to a scratch folder with no history.
    """
    out = os.environ.get(journal.OUTPUT) or out
    return (project_folder() / out if str(out) == DEFAULT_OUT else Path(out).expanduser()).resolve()


def object_path(root: Path, content_sha256: str) -> Path:
    """Where the history keeps its one copy of a file's content."""
    return root / ".objects" / content_sha256[:2] / content_sha256


def new_run_id() -> str:
    return os.urandom(6).hex()


def run_id_of(folder: Path) -> str:
    return folder.name.rpartition("-")[2]


def commit(
    root: Path,
    record: ReproducibilityRecord,
    files: Mapping[str, bytes],
    notebooks: Mapping[str, bytes] | None = None,
    parent: ReproducibilityRecord | None = None,
) -> ReproducibilityRecord:
    """Add a run to the history. The record holds the hash of each file, but of no notebook.

    The run also gets the other files of its `parent`, unread and with their recorded hashes.
    """
    run_id = record.run_id or new_run_id()
    with _staging(root, run_id) as staging:
        hashes = _put(root, staging, files)
        if parent is not None and parent.folder is not None:
            for name in parent.files.keys() - hashes.keys():
                _link(inside(parent.folder, name), inside(staging, name))
            hashes = parent.files | hashes
        record = replace(record, run_id=run_id, files=hashes)
        for name, content in (notebooks or {}).items():
            keep_notebook(inside(staging, name), content)
        if len(text := json_bytes(record.to_dict())) > MAX_JSON_BYTES:
            raise InputError(f"The record would be over the limit of {MAX_JSON_BYTES >> 20} MB.")
        write_atomic(staging / RECORD_FILE, text, durable=True)
        folder = _publish(root, staging)
    journal.note("run", folder=folder)
    return replace(record, folder=folder)


def snapshot(root: Path, files: Mapping[str, bytes]) -> Path:
    """Add files to the history that are no run, and so have no record."""
    with _staging(root, new_run_id()) as staging:
        _put(root, staging, files)
        return _publish(root, staging)


def require_writable(root: Path) -> None:
    """Fail before the work, not after it."""
    with _staging(root, new_run_id()):
        for name, text in _FOR_GIT.items():
            if not (root / name).exists():
                write_atomic(root / name, text.encode())
    # A run that was killed while it wrote leaves a folder here that nothing will finish.
    for abandoned in (root / ".staging").iterdir():
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(abandoned)


@contextmanager
def locked(root: Path, name: str) -> Iterator[None]:
    """One writer at a time. The system frees the lock if its holder is killed."""
    from filelock import FileLock

    with storage_errors(root):
        (root / ".locks").mkdir(parents=True, exist_ok=True)
        with FileLock(root / ".locks" / name):
            yield


@contextmanager
def _staging(root: Path, run_id: str) -> Iterator[Path]:
    """A run's folder while it is being written, out of sight of every reader."""
    folder = root / ".staging" / run_id
    with storage_errors(root):
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _put(root: Path, staging: Path, files: Mapping[str, bytes]) -> dict[str, str]:
    """Gives each file's hash. Content that an earlier run holds is linked, not stored again."""
    hashes = {name: sha256(data) for name, data in files.items()}
    for name, data in files.items():
        target, stored = inside(staging, name), object_path(root, hashes[name])
        # An edit to an earlier run's file reaches the stored copy, and must not spread from it.
        if not (stored.is_file() and stored.read_bytes() == data):
            write_atomic(stored, data)
        _link(stored, target)
    return hashes


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _publish(root: Path, staging: Path) -> Path:
    now = datetime.now(UTC)
    folder = root / "runs" / f"{now:%Y-%m-%d}" / f"{now:%H%M%S-%f}-{staging.name}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    return staging.rename(folder)


def run_folders(*roots: Path) -> list[Path]:
    """The finished runs under output folders, oldest first. Of copies, the first one counts."""
    files = (file for root in reversed(roots) for file in root.glob(f"runs/*/*/{RECORD_FILE}"))
    found = {file.parts[-3:-1]: file.parent for file in files}
    return [found[when] for when in sorted(found)]


def evidence_path(folder: Path, kind: str, suffix: str) -> Path:
    """A new, dated file name beside a run's record."""
    stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%S-%f}-{os.urandom(2).hex()}"
    return folder / "evidence" / f"{kind}-{stamp}{suffix}"


def add_evidence(record: ReproducibilityRecord, kind: str, facts: Mapping[str, Any]) -> Path | None:
    """Store facts beside the record. Returns None if it has no folder, or that is not writable."""
    if record.folder is None:
        return None
    path = evidence_path(record.folder, kind, ".json")
    stamp = {"created_at": datetime.now(UTC).isoformat(), "record_sha256": record.sha256}
    with suppress(OSError, LabError):
        path.parent.mkdir(exist_ok=True)
        if os.access(path.parent, os.W_OK):
            write_atomic(path, json_bytes({**stamp, **facts}))
            return path
    return None


def read_evidence(record: ReproducibilityRecord, kind: str) -> list[dict[str, Any]]:
    """Evidence of one kind, oldest first, that was gathered on the record as it is now."""
    paths = sorted(record.folder.glob(f"evidence/{kind}-*.json")) if record.folder else []
    found = []
    for path in paths:
        # Damaged evidence supports nothing, and must not make the run unreadable.
        with suppress(InputError):
            found.append(read_json(path))
    expected = record.sha256 if found else None
    return [facts for facts in found if facts.get("record_sha256") == expected]
