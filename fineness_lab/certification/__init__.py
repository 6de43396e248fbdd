"""Checks that have been seen to fail, and the ledger of what they support."""

from fineness_lab.lazy import lazy_exports

_EXPORTS = {
    "audit": "ErrorBarAudit audit_error_bar",
    "components": "Component LedgerError",
    "engine": "assert_all_certifying pytest_cases run_all run_check",
    "generated": "mutants",
    "heldout": "Dataset LeakageError Split",
    "ledger": "Ledger",
    "levels": "Standing VerifiedLedger",
    "mutant_report": "Mutant MutantReport",
    "patching": "Patch PatchError",
    "rates": "ErrorRates error_rates",
    "recorded": "Certification run_certification",
    "registry": "REGISTRY Registry check invariant mutation reset_registry",
    "results": "CheckResult MutationResult NotCertifying report",
    "sharing": "IndependenceReport NotIndependent assert_independent independence",
}
__all__, __getattr__ = lazy_exports(__name__, _EXPORTS)
