"""Two questions about an estimate: does it agree, and is it inside a limit?"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError, require_number
from fineness_lab.estimates.digits import interval_text, rounded
from fineness_lab.estimates.intervals import Bounds, normal_quantile, t_quantile
from fineness_lab.estimates.observers import notify

if TYPE_CHECKING:
    from fineness_lab.estimates.estimate import Estimate

PASS, FAIL, INCONCLUSIVE, NOT_APPLICABLE = "PASS", "FAIL", "INCONCLUSIVE", "NOT APPLICABLE"


@dataclass(frozen=True, repr=False)
class Verdict(Plottable):
    """Whether `a - b` lies in `band`. Agreement is not equivalence: see `detectable`."""

    passed: bool
    a: Estimate
    b: Estimate
    difference: Estimate
    tol: str | float
    band: Bounds

    @property
    def residual(self) -> float:
        return self.difference.value

    @property
    def se_diff(self) -> float:
        return self.difference.se

    @property
    def z(self) -> float:
        if self.se_diff:
            return self.residual / self.se_diff
        return 0.0 if self.passed else math.copysign(math.inf, self.residual)

    @property
    def paired(self) -> bool:
        return self.difference.paired

    @property
    def measured_band(self) -> bool:
        """Whether the band came from a standard error, and not from a chosen tolerance."""
        return standard_errors(self.tol) is not None and self.se_diff > 0

    @property
    def detectable(self) -> float:
        """The smallest true difference that this comparison finds four times in five."""
        return self.difference.detectable_error(self.tol)

    def draws_needed(self, error: float, power: float = 0.8) -> int:
        return self.difference.draws_needed(error, self.tol, power)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        k = standard_errors(self.tol)
        return (
            f"<Verdict {PASS if self.passed else FAIL} "
            f"residual={rounded(self.residual, self.se_diff, '+')} z={self.z:.2f} "
            f"tol={self.tol if k is None else f'{k:g} se'} paired={self.paired} "
            f"detectable={self.detectable:.2g}>"
        )


@dataclass(frozen=True, repr=False)
class Decision(Plottable):
    """An interval held against limits: inside (PASS), beyond (FAIL) or across (INCONCLUSIVE)."""

    outcome: str
    estimate: Estimate
    low: float
    high: float
    at_least: float
    at_most: float

    @property
    def paired(self) -> bool:
        return self.estimate.paired

    @property
    def limit_text(self) -> str:
        if math.isinf(self.at_most):
            return f"at least {self.at_least:g}"
        if math.isinf(self.at_least):
            return f"at most {self.at_most:g}"
        return f"between {self.at_least:g} and {self.at_most:g}"

    @property
    def units_needed(self) -> int | None:
        """About how many units in all would settle it, if the value stayed where it is."""
        value, n = self.estimate.value, self.estimate.n
        if self.outcome != INCONCLUSIVE or not n or math.isinf(self.high - self.low):
            return None
        crossed = [x for x in (self.at_least, self.at_most) if self.low <= x <= self.high]
        if not crossed or value in crossed:
            return None
        ratio = max(((self.high if x > value else self.low) - value) / (x - value) for x in crossed)
        # When nothing varied, the interval is room for unseen events and shrinks as 1/n.
        needed = n * ratio ** (2 if self.estimate.se * n > 1.5 or value else 1)
        return max(n + 1, int(float(f"{needed * 1.05:.2g}")))

    def __bool__(self) -> bool:
        return self.outcome == PASS

    def __repr__(self) -> str:
        interval = interval_text(self.low, self.high, self.estimate.se)
        return f"<Decision {self.outcome}: {self.estimate} {interval}, wanted {self.limit_text}>"


def judge(
    estimate: Estimate,
    *,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    level: float = 0.95,
    simultaneous: float = 1,
) -> Decision:
    """The one rule behind every PASS, FAIL and INCONCLUSIVE."""
    at_least = require_number("at_least", at_least)
    at_most = require_number("at_most", at_most, low=at_least)
    low, high = estimate.ci(level, simultaneous=simultaneous)
    if high < at_least or low > at_most:
        outcome = FAIL
    elif at_least <= low and high <= at_most and math.isfinite(high - low):
        outcome = PASS
    else:
        outcome = INCONCLUSIVE
    return notify(Decision(outcome, estimate, low, high, at_least, at_most))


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


def agreement(a: Estimate, b: Estimate, tol: str | float, precision: float) -> Verdict:
    difference = a - b
    band = band_of(difference, tol)
    rounding = precision * max(abs(a.value), abs(b.value))
    passed = band[0] - rounding <= difference.value <= band[1] + rounding
    return notify(Verdict(passed, a, b, difference, tol, band))


def band_of(difference: Estimate, tol: str | float) -> Bounds:
    """The residuals that would pass."""
    k = standard_errors(tol)
    if k is None:
        return -float(tol), float(tol)
    low, high = difference.bounds(k)
    if math.isinf(high - low):
        # Lacking an interval must not make everything agree.
        return -k * difference.se, k * difference.se
    return difference.value - high, difference.value - low


def _power_quantile(power: float) -> float:
    return normal_quantile(2 * require_number("power", power, 0.51, 0.9999) - 1)


def detectable_error(estimate: Estimate, tol: str | float, power: float) -> float:
    low, high = band_of(estimate, tol)
    margin = t_quantile(_power_quantile(power), estimate.df) * estimate.se if estimate.se else 0.0
    return max(-low, high) + margin


def draws_needed(estimate: Estimate, error: float, tol: str | float, power: float) -> int:
    if not estimate.n:
        raise InputError("This estimate does not know its number of draws. Give it n=.")
    k = standard_errors(tol)
    room = require_number("error", error, 0) - (float(tol) if k is None else 0.0)
    if room <= 0:
        raise InputError(f"No number of draws detects an error of {error} with tol={tol!r}.")
    deviation, z = estimate.se * math.sqrt(estimate.n), (k or 0.0) + _power_quantile(power)
    # The second term allows for the t quantile at the new size (Guenther 1981).
    return max(2, math.ceil((z * deviation / room) ** 2 + (k or 0.0) ** 2 / 2))


def precision_of(value: Any) -> float:
    """How far rounding may have moved a reference, relative to its size."""
    narrow = isinstance(value, np.float32 | np.float16)
    return float(np.finfo(type(value)).eps) if narrow else 8 * math.ulp(1.0)
