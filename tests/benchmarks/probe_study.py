"""The probe on synthetic tables: `python tests/benchmarks/probe_study.py [FIRST_SEED [EACH]]`.

A leak's true inflation is measured without the probe: a default LightGBM or a random forest is
scored on random folds, and again on the true groups or on later rows. Columns have neutral names.
"""

import sys
import time
import zlib
from dataclasses import dataclass, field

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import GroupKFold, KFold, cross_val_score

from fineness_lab.trust.structure import planted, probe


@dataclass
class Table:
    x: np.ndarray
    y: np.ndarray
    classes: int
    categorical: list = field(default_factory=list)
    dates: list = field(default_factory=list)
    groups: np.ndarray | None = None  # the truth, as is `time`
    time: np.ndarray | None = None

    def arguments(self):
        names = [f"x{j}" for j in range(self.x.shape[1])]
        return self.x, names, self.categorical, self.dates, self.y, self.classes

    def take(self, rows):
        self.x, self.y = self.x[rows], self.y[rows]
        self.groups = None if self.groups is None else self.groups[rows]
        self.time = None if self.time is None else self.time[rows]
        return self

    def add(self, column, kind=None):
        if kind is not None:
            kind.append(self.x.shape[1])
        self.x = np.column_stack([self.x, column])
        return self


