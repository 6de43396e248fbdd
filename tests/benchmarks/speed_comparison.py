"""Comparisons against scikit-learn, skore and the bare fits, on synthetic tables."""

import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from harness import LAB, Row, command, peer_seconds, timed
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate

import fineness_lab as fl
from fineness_lab.experiments.comparison.structure import probe_of

ONE_FIT = """
import sys, pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier as Hist
table = pd.read_parquet("table.parquet")
test = table.index % 5 == int(sys.argv[1]) % 5
model = Hist() if int(sys.argv[1]) < 10 else LGBMClassifier(verbose=-1)
x = table.drop(columns="y")
model.fit(x[~test], table.y[~test]).predict_proba(x[test])
"""
SKORE = """
import time, pandas as pd, skore
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier as Hist
from sklearn.model_selection import RepeatedStratifiedKFold
table = pd.read_parquet("table.parquet")
x = table.drop(columns="y")
for _ in range(2):
    start = time.perf_counter()
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    reports = {
        name: skore.CrossValidationReport(model, x, table.y, splitter=folds, n_jobs=2)
        for name, model in (("histgb", Hist()), ("lightgbm", LGBMClassifier(verbose=-1, n_jobs=1)))
    }
    skore.ComparisonReport(reports).metrics.summarize().frame()
print(time.perf_counter() - start)
"""


def synthetic(rows, columns=20, classes=2, words=0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    y = (x[:, :5] @ rng.normal(size=(5, classes)) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    table = pd.DataFrame(x).add_prefix("x")
    for name in ("shop", "item") if words else ():
        table[name] = [f"w{number}" for number in rng.integers(0, words, rows)]
    return table.assign(y=y)


def fresh(table, **options):
    out = tempfile.mkdtemp(dir=".")
    return fl.compare(table, "y", task="classification", out=out, **options)


def bare(table, folds=5, repeats=2):
    x = table.drop(columns="y")
    x = x.assign(**{name: pd.factorize(x[name])[0] for name in x.select_dtypes(exclude="number")})
    cv = RepeatedStratifiedKFold(n_splits=folds, n_repeats=repeats, random_state=0)
    for model in (HistGradientBoostingClassifier(), LGBMClassifier(verbose=-1, n_jobs=1)):
        cross_validate(model, x, table.y, cv=cv, n_jobs=2, scoring="neg_log_loss")


def rows():
    for rows in (500, 3_000, 30_000):
        (table := synthetic(rows)).to_parquet("table.parquet")
        job, ours = f"Twenty fits, {rows:,} rows", timed(partial(fresh, table))
        goal = ("ratio", 1.3) if rows == 30_000 else None
        yield Row(job, ours, "bare cross_validate", timed(partial(bare, table)), goal)
        yield Row(job, ours, "skore", peer_seconds(SKORE))
        probe = probe_of(fresh(table, models="dummy").results.source.plan)
        yield Row(f"The probe for structure alone, {rows:,} rows", timed(probe), goal=("extra", 1))
        if rows == 500:
            script = "import fineness_lab as fl; fl.compare('table.parquet', 'y', force=True)"
            fits = [[sys.executable, "-c", ONE_FIT, str(number)] for number in range(20)]
            apart = timed(lambda fits=fits: [subprocess.run(fit, check=True) for fit in fits], 1)
            cold = command([sys.executable, "-c", script])
            yield Row(
                f"{job}, from a cold start", cold, "an interpreter a fit", apart, ("faster", 5)
            )
    c = fl.compare(table, "y", out="kept")
    again = timed(lambda: fl.compare(table, "y", out="kept"))
    yield Row("The same call again", again, "the first", ours, ("ratio", 0.1))
    yield Row("certify(), 30,000 rows", timed(c.certify), "the run", ours, ("ratio", 2))
    holdout, run = fresh(table, cv="holdout"), timed(lambda: fresh(table, cv="holdout"))
    yield Row("certify(), holdout", timed(holdout.certify), "the run", run, ("ratio", 2))
    yield Row("reproduce(), 30,000 rows", timed(lambda: fl.reproduce(c.record)), "the run", ours)
    yield Row("Latency and memory probe, two models", timed(c.swap, 1))
    for words in (["swap", "kept/table", "histgb", "lightgbm"], ["report", "kept"]):
        yield Row(f"`fineness-lab {words[0]}`", command([*LAB, *words], codes=(0, 1, 3)))
