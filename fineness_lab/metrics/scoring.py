"""Apply a Metric to scored rows: its value, its Estimate, and what is lost between two models."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.halves import Statistic, attempt
from fineness_lab.estimates.joint import over_seeds
from fineness_lab.estimates.units import Array
from fineness_lab.metrics import counts, crossfit, functions
from fineness_lab.metrics.coarse import allowing_for_jumps
from fineness_lab.metrics.metric import INPUTS, Metric
from fineness_lab.metrics.scored import Scored, kish

# Some rows, and their units where those are at hand.
Part = tuple[Array, Units | None]


@dataclass(frozen=True)
class ClosedForm:
    """The function of a built-in metric, which measures its own error."""

    estimate: Callable[[Scored], Estimate]
    task: str
    formula: counts.Formula | None = None

    def __call__(self, scored: Scored) -> Estimate:
        return self.estimate(scored)


def is_built_in(metric: Metric) -> bool:
    return isinstance(metric.function, ClosedForm)


def can_read(metric: Metric, gives: str) -> bool:
    """Whether a model that gives this much can be scored on the metric."""
    # The threshold of a net benefit is a risk, which a decision function does not state.
    cut = "probability" if metric.name == "net_benefit" else "score"
    return gives in INPUTS[metric.on if metric.threshold is None else cut]


def require_task(metric: Metric, task: str) -> None:
    own = "classification" if not can_read(metric, "values") else task
    if task != (own := metric.function.task if isinstance(metric.function, ClosedForm) else own):
        hint = " For classes that are ordered numbers, pass a make_scorer." * (own == "regression")
        raise InputError(
            f"Unknown metric {str(metric)!r} for a {task}: it is one for a {own}.{hint}"
        )


def _is_of_all_classes(metric: Metric) -> bool:
    """With a class named, such a metric is of that class against the rest."""
    endings = ("auc", "brier", "log_loss", "ece", "accuracy", "corrcoef", "_macro", "_weighted")
    return not is_built_in(metric) or metric.name.endswith(endings)


def decided(metric: Metric, scored: Scored) -> tuple[Metric, Scored]:
    """The rows with the metric's threshold applied, and the metric that is then left to compute."""
    require_task(metric, "classification" if scored.is_classification else "regression")
    if not can_read(metric, scored.gives):
        raise InputError(f"{metric} needs more than this model gives: only {scored.gives}.")
    stated = functions.stated_positive(metric.function, scored.labels)
    if (positive := stated if metric.positive is None else metric.positive) is not None:
        scored = replace(scored, positive=positive)
    is_one_of_many = (
        metric.positive is not None and scored.is_classification and len(scored.labels) > 2
    )
    if is_one_of_many and _is_of_all_classes(metric):
        scored = scored.against_the_rest(keep_label=True)
    plain, threshold = replace(metric, threshold=None, positive=None), metric.threshold
    if isinstance(threshold, str):
        scored = crossfit.cross_fitted(partial(merits, plain), scored, candidates(plain, scored))
    elif threshold is not None:
        if scored.gives == "probabilities" and not 0 <= threshold <= crossfit.ABOVE_ALL:
            raise InputError(f"A threshold on probabilities lies from 0 to 1; got {threshold:g}.")
        # The 0.7 of a model that works in single precision lies a little below 0.7.
        if np.array_equal(scored.score, scored.score.astype(np.float32)):
            threshold = float(np.float32(threshold))
        scored = scored.flagging(scored.score >= threshold)
    return plain, scored


def estimate(metric: Metric, scored: Scored) -> Estimate:
    is_chosen = metric.threshold == "best"
    plain, scored = decided(replace(metric, threshold=0.5) if is_chosen else metric, scored)
    if not scored.w.any():
        found = Estimate.undefined("no row has any weight")
    elif is_chosen:
        found = best_threshold(plain, scored, candidates(plain, scored))[1]
    elif isinstance(plain.function, ClosedForm):
        found = plain.function(scored)
    else:
        statistics = _statistics(plain, scored)
        found = Estimate.statistic_over(statistics, scored.units)
        if scored.is_classification and plain.on == "prediction" and found.df > 0:
            found = found.widened(slack=_one_more_row(statistics[0], scored))
        elif found.df > 0 and plain.on != "prediction" and _takes_top_k(statistics[0], scored):
            # Half of the rows still give it k, so they are no noisier than all of them.
            found = found.apply(found.value, 2**0.5)
    # A model that gives every row the same answer has no cut at which its decisions could jump.
    if plain.on == "score" or (plain.on == "prediction" and np.ptp(scored.answer)):
        found = allowing_for_jumps(found, scored)
    return found.within(*metric.bounds).named(str(metric))


