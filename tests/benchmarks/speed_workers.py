"""Whole scripts on 400,000 x 50 floats with two jobs, beside scikit-learn's `cross_validate`."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from statistics import median

import psutil
from harness import Row, Timing

DATA = """
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400_000, 50)), copy=False).add_prefix("x")
y = (X["x0"] + rng.normal(size=len(X)) > 0).astype(int)
"""
BARE = """
from sklearn.model_selection import cross_validate
cross_validate(LogisticRegression(), X, y, cv=5, n_jobs=2)
"""
POOL = """
from sklearn.model_selection import StratifiedKFold
from fineness_lab.engine.workers import run_tasks

def score(shared, rows):
    (model, X, y), (train, test) = shared, rows
    return model.fit(X.iloc[train], y.iloc[train]).score(X.iloc[test], y.iloc[test])

folds = list(StratifiedKFold(5).split(X, y))
outcomes = run_tasks(score, folds, shared=(LogisticRegression(), X, y), jobs=2)
assert all(outcome.value > 0.7 for outcome in outcomes)
"""
COMPARE = """
import fineness_lab as fl
X["y"] = y
fl.compare(X, "y", LogisticRegression(), cv="5x1", jobs=2)
"""


def script(source):
    """Memory is the peak sum of proportional set sizes, in which a shared page counts once."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        process = psutil.Popen([sys.executable, "-c", DATA + source], cwd=folder)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, source)
    return time.perf_counter() - start, peak / 1e6


def measured(source):
    return Timing(*map(median, zip(*(script(source) for _ in range(3)), strict=True)))


def rows():
    bare = measured(BARE)
    for job, source in (("The pool alone", POOL), ("compare", COMPARE)):
        against = f"cross_validate, {bare.peak_mb:,.0f} MB"
        yield Row(f"{job}, 400,000 x 50", measured(source), against, bare, ("ratio", 1.3))
