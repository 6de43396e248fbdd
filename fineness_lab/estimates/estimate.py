"""A number with a measured error bar."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError, MissingErrorBar, require_integer
from fineness_lab.estimates import draws as raw
from fineness_lab.estimates import intervals, verdicts
from fineness_lab.estimates.digits import interval_text, with_error
from fineness_lab.estimates.halves import NoErrorBar, Statistic, contributions
from fineness_lab.estimates.intervals import Bounds, Interval
from fineness_lab.estimates.terms import Influence, Opaque, Term, added, pooled_df, scaled, sizes_of
from fineness_lab.estimates.units import Array, Units

if TYPE_CHECKING:
    from fineness_lab.estimates.verdicts import Decision, Verdict


class Estimate(Plottable):
    """A value and its standard error. Arithmetic keeps the correlation between estimates.

    A supplied `se` is kept as it is. `samples` then give only the correlation with other
    estimates, and only if their mean is the value. Say `se=0` for an exact number.
    """

    __array_ufunc__ = None  # so that `np.float64(2) * e` comes to __rmul__

    value: float
    se: float
    df: float
    n: int | None
    estimand: str
    method: str
    paired: bool
    _terms: tuple[Term, ...]
    _interval: Interval | None
    _mean: float | None

    def __init__(
        self,
        value: float,
        se: float | None = None,
        n: int | None = None,
        estimand: str = "",
        method: str = "",
        samples: Any = None,
    ) -> None:
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"An Estimate's value must be a finite number; got {value!r}.")
        if not isinstance(se, Real) or not 0 <= float(se) < math.inf:
            raise MissingErrorBar(
                f"An Estimate needs a finite standard error of 0 or more; got se={se!r}. "
                "Use Estimate.from_samples(draws) to measure it, or se=0 for an exact value."
            )
        value, se = float(value), float(se)
        n = None if n is None else require_integer("n", n, 1)
        term: Term | None = None
        mean = None
        if samples is not None:
            values = raw.as_draws(samples)
            n = n or len(values)
            centre, deviations = raw.centred(values)
            influence = raw.influence_of(samples, values, deviations, None, False)
            # Wide enough for a mean that was taken in single precision.
            if influence.se and abs(centre - value) <= 1e-3 * influence.se + 1e-12 * abs(value):
                term, mean = influence.with_se(se, len(values) - 1), centre
        term = term or Opaque.new(se, df=n - 1 if n and n > 1 else math.inf)
        method = method or ("supplied standard error" if se else "exact")
        self._fill(value, [term] if se else [], n, estimand, method)
        self.__dict__.update(se=se, _mean=mean if se else None)

    def _fill(
        self, value: float, terms: Iterable[Term], n: int | None, estimand: str, method: str
    ) -> None:
        terms = tuple(terms)
        errors = [(term.se, term.df) for term in terms if isinstance(term, Influence)]
        errors += [(p.size, p.df) for p in terms if isinstance(p, Opaque) and p.kind == "error"]
        se, slack = math.hypot(*(size for size, _ in errors)), math.hypot(*sizes_of(terms, "slack"))
        se = se if se > 1e-9 * slack else slack
        df = 0.0 if sizes_of(terms, "unknown") else pooled_df(errors)
        self.__dict__.update(value=value, se=se, df=df, n=n, estimand=estimand, method=method)
        self.__dict__.update(paired=False, _terms=terms, _interval=None, _mean=None)

    @classmethod
    def _of(
        cls, value: float, terms: Iterable[Term], n: int | None, estimand: str, method: str
    ) -> Estimate:
        estimate = object.__new__(cls)
        estimate._fill(float(value), terms, n, estimand, method)
        return estimate

    def _changed(self, **fields: Any) -> Estimate:
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__ | fields)
        return copy

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"An Estimate is frozen; {name!r} cannot be set.")

    @classmethod
    def from_samples(
        cls, draws: Any, groups: Any = None, serial: bool | None = None, estimand: str = ""
    ) -> Estimate:
        """The mean of the draws. Groups are clusters; `serial=None` tests for autocorrelation."""
        if serial not in (None, True, False):
            raise InputError(f"serial must be True, False or None; got {serial!r}.")
        values = raw.as_draws(draws)
        mean, deviations = raw.centred(values)
        term = raw.influence_of(draws, values, deviations, groups, serial)
        estimate = cls._of(mean, [term], len(values), estimand, f"mean; {term.method}")
        if raw.is_binary(values):
            estimate = estimate.as_rate(term.units.effective_n)
        elif raw.is_constant(values):
            estimate = estimate.unbounded("every draw is the same, so no spread was measured")
        return estimate._changed(_mean=mean if term.scale == 1 / len(values) else None)

    @classmethod
    def from_influence(
        cls,
        value: float,
        influence: Array,
        units: Units,
        estimand: str = "",
        max_df: float = math.inf,
    ) -> Estimate:
        """A statistic whose error is the sum of `influence`: a value a unit, a row a repeat."""
        term = Influence(influence, units, max_df=max_df)
        return cls._of(value, [term], units.n, estimand, term.method)

    @classmethod
    def mean_over(cls, values: Array, units: Units, estimand: str = "") -> Estimate:
        """The mean of a value a unit, or of a row of them for each repeat."""
        means = values.mean(axis=-1, keepdims=True)
        term = Influence(values - means, units, 1 / units.n)
        return cls._of(float(means.mean()), [term], units.n, estimand, term.method)

    @classmethod
    def statistic_over(
        cls, statistics: Statistic | Sequence[Statistic], units: Units, estimand: str = ""
    ) -> Estimate:
        """Any function of row positions, or the mean of one such function for each repeat."""
        repeats = [statistics] if callable(statistics) else statistics
        values = [float(statistic(np.arange(units.n))) for statistic in repeats]
        value, units = float(np.mean(values)), units.in_blocks
        if not math.isfinite(value):
            return cls.undefined("the statistic has no finite value", estimand)
        folds = [None] * len(values) if units.folds is None else units.folds
        try:
            rows = [
                contributions(statistic, own, units, fold)
                for statistic, own, fold in zip(repeats, values, folds, strict=True)
            ]
        except NoErrorBar as why:
            return cls._of(value, [], units.n, estimand, "").unbounded(str(why))
        return cls.from_influence(value, np.array(rows), units, estimand)

    @classmethod
    def undefined(cls, why: str, estimand: str = "") -> Estimate:
        """A statistic that has no value here, such as the mean of no trades."""
        return cls._of(math.nan, [], 0, estimand, "").unbounded(why)._changed(se=math.nan)

    def as_rate(self, units: float, limit: float | None = None) -> Estimate:
        """This value as a share of `units` independent units, with an exact interval.

        Dependence lowers the count that the interval rests on (Korn and Graubard 1998). That
        count never exceeds `limit`, by default n.
        """
        rate, terms = min(max(self.value, 0.0), 1.0), self._terms
        measured = math.hypot(*(term.se for term in terms if isinstance(term, Influence)))
        count, slack = units, 1 / units
        if measured and 0 < rate < 1:
            count = min(limit or self.n or units, rate * (1 - rate) / measured**2 + 1)
            # Only a rate that is close to 0 or 1 leaves the design effect unknown.
            slack = max(slack - min(rate, 1 - rate), 0.0 if limit else 1 / count)
            plain, ours = (intervals.t_quantile(2.0, df) for df in (max(count - 1, 1), self.df))
            count *= min(1.0, (plain / ours) ** 2)
        method = f"{self.method}; exact binomial interval"
        estimate = self._of(
            rate, [*terms, Opaque.new(slack, "slack")], self.n, self.estimand, method
        )
        return estimate.with_interval(partial(intervals.rate_bounds, rate, count))

    def with_interval(self, interval: Interval, method: str | None = None) -> Estimate:
        """The same estimate with its own interval: a picklable function of the normal quantile."""
        return self._changed(_interval=interval, method=method or self.method)

    def widened(self, *, error: float = 0, slack: float = 0, bias: float = 0) -> Estimate:
        """Add an independent error, room for unseen events, or a bound on an upward bias."""
        extra = [Opaque.new(error), Opaque.new(slack, "slack"), Opaque.new(bias, "bias")]
        terms = [*self._terms, *(term for term in extra if term.size)]
        return self._of(self.value, terms, self.n, self.estimand, self.method)

    def unbounded(self, why: str) -> Estimate:
        """The same value with no interval, so that every decision on it is INCONCLUSIVE."""
        terms = [*self._terms, Opaque.new(1.0, "unknown")]
        return self._of(self.value, terms, self.n, self.estimand, why)

    def twin(self) -> Estimate:
        """As if from another model that gave the same answers: what was unseen does not cancel."""
        terms = (
            Opaque.new(*term[1:]) if isinstance(term, Opaque) else term for term in self._terms
        )
        return self._changed(_terms=tuple(terms))

    def named(self, estimand: str) -> Estimate:
        return self._changed(estimand=estimand)

    @property
    def samples(self) -> Array | None:
        """The draws behind a mean, to within rounding."""
        term = self._terms[0] if self._terms else None
        if self._mean is None or not isinstance(term, Influence):
            return None
        return term.values + self._mean

    def first(self, n: int) -> Estimate:
        """A mean from its first `n` draws. A supplied standard error grows as their root."""
        from fineness_lab.estimates import running

        return running.first(self, n)

    def unpaired(self) -> Estimate:
        """The same value and error, taken as independent of every other estimate."""
        from fineness_lab.estimates import running

        return running.unpaired(self)

    def ci(self, level: float = 0.95, *, simultaneous: float = 1) -> Bounds:
        """(low, high). With `simultaneous=m`, m such intervals hold together at this level."""
        return self.bounds(intervals.normal_quantile(level, simultaneous))

    def bounds(self, k: float) -> Bounds:
        """The interval that matches ±k standard errors of a normal estimate."""
        if self._interval is not None:
            return self._interval(k)
        if self.df <= 0:
            return intervals.UNBOUNDED
        se = max(self.se, math.hypot(*sizes_of(self._terms, "slack")))
        skew = sum(
            term.skew * (term.se / se) ** 3
            for term in self._terms
            if isinstance(term, Influence) and term.se
        )
        below, above = intervals.skewed_reach(intervals.t_quantile(k, self.df), skew)
        biases = sizes_of(self._terms, "bias")
        return (
            self.value - below * se - sum(bias for bias in biases if bias > 0),
            self.value + above * se - sum(bias for bias in biases if bias < 0),
        )

    def agrees_with(self, other: Estimate | float, tol: str | float = "2se") -> Verdict:
        """Is the difference within `tol`: a band such as "2se", or an absolute tolerance?"""
        return verdicts.agreement(self, as_estimate(other), tol, verdicts.precision_of(other))

    def equivalent_to(
        self, other: Estimate | float, margin: float, level: float = 0.95
    ) -> Decision:
        """Is the whole interval of the difference within ±margin?"""
        if not isinstance(margin, Real) or not 0 < float(margin) < math.inf:
            raise InputError(f"margin must be a positive number; got {margin!r}.")
        difference = (self - as_estimate(other)).named("difference")
        return verdicts.judge(difference, at_least=-margin, at_most=margin, level=level)

    def detectable_error(self, tol: str | float = "2se", power: float = 0.8) -> float:
        """The smallest true error that a band of `tol` around this estimate finds with `power`."""
        return verdicts.detectable_error(self, tol, power)

    def draws_needed(self, error: float, tol: str | float = "2se", power: float = 0.8) -> int:
        """About how many units in all it takes to detect `error`."""
        return verdicts.draws_needed(self, error, tol, power)

    def apply(self, value: float, slope: float, estimand: str = "") -> Estimate:
        """A smooth function of this estimate by the delta method, given its value and slope."""
        return self._of(value, scaled(self._terms, slope), self.n, estimand, self.method)

    def log(self) -> Estimate:
        return self.apply(math.log(self.value), 1 / self.value)

    def exp(self) -> Estimate:
        """e to this power. The interval is the image of this one, so it stays positive."""
        value = math.exp(self.value)
        return self.apply(value, value).with_interval(partial(intervals.exponentiated, self.bounds))

    def _combine(self, other: Any, rule: Callable[[float, float], tuple[float, ...]]) -> Any:
        if not isinstance(other, Estimate | Real):
            return NotImplemented
        a, b = self, as_estimate(other)
        value, slope_a, slope_b = rule(a.value, b.value)
        terms, paired = added(scaled(a._terms, slope_a), scaled(b._terms, slope_b))
        if a._terms and b._terms:
            methods = dict.fromkeys(p.method for p in terms if isinstance(p, Influence))
            method = "; ".join(["paired" if paired else "unpaired", *methods])
            n = min((n for n in (a.n, b.n) if n), default=None)
            return self._of(value, terms, n, "", method)._changed(paired=paired)
        varying, slope = (a, slope_a) if a._terms else (b, slope_b)
        result = self._of(value, terms, varying.n, "", varying.method)
        if varying._interval is not None and slope and not (rule is _over and varying is b):
            offset = value - slope * varying.value
            result = result.with_interval(
                partial(intervals.mapped, varying._interval, slope, offset)
            )
        return result._changed(paired=varying.paired)

    def __add__(self, other: Estimate | float) -> Estimate:
        return self._combine(other, lambda a, b: (a + b, 1, 1))

    def __sub__(self, other: Estimate | float) -> Estimate:
        return self._combine(other, lambda a, b: (a - b, 1, -1))

    def __rsub__(self, other: float) -> Estimate:
        return self._combine(other, lambda a, b: (b - a, -1, 1))

    def __mul__(self, other: Estimate | float) -> Estimate:
        return self._combine(other, lambda a, b: (a * b, b, a))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Estimate | float) -> Estimate:
        ratio = self._combine(other, _over)
        if isinstance(other, Estimate) and other.se and ratio.se:
            low, high = other.ci()
            if low <= 0 <= high:
                return ratio.unbounded("the divisor may be zero")
        return ratio

    def __rtruediv__(self, other: float) -> Estimate:
        return as_estimate(other) / self

    def __neg__(self) -> Estimate:
        return self * -1

    def __pow__(self, power: float) -> Estimate:
        return self.apply(math.pow(self.value, power), power * math.pow(self.value, power - 1))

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
        return f"<Estimate {name}{self} 95% {interval_text(*self.ci(), self.se)}{count}>"


def as_estimate(value: Any) -> Estimate:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return value if isinstance(value, Estimate) else Estimate(value, 0.0)


def _over(a: float, b: float) -> tuple[float, float, float]:
    return a / b, 1 / b, -(a / b) / b
