"""Differences between two learners under cross-validation, through the lab's splits and scoring.

The truth of a cell is the mean of its trials: a cross-validated score is unbiased for the method
trained anew. The learners are small enough to fit millions of times.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import signal, stats
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from fineness_lab.experiments.comparison.problem import Problem, Target
from fineness_lab.experiments.comparison.splits import make_splits, parse_cv
from fineness_lab.metrics.auc import placements
from fineness_lab.metrics.builtin import score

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


def t_intervals(differences, test_over_train):
    """The plain t over folds, and Nadeau and Bengio's corrected t."""
    differences = differences[~np.isnan(differences)]
    count, mean = len(differences), differences.mean()
    reach = stats.t.ppf(0.975, count - 1) * differences.std(ddof=1)
    widths = (reach * (1 / count + extra) ** 0.5 for extra in (0, test_over_train))
    return [(mean - width, mean + width) for width in widths]


def row_bootstrap(rng, value, influence):
    """Rows resampled, with the statistic taken to first order."""
    draws = value + influence[rng.integers(0, len(influence), (100, len(influence)))].sum(axis=1)
    return value - 1.96 * draws.std(), value + 1.96 * draws.std()


def trial(rng, world, cv, by, n, learners):
    """{metric: (value, {method: interval})}"""
    x, y, groups, times = world.draw(rng, n, by)
    target = Target(y, [0, 1])
    splits = make_splits(Problem(target, None, groups, times, 0), cv, int(rng.integers(2**31)))
    tests = {split.id: split.test for split in splits}
    testbed = Testbed(target, tests, "trial", cv, parse_cv(cv)[0], groups, times)
    sides = [
        {s.id: np.clip(learn(x[s.train], y[s.train], x[s.test]), 0.01, 0.99) for s in splits}
        for learn in LEARNERS[learners]
    ]
    a, b = (testbed.scored({k: np.column_stack([1 - p, p]) for k, p in s.items()}) for s in sides)
    ratio = np.mean([len(split.test) / len(split.train) for split in splits])
    results = {}
    for metric in METRICS:
        ours = score(a, metric) - score(b, metric)
        folds = [[fold_score(metric, y[tests[k]], p) for k, p in s.items()] for s in sides]
        plain, corrected = t_intervals(np.subtract(*folds), ratio)
        rows = ours._terms[0].scale * ours._terms[0].values.mean(axis=0)
        intervals = {"ours": ours.ci(), "bootstrap": row_bootstrap(rng, ours.value, rows)}
        results[metric] = ours.value, intervals | {"fold t": plain, "corrected t": corrected}
    return results


def designs(sizes=(100, 1000, 5000)):
    usual = [name for name in LEARNERS if name != "erratic"]
    schemes = product(("5x1", "5x2", "10x1"), ("row", "group", "time"), sizes, usual)
    # Forward splits have one order, so they have no repeats.
    return [design for design in schemes if design[:2] != ("5x2", "time")]


def study(design, trials, seed, world=REPORTED_ON):
    """{metric: {method: (coverage, mean width)}}"""
    rng = np.random.default_rng(seed)
    runs = [trial(rng, world, *design) for _ in range(trials)]
    table = {}
    for metric in METRICS:
        truth = np.nanmean([run[metric][0] for run in runs])
        table[metric] = {}
        for method in runs[0][metric][1]:
            low, high = np.array([run[metric][1][method] for run in runs]).T
            table[metric][method] = (
                np.mean((low <= truth) & (truth <= high)),
                np.nanmean(high - low),
            )
    return table
