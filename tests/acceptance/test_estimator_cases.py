"""Estimators and inputs that release 0.1.0 changed, refused or stumbled over."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, recall_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import fineness_lab as fl
from tests.acceptance.support import (
    NUMBERS,
    by_row,
    flags,
    labels,
    mixed,
    numbers,
    predicted,
    python,
)

pytestmark = pytest.mark.usefixtures("project")


def compare(X, y, models, **options):
    c = fl.compare(X.assign(y=y), target="y", models=models, **{"cv": "3x1", "jobs": 1} | options)
    assert not c.failures
    return c


def assert_decides_as_scikit_learn(X, y, models):
    c = compare(X, y, models)
    for name, model in models.items():
        assert list(by_row(c, name)) == list(cross_val_predict(model, X, y, cv=c.splits)), name
    return c


def test_a_class_weight_falls_on_the_label_that_it_names():
    X, score = numbers()
    y = labels(score, 2, 1)
    models = {"plain": LogisticRegression(), "weighted": LogisticRegression(class_weight={1: 5})}
    c = assert_decides_as_scikit_learn(X, y, models)
    assert recall_score(y, by_row(c, "weighted")) > recall_score(y, by_row(c, "plain"))


def test_weights_and_scorers_can_name_text_labels():
    X, score = numbers()
    f1 = make_scorer(f1_score, pos_label="Yes")
    # If every inner score were NaN, the search would keep the first and useless setting.
    search = GridSearchCV(LogisticRegression(), {"C": [1e-6, 1]}, scoring=f1, cv=2)
    models = {"weights": LogisticRegression(class_weight={"No": 1, "Yes": 5}), "search": search}
    c = assert_decides_as_scikit_learn(X, labels(score, "No", "Yes"), models)
    assert "Yes" in by_row(c, "search")


def test_another_threshold_is_another_model():
    X, score = numbers(600)
    y, plain = labels(score, "No", "Yes"), LogisticRegression()
    eager = FixedThresholdClassifier(plain, threshold=0.03)
    c = compare(X, y, {"plain": plain, "eager": eager})
    accuracy = cross_val_score(eager, X, y, cv=c.splits).mean()
    assert c.metric("eager", "accuracy").value == pytest.approx(accuracy)
    assert c.metric("eager", "auc").value == c.metric("plain", "auc").value
    assert c.swap("plain", "eager", measure=False).overall == "FAIL"
    disputed = (by_row(c, "plain") != by_row(c, "eager")).sum()
    assert len(c.disagreements("plain", "eager").frame()) == disputed > 100


def test_a_low_threshold_costs_accuracy_on_telco(shared_data):
    table = pd.read_csv(shared_data / "tables" / "Telco-Customer-Churn.csv")
    X, y = table.drop(columns=["customerID", "TotalCharges", "Churn"]), table["Churn"]
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")), remainder=OneHotEncoder()
    )
    plain = make_pipeline(encoder, LogisticRegression())
    c = compare(X, y, {"plain": plain, "eager": FixedThresholdClassifier(plain, threshold=1 / 6)})
    assert c.metric("plain", "accuracy").value == pytest.approx(0.804, abs=0.01)
    assert c.metric("eager", "accuracy").value == pytest.approx(0.681, abs=0.015)


def test_a_pipeline_can_select_by_dtype():
    X, score = mixed()
    categories = (OneHotEncoder(), make_column_selector(dtype_include="category"))
    model = make_pipeline(
        make_column_transformer(categories, ("passthrough", NUMBERS)), GaussianNB()
    )
    assert_decides_as_scikit_learn(X, labels(score, 0, 1), {"by dtype": model})


def test_a_pipeline_can_pick_columns_by_name_before_a_booster():
    X, score = mixed()
    booster = LGBMClassifier(n_estimators=20, min_child_samples=5, n_jobs=1, verbose=-1)
    model = make_pipeline(FunctionTransformer(lambda X: X[["age", "branch"]]), booster)
    assert_decides_as_scikit_learn(X, labels(score, 0, 1), {"by name": model})


def test_a_text_pipeline_gets_the_text():
    X, score = mixed()
    note = FunctionTransformer(lambda X: X["note"])
    model = make_pipeline(note, TfidfVectorizer(), LogisticRegression())
    assert_decides_as_scikit_learn(X, labels(score, "No", "Yes"), {"text": model})


def test_models_without_probabilities_get_the_metrics_that_they_can():
    X, score = numbers()
    y, scoring = labels(score, "No", "Yes"), {"accuracy": "accuracy", "auc": "roc_auc"}
    scored = {"svc": SVC(), "linear svc": LinearSVC(random_state=0)}
    vote = VotingClassifier([("bayes", GaussianNB()), ("linear", LogisticRegression())])
    c = compare(X, y, scored | {"vote": vote, "bayes": GaussianNB()})
    for name, model in scored.items():
        theirs = cross_validate(model, X, y, cv=c.splits, scoring=scoring)
        for metric in scoring:
            assert c.metric(name, metric).value == pytest.approx(theirs[f"test_{metric}"].mean())
    summary = c.summary()
    for name, metric in [("svc", "log_loss"), ("svc", "brier"), ("svc", "ece"), ("vote", "auc")]:
        with pytest.raises(fl.InputError):
            c.metric(name, metric)
        assert np.isnan(summary.loc[name, metric])
    assert summary["accuracy"].notna().all()
    assert summary.loc["bayes", "log_loss"] > 0
    assert "vote" in repr(c)
    assert "vote" in c.report().read_text("utf-8")
    assert "vote" in fl.export_html(c).read_text("utf-8")
    assert c.swap("bayes", "vote", measure=False).overall != "PASS"
    assert c.certify().level == "L2"
    assert fl.reproduce(c.record, jobs=1).status == "reproduced"


def test_a_search_gets_the_groups_and_shows_what_it_chose():
    X, score = numbers()
    y, groups = labels(score, "No", "Yes"), np.random.default_rng(0).permutation(120) % 12
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [13, 17]}, cv=GroupKFold(3))
    c = compare(X.assign(patient=groups), y, {"search": search}, group="patient")
    theirs = cross_validate(
        search, X, y, cv=c.splits, params={"groups": groups}, return_estimator=True
    )
    shown = " ".join(flags(c, "search"))
    assert "n_neighbors" in shown
    assert all(str(fitted.best_params_["n_neighbors"]) in shown for fitted in theirs["estimator"])
    assert flags(fl.load_comparison("latest"), "search") == flags(c, "search")


def test_the_configuration_of_scikit_learn_reaches_the_workers():
    X, score = numbers()
    age = FunctionTransformer(lambda X: X[["age"]])
    model = make_pipeline(StandardScaler(), age, LogisticRegression())
    with config_context(transform_output="pandas"):
        assert_decides_as_scikit_learn(X, labels(score, 0, 1), {"by name": model})


def test_a_variable_set_after_import_reaches_the_workers(project, monkeypatch):
    Path("first_columns.py").write_text("K = 1\n\ndef first(X):\n    return X.iloc[:, :K]\n")
    monkeypatch.syspath_prepend(project)
    mine = importlib.import_module("first_columns")
    mine.K = 2
    X, score = numbers()
    model = make_pipeline(FunctionTransformer(mine.first), LogisticRegression())
    assert_decides_as_scikit_learn(X, labels(score, 0, 1), {"first two": model})


def test_the_encoder_goes_in_front_only_where_it_is_needed_and_is_named():
    X, score = mixed()
    X, y = X.drop(columns="note"), labels(score, "No", "Yes")
    own = make_pipeline(make_column_transformer(("passthrough", NUMBERS)), GaussianNB())
    for columns in (["age", "income", "plan"], ["age", "income", "balance"]):
        c = compare(X[[*columns, "visits"]], y, {"bare": GaussianNB(), "prepared": own})
        said = " ".join(flags(c, "encoded"))
        assert "bare" in said and "prepared" not in said
        assert c.metric("bare", "auc").value > 0.75


def test_xgboost_can_have_text_labels_and_predicts_them():
    xgboost = pytest.importorskip("xgboost")
    X, score = numbers()
    y, model = labels(score, "stay", "churn"), xgboost.XGBClassifier(n_estimators=5, n_jobs=1)
    c = compare(X, y, {"boosted": model})
    assert "boosted" in " ".join(flags(c, "encoded"))
    stays = cross_val_predict(model, X, (y == "stay").astype(int), cv=c.splits)
    assert list(by_row(c, "boosted")) == list(np.where(stays, "stay", "churn"))


def test_the_encoder_never_rescues_a_broken_pipeline_in_silence():
    X, score = mixed()
    # On numbers in place of text, this would run and score something that nobody asked for.
    doubled = make_pipeline(FunctionTransformer(lambda X: X[["plan"]] / 2), LogisticRegression())
    table = X.assign(y=labels(score, 0, 1))
    c = fl.compare(table, target="y", models={"bug": doubled, "dummy": "dummy"}, cv="2x1", jobs=1)
    assert len(c.failures) == 2 or "bug" in " ".join(flags(c, "encoded"))


def test_tuning_keeps_a_parameter_that_is_fixed_under_any_alias():
    X, score = numbers(225)
    model = fl.Model("lightgbm", {"num_iterations": 3, "min_data_in_leaf": 70}, tune=3)
    c = compare(X, score, {"small": model})
    # On 150 rows such a tree has two leaves, so three trees give at most eight values.
    assert predicted(c, "small").groupby("split")["prediction"].nunique().between(2, 8).all()


def test_built_in_lightgbm_takes_class_weights():
    X, score = numbers()
    y, params = labels(score, "No", "Yes"), {"class_weight": {"No": 1, "Yes": 5}, "n_estimators": 9}
    c = compare(X, y, {"weighted": fl.Model("lightgbm", params)})
    theirs = cross_val_predict(LGBMClassifier(**params, n_jobs=1, verbose=-1), X, y, cv=c.splits)
    assert list(by_row(c, "weighted")) == list(theirs)


@pytest.mark.parametrize("params", [{"eta": 0.02}, {"monotone_constraints": {"age": -1}}], ids=str)
def test_built_in_xgboost_takes_its_own_parameters(params):
    xgboost = pytest.importorskip("xgboost")
    X, score = numbers()
    y, params = labels(score, 0, 1), params | {"n_estimators": 5}
    c = compare(X, y, {"boosted": fl.Model("xgboost", params)})
    model = xgboost.XGBClassifier(**params, n_jobs=1)
    theirs = cross_val_predict(model, X, y, cv=c.splits, method="predict_proba")
    np.testing.assert_allclose(by_row(c, "boosted", "p_1"), theirs[:, 1], atol=1e-6)


def test_built_in_catboost_takes_its_own_parameters():
    pytest.importorskip("catboost")
    X, score = mixed()
    settings = {
        "plain": {},
        "silent": {"silent": True},
        "categories": {"cat_features": ["plan", "visits"]},
        "seed": {"random_state": 11},
        "depth": {"max_depth": 1},
    }
    models = {name: fl.Model("catboost", {"iterations": 8} | p) for name, p in settings.items()}
    c = compare(X[[*NUMBERS, "plan"]], labels(score, 0, 1), models, cv="2x1")
    same = [name for name in models if (by_row(c, name, "p_1") == by_row(c, "plain", "p_1")).all()]
    assert same == ["plain", "silent"]


def test_seeds_change_a_model_or_are_said_to_have_no_effect():
    catboost = pytest.importorskip("catboost")
    X, score = numbers()
    quiet = {"silent": True, "allow_writing_files": False, "thread_count": 1}
    models = {
        "catboost": catboost.CatBoostClassifier(iterations=8, **quiet),
        "unseeded": RandomForestClassifier(3),
        "pinned": RandomForestClassifier(3, random_state=7),
    }
    c = compare(X, labels(score, 0, 1), models, seeds=[0, 1], cv="2x1")
    said, varies = " ".join(flags(c, "seed")), {}
    for name in models:
        by_seed = predicted(c, name).pivot(index="row", columns="seed", values="p_1")
        varies[name] = (by_seed[0] != by_seed[1]).any()
        assert varies[name] != (name in said), name
    assert varies["unseeded"] and not varies["pinned"]


LOGGED = """
from sklearn.linear_model import Ridge


