"""Find the parts of a model that were made before its fit, and so may have seen the test rows."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Real
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.objects import object_digest
from fineness_lab.models.spec import Model, new_estimator

# Fewer numbers than this are settings, not a table of what was learnt.
_LOOKUP_SIZE = 20
_LOOKUP_BYTES = 400
# A longer set or mapping of labels was probably computed.
_TYPED_BY_HAND = 60
_CODE_AND_SETTINGS = (".py", ".ipynb", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".env", ".so")
# These read through compiled code, which no watcher sees.
_LOADERS = re.compile(
    r"(read|scan)_(csv|parquet|feather|ipc|orc|hdf|table|sql\w*|database\w*)|load_model|Booster"
)


def made_beforehand(model: Model, files_read: Iterable[str] = ()) -> list[str]:
    """Fitted estimators and tables of numbers that a fresh copy still holds, or loads."""
    if model.builtin:
        return []
    estimator, found = new_estimator(model), dict[str, None]()
    loaders: list[str] = []

    def note(part: Any) -> None:
        if isinstance(part, pd.Series | pd.DataFrame | dict | set | list | np.ndarray):
            if _is_lookup(part):
                found[f"a table of {len(part):,} entries ({type(part).__name__})"] = None
        elif isinstance(part, CodeType):
            loaders.extend(filter(_LOADERS.fullmatch, part.co_names))
        elif part is not estimator and not isinstance(part, type) and _is_fitted(part):
            found[f"a fitted {type(part).__name__}"] = None

    object_digest(estimator, note)
    # A worker's reads are gathered over all its tasks, so they say nothing of a library's model.
    paths = filter(_may_hold_a_fit, map(Path, files_read if model.holds_users_code else ()))
    files = [f"the file {name}" for name in sorted({path.name for path in paths})]
    return [*found, *(files or (f"what it loads with {name}" for name in loaders[:1]))]


def _may_hold_a_fit(path: Path) -> bool:
    is_a_tools = any(part.startswith(".") for part in path.parts[-3:])
    if is_a_tools or path.suffix in _CODE_AND_SETTINGS or not path.is_file():
        return False
    return path.stat().st_size >= _LOOKUP_BYTES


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


def _is_lookup(table: Any) -> bool:
    if len(table := np.ravel(table) if isinstance(table, np.ndarray) else table) < _LOOKUP_SIZE:
        return False
    if isinstance(table, pd.Series | pd.DataFrame):
        return not pd.DataFrame(table).select_dtypes(["number", "bool"]).empty
    values = [*table.values()] if isinstance(table, dict) else [*islice(table, 10_000)]
    if isinstance(table, dict | set) and len(table) >= _TYPED_BY_HAND:
        return all(isinstance(value, str | Real | np.bool_) for value in values)
    if not all(isinstance(value, Real) for value in values):
        return False
    numbers = np.nan_to_num(np.array(values, float))
    # A grid of settings to search rises or falls throughout.
    is_grid = not isinstance(table, dict) and abs(np.sign(np.diff(numbers)).mean()) == 1
    return bool((numbers % 1).any()) and not is_grid


def beforehand_text(model: str, parts: Sequence[str]) -> str:
    return (
        f"{model} holds {parts[0]}, made before the split. Did that see these rows? If so, fit it "
        f"inside the model. If not, say vouch={model!r}."
    )
