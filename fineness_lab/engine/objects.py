"""Look through any object as pickle does, to hash it or to find what it holds."""

import functools
import hashlib
import io
import os
import sys
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

from fineness_lab.usercode import user_file


def is_user_defined(code: type | Callable[..., Any]) -> bool:
    """Whether a class or function comes from a cell, a script or a module that is not installed."""
    module = sys.modules.get(code.__module__ or "")
    if isinstance(code, types.BuiltinFunctionType):
        return False
    return code.__module__ == "__main__" or module is None or user_file(module) is not None


_CACHED = type(functools.cache(len))


class _Walker(cloudpickle.Pickler):
    """Spells out the user's functions and classes, without the file or cell that they are in."""

    def __init__(self, file: io.BytesIO, visit: Callable[[Any], None]) -> None:
        super().__init__(file, protocol=4)
        self._visit = visit

    def persistent_id(self, value: Any) -> Any:
        self._visit(value)
        # Equal text is otherwise written once or twice, as it happens to be one object or two.
        if type(value) is str:
            return value.encode(errors="surrogatepass")
        # A set of text has another order in each process.
        is_text_set = type(value) in (set, frozenset) and all(type(v) is str for v in value)
        return ("set", *sorted(value)) if is_text_set else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return tuple, (), (value.co_code, value.co_consts, value.co_names)
        if isinstance(value, types.FunctionType) and is_user_defined(value):
            state = value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__
            return tuple, (), (*state, _reached(value))
        if isinstance(value, _CACHED):
            return tuple, (), (value.__wrapped__,)
        if isinstance(value, type) and is_user_defined(value):
            own = {
                k: v for k, v in vars(value).items() if not k.startswith(("_abc_", "__slotnames"))
            }
            return tuple, (), (value.__name__, value.__bases__, own)
        return super().reducer_override(value)


def object_digest(value: Any, visit: Callable[[Any], None] = lambda part: None) -> str:
    """The same for equal objects in two processes. `visit` sees every part of the object.

    What cannot be pickled gets a new digest each time, so that nothing is reused on its word.
    """
    file = io.BytesIO()
    try:
        _Walker(file, visit).dump(value)
    except Exception:
        return os.urandom(32).hex()
    return hashlib.sha256(file.getbuffer()).hexdigest()


def names_in(code: types.CodeType) -> list[str]:
    """The globals, attributes and imports that the code mentions."""
    inner = (part for part in code.co_consts if isinstance(part, types.CodeType))
    return [*code.co_names, *(name for part in inner for name in names_in(part))]


def _reached(function: types.FunctionType) -> list[tuple[str, Any]]:
    """What it may use of its own globals, and of the user's modules that it names or imports."""
    names = list(dict.fromkeys(names_in(function.__code__)))
    candidates = (function.__globals__.get(name, sys.modules.get(name)) for name in names)
    modules = [m for m in candidates if isinstance(m, types.ModuleType) and user_file(m)]
    spaces = [function.__globals__, *map(vars, modules)]
    return [(name, space[name]) for space in spaces for name in names if name in space]
