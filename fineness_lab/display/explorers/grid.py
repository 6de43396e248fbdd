"""A grid: pick the axes, and open the notebook behind a point."""

import math
import os
from html import escape
from typing import Any
from urllib.parse import quote

from fineness_lab.display import figures, html
from fineness_lab.display.executed import notebook_html
from fineness_lab.display.explorers import controls
from fineness_lab.display.explorers.explorer import Explorer, View
from fineness_lab.display.explorers.naming import Names, keywords
from fineness_lab.display.explorers.picture import Picture
from fineness_lab.display.notebook.grid import Scale, default_x, draw_lines
from fineness_lab.display.palette import GREY
from fineness_lab.engine.reproduction import ReproduceReport, reproduce
from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.digits import with_interval
from fineness_lab.experiments.notebook.grid import Grid
from fineness_lab.experiments.notebook.grid_config import label_of
from fineness_lab.experiments.notebook.selection import values_of, varying


class GridExplorer(Explorer):
    """`result` is the metric of the chosen point. Parameters on neither axis stay at that point's.

    `reproductions` holds the report of each run that the button has reproduced.
    """

    def __init__(self, grid: Grid, names: Names) -> None:
        grid._metric_name(next(iter(grid.metrics), None))  # With no metric there is nothing to see.
        self._grid, self._points = grid, {label_of(s): n for n, s in enumerate(grid.settings)}
        self.reproductions: dict[tuple[str, int], ReproduceReport] = {}
        axes, x = [(name, name) for name in grid.settings[0]], default_x(grid.settings)
        by = next((name for name in varying(grid.settings) if name != x), "")
        named = {
            "metric": controls.choice("Metric", [(m, m) for m in grid.metrics], grid.metrics[0]),
            "x": controls.choice("Along the axis", axes or [("none", "")], x or ""),
            "by": controls.choice("A line for each", [("none", ""), *axes], by),
            "point": controls.choice(
                "Point", [(p, p) for p in self._points], next(iter(self._points))
            ),
            "seed": controls.choice("Seed", [(str(s), s) for s in grid.seeds], grid.seeds[0]),
        }
        super().__init__(named, names, lower=["point", "seed"])
        warning = "Runs this point's notebook again, with this seed."
        self._add_button("reproduce", "Reproduce this run", warning, self._reproduce)
        self._picture = Picture(340, legend_rows=2)

    @property
    def code(self) -> str:
        """A line of Python that gives `result`."""
        arguments = filter(None, [repr(self.setting["metric"]), keywords(self._values)])
        return f"{self._name}.metric({', '.join(arguments)})"

    @property
    def _name(self) -> str:
        return self._names.of_run(self._grid.record, "load_grid")

    @property
    def _values(self) -> dict[str, Any]:
        return self._grid.settings[self._points[self.setting["point"]]]

    @property
    def _run(self) -> dict[str, Any]:
        return self._values | {"seed": self.setting["seed"]}

    def _take(self) -> Estimate:
        return self._grid.metric(self.setting["metric"], **self._values)

    def _reproduce(self) -> None:
        report = reproduce(self._grid.point(**self._run))
        self.reproductions[self.setting["point"], self.setting["seed"]] = report

    def _render(self) -> View:
        grid, metric, point = self._grid, self.setting["metric"], self.setting["point"]
        estimate, run = self._take(), label_of(self._run)
        why = f" There is no interval: {estimate.method}." * (estimate.df <= 0)
        text = f"{metric} at {point}: {with_interval(estimate)}.{why}"
        above = html.card(grid.headline, text, *map(html.caution, grid.notes))
        failure, cells = grid.failures.get(run), html.join()
        if grid._run(self._run).notebook:
            cells = notebook_html(grid.notebook(**self._run))
        value = failure or f"{metric} was {grid.metric(metric, **self._run).value:.6g}."
        below: str = html.card(f"The run of {run}", value, html.folded("Its notebook", cells))
        if (report := self.reproductions.get((point, self.setting["seed"]))) is not None:
            text, below = f"{text}\n{report!r}", report._repr_html_() + below
        return View(text, above, self._draw(estimate), below)

    def _draw(self, chosen: Estimate) -> bytes:
        grid, x, by = self._grid, self.setting["x"], self.setting["by"]
        # A list of settings need not cross its parameters, and is then shown whole.
        crossed = math.prod(len(values_of(grid.settings, name)) for name in self._values)
        held = {name: value for name, value in self._values.items() if name not in (x, by)}
        held = held if crossed == len(grid.settings) else {}
        places, (ax,) = grid._selected(held), self._picture.cleared()
        figures.canvas(ax, grid.record.name + f" at {label_of(held)}" * bool(held))
        entries = draw_lines(grid, ax, self.setting["metric"], x or None, by or None, places)
        for artist, label in entries if len(entries) > 1 else ():
            artist.set_label(figures.literal(label, 22))
        scale = Scale.of(values_of([grid.settings[p] for p in places], x) if x else ["all"])
        at = scale.place(self._values[x]) if x else 0.0
        # Points of categories stand a little apart, so the ring goes to where this one was drawn.
        drawn = (xy for artist, _ in entries for xy in artist.get_xydata() if xy[1] == chosen.value)
        at = min((xy[0] for xy in drawn), key=lambda place: abs(place - at), default=at)
        ax.plot(at, chosen.value, "o", ms=14, mfc="none", color=GREY, mew=2, label="the point")
        return self._picture.png()

    def _code_html(self) -> str:
        """With a link to the file, which JupyterLab opens."""
        try:
            path = quote(os.path.relpath(self._grid.notebook(**self._run)).replace(os.sep, "/"))
        except (InputError, ValueError):
            return super()._code_html()
        style = "text-decoration:underline"
        link = f'<a style="{style}" target="_blank" href="{escape(path)}">Open its notebook</a>'
        call = html.code(f"{self._name}.notebook({keywords(self._run)})")
        return (
            html.line(html.Html(link), " in a new tab, or find it with ", call)
            + super()._code_html()
        )
