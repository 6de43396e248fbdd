"""The best setting of a grid, with an interval that allows for having chosen it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fineness_lab.displayable import Displayable
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.digits import with_interval
from fineness_lab.estimates.intervals import K95, Bounds, shared_quantile
from fineness_lab.experiments.notebook.grid_config import label_of
from fineness_lab.metrics.ranking import Ranking


@dataclass(frozen=True, eq=False, repr=False)
class Best(Displayable):
    """The setting that leads a grid. The best of many looks better than it is.

    Attributes
    ----------
    setting : dict
        The parameters of the leader.
    estimate : Estimate
        Its metric. The interval holds for whichever setting had led (Bonferroni).
    contenders : list of dict
        The settings that may be the best, since none is shown to beat them.
    ranking : Ranking
        All the settings in order.
    """

    setting: dict[str, Any]
    estimate: Estimate
    contenders: list[dict[str, Any]]
    ranking: Ranking

    @property
    def sentence(self) -> str:
        """Which setting leads, and whether that is more than noise."""
        count, others = len(self.ranking.scores), len(self.contenders) - 1
        lead = f"{label_of(self.setting)} leads on {self.ranking.measure}"
        if self.estimate.df <= 0:
            why = f"It has no interval, so its lead is not shown: {self.estimate.method}."
            return f"{lead} with {self.estimate.value:.4g}. {why}"
        text = f"{lead} with {with_interval(self.estimate)}, allowing for the choice among {count}."
        if others:
            return f"{text} No clear winner: {others} more may be the best."
        return f"{text} Every other setting is shown to be beaten." if count > 1 else text

    def __repr__(self) -> str:
        return "\n".join([self.sentence, *(f"Note: {note}" for note in self.ranking.notes)])


def best_of(
    ranking: Ranking, settings: Mapping[Any, dict[str, Any]], incomplete: Collection[str]
) -> Best:
    """`settings` has each ranked name's parameters. One that is `incomplete` lost a seed."""
    contenders, count = ranking.contenders, len(ranking.scores)
    leader = next((name for name in contenders if name not in incomplete), contenders[0])
    if passed := contenders[: contenders.index(leader)]:
        names = "; ".join(map(str, passed[:3]))
        note = f"Passed over, though ahead on the seeds that gave a number: {names}."
        ranking = replace(ranking, notes=(*ranking.notes, note))
    estimate = own = ranking.scores[leader]
    low, high = own.ci()
    if count > 1 and own.df > 0 and high > low:
        # So few seeds say little about how the settings move together, so each counts in full.
        interval = partial(_among, own, count)
        wider = (interval(K95)[1] - interval(K95)[0]) / (high - low)
        method = f"{own.method}; corrected for the choice among {count} settings"
        estimate = own.apply(own.value, wider, own.estimand).with_interval(interval, method)
    return Best(settings[leader], estimate, [settings[name] for name in contenders], ranking)


def _among(estimate: Estimate, count: int, k: float) -> Bounds:
    return estimate.bounds(shared_quantile(k, count))
