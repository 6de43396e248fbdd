"""Racing: the models take the splits in rounds, and one that is clearly behind gets no more."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.digits import interval_text
from fineness_lab.estimates.intervals import t_quantile
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.ranking import ranked
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.metrics.ranking import listed
from fineness_lab.tables.named_rows import NamedRows

# A model is clearly behind at this many paired errors. One split's error does not allow for
# training anew, as that of several does, so there it counts for more.
_ERRORS, _ONE_SPLIT = 2.0, 1.3
_RANDOM_SPLITTERS = {
    f"{repeated}{stratified}{kind}"
    for repeated, kind in (("", "KFold"), ("Repeated", "KFold"), ("", "ShuffleSplit"))
    for stratified in ("", "Stratified")
}


@dataclass(frozen=True, eq=False)
class Referee:
    """Decides from the fits alone, so neither the workers nor the cache can change a race.

    `order` has the splits as they are taken, and `looks` how many are done after each round.
    """

    order: tuple[int, ...]
    looks: list[int]
    alike: bool
    _scores: dict[tuple[str, str, tuple[int, ...]], Estimate] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan) -> "Referee":
        order, alike = list(plan.splits), _are_alike(plan)
        if not alike:
            # No one period or block speaks for the rest, so start with both ends and the middle.
            order = list(dict.fromkeys([order[-1], order[0], order[len(order) // 2], *order]))
        looks = [n for n in (1, 2, 3, *(5 * 2**i for i in range(8))) if n < len(order)]
        return cls(tuple(order), [n for n in looks if alike or n >= 3] + [len(order)], alike)

    def due(self, results: Results) -> dict[str, tuple[int, ...]]:
        """The splits that each model still in the race must have after the next round."""
        done, out = _splits_done(results), self.dropped(results)
        running = [model for model in done if model not in out]
        later = [n for n in self.looks if n > max(done.values()) and len(running) > 1]
        return dict.fromkeys(running, self.order[: min(later, default=None)])

    def dropped(self, results: Results) -> dict[str, dict[str, Any]]:
        """Who is out, and why. That is asked anew each round, since a leader can fall."""
        done, metric = _splits_done(results), results.main_metric
        failed = {fit_id.model for fit_id in results.failures}
        judged = [m for m in results.models if m not in failed and results.has(m, metric)]
        found = {}
        for model in judged:
            splits = self.order[: done[model]]
            if len(splits) == len(self.order):
                continue
            own = self._merit(results, model, splits)
            rivals = {m: self._merit(results, m, splits) for m in judged if done[m] >= len(splits)}
            for rival in sorted(rivals, key=lambda m: np.nan_to_num(-rivals[m].value, nan=np.inf)):
                # A leader that has since fallen below this model no longer counts against it.
                since = self._merit(results, rival, self.order[: done[rival]]).value
                if since >= own.value or since >= rivals[rival].bounds(3)[0]:
                    gap = rivals[rival] - own
                    if rival != model and self._is_clear(results, rival, model, splits, gap):
                        behind = {"behind": rival, "by": gap.value, "se": gap.se}
                        found[model] = {"splits": len(splits), **behind}
                    break
        return found

    def _is_clear(
        self, results: Results, leader: str, model: str, splits: tuple[int, ...], gap: Estimate
    ) -> bool:
        errors = t_quantile(_ERRORS, gap.df) * (_ONE_SPLIT if len(splits) == 1 else 1)
        each = (
            self._merit(results, leader, (s,)).value > self._merit(results, model, (s,)).value
            for s in splits
        )
        return gap.value > errors * gap.se > 0 and (self.alike or all(each))

    def _merit(self, results: Results, model: str, splits: tuple[int, ...]) -> Estimate:
        """The headline's metric, with the sign that makes higher better."""
        metric, splits = results.main_metric, tuple(sorted(splits))
        if (key := (model, metric, splits)) not in self._scores:
            try:
                found = results.metric(model, metric, splits=splits) * results.sign(metric)
            except InputError as error:
                found = Estimate.undefined(str(error))
            self._scores[key] = found
        return self._scores[key]


def _are_alike(plan: Plan) -> bool:
    """Whether the splits are known to be drawn at random. A list of them may be sites or years."""
    runs = [np.mean(np.diff(np.sort(s.test), prepend=-2) > 1) for s in plan.splits.values()]
    is_shuffled = plan.config.splitter in _RANDOM_SPLITTERS and min(runs) > 0.3
    return bool(is_shuffled or not plan.config.splitter) and not plan.config.time


def _splits_done(results: Results) -> dict[str, int]:
    splits: dict[str, set[int]] = {}
    for fit_id in results.fits:
        splits.setdefault(fit_id.model, set()).add(fit_id.split)
    return {model: len(found) for model, found in splits.items()}


def dropped_frame(results: Results) -> pd.DataFrame:
    rows = pd.DataFrame(
        list(results.dropped.values()), pd.Index(list(results.dropped), name="model")
    )
    rows = rows.reindex(columns=["splits", "behind", "by", "se"])
    return NamedRows(rows.sort_values(["splits", "by"], ascending=[False, True], kind="stable"))


def race_text(results: Results) -> str:
    """Which models were dropped and when, and the winner's interval."""
    total, metric, out = len(results.test_sets.tests), results.main_metric, dropped_frame(results)
    if out.empty:
        why = "no model was clearly behind" if total > 1 else "there is only one split"
        return f"The race saved no fit: {why}."
    stages = [
        f"after {splits} of {total} splits, {listed(list(names.index))}"
        for splits, names in out.groupby("splits")
    ]
    text = f"The race dropped {len(out)} model{'s' * (len(out) > 1)}: {'; '.join(stages)}."
    for winner in ranked(results)[:1]:
        found = results.metric(winner, metric)
        low, high = found.ci(simultaneous=results.entrants)
        if math.isfinite(high - low):
            text += (
                f" Allowing for the choice, the {metric} of {winner} lies in "
                f"{interval_text(low, high, found.se)}."
            )
    return text
