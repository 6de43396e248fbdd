"""The built-in learners. Each library is imported only when its learner is built."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from fineness_lab.errors import InputError, suggestion
from fineness_lab.models.boosters import AutoGluon, LightGBM


@dataclass(frozen=True)
class Setting:
    """What a learner must know of the job. `categorical` lists the columns to treat natively."""

    classification: bool
    seed: int = 0
    categorical: tuple[int, ...] = ()
    device: str = "cpu"


@dataclass(frozen=True)
class Learner:
    """`build(setting, params)` gives an estimator.

    `categories` is how it takes them: "native" if asked, "always" natively, or "ordinal" only.
    """

    module: str
    build: Callable[[Setting, dict[str, Any]], Any]
    space: dict[str, Any] = field(default_factory=dict)
    categories: str = "ordinal"
    max_categories: int | None = None
    cuda: bool = False
    known_params: Callable[[], Collection[str]] | None = None

    def check_params(self, name: str, params: Mapping[str, Any]) -> None:
        try:
            if self.known_params is None:
                _first_that_builds(self, dict(params))
            elif unknown := [key for key in params if key not in self.known_params()]:
                raise TypeError(f"{unknown[0]!r}. {suggestion(unknown[0], self.known_params())}")
        except (TypeError, ValueError) as error:
            raise InputError(f"The model {name!r} has no such parameter: {error}") from None


def _first_that_builds(learner: Learner, params: dict[str, Any]) -> None:
    """The task is not known yet, and some parameters belong to one task only."""
    try:
        learner.build(Setting(classification=True), params)
    except (TypeError, ValueError):
        learner.build(Setting(classification=False), params)


def _histgb(s: Setting, params: dict[str, Any]) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if s.classification else HistGradientBoostingRegressor
    defaults = {"random_state": s.seed, "categorical_features": list(s.categorical) or None}
    return kind(**defaults | params)


def _random_forest(s: Setting, params: dict[str, Any]) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestClassifier if s.classification else RandomForestRegressor
    return kind(**{"random_state": s.seed} | params)


def _weak(s: Setting, params: dict[str, Any]) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeClassifier if s.classification else DecisionTreeRegressor
    return kind(**{"random_state": s.seed, "max_depth": 1} | params)


def _dummy(s: Setting, params: dict[str, Any]) -> Any:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    if s.classification:
        return DummyClassifier(**{"random_state": s.seed} | params)
    return DummyRegressor(**params)


def _linear(s: Setting, params: dict[str, Any]) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=200)
    columns = make_column_transformer(
        (one_hot, list(s.categorical)), remainder=make_pipeline(imputer, StandardScaler())
    )
    if s.classification:
        return make_pipeline(columns, LogisticRegression(**{"max_iter": 1000} | params))
    return make_pipeline(columns, Ridge(**params))


def _catboost(s: Setting, params: dict[str, Any]) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    defaults = {
        "random_seed": s.seed,
        "thread_count": 1,
        "verbose": False,
        "allow_writing_files": False,
        "task_type": "GPU" if s.device == "cuda" else "CPU",
        "cat_features": list(s.categorical) or None,
    }
    return (CatBoostClassifier if s.classification else CatBoostRegressor)(**defaults | params)


def _xgboost(s: Setting, params: dict[str, Any]) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    defaults = {"random_state": s.seed, "n_jobs": 1, "device": s.device, "enable_categorical": True}
    return (XGBClassifier if s.classification else XGBRegressor)(**defaults | params)


def _xgboost_params() -> Collection[str]:
    return _xgboost(Setting(classification=True), {}).get_params()


_RATE = {"learning_rate": (0.01, 0.3, "log")}
CATALOGUE = {
    "histgb": Learner(
        "sklearn.ensemble",
        _histgb,
        _RATE | {"max_leaf_nodes": (4, 64, "log"), "min_samples_leaf": (5, 100, "log")},
        categories="native",
        max_categories=254,
    ),
    "lightgbm": Learner(
        "lightgbm",
        lambda s, params: LightGBM(s.classification, s.seed, s.categorical, params),
        _RATE
        | {
            "n_estimators": (20, 200, "log"),
            "num_leaves": (4, 64, "log"),
            "min_child_samples": (5, 200, "log"),
        },
        categories="native",
        known_params=LightGBM.known_params,
    ),
    "linear": Learner("sklearn.linear_model", _linear, categories="always"),
    "dummy": Learner("sklearn.dummy", _dummy),
    "random_forest": Learner(
        "sklearn.ensemble",
        _random_forest,
        {"max_features": (0.1, 1.0), "min_samples_leaf": (1, 30, "log")},
    ),
    "weak": Learner("sklearn.tree", _weak),
    "catboost": Learner(
        "catboost", _catboost, _RATE | {"depth": (3, 8)}, categories="native", cuda=True
    ),
    "xgboost": Learner(
        "xgboost",
        _xgboost,
        _RATE | {"max_depth": (2, 8)},
        categories="native",
        cuda=True,
        known_params=_xgboost_params,
    ),
    "autogluon": Learner(
        "autogluon.tabular",
        lambda s, params: AutoGluon(s.classification, s.seed, s.device, params),
        categories="always",
        cuda=True,
    ),
}
ALIASES = {"lgbm_baseline": "lightgbm", "lgbm": "lightgbm", "rf": "random_forest"}
