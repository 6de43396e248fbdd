"""Run each check on the code as it is, then on the code as each mutation breaks it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from types import CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

from fineness_lab.certification.calling import TimedOut, caller, within
from fineness_lab.certification.patching import Patch, PatchError, namespaces_of
from fineness_lab.certification.registry import REGISTRY, Check, Mutation, Registry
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
_OTHER_ANSWER = (
    "two runs under one seed gave different results. Draw from the `rng` argument, "
    "and keep no state between runs"
)
_UNSEEDED = "it draws from default_rng() with no seed. Draw from the `rng` argument"


def run_check(
    check: Any, seed: int = 0, registry: Registry | None = None, *, timeout: float | None = None
) -> CheckResult:
    """Run one check, given by name or as its function, and each of its mutations.

    `timeout` limits a mutation's seconds: by default ten times the clean run's, plus ten.
    """
    registry, seed = registry or REGISTRY, checked_seed(seed)
    spec = registry.find(check)
    call = caller(spec.fn)
    clean = run_trial(call, seed)
    limit = time_limit(clean, timeout, SPARE_SECONDS)
    result = CheckResult(
        spec.name, spec.kind, clean, (), None, spec.against, spec.provenance, spec.exact
    )
    if clean.outcome == CRASHED:
        return result
    # Under a check that fails anyway, every mutation would look killed.
    mutations = registry.mutations[spec.name] if clean.outcome == PASS else []
    tried = tuple(_try_mutation(spec, mutation, seed, limit) for mutation in mutations)
    # Coming last, the second clean run also shows a mutation that left something behind.
    with _unseeded_generators(spec, watch=not clean.findings) as unseeded:
        repeats = run_trial(call, seed).repeats(clean)
    if not clean.findings:
        # With no numbers to compare, a lucky failure could pass for a kill.
        killed = (m for m, outcome in zip(mutations, tried, strict=True) if outcome.detected)
        repeats &= all(run_mutated(spec, m, seed, limit)[0].status == KILLED for m in killed)
    unrepeatable = _UNSEEDED if unseeded else None if repeats else _OTHER_ANSWER
    return replace(result, mutations=tried, unrepeatable=unrepeatable)


def run_all(
    seed: int = 0, registry: Registry | None = None, *, timeout: float | None = None
) -> CheckResults:
    """Run every check and invariant, in the order in which they were declared."""
    names = list((registry or REGISTRY).checks)
    return CheckResults(run_check(name, seed, registry, timeout=timeout) for name in names)


def assert_all_certifying(seed: int = 0, registry: Registry | None = None) -> CheckResults:
    results = run_all(seed, registry)
    if results.outcome != PASS:
        raise NotCertifying(report(result for result in results if not result.certifying))
    return results


def pytest_cases(
    seed: int = 0, registry: Registry | None = None
) -> list[tuple[str, Callable[[], None]]]:
    """(id, test) for each check and for each mutation. A check runs once for all its tests."""
    home = registry or REGISTRY
    home.require_checks()
    result_of = cache(partial(run_check, seed=seed, registry=home))

    def test(name: str, position: int | None) -> None:
        result = result_of(name)
        flaw = result.uncertifying_reason
        if result.repeatable and result.mutations:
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


@contextmanager
def _unseeded_generators(check: Check, watch: bool) -> Iterator[list[str]]:
    """Yields the files in which the user's code makes a generator from fresh entropy."""
    files: list[str] = []
    original = np.random.default_rng

    def default_rng(seed: Any = None) -> np.random.Generator:
        if seed is None and is_user_file(file := sys._getframe(1).f_code.co_filename):
            files.append(file)
        return original(seed)

    with Patch(namespaces_of(check.fn)) as patch:
        if watch:
            patch.replace(np.random, "default_rng", default_rng)
        yield files
