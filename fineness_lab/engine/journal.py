"""How code in a kernel tells the notebook runner what it did."""

import json
import os
from pathlib import Path
from typing import Any

from fineness_lab.engine.files import plain

# The runner sets these in the kernel's environment.
JOURNAL = "FINENESS_LAB_JOURNAL"
OUTPUT = "FINENESS_LAB_OUTPUT"


def note(event: str, **facts: Any) -> None:
    if path := os.environ.get(JOURNAL):
        with open(path, "a", encoding="utf-8") as file:
            file.write(json.dumps(plain({"event": event, **facts})) + "\n")


class Reader:
    """Follows a journal while it is being written."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def news(self) -> list[dict[str, Any]]:
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._position)
            whole_lines = file.read().split(b"\n")[:-1]
        self._position += sum(len(line) + 1 for line in whole_lines)
        return [json.loads(line) for line in whole_lines]
