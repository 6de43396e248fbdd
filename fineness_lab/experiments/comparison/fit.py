"""One fit: a model, a split and a seed. This is the code that runs in a worker."""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from fineness_lab.engine.experiment import Output
from fineness_lab.engine.files import csv_bytes, plain
from fineness_lab.engine.hardware import peak_memory
from fineness_lab.engine.seeds import resolve_seeds, seeded
from fineness_lab.engine.workers.payload import dumps
from fineness_lab.estimates import Units
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.splits import Split, make_splits
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import as_metric, has_input, metrics_for, score
from fineness_lab.metrics.functions import MetricError
from fineness_lab.metrics.scored import Scored
from fineness_lab.models.estimators import chosen_params
from fineness_lab.models.features import Features
from fineness_lab.models.fitted import Fitted, Predicted, Refused
from fineness_lab.models.spec import Model, configured, with_params

PROBE = "structure"


class FitId(NamedTuple):
    model: str
    split: int
    seed: int


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit's record and, if it succeeded, its scores and the decisions that they do not imply."""

    record: dict[str, Any]
    predicted: np.ndarray | None = None
    decisions: np.ndarray | None = None

    @property
    def failure(self) -> str | None:
        return Output(self.record).failure

    @property
    def answers(self) -> np.ndarray:
        """A classifier's decisions; where it made none of its own, the most probable class."""
        return (
            np.argmax(np.asarray(self.predicted), axis=1)
            if self.decisions is None
            else self.decisions
        )

    @property
    def kind(self) -> str:
        """What `predicted` holds, as in `Scored`."""
        return self.record.get("gives", "probabilities")


def run_task(
    plan: Plan, retain: bool, probe: Callable[[], Any] | None, task: FitId | str
) -> Output:
    """The probe for hidden structure runs beside the fits, and is cached as they are."""
    if isinstance(task, FitId):
        return run_fit(plan, task, retain)
    assert probe is not None
    return Output(plain(asdict(probe())))


def run_fit(plan: Plan, fit_id: FitId, retain: bool = False) -> Output:
    split, model = plan.splits[fit_id.split], plan.models[fit_id.model]
    facts: dict[str, Any] = {}
    with (
        seeded(resolve_seeds(fit_id.seed)),
        warnings.catch_warnings(record=True) as caught,
        peak_memory() as peak_mb,
    ):
        started = time.perf_counter()
        try:
            if model.tune:
                facts["tuned_params"] = _tuned_params(plan, model, split.train, fit_id.seed)
            fitted, predicted = plan.fit(
                with_params(model, facts.get("tuned_params", {})), split, fit_id.seed
            )
        except Refused as refusal:
            return Output({"refused": str(refusal)})
        fit_s = time.perf_counter() - started - predicted.seconds
        single = single_row_ms(
            plan, model, fitted, split, at_least=2, at_most=30, seconds=fit_s / 100
        )
        scored = _scored(plan, split, predicted)
        names = [
            n
            for n in metrics_for(scored.is_classification)
            if n != "ece" and has_input(scored.gives, n)
        ]
        facts |= {
            "fit_s": fit_s,
            "predict_ms_per_row_batch": 1000 * predicted.seconds / len(split.test),
            "single_row_p50_ms": float(np.median(single)) if len(single) else None,
            "single_row_p95_ms": float(np.quantile(single, 0.95)) if len(single) else None,
            "peak_rss_mb": peak_mb(),
            **_described(model, fitted),
            "gives": predicted.kind,
            **{name: score(scored, name).value for name in names},
        }
    if caught:
        facts["warnings"] = sorted({warning.category.__name__ for warning in caught})
    arrays = {"scores": predicted.scores}
    if predicted.decisions is not None:
        arrays["decisions"] = predicted.decisions.astype(np.int16)
    return Output(facts, arrays, _artifacts(fitted, facts) if retain else {})


def single_row_ms(
    plan: Plan,
    model: Model,
    fitted: Fitted,
    split: Split,
    at_least: int,
    at_most: int,
    seconds: float,
) -> np.ndarray:
    """Empty for a model that cannot predict one row alone."""
    features: Features = plan.problem.training.for_models(model).features
    timings: list[float] = []
    with configured(model, plan.config.sklearn):
        while len(timings) < at_least or (len(timings) < at_most and sum(timings) < seconds):
            one = features.take(split.test[[len(timings) % len(split.test)]])
            try:
                timings.append(fitted.outputs(one, decide=False).seconds)
            except Exception:
                break
    return 1000 * np.array(timings)


def _scored(plan: Plan, split: Split, predicted: Predicted) -> Scored:
    decisions = None if predicted.decisions is None else predicted.decisions[None]
    target, rows = plan.problem.target, split.test
    groups, times = (
        None if x is None else x[rows] for x in (plan.problem.groups, plan.problem.times)
    )
    return Scored(
        target.y[rows],
        predicted.scores[None],
        Units(len(rows), groups=groups, times=times),
        decisions=decisions,
        kind=predicted.kind,
        **target.meaning(rows, plan.config.positive),
    )


def _described(model: Model, fitted: Fitted) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "preprocess_effective": "native" if fitted.native or fitted.form == "table" else "ordinal",
        "device_attempted": fitted.device,
        "device_effective": fitted.device,
    }
    if fitted.unweighted:
        facts["unweighted"] = True
    if not model.builtin and fitted.estimator is not None:
        facts |= fitted.encoding_facts() | {"search_chose": chosen_params(fitted.estimator)}
    if fitted.device != "cpu" and "torch" in sys.modules:
        facts["peak_torch_vram_mb"] = sys.modules["torch"].cuda.max_memory_allocated() / 1e6
    if model.learner == "autogluon" and fitted.estimator:
        params = fitted.estimator.params
        facts |= {"ag_preset": params["presets"], "ag_time_limit": params["time_limit"]}
    return facts


def _tuned_params(plan: Plan, model: Model, train: np.ndarray, seed: int) -> dict[str, Any]:
    """Search on three splits of the training rows, made under the same rules as the outer ones."""
    from fineness_lab.models.tuning import search

    inner = make_splits(plan.problem, "3x1", seed, rows=train)
    usual = ("log_loss", "accuracy") if plan.problem.target.classes else ("rmse",)
    wanted = [*filter(None, [plan.metric]), *map(as_metric, usual)]

    def losses(params: dict[str, Any]) -> Iterator[float]:
        total = 0.0
        for done, split in enumerate(inner, 1):
            scored = _scored(plan, split, plan.fit(with_params(model, params), split, seed)[1])
            metric = next(m for m in wanted if scoring.can_read(m, scored.gives))
            try:
                total -= metric.sign * scoring.value(metric, scored)
            except MetricError:
                total = math.inf
            yield total / done

    return search(model.search_space, losses, model.tune, seed).best_params


def _artifacts(fitted: Fitted, facts: dict[str, Any]) -> dict[str, bytes]:
    try:
        files = {"model.pkl": dumps(fitted)}
    except Exception:
        facts["model_retention"] = "unsupported"
        return {}
    if hasattr(fitted.estimator, "leaderboard"):
        files["leaderboard.csv"] = csv_bytes(fitted.estimator.leaderboard())
    return files
