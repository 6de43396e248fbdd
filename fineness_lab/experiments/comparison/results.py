"""Every fit of a comparison, scored on demand. The analyses are functions of this."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from fineness_lab.engine.objects import object_digest
from fineness_lab.errors import InputError, require_choice
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.joint import over_seeds
from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.experiments.comparison.fit import Fit, FitId
from fineness_lab.experiments.comparison.own_metric import given_metric
from fineness_lab.experiments.comparison.problem import columns_named
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.test_sets import TestSets
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import MetricLike, as_metric, metrics_for
from fineness_lab.metrics.functions import MetricError
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import KINDS, Scored
from fineness_lab.models.features import Features

T = TypeVar("T")
_MOST_RECENT = 48


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """`findings` holds what the run found about its table. Where the arrays were left behind, as
    a repository may leave them, `without_arrays` has the metrics as they were recorded.

    `own_metric` is the user's function, if the run was judged on one and was made in this process.
    A stored run does not load it, and has only the `recorded` values.
    """

    name: str
    config: ComparisonConfig
    test_sets: TestSets
    fits: dict[FitId, Fit]
    source: Source
    findings: Mapping[str, Any] = field(default_factory=dict)
    without_arrays: Mapping[str, Estimate] | None = None
    own_metric: Metric | None = None
    recorded: Mapping[str, Estimate] = field(default_factory=dict)
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"_cache": {}}

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def recent(self, key: Hashable, make: Callable[[], T]) -> T:
        """Like `cached`, for what there is one of for each pair of models, metric or slice."""
        kept: dict[Hashable, T] = self.cached("recent", dict)
        kept[key] = value = kept.pop(key) if key in kept else make()
        if len(kept) > _MOST_RECENT:
            del kept[next(iter(kept))]
        return value

    @cached_property
    def failures(self) -> dict[FitId, str]:
        return {fit_id: why for fit_id, fit in self.fits.items() if (why := fit.failure)}

    @cached_property
    def _successes(self) -> dict[str, dict[FitId, Fit]]:
        found: dict[str, dict[FitId, Fit]] = {}
        for fit_id, fit in self.fits.items():
            if fit_id not in self.failures:
                found.setdefault(fit_id.model, {})[fit_id] = fit
        return found

    @property
    def models(self) -> list[str]:
        """Those with at least one successful fit, but for any that a race dropped."""
        return [model for model in self._successes if model not in self.dropped]

    @cached_property
    def dropped(self) -> dict[str, dict[str, Any]]:
        """When a race dropped each model, and why. Its fits' records say so."""
        return {i.model: why for i, fit in self.fits.items() if (why := fit.record.get("dropped"))}

    @property
    def entrants(self) -> int:
        """How many models the best was chosen from."""
        return len(self._successes)

    @property
    def classes(self) -> list[Any] | None:
        return self.test_sets.target.classes

    @property
    def features(self) -> Features | None:
        return self.source.features

    @property
    def default_metric(self) -> str:
        """What a call that names no metric gets: the run's own, or else accuracy or RMSE."""
        return self.config.metric or next(iter(metrics_for(self.classes is not None)))

    @cached_property
    def main_metric(self) -> str:
        """What the headline ranks by. The Brier score sees more than accuracy does."""
        is_open = self.classes and not self.config.metric
        fits_all = is_open and all(self.has(model, "brier") for model in self._successes)
        return "brier" if fits_all else self.default_metric

    @property
    def metric_names(self) -> list[str]:
        """Those that at least one model can be scored on."""
        usual = metrics_for(self.classes is not None)
        names = [*usual] if self.main_metric in usual else [self.main_metric, *usual]
        return [name for name in names if any(self.has(model, name) for model in self.models)]

    @property
    def workable_metric(self) -> str:
        """The default metric, unless this run was stored and that is the user's function."""
        return self.metric_names[1] if self.is_only_recorded(None) else self.default_metric

    def is_only_recorded(self, metric: MetricLike | None) -> bool:
        return bool(self.config.own_metric) and self.own_metric is None and self._is_own(metric)

    def _is_own(self, metric: MetricLike | None) -> bool:
        return metric is None or (isinstance(metric, str) and metric == self.config.metric)

    def resolve(
        self, metric: MetricLike | None, threshold: float | str | None = None, positive: Any = None
    ) -> Metric:
        """None is the default metric."""
        if self.is_only_recorded(metric):
            raise InputError(
                f"This run was judged on your own metric {self.config.metric}, and opening it runs "
                "no code. Pass that metric, or another, as metric=."
            )
        if metric is None or self._is_own(metric):
            return as_metric(self.own_metric or self.default_metric, threshold, positive)
        return given_metric(metric, threshold, positive)

    def sign(self, metric: MetricLike) -> int:
        if self.config.own_metric and self.is_only_recorded(metric):
            return 1 if self.config.own_metric.get("higher_is_better") else -1
        return self.resolve(metric).sign

    def key(self, metric: Metric) -> str:
        """What a metric's values are cached under. A function may read variables that change."""
        is_fixed = scoring.is_built_in(metric) or metric is self.own_metric
        return str(metric) if is_fixed else object_digest(metric)

    def successes(self, model: str) -> dict[FitId, Fit]:
        if model not in self._successes:
            if causes := [why for fit_id, why in self.failures.items() if fit_id.model == model]:
                raise InputError(f"Every fit of {model!r} failed: {causes[0]}")
            require_choice("model", model, self._successes)
        return self._successes[model]

    def gives(self, model: str) -> str:
        """What all of its fits give: probabilities, scores, decisions or values."""
        kinds = {fit.kind for fit in self.successes(model).values()}
        return max(kinds, key=KINDS.index) if self.classes else "values"

    def has(self, model: str, metric: MetricLike) -> bool:
        return self.lacks(model, metric) is None

    def lacks(self, model: str, metric: MetricLike) -> str | None:
        """Why the model has no value of the metric, if so. Only the run's own is tried for that."""
        if self.is_only_recorded(metric):
            return None if f"{model}.{metric}" in self.recorded else f"{model!r} has no {metric}."
        found = self.resolve(metric)
        if not scoring.can_read(found, self.gives(model)):
            return f"{model!r} has no {found}, since it gives only {self.gives(model)}."

        if str(found) == self.config.metric and self.gives(model) == "scores":
            mixed = (self.unlike_scales(found, model, other) for other in self._successes)
            if why := next(filter(None, mixed), None):
                return why

        def attempt() -> str | None:
            try:
                scoring.value(found, self.scored(model))
            except MetricError as error:
                return f"{model!r} has no {found}. {str(error).rstrip('.')}."
            return None

        is_main = isinstance(metric, str) or scoring.is_built_in(found) or found is self.own_metric
        tried = is_main and str(found) == self.config.metric and self.without_arrays is None
        return self.cached(("lacks", model), attempt) if tried else None

    def unlike_scales(self, metric: Metric, a: str, b: str) -> str | None:
        if metric.threshold in (None, "best") or self.gives(a) == self.gives(b):
            return None
        return (
            f"The threshold of {metric} would cut the {self.gives(a)} of {a!r} and the "
            f"{self.gives(b)} of {b!r}. Calibrate the scores, or say threshold='best'."
        )

    def seeds(self, model: str) -> list[int]:
        found = {fit_id.seed for fit_id in self.successes(model)}
        return [seed for seed in self.config.seeds if seed in found] or sorted(found)

    def completed(self, *models: str, seed: int | None = None) -> tuple[int, ...]:
        """The splits on which each of these models has predictions."""
        seeds = {model: self.seeds(model)[0] if seed is None else seed for model in models}
        return tuple(
            split
            for split in self.test_sets.tests
            if all(FitId(m, split, s) in self.successes(m) for m, s in seeds.items())
        )

    def scored_seeds(self, model: str, splits: tuple[int, ...] | None = None) -> list[int]:
        """The seeds that a metric is the mean over: all that completed these splits."""
        needed = set(self.completed(model) if splits is None else splits)
        return [s for s in self.seeds(model) if needed <= set(self.completed(model, seed=s))]

    def scored(
        self, model: str, splits: tuple[int, ...] | None = None, seed: int | None = None
    ) -> Scored:
        self.require_arrays()
        seed = self.seeds(model)[0] if seed is None else seed
        splits = self.completed(model, seed=seed) if splits is None else tuple(splits)
        if not splits or not set(splits) <= set(self.completed(model, seed=seed)):
            raise InputError(f"No split was completed by {model!r} and what it is compared with.")
        fits = {split: self.fits[FitId(model, split, seed)] for split in splits}
        return self.cached(
            (model, splits, seed), lambda: self.test_sets.scored(fits, self.config.positive)
        )

    def by_seed(self, model: str, splits: tuple[int, ...] | None = None) -> list[Scored]:
        """The predictions of each seed that a metric is the mean over."""
        splits = self.completed(model) if splits is None else splits
        seeds = self.scored_seeds(model, splits) or self.seeds(model)[:1]
        return [self.scored(model, splits, seed) for seed in seeds]

    def metric(
        self,
        model: str,
        metric: MetricLike | None = None,
        *,
        seed: int | None = None,
        splits: tuple[int, ...] | None = None,
    ) -> Estimate:
        name = self.default_metric if metric is None else metric
        if seed is None and isinstance(name, str):
            kept = self.recorded if self.is_only_recorded(name) else self.without_arrays or {}
            if f"{model}.{name}" in kept:
                return kept[f"{model}.{name}"].named(name)
        found = self.resolve(name)
        scoring.require_task(found, self.test_sets.target.task)
        if why := self.lacks(model, name):
            raise InputError(why)
        if seed is None and len(seeds := self.scored_seeds(model, splits)) > 1:
            splits = self.completed(model) if splits is None else splits
            each = tuple(self.metric(model, name, seed=s, splits=splits) for s in seeds)
            return self.recent(each, lambda: over_seeds(each))
        scored, key = self.scored(model, splits, seed), self.key(found)
        cache = (
            self.cached
            if key in (self.main_metric, *metrics_for(bool(self.classes)))
            else self.recent
        )
        return cache((scored, key), lambda: scoring.estimate(found, scored))

    def difference(self, a: str, b: str, metric: MetricLike | None = None) -> Estimate:
        """`a` minus `b`, paired, on the splits that both completed."""
        splits = self.completed(a, b)
        is_kept = self.is_only_recorded(metric) and self.completed(a) == self.completed(b)
        name = self.config.metric if is_kept else self.resolve(metric)
        difference = self.metric(a, metric, splits=splits) - self.metric(b, metric, splits=splits)
        return difference.named(f"{name}, {a} minus {b}")

    def recorded_metrics(self) -> dict[str, Any]:
        metrics: dict[str, Any] = {}
        usual = metrics_for(self.classes is not None)
        by_seed = self.config.metric if self.config.metric in usual else next(iter(usual))
        for model in self.models:
            names = [name for name in self.metric_names if self.has(model, name)]
            only = self.seeds(model)[0] if self.config.recorded_seeds == "first" else None
            metrics |= {f"{model}.{name}": self.metric(model, name, seed=only) for name in names}
            for seed in self.seeds(model)[1:] if by_seed in names else ():
                metrics[f"{model}.{by_seed}.seed{seed}"] = self.metric(model, by_seed, seed=seed)
        for model, why in self.dropped.items():
            metrics |= {f"{model}.dropped_after": why["splits"], f"{model}.behind_by": why["by"]}
        return metrics | {"fits_completed": len(self.fits) - len(self.failures)}

    def columns(self, names: Any) -> tuple[str, ...]:
        if names is None or not (count := np.size(names)) or (isinstance(names, str) and not names):
            return ()
        table = self.source.data.table
        if count == len(table) > table.shape[1]:
            raise InputError(
                "by= takes names of columns, not their values. Put the column in the table: in "
                "compare, drop= keeps it from the models; in compare_predictions, it is a feature."
            )
        return tuple(columns_named(table, names, "slice column"))

    def require_arrays(self) -> None:
        if self.without_arrays is not None:
            raise InputError(
                f"This needs the predictions of {self.name}, and its arrays are not here. "
                "Copy them too, or run the comparison again."
            )
