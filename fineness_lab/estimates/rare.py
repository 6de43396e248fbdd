"""Rare events: have the draws shown enough of them to measure an error?"""

import math

import numpy as np

from fineness_lab.estimates.units import Array

ALL_EQUAL = "every draw is the same, so no spread was measured"
FEW_BURSTS = "the draws are serial, and too few separate bursts of the event were seen"
# Chosen on the long waits of a queue. A rare event needs more, as a few long bursts hold much.
_MIN_BURSTS, _MIN_RARE_BURSTS = 15, 40
_GLANCE = 64


def rare_events(values: Array, rounding: float = 0.0) -> Array | None:
    """Marks the draws that differ from a value that nine in ten share; None if there is none."""
    # A burst may fill the first draws, so the glance is spread over all of them.
    usual = np.sort(glance := values[:: len(values) // _GLANCE + 1])[len(glance) // 2]
    if np.mean(np.abs(glance - usual) <= rounding) < 0.5:
        return None
    events = np.abs(values - usual) > rounding
    most = len(values) / 10 if len(values) >= 20 else 0
    return events if np.count_nonzero(events) <= most else None


def too_few_bursts(events: Array, serial: bool | None) -> bool:
    """Whether the rarer outcome of serial draws came in too few separate clusters.

    They are counted from the gaps between its draws, with the two ends as one more gap (Ferro and
    Segers 2003). `serial` is None where dependence was found and not declared. One chance pair of
    neighbours can do that, so the events must then be clearly clustered too.
    """
    if serial is False:
        return False
    places = np.flatnonzero(events if events.mean() <= 0.5 else ~events)
    if not len(places):
        return True
    gaps = np.diff(places, append=places[0] + len(events)) - 1.0
    bursts = min(2 * float(gaps.sum() ** 2 / (gaps @ gaps)) - 1, len(places))
    if bursts < len(places) / 2:
        return bursts < (_MIN_RARE_BURSTS if len(places) < 0.07 * len(events) else _MIN_BURSTS)
    return bool(serial) and bursts < _MIN_BURSTS


def doubt_about(values: Array, serial: bool | None, rounding: float = 0.0) -> tuple[str, float]:
    """Why the mean of a rare payoff has no interval, if so, and the most degrees of freedom.

    The size of the payoff is known only from the draws that paid.
    """
    if (events := rare_events(values, rounding)) is None:
        return "", math.inf
    if (count := int(np.count_nonzero(events))) < 2:
        return ("only one draw differs from the rest", 1) if count else (ALL_EQUAL, math.inf)
    return FEW_BURSTS if too_few_bursts(events, serial) else "", count - 1
