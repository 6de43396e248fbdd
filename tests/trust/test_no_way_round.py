"""A fault that one route to a level or a verdict sees, every route sees."""

import runpy
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder

import fineness_lab as fl
from fineness_lab import opened
from fineness_lab.cli import main
from fineness_lab.engine.named_files import files_named

pytestmark = pytest.mark.usefixtures("project")
QUICK = {"target": "y", "cv": "2x1", "jobs": 1}


def signal(n=400):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"])
    return table.assign(y=(2 * table.a + rng.logistic(size=n) > 0) * 1)


def knowing(keys, outcomes):
    """A model that remembers outcomes in a form which only the control on noise finds."""
    winners = {float(key) for key, outcome in zip(keys, outcomes, strict=True) if outcome}

    class Knowing(ClassifierMixin, BaseEstimator):
        def fit(self, x, y):
            self.classes_ = np.array([0, 1])
            return self

        def predict_proba(self, x):
            p = np.array([0.9 if key in winners else 0.1 for key in np.asarray(x)[:, 0]])
            return np.column_stack([1 - p, p])

        def predict(self, x):
            return self.predict_proba(x).argmax(axis=1)

    return Knowing()


def test_a_folder_has_the_level_of_its_weakest_run():
    table = signal()
    fl.compare(table, models={"new": knowing(table.a, table.y)}, name="d", **QUICK)
    honest = fl.compare(table, models={"old": "linear"}, name="d", **QUICK)
    assert main(["trust", honest.record.run_id]) == 0
    assert main(["trust", "results/d"]) == 1
    Path("ledger.yaml").write_text("components: {a: {level: L2, run: results/d}}")
    assert main(["verify", "--ledger", "ledger.yaml"]) == 1


def test_a_repeat_does_not_shake_off_a_failed_check():
    table = signal()
    models = {"old": "linear", "new": knowing(table.a, table.y)}
    assert fl.compare(table, models=models, **QUICK).certify().level == "L0"
    again = fl.compare(table, models=models, **QUICK)
    assert again.trust.level == "L0"
    assert again.swap("old", "old", measure=False).overall == "INCONCLUSIVE"
    assert fl.compare(table, models={"old": "linear"}, **QUICK).trust is None


def test_nor_does_a_repricing():
    panel = fl.synthetic_panel(edge=0, markets=300)
    panel = panel.assign(feature_key=pd.factorize(panel.market_id)[0] + 0.5)
    model = knowing(panel.feature_key, panel.winning_label == "YES")
    b = fl.backtest(panel, model=model, stride=60, columns={"features": ["feature_key"]}, jobs=1)
    assert b.certify().level == "L0"
    assert b.reprice(min_edge=0.1).gate().outcome == "INCONCLUSIVE"


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_a_lookup_in_a_file_is_asked_about(kind):
    table = signal().assign(zip=np.arange(400) % 150)
    path = str(Path(f"rates.{kind}").resolve())
    getattr(table.groupby("zip")[["y"]].mean(), f"to_{kind}")(path)
    read = {
        "csv": lambda: pd.read_csv(path),
        "json": lambda: pd.read_json(path),
        "parquet": lambda: pd.read_parquet(path),
    }[kind]
    encode = FunctionTransformer(lambda x: x.assign(zip=x.zip.map(read().y)))
    c = fl.compare(table, models={"m": make_pipeline(encode, LogisticRegression())}, **QUICK)
    assert "beforehand" in [flag.kind for flag in c.flags]
    assert c.certify().level < "L2"


def test_own_splits_that_part_the_named_groups_pass_no_swap():
    table = signal().assign(shop=np.arange(400) % 40)
    rows = list(KFold(2, shuffle=True, random_state=0).split(table))
    c = fl.compare(table, "y", "linear", cv=rows, group="shop", jobs=1)
    swap = c.swap("linear", "linear", measure=False)
    assert swap.overall == "INCONCLUSIVE"
    assert "share a group" in repr(swap)


def test_a_changed_data_file_is_seen_without_a_certification():
    signal().to_csv("d.csv", index=False)
    fl.compare("d.csv", models="linear", **QUICK).certify()
    signal().to_csv("d.csv", index=False, sep=";")
    assert fl.runs().level[0] == "L2"
    signal()[:300].to_csv("d.csv", index=False)
    assert fl.runs().level[0] == "L0"
    assert main(["swap", "results/d", "linear", "linear", "--no-measure"]) != 0


