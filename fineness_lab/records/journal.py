"""How code in a kernel tells the notebook runner what it did."""

import json
import os
from pathlib import Path
from typing import Any

from fineness_lab.records.files import plain

# The runner sets these in the kernel's environment.
JOURNAL = "FINENESS_LAB_JOURNAL"
OUTPUT = "FINENESS_LAB_OUTPUT"


def note(event: str, **facts: Any) -> None:
    if path := os.environ.get(JOURNAL):
        with open(path, "a", encoding="utf-8") as file:
            file.write(json.dumps(plain({"event": event, **facts})) + "\n")


def events(path: Path) -> list[dict[str, Any]]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [json.loads(line) for line in lines]
