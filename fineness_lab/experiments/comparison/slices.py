"""Parts of the data in which a model may do worse than it does overall."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate, Units, effective_tests
from fineness_lab.estimates.digits import interval_text
from fineness_lab.experiments.comparison.flags import suspects_of
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.metrics import scoring
from fineness_lab.metrics.drops import Drops
from fineness_lab.metrics.metric import Metric
from fineness_lab.models.features import Features
from fineness_lab.tables.named_rows import NamedRows

STRONGEST_FEATURES = 3
COLUMNS_OF_A_KIND = 3
RARE_SHARE = 0.05
MAX_LEVELS = 100
_FEW_VALUES = 6

Trait = tuple[str, np.ndarray]


def traits(results: Results, by: tuple[str, ...] = ()) -> dict[str, np.ndarray]:
    """Each slice's name and its mask over the table. They never depend on any model's errors."""

    def find() -> dict[str, np.ndarray]:
        results.require_arrays()
        found = [*_named(results, by)]
        if results.features is not None:
            found += [*_missing(results.features), *_rare(results.features)]
            single = [suspect for suspect in suspects_of(results) if len(suspect.columns) == 1]
            for suspect in sorted(single, key=lambda s: -s.strength)[:STRONGEST_FEATURES]:
                column = results.features.encoder.names.index(suspect.columns[0])
                found += _by_value(results.features, column, _FEW_VALUES)
        distinct: dict[bytes, Trait] = {}
        for name, mask in found:
            if mask.any() and not mask.all():
                distinct.setdefault(np.packbits(mask).tobytes(), (name, mask))
        masks: dict[str, np.ndarray] = {}
        for name, mask in distinct.values():  # Close values may be shown alike.
            masks[f"{name} (slice {len(masks) + 1})" if name in masks else name] = mask
        return masks

    return results.cached(("traits", by), find)


def _named(results: Results, by: tuple[str, ...]) -> Iterator[Trait]:
    for name in by:
        column = Features.of(results.source.data.table[[name]])
        yield from _by_value(column, 0, MAX_LEVELS, strict=True)


def _missing(features: Features) -> Iterator[Trait]:
    gaps = np.isnan(features.values)
    if gaps.any():
        counts = gaps.sum(axis=0)
        for column in np.argsort(-np.minimum(counts, len(gaps) - counts))[:COLUMNS_OF_A_KIND]:
            yield f"{features.encoder.names[column]} is missing", gaps[:, column]
        yield "any value is missing", gaps.any(axis=1)


def _rare(features: Features) -> Iterator[Trait]:
    found = []
    for column in features.categorical:
        codes = np.nan_to_num(features.values[:, column] + 1).astype(np.intp)
        rare = np.bincount(codes) < RARE_SHARE * len(codes)
        rare[0] = False
        if (mask := rare[codes]).mean() <= 0.5:
            name = features.encoder.names[column]
            counts = np.bincount(codes, minlength=len(rare)) * rare
            commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            values = [str(features.encoder.levels[name][code - 1]) for code in commonest[:3]]
            more = f" or {len(commonest) - 3:,} rarer" * (len(commonest) > 3)
            found.append((f"{name} is a rare category: {', '.join(values)}{more}", mask))
    yield from sorted(found, key=lambda trait: -trait[1].sum())[:COLUMNS_OF_A_KIND]


def _by_value(features: Features, column: int, most: int, strict: bool = False) -> Iterator[Trait]:
    """One slice a category, or terciles of a number."""
    name, values = features.encoder.names[column], features.values[:, column]
    levels, present = features.encoder.levels.get(name), values[~np.isnan(values)]
    if strict:
        yield f"{name} is missing", np.isnan(values)
    if levels is not None:
        if strict and len(levels) > most:
            raise InputError(
                f"{name!r} has {len(levels):,} values; the limit for slices is {most}."
            )
        counts = np.bincount(present.astype(np.intp))
        for code in np.sort(np.argsort(-counts, kind="stable")[:most]):
            yield f"{name} = {levels[code]}", values == code
        return

    def shown(value: float) -> str:
        if name in features.encoder.dates:
            return f"{pd.Timestamp(value, unit='D').round('s')}".removesuffix(" 00:00:00")
        return f"{value:.6g}" if value % 1 else f"{value:.15g}"

    # Whole numbers that the user named may be ids, of stores for instance.
    few = (4 * _FEW_VALUES if (present % 1).any() else most) if strict else _FEW_VALUES
    if len(pd.unique(present[:2000])) <= few and len(distinct := np.unique(present)) <= few:
        yield from ((f"{name} = {shown(value)}", values == value) for value in distinct)
        if len(distinct) <= 4 * _FEW_VALUES:
            return
    low, high = thirds(present)
    yield f"{name} ≤ {shown(low)}", values <= low
    yield f"{shown(low)} < {name} ≤ {shown(high)}", (values > low) & (values <= high)
    yield f"{name} > {shown(high)}", values > high


def thirds(values: np.ndarray) -> tuple[float, float]:
    """The largest values of the first two thirds. One that fills the middle third stands alone."""
    low, high = np.quantile(values, [1 / 3, 2 / 3], method="lower")
    below = values[values < high]
    return below.max() if low == high and len(below) else low, high


def tested_places(
    results: Results, splits: tuple[int, ...], by: tuple[str, ...]
) -> dict[str, tuple[np.ndarray, Units]]:
    """Where each slice lies among the scored rows, and its units, which every model shares."""

    def find() -> dict[str, tuple[np.ndarray, Units]]:
        layout = results.test_sets.arrangement(splits)
        found = {
            name: np.flatnonzero(mask[layout.rows]) for name, mask in traits(results, by).items()
        }
        named = {name for name, _ in _named(results, by)}

        def units_of(name: str, at: np.ndarray) -> Units:
            """A single group that the user asks about is judged on its own rows."""
            units = layout.units.take(at)
            is_one = name in named and units.group_codes is not None and not units.group_codes.any()
            is_each_row_once = len(np.unique(layout.rows[at])) == len(at) if is_one else False
            return units.replace(groups=None) if is_each_row_once else units

        return {name: (at, units_of(name, at)) for name, at in found.items() if len(at)}

    return results.cached(("places", splits, by), find)


def scores_within(
    results: Results, model: str, splits: tuple[int, ...], metric: Metric, by: tuple[str, ...]
) -> dict[str, Estimate]:
    """A model's metric in each slice."""

    def compute() -> dict[str, Estimate]:
        places = tested_places(results, splits, by)
        found = scoring.over_seeds_within(
            metric, results.by_seed(model, splits), [*places.values()]
        )
        return dict(zip(places, found, strict=True))

    return results.recent(("scores", model, splits, results.key(metric), by), compute)


