"""The mistakes that people really make must not earn a level or a PASS."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fineness_lab as fl
from fineness_lab.cli import main

pytestmark = pytest.mark.usefixtures("project")
QUICK = {"models": ["linear", "weak"], "cv": "3x1"}
FEW_TREES = {"model_params": {"n_estimators": 10}, "stride": 20, "min_edge": 0.05}


def patients(seed=0):
    """Synthetic: 40 patients seen 15 times. The features tell who it is, and nothing else."""
    rng, patient = np.random.default_rng(seed), np.arange(40).repeat(15)
    x = rng.normal(size=(40, 4))[patient] + rng.normal(0, 0.1, (600, 4))
    y = rng.normal(size=40)[patient] + rng.normal(0, 0.1, 600)
    return pd.DataFrame(x, columns=[*"abcd"]).assign(patient=patient, y=y)


def noise(n=300, columns=5):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(n, columns))).rename(columns=str), rng.integers(0, 2, n)


def test_hidden_groups_lead_the_card_hold_the_level_and_pass_no_swap():
    c = fl.compare(patients(), "y", **QUICK)
    assert "group='patient'" in repr(c).splitlines()[1]
    card = c._repr_html_()
    assert card.index("may not hold") < card.index("unseen values") < card.index("Design")
    assert c.swap("weak", "weak", measure=False).overall == "INCONCLUSIVE"
    fl.reproduce(c.record)
    assert (c.certify().level, fl.runs().level[0]) == ("L1", "L1")
    with pytest.raises(fl.NotPromoted, match="group='patient'"):
        fl.promote(c.record)


@pytest.mark.parametrize("answer", [{"group": "patient"}, {"vouch": "patient"}])
def test_either_answer_settles_hidden_groups_and_the_record_keeps_it(answer):
    c = fl.compare(patients(), "y", **QUICK, **answer)
    assert c.certify().level == "L2"
    assert "patient" in (c.record.config["group"], *c.record.config["vouch"])


def test_own_splits_are_probed_unless_they_keep_the_groups_apart():
    table = patients()
    apart = list(GroupKFold(3).split(table, groups=table.patient))
    levels = [
        fl.compare(table, "y", "weak", cv=cv).certify().level
        for cv in (KFold(3, shuffle=True, random_state=0), apart)
    ]
    assert levels == ["L1", "L2"]


def test_a_run_copied_without_its_data_keeps_its_open_question():
    patients().to_csv("visits.csv", index=False)
    fl.compare("visits.csv", "y", **QUICK)
    Path("visits.csv").unlink()
    assert main(["swap", "results/visits", "weak", "weak", "--no-measure"]) == 3


PARKINSONS = "parkinsons_updrs.data", "total_UPDRS"


@pytest.mark.parametrize(
    ("file", "target", "form", "options"),
    [
        (*PARKINSONS, lambda t: t, {}),
        (*PARKINSONS, lambda t: t.drop(columns="subject#"), {}),
        (*PARKINSONS, lambda t: t.drop(columns="subject#").sample(frac=1, random_state=0), {}),
        ("hour.csv", "cnt", lambda t: t, {"drop": ["casual", "registered"]}),
        ("SeoulBikeData.csv", "Rented Bike Count", lambda t: t, {}),
    ],
)
def test_real_groups_and_dates_are_l1_until_the_question_is_answered(
    shared_data, file, target, form, options
):
    table = form(fl.read_table(shared_data / "tables" / file))
    options = options | {"models": "weak", "cv": "2x1"}
    ledger = fl.compare(table, target, **options).certify()
    assert ledger.level == "L1"
    keyword, column = re.search(r"(group|time)='(.+?)'", ledger.remedy).groups()
    for answer in (keyword, "vouch"):
        assert fl.compare(table, target, **options, **{answer: column}).certify().level == "L2"


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("Telco-Customer-Churn.csv", "Churn"),
        ("credit-default.csv", "default payment next month"),
        ("AmesHousing.txt", "SalePrice"),
    ],
)
def test_clean_real_tables_are_l2_with_nothing_named(shared_data, file, target):
    assert fl.compare(shared_data / "tables" / file, target, "weak", "2x1").certify().level == "L2"


def test_a_model_fitted_on_every_row_beforehand_is_l0():
    X, y = noise()
    frozen = FrozenEstimator(RandomForestClassifier(20, random_state=0).fit(X, y))
    blend = VotingClassifier([("old", frozen), ("new", GaussianNB())], voting="soft")
    for model in (frozen, blend):
        c = fl.compare(X, y, {"m": model, "dummy": "dummy"}, cv="2x1")
        assert c.metric("m").value > 0.9
        assert c.swap("dummy", "m", measure=False).overall == "INCONCLUSIVE"
        assert c.certify().level == "L0"
        assert "still predicts the true outcomes" in c.trust.reason


def test_a_step_or_a_lookup_made_beforehand_is_asked_about():
    X, y = noise(columns=200)
    selected = FrozenEstimator(SelectKBest(k=10).fit(X, y))
    X["shop"] = np.arange(300) % 150
    means = pd.Series(y).groupby(X["shop"]).mean()
    encode = FunctionTransformer(lambda rows: rows["shop"].map(means).to_frame())
    steps = {"selected": make_column_transformer((selected, list(X)[:-1])), "encoded": encode}
    for name, step in steps.items():
        models = {name: make_pipeline(step, LogisticRegression())}
        assert fl.compare(X, y, models, cv="2x1").certify().level <= "L1"
        assert fl.compare(X, y, models, cv="2x1", vouch=name).certify().level == "L2"


def test_honest_estimators_are_not_taken_for_ones_that_remember():
    X, _ = noise(400)
    fitted_before = LogisticRegression().fit(X, X["1"] > 0)
    models = [fitted_before, GaussianNB(), KNeighborsClassifier(), RandomForestClassifier(10)]
    for y in (X["0"] > 0, X["0"] ** 2 + X["1"] ** 2 + X["2"] > 4.5):
        y = y ^ (np.arange(400) % 25 == 0)
        assert fl.compare(X, y, models, cv="2x1").certify().level == "L2"


def test_a_backtest_with_a_model_fitted_beforehand_passes_no_gate():
    panel = fl.synthetic_panel(0, markets=400, dates=60, quotes=1)
    forest = RandomForestClassifier(20, random_state=0)
    forest.fit(panel.filter(like="feature_"), (panel.winning_label == "YES").astype(int))
    b = fl.backtest(panel, model=FrozenEstimator(forest), stride=20)
    assert b.pnl_per_trade.ci()[0] > 0
    assert (b.gate().outcome, b.certify().level) == ("INCONCLUSIVE", "L0")


def test_a_backtest_stops_until_it_knows_when_markets_resolved():
    panel = fl.synthetic_panel(markets=200, dates=60).drop(columns="resolved_date")
    with pytest.raises(fl.InputError, match=r"resolved_date.*resolution_lag"):
        fl.backtest(panel, **FEW_TREES)
    assert fl.backtest(panel, resolution_lag=1, **FEW_TREES).certify().level == "L2"


def test_backtests_with_other_features_filters_and_seeds_are_attempts():
    panel, rng = fl.synthetic_panel(0, markets=300, dates=60, quotes=1), np.random.default_rng(0)
    for seed in range(6):
        rows = panel[rng.random(300) < 0.8]
        b = fl.backtest(
            rows.assign(**{f"feature_{seed}": rng.random(len(rows))}), seed=seed, **FEW_TREES
        )
    assert b.attempts().count == 6
    assert (b.gate().low, b.gate().high) == pytest.approx(b.pnl_per_trade.ci(1 - 0.05 / 6))
    later = panel.assign(
        **{d: panel[d] + pd.Timedelta(days=99) for d in ("decision_date", "resolved_date")}
    )
    assert fl.backtest(later, **FEW_TREES).attempts().count == 1
    assert fl.backtest(panel, study="other", **FEW_TREES).attempts().count == 1


def test_comparisons_with_another_column_or_other_rows_are_attempts():
    X, y = noise()
    table, options = X.assign(y=y), {"models": "weak", "cv": "2x1"}
    fl.compare(table, "y", **options), fl.compare(table[50:], "y", **options)
    assert fl.compare(table.assign(new=X["0"] * X["1"]), "y", **options).attempts().count == 3
    assert fl.compare(table, "0", **options).attempts().count == 1


def test_the_list_follows_the_evidence():
    X, y = noise()
    X.assign(y=y).to_csv("t.csv", index=False)
    c = fl.compare("t.csv", "y", **QUICK)
    c.certify(), fl.reproduce(c.record)
    assert fl.runs().level[0] == c.trust.level == fl.load_comparison("latest").trust.level == "L3"
    X.assign(y=1 - y).to_csv("t.csv", index=False)
    with pytest.raises(fl.DataMismatchError):
        fl.reproduce(c.record)
    assert fl.runs().level[0] == c.trust.level == "L0"
    assert "L3" not in fl.export_html("latest").read_text().partition("Evidence")[2][:900]


FEATURES = "def build(table):\n    return table.assign(z=table.a + table.b * {})\n"
EXPERIMENT = """
import numpy as np, pandas as pd
import fineness_lab as fl
import features

