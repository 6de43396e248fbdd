"""What a function can call, read from its bytecode and from the live objects that it names."""

import dis
import inspect
import sys
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from importlib.util import resolve_name
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from fineness_lab.usercode import is_user_file, user_file

# Nobody's domain code: everything stands on these.
_GENERAL = frozenset({"numpy", "scipy", "pandas", *sys.stdlib_module_names}) - {"__main__"}
_CONTAINERS = (list, tuple, set, frozenset, dict)
_LARGEST_CONTAINER = 1000


# The names along the way from the function to something that it reaches.
Route = tuple[str, ...]


def reached_by_both(a: Any, b: Any, ignored: list[Any]) -> list[dict[Hashable, Route]]:
    """For each of the two, the way to everything that it reaches.

    The walk stays in the user's code and in the packages that `a` and `b` come from.
    """
    roots = [_bare(a), _bare(b)]
    packages = {_module_of(root).partition(".")[0] for root in roots} - _GENERAL
    return [_Walk(roots, packages, ignored).start(function) for function in (a, b)]


class _Walk:
    def __init__(self, roots: list[Any], packages: set[str], ignored: list[Any]) -> None:
        self.roots, self.packages, self.ignored = roots, packages, ignored
        self.reached: dict[Hashable, Route] = {}
        self.visited: dict[int, Any] = {}
        self.queue: deque[tuple[Any, Route]] = deque()
        # Which method `x.fit()` means is not known, so it means that of every object in sight.
        self.objects: list[tuple[Any, Route]] = []
        self.attributes = dict.fromkeys(["__init__", "__new__", "__call__", "__post_init__"])

    def start(self, function: Any) -> dict[Hashable, Route]:
        self.queue.append((function, ()))
        while self.queue:
            while self.queue:
                self.visit(*self.queue.popleft())
            for holder, route in self.objects:
                for name in self.attributes:
                    if id(held := inspect.getattr_static(holder, name, None)) not in self.visited:
                        self.queue.append((held, route))
        return self.reached or {id(function): (_label(function),)}

    def visit(self, thing: Any, before: Route) -> None:
        if id(thing) in self.visited:
            return
        self.visited[id(thing)] = thing
        if isinstance(thing, ModuleType) or (before and self.is_ignored(thing)):
            return
        is_root = any(thing is root for root in self.roots)
        route = before
        if isinstance(thing, FunctionType):
            if self.is_domain(thing) or is_root:
                # Two functions under one decorator share its wrapper, which computes nothing.
                wraps = hasattr(thing, "__wrapped__")
                route = self.add(id(thing if wraps else thing.__code__), _label(thing), before)
            if self.is_domain(thing):
                self.read(thing, thing.__code__, route)
        elif isinstance(thing, partial):
            route = self.add(id(thing), f"partial({_label(thing.func)})", before)
        elif is_root:
            route = self.add(id(thing), _label(thing), before)
        if not isinstance(thing, FunctionType) and self.is_domain(thing):
            self.objects.append((thing, route))
        self.queue.extend((part, route) for part in _parts(thing))

    def add(self, key: Hashable, label: str, before: Route) -> Route:
        route = before if before[-1:] == (label,) else (*before, label)
        return self.reached.setdefault(key, route)

    def read(self, function: FunctionType, code: CodeType, route: Route) -> None:
        """Queue what the code names: globals, closure values, imports, and their attributes."""
        local = dict(zip(function.__code__.co_freevars, _closure(function), strict=True))
        value: Any = None
        imported: Any = None
        instructions = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
        for position, instruction in enumerate(instructions):
            operation, name = instruction.opname, instruction.argval
            owner, value = value, None
            if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
                value = function.__globals__.get(name)
            elif operation.startswith(("LOAD_DEREF", "LOAD_FAST")):
                value = local.get(name[-1] if isinstance(name, tuple) else name)
            elif operation.startswith(("STORE_DEREF", "STORE_FAST")):
                stored, *loaded = name if isinstance(name, tuple) else (name,)
                local[stored] = owner
                value = local.get(loaded[0]) if loaded else None
            elif operation == "IMPORT_NAME":
                level, items = (i.argval for i in instructions[position - 2 : position])
                value = imported = self.imported(function, name, level, items)
            elif operation == "IMPORT_FROM":
                value = self.attribute(imported, name, route)
            elif operation in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
                value = self.attribute(owner, name, route)
            elif isinstance(name, CodeType):
                self.read(function, name, route)
            if value is not None:
                self.queue.append((value, route))

    def attribute(self, owner: Any, name: str, route: Route) -> Any:
        if not isinstance(owner, ModuleType):
            self.attributes[name] = None
            return None
        if name not in vars(owner):
            return None
        value = vars(owner)[name]
        homes = {_module_of(root) for root in self.roots}
        is_constant = not callable(value) and not isinstance(value, ModuleType)
        # A wrong constant in a third module fools both sides, as a wrong function does.
        if is_constant and self.is_domain(owner) and homes != {owner.__name__}:
            label = f"{owner.__name__}.{name}"
            if not {label, name, owner.__name__} & {i for i in self.ignored if isinstance(i, str)}:
                self.add(label, label, route)
        return value

    def imported(self, function: FunctionType, name: str, level: Any, items: Any) -> Any:
        """The module that an import statement inside a function gives."""
        with suppress(ImportError, TypeError, ValueError):
            full = resolve_name("." * level + name, function.__globals__.get("__package__"))
            top = full.partition(".")[0]
            if top not in _GENERAL and self.is_domain(import_module(top)):
                return __import__(full, fromlist=items or ())
        return None

    def is_domain(self, thing: Any) -> bool:
        name = _module_of(thing)
        if isinstance(thing, FunctionType) and is_user_file(thing.__code__.co_filename):
            return True
        top = name.partition(".")[0]
        return top in self.packages or top == "__main__" or bool(user_file(sys.modules.get(name)))

    def is_ignored(self, thing: Any) -> bool:
        if not (self.ignored and callable(thing)):
            return False
        module = _module_of(thing)
        names = (_label(thing), getattr(thing, "__name__", ""), module, module.partition(".")[0])
        return any(i in names if isinstance(i, str) else i is thing for i in self.ignored)


