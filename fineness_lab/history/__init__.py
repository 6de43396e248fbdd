"""Listing and comparing runs, and promotion."""

from fineness_lab.lazy import lazy_exports

_EXPORTS = {
    "listing": "runs",
    "promotion": "NotPromoted Promotion promote",
    "side_by_side": "SideBySide compare_runs",
}
__all__, __getattr__ = lazy_exports(__name__, _EXPORTS)
