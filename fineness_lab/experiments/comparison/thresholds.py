"""What a classifier's decisions are worth: by threshold, as curves, and as a confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from fineness_lab.displayable import Plottable
from fineness_lab.errors import InputError, require_number
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.digits import with_interval
from fineness_lab.estimates.joint import over_seeds
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.metrics import crossfit, curves, scoring
from fineness_lab.metrics.builtin import as_metric, score
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored
from fineness_lab.tables.named_rows import NamedRows

BAND = ["value", "se", "low", "high"]
# The horizontal axis, the vertical one, and the area under each curve.
CURVES = {
    "ROC": ("false_positive_rate", "recall", "auc"),
    "Precision-recall": ("recall", "precision", "average_precision"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Tabulated(Plottable):
    """A result that is a table, whose intervals hold together at 95%, and a sentence about it."""

    sentence: str
    _table: pd.DataFrame

    def frame(self) -> pd.DataFrame:
        """Give the figures behind the plot.

        Returns
        -------
        DataFrame
            Its intervals, from ``low`` to ``high``, hold together at 95%.
        """
        return NamedRows(self._table, copy=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.sentence}>"


@dataclass(frozen=True, eq=False, repr=False)
class Thresholds(Tabulated):
    """A metric at each threshold.

    `best` is the threshold to use. The curve's value there flatters it, so `estimate` judges each
    row at the threshold that is best on other rows. `own` is the metric of the model's `predict`.
    Net benefit has none of the three, since its threshold states a price and is not a choice.
    """

    model: str
    metric: str
    best: float | None = None
    estimate: Estimate | None = None
    own: Estimate | None = None


def thresholds_of(
    model: str, seeds: list[Scored], metric: Metric, at: Sequence[float] | None
) -> Thresholds:
    """`metric` has some threshold, so that it is known to take one."""
    _require_classes(seeds[0])
    scoring.decided(metric, seeds[0])  # Stops where the model has no scores to cut.
    seeds = [scoring.decided(replace(metric, threshold=None), x)[1] for x in seeds]
    scored = _as_repeats(seeds)
    metric, is_price = replace(metric, threshold=None, positive=None), metric.name == "net_benefit"
    if at is None:
        places = np.arange(1, 91) / 100 if is_price else scoring.candidates(metric, scored)
    elif not len(places := np.unique([require_number("threshold", t) for t in np.ravel(at)])):
        raise InputError("at= must hold at least one threshold.")
    table = pd.DataFrame(curves.along([metric], seeds, places)[0], columns=BAND)
    table.insert(0, "threshold", places)
    if is_price:
        share = np.average(scored.happened, weights=scored.w)
        table["treat_all"] = share - (1 - share) * places / (1 - places)
        ahead = places[table.low > np.maximum(table.treat_all, 0)]
        span = f"{len(ahead)} of {len(places)} thresholds"
        span += f", from {ahead[0]:g} to {ahead[-1]:g}" if len(ahead) else ""
        sentence = f"{model} clearly beats both acting on all rows and on none at {span}."
        return Thresholds(sentence, table, model, metric.name)
    own = over_seeds([scoring.or_undefined(metric, x) for x in seeds])
    best = crossfit.best(partial(scoring.merits, metric), scored, places)
    tried = [scoring.candidates(metric, x) if at is None else places for x in seeds]
    chosen = map(partial(scoring.best_threshold, metric), seeds, tried)
    found = over_seeds([estimate for _, estimate in chosen])
    nobody = ", which flags no row" * bool(best > scored.score.max())
    sentence = (
        f"{model} does best on {metric} at a threshold of {best:.15g}{nobody}. "
        f"On rows that had no part in "
        f"that choice it gets {with_interval(found)}, and by its own decisions {own}."
    )
    return Thresholds(sentence, table, model, metric.name, best, found, own)


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Tabulated):
    """Each model's ROC or precision-recall curve. `areas` has its AUC or average precision."""

    kind: str
    areas: dict[str, Estimate] = field(default_factory=dict)


def curves_of(kind: str, results: Results, models: Sequence[str], positive: object) -> Curves:
    *axes, area = CURVES[kind]
    tables, areas = [], {}
    able = [model for model in results.models if results.has(model, "auc")]
    for model in models or able or results.models:
        _require_classes(results.scored(model))
        recall = as_metric("recall", 0.5, positive)
        seeds = [scoring.decided(recall, x)[1].against_the_rest() for x in results.by_seed(model)]
        areas[model] = over_seeds([score(x, area) for x in seeds])
        # Another fit moves a threshold's point along the curve, which would pass for a wide band.
        seeds = [replace(x, units=x.units.replace(folds=None)) for x in seeds]
        scored = _as_repeats(seeds)
        # Half of the points follow the positives, which may be few.
        places = crossfit.candidates(scored, 20)
        if scored.happened.any():
            own = crossfit.candidates(scored.take(np.flatnonzero(scored.happened)), 30)
            places = np.union1d(places, own)
        columns = {"model": model, "threshold": places}
        for name, band in zip(
            axes, curves.along([*map(as_metric, axes)], seeds, places), strict=True
        ):
            columns |= {name: band[:, 0], f"{name}_low": band[:, 2], f"{name}_high": band[:, 3]}
        table = pd.DataFrame(columns).drop_duplicates(axes)
        tables.append(table[np.isfinite(table[f"{axes[1]}_high"])])
    sentence = "; ".join(f"{model} has {area} {found}" for model, found in areas.items())
    return Curves(f"{sentence}.", pd.concat(tables, ignore_index=True), kind, areas)


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(Tabulated):
    """How many rows of each class got each answer, and their share of that class."""

    model: str


def confusion_of(
    model: str, seeds: list[Scored], threshold: float | None, positive: object
) -> Confusion:
    _require_classes(seeds[0])
    if isinstance(threshold, str):
        raise InputError(
            f"threshold must be a number, such as c.thresholds(...).best; got {threshold!r}."
        )
    count = len(seeds[0].labels)
    seeds = [scoring.decided(as_metric("accuracy", threshold, positive), x)[1] for x in seeds]
    rows, shares = curves.confusion(seeds)
    labels = seeds[0].labels if len(rows) == count else ("the rest", str(seeds[0].positive))
    cells = pd.MultiIndex.from_product([labels] * 2, names=["truth", "prediction"])
    table = pd.DataFrame(shares.reshape(-1, 4), cells, ["share", *BAND[1:]])
    table.insert(0, "rows", rows.ravel())
    at = "" if threshold is None else f" at a threshold of {threshold:g}"
    accuracy = over_seeds([score(x, "accuracy") for x in seeds])
    sentence = f"{model}{at} has accuracy {with_interval(accuracy)}."
    return Confusion(sentence, table.reset_index(), model)


def _as_repeats(seeds: list[Scored]) -> Scored:
    """All seeds' scores, to choose thresholds from. Their errors are measured apart."""
    if len(seeds) == 1:
        return seeds[0]
    predicted, units = np.concatenate([x.predicted for x in seeds]), seeds[0].units
    units = units.replace(folds=None)
    return replace(seeds[0], predicted=predicted, units=units, folds=None, decisions=None)


def _require_classes(scored: Scored) -> None:
    if not scored.is_classification:
        raise InputError("A regression has no thresholds, curves or confusion matrix.")
