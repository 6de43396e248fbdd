"""Files that a script names to a reader which no hook sees: a compiled one, or an early one."""

import ast
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from fineness_lab.engine.inputs import file_version
from fineness_lab.usercode import user_file

# The calls that only build a path, and so are safe to make again.
_BUILDERS = {
    *("Path", "str", "format", "join", "joinpath", "dirname", "abspath", "realpath", "resolve"),
    *("absolute", "expanduser", "with_name", "with_suffix", "cwd", "getcwd", "home", "getenv"),
}
_READERS = ("read_", "scan_", "ParquetFile", "load_model")


def files_named() -> Iterator[str]:
    for module in list(sys.modules.values()):
        if (source := user_file(module)) is None or source.suffix != ".py":
            continue
        scope = dict(vars(module))
        for name, expression in _paths_in(source, file_version(source)):
            with suppress(Exception):  # it may need a variable that only its function has
                if not name:
                    yield os.path.abspath(os.path.expanduser(os.fspath(eval(expression, scope))))
                elif name not in scope:
                    scope[name] = eval(expression, scope)


@lru_cache(1024)
def _paths_in(source: Path, version: str | None) -> list[tuple[str, Any]]:
    """Code for each path that is read, after that for the variables which these use."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source.read_bytes())))
    except (SyntaxError, ValueError, OSError):
        return []
    found = [("", path) for node in nodes if (path := _path_read(node))]
    for node in reversed(nodes):
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            used = (part for _, path in found for part in ast.walk(path))
            if any(getattr(part, "id", None) == target.id for part in used):
                found.insert(0, (target.id, node.value))
    compiled = []
    for name, path in found:
        if all(_name(x) in _BUILDERS for x in ast.walk(path) if isinstance(x, ast.Call)):
            with suppress(SyntaxError):  # such as *paths, which is no expression alone
                compiled.append((name, compile(ast.Expression(path), source, "eval")))
    return compiled


def _path_read(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Call(ast.Attribute(path, "read_text" | "read_bytes")):
            return path
        case ast.Call(ast.Attribute(path, "open"), [], []):
            return path
        case ast.Call(ast.Name("open"), [path, *rest], keywords):
            modes = [*rest[:1], *(given.value for given in keywords if given.arg == "mode")]
            return path if all(getattr(x, "value", 0) in ("r", "rb", "rt") for x in modes) else None
        case ast.Call(_, [path, *_]) if _name(node).startswith(_READERS):
            return path
    return None


def _name(call: ast.Call) -> str:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")
