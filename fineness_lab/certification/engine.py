"""Run each check on the code as it is, then on the code as each mutation breaks it."""

import sys
from collections.abc import Callable
from functools import cache, partial
from types import CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

from fineness_lab.certification.calling import TimedOut, caller, within
from fineness_lab.certification.discarded import discarded_in
from fineness_lab.certification.patching import Patch, PatchError, namespaces_of
from fineness_lab.certification.registry import (
    REGISTRY,
    Check,
    Function,
    Mutation,
    Registry,
    find_check,
)
from fineness_lab.certification.results import (
    CheckResult,
    CheckResults,
    MutationResult,
    NotCertifying,
    report,
)
from fineness_lab.certification.trial import (
    CRASHED,
    KILLED,
    NEVER_REACHED,
    SURVIVED,
    TIMED_OUT,
    Trial,
    error_text,
    run_trial,
    time_limit,
)
from fineness_lab.engine.seeds import checked_seed, seeded
from fineness_lab.estimates.verdicts import PASS
from fineness_lab.usercode import is_user_file

# Room for a busy machine, and for imports that only the broken code needs.
SPARE_SECONDS = 10.0
# A kill that noise could explain is put to the vote of five seeds.
_MAJORITY = 3
_OTHER_ANSWER = (
    "two runs under one seed gave different results. Draw from the `rng` argument, "
    "and keep no state between runs"
)
_UNSEEDED = "it draws from default_rng() with no seed. Draw from the `rng` argument"


def run_check(
    check: Function | str,
    seed: int = 0,
    registry: Registry | None = None,
    *,
    timeout: float | None = None,
) -> CheckResult:
    """Run one check on the code as it is, and then under each of its mutations.

    Parameters
    ----------
    check : callable or str
        A check or an invariant, or its name.
    seed : int, default 0
        Seeds the check's `rng`, `random` and numpy's global generator.
    registry : Registry, optional
        Where the check is. By default the shared one.
    timeout : float, optional
        Seconds for each mutation. By default ten times those of the clean run, plus ten.

    Returns
    -------
    CheckResult
        Truthy if the check certifies.

    Examples
    --------
    >>> RATE = 0.5
    >>> @fl.check
    ... def coin_is_fair(rng):
    ...     return fl.Estimate.from_samples(rng.random(2000) < RATE).agrees_with(0.5, "4se")
    >>> @fl.mutation(coin_is_fair)
    ... def loaded(patch):
    ...     patch.replace("RATE", 0.7)
    >>> result = fl.run_check(coin_is_fair)
    >>> result.certifying, round(result.detectable.error, 2)
    (True, 0.05)
    """
    spec, seed = find_check(check, registry), checked_seed(seed)
    clean = run_trial(caller(spec.fn), seed)
    limit = time_limit(clean, timeout, SPARE_SECONDS)
    # Under a check that fails anyway, every mutation would look killed.
    mutations = (registry or REGISTRY).mutations[spec.name] if clean.outcome == PASS else []
    tried = tuple(_try_mutation(spec, mutation, seed, limit) for mutation in mutations)
    # Coming last, the second clean run also shows a mutation that left something behind.
    unrepeatable = None if clean.outcome == CRASHED else _why_unrepeatable(spec, seed, clean)
    declared = (spec.against, spec.provenance, spec.exact)
    return CheckResult(
        spec.name, spec.kind, clean, tried, unrepeatable, *declared, discarded_in(spec.fn)
    )


def run_all(
    seed: int = 0, registry: Registry | None = None, *, timeout: float | None = None
) -> CheckResults:
    """Run every check and invariant, in the order in which they were declared.

    Parameters
    ----------
    seed : int, default 0
        Seeds each check's `rng`, `random` and numpy's global generator.
    registry : Registry, optional
        Where the checks are. By default the shared one.
    timeout : float, optional
        Seconds for each mutation. By default ten times those of the clean run, plus ten.

    Returns
    -------
    CheckResults
        A list of `CheckResult`, with an `outcome` for the whole.

    Examples
    --------
    >>> _ = fl.invariant(lambda: 0.1 + 0.2 == 0.3, name="adds_up")
    >>> fl.run_all().outcome
    'FAIL'
    """
    names = list((registry or REGISTRY).checks)
    return CheckResults(run_check(name, seed, registry, timeout=timeout) for name in names)


def assert_all_certifying(seed: int = 0, registry: Registry | None = None) -> CheckResults:
    """Run every check, and raise `NotCertifying` unless there are some and all certify.

    Parameters
    ----------
    seed : int, default 0
        The seed of every check.
    registry : Registry, optional
        Where the checks are. By default the shared one.

    Returns
    -------
    CheckResults
        As from `run_all`.

    Examples
    --------
    >>> _ = fl.invariant(lambda: sorted([2, 1]) == [1, 2], name="sorts")
    >>> fl.assert_all_certifying().summary
    '1 of 1 invariant holding'
    """
    results = run_all(seed, registry)
    if results.outcome != PASS:
        raise NotCertifying(report(result for result in results if not result.certifying))
    return results


