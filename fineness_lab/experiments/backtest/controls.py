"""One refit on outcomes drawn from the market's own prices, and one with the outcome planted."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from fineness_lab.estimates import Estimate
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.panel import Panel
from fineness_lab.experiments.backtest.walk import Forecaster, Step, walk_forward
from fineness_lab.models.spec import CONTROL_LEARNER
from fineness_lab.trust.checks import OPPOSITE

MAX_TEST_ROWS = 5000
ENOUGH_TRAIN_ROWS = 200


class Controls:
    """The first refit with enough rows, or the middle one, predicts the rows that follow it."""

    def __init__(self, panel: Panel, steps: list[Step], forecaster: Forecaster) -> None:
        early = steps[: len(steps) // 2 + 1]
        step = next((s for s in early if s.train_rows >= ENOUGH_TRAIN_ROWS), early[-1])
        self._step = step._replace(stop=min(len(panel.date), step.start + MAX_TEST_ROWS))
        self._forecaster, self._rows = forecaster, slice(self._step.start, self._step.stop)
        # One win on an extreme long shot would pass for skill.
        self._price = np.clip(panel.quotes["market_price"].to_numpy(), 0.05, 0.95)
        # A market's quotes share one draw, so a model that had seen the market would show skill.
        labels = pd.factorize(panel.quotes["outcome_label"])[0]
        self._bet = pd.factorize(panel.quotes["market"] * (labels.max() + 1) + labels)[0]
        self._true, self._made = panel, dict[int, Array]()
        self._panel = self._drawn(0)

    def chance(self) -> Estimate:
        return self._skill(self._on_noise(0))

    def remembered(self, draw: int) -> Estimate:
        """The skill on the true outcomes, after a fit on drawn ones."""
        return self._skill(self._on_noise(draw), self._true)

    def perfect(self) -> Estimate:
        return self._skill(np.nan_to_num(self._true.happened[self._rows]), self._true)

    def _drawn(self, number: int) -> Panel:
        if number == OPPOSITE:
            return replace(self._true, happened=1 - self._true.happened)
        draws = np.random.RandomState(number).random_sample(self._bet.max() + 1)
        return replace(self._true, happened=(draws[self._bet] < self._price).astype(float))

    def _on_noise(self, draw: int) -> Array:
        if draw not in self._made:
            (self._made[draw],) = walk_forward(self._drawn(draw), [self._step], self._forecaster)
        return self._made[draw]

    def planted(self, aligned: bool) -> Estimate:
        predicted = self._planted_predictions
        if aligned:
            return self._skill(predicted)
        return self._skill(np.random.RandomState(0).permutation(predicted))

    @cached_property
    def _planted_predictions(self) -> Array:
        panel = self._panel
        panel = replace(panel, features=panel.features.with_signal(panel.happened))
        return walk_forward(panel, [self._step], replace(self._forecaster, model=CONTROL_LEARNER))[
            0
        ]

    def _skill(self, predicted: Array, outcomes: Panel | None = None) -> Estimate:
        """The profit of staking the model's gap to the price, over its error at fair prices."""
        price, happened = self._price[self._rows], (outcomes or self._panel).happened[self._rows]
        stake = np.where(np.isnan(happened), 0, predicted - price)
        happened = np.nan_to_num(happened)
        risks = np.bincount(self._bet[self._rows], np.abs(stake) * np.sqrt(price * (1 - price)))
        error = math.sqrt(risks @ risks) or 1.0
        return Estimate(float(stake @ (happened - price)) / len(price), error / len(price))
