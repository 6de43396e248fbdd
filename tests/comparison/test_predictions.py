import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import fineness_lab as fl
from fineness_lab.cli import main


def test_every_way_of_giving_probabilities_scores_the_same(forecasts):
    y, p = forecasts(300)
    labels = pd.Series(np.array(["no", "yes"])[y], index=np.arange(300) * 3)
    named = pd.DataFrame({"p_YES": p, "p_NO": 1 - p}, index=labels.index)
    given = {
        "vector": p,
        "list": list(p),
        "matrix": np.column_stack([1 - p, p]),
        "shuffled": pd.Series(p, labels.index).sample(frac=1, random_state=0),
        "named": named[::-1].assign(remark="checked"),
    }
    c = fl.compare_predictions(labels, given)
    flipped = fl.compare_predictions(labels, {"m": 1 - p}, positive="NO", out=None)
    losses = [
        *(c.metric(m, "log_loss").value for m in given),
        flipped.metric("m", "log_loss").value,
    ]
    assert losses == pytest.approx([sk.log_loss(y, p)] * 6)
    assert fl.reproduce("latest").status == "reproduced"
    assert repr(fl.load_comparison("results/predictions")) == repr(c)


def test_classes_gives_the_order_of_columns_and_may_name_an_absent_one():
    p = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1]] * 10)
    c = fl.compare_predictions(["z", "a"] * 10, {"m": p}, classes=["z", "a", "k"], out=None)
    assert c.metric("m").value == 1


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        ([0, 1, 1], [[0.5, 0.6]] * 3, "do not sum to 1 in row 1"),
        ([0, 1, 1], [0.5, 55, 0.5], "not probabilities in row 2"),
        ([0, 1, 1], [0.5, 0.5, np.nan], "missing or infinite in row 3"),
        ([0, 1, 1], [0.5, 0.5], "must have 3 rows"),
        (["no", "yes"], pd.Series([0.9, 0.2], name="p_no"), "Say which class"),
        (["no", "yes"], pd.DataFrame({"yes": [0.1, 0.8], "nope": [0.9, 0.2]}), "only some classes"),
        (["a", "b", "a"], ["a", "b", "b"], "not class labels"),
        ([0, 1, 2, 2], [0, 1, 2, 1], "look like class labels"),
        (["a", "b", "c"], [0.1, 0.2, 0.3], "3 classes"),
        (pd.Series([0, 1, 1], [5, 6, 7]), pd.Series([0.1, 0.2, 0.3]), "indexes"),
    ],
)
def test_bad_predictions_are_refused(y, p, message):
    with pytest.raises(fl.InputError, match=message):
        fl.compare_predictions(y, {"m": p})


def test_groups_widen_the_error(forecasts):
    y, p = (np.repeat(values, 4) for values in forecasts(200))
    plain, grouped = (
        fl.compare_predictions(y, {"m": p}, groups=groups, out=None).metric("m", "brier")
        for groups in (None, np.arange(800) // 4)
    )
    assert grouped.se == pytest.approx(2 * plain.se, rel=0.01)


def test_files_are_joined_on_the_key_they_share(forecasts, capsys):
    y, p = forecasts(200)
    truth = pd.DataFrame({"id": [f"r{i}" for i in range(200)], "y": y, "old": p})
    truth.to_csv("truth.csv", index=False)
    pd.DataFrame({"ID": truth.id, "score": p})[::-1].to_csv("new.csv", index=False, sep=";")
    assert main(["predictions", "truth.csv", "--target", "Y", "old=old", "new.csv"]) == 0
    c = fl.load_comparison("results/truth")
    assert c.metric("new", "auc").value == pytest.approx(sk.roc_auc_score(y, p))
    truth[1:][["id", "old"]].to_csv("new.csv", index=False)
    assert main(["predictions", "truth.csv", "--target", "y", "new.csv"]) == 2
    assert "no row for id 'r0'" in capsys.readouterr().err
