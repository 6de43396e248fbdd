"""Score one cheap model under the user's split, and again with each suspect structure held out."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from fineness_lab.trust.structure import forest, signs
from fineness_lab.trust.structure.neighbours import clumps_of
from fineness_lab.trust.structure.results import KINDS, Finding, Kind, Probe
from fineness_lab.trust.structure.sample import (
    Sample,
    choose_rows,
    codes_of,
    corner_rows,
    standardised,
)
from fineness_lab.trust.structure.signs import FEWEST_GROUPS, decides

FEWEST_ROWS = 30
# A finding costs this much of the score, and this many standard errors.
GAP, LARGE_GAP, SIGMAS = 0.035, 0.1, 2.2
DATE_RATIO = 1.5  # dates that multiply the squared error by this count however good the score
SAME = 0.3  # of `decides`, above which two sets of codes mark one structure


def probe(
    values: np.ndarray,
    names: Sequence[str],
    categorical: Sequence[int],
    dates: Sequence[int],
    y: np.ndarray,
    n_classes: int,
    *,
    groups: np.ndarray | None = None,
    settled: Collection[str] = (),
    unused: Sequence[int] = (),
    kinds: Collection[str] = KINDS,
) -> Probe:
    """Look for groups or an order that a random split ignores and a model profits from.

    `values` holds the rows in file order, with NaN for gaps, codes in the `categorical` columns
    and days in the `dates` columns. `y` holds class numbers, or values if `n_classes` is 0.
    `groups` are codes that the user's split already keeps together. `settled` names columns whose
    structure the user vouched for; "rows" stands for blocks and neighbours. The `unused` columns
    may mark a structure, but no model sees them. Only the given `kinds` are sought.
    """
    if len(y) < FEWEST_ROWS:
        return Probe("too few rows", len(y))
    vouched = [j for j, name in enumerate(names) if name in settled]
    rows = choose_rows(values, y, n_classes)
    sample = Sample.of(values, y, n_classes, groups, rows, [*dates[:4], *vouched, *unused], unused)
    n = len(sample.rows)
    if not sample.units.any():
        return Probe("too few rows", n)
    if not sample.chances.any() or not sample.y.any():
        return Probe("no skill", n)
    search = _Search(sample, names, dates, vouched, n_classes)
    if not search.has_skill():
        return Probe("no skill", n)
    if "dates" in kinds:
        search.try_dates()
    if "column" in kinds:
        search.try_columns(categorical)
    if "blocks" in kinds and "rows" not in settled:
        search.try_blocks()
        search.try_neighbours()
        if len(y) > 1.5 * n and not search.findings and not search.known_groups():
            # A sample of a long table holds few of a row's twins, but a corner of it keeps them.
            rows = corner_rows(values, list(sample.codes))
            corner = Sample.of(values, y, n_classes, groups, rows, [], unused)
            if corner.chances.any() and corner.y.any() and corner.units.any():
                search = _Search(corner, names, [], [], n_classes)
                search.try_neighbours(signs.MANY_GROUPS)
    return Probe("probed", n, tuple(sorted(search.findings, key=lambda finding: -finding.gap)))


class _Search:
    """What is vouched for or already found is `known`, and is not reported under another name."""

    def __init__(
        self,
        sample: Sample,
        names: Sequence[str],
        dates: Sequence[int],
        vouched: Sequence[int],
        n_classes: int,
    ) -> None:
        self.sample, self.names, self.n_classes = sample, names, n_classes
        self.dates = [j for j in sample.codes if j in dates]
        self.clocks = [
            j for j in sample.codes if signs.counts_time(sample.column(j)[sample.in_file], names[j])
        ]
        # A date marks a period, even where no two rows share the very same one.
        periods = {j: signs.periods(sample.codes[j]) for j in self.dates + self.clocks}
        self.marks = sample.codes | periods
        self.known = [j for j in vouched if j in self.marks]
        self.findings: list[Finding] = []
        self.rng = np.random.default_rng(0)

    @cached_property
    def usual(self) -> np.ndarray:
        """The predictions under the user's split."""
        return self.predict(forest.by_group(self.sample.units, self.rng))

    def predict(self, splits: forest.Splits) -> np.ndarray:
        return forest.predict(self.sample.x, self.sample.outputs, self.sample.chances, splits)

    def has_skill(self) -> bool:
        outputs = self.sample.outputs
        if self.sample.grouped:
            return forest.losses(self.usual, outputs)[0].sum() < (outputs**2).sum()
        # Deep trees on a faint signal score below 0, and still lean the right way.
        leaning = ((self.usual.mean(axis=0) - self.usual.mean(axis=(0, 1))) * outputs).sum(axis=1)
        return leaning.mean() > 2 * _se(leaning, self.sample.units)

    def is_known(self, j: int) -> bool:
        return j in self.known or any(
            decides(self.marks[k], self.marks[j]) > SAME for k in self.known
        )

    def known_groups(self) -> list[int]:
        """A known column of two or three values explains neither an order nor neighbours."""
        return [j for j in self.known if self.marks[j].max() + 1 >= FEWEST_GROUPS]

    def try_dates(self) -> None:
        for j in islice((j for j in self.dates if not self.is_known(j)), 2):
            places = signs.date_places(self.sample.column(j))
            self.hold_out("dates", j, self.marks[j], forest.by_order(places, both_ways=False))

    def try_columns(self, categorical: Sequence[int]) -> None:
        s = self.sample
        z = standardised(np.column_stack([s.x, s.outputs]))
        for j in self.known_groups():
            z = signs.within(codes_of(np.floor(s.column(j))) if j in self.dates else s.codes[j], z)
        features, target = np.hsplit(z[s.in_file], [len(s.codes)])
        strength = {
            j: signs.group_strength(
                s.column(j)[s.in_file],
                self.names[j],
                j in categorical,
                np.delete(features, i, 1),
                target,
            )
            for i, j in enumerate(s.codes)
            if j not in self.dates
        }
        suspects = sorted(filter(strength.get, strength), key=lambda j: -strength[j])
        new = (j for j in suspects if not self.is_known(j) and decides(s.codes[j], s.units) < 0.9)
        for j in islice(new, 2):
            self.hold_out("column", j, s.codes[j], forest.by_group(s.codes[j], self.rng))

    def try_blocks(self) -> None:
        s = self.sample
        if any(signs.together(self.marks[j][s.in_file]) > 0.5 for j in self.known_groups()):
            return
        keys = [
            codes[s.in_file] for j, codes in s.codes.items() if j not in self.dates + self.clocks
        ]
        if (places := signs.file_places([s.y[s.in_file], *keys])) is not None:
            places = places[np.argsort(s.in_file)]
            blocks = signs.periods(codes_of(places))
            self.hold_out("blocks", None, blocks, forest.by_order(places, both_ways=True))

    def try_neighbours(self, fewest: int = FEWEST_GROUPS) -> None:
        """Any other finding comes with a better name, and rows that are alike follow from it."""
        # A class that is one or two clumps cannot be learned with them held out.
        fewest = max(fewest, 3 * (self.sample.y.max() + 1) if self.n_classes else 0)
        if self.findings or (clumps := clumps_of(self.sample, fewest)) is None:
            return
        marks = [self.marks[j] for j in self.known_groups()]
        if all(max(decides(clumps, mark), decides(mark, clumps)) < 0.05 for mark in marks):
            self.hold_out("neighbours", None, clumps, forest.by_group(clumps, self.rng))

    def hold_out(self, kind: Kind, j: int | None, mark: np.ndarray, splits: forest.Splits) -> None:
        """Record a finding if `splits` cost enough skill. `mark` codes the rows' groups."""
        s, tested = self.sample, (splits[1] & splits[0].any(axis=1, keepdims=True)).any(axis=0)
        if tested.sum() < FEWEST_ROWS / 2 or not np.ptp(s.y[tested]):
            return
        truth, units, groups = s.outputs[tested], s.units[tested], mark[tested]
        spread = ((truth - truth.mean(axis=0)) ** 2).sum(axis=1)
        before, noise = forest.losses(self.usual[:, tested], truth)
        after, more_noise = forest.losses(self.predict(splits)[:, tested], truth)
        ordered = kind in ("dates", "blocks")

        def least_gap() -> float:
            if any(decides(mark, self.marks[k]) > SAME for k in self.known_groups()):
                return LARGE_GAP  # these are parts of groups that are already known
            if kind == "dates" and after.sum() > DATE_RATIO * before.sum():
                return 0
            if kind == "blocks" and self.n_classes:
                return 2 * GAP  # Brier skill falls about twice as fast as accuracy
            if ordered or mark.max() >= signs.MANY_GROUPS:
                return GAP
            # A modest loss that a few groups carry is what any telling category gives.
            return min(GAP + 2.5 * _se(after - before, groups) / spread.mean(), LARGE_GAP)

        if ordered and (after - before).sum() > least_gap() * spread.sum():
            # Repeated folds average over more training rows than ordered ones, which is no leak.
            fair = self.predict(forest.at_random(splits, s.units if s.grouped else None, self.rng))
            before, noise = forest.losses(fair[:, tested], truth)
        lost = (after - before) / spread.mean()
        se = math.hypot(_se(lost, units), noise / spread.mean(), more_noise / spread.mean())
        if lost.mean() <= max(least_gap(), SIGMAS * se):
            return
        also = tuple(
            self.names[k]
            for k, other in self.marks.items()
            if k != j and min(decides(mark, other), decides(other, mark)) > SAME
        )
        scores = *_score(before, noise, spread, units), *_score(after, more_noise, spread, groups)
        name = None if j is None else self.names[j]
        measure = "Brier skill" if self.n_classes else "R2"
        self.findings.append(Finding(kind, name, also, measure, *scores))
        self.known += [] if j is None else [j]


def _se(terms: np.ndarray, units: np.ndarray) -> float:
    """The standard error of a mean whose terms are independent only between units."""
    k = len(np.unique(units))
    sums = np.bincount(units, terms - terms.mean())
    return float(np.sqrt((sums**2).sum() * k / max(k - 1, 1)) / len(terms))


def _score(
    losses: np.ndarray, noise: float, spread: np.ndarray, units: np.ndarray
) -> tuple[float, float]:
    """One minus a ratio of means. Its error is that of the delta method, and the forest's."""
    ratio = losses.mean() / spread.mean()
    se = math.hypot(_se(losses - ratio * spread, units), noise)
    return float(1 - ratio), float(se / spread.mean())
