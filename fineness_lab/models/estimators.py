"""What a user's estimator needs, asks for and can take, found from its public parameters."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from fineness_lab.models.fitted import Fitted, Refused

_BOOSTERS = ("lightgbm", "xgboost", "catboost")
_REFUSED_IN_NAMES = re.compile(r'[\[\]{}<:,"\s]')


def parts(estimator: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The estimator and those within it, each with the prefix of its parameters."""
    yield prefix, estimator
    for name, value in _params(estimator).items():
        if hasattr(value, "fit") and not isinstance(value, type):
            yield f"{prefix}{name}__", value


def estimator_type(estimator: Any) -> str | None:
    """ "classifier" or "regressor", where the estimator says so."""
    from sklearn.utils import get_tags

    with suppress(AttributeError):
        if kind := get_tags(estimator).estimator_type:
            return kind
    return "classifier" if hasattr(estimator, "predict_proba") else None


def is_pairwise(estimator: Any) -> bool:
    from sklearn.utils import get_tags

    with suppress(AttributeError, TypeError):
        return get_tags(estimator).input_tags.pairwise
    return False


def require_task(estimator: Any, classification: bool) -> None:
    name, kind = type(estimator).__name__, estimator_type(estimator)
    if kind == ("regressor" if classification else "classifier"):
        task = "classification" if classification else "regression"
        raise Refused(f"{name} is a {kind}, and the task is {task}")


def seed_and_place(estimator: Any, seed: int, device: str) -> str:
    """Fill in each seed and device that was left open, and give the device."""
    for _, part in parts(estimator):
        own, library = _params(part, deep=False), _library(part)
        if library == "catboost" and not own.keys() & {"random_seed", "random_state"}:
            if not part.is_fitted():
                part.set_params(random_seed=seed)
        elif own.get("random_state", 0) is None and (seed or library != "lightgbm"):
            # Unseeded, LightGBM has fixed seeds of its own, and those count as seed 0.
            part.set_params(random_state=seed)
    if "device" not in (own := _params(estimator, deep=False)):
        return "cpu"
    if own["device"] not in (None, "auto"):
        return str(own["device"])
    estimator.set_params(device=device)
    return device


def fit(estimator: Any, x: Any, y: Any, metadata: Mapping[str, np.ndarray]) -> bool:
    """Fit it, with the metadata that it asks for through routing or by an argument's name.

    Returns whether there are weights that it did not take.
    """
    if not metadata:
        estimator.fit(x, y)
        return False
    import sklearn
    from sklearn.utils.metadata_routing import get_routing_for_object

    routing_is_on, routed = sklearn.get_config()["enable_metadata_routing"], set()
    with sklearn.config_context(enable_metadata_routing=True):
        with suppress(NotImplementedError, AttributeError, ValueError):
            routed = get_routing_for_object(estimator).consumes("fit", list(metadata))
        if routed or (routing_is_on and hasattr(estimator, "get_metadata_routing")):
            estimator.fit(x, y, **{name: metadata[name] for name in routed})
            return "sample_weight" in metadata.keys() - routed
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    is_left_out = "sample_weight" in metadata and not _by_argument(last, {"sample_weight": None})
    # Pipelines within a vote, for one, can be reached only by routing.
    if is_left_out and _members(estimator) and _request(estimator, metadata):
        takes = (_by_argument(part, {"sample_weight": None}) for part in _members(estimator))
        return fit(estimator, x, y, metadata) or not all(takes)
    try:
        estimator.fit(x, y, **_by_argument(estimator, metadata))
    except ValueError as error:
        # So can the estimator within a newer wrapper, such as FixedThresholdClassifier.
        if "enable_metadata_routing" not in str(error) or not _request(estimator, metadata):
            raise
        return fit(estimator, x, y, metadata)
    return is_left_out


def _members(estimator: Any) -> list[Any]:
    """The last step of each model in a vote or a stack, anywhere within the estimator."""
    voters = (voter for _, part in parts(estimator) for voter in _voters(part))
    return [part.steps[-1][1] if hasattr(part, "steps") else part for part in voters]


def _voters(estimator: Any) -> list[Any]:
    pairs = _params(estimator, deep=False).get("estimators")
    is_named = isinstance(pairs, list) and all(isinstance(pair, tuple) for pair in pairs)
    return [pair[1] for pair in pairs or () if pair[1] != "drop"] if is_named else []


