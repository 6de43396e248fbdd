"""A progress bar for a person who is watching, and nothing in stored outputs."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar(label: str | None, total: int) -> Iterator[Callable[[], Any]]:
    """Yields a function to call after each step."""
    # Imported late, so that workers can be started before numpy has loaded.
    from fineness_lab.engine import journal

    if label is not None and journal.JOURNAL in os.environ:
        steps = iter(range(1, total + 1))
        yield lambda: journal.note("progress", label=label, done=next(steps), total=total)
        return
    if label is None or not journal.is_watched():
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=label, total=total, leave=False, delay=0.5) as bar:
        yield bar.update
