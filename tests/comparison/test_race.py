"""A race gives fewer fits, and no other numbers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, PredefinedSplit

import fineness_lab as fl

pytestmark = pytest.mark.usefixtures("project")
MODELS = {
    "dummy": "dummy",
    "weak": "weak",
    "linear": "linear",
    "twin": fl.Model("linear", {"alpha": 2.0}),
}


def table(rows=400):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["u", "v", "w"])
    return x.assign(y=x.u + x.v + rng.normal(0, 0.5, rows))


class Falls(LinearRegression):
    """The best model, but for one row on which it fails or is far out."""

    def __init__(self, at=0.0, fails=False):
        super().__init__()
        self.at, self.fails = at, fails

    def predict(self, x):
        if self.fails and (x.w == self.at).any():
            raise ValueError("not this row")
        return super().predict(x) + 1000 * (x.w == self.at).to_numpy()


def test_those_that_finish_have_the_numbers_of_a_full_run():
    c = fl.compare(table(), "y", MODELS, race=True, jobs=2)
    full = fl.compare(table(), "y", MODELS, jobs=1, out=None)
    assert c.models == ["linear", "twin"]
    assert c.dropped.splits.to_dict() == {"weak": 1, "dummy": 1}
    assert c.summary().splits.to_dict() == {"dummy": 1, "weak": 1, "linear": 10, "twin": 10}
    numbers = full.summary().filter(regex="rmse|mae|r2").loc[c.models]
    assert c.summary().loc[c.models, numbers.columns].equals(numbers)
    weak = c.dropped.loc["weak"]
    assert weak.by == pytest.approx(c.difference("weak", weak.behind).value)
    assert "after 1 of 10 splits, weak, dummy" in repr(c)
    assert "1 of 10 splits" in c.metric("weak").estimand

    assert (len(c.rank().models), len(c.rank("mae").models)) == (2, 4)
    best = c.metric(c.rank().models[0])
    assert c.attempts().ci() == full.attempts().ci() == pytest.approx(best.ci(1 - 0.05 / 4))
    assert c.headline.split(". ")[0] == full.headline.split(". ")[0].rstrip(".")
    assert [flag.kind for flag in c.flags if flag.kind in ("race", "failure")] == ["race"]
    assert fl.load_comparison("results/table").dropped.equals(c.dropped)
    assert fl.reproduce(c.record, jobs=1)
    assert c.certify().level == "L3"
    with pytest.raises(fl.InputError, match="dropped 'dummy'"):
        c.swap()
    with pytest.raises(fl.InputError, match="race=False"):
        fl.rank([c, full])

    (c.record.folder / "predictions.npz").unlink()
    assert "The race dropped 2 models" in repr(fl.load_comparison(c.record))

    later = fl.compare(table(), "y", MODELS)
    assert later.record.details["fits_reused"] == 22
    assert later.dropped.empty
    # Stored fits of the dropped models change nothing.
    assert fl.compare(table(), "y", MODELS, race=True).record.metrics == c.record.metrics


@pytest.mark.parametrize("fails", [False, True])
def test_dropped_models_come_back_when_the_leader_falls(fails):
    data, folds = table(), KFold(5, shuffle=True, random_state=0)
    late_row = list(folds.split(data))[4][1][0]
    models = {"falls": Falls(data.w[late_row], fails), "shrunk": Ridge(300), "dummy": "dummy"}
    c = fl.compare(data, "y", models, cv=folds, race=True, jobs=1, out=None)
    assert c.models == ["falls", "shrunk"]
    assert c.dropped.behind.to_dict() == {"dummy": "shrunk"}


def test_no_single_period_puts_a_model_out():
    data = table(600).assign(day=pd.date_range("2020-01-01", periods=600))
    c = fl.compare(data, "y", ["dummy", "linear"], time="day", race=True, jobs=1, out=None)
    assert set(c.predictions().query("model == 'dummy'").split) == {0, 2, 4}
    assert c.headline.startswith("linear won the race")


def test_no_single_site_puts_a_model_out():
    data, site = table(), np.random.default_rng(0).integers(0, 8, 400)
    data.loc[site == 0, "y"] *= 0.05
    models = {"linear": "linear", "shrunk": Ridge(1000)}
    c = fl.compare(data, "y", models, cv=PredefinedSplit(site), race=True, jobs=1, out=None)
    assert c.rank().models[0] == "linear"


def test_drops_lapse_in_a_folder_that_a_later_run_joins():
    raced = fl.compare(table(), "y", ["dummy", "linear"], race=True, jobs=1)
    fl.compare(table(), "y", {"linear": "dummy"}, jobs=1)
    assert "race" not in repr(fl.load_comparison("results/table"))
    assert list(fl.load_comparison(raced.record).dropped.index) == ["dummy"]


def test_a_holdout_has_nothing_to_save():
    c = fl.compare(table(), "y", MODELS, cv="holdout", race=True, jobs=1, out=None)
    assert c.models == list(MODELS)
    assert "there is only one split" in repr(c)
