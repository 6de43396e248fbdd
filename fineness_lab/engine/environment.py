"""The versions that a result depends on. Nothing here names the user or reads a variable."""

import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

import fineness_lab
from fineness_lab.engine.files import sha256
from fineness_lab.engine.packages import installed

LIBRARIES = (
    "numpy",
    "pandas",
    "scipy",
    "scikit-learn",
    "lightgbm",
    "optuna",
    "pyarrow",
    "catboost",
    "xgboost",
    "autogluon.tabular",
    "tabpfn",
    "torch",
)


@dataclass(frozen=True)
class EnvDrift:
    """A version that is not the recorded one.

    Attributes
    ----------
    name : str
        The library, or another key of the environment.
    recorded, current : str or None
        Its version then and now. None means that it was not installed.

    Examples
    --------
    >>> fl.environment_drift({"numpy": "0.1"})[0].recorded
    '0.1'
    """

    name: str
    recorded: str | None
    current: str | None


@cache
def package_version(name: str) -> str | None:
    # xgboost also comes as a smaller wheel without CUDA, under another name.
    for distribution in (name, "xgboost-cpu") if name == "xgboost" else (name,):
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            continue
    return None


@cache
def _lab_code() -> str:
    """Installs from git share a version number, so the source itself is hashed."""
    files = sorted(Path(fineness_lab.__file__).parent.rglob("*.py"))
    return sha256(b"".join(file.read_bytes() for file in files))[:12]


def capture_environment() -> dict[str, str | None]:
    """Give the versions that a result depends on.

    Returns
    -------
    dict
        Python, the system, the lab and the libraries. One that is not installed is None.

    Examples
    --------
    >>> "numpy" in fl.capture_environment()
    True
    """
    return {
        "fineness_lab": fineness_lab.__version__,
        "fineness_lab_code": _lab_code(),
        "python": platform.python_version(),
        "os": platform.system(),
        "architecture": platform.machine(),
    } | {name: package_version(name) for name in LIBRARIES}


def current_versions(names: Iterable[str]) -> dict[str, str | None]:
    """What `capture_environment` gives, and the version of each other distribution named."""
    always = capture_environment()
    others = [name for name in names if name not in always]
    here = installed() if others else {}
    return always | {name: here.get(name) for name in others}


def environment_drift(
    recorded: Mapping[str, str | None], current: Mapping[str, str | None] | None = None
) -> list[EnvDrift]:
    """List the versions that differ, among those that were recorded.

    Parameters
    ----------
    recorded : dict
        Such as `record.environment`.
    current : dict, optional
        By default the versions that are installed.

    Returns
    -------
    list of EnvDrift

    Examples
    --------
    >>> fl.environment_drift(fl.capture_environment())
    []
    """
    now = current_versions(recorded) if current is None else current
    return [
        EnvDrift(name, version, now.get(name))
        for name, version in recorded.items()
        if version != now.get(name)
    ]
