"""What the user calls things, so that an explorer's line of code runs where it was opened."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT


class Names:
    """The variables that hold `explore`'s `result` and `other`; None where no variable does."""

    def __init__(self, namespace: Mapping[str, Any], result: Any, other: Any) -> None:
        self._namespace = namespace
        self.lab = self.of(sys.modules["fineness_lab"]) or "fl"
        self.result, self.other = self.of(result), self.of(other)

    def of(self, value: Any) -> str | None:
        # IPython keeps past outputs under names such as `_3`, which the next run changes.
        held = (name for name, x in self._namespace.items() if x is value and name[0] not in "_@.")
        return next(held, None)

    def of_run(self, record: ReproducibilityRecord | None, loader: str, fallback: str) -> str:
        """The result's variable, or else the call that opens its stored run."""
        if self.result or record is None or record.root is None:
            return self.result or fallback
        return f"{self.lab}.{loader}({record.run_id!r}{out_argument(record.root)})"


def out_argument(out: str | Path) -> str:
    folder, here = Path(out).expanduser().resolve(), Path.cwd().resolve()
    shown = (folder.relative_to(here) if folder.is_relative_to(here) else folder).as_posix()
    return "" if shown == DEFAULT_OUT else f", out={shown!r}"


def keywords(arguments: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items())
