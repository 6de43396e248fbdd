"""The errors that the lab raises on purpose, and the shape of their messages."""

import math
import os
from collections.abc import Iterable
from numbers import Integral, Real


class LabError(Exception):
    """The job could not run. Catch this for any error that the lab raises about a job.

    The message says what to change. The command line prints it alone, and exits with 2.

    Examples
    --------
    >>> try:
    ...     fl.read_table("absent.csv")
    ... except fl.LabError as error:
    ...     print("absent.csv" in str(error))
    True
    """

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows: the user's own lines and the message, and none of the lab's."""
        import traceback

        libraries = os.path.dirname(__file__), os.path.dirname(os.__file__), "site-packages"
        own = [
            f"line {frame.lineno}: {frame.line}"
            for frame in traceback.extract_tb(self.__traceback__)
            if not any(library in frame.filename for library in libraries)
        ]
        cause = traceback.format_exception(self.__cause__) if self.__cause__ else []
        return [*map(str.rstrip, cause), *own, f"{type(self).__name__}: {self}"]


class InputError(LabError, ValueError):
    """An argument or a file is not usable. It is a LabError and a ValueError.

    Examples
    --------
    >>> try:
    ...     fl.Estimate(1.0, 0.1).ci(95)
    ... except fl.InputError:
    ...     print("A level lies between 0 and 1.")
    A level lies between 0 and 1.
    """


class GuardError(Exception):
    """One of the lab's guards fired. Under a mutation, that counts as a kill."""


class MissingErrorBar(InputError, GuardError):
    """An Estimate was made without a usable standard error.

    Give the error, or let a constructor such as `Estimate.from_samples` measure it. This is an
    InputError. Raised inside a check, it counts as that check failing, not as a crash.

    Examples
    --------
    >>> try:
    ...     fl.Estimate(0.93, None)
    ... except fl.MissingErrorBar:
    ...     print("No number without its error.")
    No number without its error.
    """


def suggestion(name: object, options: Iterable[object]) -> str:
    """A sentence that names the nearest option, or else lists the first few."""
    from difflib import get_close_matches

    folded = {str(option).casefold(): str(option) for option in options}
    if close := get_close_matches(str(name).casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    if not folded:
        return "There are none."
    listed = ", ".join(map(repr, list(folded.values())[:12]))
    return f"Choose from {listed}{', ...' if len(folded) > 12 else '.'}"


def require_choice(what: str, value: object, options: Iterable[object]) -> None:
    allowed = list(options)
    if value not in allowed:
        raise InputError(f"Unknown {what} {value!r}. {suggestion(value, allowed)}")


def require_integer(what: str, value: object, minimum: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{what} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)


def require_number(
    what: str, value: object, low: float = -math.inf, high: float = math.inf
) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{what} must be a number from {low:g} to {high:g}; got {value!r}.")
    return float(value)
