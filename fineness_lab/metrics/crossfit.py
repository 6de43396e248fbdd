"""Choose a threshold, and judge it only on rows that had no part in choosing it."""

from collections.abc import Callable

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.estimates.units import Array
from fineness_lab.metrics.scored import Scored

PARTS = 10
_HALVINGS, _FEWEST_ROWS = 16, 20
# Flags no row, even where some probabilities are 1.
ABOVE_ALL = 1.01
Merit = Callable[[Scored, Array], Array]


def candidates(scored: Scored, count: int) -> Array:
    """Thresholds where the scores lie, from flagging every row to flagging none.

    Probabilities also get the multiples of 1 / count. Targets play no part.
    """
    places = np.quantile(scored.score, np.linspace(0, 1, count + 1))
    spread = float(places[-1] - places[0]) or 1.0
    digits = 2 - np.floor(np.log10(np.clip(np.abs(places), 1e-12, spread)))
    found = np.floor(places * 10**digits) / 10**digits
    ends = [places[-1] + spread / count]
    if scored.gives == "probabilities":
        ends = [*np.arange(count + 1) / count, *[ABOVE_ALL] * int(places[-1] >= 1)]
    return _refined(np.union1d(found, ends), np.sort(scored.score, axis=None), count)


def _refined(thresholds: Array, ranked: Array, count: int) -> Array:
    """Halve each step that holds many scores, or many for its place in a tail.

    Scores may crowd beyond any fixed number of digits, and a rare class is decided in a tail.
    """
    n = len(ranked)
    for _ in range(_HALVINGS):
        at = np.searchsorted(ranked, thresholds)
        beyond = np.minimum(at[:-1], n - at[1:])
        most = np.maximum(np.minimum(1.5 * n / count, beyond * 12 / count), _FEWEST_ROWS)
        steps = (ranked[at[i] : at[i + 1]] for i in np.flatnonzero(np.diff(at) > most))
        if not (more := [_middle(step) for step in steps if step[0] < step[-1]]):
            break
        thresholds = np.union1d(thresholds, more)
    return thresholds


def _middle(ranked: Array) -> float:
    """A short number near the middle of some sorted scores, with some of them on each side."""
    high = ranked[max(len(ranked) // 2, int(np.searchsorted(ranked, ranked[0], "right")))]
    low = ranked[int(np.searchsorted(ranked, high)) * 2 // 3]
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    return next((x for x in rounded if low < x <= high), float(high))


def best(merit: Merit, scored: Scored, thresholds: Array) -> float:
    """The threshold of most merit, and of equals the middle one."""
    merits = np.nan_to_num(merit(scored, thresholds), nan=-np.inf)
    equals = thresholds[np.isclose(merits, merits.max(), rtol=1e-12, atol=0)]
    return float(equals[len(equals) // 2])


def cross_fitted(merit: Merit, scored: Scored, thresholds: Array) -> Scored:
    """Each part of the rows, decided at the threshold that is best on the other parts.

    Groups stay whole. Over time a part learns from earlier ones alone, and the first from the rest.
    """
    units = scored.units
    if units.time_codes is not None and units.time_codes.any():
        parts = units.middle_dates * PARTS // (units.time_codes.max() + 1)
    else:
        codes = np.arange(units.n) if units.group_codes is None else units.group_codes
        parts = (np.random.default_rng(0).permutation(codes.max() + 1) % PARTS)[codes]
    if len(numbers := np.unique(parts)) < 2:
        raise InputError("A threshold cannot be chosen and tested on a single row or group.")
    chosen = np.empty(units.n)
    for part in numbers:
        forward = units.times is not None and part > numbers[0]
        others = np.flatnonzero(parts < part if forward else parts != part)
        chosen[parts == part] = best(merit, scored.take(others), thresholds)
    return scored.flagging(scored.score >= chosen)
