"""Coverage of every kind of metric: `python tests/benchmarks/coverage_metrics.py [WORLD ...]`.

A world draws rows with two fixed models' predictions. Truths come from a million of its rows.
"""

import sys
import warnings
import zlib
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from harness import SHARED_DATA
from scipy.signal import lfilter
from scipy.special import expit

import fineness_lab as fl
from fineness_lab.estimates import Units
from fineness_lab.metrics import curves, scoring
from fineness_lab.metrics.builtin import as_metric, score
from fineness_lab.metrics.gaps import largest_gap
from fineness_lab.metrics.scored import Scored
from fineness_lab.metrics.scoring import candidates, merits, value, within_parts

TRIALS, POPULATION = 1000, 1_000_000


def top_tenth(truth, score, sample_weight=None):
    top = score >= np.quantile(score, 0.9)
    return np.average(truth[top], weights=None if sample_weight is None else sample_weight[top])


def f2(truth, predicted, sample_weight=1.0):
    weighted = truth * sample_weight
    return 5 * weighted @ predicted / (4 * weighted.sum() + (predicted * sample_weight).sum())


def error_q95(truth, predicted, sample_weight=None):
    errors = np.abs(truth - predicted)
    return np.quantile(errors, 0.95, weights=sample_weight, method="inverted_cdf")


def wape(truth, predicted, sample_weight=1.0):
    return (np.abs(truth - predicted) * sample_weight).sum() / (truth * sample_weight).sum()


RARE = ["f1@0.1", "precision@0.1", "recall@0.1"]
AVERAGES = ["accuracy", "balanced_accuracy", "matthews_corrcoef", "f1_macro", "f1_weighted"]
AVERAGES += ["precision_macro", "precision_weighted", "jaccard_macro", "auc", "log_loss", "brier"]
BINARY = [*AVERAGES, "f1", "precision", "recall", "specificity", "npv", "jaccard"]
BINARY += ["average_precision", "net_benefit@0.2", "cost(false_negative=5, false_positive=1)@0.17"]
BINARY += [f2, top_tenth]
VALUES = ["rmse", "mae", "r2", "mse", "mape", "msle", "rmsle", "median_ae", error_q95, wape]


