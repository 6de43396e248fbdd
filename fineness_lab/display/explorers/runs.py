"""The run history: browse it, set two runs side by side, and reproduce one."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from fineness_lab.display import figures, html
from fineness_lab.display.explorers import controls
from fineness_lab.display.explorers.explorer import Explorer, View
from fineness_lab.display.explorers.naming import Names, out_argument
from fineness_lab.display.explorers.picture import Picture
from fineness_lab.display.explorers.watching import last_changes
from fineness_lab.display.history import described, search
from fineness_lab.display.palette import BLUE, GREY, ORANGE
from fineness_lab.engine.history import read_history
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.project import histories
from fineness_lab.engine.reproduction import ReproduceReport, reproduce
from fineness_lab.engine.side_by_side import compare_runs
from fineness_lab.engine.store import output_root, run_folders
from fineness_lab.errors import InputError
from fineness_lab.estimates.digits import metric_text
from fineness_lab.trust.listing import runs

_PAGE = 8
_NO_RUN = ""


class RunsExplorer(Explorer):
    """`result` is the two runs side by side or, with `b=""`, the record of `a`.

    `reproductions` holds the report of each run that the button has reproduced, by its id.
    """

    def __init__(self, source: Any, names: Names) -> None:
        self._given = source if isinstance(source, pd.DataFrame) else None
        self._out = source if self._given is None else source.attrs["out"]
        self._root = output_root(self._out)
        self._read_at: object = None
        self.reproductions: dict[str, ReproduceReport] = {}
        self._runs = self._read()
        if self._runs.empty:
            raise InputError(
                f"There are no runs in {self._out} yet. Make one, as with "
                "fl.compare('breast_cancer'), or name another output folder."
            )
        newest = self._runs.iloc[0]
        others = self._runs.iloc[1:]
        alike = [*others.index[others["series"] == newest["series"]]]
        alike += [*others.index[others["kind"] == newest["kind"]], _NO_RUN]
        labels = self._labels()
        named = {
            "search": controls.text("Search", "a name, date, parameter, level or status"),
            "page": controls.choice("Page", self._pages(), 1),
            "a": controls.choice("Run a", labels, newest["run_id"]),
            "b": controls.choice("Run b", [("none", _NO_RUN), *labels], alike[0]),
        }
        super().__init__(named, names, lower=["a", "b"])
        warning = "Computes it again from its data. This runs the code that its record names."
        self._add_button("reproduce", "Reproduce run a", warning, self._reproduce)
        self._open = lru_cache(2)(self._load)
        self._pair_view = lru_cache(64)(self._view_of)
        self._picture = Picture(230, legend_rows=1)
        self._picture.figure.axes[0].xaxis.set_major_locator(
            MaxNLocator(integer=True, min_n_ticks=1)
        )

    def _folders(self) -> list[Path]:
        """Where a run is added, and where one of the newest gains evidence."""
        return [*self._root.glob("runs/*"), *(run / "evidence" for run in self._newest)]

    def _read(self) -> pd.DataFrame:
        self._newest = run_folders(*histories(self._root))[-2 * _PAGE :]
        self._read_at = last_changes(self._folders())
        table = runs(self._root) if self._given is None else self._given
        return described(table, read_history(self._root)[0])

    def _labels(self) -> list[tuple[str, str]]:
        rows = self._runs.itertuples()
        return [(f"{run.run_id[:6]} {run.kind} {run.name} {run.apart}", run.run_id) for run in rows]

    def _pages(self) -> list[tuple[str, int]]:
        return [(str(page), page) for page in range(1, math.ceil(len(self._runs) / _PAGE) + 1)]

    def set(self, **setting: Any) -> Self:
        """As for any explorer. A run that was just recorded can be chosen.

        Parameters
        ----------
        **setting
            A value for each control to move, by its name.

        Returns
        -------
        Explorer
            This explorer.
        """
        with self._held():
            self._settle()
        return super().set(**setting)

    def _settle(self) -> None:
        if self._read_at == last_changes(self._folders()):
            return
        self._runs = self._read()
        self._pair_view.cache_clear()
        labels = self._labels()
        menus: dict[str, list[Any]] = {
            "page": self._pages(),
            "a": labels,
            "b": [("none", _NO_RUN), *labels],
        }
        for name, options in menus.items():
            controls.offer(self.controls[name], options)

    @property
    def code(self) -> str:
        a, b = self._chosen()
        call = f"compare_runs({a!r}, {b!r}" if b else f"load_record({a!r}"
        return f"{self._names.lab}.{call}{out_argument(self._root)})"

    def _chosen(self) -> tuple[str, str]:
        return self.setting["a"], self.setting["b"]

    def _take(self) -> Any:
        return self._open(*self._chosen())

    def _load(self, a: str, b: str) -> Any:
        return compare_runs(a, b, out=self._root) if b else load_record(a, out=self._root)

    def _view_of(self, a: str, b: str) -> tuple[str, str, bytes]:
        result = self._open(a, b)
        return repr(result), result._repr_html_(), self._draw(a, b)

    def _reproduce(self) -> None:
        a = self._chosen()[0]
        self.reproductions[a] = reproduce(load_record(a, out=self._root))
        self._read_at = None

    def _render(self) -> View:
        a, b = self._chosen()
        text, below, picture = self._pair_view(a, b)
        if (report := self.reproductions.get(a)) is not None:
            text, below = f"{text}\n{report!r}", report._repr_html_() + below
        return View(f"{len(self._runs):,} runs\n{text}", self._listing(a, b), picture, below)

    def _listing(self, a: str, b: str) -> str:
        found = search(self._runs, self.setting["search"])
        pages = max(1, math.ceil(len(found) / _PAGE))
        page = min(self.setting["page"], pages)
        rows = [
            (
                html.strong(" ".join(k for k, x in (("a", a), ("b", b)) if x == run.run_id)),
                html.join(html.code(run.run_id), html.line(html.muted(html.unbroken(run.made)))),
                html.join(f"{run.kind} {run.name} ", html.muted(run.apart)),
                _headline(run),
                html.flow(bool(run.level) and html.badge(run.level), self._reproduced(run)),
            )
            for run in found.iloc[(page - 1) * _PAGE : page * _PAGE].itertuples()
        ]
        headers = ["", "Run, and UTC time", "What", "Headline", ""]
        sentence = (
            f"{len(found):,} of {len(self._runs):,} runs, newest first; page {page} of {pages}."
        )
        return html.card("Runs", sentence, html.table(headers, rows))

    def _reproduced(self, run: Any) -> html.Html | None:
        outcome = self.reproductions.get(run.run_id, run.reproduced)
        if pd.isna(outcome):
            return None
        return html.badge("REPRODUCED" if outcome else "NOT REPRODUCED")

    def _draw(self, a: str, b: str) -> bytes:
        """The runs whose headline is the same measure as that of `a`, on the same data."""
        table = self._runs.iloc[::-1].sort_values("created_at", kind="stable")
        alike = table[table["series"] == table.at[a, "series"]]
        x, value = np.arange(1, len(alike) + 1), alike["value"].to_numpy()
        (ax,) = self._picture.cleared()
        figures.canvas(ax, f"{table.at[a, 'kind']} {table.at[a, 'name']}: run after run")
        ax.errorbar(x, value, alike["se"], fmt=".", color=GREY, label="±1 standard error")
        for name, run, colour, marker in (("a", a, BLUE, "o"), ("b", b, ORANGE, "D")):
            if (at := alike.index == run).any():
                ax.plot(x[at], value[at], marker, color=colour, ms=8, zorder=3, label=f"run {name}")
        ax.set(xlabel="Runs, oldest first", xlim=(0.5, len(x) + 0.5))
        ax.set_ylabel(figures.literal(table.at[a, "measure"], 24))
        return self._picture.png()


def _headline(run: Any) -> html.Html | None:
    if math.isnan(run.value):
        return None
    number = f"{run.value:g}" if math.isnan(run.se) else metric_text(run.value, run.se)
    return html.join(html.muted(run.metric), " ", html.unbroken(number))
