"""The independent terms of an estimate's error, and how they add."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from os import urandom
from typing import Literal, NamedTuple

import numpy as np

from fineness_lab.estimates.overlap import is_in_order, order_of, reinforcement
from fineness_lab.estimates.rare import ALL_EQUAL, doubt_about
from fineness_lab.estimates.tails import TOO_HEAVY, Shape, is_too_heavy, shape_of
from fineness_lab.estimates.units import DRAWS, Array, Units, align, dates_of
from fineness_lab.estimates.variance import Spread, follow_an_order, move_together, spread_of

SAME_DRAWS = "the two sides differ alike in every draw, and what parts them may be rare"


class Opaque(NamedTuple):
    """A term known only by its size. It cancels against itself, and against nothing else.

    error: a standard error. slack: room for events too rare to have been seen; the interval
    takes it where it exceeds the error. bias: the value is too high by up to `size`.
    unknown: no interval exists, for the reason `why`. An error is `fixed` if it came with no count
    of units, so that more of them leave it as it is.
    """

    token: object
    size: float
    kind: Literal["error", "slack", "bias", "unknown"] = "error"
    df: float = math.inf
    why: str = ""
    fixed: bool = False

    @classmethod
    def new(
        cls,
        size: float,
        kind: Literal["error", "slack", "bias", "unknown"] = "error",
        df: float = math.inf,
    ) -> Opaque:
        # Random, so that a copy sent to a worker and back still cancels against the original.
        return cls(urandom(12), size, kind, df)


class Influence:
    """Each unit's contribution to the error, `scale * values`, which sums to zero.

    `fixed` marks values that were scaled to a supplied standard error: only their correlation
    with other values is information.

    Values that come from a user's own draws have `samples`: the signed size of each sample in them.
    A paired sum of those is tested as its draws would be, and `doubt` says why it has no interval.
    `heaviest` is the largest tail index that it may have.
    """

    def __init__(
        self,
        values: Array,
        units: Units,
        scale: float = 1.0,
        max_df: float = math.inf,
        fixed: bool = False,
    ) -> None:
        self.values, self.units, self.scale = values, units, scale
        self.max_df, self.fixed = max_df, fixed
        self.samples: dict[bytes, float] = {}
        self.doubt, self.heaviest = "", 0.5

    def mark_as_sample(self, value: float) -> None:
        self.samples = {urandom(12): abs(value) + self.se * math.sqrt(self.units.n)}

    @cached_property
    def _unscaled(self) -> Spread:
        return spread_of(self.values, self.units)

    @property
    def se(self) -> float:
        return abs(self.scale) * math.sqrt(self._unscaled.variance)

    @property
    def df(self) -> float:
        return min(self._unscaled.df, self.max_df)

    @property
    def method(self) -> str:
        return self._unscaled.method

    @property
    def serial(self) -> bool:
        return self._unscaled.serial

    @property
    def dependence(self) -> bool | None:
        """True if the draws were declared serial, None if they were only found so, else False."""
        return self.units.serial or (None if self.serial else False)

    @property
    def per_unit(self) -> Array:
        return self.values if self.values.ndim == 1 else self.values.mean(axis=0)

    @cached_property
    def shape(self) -> Shape:
        if self.fixed:
            return Shape()
        totals = self.units.totals(self.per_unit)
        plain = math.sqrt(float(totals @ totals))
        if self.serial and totals is self.values and not self.units.dated and plain:
            # Neighbours move as one, so the sum has the shape of fewer, larger terms.
            length = min(round(self._unscaled.variance / plain**2), len(totals) // 30)
            totals = np.add.reduceat(totals, np.arange(0, len(totals), max(length, 1)))
        skew, below, above = shape_of(totals)
        groups = self.units.group_codes
        if groups is not None and self.units.effective_n < 0.75 * (groups.max() + 1):
            below = above = 0.0  # Large groups look like a tail, and the jackknife allows for them.
        if self.scale < 0:
            skew, below, above = -skew, above, below
        scale = abs(self.scale)
        if self.units.folds is not None and (below or above):
            # An extreme row also pulls the fits that it trains.
            scale = self.se / plain
        return Shape(skew, scale * below, scale * above)

    def unpaired(self) -> Influence:
        copy = self.times(1.0)
        copy.units = self.units.replace(source=urandom(12))
        return copy

    def times(self, factor: float) -> Influence:
        scaled = Influence(self.values, self.units, self.scale * factor, self.max_df, self.fixed)
        scaled._unscaled, scaled.doubt, scaled.heaviest = self._unscaled, self.doubt, self.heaviest
        scaled.samples = {token: size * factor for token, size in self.samples.items()}
        return scaled

    def with_se(self, se: float, df: float) -> Influence:
        """The same pattern over independent units, sized to have this standard error."""
        units = self.units.replace(groups=None, times=None, serial=False, folds=None)
        plain = math.sqrt(spread_of(self.values, units).variance)
        scale = math.copysign(se / plain, self.scale) if plain else 0.0
        return Influence(self.values, units, scale, df, fixed=True)

    @property
    def _rank(self) -> tuple[bool, int]:
        return self.serial, self.units.n

    def plus(self, other: Influence) -> Influence | None:
        """The paired sum, or None if the two share no units."""
        # A sum that cannot be put in the order of its labels keeps that of `a`.
        swap = self.units.source == DRAWS and other._rank > self._rank
        a, b = (other, self) if swap else (self, other)
        repeats = {side.values.size // side.units.n for side in (a, b)}
        if len(repeats - {1}) > 1:
            return None
        if a.fixed != b.fixed and a.units.source == b.units.source:
            a, b = a.with_se(a.se, a.df), b.with_se(b.se, b.df)
        if (aligned := align(a.units, b.units)) is None:
            return None
        units, positions = aligned
        if units.serial is None and (a.serial or b.serial):
            units = units.replace(serial=True)
        if abs(a.scale) == abs(b.scale) and positions is None:
            add = np.add if a.scale == b.scale else np.subtract
            values, scale = add(a.values, b.values), a.scale
        else:
            rows = max(a.values.shape[:-1], b.values.shape[:-1])
            values, scale = np.zeros((*rows, units.n)), 1.0
            values[..., : a.units.n] = a.scale * a.values
            values[..., slice(None) if positions is None else positions] += b.scale * b.values
        max_df = min(a.max_df, b.max_df)
        if not a.units.n == b.units.n == units.n:
            max_df = min(max_df, pooled_df([(a.se, a.df), (b.se, b.df)]))
        if positions is not None and units.source == DRAWS:
            if not units.blocked and (not a.serial or is_in_order(a.units)):
                order = order_of(units)
                units, values = units.take(order), values[..., order]
            if units.serial is None and a.units.n != b.units.n and dates_of(units.ids) is not None:
                units = units.replace(serial=True)  # One may sum up days that bear other labels.
            units.by_position = False
        joint = Influence(values, units, scale, max_df, a.fixed)
        if units.by_position and units.groups is None and joint.se < math.hypot(a.se, b.se):
            # Two samples in the order of some third column look alike without sharing a draw.
            pair = [units.totals(side.per_unit) for side in (a, b) if positions is None]
            ordered = pair and (a.serial or b.serial or all(map(follow_an_order, pair)))
            if ordered and not move_together(*pair):
                return None
        if self.samples and other.samples:
            joint._test_as_draws(self, other)
        return joint

    def shared_with(self, other: Influence) -> float:
        """The error that a sum lacks where two terms overlap, yet cannot be paired."""
        if not self.units.source == other.units.source == DRAWS:
            return 0.0
        ours, theirs = ((x.units, np.sign(x.scale) * x.per_unit) for x in (self, other))
        together = reinforcement(ours, theirs, self.serial or other.serial)
        return math.sqrt(2 * together * self.se * other.se)

    def _test_as_draws(self, a: Influence, b: Influence) -> None:
        """What two samples share cancels, and may leave a rare payoff or a heavy tail."""
        self.heaviest = max(a.heaviest, b.heaviest)
        for token in a.samples | b.samples:
            ours, theirs = a.samples.get(token, 0.0), b.samples.get(token, 0.0)
            shared = token in a.samples and token in b.samples
            if not (shared and math.isclose(ours, -theirs, rel_tol=1e-12)):
                self.samples[token] = ours + theirs
        if not (self.samples and self.scale):
            return  # An estimate less itself is exact.
        rounding = 1e-13 * sum(map(abs, self.samples.values())) / abs(self.scale * self.units.n)
        why, df = doubt_about(self.per_unit, self.dependence, rounding)
        self.doubt, self.max_df = SAME_DRAWS if why == ALL_EQUAL else why, min(self.max_df, df)
        if not (why or self.fixed) and is_too_heavy(self.per_unit, self.heaviest):
            self.doubt = TOO_HEAVY


Term = Influence | Opaque


def scaled(terms: Iterable[Term], factor: float) -> list[Term]:
    if factor == 0:
        return []
    return [
        term._replace(size=term.size * factor) if isinstance(term, Opaque) else term.times(factor)
        for term in terms
    ]


def added(first: Iterable[Term], second: Iterable[Term]) -> tuple[list[Term], bool]:
    """The terms of a sum, and whether any of them paired."""
    first = list(first)
    opaque = {term.token: term for term in first if isinstance(term, Opaque)}
    measured = [term for term in first if isinstance(term, Influence)]
    paired = False
    for term in second:
        if isinstance(term, Opaque):
            if twin := opaque.pop(term.token, None):
                paired, term = True, term._replace(size=term.size + twin.size)
            if term.size:
                opaque[term.token] = term
            continue
        for position, known in enumerate(measured):
            if (joint := known.plus(term)) is not None:
                measured[position], paired = joint, True
                break
        else:
            measured.append(term)
            for known in (x for x in first if isinstance(x, Influence)):
                if size := known.shared_with(term):
                    room = Opaque.new(size, df=min(known.df, term.df))
                    opaque[room.token] = room
    return [*measured, *opaque.values()], paired


def pooled_df(errors: Sequence[tuple[float, float]]) -> float:
    """Welch-Satterthwaite degrees of freedom for a sum of independent (se, df) pairs."""
    if any(df <= 0 for _, df in errors):
        return 0.0
    total = math.hypot(*(se for se, _ in errors))
    inverse = sum((se / total) ** 4 / df for se, df in errors) if total else 0.0
    return 1 / inverse if inverse else math.inf


def sizes_of(terms: Iterable[Term], kind: str) -> list[float]:
    return [term.size for term in terms if isinstance(term, Opaque) and term.kind == kind]


def total_size(terms: Sequence[Term]) -> float:
    """The errors and the slack together. Its square adds over independent estimates."""
    measured = (term.se for term in terms if isinstance(term, Influence))
    return math.hypot(*measured, *sizes_of(terms, "error"), *sizes_of(terms, "slack"))


def fixed_error(terms: Iterable[Term]) -> float:
    return math.hypot(*(term.size for term in terms if isinstance(term, Opaque) and term.fixed))