def within_parts(metric: Metric, scored: Scored, parts: Iterable[Part]) -> list[Estimate]:
    """The metric on each set of rows. A threshold is chosen once, for all the rows."""
    plain, scored = decided(metric, scored)
    value(plain, scored)  # a function that fails on all the rows is at fault; on a part it is not
    return [or_undefined(plain, scored.take(*part)).named(str(metric)) for part in parts]


def over_seeds_within(
    metric: Metric, seeds: Sequence[Scored], parts: Sequence[Part]
) -> list[Estimate]:
    each = (within_parts(metric, scored, parts) for scored in seeds)
    return [over_seeds(found) for found in zip(*each, strict=True)]


def or_undefined(metric: Metric, scored: Scored) -> Estimate:
    """The estimate, or none where a function has no value, as on rows of a single class."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return estimate(metric, scored)
    except functions.MetricError as error:
        return Estimate.undefined(str(error), str(metric))


def value(metric: Metric, scored: Scored) -> float:
    """The value alone, which for a user's function takes one call a repeat."""
    plain, scored = decided(metric, scored)
    if isinstance(plain.function, ClosedForm):
        return plain.function(scored).value
    return float(np.mean([f(np.arange(len(scored.y))) for f in _statistics(plain, scored)]))


def _statistics(metric: Metric, scored: Scored) -> list[Statistic]:
    on_rows = partial(
        functions.on_rows, metric.name, metric.function, metric.on, metric.bounds, scored
    )
    return [on_rows(repeat) for repeat in range(len(scored.predicted))]


def _one_more_row(statistic: Statistic, scored: Scored) -> float:
    """How far another row of a rare outcome moves a function of decisions.

    Two models that never differed on a few such rows may still differ on the next.
    """
    rows, cells = np.arange(len(scored.y)), 2 * scored.y + scored.right[0]
    sizes, before = np.bincount(cells, scored.w), statistic(rows)
    rarest = [cell for cell in np.argsort(sizes) if sizes[cell]][:3]
    picked = (np.argmax(scored.w * (cells == cell)) for cell in rarest)
    steps = [abs(attempt(statistic, np.r_[rows, i]) - before) / scored.w[i] for i in picked]
    return float(np.nan_to_num(steps).max()) * len(rows) / kish(scored.w)


def _takes_top_k(statistic: Statistic, scored: Scored) -> bool:
    """Whether it ignores any number of rows at one end of the scores, yet counts rows twice."""
    rows, score = np.arange(len(scored.y)), scored.predicted[0, :, -1]
    same = partial(np.isclose, statistic(rows), rtol=1e-9, atol=0)
    if len(scored.labels) > 2 or all(same(attempt(statistic, np.tile(rows, n))) for n in (2, 3)):
        return False
    padded = (np.r_[rows, np.full(len(rows), end)] for end in (score.argmin(), score.argmax()))
    return any(same(attempt(statistic, more)) for more in padded)


def candidates(metric: Metric, scored: Scored) -> Array:
    """The thresholds to try. A user's function is dear to call, so it gets fewer."""
    return crossfit.candidates(scored, 50 if is_built_in(metric) else 20)


def merits(metric: Metric, scored: Scored, thresholds: Array) -> Array:
    """The metric at each threshold, with the sign that makes higher better."""
    sign, form = metric.sign, metric.function
    if isinstance(form, ClosedForm) and form.formula and len(scored.labels) == 2:
        tables = (counts.Table.at(thresholds, scored, r) for r in range(len(scored.predicted)))
        return sign * np.mean([form.formula(table, scored) for table in tables], axis=0)
    found = np.full(len(thresholds), np.nan)
    for place, threshold in enumerate(thresholds):
        # At the ends a model flags every row or none, where many a function has no value.
        with warnings.catch_warnings(action="ignore"), suppress(functions.MetricError):
            found[place] = sign * value(metric, scored.flagging(scored.score >= threshold))
    if np.isnan(found).all():
        value(metric, scored)
    return found


def best_threshold(metric: Metric, scored: Scored, thresholds: Array) -> tuple[float, Estimate]:
    """The best threshold on all the rows, and what a threshold so chosen gives on new rows."""
    merit = partial(merits, metric)
    best = crossfit.best(merit, scored, thresholds)
    found = estimate(metric, crossfit.cross_fitted(merit, scored, thresholds))
    # Choosing is a source of noise too, of about the size by which it flatters its own rows.
    flattery = abs(value(metric, scored.flagging(scored.score >= best)) - found.value)
    return best, found.widened(error=flattery).named(f"{metric}@best")
