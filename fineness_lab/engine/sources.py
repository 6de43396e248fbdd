"""The user's files that a run depends on, and which of them have changed since."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from fineness_lab.engine.files import digest
from fineness_lab.engine.history import read_history
from fineness_lab.engine.inputs import file_version, is_users_input, source_files
from fineness_lab.engine.named_files import files_named
from fineness_lab.engine.places import places, whereabouts
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import read_evidence
from fineness_lab.opened import files_read, files_written


def sources_now() -> dict[str, str | None]:
    return {str(path): file_version(path) for path in source_files()}


def inputs_of(root: Path, data: Path | None) -> list[dict[str, Any]]:
    """The other files that the program has read. The run's `data` has a check of its own."""
    named = set(files_named()) - files_written()
    paths = map(Path, filter(is_users_input, sorted({*files_read(), *named})))
    return [
        whereabouts(path, root) | {"version": file_version(path), "role": "input"}
        for path in paths
        if path != data and os.path.isfile(path) and not path.is_relative_to(root)
    ]


def sources_of(
    imported: Mapping[str, str | None], read: Collection[str], root: Path
) -> list[dict[str, Any]]:
    """`read` by the tasks, or only `imported` by the program that built the table."""
    return [
        whereabouts(Path(path), root)
        | {
            "version": imported.get(path) or file_version(path) or "",
            "role": "tasks" if path in read else "table",
        }
        for path in sorted({*imported, *read})
        if Path(path).is_file()
    ]


def source_versions(record: ReproducibilityRecord) -> dict[str, str | None]:
    """The present version of each of the run's files."""
    found = {}
    for source in _sources(record):
        present = (path for path in places(source, record.root) if path.is_file())
        found[source["source"]] = file_version(path) if (path := next(present, None)) else None
    return found


def changed_sources(
    record: ReproducibilityRecord, history: Sequence[ReproducibilityRecord] | None = None
) -> list[str]:
    """Files that differ from the run's, and were not since seen to give the same result.

    A reproduction shows that for what the tasks ran. It starts from the kept table, so for the code
    that built the table and the models, only later runs that predict the same can show it.
    """
    now = source_versions(record)
    changed = [source for source in _sources(record) if now[source["source"]] != source["version"]]
    # Raw data is often left behind, or was a download, so an input that is gone says nothing.
    changed = [source for source in changed if now[source["source"]] or source["role"] != "input"]
    # With none of the files here, the results have travelled without their project.
    if not changed or not any(now.values()):
        return []
    cleared = {
        (name, version)
        for facts in read_evidence(record, "reproduction")
        if facts.get("status") == "reproduced" and not facts.get("loosened")
        for name, version in facts.get("sources", {}).items()
    }
    if history is None:
        history = read_history(record.root)[0] if record.root else []
    same_table = [
        r for r in reversed(history) if r.data.content_sha256 == record.data.content_sha256
    ]

    def is_cleared(name: str, role: str) -> bool:
        if role == "tasks":
            return (name, now[name]) in cleared
        later = [
            other
            for other in same_table
            if any((s["source"], s["version"]) == (name, now[name]) for s in _sources(other))
        ]
        return _predicted(record) <= set().union(*map(_predicted, later))

    names = (s["source"] for s in changed if not is_cleared(s["source"], s["role"]))
    return list(dict.fromkeys(names))


def _predicted(record: ReproducibilityRecord) -> set[str]:
    return set(record.details.get("predicted") or [digest([record.config, record.metrics])])


def _sources(record: ReproducibilityRecord) -> list[dict[str, Any]]:
    return record.details.get("sources", [])
