"""One kind of record for every run, where it is kept, and how it is run again."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fineness_lab.records.environment import EnvDrift, capture_environment, environment_drift
    from fineness_lab.records.fingerprint import DataFingerprint, fingerprint_panel
    from fineness_lab.records.lookup import load_record
    from fineness_lab.records.record import DataMismatchError, ReproduceError, ReproducibilityRecord
    from fineness_lab.records.reproduction import (
        MetricComparison,
        ReproduceReport,
        compare_metrics,
        reproduce,
    )
    from fineness_lab.records.seeds import resolve_seeds, seed_everything, seeded

__all__ = [
    "DataFingerprint",
    "DataMismatchError",
    "EnvDrift",
    "MetricComparison",
    "ReproduceError",
    "ReproduceReport",
    "ReproducibilityRecord",
    "capture_environment",
    "compare_metrics",
    "environment_drift",
    "fingerprint_panel",
    "load_record",
    "reproduce",
    "resolve_seeds",
    "seed_everything",
    "seeded",
]

_MODULES = ("environment", "seeds", "fingerprint", "record", "lookup", "reproduction")


def __getattr__(name: str) -> Any:
    """Names load on first use, so that the notebook runner can store files without pandas."""
    for module in _MODULES if name in __all__ else ():
        if value := getattr(import_module(f"{__name__}.{module}"), name, None):
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
