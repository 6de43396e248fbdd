"""Strike a run at one of its file operations. As a script, kills one run for each line of input."""

import itertools
import os
import signal
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

import fineness_lab as fl


def fitted(seed, **options):
    return fl.compare("wine", models=["dummy", "weak"], cv="2x1", seeds=[seed], jobs=1, **options)


def supplied(seed, **options):
    """Is stored as a fitted comparison is, and starts no worker."""
    random = np.random.default_rng(seed)
    predictions = {"old": random.random(60), "new": random.random(60)}
    return fl.compare_predictions(np.arange(60) % 2, predictions, name="given", **options)


@contextmanager
def striking(fault, moment):
    """Calls `fault` at each file operation from number `moment` on. Yields the counter."""
    counter, here = itertools.count(), os.getcwd()

    def tick(path):
        if os.path.abspath(path).startswith(here) and next(counter) >= moment:
            fault()

    def before(operation):
        return lambda path, *rest, **options: tick(path) or operation(path, *rest, **options)

    def opened(path, mode="r", *rest, real=Path.open, **options):
        if "w" in mode:
            real(path, "wb").close()  # the file exists, and is not whole
            tick(path)
        return real(path, mode, *rest, **options)

    with ExitStack() as patches:
        for name in ("rename", "replace", "link"):
            patches.enter_context(mock.patch.object(os, name, before(getattr(os, name))))
        patches.enter_context(mock.patch.object(Path, "open", opened))
        yield counter


def operations(run):
    with striking(None, float("inf")) as counter:
        run()
    return next(counter)


if __name__ == "__main__":
    # Each run is forked from here, so that it pays for no import.
    supplied(0, out="../warm-up")
    for line in sys.stdin:
        job, seed, moment = line.split()
        if not (child := os.fork()):
            with striking(lambda: os.kill(os.getpid(), signal.SIGKILL), int(moment)):
                globals()[job](int(seed))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
