"""The controls that say how a swap is judged: its metric, threshold, costs and limits."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from fineness_lab.display.explorers import controls
from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.swap import Swap
from fineness_lab.experiments.comparison.swap_checks import LIMIT_OF, SwapLimits
from fineness_lab.metrics.builtin import MetricLike
from fineness_lab.metrics.metric import Metric

DEFAULT, COST = "default", "cost"
PRICES = {
    "false_negative": "Cost of a miss",
    "false_positive": "Cost of a false alarm",
    "true_positive": "Cost of a hit",
    "true_negative": "Cost of a true negative",
}
_LIMITS = {
    "max_quality_drop": ("Max quality drop", 0.1, 0.001),
    "max_slice_drop": ("Max drop in a slice", 0.3, 0.002),
    "max_disagreement": ("Max disagreement", 0.3, 0.002),
    "max_confident_disagreement": ("Max sure disputes", 0.1, 0.001),
    "max_ece_increase": ("Max ECE increase", 0.1, 0.001),
    "max_failed_splits": ("Max failed splits", 10, 1),
    "max_latency_ratio": ("Max latency ratio", 10, 0.1),
    "max_memory_ratio": ("Max memory ratio", 10, 0.1),
}
_OF_CLASSES = ["balanced_accuracy", "f1_macro"]
_OF_ONE_CLASS = ["f1", "precision", "recall", "average_precision", COST]


def has_positive_class(c: Comparison) -> bool:
    with suppress(InputError):
        return c.metric(c.models[0], "recall") is not None
    return False


def offered_metrics(c: Comparison) -> dict[str, MetricLike | None]:
    """The metrics to choose from, first the one that `swap` takes by itself."""
    results = c.results
    more = (
        _OF_CLASSES + _OF_ONE_CLASS * has_positive_class(c) if c.classes else ["mape", "median_ae"]
    )
    names = [results.workable_metric, *results.metric_names, *more]
    offered: dict[str, MetricLike | None] = {n: n for n in names if not results.is_only_recorded(n)}
    return offered if results.config.metric or not c.classes else {DEFAULT: None} | offered


def prices_of(metric: Metric) -> dict[str, float]:
    """Those of a `cost`, whose name spells them out. Any other metric has none."""
    if not metric.name.startswith("cost(") or metric.positive is not None:
        return {}
    pairs = (pair.split("=") for pair in metric.name[len("cost(") : -1].split(", "))
    return dict.fromkeys(PRICES, 0.0) | {cell: float(price) for cell, price in pairs}


def decision_controls(c: Comparison, prices: dict[str, float]) -> dict[str, controls.Number]:
    """The threshold and the costs, where there is a positive class for them to be about."""
    if not has_positive_class(c):
        return {}
    prices = prices or dict(zip(PRICES, (1.0, 1.0, 0.0, 0.0), strict=True))
    most = 10.0 ** math.ceil(math.log10(max(20, 2 * max(map(abs, prices.values())))))
    named = {n: controls.slider(PRICES[n], x, 0, most, most / 100) for n, x in prices.items()}
    gives = {c.results.gives(model): model for model in c.models}
    if gives.keys() == {"decisions"}:
        return named
    low, high, words = 0.0, 1.0, {DEFAULT: None, "best": "best"}
    if "probabilities" not in gives:
        high = float(np.ceil(np.abs(c.results.scored(gives["scores"]).score).max()))
        low = -high
    step, middle = (high - low) / 100, (low + high) / 2
    return {"threshold": controls.slider("Threshold", None, low, high, step, words, middle)} | named


def limit_controls(c: Comparison) -> dict[str, controls.Number]:
    """A limit that was given holds in full, even at its default's value. So "default" is a word."""
    unused = [] if c.classes else ["max_confident_disagreement", "max_ece_increase"]
    unused += [] if c.failures else ["max_failed_splits"]
    unused += ["max_latency_ratio", "max_memory_ratio"] if c.results.config.predictions else []
    words = {DEFAULT: DEFAULT, "off": None}
    return {
        name: controls.slider(label, DEFAULT, 0, most, step, words, getattr(SwapLimits, name))
        for name, (label, most, step) in _LIMITS.items()
        if name not in unused
    }


def reach_the_observed(named: dict[str, Any], swap: Swap) -> None:
    """Each limit can be dragged past its check's interval."""
    for check in swap.checks:
        seen = check.decision.high if check.decision is not None else check.observed
        if (control := named.get(LIMIT_OF[check.check])) and seen and math.isfinite(seen):
            control.reach(float(f"{1.2 * max(seen, 0):.2g}"))
