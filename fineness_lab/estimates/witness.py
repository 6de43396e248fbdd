"""How a running check is seen to reach its verdicts, even if it only asserts them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_listener: ContextVar[Callable[[Any], None] | None] = ContextVar("listener", default=None)


def witness(finding: T) -> T:
    if listener := _listener.get():
        listener(finding)
    return finding


@contextmanager
def witnessed_by(listener: Callable[[Any], None] | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
