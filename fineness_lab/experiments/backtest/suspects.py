"""Find features that give the outcome away."""

from collections.abc import Sequence

import numpy as np

from fineness_lab.experiments.backtest.panel import Panel
from fineness_lab.tables import find_column
from fineness_lab.trust import giveaways

# With fewer winners or losers than this, an honest feature can separate them by chance.
MIN_MARKETS = 15
_MAX_LABELS = 4


def find_suspects(panel: Panel, vouched: Sequence[str] = ()) -> tuple[str, ...]:
    """Features that tell winners from losers all but perfectly on held-out markets.

    Each common outcome is also looked at alone: a market's result copied to both its YES and its
    NO row says nothing about the two together.
    """
    features, names = panel.features, panel.features.encoder.names
    trusted = {find_column(names, name, "feature") for name in vouched}
    settled, won = ~np.isnan(panel.happened), (panel.happened == 1).astype(np.intp)
    labels, market = panel.quotes["outcome_label"], panel.quotes["market"].to_numpy()
    common = labels[settled].value_counts().index[:_MAX_LABELS]
    alone = [settled & (labels == label).to_numpy() for label in common if len(common) > 1]
    found = set()
    for chosen in (settled, *alone):
        markets = (np.count_nonzero(np.bincount(market[chosen & (won == y)])) for y in (0, 1))
        if min(markets) >= MIN_MARKETS:
            scored = giveaways.find_suspects(
                features.values, names, features.categorical, won, 2, np.flatnonzero(chosen), market
            )
            found |= {s.columns[0] for s in scored if s.score >= giveaways.GIVES_AWAY}
    return tuple(name for name in names if name in found - trusted)