@dataclass(frozen=True, eq=False)
class SliceRow:
    """One model's metric in a slice or, if `model` is None, what is lost from a to b."""

    name: str
    rows: int
    model: str | None
    estimate: Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Slices(Plottable):
    """A metric within slices. The intervals hold together, so the worst may be read as it stands.

    Attributes
    ----------
    metric : str
        What is measured.
    pair : tuple of str, optional
        The two models, if the entries are what is lost from the first to the second.
    entries : list
        Each has a `name`, `rows`, a `model` and an `estimate`.
    tests : float
        How many independent tests the entries are worth.
    relative : bool
        Whether what is lost is a share of the first model's value.
    """

    metric: str
    pair: tuple[str, str] | None
    entries: list[SliceRow]
    tests: float
    relative: bool = False

    def interval(self, entry: SliceRow) -> tuple[float, float]:
        """Give one entry's share of the joint 95% interval.

        Parameters
        ----------
        entry : SliceRow
            One of `entries`.

        Returns
        -------
        tuple of float
        """
        return entry.estimate.ci(simultaneous=self.tests)

    def frame(self) -> pd.DataFrame:
        """Tabulate the entries.

        Returns
        -------
        DataFrame
        """
        model = f"{self.pair[0]} to {self.pair[1]}" if self.pair else None
        rows = [
            (
                *(e.name, e.rows, e.model or model, e.estimate.estimand or self.metric),
                *(e.estimate.value, e.estimate.se, *self.interval(e)),
            )
            for e in self.entries
        ]
        columns = ["slice", "rows", "model", "metric", "value", "se", "low", "high"]
        return NamedRows(rows, columns=columns)

    def __repr__(self) -> str:
        lines = [
            f"  {e.name} ({e.rows:,} rows){f', {e.model}' if e.model else ''}: {e.estimate} "
            + interval_text(*self.interval(e), e.estimate.se)
            + (e.estimate.estimand.removeprefix(f"{self.metric} drop") if self.pair else "")
            for e in self.entries
        ]
        what = f"{self.metric} lost from {' to '.join(self.pair)}" if self.pair else self.metric
        return "\n".join([f"Slices: {what}", *lines])


def _rows(results: Results, splits: tuple[int, ...], by: tuple[str, ...]) -> dict[str, int]:
    """How many distinct rows of each slice were tested."""

    def count() -> dict[str, int]:
        tested = np.flatnonzero(np.bincount(results.test_sets.arrangement(splits).rows))
        return {name: int(mask[tested].sum()) for name, mask in traits(results, by).items()}

    return results.cached(("slice rows", splits, by), count)


def drops_of(results: Results, a: str, b: str, metric: Metric) -> Drops:
    return Drops(metric, *(results.scored(model, results.completed(a, b)) for model in (a, b)))


def _drops(results: Results, a: str, b: str, metric: Metric, by: tuple[str, ...]) -> Slices:
    splits = results.completed(a, b)
    old, new = (scores_within(results, model, splits, metric, by) for model in (a, b))
    drops, rows = drops_of(results, a, b, metric), _rows(results, splits, by)
    entries = [
        SliceRow(name, rows[name], None, drops.between(old[name], new[name], place))
        for name, place in tested_places(results, splits, by).items()
    ]
    tests = effective_tests([entry.estimate for entry in entries if entry.estimate.df])
    return Slices(str(metric), (a, b), entries, tests, metric.relative)


def slices_of(
    results: Results, a: str | None, b: str | None, metric: Metric, by: tuple[str, ...]
) -> Slices:
    scoring.require_task(metric, results.test_sets.target.task)
    if a is not None and b is not None:
        key = ("drops", a, b, results.key(metric), by)
        return results.recent(key, lambda: _drops(results, a, b, metric, by))
    able = [model for model in results.models if results.has(model, metric)]
    models = [chosen] if (chosen := a or b) else able
    scores = {m: scores_within(results, m, results.completed(m), metric, by) for m in models}
    entries = [
        SliceRow(
            name, _rows(results, results.completed(model), by)[name], model, scores[model][name]
        )
        for name in traits(results, by)
        for model in models
        if name in scores[model]
    ]
    return Slices(str(metric), None, entries, max(len(entries), 1))
