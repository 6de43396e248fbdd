"""Many estimates in order, with intervals of ranks that hold together."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fineness_lab.displayable import Displayable, Plottable
from fineness_lab.errors import InputError, require_choice
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.digits import interval_text, with_interval
from fineness_lab.estimates.units import Array
from fineness_lab.metrics.standings import Standings, mean_ranks, more_items, standings_of

_LINES = 25


@dataclass(frozen=True, eq=False, repr=False)
class Pair(Displayable):
    """Two models of a ranking, head to head.

    Attributes
    ----------
    a, b : str
        The models.
    difference : Estimate
        The score of `a` minus that of `b`, on what they share.
    winner : str or None
        The better one, if the ranking shows it. That allows for all its other pairs.
    more_items : int or None
        About how many more items would settle it four times in five, if the true difference is the
        one seen. It is 0 if it is settled, and None if they are level or there is no interval.
    disagreements : pandas.DataFrame
        The items on which their scores differ, with the largest difference first.
    unit : str
        What an item is.
    """

    a: Hashable
    b: Hashable
    difference: Estimate
    winner: Hashable | None
    more_items: int | None
    disagreements: pd.DataFrame
    unit: str = "item"

    @property
    def sentence(self) -> str:
        """The verdict in words."""
        text = f"{self.a} minus {self.b} is {with_interval(self.difference)}."
        if self.winner is not None:
            return f"{self.winner} is better. {text}"
        if self.difference.df <= 0:
            return f"Not settled. {text} There is no interval: {self.difference.method}."
        if self.more_items is None:
            return f"Not settled. {text} They are level, so more {self.unit}s may not settle it."
        more = f"{self.more_items:,} more {self.unit}{'s' * (self.more_items > 1)}"
        return f"Not settled among all the pairs. {text} About {more} would settle it."

    def __repr__(self) -> str:
        return f"<Pair: {self.sentence}>"


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Plottable):
    """Models in order. All the intervals of ranks hold together 95% of the time.

    A model's rank is at least one more than the number of models that are shown to beat it, by
    paired differences with Holm's correction (Mogstad, Romano, Shaikh and Wilhelm 2024).

    Parameters
    ----------
    scores : dict
        An Estimate for each model.
    higher_is_better : bool
        Which way the scores point.
    name, measure, what, unit : str
        Words for the data, the score, the things that are ranked, and an item.
    table : pandas.DataFrame, optional
        Each item's score, with a column a model. It gives mean ranks and disagreements.
    between : callable, optional
        Gives the difference of two models by their names; by default that of their `scores`.
    others : int
        Further comparisons that were made on the way, which the correction allows for too.
    notes : tuple of str
        What else a reader must know.
    """

    scores: Mapping[Hashable, Estimate]
    higher_is_better: bool = True
    name: str = ""
    measure: str = "score"
    what: str = "model"
    unit: str = "item"
    table: pd.DataFrame | None = None
    between: Callable[..., Estimate] | None = None
    others: int = 0
    notes: tuple[str, ...] = ()

    @property
    def models(self) -> list[Hashable]:
        """The names, best first."""
        return [self._standings.names[i] for i in self._standings.order]

    @property
    def contenders(self) -> list[Hashable]:
        """The models that may be the best: none is shown to beat them."""
        low = self._ranks["rank_low"]
        return [name for name in self.models if low[name] == 1]

    @property
    def separated(self) -> int:
        """How many pairs of models are shown to differ."""
        return int(self._standings.beats.sum())

    @property
    def headline(self) -> str:
        """Which model leads, and whether the lead is more than noise."""
        (first, *others), count = self.contenders, len(self.scores)
        if count == 1:
            return f"{first} is the only {self.what} to rank."
        pairs = f"{self.separated:,} of {math.comb(count, 2):,} pairs are shown to differ."
        names, beats, above, _, _ = self._standings
        if ring := [names[i] for i in np.flatnonzero((beats & ~above).any(axis=1))]:
            pairs += f" {listed(ring)} beat each other in a circle, so they share their ranks."
        if unknown := [m for m in others if self._difference(first, m).df <= 0]:
            why = self._difference(first, unknown[0]).method
            pairs += f" There is no interval for {listed(unknown)} against {first}: {why}."
        measure = self.measure + ", where lower is better" * (not self.higher_is_better)
        if self._ranks["rank_high"][first] == 1:
            return f"{first} is best on {measure}. {pairs}"
        if not others:
            return (
                f"Only {first} may be the best on {measure}, though it is not shown to beat "
                f"every other. {pairs}"
            )
        any_of = listed([first, *others])
        return f"No clear winner on {measure}: any of {any_of} may be the best. {pairs}"

    def score(self, model: Hashable) -> Estimate:
        """Give one model's score. Its interval is its own, and allows for no choice.

        Parameters
        ----------
        model : str
            One of `models`.

        Returns
        -------
        Estimate
        """
        return self.scores[self._known(model)]

    def difference(self, a: Hashable, b: Hashable) -> Estimate:
        """Give `a` minus `b`, paired on the items that they share.

        Parameters
        ----------
        a, b : str
            Two of `models`.

        Returns
        -------
        Estimate
        """
        found = self._difference(self._known(a), self._known(b))
        if math.isnan(found.value):
            raise InputError(f"{a!r} and {b!r} cannot be compared: {found.method}.")
        return found.named(f"{self.measure}, {a} minus {b}")

    def pair(self, a: Hashable | None = None, b: Hashable | None = None) -> Pair:
        """Set two models head to head.

        Parameters
        ----------
        a, b : str, optional
            Two of `models`; by default the best, and the best of the rest.

        Returns
        -------
        Pair
            With the `difference`, the `winner`, their `disagreements` and `more_items`.
        """
        b = None if b is None else self._known(b)
        a = next((m for m in self.models if m != b), b) if a is None else self._known(a)
        b = next((m for m in self.models if m != a), a) if b is None else b
        if a == b:
            raise InputError(f"A pair needs two different {self.what}s; got {a!r} twice.")
        names, beats, _, k, _ = self._standings
        difference, i, j = self.difference(a, b), names.index(a), names.index(b)
        winner = a if beats[i, j] else b if beats[j, i] else None
        rows = pd.DataFrame(columns=[a, b], dtype=float) if self.table is None else self.table
        gaps = rows[a] - rows[b]
        gaps = gaps[gaps.abs() > 0]
        rows = pd.concat([rows.loc[gaps.index, [a, b]], gaps.rename("difference")], axis=1)
        rows = rows.iloc[np.argsort(-gaps.abs().to_numpy(), kind="stable")]
        more = 0 if winner is not None else more_items(difference, k)
        return Pair(a, b, difference, winner, more, rows, self.unit)

    def frame(self) -> pd.DataFrame:
        """Tabulate the leaderboard.

        Returns
        -------
        DataFrame
            A row a model, best first: `score`, its own 95% interval from `low` to `high`, its
            `mean_rank` over the items, `rank_low` and `rank_high`, and `se` and `n`.
        """
        rows = [(e.value, *e.ci(), e.se, e.n) for e in self.scores.values()]
        own = pd.DataFrame(rows, self._ranks.index, ["score", "low", "high", "se", "n"])
        frame = pd.concat([own.iloc[:, :3], self._ranks, own.iloc[:, 3:]], axis=1)
        return frame.iloc[self._standings.order].rename_axis(self.what)

    def _known(self, model: Hashable) -> Hashable:
        """A table's column names become text, so 3 also finds "3"."""
        if model not in self.scores:
            require_choice(self.what, model := str(model), self.scores)
        return model

    def _difference(self, a: Hashable, b: Hashable) -> Estimate:
        return self.between(a, b) if self.between else self.scores[a] - self.scores[b]

    @cached_property
    def _standings(self) -> Standings:
        sign = 1 if self.higher_is_better else -1
        return standings_of(self.scores, self._difference, sign, self.others)

    @cached_property
    def _ranks(self) -> pd.DataFrame:
        names, _, above, _, order = self._standings
        mean_rank = np.full(len(names), np.nan)
        if self.table is not None:
            values = self.table[names].to_numpy(float).T * (1 if self.higher_is_better else -1)
            mean_rank = mean_ranks(values, np.argsort(order))
        low, high = 1 + above.sum(axis=0), len(names) - above.sum(axis=1)
        columns = {"mean_rank": mean_rank, "rank_low": low, "rank_high": high}
        return pd.DataFrame(columns, pd.Index(names, tupleize_cols=False))

    def __repr__(self) -> str:
        return as_text(self, _LINES)