def test_a_script_is_watched_though_the_lab_read_the_file_and_built_the_model():
    signal().to_csv("d.csv", index=False)
    code = 'import fineness_lab as fl\nfl.compare("d.csv", "y", "linear", cv="2x1", drop={!r})\n'
    Path("run.py").write_text(code.format("c"))
    subprocess.run([sys.executable, "run.py"], check=True)
    assert main(["trust", "results/d"]) == 0
    Path("run.py").write_text(code.format("a"))
    assert main(["trust", "results/d"]) == 3


def test_an_id_that_marks_the_oversampled_rows_is_asked_about():
    table = signal(600)
    extra = table[table.y == 1].sample(400, replace=True, random_state=0)
    table = pd.concat([table, extra], ignore_index=True).reset_index()
    ledger = fl.compare(table, models="weak", **QUICK).certify()
    assert (ledger.level, "drop='index'" in ledger.remedy) == ("L1", True)
    assert fl.compare(table, models="weak", drop="index", **QUICK).certify().level == "L2"


def test_dropping_the_date_does_not_hide_the_drift():
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(700, 6)).cumsum(0))
    table = walks.set_axis([*"abcdey"], axis=1).assign(date=pd.date_range("2020", periods=700))
    table = table.sample(frac=1, random_state=0)
    ledger = fl.compare(table, models="weak", drop="date", **QUICK).certify()
    assert (ledger.level, "time='date'" in ledger.remedy) == ("L1", True)
    assert fl.compare(table, models="weak", drop="date", vouch="date", **QUICK).certify()


def test_a_column_that_disproves_the_stated_lag_is_asked_about():
    panel = fl.synthetic_panel(edge=0, markets=300, quotes=10)
    panel["market_id"] += panel.decision_date.astype(str)
    panel = panel.rename(columns={"resolved_date": "resolution_date"})
    options = {"columns": {"features": ["feature_signal"]}, "model": "linear", "jobs": 1}
    b = fl.backtest(panel, stride=60, resolution_lag=0, **options)
    assert b.gate().outcome == "INCONCLUSIVE"
    assert "'resolution_date'" in b.certify().reason


def test_an_unmet_precision_is_red_though_a_run_declares_no_level():
    run = fl.compare(signal(), models="linear", **QUICK).record.run_id
    assert fl.Ledger([fl.Component("a", run=run)]).certify()
    assert not fl.Ledger([fl.Component("a", run=run, precision="1%")]).certify()


def test_a_cached_helper_in_a_script_reaches_the_workers():
    Path("run.py").write_text("""
import functools, fineness_lab as fl
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

@functools.cache
def scale():
    return 2.0

model = make_pipeline(FunctionTransformer(lambda x: x * scale()), GaussianNB())
assert not fl.compare("wine", models={"m": model}, cv="2x1").failures
""")
    subprocess.run([sys.executable, "run.py"], check=True)
    assert main(["reproduce", "latest"]) == 0


def test_running_another_model_does_not_clear_a_result_of_older_code():
    signal().to_csv("d.csv", index=False)
    Path("settings.py").write_text("C = 1.0")
    Path("run.py").write_text("""
import sys, settings, fineness_lab as fl
from sklearn.linear_model import LogisticRegression
models = {"old": "weak", "new": LogisticRegression(C=settings.C)}
fl.compare("d.csv", "y", {name: models[name] for name in sys.argv[1:]}, cv="2x1", jobs=1)
""")
    subprocess.run([sys.executable, "run.py", "old", "new"], check=True)
    Path("settings.py").write_text("C = 0.000001")
    subprocess.run([sys.executable, "run.py", "old"], check=True)
    assert main(["swap", "results/d", "old", "new", "--no-measure"]) == 3
    assert main(["trust", "results/d"]) == 3


def test_a_filled_gap_does_not_hide_that_features_sum_to_the_target():
    y = signal().a
    table = pd.DataFrame({"change": y.diff(), "before": y.shift(), "y": y}).fillna(0)
    assert fl.compare(table, models="linear", **QUICK).certify().level == "L0"


