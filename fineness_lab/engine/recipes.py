"""The one way up from a record's `kind` to the code that knows how to run it."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from fineness_lab.engine.record import ReproduceError, ReproducibilityRecord
from fineness_lab.errors import suggestion

# Each module has `rerun(record, table, jobs)`, which computes the metrics again from nothing.
# It may also have `trust(record)`, `code_versions(record)` and `stored_metrics(record)`.
_RECIPES = {
    "backtest": "fineness_lab.experiments.backtest.recipe",
    "certification": "fineness_lab.experiments.certification.recipe",
    "comparison": "fineness_lab.experiments.comparison.recipe",
    "notebook": "fineness_lab.experiments.notebook.recipe",
}


class Rerun(dict[str, Any]):
    """Metrics, from a recipe that has something to tell the reader as well."""

    def __init__(self, metrics: Mapping[str, Any], notes: list[str]) -> None:
        super().__init__(metrics)
        self.notes = notes


def recipe_for(kind: str) -> ModuleType:
    if kind not in _RECIPES:
        raise ReproduceError(f"Unknown kind of run {kind!r}. {suggestion(kind, _RECIPES)}")
    return import_module(_RECIPES[kind])


def trust_in(record: ReproducibilityRecord) -> tuple[str, str]:
    """A stored run's level and the reason, from evidence gathered now. This runs its models."""
    if (trust := getattr(recipe_for(record.kind), "trust", None)) is None:
        return "L0", f"A run of the kind {record.kind!r} carries no trust level of its own."
    return trust(record)
