"""Two models of a comparison: the swap verdict, and the rows behind it."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fineness_lab.display import html
from fineness_lab.display.comparison.analyses import disputes_table, rows_table
from fineness_lab.display.comparison.swap import checks_html, swap_html
from fineness_lab.display.explorers import controls, judging
from fineness_lab.display.explorers.explorer import Explorer, View
from fineness_lab.display.explorers.judging import COST, DEFAULT, PRICES
from fineness_lab.display.explorers.naming import Names, keywords
from fineness_lab.display.explorers.picking import Panel, Picker, side_by_side
from fineness_lab.display.explorers.picture import WIDTH, Picture
from fineness_lab.display.explorers.watching import folders_of
from fineness_lab.engine.files import plain
from fineness_lab.errors import InputError
from fineness_lab.estimates.digits import interval_text
from fineness_lab.experiments.comparison import ranking
from fineness_lab.experiments.comparison.analysis import saved_swaps
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.picked import Picked
from fineness_lab.experiments.comparison.slice_view import SliceView
from fineness_lab.experiments.comparison.slices import tested_places
from fineness_lab.experiments.comparison.swap import Swap
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import MetricLike, cost
from fineness_lab.metrics.metric import Metric

_ALL_ROWS, _SIDES, _ROWS_SHOWN = "all rows", ("incumbent", "candidate"), 6
_PANEL = (WIDTH // 2, 400)
# What makes two saved verdicts the same one.
_DECISION = ("metric", "thresholds", "given", "slice_columns", "sentence")


class ComparisonExplorer(Explorer):
    """`result` is the Swap, which looks at every slice. `focus` is the chosen slice."""

    def __init__(self, c: Comparison, names: Names, setting: dict[str, Any]) -> None:
        """This takes out of `setting` what is no plain value of a control."""
        if len(c.models) < 2:
            raise InputError(f"It takes two models to explore; only {c.models[0]!r} has a fit.")
        self._comparison, self._by = c, c.results.columns(setting.pop("by", ()))
        self._measured: set[str] = set()
        self._metrics = judging.offered_metrics(c)
        if setting.keys() & PRICES.keys() and COST in self._metrics:
            setting.setdefault("metric", COST)
        first = self._offer(setting.pop("metric", None) or next(iter(self._metrics)), setting)
        prices = {name: setting[name] for name in PRICES if name in setting}
        setting["metric"] = self._metrics[first] if first not in (DEFAULT, COST) else first
        a, b = self._shown_pair = ranking.pair(c.results)
        models = [(model, model) for model in c.models]
        slices = [_ALL_ROWS, *tested_places(c.results, c.results.completed(a), self._by)]
        self._limits = judging.limit_controls(c)
        named = {
            "incumbent": controls.choice("Incumbent", models, a),
            "candidate": controls.choice("Candidate", models, b),
            "metric": controls.choice("Metric", [(m, m) for m in self._metrics], first),
            "slice": controls.choice("Slice", [(name, name) for name in slices], _ALL_ROWS),
            **judging.decision_controls(c, prices if len(prices) == len(PRICES) else {}),
            **self._limits,
        }
        super().__init__(named, names, lower=self._limits)
        self._open_on_the_default_pair(setting)
        self._pickers = {
            name: Picker(axes, _PANEL) for axes, name in enumerate(("stretch", "region"), 1)
        }
        self.controls |= self._pickers
        self._pictures.children = list(self._pickers.values())
        for picker in self._pickers.values():
            picker.observe(self._moved, "value")
        self._add_button("save", "Save this verdict", "The report then shows it", self._take)
        if not c.results.config.predictions:
            how = "Fits each of the two once more, alone in a fresh process"
            self._add_button("measure", "Measure latency and memory", how, self._measure)
        self._add_button("clear", "Clear what is picked", "In both plots", self._clear)
        self._picture = Picture(_PANEL[1], legend_rows=4, width=_PANEL[0])
        self._curves, self._points = (
            lru_cache(16)(self._draw_curves),
            lru_cache(16)(self._draw_points),
        )

    def _open_on_the_default_pair(self, setting: dict[str, Any]) -> None:
        """A side that was not named is the one that `swap` would take, on the chosen metric."""
        with self._held():
            for name in setting.keys() & {"threshold", *PRICES} & self.controls.keys():
                controls.put(name, self.controls[name], setting[name])
        is_named = self._metric() is not None or self.setting.get("threshold") is not None
        old, new = (setting.get(side) for side in _SIDES)
        pair = ranking.pair(
            self._comparison.results, old, new, self._judged_on() if is_named else None
        )
        setting |= zip(_SIDES, pair, strict=True)
        self._shown_pair = pair

    @property
    def focus(self) -> SliceView:
        """The chosen slice, decided at the chosen threshold."""
        name, results = self.setting["slice"], self._comparison.results
        name = None if name == _ALL_ROWS else name
        return SliceView(results, *self._pair, name, self._by, self._judged_on())

    @property
    def rows(self) -> pd.DataFrame:
        """The rows that are picked in the plots; with nothing picked, all those of the slice."""
        return self._picked_rows().frame()

    @property
    def code(self) -> str:
        return self._call("swap", self._options())

    def set(self, **setting: Any) -> Self:
        """As for any explorer. To give a cost is to choose the metric "cost".

        Parameters
        ----------
        **setting
            A value for each control to move, by its name.

        Returns
        -------
        Explorer
            This explorer.
        """
        if setting.keys() & PRICES.keys() and COST in self._metrics:
            setting.setdefault("metric", COST)
        if setting.get("metric") is not None:
            setting["metric"] = self._offer(setting["metric"], setting)
            with self._held():
                controls.offer(self.controls["metric"], [(m, m) for m in self._metrics])
        return super().set(**setting)

    def _offer(self, metric: MetricLike, setting: dict[str, Any]) -> str:
        """The metric's name in the menu. A cost goes into `setting`, as values of its controls."""
        if metric in (DEFAULT, COST) and metric in self._metrics:
            return str(metric)
        # Net benefit means nothing until it has a threshold, which is a control of its own.
        if metric == "net_benefit":
            self._metrics[metric] = metric
            return metric
        found = self._comparison.results.resolve(metric)
        if COST in self._metrics and (prices := judging.prices_of(found)):
            threshold = {} if found.threshold is None else {"threshold": found.threshold}
            setting |= prices | threshold | setting
            return COST
        name = metric if isinstance(metric, str) else str(found)
        self._metrics[name] = (
            name if isinstance(metric, str) or scoring.is_built_in(found) else metric
        )
        return name

    @property
    def _pair(self) -> tuple[str, str]:
        return self.controls["incumbent"].value, self.controls["candidate"].value

    def _metric(self) -> MetricLike | None:
        setting = self.setting
        if setting["metric"] == COST:
            return str(cost(**{name: setting[name] for name in PRICES}))
        return self._metrics[setting["metric"]]

    def _judged_on(self) -> Metric:
        """By default a slice is judged on accuracy."""
        results, threshold = self._comparison.results, self.setting.get("threshold")
        metric = self._metric() or "accuracy"
        if (
            threshold is not None
            and metric != "net_benefit"
            and results.resolve(metric).on != "prediction"
        ):
            raise InputError(f'{metric} takes no threshold. Set the threshold to "default" first.')
        return results.resolve(metric, threshold)

    def _options(self) -> dict[str, Any]:
        setting = self.setting
        given = {
            "metric": self._metric(),
            "threshold": setting.get("threshold"),
            "by": self._by or None,
        }
        options: dict[str, Any] = {
            name: value for name, value in given.items() if value is not None
        }
        options |= {name: setting[name] for name in self._limits if setting[name] != DEFAULT}
        if self._measured.issuperset(self._pair):
            return options | {"measure": True}
        # What a saved verdict measured is known, and must not be left out of the next one.
        checks = (self._saved() or {}).get("checks", ())
        is_known = any(c["check"] == "latency" and c["observed"] is not None for c in checks)
        return options if is_known else options | {"measure": False}

    def _call(self, method: str, options: dict[str, Any]) -> str:
        arguments = [*map(repr, self._pair)]
        if not isinstance(options.get("metric", ""), str):
            arguments.append(f"metric={self._names.of(options.pop('metric'))}")
        # A run that is opened by its id has neither other runs' models nor a user's metric.
        c = self._comparison
        is_whole = len(c.origin.runs) == 1 and not c.results.config.own_metric
        name = self._names.of_run(c.record if is_whole else None, "load_comparison")
        return f"{name}.{method}({', '.join(filter(None, [*arguments, keywords(options)]))})"

    def _pasted(self) -> str:
        setting = self.setting
        if not (picked := {name: setting[name] for name in self._pickers if setting[name]}):
            return self.code
        focus, options = self.focus, self._options()
        kept = ("by", "metric", "threshold") if self._judged_on().threshold is not None else ("by",)
        picked |= {"slice": focus.name} if focus.name else {}
        picked |= {name: options[name] for name in kept if name in options}
        return f"display({self.code})\n{self._call('rows_behind', picked)}"

    def _take(self) -> Swap:
        return self._comparison.swap(*self._pair, **self._options())

    def _measure(self) -> None:
        self._comparison.swap(*self._pair, measure=True, save=False)
        self._measured.update(self._pair)

    def _clear(self) -> None:
        self.set(**dict.fromkeys(self._pickers))

    def _saved(self) -> dict[str, Any] | None:
        swaps = saved_swaps(self._comparison.results, self._comparison.origin)
        return next((s for s in swaps if (s["incumbent"], s["candidate"]) == self._pair), None)

    def _folders(self) -> list[Path]:
        return folders_of(self._comparison.record)

    def _settle(self) -> None:
        # To pick the other side's model is to exchange the two.
        if len(set(self._pair)) == 1 and self._pair[0] in self._shown_pair:
            for side, model in zip(_SIDES, reversed(self._shown_pair), strict=True):
                self.controls[side].value = model
        if len(set(self._pair)) == 1:
            raise InputError(f"It takes two different models; both are {self._pair[0]!r}.")
        for name in PRICES.keys() & self.controls.keys():
            self.controls[name].layout.display = None if self.setting["metric"] == COST else "none"

    def _picked_rows(self) -> Picked:
        return self.focus.picked(self.setting["region"], self.setting["stretch"])

    def _render(self) -> View:
        focus, metric = self.focus, self._judged_on()
        swap = self._comparison.swap(*self._pair, **self._options(), save=False)
        self._shown_pair = self._pair
        judging.reach_the_observed(self._limits, swap)
        drop, results = focus.drop(metric), self._comparison.results
        bounds = drop.ci(simultaneous=focus.choices)
        lost = f"{drop.estimand.removeprefix(f'{metric} ')} {drop}"
        lost += f" {interval_text(*bounds, drop.se)}"
        if metric.relative and "share" not in lost:
            lost += f", as a share of that of {focus.a}"
        among = f", allowing for {focus.choices} slices" if focus.name else ", for this pair alone"
        place = (*self._pair, focus.name)
        cut = results.key(metric) if metric.threshold == "best" else metric.threshold
        sentence, sharpest, points = self._points(*place, cut, metric.positive)
        facts = html.line(
            *(html.strong(title := f"On {self.setting['slice']}"), f", by {metric}: "),
            *(f"{model} {focus.metric(model, metric)}; " for model in self._pair),
            f"{lost}{among}. {sentence}",
        )
        saved = html.line(html.muted(self._status(swap)))
        card = swap_html(swap, facts, saved, checks=False)
        rows = self._rows_card(sharpest)
        panels = zip(self._pickers.values(), (self._curves(*place), points), strict=True)
        picture = side_by_side([picker.show(panel) for picker, panel in panels])
        text = f"{swap!r}\n{title}: {lost}. {sentence}"
        checks = html.card("The checks", None, checks_html(swap), outcome=swap.overall)
        return View(text, card, picture, checks, rows)

    def _status(self, swap: Swap) -> str:
        origin = self._comparison.origin
        if origin.record is None and origin.folder is None:
            return "This comparison is not stored, so it has no report to save a verdict for."
        if (saved := self._saved()) is None:
            return "Not saved: this run has no saved verdict on this pair."
        now = plain(swap.to_dict())
        differing = [key for key in _DECISION if plain(saved.get(key)) != now[key]]
        if differing == ["sentence"]:
            why = (
                "The intervals above also allow for later runs on this question, if there are any."
            )
            return (
                f"Not saved. This setting's saved verdict is older, and {saved['overall']}. {why}"
            )
        if not differing:
            where = "the report" if origin.is_current else "this run's exported page"
            return f"Saved: {where} shows this verdict."
        given = keywords({name: saved["thresholds"].get(name) for name in saved.get("given", ())})
        how = f"on {saved.get('metric')}, with {given or 'the default limits'}"
        return f"Not saved. The saved verdict is {saved['overall']} {how}."

    def _rows_card(self, sharpest: html.Html | None) -> str:
        if not any(picker.value for picker in self._pickers.values()):
            hint = "Drag across either plot to see the rows behind it."
            return html.card("The sharpest disputed rows", html.muted(hint), sharpest)
        picked = self._picked_rows()
        table = rows_table(picked.frame(_ROWS_SHOWN), *self._pair, _ROWS_SHOWN)
        note = "A range that was picked by eye describes these rows, and proves nothing of others."
        sentence = " ".join(picked.sentences)
        return html.card("The picked rows", sentence, table, html.line(html.muted(note)))

    def _draw_curves(self, *key: object) -> Panel:
        self.focus.calibration().plot(self._picture.cleared()[0])
        return Panel.of(self._picture)

    def _draw_points(self, *key: object) -> tuple[str, html.Html | None, Panel]:
        disputes = self.focus.disagreements()
        disputes.plot(self._picture.cleared()[0])
        sharpest = disputes_table(disputes, 4) if disputes.disputed.any() else None
        return disputes.sentence, sharpest, Panel.of(self._picture)
