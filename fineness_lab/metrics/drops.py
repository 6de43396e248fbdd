"""What is lost from one model to another, on all the rows or on some of them."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.halves import attempt
from fineness_lab.estimates.intervals import Bounds
from fineness_lab.estimates.units import Array, codes_of
from fineness_lab.metrics import losses, scoring
from fineness_lab.metrics.builtin import BUILT_IN
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored
from fineness_lab.metrics.scoring import Part

BLOCKS = 32
# So that equal models can pass, a divisor counts as at least this share of its measured value.
_LEAST_DIVISOR = 0.1
_WELL_KNOWN = 0.1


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
        if metric.name == "r2" and part and math.isnan(lost.value):
            return self._without_spread(part)
        # A formula of counts lacks an interval only where its value is a mere convention.
        if lost.df <= 0 and abs(lost.value) > 0 and not getattr(metric.function, "formula", None):
            lost = self._by_blocks(lost, part)
        if metric.relative:
            # Nothing is a share of 0, and any loss from there must be past a limit.
            base = new if old.value == 0 and new.value else old
            name += ", as a share of the new value" * (base is new)
            if lost.paired and lost.df > 0 and abs(base.value) > 0:
                other, sign = (new, -metric.sign) if base is old else (old, metric.sign)
                lost = change(other, base, sign)
            elif abs(base.value) > 0:
                lost = lost / abs(base.value)
            if metric.bounds[0] >= 0 and base is old:
                lost = lost.within(low=-1) if metric.sign < 0 else lost.within(high=1)
        elif metric.name == "r2" and lost.df > 0:
            spread = losses.variance(self.old.take(*part) if part else self.old)
            # That variance's error counts once, so `widened` sheds the two models' own intervals.
            error = (lost.widened() if part else lost) - lost.value
            lost = _with_fieller(lost, error, lost.value, spread / spread.value)
        return lost.named(name)

    @cached_property
    def _decided(self) -> tuple[Metric, Scored, Scored]:
        (plain, old), (_, new) = (scoring.decided(self.metric, x) for x in (self.old, self.new))
        return plain, old, new

    def _by_blocks(self, lost: Estimate, part: Part | None) -> Estimate:
        """An interval for a metric that has none, such as a maximum, or errors that never vary.

        Between equal models, each block of rows is as likely to favour one as the other. There is
        an interval only where the blocks bear out the whole, beyond what such signs would give.
        """
        metric, *sides = self._decided
        old, new = (side.take(*part) if part else side for side in sides)
        errors = []
        for codes in old.units.in_blocks.blocks:
            codes = codes_of(codes) * BLOCKS // max(codes_of(codes).max() + 1, BLOCKS)
            blocks = (np.flatnonzero(codes == code) for code in np.unique(codes))
            pairs = np.array([[_value(metric, x, rows) for x in (old, new)] for rows in blocks])
            # Many a function gives 0 where it has no value.
            each = metric.sign * np.subtract(*pairs[np.abs(pairs).sum(axis=1) > 0].T)
            total, chance = float(each.sum()), float(np.linalg.norm(each))
            # The whole may be like the mean of its blocks, or like their sum.
            scales = (len(each) or 1, 1)
            errors.append(min(math.hypot(chance / n, lost.value - total / n) for n in scales))
        # A method that is trained anew varies by more than its rows show.
        se = max(errors) * (1.0 if old.units.folds is None else 1.4)
        if not abs(lost.value) > 2 * se:
            return lost
        return Estimate(lost.value, se, old.units.n, method="the differences in blocks of rows")

    def _without_spread(self, part: Part) -> Estimate:
        """Where a slice's targets are all equal, R2 is taken against the variance of all rows."""
        plain = Drops(replace(BUILT_IN["mse"], relative=False), self.old, self.new)
        old, new = (scoring.estimate(plain.metric, x.take(*part)) for x in (self.old, self.new))
        lost = plain.between(old, new, part) / (losses.variance(self.old).value or 1.0)
        return lost.named("r2 drop, against the variance of all rows")


def _value(metric: Metric, scored: Scored, rows: Array) -> float:
    return attempt(lambda rows: scoring.value(metric, scored.take(rows)), rows)


def change(other: Estimate, base: Estimate, sign: int = 1) -> Estimate:
    """`sign` times `other - base`, as a share of the size of `base`."""
    size = abs(base.value)
    first, divisor = sign * other / size, base / base.value
    offset = -sign * base.value / size
    value = first.value + offset
    return _with_fieller(first + (offset - value) * divisor + value, first, offset, divisor)


def _with_fieller(ratio: Estimate, first: Estimate, offset: float, divisor: Estimate) -> Estimate:
    """`ratio` is `first / divisor + offset`, where the divisor's value is 1."""
    if divisor.se < 0.005:
        return ratio
    return ratio.with_interval(_Fieller(first, offset, divisor))


@dataclass(frozen=True, eq=False)
class _Fieller:
    """Fieller's (1954) interval: each r at which the numerator less r divisors may be 0.

    The delta method's own interval would let a doubt about the divisor change the ratio's sign.
    """

    first: Estimate
    offset: float
    divisor: Estimate

    @cached_property
    def _known(self) -> dict[float, Bounds]:
        return {}

    def __call__(self, k: float) -> Bounds:
        if k not in self._known:
            low, high = (sign * self._highest(sign, k) for sign in (-1, 1))
            # A loss may be any multiple of a divisor that may be 0.
            is_open = high > 1 and self.divisor.bounds(k)[0] <= 0
            self._known[k] = low, math.inf if is_open else high
        return self._known[k]

    def _highest(self, sign: int, k: float) -> float:
        """The upper end for `sign` times the ratio."""
        from scipy.optimize import brentq

        @cache
        def excess(r: float) -> float:
            return (sign * self.first + (sign * self.offset - r) * self.divisor).bounds(k)[1]

        # At 0 this is the interval of the numerator alone, so the two agree on the sign.
        near, far = sign * (self.first.value + self.offset), excess(0.0) / _LEAST_DIVISOR
        near, far = (max(near, 0.0), far) if far > 0 else (near, 0.0)
        if not math.isfinite(far) or excess(far) >= 0:
            return far
        if excess(near) <= 0:
            return near
        return float(brentq(excess, near, far, xtol=1e-3 * excess(near)))
