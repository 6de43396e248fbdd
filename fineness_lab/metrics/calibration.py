"""Calibration error with an honest interval, and the isotonic reliability curve."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.intervals import Bounds
from fineness_lab.estimates.uncertain import Uncertain
from fineness_lab.estimates.units import Array
from fineness_lab.metrics.scored import Scored, kish

BINS = 10
_CURVE_POINTS = 200
_BAND_DRAWS = 200
_KNOTS = 5
# Averaging loses a part of each gap between two curves, where that gap changes its sign.
_SMOOTHED_AWAY = 1.25


def forecasts(scored: Scored, label: int | None = None) -> tuple[Array, Array]:
    """(happened, probability) for one class: by default the positive one, or the top choice."""
    if label is None and scored.predicted.shape[-1] > 2:
        return scored.right, scored.confidence
    if label is None:
        # A probability on a bin's edge falls on another side of it when seen from the other class.
        label = 1 if scored.positive is None else scored.positive_class
    probability = scored.predicted[..., label]
    return np.broadcast_to(scored.y == label, probability.shape), probability


def bin_of(probability: Array) -> Array:
    return np.minimum((probability * BINS).astype(np.intp), BINS - 1)


def ece(scored: Scored, label: int | None = None) -> Estimate:
    """The expected calibration error over ten equal bins.

    Noise alone lifts it, so its interval reaches down by the lift that each bin could have had.
    """
    happened, probability = forecasts(scored, label)
    repeats, n = probability.shape
    influence = np.empty((repeats, n))
    value = bias = unseen = 0.0
    for repeat in range(repeats):
        p = probability[repeat]
        bins, residual = bin_of(p), scored.w * (happened[repeat] - p)
        gap = np.bincount(bins, residual, BINS) / n
        expected = scored.w**2 * p * (1 - p)
        noise = _bin_noise(bins, residual, expected, scored.units)
        signed = np.where(gap >= 0, 1.0, -1.0)[bins] * residual
        influence[repeat] = (signed - scored.w * signed.mean()) / n
        value += float(np.abs(gap).sum()) / repeats
        bias += _lift(np.maximum(np.abs(gap) - 1.5 * noise, 0), noise) / repeats
        unseen += max(float(expected.sum() - residual @ residual), 0.0) / n**2 / repeats
    estimate = CalibrationError.from_influence(value, influence, scored.units, "ece")
    estimate = estimate.widened(slack=math.sqrt(unseen + 1 / kish(scored.w) ** 2), bias=bias)
    method = f"{estimate.method}; {BINS} bins, allowing for upward bias"
    return estimate.within(0, 1)._changed(method=method, _rows=(happened, probability, scored))


class CalibrationError(Estimate):
    """An ECE. Two of them differ by no more than their calibration curves do.

    Each has its own upward bias, and allowing for both would hide that two models are alike.
    """

    _rows: tuple[Array, Array, Scored] | None = None

    def __sub__(self, other: Uncertain | float) -> Self:
        difference = super().__sub__(other)
        ours, theirs = self._rows, getattr(other, "_rows", None)
        if not (ours and theirs and difference.paired and difference.df and difference.se):
            return difference
        if ours[1].shape != theirs[1].shape or not np.array_equal(ours[2].y, theirs[2].y):
            return difference
        scored, change = ours[2], ours[2].w * (ours[1] - theirs[1])
        # A curve moves with the probabilities, and with what their change knows of the truth.
        shift = max(
            np.abs(np.bincount(bin_of(x[1]).ravel(), change.ravel())).sum() for x in (ours, theirs)
        )
        moved = _smooth_residuals(*ours) - _smooth_residuals(*theirs)
        gaps = [Estimate.mean_over(knot, scored.units) for knot in moved]
        size = max(float(shift) / change.size, sum(abs(gap.value) for gap in gaps))
        noise = math.hypot(1 / len(scored.y), *(gap.se for gap in gaps))
        interval = partial(_near_zero, difference, size, noise)
        low, high = interval(2)
        # The standard error shrinks with the interval, so that the two tell one story.
        narrowed = difference.apply(difference.value, min((high - low) / 4 / difference.se, 1))
        return narrowed.with_interval(interval)._changed(paired=True)


def _smooth_residuals(happened: Array, probability: Array, scored: Scored) -> Array:
    """Each row's residual, shared among a few knots. A row that crosses a bin's edge is no news."""
    knots = np.arange(_KNOTS)[:, None, None]
    shares = np.maximum(1 - np.abs(probability * (_KNOTS - 1) - knots), 0)
    return shares * (scored.w * (happened - probability))


def _near_zero(difference: Estimate, size: float, noise: float, k: float) -> Bounds:
    (low, high), most = difference.bounds(k), _SMOOTHED_AWAY * (size + k * noise)
    return max(low, min(-most, difference.value)), min(high, max(most, difference.value))


def noise_floor(scored: Scored, label: int | None = None) -> float:
    """The ECE that a perfectly calibrated model with these probabilities scores on average."""
    p = forecasts(scored, label)[1][0]
    variance = np.bincount(bin_of(p), scored.w * p * (1 - p), BINS) / len(p) / scored.effective_n
    return _lift(np.zeros(BINS), np.sqrt(variance))


def _bin_noise(bins: Array, residual: Array, expected: Array, units: Units) -> Array:
    variance = np.maximum(np.bincount(bins, residual**2, BINS), np.bincount(bins, expected, BINS))
    for codes in (units.group_codes, units.time_codes):
        if codes is not None and (count := codes.max() + 1) > 1:
            sums = np.bincount(codes * BINS + bins, residual, count * BINS).reshape(count, BINS)
            variance = np.maximum(variance, count * sums.var(axis=0, ddof=1))
    return np.sqrt(variance) / len(bins)


def _lift(gap: Array, noise: Array) -> float:
    """The sum over bins of E|gap + noise| - gap."""
    return sum(
        s * math.sqrt(2 / math.pi) * math.exp(-((g / s) ** 2) / 2)
        - g * math.erfc(g / s / math.sqrt(2))
        for g, s in zip(gap.tolist(), noise.tolist(), strict=True)
        if s > 1e-100
    )


@dataclass(frozen=True, eq=False)
class ReliabilityCurve:
    """The isotonic (CORP) curve, and where a calibrated model's would lie 95% of the time."""

    predicted: Array
    observed: Array
    band_low: Array
    band_high: Array
    count: Array


