"""The lab's decisions and scores are scikit-learn's, on the same folds."""

import zlib

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
    cross_val_predict,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fineness_lab as fl
from tests.acceptance.support import (
    NUMBERS,
    by_row,
    fitted_by_hand,
    flags,
    labels,
    mixed,
    numbers,
    predicted,
)

pytestmark = pytest.mark.usefixtures("project")

FOLDS = KFold(3, shuffle=True, random_state=1)
CLOSE = {"rtol": 1e-6, "atol": 1e-8}
LIGHTGBM = {"n_estimators": 8, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}
XGBOOST = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1}
CATBOOST = {"iterations": 8, "depth": 3, "random_seed": 4, "thread_count": 1, "silent": True}


def score_method(model):
    methods = ("predict_proba", "decision_function") if is_classifier(model) else ()
    return next((method for method in methods if hasattr(model, method)), None)


def score_columns(method, classes, scores):
    """The columns of `c.predictions()` that these scores must fill."""
    if scores.ndim == 1:
        return {f"score_{classes[1]}": scores}
    prefix = "p" if method == "predict_proba" else "score"
    return {f"{prefix}_{label}": column for label, column in zip(classes, scores.T, strict=True)}


def assert_same_by_hand(c, name, model, X, y, **params):
    """For splits that are no partition, and for models that `cross_val_predict` would misuse."""
    ours = predicted(c, name)
    parts = [part.set_index("row") for _, part in ours.groupby("split")]
    theirs = fitted_by_hand(model, X, y, c.splits, **params)
    for part, (test, fitted, rows) in zip(parts, theirs, strict=True):
        assert sorted(part.index) == sorted(test)
        assert_same_decisions(part.loc[test, "prediction"], fitted.predict(rows), model)
        if method := score_method(fitted):
            scores = score_columns(method, fitted.classes_, getattr(fitted, method)(rows))
            for column, values in scores.items():
                np.testing.assert_allclose(part.loc[test, column], values, **CLOSE)


def assert_same_decisions(ours, theirs, model):
    theirs = np.ravel(theirs)
    if is_classifier(model):
        # As text, so that True, 1 and 1.0 differ.
        assert list(map(str, ours)) == list(map(str, theirs))
    else:
        np.testing.assert_allclose(np.asarray(ours, float), theirs, **CLOSE)


def assert_same(c, name, model, X, y, by_hand, params):
    decisions = cross_val_predict(model, X, y, cv=c.splits, params=params)
    assert_same_decisions(by_row(c, name), decisions, model)
    assert_same_decisions(by_row(c, name, "truth"), np.asarray(y), model)
    if len({len(test) for _, test in c.splits}) == 1:
        truth, decisions = np.asarray(y), np.ravel(decisions)
        if is_classifier(model):
            assert c.metric(name, "accuracy").value == pytest.approx(np.mean(decisions == truth))
        else:
            assert c.metric(name, "mae").value == pytest.approx(np.mean(abs(decisions - truth)))
    if by_hand:
        assert_same_by_hand(c, name, model, X, y, **params)
    elif method := score_method(model):
        scores = cross_val_predict(model, X, y, cv=c.splits, params=params, method=method)
        for column, values in score_columns(method, np.unique(y), scores).items():
            np.testing.assert_allclose(by_row(c, name, column), values, **CLOSE)


def check(X, y, models, naming_labels=(), params=None, **options):
    """One comparison of all the models, each held against scikit-learn.

    For scores, `cross_val_predict` recodes the labels to 0, 1, ..., which breaks a model that names
    one. The scores of those in `naming_labels` therefore come from plain fits on the same folds.
    """
    naming_labels = dict(naming_labels)
    models = models | naming_labels
    c = fl.compare(X, y, models=models, **{"cv": FOLDS, "jobs": 1} | options)
    assert not c.failures
    assert flags(c, "encoded") == []
    differences = []
    for name, model in models.items():
        try:
            assert_same(c, name, model, X, y, name in naming_labels, (params or {}).get(name, {}))
        except AssertionError as difference:
            differences.append(f"{name}: {str(difference)[:400]}")
    assert not differences, "\n".join(differences)
    return c


