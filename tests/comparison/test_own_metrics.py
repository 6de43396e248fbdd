"""Any metric, and row weights, through a whole comparison and its record."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fineness_lab as fl
from fineness_lab.cli import main

PRICE = fl.cost(false_negative=5, false_positive=1)


@pytest.fixture
def churn():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"])
    table["y"] = np.where(2 * table.a + table.b + rng.logistic(size=600) > 1.5, "left", "stayed")
    return table


def compare(table, **options):
    options = {"models": ["weak", "linear"], "cv": "2x1", "positive": "left", "jobs": 1} | options
    return fl.compare(table, "y", **options)


def test_weights_reach_the_fits_and_every_metric_and_the_stored_run(churn):
    weights = np.where(churn.y == "left", 3.0, 1.0) * np.linspace(0, 2, 600)
    search = GridSearchCV(LogisticRegression(), {"C": [1.0]}, cv=2)
    models = {"weak": "weak", "own": make_pipeline(LogisticRegression()), "search": search}
    c = compare(
        churn.assign(w=weights), models=models | {"knn": KNeighborsClassifier()}, weight="w"
    )
    x, y = churn[["a", "b"]], churn.y
    for name, model in (
        ("weak", DecisionTreeClassifier(max_depth=1)),
        ("own", LogisticRegression()),
    ):
        predicted = y.copy()
        for train, test in c.splits:
            fitted = model.fit(x.iloc[train], y.iloc[train], sample_weight=weights[train])
            predicted.iloc[test] = fitted.predict(x.iloc[test])
        expected = sk.f1_score(y, predicted, pos_label="left", sample_weight=weights)
        for run in (c, fl.load_comparison(c.folder), fl.load_comparison(c.record)):
            assert run.metric(name, "f1").value == pytest.approx(expected)
    assert c.metric("search", "brier").value == pytest.approx(c.metric("own", "brier").value)
    assert [f.text.split()[0] for f in c.flags if f.kind == "weights"] == ["knn"]
    assert c.certify().level == "L2"
    assert fl.reproduce(c.record).status == "reproduced"
    assert compare(churn.assign(w=weights), drop="w").record.details["fits_reused"] == 0


@pytest.mark.parametrize(
    ("bad", "message"), [(-1, "-1 in row 1"), (np.nan, "nan"), ("x", "numbers")]
)
def test_bad_weights_are_refused(churn, bad, message):
    with pytest.raises(fl.InputError, match=message):
        compare(churn, weight=[bad] + [1] * 599)


def test_a_stored_run_opens_without_its_metric_and_reproduces_with_it(churn, project):
    mark = project / "called"

    def profit(truth, predicted):
        mark.touch()
        return np.mean((predicted == "left") * np.where(truth == "left", 4, -1))

    money = fl.Metric(profit, higher_is_better=True, threshold=0.2)
    c = compare(churn, metric=money)
    swap = c.swap(measure=False)
    assert "profit@0.2" in c.headline
    assert c.summary().loc["linear", "profit@0.2"] == c.metric("linear", money).value
    mark.unlink()
    for stored in (fl.load_comparison(c.record), fl.load_comparison(c.folder)):
        assert stored.headline == c.headline
        assert stored.metric("linear").value == c.metric("linear").value
        assert "profit@0.2" in stored._repr_html_()
        with pytest.raises(fl.InputError, match="Pass that metric"):
            stored.swap()
    assert swap.sentence in stored.report().read_text().replace("\\", "")
    fl.export_html(stored)
    fl.explore(stored).close()
    assert not mark.exists()
    assert stored.swap(metric=money, measure=False).sentence == swap.sentence
    assert fl.reproduce(c.record).status == "reproduced"


def test_a_faulty_metric_stops_the_run_before_any_fit_or_keeps_the_fits(churn, project):
    with pytest.raises(fl.InputError, match="ZeroDivisionError"):
        compare(churn, metric=fl.Metric(lambda y, p: 1 / 0, higher_is_better=True))
    with pytest.raises(fl.InputError, match="higher_is_better"):
        compare(churn, metric=sk.f1_score)
    with pytest.raises(fl.InputError, match="positive="):
        compare(churn, metric="f1", positive=None)
    assert not (project / "results").exists()

    def fussy(truth, score):
        return 1 / (len(set(score)) > 10) * score.mean()

    c = compare(churn, metric=fl.Metric(fussy, higher_is_better=True))
    assert c.headline.startswith("linear has fussy")
    assert any("'weak' has no fussy" in flag.text for flag in c.flags)
    with pytest.raises(fl.InputError, match="fits are kept"):
        compare(churn, models="dummy", metric=fl.Metric(fussy, higher_is_better=True))
    assert compare(churn, models="dummy").record.details["fits_reused"] == 2


def test_a_function_is_called_anew_when_what_it_reads_changes(forecasts):
    y, p = forecasts(200)
    c, prices = fl.compare_predictions(y, {"m": p}, out=None), {"miss": 1}
    metric = fl.Metric(lambda truth, said: prices["miss"] * np.mean(truth > said))
    before = c.metric("m", metric).value
    prices["miss"] = 3
    assert c.metric("m", metric).value == pytest.approx(3 * before)


def test_tuning_seeks_the_named_metric(churn):
    space = {"class_weight": [{"left": 1, "stayed": 1}, {"left": 5, "stayed": 1}]}
    options = {"models": {"m": fl.Model("linear", tune=4, space=space)}, "cv": "holdout"}
    recalls = [compare(churn, **options, metric=m).metric("m", "recall") for m in (None, "recall")]
    assert recalls[1].value > recalls[0].value + 0.1


def test_commands_take_a_metric_by_name_or_import_path(churn, capsys):
    folder = str(compare(churn, metric=PRICE).folder)
    for metric, shown in [
        ([], "cost(false_negative=5, false_positive=1)"),
        (["--metric", "recall@0.2"], "recall@0.2"),
    ]:
        main(["swap", folder, "weak", "linear", "--no-measure", *metric])
        assert f"n {shown} " in capsys.readouterr().out
    assert main(["swap", folder, "weak", "linear", "--metric", "sklearn.metrics:f1_score"]) == 2
    assert "higher_is_better" in capsys.readouterr().err


def test_the_explorer_takes_a_users_metric_and_gives_code_that_runs(forecasts):
    y, p = forecasts(300)
    c = fl.compare_predictions(y, {"old": p**2, "new": p}, out=None)
    mine = fl.Metric(lambda truth, said: np.mean(truth == said), higher_is_better=True)
    explorer = fl.explore(c, metric=mine)
    assert eval(explorer.code).sentence == explorer.result.sentence
    assert explorer.result.metric == "custom"
    assert explorer.set(metric="f1").result.metric == "f1"
    assert explorer.set(metric="default").result.sentence == c.swap(measure=False).sentence


def test_thresholds_curves_and_the_confusion_matrix_agree_with_scikit_learn(forecasts):
    y, p = forecasts(2000)
    c = fl.compare_predictions(y, {"<m>": p}, out=None)
    found = c.thresholds("<m>", PRICE)
    assert found.best == pytest.approx(1 / 6, abs=0.08)
    assert found.estimate.value == c.metric("<m>", PRICE, threshold="best").value < found.own.value
    for row in c.roc().frame().iloc[5::10].itertuples():
        assert row.recall == pytest.approx(sk.recall_score(y, p >= row.threshold))
    for row in c.precision_recall().frame().iloc[5::10].itertuples():
        assert row.precision == pytest.approx(sk.precision_score(y, p >= row.threshold))
    confusion = c.confusion("<m>", threshold=0.3)
    assert list(confusion.frame().rows) == list(sk.confusion_matrix(y, p >= 0.3).ravel())
    benefit = c.thresholds("<m>", "net_benefit", at=[0.2, 0.4])
    assert benefit.frame().value[0] == c.metric("<m>", "net_benefit", threshold=0.2).value
    for result in (found, benefit, c.roc(), confusion):
        assert "&lt;m&gt;" in result._repr_html_()
        assert result.plot().axes


def test_gaps_find_a_crossed_group_that_no_column_shows():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"sex": rng.choice([*"fm"], 4000), "school": rng.choice([*"ab"], 4000)})
    people.loc[:9, "school"] = None
    y, worse = rng.random(4000) < 0.5, (people.sex == "f") == (people.school == "a")
    found = y & (rng.random(4000) < np.where(worse, 0.6, 0.8))
    c = fl.compare_predictions(y, {"m": found * 1.0}, people, out=None)
    gaps = c.gaps("m", metric="recall", by=["sex", "school"])
    frame, own = gaps.frame().set_index("group"), (people.sex == "f") & (people.school == "a")
    assert frame.value["sex = f, school = a"] == pytest.approx(sk.recall_score(y[own], found[own]))
    assert not frame.compared["school = (missing)"]
    assert 0.1 < gaps.largest.ci()[0] < 0.2 < gaps.largest.ci()[1]
    assert gaps.largest_by["sex"].ci()[0] == gaps.largest_by["school"].ci()[0] == 0
    assert gaps.sentence in gaps._repr_html_()
    assert gaps.plot().axes


def test_a_stored_metric_pairs_without_being_called(churn):
    mine = fl.Metric(lambda truth, said: np.mean(truth == said), True, bounds=(0, 1))
    c = compare(churn, metric=mine)
    for stored in (fl.load_comparison(c.record), fl.load_comparison(c.folder)):
        found = stored.metric("linear") - stored.metric("weak")
        assert found.paired
        assert found.ci() == stored.difference("linear", "weak").ci()
        assert found.ci() == pytest.approx(c.difference("linear", "weak").ci(), abs=0.005)


def test_weights_reach_a_wrapper_that_only_routes_them(churn):
    weights, x = np.where(churn.y == "left", 4.0, 1.0), churn[["a", "b"]]
    fixed = FixedThresholdClassifier(make_pipeline(StandardScaler(), LogisticRegression()))
    tuned = TunedThresholdClassifierCV(LogisticRegression(), cv=2)
    c = compare(churn, models={"fixed": fixed, "tuned": tuned}, cv="holdout", weight=weights)
    train, test = c.splits[0]
    x = StandardScaler().fit(x.iloc[train], sample_weight=weights[train]).transform(x)
    fitted = LogisticRegression().fit(x[train], churn.y[train], sample_weight=weights[train])
    found = c.predictions().query("model == 'fixed'").set_index("row").p_left[test]
    assert list(found) == pytest.approx(fitted.predict_proba(x[test])[:, 0])
    assert c.models == ["fixed", "tuned"]
    assert not [flag for flag in c.flags if flag.kind == "weights"]


def test_likelihood_ratios_take_weights(forecasts):
    (y, p), w = forecasts(500), np.linspace(0, 2, 500)
    c = fl.compare_predictions(y, {"m": p}, weight=w, out=None)
    found = [c.metric("m", f"{side}_likelihood_ratio").value for side in ("positive", "negative")]
    assert found == pytest.approx(sk.class_likelihood_ratios(y, p > 0.5, sample_weight=w))


def test_a_scorer_of_a_decision_function_gets_its_order_and_not_a_made_up_size(forecasts):
    y, p = forecasts(500)
    c = fl.compare_predictions(y, {"m": p}, out=None)
    area, hinge = (
        sk.make_scorer(f, response_method="decision_function")
        for f in (sk.roc_auc_score, sk.hinge_loss)
    )
    assert c.metric("m", area).value == pytest.approx(sk.roc_auc_score(y, p))
    with pytest.raises(fl.InputError, match="size of a decision function"):
        c.metric("m", hinge)


def test_a_name_or_labels_where_arrays_belong_get_advice():
    y = np.arange(60) % 3
    with pytest.raises(fl.InputError, match=r"table\['w'\]"):
        fl.compare_predictions(y, {"m": np.eye(3)[y]}, weight="w", out=None)
    for options in ({}, {"task": "classification"}, {"classes": [0, 1, 2]}):
        for labels in (y, y.astype(str)):
            with pytest.raises(fl.InputError, match="get_dummies"):
                fl.compare_predictions(labels, {"m": labels}, out=None, **options)
    c = fl.compare_predictions(y, {"m": pd.get_dummies(y)}, out=None)
    assert c.metric("m", "f1_macro").value == 1


def test_weights_reach_the_members_of_a_vote_and_a_stack(churn):
    weights, x, plain = (
        np.where(churn.y == "left", 4.0, 1.0),
        churn[["a", "b"]],
        LogisticRegression(),
    )
    models = {
        "plain": plain,
        "vote": VotingClassifier([("a", plain), ("b", plain)], voting="soft"),
        "piped": VotingClassifier([("a", make_pipeline(plain))], voting="soft"),
        "mixed": VotingClassifier([("a", plain), ("b", KNeighborsClassifier())], voting="soft"),
        "stack": StackingClassifier([("a", plain)], cv=2),
    }
    c = compare(churn, models=models, cv="holdout", weight=weights)
    for name in ("vote", "piped"):
        assert c.metric(name, "brier").value == pytest.approx(c.metric("plain", "brier").value)
    train, test = c.splits[0]
    stack = models["stack"].fit(x.iloc[train], churn.y[train], sample_weight=weights[train])
    found = c.predictions().query("model == 'stack'").set_index("row").p_left[test]
    assert list(found) == pytest.approx(stack.predict_proba(x.iloc[test])[:, 0])
    assert [flag.text.split()[0] for flag in c.flags if flag.kind == "weights"] == ["mixed"]
