"""The latency and memory that a swap judges: once a model, alone, in a fresh process."""

from __future__ import annotations

import gc
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

from fineness_lab.engine.cache import Cache
from fineness_lab.engine.experiment import Output, Task
from fineness_lab.engine.hardware import machine, peak_memory
from fineness_lab.engine.workers import run_tasks
from fineness_lab.errors import LabError
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.comparison.fit import FitId, single_row_ms
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.stored import Origin, plan_with_models
from fineness_lab.models.spec import new_estimator

MIN_MEMORY_MB = 50.0
_BATCHES = 10
# One process cannot show how timings move between processes, so this much is allowed for.
_BETWEEN_PROCESSES = 0.05


@dataclass(frozen=True)
class Cost:
    latency_ms: Estimate
    memory_mb: float
    note: str


def costs_of(
    results: Results, origin: Origin, models: Sequence[str], measure: bool | None
) -> list[Cost | None]:
    """None where a model was not measured and cannot be."""
    if measure is False:
        return [None] * len(models)
    described = results.config.models
    # One learner under two names has one cost; a second measurement would only add noise.
    names = [
        next(m for m in results.models if described.get(m, m) == described.get(model, model))
        for model in models
    ]
    known: dict[str, Cost | None] = results.cached("costs", dict)
    cache = Cache(origin.folder.parent, "costs") if origin.folder else None
    missing: dict[FitId, Task] = {}
    for name in dict.fromkeys(name for name in names if not known.get(name)):
        fit_id = FitId(name, results.completed(name)[0], results.seeds(name)[0])
        if not (key := results.fits[fit_id].record.get("fit_key")):
            known[name] = _from_records(results, name)
            continue
        task = Task(fit_id, [key, machine("cpu") | {"git": None}])
        stored = cache.get(task) if cache else None
        known[name] = _cost(**stored.facts) if stored else None
        missing |= {} if stored else {fit_id: task}
    if missing and described and results.features is not None:
        for fit_id, facts in _measured(results, origin, list(missing), bool(measure)).items():
            known[fit_id.model] = _cost(**facts)
            with suppress(LabError):
                if cache:
                    cache.put(missing[fit_id], Output(facts))
    return [known[name] for name in names]


def _measured(
    results: Results, origin: Origin, fits: list[FitId], trusted: bool
) -> dict[FitId, Any]:
    plan = plan_with_models(results, origin, [fit.model for fit in fits], trusted)
    if len(plan.models) < len(fits):
        return {}
    found, timeout = {}, results.config.timeout
    for outcome in run_tasks(
        _measure,
        fits,
        shared=plan,
        jobs=1,
        isolation="fresh",
        preload=[__name__, *(name for model in plan.models.values() for name in model.modules)],
        timeout=timeout and timeout + 5,
    ):
        fit = fits[outcome.index]
        if outcome.error:
            raise LabError(f"Cannot measure {fit.model}: {outcome.error}. Pass measure=False.")
        found[fit] = outcome.value
    return found


def _cost(latency_ms: list[float], memory_mb: float) -> Cost:
    logs = Estimate.from_samples(np.log(latency_ms), serial=False)
    latency = logs.widened(error=_BETWEEN_PROCESSES).exp()
    return Cost(latency, max(memory_mb, MIN_MEMORY_MB), "each alone in a fresh process")


def _from_records(results: Results, model: str) -> Cost | None:
    """Another program's own timings, where its fits did not run side by side."""
    records = [
        fit.record for i, fit in results.fits.items() if i.model == model and not fit.failure
    ]
    fields: list[Any] = [
        (r.get("jobs"), r.get("single_row_p50_ms"), r.get("peak_rss_mb")) for r in records
    ]
    if not all(jobs == 1 and latency and memory for jobs, latency, memory in fields):
        return None
    logs = [math.log(latency) for _, latency, _ in fields]
    spread = float(np.std(logs)) / math.sqrt(len(logs))
    latency = Estimate(float(np.mean(logs)), math.hypot(spread, _BETWEEN_PROCESSES)).exp()
    return Cost(latency, max(memory for _, _, memory in fields), "from the fits' own records")


def _measure(plan: Plan, fit: FitId) -> dict[str, Any]:
    split, model = plan.splits[fit.split], plan.models[fit.model]
    if not model.builtin:
        new_estimator(model)  # its imports belong to the idle process
    gc.collect()
    with peak_memory() as peak_mb:
        idle = psutil.Process().memory_info().rss / 1e6
        fitted, _ = plan.fit(model, split, fit.seed)
        batches = [single_row_ms(plan, model, fitted, split, 3, 50, 0.02) for _ in range(_BATCHES)]
        if not all(map(len, batches)):
            raise ValueError("it cannot predict one row alone")
        return {"latency_ms": [float(np.median(b)) for b in batches], "memory_mb": peak_mb() - idle}
