"""Carry the present state of the user's modules to a worker.

Nobody knows which variables were set after an import. So the worker imports a module itself,
compares each variable with the digest of the caller's, and replaces those that differ.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from fineness_lab import usercode
from fineness_lab.errors import LabError

# Larger values stay behind until a worker imports their module and finds its own copy different.
_VARIABLE_BYTES, _TOTAL_BYTES = 1 << 18, 1 << 23
_DEEPEST = 5

Path = tuple[Any, ...]
# A module's name, the path to a large variable in it, and the digest of the worker's own value.
Request = tuple[str, Path, bytes | None]


class Variable(NamedTuple):
    """A large variable has neither digest nor pickle."""

    path: Path
    digest: bytes | None = None
    pickled: bytes | None = None


@dataclass(frozen=True)
class Module:
    file: str
    source: bytes
    variables: tuple[Variable, ...]


def snapshot() -> dict[str, Module]:
    """The user's loaded modules. An outdated one has no variables, so it runs as it is on disk."""
    sources = usercode.user_sources()
    outdated, modules, room = usercode.outdated(sources), {}, _TOTAL_BYTES
    for name, source in sources.items():
        module, found = sys.modules[name], []
        for path, value in () if name in outdated else usercode.variables(module):
            for variable in _describe(module, path, value, _VARIABLE_BYTES if room > 0 else 1000):
                room -= len(variable.pickled or b"")
                found.append(variable)
        modules[name] = Module(str(module.__file__), source, tuple(found))
    return modules


def state_digest() -> str:
    """A digest of all that a worker may get of the user's modules, the same in every process."""
    held: list[object] = []
    for name, module in sorted(snapshot().items()):
        held.append((name, module.source))
        for path, digest, _ in module.variables:
            digest = digest or _digest_or_none(_read(sys.modules[name], path))
            # A large value that cannot be pickled whole travels, and counts, in parts.
            held.append((path, digest or large_variable((name, path, None))))
    return hashlib.sha256(repr(held).encode()).hexdigest()


def large_variable(request: Request) -> list[Variable]:
    """What a worker must change to have the caller's value of one large variable."""
    name, path, theirs = request
    module = sys.modules[name]
    value = _read(module, path)
    if theirs is not None and theirs == _digest_or_none(value):
        return []
    return list(_describe(module, path, value, sys.maxsize))


def restore(
    module: ModuleType, variables: tuple[Variable, ...], ask: Callable[[Request], list[Variable]]
) -> None:
    """Make the variables of a module that was just imported equal the caller's."""
    for path, digest, pickled in variables:
        own = None
        with suppress(LookupError, AttributeError, TypeError):
            own = _digest_or_none(_read(module, path))
        if pickled is None:
            restore(module, tuple(ask((module.__name__, path, own))), ask)
        elif own != digest:
            # What cannot be rebuilt here stays as the import made it.
            with suppress(Exception):
                owner, value = _read(module, path[:-1]), pickle.loads(pickled)
                if isinstance(owner, dict):
                    owner[path[-1]] = value
                else:
                    setattr(owner, path[-1], value)


def _read(owner: Any, path: Path) -> Any:
    for step in path:
        if isinstance(owner, FunctionType) and step.startswith("__"):
            owner = getattr(owner, step)
        else:
            owner = (owner if isinstance(owner, dict) else vars(owner))[step]
    return owner


