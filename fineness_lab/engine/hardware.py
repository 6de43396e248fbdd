"""The machine that a run was made on, and the memory that a task takes."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from fineness_lab.engine.devices import gpu
from fineness_lab.engine.environment import LIBRARIES, package_version


def machine(device: str) -> dict[str, Any]:
    packages = (*LIBRARIES, "tabfm", "structured-data-models")
    return {
        "python": platform.python_version(),
        "platform": f"{platform.system()}-{platform.release()}-{platform.machine()}",
        "cpu": _processor(),
        "cores": os.cpu_count(),
        "ram_gb": round(psutil.virtual_memory().total / 1e9, 1),
        "git": _commit(),
        "packages": {name: package_version(name) for name in packages},
    } | ({"gpu": gpu()} if device == "cuda" else {})


@contextmanager
def peak_memory() -> Iterator[Callable[[], float]]:
    """Yields a function that gives the most megabytes this process has held since then."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the earlier peak
    before = _high_water_mb()

    def peak() -> float:
        # A mark that has not moved may be an earlier task's.
        now = _high_water_mb()
        return now if now > before else psutil.Process().memory_info().rss / 1e6

    yield peak


def _high_water_mb() -> float:
    """On Linux, getrusage would include the parent's."""
    if sys.platform == "linux":
        status = Path("/proc/self/status").read_text()
        if "VmHWM:" in status:
            return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    memory = psutil.Process().memory_info()
    return getattr(memory, "peak_wset", memory.rss) / 1e6


@cache
def _processor() -> str | None:
    with suppress(OSError):
        if line := Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]:
            return line.strip(" \t:")
    return platform.processor() or None


def _commit() -> str | None:
    with suppress(OSError):
        git = subprocess.run(
            ["git", "rev-parse", "--short", "HEAD"], capture_output=True, text=True
        )
        return git.stdout.strip() or None
    return None
