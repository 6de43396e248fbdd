"""Models' scores on shared items, as Estimates that pair item by item."""

from collections.abc import Hashable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.draws import is_binary, is_constant
from fineness_lab.estimates.intervals import Bounds, t_quantile
from fineness_lab.estimates.rare import rare_events
from fineness_lab.estimates.units import Array


class ItemScores:
    """`table` has a column a model, and NaN for a gap. Estimates of one `source` pair.

    With `signs`, all that counts on an item is which of two scores is higher, so that items may
    have scales of their own.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        source: Hashable,
        groups: Array | None = None,
        signs: bool = False,
    ) -> None:
        self.table, self.signs = (table := _with_ties(table)), signs
        self._units = Units(len(table), source, groups=groups)
        self._values = {name: np.array(column, float) for name, column in table.items()}
        self._known = {name: ~np.isnan(x) for name, x in self._values.items()}

    def scores(self) -> dict[Hashable, Estimate]:
        """Each model's mean or, with `signs`, the share of rivals whose score is lower."""
        table = self.table
        if self.signs:
            table = (table.rank(axis=1) - 1).div(table.count(axis=1) - 1, axis=0)
        found = {}
        for name, column in table.items():
            values = column.to_numpy(float)
            values, units = self._part(values, ~np.isnan(values))
            if not self._is_share:
                found[name] = Estimate._mean_of(values, units, str(name))
                continue
            # Bounded scores have no far tail. Where nearly all are alike, their spread is unknown,
            # but it cannot exceed that of a rate.
            mean = Estimate.mean_over(values, units, str(name)).within(0, 1)
            is_rate = is_binary(values) or is_constant(values) or rare_events(values) is not None
            found[name] = mean.as_rate(units.effective_n) if is_rate else mean
        return found

    def difference(self, a: Hashable, b: Hashable) -> Estimate:
        """The mean of `a` minus `b` over the items that both have."""
        gaps = self._values[a] - self._values[b]
        gaps, units = self._part(gaps, self._known[a] & self._known[b])
        if units.n < 2:
            return Estimate.undefined(f"they share {'only one item' if units.n else 'no item'}")
        gaps = np.sign(gaps) if self.signs else gaps
        found, sizes = Estimate.mean_over(gaps, units), np.abs(gaps)
        largest, (step, span) = float(sizes.max()), self._grain
        # Scores that move in steps can differ alike by chance, and two models that never differed
        # yet may on the next item.
        if (slack := (step if largest else span) / units.effective_n) > found.se:
            found = found.widened(slack=slack)
        found = found.within(-1, 1) if self._is_share else found
        differ = sizes > 0
        if largest and (sizes[differ] == largest).all():
            decided, scale = units.take(np.flatnonzero(differ)), largest * float(differ.mean())
            wins = Estimate.mean_over((gaps[differ] > 0) * 1.0, decided).as_rate(
                decided.effective_n
            )
            found = found.with_interval(partial(_with_sign_test, found, wins, scale))
        return found._changed(paired=True, method=f"paired; {found.method}")

    def _part(self, values: Array, known: Array) -> tuple[Array, Units]:
        if known.all():
            return values, self._units
        return values[known], self._units.take(np.flatnonzero(known))

    @cached_property
    def _is_share(self) -> bool:
        return self.signs or bool(0 <= self.table.min().min() <= self.table.max().max() <= 1)

    @cached_property
    def _grain(self) -> tuple[float, float]:
        """The smallest step between two scores, and the widest difference on one item."""
        seen = np.unique(self.table.to_numpy(float)[self.table.notna()])
        steps = np.diff(seen)[np.diff(seen) > 1e-12 * np.abs(seen[1:])]
        if self.signs or not len(steps):
            return 1.0, 1.0
        widest = float((self.table.max(axis=1) - self.table.min(axis=1)).max())
        return float(steps.min()), widest or float(np.ptp(seen))


def _with_ties(table: pd.DataFrame) -> pd.DataFrame:
    """Scores of one item that differ only by rounding become equal."""
    values = table.to_numpy(float, copy=True)
    order = np.argsort(values, axis=1)
    ranked = np.take_along_axis(values, order, 1)
    is_tied = np.diff(ranked, axis=1, prepend=np.nan) <= 1e-12 * np.abs(ranked)
    first = np.maximum.accumulate(np.where(is_tied, 0, np.arange(values.shape[1])), axis=1)
    np.put_along_axis(values, order, np.take_along_axis(ranked, first, 1), 1)
    return pd.DataFrame(values, table.index, table.columns)


def _with_sign_test(mean: Estimate, wins: Estimate, scale: float, k: float) -> Bounds:
    """Where each item is just won, lost or tied, the exact interval of the wins must agree.

    Toward zero, that does the work of the allowance for skew.
    """
    (low, high), (fewest, most) = mean.bounds(k), wins.bounds(k)
    reach = t_quantile(k, mean.df) * mean.se
    low = max(low, mean.value - reach) if mean.value > 0 else low
    high = min(high, mean.value + reach) if mean.value < 0 else high
    return min(low, scale * (2 * fewest - 1)), max(high, scale * (2 * most - 1))
