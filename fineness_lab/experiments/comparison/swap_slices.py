"""The check of a swap's slices. Each slice is judged by its interval, and the worst is reported."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fineness_lab.estimates import Decision, Estimate, judge, overall
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.slices import (
    SliceRow,
    Slices,
    drops_of,
    scores_within,
    tested_places,
)
from fineness_lab.experiments.comparison.swap_checks import SwapCheck, to_settle, unmeasured
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import BUILT_IN
from fineness_lab.metrics.drops import Drops
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored

NAME, MIN_ROWS = "worst slice", 30


@dataclass(frozen=True)
class SliceCheck:
    results: Results
    slices: Slices
    metric: Metric
    by: tuple[str, ...]
    limit: float

    def worst(self) -> SwapCheck:
        found, left_out = [], defaultdict(list)
        for entry in self.slices.entries:
            if entry.rows >= MIN_ROWS and (decision := self._decision(entry)) is not None:
                found.append((decision, entry))
            elif entry.rows < MIN_ROWS or entry.estimate.df > 0:
                left_out["Too small to pass"].append(entry.name)
            else:
                left_out["No error can be measured in"].append(entry.name)
        listed = " ".join(f"{why}: {'; '.join(names)}." for why, names in left_out.items())
        if not found:
            return unmeasured(NAME, self.limit, listed or "There are no slices.")
        verdict = overall(decision.outcome for decision, _ in found)
        deciding = (pair for pair in found if pair[0].outcome == verdict)
        decision, entry = max(deciding, key=lambda pair: _badness(pair[0]))
        share = (entry.estimate.n or 1) / self.results.scored(self._pair[0], self._splits).units.n
        where = f"{entry.name} ({entry.rows:,} rows), of {len(self.slices.entries)} slices"
        how = entry.estimate.estimand.removeprefix(f"{self.metric} drop")
        parts = [f"{where}, in {self.metric}{how}.", to_settle(decision, share), listed]
        note = " ".join(filter(None, parts))
        return SwapCheck(NAME, decision.estimate.value, self.limit, verdict, note, decision)

    def _decision(self, entry: SliceRow) -> Decision | None:
        """None for a slice that can tell nothing, and gives no sign of harm."""
        decision = self._judged(entry.estimate)
        if decision.outcome != INCONCLUSIVE:
            return decision
        if harm := self._harm_unseen(entry.name, decision):
            return self._judged(Estimate.undefined(harm))
        a = self._pair[0]
        own = scores_within(self.results, a, self._splits, self.metric, self.by)[entry.name]
        if math.isnan(entry.estimate.value):
            return None if math.isnan(own.value) else decision
        if entry.estimate.value > self.limit:
            return decision
        # Would a model that never differed from the incumbent pass here?
        drops = drops_of(self.results, a, a, self.metric)
        same = drops.between(own, own.twin(), self._places[entry.name])
        return decision if self.limit < 0 or self._judged(same) else None

    def _harm_unseen(self, name: str, decision: Decision) -> str:
        """A metric is blind where it has no interval, and AUC or F1 where there is one class.

        The MAE never is, nor accuracy, nor for a ranking of both classes the AUC.
        """
        drops, place = drops_of(self.results, *self._pair, self.metric), self._places[name]
        is_lone = drops.old.is_classification and not np.ptp(drops.old.y[place[0]])
        sides = [scoring.decided(self.metric, side)[1] for side in (drops.old, drops.new)]
        # A precision of no rows counts as 0, with an interval that no data would narrow.
        may_be_silent = drops.old.is_classification and decision.estimate.value > self.limit
        if may_be_silent and _falls_silent(*(side.take(*place) for side in sides)):
            return "the candidate never predicts a class there that the incumbent finds"
        if not (is_lone or math.isinf(decision.high - decision.low)):
            return ""
        plain = BUILT_IN["accuracy" if drops.old.is_classification else "mae"]
        plain = BUILT_IN["auc"] if self.metric.on != "prediction" and not is_lone else plain
        old, new = (scoring.estimate(plain, side.take(*place)) for side in sides)
        if self._judged(Drops(plain, *sides).between(old, new, place)).outcome != FAIL:
            return ""
        why = "its rows are all of one class" if is_lone else "the drop has no interval"
        return f"{why}, while {plain} goes from {old.value:.3g} to {new.value:.3g}"

    def _judged(self, lost: Estimate) -> Decision:
        return judge(lost, at_most=self.limit, simultaneous=self.slices.tests)

    @property
    def _pair(self) -> tuple[str, str]:
        assert self.slices.pair is not None
        return self.slices.pair

    @property
    def _splits(self) -> tuple[int, ...]:
        return self.results.completed(*self._pair)

    @property
    def _places(self) -> Mapping[str, scoring.Part]:
        return tested_places(self.results, self._splits, self.by)


def _falls_silent(old: Scored, new: Scored) -> bool:
    """Whether `new` never predicts a class that `old` predicts clearly better than chance."""
    said = old.answer[0]
    if len(found := said[np.isin(said, new.answer, invert=True)]) < MIN_ROWS:
        return False
    right = np.isin(said, found) & (said == old.y)
    chance = (np.bincount(old.y, minlength=said.max() + 1) / len(old.y))[found]
    return bool(right.sum() - chance.sum() > 3 * np.sqrt(chance @ (1 - chance)) + 1e-9)


def _badness(decision: Decision) -> tuple[bool, bool, float]:
    """First a slice that has no value, then one that seems past the limit, and surest of that."""
    value = decision.estimate.value
    if value > decision.at_most:
        return False, True, decision.low if decision.low > 0 else -1 / (value - decision.at_most)
    return math.isnan(value), False, decision.high
