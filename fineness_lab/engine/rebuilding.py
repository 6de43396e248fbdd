"""Make an environment with a run's recorded versions, through uv."""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from fineness_lab.engine import packages
from fineness_lab.engine.environment import LIBRARIES
from fineness_lab.engine.record import MalformedRecord, ReproduceError, ReproducibilityRecord

# The lab itself computes with these, whether or not the run had imported them yet.
_ALWAYS = ("numpy", "pandas", "scipy", "scikit-learn", "pyarrow")
_PIN = re.compile(r"\w[\w.-]*==\w[\w.!+-]*")


def rebuild(record: ReproducibilityRecord, folder: Path, own: Sequence[str]) -> tuple[Path, str]:
    """The environment's interpreter, and a line on what was done. `own` are the user's folders.

    Under the same Python, only versions that differ are installed, in front of this environment.
    """
    listed = record.provenance.get("distributions")
    names = [*_ALWAYS, *(LIBRARIES if listed is None else listed)]
    versions = {name: version for name in names if (version := record.environment.get(name))}
    python = record.environment.get("python") or platform.python_version()
    pins = {name: f"{name}=={version}" for name, version in versions.items()}
    if odd := [pin for pin in (*pins.values(), f"python=={python}") if not _PIN.fullmatch(pin)]:
        raise MalformedRecord(f"The record's 'environment' cannot hold {odd[0]!r}.")
    series = ".".join(python.split(".")[:2])
    same_python, here = series == sysconfig.get_python_version(), packages.installed()
    if same_python:
        pins = {name: pin for name, pin in pins.items() if here.get(name) != versions[name]}
    wanted = sys.executable if same_python else series
    _uv(["venv", "--no-project", "--python", wanted, str(folder)], [f"Python {series}"])
    interpreter = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # A record that lists all its imports needs no more. Others get what their versions require.
    more = ["--no-deps"] if same_python and listed is not None else []
    more += [] if same_python else _requirements()
    if pins:
        _uv(
            ["pip", "install", "--python", str(interpreter), *pins.values(), *more],
            [*pins.values()],
        )
    behind = [os.path.abspath(entry) for entry in sys.path] if same_python else own
    # A folder of packages has `.pth` files of its own, as for an editable install.
    lines = [f"import site; site.addsitedir({e!r})" if "-packages" in e else e for e in behind]
    site = next(folder.glob("**/site-packages"))
    (site / "behind.pth").write_text("\n".join(lines), "utf-8")
    if not same_python:
        return interpreter, f"rebuilt with Python {series} and {len(pins)} recorded versions"
    done = ", ".join(pins.values()) or "nothing to install"
    return interpreter, f"rebuilt with {done}; the other versions here are the recorded ones"


def _requirements() -> list[str]:
    try:
        return [line for line in metadata.requires("fineness-lab") or () if "extra ==" not in line]
    except metadata.PackageNotFoundError:
        return []


def _uv(arguments: list[str], needed: Sequence[str]) -> None:
    """uv takes its index from its own settings, so no address is stored or shown."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if not (uv := shutil.which("uv", path=path)):
        raise ReproduceError("A rebuild needs uv. Install it with `pip install uv`.")
    command = [uv, "--quiet", "--color=never", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = " ".join(re.sub(r"\w+://\S+|[^ -~\n]|error:", " ", done.stderr).split())
        named = [each for each in needed if each.lower().replace("_", "-") in said.lower()]
        what = ", ".join((named or list(needed))[:5])
        raise ReproduceError(f"Cannot rebuild: {what} cannot be installed. uv says: {said[:300]}")
