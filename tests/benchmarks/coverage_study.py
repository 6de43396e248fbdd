"""The coverage study: `python tests/benchmarks/coverage_study.py [PART ...]` prints tables.

A cell falls short when the 95% interval of its own coverage lies wholly below 93%.
"""

import sys
import warnings
import zlib
from typing import NamedTuple

import coverage_cv
import coverage_draws
import coverage_holdout
import coverage_real
import coverage_simulations
import coverage_trades
import numpy as np
from scipy.stats import binomtest

TRIALS, FITTED_TRIALS = 1000, 500
TARGET = 0.93
HEADER = ["Covers", "Width", "Power"]


class Summary(NamedTuple):
    """A trial with no interval covers, and has no power and no width.

    `width` is the mean width over that of the narrowest fixed interval that covers 95%. `power` is
    how often a point three true standard errors away is left out: 85% at best under the normal law.
    `false_pass` is how often a limit on the truth is passed, on the worse side.
    """

    coverage: float
    width: float
    power: float
    false_pass: float
    unbounded: float
    trials: int

    def cells(self, judged=True):
        covers = percent(self.coverage)
        if judged and falls_short(self.coverage, self.trials):
            covers = f"**{covers} short**"
        if self.unbounded >= 0.005:
            covers += f" ({self.unbounded:.0%} no interval)"
        return [
            covers,
            "" if np.isnan(self.width) else f"{self.width:.2f}",
            f"{self.power:.0%}"[:-1],
        ]


def summary(rows, truth=None):
    """`rows` holds (value, low, high). The truth is by default the mean of the values."""
    value, low, high = np.transpose(rows)
    truth = np.nanmean(value) if truth is None else np.asarray(truth)
    error, low, high = value - truth, low - truth, high - truth
    bounded, away = np.isfinite(high - low), 3 * np.nanstd(error)
    needed = 2 * np.nanquantile(np.abs(error), 0.95)
    return Summary(
        np.mean(~(low > 0) & ~(high < 0)),
        np.mean((high - low)[bounded]) / needed if bounded.any() and needed else np.nan,
        np.mean([bounded & (low > -away), bounded & (high < away)]),
        max(np.mean(bounded & (low > 0)), np.mean(bounded & (high < 0))),
        1 - bounded.mean(),
        len(value),
    )


def rng_for(name):
    return np.random.default_rng(zlib.crc32(str(name).encode()))


def falls_short(rate, trials):
    return binomtest(round(rate * trials), trials).proportion_ci().high < TARGET


def percent(rate):
    return f"{100 * rate:.1f}"


def measure(name, trial, trials=TRIALS):
    """`trial(rng)` gives an estimate and its truth."""
    rng, rows, truths = rng_for(name), [], []
    for _ in range(trials):
        estimate, truth, *_ = trial(rng)
        rows.append((estimate.value, *estimate.ci()))
        truths.append(truth)
    return summary(rows, truths)


def bootstrap_coverage(name, trial, trials=TRIALS):
    """That of the percentile interval over rows, for contrast. `trial` also gives their values."""
    rng, held = rng_for(name), []
    for _ in range(trials):
        _, truth, rows = trial(rng)
        means = rows[rng.integers(0, len(rows), (100, len(rows)))].mean(axis=1)
        low, high = np.quantile(means, [0.025, 0.975], method="weibull")
        held.append(low <= truth <= high)
    return np.mean(held)


def rates(name, trial, trials=TRIALS):
    """How often each of the things that `trial(rng)` reports is true."""
    rng = rng_for(name)
    return [percent(x) for x in np.atleast_1d(np.mean([trial(rng) for _ in range(trials)], axis=0))]