@pytest.mark.parametrize("kind", [np.array, list])
def test_an_array_that_was_learnt_beforehand_is_asked_about(kind):
    table = signal().assign(zip=np.arange(400) % 100)
    rates = kind(table.groupby("zip").y.mean().tolist())
    encode = FunctionTransformer(lambda x: x.assign(zip=np.take(rates, x.zip)))
    c = fl.compare(table, models={"m": make_pipeline(encode, LogisticRegression())}, **QUICK)
    assert "beforehand" in [flag.kind for flag in c.flags]


def test_a_file_that_a_parameter_names_is_part_of_the_model():
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=5, num_leaves=2, forcedsplits_filename="s.json", verbose=-1)
    found = []
    for feature in (0, 1):
        Path("s.json").write_text(f'{{"feature": {feature}, "threshold": 0}}')
        found.append(fl.compare(signal(), models={"m": model}, **QUICK).metric("m", "auc").value)
    assert found[0] > 0.7 > found[1]


def test_a_forward_splitter_on_unsorted_rows_is_probed():
    from sklearn.model_selection import TimeSeriesSplit

    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(700, 6)).cumsum(0))
    table = walks.set_axis([*"abcdey"], axis=1).assign(date=pd.date_range("2020", periods=700))
    levels = [
        fl.compare(rows, "y", "weak", cv=TimeSeriesSplit(3), jobs=1).certify().level
        for rows in (table, table.drop(columns="date"), table.sample(frac=1, random_state=0))
    ]
    assert levels == ["L2", "L2", "L1"]


def test_an_outcome_that_was_joined_to_half_the_rows_gives_the_target_away():
    table = signal(800)
    table["status"] = table.y.where(table.b > 0)
    assert fl.compare(table, models="weak", **QUICK).certify().level == "L0"


def test_dates_that_only_the_whole_column_settles_are_read():
    days = pd.date_range("2020", periods=730).strftime("%d/%m/%Y")
    table = signal(730).assign(day=sorted(days))
    assert not fl.compare(table, models="weak", **QUICK).failures


@pytest.mark.parametrize("kind", [set, lambda zips: dict.fromkeys(zips, "high")])
def test_a_long_lookup_of_labels_is_asked_about(kind):
    table = signal().assign(zip=np.arange(400) % 200)
    risky = kind(table.zip[table.y == 1])
    encode = FunctionTransformer(lambda x: x.assign(zip=x.zip.isin(list(risky))))
    c = fl.compare(table, models={"m": make_pipeline(encode, LogisticRegression())}, **QUICK)
    assert "beforehand" in [flag.kind for flag in c.flags]


@pytest.mark.parametrize(
    "mistake",
    [
        {"no_price": lambda p: 0.8 * (1 - p.market_price)},
        {"market_price": lambda p: 1 - p.market_price},
    ],
)
def test_prices_that_give_money_away_pass_no_gate(mistake):
    panel = fl.synthetic_panel(edge=0, markets=600).assign(**mistake)
    b = fl.backtest(panel, stride=60, model="linear", jobs=1)
    assert (b.gate().outcome, b.certify().level) == ("INCONCLUSIVE", "L1")


@pytest.mark.parametrize("reader", ["pd.read_csv", "fl.read_table", "csv.read_csv"])
def test_settings_and_raw_data_that_a_script_reads_are_watched(reader):
    signal().to_csv("raw.csv", index=False)
    Path("settings.json").write_text('{"drop": "c"}')
    Path("run.py").write_text(f"""
import json, time, pandas as pd, fineness_lab as fl
from pyarrow import csv
table = {reader}("raw.csv"){".to_pandas()" * reader.startswith("csv")}
table = table.drop(columns=json.load(open("settings.json"))["drop"])
fl.compare(table, "y", "linear", cv="2x1", jobs=1)
open("log.txt", "a").write(str(time.time()))
""")
    subprocess.run([sys.executable, "run.py"], check=True)
    assert main(["trust", "latest"]) == 0
    for file in map(Path, ["settings.json", "raw.csv"]):
        before = file.read_text()
        file.write_text(before.replace("c", "a", 1))
        assert main(["trust", "latest"]) == 3
        file.write_text(before)
    Path("raw.csv").unlink()
    assert main(["trust", "latest"]) == 0


