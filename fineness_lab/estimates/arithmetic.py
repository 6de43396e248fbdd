"""Sums, products and functions of estimates, which keep their correlation."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from fineness_lab.errors import InputError, require_number
from fineness_lab.estimates import intervals
from fineness_lab.estimates.terms import (
    Influence,
    Opaque,
    added,
    scaled,
)
from fineness_lab.estimates.uncertain import Uncertain
from fineness_lab.estimates.units import DRAWS

# Takes two values, and gives the result with its slope in each.
Rule = Callable[[float, float], tuple[float, float, float]]


class Arithmetic(Uncertain):
    """The operators of an `Estimate`."""

    __array_ufunc__ = None  # so that `np.float64(2) * e` comes to __rmul__

    def apply(self, value: float, slope: float, estimand: str = "") -> Self:
        """A smooth function of this estimate, by the delta method.

        Parameters
        ----------
        value, slope : float
            The function and its derivative at this estimate's value. Where the slope is 0 the
            method says nothing, so there is no interval.
        estimand : str, optional
            The name of the result.

        Returns
        -------
        Estimate
        """
        made = self._of(value, scaled(self._terms, slope), self.n, estimand, self.method)
        if self._terms and not slope:
            return made.unbounded("the function is flat here")
        if self._interval is None and not self._parts:
            return made
        # The tangent carries this estimate's own shape. How the function bends is not known.
        along = partial(intervals.mapped, self.bounds, slope, value - slope * self.value)
        return made.with_interval(partial(intervals.hull, made.bounds, along))

    def log(self) -> Self:
        """The natural logarithm.

        Returns
        -------
        Estimate
            Its interval is the logarithm of this one's.
        """
        return self._through(np.log, np.reciprocal, 0.0, "the logarithm")

    def exp(self) -> Self:
        """e to this power.

        Returns
        -------
        Estimate
            Its interval is the image of this one's, so it stays positive.
        """
        return self._through(np.exp, np.exp, -math.inf, "the exponential")

    def __abs__(self) -> Self:
        sign = partial(math.copysign, 1.0)
        return self._through(np.abs, sign, -math.inf, "the absolute value").within(0)

    def __rpow__(self, base: float) -> Self:
        if not require_number("the base of a power", base) > 0:
            raise InputError(f"The base of a power must be positive; got {base!r}.")
        return (self * math.log(base)).exp()

    def __pow__(self, power: Arithmetic | float) -> Self:
        if isinstance(power, Arithmetic):
            return (self.log() * power).exp() if power._terms else self**power.value
        if not isinstance(power, Real):
            return NotImplemented
        if power == 0:
            return self._of(1.0, [], self.n, "", "exact")
        function, floor = partial(pow, exp=power), -math.inf if power % 1 == 0 else 0.0
        return self._through(function, lambda x: power * x ** (power - 1), floor, f"power {power}")

    def _through(
        self, function: Callable[[Any], Any], slope: Callable[[Any], Any], floor: float, name: str
    ) -> Self:
        """A function that is defined from `floor` up, and monotone on each side of zero."""
        points = np.maximum(self.value + self.se * np.array([0.0, -2.0, 2.0]), floor)
        with np.errstate(all="ignore"):
            images, tangent = function(points), float(slope(points[0]))
            rises = images[1:] - images[0]
        if math.isnan(self.value):
            return self
        if not np.isfinite(images[0]) or (self.value < floor and self.ci()[1] <= floor):
            raise InputError(f"{self!r} has no finite value under {name}.")
        if not self._terms:
            return self._of(images[0], [], self.n, "", self.method)
        made = self._of(images[0], self._terms, self.n, "", self.method)
        if self.se:
            # Near a vertical tangent the slope overstates the error, and near a flat one it hides
            # it. The images of ±2 standard errors correct both.
            tangent = math.copysign(min(abs(tangent), np.abs(rises).max() / 2 / self.se), tangent)
            bend = float(np.abs(rises - tangent * (points[1:] - points[0])).min()) / 2
            unknown = [t for t in self._terms if isinstance(t, Opaque) and t.why and not tangent]
            terms = [*scaled(self._terms, tangent), *unknown]
            made = self._of(images[0], terms, self.n, "", self.method)
            made = made.widened(slack=max(bend - made.se, 0.0), bias=self._lift(function, floor))
        image = partial(intervals.image, self.bounds, function, floor)
        return made.with_interval(image)._changed(_discrete=self._discrete)

    def _lift(self, function: Callable[[Any], Any], floor: float) -> float:
        """How far noise may lift or lower a curved function. In a sum, such biases add up."""
        z, centre = np.linspace(-5, 5, 101), self.value
        with np.errstate(all="ignore"):
            left, middle, right = function(np.array([-1.0, 0.0, 1.0]))
            if floor < 0 and left == right and not middle:
                # It folds at zero, and is lifted most if the truth lies as near to that as it may.
                centre = max(abs(centre) - 2 * self.se, 0.0)
            else:
                z = np.array([-1.0, 1.0])
            noisy = function(np.maximum(centre + self.se * z, floor))
            lift = np.average(noisy, weights=np.exp(-(z**2) / 2)) - function(np.float64(centre))
        return (
            float(lift) if 0.005 * np.ptp(noisy[np.abs(z) < 1.01]) < abs(lift) < math.inf else 0.0
        )

    @classmethod
    def _operand(cls, other: object) -> Uncertain | None:
        if not isinstance(other, Real):
            return other if isinstance(other, Uncertain) else None
        if not math.isfinite(other):
            raise InputError(f"An Estimate's value must be a finite number; got {other!r}.")
        return cls._of(float(other), [], None, "", "exact").within(float(other), float(other))

    def _combine(self, other: object, rule: Rule, linear: bool = True) -> Self:
        a, b = self, self._operand(other)
        if b is None:
            return NotImplemented
        value, slope_a, slope_b = rule(a.value, b.value)
        terms, paired = added(scaled(a._terms, slope_a), scaled(b._terms, slope_b))
        sides = [(x, slope) for x, slope in ((a, slope_a), (b, slope_b)) if x._terms and slope]
        shaped = any(x._parts or x._interval for x, _ in sides)
        if a._terms and b._terms:
            measured = [term for term in terms if isinstance(term, Influence)]
            how = "paired by position" if any(t.units.by_position for t in measured) else "paired"
            methods = dict.fromkeys(term.method for term in measured)
            method = "; ".join([how if paired else "unpaired", *methods])
            n = min((n for n in (a.n, b.n) if n), default=None)
            result = self._of(value, terms, n, "", method)._changed(paired=paired)
            # Bounded metrics on the same rows have room of their own for what a difference may
            # hide. One with no bound has a tail, which a row that was missed need not share.
            if paired and all(math.isfinite(x._range[1] - x._range[0]) for x in (a, b)):
                shaped = shaped and all(t.units.source == DRAWS for t in measured)
        else:
            varying, slope = (a, slope_a) if a._terms else (b, slope_b)
            result = self._of(value, terms, varying.n, "", varying.method)
            if varying._interval is not None and slope:
                offset = value - slope * varying.value
                mapped = partial(intervals.mapped, varying._interval, slope, offset)
                result = result.with_interval(mapped)._changed(_discrete=varying._discrete)
            result, linear = result._changed(paired=varying.paired), True
        if shaped and result._interval is None:
            parts = (
                (slope * inner, part)
                for x, slope in sides
                for inner, part in (x._parts if x._parts and not x._interval else [(1.0, x)])
            )
            result = result._changed(_parts=tuple(parts))
        if not linear:
            return result
        ends = [sorted(slope * end for end in x._range) for x, slope in sides]
        offset = value - sum(slope * x.value for x, slope in sides)
        return result.within(*(offset + sum(pair[i] for pair in ends) for i in (0, 1)))

    def __add__(self, other: Uncertain | float) -> Self:
        return self._combine(other, lambda a, b: (a + b, 1, 1))

    def __sub__(self, other: Uncertain | float) -> Self:
        return self._combine(other, lambda a, b: (a - b, 1, -1))

    def __rsub__(self, other: float) -> Self:
        return self._combine(other, lambda a, b: (b - a, -1, 1))

    def __mul__(self, other: Uncertain | float) -> Self:
        product = self._combine(other, lambda a, b: (a * b, b, a), linear=False)
        if not (isinstance(other, Arithmetic) and self._terms and other._terms):
            return product
        if doubted := [x.method for x in (self, other) if x.df <= 0 < product.df]:
            return product.unbounded(doubted[0])
        # Near zero, the product of the two errors is all the error that there is.
        ours, theirs = (max(abs(end - x.value) for end in x.ci()) for x in (self, other))
        slack = max(ours * theirs / 2 - product.se, 0.0) if product.df else 0.0
        # Errors that go together lift the product, as they lift a square.
        both = self.se * other.se
        lift = both * self._correlation(other) if product.paired and both > 0.01 * product.se else 0
        return product.widened(slack=slack, bias=lift)._changed(_parts=product._parts)

    def _correlation(self, other: Arithmetic) -> float:
        """That of the two errors, from the error of their sum at one size."""
        return min(max(((self / self.se + other / other.se).se ** 2 - 2) / 2, -1.0), 1.0)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Uncertain | float) -> Self:
        if isinstance(other, Arithmetic) and other._terms and not self._terms:
            return self.value / other  # type: ignore[return-value]
        if isinstance(other, Arithmetic) and not other.value:
            raise InputError(f"Cannot divide by {other!r}, whose value is 0.")
        ratio = self._combine(other, lambda a, b: (a / b, 1 / b, -(a / b) / b), linear=False)
        if not isinstance(other, Arithmetic):
            return ratio
        if ratio._parts and other._terms:  # The divisor's interval goes through 1 / x.
            ratio = ratio._changed(_parts=(self * other**-1)._parts)
        ratio = ratio._over(other)
        if not (ratio.df and ratio.se and other.se > 0.01 * abs(other.value)):
            return ratio
        together, noise = ratio._correlation(other), other.se / other.value
        plain = ratio.bounds, ratio.value, ratio.se, ratio.df
        return ratio.with_interval(partial(intervals.fieller, *plain, noise, together))

    def __rtruediv__(self, other: float) -> Self:
        return (other * self**-1)._over(self)

    def _over(self, divisor: Uncertain) -> Self:
        if divisor.se and self.se and divisor.ci()[0] <= 0 <= divisor.ci()[1]:
            return self.unbounded("the divisor may be zero")
        return self

    def __neg__(self) -> Self:
        return self * -1

    def __pos__(self) -> Self:
        return self

    def __lt__(self, other: object) -> bool:
        raise TypeError(
            "Estimates have no order, since their errors may overlap. Ask "
            "fl.judge(a - b, at_most=0), or compare their .value."
        )

    __le__ = __gt__ = __ge__ = __lt__
