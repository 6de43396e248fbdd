"""Whether two functions run any of the same code."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from fineness_lab.displayable import Displayable
from fineness_lab.errors import GuardError, InputError
from fineness_lab.estimates.observers import notify


class NotIndependent(AssertionError, GuardError):
    """An estimator and its reference share code, so one bug could fool both.

    Examples
    --------
    >>> def total(x):
    ...     return sum(x)
    >>> try:
    ...     fl.assert_independent(total, lambda x: total(x))
    ... except fl.NotIndependent as error:
    ...     print(error)
    total and <lambda> share total, through total and <lambda> -> total.
    """


@dataclass(frozen=True, repr=False)
class IndependenceReport(Displayable):
    """What two functions share. Truthy if nothing.

    Attributes
    ----------
    a, b : str
        Their names.
    shared : frozenset of str
        The functions and constants that both reach.
    path_a, path_b : tuple of str
        The calls from each to the nearest of those.
    """

    a: str
    b: str
    shared: frozenset[str] = frozenset()
    path_a: tuple[str, ...] = ()
    path_b: tuple[str, ...] = ()

    @property
    def independent(self) -> bool:
        """Whether no shared code was found."""
        return not self.shared

    def __bool__(self) -> bool:
        return self.independent

    def __repr__(self) -> str:
        if self.independent:
            return f"{self.a} and {self.b} are independent: no shared code was found"
        paths = " and ".join(" -> ".join(path) for path in (self.path_a, self.path_b))
        return f"{self.a} and {self.b} share {self.path_a[-1]}, through {paths}"


def independence(
    a: Callable[..., Any], b: Callable[..., Any], ignore: Iterable[Any] = ()
) -> IndependenceReport:
    """Follow what each function calls, without running it, and look for code that both reach.

    The search stays in your own code and in the packages that the two come from. It cannot see a
    function that is passed in as an argument. Inside a check, it makes the independence measured.

    Parameters
    ----------
    a, b : callable
        The estimator and its reference.
    ignore : iterable, optional
        Functions, or names of functions and modules, that the two may share.

    Returns
    -------
    IndependenceReport
        Truthy if no shared code was found.

    Examples
    --------
    >>> def total(x):
    ...     return sum(x)
    >>> def mean(x):
    ...     return total(x) / len(x)
    >>> fl.independence(mean, total).path_a
    ('mean', 'total')
    """
    from fineness_lab.certification.independence.callgraph import reached_by_both

    for function in (a, b):
        if not callable(function):
            raise InputError(f"Independence is between functions; got a {type(function).__name__}.")
    ignored = [ignore] if isinstance(ignore, str) or callable(ignore) else list(ignore)
    ours, theirs = reached_by_both(a, b, ignored)
    shared = [(route, theirs[key]) for key, route in ours.items() if key in theirs]
    nearest = min(shared, key=lambda paths: len(paths[0]) + len(paths[1]), default=((), ()))
    a_name, b_name = (next(iter(routes.values()))[0] for routes in (ours, theirs))
    names = frozenset(path[-1] for path, _ in shared)
    return notify(IndependenceReport(a_name, b_name, names, *nearest))


def assert_independent(
    a: Callable[..., Any], b: Callable[..., Any], ignore: Iterable[Any] = (), strict: bool = True
) -> IndependenceReport:
    """Raise `NotIndependent` if two functions share code, as `independence` finds it.

    Parameters
    ----------
    a, b : callable
        The estimator and its reference.
    ignore : iterable, optional
        Functions, or names of functions and modules, that the two may share.
    strict : bool, default True
        If false, only report it. A check then still passes, but supports no level.

    Returns
    -------
    IndependenceReport
        Truthy if no shared code was found.

    Examples
    --------
    >>> fl.assert_independent(lambda x: x + x, lambda x: 2 * x).independent
    True
    """
    found = independence(a, b, ignore)
    if strict and not found:
        raise NotIndependent(f"{found}.")
    return found
