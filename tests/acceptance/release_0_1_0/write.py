"""Write this fixture with release 0.1.0: a user's project, and what that release said of it.

    PYTHONPATH=CHECKOUT python write.py CHECKOUT SCRATCH

CHECKOUT holds commit 220532a. SCRATCH must not exist, and is removed afterwards. All tables are
synthetic or built in.
"""

import io
import json
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import fineness_lab as fl

HERE = Path(__file__).resolve().parent
SMALL = {"n_estimators": 15, "min_child_samples": 5}
CHECKS = """import math

import fineness_lab as fl

QUADRANTS = 4


@fl.check(against="math.pi", provenance="independent")
def pi_is_right(rng):
    x, y = rng.random((2, 2000))
    share = fl.Estimate.from_samples(x * x + y * y <= 1)
    return (QUADRANTS * share).agrees_with(math.pi, tol="4se")


@fl.mutation(pi_is_right, describe="count three quadrants")
def three_quadrants(patch):
    patch.replace("QUADRANTS", 3)
"""
STUDY = """import fineness_lab as fl

table = fl.use_data("churn.csv")
fl.log_metrics(long=fl.Estimate.from_samples(table["tenure"] > threshold), rows=len(table))
"""


def churn(rng, n=240):
    table = pd.DataFrame(
        {
            "customer": [f"c{number:04d}" for number in range(n)],
            "tenure": rng.normal(size=n).round(3),
            "charges": rng.normal(size=n).round(3),
            "plan": rng.choice(["monthly", "yearly", "trial"], n),
            "region": rng.integers(1, 5, n),
        }
    )
    score = 2 * table.tenure - table.charges + 1.5 * (table.plan == "trial") - 0.7
    table.loc[rng.choice(n, 15, replace=False), "charges"] = np.nan
    table.loc[rng.choice(n, 10, replace=False), "plan"] = None
    return table.assign(left=np.where(score + rng.logistic(size=n) > 0, "Yes", "No"))


def sales(rng, n=240):
    table = pd.DataFrame(
        {
            "shop": rng.choice([f"shop {number}" for number in range(40)], n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, n), unit="D"),
            "price": rng.normal(size=n).round(3),
            "visits": rng.normal(size=n).round(3),
            "size": pd.Categorical(rng.choice(["small", "large"], n), ["small", "large"]),
        }
    )
    return table.assign(sold=(2 * table.visits - table.price + rng.normal(size=n)).round(3))