def show(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def with_differences(title, cells):
    """Each cell is followed by its paired difference, and the two share a line."""
    cells = iter(cells)
    rows = (
        [one[0], *(x for cell in (one, pair) for x in measure(*cell).cells("*" not in one[0]))]
        for one, pair in zip(cells, cells, strict=True)
    )
    show(title, ["Cell", *HEADER, "Difference: covers", *HEADER[1:]], rows)


def with_false_passes(title, cells):
    found = ((name, measure(name, trial)) for name, trial in cells)
    rows = ([name, *x.cells("*" not in name), percent(x.false_pass)] for name, x in found)
    show(title, ["Cell", *HEADER, "False PASS"], rows)


def simulations():
    study = coverage_simulations
    with_false_passes("What simulations produce", study.CELLS.items())
    rows = ([f"{n:,}", *rates(n, lambda rng, n=n: study.band_holds(rng, n))] for n in (500, 5000))
    show("A curve of 13 strikes", ["Draws", "The band holds", "All the points' own hold"], rows)
    rows = (
        [
            name,
            *rates(name, lambda rng, name=name: study.false_passes(rng, name), FITTED_TRIALS),
            *rates(name, lambda rng, name=name: study.stops_wrongly(rng, name), FITTED_TRIALS),
        ]
        for name in study.STREAMS
    )
    show("False PASS with many looks", ["Draws", "Anytime", "Fixed interval", "run_until"], rows)


def trades():
    with_false_passes("Profit per trade", coverage_trades.cells())
    rows = ([name, *rates(name, trial, 20 * TRIALS)] for name, trial in coverage_trades.gates())
    show("The profit gate", ["Bets", "The gate passes", "A clustered t passes"], rows)


def bootstrap():
    cells = dict([*coverage_draws.cells(), *coverage_trades.cells()])
    names = ("100 groups of 5", "AR(0.9), n=1,000", "each market on 10 dates")
    rows = ([name, percent(bootstrap_coverage(name, cells[name]))] for name in names)
    show("The bootstrap over rows, for contrast", ["Cell", "Covers"], rows)


def selection():
    rows = (
        [name, *rates(name, trial, FITTED_TRIALS)] for name, trial in coverage_holdout.slice_cells()
    )
    show("The worst slice", ["Cell", "Covers", "Its own interval"], rows)
    rows = (
        [name, *rates(name, trial, FITTED_TRIALS)] for name, trial in coverage_holdout.swap_cells()
    )
    show("Swaps whose truth is just past the limit", ["Check", "Passes"], rows)


def cross_validation():
    rows = []
    for design in coverage_cv.DESIGNS:
        table = coverage_cv.study(design, FITTED_TRIALS, zlib.crc32(str(design).encode()))
        ours, theirs = (
            [summary(x[method]) for x in table.values()] for method in ("ours", "corrected t")
        )
        means = [f"{np.mean([x.width for x in side]):.2f}" for side in (ours, theirs)]
        covers, least = [x.cells()[0] for x in ours], percent(min(x.coverage for x in theirs))
        power = f"{100 * np.mean([x.power for x in ours]):.0f}"
        rows.append([", ".join(map(str, design)), *covers, means[0], power, least, means[1]])
    header = ["Design", "Accuracy", "AUC", "Brier", *HEADER[1:], "Corrected t: covers", "Width"]
    show("Differences between learners", header, rows)


def real_classification(repeats):
    def row(name, n):
        table = coverage_real.study(name, n, True, repeats, FITTED_TRIALS)
        found = {key: summary(rows) for key, rows in table.items()}
        worst, mean = min(found, key=lambda key: found[key].coverage), np.mean([*found.values()], 0)
        least = f"{found[worst].cells()[0]} ({', '.join(worst)})"
        return [f"{name}, {n:,}", least, percent(mean[0]), f"{mean[1]:.2f}", f"{100 * mean[2]:.0f}"]

    rows = (row(*cell) for cell in coverage_real.SAMPLES)
    header = ["Table, rows", "Lowest coverage", "Mean coverage", *HEADER[1:]]
    show(f"Real classification tables, 5x{repeats}", header, rows)


def real_regression():
    def rows(name, n):
        table = coverage_real.study(name, n, False, 2, FITTED_TRIALS)
        for metric in coverage_real.REGRESSION:
            pair = (summary(table[metric, key]).cells() for key in ("linear", "linear - lightgbm"))
            yield [f"{name}, {n:,}, {metric}", *next(pair), *next(pair)]

    cells = [("hour", 300), ("seoul", 300), ("ames", 300), ("ames", 600), ("ames", 1000)]
    cells += [("parkinsons", 300), ("seoul", 1000)]
    header = ["Table, rows, metric", *HEADER, "Less LightGBM's: covers", *HEADER[1:]]
    show("Real regression tables, 5x2", header, (row for cell in cells for row in rows(*cell)))


PARTS = {
    "real": lambda: real_classification(2),
    "real-5x1": lambda: real_classification(1),
    "regression": real_regression,
    "simulations": simulations,
    "draws": lambda: with_differences("Means of draws", coverage_draws.cells()),
    "holdout": lambda: with_differences("Metrics on a holdout", coverage_holdout.cells()),
    "cv": cross_validation,
    "selection": selection,
    "trades": trades,
    "bootstrap": bootstrap,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
