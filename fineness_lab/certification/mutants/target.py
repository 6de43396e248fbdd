"""The code that is to be mutated: where its source is, and how it travels to a worker."""

import ast
import inspect
import io
import linecache
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from fineness_lab.certification.aliases import aliases_of
from fineness_lab.certification.mutants.operators import (
    Site,
    definition_at,
    imports_numba,
    is_literal,
    sites_in,
)
from fineness_lab.certification.patching import namespaces_of
from fineness_lab.certification.registry import home_of
from fineness_lab.engine.files import read_bytes
from fineness_lab.errors import InputError

_NUMBA = (
    "{} uses numba, so each mutant would compile its kernels again. "
    "Mutate a plain version, or allow it with --allow-jit or allow_jit=True."
)
_CACHED = type(lru_cache(len))


@dataclass(frozen=True)
class Target:
    """A mutant of a `module` is imported in its place. With no module, as in a cell, the code of
    the one `function` (its name and first line) is swapped. `pickled` is the pickled check and
    function, and `aliases` maps the check's global names to the module's constants.
    """

    label: str
    source: str
    file: str
    module: str | None
    function: tuple[str, int] | None
    pickled: bytes
    aliases: dict[str, str]

    def parse(self) -> tuple[ast.Module, list[Site]]:
        tree = ast.parse(self.source, self.file)
        sites = sites_in(tree, self.function)
        if self.function and not self.module:
            # A default that names something was evaluated once, and a swap of code cannot redo it.
            arguments = definition_at(tree, *self.function).args
            named = (d for d in (*arguments.defaults, *arguments.kw_defaults) if d)
            fixed = {id(part) for d in named if not is_literal(d) for part in ast.walk(d)}
            sites = [site for site in sites if id(site.node) not in fixed]
        return tree, sites

    @cached_property
    def parsed(self) -> tuple[ast.Module, list[Site]]:
        return self.parse()


def target_of(target: Any, check: Callable[..., Any], allow_jit: bool) -> Target:
    home = home_of(check)
    function, place = None, None
    if isinstance(target, str | ModuleType):
        label = target if isinstance(target, str) else target.__name__
        module, file = label, _file_of(label, sys.modules.get(label))
        source = decode_source(read_bytes(Path(file)))
    else:
        function = _plain_function(target, allow_jit)
        label, file = function.__qualname__, function.__code__.co_filename
        place = (function.__code__.co_name, function.__code__.co_firstlineno)
        linecache.checkcache(file)
        source = "".join(linecache.getlines(file))
        # Swapping the code is the only way for what a fresh import would not bring back.
        module = function.__module__
        imported = getattr(sys.modules.get(module), "__file__", None) == file
        if module in (home, "__main__") or "<locals>" in label or not imported:
            module = ""
    if module.partition(".")[0] == __name__.partition(".")[0]:
        raise InputError(f"{label} is part of the lab, which cannot import itself anew.")
    try:
        tree = ast.parse(source, file)
    except SyntaxError as error:
        raise InputError(f"The source of {label} is not valid Python: {error}.") from None
    if place and definition_at(tree, *place) is None:
        raise InputError(
            f"The source of {label} cannot be found. Define it in a file or in a plain cell, "
            "and load it again if the file has changed."
        )
    if module and imports_numba(tree) and not allow_jit:
        raise InputError(_NUMBA.format(module))
    # The module that holds the checks is not imported again for each mutant, if that can be helped.
    by_value = None if f"{module}.".startswith(f"{home}.") else sys.modules.get(home)
    pickled = _pickled((check, None if module else function), by_value)
    aliases = _constant_aliases(sys.modules[module], check) if module in sys.modules else {}
    return Target(label, source, file, module or None, place, pickled, aliases)


def _file_of(name: str, module: ModuleType | None) -> str:
    if name == "__main__":
        raise InputError("A script or notebook cannot be mutated whole. Give one of its functions.")
    try:
        file = getattr(module, "__file__", None) if module else find_spec(name).origin  # type: ignore[union-attr]
    except (ImportError, ValueError, AttributeError):
        raise InputError(f"There is no module or function {name!r} to mutate.") from None
    if not str(file).endswith(".py"):
        raise InputError(f"The module {name} has no Python source to mutate.")
    return str(file)


def _plain_function(target: Any, allow_jit: bool) -> FunctionType:
    if type(target).__module__.partition(".")[0] == "numba" and not allow_jit:
        raise InputError(_NUMBA.format(target.__name__))
    function = inspect.unwrap(getattr(target, "__func__", getattr(target, "func", target)))
    if not isinstance(function, FunctionType):
        raise InputError(f"Mutants need a module or a function; got a {type(target).__name__}.")
    return function


def _constant_aliases(module: ModuleType, check: Callable[..., Any]) -> dict[str, str]:
    return {
        alias: name
        for name, value in vars(module).items()
        if not (name.startswith("__") or isinstance(value, ModuleType))
        for _, alias in aliases_of(vars(module), name, namespaces_of(check), ())
    }


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        # A cache would travel by name, and a cell's names mean nothing in a worker.
        by_value = ("__main__", *cloudpickle.list_registry_pickle_by_value())
        if isinstance(obj, _CACHED) and obj.__module__ in by_value:
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        return super().reducer_override(obj)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _pickled(value: Any, by_value: ModuleType | None) -> bytes:
    known = cloudpickle.list_registry_pickle_by_value()
    module = by_value if by_value and by_value.__name__ not in (*known, "__main__") else None
    buffer = io.BytesIO()
    try:
        with ExitStack() as undo:
            if module:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
            _Pickler(buffer).dump(value)
    except Exception as error:
        if module:
            return _pickled(value, None)
        raise InputError(f"The check cannot be sent to a worker process: {error}") from error
    return buffer.getvalue()
