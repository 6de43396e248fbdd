"""Write an estimator down as JSON, and build it again. Reading the JSON runs nothing."""

import math
from importlib import import_module
from typing import Any

import numpy as np

from fineness_lab.engine.files import is_secret
from fineness_lab.errors import InputError, suggestion

_LONGEST = 1000


class Undescribable(Exception):
    """The value holds code that no import path reaches, such as a class from a cell."""


def imported(path: str) -> Any:
    """The object at `package.module.Name` or `package.module:Name`."""
    module, _, name = path.rpartition(":" if ":" in path else ".")
    try:
        home = import_module(module)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"Cannot import {path!r}: {error}. Install its package first.") from None
    if not hasattr(home, name):
        raise InputError(f"{module} has no {name!r}. {suggestion(name, dir(home))}")
    return getattr(home, name)


def import_path(value: Any) -> str:
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", "<")
    if module in (None, "__main__") or "<" in name or "." in name:
        raise Undescribable
    # Prefer the public home, which outlives a library's private layout.
    parts = str(module).split(".")
    for depth in range(1, len(parts) + 1):
        home = ".".join(parts[:depth])
        try:
            if getattr(import_module(home), name, None) is value:
                return f"{home}.{name}"
        except ImportError:
            break
    raise Undescribable


def is_credential(name: object, value: Any) -> bool:
    return is_secret(name) and not isinstance(value, int | float | None)


def describe(value: Any) -> Any:
    """Parameters whose names mark them as credentials are left out."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or type(value) in (str, int, float, bool):
        return value
    if (
        type(value) in (list, tuple, dict, np.ndarray)
        and (value.size if type(value) is np.ndarray else len(value)) > _LONGEST
    ):
        raise Undescribable
    if type(value) is list:
        return [describe(item) for item in value]
    if type(value) is tuple:
        return {"$tuple": [describe(item) for item in value]}
    if type(value) is dict:
        kept = {key: describe(item) for key, item in value.items() if not is_credential(key, item)}
        if all(isinstance(key, str) and not key.startswith("$") for key in kept):
            return kept
        return {"$dict": [[describe(key), item] for key, item in kept.items()]}
    if isinstance(value, np.ndarray) and value.dtype in (bool, np.int64, np.float64):
        return {"$array": describe(value.tolist())}
    if hasattr(value, "get_params") and not isinstance(value, type):
        if _has_hidden_state(value):
            raise Undescribable
        return {
            "$class": import_path(type(value)),
            "params": describe(value.get_params(deep=False)),
        }
    if callable(value):
        return {"$import": import_path(value)}
    raise Undescribable


def rebuild(value: Any) -> Any:
    if isinstance(value, list):
        return [rebuild(item) for item in value]
    match value:
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(rebuild(items))
        case {"$dict": pairs}:
            return dict(rebuild(pairs))
        case {"$array": items}:
            return np.array(rebuild(items))
        case {"$class": path, "params": params}:
            return imported(path)(**rebuild(params))
        case {"$import": path}:
            return imported(path)
        case dict():
            return {key: rebuild(item) for key, item in value.items()}
    return value


def _has_hidden_state(estimator: Any) -> bool:
    """What scikit-learn's `clone` carries besides the parameters."""
    from sklearn.base import BaseEstimator

    state = getattr(estimator, "__dict__", {})
    usual = BaseEstimator.__sklearn_clone__
    frozen = getattr(type(estimator), "__sklearn_clone__", usual) is not usual
    return frozen or "_sklearn_output_config" in state or "_metadata_request" in state
