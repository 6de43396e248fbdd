"""The handle through which a mutation breaks things, and which puts them back."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from fineness_lab.certification.aliases import Namespace, aliases_of, seeing_originals
from fineness_lab.errors import InputError, require_choice, suggestion

_ABSENT: Any = object()


class PatchError(InputError):
    """A mutation names something that is not there, or that cannot be changed.

    Examples
    --------
    >>> try:
    ...     fl.Patch().replace("math.tua", 6)
    ... except fl.PatchError as error:
    ...     print(error)
    math has no 'tua'. Did you mean 'tau'?
    """


class Patch:
    """The handle through which a mutation breaks things. Every change is undone afterwards.

    Parameters
    ----------
    namespaces : iterable of dict, optional
        Where bare names are looked for. By default the caller's globals.

    Examples
    --------
    >>> import math
    >>> with fl.Patch() as patch:
    ...     _ = patch.replace("math.tau", 6)
    ...     math.tau
    6
    >>> round(math.tau, 2)
    6.28
    """

    def __init__(self, namespaces: Iterable[Namespace] | None = None) -> None:
        self._namespaces = [sys._getframe(1).f_globals] if namespaces is None else list(namespaces)
        self._undo = ExitStack()
        # Each change as (names it goes by, new value), to tell afterwards if any was reached.
        self.changes: list[tuple[set[str], Any]] = []

    def __enter__(self) -> "Patch":
        return self

    def __exit__(self, *_: object) -> None:
        self.undo_all()

    def undo_all(self) -> None:
        """Put everything back, as leaving a `with` block does."""
        self._undo.close()

    def replace(self, target: Any, name_or_value: Any, value: Any = _ABSENT) -> "Patch":
        """Replace an attribute, together with its aliases made by `from module import name`.

        Parameters
        ----------
        target : str or object
            "module.name", a name of this module or notebook, or the object that has the attribute.
        name_or_value : object
            The new value; after an object, the attribute's name.
        value : object, optional
            After an object and a name, the new value.

        Returns
        -------
        Patch
            This patch, so that calls can be chained.
        """
        if value is not _ABSENT:
            owner = self._resolve(target) if isinstance(target, str) else target
            return self._replace(owner, name_or_value, value)
        if not isinstance(target, str):
            raise PatchError(
                'Write replace("module.name", value) or replace(an_object, "name", value); '
                f"got a {type(target).__name__} and one more argument."
            )
        path, _, name = target.rpartition(".")
        if path:
            return self._replace(self._resolve(path), name, name_or_value)
        for namespace in self._namespaces:
            if name in namespace:
                return self._replace_global(namespace, name, name_or_value)
        raise PatchError(f"There is no {name!r} to replace. {suggestion(name, self._visible())}")

    set = replace

    def setenv(self, key: str, value: object) -> "Patch":
        """Set an environment variable.

        Parameters
        ----------
        key : str
            Its name.
        value : object
            Turned into text. None removes the variable.

        Returns
        -------
        Patch
            This patch.
        """
        from unittest import mock

        self._undo.enter_context(mock.patch.dict(os.environ, {key: str(value)}))
        if value is None:
            del os.environ[key]
        self.changes.append((set(), None))
        return self

    def perturb(
        self, array: Any, kind: str = "drop_term", where: Any = None, factor: float = 0.0
    ) -> "Patch":
        """Change an array in place.

        Parameters
        ----------
        array : numpy.ndarray
            It must be writable.
        kind : {"drop_term", "scale"}
            Set the values to zero, or multiply them by `factor`.
        where : index, optional
            Which values. By default all.
        factor : float, default 0
            For "scale".

        Returns
        -------
        Patch
            This patch.
        """
        require_choice("kind of perturbation", kind, ("drop_term", "scale"))
        if not isinstance(array, np.ndarray) or not array.flags.writeable:
            raise PatchError(f"perturb needs a writable numpy array; got a {type(array).__name__}.")
        self._undo.callback(array.__setitem__, ..., array.copy())
        where = ... if where is None else where
        array[where] = array[where] * factor if kind == "scale" else 0
        self.changes.append((set(), None))
        return self

    def _replace(self, owner: Any, name: str, value: Any) -> "Patch":
        _attribute(owner, name)
        if isinstance(owner, ModuleType) and name in vars(owner):
            return self._replace_global(vars(owner), name, value)
        self.changes.append(({name}, value))
        held = inspect.getattr_static(owner, name, None)
        if isinstance(owner, type) and isinstance(value, FunctionType):
            value = type(held)(value) if isinstance(held, staticmethod) else value
        before = getattr(owner, "__dict__", {}).get(name, _ABSENT)
        if before is _ABSENT and not isinstance(owner, type) and inspect.isdatadescriptor(held):
            before = getattr(owner, name)
        try:
            setattr(owner, name, value)
        except (AttributeError, TypeError) as error:
            raise PatchError(f"{name!r} cannot be replaced: {error}") from None
        if before is _ABSENT:
            self._undo.callback(delattr, owner, name)
        else:
            self._undo.callback(setattr, owner, name, before)
        return self

    def _replace_global(self, home: Namespace, name: str, value: Any) -> "Patch":
        original, loaded = home[name], set(sys.modules)
        places = [(home, name), *aliases_of(home, name, self._namespaces, sys.modules)]
        value = seeing_originals(value, places)

        def restore() -> None:
            # A module first imported under the mutation took its aliases from the broken code.
            home[name] = value
            for namespace, alias in [*places, *aliases_of(home, name, [], {*sys.modules} - loaded)]:
                namespace[alias] = original

        self._undo.callback(restore)
        for namespace, alias in places:
            namespace[alias] = value
        self.changes.append(({alias for _, alias in places}, value))
        return self

    def _resolve(self, path: str) -> Any:
        first, *rest = path.split(".")
        visible = self._visible()
        found = sys.modules.get(first) or (visible[first] if first in visible else _module(first))
        if found is None:
            known = [*visible, *(name for name in sys.modules if "." not in name)]
            raise PatchError(f"There is no module {first!r}. {suggestion(first, known)}")
        for name in rest:
            if hasattr(found, "__path__") and not hasattr(found, name):
                _module(f"{found.__name__}.{name}")
            found = _attribute(found, name)
        return found

    def _visible(self) -> Namespace:
        return {name: v for space in reversed(self._namespaces) for name, v in space.items()}


def namespaces_of(*functions: Callable[..., Any]) -> list[Namespace]:
    found = (getattr(inspect.unwrap(getattr(f, "func", f)), "__globals__", None) for f in functions)
    return [namespace for namespace in found if namespace is not None]


def _module(name: str) -> ModuleType | None:
    try:
        return import_module(name)
    except (ModuleNotFoundError, ValueError):
        return None


def _attribute(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        label = getattr(owner, "__name__", f"This {type(owner).__name__}")
        known = [known for known in dir(owner) if not known.startswith("__")]
        raise PatchError(f"{label} has no {name!r}. {suggestion(name, known)}") from None
