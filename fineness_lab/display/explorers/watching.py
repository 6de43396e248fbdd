"""Runs and verdicts come from other cells, notebooks and terminals. Only the disk knows of all."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from fineness_lab.engine.record import ReproducibilityRecord

_SECONDS = 2


def every_few_seconds(look: Callable[[], bool]) -> None:
    """While the kernel is idle, and until `look` gives False. Outside a kernel, never."""

    def again() -> None:
        if look():
            every_few_seconds(look)

    with suppress(RuntimeError):
        asyncio.get_running_loop().call_later(_SECONDS, again)


def folders_of(record: ReproducibilityRecord | None) -> list[Path]:
    """Where a run gains evidence, and where other attempts at its question appear."""
    if record is None or record.root is None or record.folder is None:
        return []
    return [record.folder / "evidence", *record.root.glob("runs/*")]


def last_changes(folders: Iterable[Path]) -> dict[Path, int]:
    return {folder: folder.stat().st_mtime_ns for folder in folders if folder.exists()}