def tree(**params):
    return DecisionTreeClassifier(**{"max_depth": 3, "random_state": 5} | params)


def pair():
    return [("linear", LogisticRegression()), ("tree", tree())]


def columns(*parts):
    return make_column_transformer((StandardScaler(), NUMBERS), *parts)


def pick(names):
    return FunctionTransformer(lambda X: X[names])


class Backwards(ClassifierMixin, BaseEstimator):
    """Lists its classes, and so its probabilities, in reverse."""

    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_[::-1]
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)[:, ::-1]


class Checksum(RegressorMixin, BaseEstimator):
    """Predicts a checksum of what it was given, so any change on the way shows."""

    def __init__(self, of="values"):
        self.of = of

    def seen(self, X):
        facts = {"names": X.columns, "dtypes": X.dtypes, "values": X.to_numpy(object).tolist()}
        return zlib.crc32(repr(list(facts[self.of])).encode()) % 9973

    def fit(self, X, y):
        self.sum_ = self.seen(X)
        return self

    def predict(self, X):
        return np.full(len(X), float(self.sum_ + self.seen(X)))


def test_text_labels():
    X, score = numbers()
    f1 = make_scorer(f1_score, pos_label="Yes")
    weights = [None, {"No": 1, "Yes": 6}]
    models = {
        "balanced": LogisticRegression(class_weight="balanced"),
        "threshold": FixedThresholdClassifier(LogisticRegression(), threshold=0.15),
        "tuned threshold": TunedThresholdClassifierCV(GaussianNB(), cv=2, thresholds=8),
        "sigmoid": CalibratedClassifierCV(LinearSVC(random_state=0), cv=2),
        "isotonic": CalibratedClassifierCV(GaussianNB(), method="isotonic", cv=2),
        "stacking": StackingClassifier(pair(), LogisticRegression(), cv=2),
        "soft vote": VotingClassifier(pair(), voting="soft", weights=[2, 1]),
        "hard vote": VotingClassifier([*pair(), ("bayes", GaussianNB())]),
        "svc": SVC(),
        "own seed": RandomForestClassifier(5, random_state=7),
    }
    naming_labels = {
        "weights": LogisticRegression(class_weight={"No": 1, "Yes": 5}),
        "search": GridSearchCV(LogisticRegression(), {"class_weight": weights}, scoring=f1, cv=2),
        "threshold on No": FixedThresholdClassifier(GaussianNB(), threshold=0.9, pos_label="No"),
        "constant": DummyClassifier(strategy="constant", constant="Yes"),
        "lightgbm": LGBMClassifier(class_weight={"No": 1, "Yes": 4}, **LIGHTGBM),
        "backwards": Backwards(),
    }
    check(X, labels(score, "No", "Yes"), models, naming_labels)


@pytest.mark.parametrize(
    ("common", "rare"),
    [(2, 1), (-1, 1), (False, True), (0.0, 1.0), ("ham", "Spam"), ("10", "9")],
)
def test_two_labels_of_any_type(common, rare):
    X, score = numbers()
    models = {"bayes": GaussianNB(), "ridge": RidgeClassifier()}
    # scikit-learn reads a weight's key as a number if the label looks like one.
    weighted = tree(class_weight="balanced" if rare == "9" else {common: 1, rare: 5})
    naming_labels = {
        "weights": weighted,
        "threshold": FixedThresholdClassifier(GaussianNB(), threshold=0.2, pos_label=rare),
    }
    check(X, labels(score, common, rare), models, naming_labels)


def test_whole_numbers_with_gaps_between_them():
    X, score = numbers()
    models = {
        "one against the rest": OneVsRestClassifier(LogisticRegression()),
        "one against one": OneVsOneClassifier(RidgeClassifier()),
        "linear svc": LinearSVC(random_state=0),
        "neighbours with ties": KNeighborsClassifier(4),
        "bagging": BaggingClassifier(tree(), 3, random_state=2),
        "random search": RandomizedSearchCV(
            tree(), {"max_depth": range(1, 9)}, n_iter=2, cv=2, random_state=3
        ),
    }
    naming_labels = {
        "weights": ExtraTreesClassifier(4, class_weight={2: 1, 10: 7, 42: 1}, random_state=0),
        "backwards": Backwards(),
    }
    check(X, labels(score, 42, 2, 10), models, naming_labels)


