"""Names, scorers and functions all lead to scikit-learn's values."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics as sk
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from fineness_lab.errors import InputError
from fineness_lab.estimates import Units
from fineness_lab.metrics.builtin import BUILT_IN, as_metric, cost, score
from fineness_lab.metrics.metric import Metric
from fineness_lab.metrics.scored import Scored
from fineness_lab.metrics.scoring import value

N = 60  # few enough rows to keep the half-samples of slow scorers quick


def fitted(labels=(0, 1), model=None, weighted=False, n=N):
    """A model, its table, and its predictions as the lab holds them."""
    rng = np.random.default_rng(1)
    x, weights = rng.normal(size=(n, 2)).round(1), rng.exponential(size=n) if weighted else None
    signal = x[:, 0] + rng.normal(size=n)
    if labels is None:
        y = np.exp(signal / 4) + 1
        model = LinearRegression().fit(x, y)
        return model, x, y, Scored(y, model.predict(x)[None], Units(n), weights=weights)
    codes = np.digitize(signal, [-0.6, 0.5][-(len(labels) - 1) :])
    y = np.array(labels)[codes]
    model = (model or LogisticRegression(class_weight="balanced")).fit(x, y)
    if hasattr(model, "predict_proba"):
        kind, scores = "probabilities", model.predict_proba(x)
    else:
        kind, scores = "scores", np.outer(model.decision_function(x), [-1, 1])
    decisions = np.searchsorted(model.classes_, model.predict(x))[None]
    return (
        model,
        x,
        y,
        Scored(codes, scores[None], Units(n), None, decisions, kind, weights, labels),
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("labels", [(0, 1), (0, 1, 2), None])
def test_every_scorer_name_gives_scikit_learns_value_and_errors_stay_positive(labels, weighted):
    model, x, y, scored = fitted(labels, GaussianNB(), weighted)
    weights, compared = {"sample_weight": scored.weights} if weighted else {}, 0
    for name in sk.get_scorer_names():
        metric = as_metric(name)
        if getattr(metric.function, "task", "") == ("regression" if labels else "classification"):
            continue
        try:
            expected = sk.get_scorer(name)(model, x, y, **weights)
        except (ValueError, TypeError, AttributeError):
            continue
        assert metric.higher_is_better != name.startswith("neg_"), name
        assert value(metric, scored) == pytest.approx(metric.sign * expected, 1e-10), name
        compared += 1
    assert compared >= (25 if labels else 12)


def test_rates_and_costs_follow_the_confusion_matrix():
    model, x, y, scored = fitted(("No", "Yes"), weighted=True)
    flagged = np.where(model.predict_proba(x)[:, 1] >= 0.3, "Yes", "No")
    cells = sk.confusion_matrix(y, flagged, sample_weight=scored.weights, normalize="all")
    (tn, fp), (fn, tp) = cells
    expected = {
        "specificity": tn / (tn + fp),
        "npv": tn / (tn + fn),
        "false_positive_rate": fp / (tn + fp),
        "selection_rate": tp + fp,
        "cost(false_negative=5, false_positive=1, true_positive=-2)": 5 * fn + fp - 2 * tp,
    }
    assert {n: score(scored, f"{n}@0.3").value for n in expected} == pytest.approx(expected)


def test_net_benefit_matches_dcurves(shared_data):
    table = pd.read_csv(shared_data / "reference" / "net-benefit.csv")

    def benefit(risk):
        scored = Scored.binary(table.cancer.to_numpy(), risk, Units(len(table)))
        return score(scored, "net_benefit@0.2").value

    assert benefit(table.famhistory.to_numpy(float)) == pytest.approx(0.001667, abs=5e-7)
    assert benefit(np.ones(len(table))) == pytest.approx(-0.075)


@pytest.mark.parametrize(
    "name", ["f1", "precision", "matthews_corrcoef", "f1_macro", "average_precision", "auc"]
)
def test_closed_form_errors_match_the_jackknife(name):
    *_, scored = fitted(weighted=True, n=400)
    left_out = [score(scored.take(np.delete(np.arange(400), i)), name).value for i in range(400)]
    assert score(scored, name).se == pytest.approx(np.std(left_out) * 399**0.5, rel=0.07)


def test_recall_has_the_exact_binomial_interval():
    y = np.arange(500) < 10
    scored = Scored.binary(y, np.where(np.arange(500) < 7, 0.9, 0.1), Units(500))
    assert score(scored, "recall").ci() == pytest.approx(binomtest(7, 10).proportion_ci(), abs=2e-3)


def test_net_benefit_refuses_scores_that_are_no_risks():
    with pytest.raises(InputError, match="only scores"):
        score(fitted(model=RidgeClassifier())[-1], "net_benefit@0.2")


def test_a_share_of_no_rows_has_no_interval():
    nobody = Scored.binary(np.arange(50) < 10, np.full(50, 0.2), Units(50))
    assert score(nobody, "precision").value == 0  # as in scikit-learn
    assert not score(nobody, "precision").df
    assert np.isnan(score(nobody.take(np.arange(10, 50)), "recall").value)


@pytest.mark.parametrize(
    ("labels", "positive"), [(("No", "Yes"), "Yes"), ((1, 2), 1), ((-1, 1), 1), ((False, True), 1)]
)
def test_plain_labels_name_their_positive_class(labels, positive):
    model, x, y, scored = fitted(labels)
    expected = sk.recall_score(y, model.predict(x), pos_label=positive)
    assert score(scored, "recall").value == pytest.approx(expected)


def test_other_labels_need_their_positive_class_named():
    model, x, y, scored = fitted(("churn", "stay"))
    with pytest.raises(InputError, match="positive="):
        score(scored, "f1")
    p = model.predict_proba(x)
    expected = {
        "f1": sk.f1_score(y, model.predict(x), pos_label="churn"),
        sk.f1_score: sk.f1_score(y, model.predict(x), pos_label="churn"),
        "recall@0.3": sk.recall_score(y == "churn", p[:, 0] >= 0.3),
        "average_precision": sk.average_precision_score(y == "churn", p[:, 0]),
        sk.average_precision_score: sk.average_precision_score(y == "churn", p[:, 0]),
        sk.roc_auc_score: sk.roc_auc_score(y, p[:, 1]),
        partial(sk.average_precision_score, pos_label="stay"): sk.average_precision_score(
            y == "stay", p[:, 1]
        ),
        Metric(lambda truth, p: p[truth == "churn"].mean(), on="score"): p[y == "churn", 0].mean(),
    }
    for metric, truth in expected.items():
        assert score(scored, as_metric(metric, positive="churn")).value == pytest.approx(truth)


@pytest.mark.parametrize("model", [None, RidgeClassifier()])
def test_a_scorer_runs_as_scikit_learn_runs_it(model):
    model, x, y, scored = fitted(("No", "Yes"), model, weighted=True)
    responses = ("decision_function", "predict_proba")
    for scorer in (
        sk.make_scorer(sk.fbeta_score, beta=2, pos_label="No"),
        sk.make_scorer(sk.zero_one_loss, greater_is_better=False),
        sk.make_scorer(sk.average_precision_score, response_method=responses, pos_label="No"),
    ):
        expected = scorer(model, x, y, sample_weight=scored.weights)
        assert score(scored, scorer).value == pytest.approx(as_metric(scorer).sign * expected)


def test_a_function_pairs_with_the_closed_form_and_has_its_error():
    *_, scored = fitted(None, n=3000)
    own, built_in = score(scored, lambda y, p: np.abs(y - p).mean()), score(scored, "mae")
    assert own.se == pytest.approx(built_in.se, rel=0.25)
    assert (own - built_in).se < 0.1 * built_in.se


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda y, p: 1 / 0, "custom, on the prediction, raised ZeroDivisionError"),
        (lambda y, p: None, "one finite number; got None"),
        (lambda y, p: np.nan, "one finite number; got nan"),
        (lambda y, p: y == p, "one finite number; got array"),
        ("rmse", "'rmse' for a classification: it is one for a regression"),
        ("net_benefit", "needs a threshold"),
        ("auc@0.2", "takes no threshold"),
        ("recall@20", "from 0 to 1"),
        ("recall@high", "Cannot read"),
        ("cost(wrong=1)", "Cannot read"),
        ("recal", "Did you mean 'recall'"),
        ("recall[maybe]", "Unknown positive class 'maybe'"),
        (3, "a name, a scorer, a function or a Metric"),
    ],
)
def test_a_bad_metric_gets_one_clear_message(metric, message):
    with pytest.raises(InputError, match=message):
        score(fitted()[-1], metric)


def test_a_function_may_not_ignore_weights_or_spoil_the_predictions():
    with pytest.raises(InputError, match="must take sample_weight"):
        score(fitted(weighted=True)[-1], lambda y, p: (y == p).mean())
    scored = fitted(None)[-1]
    before = score(scored, "mae").value
    score(scored, lambda y, p: np.subtract(y, p, out=p).mean())
    assert score(scored, "mae").value == before


def test_a_metrics_name_leads_back_to_it_and_a_function_never_takes_a_built_in_name():
    scored = fitted()[-1]
    priced = cost(false_negative=1 / 3, false_positive=1, threshold="best")
    for metric in (priced, as_metric("net_benefit", 0.2), as_metric("f1", 0.4, positive=0)):
        again = pickle.loads(pickle.dumps(as_metric(str(metric))))
        assert score(scored, again).value == pytest.approx(score(scored, metric).value, 1e-13)
    assert as_metric(Metric(np.dot, name="rmse")).name not in BUILT_IN
