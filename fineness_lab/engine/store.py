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
    inside,
    json_bytes,
    read_json,
    sha256,
    storage_errors,
    write_atomic,
)
from fineness_lab.errors import InputError, LabError

if TYPE_CHECKING:
    from fineness_lab.engine.record import ReproducibilityRecord

DEFAULT_OUT = "results"
RECORD_FILE = "record.json"
_ABANDONED_SECONDS = 7 * 24 * 3600


def output_root(out: str | Path = DEFAULT_OUT) -> Path:
    """Where runs go. While a notebook is reproduced, that is a scratch folder with no history."""
    return Path(os.environ.get(journal.OUTPUT) or out).expanduser().resolve()


def object_path(root: Path, content_sha256: str) -> Path:
    """Where the history keeps its one copy of a file's content."""
    return root / ".objects" / content_sha256[:2] / content_sha256


class NewRun:
    """A run's folder while it is being written, out of sight of every reader."""

    def __init__(self, root: Path, run_id: str, staging: Path) -> None:
        self.root, self.id, self._staging = root, run_id, staging
        self._files: dict[str, str] = {}

    def put(self, relative: str, data: bytes) -> None:
        """Add a file. Content that an earlier run holds is linked, not stored again."""
        content = self._files[relative] = sha256(data)
        target = inside(self._staging, relative)
        stored = object_path(self.root, content)
        # An edit to an earlier run's file reaches the stored copy, and must not spread from it.
        if not (stored.is_file() and stored.read_bytes() == data):
            write_atomic(stored, data)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(stored, target)
        except OSError:
            target.write_bytes(data)

    def put_unchecked(self, relative: str, data: bytes) -> None:
        """Add a file that the record does not vouch for, since opening it may save it again."""
        write_atomic(inside(self._staging, relative), data)

    def commit(self, record: ReproducibilityRecord) -> ReproducibilityRecord:
        record = replace(record, run_id=self.id, files=self._files)
        write_atomic(self._staging / RECORD_FILE, json_bytes(record.to_dict()), durable=True)
        folder = self.publish()
        journal.note("run", folder=folder)
        return replace(record, folder=folder)

    def publish(self) -> Path:
        """Move the folder into the history. Without a record it is a snapshot, not a run."""
        now = datetime.now(UTC)
        folder = self.root / "runs" / f"{now:%Y-%m-%d}" / f"{now:%H%M%S-%f}-{self.id}"
        folder.parent.mkdir(parents=True, exist_ok=True)
        return self._staging.rename(folder)


def new_run_id() -> str:
    return os.urandom(6).hex()


def run_id_of(folder: Path) -> str:
    return folder.name.rpartition("-")[2]


@contextmanager
def new_run(root: Path, run_id: str | None = None) -> Iterator[NewRun]:
    run_id = run_id or new_run_id()
    staging = root / ".staging" / run_id
    with storage_errors(root):
        staging.mkdir(parents=True)
        try:
            yield NewRun(root, run_id, staging)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def require_writable(root: Path) -> None:
    """Fail before the work, not after it."""
    with new_run(root):
        pass
    # A run that was killed while it wrote leaves a folder here that nothing will finish.
    for abandoned in (root / ".staging").iterdir():
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(abandoned)


def run_folders(root: Path) -> list[Path]:
    """The finished runs under an output folder, oldest first."""
    return sorted(path.parent for path in root.glob(f"runs/*/*/{RECORD_FILE}"))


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
