"""Commands for certification."""

from typing import Any


def add_commands(commands: Any) -> None:
    """Each command sets `run`: a function of the parsed arguments that gives the exit code."""
