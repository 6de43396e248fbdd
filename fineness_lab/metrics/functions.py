"""Call a user's function, or a scikit-learn scorer, on some of the scored rows."""

import inspect
import math
import re
import reprlib
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fineness_lab.errors import InputError
from fineness_lab.estimates.halves import Statistic
from fineness_lab.estimates.intervals import Bounds
from fineness_lab.estimates.units import Array
from fineness_lab.metrics.scored import Scored

Function = Callable[..., Any]
_GIVEN = ("sample_weight", "pos_label")


class MetricError(InputError):
    """A user's metric raised an exception, or returned no number."""


def describe(function: Function) -> tuple[str, str, bool | None]:
    """The name, input and direction that a scorer states. A function states no direction."""
    if is_scorer(function):
        # A scorer's text is the only public account of how it was made.
        made, _, responses = repr(function).partition(", response_method=")
        on = "probability" if "predict_proba" in responses else "prediction"
        on = "score" if "decision_function" in responses else on
        name = (re.findall(r"<function (\w+)", made) or re.findall(r"\w+", made)[1:])[0]
        return name, on, not (_is_negated(function) or _is_sklearn_loss(name))
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    third = [*_parameters(function, inspect.Parameter.POSITIONAL_OR_KEYWORD).items()][2:]
    if third and third[0][1] is inspect.Parameter.empty and third[0][0] not in _GIVEN:
        raise InputError(
            f"A metric is called as function(truth, predicted), so give {third[0][0]} a default. "
            "A scorer of (estimator, X, y) needs the fitted model, and the lab keeps predictions."
        )
    first, second = [*_parameters(function), "", ""][:2]
    if re.search("pred|score|prob", first) and re.search("true|truth|actual", second):
        raise InputError(f"A metric gets the truth first, and {name} takes ({first}, {second}).")
    on = "probability" if "prob" in second else "score" if "score" in second else "prediction"
    return name.replace("<lambda>", "custom"), on, None


def _is_negated(scorer: Function) -> bool:
    return "greater_is_better=False" in repr(scorer).partition(", response_method=")[0]


def _is_sklearn_loss(name: str) -> bool:
    """People leave out `greater_is_better=False`, and nobody wants a higher error."""
    from sklearn import metrics

    return name.endswith(("_error", "_loss", "_deviance")) and hasattr(metrics, name)


def is_scorer(function: object) -> bool:
    return hasattr(function, "set_score_request") and repr(function).startswith("make_scorer(")


def stated_positive(function: Function, labels: tuple[object, ...]) -> object:
    """The `pos_label` that a scorer or a partial function was made with, if any."""
    if not is_scorer(function):
        return getattr(function, "keywords", {}).get("pos_label")
    stated = (
        label
        for label in labels
        if re.search(
            rf"pos_label={re.escape(str(label).removesuffix('.0'))}(\.0)?[,)]", repr(function)
        )
    )
    return next(stated, None)


def _parameters(function: Function, kind: object = None) -> dict[str, Any]:
    try:
        found = inspect.signature(function).parameters.items()
        return {name: p.default for name, p in found if kind in (None, p.kind)}
    except ValueError:  # some compiled functions have no signature
        return {}


def on_rows(
    name: str, function: Function, on: str, bounds: Bounds, scored: Scored, repeat: int
) -> Statistic:
    """The metric as a function of row positions, which gives a number or raises MetricError."""
    call, weights = _call(function, on, scored, repeat), scored.weights
    if not (weights is None or is_scorer(function) or "sample_weight" in _parameters(function)):
        raise MetricError(
            f"The rows have weights, so the metric {name} must take sample_weight by that name."
        )

    def checked(rows: Array) -> float:
        try:
            value = call(rows) if weights is None else call(rows, sample_weight=weights[rows])
        except Exception as error:
            why = f"{type(error).__name__}: {error}"
            raise MetricError(f"The metric {name}, on the {on}, raised {why}") from error
        value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
        if not isinstance(value, Real) or not math.isfinite(value):
            got = reprlib.repr(float(value) if isinstance(value, Real) else value)
            raise MetricError(f"The metric {name} must return one finite number; got {got}.")
        if not bounds[0] - 1e-6 <= float(value) <= bounds[1] + 1e-6:
            raise MetricError(f"The metric {name} gave {value:g}, outside its bounds={bounds}.")
        return float(value)

    return checked


def _call(function: Function, on: str, scored: Scored, repeat: int) -> Function:
    """The function sees labels as they were written, and arrays that it may change."""
    scored = scored.in_sorted_order() if scored.is_classification else scored
    if _assumes_a_class(function, on, scored):
        scored = scored.against_the_rest()
    truth, answer, scores = scored.y, scored.answer[repeat], scored.predicted[repeat]
    if scored.is_classification:
        labels = np.array(scored.labels)
        truth, answer = labels[truth], labels[answer]
    if is_scorer(function):
        from fineness_lab.metrics.replay import by_log_odds, replay

        sign, model = -1 if _is_negated(function) else 1, replay(scored, answer, scores)
        if (
            scored.gives == "probabilities"
            and on == "score"
            and "predict_proba" not in repr(function)
        ):
            model = by_log_odds(function, scored, truth, answer, scores)
        return lambda rows, **weights: sign * function(model, rows, truth[rows], **weights)
    predicted = answer if on == "prediction" else scores
    if scored.is_classification and len(scored.labels) == 2:
        function, column = _about_one_class(function, scored, on)
        predicted = answer if on == "prediction" else scores[:, column]
    return lambda rows, **weights: function(truth[rows], predicted[rows], **weights)


def _assumes_a_class(function: Function, on: str, scored: Scored) -> bool:
    """Whether one of scikit-learn's metrics would take its own default as the positive class."""
    from sklearn import metrics

    name, scorer = describe(function)[0], is_scorer(function)
    if scorer and "likelihood_ratio" in name:
        return True
    made = repr(function) if scorer else str(getattr(function, "keywords", ""))
    if (
        not scored.is_classification
        or len(scored.labels) != 2
        or re.search(r"(pos_label|labels)'?[=:]", made)
    ):
        return False
    try:
        is_overruled = scored.positive_class == 0 and scored.positive is not None
    except InputError:
        return False
    plain = getattr(function, "func", function)
    if hasattr(metrics, name) and (scorer or getattr(metrics, name) is plain):
        takes_a_class = "pos_label" in _parameters(getattr(metrics, name))
        return scorer if takes_a_class else is_overruled and on != "prediction"
    if scorer and is_overruled and on != "prediction":
        first, last = scored.labels
        raise InputError(
            f"scikit-learn gives the scorer {name} the scores of {last!r}, but the positive class "
            f"is {first!r}. For its scores, pass your function to fl.Metric with on='score'."
        )
    return False


def _about_one_class(function: Function, scored: Scored, on: str) -> tuple[Function, int]:
    """The function, told which of two classes is positive if it asks, and that class's number."""
    parameters, plain = _parameters(function), getattr(function, "func", function)
    from_sklearn = (getattr(plain, "__module__", "") or "").startswith("sklearn.")
    bound = getattr(function, "keywords", {})
    if "pos_label" not in parameters:
        # Without pos_label, scikit-learn's metrics expect the score of the last label.
        return function, 1 if from_sklearn or on == "prediction" else scored.positive_class
    own = "pos_label" in bound or not from_sklearn
    if own and parameters["pos_label"] in scored.labels:
        return function, scored.labels.index(parameters["pos_label"])
    if "pos_label" in bound or bound.get("average", "binary") != "binary":
        return function, 1
    return partial(function, pos_label=scored.labels[scored.positive_class]), scored.positive_class