def reliability_curve(scored: Scored, label: int | None = None) -> ReliabilityCurve:
    """After Dimitriadis, Gneiting and Jordan (2021), on up to 200 cells of equal count."""
    from scipy.optimize import isotonic_regression

    counted = scored.w > 0
    happened, probability = (values[0, counted] for values in forecasts(scored, label))
    ranked = np.sort(probability)
    edges = np.unique(ranked[np.linspace(0, len(ranked) - 1, _CURVE_POINTS).astype(np.intp)])
    cells = np.searchsorted(edges, probability)
    w = scored.w[counted]
    count = np.bincount(cells, w)
    predicted = np.clip(np.bincount(cells, w * probability) / count, 0, 1)
    observed = isotonic_regression(np.bincount(cells, w * happened) / count, weights=count).x
    # Rows of one group may share their outcome, which leaves fewer independent trials.
    trials = np.maximum(1, np.round(count * scored.effective_n / len(scored.y))).astype(int)
    draws = np.random.default_rng(0).binomial(trials, predicted, (_BAND_DRAWS, len(count))) / trials
    curves = [isotonic_regression(draw, weights=count).x for draw in draws]
    low, high = np.quantile(curves, [0.025, 0.975], axis=0)
    return ReliabilityCurve(predicted, observed, low, high, np.bincount(cells))