def between(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


def size(rng):
    return between(rng, 200, 5000) if rng.random() < 0.9 else between(rng, 5000, 30000)


def standard(v):
    return (v - v.mean()) / (v.std() or 1)


def signal(rng, x):
    """A linear or a curved function of up to five columns, with unit variance."""
    used = x[:, rng.permutation(x.shape[1])[:5]]
    linear = standard(used @ rng.normal(size=used.shape[1]))
    curved = np.sin(2 * used[:, 0]) + 0.7 * used[:, 0] * used[:, -1]
    return standard(linear + rng.integers(2) * curved)


def task(rng, x, score, **truth):
    classes = int(rng.choice([0, 0, 2, 2, 4]))
    if classes:
        shares = [rng.uniform(0.5, 0.75)] if classes == 2 else [0.25, 0.5, 0.75]
        score = np.searchsorted(np.quantile(score, shares), score)
    return Table(x, score, classes, **truth)


def grouped(rng):
    """Groups of 2 to 300 rows, in file order, that shift the target and some or all features."""
    n, p = size(rng), between(rng, 4, 30)
    k = n // between(rng, 2, min(300, n // 10))
    groups = np.arange(n) * k // n
    if rng.random() < 0.5:
        groups = np.sort(rng.choice(k, n, p=rng.dirichlet(np.full(k, 3))))
    x = rng.normal(size=(n, p))
    marked = p if rng.random() < 0.5 else between(rng, 3, p)
    x[:, :marked] *= rng.choice([0.05, 0.15, 0.3, 0.5, 0.8])
    x[:, :marked] += rng.normal(size=(k, marked))[groups]
    effect = rng.uniform(0.4, 2) * rng.normal(size=k)[groups]
    score = (
        rng.uniform(0, 1.2) * signal(rng, x) + effect + rng.uniform(0.1, 0.7) * rng.normal(size=n)
    )
    return task(rng, x, score, groups=groups)


def shuffled(rng, table):
    return table.take(rng.permutation(len(table.y)))


def id_column(rng):
    table = grouped(rng)
    ids = rng.permutation(table.groups.max() + 1)[table.groups]
    table.add(ids, table.categorical if rng.random() < 0.5 else None)
    return shuffled(rng, table) if rng.random() < 0.7 else table


def noisy_duplicates(rng):
    n, p = size(rng), between(rng, 4, 30)
    x = rng.normal(size=(n, p))
    table = task(
        rng, x, signal(rng, x) + rng.uniform(0.5, 2) * rng.normal(size=n), groups=np.arange(n)
    )
    copies = 1 + (rng.random(n) < rng.uniform(0.3, 1)) * rng.integers(1, 4)
    table.take(np.arange(n).repeat(copies)[:n])
    table.x = table.x + rng.choice([0, 0.01, 0.05, 0.2]) * rng.normal(size=(n, p))
    return shuffled(rng, table)


def drift(rng):
    """A level that wanders or climbs, or a relation that turns; some features may wander too."""
    n, p = size(rng), between(rng, 3, 20)
    t, x = np.linspace(0, 1, n), rng.normal(size=(n, p))
    for j in range(rng.integers(p // 2 + 2)):
        x[:, j] = 0.3 * x[:, j] + standard(rng.normal(size=n).cumsum())
    turn = t * rng.uniform(1, 3)
    score = [
        signal(rng, x) + rng.uniform(0.5, 2) * standard(rng.normal(size=n).cumsum()),
        signal(rng, x) + rng.uniform(0.5, 2) * standard(t),
        np.cos(turn) * signal(rng, x) + np.sin(turn) * signal(rng, x),
    ][rng.integers(3)]
    return task(rng, x, score + rng.uniform(0.2, 0.8) * rng.normal(size=n), time=t)


def dated_drift(rng):
    table = drift(rng)
    table.add(19000 + np.floor(table.time * between(rng, 30, 2000)), table.dates)
    return shuffled(rng, table) if rng.random() < 0.5 else table


def plain(rng):
    n, p = size(rng), between(rng, 3, 60)
    x = rng.normal(size=(n, p))
    if rng.random() < 0.5:
        rank = rng.integers(1, 6)
        x = x * rng.uniform(0.1, 1) + rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p)) / 2
    table = task(rng, x, signal(rng, x) + rng.uniform(0.1, 1.5) * rng.normal(size=n))
    table.x[rng.random(x.shape) < rng.choice([0, 0, 0.1])] = np.nan
    return table


def strong_category(rng):
    n, k = size(rng), between(rng, 3, 40)
    x, category = rng.normal(size=(n, between(rng, 2, 15))), rng.integers(k, size=n)
    score = signal(rng, x) + rng.uniform(1, 3) * rng.normal(size=k)[category]
    table = task(rng, x, score + 0.5 * rng.normal(size=n))
    if rng.random() < 0.3:
        return table.add(np.eye(k)[category])
    return table.add(category, table.categorical)


def sorted_by_target(rng):
    table = (plain if rng.random() < 0.7 else strong_category)(rng)
    return table.take(np.argsort(table.y * rng.choice([-1, 1]), kind="stable"))


def sorted_by_feature(rng):
    table = (plain, smooth, discrete)[rng.integers(3)](rng)
    return table.take(np.argsort(table.x[:, 0], kind="stable"))


def smooth(rng):
    """One to four dimensions: filled, or bent into a few more."""
    n, d, seed = size(rng), rng.integers(1, 5), rng.integers(2**31)
    x = rng.uniform(-1, 1, (n, d))
    score = standard(np.sin(rng.uniform(2, 8) * x + rng.normal(size=d)).prod(axis=1))
    shape = rng.integers(6)
    if shape == 0:
        return Table(*datasets.make_moons(n, noise=rng.uniform(0.02, 0.3), random_state=seed), 2)
    if shape == 1:
        x, score = datasets.make_swiss_roll(n, noise=0.2, random_state=seed)
        score = np.sin(score)
    if shape == 2:
        x = np.tanh(x @ rng.normal(size=(d, 8))) + 0.02 * rng.normal(size=(n, 8))
    return task(rng, x, score + rng.uniform(0.02, 0.4) * rng.normal(size=n))


def class_clusters(rng):
    n, p, k, seed = size(rng), between(rng, 6, 20), between(rng, 2, 20), rng.integers(2**31)
    if rng.random() < 0.5:
        return Table(*datasets.make_blobs(n, p - 4, centers=k, random_state=seed), k)
    k = min(k, 5)
    x, y = datasets.make_classification(
        n, p, n_informative=4, n_classes=k, class_sep=rng.uniform(0.8, 3), random_state=seed
    )
    return Table(x, y, k)


def discrete(rng):
    n, p = size(rng), between(rng, 2, 10)
    x = rng.normal(size=(n, p)) + rng.choice([0, 0, 1]) * rng.normal(size=(n, 1))
    x = np.round(x * rng.choice([0.5, 1, 2, 10], p))
    return task(rng, x, signal(rng, x / x.std(axis=0)) + rng.uniform(0, 0.8) * rng.normal(size=n))


def idle_dates_and_ids(rng):
    table = plain(rng)
    n = len(table.y)
    table.add(19000 + np.sort(rng.integers(between(rng, 10, 2000), size=n)), table.dates)
    return table.add(rng.integers(between(rng, 10, n), size=n), table.categorical).add(np.arange(n))


def random_slopes(rng):
    """Skewed features, of which a few are a group's own constants; each group has its slope."""
    n = size(rng)
    k = n // between(rng, 3, min(200, n // 10))
    groups = rng.integers(k, size=n)
    own = np.round(rng.lognormal(3, 0.5, (k, rng.integers(1, 5))), rng.integers(3))[groups]
    x = rng.gamma(2, size=(n, between(rng, 2, 20)))
    score = rng.normal(0.5, 1, k)[groups] * x[:, 0] + x[:, 1] + rng.standard_t(5, n)
    return task(rng, np.column_stack([x, own]), score, groups=groups)


def one_label_a_group(rng):
    """Each group has one target, and its rows are noisy views of it. No id, and shuffled."""
    n, p = size(rng), between(rng, 5, 100)
    k = n // between(rng, 2, min(200, n // 12))
    centres, groups = rng.uniform(-2, 2, (k, p)), rng.integers(k, size=n)
    score = signal(rng, centres) + rng.uniform(0.5, 3) * rng.normal(size=k)
    x = centres[groups] + rng.uniform(0.05, 0.7) * rng.laplace(size=(n, p))
    return task(rng, x, score[groups], groups=groups)


def daily_panel(rng):
    """Shops by day, with seasons and a slow common level that the date alone reveals."""
    shops = between(rng, 1, 12)
    days = max(size(rng) // shops, 40)
    shop, day = np.divmod(np.arange(shops * days), days)
    level = np.convolve(rng.normal(size=days + days // 8), np.ones(days // 8 + 1), "valid")
    x = np.column_stack([rng.normal(size=(len(day), 4)), day % 7, shop])
    score = x[:, 0] + (day % 7 > 4) + rng.normal(size=shops)[shop] + 1.5 * standard(level)[day]
    table = task(rng, x, score + 0.5 * rng.normal(size=len(day)), time=day / days)
    return table.add(18000 + day, table.dates)


def textbook(rng):
    n, seed = size(rng), rng.integers(2**31)
    return [
        lambda: Table(*datasets.make_friedman1(n, noise=1, random_state=seed), 0),
        lambda: Table(*datasets.make_friedman3(n, noise=0.1, random_state=seed), 0),
        lambda: Table(*datasets.make_regression(n, 30, effective_rank=4, random_state=seed), 0),
        lambda: Table(*datasets.make_circles(n, noise=0.08, factor=0.5, random_state=seed), 2),
        lambda: Table(*datasets.make_classification(n, weights=[0.9], random_state=seed), 2),
        lambda: Table(*datasets.make_gaussian_quantiles(n_samples=n, random_state=seed), 3),
    ][rng.integers(6)]()


def shop_records(rng):
    """Counts, skewed amounts and uneven categories, one of which also moves the amounts."""
    n, k = size(rng), between(rng, 3, 25)
    region, plan = rng.choice(k, n, p=rng.dirichlet(np.ones(k))), rng.integers(3, size=n)
    visits = rng.poisson(2 + plan)
    spent = np.round(visits * rng.lognormal(2 + plan / 2, 0.5), 1)
    x = np.column_stack([region, plan, visits, spent, rng.integers(18, 80, n)]).astype(float)
    score = rng.normal(size=k)[region] + np.log1p(spent) + np.sin(x[:, 4] / 9) + rng.normal(size=n)
    table = task(rng, x, np.exp(score / 2), categorical=[0, 1])
    return table.take(np.lexsort((plan, region))) if rng.random() < 0.4 else table


def designed_grid(rng):
    d, repeats = rng.integers(2, 5), rng.integers(1, 6)
    x = np.indices([max(round((size(rng) / repeats) ** (1 / d)), 3)] * d).reshape(d, -1).T
    x = x.repeat(repeats, axis=0).astype(float)
    return task(rng, x, signal(rng, standard(x)) + 0.2 * rng.normal(size=len(x)))


# The kinds marked * were written after the probe's constants were fixed, on seeds below 2000.
LEAKY = {
    "a column marks the groups": id_column,
    "groups lie together": grouped,
    "shuffled, no id column": lambda rng: shuffled(rng, grouped(rng)),
    "noisy duplicates, shuffled": noisy_duplicates,
    "drift, with dates": dated_drift,
    "drift, without dates": drift,
    "group constants and slopes, shuffled, no id": random_slopes,
    "one target a group, shuffled, no id *": one_label_a_group,
    "daily panel *": daily_panel,
}
CLEAN = {
    "plain or correlated": plain,
    "strong category": strong_category,
    "sorted by the target": sorted_by_target,
    "sorted by a feature": sorted_by_feature,
    "smooth, few dimensions": smooth,
    "clusters that are classes": class_clusters,
    "discrete, with repeats": discrete,
    "idle dates and ids": idle_dates_and_ids,
    "textbook generators *": textbook,
    "counts and categories *": shop_records,
    "designed grid *": designed_grid,
}


def make(kind, seed):
    return (LEAKY | CLEAN)[kind](np.random.default_rng([zlib.crc32(kind.encode()), seed]))


def inflation(table, seed):
    """Accuracy or R2 on random folds, less that on the true groups or on the latest quarter."""
    if seed % 2:
        model = (LGBMClassifier if table.classes else LGBMRegressor)(n_jobs=1, verbose=-1)
    else:
        forest = RandomForestClassifier if table.classes else RandomForestRegressor
        model = forest(30, max_features="sqrt", random_state=0)
    if table.groups is None:
        honest = [(np.flatnonzero(table.time < 0.75), np.flatnonzero(table.time >= 0.75))]
    else:
        honest = GroupKFold(4).split(table.x, groups=table.groups)
    random, held_out = (
        cross_val_score(model, table.x, table.y, cv=cv).mean()
        for cv in (KFold(4, shuffle=True, random_state=0), honest)
    )
    return random - held_out


def main(first=2000, each=40):
    seconds, planted_found = [], []

    def found(table):
        start = time.process_time()
        findings = probe(*table.arguments()).findings
        seconds.append(time.process_time() - start)
        planted_found.append(bool(probe(*planted(*table.arguments())).findings))
        return bool(findings)

    seeds = range(first, first + each)
    for title, kinds in ("Leaks of 0.05 or more", LEAKY), ("Clean tables", CLEAN):
        print(f"\n| {title} | Tables | With a finding |\n|---|---|---|")
        every = []
        for kind in kinds:
            tables = ((make(kind, seed), seed) for seed in seeds)
            hits = [found(t) for t, seed in tables if kinds is CLEAN or inflation(t, seed) >= 0.05]
            every += hits
            print(f"| {kind} | {len(hits)} | {sum(hits)} ({np.mean(hits):.0%}) |", flush=True)
        print(f"| all | {len(every)} | {sum(every)} ({np.mean(every):.1%}) |")
    print(f"\nPlanted leaks found: {sum(planted_found)} of {len(planted_found)}")
    print(f"CPU seconds a table: median {np.median(seconds):.2f}, most {max(seconds):.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
