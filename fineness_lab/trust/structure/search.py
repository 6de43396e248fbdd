"""Score one cheap model under the user's split, and again with each suspect structure held out."""

from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from fineness_lab.trust.structure import forest, signs
from fineness_lab.trust.structure.neighbours import clumps_of
from fineness_lab.trust.structure.results import Finding, Kind, Probe
from fineness_lab.trust.structure.sample import Sample, codes_of, places_of
from fineness_lab.trust.structure.signs import FEWEST_GROUPS, decides

FEWEST_ROWS = 30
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
) -> Probe:
    """Look for groups or an order that a random split ignores and a model profits from.

    `values` holds the rows in file order, with NaN for gaps, codes in the `categorical` columns
    and days in the `dates` columns. `y` holds class numbers, or values if `n_classes` is 0.
    `groups` are codes that the user's split already keeps together. `settled` names columns whose
    structure the user vouched for; "rows" stands for blocks and neighbours.
    """
    if len(y) < FEWEST_ROWS:
        return Probe("too few rows", len(y))
    vouched = [j for j, name in enumerate(names) if name in settled]
    sample = Sample.of(values, y, n_classes, groups, [*dates[:4], *vouched])
    n = len(sample.rows)
    if not sample.units.any():
        return Probe("too few rows", n)
    if not sample.codes or not sample.y.any():
        return Probe("no skill", n)
    search = _Search(sample, names, dates, vouched, "Brier skill" if n_classes else "R2")
    if not search.has_skill():
        return Probe("no skill", n)
    search.try_dates()
    search.try_columns(categorical)
    if "rows" not in settled:
        search.try_blocks()
        search.try_neighbours(n_classes)
    return Probe("probed", n, tuple(sorted(search.findings, key=lambda finding: -finding.gap)))


class _Search:
    """What is vouched for or already found is `known`, and is not reported under another name."""

    def __init__(
        self,
        sample: Sample,
        names: Sequence[str],
        dates: Sequence[int],
        vouched: Sequence[int],
        measure: str,
    ) -> None:
        self.sample, self.names, self.measure = sample, names, measure
        self.dates = [j for j in sample.codes if j in dates]
        # A date marks a period, even where no two rows share the very same one.
        periods = {j: codes_of(np.floor(places_of(sample.codes[j]) * 40)) for j in self.dates}
        self.marks = sample.codes | periods
        self.known = [j for j in vouched if j in self.marks]
        self.findings: list[Finding] = []
        self.rng = np.random.default_rng(0)
        self.usual = self.predict(forest.by_group(sample.units, self.rng))

    def predict(self, splits: forest.Splits) -> np.ndarray:
        return forest.predict(self.sample.x, self.sample.outputs, self.sample.chances, splits)

    def has_skill(self) -> bool:
        outputs = self.sample.outputs
        if self.sample.grouped:
            return ((self.usual - outputs) ** 2).sum() < (outputs**2).sum()
        # Deep trees on a faint signal score below 0, and still lean the right way.
        leaning = ((self.usual - self.usual.mean(axis=0)) * outputs).sum(axis=1)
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
        z = np.column_stack([s.z, s.outputs / s.outputs.std(axis=0)])
        for j in self.known_groups():
            z = signs.within(codes_of(np.floor(s.column(j))) if j in self.dates else s.codes[j], z)
        features, target = np.hsplit(z[s.in_file], [len(s.codes)])
        strength = {
            j: signs.group_strength(
                codes[s.in_file], self.names[j], j in categorical, np.delete(features, i, 1), target
            )
            for i, (j, codes) in enumerate(s.codes.items())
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
            codes[s.in_file]
            for j, codes in s.codes.items()
            if j not in self.dates and not signs.counts_time(s.column(j)[s.in_file], self.names[j])
        ]
        if (places := signs.file_places([s.y[s.in_file], *keys])) is not None:
            places = places[np.argsort(s.in_file)]
            blocks = codes_of(np.floor(places * 40))
            self.hold_out("blocks", None, blocks, forest.by_order(places, both_ways=True))

    def try_neighbours(self, n_classes: int) -> None:
        """Any other finding comes with a better name, and rows that are alike follow from it."""
        if self.findings or (clumps := clumps_of(self.sample.z, self.rng)) is None:
            return
        # A class that is one or two clumps cannot be learned with them held out.
        if n_classes and clumps.max() < 3 * self.sample.y.max() + 2:
            return
        marks = [self.marks[j] for j in self.known_groups()]
        if all(max(decides(clumps, mark), decides(mark, clumps)) < SAME for mark in marks):
            self.hold_out("neighbours", None, clumps, forest.by_group(clumps, self.rng))

    def hold_out(self, kind: Kind, j: int | None, mark: np.ndarray, splits: forest.Splits) -> None:
        """Record a finding if `splits` cost enough skill. `mark` codes the rows' groups."""
        s, tested = self.sample, (splits[1] & splits[0].any(axis=1, keepdims=True)).any(axis=0)
        if tested.sum() < FEWEST_ROWS / 2 or not np.ptp(s.y[tested]):
            return
        usual = self.usual
        if kind in ("dates", "blocks") and not s.grouped:
            # Repeated folds average over more training rows than ordered ones, which is no leak.
            usual = self.predict(forest.at_random(splits, self.rng))
        before, after, spread = (
            ((guess - s.outputs)[tested] ** 2).sum(axis=1)
            for guess in (usual, self.predict(splits), s.outputs[tested].mean(axis=0))
        )
        lost, units, groups = (after - before) / spread.mean(), s.units[tested], mark[tested]
        ratio = after.mean() / max(before.mean(), 1e-12)
        if not _counts(kind, lost.mean(), _se(lost, units), _se(lost, groups), ratio):
            return
        also = tuple(
            self.names[k]
            for k, other in self.marks.items()
            if k != j and min(decides(mark, other), decides(other, mark)) > SAME
        )
        scores = *_score(before, spread, units), *_score(after, spread, groups)
        name = None if j is None else self.names[j]
        self.findings.append(Finding(kind, name, also, self.measure, *scores))
        self.known += [] if j is None else [j]


def _counts(kind: Kind, gap: float, se: float, se_by_group: float, error_ratio: float) -> bool:
    """Whether a loss of skill is both beyond noise and large enough to ask about."""
    if kind in ("dates", "blocks"):
        # One order is one draw of training rows, which adds noise that `se` does not see.
        return gap > 3.5 * se and (gap > 0.04 or (kind == "dates" and error_ratio > 1.5))
    # A modest loss that a few groups carry is what any telling category gives.
    return gap > 2.5 * se and gap > min(0.025 + 2.5 * se_by_group, 0.1)


def _se(terms: np.ndarray, units: np.ndarray) -> float:
    """The standard error of a mean whose terms are independent only between units."""
    k = len(np.unique(units))
    sums = np.bincount(units, terms - terms.mean())
    return float(np.sqrt((sums**2).sum() * k / max(k - 1, 1)) / len(terms))


def _score(losses: np.ndarray, spread: np.ndarray, units: np.ndarray) -> tuple[float, float]:
    """One minus a ratio of means, and its standard error by the delta method."""
    ratio = losses.mean() / spread.mean()
    return float(1 - ratio), _se((losses - ratio * spread) / spread.mean(), units)