def pytest_cases(
    seed: int = 0, registry: Registry | None = None
) -> list[tuple[str, Callable[[], None]]]:
    """Make a test of each check and of each mutation. A check runs once for all its tests.

    Parameters
    ----------
    seed : int, default 0
        The seed of every check.
    registry : Registry, optional
        Where the checks are. By default the shared one.

    Returns
    -------
    list of (str, callable)
        An id, and a function that raises `NotCertifying`. Parametrize one test over them.

    Examples
    --------
    >>> _ = fl.invariant(lambda: sorted([2, 1]) == [1, 2], name="sorts")
    >>> for name, case in fl.pytest_cases():
    ...     case()
    ...     print(name)
    check::sorts
    """
    home = registry or REGISTRY
    home.require_checks()
    result_of = cache(partial(run_check, seed=seed, registry=home))

    def test(name: str, position: int | None) -> None:
        result = result_of(name)
        flaw = result.uncertifying_reason
        if result.repeatable and result.mutations and not result.discarded:
            flaw = None if position is None else result.mutations[position].flaw
        if flaw:
            raise NotCertifying(f"{name}: {flaw}")

    cases: list[tuple[str, Callable[[], None]]] = []
    for name in home.checks:
        cases.append((f"check::{name}", partial(test, name, None)))
        for position, mutation in enumerate(home.mutations[name]):
            cases.append((f"mutation::{name}::{mutation.name}", partial(test, name, position)))
    return cases


def run_mutated(
    check: Check,
    mutation: Mutation,
    seed: int,
    limit: float,
    call: Callable[[int], Any] | None = None,
) -> tuple[Trial, Patch]:
    with Patch(namespaces_of(mutation.fn, check.fn)) as patch:
        try:
            with seeded({"python_random": seed, "numpy": seed}):
                within(limit, lambda: mutation.fn(patch))
        except PatchError as error:
            raise PatchError(f"In the mutation {mutation.describe!r}: {error}") from None
        except TimedOut:
            return Trial(TIMED_OUT), patch
        except (Exception, SystemExit) as error:
            return Trial(CRASHED, error=error_text(error)), patch
        return run_trial(call or caller(check.fn), seed, limit), patch


def _try_mutation(check: Check, mutation: Mutation, seed: int, limit: float) -> MutationResult:
    trial, patch = run_mutated(check, mutation, seed, limit)
    status = trial.status
    if trial.outcome == PASS and patch.changes and not _reaches(check, mutation, seed, limit):
        status = NEVER_REACHED
    elif status == KILLED and not any(finding.clear for finding in trial.findings):
        votes = [True]
        while max(votes.count(True), votes.count(False)) < _MAJORITY:
            votes.append(run_mutated(check, mutation, seed + len(votes), limit)[0].status == KILLED)
        if not votes[-1]:
            luck = f"it was caught under only {sum(votes)} of {len(votes)} seeds"
            status, trial = SURVIVED, Trial(PASS, error=luck)
    return MutationResult(mutation.name, mutation.describe, status, trial)


def _reaches(check: Check, mutation: Mutation, seed: int, limit: float) -> bool:
    """Run a survivor again, and see whether any code that ran uses what was replaced."""
    ran: dict[int, CodeType] = {}
    call = caller(check.fn)

    def note(frame: FrameType, *_: object) -> None:
        ran[id(frame.f_code)] = frame.f_code

    def watched(seed: int) -> Any:
        tracer = sys.gettrace()
        sys.settrace(note)
        try:
            return call(seed)
        finally:
            sys.settrace(tracer)

    trial, patch = run_mutated(check, mutation, seed, limit, watched)
    words = {w for c in ran.values() for w in (*c.co_names, *c.co_consts) if isinstance(w, str)}
    return trial.outcome != PASS or any(
        id(value.__code__) in ran if isinstance(value, FunctionType) else not names or names & words
        for names, value in patch.changes
    )


def _why_unrepeatable(check: Check, seed: int, clean: Trial) -> str | None:
    original, unseeded = np.random.default_rng, []

    def default_rng(seed: Any = None) -> np.random.Generator:
        unseeded.append(seed is None and is_user_file(sys._getframe(1).f_code.co_filename))
        return original(seed)

    with Patch(namespaces_of(check.fn)) as patch:
        if not clean.findings:
            # With no numbers to compare, two runs on fresh entropy could agree by luck.
            patch.replace(np.random, "default_rng", default_rng)
        repeats = run_trial(caller(check.fn), seed).repeats(clean)
    return _UNSEEDED if any(unseeded) else None if repeats else _OTHER_ANSWER
