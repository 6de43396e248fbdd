"""Which learner, with which parameters: what a user names, and what a record keeps."""

import os
import pickle
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from fineness_lab.engine.files import sha256
from fineness_lab.engine.inputs import file_version, reads_unwatched
from fineness_lab.engine.objects import is_user_defined, object_digest
from fineness_lab.engine.workers.payload import dumps
from fineness_lab.errors import InputError, LabError, require_integer, suggestion
from fineness_lab.models.catalogue import ALIASES, CATALOGUE, Learner
from fineness_lab.models.describe import Undescribable, describe, imported, is_credential, rebuild

_KEYS = ("learner", "params", "tune", "space", "drop")
_SKLEARN = {"transform_output": "default", "enable_metadata_routing": False, "assume_finite": False}
# These read nothing but their arguments, and their versions are part of every key.
_KNOWN_PACKAGES = {"builtins", "collections", "copyreg", "functools", "fineness_lab"}
_KNOWN_PACKAGES |= {"numpy", "scipy", "pandas", "sklearn", "lightgbm", "xgboost", "catboost"}


@dataclass(frozen=True, eq=False)
class Model:
    """A learner with its parameters, its search space, and the columns that it may not see.

    Parameters
    ----------
    learner : str or estimator
        A built-in name such as ``"lightgbm"``, an import path, or any scikit-learn estimator.
    params : dict, optional
        Parameters to set on it. A search leaves them fixed, under whichever alias they are given.
    tune : int
        A number of Optuna trials, run inside the training rows of each fit.
    space : dict, optional
        Maps a parameter to a list of choices, to ``(low, high)`` or ``(low, high, "log")``, or to
        ``{"low": 1, "high": 9, "log": True}``. The built-in tree ensembles have a default.
    drop : list of str, optional
        Features to withhold from this model alone: an ablation, on the same folds as the others.

    Examples
    --------
    >>> models = {"all": "linear", "fewer": fl.Model("linear", drop=["proline", "hue"])}
    >>> fl.compare("wine", models=models, cv="2x1").difference("all", "fewer").paired
    True
    """

    learner: Any
    params: dict[str, Any] = field(default_factory=dict)
    tune: int = 0
    space: dict[str, Any] | None = None
    drop: Sequence[str] | str = ()

    @property
    def builtin(self) -> Learner | None:
        return CATALOGUE.get(self.learner) if isinstance(self.learner, str) else None

    @property
    def default_name(self) -> str:
        if isinstance(self.learner, str):
            return self.learner.replace(":", ".").rpartition(".")[2]
        return getattr(self.learner, "__name__", type(self.learner).__name__)

    @property
    def modules(self) -> tuple[str, ...]:
        """What a worker may import ahead of the first fit."""
        if self.builtin:
            return (self.builtin.module,)
        return "sklearn.base", *sorted(name for name in self._contents[1] if _is_known(name))

    @property
    def search_space(self) -> dict[str, Any]:
        if not (learner := self.builtin):
            return {name: v for name, v in (self.space or {}).items() if name not in self.params}
        fixed, space = learner.canonical(self.params), self.space or learner.space
        return {n: v for n, v in space.items() if not fixed.keys() & learner.canonical({n: v})}

    @property
    def key(self) -> str:
        """Changes with every parameter, a credential too, and with the code that it holds."""
        return self._contents[0]

    @property
    def holds_users_code(self) -> bool:
        """Whether a fit could depend on something that `key` does not show, such as a file."""
        return not all(map(_is_known, self._contents[1]))

    @cached_property
    def stored(self) -> tuple[dict[str, Any], bytes | None]:
        """The description for a record, and a pickle if JSON cannot say it all."""
        try:
            given = {key: getattr(self, key) for key in _KEYS if key != "drop" or self.drop}
            return describe(given), None
        except Undescribable:
            try:
                data = dumps(_without_credentials(self))
            except Exception as error:
                raise InputError(
                    f"The model {self.default_name} cannot be pickled: {error}"
                ) from None
            return {"learner": self.default_name, "pickle": f"models/{sha256(data)[:16]}.pkl"}, data

    @cached_property
    def _contents(self) -> tuple[str, set[str]]:
        """A digest, and the module of every class and function within."""
        modules: set[str] = set()
        names: set[str] = set()
        files: dict[str, str | None] = {}

        def note(part: Any) -> None:
            if isinstance(part, type | types.FunctionType):
                modules.add("__main__" if is_user_defined(part) else part.__module__)
            elif isinstance(part, types.BuiltinFunctionType):
                modules.add(part.__module__ or "builtins")
            elif isinstance(part, types.CodeType):
                names.update(part.co_names)
            elif isinstance(part, str | os.PathLike) and "." in str(part) and os.path.isfile(part):
                files[str(part)] = file_version(str(part))  # a library may read it in compiled code
            if isinstance(
                part, types.FunctionType | types.BuiltinFunctionType
            ) and not is_user_defined(part):
                names.add(part.__name__)

        learner = self.learner
        if hasattr(learner, "fit") and not isinstance(learner, type):
            learner = _cloned(learner)
        elif isinstance(learner, str) and not self.builtin:
            learner = learner, imported(learner)
        key = object_digest([learner, self.params, self.tune, self.space, self.drop], note)
        key = object_digest([key, files]) if files else key
        # What may have changed unseen is never reused.
        return os.urandom(32).hex() if reads_unwatched(names) else key, modules

    def __getstate__(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _KEYS}


