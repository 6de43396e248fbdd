import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier

import fineness_lab as fl

QUICK = {"models": ["linear", "weak"], "cv": "3x1"}


def splits_of(c):
    return list(c.results.source.plan.splits.values())


def test_metrics_equal_scikit_learns_on_the_same_folds(table):
    table = table.drop(columns="kind")
    c = fl.compare(table, "y", {"m": LogisticRegression()}, cv="4x2")
    scoring = {"accuracy": "accuracy", "auc": "roc_auc", "log_loss": "neg_log_loss"}
    folds = [(split.train, split.test) for split in splits_of(c)]
    theirs = cross_validate(
        LogisticRegression(), table[["a", "b", "c"]], table.y, cv=folds, scoring=scoring
    )
    for name in scoring:
        assert c.metric("m", name).value == pytest.approx(abs(theirs[f"test_{name}"].mean()))
    assert c.summary().loc["m", "auc"] == c.metric("m", "auc").value


def test_a_regression_holdout_equals_scikit_learn_and_reproduces():
    c = fl.compare("diabetes", models=["linear", "dummy"], cv="holdout")
    y, predicted = (
        np.load(c.folder / "y_test_ss0.npy"),
        np.load(c.folder / "linear_ss0_ms0.pred.npy"),
    )
    assert c.metric("linear", "r2").value == pytest.approx(sk.r2_score(y, predicted))
    assert "these fitted models" in c.results.test_sets.covers
    assert c.headline.startswith("linear is best on rmse")
    assert fl.reproduce(c.record).status == "reproduced"


def test_only_runs_on_the_same_rows_and_folds_pair(table):
    c = fl.compare(table, "y", **QUICK)
    auc = c.metric("linear", "auc")
    assert auc.agrees_with(c.metric("weak", "auc")).paired
    assert auc.agrees_with(fl.compare(table, "y", drop="c", **QUICK).metric("linear", "auc")).paired
    for other in (
        fl.compare(table, "y", cv_seed=1, **QUICK),
        fl.compare(table[::-1], "y", **QUICK),
    ):
        assert not auc.agrees_with(other.metric("linear", "auc")).paired


@pytest.mark.parametrize(("columns", "with_id"), [(5, False), (1, False), (5, True)])
def test_copied_rows_stay_on_one_side_and_count_once(columns, with_id):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(200, columns))).assign(y=rng.integers(0, 2, 200))
    copied = pd.concat([rows] * 5).assign(**{"id": np.arange(1000)} if with_id else {})
    c = fl.compare(copied, "y", {"m": KNeighborsClassifier(1)}, cv="5x1")
    assert all(not set(s.train % 200) & set(s.test % 200) for s in splits_of(c))
    assert c.metric("m").value < 0.62
    assert with_id or c.metric("m").se > 0.5 / 200**0.5
    assert "copies" in [flag.kind for flag in c.flags]


def test_natural_repeats_are_split_by_row():
    table = pd.DataFrame(
        np.random.default_rng(0).choice(["yes", "no"], (300, 4)), columns=[*"abcy"]
    )
    assert fl.compare(table, "y", "dummy", cv="10x1").results.test_sets.groups is None


def test_groups_never_straddle_a_split(table):
    table["patient"] = np.arange(400) % 13
    c = fl.compare(table, "y", "dummy", cv="4x2", group="PATIENT")
    assert all(not set(s.train % 13) & set(s.test % 13) for s in splits_of(c))
    assert "13 groups" in c.metric("dummy").method
    assert "patient" not in c.results.features.encoder.names


def test_a_holdout_of_one_group_has_no_interval_and_says_so(table):
    c = fl.compare(
        table.assign(g=np.arange(400) % 4), "a", ["linear", "weak"], "holdout", group="g"
    )
    assert str(c.metric("linear")).endswith("± ?")
    assert c.swap(measure=False).checks[1].verdict == "INCONCLUSIVE"


def test_binned_columns_are_kept_and_reproduce(table):
    c = fl.compare(table.assign(b=pd.cut(table.b, 4)), "y", **QUICK)
    assert fl.reproduce(c.record).status == "reproduced"


def test_time_splits_only_look_forward(table):
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(400) * 7 % 50, "D")
    c = fl.compare(table, "y", "dummy", time="day")
    assert len(splits_of(c)) == 5
    assert all(table.day[s.train].max() < table.day[s.test].min() for s in splits_of(c))
    assert "date" in [flag.kind for flag in fl.compare(table, "y", **QUICK).flags]