def _describe(module: ModuleType, path: Path, value: Any, limit: int) -> Iterator[Variable]:
    parts: dict[Any, Any] = {}
    if _is_as_written(module, path, value):
        defaults = {"__defaults__": value.__defaults__, "__kwdefaults__": value.__kwdefaults__}
        parts = {name: part for name, part in (defaults | vars(value)).items() if part is not None}
    else:
        try:
            pickled: list[bytes] = []
            # A patch made with `functools.wraps` has the original's name, and would go by that.
            wraps = _is_users_function(value) and hasattr(value, "__wrapped__")
            sent = usercode.function_copy(value, value.__globals__) if wraps else value
            _StatePickler(_Sink(lambda data: pickled.append(bytes(data)), limit)).dump(sent)
            yield Variable(path, _digest(value), b"".join(pickled))
        except _TooLarge:
            yield Variable(path)
        except Exception as error:
            if type(value) is FunctionType:
                refusal = _refusal(".".join(map(str, (module.__name__, *path))), str(error))
                yield Variable(path, _digest_or_none(value), cloudpickle.dumps(refusal))
            elif len(path) < _DEEPEST:
                # A lock or a connection stays as the import makes it. The settings beside it go.
                with suppress(TypeError):
                    parts = value if isinstance(value, dict) else vars(value)
    for step, part in list(parts.items()):
        if isinstance(step, str | int):
            yield from _describe(module, (*path, step), part, limit)


def _is_as_written(module: ModuleType, path: Path, value: Any) -> bool:
    if type(value) is not FunctionType:
        return False
    code = value.__code__
    return (code.co_filename, code.co_qualname) == (module.__file__, ".".join(map(str, path)))


def _is_users_function(value: Any) -> bool:
    if type(value) is not FunctionType:
        return False
    home = value.__module__
    return home == "__main__" or bool(usercode.user_file(sys.modules.get(home)))


def _refusal(name: str, reason: str) -> Callable[..., None]:
    def refuse(*_: Any, **__: Any) -> None:
        raise LabError(f"{name} was replaced by a function that cannot reach a worker: {reason}")

    return refuse


def _digest(value: Any) -> bytes:
    digest = hashlib.sha256()
    pickler = _DigestPickler(_Sink(digest.update), protocol=5)
    if type(value) is FunctionType:
        # A function is known by its code even if it holds something that cannot be pickled.
        with suppress(Exception):
            pickler.dump(value)
        digest.update(_identity(value).encode())
    else:
        pickler.dump(value)
    return digest.digest()


def _digest_or_none(value: Any) -> bytes | None:
    with suppress(Exception):
        return _digest(value)
    return None


def _identity(function: FunctionType) -> str:
    """Its module and its code, without the file or the cell, which differ between kernels."""
    parts: list[object] = [function.__globals__.get("__name__")]
    for code in usercode.code_objects(function.__code__):
        constants = [_sorted_set(c) or c for c in code.co_consts if type(c) is not CodeType]
        parts += [code.co_qualname, code.co_code, code.co_names, constants]
    return repr(parts)


def _sorted_set(value: Any) -> list[Any] | None:
    """The order of a set of text differs from one process to the next."""
    return sorted(value, key=repr) if type(value) in (set, frozenset) else None


class _TooLarge(Exception):
    pass


@dataclass
class _Sink:
    take: Callable[[Any], None]
    room: int = sys.maxsize

    def write(self, data: Any) -> None:
        raw = pickle.PickleBuffer(data).raw()
        self.room -= raw.nbytes
        if self.room < 0:
            raise _TooLarge
        self.take(raw)


class _StatePickler(cloudpickle.Pickler):
    def __init__(self, sink: _Sink) -> None:
        super().__init__(sink, protocol=5)
        self._sink = sink

    def reducer_override(self, value: Any) -> Any:
        if type(value).__module__ == "numpy" and getattr(value, "nbytes", 0) > self._sink.room:
            raise _TooLarge
        if type(value) is object:
            # A marker such as `MISSING = object()` is compared by identity, so it goes by name.
            for module in usercode.user_modules().values():
                for path, held in usercode.variables(module):
                    if held is value:
                        return _read, (module, path)
        return super().reducer_override(value)


class _DigestPickler(cloudpickle.Pickler):
    """Writes what tells two values apart. Nothing is read back."""

    persistent_id = staticmethod(_sorted_set)

    def reducer_override(self, value: Any) -> Any:
        if (np := sys.modules.get("numpy")) and isinstance(value, np.memmap):
            # numpy would first copy the whole file into memory.
            return list, (np.asarray(value),)
        if not _is_users_function(value):
            return super().reducer_override(value)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return list, (_identity(value),), (cells, value.__defaults__, value.__kwdefaults__)
