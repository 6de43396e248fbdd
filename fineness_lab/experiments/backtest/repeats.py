"""Find one outcome that is quoted under several market ids, and so trains its own forecast."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.panel import Panel

MARKETS = "markets"
_MAX_ROWS, _MAX_POOL, _DATES, _ROWS_A_DATE = 30_000, 4000, 40, 50
_ENOUGH = 20
# An id without its date, without its last part, and without its first.
_ENDINGS = (
    r"(19|20)\d\d([-/._]\d\d[-/._]\d\d|\d{4})([T _]\d\d(:?\d\d){1,2})?($|\D)",
    r"[\W_][^\W_]*$",
    r"^[^\W_]*[\W_]",
)


def repeated_outcomes(panel: Panel, table: pd.DataFrame, fitted: bool) -> str | None:
    """The question to ask, if markets end just as earlier ones like them did."""
    rows = np.flatnonzero(~np.isnan(panel.happened))[-_MAX_ROWS:]
    labels = pd.factorize(panel.quotes["outcome_label"].take(rows))[0]
    keys = ((name, pd.factorize(key)[0]) for name, key in _keys(panel, table, rows))
    alike = next((name for name, key in keys if _same(panel, rows, key, labels, fitted)), None)
    if alike is None and not (fitted and _echoed(panel, rows)):
        return None
    harm = "have trained the model that predicts it" if fitted else "be counted as many"
    return (
        f"Markets with {alike or 'nearly the same features'} end alike on different dates, so one "
        f"outcome may {harm}. Give all quotes of one outcome one market_id and its true "
        f"resolved_date, drop a feature that was not known in time, or vouch={MARKETS!r} if they "
        "really are separate."
    )


def _keys(panel: Panel, table: pd.DataFrame, rows: Array) -> Iterator[tuple[str, pd.Series]]:
    codes, ids = pd.factorize(panel.quotes["market_id"].take(rows))
    names = pa.array(ids.astype(str).tolist(), pa.string())
    for ending in _ENDINGS:
        stems = pc.replace_substring_regex(names, ending, "").dictionary_encode()
        yield "ids that differ in one part", pd.Series(stems.indices.to_numpy()[codes])
    for name, column in table.take(panel.quotes["row"].to_numpy()[rows]).items():
        yield f"the same {name!r}", column.astype(str) if column.dtype == object else column


def _same(panel: Panel, rows: Array, key: Array, labels: Array, fitted: bool) -> bool:
    """Whether rows that share a key all but never end differently, though their prices allow it."""
    groups = np.where(key < 0, -1, key * (labels.max(initial=0) + 1) + labels)
    order = np.argsort(groups, kind="stable")
    groups, first, second = groups[order], rows[order[:-1]], rows[order[1:]]
    market = panel.quotes["market"].to_numpy()
    earlier = panel.known_at[first] if fitted else panel.days[panel.date[first]]
    apart = (earlier < panel.days[panel.date[second]]) & (market[first] != market[second])
    pairs = (groups[1:] == groups[:-1]) & (groups[1:] >= 0) & apart
    first, second = first[pairs], second[pairs]
    price = panel.quotes["market_price"].to_numpy()
    expected = np.sum(price[first] + price[second] - 2 * price[first] * price[second])
    # Where the label alone tells the outcome, as "winner" does, all rows end alike.
    rate = (np.bincount(labels, panel.happened[rows]) / np.bincount(labels))[
        labels[order[1:]][pairs]
    ]
    expected = min(expected, np.sum(2 * rate * (1 - rate)))
    seen = np.sum(panel.happened[first] != panel.happened[second])
    # Two or three groups that end alike are a feature that gives the outcome away.
    many = len(np.unique(groups[1:][pairs])) >= _ENOUGH / 2
    return bool(many and expected >= _ENOUGH and seen < expected / 10)


def _echoed(panel: Panel, rows: Array) -> bool:
    """Whether a row's nearest neighbour among recent rows foretells it far better than an old one.

    What a feature really says of the outcome, it says in both.
    """
    from scipy.spatial.distance import cdist

    ranks = pd.DataFrame(panel.features.values[rows]).rank(pct=True).fillna(0.5).to_numpy()
    date, happened, misses = panel.date[rows], panel.happened[rows], np.zeros(2)
    later = np.unique(date[len(rows) // 2 :])
    for today in later[:: len(later) // _DATES + 1]:
        ours = np.flatnonzero(date == today)[:_ROWS_A_DATE]
        known = np.flatnonzero(panel.known_at[rows] < panel.days[today])
        if size := min(len(known) // 4, _MAX_POOL):
            for side, pool in enumerate((known[-size:][::-1], known[:size])):
                nearest = pool[cdist(ranks[ours], ranks[pool], "cityblock").argmin(axis=1)]
                misses[side] += np.sum(happened[nearest] != happened[ours])
    recent, old = misses
    return bool(old >= 2 * _ENOUGH and recent < old / 2)
