"""Hold an estimator's claimed standard error against the spread of its values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fineness_lab.certification.calling import caller
from fineness_lab.displayable import Displayable
from fineness_lab.engine.seeds import checked_seed
from fineness_lab.errors import InputError, require_integer, require_number
from fineness_lab.estimates import Decision, Estimate, Units, judge
from fineness_lab.estimates.intervals import exponentiated
from fineness_lab.estimates.observers import notify, observed_by
from fineness_lab.estimates.units import Array
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, PASS

_LOOKS = (200, 400, 800, 1600, 3200)
_ESTIMAND = "spread seen over error claimed"


@dataclass(frozen=True, repr=False)
class ErrorBarAudit(Displayable):
    """An error bar held against the spread over seeds. Truthy if it is shown to be honest.

    Attributes
    ----------
    decision : Decision
        Whether `ratio` is within the tolerance of 1.
    claimed : float
        The root mean square of the standard errors that the estimator gave.
    seen : float
        The standard deviation of its values.
    seeds : int
        How many times it ran.
    """

    decision: Decision
    claimed: float
    seen: float
    seeds: int

    @property
    def ratio(self) -> Estimate:
        """`seen` over `claimed`. Above 1, the error bar is too small."""
        return self.decision.estimate

    @property
    def outcome(self) -> str:
        """PASS, FAIL or INCONCLUSIVE."""
        return self.decision.outcome

    @property
    def word(self) -> str:
        """HONEST, DISHONEST or INCONCLUSIVE."""
        return {PASS: "HONEST", FAIL: "DISHONEST"}.get(self.outcome, INCONCLUSIVE)

    @property
    def sentence(self) -> str:
        """What was found, in words."""
        facts = (
            f"It claims a standard error of {self.claimed:.3g}, and its values spread by "
            f"{self.seen:.3g} over {self.seeds:,} seeds"
        )
        ratio = self.ratio.value
        if self.outcome == PASS or (self.outcome == FAIL and not self.claimed):
            return f"{facts}."
        if self.outcome == FAIL:
            size = f"{max(ratio, 1 / ratio):,.1f} times too {'small' if ratio > 1 else 'large'}"
            return f"{facts}: the error bar is {size}."
        if not self.seen:
            return f"{facts}. Make it draw from its `rng`, and not from a seed of its own."
        return f"{facts}. More seeds would tell whether that is close enough."

    def __bool__(self) -> bool:
        return bool(self.decision)

    def __repr__(self) -> str:
        return f"{self.word}: {self.sentence}"


def audit_error_bar(
    estimator: Callable[..., Estimate],
    seeds: int | None = None,
    seed: int | np.random.Generator = 0,
    tolerance: float = 1.25,
) -> ErrorBarAudit:
    """Test whether an estimator's standard error matches the spread of its values over seeds.

    Parameters
    ----------
    estimator : callable
        It may take an `rng`, and returns an `Estimate`.
    seeds : int, optional
        How many times to run it. By default they double from 200 until the answer is clear, up to
        3,200, and the interval allows for those five looks.
    seed : int or numpy.random.Generator, default 0
        Chooses the seeds. Inside a check, pass its `rng`.
    tolerance : float, default 1.25
        The factor by which the error bar may be too small or too large.

    Returns
    -------
    ErrorBarAudit
        A check may return it as its verdict.

    Examples
    --------
    >>> fl.audit_error_bar(lambda rng: fl.Estimate(rng.normal(), se=0.5)).word
    'DISHONEST'
    """
    looks = _LOOKS if seeds is None else (require_integer("seeds", seeds, 10),)
    tolerance = require_number("tolerance", tolerance, 1.01, 100)
    if not callable(estimator):
        raise InputError(f"The audit needs a function of an rng; got a {type(estimator).__name__}.")
    if not isinstance(seed, np.random.Generator):
        seed = np.random.default_rng(checked_seed(seed))
    own_seeds, call = seed.choice(2**31, looks[-1], replace=False).tolist(), caller(estimator)
    decide = partial(judge, at_least=1 / tolerance, at_most=tolerance, simultaneous=len(looks))
    runs: list[tuple[float, float]] = []
    with observed_by(None):
        for count in looks:
            runs += [_value_and_error(call(each)) for each in own_seeds[len(runs) : count]]
            ratio, claimed, seen = _ratio(*np.array(runs).T)
            if (decision := decide(ratio)).outcome != INCONCLUSIVE or not seen:
                break
    return notify(ErrorBarAudit(decision, claimed, seen, len(runs)))


def _value_and_error(estimate: Any) -> tuple[float, float]:
    if not isinstance(estimate, Estimate) or math.isnan(estimate.value):
        raise InputError(f"The estimator must give an Estimate with a value; got {estimate!r:.80}.")
    return estimate.value, estimate.se


def _ratio(values: Array, errors: Array) -> tuple[Estimate, float, float]:
    n, claimed = len(values), math.hypot(*errors) / math.sqrt(len(errors))
    deviations = values - values.mean()
    # A spread at the level of rounding is none.
    varies = np.ptp(values) > 8 * np.spacing(np.abs(values).max())
    seen = math.hypot(*deviations) / math.sqrt(n - 1) if varies else 0.0
    if not claimed:
        # A claim to be exact is true, or wrong by more than any factor.
        return Estimate(np.finfo(float).max if seen else 1.0, 0, n, _ESTIMAND), claimed, seen
    if not seen:
        return Estimate.undefined("the values do not vary", _ESTIMAND), claimed, seen
    # The logarithm of the ratio is closer to normal, and each seed's share in it is known.
    shares = (deviations / seen) ** 2 * n / (n - 1) - (errors / claimed) ** 2
    logarithm = Estimate.from_influence(
        math.log(seen / claimed), shares / (2 * n), Units(n, object())
    )
    ratio = logarithm.apply(seen / claimed, seen / claimed, _ESTIMAND)
    return ratio.with_interval(partial(exponentiated, logarithm.bounds)), claimed, seen
