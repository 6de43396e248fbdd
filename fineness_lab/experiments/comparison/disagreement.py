"""Where two models give different answers, and which was right."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.displayable import Plottable
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.slices import traits
from fineness_lab.metrics import scoring
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored
from fineness_lab.tables.named_rows import NamedRows

SURE = 0.9
GAP_IN_DEVIATIONS = 0.25


def disputed(a: Scored, b: Scored, deviation: float) -> np.ndarray:
    if a.is_classification:
        return a.answer != b.answer
    return np.abs(a.answer - b.answer) > GAP_IN_DEVIATIONS * deviation


@dataclass(frozen=True, eq=False, repr=False)
class Disagreements(Plottable):
    """Where two models answer differently. Shares are means over the repeats.

    Attributes
    ----------
    results : Results
        The comparison's fits.
    a, b : str
        The two models.
    places : array, optional
        The scored rows of one slice, if it is narrowed to that.
    metric : Metric, optional
        Its threshold makes the decisions, in place of the models' own.
    """

    results: Results
    a: str
    b: str
    places: np.ndarray | None = None
    metric: Metric | None = None

    @cached_property
    def splits(self) -> tuple[int, ...]:
        return self.results.completed(self.a, self.b)

    @cached_property
    def sides(self) -> tuple[Scored, Scored]:
        a, b = (self._decided(model) for model in (self.a, self.b))
        return (a, b) if self.places is None else (a.take(self.places), b.take(self.places))

    def _decided(self, model: str, seed: int | None = None) -> Scored:
        scored = self.results.scored(model, self.splits, seed)
        return scoring.decided(self.metric, scored)[1] if self.metric else scored

    @cached_property
    def rows(self) -> np.ndarray:
        rows = self.results.test_sets.arrangement(self.splits).rows
        return rows if self.places is None else rows[self.places]

    @property
    def points(self) -> list[np.ndarray]:
        """Each prediction's place in the plot: the chance given to the truth, or its value."""
        return [s.chance_of_truth if s.is_classification else s.predicted for s in self.sides]

    @cached_property
    def deviation(self) -> float:
        return float(self.results.scored(self.a, self.splits).y.std())

    @cached_property
    def disputed(self) -> np.ndarray:
        return disputed(*self.sides, self.deviation)

    @cached_property
    def wins(self) -> tuple[np.ndarray, np.ndarray]:
        """The disputes in which each side was right or, for regression, closer."""
        a, b = self.sides
        if a.is_classification:
            return self.disputed & a.right, self.disputed & b.right
        closer = np.abs(a.answer - a.y) - np.abs(b.answer - b.y)
        return self.disputed & (closer < 0), self.disputed & (closer > 0)

    @property
    def has_probabilities(self) -> bool:
        return all(side.gives == "probabilities" for side in self.sides)

    @cached_property
    def both_sure(self) -> np.ndarray:
        a, b = self.sides
        return self.disputed & (a.confidence >= SURE) & (b.confidence >= SURE)

    @cached_property
    def rate(self) -> Estimate:
        return self.sides[0].rate(self.disputed, "disputed share")

    @cached_property
    def confident_rate(self) -> Estimate | None:
        a = self.sides[0]
        return a.rate(self.both_sure, "confident disputes") if self.has_probabilities else None

    @cached_property
    def regression_rate(self) -> Estimate:
        """The share of rows that `a` had right and `b` has wrong (regression: `a` was closer)."""
        return self.sides[0].rate(self.wins[0], "newly wrong")

    @cached_property
    def seed_noise(self) -> Estimate | None:
        """How often two seeds of `a` dispute each other; None with one seed."""
        results = self.results
        for seed in results.seeds(self.a)[1:]:
            if set(self.splits) <= set(results.completed(self.a, seed=seed)):
                first, second = (self._decided(self.a, s) for s in (None, seed))
                return first.rate(disputed(first, second, self.deviation), "seed noise")
        return None

    def trait_lift(self) -> pd.DataFrame:
        """Find how much more common each trait is among the disputes than among all rows.

        Returns
        -------
        DataFrame
        """
        disputes, found = self.disputed.sum(axis=0), []
        for name, mask in traits(self.results).items() if disputes.any() else ():
            if (has := mask[self.rows]).any():
                share = disputes[has].sum() / disputes.sum()
                found.append((name, share, has.mean(), share / has.mean()))
        frame = pd.DataFrame(found, columns=["trait", "share_disputed", "share_all", "lift"])
        return NamedRows(
            frame.sort_values("lift", ascending=False, kind="stable", ignore_index=True)
        )

    @property
    def facts(self) -> dict[str, Any]:
        count, (a, b) = int(self.disputed.sum()), self.sides
        facts: dict[str, Any] = {"entries": self.disputed.size, "disputed": count}
        facts["rate"] = count / self.disputed.size
        a_wins, b_wins = (int(wins.sum()) for wins in self.wins)
        if a.is_classification:
            counts = {"a_right_only": a_wins, "b_right_only": b_wins}
            counts["both_wrong"] = count - a_wins - b_wins
            facts["confident_both"] = int(self.both_sure.sum()) if self.has_probabilities else None
        else:
            counts, gaps = {"a_closer": a_wins}, np.abs(a.answer - b.answer)[self.disputed]
            facts["median_gap_std"] = float(np.median(gaps)) / self.deviation if count else None
        return facts | {key: wins / count if count else None for key, wins in counts.items()}

    def frame(self, features: bool = True, limit: int | None = None) -> pd.DataFrame:
        """List the disputed rows, sharpest first.

        Parameters
        ----------
        features : bool
            Add each row's features.
        limit : int, optional
            The most rows to give.

        Returns
        -------
        DataFrame
            ``row`` is the position in the table, from 0.
        """
        results, (a, b) = self.results, self.sides
        repeat, place = at = np.nonzero(self.disputed)
        if a.is_classification:
            sure = [side.confidence[at] for side in self.sides if side.gives == "probabilities"]
            sharpness = np.min([np.ones(len(place)), *sure], axis=0)
        else:
            sharpness = np.abs(a.answer[at] - b.answer[at])
        order = np.argsort(-sharpness)[:limit]
        repeat, place = at = repeat[order], place[order]
        labels = np.array(results.classes or (), object)
        shown: Any = labels.take if results.classes else np.asarray
        columns = {
            "row": self.rows[place],
            "split": np.array(self.splits)[0 if a.folds is None else a.folds[at]],
            "truth": shown(a.y[place]),
            "a": shown(a.answer[at]),
            "b": shown(b.answer[at]),
        }
        if self.has_probabilities:
            columns |= {"a_confidence": a.confidence[at], "b_confidence": b.confidence[at]}
            columns["both_sure"] = self.both_sure[at]
        winner = self.wins[0][at] + 2 * self.wins[1][at]
        columns["right" if results.classes else "closer"] = np.array(["neither", self.a, self.b])[
            winner
        ]
        frame = pd.DataFrame(columns)
        if features and results.features is not None:
            values = results.features.take(self.rows[place]).frame()
            frame = frame.join(values.rename(columns={name: f"{name} (feature)" for name in frame}))
        return NamedRows(frame)

    @property
    def sentence(self) -> str:
        count, verb = int(self.disputed.sum()), "right" if self.results.classes else "closer"
        low, high = self.rate.ci()
        share = f"{self.rate.value:.1%} of predictions [{low:.1%}, {high:.1%}]"
        if not count:
            return f"{self.a} and {self.b} never differ here: {share}."
        a, b = (wins.sum() / count for wins in self.wins)
        return (
            f"{self.a} and {self.b} differ on {share}. "
            f"There {self.a} is {verb} in {a:.0%} and {self.b} in {b:.0%}."
        )

    def __repr__(self) -> str:
        return f"<Disagreements: {self.sentence}>"


def disagreements_of(
    results: Results, a: str, b: str, metric: Metric | None = None
) -> Disagreements:
    metric = metric if metric and metric.threshold is not None else None
    key = ("disagreements", a, b, metric and results.key(metric))
    return results.recent(key, lambda: Disagreements(results, a, b, None, metric))
