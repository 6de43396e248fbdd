"""Differences between two learners under cross-validation, on synthetic rows.

The truth of a cell is the mean of its trials: a cross-validated score is unbiased for the method
trained anew. The learners are small enough to fit millions of times.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import signal, stats
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from fineness_lab.estimates import Units
from fineness_lab.metrics.auc import placements
from fineness_lab.metrics.builtin import score
from fineness_lab.metrics.scored import Scored

METRICS = ("accuracy", "auc", "brier")


@dataclass(frozen=True)
class World:
    """Synthetic rows: a noisy threshold on a linear part and an interaction."""

    weights: tuple
    interaction: float
    threshold: float
    group_size: int
    persistence: float

    def draw(self, rng, n, by):
        x, noise = rng.normal(size=(n, len(self.weights))), rng.normal(size=n)
        groups = times = None
        if by == "group":
            groups = rng.integers(0, n // self.group_size, n)
            x = 0.7 * x + 0.7 * rng.normal(size=(n, x.shape[1]))[groups]
            noise = 0.7 * noise + 0.7 * rng.normal(size=n)[groups]
        if by == "time":
            times, rho = np.arange(n), self.persistence
            x, noise = (signal.lfilter([(1 - rho**2) ** 0.5], [1, -rho], v, 0) for v in (x, noise))
        latent = x @ self.weights + self.interaction * x[:, 0] * x[:, 1] + noise
        return x, (latent > self.threshold).astype(int), groups, times


# The method's constants were chosen on two worlds, and it is reported on a third.
CHOSEN_ON = (
    World((1.0, 0.6, 0.4, 0.0), 0.0, 0.0, 4, 0.3),
    World((0.8, -0.8, 0.5, 0.3, 0.0, 0.0), 0.5, 0.5, 5, 0.5),
)
REPORTED_ON = World((0.9, 0.7, -0.6, 0.2, 0.0), -0.4, -0.4, 5, 0.6)


def ridge(columns):
    def predict(x, y, test):
        x, test = x[:, columns], test[:, columns]
        centre = x.mean(axis=0)
        x = x - centre
        return y.mean() + (test - centre) @ np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y)

    return predict


def tree(kind):
    def predict(x, y, test):
        with config_context(assume_finite=True, skip_parameter_validation=True):
            model = kind(min_samples_leaf=3, max_features=2, random_state=0)
            model.fit(x.astype("f4"), y, check_input=False)
        return model.tree_.predict(test.astype("f4")).ravel()

    return predict


LEARNERS = {
    "stable": (ridge(slice(None)), ridge(slice(1, None))),
    "unstable": (ridge(slice(None)), tree(DecisionTreeRegressor)),
    "nearly identical": (ridge(slice(None)), ridge(slice(None, -1))),
    # One tree with random cuts now and then stops growing, which ten fits may never show.
    "erratic": (ridge(slice(None)), tree(ExtraTreeRegressor)),
}


def fold_score(metric, y, p):
    if metric == "auc":
        return placements(y == 1, p)[0] if 0 < y.sum() < len(y) else np.nan
    return np.mean((p > 0.5) == y) if metric == "accuracy" else np.mean((p - y) ** 2)


def corrected_t(differences, test_over_train):
    """Nadeau and Bengio's interval, as (value, low, high)."""
    differences = differences[~np.isnan(differences)]
    count, mean = len(differences), differences.mean()
    reach = stats.t.ppf(0.975, count - 1) * differences.std(ddof=1)
    reach *= (1 / count + test_over_train) ** 0.5
    return mean, mean - reach, mean + reach


def folds_of(rng, cv, y, groups, times):
    """Each row's fold in each repeat. In time, a first block has fold -1 and is never tested."""
    k, repeats = map(int, cv.split("x"))
    if times is not None:
        return (times * (k + 1) // len(y) - 1)[None]
    _, first, unit = np.unique(np.arange(len(y)) if groups is None else groups, True, True)
    folds = []
    for repeat in range(repeats):
        deck = np.lexsort([rng.random(len(first)), y[first]])
        folds.append(repeat * k + np.argsort(deck)[unit] % k)
    return np.array(folds)


def cross_validated(rng, world, cv, by, n, learners):
    """Both learners' predictions, and the mean size of a test set over that of its training set."""
    x, y, groups, times = world.draw(rng, n, by)
    folds, ratios = folds_of(rng, cv, y, groups, times), []
    predicted = np.zeros((2, *folds.shape, 2))
    for repeat, row in enumerate(folds):
        for fold in np.unique(row[row >= 0]):
            test, train = row == fold, row != fold if times is None else row < fold
            ratios.append(test.sum() / train.sum())
            for side, learn in enumerate(LEARNERS[learners]):
                p = np.clip(learn(x[train], y[train], x[test]), 0.01, 0.99)
                predicted[side, repeat, test] = np.column_stack([1 - p, p])
    units = Units(n, "trial", groups=groups, times=times, folds=folds)
    tested = np.flatnonzero(folds[0] >= 0)
    units = units.take(tested)
    return *(Scored(y[tested], p[:, tested], units, units.folds) for p in predicted), np.mean(
        ratios
    )


def fold_scores(metric, scored):
    return [
        fold_score(metric, scored.y[row == fold], p[row == fold, 1])
        for row, p in zip(scored.folds, scored.predicted, strict=True)
        for fold in np.unique(row)
    ]


def study(design, trials, seed, world=REPORTED_ON):
    """{metric: {method: a (value, low, high) for each trial}}"""
    rng = np.random.default_rng(seed)
    table = {metric: {"ours": [], "corrected t": []} for metric in METRICS}
    for _ in range(trials):
        a, b, ratio = cross_validated(rng, world, *design)
        for metric, methods in table.items():
            ours = score(a, metric) - score(b, metric)
            methods["ours"].append((ours.value, *ours.ci()))
            differences = np.subtract(fold_scores(metric, a), fold_scores(metric, b))
            methods["corrected t"].append(corrected_t(differences, ratio))
    return table


DESIGNS = [
    *product(["5x2"], ["row"], (1000, 5000), ["erratic"]),
    *product(["5x2"], ["row", "group"], (100, 1000), ["stable"]),
    *product(["5x2"], ["row"], [1000], ("unstable", "nearly identical")),
    *product(["5x1"], ("row", "group", "time"), [1000], ["stable"]),
]