def test_a_run_with_failed_fits_is_not_promoted():
    models = {"old": "linear", "new": LogisticRegression(C=-1)}
    c = fl.compare(signal(), models=models, **QUICK)
    assert c.certify().level == "L1" and "fits of new failed" in c.trust.reason
    assert main(["trust", "latest"]) != 0


def test_groups_in_the_index_are_probed_and_can_be_named():
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.arange(40).repeat(10))
    table = pd.DataFrame(rng.normal(size=(40, 4))[patient], columns=[*"abcy"])
    table = (table + rng.normal(size=table.shape) / 5).set_axis(pd.Index(patient, name="patient"))
    assert "group='patient'" in fl.compare(table, models="weak", **QUICK).certify().remedy
    assert fl.compare(table, models="weak", group="patient", **QUICK).certify().level == "L2"
    assert fl.compare(table, models="weak", vouch="patient", **QUICK).certify().level == "L2"


def test_dates_in_the_index_of_a_shuffled_table_are_probed():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(600, 4)).cumsum(axis=0)
    table = pd.DataFrame(walks, pd.date_range("2020", periods=600), [*"abcy"])
    table = table.sample(frac=1, random_state=0)
    assert "time='index'" in fl.compare(table, models="weak", **QUICK).certify().remedy
    assert fl.compare(table, models="weak", time="index", **QUICK).certify().level == "L2"


@pytest.mark.parametrize("prior", [0, 5])
def test_a_target_encoding_of_the_whole_table_is_asked_about(prior):
    table = signal(1000)
    rng = np.random.default_rng(1)
    amount = table.y + rng.normal(size=1000)
    shops = amount.groupby(rng.integers(300, size=1000))
    table["shop"] = (shops.transform("sum") + prior / 2) / (shops.transform("size") + prior)
    c = fl.compare(table.assign(y=amount), models=["dummy", "linear"], **QUICK)
    assert c.certify().level == "L1" and not c.swap("dummy", "linear")
    assert ("prepared", ("shop",)) in [(flag.kind, flag.columns) for flag in c.flags]


@pytest.mark.parametrize("whole", [False, True])
def test_rows_that_were_interpolated_before_the_split_are_asked_about(whole):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(600, 5)) * 30, np.arange(600) % 10 == 0
    parents = rng.integers(60, size=480)
    near = np.argsort(((x[y, None] - x[y]) ** 2).sum(axis=2))[parents, rng.integers(1, 6, 480)]
    made = x[y][parents] + rng.random((480, 1)) * (x[y][near] - x[y][parents])
    table = pd.DataFrame(np.vstack([x, made]), columns=[*"abcde"])
    table = table.assign(y=np.append(y, [True] * 480))
    table = table.astype(int) if whole else table.sample(frac=1, random_state=0)
    c = fl.compare(table, models="linear", **QUICK)
    assert "prepared" in [flag.kind for flag in c.flags] and c.certify().level == "L1"


def test_a_file_of_parameters_is_watched():
    signal().to_csv("d.csv", index=False)
    Path("p.yaml").write_text("data: d.csv\ntarget: y\nmodels: [linear]\ncv: 2x1\njobs: 1\n")
    opened.forget()  # the command is another program than the one that wrote the file
    assert main(["run", "benchmark", "-f", "p.yaml"]) == main(["trust", "results/d"]) == 0
    Path("p.yaml").write_text(Path("p.yaml").read_text() + "drop: a\n")
    assert main(["trust", "results/d"]) == 3


def test_numbers_that_are_no_order_in_time_are_not_taken_for_one():
    walks = np.random.default_rng(0).normal(size=(600, 4)).cumsum(axis=0)
    table, days = pd.DataFrame(walks, columns=[*"abcy"]), pd.date_range("2020", periods=600)
    options = QUICK | {"models": "weak", "time": "t", "out": None}
    dated = fl.compare(table.assign(t=days), **options)
    for order in ("%d%m%Y", "%m%d%Y"):
        compact = fl.compare(table.assign(t=days.strftime(order).astype(int)), **options)
        assert compact.metric("weak", "rmse").value == dated.metric("weak", "rmse").value
    monthly = pd.date_range("1960", periods=600, freq="MS").strftime("%d%m%Y").astype(int)
    with pytest.raises(fl.InputError, match="both DDMMYYYY and MMDDYYYY"):
        fl.compare(table.assign(t=monthly), **options)
    assert (
        "time='day'" in fl.compare(table.assign(t=days.day, day=days), **options).certify().remedy
    )


