"""Two models on one slice: their metrics, their calibration and their disputes."""

from __future__ import annotations

from dataclasses import dataclass, replace

from fineness_lab.errors import require_choice
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.comparison.calibration import Calibration, Line, calibration_of
from fineness_lab.experiments.comparison.disagreement import Disagreements, disagreements_of
from fineness_lab.experiments.comparison.picked import Picked, ranges
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.slices import drops_of, scores_within, tested_places
from fineness_lab.metrics.builtin import MetricLike
from fineness_lab.metrics.metric import Metric


@dataclass(frozen=True, eq=False)
class SliceView:
    """`name` is one of the slices that `by` gives, or None for all rows.

    The threshold of `judged_on`, if it has one, makes the decisions that are disputed.
    """

    results: Results
    a: str
    b: str
    name: str | None = None
    by: tuple[str, ...] = ()
    judged_on: Metric | None = None

    def __post_init__(self) -> None:
        if self.name is not None:
            require_choice("slice", self.name, tested_places(self.results, self.splits, self.by))

    @property
    def splits(self) -> tuple[int, ...]:
        return self.results.completed(self.a, self.b)

    @property
    def choices(self) -> int:
        """Among how many slices this one was chosen, which its intervals must allow for."""
        return len(tested_places(self.results, self.splits, self.by)) if self.name else 1

    def metric(self, model: str, metric: MetricLike) -> Estimate:
        if self.name is None:
            return self.results.metric(model, metric, splits=self.splits)
        return scores_within(
            self.results, model, self.splits, self.results.resolve(metric), self.by
        )[self.name]

    def drop(self, metric: MetricLike) -> Estimate:
        """What is lost from `a` to `b`."""
        results = self.results
        place = tested_places(results, self.splits, self.by)[self.name] if self.name else None
        drops = drops_of(results, self.a, self.b, results.resolve(metric))
        return drops.between(self.metric(self.a, metric), self.metric(self.b, metric), place)

    def disagreements(self) -> Disagreements:
        whole = disagreements_of(self.results, self.a, self.b, self.judged_on)
        if self.name is None:
            return whole
        return replace(
            whole, places=tested_places(self.results, self.splits, self.by)[self.name][0]
        )

    def picked(self, region: object = None, stretch: object = None) -> Picked:
        region = None if region is None else ranges("region", region, 2)
        stretch = None if stretch is None else ranges("stretch", stretch, 1)
        return Picked(self.disagreements(), self.calibration(), region, stretch)

    def calibration(self) -> Calibration:
        whole = {line.model: line for line in calibration_of(self.results, None, False).lines}
        return Calibration(
            [
                self._narrowed(whole[model])
                for model in dict.fromkeys((self.a, self.b))
                if model in whole
            ]
        )

    def _narrowed(self, line: Line) -> Line:
        results, splits = self.results, self.splits
        scored = results.scored(line.model, splits)
        if self.name is None and scored is line.scored:
            return line

        def narrow() -> Line:
            part = (
                scored.take(*tested_places(results, splits, self.by)[self.name])
                if self.name
                else scored
            )
            return Line(line.model, part, line.label, line.class_name, line.seed)

        return results.recent(("line", line.model, splits, self.name, self.by), narrow)
