"""The built-in metrics, each defined once, and the names that lead to a Metric.

Values follow scikit-learn's definitions.
"""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real

from fineness_lab.errors import InputError, require_choice, require_number
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.units import Array
from fineness_lab.metrics import auc, calibration, counts, losses, regression, scoring
from fineness_lab.metrics.counts import Share
from fineness_lab.metrics.functions import Function
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored
from fineness_lab.metrics.scoring import ClosedForm

MetricLike = str | Metric | Function
Measure = Callable[[Scored], Estimate]
UNIT, POSITIVE = (0.0, 1.0), (0.0, math.inf)


def _of_scores(
    name: str, measure: Measure, on: str, higher: bool, bounds: tuple[float, float] = UNIT
) -> Metric:
    form = ClosedForm(measure, "classification")
    return Metric(form, higher, on, name=name, bounds=bounds, relative=False)


def _of_counts(
    name: str, formula: counts.Formula, measure: Measure | None = None, least: float = 0.0
) -> Metric:
    measure = measure or getattr(formula, "estimate", partial(counts.by_delta_method, formula))
    form = ClosedForm(measure, "classification", formula)
    return Metric(form, True, name=name, bounds=(least, 1.0), relative=False)


def _error(name: str, measure: Measure) -> Metric:
    return Metric(ClosedForm(measure, "regression"), False, name=name, bounds=POSITIVE)


_R2 = ClosedForm(losses.r2, "regression")
_METRICS = [
    _of_counts("accuracy", counts.share_right, counts.accuracy),
    _of_scores("auc", auc.auc, "score", True),
    _of_scores("log_loss", losses.log_loss, "probability", False, POSITIVE),
    _of_scores("brier", losses.brier, "probability", False, (0.0, 2.0)),
    _of_scores("ece", calibration.ece, "probability", False),
    _of_scores("average_precision", auc.average_precision, "score", True),
    # The cells are true positives, false positives, false negatives and true negatives.
    _of_counts("precision", Share((1, 0, 0, 0), (1, 1, 0, 0))),
    _of_counts("recall", Share((1, 0, 0, 0), (1, 0, 1, 0))),
    _of_counts("specificity", Share((0, 0, 0, 1), (0, 1, 0, 1))),
    _of_counts("npv", Share((0, 0, 0, 1), (0, 0, 1, 1))),
    replace(
        _of_counts("false_positive_rate", Share((0, 1, 0, 0), (0, 1, 0, 1))), higher_is_better=False
    ),
    replace(_of_counts("selection_rate", Share((1, 1, 0, 0), (1, 1, 1, 1))), higher_is_better=None),
    _of_counts("jaccard", counts.JACCARD),
    _of_counts("f1", counts.f1_formula, counts.f1),
    _of_counts("balanced_accuracy", counts.balanced_accuracy),
    _of_counts("matthews_corrcoef", counts.matthews, least=-1.0),
    *(
        _of_counts(f"{name}_{by}", partial(counts.averaged, name, by))
        for name in counts.PER_CLASS
        for by in ("macro", "weighted")
    ),
    _error("rmse", losses.rmse),
    _error("mae", losses.mae),
    Metric(_R2, True, name="r2", bounds=(-math.inf, 1.0), relative=False),
    _error("mse", regression.mse),
    _error("mape", regression.mape),
    _error("msle", regression.msle),
    _error("rmsle", regression.rmsle),
    _error("median_ae", regression.median_ae),
    _error("max_error", regression.max_error),
]
BUILT_IN = {metric.name: metric for metric in _METRICS}
# The metrics that every summary and record holds.
CLASSIFICATION = {name: BUILT_IN[name] for name in ("accuracy", "auc", "log_loss", "brier", "ece")}
REGRESSION = {name: BUILT_IN[name] for name in ("rmse", "mae", "r2")}

# scikit-learn's names for the same metrics, without the "neg_" that turns an error into a score.
_ALIASES = {
    **dict.fromkeys(("roc_auc", "roc_auc_ovr"), "auc"),
    **dict.fromkeys(("f1_micro", "precision_micro", "recall_micro"), "accuracy"),
    "brier_score": "brier",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
    "mean_squared_error": "mse",
    "mean_squared_log_error": "msle",
    "median_absolute_error": "median_ae",
    "root_mean_squared_error": "rmse",
    "root_mean_squared_log_error": "rmsle",
}
_CELLS = ("true_positive", "false_positive", "false_negative", "true_negative")


