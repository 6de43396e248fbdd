"""The user's own modules: which they are, whether they were edited, and what they hold."""

import ast
import marshal
import os
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import WRAPPER_ASSIGNMENTS, cache, lru_cache
from importlib.machinery import SourceFileLoader
from importlib.util import resolve_name
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_INSTALLED = re.compile("(site|dist)-packages")
# For each module: the spec of its latest import, and that import's source, if it is known.
_imported: dict[str, tuple[object, bytes | None]] = {}


@cache
def is_user_file(path: str) -> bool:
    """False for Python's own files, installed packages, start-up code and the lab."""
    # Nearly every module is known by its path as written, and to follow links is slow.
    if path.startswith("<frozen") or _INSTALLED.search(path):
        return False
    real = _real(path)
    return not (_INSTALLED.search(real) or (real + os.sep).startswith(_libraries()))


def user_file(module: ModuleType | None) -> Path | None:
    """The module's source file, if the user can be expected to edit it."""
    path = module_file(module)
    return Path(path) if path and is_user_file(path) else None


def user_modules() -> dict[str, ModuleType]:
    """The loaded modules that are the user's, apart from the running script or notebook."""
    main = sys.modules.get("__main__")
    return {n: m for n, m in list(sys.modules.items()) if m is not main and user_file(m)}


def user_sources() -> dict[str, bytes]:
    """The source of each loaded user module, as it is on disk now."""
    sources = {}
    for name, module in user_modules().items():
        with suppress(OSError):
            if (file := Path(module_file(module))).suffix == ".py":
                sources[name] = _read(name, module, file)
    return sources


def outdated(sources: dict[str, bytes]) -> set[str]:
    """The modules whose file was edited after their import, and those that import them."""
    found = {name for name, source in sources.items() if _imported[name][1] != source}
    rest = sources.keys() - found if found else ()
    imports = {name: set(_imports(name, sources[name])) for name in rest}
    while more := {name for name in imports.keys() - found if imports[name] & found}:
        found |= more
    return found


def variables(module: ModuleType) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The module's variables and its own classes' attributes, each with the names that reach it."""

    def walk(owner: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
        for name, value in list(vars(owner).items()):
            here = (*path, name)
            home = (module.__name__, ".".join(map(str, here)))
            if issubclass(type(value), type) and (value.__module__, value.__qualname__) == home:
                if not issubclass(value, Enum):
                    yield from walk(value, here)
            elif type(value) is FunctionType or not str(name).startswith(("__", "_abc_", "@")):
                yield here, value

    return walk(module, ())


@lru_cache(4096)
def compiled(source: bytes, file: str) -> CodeType:
    """Not through Python's bytecode cache, which misses an edit within the same second."""
    with warnings.catch_warnings(action="ignore"):
        return compile(source, file, "exec", dont_inherit=True)


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of each function and class in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def function_copy(function: FunctionType, namespace: dict[str, Any]) -> FunctionType:
    """The same function as another object, whose globals are `namespace`."""
    copy = FunctionType(function.__code__, namespace, closure=function.__closure__)
    for name in (*WRAPPER_ASSIGNMENTS, "__defaults__", "__kwdefaults__", "__dict__"):
        setattr(copy, name, getattr(function, name))
    return copy


def module_file(module: ModuleType | None) -> str:
    # Ordinary attribute access would wake a lazy module.
    with suppress(AttributeError):
        path = object.__getattribute__(module, "__dict__").get("__file__")
        return path if isinstance(path, str) else ""
    return ""


def _real(path: str) -> str:
    """Homebrew reaches Python through links, and Windows ignores case."""
    with suppress(OSError, ValueError):
        return os.path.normcase(os.path.realpath(path))
    return path


@cache
def _libraries() -> tuple[str, ...]:
    """The folders and files that are not the user's, each ending in a separator."""
    roots = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    roots += [os.path.dirname(file) for file in (os.__file__, __file__)]
    roots += [os.path.join(sys.base_exec_prefix, "DLLs")]
    roots += [entry for entry in sys.path if os.path.basename(entry) == "lib-dynload"]
    # `pip install --target` puts packages into any folder, and lists their files.
    for folder in (Path(entry) for entry in sys.path if "-packages" not in str(entry)):
        with suppress(OSError, ValueError):
            for listing in folder.glob("*.dist-info/RECORD"):
                tops = re.findall(r"^\w[^/,]*", listing.read_text("utf-8"), re.MULTILINE)
                roots += [str(folder / top) for top in set(tops)]
    # Modules are listed as their import ends, so what `site` imported comes before `site`.
    early = takewhile(lambda name: name not in ("site", "runpy"), list(sys.modules))
    names = {"sitecustomize", "usercustomize", *(() if sys.flags.no_site else early)}
    roots += [module_file(sys.modules.get(name)) for name in names - {"__main__"}]
    return tuple(_real(root) + os.sep for root in roots if root)


def _read(name: str, module: ModuleType, file: Path) -> bytes:
    """A module's source. The first time, this notes whether the module came from that source."""
    before, source, spec = file.stat(), file.read_bytes(), getattr(module, "__spec__", None)
    # A reload gives the module a new spec.
    if name not in _imported or _imported[name][0] is not spec:
        # Linux notes the first read after a write. If that was this one, no import has read it.
        unread = before.st_atime_ns < before.st_mtime_ns <= file.stat().st_atime_ns
        edited = _came_from_other_source(module, source, unread and sys.platform == "linux")
        _imported[name] = spec, None if edited else source
    return source


def _came_from_other_source(module: ModuleType, source: bytes, unread: bool) -> bool:
    """The module's bytecode file, the time of the last read, or its functions may tell."""
    spec, file = getattr(module, "__spec__", None), module_file(module)
    if spec is None or type(spec.loader) is not SourceFileLoader:
        return False
    try:
        code = compiled(source, file)
    except (SyntaxError, ValueError):
        return True
    if unread and not os.path.exists(spec.cached or ""):
        return True
    with suppress(OSError, ValueError, EOFError, TypeError):
        cached = Path(spec.cached)
        # If the import could not write this file, it may be left from an earlier program.
        written = not sys.dont_write_bytecode and os.access(cached.parent, os.W_OK)
        if written and marshal.loads(cached.read_bytes()[16:]) != code:
            return True
    on_disk = set(code_objects(code))
    names = {inner.co_qualname for inner in on_disk}
    loaded = (value.__code__ for _, value in variables(module) if type(value) is FunctionType)
    return any(
        c.co_filename == file and c.co_qualname in names and c not in on_disk for c in loaded
    )


def _imports(name: str, source: bytes) -> Iterator[str]:
    """What a module imports as it loads. An import inside a function leaves nothing behind."""
    with suppress(SyntaxError, ValueError, ImportError):
        nodes: list[ast.AST] = [ast.parse(source)]
        for node in nodes:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                yield (origin := resolve_name(relative, sys.modules[name].__package__))
                yield from (f"{origin}.{alias.name}" for alias in node.names)
            elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                nodes += ast.iter_child_nodes(node)
