"""Make a run the champion, but only one that reproduces and has the level asked for."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from fineness_lab.certification.components import LEVELS
from fineness_lab.displayable import Displayable
from fineness_lab.engine.files import json_bytes, storage_errors, write_atomic
from fineness_lab.engine.lookup import CHAMPION_FILE, load_record
from fineness_lab.engine.recipes import trust_in
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.reproduction import reproduce
from fineness_lab.engine.store import DEFAULT_OUT, output_root
from fineness_lab.errors import LabError, require_choice


class NotPromoted(LabError):
    """The run was examined and fell short. Nothing was written to the registry."""


@dataclass(frozen=True, repr=False)
class Promotion(Displayable):
    _view = "history.promotion"

    record: ReproducibilityRecord
    version: str
    level: str

    def __repr__(self) -> str:
        return (
            f"Run {self.record.run_id} is the champion, as version {self.version}, at {self.level}."
        )


def promote(
    ref: str | Path | ReproducibilityRecord, level: str = "L2", *, out: str | Path | None = None
) -> Promotion:
    """Reproduce and certify the run now, which runs its code. Earlier versions are kept.

    The registry is in `out`, by default the run's own output folder.
    """
    require_choice("level", level := str(level).upper(), LEVELS)
    given = isinstance(ref, ReproducibilityRecord)
    record = (
        ref if isinstance(ref, ReproducibilityRecord) else load_record(ref, out=out or DEFAULT_OUT)
    )
    record = load_record(record.folder) if given and record.folder else record
    if not (report := reproduce(record)):
        raise NotPromoted(f"Not promoted: the run does not reproduce. {report.headline}")
    found, reason = trust_in(record)
    if found < level:
        raise NotPromoted(f"Not promoted: the run is {found}, and {level} is needed. {reason}")
    root = output_root(out or record.root or DEFAULT_OUT)
    registry = root / "registry"
    with storage_errors(registry):
        registry.mkdir(parents=True, exist_ok=True)
        with FileLock(registry / ".lock"):
            taken = [path.name[1:] for path in registry.glob("v*")]
            version = f"v{1 + max(map(int, filter(str.isdecimal, taken)), default=0)}"
            for folder in (registry / version, root):
                champion = {
                    "version": version,
                    "promoted_at": datetime.now(UTC).isoformat(),
                    "level": found,
                    "run_folder": record.folder and Path(os.path.relpath(record.folder, folder)),
                    "reproducibility": record.to_dict(),
                }
                write_atomic(folder / CHAMPION_FILE, json_bytes(champion), durable=True)
    return Promotion(record, version, found)
