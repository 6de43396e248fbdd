"""Do the models' probabilities, or predicted values, come true as often as they say?"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError, require_choice
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.metrics import calibration
from fineness_lab.metrics.scored import Scored
from fineness_lab.tables.named_rows import NamedRows

NO_PROBABILITIES = "No model gives probabilities."


@dataclass(frozen=True, eq=False)
class Line:
    """One model, for one class. `label` None means its top choice, or a regression."""

    model: str
    scored: Scored
    label: int | None
    class_name: str
    seed: int | None = None  # Named where the model has others, which this line leaves out.

    @cached_property
    def ece(self) -> Estimate:
        return calibration.ece(self.scored, self.label)

    @cached_property
    def noise_floor(self) -> float:
        return calibration.noise_floor(self.scored, self.label)

    @cached_property
    def curve(self) -> calibration.ReliabilityCurve:
        return calibration.reliability_curve(self.scored, self.label)

    @cached_property
    def offset(self) -> Estimate:
        """For regression: by how much the predictions are too high on average."""
        return self.scored.mean(self.scored.predicted - self.scored.y)

    @cached_property
    def bins(self) -> list[tuple[int, float, Estimate]]:
        """(bin, mean prediction, what was observed), from the first repeat."""
        scored = self.scored
        if scored.is_classification:
            observed, predicted = (
                values[0] for values in calibration.forecasts(scored, self.label)
            )
            bins, mean = calibration.bin_of(predicted), Scored.rate
        else:
            observed, predicted = scored.y, scored.predicted[0]
            edges = np.quantile(predicted, np.arange(1, calibration.BINS) / calibration.BINS)
            bins, mean = np.searchsorted(edges, predicted), Scored.mean  # type: ignore[assignment]
        members = (
            (number, np.flatnonzero((bins == number) & (scored.w > 0)))
            for number in range(calibration.BINS)
        )
        return [
            (
                number,
                float(np.average(predicted[rows], weights=scored.w[rows])),
                mean(
                    scored.take(rows, scored.units.take(rows).replace(folds=None)), observed[rows]
                ),
            )
            for number, rows in members
            if len(rows)
        ]

    @property
    def text(self) -> str:
        seed = "" if self.seed is None else f" (seed {self.seed} alone)"
        if not self.scored.is_classification:
            return f"mean error {self.offset}{seed}"
        low, high = self.ece.ci()
        ece = f"ECE {self.ece.value:.3f} [{low:.3f}, {high:.3f}]"
        return f"{ece}, noise floor {self.noise_floor:.3f}{seed}"


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Plottable):
    """How well probabilities, or predicted values, come true, under each model's first seed.

    Attributes
    ----------
    lines : list
        For each model that gives probabilities, and each class: its `curve`, its `ece`, and the
        `noise_floor`, which is the ECE that a calibrated model would score on these rows.
    """

    lines: list[Line]

    @property
    def is_classification(self) -> bool:
        return not self.lines or self.lines[0].scored.is_classification

    def frame(self) -> pd.DataFrame:
        """Tabulate the curves.

        Returns
        -------
        DataFrame
            A row for each model, class and bin.
        """
        return NamedRows(
            {"model": line.model, "class": line.class_name, "bin": number, "rows": observed.n}
            | {"predicted": predicted, "observed": observed.value}
            | dict(zip(("low", "high"), observed.ci(), strict=True))
            | (
                {"ece": line.ece.value, "noise_floor": line.noise_floor}
                if self.is_classification
                else {}
            )
            for line in self.lines
            for number, predicted, observed in line.bins
        )

    def __repr__(self) -> str:
        lines = (f"  {line.model}, {line.class_name}: {line.text}" for line in self.lines)
        return (
            "\n".join(["Calibration", *lines]) if self.lines else f"Calibration: {NO_PROBABILITIES}"
        )


def calibration_of(results: Results, label: Any, per_class: bool) -> Calibration:
    names = [str(name).strip() for name in results.classes or ()]
    labels: list[int | None] = [None]
    if not names and (per_class or label is not None):
        raise InputError("A regression has no classes to calibrate.")
    if label is not None:
        require_choice("class", str(label).strip(), names)
        labels = [names.index(str(label).strip())]
    elif per_class:
        labels = list(range(len(names)))
    elif len(names) == 2:
        labels = [0 if results.config.positive == 0 else 1]
    other = "top choice" if names else "value"

    def line(model: str, number: int | None) -> Line:
        name = other if number is None else names[number]
        seed = results.seeds(model)[0] if len(results.seeds(model)) > 1 else None
        return results.cached(
            ("line", model, number), lambda: Line(model, results.scored(model), number, name, seed)
        )

    models = [model for model in results.models if not names or results.has(model, "ece")]
    return Calibration([line(model, number) for model in models for number in labels])
