"""What a report or a page shows of a comparison: the pair, metrics and slices that were judged."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fineness_lab.display import figures, html
from fineness_lab.display.comparison.analyses import slices_title
from fineness_lab.display.palette import GREY
from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison import ranking
from fineness_lab.experiments.comparison.calibration import Calibration
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.disagreement import disagreements_of
from fineness_lab.metrics.builtin import as_metric, metrics_for

_MAX_SLICES = 24


def analyses(c: Comparison, swaps: list[dict[str, Any]]) -> dict[str, Plottable]:
    """Those of the newest verdict's pair or, with none, of the first model and the best other."""
    results, found = c.results, dict[str, Plottable]()
    if results.without_arrays is not None:
        return found
    named = [swaps[0]["incumbent"], swaps[0]["candidate"]] if swaps else []
    named = named if set(named) <= set(c.models) else []
    a, b = named or ranking.pair(results)
    if lines := [line for line in c.calibration().lines if line.model in (named or c.models)]:
        found["calibration"] = Calibration(lines)
    if paired := a != b and results.completed(a, b):
        judged = None
        with suppress(InputError):  # the name of a user's function leads to no metric
            judged = as_metric(swaps[0].get("metric", "")) if named else None
        found["disagreement"] = disagreements_of(results, a, b, judged)
    # A verdict brings its own slices.
    if not has_figures(swaps):
        metric = results.workable_metric
        if swaps and swaps[0].get("metric") in metrics_for(bool(c.classes)):
            metric = swaps[0]["metric"]
        paired = paired and results.has(a, metric) and results.has(b, metric)
        if (slices := c.slices(*(a, b) if paired else (), metric=metric)).entries:
            found["slices"] = slices
    return found


def has_figures(swaps: list[dict[str, Any]]) -> bool:
    return bool(swaps and swaps[0].get("scores"))


def verdict_figures(swap: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Figures of the numbers that a saved verdict holds, so that they cannot differ from it."""
    pair = [swap["incumbent"], swap["candidate"]]
    short = [html.shortened(model, 24) for model in pair]
    if scores := swap.get("scores"):
        title, size = f"{', '.join(scores)}: 95% intervals", (7.5, 0.2 + 1.1 * len(scores))
        figure = figures.canvas(None, title, " and ".join(pair), size).figure
        figure.clear()
        for place, (metric, both) in enumerate(scores.items(), 1):
            ax = figures.canvas(
                figure.add_subplot(len(scores), 1, place), f"{metric}: 95% intervals"
            )
            figures.interval_rows(ax, [_row(m, *one) for m, one in zip(pair, both, strict=True)])
        yield "metrics", figure
    if (slices := swap.get("slices")) and slices["rows"]:
        telling = [row for row in slices["rows"] if row[1] >= 30] or slices["rows"]
        rows = [_row(f"{name} ({count:,})", *rest) for name, count, *rest in telling]
        rows = sorted((row for row in rows if not math.isnan(row[1])), key=lambda row: -row[2])
        title = slices_title(slices["metric"], short, slices["relative"])
        caption = "; ".join(row[0] for row in rows[:_MAX_SLICES])
        ax = figures.canvas(None, title, caption, figures.rows_size(len(rows[:_MAX_SLICES])))
        figures.interval_rows(
            ax, rows[:_MAX_SLICES], (-math.inf, swap["thresholds"]["max_slice_drop"])
        )
        ax.axvline(0, color=GREY, linewidth=1)
        ax.set_xlabel("Simultaneous 95% intervals (shaded: allowed)")
        yield "slices", ax.figure


def _row(label: str, *numbers: float | None) -> tuple[str, float, float, float, None]:
    """JSON has no infinity, and no NaN."""
    absent = (math.nan, -math.inf, math.inf)
    value, low, high = (gap if x is None else x for x, gap in zip(numbers, absent, strict=True))
    return label, value, low, high, None