@pytest.mark.parametrize("order", [("stay", "churn"), ("low", "medium", "high")], ids="-".join)
def test_categorical_labels_in_their_own_order(order):
    X, score = numbers()
    y = labels(score, *order).astype(pd.CategoricalDtype([*order, "unused"], ordered=True))
    models = {
        "discriminant": LinearDiscriminantAnalysis(),
        "hinge": SGDClassifier(random_state=0),
        "components": make_pipeline(StandardScaler(), PCA(2), LogisticRegression()),
    }
    weights = dict(zip(order, [1, 4, 2], strict=False))
    check(X, y, models, {"weights": LogisticRegression(class_weight=weights)}, cv="3x1")


def test_text_categories_and_gaps_in_the_table():
    X, score = mixed()
    categories = make_column_selector(dtype_include="category")
    floats = make_column_selector(dtype_include="float32")
    sizes = OrdinalEncoder(categories=[["small", "medium", "large"]])
    codes = FunctionTransformer(lambda X: X[["age"]].assign(size=X["size"].cat.codes))
    linear = LogisticRegression()
    steps = {
        "one hot": [columns((OneHotEncoder(), ["plan", "size"])), linear],
        "by dtype": [make_column_transformer((OneHotEncoder(), categories)), linear],
        "by width": [columns((SimpleImputer(add_indicator=True), floats)), linear],
        "by pattern": [columns((OneHotEncoder(), make_column_selector("^pl|^mem"))), linear],
        "by position": [make_column_transformer((OneHotEncoder(), [3, 5])), linear],
        "ordinal": [columns((sizes, ["size"])), tree()],
        "category codes": [codes, linear],
        "tf-idf": [pick("note"), TfidfVectorizer(), linear],
        "word counts": [make_column_transformer((CountVectorizer(), "note")), MultinomialNB()],
        "native histgb": [
            pick(["age", "branch", "balance"]),
            HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=5),
        ],
        "native lightgbm": [pick(["income", "size", "branch"]), LGBMClassifier(**LIGHTGBM)],
    }
    models = {name: make_pipeline(*parts) for name, parts in steps.items()}
    check(X, labels(score, "No", "Yes"), models)


def test_bare_models_that_take_categories_and_gaps_get_them():
    X, score = mixed()
    models = {
        "histgb": HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=5),
        "lightgbm": LGBMClassifier(min_data_per_group=5, **LIGHTGBM),
    }
    check(X.drop(columns=["plan", "note"]), labels(score, False, True), models)


def test_regression():
    X, score = numbers()
    stump = DecisionTreeRegressor(max_depth=2, random_state=0)
    both = [("ridge", Ridge()), ("tree", stump)]
    models = {
        # It comes first, since it overwrites the table that it is given.
        "in place": make_pipeline(StandardScaler(copy=False), Ridge(copy_X=False)),
        "log target": TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp),
        "scaled target": TransformedTargetRegressor(SVR(), transformer=StandardScaler()),
        "stacking": StackingRegressor(both, Ridge(), cv=2),
        "voting": VotingRegressor(both),
        "quantile": GradientBoostingRegressor(loss="quantile", n_estimators=5, random_state=1),
        "monotone by name": HistGradientBoostingRegressor(max_iter=5, monotonic_cst={"age": -1}),
        "search": GridSearchCV(Ridge(), {"alpha": [0.1, 300]}, cv=2),
        "lightgbm": LGBMRegressor(objective="tweedie", **LIGHTGBM),
    }
    check(X.astype(float), np.exp(score / 3), models)


def test_a_regression_on_counts():
    X, score = numbers()
    models = {"poisson": PoissonRegressor(), "neighbours": KNeighborsRegressor(3)}
    check(X, (score - score.min()).astype(int), models, task="regression")


