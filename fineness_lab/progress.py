"""A progress bar for a person who is watching, and one line when that person interrupts."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import TYPE_CHECKING, Any

from fineness_lab.displayable import is_watched

if TYPE_CHECKING:
    from tqdm import tqdm


class Interrupted(KeyboardInterrupt):
    """Says what was kept. A notebook shows that in place of a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@contextmanager
def interruptible() -> Iterator[None]:
    """Where in the lab's own code an interrupt arrived is of no use to the reader."""
    try:
        yield
    except KeyboardInterrupt as error:
        # A subclass has a message of its own.
        raise (Interrupted("Interrupted.") if type(error) is KeyboardInterrupt else error) from None


@contextmanager
def bar(wanted: bool = True, **options: Any) -> Iterator[tqdm]:
    """A tqdm bar that leaves nothing behind. A widget would, as an error in the saved notebook."""
    from tqdm import tqdm

    shown = wanted and is_watched()
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if shown and hasattr(shell, "kernel"):
        options |= {"file": _CellOutput(), "ncols": 64, "ascii": False}
    with tqdm(leave=False, disable=not shown, **options) as made:
        yield made


class _CellOutput:
    """One output of a cell, which each line that is written replaces."""

    def __init__(self) -> None:
        self._handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        line = text.strip()
        output = {"text/html": f"<pre>{escape(line)}</pre>" if line else "", "text/plain": line}
        if self._handle is not None:
            self._handle.update(output, raw=True)
        elif line:
            self._handle = display(output, raw=True, display_id=True)

    def flush(self) -> None:
        pass
