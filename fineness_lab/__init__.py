"""Can I trust this number? Estimates, ledgers and reproducible runs for notebooks."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that an Estimate costs no more than numpy.
_EXPORTS = {
    "errors": "LabError InputError MissingErrorBar",
    "estimates": "Estimate Verdict Decision judge",
    "tables": "read_table",
    "records": """
        DataFingerprint DataMismatchError EnvDrift MetricComparison ReproduceError ReproduceReport
        ReproducibilityRecord capture_environment compare_metrics environment_drift
        fingerprint_panel load_record reproduce resolve_seeds seed_everything seeded
    """,
    "models": "Model",
    "certification": """
        Component Dataset LeakageError Ledger LedgerError NotIndependent Patch
        assert_all_certifying assert_independent audit_error_bar check error_rates invariant
        mutants mutation pytest_cases report reset_registry run_all run_certification run_check
    """,
    "comparison": "Comparison compare compare_predictions load_comparison",
    "backtesting": """
        Backtest BacktestConfig BacktestOutcome CostModel TradePolicy backtest backtest_metrics
        build_forecaster capture_backtest load_backtest load_panel run_backtest synthetic_panel
    """,
    "runner": "NotebookFailed log_metrics log_timings run_notebook use_data",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
