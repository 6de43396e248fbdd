"""Two questions about an estimate: does it agree, and is it inside a limit?"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Generic, TypeVar

import numpy as np

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError, require_number
from fineness_lab.estimates import intervals
from fineness_lab.estimates.arithmetic import Arithmetic
from fineness_lab.estimates.digits import interval_text, rounded
from fineness_lab.estimates.intervals import Bounds, normal_quantile, t_quantile
from fineness_lab.estimates.observers import notify
from fineness_lab.estimates.terms import SAME_DRAWS, Influence, fixed_error
from fineness_lab.estimates.uncertain import Uncertain

PASS, FAIL, INCONCLUSIVE, NOT_APPLICABLE = "PASS", "FAIL", "INCONCLUSIVE", "NOT APPLICABLE"
_DRAW_BY_DRAW = "paired draw by draw"
_EPS = 8 * math.ulp(1.0)
# Always Estimate, which cannot be named here: it makes verdicts, so it imports this module.
E = TypeVar("E", bound=Arithmetic)


@dataclass(frozen=True, repr=False)
class Verdict(Plottable, Generic[E]):
    """Whether two estimates agree. It is true if they do, and comes from `agrees_with`.

    Agreement is not equivalence: `detectable` says how large a difference could have gone unseen.

    Attributes
    ----------
    passed : bool
        Whether the difference lies in the band, and its error can be trusted.
    a, b, difference : Estimate
        The two sides, and `a - b`.
    tol : str or float
        The band that was asked for.
    band : tuple of float
        The differences that would pass.
    k : float or None
        The band's normal quantile, after any allowance for many points or many looks. An absolute
        tolerance has None.

    Examples
    --------
    >>> verdict = fl.Estimate(1.03, 0.01).agrees_with(1.0)
    >>> verdict.outcome, round(verdict.z, 1)
    ('FAIL', 3.0)
    """

    passed: bool
    a: E
    b: E
    difference: E
    tol: str | float
    band: Bounds
    k: float | None

    @property
    def outcome(self) -> str:
        """PASS or FAIL; or INCONCLUSIVE, where the difference has no interval."""
        return PASS if self.passed else INCONCLUSIVE if _in_doubt(self.difference, self.k) else FAIL

    @property
    def residual(self) -> float:
        """The value of `a - b`."""
        return self.difference.value

    @property
    def se_diff(self) -> float:
        """The standard error of `a - b`."""
        return self.difference.se

    @property
    def z(self) -> float:
        """The residual in standard errors."""
        if self.se_diff:
            return self.residual / self.se_diff
        if self.outcome == INCONCLUSIVE:
            return math.nan
        return 0.0 if self.passed else math.copysign(math.inf, self.residual)

    @property
    def paired(self) -> bool:
        """Whether the two sides shared their units."""
        return self.difference.paired

    @property
    def measured_band(self) -> bool:
        """Whether the band came from a standard error, and not from a chosen tolerance."""
        return self.k is not None and self.se_diff > 0

    @property
    def detectable(self) -> float:
        """The smallest true difference that this comparison finds four times in five."""
        return detectable_error(self.difference, self._tol, 0.8) + self._undrawn

    @property
    def _undrawn(self) -> float:
        """What equal draws can hide: an event as large as any seen, missed one time in five."""
        if self.difference.method != _DRAW_BY_DRAW:
            return 0.0
        terms = (t for x in (self.a, self.b) for t in x._terms if isinstance(t, Influence))
        seen = (abs(t.scale) * float(np.ptp(t.values)) for t in terms)
        sizes = (size / (self.difference.n or 1) for size in _sample_sizes(self.difference))
        return math.log(5) * (max(seen if self.a.df and self.b.df else (*seen, *sizes)) or math.inf)

    @property
    def _tol(self) -> str | float:
        return self.tol if self.k is None else f"{self.k:.12f}se"

    def draws_needed(self, error: float, power: float = 0.8) -> int:
        """About how many draws in all it takes to find a difference.

        Parameters
        ----------
        error : float
            The size of the difference.
        power : float, default 0.8
            How often it must be found.

        Returns
        -------
        int
        """
        return draws_needed(self.difference, error, self._tol, power)

    def _rounded(self, value: float, sign: str = "") -> str:
        """To the digits of the error, or of an absolute tolerance that is finer."""
        tolerance = self.band[1] if self.k is None else math.inf
        return rounded(value, min(self.se_diff, tolerance), sign)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        k = standard_errors(self.tol)
        return (
            f"<Verdict {self.outcome} "
            f"residual={self._rounded(self.residual, '+')} z={self.z:.2f} "
            f"tol={self.tol if k is None else f'{k:g} se'} paired={self.paired} "
            f"detectable={self.detectable:.2g}>"
        )


@dataclass(frozen=True, repr=False)
class Decision(Plottable, Generic[E]):
    """An interval held against limits. It is true if it passes, and comes from `judge`.

    Attributes
    ----------
    outcome : str
        PASS if the interval lies inside the limits, FAIL if beyond one, and else INCONCLUSIVE.
    estimate : Estimate
        What was judged.
    low, high : float
        The interval.
    at_least, at_most : float
        The limits. One that was not set is infinite.
    fixed_se : float
        The part of the standard error that more units would not shrink, such as a reference's.

    Examples
    --------
    >>> decision = fl.judge(fl.Estimate(0.8, 0.2, n=100), at_most=1)
    >>> decision.outcome, decision.units_needed
    ('INCONCLUSIVE', 410)
    """

    outcome: str
    estimate: E
    low: float
    high: float
    at_least: float
    at_most: float
    fixed_se: float = 0.0

    @property
    def paired(self) -> bool:
        """Whether the estimate is a difference of two that shared their units."""
        return self.estimate.paired

    @property
    def limit_text(self) -> str:
        """The limits in words."""
        if math.isinf(self.at_most):
            return f"at least {self.at_least:g}"
        if math.isinf(self.at_least):
            return f"at most {self.at_most:g}"
        return f"between {self.at_least:g} and {self.at_most:g}"

    @property
    def _too_wide_by(self) -> float | None:
        """The factor by which the interval must shrink, if the value stays where it is."""
        value = self.estimate.value
        crossed = [x for x in (self.at_least, self.at_most) if self.low <= x <= self.high]
        if self.outcome != INCONCLUSIVE or math.isinf(self.high - self.low) or value in crossed:
            return None
        ends = (((self.high if x > value else self.low) - value) / (x - value) for x in crossed)
        return max(ends, default=None)

    @property
    def out_of_reach(self) -> bool:
        """Whether `fixed_se` alone keeps this open, however many units are added."""
        ratio, se = self._too_wide_by, self.estimate.se
        return bool(ratio and self.estimate.n and ratio * self.fixed_se >= se > 0)

    @property
    def units_needed(self) -> int | None:
        """About how many units in all would settle it. None if it is settled, or none would."""
        ratio, n, se = self._too_wide_by, self.estimate.n, self.estimate.se
        if ratio is None or not n or self.out_of_reach:
            return None
        fixed = (self.fixed_se / se) ** 2 if se else 0.0
        needed = n * (1 - fixed) / (ratio**-2 - fixed)
        if not (se * n > 1.5 or self.estimate.value):
            needed = n * ratio  # Nothing varied, and room for unseen events shrinks as 1/n.
        return max(n + 1, int(float(f"{needed * 1.05:.2g}")))

    def __bool__(self) -> bool:
        return self.outcome == PASS

    def __repr__(self) -> str:
        interval = interval_text(self.low, self.high, self.estimate.se)
        note = "; more units of it alone would not settle it" * self.out_of_reach
        return (
            f"<Decision {self.outcome}: {self.estimate} {interval}, wanted {self.limit_text}{note}>"
        )


def judge(
    estimate: E,
    *,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    level: float = 0.95,
    simultaneous: float = 1,
    anytime: bool = False,
) -> Decision[E]:
    """Hold an estimate's interval against limits: the one rule behind every gate in the lab.

    Parameters
    ----------
    estimate : Estimate
        What to judge.
    at_least, at_most : float, optional
        The limits.
    level : float, default 0.95
        The level of the two-sided interval.
    simultaneous : float, default 1
        The number of decisions that must hold together at this level.
    anytime : bool, default False
        Stay valid however often you judge a growing sample. `run_until` does the looking for you.

    Returns
    -------
    Decision
        PASS if the interval lies inside the limits, and FAIL if it lies beyond one. Otherwise, and
        always where there is no interval, INCONCLUSIVE.

    Examples
    --------
    >>> fl.judge(fl.Estimate(0.80, 0.02), at_least=0.75)
    <Decision PASS: 0.800 ± 0.020 [0.761, 0.839], wanted at least 0.75>
    """
    if not isinstance(estimate, Uncertain):
        raise InputError(f"judge takes one Estimate; got {type(estimate).__name__}.")
    return notify(decide(estimate, at_least, at_most, level, simultaneous, anytime))


def decide(
    estimate: E,
    at_least: float,
    at_most: float,
    level: float,
    simultaneous: float = 1,
    anytime: bool = False,
) -> Decision[E]:
    at_least = require_number("at_least", at_least)
    at_most = require_number("at_most", at_most, low=at_least)
    low, high = estimate.ci(level, simultaneous=simultaneous, anytime=anytime)
    if high < at_least or low > at_most:
        outcome = FAIL
    elif at_least <= low and high <= at_most and math.isfinite(high - low):
        outcome = PASS
    else:
        outcome = INCONCLUSIVE
    return Decision(outcome, estimate, low, high, at_least, at_most, fixed_error(estimate._terms))


def overall(outcomes: Iterable[str]) -> str:
    seen = set(outcomes)
    return FAIL if FAIL in seen else INCONCLUSIVE if INCONCLUSIVE in seen else PASS


def standard_errors(tol: str | float) -> float | None:
    """The k of a band written "k se", or None for an absolute tolerance."""
    if isinstance(tol, str):
        if match := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*se\s*", tol, re.IGNORECASE):
            return float(match[1])
    elif isinstance(tol, Real) and not isinstance(tol, bool) and 0 <= tol < math.inf:
        return None
    raise InputError(f'tol must be a band such as "2se" or a number of 0 or more; got {tol!r}.')


def agreement(
    a: E, b: E, tol: str | float, precision: float, simultaneous: float = 1, anytime: bool = False
) -> Verdict[E]:
    difference, k = a - b, standard_errors(tol)
    sizes = (_EPS * size for size in _sample_sizes(difference))
    rounding = max([precision * abs(a.value), precision * abs(b.value), *sizes])
    # A number that the draws of a difference never reach may be the mean of a rare event.
    if (a.df and b.df) or abs(difference.value) <= rounding:
        difference = _draw_by_draw(difference)
    if k is not None:
        k = intervals.shared_quantile(k, simultaneous)
        if anytime and difference.se:
            k = intervals.anytime_quantile(k, difference.n)
    band = (-float(tol), float(tol)) if k is None else band_of(difference, k)
    inside = band[0] - rounding <= difference.value <= band[1] + rounding
    return Verdict(inside and not _in_doubt(difference, k), a, b, difference, tol, band, k)


def _sample_sizes(estimate: Uncertain) -> list[float]:
    terms = (term for term in estimate._terms if isinstance(term, Influence))
    return [abs(size) for term in terms for size in term.samples.values()]


def _draw_by_draw(difference: E) -> E:
    """Whether two sides give the same draws is an exact question, whatever their means are."""
    measured = [term.times(1.0) for term in difference._terms if isinstance(term, Influence)]
    others = (t for t in difference._terms if not isinstance(t, Influence) and not t.why)
    if {term.doubt for term in measured} != {SAME_DRAWS} or any(others):
        return difference
    for term in measured:
        term.doubt = ""
    exact = difference._of(difference.value, measured, difference.n, "", _DRAW_BY_DRAW)
    return exact._changed(paired=True)


def _in_doubt(difference: Uncertain, k: float | None) -> bool:
    """Where no spread was seen, an absolute tolerance can still be held against the value."""
    if k is None:
        return difference.df <= 0 and difference.se > 0
    return difference.df <= 0 or any(map(math.isinf, difference.bounds(k)))


def band_of(difference: Uncertain, k: float) -> Bounds:
    """The residuals that would pass a band of k standard errors."""
    low, high = difference.bounds(k)
    if math.isinf(high - low):
        # Lacking an interval must not make everything agree.
        return -k * difference.se, k * difference.se
    return difference.value - high, difference.value - low


def _power_quantile(power: float) -> float:
    return normal_quantile(2 * require_number("power", power, 0.51, 0.9999) - 1)


def detectable_error(estimate: Uncertain, tol: str | float, power: float) -> float:
    if _in_doubt(estimate, k := standard_errors(tol)):
        return math.inf
    margin = t_quantile(_power_quantile(power), estimate.df) * estimate.se if estimate.se else 0.0
    return margin + (float(tol) if k is None else max(map(abs, band_of(estimate, k))))


def draws_needed(estimate: Uncertain, error: float, tol: str | float, power: float) -> int:
    if not estimate.n:
        raise InputError("This estimate does not know its number of draws. Give it n=.")
    k, fixed = standard_errors(tol), fixed_error(estimate._terms)
    room = require_number("error", error, 0) - (float(tol) if k is None else 0.0)
    se = room / ((k or 0.0) + _power_quantile(power))
    if se <= fixed:
        cause = ": the reference's own error is too wide" * (room > 0)
        raise InputError(f"No number of draws detects an error of {error} with tol={tol!r}{cause}.")
    count = estimate.n * (estimate.se**2 - fixed**2) / (se**2 - fixed**2)
    # The second term allows for the t quantile at the new size (Guenther 1981).
    return max(2, math.ceil(count + (k or 0.0) ** 2 / 2))


def precision_of(value: object) -> float:
    """How far rounding may have moved a reference, relative to its size."""
    if isinstance(value, np.float32 | np.float16):
        return float(np.finfo(type(value)).eps)
    return _EPS