def checked_model(value: Any) -> Model:
    """A model as a user gave it, checked before any fit."""
    if isinstance(value, Mapping):
        if unknown := set(value) - set(_KEYS):
            key = sorted(map(str, unknown))[0]
            raise InputError(f"A model has the keys {', '.join(_KEYS)}; got {key!r}.")
        value = replace(Model(None), **value)
    model = value if isinstance(value, Model) else Model(value)
    if not isinstance(model.params, Mapping | None):
        raise InputError(f"A model's params must be a mapping; got {model.params!r}.")
    learner = model.learner
    if isinstance(learner, str):
        name = ALIASES.get(learner.lower(), learner.lower())
        learner = name if name in CATALOGUE else learner
    drop = [model.drop] if isinstance(model.drop, str | int) else model.drop
    model = Model(
        learner,
        dict(model.params or {}),
        model.tune,
        model.space,
        [*map(str, () if drop is None else drop)] or (),
    )
    require_integer("tune", model.tune)
    _require_learner(model)
    if model.tune and not model.search_space:
        raise InputError(f"Tuning {model.default_name!r} needs a space= of parameters to try.")
    return model


def with_params(model: Model, params: Mapping[str, Any]) -> Model:
    """The model with more parameters set, and no search left to do."""
    return replace(model, params=model.params | dict(params), tune=0)


def new_estimator(model: Model) -> Any:
    """An unfitted copy of a learner that is not built in."""
    learner = imported(model.learner) if isinstance(model.learner, str) else model.learner
    if not hasattr(learner, "fit") or isinstance(learner, type):
        return learner(**deepcopy(model.params))
    estimator = _cloned(learner)
    if model.params:
        estimator.set_params(**deepcopy(model.params))
    return estimator


def sklearn_settings(*models: Model) -> dict[str, Any]:
    """What `sklearn.set_config` has changed that could change a fit of the user's estimators."""
    if "sklearn" not in sys.modules or all(model.builtin for model in models):
        return {}
    now = sys.modules["sklearn"].get_config()
    return {name: now[name] for name, usual in _SKLEARN.items() if now.get(name, usual) != usual}


def configured(model: Model, settings: Mapping[str, Any]) -> AbstractContextManager[Any]:
    """A context with those settings, which built-in learners do without."""
    return (
        nullcontext()
        if model.builtin or not settings
        else imported("sklearn.config_context")(**settings)
    )


def restored_model(description: Mapping[str, Any], read: Callable[[str], bytes]) -> Model:
    """The reverse of `Model.stored`. This runs the record's code."""
    if "pickle" not in description:
        return checked_model(rebuild(dict(description)))
    try:
        return pickle.loads(read(description["pickle"]))
    except (ImportError, AttributeError) as error:
        raise InputError(f"Cannot load the model {description.get('learner')}: {error}.") from None


def _is_known(module: str) -> bool:
    return module.partition(".")[0] in _KNOWN_PACKAGES


def _cloned(estimator: Any) -> Any:
    from sklearn.base import clone

    try:
        return clone(estimator, safe=False)
    except RuntimeError:
        # CatBoost copies its list of categories, which `clone` takes for a changed parameter.
        return deepcopy(estimator)


def _without_credentials(model: Model) -> Model:
    params = {key: value for key, value in model.params.items() if not is_credential(key, value)}
    learner = model.learner
    if hasattr(learner, "get_params") and not isinstance(learner, type):
        learner = _cloned(learner)
        if secrets := [k for k, value in learner.get_params().items() if is_credential(k, value)]:
            learner.set_params(**dict.fromkeys(secrets))
    return replace(model, learner=learner, params=params)


def _require_learner(model: Model) -> None:
    if model.builtin:
        if find_spec(model.builtin.module.partition(".")[0]) is None:
            raise LabError(
                f"The model {model.learner!r} is an extra. "
                f'In your clone of the lab, run: pip install ".[{model.learner}]"'
            )
        if model.params:
            model.builtin.check_params(model.learner, model.params)
        return
    if isinstance(model.learner, str) and not {".", ":"} & set(model.learner):
        raise InputError(f"Unknown model {model.learner!r}. {suggestion(model.learner, CATALOGUE)}")
    try:
        estimator = new_estimator(model)
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"Cannot make the model {model.learner!r}: {error}") from None
    if not hasattr(estimator, "fit"):
        raise InputError(f"The model {model.learner!r} has no fit method.")


# What the controls of a run seek a planted signal with: one tree finds it at once.
CONTROL_LEARNER = Model("weak", {"max_depth": 12})


def resolve_models(models: Any) -> dict[str, Model]:
    """`models` is one model, a list of them, names with commas between, or {name: model}."""
    if isinstance(models, str):
        models = [name.strip() for name in models.split(",")]
    if isinstance(models, Mapping):
        named = [(str(name), checked_model(model)) for name, model in models.items()]
    else:
        checked = map(checked_model, models if isinstance(models, list | tuple) else [models])
        named = [(model.default_name, model) for model in checked]
    # Names become file names, which many systems tell apart only by more than their case.
    names = [name.casefold() for name, _ in named]
    if not names:
        raise InputError("Name at least one model.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two models are named {repeated[0]!r}. Use {{name: model}} to name them.")
    return dict(named)
