"""The decorators that declare checks, mutations and invariants, and the place that holds them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fineness_lab.errors import InputError, suggestion

Function = Callable[..., Any]
_NAMELESS = ("_", "<lambda>")


@dataclass(frozen=True)
class Check:
    """`against` and `tol` are notes for the reader. The band that counts is the one that ran."""

    name: str
    fn: Function
    against: str | None = None
    tol: str | float | None = None
    provenance: str = "unknown"
    kind: str = "check"
    exact: bool = False


@dataclass(frozen=True)
class Mutation:
    name: str
    describe: str
    fn: Function

    def replaces(self, old: "Mutation") -> bool:
        """A cell that is run again replaces its mutations; a loop or a factory adds to them."""
        if self.name != old.name:
            return False
        one_definition = getattr(self.fn, "__code__", None) is getattr(old.fn, "__code__", None)
        return self.describe == old.describe or not (one_definition or self.name in _NAMELESS)


class Registry:
    """Checks and their mutations. The decorators use the shared `REGISTRY` unless given one."""

    def __init__(self) -> None:
        self.checks: dict[str, Check] = {}
        self.mutations: dict[str, list[Mutation]] = {}

    def add_check(self, new: Check) -> None:
        old = self.checks.get(new.name)
        if old and (first := home_of(old.fn)) != (second := home_of(new.fn)):
            raise InputError(
                f"Both {first} and {second} have a check named {new.name!r}, and one would hide "
                "the other. Rename one, give it name=, or call reset_registry()."
            )
        self.checks[new.name] = new
        self.mutations.setdefault(new.name, [])

    def add_mutation(self, check: Check, new: Mutation) -> None:
        known = self.mutations[check.name]
        place = next((i for i, old in enumerate(known) if new.replaces(old)), len(known))
        known[place : place + 1] = [new]

    def find(self, target: Any) -> Check:
        """The check with this name or this function."""
        if isinstance(target, Check):
            target = target.name
        for check in self.checks.values() if callable(target) else ():
            if check.fn is target:
                return check
        name = target if isinstance(target, str) else _name_of(target)
        if name not in self.checks:
            advice = suggestion(name, self.checks) if self.checks else "Define or import it first."
            raise InputError(f"There is no check named {name!r}. {advice}")
        return self.checks[name]

    def find_or_wrap(self, target: Any) -> Check:
        """As `find`, but a function is taken as it is, decorated or not."""
        if not callable(target):
            return self.find(target)
        known = (check for check in self.checks.values() if check.fn is target)
        return next(known, Check(_name_of(target), target))

    def find_or_only(self, name: str | None) -> Check:
        if name is not None:
            return self.find(name)
        checks = [check for check in self.checks.values() if check.kind == "check"]
        if len(checks) != 1:
            raise InputError(f"Name the check to run. {suggestion('', [c.name for c in checks])}")
        return checks[0]

    def require_checks(self) -> None:
        if not self.checks:
            raise InputError("There are no checks. Import the module or notebook that has them.")

    def clear(self) -> None:
        self.checks.clear()
        self.mutations.clear()


REGISTRY = Registry()


def reset_registry() -> None:
    """Forget every check and mutation in the shared registry."""
    REGISTRY.clear()


def check(
    first: Any = None,
    /,
    tol: str | float | None = None,
    provenance: str = "unknown",
    name: str | None = None,
    exact: bool = False,
    registry: Registry | None = None,
    *,
    against: Any = None,
) -> Any:
    """Declare a check: a function that returns a verdict or a bool, or only asserts.

    It may take an `rng`. `provenance="independent"` declares that its reference shares no code
    with what it tests, and `exact=True` that the comparison has no sampling noise.
    """
    if callable(first):
        return check()(first)
    reference = first if against is None else against
    label = None if reference is None else getattr(reference, "__name__", str(reference))

    def declare(fn: Function) -> Function:
        new = Check(name or _name_of(fn), fn, label, tol, provenance, exact=exact)
        (registry or REGISTRY).add_check(new)
        return fn

    return declare


def invariant(name: Any = None, registry: Registry | None = None) -> Any:
    """Declare a property that must always hold. It needs no reference and no mutation."""
    if callable(name):
        return invariant(None, registry)(name)

    def declare(fn: Function) -> Function:
        (registry or REGISTRY).add_check(Check(name or _name_of(fn), fn, kind="invariant"))
        return fn

    return declare


def mutation(
    target: Any, describe: str = "", name: str | None = None, registry: Registry | None = None
) -> Callable[[Function], Function]:
    """Declare a way to break the code, which the check `target` must notice: `fn(patch)`."""
    home = registry or REGISTRY
    watching = home.find(target)

    def declare(fn: Function) -> Function:
        own_name = name or _name_of(fn)
        home.add_mutation(watching, Mutation(own_name, describe or own_name, fn))
        return fn

    return declare


def _name_of(fn: Any) -> str:
    return getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__)


def home_of(fn: Function) -> str:
    return str(getattr(getattr(fn, "func", fn), "__module__", ""))
