"""Find the other names by which the user's code knows a module's function or value."""

import linecache
import re
import sys
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

from fineness_lab.usercode import function_copy, user_file

Namespace = dict[str, Any]
Place = tuple[Namespace, str]

_FROM_IMPORT = re.compile(r"^\s*from\s+([\w.]+)\s+import\s+(\([^)]*\)|.*)", re.MULTILINE)
_IMMUTABLE = (int, float, complex, str, bytes, tuple, frozenset, type(None))


def aliases_of(
    home: Namespace, name: str, namespaces: Iterable[Namespace], modules: Iterable[str]
) -> list[Place]:
    """Where else `home[name]` is bound: in `namespaces`, the user's modules or its own package."""
    value, package = home[name], str(home.get("__name__")).partition(".")[0]
    searched = {id(namespace): namespace for namespace in namespaces}
    for key in list(modules):
        module = sys.modules.get(key)
        if module and (key.partition(".")[0] in (package, "__main__") or user_file(module)):
            searched[id(vars(module))] = vars(module)
    return [
        (namespace, alias)
        for namespace in searched.values()
        if namespace is not home
        for alias in [alias for alias, held in list(namespace.items()) if held is value]
        # Python shares equal constants, so identity does not prove that one came from the other.
        if not isinstance(value, _IMMUTABLE) or _imports(namespace, home, name, alias)
    ]


def seeing_originals(replacement: Any, places: list[Place]) -> Any:
    """A replacement that calls the function it replaces must find that, and not itself."""
    if not isinstance(replacement, FunctionType):
        return replacement
    own = replacement.__globals__
    if not any(space is own and name in replacement.__code__.co_names for space, name in places):
        return replacement
    return function_copy(replacement, dict(own))


def _imports(namespace: Namespace, home: Namespace, name: str, alias: str) -> bool:
    wanted = {f"{name} as {alias}"} | ({name, "*"} if alias == name else set())
    for source_module, items in _from_imports(namespace):
        if not wanted.isdisjoint(items):
            origin = sys.modules.get(source_module)
            if origin is None or vars(origin).get(name) is home[name]:
                return True
    return False


def _from_imports(namespace: Namespace) -> Iterator[tuple[str, list[str]]]:
    # IPython keeps the text of every cell in `_ih`.
    source = namespace.get("_ih") or linecache.getlines(str(namespace.get("__file__")))
    for module, items in _FROM_IMPORT.findall(re.sub(r"#.*", "", "\n".join(source))):
        yield module, [" ".join(item.split()) for item in re.split(r"[,();]", items)]
