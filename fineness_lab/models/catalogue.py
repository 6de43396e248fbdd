"""The built-in learners. Each library is imported only when its learner is built."""

from collections.abc import Callable, Mapping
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
    `aliases` maps other names of a parameter to its main one. A library that ignores misspelt
    parameters `lists_params`, and then has them all among the aliases.
    """

    module: str
    build: Callable[[Setting, dict[str, Any]], Any]
    space: dict[str, Any] = field(default_factory=dict)
    categories: str = "ordinal"
    max_categories: int | None = None
    cuda: bool = False
    aliases: Callable[[], Mapping[str, str]] = dict
    lists_params: bool = False

    def canonical(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Each parameter under its main name."""
        aliases, found = self.aliases() if params else {}, {}
        for name, value in params.items():
            if aliases.get(name, name) in found:
                raise InputError(f"The parameter {name!r} is also given under another name.")
            found[aliases.get(name, name)] = value
        return found

    def check_params(self, name: str, params: Mapping[str, Any]) -> None:
        self.canonical(params)
        try:
            if not self.lists_params:
                _first_that_builds(self, self.canonical(params))
            elif unknown := [key for key in params if key not in self.aliases()]:
                raise TypeError(f"{unknown[0]!r}. {suggestion(unknown[0], self.aliases())}")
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
        "allow_writing_files": False,
        "task_type": "GPU" if s.device == "cuda" else "CPU",
        "cat_features": list(s.categorical) or None,
    }
    if not params.keys() & {"verbose", "silent", "logging_level", "verbose_eval"}:
        defaults["verbose"] = False
    return (CatBoostClassifier if s.classification else CatBoostRegressor)(**defaults | params)


def _xgboost(s: Setting, params: dict[str, Any]) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    defaults = {"random_state": s.seed, "n_jobs": 1, "device": s.device, "enable_categorical": True}
    return (XGBClassifier if s.classification else XGBRegressor)(**defaults | params)


def _xgboost_aliases() -> dict[str, str]:
    names = _xgboost(Setting(classification=True), {}).get_params()
    native = "updater refresh_leaf process_type sample_type normalize_type rate_drop one_drop "
    native += "skip_drop huber_slope quantile_alpha tweedie_variance_power feature_selector top_k"
    return {name: name for name in (*names, *native.split())} | {
        "eta": "learning_rate",
        "min_split_loss": "gamma",
        "lambda": "reg_lambda",
        "alpha": "reg_alpha",
        "seed": "random_state",
        "nthread": "n_jobs",
        "num_boost_round": "n_estimators",
    }


def _catboost_aliases() -> dict[str, str]:
    names = {
        "random_seed": "random_state",
        "depth": "max_depth",
        "learning_rate": "eta",
        "iterations": "n_estimators num_trees num_boost_round",
        "l2_leaf_reg": "reg_lambda",
        "border_count": "max_bin",
        "rsm": "colsample_bylevel",
        "loss_function": "objective",
        "min_data_in_leaf": "min_child_samples",
        "max_leaves": "num_leaves",
    }
    return {alias: name for name, aliases in names.items() for alias in aliases.split()}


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
        aliases=LightGBM.known_params,
        lists_params=True,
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
        "catboost",
        _catboost,
        _RATE | {"depth": (3, 8)},
        categories="native",
        cuda=True,
        aliases=_catboost_aliases,
    ),
    "xgboost": Learner(
        "xgboost",
        _xgboost,
        _RATE | {"max_depth": (2, 8)},
        categories="native",
        cuda=True,
        aliases=_xgboost_aliases,
        lists_params=True,
    ),
    "autogluon": Learner(
        "autogluon.tabular",
        lambda s, params: AutoGluon(s.classification, s.seed, s.device, params),
        categories="always",
        cuda=True,
    ),
}
ALIASES = {"lgbm_baseline": "lightgbm", "lgbm": "lightgbm", "rf": "random_forest"}