class DataSet(NamedTuple):
    """One comparison's ranking, the rows behind it, and whether its metric has their scale."""

    ranking: Ranking
    outcomes: Array
    columns: pd.DataFrame
    own_scale: bool


def as_text(r: Ranking, limit: int) -> str:
    frame = r.frame()
    rows = [("rank", r.what, r.measure, "95% interval")] + [
        (rank_text(low, high), str(m), str(e := r.scores[m]), interval_text(*e.ci(), e.se))
        for m, low, high in frame[["rank_low", "rank_high"]].head(limit).itertuples()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [f"and {len(frame) - limit} more"] * (len(frame) > limit)
    return "\n".join([title_of(r), r.headline, *lines, *(f"Note: {note}" for note in r.notes)])


def title_of(ranking: Ranking) -> str:
    count, place = len(ranking.scores), f" on {ranking.name}" * bool(ranking.name)
    better = "higher" if ranking.higher_is_better else "lower"
    return f"Ranking of {count:,} {ranking.what}{'s' * (count > 1)}{place} ({better} is better)"


def listed(names: Sequence[Hashable], most: int = 5) -> str:
    """The first few. Names that hold commas get quotes, so that they stay apart."""
    shown = [repr(name) if "," in name else name for name in map(str, names[:most])]
    return ", ".join(shown) + f" and {len(names) - most} more" * (len(names) > most)


def rank_text(low: int, high: int) -> str:
    return str(low) if low == high else f"{low}-{high}"
