"""The one way up from a record's `kind` to the code that knows how to run it."""

from importlib import import_module
from types import ModuleType

from fineness_lab.errors import suggestion
from fineness_lab.records.record import ReproduceError

# Each module has `rerun(record, table, jobs)`, which computes the metrics again from nothing.
_RECIPES = {
    "backtest": "fineness_lab.backtesting.recipe",
    "certification": "fineness_lab.certification.recipe",
    "comparison": "fineness_lab.comparison.recipe",
    "notebook": "fineness_lab.runner.recipe",
}


def recipe_for(kind: str) -> ModuleType:
    if kind not in _RECIPES:
        raise ReproduceError(f"Unknown kind of run {kind!r}. {suggestion(kind, _RECIPES)}")
    return import_module(_RECIPES[kind])