rng = np.random.default_rng(0)
raw = pd.DataFrame(rng.normal(size=(9000, 2)), columns=["a", "b"])
y = raw.a + raw.b + rng.normal(size=9000) > 0
fl.compare(features.build(raw)[["z"]], y, {"old": "linear", "new": "linear"}, "2x1", name="churn")
"""


def test_the_ci_recipe_passes_in_a_clone_and_not_on_results_of_older_code(project):
    def shell(command, folder):
        python = f"'{sys.executable}'"
        command = command.replace("python ", f"{python} ").replace(
            "fineness-lab", f"{python} -m fineness_lab"
        )
        return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)

    manual = (Path(__file__).parents[2] / "docs/trust.md").read_text()
    run, *gates = re.search(r"```bash\n(.*?)```", manual, re.DOTALL)[1].splitlines()
    Path("features.py").write_text(FEATURES.format(1))
    Path("experiment.py").write_text(EXPERIMENT)
    Path("fineness.ledger.yaml").write_text("components:\n  churn:\n    run: latest\n")
    commit = "git init -q && git add -A && git -c user.name=ci -c user.email= commit -qm run"
    assert shell(f"{run} && {commit} && git clone -q . ../clone", project).returncode == 0
    clone = project.with_name("clone")
    shutil.rmtree(project / "results")
    assert [shell(gate, clone).returncode for gate in gates] == [0, 0]

    (clone / "features.py").write_text(FEATURES.format(-1))
    for gate, code in zip([*gates, "fineness-lab verify"], (3, 3, 1), strict=True):
        done = shell(gate, clone)
        assert (done.returncode, "features.py" in done.stdout) == (code, True)
    assert shell(f"{run} && {gates[0]}", clone).returncode == 0


def test_a_bookmakers_margin_alone_is_no_skill():
    panel = fl.synthetic_panel(0, markets=3000, dates=60, quotes=1)
    panel["no_price"] = (1 - panel.market_price) * 1.3
    panel["market_price"] *= 1.3

    class Fair:
        def fit(self, x, y):
            return self

        def predict_proba(self, x):
            return np.column_stack([1 - x.feature_price, x.feature_price])

    assert fl.backtest(panel, model=Fair(), stride=20).skill.value == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("labels", [["Spam", "ham"], [str(n) for n in range(1, 13)]])
def test_probabilities_come_in_scikit_learns_order(labels):
    y = np.array(labels * 20)
    X = np.eye(len(labels))[np.arange(len(y)) % len(labels)]
    p = LogisticRegression().fit(X, y).predict_proba(X)
    given = {"m": p} | ({"one column": p[:, 1]} if len(labels) == 2 else {})
    assert set(fl.compare_predictions(y, given, out=None).summary().accuracy) == {1}


@pytest.mark.parametrize("spelling", [".pred_{}", "{}_prob", "P({})", "B365{}", "{}"])
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_columns_are_matched_to_classes_by_name(spelling, library):
    y = [*"HDA"] * 10
    columns = {spelling.format(c): [0.8 if c == label else 0.1 for label in y] for c in "HDA"}
    frame = pytest.importorskip(library).DataFrame(columns)
    assert fl.compare_predictions(y, {"m": frame}, out=None).metric("m", "accuracy").value == 1


@pytest.mark.parametrize(
    ("y", "p", "keyword"),
    [
        (["churn", "stay"] * 50, pd.Series([0.5, 0.5] * 50, name="churn_prob"), "positive="),
        (["churn", "stay"] * 50, [0.8, 0.3] * 50, "positive="),
        ([*"HDA"] * 50, np.eye(3)[[0, 1, 2] * 50], "classes="),
        ([*"HDA"] * 50, pd.DataFrame(1 / 3, range(150), ["home", "draw", "away"]), "classes="),
    ],
)
def test_an_unclear_order_of_classes_is_asked_for(y, p, keyword):
    with pytest.raises(fl.InputError, match=keyword):
        fl.compare_predictions(y, {"m": p})


def test_a_count_is_not_taken_for_classes():
    from decimal import Decimal

    X, _ = noise()
    rng = np.random.default_rng(0)
    for count in (np.arange(300) % 20, rng.poisson(1.5, 300)):
        with pytest.raises(fl.InputError, match='task="regression"'):
            fl.compare(X, count, **QUICK)
        assert fl.compare(X, count, [LinearRegression()], cv="2x1").classes is None
    prices = [Decimal(f"{value:.1f}") for value in rng.normal(10, 1, 300)]
    assert fl.compare(X, prices, **QUICK).classes is None


def test_a_failed_split_leaves_a_true_headline():
    class Fragile(LogisticRegression):
        def fit(self, x, y):
            if 0 not in x.index:
                raise RuntimeError("no luck")
            return super().fit(x, y)

    X, _ = noise()
    c = fl.compare(X, X["0"] + X["1"] > 0, {"dummy": "dummy", "good": Fragile()}, cv="3x1")
    assert c.headline.startswith("good is best")
    assert "on the 2 of 3 splits that both completed" in c.headline


def test_winners_that_settle_first_pass_no_gate():
    panel = fl.synthetic_panel(0, markets=1500, dates=60, quotes=1)
    still_open = (panel.winning_label == "NO") & (panel.index % 3 > 0)
    panel.loc[still_open, ["winning_label", "resolved_date"]] = None
    b = fl.backtest(panel, **FEW_TREES | {"directions": "yes"})
    assert b.pnl_per_trade.ci()[0] > 0
    assert b.gate().outcome == "INCONCLUSIVE"
