"""The independent parts of an estimate's error, and how they add."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fineness_lab.estimates.units import Array, Units, align
from fineness_lab.estimates.variance import Spread, independent, skewness, spread_of


class Opaque(NamedTuple):
    """A part known only by its size. It cancels against itself, and against nothing else.

    error: a standard error. slack: room for events too rare to have been seen; the interval
    takes it where it exceeds the error. bias: the value is too high by up to `size`.
    unknown: no interval exists.
    """

    token: object
    size: float
    kind: Literal["error", "slack", "bias", "unknown"] = "error"
    df: float = math.inf

    @classmethod
    def new(
        cls,
        size: float,
        kind: Literal["error", "slack", "bias", "unknown"] = "error",
        df: float = math.inf,
    ) -> Opaque:
        # Random, so that a copy sent to a worker and back still cancels against the original.
        from os import urandom

        return cls(urandom(12), size, kind, df)


class Influence:
    """Each unit's contribution to the error, `scale * values`, which sums to zero.

    `fixed` marks values that were scaled to a supplied standard error: only their correlation
    with other values is information.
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

    @cached_property
    def skew(self) -> float:
        if self.fixed:
            return 0.0
        return math.copysign(1, self.scale) * skewness(self.values, self.units)

    def times(self, factor: float) -> Influence:
        scaled = Influence(self.values, self.units, self.scale * factor, self.max_df, self.fixed)
        scaled._unscaled = self._unscaled
        return scaled

    def with_se(self, se: float, df: float) -> Influence:
        """The same pattern over independent units, sized to have this standard error."""
        plain = math.sqrt(independent(self.values).variance)
        scale = math.copysign(se / plain, self.scale) if plain else 0.0
        units = self.units.replace(groups=None, times=None, serial=False, folds=None)
        return Influence(self.values, units, scale, df, fixed=True)

    def plus(self, other: Influence) -> Influence | None:
        """The paired sum, or None if the two share no units."""
        a, b = self, other
        if a.values.shape[:-1] != b.values.shape[:-1]:
            return None
        if a.fixed != b.fixed and a.units.source == b.units.source:
            a, b = a.with_se(a.se, a.df), b.with_se(b.se, b.df)
        if (aligned := align(a.units, b.units)) is None:
            return None
        units, positions = aligned
        if units.serial is None and (a._unscaled.serial or b._unscaled.serial):
            units = units.replace(serial=True)
        if abs(a.scale) == abs(b.scale) and positions is None:
            add = np.add if a.scale == b.scale else np.subtract
            values, scale = add(a.values, b.values), a.scale
        else:
            values, scale = np.zeros((*a.values.shape[:-1], units.n)), 1.0
            values[..., : a.units.n] = a.scale * a.values
            values[..., slice(None) if positions is None else positions] += b.scale * b.values
        max_df = min(a.max_df, b.max_df)
        if not a.units.n == b.units.n == units.n:
            max_df = min(max_df, pooled_df([(a.se, a.df), (b.se, b.df)]))
        return Influence(values, units, scale, max_df, a.fixed)


Part = Influence | Opaque


def scaled(parts: Iterable[Part], factor: float) -> list[Part]:
    if factor == 0:
        return []
    return [
        part._replace(size=part.size * factor) if isinstance(part, Opaque) else part.times(factor)
        for part in parts
    ]


def added(first: Iterable[Part], second: Iterable[Part]) -> tuple[list[Part], bool]:
    """The parts of a sum, and whether any of them paired."""
    first = list(first)
    opaque = {part.token: part for part in first if isinstance(part, Opaque)}
    measured = [part for part in first if isinstance(part, Influence)]
    paired = False
    for part in second:
        if isinstance(part, Opaque):
            if twin := opaque.pop(part.token, None):
                paired, part = True, part._replace(size=part.size + twin.size)
            if part.size:
                opaque[part.token] = part
            continue
        for position, known in enumerate(measured):
            if (joint := known.plus(part)) is not None:
                measured[position], paired = joint, True
                break
        else:
            measured.append(part)
    return [*measured, *opaque.values()], paired


def pooled_df(errors: Sequence[tuple[float, float]]) -> float:
    """Welch-Satterthwaite degrees of freedom for a sum of independent (se, df) pairs."""
    if any(df <= 0 for _, df in errors):
        return 0.0
    total = math.hypot(*(se for se, _ in errors))
    inverse = sum((se / total) ** 4 / df for se, df in errors) if total else 0.0
    return 1 / inverse if inverse else math.inf


def sizes_of(parts: Iterable[Part], kind: str) -> list[float]:
    return [part.size for part in parts if isinstance(part, Opaque) and part.kind == kind]
