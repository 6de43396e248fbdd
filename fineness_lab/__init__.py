"""Can I trust this number? Estimates, ledgers and reproducible runs for notebooks."""

from fineness_lab.lazy import lazy_exports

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
        REGISTRY Component Dataset LeakageError Ledger LedgerError NotCertifying NotIndependent
        Patch PatchError Registry assert_all_certifying assert_independent audit_error_bar check
        error_rates independence invariant mutants mutation pytest_cases report reset_registry
        run_all run_certification run_check
    """,
    "comparison": "Comparison compare compare_predictions load_comparison",
    "backtesting": """
        Backtest BacktestConfig BacktestOutcome CostModel TradePolicy backtest backtest_metrics
        build_forecaster capture_backtest load_backtest load_panel run_backtest synthetic_panel
    """,
    "history": "NotPromoted compare_runs promote runs",
    "display.explorers": "explore",
    "display.page": "export_html",
    "runner": "NotebookFailed log_metrics log_timings run_notebook use_data",
}
__all__, __getattr__ = lazy_exports(__name__, _EXPORTS)


def __dir__() -> list[str]:
    return __all__
