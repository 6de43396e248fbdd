"""The table behind a comparison, read only when something needs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fineness_lab.engine.data import RunData
from fineness_lab.errors import LabError
from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.problem import Problem
from fineness_lab.experiments.comparison.splits import Split
from fineness_lab.models.features import Features


@dataclass(eq=False)
class Source:
    """`made` is the plan of a run that was made in this process, with its models as they were."""

    config: ComparisonConfig
    found: RunData | Callable[[], RunData]
    own_splits: Sequence[Split] = field(default_factory=list)
    made: Plan | None = None

    @cached_property
    def data(self) -> RunData:
        return self.found if isinstance(self.found, RunData) else self.found()

    @cached_property
    def plan(self) -> Plan:
        """The problem and its splits. A stored run's has no models, as those are its code."""
        if not self.config.models:
            raise LabError(
                "The lab did not fit these models, so it does not know their training rows."
            )
        return self.made or Plan.of(
            Problem.of(self.data, self.config), self.config, {}, self.own_splits
        )

    @cached_property
    def features(self) -> Features | None:
        """None where they were not given, or can no longer be found as they were."""
        try:
            if self.config.models:
                return self.plan.problem.features
            table = self.data.table
        except LabError:
            return None
        names = self.config.feature_names(list(table.columns))
        return Features.of(table[names]) if names else None

    @property
    def is_lost(self) -> bool:
        """Whether the run had features, which can no longer be found."""
        return bool(self.config.models or self.config.features) and self.features is None