def test_names_dtypes_and_values_arrive_untouched():
    X, score = mixed()
    rng = np.random.default_rng(0)
    X[" padded name "] = rng.choice([" a", "a", "A ", "", "NA", "null"], len(X))
    X["digits"] = rng.choice(["007", "7", "1.50"], len(X))
    X["date as text"] = rng.choice(["2024-01-02", "2024-03-04"], len(X))
    X["day"] = pd.date_range("2024-01-01", periods=len(X), tz="Europe/Paris")[rng.permutation(120)]
    X["small"] = X.visits.astype("int8")
    X["nullable"] = X.visits.astype("Int64").mask(X.member)
    X["objects"] = X.plan.astype(object).mask(X.member, None)
    X["constant"], X["empty"], X["large"] = 1, np.nan, 2**60 + X.visits
    check(X, score, {of: Checksum(of) for of in ("names", "dtypes", "values")})


def test_xgboost():
    xgboost = pytest.importorskip("xgboost")
    X, score = mixed()
    X = X.drop(columns=["plan", "note"])
    native = {"enable_categorical": True, **XGBOOST}
    monotone = xgboost.XGBClassifier(monotone_constraints={"age": -1}, **XGBOOST)
    models = {
        "categories": xgboost.XGBClassifier(scale_pos_weight=3, **native),
        "monotone by name": make_pipeline(pick(NUMBERS), monotone),
        "own seed": xgboost.XGBClassifier(subsample=0.6, random_state=9, **native),
    }
    check(X, labels(score, 0, 1), models)
    check(X, score, {"regression": xgboost.XGBRegressor(**native)})


def test_catboost():
    catboost = pytest.importorskip("catboost")
    X, score = mixed()
    X = X[[*NUMBERS, "plan", "balance"]]
    settings = {"cat_features": ("plan",), "allow_writing_files": False, **CATBOOST}
    weighted = catboost.CatBoostClassifier(auto_class_weights="Balanced", **settings)
    check(X, labels(score, "No", "Yes"), {"two classes": weighted})
    check(X, labels(score, 42, 2, 10), {"three classes": catboost.CatBoostClassifier(**settings)})
    check(X, score, {"regression": catboost.CatBoostRegressor(**settings)})


def grouped_search():
    grid = {"n_neighbors": [1, 3, 7, 15]}
    return GridSearchCV(KNeighborsClassifier(), grid, cv=GroupKFold(2), scoring="neg_brier_score")


def test_groups_reach_the_models_that_ask_for_them():
    X, score = numbers()
    groups = np.random.default_rng(0).permutation(np.arange(120) % 12)
    models = {
        "search": grouped_search(),
        "search in a pipeline": make_pipeline(StandardScaler(), grouped_search()),
        "search without groups": GridSearchCV(tree(), {"max_depth": [1, 4]}, cv=2),
        "plain": LogisticRegression(),
    }
    params = {
        "search": {"groups": groups},
        "search in a pipeline": {"gridsearchcv__groups": groups},
    }
    c = check(X, labels(score, 0, 1), models, params=params, cv=GroupKFold(3), group=groups)
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in c.splits)


def test_groups_follow_metadata_routing():
    X, score = numbers()
    groups = np.random.default_rng(0).permutation(np.arange(120) % 12)
    models = {
        "calibration": CalibratedClassifierCV(GaussianNB(), cv=GroupKFold(2)),
        "search in a pipeline": make_pipeline(StandardScaler(), grouped_search()),
        "plain": LogisticRegression(),
    }
    params = {name: {"groups": groups} for name in ("calibration", "search in a pipeline")}
    with config_context(enable_metadata_routing=True):
        check(X, labels(score, 0, 1), models, params=params, cv="3x1", group=groups)


def test_arrays():
    X, score = numbers()
    models = {
        "slice": make_pipeline(FunctionTransformer(lambda X: X[:, :2]), LogisticRegression()),
        "best two": make_pipeline(SelectKBest(k=2), GaussianNB()),
        "positions": make_pipeline(make_column_transformer((PCA(1), [0, 2])), SVC()),
    }
    check(X.to_numpy("float32"), labels(score, 2, 1).to_numpy(), models)
    check(X.to_numpy(), labels(score, "b", "a").tolist(), models)


