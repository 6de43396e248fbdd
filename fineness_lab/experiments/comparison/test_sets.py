"""What the models were tested on, and how their predictions line up for scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fineness_lab.estimates import Units
from fineness_lab.experiments.comparison.config import OWN_SPLITS
from fineness_lab.experiments.comparison.fit import Fit
from fineness_lab.experiments.comparison.problem import Target
from fineness_lab.metrics.scored import KINDS, Scored


@dataclass(frozen=True, eq=False)
class Arrangement:
    """Scored entries: `rows` of the table, and the repeat and places that each split fills."""

    rows: np.ndarray
    places: dict[int, tuple[int, np.ndarray]]
    folds: np.ndarray
    units: Units


@dataclass(frozen=True, eq=False)
class TestSets:
    """`tests` gives each split's test rows. Estimates pair only under the same `key`."""

    __test__ = False

    target: Target
    tests: dict[int, np.ndarray]
    key: str
    cv: str
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    _arrangements: dict[tuple[int, ...], Arrangement] = field(default_factory=dict, repr=False)

    @property
    def folds(self) -> bool:
        """Whether models are trained anew for several splits, as they are not in a holdout."""
        return len(self.tests) > 1 if self.cv == OWN_SPLITS else self.cv != "holdout"

    def described(self) -> dict[str, Any]:
        return {
            "pairing_key": self.key,
            "n_rows": len(self.target.y),
            "classes": self.target.classes,
            "cv": self.cv,
            "splits": list(self.tests),
        }

    @property
    def covers(self) -> str:
        """What an interval is a statement about."""
        if self.folds:
            return "the method, trained anew on data like this"
        return "these fitted models, on new rows like these"

    def arrangement(self, splits: Sequence[int]) -> Arrangement:
        if (key := tuple(splits)) not in self._arrangements:
            self._arrangements[key] = self._arrange(key)
        return self._arrangements[key]

    def scored(self, fits: Mapping[int, Fit], positive: int | None = None) -> Scored:
        """The predictions of a fit for each of some splits."""
        layout = self.arrangement(sorted(fits))

        def lined_up(arrays: Mapping[int, Any], dtype: type) -> np.ndarray:
            first: np.ndarray = np.asarray(arrays[min(arrays)], dtype)
            if len(arrays) == 1 and np.array_equal(layout.rows, self.tests[min(arrays)]):
                return first[None]
            values: np.ndarray = np.empty(layout.folds.shape + first.shape[1:], dtype)
            for split, (repeat, places) in layout.places.items():
                values[repeat, places] = arrays[split]
            return values

        decided = any(fit.decisions is not None for fit in fits.values())
        return Scored(
            self.target.y[layout.rows],
            lined_up({split: fit.predicted for split, fit in fits.items()}, float),
            layout.units,
            layout.folds if len(fits) > 1 else None,
            lined_up({split: fit.answers for split, fit in fits.items()}, np.intp)
            if decided
            else None,
            max((fit.kind for fit in fits.values()), key=KINDS.index),
            **self.target.meaning(layout.rows, positive),
        )

    def _arrange(self, splits: tuple[int, ...]) -> Arrangement:
        """Whole repeats lie one above the other. Anything else lies end to end, a row a cluster."""
        size = len(self.target.y)
        seen, repeat_of = [np.zeros(size, bool)], {}
        for split in splits:
            if seen[-1][self.tests[split]].any():
                seen.append(np.zeros(size, bool))
            seen[-1][self.tests[split]] = True
            repeat_of[split] = len(seen) - 1
        groups = self.groups
        if all(np.array_equal(covered, seen[0]) for covered in seen):
            rows, place = np.flatnonzero(seen[0]), np.cumsum(seen[0]) - 1
            places = {split: (repeat_of[split], place[self.tests[split]]) for split in splits}
        else:
            rows = np.concatenate([self.tests[split] for split in splits])
            ends = np.cumsum([len(self.tests[split]) for split in splits])
            pieces = np.split(np.arange(len(rows)), ends[:-1])
            places = {split: (0, piece) for split, piece in zip(splits, pieces, strict=True)}
            groups = np.arange(size) if groups is None else groups
        folds = np.empty((1 + max(repeat for repeat, _ in places.values()), len(rows)), np.intp)
        for number, (repeat, where) in enumerate(places.values()):
            folds[repeat, where] = number
        units = Units(
            len(rows),
            (self.key, splits),
            groups=None if groups is None else groups[rows],
            times=None if self.times is None else self.times[rows],
            folds=folds if self.folds else None,
        )
        return Arrangement(rows, places, folds, units)
