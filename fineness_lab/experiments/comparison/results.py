"""Every fit of a comparison, scored on demand. The analyses are functions of this."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from fineness_lab.errors import InputError, require_choice
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.joint import over_seeds
from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.experiments.comparison.fit import Fit, FitId
from fineness_lab.experiments.comparison.problem import columns_named
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.test_sets import TestSets
from fineness_lab.metrics.builtin import has_input, metrics_for, score
from fineness_lab.metrics.scored import KINDS, Scored
from fineness_lab.models.features import Features

T = TypeVar("T")
_MOST_RECENT = 48


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """`findings` holds what the run found about its table. Where the arrays were left behind, as
    a repository may leave them, `without_arrays` has the metrics as they were recorded.
    """

    name: str
    config: ComparisonConfig
    test_sets: TestSets
    fits: dict[FitId, Fit]
    source: Source
    findings: Mapping[str, Any] = field(default_factory=dict)
    without_arrays: Mapping[str, Estimate] | None = None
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
        """Those with at least one successful fit."""
        return list(self._successes)

    @property
    def classes(self) -> list[Any] | None:
        return self.test_sets.target.classes

    @property
    def features(self) -> Features | None:
        return self.source.features

    @property
    def main_metric(self) -> str:
        return self.config.metric

    @property
    def metric_names(self) -> list[str]:
        """Those that at least one model can be scored on."""
        names = metrics_for(self.classes is not None)
        return [name for name in names if any(self.has(model, name) for model in self.models)]

    def successes(self, model: str) -> dict[FitId, Fit]:
        if model not in self._successes:
            if causes := [why for fit_id, why in self.failures.items() if fit_id.model == model]:
                raise InputError(f"Every fit of {model!r} failed: {causes[0]}")
            require_choice("model", model, self.models)
        return self._successes[model]

    def gives(self, model: str) -> str:
        """What all of its fits give: probabilities, scores, decisions or values."""
        kinds = {fit.kind for fit in self.successes(model).values()}
        return max(kinds, key=KINDS.index) if self.classes else "values"

    def has(self, model: str, metric: str) -> bool:
        return has_input(self.gives(model), metric)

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

    def metric(
        self,
        model: str,
        metric: str | None = None,
        *,
        seed: int | None = None,
        splits: tuple[int, ...] | None = None,
    ) -> Estimate:
        name = metric or self.main_metric
        require_choice("metric", name, metrics_for(self.classes is not None))
        if not self.has(model, name):
            raise InputError(f"{model!r} has no {name}, since it gives only {self.gives(model)}.")
        if self.without_arrays and seed is None and f"{model}.{name}" in self.without_arrays:
            return self.without_arrays[f"{model}.{name}"]
        if seed is None and len(seeds := self.scored_seeds(model, splits)) > 1:
            splits = self.completed(model) if splits is None else splits
            each = tuple(self.metric(model, metric, seed=s, splits=splits) for s in seeds)
            return self.recent(each, lambda: over_seeds(each))
        scored = self.scored(model, splits, seed)
        return self.cached((scored, name), lambda: score(scored, name))

    def difference(self, a: str, b: str, metric: str | None = None) -> Estimate:
        """`a` minus `b`, paired, on the splits that both completed."""
        splits = self.completed(a, b)
        difference = self.metric(a, metric, splits=splits) - self.metric(b, metric, splits=splits)
        return difference.named(f"{metric or self.main_metric}, {a} minus {b}")

    def recorded_metrics(self) -> dict[str, Any]:
        metrics: dict[str, Any] = {}
        for model in self.models:
            names = [name for name in self.metric_names if self.has(model, name)]
            only = self.seeds(model)[0] if self.config.recorded_seeds == "first" else None
            metrics |= {f"{model}.{name}": self.metric(model, name, seed=only) for name in names}
            for seed in self.seeds(model)[1:] if self.main_metric in names else ():
                metrics[f"{model}.{self.main_metric}.seed{seed}"] = self.metric(model, seed=seed)
        return metrics | {"fits_completed": len(self.fits) - len(self.failures)}

    def pair(self, a: str | None, b: str | None, failed_too: bool = False) -> tuple[str, str]:
        """Two model names; by default the first two."""
        names = list(dict.fromkeys(fit.model for fit in self.fits)) if failed_too else self.models
        a = next((name for name in names if name != b), names[0]) if a is None else a
        b = next((name for name in names if name != a), a) if b is None else b
        for name in (a, b):
            if name not in names:
                self.successes(name)
        return a, b

    def columns(self, names: Any) -> tuple[str, ...]:
        return tuple(columns_named(self.source.data.table, names, "slice column")) if names else ()

    def require_arrays(self) -> None:
        if self.without_arrays is not None:
            raise InputError(
                f"This needs the predictions of {self.name}, and its arrays are not here. "
                "Copy them too, or run the comparison again."
            )
