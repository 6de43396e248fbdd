"""Cross-validation on samples of the shared real tables.

Rows are drawn with replacement, so that a table is a population and trials are independent. The
truth of a cell is the mean of its trials. Set FINENESS_STUDY_CACHE to a folder to keep the fits.
"""

import os
import zlib
from functools import cache
from itertools import product

import lightgbm
import numpy as np
import pandas as pd
from harness import SHARED_DATA
from joblib import Memory
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fineness_lab as fl
from fineness_lab.estimates import Units
from fineness_lab.metrics.builtin import score
from fineness_lab.metrics.scored import Scored

# name: (file, target, columns left out). A numeric target of a classification is cut at its median.
TABLES = {
    "telco": ("Telco-Customer-Churn.csv", "Churn", ["customerID", "TotalCharges"]),
    "hour": ("hour.csv", "cnt", ["instant", "dteday", "casual", "registered"]),
    "credit": ("credit-default.csv", "default payment next month", ["ID"]),
    "bank": ("bank-additional.csv", "y", ["duration"]),
    "seoul": ("SeoulBikeData.csv", "Rented Bike Count", ["Date"]),
    "parkinsons": ("parkinsons_updrs.data", "total_UPDRS", ["subject#", "motor_UPDRS"]),
    "ames": ("AmesHousing.txt", "SalePrice", ["Order", "PID"]),
}


@cache
def table(name, classification):
    file, target, unused = TABLES[name]
    frame = fl.read_table(SHARED_DATA / "tables" / file)
    y = frame.pop(target)
    frame = frame.drop(columns=unused, errors="ignore")
    frame = (
        frame.select_dtypes("number") if name == "ames" else pd.get_dummies(frame, drop_first=True)
    )
    x = frame.fillna(frame.median()).to_numpy(float)
    if classification:
        y = y == y.max() if y.nunique() == 2 else y > y.median()
    return x, y.to_numpy(int if classification else float)


def linear(x, y, test, classification):
    centre, scale = x.mean(axis=0), np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    x, test = (x - centre) / scale, (test - centre) / scale
    if classification:
        return LogisticRegression(solver="newton-cholesky").fit(x, y).predict_proba(test)[:, 1]
    return Ridge().fit(x, y).predict(test)


def weak(x, y, test, classification):
    if classification:
        return (
            DecisionTreeClassifier(max_depth=1, random_state=0).fit(x, y).predict_proba(test)[:, 1]
        )
    return DecisionTreeRegressor(max_depth=1, random_state=0).fit(x, y).predict(test)


def boosted(x, y, test, classification):
    """LightGBM with few, large steps, which is cheap and overfits about as its defaults do."""
    params = {"objective": "binary" if classification else "l2", "learning_rate": 0.35}
    params |= {"num_leaves": 16, "max_bin": 31, "num_threads": 1, "verbose": -1}
    data = lightgbm.Dataset(x, y)
    return lightgbm.train(params | {"force_col_wise": True}, data, 16).predict(test, num_threads=1)


LEARNERS = {"linear": linear, "weak": weak, "lightgbm": boosted}


@Memory(os.environ.get("FINENESS_STUDY_CACHE"), verbose=0).cache
def fitted(name, n, classification, trial):
    """One sample's targets, its folds under 5x2, and each learner's out-of-fold predictions."""
    seed = zlib.crc32(str((name, n, trial)).encode())
    x, y = table(name, classification)
    rows = np.random.default_rng(seed).integers(0, len(y), n)
    x, y = x[rows], y[rows]
    kind = RepeatedStratifiedKFold if classification else RepeatedKFold
    splits = kind(n_splits=5, n_repeats=2, random_state=seed).split(x, y)
    folds, predicted = np.empty((2, n), int), {learner: np.empty((2, n)) for learner in LEARNERS}
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for fold, (train, test) in enumerate(splits):
            folds[fold // 5, test] = fold
            for learner, learn in LEARNERS.items():
                predicted[learner][fold // 5, test] = learn(
                    x[train], y[train], x[test], classification
                )
    return y, folds, predicted


SAMPLES = [("parkinsons", 400), ("ames", 400)]
SAMPLES += product(("credit", "bank", "seoul", "telco", "hour"), (400, 2000))
PAIRS = (("linear", "weak"), ("linear", "lightgbm"), ("lightgbm", "weak"))
CLASSIFICATION, REGRESSION = ("accuracy", "auc", "brier"), ("rmse", "mae", "r2")


def trial(name, n, classification, repeats, number):
    """{(metric, learner or pair): Estimate}"""
    y, folds, predicted = fitted(name, n, classification, number)
    units, found = Units(n, "trial", folds=folds[:repeats]), {}
    for learner, p in predicted.items():
        p = np.stack([1 - p, p], axis=-1) if classification else p
        scored = Scored(y, p[:repeats], units, units.folds)
        for metric in CLASSIFICATION if classification else REGRESSION:
            found[metric, learner] = score(scored, metric)
    for metric, (a, b) in product({metric for metric, _ in found}, PAIRS):
        found[metric, f"{a} - {b}"] = found[metric, a] - found[metric, b]
    return found


def study(name, n, classification, repeats, trials):
    """{(metric, learner or pair): a (value, low, high) for each trial}"""
    runs = {}
    for number in range(trials):
        for key, e in trial(name, n, classification, repeats, number).items():
            runs.setdefault(key, []).append((e.value, *e.ci()))
    return dict(sorted(runs.items()))