def cost(
    *,
    false_negative: float = 0,
    false_positive: float = 0,
    true_positive: float = 0,
    true_negative: float = 0,
    threshold: float | str | None = None,
) -> Metric:
    """The mean cost of a row, given the price of each outcome of a decision.

    Parameters
    ----------
    false_negative, false_positive, true_positive, true_negative : float, default 0
        What a row costs with that outcome. A gain is a negative cost.
    threshold : float or "best", optional
        Decide for the positive class where its score is at least this, in place of `predict`.
        With "best", each row is decided at the threshold that is cheapest on other rows.

    Returns
    -------
    Metric
        Lower is better. Its name, as text, leads back to it in commands and parameter files.

    Examples
    --------
    >>> c = fl.compare_predictions([1, 1, 0, 0], {"m": [0.9, 0.3, 0.6, 0.1]}, out=None)
    >>> c.metric("m", fl.cost(false_negative=5, false_positive=1)).value
    1.5
    """
    given = (true_positive, false_positive, false_negative, true_negative)
    prices = tuple(require_number(*pair, -1e100, 1e100) for pair in zip(_CELLS, given, strict=True))
    if not any(prices):
        raise InputError("A cost needs a price, as in cost(false_negative=5, false_positive=1).")
    named = sorted(zip(_CELLS, prices, strict=True))
    name = f"cost({', '.join(f'{cell}={price:.15g}' for cell, price in named if price)})"
    metric = replace(_of_counts(name, partial(counts.priced, prices)), threshold=threshold)
    return replace(metric, higher_is_better=False, bounds=(min(prices), max(prices)), relative=True)


def _net_benefit(threshold: float | str | None) -> Metric:
    """True positives less false ones at the odds of the threshold (Vickers and Elkin 2006)."""
    if not isinstance(threshold, Real) or not 0 <= float(threshold) < 1:
        raise InputError(
            "net_benefit needs a threshold from 0 to below 1, which is the risk at which acting "
            f"is just worth it: say threshold=0.2, or 'net_benefit@0.2'. Got {threshold!r}."
        )
    odds = float(threshold) / (1 - float(threshold))
    metric = _of_counts("net_benefit", partial(counts.priced, (1, -odds, 0, 0)), least=-odds)
    return replace(metric, threshold=threshold)


def as_metric(
    metric: MetricLike, threshold: float | str | None = None, positive: object = None
) -> Metric:
    """The Metric that a name, a scorer or a function stands for. `str(metric)` is such a name."""
    if isinstance(metric, str):
        found = _named(metric, threshold)
    elif not callable(metric) and not isinstance(metric, Metric):
        raise InputError(f"A metric is a name, a scorer, a function or a Metric; got {metric!r}.")
    else:
        found = metric if isinstance(metric, Metric) else Metric(metric)
        if not scoring.is_built_in(found) and found.name in {*BUILT_IN, "net_benefit"}:
            found = replace(found, name=f"custom_{found.name}")
        elif found.name == "net_benefit" and threshold is not None:
            found = replace(_net_benefit(threshold), positive=found.positive)
    if threshold is not None:
        found = replace(found, threshold=threshold)
    return found if positive is None else replace(found, positive=positive)


def _named(text: str, threshold: float | str | None) -> Metric:
    parts = re.fullmatch(r"(.*?)(?:\[(.*)\])?(?:@([^\]]*))?", text.strip(), re.DOTALL)
    assert parts is not None
    name, positive, at = parts.groups()
    try:
        if threshold is None and at is not None:
            threshold = at if at == "best" else float(at)
        if priced := re.fullmatch(r"cost\((.*)\)", name):
            pairs = (pair.split("=") for pair in priced[1].split(","))
            found = cost(**{cell.strip(): float(price) for cell, price in pairs})
    except (ValueError, TypeError):
        raise InputError(
            f"Cannot read the metric {text!r}. Write it as 'recall@0.2', 'f1@best' or "
            "'cost(false_negative=5, false_positive=1)'."
        ) from None
    if name == "net_benefit":
        found = _net_benefit(threshold)
    elif not priced:
        name = name.removeprefix("neg_")
        found = BUILT_IN.get(_ALIASES.get(name, name)) or _scorer(name)
    return replace(found, threshold=threshold, positive=positive)


def _scorer(name: str) -> Metric:
    from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

    scorers = {scorer.removeprefix("neg_"): scorer for scorer in get_scorer_names()}
    require_choice("metric", name, [*BUILT_IN, "net_benefit", *scorers])
    ratio = "deviance" in name or "ratio" in name
    bounds = POSITIVE if ratio or name == "mutual_info_score" else (-math.inf, 1.0)
    scorer = get_scorer(scorers[name])
    if name.endswith("likelihood_ratio"):  # scikit-learn's own two take no weights
        is_positive = name.startswith("positive")
        scorer = make_scorer(
            _likelihood_ratio, greater_is_better=is_positive, which=1 - is_positive
        )
    return Metric(scorer, name=name, bounds=bounds, relative=ratio)


def _likelihood_ratio(
    truth: Array, said: Array, which: int, sample_weight: Array | None = None
) -> float:
    from sklearn.metrics import class_likelihood_ratios

    return float(class_likelihood_ratios(truth, said, sample_weight=sample_weight)[which])


def metrics_for(classification: bool) -> dict[str, Metric]:
    return CLASSIFICATION if classification else REGRESSION


def has_input(gives: str, metric: MetricLike) -> bool:
    return scoring.can_read(as_metric(metric), gives)


def score(scored: Scored, metric: MetricLike) -> Estimate:
    return scoring.estimate(as_metric(metric), scored)
