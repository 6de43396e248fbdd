"""Two models of a comparison, on a metric and a slice, against the swap limits."""

from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from fineness_lab.display import html
from fineness_lab.display.comparison.analyses import disputes_table
from fineness_lab.display.explorers import controls
from fineness_lab.display.explorers.explorer import Explorer, View
from fineness_lab.display.explorers.naming import Names, keywords
from fineness_lab.display.explorers.picture import Picture
from fineness_lab.errors import InputError
from fineness_lab.estimates.digits import interval_text
from fineness_lab.experiments.comparison import ranking
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.slice_view import SliceView
from fineness_lab.experiments.comparison.slices import tested_places
from fineness_lab.experiments.comparison.swap import Swap
from fineness_lab.experiments.comparison.swap_checks import SwapLimits
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import MetricLike

_LIMITS = {
    "max_quality_drop": ("Max quality drop", 0.1, 0.001),
    "max_slice_drop": ("Max drop in a slice", 0.3, 0.002),
    "max_disagreement": ("Max disagreement", 0.3, 0.002),
    "max_confident_disagreement": ("Max sure disputes", 0.1, 0.001),
    "max_ece_increase": ("Max ECE increase", 0.1, 0.001),
    "max_failed_splits": ("Max failed splits", 10, 1),
    "max_latency_ratio": ("Max latency ratio", 10, 0.1),
    "max_memory_ratio": ("Max memory ratio", 10, 0.1),
}
_ALL_ROWS, _DEFAULT = "all rows", "default"
_OF_CLASSES = ["balanced_accuracy", "f1_macro"]
_OF_ONE_CLASS = ["f1", "precision", "recall", "average_precision"]


class ComparisonExplorer(Explorer):
    """`result` is the Swap, which looks at every slice. `focus` is the chosen slice."""

    def __init__(self, c: Comparison, names: Names, by: Any, metric: MetricLike | None) -> None:
        if len(c.models) < 2:
            raise InputError(f"It takes two models to explore; only {c.models[0]!r} has a fit.")
        self._comparison, self._by = c, c.results.columns(by)
        self._measured: set[str] = set()
        self._metrics: dict[str, MetricLike | None] = _offered(c)
        first, self._own = next(iter(self._metrics)), ("", "")
        if metric not in (None, _DEFAULT):
            found = c.results.resolve(metric)
            first = metric if isinstance(metric, str) else str(found)
            is_named = isinstance(metric, str) or scoring.is_built_in(found)
            self._metrics[first] = first if is_named else found
            self._own = ("", "") if is_named else (first, names.of(metric))
        models, (a, b) = [(model, model) for model in c.models], ranking.pair(c.results)
        slices = [_ALL_ROWS, *tested_places(c.results, c.results.completed(a), self._by)]
        named = {
            "incumbent": controls.choice("Incumbent", models, a),
            "candidate": controls.choice("Candidate", models, b),
            "metric": controls.choice("Metric", [(m, m) for m in self._metrics], first),
            "slice": controls.choice("Slice", [(name, name) for name in slices], _ALL_ROWS),
        }
        unused = [] if c.classes else ["max_confident_disagreement", "max_ece_increase"]
        unused += [] if c.failures else ["max_failed_splits"]
        timed = not c.results.config.predictions
        unused += [] if timed else ["max_latency_ratio", "max_memory_ratio"]
        self._limits = [name for name in _LIMITS if name not in unused]
        for name in self._limits:
            label, most, step = _LIMITS[name]
            named[name] = controls.slider(label, getattr(SwapLimits, name), 0, most, step)
        super().__init__(named, names, lower=self._limits)
        if timed:
            how = "Fits each of the two once more, alone in a fresh process"
            self._add_button("measure", "Measure latency and memory", how, self._measure)
        self._picture = Picture(410, panels=2, legend_rows=4)
        self._slice_view = lru_cache(32)(self._draw_slice)

    @property
    def focus(self) -> SliceView:
        return self._focus(*self._pair, self.setting["slice"])

    @property
    def code(self) -> str:
        arguments, options = [*map(repr, self._pair)], self._options()
        if self.setting["metric"] == self._own[0]:
            del options["metric"]
            arguments.append(f"metric={self._own[1]}")
        name = self._names.of_run(self._comparison.record, "load_comparison")
        return f"{name}.swap({', '.join(arguments)}, {keywords(options)})"

    @property
    def _pair(self) -> tuple[str, str]:
        return self.controls["incumbent"].value, self.controls["candidate"].value

    def _options(self) -> dict[str, Any]:
        setting, defaults = self.setting, asdict(SwapLimits())
        given = {"metric": self._metrics[setting["metric"]], "by": self._by}
        options: dict[str, Any] = {name: value for name, value in given.items() if value}
        options |= {name: setting[name] for name in self._limits if setting[name] != defaults[name]}
        return options | {"measure": self._measured.issuperset(self._pair)}

    def _take(self) -> Swap:
        return self._comparison.swap(*self._pair, **self._options())

    def _measure(self) -> None:
        self._comparison.swap(*self._pair, measure=True, save=False)
        self._measured.update(self._pair)

    def _focus(self, a: str, b: str, name: str) -> SliceView:
        return SliceView(
            self._comparison.results, a, b, None if name == _ALL_ROWS else name, self._by
        )

    def _render(self) -> View:
        focus, chosen = self.focus, self._metrics[self.setting["metric"]]
        # By default a slice is judged on accuracy.
        metric = self._comparison.results.resolve(chosen or "accuracy")
        swap = self._comparison.swap(*self._pair, **self._options(), save=False)
        sentence, rows, picture = self._slice_view(*self._pair, self.setting["slice"])
        drop = focus.drop(metric)
        bounds = drop.ci(simultaneous=focus.choices)
        scores = [
            (model, html.unbroken(f"{metric} {focus.metric(model, metric)}"))
            for model in self._pair
        ]
        lost = f"{drop.estimand} {drop} {interval_text(*bounds, drop.se)}"
        among = f", allowing for {focus.choices} slices" if focus.name else ""
        facts = html.line(
            *(html.join(html.strong(model), ": ", score, ". ") for model, score in scores),
            *(html.unbroken(lost), f"{among}."),
        )
        title = f"On {self.setting['slice']}"
        text = f"{swap!r}\n{title}: {lost}. {sentence}"
        return View(text, html.card(title, sentence, facts, rows), picture, swap._repr_html_())

    def _draw_slice(self, a: str, b: str, name: str) -> tuple[str, html.Html | None, bytes]:
        focus = self._focus(a, b, name)
        disputes, (left, right) = focus.disagreements(), self._picture.cleared()
        focus.calibration().plot(left)
        disputes.plot(right)
        rows = None
        if disputes.disputed.any():
            rows = html.join(html.muted("The sharpest disputed rows:"), disputes_table(disputes, 4))
        return disputes.sentence, rows, self._picture.png()


def _offered(c: Comparison) -> dict[str, MetricLike | None]:
    """The metrics to choose from, first the one that `swap` takes by itself."""
    results, more = c.results, ["mape", "median_ae"]
    if c.classes:
        more = list(_OF_CLASSES)
        with suppress(InputError):
            c.metric(c.models[0], "recall")
            more += _OF_ONE_CLASS
    names = [results.workable_metric, *results.metric_names, *more]
    usable = [name for name in names if not results.is_only_recorded(name)]
    offered: dict[str, MetricLike | None] = {name: name for name in usable}
    return offered if results.config.metric or not c.classes else {_DEFAULT: None} | offered
