"""Lets a running check see the verdicts that its code reaches, even those it only asserts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_observer: ContextVar[Callable[[Any], None] | None] = ContextVar("observer", default=None)


def notify(finding: T) -> T:
    if observer := _observer.get():
        observer(finding)
    return finding


@contextmanager
def observed_by(observer: Callable[[Any], None] | None) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)
