"""A parameter's value, read from its source. Nothing in that source is run."""

import ast
import math
import operator
from contextlib import suppress
from typing import Any

_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
}
_LARGEST_POWER = 400


def literal(node: ast.expr) -> Any:
    """As `ast.literal_eval`, and also arithmetic on numbers, such as `10**6` or `1 / 3`."""
    if not (isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC):
        return ast.literal_eval(node)
    a, b = literal(node.left), literal(node.right)
    with suppress(ArithmeticError):
        small = all(type(x) in (int, float) and abs(x) < 1e300 for x in (a, b))
        if small and (type(node.op) is not ast.Pow or abs(b) <= _LARGEST_POWER):
            return _ARITHMETIC[type(node.op)](a, b)
    raise ValueError("It is not plain arithmetic.")


def readable(node: ast.expr) -> Any:
    """In JSON's own types. What has no such value stays as its source."""
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [readable(item) for item in items]
        case ast.Dict(keys, items) if None not in keys:
            pairs = zip(filter(None, keys), items, strict=True)
            return {str(readable(key)): readable(item) for key, item in pairs}
        case ast.Call(function, [argument], []) if _only_converts(ast.unparse(function)):
            return readable(argument)
    with suppress(ValueError, TypeError):
        value = literal(node)
        if isinstance(value, str | int | None) or (type(value) is float and math.isfinite(value)):
            return value
    return ast.unparse(node)


def _only_converts(function: str) -> bool:
    """As `python_source` writes paths, numpy's numbers, and floats that are not finite."""
    return function in ("float", "Path", "pathlib.Path") or function.startswith(
        ("__import__('numpy').", "__import__('pathlib').")
    )
