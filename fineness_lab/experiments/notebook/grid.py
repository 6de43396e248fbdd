"""The result of a grid, read from its record."""

from __future__ import annotations

import json
import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fineness_lab.displayable import Plottable, plot_of, show
from fineness_lab.engine.files import inside
from fineness_lab.engine.record import MalformedRecord, ReproducibilityRecord
from fineness_lab.errors import InputError, require_choice
from fineness_lab.estimates import Estimate, overall
from fineness_lab.experiments.notebook import grid_runs, grid_text
from fineness_lab.experiments.notebook.best import Best, best_of
from fineness_lab.experiments.notebook.grid_config import GridConfig, label_of
from fineness_lab.experiments.notebook.grid_runs import RUNS_FILE, Run
from fineness_lab.experiments.notebook.selection import direction, only_one, selected
from fineness_lab.experiments.notebook.stored import with_home
from fineness_lab.metrics.ranking import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Grid(Plottable):
    """A notebook's runs over settings and seeds. `run_grid` and `load_grid` make it.

    Attributes
    ----------
    record : ReproducibilityRecord
        The one record of all the runs.
    settings : list of dict
        The values of the parameters that vary.
    seeds : list of int
        The seeds that each setting ran with.
    metrics : list of str
        The names that the notebook logged.

    Examples
    --------
    >>> g = fl.run_grid("certify", {}, seeds=[0])
    >>> isinstance(g, fl.Grid), g.seeds
    (True, [0])
    """

    def __init__(self, record: ReproducibilityRecord) -> None:
        if record.kind != "grid":
            raise InputError(f"That is the record of a {record.kind}, and not of a grid.")
        self.record, self._config = record, GridConfig.of(record)
        try:
            self._runs = [Run(**each) for each in json.loads(record.read(RUNS_FILE))["runs"]]
        except (KeyError, TypeError, json.JSONDecodeError) as error:
            raise MalformedRecord(f"The grid's {RUNS_FILE} is malformed: {error}") from None
        if [(run.setting, run.seed) for run in self._runs] != self._config.runs:
            raise MalformedRecord("The grid's config was changed: it does not fit its runs.")
        self.settings: list[dict[str, Any]] = with_home(self._config.settings)
        self.seeds, self.metrics = self._config.seeds, grid_runs.metric_names(self._runs)
        self._by_setting = grid_runs.by_setting(self._runs)
        self._estimates: dict[tuple[str, int], Estimate] = {}

    @property
    def failures(self) -> dict[str, str]:
        """Why each failed run stopped, by its setting and seed."""
        return {
            label_of(self.settings[run.setting] | {"seed": run.seed}): run.failure
            for run in self._runs
            if run.failure
        }

    @property
    def outcome(self) -> str | None:
        """FAIL if a run failed; else the worst verdict that any reached, if they reached one."""
        outcomes = {"FAIL" if run.failure else run.outcome for run in self._runs}
        return overall(filter(None, outcomes)) if any(outcomes) else None

    @property
    def headline(self) -> str:
        """How many runs there are, and how many failed."""
        return grid_text.headline(self.record, self._config, self._runs)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        return grid_text.notes(self.record, self._config, self._runs)

    def frame(self) -> pd.DataFrame:
        """Tabulate the runs.

        Returns
        -------
        DataFrame
            A row a run: its parameters, its `seed`, its metrics, and its `failure` if any failed.
        """
        rows = [self.settings[run.setting] | {"seed": run.seed} for run in self._runs]
        frame = pd.DataFrame({name: _column([row[name] for row in rows]) for name in rows[0]})
        for name in self.metrics:
            values = [run.metrics.get(name, {}).get("value") for run in self._runs]
            frame[_unused(name, frame)] = [math.nan if x is None else x for x in values]
        if self.failures:
            frame[_unused("failure", frame)] = [run.failure for run in self._runs]
        return frame

    def summary(self) -> pd.DataFrame:
        """Tabulate the Estimates over seeds.

        Returns
        -------
        DataFrame
            A row for each setting and `metric`: the parameters, `value`, `se`, and the 95% interval
            from `low` to `high`.
        """
        found = [(s, name) for name in self.metrics for s in range(len(self.settings))]
        axes = {name: [self.settings[s][name] for s, _ in found] for name in self.settings[0]}
        frame = pd.DataFrame({name: _column(values) for name, values in axes.items()})
        rows = [(name, *_numbers(self._estimate(name, s))) for s, name in found]
        for place, title in enumerate(("metric", "value", "se", "low", "high")):
            frame[_unused(title, frame)] = [row[place] for row in rows]
        return frame

    def metric(self, name: str | None = None, /, **setting: Any) -> Estimate:
        """Give one setting's metric as a mean over the seeds. Differences pair seed by seed.

        Parameters
        ----------
        name : str, optional
            One of `metrics`, if there are several.
        **setting
            Values of the parameters, enough to pick one setting. `seed` picks a single run.

        Returns
        -------
        Estimate
            It has no interval if a seed failed, or if nothing measured its error.
        """
        name = self._metric_name(name)
        if "seed" in setting:
            return grid_runs.estimate_of([self._run(setting)], name)
        return self._estimate(name, only_one(self.settings, self._selected(setting)))

    def rank(
        self, metric: str | None = None, higher_is_better: bool | None = None, **setting: Any
    ) -> Ranking:
        """Put the settings in order, with intervals of ranks that hold together.

        Parameters
        ----------
        metric : str, optional
            One of `metrics`, if there are several.
        higher_is_better : bool, optional
            It must be given, unless the metric has the name of a built-in one, such as "auc".
        **setting
            Values that the ranked settings must have.

        Returns
        -------
        Ranking
            Its names are the settings as text, such as ``"n=100, method=a"``.
        """
        name, chosen = self._metric_name(metric), self._selected(setting)
        higher = direction(name, higher_is_better)
        found = {label_of(self.settings[s]): self._estimate(name, s) for s in chosen}
        scores: dict[Any, Estimate] = {k: e for k, e in found.items() if not math.isnan(e.value)}
        if not scores:
            raise InputError(f"None of these settings gave a number for {name!r}.")
        columns = {
            label_of(self.settings[s]): [r.metrics.get(name, {}).get("value") for r in runs]
            for s, runs in self._by_setting.items()
        }
        table = pd.DataFrame(columns, pd.Index(self.seeds, name="seed"), dtype=float)[list(scores)]
        notes = (*self.notes, *grid_text.left_out(found))
        return Ranking(
            scores, higher, self.record.name, name, "setting", "seed", table, notes=notes
        )

    def best(
        self, metric: str | None = None, higher_is_better: bool | None = None, **setting: Any
    ) -> Best:
        """Find the leading setting, with an interval that allows for having chosen it.

        Parameters
        ----------
        metric, higher_is_better, **setting
            As for `rank`.

        Returns
        -------
        Best
            With the `setting`, its `estimate`, and the `contenders` that may be the best.
        """
        ranking = self.rank(metric, higher_is_better, **setting)
        lost = (
            run for run in self._runs if run.metrics.get(ranking.measure, {}).get("value") is None
        )
        incomplete = {label_of(self.settings[run.setting]) for run in lost}
        return best_of(ranking, {label_of(each): dict(each) for each in self.settings}, incomplete)

    def plot(  # type: ignore[override]
        self,
        metric: str | None = None,
        x: str | None = None,
        by: str | None = None,
        *,
        where: dict[str, Any] | None = None,
        ax: Axes | None = None,
        **setting: Any,
    ) -> Figure:
        """Draw a metric against a parameter, with 95% bands. Nothing is averaged but seeds.

        Parameters
        ----------
        metric : str, optional
            One of `metrics`; by default the first.
        x : str, optional
            The parameter along the axis; by default the numeric one with the most values.
        by : str, optional
            The parameter that gives the colours. Any other that varies gets lines of its own.
        where, **setting
            Values at which to hold parameters. `where` is for those named like these arguments.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return show(plot_of, self, ax, metric=metric, x=x, by=by, where=(where or {}) | setting)

    def notebook(self, /, **setting: Any) -> Path:
        """Find the executed notebook of one run. That of a failed run shows where it stopped.

        Parameters
        ----------
        **setting
            Values of the parameters, enough to pick one setting, and a `seed` if not the first.

        Returns
        -------
        pathlib.Path
        """
        if (run := self._run(setting)).notebook is None or self.record.folder is None:
            raise InputError(f"That run left no notebook: {run.failure}.")
        return inside(self.record.folder, run.notebook)

    def point(self, /, **setting: Any) -> ReproducibilityRecord:
        """Give one run as the record of a notebook, for `reproduce` or `compare_runs`.

        Parameters
        ----------
        **setting
            As for `notebook`.

        Returns
        -------
        ReproducibilityRecord
        """
        if (run := self._run(setting)).failure:
            raise InputError(f"That run failed, so it has no record. {run.failure}")
        return grid_runs.point_record(self.record, self._config, run)

    def _metric_name(self, name: str | None) -> str:
        if not self.metrics:
            raise InputError("The notebook logged no metric. Call fl.log_metrics in it.")
        if name is None and len(self.metrics) > 1:
            raise InputError(f"Name a metric: {', '.join(map(repr, self.metrics[:12]))}.")
        require_choice("metric", name := self.metrics[0] if name is None else name, self.metrics)
        return name

    def _estimate(self, name: str, setting: int) -> Estimate:
        if (name, setting) not in self._estimates:
            self._estimates[name, setting] = grid_runs.estimate_of(self._by_setting[setting], name)
        return self._estimates[name, setting]

    def _selected(self, setting: dict[str, Any]) -> list[int]:
        return selected(self.settings, with_home(self._config.parameters), setting)

    def _run(self, setting: dict[str, Any]) -> Run:
        require_choice("seed", seed := setting.get("seed", self.seeds[0]), self.seeds)
        chosen = self._selected({key: value for key, value in setting.items() if key != "seed"})
        return self._by_setting[only_one(self.settings, chosen)][self.seeds.index(seed)]

    def __repr__(self) -> str:
        rows = grid_text.table(self.settings, self.metrics, self._estimate)
        return grid_text.text(self.headline, self.notes, rows, self.failures)


def _column(values: list[Any]) -> pd.Series:
    """Values of several types stay as they are, where pandas would turn None into NaN."""
    kinds = set(map(type, values))
    numbers = kinds == {int, float} and len(set(values)) == len(set(map(repr, values)))
    return pd.Series(values, dtype=None if len(kinds) == 1 or numbers else object)


def _unused(name: str, frame: pd.DataFrame) -> str:
    return _unused(f"{name}_", frame) if name in frame else name


def _numbers(estimate: Estimate) -> tuple[float, ...]:
    return estimate.value, estimate.se if estimate.df > 0 else math.nan, *estimate.ci()
