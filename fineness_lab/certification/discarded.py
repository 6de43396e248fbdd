"""Find a comparison whose answer a check throws away, as when `assert` or `return` is forgotten."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator

_COMPARISONS = ("agrees_with", "equivalent_to", "judge", "audit_error_bar", "isclose", "allclose")


def discarded_in(function: Callable[..., object]) -> str | None:
    """The first such statement in the function's own source, if it has source."""
    try:
        source = inspect.getsource(getattr(function, "func", function))
        definition = ast.parse(textwrap.dedent(source)).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    found = _discarded(definition) if isinstance(definition, ast.FunctionDef) else ()
    return next(map(ast.unparse, found), None)


def _discarded(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Assert() if not __debug__:  # `python -O` leaves assertions out.
            yield node
        case ast.Expr(ast.Compare()):
            yield node
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name))) if name in _COMPARISONS:
            yield node
        # Inside these, a comparison may be there to see that it raises.
        case ast.With() | ast.Try():
            return
    for child in ast.iter_child_nodes(node):
        yield from _discarded(child)
