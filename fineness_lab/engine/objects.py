"""Look through any object as pickle does, to hash it or to find what it holds."""

import hashlib
import io
import os
import sys
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

from fineness_lab.usercode import user_file


def is_user_defined(code: type | types.FunctionType) -> bool:
    """Whether a class or function comes from a cell, a script or a module that is not installed."""
    module = sys.modules.get(code.__module__ or "")
    return code.__module__ == "__main__" or module is None or user_file(module) is not None


class _Walker(cloudpickle.Pickler):
    """Spells out the user's functions and classes, without the file or cell that they are in."""

    def __init__(self, file: io.BytesIO, visit: Callable[[Any], None]) -> None:
        super().__init__(file, protocol=4)
        self._visit = visit

    def persistent_id(self, value: Any) -> Any:
        self._visit(value)
        # Equal text is otherwise written once or twice, as it happens to be one object or two.
        return value.encode(errors="surrogatepass") if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return tuple, (), (value.co_code, value.co_consts, value.co_names)
        if isinstance(value, types.FunctionType) and is_user_defined(value):
            used = {
                n: value.__globals__[n] for n in _names(value.__code__) if n in value.__globals__
            }
            return (
                tuple,
                (),
                (value.__code__, value.__defaults__, value.__kwdefaults__, used, value.__closure__),
            )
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


def _names(code: types.CodeType) -> list[str]:
    inner = (part for part in code.co_consts if isinstance(part, types.CodeType))
    return [*code.co_names, *(name for part in inner for name in _names(part))]
