"""Mean losses, and the metrics that are made from them."""

import math
from functools import partial

import numpy as np

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.intervals import Bounds
from fineness_lab.metrics.scored import Scored

# Chosen on house prices: the MAE may rise by this power of what the squared error may.
_PULL = 0.28


def log_loss(scored: Scored) -> Estimate:
    eps = np.finfo(float).eps
    losses = -np.log(np.clip(scored.chance_of_truth, eps, 1 - eps))
    return mean_loss(losses, scored, "log_loss")


def brier(scored: Scored) -> Estimate:
    """Summed over classes, and halved when there are two."""
    p = scored.predicted
    if p.shape[-1] == 2:
        losses = (p[..., 1] - scored.y) ** 2
    else:
        losses = np.einsum("rnc,rnc->rn", p, p) - 2 * scored.chance_of_truth + 1
    return mean_loss(losses, scored, "brier", most=1 if p.shape[-1] == 2 else 2)


def mean_loss(
    losses: np.ndarray, scored: Scored, estimand: str, most: float = math.inf
) -> Estimate:
    """Losses that never varied show no spread, which is not the same as having none."""
    estimate = scored.mean(losses, estimand).within(0, most)
    if estimate.se <= 1e-12 * estimate.value:
        if not scored.is_classification:
            return estimate.unbounded("every error is the same, so no spread was measured")
        estimate = estimate.widened(slack=1 / scored.effective_n)
    return (
        estimate.with_interval(partial(_positive_bounds, estimate)) if most < math.inf else estimate
    )


def rmse(scored: Scored) -> Estimate:
    mse = mean_loss((scored.predicted - scored.y) ** 2, scored, "mse")
    root = math.sqrt(mse.value)
    estimate = mse.apply(root, 0.5 / root if root else 1.0, "rmse").within(0)
    return estimate.with_interval(partial(_root_bounds, mse))


def mae(scored: Scored) -> Estimate:
    errors = np.abs(scored.predicted - scored.y)
    found = mean_loss(errors, scored, "mae")
    if scored.units.folds is None or not found.df:
        return found
    return found.with_interval(partial(_pulled_bounds, found, scored.mean(errors**2)))


def _pulled_bounds(mae: Estimate, mse: Estimate, k: float) -> Bounds:
    """An extreme row that was missed would also pull the fits, and so lift every other error."""
    low, high = mae.bounds(k)
    return low, max(high, mae.value * (mse.bounds(k)[1] / mse.value) ** _PULL)


def variance(scored: Scored) -> Estimate:
    """That of the targets, which R2 divides by."""
    return scored.mean((scored.y - np.average(scored.y, weights=scored.weights)) ** 2)


def r2(scored: Scored) -> Estimate:
    """One minus the squared error over the variance of all the scored targets."""
    squares = scored.w * (scored.y - np.average(scored.y, weights=scored.weights)) ** 2
    if not squares.any():
        return Estimate.undefined("the target does not vary", "r2")
    errors = scored.w * (scored.predicted - scored.y) ** 2
    ratio = errors.mean(axis=-1, keepdims=True) / squares.mean()
    influence = (ratio * squares - errors) / squares.sum()
    estimate = Estimate.from_influence(1 - float(ratio.mean()), influence, scored.units, "r2")
    error = Estimate.mean_over(errors / squares.mean(), scored.units)
    return estimate.with_interval(partial(_r2_bounds, estimate, error)).within(high=1)


def _positive_bounds(loss: Estimate, k: float) -> Bounds:
    """A loss is positive, so the reach below it is taken on the log scale."""
    low, high = loss.bounds(k)
    return loss.value * math.exp(low / loss.value - 1) if loss.value > 0 else 0.0, high


def _root_bounds(mse: Estimate, k: float) -> Bounds:
    low, high = mse.bounds(k)
    root, least = math.sqrt(mse.value), math.sqrt(max(low, 0.0))
    if root and 0 < mse.df < 30:
        # From few dates or groups the reach nears 0, where the root would stretch it further still.
        least = max(least, min((mse.value + low) / (2 * root), 0.75 * root))
    return least, math.sqrt(high)


def _r2_bounds(r2: Estimate, error: Estimate, k: float) -> Bounds:
    """Where the model has skill, a large error that was missed brings no large target with it."""
    low, high = r2.bounds(k)
    below, above = (abs(end - error.value) for end in error.bounds(k))
    return min(low, 2 * r2.value - high - max(r2.value, 0) * (above - below)), high
