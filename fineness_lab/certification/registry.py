"""The decorators that declare checks, mutations and invariants, and the place that holds them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakSet

from fineness_lab.certification.origin import Origin, current_origin
from fineness_lab.errors import InputError, suggestion

Function = Callable[..., Any]
_NAMELESS = ("_", "<lambda>")
_registries: "WeakSet[Registry]" = WeakSet()


def _forget_older_than(new: Origin) -> None:
    """A check's mutations stay, so that they are there when the check is defined again."""
    for registry in _registries:
        for name in [name for name, old in registry.checks.items() if new.outdates(old.origin)]:
            del registry.checks[name]
        for known in registry.mutations.values():
            known[:] = [old for old in known if not new.outdates(old.origin)]


def _begin_declaration() -> Origin | None:
    if origin := current_origin(_forget_older_than):
        _forget_older_than(origin)
    return origin


@dataclass(frozen=True)
class Check:
    name: str
    fn: Function
    against: str | None = None
    provenance: str = "unknown"
    exact: bool = False
    kind: str = "check"
    origin: Origin | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Mutation:
    name: str
    describe: str
    fn: Function
    check: Check
    origin: Origin | None = field(default=None, repr=False)

    def replaces(self, old: "Mutation") -> bool:
        """A new definition of a name replaces the old one. A loop, a factory or a lambda adds."""
        one_definition = getattr(self.fn, "__code__", None) is getattr(old.fn, "__code__", None)
        if self.name != old.name or not (one_definition or self.name in _NAMELESS):
            return self.name == old.name
        together = self.origin and self.origin == old.origin and self.check is old.check
        return self.describe == old.describe and (self.fn is old.fn or not together)


class Registry:
    """A set of checks and their mutations.

    The decorators, the runners and `Ledger` share `fl.REGISTRY`, unless they are given another.

    Attributes
    ----------
    checks : dict
        The checks and invariants, by name.
    mutations : dict
        For each of those names, a list of its mutations.

    Examples
    --------
    >>> apart = fl.Registry()
    >>> _ = fl.invariant(lambda: 1 + 1 == 2, registry=apart, name="adds")
    >>> list(apart.checks), fl.run_all(registry=apart).outcome
    (['adds'], 'PASS')
    """

    def __init__(self) -> None:
        self.checks: dict[str, Check] = {}
        self.mutations: dict[str, list[Mutation]] = {}
        _registries.add(self)

    def find_or_only(self, name: str | None) -> Check:
        """Look a check up.

        Parameters
        ----------
        name : str or None
            It may be None where there is only one check.

        Returns
        -------
        Check
            Its `name` and its function, `fn`.
        """
        names = [check.name for check in self.checks.values() if check.kind == "check"]
        if name is None and len(names) != 1:
            raise InputError(f"Name the check to run. {suggestion('', names)}")
        return find_check(names[0] if name is None else name, self)

    def require_checks(self) -> None:
        """Raise `InputError` if there are none, since an empty set would pass anything."""
        if not self.checks:
            raise InputError("There are no checks. Import the module or notebook that has them.")

    def clear(self) -> None:
        """Forget every check and mutation."""
        self.checks.clear()
        self.mutations.clear()


REGISTRY = Registry()


def reset_registry() -> None:
    """Forget every check and mutation in the shared registry.

    Examples
    --------
    >>> _ = fl.invariant(lambda: True, name="old")
    >>> fl.reset_registry()
    >>> len(fl.run_all())
    0
    """
    REGISTRY.clear()


def check(
    function: Any = None,
    /,
    tol: str | float | None = None,
    provenance: str = "unknown",
    name: str | None = None,
    exact: bool = False,
    registry: Registry | None = None,
    *,
    against: object = None,
) -> Any:
    """Declare a check: a function that holds a result against a reference.

    It certifies once it passes, repeats under its seed, and fails under each of its mutations.

    Parameters
    ----------
    function : callable, optional
        It may take an `rng`. It returns a `Verdict`, a `Decision`, an audit or a bool, or only
        asserts. Leave it out to get a decorator. Text in its place is taken as `against`.
    tol : str or float, optional
        A note for whoever reads the code. The band that counts is that of the verdict that ran.
    provenance : str, default "unknown"
        "independent" declares that the reference shares no code with what is tested. A level
        needs that, or a call of `assert_independent` inside the check, which measures it.
    name : str, optional
        What reports and ledgers call it. By default the function's name.
    exact : bool, default False
        Declares that the comparison has no sampling noise, so that L2 needs no measured band.
    registry : Registry, optional
        Where to keep it. By default the shared one.
    against : str or callable, optional
        The reference, for the report to name.

    Returns
    -------
    callable
        The function, unchanged, or else a decorator.

    Examples
    --------
    >>> @fl.check(against="one half", provenance="independent")
    ... def mean_is_right(rng):
    ...     return fl.Estimate.from_samples(rng.random(1000)).agrees_with(0.5, "4se")
    >>> fl.run_check(mean_is_right).uncertifying_reason
    'it has no mutation, so it has never been seen to fail'
    """
    reference = function if against is None and not callable(function) else against
    label = None if reference is None else getattr(reference, "__name__", str(reference))
    declare = partial(_add, registry, name, against=label, provenance=provenance, exact=exact)
    return declare(function) if callable(function) else declare