def _request(estimator: Any, metadata: Mapping[str, np.ndarray]) -> bool:
    """Have each part, and each scorer, ask for what it takes. Returns whether any does."""
    import sklearn
    from sklearn.metrics import get_scorer
    from sklearn.utils.metadata_routing import get_routing_for_object

    with sklearn.config_context(enable_metadata_routing=True):
        for _, part in parts(estimator):
            for method in ("fit", "score"):
                if request := getattr(part, f"set_{method}_request", None):
                    request(
                        **dict.fromkeys(
                            metadata.keys() & inspect.signature(request).parameters, True
                        )
                    )
            if "sample_weight" in metadata and (scoring := _params(part, False).get("scoring")):
                part.set_params(scoring=get_scorer(scoring).set_score_request(sample_weight=True))
        return bool(get_routing_for_object(estimator).consumes("fit", list(metadata)))


def require_search_scores(estimator: Any, strict: bool) -> None:
    """A search whose every score failed takes its first candidate, and only warns."""
    for _, part in parts(estimator) if strict else ():
        if hasattr(part, "cv_results_") and np.isnan(getattr(part, "best_score_", 0)):
            raise ValueError("every score inside its search failed")


def chosen_params(estimator: Any) -> dict[str, str]:
    """What the searches within a fitted estimator chose, as text."""
    return {
        prefix + name: repr(value.item() if isinstance(value, np.generic) else value)[:80]
        for prefix, part in parts(estimator)
        for name, value in vars(part).get("best_params_", {}).items()
    }


def is_about_input(error: Exception) -> bool:
    return isinstance(error, ValueError | TypeError) or _library(error).lstrip("_") in _BOOSTERS


def reads_columns(estimator: Any) -> bool:
    """Whether it handles text or picks columns itself, so that codes would change its meaning."""
    endings = ("ColumnTransformer", "Encoder", "Vectorizer", "Hasher", "FunctionTransformer")
    return any(type(part).__name__.endswith(endings) for _, part in parts(estimator))


def names_labels(estimator: Any) -> bool:
    """Whether a parameter refers to a class, so that other labels would change its meaning."""
    return any(
        (isinstance(value, Mapping) and "class_weight" in name)
        or (name.endswith(("pos_label", "constant")) and value is not None)
        or "pos_label" in (repr(value) if name.endswith("scoring") else "")
        for name, value in _params(estimator).items()
    )


def has_booster(estimator: Any) -> bool:
    return any(_library(part) in _BOOSTERS for _, part in parts(estimator))


def boosters_take(names: Iterable[str]) -> bool:
    return not any(_REFUSED_IN_NAMES.search(name) for name in names)


def takes_gaps(estimator: Any) -> bool:
    """Only an estimator that says it cannot take missing values has them filled."""
    from sklearn.utils import get_tags

    if any("Imputer" in type(part).__name__ for _, part in parts(estimator)):
        return True
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    tagged = [step for step in steps if hasattr(step, "__sklearn_tags__")]
    return all(get_tags(step).input_tags.allow_nan for step in tagged)


def _by_argument(estimator: Any, metadata: Mapping[str, Any]) -> dict[str, Any]:
    if hasattr(estimator, "steps"):
        return {
            f"{step}__{name}": value
            for step, part in estimator.steps
            for name, value in _by_argument(part, metadata).items()
        }
    taken = dict(inspect.signature(estimator.fit).parameters) if hasattr(estimator, "fit") else {}
    found = {name: value for name, value in metadata.items() if name in taken}
    # A search or another wrapper hands its further arguments on to the estimator within.
    own = _params(estimator, deep=False)
    if (voters := _voters(estimator)) and "sample_weight" in metadata:
        voters += [own["final_estimator"]] if own.get("final_estimator") is not None else []
        takes = all("sample_weight" in _by_argument(voter, metadata) for voter in voters)
        if takes and any(p.kind == p.VAR_KEYWORD for p in taken.values()):
            return found | {"sample_weight": metadata["sample_weight"]}
    inner = own.get("estimator", own.get("regressor"))
    if inner is not None and any(p.kind == p.VAR_KEYWORD for p in taken.values()):
        return found if "sample_weight" in found else found | _by_argument(inner, metadata)
    return found


def _params(estimator: Any, deep: bool = True) -> dict[str, Any]:
    if type(estimator).__name__ == "FrozenEstimator" or not hasattr(estimator, "get_params"):
        return {}
    return estimator.get_params(deep=deep)


def _library(value: Any) -> str:
    """The booster that it is a subclass of, or else its own package."""
    packages = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    return next((package for package in packages if package in _BOOSTERS), packages[0])


def confirm_device(fitted: Fitted) -> None:
    """XGBoost falls back to the processor with only a warning."""
    if fitted.device.startswith("cuda") and hasattr(fitted.estimator, "get_booster"):
        config = json.loads(fitted.estimator.get_booster().save_config())
        if not config["learner"]["generic_param"]["device"].startswith("cuda"):
            raise RuntimeError("XGBoost could not use the GPU")
