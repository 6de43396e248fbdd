"""The calibration plot, shared by comparisons and backtests."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fineness_lab.display import figures
from fineness_lab.display.palette import GREY, series_style
from fineness_lab.metrics.calibration import ReliabilityCurve


def draw_reliability(
    ax: Any, curves: Mapping[str, ReliabilityCurve], outside: bool = False
) -> None:
    """Each curve with its band. Past three curves the bands would hide the lines, so they go."""
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle=":")
    entries = []
    for number, (label, curve) in enumerate(curves.items()):
        style = series_style(number)
        marker = "o" if len(curve.predicted) <= 12 else None
        (drawn,) = ax.plot(curve.predicted, curve.observed, marker=marker, markersize=4, **style)
        entries.append((drawn, label))
        if len(curves) <= 3:
            figures.band(ax, curve.predicted, curve.band_low, curve.band_high, style["color"])
            # Along the floor: where the predictions lie.
            share, edges = np.histogram(curve.predicted, 25, (0, 1), weights=curve.count)
            ax.stairs(0.12 * share / share.max(), edges, fill=True, color=style["color"], alpha=0.3)
    if 0 < len(curves) <= 3:
        entries.append((figures.band(ax, [], [], [], GREY), "95% band if calibrated"))
        entries.append((ax.plot([], [], "s", color=GREY, alpha=0.6)[0], "where predictions lie"))
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.set(xlabel="Predicted probability", ylabel="Observed frequency")
    figures.legend(ax, entries, outside)
