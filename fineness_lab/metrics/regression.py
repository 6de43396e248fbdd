"""Errors of a regression that are not plain mean losses of the target."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.intervals import Bounds
from fineness_lab.estimates.units import Array
from fineness_lab.metrics.functions import MetricError
from fineness_lab.metrics.losses import mean_loss, rmse
from fineness_lab.metrics.scored import Scored


def mse(scored: Scored) -> Estimate:
    return mean_loss((scored.predicted - scored.y) ** 2, scored, "mse")


def mape(scored: Scored) -> Estimate:
    sizes = np.maximum(np.abs(scored.y), np.finfo(float).eps)
    found = mean_loss(np.abs(scored.predicted - scored.y) / sizes, scored, "mape")
    return (
        found if scored.y.all() else found.unbounded("some targets are 0, and it divides by them")
    )


def msle(scored: Scored) -> Estimate:
    return mse(_logarithms(scored))


def rmsle(scored: Scored) -> Estimate:
    return rmse(_logarithms(scored))


def _logarithms(scored: Scored) -> Scored:
    if (least := min(scored.y.min(), scored.predicted.min())) <= -1:
        raise MetricError(
            f"A logarithmic error needs targets and predictions above -1; one is {least:.4g}."
        )
    return replace(scored, y=np.log1p(scored.y), predicted=np.log1p(scored.predicted))


def max_error(scored: Scored) -> Estimate:
    largest = np.abs(scored.predicted - scored.y)[:, scored.w > 0].max(axis=1).mean()
    return Estimate(largest, 0).unbounded("a maximum grows with the number of rows")


def median_ae(scored: Scored) -> Estimate:
    """The interval of the share of rows below the median, turned into errors (Woodruff 1952)."""
    errors = np.abs(scored.predicted - scored.y)
    order = np.argsort(errors, axis=1)
    ranked, shares = np.take_along_axis(errors, order, 1), np.cumsum(scored.w[order], axis=1)
    quantiles = partial(_quantiles, ranked, shares / shares[:, -1:])
    medians = (quantiles(0.5 - 1e-12) + quantiles(0.5 + 1e-12)) / 2
    share = scored.mean(errors <= medians[:, None])
    if not (errors > medians[:, None]).any():  # No row shows the share's error, so take its most.
        share = Estimate(0.5, 0.5 / math.sqrt(scored.effective_n), len(scored.y))
    interval = partial(_median_bounds, quantiles, share)
    low, high = interval(1.96)
    if math.isinf(high):
        return Estimate(medians.mean(), 0).unbounded("there are too few independent rows")
    share_low, share_high = share.bounds(1.96)
    # Deep inside a tie the median cannot move, and its slope is next to nothing.
    slope = -(high - low or (high or 1.0) / len(scored.y)) / (share_high - share_low)
    # Two medians with the same rows below them still differ by the gaps between errors.
    share = share.widened(slack=min(1.5 / len(scored.y), share.se))
    median = share.apply(float(medians.mean()), slope)
    if np.mean(errors == medians[:, None]) > max(0.01, 2 / len(scored.y)):
        # A median of tied errors jumps by whole steps, which do not cancel between two models.
        far = float(np.ptp(np.minimum(interval(4), errors.max())))
        median = median.widened(error=(high - low) / 2 or far / 4)
    return median.with_interval(interval)


def _quantiles(ranked: Array, shares: Array, level: float) -> Array:
    if not 0 < level < 1:
        return np.full(len(ranked), 0.0 if level <= 0 else math.inf)
    return np.array([x[np.searchsorted(s, level)] for x, s in zip(ranked, shares, strict=True)])


def _median_bounds(quantiles: partial[Array], share: Estimate, k: float) -> Bounds:
    low, high = (quantiles(0.5 + bound - share.value).mean() for bound in share.bounds(k))
    return float(low), float(high)
