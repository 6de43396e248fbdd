"""Draw until the answer is clear."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fineness_lab import progress
from fineness_lab.errors import InputError, require_integer, require_number
from fineness_lab.estimates import draws as raw
from fineness_lab.estimates.curves import Estimates
from fineness_lab.estimates.estimate import Estimate
from fineness_lab.estimates.joint import effective_tests
from fineness_lab.estimates.observers import notify
from fineness_lab.estimates.units import Array, date_levels
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, PASS, Decision, decide

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_FIRST_BATCH = 1000
# Each batch adds this share of the draws so far, so all the looks cost five times the last one.
_GROWTH = 0.25


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Stopped(Decision[Estimate]):
    """The Decision at which `run_until` stopped. `low` and `high` are its anytime interval.

    Attributes
    ----------
    n : int
        The number of draws.
    half_width : float or None
        The precision that was asked for.
    curve : Estimates or None
        For draws of a curve, all its points. `estimate` is then the point that decided.
    looks : numpy.ndarray
        A row for each batch: the draws so far, the value, and the ends of the interval.
    """

    n: int
    half_width: float | None
    curve: Estimates | None
    looks: Array

    @property
    def limit_text(self) -> str:
        """What was asked for, in words."""
        if math.isinf(self.at_least) and math.isinf(self.at_most):
            return f"a half-width of {self.half_width:g}"
        return super().limit_text

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, after {self.n:,} draws>"


def run_until(
    draw: Callable[[np.random.Generator, int], ArrayLike],
    *,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    half_width: float | None = None,
    max_draws: int = 10**7,
    seed: int | np.random.Generator = 0,
    level: float = 0.95,
    at: ArrayLike | None = None,
    serial: bool | None = None,
) -> Stopped:
    """Draw in batches until a limit on the mean is settled, or a precision is reached.

    The interval is valid at every look, so stopping when it suits does not raise the error rate.

    Parameters
    ----------
    draw : callable
        `draw(rng, n)` gives `n` new draws. For a curve it gives `n` rows, with a column a point.
    at_least, at_most : float, optional
        Limits on the mean, as for `judge`. On a curve they hold at every point.
    half_width : float, optional
        Stop once the interval reaches no further than this from the value, at every point.
    max_draws : int, default 10,000,000
        Stop here at the latest. The draws are kept in memory.
    seed : int or numpy.random.Generator, default 0
        The source of `rng`. In a check, pass the check's own `rng`.
    level : float, default 0.95
        How often the interval holds the truth at all the looks together.
    at : array-like, optional
        Where the points of a curve lie. By default a frame's column names.
    serial : bool, optional
        As for `Estimate.from_samples`. A chain must go on where its last batch ended.

    Returns
    -------
    Decision
        With `estimate`, `outcome`, `n`, and `curve` for a curve. The outcome is that of the limits
        or, with none, PASS once the precision is reached. What stays open is INCONCLUSIVE.

    Examples
    --------
    >>> run = fl.run_until(lambda rng, n: rng.normal(0.9, 1, n), at_most=1)
    >>> run.outcome, run.n < 10_000
    ('PASS', True)
    """
    at_least = require_number("at_least", at_least)
    at_most = require_number("at_most", at_most, low=at_least)
    limited = math.isfinite(at_least) or math.isfinite(at_most)
    if not callable(draw) or not (limited or half_width is not None):
        raise InputError("Give a function draw(rng, n), and at_least, at_most or half_width.")
    wanted = 0.0 if half_width is None else require_number("half_width", half_width, 1e-300)
    whole = isinstance(max_draws, float) and max_draws % 1 == 0  # such as 1e6
    max_draws = require_integer("max_draws", int(max_draws) if whole else max_draws, 2)
    rng = (
        seed
        if isinstance(seed, np.random.Generator)
        else np.random.default_rng(require_integer("seed", seed))
    )
    first = draw(rng, size := min(_FIRST_BATCH, max_draws))
    names = getattr(first, "columns", None)
    # Dates say which draws move together, so they are kept. Other labels may start anew each time.
    dates = raw.index_of(first) if date_levels(raw.index_of(first)) else None
    values, looks, at = _batch(first, size, names), [], names if at is None else at
    with (
        progress.interruptible(),
        progress.bar(
            desc="Draws",
            delay=0.5,
            unit_scale=True,
            total=max_draws,
        ) as bar,
    ):
        while True:
            curve = _curve(values, dates, at, serial)
            tests = effective_tests(list(curve), level)
            decisions = [decide(e, at_least, at_most, level, tests, anytime=True) for e in curve]
            last = max(decisions, key=lambda d: (d.outcome == FAIL, not d, _reach(d)))
            looks.append((len(values), last.estimate.value, last.low, last.high))
            bar.set_postfix_str(str(last.estimate), refresh=False)
            # The bar ends where the run would, if the value stayed as it is.
            widest = max(map(_reach, decisions))
            needed = len(values) * min(widest / wanted, 1e9) ** 2 if wanted else math.inf
            bar.total = max(min(needed, last.units_needed or math.inf, max_draws), len(values))
            bar.update(len(values) - bar.n)
            precise = widest <= wanted
            if precise or (limited and last.outcome != INCONCLUSIVE) or len(values) == max_draws:
                break
            size = min(math.ceil(_GROWTH * len(values)), max_draws - len(values))
            batch = _batch(drawn := draw(rng, size), size, names, values.shape[1:])
            if dates is not None:
                if not date_levels(raw.index_of(drawn)):
                    raise InputError("draw gave dates in its index, and then none.")
                dates = dates.append(raw.index_of(drawn))
            _require_new(batch, values)
            values = np.concatenate([values, batch])
    last = last if limited else replace(last, outcome=PASS if precise else INCONCLUSIVE)
    points = curve if values.ndim == 2 else None
    asked = {**vars(last), "half_width": half_width}
    return notify(Stopped(**asked, n=len(values), curve=points, looks=np.array(looks)))


def _curve(values: Array, dates: Any, at: ArrayLike | None, serial: bool | None) -> Estimates:
    table: Any = values.reshape(len(values), -1)
    if dates is not None:
        import pandas as pd

        table = pd.DataFrame(table, dates)
    if values.ndim == 2:
        return Estimates.from_samples(table, at, serial=serial)
    return Estimates([Estimate.from_samples(table.squeeze(axis=1), serial=serial)], at)


def _reach(decision: Decision[Estimate]) -> float:
    return max(decision.high - decision.estimate.value, decision.estimate.value - decision.low)


def _require_new(batch: Array, values: Array) -> None:
    """A function with a seed of its own gives the same draws again, which look like precision."""
    start = batch[:_FIRST_BATCH]
    changes = (start[1:] != start[:-1]).reshape(len(start) - 1, batch[0].size).any(axis=1)
    if np.count_nonzero(changes) > 20 and np.array_equal(start, values[: len(start)]):
        raise InputError("draw gave the same draws again. Take them from its `rng` argument.")


def _batch(drawn: Any, size: int, names: Any, points: tuple[int, ...] | None = None) -> Array:
    """The draws as numbers. A frame's columns are put in the order of the first batch's `names`."""
    if names is not None and list(found := getattr(drawn, "columns", names)) != list(names):
        if set(found) != set(names):
            raise InputError(f"draw gave the columns {list(names)}, and then {list(found)}.")
        drawn = drawn[list(names)]
    values = raw.as_numbers(drawn)
    if points is None:
        points = values.shape[:1] if values.shape[1:] == (size,) else values.shape[1:2]
    expected = (size, *points)
    if values.shape != expected:
        raise InputError(f"draw(rng, {size}) must give shape {expected}; got {values.shape}.")
    # A copy, in case the function fills the same array again.
    return values.copy()
