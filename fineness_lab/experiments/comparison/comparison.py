"""The result of a comparison, and the way in to each analysis of it."""

import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from fineness_lab.displayable import Plottable, report_of, show
from fineness_lab.engine.files import inside, read_bytes
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.errors import InputError, LabError, require_choice
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.comparison import analysis, ranking
from fineness_lab.experiments.comparison.calibration import Calibration
from fineness_lab.experiments.comparison.cell import Cell, CellId
from fineness_lab.experiments.comparison.disagreement import Disagreements
from fineness_lab.experiments.comparison.problem import columns_named
from fineness_lab.experiments.comparison.slices import Slices
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.suspects import Flag, flags_of
from fineness_lab.experiments.comparison.swap import Swap, SwapLimits, decide_swap
from fineness_lab.experiments.comparison.testbed import Testbed
from fineness_lab.metrics.builtin import metrics_for, score
from fineness_lab.metrics.scored import Scored
from fineness_lab.models import Features, Fitted
from fineness_lab.models.spec import code_of
from fineness_lab.tables import Reading
from fineness_lab.trust.attempts import Attempts, attempts_of

if TYPE_CHECKING:
    from fineness_lab.trust.checks import RunLedger

T = TypeVar("T")
_MOST_RECENT = 48


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Plottable):
    """Every fit of a comparison, scored on demand. Further seeds only measure seed noise."""

    _view = "comparison.comparison"

    name: str
    testbed: Testbed
    cells: dict[CellId, Cell]
    config: dict[str, Any]
    source: Source
    record: ReproducibilityRecord | None = None
    folder: Path | None = None
    _cache: dict[Any, Any] = field(default_factory=dict, init=False)

    def cached(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def recent(self, key: Any, make: Callable[[], T]) -> T:
        """Like `cached`, for what there is one of for each pair of models, metric or slice."""
        kept: dict[Any, T] = self.cached("recent", dict)
        kept[key] = value = kept.pop(key) if key in kept else make()
        if len(kept) > _MOST_RECENT:
            del kept[next(iter(kept))]
        return value

    def with_record(self, record: ReproducibilityRecord) -> "Comparison":
        comparison = replace(self, record=record)
        comparison._cache.update(self._cache)
        return comparison

    @cached_property
    def failures(self) -> dict[CellId, str]:
        return {cell_id: why for cell_id, cell in self.cells.items() if (why := cell.failure)}

    @cached_property
    def models(self) -> list[str]:
        """Those with at least one successful fit."""
        return list(dict.fromkeys(c.model for c in self.cells if c not in self.failures))

    @property
    def task(self) -> str:
        return self.testbed.target.task

    @property
    def classes(self) -> list[Any] | None:
        return self.testbed.target.classes

    @property
    def metric_names(self) -> list[str]:
        return list(metrics_for(self.classes is not None))

    @property
    def main_metric(self) -> str:
        return self.config["metric"]

    @property
    def reading(self) -> Reading | None:
        """What was read: rows, column types, missing values, and rows without a target."""
        return self.source.reading

    @cached_property
    def features(self) -> Features | None:
        """None where they were not given, or can no longer be found as they were."""
        try:
            if self.source.plan is not None:
                return self.source.plan.problem.features
            table = self.source.table
        except LabError:
            return None
        table = table[self.config.get("features", list(table.columns))]
        return Features.of(table) if table.shape[1] else None

    @cached_property
    def flags(self) -> list[Flag]:
        """Reasons for doubt: features that give the target away, ids, dates, failed fits."""
        return flags_of(self)

    def seeds(self, model: str) -> list[int]:
        if model not in self.models:
            causes = [why for cell, why in self.failures.items() if cell.model == model]
            if causes:
                raise InputError(f"Every fit of {model!r} failed: {causes[0]}")
            require_choice("model", model, self.models)
        found = {c.seed for c in self.cells if c.model == model and c not in self.failures}
        return [*(s for s in self.config.get("seeds", ()) if s in found)] or sorted(found)

    def completed(self, *models: str, seed: int | None = None) -> tuple[int, ...]:
        """The splits on which each of these models has predictions."""
        seeds = {model: self.seeds(model)[0] if seed is None else seed for model in models}
        return tuple(
            split
            for split in self.testbed.tests
            if all(
                (cell := CellId(model, split, s)) in self.cells and cell not in self.failures
                for model, s in seeds.items()
            )
        )

    def scored(
        self, model: str, splits: tuple[int, ...] | None = None, seed: int | None = None
    ) -> Scored:
        seed = self.seeds(model)[0] if seed is None else seed
        splits = self.completed(model, seed=seed) if splits is None else splits
        if not splits:
            raise InputError(f"No split was completed by {model!r} and what it is compared with.")
        predictions: Any = {s: self.cells[CellId(model, s, seed)].predicted for s in splits}
        return self.cached((model, splits, seed), lambda: self.testbed.scored(predictions))

    def metric(
        self,
        model: str,
        metric: str | None = None,
        *,
        seed: int | None = None,
        splits: tuple[int, ...] | None = None,
    ) -> Estimate:
        """The difference of two is paired wherever they were scored on the same rows and folds."""
        name, scored = metric or self.main_metric, self.scored(model, splits, seed)
        return self.cached((scored, name), lambda: score(scored, name))

    def difference(self, a: str, b: str, metric: str | None = None) -> Estimate:
        """`a` minus `b`, paired, on the splits that both completed."""
        splits = self.completed(a, b)
        difference = self.metric(a, metric, splits=splits) - self.metric(b, metric, splits=splits)
        return difference.named(f"{metric or self.main_metric}, {a} minus {b}")

    def summary(self) -> pd.DataFrame:
        """One row a model: each metric with its error and interval, and the cost of a fit."""
        return analysis.summary(self)

    def calibration(self, label: Any = None, per_class: bool = False) -> Calibration:
        """For one class, for each in turn, or by default the positive class or the top choice."""
        return Calibration.of(self, label, per_class)

    def slices(
        self, a: str | None = None, b: str | None = None, *, metric: str | None = None, by: Any = ()
    ) -> Slices:
        """The metric within slices; given two models, what is lost from `a` to `b` in each."""
        return Slices.of(self, a, b, metric or self.main_metric, self.columns(by))

    def disagreements(self, a: str | None = None, b: str | None = None) -> Disagreements:
        a, b = self.pair(a, b)
        return self.recent(("disagreements", a, b), lambda: Disagreements(self, a, b))

    def swap(
        self,
        incumbent: str | None = None,
        candidate: str | None = None,
        *,
        metric: str | None = None,
        by: Iterable[str] | str = (),
        measure: bool | None = None,
        save: bool = True,
        **limits: Any,
    ) -> Swap:
        """Can `candidate` replace `incumbent`? `limits` are the fields of SwapLimits.

        Latency and memory are measured in a fresh process, once a model. `measure=False` skips
        that. For a stored run it covers built-in models only, unless `measure=True`.
        """
        a, b = self.pair(incumbent, candidate, failed_too=True)
        metric = metric or self.main_metric
        swap = decide_swap(self, a, b, metric, self.columns(by), SwapLimits.of(limits), measure)
        if save:
            analysis.save_swap(self, swap)
        return swap

    def certify(self) -> "RunLedger":
        """Gather evidence on this very run, and give its level. This refits its models once."""
        from fineness_lab.experiments.comparison.trust import certify

        self._cache["trust"] = ledger = certify(self)
        return ledger

    @property
    def trust(self) -> "RunLedger | None":
        """What `certify` last found, which the displays then show."""
        return self._cache.get("trust")

    def attempts(self) -> Attempts:
        """How much was tried on this data, and the best model's interval corrected for it."""
        best = ranking.ranked(self)[0]
        return attempts_of(self.record, self.metric(best).named(f"{self.main_metric} of {best}"))

    def analyze(self) -> Path:
        """Write the analysis files, and return their folder."""
        return analysis.write_analysis(self)

    def report(self) -> Path:
        """Write the analysis, the report and a snapshot of both. Returns the report's path."""
        return show(report_of, self)

    def fitted(self, model: str, split: int | None = None) -> Fitted:
        """A model kept with `retain=True`. This loads a pickle, so trust the folder first."""
        split = self.completed(model)[0] if split is None else split
        require_choice("split", split, self.completed(model))
        path = self.cells[CellId(model, split, self.seeds(model)[0])].record.get("model_path")
        root = self.folder.parent if self.folder else self.record and self.record.root
        if not path or not root:
            raise InputError(f"{model!r} was not retained. Run again with retain=True.")
        return pickle.loads(read_bytes(inside(root, path)))

    def pair(self, a: str | None, b: str | None, failed_too: bool = False) -> tuple[str, str]:
        """Two model names; by default the first two."""
        names = (
            list(dict.fromkeys(cell.model for cell in self.cells)) if failed_too else self.models
        )
        a = next((name for name in names if name != b), names[0]) if a is None else a
        b = next((name for name in names if name != a), a) if b is None else b
        for name in (a, b):
            if name not in names:
                self.seeds(name)
        return a, b

    def columns(self, names: Any) -> tuple[str, ...]:
        return tuple(columns_named(self.source.table, names, "slice column")) if names else ()

    @property
    def headline(self) -> str:
        return ranking.headline(self)

    def recorded_metrics(self) -> dict[str, Any]:
        metrics: dict[str, Any] = {}
        for model in self.models:
            metrics |= {f"{model}.{name}": self.metric(model, name) for name in self.metric_names}
            for seed in self.seeds(model)[1:]:
                metrics[f"{model}.{self.main_metric}.seed{seed}"] = self.metric(model, seed=seed)
        return metrics | {"fits_completed": len(self.cells) - len(self.failures)}

    def details(self) -> dict[str, Any]:
        """For the record: the headline metric, and what tells one attempt from another."""
        details: dict[str, Any] = {"headline": f"{ranking.ranked(self)[0]}.{self.main_metric}"}
        if plan := self.source.plan:
            return details | {"code": code_of(plan.models.values())}
        made = {cell.model: fit.record.get("fit_key") for cell, fit in self.cells.items()}
        return details | {"rows_key": self.testbed.key, "candidates": made}

    def __repr__(self) -> str:
        cells = [["", *self.metric_names]]
        cells += [[m, *(str(self.metric(m, n)) for n in self.metric_names)] for m in self.models]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        title = f"Comparison on {self.name}: {ranking.design(self)}"
        notes = [*(flag.text for flag in self.flags), *self.attempts().notes]
        level = [] if self.trust is None else [self.trust.brief]
        return "\n".join([title, self.headline, *level, *table, *(f"Note: {n}" for n in notes)])
