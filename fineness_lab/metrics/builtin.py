"""Every metric as an Estimate. Values follow scikit-learn's definitions."""

from collections.abc import Callable

from fineness_lab.errors import InputError, require_choice
from fineness_lab.estimates import Estimate
from fineness_lab.metrics.auc import auc
from fineness_lab.metrics.calibration import ece
from fineness_lab.metrics.losses import brier, log_loss, mae, r2, rmse
from fineness_lab.metrics.scored import Scored


def accuracy(scored: Scored) -> Estimate:
    return scored.rate(scored.right, "accuracy")


Metric = Callable[[Scored], Estimate]
CLASSIFICATION: dict[str, Metric] = {
    "accuracy": accuracy,
    "auc": auc,
    "log_loss": log_loss,
    "brier": brier,
    "ece": ece,
}
REGRESSION: dict[str, Metric] = {"rmse": rmse, "mae": mae, "r2": r2}
HIGHER_IS_BETTER = frozenset({"accuracy", "auc", "r2"})


def metrics_for(classification: bool) -> dict[str, Metric]:
    return CLASSIFICATION if classification else REGRESSION


def has_input(gives: str, metric: str) -> bool:
    """Whether a model that gives this much can be scored on the metric."""
    return (
        metric == "accuracy"
        or gives in ("probabilities", "values")
        or (metric, gives) == ("auc", "scores")
    )


def score(scored: Scored, metric: str) -> Estimate:
    available = metrics_for(scored.is_classification)
    require_choice("metric", metric, available)
    if not has_input(scored.gives, metric):
        raise InputError(
            f"{metric} needs more than this model gives, which is only {scored.gives}."
        )
    if scored.weights is not None and not scored.weights.any():
        return Estimate.undefined("no row has any weight", metric)
    return available[metric](scored)
