"""How often a check fails on good code, and how often it kills each mutation."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fineness_lab.certification.calling import caller
from fineness_lab.certification.engine import SPARE_SECONDS, run_mutated
from fineness_lab.certification.registry import REGISTRY, Function, Registry, find_check
from fineness_lab.certification.trial import (
    CHOSEN,
    CRASHED,
    KILLED,
    TIMED_OUT,
    Trial,
    run_trial,
    time_limit,
)
from fineness_lab.displayable import Displayable
from fineness_lab.engine.seeds import checked_seed
from fineness_lab.errors import InputError, require_integer
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.verdicts import PASS

_TIME_OUTS_ENDURED = 2


@dataclass(frozen=True, repr=False)
class ErrorRates(Displayable):
    """How often a check errs, over many seeds.

    Attributes
    ----------
    check : str
        Its name.
    false_alarm : Estimate
        The share of seeds on which it does not pass the code as it is.
    kills : mapping of str to Estimate
        By each mutation's description, the share of seeds on which it is killed.
    failing_seeds : tuple of int
        The seeds of the false alarms, to replay with `run_check`.
    notes : tuple of str
        Crashes, time-outs, and whether the seed had no effect.
    """

    check: str
    false_alarm: Estimate
    kills: Mapping[str, Estimate]
    failing_seeds: tuple[int, ...]
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> list[tuple[str, Estimate]]:
        """Each rate with its label, the false alarms first."""
        kills = ((f"kills: {describe}", rate) for describe, rate in self.kills.items())
        return [("fails on good code", self.false_alarm), *kills]

    def __repr__(self) -> str:
        lines = [f"ERROR RATES {self.check}, over {self.false_alarm.n} seeds"]
        lines += [f"  {label:<52} {percent_text(rate)}" for label, rate in self.rows]
        return "\n".join([*lines, *(f"  {note}" for note in self.notes)])


def error_rates(
    check: Function | str,
    seeds: int = 200,
    seed: int = 0,
    registry: Registry | None = None,
    *,
    timeout: float | None = None,
) -> ErrorRates:
    """Run a check and its mutations under many seeds, and count its errors.

    Parameters
    ----------
    check : callable or str
        A check or its name. Any function of that form serves too.
    seeds : int, default 200
        How many seeds to try.
    seed : int, default 0
        The first of them.
    registry : Registry, optional
        Where the check is. By default the shared one.
    timeout : float, optional
        Seconds for each run of a mutation. By default ten times the slowest clean run, plus ten.

    Returns
    -------
    ErrorRates
        The rates, as Estimates with exact binomial intervals.

    Examples
    --------
    >>> def too_strict(rng):
    ...     return fl.Estimate(rng.normal(), 1).agrees_with(0, "1se")
    >>> round(fl.error_rates(too_strict).false_alarm.value, 1)
    0.3
    """
    registry = registry or REGISTRY
    spec = find_check(check, registry, undeclared=True)
    span = range(checked_seed(seed), seed + require_integer("seeds", seeds, 2))
    call = caller(spec.fn)
    clean = [run_trial(call, each) for each in span]
    if all(trial.outcome == CRASHED for trial in clean):
        raise InputError(f"The check {spec.name!r} crashes under every seed: {clean[0].error}")
    limit = time_limit(max(clean, key=lambda trial: trial.seconds), timeout, SPARE_SECONDS)
    runs = {"The code as it is": clean}
    for mutation in registry.mutations.get(spec.name, []):
        trials = (run_mutated(spec, mutation, each, limit, call)[0] for each in span)
        taken = mutation.describe in runs
        runs[f"{mutation.describe} ({mutation.name})" if taken else mutation.describe] = list(
            _until_stuck(trials)
        )
    notes = [
        f"{label}: {count} of {len(trials)} runs {word.lower()}."
        for label, trials in runs.items()
        for word in (CRASHED, TIMED_OUT)
        if (count := sum(trial.outcome == word for trial in trials))
    ]
    noisy = any(finding.band != CHOSEN for finding in clean[0].findings)
    ignores_seed = noisy and all(trial.repeats(clean[0]) for trial in clean)
    if ignores_seed:
        notes.append("Every seed gave the same numbers: the check does not draw from its seed.")

    def rate(trials: list[Trial], counts: Callable[[Trial], bool]) -> Estimate:
        share = Estimate.from_samples(np.array(list(map(counts, trials))), serial=False)
        return share.unbounded("every seed repeats one run") if ignores_seed else share

    kills = {k: rate(v, lambda t: t.status == KILLED) for k, v in runs.items() if v is not clean}
    failing = tuple(each for each, trial in zip(span, clean, strict=True) if trial.outcome != PASS)
    false_alarm = rate(clean, lambda trial: trial.outcome != PASS)
    return ErrorRates(spec.name, false_alarm, kills, failing, tuple(notes))


def percent_text(rate: Estimate) -> str:
    low, high = rate.ci()
    return f"{rate.value:.1%} " + (f"[{low:.1%}, {high:.1%}]" if low >= 0 else "[no interval]")


def _until_stuck(trials: Iterator[Trial]) -> Iterator[Trial]:
    time_outs = 0
    for trial in trials:
        yield trial
        time_outs += trial.outcome == TIMED_OUT
        if time_outs == _TIME_OUTS_ENDURED:
            return
