"""The files that the user's own program has read: settings, raw data, predictions."""

import os
import sys
from types import FrameType
from typing import Any

_MOST = 500  # a folder of images would take longer to hash than the run
_HANDED_ON = "FINENESS_LAB_INPUTS"
_NOT_DATA = (".py", ".pyc", ".ipynb")
_opened: dict[str, bool] = {}  # whether the file was only ever read


def watch() -> None:
    """From now on. Python tells an audit hook of every file that it opens."""
    sys.addaudithook(_on_event)
    for path in filter(None, os.environ.get(_HANDED_ON, "").split(os.pathsep)):
        note_read(path)


def handed_on() -> dict[str, str]:
    """The environment for a program whose parameters may have come from those files."""
    return {_HANDED_ON: os.pathsep.join(files_read()[:20])}


def note_read(path: Any) -> None:
    """For a file that the lab reads on the program's behalf."""
    _opened.setdefault(os.path.abspath(os.path.expanduser(os.fsdecode(path))), True)


def files_read() -> list[str]:
    """Not those that it wrote itself, nor the hidden ones of tools."""
    here = os.path.join(os.getcwd(), "")
    read = (path for path, unwritten in _opened.copy().items() if unwritten)
    return [path for path in read if f"{os.sep}." not in path.replace(here, os.sep)][:_MOST]


def files_written() -> set[str]:
    return {path for path, unwritten in _opened.copy().items() if not unwritten}


def forget() -> None:
    _opened.clear()


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not isinstance(arguments[0], str | bytes | os.PathLike):
        return
    if (path := os.fsdecode(arguments[0])).endswith(_NOT_DATA) or "-packages" in path:
        return
    frame: FrameType | None = sys._getframe().f_back
    while frame is not None:
        if str(frame.f_globals.get("__name__")).startswith("fineness_lab."):
            return
        frame = frame.f_back
    try:
        path = os.path.abspath(path)
    except OSError:  # the working folder is gone
        return
    _opened[path] = _opened.get(path, True) and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