def write_runs():
    rng, runs = np.random.default_rng(0), {}

    def note(case, record, builtin=True, **facts):
        runs[case] = {"run_id": record.run_id, "kind": record.kind, "builtin": builtin} | facts
        runs[case] |= {"metrics": record.metrics, "errors": record.errors}

    def compare(case, data, target, models, builtin=True, **options):
        options = {"cv": "2x1", "name": case, "jobs": 1} | options
        c = fl.compare(data, target, models, **options)
        note(case, c.record, builtin, models=c.models, classes=c.classes, failed=len(c.failures))
        return c

    def backtest(case, b):
        note(case, b.record, gate=b.gate().outcome, trades=len(b.trades))
        runs[case] |= {"pnl_per_trade": b.pnl_per_trade.value, "predictions": len(b.predictions)}
        return b

    customers, shops = churn(rng), sales(rng)
    customers.to_csv("churn.csv", index=False)
    trees = fl.Model("lightgbm", SMALL)
    forest = fl.Model("random_forest", {"n_estimators": 8})
    named = {"drop": "customer", "categorical": "region"}

    every = {"linear": "linear", "lightgbm": trees, "forest": forest, "dummy": "dummy"}
    c = compare("churn", "churn.csv", "left", every, cv="2x2", **named)
    pairs = [("linear", "dummy"), ("linear", "lightgbm"), ("dummy", "linear")]
    runs["churn"]["swaps"] = [[a, b, c.swap(a, b, measure=False).overall] for a, b in pairs]
    c.report()
    fl.promote(c.record, level="L3")

    boosters = {"lightgbm": trees, "histgb": fl.Model("histgb", {"max_iter": 10})}
    compare("native", "churn.csv", "left", boosters, preprocess="native", **named)
    two = {"linear": "linear", "lightgbm": trees}
    grouped = compare("group", shops, "sold", two, group="shop", drop="day")
    grouped.certify()
    compare("time", shops, "sold", two, time="day", drop="shop")
    stays = shops.assign(shop=(shops.day.dt.dayofyear + shops.index % 3) // 4)
    compare("group_and_time", stays, "sold", ["linear"], group="shop", time="day")
    compare("dates", shops, "sold", two, cv="holdout")
    # Each row comes twice, and only the dropped column tells the two apart.
    twice = pd.concat([shops[:100]] * 2, ignore_index=True).drop(columns=["shop", "day"])
    compare("copies", twice.assign(ticket=range(200)), "sold", two, drop="ticket")
    compare("seeds", "wine", None, {"forest": forest, "weak": "weak"}, seeds=[2, 0, 1])
    tuned = {
        "weak": fl.Model("weak", tune=3, space={"max_depth": (1, 6)}),
        "lightgbm": fl.Model("lightgbm", {"n_estimators": 10}, tune=2),
    }
    compare("tuned", "wine", None, tuned)
    broken = {"weak": "weak", "broken": fl.Model("linear", {"C": -1.0})}
    compare("failed", "wine", None, broken).certify()

    kept = compare(
        "retained",
        "churn.csv",
        "left",
        two | {"bayes": GaussianNB()},
        False,
        cv="holdout",
        retain=True,
        **named,
    )
    rows = pd.read_csv("churn.csv")[:12]
    runs["retained"]["predicted"] = {m: kept.fitted(m).predict(rows).tolist() for m in kept.models}

    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["plan"]), (StandardScaler(), ["tenure"])
    )
    pipeline = {"pipeline": make_pipeline(columns, LogisticRegression()), "dummy": "dummy"}
    compare("pipeline", "churn.csv", "left", pipeline, False, drop="customer")
    squashed = make_pipeline(FunctionTransformer(lambda x: x / 100), GaussianNB())
    compare("pickled", "wine", None, {"squashed": squashed, "dummy": "dummy"}, False)

    compare("gathered_first", "diabetes", None, ["linear", "dummy"], name="gathered")
    compare("gathered_second", "diabetes", None, ["weak"], name="gathered")
    smoke = compare("smoke", "wine", None, ["weak"], smoke=True)
    runs["smoke"]["out"] = Path(os.path.relpath(smoke.record.root)).as_posix()

    p = rng.random(300).round(3)
    truth = np.where(rng.random(300) < p, "yes", "no")
    features = pd.DataFrame({"channel": rng.choice(["web", "shop"], 300)})
    c = fl.compare_predictions(truth, {"old": p, "new": p**2}, features, np.arange(300) // 3)
    note("supplied", c.record, models=c.models, classes=c.classes, failed=0)
    c.certify()

    panel = fl.synthetic_panel(markets=200, dates=80, quotes=2)
    settings = {"stride": 20, "min_edge": 0.1, "model_params": SMALL, "jobs": 1}
    b = backtest("backtest", fl.backtest(panel, **settings))
    fl.promote(b.record, level="L3")
    backtest("repriced", b.reprice(min_edge=0.15, costs=fl.CostModel(slippage_bps=50)))
    panel.drop(columns="resolved_date").to_csv("quotes.csv", index=False)
    backtest("no_resolved_date", fl.backtest("quotes.csv", **settings))
    backtest("tuned_backtest", fl.backtest(panel, tune=2, **settings))

    Path("checks.py").write_text(CHECKS)
    note("certification", fl.run_certification("checks.py", jobs=1).record)

    cells = [nbformat.v4.new_code_cell(source) for source in ("threshold = 0.0", STUDY)]
    cells[0].metadata["tags"] = ["parameters"]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), "study.ipynb"
    )
    note("notebook", fl.run_notebook("study.ipynb", {"threshold": 0.3}, progress=False).record)

    for case in ("time", "supplied", "certification", "notebook"):
        assert fl.reproduce(fl.load_record(runs[case]["run_id"]), jobs=1)
    for facts in runs.values():
        listed = fl.runs(facts.get("out", "results")).set_index("run_id").loc[facts["run_id"]]
        facts |= {"level": listed["level"], "reproduced": listed["reproduced"] is True}
    champions = {ref: fl.load_record(ref).run_id for ref in ("v1", "v2", "champion")}
    return {"runs": runs, "champions": champions}


def archive(project, path):
    """Plain files with no owner, as a clone would give them."""
    with tarfile.open(path, "w:xz") as tar:
        for file in sorted(project.rglob("*")):
            if file.is_file() and file.name != "write.py" and "__pycache__" not in file.parts:
                entry = tarfile.TarInfo(file.relative_to(project).as_posix())
                entry.size = file.stat().st_size
                tar.addfile(entry, io.BytesIO(file.read_bytes()))


def write_examples(checkout, folder):
    folder.mkdir(exist_ok=True)
    for page in (checkout / "README.md", *checkout.glob("docs/*.md")):
        if blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
            (folder / f"{page.stem}.txt").write_text("\n".join(blocks), "utf-8")


if __name__ == "__main__":
    checkout, project = (Path(argument).resolve() for argument in sys.argv[1:])
    assert Path(fl.__file__).is_relative_to(checkout) and fl.__version__ == "0.1.0"
    project.mkdir()
    os.chdir(project)
    try:
        # A pickled function holds the path of its file, so compile this one under its bare name.
        namespace = {"__name__": "study", "__file__": "write.py"}
        exec(compile((HERE / "write.py").read_text("utf-8"), "write.py", "exec"), namespace)
        expected = namespace["write_runs"]()
        (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", "utf-8")
        archive(project, HERE / "project.tar.xz")
        write_examples(checkout, HERE / "manual")
    finally:
        shutil.rmtree(project)
