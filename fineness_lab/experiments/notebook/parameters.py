"""Put values into a notebook exactly as they were given, and keep credentials out of it."""

import ast
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fineness_lab.engine.files import MAX_NESTING, is_secret
from fineness_lab.engine.provenance import PASSWORD_IN_URL, WITHHELD
from fineness_lab.engine.seeds import checked_seed
from fineness_lab.errors import InputError
from fineness_lab.experiments.notebook.session import IN_KERNEL
from fineness_lab.experiments.notebook.template import INJECTED, PARAMETERS, Template, code_cell

# Anything shorter would be found all over a notebook by chance.
_SHORTEST_SECRET = 4


@dataclass(frozen=True)
class Prepared:
    """A template with its parameters. Each value is held as Python source."""

    template: Template
    values: dict[str, str]
    secrets: dict[str, str]

    @property
    def cells(self) -> list[dict[str, Any]]:
        lines = [f"{name} = {source}" for name, source in self.values.items()]
        lines += [f"{name} = {IN_KERNEL}.secret({name!r})" for name in self.secrets]
        cells = list(self.template.cells)
        if lines:
            source = "\n".join(["# The parameters of this run", *lines])
            after = max(self.template.tagged(PARAMETERS, INJECTED), default=-1)
            cells.insert(after + 1, code_cell(source, INJECTED, [INJECTED]))
        return cells

    def censored(self, value: Any) -> Any:
        """Text, or JSON-like data, without the credentials that a cell may have printed."""
        found = (word for name, text in self.secrets.items() for word in _credentials(name, text))
        words = [word for word in found if isinstance(word, str) and len(word) >= _SHORTEST_SECRET]
        return _without(value, words) if words else value


def prepare(template: Template, parameters: Mapping[str, Any]) -> Prepared:
    for name in parameters:
        template.require_parameter(name)
    stored = {name: v for name, v in template.defaults.items() if _credentials(name, repr(v))}
    values = {name: python_source(name, v) for name, v in {**stored, **parameters}.items()}
    secrets = {name: values.pop(name) for name in list(values) if _credentials(name, values[name])}
    return Prepared(_blanked(template, set(stored)), values, secrets)


def with_seed(prepared: Prepared, seed: int) -> Prepared:
    """A parameter named `seed` gets the run's seed, unless it was given a value of its own."""
    if (name := prepared.template.seed_parameter) is None or name in prepared.values:
        return prepared
    prepared.template.require_parameter(name)
    return replace(prepared, values=prepared.values | {name: repr(seed)})


def global_seeds(seed: int) -> dict[str, int | None]:
    return dict.fromkeys(("python_random", "numpy"), checked_seed(seed))


def python_source(name: str, value: Any, depth: int = 0) -> str:
    """An expression that gives an equal value of the same type."""
    if depth > MAX_NESTING:
        raise InputError(f"The parameter {name!r} is nested deeper than {MAX_NESTING} levels.")

    def inner(item: Any) -> str:
        return python_source(name, item, depth + 1)

    kind = type(value)
    if kind is float and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or kind in (bool, int, float, str, bytes):
        return repr(value)
    if kind is dict:
        return "{" + ", ".join(f"{inner(key)}: {inner(item)}" for key, item in value.items()) + "}"
    if kind is list:
        return f"[{', '.join(map(inner, value))}]"
    if kind is tuple:
        return f"({', '.join(map(inner, value))}{',' * (len(value) == 1)})"
    if isinstance(value, Path):
        return f"__import__('pathlib').Path({str(value)!r})"
    if isinstance(value, np.generic) and value.dtype.kind in "biufU" and kind is not np.longdouble:
        return f"__import__('numpy').{kind.__name__}({inner(value.item())})"
    raise InputError(
        f"The parameter {name!r} holds a {kind.__name__}, which cannot be written into a notebook. "
        "Give numbers, text, paths, or lists, tuples and dicts of them."
    )


def _credentials(name: str, source: str) -> list[object]:
    """What a parameter holds under a name or a key such as `token`, and its URLs' passwords."""

    def search(node: ast.AST, secret: bool) -> Iterator[object]:
        if isinstance(node, ast.Constant):
            if secret and node.value not in (None, "") and not isinstance(node.value, bool):
                yield node.value
            yield from PASSWORD_IN_URL.findall(str(node.value))
        elif isinstance(node, ast.Dict):
            for key, item in zip(node.keys, node.values, strict=True):
                yield from search(item, secret or is_secret(getattr(key, "value", "")))
        else:
            for child in ast.iter_child_nodes(node):
                yield from search(child, secret)

    return list(search(ast.parse(source), is_secret(name)))


def _blanked(template: Template, names: set[str]) -> Template:
    """The template without the credentials that were typed into its own parameters."""
    cells = list(template.cells)
    for index, name, node in reversed(list(template.assignments())):
        if name in names:
            lines = cells[index]["source"].encode().splitlines(keepends=True)
            start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
            end = sum(map(len, lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)
            code = b"".join(lines)
            cells[index] = cells[index] | {"source": (code[:start] + b"None" + code[end:]).decode()}
    return replace(template, cells=cells)


def _without(value: Any, words: list[str]) -> Any:
    if isinstance(value, dict):
        # Pictures are base64, and the other keys are the notebook's own structure.
        kept = ("image/png", "image/jpeg", "output_type", "name")
        return {key: v if key in kept else _without(v, words) for key, v in value.items()}
    if isinstance(value, list):
        return [_without(item, words) for item in value]
    if isinstance(value, str):
        for word in words:
            value = value.replace(word, WITHHELD)
    return value
