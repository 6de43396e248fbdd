"""The cell or module that a declaration comes from, so that running it again starts afresh."""

import re
import sys
from collections.abc import Callable, Hashable
from functools import cache
from types import FrameType
from typing import Any, NamedTuple


class Origin(NamedTuple):
    """A `place` is a cell or a file, and `run` is one execution of it."""

    place: str
    run: Hashable

    def outdates(self, old: "Origin | None") -> bool:
        return old is not None and old.place == self.place and old.run != self.run


def current_origin(on_new_cell: Callable[[Origin], None]) -> Origin | None:
    """The top-level code that is running. In a kernel, `on_new_cell` hears of each later cell."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    if frame is None:
        return None
    shell: Any = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if hasattr(shell, "get_parent") and frame.f_globals is shell.user_global_ns:
        _watch_cells(shell, on_new_cell)
        return _cell_of(shell.get_parent())
    file = frame.f_code.co_filename
    return Origin(file, frame.f_code) if frame.f_globals.get("__file__") == file else None


@cache
def _watch_cells(shell: Any, on_new_cell: Callable[[Origin], None]) -> None:
    def before_cell(_: object) -> None:
        request = shell.get_parent()
        on_new_cell(_cell_of(request))
        for deleted in request.get("metadata", {}).get("deletedCells", ()):
            on_new_cell(Origin(deleted, None))

    shell.events.register("pre_run_cell", before_cell)


def _cell_of(request: dict[str, Any]) -> Origin:
    if cell := request.get("metadata", {}).get("cellId"):
        return Origin(cell, request["header"]["msg_id"])
    # Some clients send no id. A cell is then known by its text, less the names that it defines.
    text = request.get("content", {}).get("code", "")
    names = "|".join(re.findall(r"\bdef (\w+)", text))
    return Origin(re.sub(rf"""(?<![.\w"'])({names})\b""", "", text), text)
