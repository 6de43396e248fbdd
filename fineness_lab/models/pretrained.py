"""Find the parts of a model that were made before its fit, and so may have seen the test rows."""

from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.engine.objects import object_digest
from fineness_lab.models.spec import Model, new_estimator

# Fewer numbers than this are settings, not a table of what was learnt.
_LOOKUP_SIZE = 20
_SAVED_MODELS = (".pkl", ".pickle", ".joblib", ".skops", ".cbm", ".ubj", ".model")


def made_beforehand(model: Model, files_read: Iterable[str] = ()) -> list[str]:
    """Fitted estimators and tables of numbers that a fresh copy of the model still holds."""
    if model.builtin:
        return []
    estimator, found = new_estimator(model), dict[str, None]()

    def note(part: Any) -> None:
        if isinstance(part, pd.Series | pd.DataFrame | dict):
            if _is_lookup(part):
                found[f"a {type(part).__name__} of {len(part):,} entries"] = None
        elif part is not estimator and not isinstance(part, type) and _is_fitted(part):
            found[f"a fitted {type(part).__name__}"] = None

    object_digest(estimator, note)
    saved = (Path(path).name for path in files_read if path.endswith(_SAVED_MODELS))
    return [*found, *(f"the file {name}" for name in sorted(set(saved)))]


def _is_fitted(part: Any) -> bool:
    kind = type(part)
    if kind.__name__ == "Booster":
        return True
    if kind.__module__.startswith("catboost") and hasattr(kind, "is_fitted"):
        return part.is_fitted()
    learnt = (
        name.endswith("_") and not name.startswith("_") for name in getattr(part, "__dict__", ())
    )
    return hasattr(kind, "fit") and any(learnt)


def _is_lookup(table: pd.Series | pd.DataFrame | dict[Any, Any]) -> bool:
    if len(table) < _LOOKUP_SIZE:
        return False
    if isinstance(table, dict):
        values = list(table.values())
        return all(isinstance(value, Real) for value in values) and any(
            value % 1 for value in values
        )
    return not pd.DataFrame(table).select_dtypes(["number", "bool"]).empty


def beforehand_text(model: str, parts: Sequence[str]) -> str:
    return (
        f"{model} holds {parts[0]}, made before the split. Did that see these rows? If so, fit it "
        f"inside the model. If not, say vouch={model!r}."
    )