def test_dates_as_text_work_as_dates(table):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta((table.a * 50).round(), "D")
    given = (days, days.dt.strftime("%d/%m/%Y"), days.dt.strftime("%Y-%m-%d"))
    runs = [fl.compare(table.assign(a=column), "y", **QUICK) for column in given]
    assert runs[0].record.metrics == runs[1].record.metrics == runs[2].record.metrics
    assert runs[1].metric("linear", "auc").value > 0.75


def test_a_class_of_one_row_leaves_every_metric_finite(table):
    table.loc[7, "y"] = "once"
    c = fl.compare(table, "y", ["histgb", "lightgbm", "linear"], cv="3x1")
    assert c.classes == ["no", "once", "yes"]
    assert np.isfinite(c.summary().to_numpy(float)).all()


def test_untidy_labels_are_one_class_and_rows_without_one_are_counted(table):
    clean = fl.compare(table[2:], "y", **QUICK)
    table["y"] = [
        None,
        " ",
        *(f" {y.upper()}" if i % 3 == 2 else y for i, y in enumerate(table.y[2:])),
    ]
    c = fl.compare(table, "Y", **QUICK)
    assert c.reading.left_out == 2
    assert c.record.metrics == clean.record.metrics


def test_a_model_that_a_constant_beats_is_flagged(table):
    c = fl.compare(table, "c", ["lightgbm", "dummy"], cv="2x1")
    assert [flag.text for flag in c.flags] == [
        "Always predicting the mean would score better than lightgbm."
    ]


def test_a_leak_and_an_id_are_flagged(table):
    c = fl.compare(table.assign(oops=table.y.str[0], key=np.arange(400)), "y", **QUICK)
    assert {(f.kind, f.columns) for f in c.flags} == {("leak", ("oops",)), ("id", ("key",))}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[:0], {}, "no rows"),
        (lambda t: t.assign(y="same"), {}, "constant"),
        (lambda t: t.assign(a=np.inf), {}, "'a' is infinite"),
        (lambda t: t.assign(y=np.arange(400)), {}, "like an id"),
        (lambda t: t.assign(y=[f"c{i}" for i in range(400)]), {}, "like an id"),
        (lambda t: t, {"group": "kind", "cv": "5x1"}, r"more folds \(5\) than groups \(3\)"),
        (lambda t: t, {"drop": ["knid"]}, "Did you mean 'kind'"),
        (lambda t: t, {"cv": "1x3"}, "cv must be"),
        (lambda t: t, {"metric": "rmse"}, "Unknown metric"),
        (lambda t: t, {"seeds": [-1]}, "seed"),
        (lambda t: t[["y"]], {}, "No feature"),
    ],
)
def test_bad_input_is_refused_before_any_fit(table, project, change, options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.compare(change(table), "y", **QUICK | options)
    assert not list(project.rglob("*.npy"))


def test_tuning_sees_only_the_training_rows(table, tmp_path):
    log = tmp_path / "rows.txt"

    class Spy(BaseEstimator):
        def __init__(self, p=0.5):
            self.p = p

        def fit(self, x, y):
            with log.open("a") as file:
                print(*x["row"].astype(int), file=file)

        def predict_proba(self, x):
            return np.tile([1 - self.p, self.p], (len(x), 1))

    model = fl.Model(Spy(), tune=6, space={"p": [0.02, 0.5]})
    c = fl.compare(table.assign(row=range(400)), "y", {"spy": model}, cv="holdout")
    assert not set(map(int, log.read_text().split())) & set(c.results.test_sets.tests[0])
    assert next(iter(c.results.fits.values())).record["tuned_params"] == {"p": 0.5}
    assert fl.reproduce("latest").status == "reproduced"


def test_a_retained_model_predicts_by_column_name(table):
    c = fl.compare(table, "y", "lightgbm", cv="holdout", retain=True)
    test = table.iloc[c.results.test_sets.tests[0], ::-1]
    fitted = fl.load_comparison(c.folder).fitted("lightgbm")
    assert (fitted.predict(test) == c.results.scored("lightgbm").predicted[0]).all()
    assert not list(c.record.folder.rglob("model.pkl"))


def test_names_cannot_leave_the_output_folder(table, project):
    c = fl.compare(table, "y", {"../../m": "dummy"}, cv="holdout", name="../up")
    assert [path.name for path in project.parent.rglob("*") if "results" not in path.parts] == [
        "project"
    ]
    assert fl.load_comparison(c.folder).models == ["../../m"]
