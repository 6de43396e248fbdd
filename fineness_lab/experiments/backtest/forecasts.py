"""A model's predictions beside the market's prices, and which of them was nearer the truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.estimates import Estimate, Units, judge
from fineness_lab.estimates.units import Array
from fineness_lab.estimates.verdicts import FAIL, PASS
from fineness_lab.experiments.backtest import columns
from fineness_lab.experiments.backtest.panel import Panel, in_order, number_offers
from fineness_lab.experiments.backtest.profit import needing_dates
from fineness_lab.experiments.backtest.returns import widest
from fineness_lab.experiments.backtest.walk import Step
from fineness_lab.metrics.builtin import score
from fineness_lab.metrics.calibration import ReliabilityCurve, reliability_curve
from fineness_lab.metrics.scored import Scored, rate

_GAP_EDGES = (-1.0, -0.2, -0.1, -0.03, 0.03, 0.1, 0.2, 1.0)
_NUMBERS = (
    "row",
    "market",
    "date",
    "step",
    "market_price",
    "no_price",
    "happened",
    "predicted_prob",
)
_DISAGREEMENT = ["gap_from", "gap_to", "rows", "model", "market", "observed", "low", "high"]


@dataclass(frozen=True, eq=False)
class Forecasts:
    """The predicted quotes, ordered by date and market. Estimates of one `source` pair.

    If `fair`, skill is measured against prices without the margin, whose removal alone is no skill.
    """

    table: pd.DataFrame
    steps: list[dict[str, Any]]
    source: str
    fair: bool = True

    @classmethod
    def of(
        cls,
        panel: Panel,
        steps: Sequence[Step],
        predicted: Sequence[Array],
        source: str,
        fair: bool,
    ) -> "Forecasts":
        rows = np.concatenate([np.zeros(0, int), *(np.arange(s.start, s.stop) for s in steps)])
        table = panel.quotes.take(rows).assign(
            predicted_prob=np.concatenate([np.zeros(0), *predicted]),
            step=np.repeat(np.arange(len(steps)), [len(p) for p in predicted]),
        )
        described = [
            {
                "eval_date": panel.date_label(step.date),
                "train_rows": step.train_rows,
                "eval_rows": step.stop - step.start,
            }
            for step in steps
        ]
        return cls(_by_offer(table), described, source, fair)

    @classmethod
    def supplied(cls, panel: Panel, source: str) -> "Forecasts":
        given = np.flatnonzero(panel.quotes["predicted_prob"].notna())
        return cls(_by_offer(in_order(panel.quotes, given).assign(step=0)), [], source)

    @cached_property
    def arrays(self) -> dict[str, Array]:
        closing = ["closing_prob"] * ("closing_prob" in self.table)
        arrays = {name: self.table[name].to_numpy() for name in (*_NUMBERS, *closing)}
        price, both = arrays["market_price"], arrays["market_price"] + arrays["no_price"]
        return arrays | {"market_prob": price / np.where(self.fair & (both > 0), both, 1)}

    @cached_property
    def _resolved(self) -> tuple[Array, Array]:
        if "known_at" in self.table:
            known = self.table["known_at"].to_numpy()
        else:
            days = pd.Series(columns.in_days(self.table["decision_date"]))
            last_quote = days.groupby(self.arrays["market"]).transform("max").to_numpy()
            known = np.where(np.isnan(self.arrays["happened"]), np.inf, last_quote)
        due, days = pd.factorize(known, sort=True)
        return due, days[np.isfinite(days)]

    @property
    def resolutions(self) -> Array:
        """The distinct days on which these markets resolved, in order."""
        return self._resolved[1]

    @property
    def due(self) -> Array:
        """Each row's place in `resolutions`. An open market's lies past the end."""
        return self._resolved[0]

    def days_of(self, positions: Array) -> Array:
        return columns.in_days(self.table["decision_date"].take(positions))

    def dates_of(self, days: Array) -> pd.Series:
        return columns.from_days(days, self.table["decision_date"])

    @cached_property
    def offers(self) -> Array:
        """Numbers the rows by market and date. A policy takes one trade at most from each."""
        return number_offers(self.arrays["market"], self.arrays["date"])

    @cached_property
    def settled(self) -> Array:
        """The rows that can be scored. Without a price for NO, the market's margin is unknown."""
        return np.flatnonzero(~np.isnan(self.arrays["happened"] + self.arrays["no_price"]))

    def units(self, positions: Array) -> Units:
        ids, markets, dates = (self.arrays[name][positions] for name in ("row", "market", "date"))
        return Units(len(positions), ("panel", self.source), ids=ids, groups=markets, times=dates)

    @cached_property
    def _scattered(self) -> bool:
        """Whether markets that resolve together were last quoted on different dates."""
        if "known_at" not in self.table:
            return False
        market, due = self.arrays["market"][self._closed], self.due[self._closed]
        last = np.zeros(self.arrays["market"].max(initial=0) + 1, np.intp)
        np.maximum.at(last, market, self.arrays["date"][self._closed])
        any_one = np.zeros(len(self.resolutions), np.intp)
        any_one[due] = last[market]
        return bool((any_one[due] != last[market]).any())

    @cached_property
    def _closed(self) -> Array:
        return ~np.isnan(self.arrays["happened"])

    def measured(
        self, measure: Callable[[Units], Estimate], positions: Array, units: Units
    ) -> Estimate:
        """Markets share their luck by the date of the trade, and by that of their resolution."""
        estimate = measure(units)
        if estimate.df <= 0 or not self._scattered:
            return estimate
        again = measure(units.replace(times=self.due[positions], serial=None))
        return widest(estimate, again) if again.df > 0 else estimate

    def skill(self, metric: str, positions: Array | None = None) -> Estimate:
        """The market's loss minus the model's on settled rows, so that more is better."""
        positions = self.settled if positions is None else positions
        estimand = f"{metric.replace('_', '-').replace('b', 'B')} skill"
        if not len(positions):
            return Estimate.undefined(
                "no predicted market has a result and a price for NO", estimand
            )

        def difference(units: Units) -> Estimate:
            model, market = self._scored(positions, units).values()
            return needing_dates(score(market, metric) - score(model, metric), units)

        return self.measured(difference, positions, self.units(positions)).named(estimand)

    @cached_property
    def brier_skill(self) -> Estimate:
        return self.skill("brier")

    @cached_property
    def log_loss_skill(self) -> Estimate:
        return self.skill("log_loss")

    def calibration(self) -> dict[str, ReliabilityCurve]:
        scored = self._scored(self.settled) if len(self.settled) else {}
        return {name: reliability_curve(forecast) for name, forecast in scored.items()}

    def disagreement(self) -> pd.DataFrame:
        """Settled rows by model minus market. `right` names a side only if the data can tell."""
        model, market = self.arrays["predicted_prob"], self.arrays["market_prob"]
        bins = np.digitize((model - market)[self.settled], _GAP_EDGES[1:-1])
        filled, rows = np.unique(bins), []
        for number in filled:
            chosen = self.settled[bins == number]
            units = self.units(chosen)
            observed = needing_dates(rate(self.arrays["happened"][chosen], units), units)
            skill = self.skill("brier", chosen)
            outcome = judge(skill, at_least=0, simultaneous=len(filled)).outcome
            right = {PASS: "model", FAIL: "market"}.get(outcome) if skill.se else None
            rows.append(
                (
                    *_GAP_EDGES[number : number + 2],
                    len(chosen),
                    model[chosen].mean(),
                    market[chosen].mean(),
                    observed.value,
                    *np.clip(observed.ci(), 0, 1),
                    right or "unclear",
                )
            )
        return pd.DataFrame(rows, columns=[*_DISAGREEMENT, "right"])

    def _scored(self, positions: Array, units: Units | None = None) -> dict[str, Scored]:
        happened, units = self.arrays["happened"][positions], units or self.units(positions)
        return {
            name: Scored.binary(happened, self.arrays[column][positions], units)
            for name, column in (("model", "predicted_prob"), ("market", "market_prob"))
        }


def _by_offer(table: pd.DataFrame) -> pd.DataFrame:
    """Within each date, a market's rows lie together, where the first of them was."""
    offer = number_offers(table["market"].to_numpy(), table["date"].to_numpy())
    return in_order(table, np.argsort(offer, kind="stable"))
