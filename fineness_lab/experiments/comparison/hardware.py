"""The `env` block of a fit's record."""

import os
import platform
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from fineness_lab.engine.environment import LIBRARIES, package_version
from fineness_lab.models.devices import gpu


def env_block(device: str) -> dict[str, Any]:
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
