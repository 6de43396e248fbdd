"""One model's metric in each group of rows, and the largest gap between two groups."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate, effective_tests
from fineness_lab.estimates.digits import with_interval
from fineness_lab.experiments.comparison.slices import thirds
from fineness_lab.experiments.comparison.thresholds import BAND, Tabulated
from fineness_lab.metrics import scoring
from fineness_lab.metrics.gaps import largest_gap
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored

MAX_GROUPS = 300
_FEW_VALUES = 24


@dataclass(frozen=True, eq=False, repr=False)
class Gaps(Tabulated):
    """A metric by group, for each column alone and for the columns crossed.

    `groups` has each group's Estimate. `largest` is the largest gap between two groups of one
    column or of the crossing, and `largest_by` has that of each. Their intervals allow for the
    choice of the pair, so a gap is real where its interval lies above 0.
    """

    model: str
    metric: str
    groups: dict[str, Estimate]
    largest: Estimate
    largest_by: dict[str, Estimate]


def gaps_of(
    model: str, seeds: list[Scored], metric: Metric, by: pd.DataFrame, min_rows: int
) -> Gaps:
    """`by` has a row for each scored row, and the table's row number as its index."""
    if not by.shape[1]:
        raise InputError("Name the columns that hold the groups, such as by=['sex', 'education'].")
    found = list(_groups(by))
    estimates = scoring.over_seeds_within(metric, seeds, [(rows, None) for _, _, rows in found])
    tests = effective_tests([e for e in estimates if e.df])
    families: dict[str, dict[str, Estimate]] = {}
    groups, lines = {}, []
    for (family, values, rows), e in zip(found, estimates, strict=True):
        name = ", ".join(f"{column} = {value}" for column, value in values.items())
        groups[name], count = e, by.index[rows].nunique()
        compared = count >= min_rows and math.isfinite(np.ptp(e.ci()))
        families.setdefault(family, {}).update({name: e} if compared else {})
        band = (e.value, e.se, *e.ci(simultaneous=tests))
        lines.append((*(values.get(column, "all") for column in by), name, count, *band, compared))
    own = ["group", "rows", *BAND, "compared"]
    table = pd.DataFrame(lines, columns=[*(f"by {c}" if c in own else c for c in by), *own])
    largest = largest_gap(list(families.values()))
    each = {name: largest_gap([family]) for name, family in families.items()}
    return Gaps(
        _sentence(largest, table, min_rows), table, model, str(metric), groups, largest, each
    )


def _groups(by: pd.DataFrame) -> Iterator[tuple[str, dict[str, object], np.ndarray]]:
    """Each group's family, its value in each of that family's columns, and its rows."""
    by = pd.DataFrame({name: _levels(column.reset_index(drop=True)) for name, column in by.items()})
    for columns in dict.fromkeys([*((name,) for name in by), tuple(by)]):
        family, grouped = " and ".join(columns), by.groupby(list(columns), observed=True)
        if grouped.ngroups > MAX_GROUPS:
            raise InputError(
                f"{family} gives {grouped.ngroups:,} groups; the limit is {MAX_GROUPS}."
            )
        for values, rows in grouped:
            yield family, dict(zip(columns, values, strict=True)), rows.index.to_numpy()


def _levels(column: pd.Series) -> pd.Series:
    """Its values as categories, or thirds of a number that has many. A gap is a group too."""
    if column.dtype.kind in "iufM" and column.nunique() > _FEW_VALUES:
        ranks = column.rank(method="dense").astype(float)
        cuts = thirds(ranks.dropna().to_numpy())
        parts = pd.Series(np.searchsorted(cuts, ranks)).where(ranks.notna()).astype("category")
        ends = column.groupby(parts, observed=True).agg(["min", "max"])
        shown = ends.astype(str) if column.dtype.kind == "M" else ends.map("{:.6g}".format)
        names = [f"{low} to {high}" for low, high in shown.to_numpy()]
        column = parts.cat.rename_categories(names if len({*names}) == len(names) else str)
    column = column.astype("category")
    return column.cat.add_categories("(missing)").fillna("(missing)")


def _sentence(largest: Estimate, table: pd.DataFrame, min_rows: int) -> str:
    if math.isnan(largest.value):
        return f"No two groups have {min_rows} rows and an interval, so no gap was measured."
    verdict = "Some groups really differ" if largest.ci()[0] > 0 else "No gap is beyond noise"
    left_out = int((~table.compared).sum())
    note = f" Too small to compare: {left_out} of {len(table)} groups." if left_out else ""
    return f"{verdict}. The largest gap in {largest.estimand} is {with_interval(largest)}.{note}"
