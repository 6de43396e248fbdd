"""One fit: a model, a split and a seed. This is the code that runs in a worker."""

import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import psutil

from fineness_lab.engine.files import csv_bytes
from fineness_lab.engine.seeds import resolve_seeds, seeded
from fineness_lab.estimates import Units
from fineness_lab.experiments.comparison.problem import Problem
from fineness_lab.experiments.comparison.splits import Split, make_splits
from fineness_lab.metrics.builtin import metrics_for, score
from fineness_lab.metrics.scored import Scored
from fineness_lab.models import Features, Fitted, Model, Refused, fit_model


class CellId(NamedTuple):
    model: str
    split: int
    seed: int


@dataclass(frozen=True, eq=False)
class Cell:
    """A fit's record and, if it succeeded, its predictions. `artifacts` are files to retain."""

    record: dict[str, Any]
    predicted: np.ndarray | None = None
    artifacts: dict[str, bytes] = field(default_factory=dict)

    @property
    def failure(self) -> str | None:
        if self.record.get("refused"):
            return f"refused: {self.record['refused']}"
        return self.record.get("error") or ("no predictions" if self.predicted is None else None)


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that the fits of one sweep share."""

    problem: Problem
    splits: dict[int, Split]
    models: dict[str, Model]
    preprocess: str = "ordinal"
    device: str = "cpu"
    retain: bool = False

    def fit(self, model: Model, rows: np.ndarray, seed: int) -> Fitted:
        features, target = self.problem.features.take(rows), self.problem.target
        return fit_model(
            model, features, target.y[rows], target.n_classes, seed, self.preprocess, self.device
        )

    def scores(self, rows: np.ndarray, predicted: np.ndarray, *names: str) -> dict[str, float]:
        target = self.problem.target
        scored = Scored(target.y[rows], predicted[None], Units(len(rows)))
        return {name: score(scored, name).value for name in names}


def run_cell(plan: Plan, cell: CellId) -> Cell:
    split, model = plan.splits[cell.split], plan.models[cell.model]
    test = plan.problem.features.take(split.test)
    facts: dict[str, Any] = {}
    with seeded(resolve_seeds(cell.seed)), warnings.catch_warnings(record=True) as caught:
        started = time.perf_counter()
        try:
            if model.tune:
                facts["tuned_params"] = _tuned_params(plan, model, split.train, cell.seed)
            fitted = plan.fit(
                model.with_params(facts.get("tuned_params", {})), split.train, cell.seed
            )
        except Refused as refusal:
            return Cell({"refused": str(refusal)})
        fit_s = time.perf_counter() - started
        predicted = fitted.predict(test)
        batch_s = time.perf_counter() - started - fit_s
        single = single_row_ms(fitted, test, at_least=2, at_most=30, seconds=fit_s / 100)
    classification = plan.problem.target.n_classes > 0
    names = [name for name in metrics_for(classification) if name != "ece"]
    facts |= {
        "fit_s": fit_s,
        "predict_ms_per_row_batch": 1000 * batch_s / len(predicted),
        "single_row_p50_ms": float(np.median(single)),
        "single_row_p95_ms": float(np.quantile(single, 0.95)),
        "peak_rss_mb": peak_rss_mb(),
        "preprocess_effective": fitted.preprocess,
        "device_attempted": fitted.device,
        "device_effective": fitted.device,
        **plan.scores(split.test, predicted, *names),
    }
    if caught:
        facts["warnings"] = sorted({warning.category.__name__ for warning in caught})
    if fitted.device != "cpu" and "torch" in sys.modules:
        facts["peak_torch_vram_mb"] = sys.modules["torch"].cuda.max_memory_allocated() / 1e6
    if model.learner == "autogluon" and fitted.estimator:
        params = fitted.estimator.params
        facts |= {"ag_preset": params["presets"], "ag_time_limit": params["time_limit"]}
    return Cell(facts, predicted, _artifacts(fitted, facts) if plan.retain else {})


def single_row_ms(
    fitted: Fitted, test: Features, at_least: int, at_most: int, seconds: float
) -> np.ndarray:
    timings: list[float] = []
    while len(timings) < at_least or (len(timings) < at_most and sum(timings) < seconds):
        row = len(timings) % len(test.values)
        one = test.take(slice(row, row + 1))
        started = time.perf_counter()
        fitted.predict(one)
        timings.append(time.perf_counter() - started)
    return 1000 * np.array(timings)


def peak_rss_mb() -> float:
    """This process's high-water mark. On Linux, getrusage would include the parent's."""
    if sys.platform == "linux":
        status = Path("/proc/self/status").read_text()
        if "VmHWM:" in status:
            return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    memory = psutil.Process().memory_info()
    return getattr(memory, "peak_wset", memory.rss) / 1e6


def _tuned_params(plan: Plan, model: Model, train: np.ndarray, seed: int) -> dict[str, Any]:
    """Search on three splits of the training rows, made under the same rules as the outer ones."""
    from fineness_lab.models.tuning import search

    inner = make_splits(plan.problem, "3x1", seed, rows=train)
    metric = "log_loss" if plan.problem.target.classes else "rmse"

    def losses(params: dict[str, Any]) -> Iterator[float]:
        total = 0.0
        for done, split in enumerate(inner, 1):
            fitted = plan.fit(model.with_params(params), split.train, seed)
            predicted = fitted.predict(plan.problem.features.take(split.test))
            total += plan.scores(split.test, predicted, metric)[metric]
            yield total / done

    return search(model.search_space, losses, model.tune, seed).best_params


def _artifacts(fitted: Fitted, facts: dict[str, Any]) -> dict[str, bytes]:
    try:
        files = {"model.pkl": cloudpickle.dumps(fitted)}
    except Exception:
        facts["model_retention"] = "unsupported"
        return {}
    if hasattr(fitted.estimator, "leaderboard"):
        files["leaderboard.csv"] = csv_bytes(fitted.estimator.leaderboard())
    return files
