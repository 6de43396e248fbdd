"""The latency and memory that a swap judges: once a model, alone, in a fresh process."""

from __future__ import annotations

import gc
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from fineness_lab.engine.files import digest, json_bytes, read_json, write_atomic
from fineness_lab.engine.workers import run_tasks
from fineness_lab.errors import InputError, LabError
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.comparison.cell import CellId, Plan, peak_rss_mb, single_row_ms
from fineness_lab.experiments.comparison.hardware import env_block
from fineness_lab.experiments.comparison.sweep import worker_modules

if TYPE_CHECKING:
    from fineness_lab.experiments.comparison.comparison import Comparison

MIN_MEMORY_MB = 50.0
_BATCHES = 10
# One process cannot show how timings move between processes, so this much is allowed for.
_BETWEEN_PROCESSES = 0.05


@dataclass(frozen=True)
class Cost:
    latency_ms: Estimate
    memory_mb: float
    note: str


def costs_of(c: Comparison, models: Sequence[str], measure: bool | None) -> list[Cost | None]:
    """None where a model was not measured and cannot be."""
    if measure is False:
        return [None] * len(models)
    described = c.config.get("models", {})
    # One learner under two names has one cost; a second measurement would only add noise.
    names = [
        next(m for m in c.models if described.get(m, m) == described.get(model, model))
        for model in models
    ]
    known: dict[str, Cost | None] = c.cached("costs", dict)
    missing = []
    for name in dict.fromkeys(name for name in names if not known.get(name)):
        cell_id = CellId(name, c.completed(name)[0], c.seeds(name)[0])
        ours = "fit_key" in c.cells[cell_id].record
        known[name] = _stored(c, cell_id) if ours else _from_records(c, name)
        missing += [cell_id] if ours and known[name] is None else []
    if missing and "models" in c.config:
        known |= _measured(c, missing, bool(measure))
    return [known[name] for name in names]


def _path(c: Comparison, cell_id: CellId) -> Path | None:
    key = digest([c.cells[cell_id].record["fit_key"], env_block("cpu") | {"git": None}])
    return c.folder and c.folder.parent / ".probes" / f"{key}.json"


def _stored(c: Comparison, cell_id: CellId) -> Cost | None:
    with suppress(InputError, TypeError):
        if "models" in c.config and (path := _path(c, cell_id)):
            return _cost(**read_json(path))
    return None


def _measured(c: Comparison, cells: list[CellId], trusted: bool) -> dict[str, Cost]:
    if c.features is None or (plan := c.source.plan) is None:
        return {}
    available = plan.models
    if trusted and c.record and any(cell.model not in available for cell in cells):
        from fineness_lab.experiments.comparison.loading import restored_models

        available = restored_models(c.record)
    if any(cell.model not in available for cell in cells):
        return {}
    tuned = {cell.model: c.cells[cell].record.get("tuned_params", {}) for cell in cells}
    models = {name: available[name].with_params(params) for name, params in tuned.items()}
    costs = {}
    for outcome in run_tasks(
        _probe,
        cells,
        shared=replace(plan, models=models),
        jobs=1,
        isolation="fresh",
        preload=[__name__, *worker_modules(models)],
        timeout=c.config["timeout"] and c.config["timeout"] + 5,
    ):
        cell = cells[outcome.index]
        if outcome.error:
            raise LabError(f"Cannot measure {cell.model}: {outcome.error}. Pass measure=False.")
        costs[cell.model] = _cost(**outcome.value)
        with suppress(LabError):
            if path := _path(c, cell):
                write_atomic(path, json_bytes(outcome.value))
    return costs


def _cost(latency_ms: list[float], memory_mb: float) -> Cost:
    logs = Estimate.from_samples(np.log(latency_ms), serial=False)
    latency = logs.widened(error=_BETWEEN_PROCESSES).exp()
    return Cost(latency, max(memory_mb, MIN_MEMORY_MB), "each alone in a fresh process")


def _from_records(c: Comparison, model: str) -> Cost | None:
    """Another program's own timings, where its fits did not run side by side."""
    records = [cell.record for i, cell in c.cells.items() if i.model == model and not cell.failure]
    fields: list[Any] = [
        (r.get("jobs"), r.get("single_row_p50_ms"), r.get("peak_rss_mb")) for r in records
    ]
    if not all(jobs == 1 and latency and memory for jobs, latency, memory in fields):
        return None
    logs = [math.log(latency) for _, latency, _ in fields]
    spread = float(np.std(logs)) / math.sqrt(len(logs))
    latency = Estimate(float(np.mean(logs)), math.hypot(spread, _BETWEEN_PROCESSES)).exp()
    return Cost(latency, max(memory for _, _, memory in fields), "from the fits' own records")


def _probe(plan: Plan, cell: CellId) -> dict[str, Any]:
    split, model = plan.splits[cell.split], plan.models[cell.model]
    test = plan.problem.features.take(split.test)
    if not model.builtin:
        model.instance()  # its imports belong to the idle process
    gc.collect()
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak of start-up
    idle = psutil.Process().memory_info().rss / 1e6
    fitted = plan.fit(model, split.train, cell.seed)
    fitted.predict(test)
    batches = [single_row_ms(fitted, test, 3, 50, 0.02) for _ in range(_BATCHES)]
    medians = [float(np.median(batch)) for batch in batches]
    return {"latency_ms": medians, "memory_mb": peak_rss_mb() - idle}
