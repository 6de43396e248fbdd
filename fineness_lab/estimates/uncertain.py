"""The arithmetic and the intervals of an Estimate."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError
from fineness_lab.estimates import intervals
from fineness_lab.estimates.digits import interval_text, with_error
from fineness_lab.estimates.intervals import UNBOUNDED, Bounds, Interval
from fineness_lab.estimates.terms import (
    Influence,
    Opaque,
    Term,
    added,
    pooled_df,
    scaled,
    sizes_of,
    total_size,
)
from fineness_lab.estimates.units import DRAWS

# Takes two values, and gives the result with its slope in each.
Rule = Callable[[float, float], tuple[float, float, float]]


class Uncertain(Plottable):
    """A value whose error is a sum of independent terms. `Estimate` adds the ways to make one."""

    __array_ufunc__ = None  # so that `np.float64(2) * e` comes to __rmul__

    value: float
    se: float
    df: float
    n: int | None
    estimand: str
    method: str
    paired: bool = False
    _terms: tuple[Term, ...]
    _interval: Interval | None = None
    _range: Bounds = UNBOUNDED
    # The operands of a result, each with its slope, where some have an interval of their own.
    _parts: tuple[tuple[float, Uncertain], ...] = ()
    # Whether the value moves in steps as large as its error, as a quantile of counts does.
    _discrete: bool = False

    @classmethod
    def _of(
        cls, value: float, terms: Iterable[Term], n: int | None, estimand: str, method: str
    ) -> Self:
        terms = tuple(terms)
        errors = [(term.se, term.df) for term in terms if isinstance(term, Influence)]
        errors += [(t.size, t.df) for t in terms if isinstance(t, Opaque) and t.kind == "error"]
        se = max(math.hypot(*(size for size, _ in errors)), math.hypot(*sizes_of(terms, "slack")))
        reasons = (t.why if isinstance(t, Opaque) else t.doubt for t in terms)
        doubts = dict.fromkeys(filter(None, reasons))
        df = 0.0 if doubts else pooled_df(errors)
        made = object.__new__(cls)
        made.__dict__.update(value=float(value), se=se, df=df, n=n, _terms=terms)
        made.__dict__.update(estimand=estimand, method="; ".join(doubts) or method)
        return made

    def _changed(self, **fields: object) -> Self:
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__ | fields)
        return copy

    def _with(self, *extra: Opaque) -> Self:
        terms = [*self._terms, *(term for term in extra if term.size)]
        made = self._of(self.value, terms, self.n, self.estimand, self.method)
        return made._changed(paired=self.paired, _range=self._range)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"An Estimate is frozen; {name!r} cannot be set.")

    def ci(self, level: float = 0.95, *, simultaneous: float = 1, anytime: bool = False) -> Bounds:
        """The confidence interval, which may be asymmetric.

        Parameters
        ----------
        level : float, default 0.95
            How often such an interval holds the truth.
        simultaneous : float, default 1
            The number of intervals that must hold together at this level.
        anytime : bool, default False
            Hold at every number of draws at once, so that you may look as often as you like, and
            stop when you wish. From 1,000 draws, this is 1.6 to 2.1 times as wide.

        Returns
        -------
        tuple of float
            (low, high). Both are infinite where there is no interval, and `method` says why.
        """
        k = intervals.normal_quantile(level, simultaneous)
        if anytime and self._terms and self.df > 0:
            k = intervals.anytime_quantile(k, self.n)
        return self.bounds(k)

    def bounds(self, k: float) -> Bounds:
        """The interval at the level that ±k standard errors have under the normal law.

        Parameters
        ----------
        k : float
            The normal quantile: 1.96 gives the 95% interval.

        Returns
        -------
        tuple of float
            (low, high).
        """
        if self._interval is not None:
            low, high = self._interval(k)
        elif self.df <= 0:
            return UNBOUNDED
        else:
            shapes = [(t.se, *t.shape) for t in self._terms if isinstance(t, Influence) and t.se]
            if math.isfinite(self._range[1] - self._range[0]):
                shapes = [(se, skew, 0.0, 0.0) for se, skew, _, _ in shapes]  # It has no far tail.
            below, above = intervals.reach(k, self.se, self.df, shapes)
            biases = sizes_of(self._terms, "bias")
            below += sum(bias for bias in biases if bias > 0)
            above -= sum(bias for bias in biases if bias < 0)
            if self._parts and self.se:
                below, above = self._reach_of_parts(k, (below, above))
            low, high = self.value - below, self.value + above
        return (max(low, self._range[0]), min(high, self._range[1])) if self.df > 0 else (low, high)

    def _reach_of_parts(self, k: float, plain: Bounds) -> Bounds:
        """Each side adds the parts' own reach on that side in quadrature (MOVER).

        Pairing scales that as it scales the error. As far as the parts cancel, their shapes say
        little, and the `plain` reach is a floor. A discrete part's step adds in full.
        """
        apart = math.hypot(*(slope * total_size(x._terms) for slope, x in self._parts))
        scale = total_size(self._terms) / apart if apart else 1.0
        ends = [sorted(s * (end - x.value) for end in x.bounds(k)) for s, x in self._parts]
        steps = np.array([x._discrete for _, x in self._parts])
        below, above = (
            max(scale * math.hypot(*own[~steps]) + float(own[steps].sum()), (1 - scale**2) * floor)
            for own, floor in zip(np.abs(ends).T, plain, strict=True)
        )
        return below, above

    def named(self, estimand: str) -> Self:
        """The same estimate under another name.

        Parameters
        ----------
        estimand : str
            What is estimated, as cards and plots show it.

        Returns
        -------
        Estimate
        """
        return self._changed(estimand=estimand)

    def within(self, low: float = -math.inf, high: float = math.inf) -> Self:
        """Declare the range of the quantity. Its interval, and that of a difference, stay inside.

        Parameters
        ----------
        low, high : float
            The least and the most that the quantity can be.

        Returns
        -------
        Estimate
        """
        if low > high:
            raise InputError(f"low must not exceed high; got {low!r} and {high!r}.")
        low, high = max(low, self._range[0]), min(high, self._range[1])
        return self._changed(_range=(min(low, self.value), max(high, self.value)))

    def with_interval(self, interval: Interval, method: str | None = None) -> Self:
        """The same estimate with an interval of its own.

        Parameters
        ----------
        interval : callable
            Takes the normal quantile `k`, as `bounds` does, and gives (low, high). It must pickle.
        method : str, optional
            How the interval is found.

        Returns
        -------
        Estimate
        """
        return self._changed(_interval=interval, method=method or self.method)

    def widened(
        self, *, error: float = 0, slack: float = 0, bias: float = 0, df: float = math.inf
    ) -> Self:
        """Allow for something that the units do not show.

        Parameters
        ----------
        error : float
            An independent standard error.
        slack : float
            Room for events too rare to have been seen. The standard error is at least this.
        bias : float
            The most by which the value may be too high.
        df : float, optional
            The degrees of freedom of `error`.

        Returns
        -------
        Estimate
        """
        return self._with(
            Opaque.new(error, df=df), Opaque.new(slack, "slack"), Opaque.new(bias, "bias")
        )

    def unbounded(self, why: str) -> Self:
        """The same value with no interval, so that every decision on it is INCONCLUSIVE.

        Parameters
        ----------
        why : str
            The reason. It becomes the `method`, also of whatever is computed from this.

        Returns
        -------
        Estimate
        """
        return self._with(Opaque.new(1.0, "unknown")._replace(why=why or "no reason was given"))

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
        return made.unbounded("the function is flat here") if self._terms and not slope else made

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

    def __pow__(self, power: float) -> Self:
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
            made = made.widened(slack=max(bend - made.se, 0.0))
        image = partial(intervals.image, self.bounds, function, floor)
        return made.with_interval(image)._changed(_discrete=self._discrete)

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
            # Metrics on the same rows have room of their own for what a difference may hide.
            shaped = shaped and not (paired and any(t.units.source != DRAWS for t in measured))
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
        if not (isinstance(other, Uncertain) and self._terms and other._terms):
            return product
        if doubted := [x.method for x in (self, other) if x.df <= 0 < product.df]:
            return product.unbounded(doubted[0])
        # Near zero, the product of the two errors is all the error that there is.
        slack = max(2 * self.se * other.se - product.se, 0.0)
        return product.widened(slack=slack)._changed(_parts=product._parts)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Uncertain | float) -> Self:
        if isinstance(other, Uncertain) and other._terms and not self._terms:
            return self.value / other  # type: ignore[return-value]
        ratio = self._combine(other, lambda a, b: (a / b, 1 / b, -(a / b) / b), linear=False)
        if not isinstance(other, Uncertain):
            return ratio
        if ratio._parts and other._terms:  # The divisor's interval goes through 1 / x.
            ratio = ratio._changed(_parts=(self * other**-1)._parts)
        return ratio._over(other)

    def __rtruediv__(self, other: float) -> Self:
        return (other * self**-1)._over(self)

    def _over(self, divisor: Uncertain) -> Self:
        if divisor.se and self.se and divisor.ci()[0] <= 0 <= divisor.ci()[1]:
            return self.unbounded("the divisor may be zero")
        return self

    def __neg__(self) -> Self:
        return self * -1

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        if math.isnan(self.value):
            return "n/a"
        if self.df <= 0 and not self.se:
            return f"{self.value:{spec or '.4g'}} ± ?"
        if not spec:
            return with_error(self.value, self.se)
        return f"{self.value:{spec}} ± {self.se:{spec.replace('+', '')}}"

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        name = f"{self.estimand}: " if self.estimand else ""
        if not self._terms:
            return f"<Estimate {name}{self.value:.12g} (exact)>"
        count = f" n={self.n}" if self.n else ""
        why = f": {self.method}" if self.df <= 0 else ""
        return f"<Estimate {name}{self} 95% {interval_text(*self.ci(), self.se)}{count}{why}>"
