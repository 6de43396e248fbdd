"""The card and the plot of a grid."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fineness_lab.display import figures, html
from fineness_lab.display.palette import LINE_STYLES, series_style
from fineness_lab.displayable import card_of, plot_of
from fineness_lab.engine.lookup import command
from fineness_lab.errors import InputError, require_choice
from fineness_lab.experiments.notebook import grid_text
from fineness_lab.experiments.notebook.best import Best
from fineness_lab.experiments.notebook.grid import Grid
from fineness_lab.experiments.notebook.grid_config import comparable, label_of, text_of
from fineness_lab.experiments.notebook.selection import values_of, varying

_MOST_LINES, _MOST_TICKS = 16, 12


@card_of.register(Grid)
def grid_html(grid: Grid) -> str:
    head, *rows = grid_text.table(grid.settings, grid.metrics, grid._estimate)
    failures = html.table(["Failed run", "Why"], grid.failures.items(), limit=10)
    return html.card(
        f"Grid of {grid.record.name}",
        grid.headline.partition(": ")[2],
        *map(html.caution, grid.notes),
        bool(grid.failures) and failures,
        html.table(head, [list(map(html.unbroken, row)) for row in rows], len(rows)),
        html.line(html.muted("Each figure is a mean over the seeds, with its standard error.")),
        html.line("To run it again: ", html.code(command("reproduce", grid.record))),
        outcome=grid.outcome,
    )


@card_of.register(Best)
def best_html(best: Best) -> str:
    others = [label_of(each) for each in best.contenders if each != best.setting]
    return html.card(
        f"Best setting of {best.ranking.name}",
        best.sentence,
        *map(html.caution, best.ranking.notes),
        bool(others) and html.table(["May also be the best"], zip(others), limit=8),
        html.folded("The ranking", html.Html(best.ranking._repr_html_())),
    )


class Scale(NamedTuple):
    """Where a parameter's values lie along the axis."""

    values: list[Any]
    places: list[float]
    numeric: bool

    @classmethod
    def of(cls, values: list[Any]) -> "Scale":
        if all(type(value) in (int, float) for value in values) and len({*values}) == len(values):
            return cls(sorted(values), sorted(map(float, values)), True)
        return cls(values, list(map(float, range(len(values)))), False)

    @property
    def is_log(self) -> bool:
        low, high = self.places[0], self.places[-1]
        uneven = len(self.places) > 2 and float(np.median(self.places)) < 0.35 * high
        return self.numeric and low > 0 and high >= 10 * low and uneven

    def place(self, value: Any) -> float:
        return self.places[list(map(comparable, self.values)).index(comparable(value))]


def default_x(settings: Sequence[Mapping[str, Any]], taken: str | None = None) -> str | None:
    """The numeric parameter with the most values, or else any with the most."""
    scales = {name: Scale.of(values_of(settings, name)) for name in settings[0] if name != taken}

    def merit(name: str) -> tuple[bool, int]:
        return scales[name].numeric and len(scales[name].values) > 1, len(scales[name].values)

    return max(scales, key=merit, default=None)


@plot_of.register(Grid)
def grid_plot(
    grid: Grid,
    ax: Axes | None = None,
    metric: str | None = None,
    x: str | None = None,
    by: str | None = None,
    where: dict[str, Any] | None = None,
) -> Figure:
    title = f"{grid.record.name}" + f" at {label_of(where or {})}" * bool(where)
    if not grid.metrics:
        figures.say(ax := figures.canvas(ax, title), "The notebook logged no metric.")
        return ax.figure
    metric = grid._metric_name(metric or grid.metrics[0])
    for name in filter(None, (x, by)):
        require_choice("parameter", name, grid.settings[0])
    if x and x == by:
        raise InputError(f"x and by must be two parameters; got {x!r} for both.")
    places = grid._selected(where or {})
    x = x or default_x([grid.settings[place] for place in places], by)
    found = [grid._estimate(metric, place).value for place in places]
    values = [value for value in found if not math.isnan(value)] or [math.nan]
    caption = (
        f"{metric} against {x}, {len(places)} settings, from {min(values):.3g} to {max(values):.3g}"
    )
    entries = draw_lines(grid, ax := figures.canvas(ax, title, caption), metric, x, by, places)
    if len(entries) > 1:
        figures.legend(ax, entries, outside=True)
    return ax.figure


def draw_lines(
    grid: Grid, ax: Axes, metric: str, x: str | None, by: str | None, places: Sequence[int]
) -> list[tuple[Any, str]]:
    """A line for each combination of the other parameters. Gives the legend's entries."""
    settings = [grid.settings[place] for place in places]
    scale = Scale.of(values_of(settings, x) if x else ["all"])
    others = sorted((name for name in varying(settings) if name != x), key=lambda name: name != by)
    lines: dict[str, list[int]] = {}
    for place, setting in zip(places, settings, strict=True):
        lines.setdefault(label_of({name: setting[name] for name in others}), []).append(place)
    colours = list(map(comparable, values_of(settings, others[0]))) if others else []
    entries, used, shown = [], list[int](), list(lines.items())[:_MOST_LINES]
    for number, (label, own) in enumerate(shown):
        colour = colours.index(comparable(grid.settings[own[0]][others[0]])) if others else 0
        style = series_style(colour)
        if len(others) > 1:
            style["linestyle"] = LINE_STYLES[used.count(colour) % len(LINE_STYLES)]
        used.append(colour)
        at = np.array([scale.place(grid.settings[place][x]) if x else 0.0 for place in own])
        estimates = [grid._estimate(metric, own[i]) for i in np.argsort(at)]
        # Categories have no order, so their points stand side by side with no line between.
        apart = 0 if scale.numeric else (number - (len(shown) - 1) / 2) * 0.5 / len(shown)
        style |= {} if scale.numeric or len(others) > 1 else {"linestyle": "none"}
        entries.append((_draw(ax, np.sort(at) + apart, estimates, style, scale.numeric), label))
    ax.set_xscale("log" if scale.is_log else "linear")
    if len(scale.values) <= _MOST_TICKS or not scale.numeric:
        texts = [
            f"{v:.4g}" if type(v) is float and scale.numeric else text_of(v) for v in scale.values
        ]
        ax.set_xticks(scale.places, [figures.literal(text, 18) for text in texts])
        ax.set_xticks([], minor=True)
    if not scale.numeric:
        ax.set_xlim(-0.5, len(scale.values) - 0.5)
    cut = f"; the first {_MOST_LINES} of {len(lines)} lines" * (len(lines) > _MOST_LINES)
    bare = any(grid._estimate(metric, place).df <= 0 for place in places)
    about = f"95% intervals{'; a hollow point has none' * bare}{cut}"
    ax.set_xlabel(f"{figures.literal(x or '')} ({about})")
    ax.set_ylabel(figures.literal(metric, 32))
    return entries


def _draw(ax: Axes, at: Any, estimates: Sequence[Any], style: dict[str, Any], joined: bool) -> Any:
    value = np.array([each.value for each in estimates])
    low, high = np.array([each.ci() for each in estimates]).T
    known, colour = np.isfinite(low) & np.isfinite(high), style["color"]
    low, high = np.where(known, low, np.nan), np.where(known, high, np.nan)
    if joined:
        figures.band(ax, at, low, high, colour)
    ax.vlines(at[known], low[known], high[known], colour, alpha=0.35 if joined else 1)
    ax.plot(at[~known], value[~known], "o", color=colour, markerfacecolor="none", ms=7)
    return ax.plot(at, value, marker="o", ms=4, markevery=known.tolist(), **style)[0]