def test_polars():
    pl = pytest.importorskip("polars")
    X, score = mixed()
    X = pl.from_pandas(X[[*NUMBERS, "plan", "note"]])
    expression = FunctionTransformer(lambda X: X.select(pl.col("age") - pl.col("income")))
    linear = LogisticRegression()
    models = {
        "one hot": make_pipeline(columns((OneHotEncoder(), ["plan"])), linear),
        "tf-idf": make_pipeline(pick("note"), TfidfVectorizer(), linear),
        "expression": make_pipeline(expression, linear),
    }
    check(X, pl.Series("y", labels(score, "No", "Yes").tolist()), models)


def test_whole_numbers_as_column_names():
    X, score = numbers()
    X.columns = [2, 0, 1]
    models = {
        "by name": make_pipeline(pick([2, 0]), LogisticRegression()),
        "by position": make_pipeline(make_column_transformer(("passthrough", [0])), GaussianNB()),
        "all": tree(),
    }
    check(X, labels(score, "No", "Yes"), models)


@pytest.mark.parametrize("index", ["shuffled", "repeated", "dates"])
def test_an_index_is_kept_and_is_neither_a_feature_nor_a_position(index):
    X, score = numbers()
    X.index = score.index = {
        "shuffled": pd.Index(np.argsort(np.argsort(score)), name="customer"),
        "repeated": pd.Index(np.arange(120) % 7),
        "dates": pd.date_range("2024-01-01", periods=120, name="day")[::-1],
    }[index]
    ranks = FunctionTransformer(lambda X: X.assign(rank=X.index.factorize(sort=True)[0]))
    check(X, score, {"ridge": Ridge(), "reads the index": make_pipeline(ranks, Ridge())})


def own_lists():
    """Training rows out of order and drawn with replacement, and rows that are never tested."""
    rng = np.random.default_rng(0)
    orders = [rng.permutation(120) for _ in range(2)]
    return [(rng.choice(order[:80], 100), order[80:110]) for order in orders]


@pytest.mark.parametrize(
    "cv",
    [
        StratifiedKFold(2),
        RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=3),
        ShuffleSplit(2, test_size=0.3, train_size=0.5, random_state=3),
        TimeSeriesSplit(2, gap=5),
        own_lists(),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_your_own_splits_are_used_as_they_are(cv):
    X, score = numbers()
    y, model = labels(score, "No", "Yes"), RandomForestClassifier(4, random_state=0)
    c = fl.compare(X, y, models={"forest": model}, cv=cv, jobs=1)
    given = cv if isinstance(cv, list) else list(cv.split(X, y))
    for (train, test), (own_train, own_test) in zip(c.splits, given, strict=True):
        # A forest draws its rows by position, so the order of the training rows counts.
        assert (list(train), sorted(test)) == (list(own_train), sorted(own_test))
    assert_same_by_hand(c, "forest", model, X, y)


def test_methods_that_appear_only_once_a_model_is_fitted():
    X, score = numbers()
    y = labels(score, "No", "Yes")
    # The search starts from a loss without probabilities, and ends on one with them.
    search = GridSearchCV(SGDClassifier(random_state=0), {"loss": ["log_loss"]}, cv=2)
    models = {"stacking": StackingClassifier(pair(), cv=2), "search": search}
    c = fl.compare(X, y, models=models, cv=FOLDS, jobs=1)
    for name, model in models.items():
        assert_same_by_hand(c, name, model, X, y)


def test_a_class_that_a_fit_never_saw_has_no_probability():
    X, score = numbers()
    y = labels(score, "a", "c")
    y[:4] = "b"
    c = fl.compare(X, y, models={"bayes": GaussianNB()}, cv=KFold(3), jobs=1)
    assert_same_by_hand(c, "bayes", GaussianNB(), X, y)
    assert (by_row(c, "bayes", "p_b")[:40] == 0).all()


def test_a_stored_run_gives_the_same_predictions_and_splits():
    X, score = numbers()
    models = {"threshold": FixedThresholdClassifier(GaussianNB(), threshold=0.1), "svc": SVC()}
    c = check(X, labels(score, 2, 1), models)
    for ref in (c.record.run_id, c.folder):
        opened = fl.load_comparison(ref)
        pd.testing.assert_frame_equal(opened.predictions(), c.predictions())
        np.testing.assert_equal(list(map(list, opened.splits)), list(map(list, c.splits)))
    assert fl.reproduce(c.record, jobs=1).status == "reproduced"
