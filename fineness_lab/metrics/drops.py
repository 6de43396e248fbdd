"""What is lost from one model to another, on all the rows or on some of them."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.intervals import Bounds
from fineness_lab.estimates.units import Array, runs_of
from fineness_lab.metrics import losses, scoring
from fineness_lab.metrics.functions import MetricError
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored

Part = tuple[Array, Units | None]
EXCHANGES = 100
# However unsure a divisor is, it is taken as at least this share of its measured value.
_LEAST_DIVISOR = 0.1


@dataclass(frozen=True, eq=False)
class Drops:
    """Two models' predictions for the same rows, and the metric that they are judged on."""

    metric: Metric
    old: Scored
    new: Scored

    def between(self, old: Estimate, new: Estimate, part: Part | None = None) -> Estimate:
        """How much worse `new` is; for a relative metric, as a share of `old`."""
        metric, name = self.metric, f"{self.metric} drop"
        lost = old - new if metric.sign > 0 else new - old
        if lost.df <= 0 and abs(lost.value) > 0:
            lost = self._by_exchange(lost, part)
        if metric.relative:
            # Nothing is a share of 0, and any loss from there must be past a limit.
            base = new if old.value == 0 and new.value else old
            name += ", as a share of the new value" * (base is new)
            lost = share(lost, -base if base.value < 0 else base)
            if metric.bounds[0] >= 0 and base is old:
                lost = lost.within(low=-1) if metric.sign < 0 else lost.within(high=1)
        elif metric.name == "r2" and lost.df > 0:
            spread = losses.variance(self.old.take(*part) if part else self.old)
            lost = _allowing_for_divisor(lost, spread)
        return lost.named(name)

    @cached_property
    def _decided(self) -> tuple[Metric, Scored, Scored]:
        (plain, old), (_, new) = (scoring.decided(self.metric, x) for x in (self.old, self.new))
        return plain, old, new

    def _by_exchange(self, lost: Estimate, part: Part | None) -> Estimate:
        """An interval for a metric that has none, such as a maximum, or errors that never vary.

        Between equal models, exchanging their predictions on random units would give differences
        as large as the one that was seen. If none is, the largest says how far chance reaches.
        """
        metric, *sides = self._decided
        old, new = (side.take(*part) if part else side for side in sides)
        codes, rng, largest = _independent(old.units), np.random.default_rng(0), 0.0
        # A method that is trained anew varies by more than its rows show.
        allowance = 1.0 if old.units.folds is None else 1.4
        for _ in range(EXCHANGES):
            flip = (rng.random(codes.max() + 1) < 0.5)[codes]
            try:
                with warnings.catch_warnings(action="ignore"):
                    a, b = (scoring.value(metric, _mixed(old, new, f)) for f in (flip, ~flip))
            except MetricError:
                return lost
            largest = max(allowance * abs(a - b), largest)
            if not largest < 0.97 * abs(lost.value):
                return lost
        # A metric that never moved does so in steps, of which the difference may be a single one.
        found = Estimate(lost.value, (largest or abs(lost.value) / 2) / 2, old.units.n)
        return found.with_interval(found.bounds, "the models' predictions exchanged at random")


def _independent(units: Units) -> Array:
    """Numbers each row's group, or its run of dates, whichever are fewer."""
    codes = [np.arange(units.n) if units.group_codes is None else units.group_codes]
    return min(codes + ([runs_of(units.middle_dates)] if units.dated else []), key=np.max)


def _mixed(old: Scored, new: Scored, flip: Array) -> Scored:
    if not old.is_classification:
        return replace(old, predicted=np.where(flip, new.predicted, old.predicted))
    predicted = np.where(flip[:, None], new.predicted, old.predicted)
    return replace(old, predicted=predicted, decisions=np.where(flip, new.answer, old.answer))


def share(lost: Estimate, base: Estimate) -> Estimate:
    """`lost` over a positive `base`, which may have no interval, or one that reaches 0."""
    if not (base.value > 0 and base.df > 0 and lost.df > 0 and lost.paired):
        return lost / (base.value if base.value > 0 else 1.0)
    ratio = lost.value / base.value
    return _allowing_for_divisor((lost - ratio * base) / base.value + ratio, base)


def _allowing_for_divisor(ratio: Estimate, divisor: Estimate) -> Estimate:
    """Fieller's (1954) interval: each r at which the numerator less r divisors may be 0.

    The delta method's own interval would let a doubt about the divisor change the ratio's sign.
    """
    if not 0.005 * divisor.value < divisor.se:
        return ratio
    return ratio.with_interval(_Fieller(ratio, divisor / divisor.value))


@dataclass(frozen=True, eq=False)
class _Fieller:
    ratio: Estimate
    divisor: Estimate

    @cached_property
    def _known(self) -> dict[float, Bounds]:
        return {}

    def __call__(self, k: float) -> Bounds:
        if k not in self._known:
            self._known[k] = (
                -_highest(-self.ratio, self.divisor, k),
                _highest(self.ratio, self.divisor, k),
            )
        return self._known[k]


def _highest(ratio: Estimate, divisor: Estimate, k: float) -> float:
    from scipy.optimize import brentq

    @cache
    def excess(r: float) -> float:
        return ((ratio - ratio.value) + (ratio.value - r) * divisor).bounds(k)[1]

    # At 0 this is the interval of the numerator alone, so the two agree on the sign.
    near, far = ratio.value, excess(0.0) / _LEAST_DIVISOR
    near, far = (max(near, 0.0), far) if far > 0 else (near, 0.0)
    if not math.isfinite(far) or excess(far) >= 0:
        return far
    if excess(near) <= 0:
        return near
    return float(brentq(excess, near, far, xtol=1e-3 * ratio.se or 1e-12))
