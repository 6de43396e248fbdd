"""Call a user's function under a seed, and stop it if it runs too long."""

import ctypes
import inspect
import signal
import threading
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fineness_lab.engine.seeds import seeded

T = TypeVar("T")

_INSIST_SECONDS = 0.05


class TimedOut(BaseException):
    """Not an Exception, so that `except Exception` in the looping code cannot hold it."""


def caller(function: Callable[..., T]) -> Callable[[int], T]:
    """`function` as a function of a seed, for the global generators and its `rng` if it has one."""
    parameters = inspect.signature(function).parameters
    named = "rng" in parameters and parameters["rng"].kind != inspect.Parameter.POSITIONAL_ONLY
    needs_one = any(
        p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters.values()
    )

    def call(seed: int) -> T:
        with seeded({"python_random": seed, "numpy": seed}):
            if named:
                return function(rng=np.random.default_rng(seed))
            return function(np.random.default_rng(seed)) if needs_one else function()

    return call


def within(seconds: float | None, function: Callable[[], T]) -> T:
    """Call `function`, and raise TimedOut in it if it takes longer than `seconds`."""
    if seconds is None:
        return function()
    on_main = threading.current_thread() is threading.main_thread()
    return (_by_signal if on_main and hasattr(signal, "setitimer") else _by_thread)(
        seconds, function
    )


def _by_signal(seconds: float, function: Callable[[], T]) -> T:
    """A signal also ends a sleep or a wait."""
    running = True

    def expire(*_: object) -> None:
        if running:
            raise TimedOut

    handler = signal.signal(signal.SIGALRM, expire)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, _INSIST_SECONDS)
    try:
        return function()
    finally:
        running = False
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def _by_thread(seconds: float, function: Callable[[], T]) -> T:
    me, done = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch() -> None:
        pause = seconds
        while not done.wait(pause):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(me, ctypes.py_object(TimedOut))
            pause = _INSIST_SECONDS

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        return function()
    finally:
        done.set()
        watcher.join()
