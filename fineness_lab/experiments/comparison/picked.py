"""The rows behind a region of the disagreement plot, or a stretch of the calibration curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError, require_number
from fineness_lab.experiments.comparison.calibration import NO_PROBABILITIES, Calibration, Line
from fineness_lab.experiments.comparison.disagreement import Disagreements
from fineness_lab.metrics import calibration
from fineness_lab.tables.named_rows import NamedRows


def ranges(what: str, ends: object, count: int) -> tuple[float, ...]:
    """`count` ranges, each from its low end to its high end."""
    if not isinstance(ends, Sequence | np.ndarray) or len(ends) != 2 * count:
        shape = "(low, high)" if count == 1 else "(a_low, a_high, b_low, b_high)"
        raise InputError(f"{what} must be {shape}; got {ends!r}.")
    numbers = np.reshape([require_number(f"Each end of {what}", end) for end in ends], (count, 2))
    return tuple(np.sort(numbers).ravel().tolist())


@dataclass(frozen=True, eq=False)
class Picked:
    """Both plots' rows are those of `disputes`. A row must lie in the region and in the stretch."""

    disputes: Disagreements
    curves: Calibration
    region: tuple[float, ...] | None = None
    stretch: tuple[float, ...] | None = None

    @cached_property
    def _in_region(self) -> np.ndarray:
        x, y = self.disputes.points
        if self.region is None:
            return np.ones(x.shape, bool)
        return _between(x, *self.region[:2]) & _between(y, *self.region[2:])

    def _on_curve(self, line: Line) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What happened, what was predicted, and where that was picked."""
        scored = line.scored
        happened, predicted = np.broadcast_to(scored.y, self._in_region.shape), scored.predicted
        if scored.is_classification:
            happened, predicted = calibration.forecasts(scored, line.label)
        picked = self._in_region & _between(predicted, *self.stretch or ())
        # A calibration curve is drawn from the first repeat.
        picked[1:] = False
        return happened, predicted, picked

    @cached_property
    def mask(self) -> np.ndarray:
        """By repeat and row. In a stretch, a row counts if either model's prediction lies there."""
        if self.stretch is None:
            return self._in_region
        if not self.curves.lines:
            raise InputError(f"There is no calibration curve to pick from. {NO_PROBABILITIES}")
        return np.any([self._on_curve(line)[2] for line in self.curves.lines], axis=0)

    def frame(self, limit: int | None = None) -> pd.DataFrame:
        """Those on which the two models lie furthest apart come first."""
        d, at = self.disputes, np.nonzero(self.mask)
        x, y = (side[at] for side in d.points)
        order = np.argsort(-np.abs(x - y))[:limit]
        at = at[0][order], (place := at[1][order])
        (a, b), classes = d.sides, d.results.classes
        shown = np.array(classes, object).take if classes else np.asarray
        frame = {
            "row": d.rows[place],
            "split": np.array(d.splits)[0 if a.folds is None else a.folds[at]],
            "truth": shown(a.y[place]),
            "a": shown(a.answer[at]),
            "b": shown(b.answer[at]),
        }
        if classes and self.region is not None:
            frame |= {"a_p_truth": x[order], "b_p_truth": y[order]}
        for line in self.curves.lines if classes and (self.stretch or not self.region) else ():
            side = "a" if line.model == d.a else "b"
            frame[f"{side}_p_{line.class_name.replace(' ', '_')}"] = calibration.forecasts(
                line.scored, line.label
            )[1][at]
        table = pd.DataFrame(frame)
        if (features := d.results.features) is not None:
            values = features.take(d.rows[place]).frame()
            table = table.join(values.rename(columns={name: f"{name} (feature)" for name in table}))
        return NamedRows(table)

    @property
    def sentences(self) -> list[str]:
        d, mask = self.disputes, self.mask
        count, rows = int(mask.sum()), len(np.unique(d.rows[mask.any(axis=0)]))
        found = [f"{count:,} predictions on {rows:,} rows." if count > rows else f"{rows:,} rows."]
        # A region is picked by the truth, so its rows say nothing of calibration.
        if self.stretch is not None and self.region is None:
            return found + [self._of_stretch(line) for line in self.curves.lines]
        a, b = (int((wins & mask).sum()) for wins in d.wins)
        verb, disputed = "right" if d.results.classes else "closer", int((d.disputed & mask).sum())
        return [*found, f"They differ on {disputed:,}: {d.a} is {verb} in {a:,}, {d.b} in {b:,}."]

    def _of_stretch(self, line: Line) -> str:
        happened, predicted, picked = (values[0] for values in self._on_curve(line))
        scored, at = line.scored, np.flatnonzero(picked & (line.scored.w > 0))
        if not len(at):
            return f"{line.model} has none here."
        part = scored.take(at, scored.units.take(at).replace(folds=None))
        observed = (part.rate if scored.is_classification else part.mean)(happened[at])
        stated = np.average(predicted[at], weights=scored.w[at])
        return f"{line.model} has {len(at):,} here: predicted {stated:.4g}, observed {observed}."


def _between(values: np.ndarray, low: float = -np.inf, high: float = np.inf) -> np.ndarray:
    return (values >= low) & (values <= high)
