"""The small changes that make mutants, found in and applied to a syntax tree."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_PAIRS = [
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.LShift, ast.RShift),
    (ast.BitAnd, ast.BitOr),
    (ast.And, ast.Or),
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
]
_OTHER: dict[type, type] = {
    **{a: b for pair in _PAIRS for a, b in (pair, pair[::-1])},
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitXor: ast.BitAnd,
    ast.USub: ast.UAdd,
}
# Changes here say nothing about the numbers, or would kill themselves.
_LEFT_ALONE = (ast.Assert, ast.Raise, ast.JoinedStr, ast.pattern)
_NOT_CODE = ("annotation", "returns", "type_params", "decorator_list")
_DECLARATIONS = ("check", "mutation", "invariant")
REACHED = "__fineness_reached__"


@dataclass(frozen=True, eq=False)
class Site:
    """Setting `field` of `node` to `new` makes one mutant. It runs when `statement` does."""

    node: Any
    statement: ast.stmt
    field: str
    new: Any
    change: str
    after: Any

    @property
    def start(self) -> tuple[int, int]:
        if self.after is None:
            return self.node.lineno, self.node.col_offset
        return self.after.end_lineno, self.after.end_col_offset

    def place(self, lines: list[str]) -> tuple[int, int]:
        """The line and column of the number or of the operator itself."""
        line, column = self.start
        # The tree counts a line's bytes, and a reader its characters.
        column = len(lines[line - 1].encode()[:column].decode())
        while (rest := lines[line - 1][column:].lstrip(" \t)\\"))[:1] in ("", "#"):
            line, column = line + 1, 0
        return line, len(lines[line - 1]) - len(rest)


def definition_at(tree: ast.Module, name: str, line: int) -> Any:
    """The function whose code object has this name and first line, or None."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            if (getattr(node, "name", "<lambda>"), first) == (name, line):
                return node
    return None


def sites_in(tree: ast.Module, function: tuple[str, int] | None = None) -> list[Site]:
    """In source order: those of the whole tree, or of the function with this name and line."""
    sites = list(_sites(tree, None))
    if function is not None:
        inside = set(map(id, ast.walk(definition_at(tree, *function))))
        sites = [site for site in sites if id(site.node) in inside]
    return sorted(sites, key=lambda site: site.start)


def is_literal(node: ast.AST) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def mark_statements(tree: ast.Module, sites: list[Site]) -> None:
    """Make each statement with a site note that it ran. That costs far less than a tracer."""
    statements = {id(site.statement): key_of(site) for site in sites}
    for node in list(ast.walk(tree)):
        for field, block in ast.iter_fields(node):
            if isinstance(block, list) and block and isinstance(block[0], ast.stmt):
                marked: list[ast.stmt] = []
                for statement in block:
                    if key := statements.get(id(statement)):
                        (note,) = ast.parse(f"{REACHED}[{key}] = True").body
                        marked.append(ast.increment_lineno(note, statement.lineno - 1))
                    marked.append(statement)
                setattr(node, field, marked)


def key_of(site: Site) -> int:
    return site.statement.lineno * 10_000 + site.statement.col_offset


def imports_numba(tree: ast.Module) -> bool:
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    return any(re.match(r"(from|import|import .*,) numba\b", ast.unparse(n)) for n in imports)


def _sites(node: ast.AST, statement: Any) -> Iterator[Site]:
    if isinstance(node, _LEFT_ALONE) or _is_scaffolding(node):
        return
    statement = node if isinstance(node, ast.stmt) else statement
    for change in _changes(node):
        yield Site(node, statement, *change)
    for field, value in ast.iter_fields(node):
        if field not in _NOT_CODE:
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from _sites(child, statement)


def _is_scaffolding(node: ast.AST) -> bool:
    """The block that runs a module as a script, and the checks that live beside the code."""
    if isinstance(node, ast.If) and isinstance(node.test, ast.Compare):
        return getattr(node.test.left, "id", None) == "__name__"
    called = (getattr(d, "func", d) for d in getattr(node, "decorator_list", ()))
    return any(getattr(d, "id", getattr(d, "attr", None)) in _DECLARATIONS for d in called)


def _changes(node: Any) -> Iterator[tuple[str, Any, str, Any]]:
    """(field, new value, the change in words, the operand that the operator follows)."""
    operator = getattr(node, "op", None)
    if isinstance(node, ast.Constant):
        if isinstance(old := node.value, int | float):
            new = (not old) if isinstance(old, bool) else old + 1 if old + 1 != old else old / 2
            yield "value", new, f"{old!r} -> {new!r}", None
    elif isinstance(node, ast.Compare):
        for place, test in enumerate(node.ops):
            other = _OTHER[type(test)]
            operators = [*node.ops[:place], other(), *node.ops[place + 1 :]]
            left = [node.left, *node.comparators][place]
            yield "ops", operators, f"{type(test).__name__} -> {other.__name__}", left
    elif isinstance(operator, ast.Not | ast.Invert):
        twice = ast.copy_location(ast.UnaryOp(operator, node.operand), node)
        yield "operand", twice, f"{type(operator).__name__} removed", None
    elif swapped := _OTHER.get(type(operator)):
        operands = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        first = None if isinstance(node, ast.UnaryOp) else next(operands)
        yield "op", swapped(), f"{type(operator).__name__} -> {swapped.__name__}", first
