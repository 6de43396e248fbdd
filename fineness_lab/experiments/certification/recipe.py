"""Run a recorded certification again."""

from pathlib import Path
from typing import Any

from fineness_lab.engine.record import MalformedRecord, ReproducibilityRecord
from fineness_lab.experiments.certification.recorded import certify_apart

_CONFIG = ("checks", "ledger", "mutate", "check", "seed")


def rerun(record: ReproducibilityRecord, table: None, jobs: int | None) -> dict[str, Any]:
    """Import the checks as they are today, from the project that the run's folder lies in."""
    for key in _CONFIG:
        if key not in record.config:
            raise MalformedRecord(f"The record has no 'config.{key}'.")
    return certify_apart(record.config, _project_folder(record), jobs).metrics


def _project_folder(record: ReproducibilityRecord) -> Path:
    """The first of the places where the project may be that holds the checks."""
    where = record.details.get("folder") or {}
    places = [Path(where.get("source") or ".").expanduser(), Path()]
    if record.root and where.get("source_from_output"):
        places.insert(0, record.root / where["source_from_output"])
    first = str(record.config["checks"][0])
    names = (first, f"{first}.py", first.partition(".")[0])
    holding = (place for place in places if any((place / name).exists() for name in names))
    return next(holding, next(place for place in places if place.is_dir())).resolve()
