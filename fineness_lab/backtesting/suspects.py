"""Find features that give the outcome away."""

from collections.abc import Sequence

import numpy as np

from fineness_lab.backtesting.panel import Panel
from fineness_lab.estimates import Units
from fineness_lab.estimates.units import Array
from fineness_lab.scoring.auc import auc
from fineness_lab.scoring.scored import Scored
from fineness_lab.tables import find_column

GIVEAWAY_AUC = 0.999
MIN_MARKETS = 10
_MAX_ROWS = 2000
_MAX_LABELS = 4


def find_suspects(panel: Panel, vouched: Sequence[str] = ()) -> tuple[str, ...]:
    """Features that tell winners from losers all but perfectly, though the prices do not.

    Each common outcome is also looked at alone: a market's result copied to both its YES and its
    NO row says nothing about the two together.
    """
    names = panel.features.encoder.names
    trusted = {find_column(names, name, "feature") for name in vouched}
    settled = ~np.isnan(panel.happened)
    labels = panel.quotes["outcome_label"]
    common = labels[settled].value_counts().index[:_MAX_LABELS]
    alone = [settled & (labels == label).to_numpy() for label in common if len(common) > 1]
    market, price = (panel.quotes[name].to_numpy() for name in ("market", "market_price"))
    found = set()
    for chosen in (settled, *alone):
        classes = [np.flatnonzero(chosen & (panel.happened == value)) for value in (0, 1)]
        if min(len(np.unique(market[rows])) for rows in classes) < MIN_MARKETS:
            continue
        rows = np.concatenate([rows[:: 1 + 2 * len(rows) // _MAX_ROWS] for rows in classes])
        happened = panel.happened[rows]
        if not _separates(price[rows], happened):
            values = panel.features.values[rows]
            found |= {name for i, name in enumerate(names) if _separates(values[:, i], happened)}
    return tuple(name for name in names if name in found - trusted)


def _separates(values: Array, happened: Array) -> bool:
    """By its order, or by its levels if it has few. Being missing is a level, and the last."""
    levels, codes = np.unique(values, return_inverse=True)
    score = codes / len(levels)
    if len(levels) * MIN_MARKETS <= len(values) and len(levels) <= 2 * MIN_MARKETS:
        score = (np.bincount(codes, happened) / np.bincount(codes))[codes]
    area = auc(Scored.binary(happened, score, Units(len(values)))).value
    return max(area, 1 - area) >= GIVEAWAY_AUC