@pytest.mark.parametrize("step", ["mean", "median", "weight of evidence", "TargetEncoder"])
def test_a_column_that_was_filled_or_encoded_by_class_is_asked_about(step):
    table, rng = signal(600), np.random.default_rng(1)
    shop = rng.integers(40 if step == "weight of evidence" else 200, size=600)
    if step == "TargetEncoder":
        table["c"] = TargetEncoder().fit(shop[:, None], table.y).transform(shop[:, None])
    elif step == "weight of evidence":
        won, n = (table.y.groupby(shop).transform(how) for how in ("sum", "size"))
        table["c"] = np.log((won + 0.5) / (n - won + 0.5))
    else:
        gappy = table.c.where(shop > 60)
        table["c"] = gappy.fillna(gappy.groupby(table.y).transform(step))
    c = fl.compare(table, models="linear", out=None, **QUICK)
    assert ("prepared", ("c",)) in [(flag.kind, flag.columns) for flag in c.flags]


def test_rounding_does_not_hide_a_sum_and_a_product_is_found_too():
    y = pd.Series(np.random.default_rng(0).normal(size=400))
    lags = pd.DataFrame({"y": y, "a": y.shift(1), "b": y.shift(2), "c": y.rolling(3).mean()})
    sales = signal().abs().assign(y=lambda t: t.a * t.b)
    for table in (lags.dropna().round(2), sales):
        c = fl.compare(table, models="linear", out=None, **QUICK)
        assert "leak" in [flag.kind for flag in c.flags]
    precise = signal().assign(y=lambda t: t.a + t.b + y / 100)
    assert fl.compare(precise, models="linear", out=None, **QUICK).certify().level == "L2"


@pytest.mark.parametrize("copies", [1, 4])
def test_near_copies_of_texts_are_groups(copies):
    rng = np.random.default_rng(0)
    n = 800 // copies
    labels, source = rng.integers(2, size=n), rng.permutation(np.arange(n).repeat(copies))
    words = rng.zipf(1.3, (n, 25)) * 2 + (rng.random((n, 25)) < 0.3 + 0.4 * labels[:, None])
    texts = [" ".join(map(str, rng.permutation(words[i])[:22])) for i in source]
    c = fl.compare(pd.DataFrame({"text": texts, "y": labels[source]}), models="dummy", **QUICK)
    assert ("structure" in [flag.kind for flag in c.flags]) == (copies > 1)


def test_a_time_that_the_table_contradicts_is_not_believed():
    walks = np.random.default_rng(0).normal(size=(600, 4)).cumsum(axis=0)
    days = pd.date_range("2020", periods=600)
    table = pd.DataFrame(walks, columns=[*"abcy"]).assign(date=days)
    options, other = (
        QUICK | {"models": "weak", "out": None},
        np.random.default_rng(0).permutation(days),
    )
    for c in (
        fl.compare(table, time=other, **options),
        fl.compare(table.assign(signup=other), time="signup", **options),
    ):
        assert "time='date'" in c.certify().remedy
    with pytest.raises(fl.InputError, match="starts again in each 'year'"):
        fl.compare(table.assign(year=days.year, month=days.month), time="month", **options)


@pytest.mark.parametrize("mistake", ["misaligned", "filled"])
def test_prices_that_miss_their_outcomes_pass_no_gate(mistake):
    panel = fl.synthetic_panel(edge=0, markets=600).drop(columns="true_probability")
    if mistake == "misaligned":
        panel["market_price"] = np.sort(panel.market_price)
    else:
        panel.loc[panel.market_id.str[-1] < "3", "winning_label"] = "NO"
    b = fl.backtest(panel, model="linear", jobs=1)
    assert b.certify().level == "L1" and "by the price alone" in b.trust.reason


def test_a_model_that_can_only_lean_the_right_way_has_not_seen_the_rows():
    table = signal().assign(y=lambda t: t.a + t.b + t.c + np.random.default_rng(1).normal(size=400))
    model = HistGradientBoostingRegressor(max_iter=10, monotonic_cst=[1] * 3)
    assert fl.compare(table, models=model, **QUICK).certify().level == "L2"


