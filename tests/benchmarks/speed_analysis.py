"""Intervals and a swap for supplied predictions, against resampling through scikit-learn."""

import tempfile
from functools import partial

import numpy as np
from harness import Row, timed
from sklearn import metrics as sk
from speed_comparison import synthetic

import fineness_lab as fl


def predictions(n):
    table = synthetic(n, 6)
    noise = np.random.default_rng(1).normal(0, 0.3, (2, n))
    old, new = 1 / (1 + np.exp(1 - 2 * table.y.to_numpy() - table.x0.to_numpy() - noise))
    return table.y.to_numpy(), {"old": old, "new": new}, table.drop(columns="y")


def intervals_and_swap(y, given, features):
    c = fl.compare_predictions(y, given, features, out=tempfile.mkdtemp(dir="."))
    return c.summary(), c.swap("old", "new")


def resampled(y, given, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        weights = rng.poisson(size=len(y))
        for p in given.values():
            sk.accuracy_score(y, p > 0.5, sample_weight=weights)
            for metric in (sk.roc_auc_score, sk.log_loss, sk.brier_score_loss):
                metric(y, p, sample_weight=weights)


def rows():
    small, large = predictions(100_000), predictions(1_000_000)
    ours = timed(partial(intervals_and_swap, *small), 7)
    peer = timed(partial(resampled, *small[:2], 500), 1)
    job = "All intervals and a swap, with slices, recorded"
    yield Row(f"{job}, 100,000 rows", ours, "500 resamples", peer, ("faster", 100))
    more = timed(partial(intervals_and_swap, *large), 7)
    yield Row("The same, 1,000,000 rows", more, "100,000 rows", ours, ("ratio", 12))
