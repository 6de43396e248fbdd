"""Estimates over units that are already known, as metrics and experiments make them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np

from fineness_lab.estimates import intervals
from fineness_lab.estimates.arithmetic import Arithmetic
from fineness_lab.estimates.halves import NoErrorBar, Statistic, contributions
from fineness_lab.estimates.terms import Influence
from fineness_lab.estimates.units import Array, Units


class Measured(Arithmetic):
    """The ways to make an `Estimate` from `Units`."""

    _lift_on_halves: float = 0.0

    @classmethod
    def from_influence(
        cls,
        value: float,
        influence: Array,
        units: Units,
        estimand: str = "",
        max_df: float = math.inf,
    ) -> Self:
        """A statistic whose error is a known sum over units.

        Parameters
        ----------
        value : float
            The statistic.
        influence : numpy.ndarray
            Each unit's contribution to its error, or a row of them for each repeat of a split.
        units : Units
            Who the units are, and how they depend on each other.
        estimand : str, optional
            What is estimated.
        max_df : float, optional
            A limit on the degrees of freedom.

        Returns
        -------
        Estimate
        """
        term = Influence(influence, units, max_df=max_df)
        return cls._of(value, [term], units.n, estimand, term.method)

    @classmethod
    def mean_over(cls, values: Array, units: Units, estimand: str = "") -> Self:
        """The mean over given units.

        Parameters
        ----------
        values : numpy.ndarray
            A value for each unit, or a row of them for each repeat of a split.
        units, estimand
            As for `from_influence`.

        Returns
        -------
        Estimate
        """
        means = values.mean(axis=-1, keepdims=True)
        term = Influence(values - means, units, 1 / units.n)
        return cls._of(float(means.mean()), [term], units.n, estimand, term.method)

    @classmethod
    def statistic_over(
        cls, statistics: Statistic | Sequence[Statistic], units: Units, estimand: str = ""
    ) -> Self:
        """Any statistic of given units, with an error from balanced half-samples.

        Parameters
        ----------
        statistics : callable, or a list of them
            Takes positions among the units and gives a number. A list holds one for each repeat of
            a split, and their mean is estimated.
        units, estimand
            As for `from_influence`.

        Returns
        -------
        Estimate
        """
        repeats = [statistics] if callable(statistics) else statistics
        values = [float(statistic(np.arange(units.n))) for statistic in repeats]
        value, units = float(np.mean(values)), units.in_blocks
        if not math.isfinite(value):
            return cls.undefined("the statistic has no finite value", estimand)
        folds = [None] * len(values) if units.folds is None else units.folds
        try:
            rows = [
                contributions(statistic, own, units, fold)
                for statistic, own, fold in zip(repeats, values, folds, strict=True)
            ]
        except NoErrorBar as why:
            return cls._of(value, [], units.n, estimand, "").unbounded(str(why))
        estimate = cls.from_influence(value, np.array([row for row, _ in rows]), units, estimand)
        return estimate._changed(_lift_on_halves=rows[0][1])

    @classmethod
    def undefined(cls, why: str, estimand: str = "") -> Self:
        """A statistic that has no value here, such as the mean of no trades.

        Parameters
        ----------
        why, estimand : str
            The reason, and what was to be estimated.

        Returns
        -------
        Estimate
            Its value is NaN.
        """
        return cls._of(math.nan, [], 0, estimand, "").unbounded(why)._changed(se=math.nan)

    def as_rate(self, units: float, limit: float | None = None, exact: bool = True) -> Self:
        """This value as a share, with a binomial interval.

        Dependence lowers the count that the interval rests on (Korn and Graubard 1998).

        Parameters
        ----------
        units : float
            The count where the rate is too near 0 or 1 for its error to be measured.
        limit : float, optional
            The most that the count can be; by default `n`.
        exact : bool, default True
            False gives the narrower interval of Jeffreys, for a share that is no count of units.

        Returns
        -------
        Estimate
        """
        rate = min(max(self.value, 0.0), 1.0)
        measured = math.hypot(*(t.se for t in self._terms if isinstance(t, Influence)))
        count, slack, spread = units, 1 / units, rate * (1 - rate)
        if measured and spread:
            count = min(limit or self.n or units, spread / measured**2 + 1)
            # Only a rate that is close to 0 or 1 leaves the design effect unknown.
            if (slack := max(slack - min(rate, 1 - rate), 0.0)) > 0:
                count = min(count, max(units, spread / slack**2))
            slack = max(slack, 0.0 if limit else min(1 / count, measured))
            plain, ours = (intervals.t_quantile(2.0, df) for df in (max(count - 1, 1), self.df))
            count *= min(1.0, (plain / ours) ** 2)
        method = f"{self.method}; {'exact ' * exact}binomial interval"
        estimate = self._changed(value=rate, method=method).widened(slack=slack).within(0, 1)
        bounds = intervals.rate_bounds if exact else intervals.mid_rate_bounds
        return estimate.with_interval(partial(bounds, rate, count))