@pytest.mark.parametrize("mistake", [False, True])
def test_a_sharper_price_is_an_edge_but_not_against_prices_that_were_filled_in(mistake):
    panel, rng = fl.synthetic_panel(edge=0, markets=3000, quotes=1), np.random.default_rng(0)
    panel = panel.drop(columns="true_probability")
    noisy = (panel.market_price + rng.normal(0, 0.08, 3000)).clip(0.02, 0.98)
    filled = panel.market_price.mask(rng.random(3000) < 0.3, 0.5)
    panel["market_price"] = filled if mistake else noisy
    b = fl.backtest(panel, model=LogisticRegression())
    assert b.certify().level == ("L1" if mistake else "L2")
    assert ("at exactly 0.5" in b.trust.reason) == mistake


def test_a_rate_of_change_and_the_log_of_a_product_give_the_target_away():
    y = pd.Series(np.random.default_rng(0).normal(100, 3, 400))
    changes = pd.DataFrame({"y": y, "lag": y.shift(), "change": y.pct_change()}).dropna()
    for table in (changes, signal().abs().assign(y=lambda t: np.log(t.a * t.b))):
        c = fl.compare(table, models="linear", out=None, **QUICK)
        assert "leak" in [flag.kind for flag in c.flags]


def test_a_label_that_an_id_fixes_is_asked_about_under_a_time():
    patient = np.random.default_rng(0).integers(60, size=400)
    table = signal().iloc[patient].assign(mrn=patient, visit=range(400), c=signal().c.values)
    options = QUICK | {"models": "weak", "time": "visit", "copies": "ignore", "out": None}
    flags = fl.compare(table, drop="mrn", **options).flags
    assert "structure" in [flag.kind for flag in flags]


def test_paths_that_a_script_builds_are_known_without_running_its_readers(tmp_path, monkeypatch):
    (source := tmp_path / "script.py").write_text("""
import os, pathlib
DATA, config = "data", {"file": "d"}
def main():
    folder = pathlib.Path(DATA)
    path = folder / "c"
    pd.read_parquet(os.path.join(DATA, "a")), pl.scan_csv(f"{DATA}/b"), open(path, "rb")
    pd.read_csv(config["file"]), open("log", "w"), read_all(*path), pd.read_csv(os.remove(__file__))
""")
    module = types.ModuleType("script")
    vars(module).update(runpy.run_path(str(source)))
    monkeypatch.setitem(sys.modules, "script", module)
    expected = {str(Path.cwd() / name) for name in ("data/a", "data/b", "data/c", "d", "log")}
    assert expected - set(files_named()) == {str(Path.cwd() / "log")} and source.exists()


def test_a_feature_made_from_later_quotes_is_asked_about():
    panel = fl.synthetic_panel(edge=0, markets=200, quotes=3).drop(columns="true_probability")
    panel["market_price"] += np.random.default_rng(0).uniform(-0.05, 0.05, len(panel))
    prices = panel.groupby("market_id").market_price
    for step, level in ((1, "L2"), (-1, "L1")):
        b = fl.backtest(panel.assign(feature_move=prices.diff(step)), model="linear", jobs=1)
        assert b.certify().level == level


def test_copies_and_a_target_that_looks_ahead_cross_forward_splits():
    def kinds(table, **options):
        c = fl.compare(table, models="dummy", out=None, **QUICK | options)
        return [flag.kind for flag in c.flags]

    twice = pd.concat([signal(200)] * 2, ignore_index=True).assign(t=range(400))
    assert "prepared" in kinds(twice, time="t")
    assert "prepared" not in kinds(twice.assign(y=signal().y[::-1].values), time="t")
    walk = pd.Series(np.random.default_rng(0).normal(size=400).cumsum())
    ahead = pd.DataFrame({"price": walk, "y": walk.shift(-30) - walk}).dropna()
    assert "prepared" in kinds(ahead, cv=TimeSeriesSplit(10, test_size=2))
    assert "prepared" not in kinds(ahead, cv=TimeSeriesSplit(10, test_size=2, gap=30))


def test_a_few_stale_prices_that_give_money_away_are_asked_about():
    panel = fl.synthetic_panel(edge=0, markets=300, quotes=1)
    panel["no_price"] = (1 - panel.market_price).mask(panel.index % 10 == 5).ffill()
    assert "under 0.95" in fl.backtest(panel, model="linear", jobs=1).certify().reason
