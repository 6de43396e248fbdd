"""Which device a fit runs on. Asking for one that is absent is an error, never a fallback."""

import shutil
import subprocess
from functools import cache
from typing import Any

from fineness_lab.errors import LabError, require_choice


@cache
def gpu() -> dict[str, Any] | None:
    """The first NVIDIA card, as its driver reports it."""
    if (program := shutil.which("nvidia-smi")) is None:
        return None
    query = ["--query-gpu=name,memory.total,memory.free", "--format=csv,noheader,nounits"]
    card = subprocess.run([program, *query], capture_output=True, text=True, check=False)
    if card.returncode or not card.stdout.strip():
        return None
    name, *memory = (text.strip() for text in card.stdout.splitlines()[0].rsplit(",", 2))
    total, free = (round(int(mib) / 1024, 1) if mib.isdigit() else None for mib in memory)
    banner = subprocess.run([program], capture_output=True, text=True, check=False).stdout
    version = banner.partition("CUDA Version:")[2].split()[:1]
    return {
        "name": name,
        "cuda": "".join(version) or None,
        "vram_total_gb": total,
        "vram_free_gb": free,
    }


def resolve_device(requested: str) -> str:
    require_choice("device", requested, ("cpu", "cuda", "auto"))
    if requested == "cuda" and gpu() is None:
        raise LabError(
            'device="cuda" was asked for, but no NVIDIA GPU is here. Use "cpu" or "auto".'
        )
    return requested if requested != "auto" else "cuda" if gpu() else "cpu"