class Logged(Ridge):
    def fit(self, X, y):
        with open("tried.log", "a") as log:
            print(f"[{self.max_iter}, {self.alpha}]", file=log)
        return super().fit(X, y)
"""
PARAMETERS = """
data: diabetes
cv: holdout
jobs: 1
certify: false
models:
  dummy: dummy
  tuned:
    learner: logged.Logged
    tune: 8
    space:
      max_iter: {low: 1, high: 12}
      alpha: {low: 0.000001, high: 1.0, log: true}
"""


def test_a_parameter_file_can_spell_a_range():
    Path("logged.py").write_text(LOGGED)
    Path("parameters.yaml").write_text(PARAMETERS)
    done = python("-m", "fineness_lab", "run", "benchmark", "-f", "parameters.yaml")
    assert done.returncode == 0, done.stderr
    lines = Path("tried.log").read_text().splitlines()
    whole, real = zip(*(json.loads(line) for line in lines if "None" not in line), strict=True)
    assert {type(value) for value in whole} == {int}
    assert set(whole) <= set(range(1, 13)) and len(set(whole) - {1, 12}) >= 3
    assert 1e-6 <= min(real) < 0.01 and max(real) <= 1


@pytest.mark.parametrize("repeats", [1, 2], ids=["distinct rows", "rows told apart by the column"])
def test_dropping_a_column_keeps_the_folds_and_the_pairing(repeats):
    X, score = numbers(240 // repeats)
    X, y = (pd.concat([part] * repeats, ignore_index=True) for part in (X, score))
    X["noise"] = np.random.default_rng(5).normal(size=len(X))
    whole, less = compare(X, y, ["linear"]), compare(X, y, ["linear"], drop="noise")
    assert [list(test) for _, test in whole.splits] == [list(test) for _, test in less.splits]
    a, b = whole.metric("linear", "mae"), less.metric("linear", "mae")
    assert (a - b).se < a.se / 2


def test_a_model_can_drop_columns_of_its_own():
    X, score = numbers()
    y, bayes = labels(score, 0, 1), GaussianNB()
    models = {"all": bayes, "less": fl.Model(bayes, drop=["age"])}
    c = compare(X, y, models | {"built in": fl.Model("linear", drop=["age", "income"])})
    for name, columns in {"all": NUMBERS, "less": ["income", "visits"]}.items():
        theirs = cross_val_predict(bayes, X[columns], y, cv=c.splits, method="predict_proba")
        np.testing.assert_allclose(by_row(c, name, "p_1"), theirs[:, 1])
    assert c.metric("built in", "auc").value < 0.7 < c.metric("all", "auc").value
    assert fl.reproduce(c.record, jobs=1).status == "reproduced"
    with pytest.raises(fl.InputError, match="agee"):
        compare(X, y, {"typo": fl.Model(bayes, drop=["agee"])})


class Large(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.ballast_ = np.unique(y), np.ones(40_000_000)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])

    def predict_proba(self, X):
        return np.tile([0.6, 0.4], (len(X), 1))


@pytest.mark.skipif(sys.platform != "linux", reason="memory is counted differently elsewhere")
def test_peak_memory_is_the_fit_s_own():
    X, score = numbers()
    c = compare(X, labels(score, 0, 1), {"large": Large(), "dummy": "dummy"}, cv="2x1")
    peak = c.summary()["peak_rss_mb"]
    assert peak["large"] - peak["dummy"] > 250  # the ballast is 320 MB


def test_polars_tables_arrays_and_frames_give_one_result():
    pl = pytest.importorskip("polars")
    X, score = numbers()
    y, options = labels(score, "No", "Yes"), {"models": ["linear", "weak"], "cv": "2x1", "jobs": 1}
    table = X.assign(y=y)
    expected = fl.compare(table, target="y", **options).predictions()
    for c in (
        fl.compare(pl.from_pandas(table), target="y", **options),
        fl.compare(pa.Table.from_pandas(table), target="y", **options),
        fl.compare(pl.from_pandas(X), pl.Series(y.tolist()), **options),
        fl.compare(X, y, **options),
        fl.compare(X.to_numpy(), y.to_numpy(), **options),
    ):
        pd.testing.assert_frame_equal(c.predictions(), expected, check_dtype=False)
        assert fl.reproduce(c.record, jobs=1).status == "reproduced"


def test_a_group_can_be_an_array():
    X, score = numbers()
    groups = np.random.default_rng(0).permutation(120) % 15
    given = compare(X, score, ["linear"], group=groups)
    named = compare(X.assign(patient=groups), score, ["linear"], group="patient")
    assert given.metric("linear").ci() == pytest.approx(named.metric("linear").ci())
    assert fl.reproduce(given.record, jobs=1).status == "reproduced"
    with pytest.raises(fl.InputError) as refusal:
        compare(X, score, ["linear"], group=groups[:-1])
    assert "119" in str(refusal.value) and len(str(refusal.value)) < 250


def test_nothing_is_written_without_an_output_folder(project):
    X, score = numbers()
    c = compare(X, labels(score, 0, 1), ["linear", "dummy"], out=None)
    assert c.metric("linear", "auc").value > 0.8
    assert "linear" in repr(c)
    assert c.swap("linear", "dummy", measure=False).overall == "FAIL"
    assert list(project.iterdir()) == []


def with_column(values):
    X, score = numbers()
    return compare(X.assign(odd=values), labels(score, 0, 1), ["linear"], cv="2x1")


def with_inputs(change):
    X, score = numbers()
    return fl.compare(change(X), labels(score, 0, 1), models=["linear"], cv="2x1", jobs=1)


CYCLE = np.arange(120) % 3
ODD = {
    "sparse column": lambda: with_column(pd.arrays.SparseArray(CYCLE * 1.0, fill_value=0)),
    "Arrow categorical": lambda: with_column(
        pd.arrays.ArrowExtensionArray(pa.array(list("abc") * 40).dictionary_encode())
    ),
    "integers past 64 bits": lambda: with_column([2**70 + int(step) for step in CYCLE]),
    "lone surrogate": lambda: with_column(pd.Series(["a", "b", "\ud800"] * 40, dtype=object)),
    "sparse matrix": lambda: with_inputs(lambda X: sparse.csr_matrix(X.to_numpy())),
    "three dimensions": lambda: with_inputs(lambda X: X.to_numpy()[:, :, None]),
    "fewer rows than labels": lambda: with_inputs(lambda X: X[:-1]),
    "ragged predictions": lambda: fl.compare_predictions([0, 1] * 2, {"a": [[0.5, 0.5], [1]] * 2}),
    "a folder given to report": lambda: fl.report("folder"),
}


@pytest.mark.parametrize("case", ODD)
def test_an_odd_input_works_or_gets_one_clear_line(case):
    try:
        c = ODD[case]()
    except fl.LabError as refusal:
        assert 0 < len(str(refusal)) < 400 and "\n" not in str(refusal)
    else:
        assert c.metric("linear", "auc").value > 0.8
        assert "linear" in repr(c)
        assert fl.reproduce(c.record, jobs=1).status == "reproduced"


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such limit")
@pytest.mark.parametrize("command", ["predictions p.csv --target y a=p", "run benchmark", "demo"])
def test_a_limit_of_no_file_size_gets_one_line_and_exit_2(command):
    Path("p.csv").write_text("y,p\n" + "0,0.2\n1,0.7\n" * 20)
    limited = (
        "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0));"
        "runpy.run_module('fineness_lab', run_name='__main__')"
    )
    done = python("-B", "-c", limited, *command.split())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr


def test_a_precomputed_kernel_is_cut_on_both_axes():
    from sklearn.model_selection import cross_val_predict
    from sklearn.svm import SVC

    X, score = numbers()
    kernel, y, model = (
        X.to_numpy() @ X.to_numpy().T,
        labels(score, "No", "Yes"),
        SVC(kernel="precomputed"),
    )
    c = fl.compare(kernel, y, model, cv="3x1", jobs=1)
    ours = c.predictions().sort_values("row").prediction
    assert list(ours) == list(cross_val_predict(model, kernel, y, cv=c.splits))
    assert c.certify().level == "L2"


def test_the_positive_weight_goes_to_the_class_that_lightgbm_would_give_it_to():
    from lightgbm import LGBMClassifier
    from sklearn.model_selection import cross_val_predict

    X, score = numbers()
    y, params = labels(score, "9", "10"), {"scale_pos_weight": 9, "n_estimators": 10}
    c = fl.compare(X, y, fl.Model("lightgbm", params), cv="2x1", jobs=1)
    theirs = cross_val_predict(
        LGBMClassifier(verbose=-1, n_jobs=1, **params), X, y, cv=c.splits, method="predict_proba"
    )
    assert c.predictions().sort_values("row")["p_9"].to_numpy() == pytest.approx(theirs[:, 1])