def _parts(thing: Any) -> Iterator[Any]:
    """What a wrapper, a method or a container holds."""
    if isinstance(thing, partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif isinstance(thing, MethodType):
        yield from (thing.__func__, thing.__self__)
    elif isinstance(thing, staticmethod | classmethod):
        yield thing.__func__
    elif isinstance(thing, property):
        yield thing.fget
    elif isinstance(thing, cached_property):
        yield thing.func
    elif isinstance(thing, _CONTAINERS):
        if len(thing) <= _LARGEST_CONTAINER:
            yield from thing.values() if isinstance(thing, dict) else thing
    elif isinstance(thing, type):
        yield from thing.__bases__
    elif callable(thing):
        # `pyfunc` and `py_func` are where numpy.vectorize and numba keep the function.
        for name in ("__wrapped__", "pyfunc", "py_func"):
            yield inspect.getattr_static(thing, name, None)
        yield type(thing)
        if isinstance(thing, FunctionType):
            yield from (*_closure(thing), thing.__defaults__, thing.__kwdefaults__)
    else:
        yield type(thing)


def _closure(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            yield None


def _bare(function: Any) -> Any:
    while isinstance(function, partial | MethodType):
        function = function.func if isinstance(function, partial) else function.__func__
    return function


def _module_of(thing: Any) -> str:
    if isinstance(thing, ModuleType):
        return thing.__name__
    return str(getattr(thing if callable(thing) else type(thing), "__module__", ""))


def _label(thing: Any) -> str:
    name = getattr(thing, "__qualname__", type(thing).__qualname__).rpartition("<locals>.")[2]
    module = _module_of(thing)
    return name if module in ("__main__", "None", "") else f"{module}.{name}"
