"""The run history: browse it, set two runs side by side, and reproduce one."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from fineness_lab.display import figures, html
from fineness_lab.display.explorers import controls
from fineness_lab.display.explorers.explorer import Explorer, View
from fineness_lab.display.explorers.naming import Names, out_argument
from fineness_lab.display.explorers.picture import Picture
from fineness_lab.display.palette import BLUE, GREY, ORANGE
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.reproduction import ReproduceReport, reproduce
from fineness_lab.engine.side_by_side import compare_runs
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
        table = source if isinstance(source, pd.DataFrame) else runs(source)
        self._out, self._lab = table.attrs["out"], names.lab
        if table.empty:
            raise InputError(f"There are no runs to explore in {self._out}.")
        self._runs = table.set_index("run_id", drop=False)
        self.reproductions: dict[str, ReproduceReport] = {}
        labels = [
            (f"{run.run_id[:6]} {run.kind} {run.name}", run.run_id) for run in table.itertuples()
        ]
        newest = table["run_id"].iloc[0]
        alike = table["run_id"][table["kind"] == table["kind"].iloc[0]]
        before = alike.iloc[1] if len(alike) > 1 else _NO_RUN
        pages = range(1, math.ceil(len(table) / _PAGE) + 1)
        named = {
            "search": controls.text("Search"),
            "page": controls.choice("Page", [(str(page), page) for page in pages], 1),
            "a": controls.choice("Run a", labels, newest),
            "b": controls.choice("Run b", [("none", _NO_RUN), *labels], before),
        }
        super().__init__(named, names, lower=["a", "b"])
        warning = "Computes it again from its data. This runs the code that its record names."
        self._add_button("reproduce", "Reproduce run a", warning, self._reproduce)
        self._open = lru_cache(2)(self._load)
        self._pair_view = lru_cache(64)(self._view_of)
        self._picture = Picture(230)
        self._picture.figure.axes[0].xaxis.set_major_locator(
            MaxNLocator(integer=True, min_n_ticks=1)
        )

    @property
    def code(self) -> str:
        a, b = self._chosen()
        call = f"compare_runs({a!r}, {b!r}" if b else f"load_record({a!r}"
        return f"{self._lab}.{call}{out_argument(self._out)})"

    def _chosen(self) -> tuple[str, str]:
        return self.setting["a"], self.setting["b"]

    def _take(self) -> Any:
        return self._open(*self._chosen())

    def _load(self, a: str, b: str) -> Any:
        return compare_runs(a, b, out=self._out) if b else load_record(a, out=self._out)

    def _view_of(self, a: str, b: str) -> tuple[str, str, bytes]:
        result = self._open(a, b)
        return repr(result), result._repr_html_(), self._draw(a, b)

    def _reproduce(self) -> None:
        a = self._chosen()[0]
        self.reproductions[a] = reproduce(load_record(a, out=self._out))

    def _render(self) -> View:
        a, b = self._chosen()
        text, below, picture = self._pair_view(a, b)
        if (report := self.reproductions.get(a)) is not None:
            text, below = f"{text}\n{report!r}", report._repr_html_() + below
        return View(f"{len(self._runs):,} runs\n{text}", self._listing(a, b), picture, below)

    def _listing(self, a: str, b: str) -> str:
        found, search = self._runs, self.setting["search"]
        words = found["run_id"] + " " + found["kind"] + " " + found["name"] + " " + found["metric"]
        for word in search.split():
            found = found[words[found.index].str.contains(word, case=False, regex=False)]
        pages = max(1, math.ceil(len(found) / _PAGE))
        page = min(self.setting["page"], pages)
        rows = [
            (
                html.strong(" ".join(k for k, x in (("a", a), ("b", b)) if x == run.run_id)),
                html.code(run.run_id),
                ""
                if pd.isna(run.created_at)
                else html.unbroken(f"{run.created_at:%Y-%m-%d %H:%M}"),
                f"{run.kind} {run.name}",
                _headline(run),
                self._reproduced(run),
                bool(run.level) and html.badge(run.level),
            )
            for run in found.iloc[(page - 1) * _PAGE : page * _PAGE].itertuples()
        ]
        headers = ["", "Run", "Made, UTC", "What", "Headline", "", ""]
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
        """The runs whose headline is the same measure as that of `a`, on data of the same name."""
        table = self._runs.iloc[::-1].sort_values("created_at", kind="stable")
        measure = table["metric"].str.rpartition(".")[2]
        same_name = (table["name"] == table.at[a, "name"]) | (table.index == b)
        alike = table[(measure == measure[a]) & same_name & (table["kind"] == table.at[a, "kind"])]
        x, value = np.arange(1, len(alike) + 1), alike["value"].to_numpy()
        (ax,) = self._picture.cleared()
        figures.canvas(ax, f"{table.at[a, 'kind']} {table.at[a, 'name']}: run after run")
        ax.errorbar(x, value, alike["se"], fmt=".", color=GREY, label="±1 standard error")
        for name, run, colour, marker in (("a", a, BLUE, "o"), ("b", b, ORANGE, "D")):
            if (at := alike.index == run).any():
                ax.plot(x[at], value[at], marker, color=colour, ms=8, zorder=3, label=f"run {name}")
        ax.set(xlabel="Runs, oldest first", xlim=(0.5, len(x) + 0.5))
        ax.set_ylabel(figures.literal(measure[a], 24))
        return self._picture.png()


def _headline(run: Any) -> html.Html | None:
    if math.isnan(run.value):
        return None
    number = f"{run.value:g}" if math.isnan(run.se) else metric_text(run.value, run.se)
    return html.join(html.muted(run.metric), " ", html.unbroken(number))