def invariant(
    function: Function | str | None = None,
    registry: Registry | None = None,
    *,
    name: str | None = None,
) -> Any:
    """Declare a property that must always hold. It needs no reference and no mutation.

    Parameters
    ----------
    function : callable, optional
        As for `check`. Leave it out to get a decorator. Text in its place is taken as `name`.
    registry : Registry, optional
        Where to keep it. By default the shared one.
    name : str, optional
        What reports and ledgers call it. By default the function's name.

    Returns
    -------
    callable
        The function, unchanged, or else a decorator.

    Examples
    --------
    >>> @fl.invariant
    ... def shares_add_up(rng):
    ...     assert abs(rng.dirichlet([1, 1, 1]).sum() - 1) < 1e-12
    >>> fl.run_check(shares_add_up).certifying
    True
    """
    if callable(function):
        return _add(registry, name, function, kind="invariant")
    return partial(_add, registry, name or function, kind="invariant")


def mutation(
    target: Function | str,
    function: Function | str | None = None,
    name: str | None = None,
    registry: Registry | None = None,
    *,
    describe: str = "",
) -> Any:
    """Declare a way to break the code, which a check must notice.

    Parameters
    ----------
    target : callable or str
        The check, or its name.
    function : callable, optional
        It takes a `Patch`, and breaks the code through it. Leave it out to get a decorator.
        Text in its place is taken as `describe`.
    name : str, optional
        By default the function's name.
    registry : Registry, optional
        Where the check is kept. By default the shared one.
    describe : str, optional
        The mistake in words, for the report. By default the name.

    Returns
    -------
    callable
        The function, unchanged, or else a decorator.

    Examples
    --------
    >>> SIDES = 4
    >>> @fl.check
    ... def perimeter():
    ...     return 2 * SIDES == 8
    >>> @fl.mutation(perimeter, describe="lose a side")
    ... def three_sides(patch):
    ...     patch.replace("SIDES", 3)
    >>> fl.run_check(perimeter).mutations[0].status
    'KILLED'
    """
    watching = find_check(target, registry)
    known = (registry or REGISTRY).mutations[watching.name]
    words = describe or (function if isinstance(function, str) else "")

    def declare(fn: Function) -> Function:
        own_name = name or _name_of(fn)
        new = Mutation(own_name, words or own_name, fn, watching, _begin_declaration())
        place = next((i for i, old in enumerate(known) if new.replaces(old)), len(known))
        known[place : place + 1] = [new]
        return fn

    return declare(function) if callable(function) else declare


def _add(registry: Registry | None, name: str | None, fn: Function, **options: Any) -> Function:
    home = registry or REGISTRY
    new = Check(name or _name_of(fn), fn, origin=_begin_declaration(), **options)
    old = home.checks.get(new.name)
    first, second = home_of(old.fn if old else fn), home_of(fn)
    nameless = old and new.name in _NAMELESS and old.fn is not fn and old.origin == new.origin
    if nameless or first != second:
        raise InputError(
            f"Two checks are named {new.name!r}, in {first} and {second}, and one would hide "
            "the other. Rename one, give it name=, or call reset_registry()."
        )
    home.checks[new.name] = new
    home.mutations.setdefault(new.name, [])
    return fn


def find_check(
    target: Function | str, registry: Registry | None = None, *, undeclared: bool = False
) -> Check:
    """The check with this function or name. With `undeclared`, any function serves as it is."""
    checks = (registry or REGISTRY).checks
    if not isinstance(target, str):
        if known := next((check for check in checks.values() if check.fn is target), None):
            return known
        if undeclared and callable(target):
            return Check(_name_of(target), target)
        target = _name_of(target)
    if target not in checks:
        advice = suggestion(target, checks) if checks else "Define or import it first."
        raise InputError(f"There is no check named {target!r}. {advice}")
    return checks[target]


def _name_of(fn: object) -> str:
    return getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__)


def home_of(fn: Function) -> str:
    return str(getattr(getattr(fn, "func", fn), "__module__", ""))
