"""The latency and memory that a swap judges: once a model, alone, in a fresh process."""

from __future__ import annotations

import gc
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from fineness_lab.comparison.cell import CellId, Plan, peak_rss_mb, single_row_ms
from fineness_lab.comparison.hardware import env_block
from fineness_lab.comparison.sweep import worker_modules
from fineness_lab.errors import InputError, LabError
from fineness_lab.estimates import Estimate
from fineness_lab.records.files import digest, json_bytes, read_json, write_atomic
from fineness_lab.workers import run_tasks

if TYPE_CHECKING:
    from fineness_lab.comparison.comparison import Comparison

MIN_MEMORY_MB = 50.0
_BATCHES = 10
# One process cannot show how timings move between processes, so this much is allowed for.
_BETWEEN_PROCESSES = 0.05


@dataclass(frozen=True)
class Cost:
    latency_ms: Estimate
    memory_mb: float
    note: str


def cost_of(c: Comparison, model: str, measure: bool | None) -> Cost | None:
    """None where it was not measured and cannot be."""
    if measure is False:
        return None
    described = c.config.get("models", {})
    # One learner under two names has one cost; a second measurement would only add noise.
    model = next((m for m in c.models if described.get(m, m) == described.get(model, model)), model)
    cell_id = CellId(model, c.completed(model)[0], c.seeds(model)[0])
    if "fit_key" not in c.cells[cell_id].record:
        return c.cached(("cost", model), lambda: _from_records(c, model))
    return c.cached(("cost", model, measure), lambda: _measured(c, cell_id, bool(measure)))


def _measured(c: Comparison, cell_id: CellId, trusted: bool) -> Cost | None:
    record, machine = c.cells[cell_id].record, env_block("cpu") | {"git": None}
    path = c.folder and c.folder.parent / ".probes" / f"{digest([record['fit_key'], machine])}.json"
    with suppress(InputError, KeyError):
        if path:
            return _cost(**read_json(path))
    if "models" not in c.config or c.features is None or (plan := c.source.plan) is None:
        return None
    if cell_id.model not in plan.models and trusted and c.record:
        from fineness_lab.comparison.loading import restored_models

        plan = replace(plan, models=restored_models(c.record))
    if cell_id.model not in plan.models:
        return None
    model = plan.models[cell_id.model].with_params(record.get("tuned_params", {}))
    plan = replace(plan, models={cell_id.model: model})
    (outcome,) = run_tasks(
        _probe,
        [cell_id],
        shared=plan,
        isolation="fresh",
        preload=[__name__, *worker_modules(plan.models)],
        timeout=c.config["timeout"] and c.config["timeout"] + 5,
    )
    if outcome.error:
        raise LabError(f"Cannot measure {cell_id.model}: {outcome.error}. Pass measure=False.")
    with suppress(LabError):
        if path:
            write_atomic(path, json_bytes(outcome.value))
    return _cost(**outcome.value)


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
