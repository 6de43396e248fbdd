"""Time things side by side, and print the table that the docs hold.

Each `speed_*.py` has `def rows():`, which yields Row objects.
"""

import gc
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"
# An interpreter that has the peers installed: fineness, pmlab[tune] and skore.
PEER_PYTHON = os.environ.get("PEER_PYTHON", sys.executable)
LAB = [sys.executable, "-m", "fineness_lab"]


@dataclass
class Timing:
    seconds: float
    peak_mb: float | None = None


@dataclass
class Row:
    """`goal` is one of ("faster", x), ("ratio", x) for at most x times, and ("extra", seconds)."""

    job: str
    ours: Timing
    against: str = ""
    theirs: Timing | None = None
    goal: tuple[str, float] | None = None

    def cells(self):
        memory = f"{self.ours.peak_mb:,.0f}" if self.ours.peak_mb else ""
        ours = self.ours.seconds
        if self.theirs is None:
            met = (
                self.goal and f"≤ {self.goal[1]:g} s: {'met' if ours <= self.goal[1] else 'MISSED'}"
            )
            return [self.job, f"{ours:.3g}", memory, "", "", "", met or ""]
        theirs = self.theirs.seconds
        kind, limit = self.goal or ("faster" if ours < theirs else "ratio", None)
        figure, text = {
            "faster": (theirs / ours, "{:.3g}x as fast"),
            "ratio": (ours / theirs, "{:.3g}x the time"),
            "extra": (ours - theirs, "{:+.2f} s"),
        }[kind]
        target = ""
        if limit is not None:
            met = figure >= limit if kind == "faster" else figure <= limit
            target = f"{'≥' if kind == 'faster' else '≤'} {limit:g}: {'met' if met else 'MISSED'}"
        shown = [f"{theirs:.3g}", text.format(figure), target]
        return [self.job, f"{ours:.3g}", memory, self.against, *shown]


def resident():
    me = psutil.Process()
    return sum(process.memory_info().rss for process in [me, *me.children(recursive=True)])


def timed(function, repeats=3):
    """The median wall time of a call, and the peak memory of this process with its workers."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.1):
            with suppress(psutil.Error):
                peak[0] = max(peak[0], resident())

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    seconds = []
    try:
        for _ in range(repeats):
            gc.collect()
            start = time.perf_counter()
            function()
            seconds.append(time.perf_counter() - start)
    finally:
        done.set()
        watcher.join()
    return Timing(median(seconds), max(peak[0], resident()) / 1e6)


def command(arguments, cwd=None, repeats=3, codes=(0,), before=lambda: None):
    """The median wall time of a whole command. `before` runs ahead of each repeat, untimed."""

    def run():
        result = subprocess.run(list(map(str, arguments)), cwd=cwd, capture_output=True, text=True)
        if result.returncode not in codes:
            raise RuntimeError(f"{arguments} exited {result.returncode}: {result.stderr[-2000:]}")

    timings = []
    for _ in range(repeats):
        before()
        timings.append(timed(run, 1))
    peak, own = max(timing.peak_mb or 0 for timing in timings), resident() / 1e6
    return Timing(median(timing.seconds for timing in timings), max(peak - own, 0) or None)


def peer_seconds(script, *arguments, cwd=None):
    """Run a script under the peers' interpreter. Its last line of output is its own timing."""
    result = subprocess.run(
        [PEER_PYTHON, "-c", script, *map(str, arguments)], cwd=cwd, capture_output=True, text=True
    )
    if result.returncode:
        raise RuntimeError(f"The peer failed: {result.stderr[-2000:]}")
    return Timing(float(result.stdout.split()[-1]))