def shared(rng, n, how):
    """Units, weights, and a maker of normal noise that rows share as the units say."""
    if how == "groups":
        groups = np.repeat(np.arange(n // 8), rng.integers(1, 30, n // 8))[:n]
        units = Units(n, groups=groups)
        return units, None, lambda: (rng.normal(size=n) + rng.normal(size=n)[groups]) / 2**0.5
    if how == "dates":
        dates = np.arange(n) // 5

        def noise():
            drift = lfilter([0.75**0.5], [1, -0.5], rng.normal(size=n // 5 + 20))[20:]
            return (rng.normal(size=n) + drift[dates]) / 2**0.5

        return Units(n, times=dates), None, noise
    weights = rng.lognormal(0, 0.8, n) if how == "weights" else None
    return Units(n), weights, lambda: rng.normal(size=n)


def two_classes(rng, n, how="", intercept=-1.4, slope=1.5):
    units, weights, noise = shared(rng, n, how)
    logit = intercept + slope * noise()
    y = 1.7 * noise() < logit
    return [
        replace(Scored.binary(y, expit(x), units), weights=weights)
        for x in (logit, 0.9 * logit + 0.7 * noise())
    ]


def five_classes(rng, n, how=""):
    units, _, noise = shared(rng, n, how)
    logits, luck, error = (np.stack([noise() for _ in range(5)], axis=1) for _ in range(3))
    logits = 1.5 * logits + [1, 1, 0, 0, -1.5]
    odds, y = np.exp([logits, logits + 0.5 * error]), (logits + 1.2 * luck).argmax(axis=1)
    return [Scored(y, p[None], units) for p in odds / odds.sum(axis=-1, keepdims=True)]


def amounts(rng, n, how=""):
    units, weights, noise = shared(rng, n, how)
    x = 0.4 * noise()
    y, guesses = 10 * np.exp(x + 0.25 * noise()), 10 * np.exp([x, 0.8 * x + 0.1 * noise()])
    return [Scored(y, p[None], units, weights=weights) for p in guesses]


@cache
def predictions(file, target, *drop):
    """Out-of-fold predictions of two models on a real table, which then serve as a population."""
    from lightgbm import LGBMClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    x = fl.read_table(SHARED_DATA / "tables" / file).drop(columns=list(drop), errors="ignore")
    y = x.pop(target)
    x, y = pd.get_dummies(x).to_numpy(float), (y == y.max()).to_numpy()
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    models = LogisticRegression(), LGBMClassifier(n_jobs=1, verbose=-1)
    return y, [cross_val_predict(m, x, y, cv=3, method="predict_proba")[:, 1] for m in models]


def real(table, rng, n):
    y, both = predictions(*table)
    rows, units = rng.integers(0, len(y), n), Units(n)
    return [Scored.binary(y[rows], p[rows], units) for p in both]


TELCO = ("Telco-Customer-Churn.csv", "Churn", "customerID", "TotalCharges")
WORLDS = {
    "two classes": (two_classes, BINARY),
    **{f"two classes, {h}": (partial(two_classes, how=h), BINARY) for h in ("groups", "dates")},
    "two classes, weights": (partial(two_classes, how="weights"), BINARY),
    "two classes, 3% positive": (partial(two_classes, intercept=-4.4), BINARY),
    "five classes": (five_classes, AVERAGES),
    "five classes, groups": (partial(five_classes, how="groups"), AVERAGES),
    "amounts": (amounts, VALUES),
    **{f"amounts, {h}": (partial(amounts, how=h), VALUES) for h in ("groups", "dates", "weights")},
    "Telco": (partial(real, TELCO), BINARY),
    "bank": (partial(real, ("bank-additional.csv", "y", "duration")), BINARY),
    "ten positives": (partial(two_classes, intercept=-5.3), RARE),
    "ten positives, strong model": (partial(two_classes, intercept=-10.1, slope=4), RARE),
    "ten positives, groups": (partial(two_classes, intercept=-5.3, how="groups"), RARE),
}


def study(world, trials=TRIALS, n=1000, metrics=None):
    """For each metric: coverage, that of the paired difference, and each one's width over need."""
    draw, names = WORLDS[world]
    metrics = [as_metric(name) for name in metrics or names]
    rng = np.random.default_rng(zlib.crc32(world.encode()))
    everyone = draw(rng, POPULATION)
    truths = np.array([[value(m, scored) for scored in everyone] for m in metrics])
    truths[:, 1] = truths[:, 0] - truths[:, 1]
    found = np.empty((trials, len(metrics), 2, 3))
    for trial in found:
        both = draw(rng, n)
        for row, metric in zip(trial, metrics, strict=True):
            a, b = (score(scored, metric) for scored in both)
            row[:] = [(e.value, *e.ci()) for e in (a, a - b)]
    values, low, high = np.moveaxis(found, -1, 0)
    needed = 2 * np.nanquantile(np.abs(values - truths), 0.95, axis=0)
    columns = [((low <= truths) & (truths <= high)).mean(axis=0) * 100]
    columns += [np.median(high - low, axis=0) / needed, np.isinf(high - low).mean(axis=0) * 100]
    kinds = ("covers", "width", "none")
    header = [f"{kind}{suffix}" for kind in kinds for suffix in ("", ", paired")]
    return pd.DataFrame(np.hstack(columns), list(map(str, metrics)), header)


def choices(world, name, trials=TRIALS // 2, n=1000):
    """What was chosen: a threshold, a whole curve over thresholds, and the largest of four gaps."""
    draw, metric = WORLDS[world][0], as_metric(name)
    rng, at = np.random.default_rng(zlib.crc32(world.encode())), np.arange(1, 20) / 20
    everyone = draw(rng, POPULATION)[1]
    fine, found = np.arange(1001) / 1000, []
    curve, truths = (metric.sign * merits(metric, everyone, x) for x in (at, fine))
    for _ in range(trials):
        scored = draw(rng, n)[1]
        best, chosen = scoring.best_threshold(metric, scored, candidates(metric, scored))
        truth = np.interp(best, fine, truths)
        plain = value(as_metric(metric, best), scored)
        _, _, low, high = curves.along([metric], [scored], at)[0].T
        # The four parts are alike, so the true gap is 0.
        quarters = np.split(np.arange(n), [n // 10, n // 4, n // 2])
        parts = within_parts(metric, scored, [(rows, None) for rows in quarters])
        found.append(
            {
                "bias, plain": metric.sign * (plain - truth),
                "bias, cross-fitted": metric.sign * (chosen.value - truth),
                "covers": chosen.ci()[0] <= truth <= chosen.ci()[1],
                "band covers": ((low <= curve) & (curve <= high)).all(),
                "gap covers": largest_gap([{str(i): e for i, e in enumerate(parts) if e.df}]).ci()[
                    0
                ]
                <= 0,
            }
        )
    table = pd.DataFrame(found)
    return {**table.mean(), "error of the bias": table["bias, cross-fitted"].sem()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for world in sys.argv[1:] or [*WORLDS, "choices"]:
        if world == "choices":
            worlds = ("two classes", "two classes, groups", "two classes, dates", "Telco")
            cells = product(worlds, ("f1", "cost(false_negative=5, false_positive=1)"))
            table = pd.DataFrame({cell: choices(*cell) for cell in cells}).T.round(4)
        else:
            table = study(world).round(2)
        print(f"\n### {world}\n\n{table.to_string()}", flush=True)
