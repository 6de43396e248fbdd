"""Find a notebook, and read its cells and its parameters without running it."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fineness_lab.engine.files import read_json
from fineness_lab.errors import InputError, suggestion
from fineness_lab.experiments.notebook.values import literal

PARAMETERS, INJECTED = "parameters", "injected-parameters"
_METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}


def bundled(folder: str) -> Path:
    """`templates` or `notebooks`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[2]
    shipped = package / "bundled"
    return (shipped if shipped.is_dir() else package.parent) / folder


@dataclass(frozen=True)
class Template:
    """A notebook's cells, without outputs. `built_in` ones come with the lab, with no `path`."""

    name: str
    cells: list[dict[str, Any]]
    built_in: bool = False
    path: Path | None = None

    def tagged(self, *tags: str) -> list[int]:
        return [
            index
            for index, cell in enumerate(self.cells)
            if cell["cell_type"] == "code" and set(tags) & set(cell["metadata"].get("tags", []))
        ]

    def syntax(self, index: int) -> ast.Module:
        code = re.sub(r"(?m)^[%!].*$", "", self.cells[index]["source"])
        try:
            return ast.parse(code)
        except SyntaxError as error:
            raise InputError(f"The parameters of {self.name} are not Python: {error}.") from None

    def assignments(self) -> Iterator[tuple[int, str, ast.expr]]:
        """The cell, the name and the value of each assignment in a cell of parameters."""
        for index in self.tagged(PARAMETERS, INJECTED):
            for node in self.syntax(index).body:
                if isinstance(node, ast.Assign):
                    for target in node.targets:
                        yield from ((index, *pair) for pair in _pairs(target, node.value))
                elif isinstance(node, ast.AnnAssign) and node.value:
                    yield from ((index, *pair) for pair in _pairs(node.target, node.value))

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Each parameter's value; None where that is not a literal."""
        values: dict[str, Any] = {}
        for _, name, value in self.assignments():
            values[name] = None
            with suppress(ValueError, TypeError):
                values[name] = literal(value)
        return values

    @cached_property
    def seed_parameter(self) -> str | None:
        """The parameter that gets a run's seed."""
        return next((name for name in ("seed", "SEED") if name in self.defaults), None)

    def require_parameter(self, name: str) -> None:
        if not self.tagged(PARAMETERS):
            raise InputError(
                f"{self.name} has no cell tagged 'parameters', so it cannot be given {name!r}."
            )
        if name not in self.defaults:
            raise InputError(
                f"{self.name} has no parameter {name!r}. {suggestion(name, self.defaults)}"
            )
        for index in self.tagged(PARAMETERS):
            for node in ast.walk(self.syntax(index)):
                if isinstance(node, ast.Name) and node.id == name and type(node.ctx) is ast.Load:
                    raise InputError(
                        f"Line {node.lineno} of the parameters of {self.name} uses {name!r}, and "
                        "would keep using its default. Move that line to a later cell."
                    )


def load_template(ref: str | Path) -> Template:
    """`ref` is the name of a built-in template, or the path of any notebook."""
    names = {path.stem: path for path in sorted(bundled("templates").glob("*.ipynb"))}
    path = names.get(ref) if isinstance(ref, str) else None
    path = path or Path(ref).expanduser()
    if not path.is_file():
        nearby = [*names, *map(str, path.parent.glob("*.ipynb"))]
        raise InputError(f"There is no template {str(ref)!r}. {suggestion(ref, nearby)}")
    built_in = path.resolve() in names.values()
    return Template(path.stem, read_cells(path), built_in, None if built_in else path.absolute())


def read_cells(path: Path) -> list[dict[str, Any]]:
    content = read_json(path)
    try:
        language = content.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        cells = [_clean(cell, number) for number, cell in enumerate(content["cells"], 1)]
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{path} is not a Jupyter notebook of format 4.") from None
    if str(language).lower() != "python":
        raise InputError(f"{path} is written in {language}; the lab runs Python notebooks.")
    return cells


def code_cell(source: str, identity: str, tags: list[str]) -> dict[str, Any]:
    cell = {"cell_type": "code", "id": identity, "metadata": {"tags": tags}, "source": source}
    return cell | {"execution_count": None, "outputs": []}


def notebook_of(cells: list[dict[str, Any]]) -> dict[str, Any]:
    return {"cells": cells, "metadata": _METADATA, "nbformat": 4, "nbformat_minor": 5}


def _clean(cell: dict[str, Any], number: int) -> dict[str, Any]:
    source, identity = "".join(cell["source"]), f"cell-{number}"
    metadata = dict(cell.get("metadata", {}))
    if cell["cell_type"] == "code":
        return code_cell(source, identity, [str(tag) for tag in metadata.get("tags", [])])
    pictures = {"attachments": cell["attachments"]} if "attachments" in cell else {}
    kept = {"cell_type": cell["cell_type"], "id": identity, "metadata": {}, "source": source}
    return kept | pictures


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        for one_target, one_value in zip(target.elts, value.elts, strict=False):
            yield from _pairs(one_target, one_value)
