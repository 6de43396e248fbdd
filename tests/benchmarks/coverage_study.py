"""The coverage study: `python tests/benchmarks/coverage_study.py [PART ...]` prints tables.

A cell falls short when the 95% interval of its own coverage lies wholly below 93%.
"""

import sys
import tempfile
import warnings
import zlib
from functools import partial

import coverage_cv
import coverage_draws
import coverage_holdout
import coverage_trades
import numpy as np
from scipy.stats import binomtest

import fineness_lab as fl
from fineness_lab.engine.workers import run_tasks

TRIALS, FITTED_TRIALS, RESAMPLES = 2000, 500, 100
# The bootstrap is shown for contrast only, and is by far the dearest part.
BOOTSTRAP_TRIALS = 500
TARGET = 0.93


def rng_for(name):
    return np.random.default_rng(zlib.crc32(str(name).encode()))


def falls_short(rate, trials):
    return binomtest(round(rate * trials), trials).proportion_ci().high < TARGET


def percent(rate, trials, judged=False):
    text = f"{100 * rate:.1f} ± {100 * (rate * (1 - rate) / trials) ** 0.5:.1f}"
    return f"**{text} short**" if judged and falls_short(rate, trials) else text


def bootstrap(rng, rows):
    """The percentile interval. `rows` is the units' values, or a function of resampled rows."""
    if callable(rows):
        draws = [rows(rng) for _ in range(RESAMPLES)]
    else:
        draws = rows[rng.integers(0, len(rows), (RESAMPLES, len(rows)))].mean(axis=1)
    return np.nanquantile(draws, [0.025, 0.975], method="weibull")


def interval_coverage(name, trial, trials=TRIALS, bootstrapped=BOOTSTRAP_TRIALS):
    """Our coverage, the bootstrap's, and the share of trials with no interval or a false PASS."""
    rng, other_rng = rng_for(name), rng_for(f"{name} bootstrap")
    ours, theirs, unbounded, passed = [], [], [], []
    for number in range(trials):
        estimate, truth, rows = trial(rng)
        low, high = estimate.ci()
        ours.append(low <= truth <= high)
        unbounded.append(np.isinf(high - low))
        passed.append(bool(fl.judge(estimate, at_least=truth + 1e-9)))
        if number < bootstrapped:
            low, high = bootstrap(other_rng, rows)
            theirs.append(low <= truth <= high)
    return np.mean(ours), np.mean(theirs or [np.nan]), np.mean(unbounded), np.mean(passed)


def interval_row(name, trial, gate=False):
    ours, theirs, unbounded, passed = interval_coverage(name, trial)
    note = f" (no interval in {unbounded:.1%})" if unbounded else ""
    cells = [percent(ours, TRIALS, "*" not in name) + note, percent(theirs, BOOTSTRAP_TRIALS)]
    return [*cells, percent(passed, TRIALS)] if gate else cells


def parallel(function, tasks):
    def quietly(_, task):
        with warnings.catch_warnings(action="ignore"):
            return function(*task)

    outcomes = sorted(run_tasks(quietly, tasks, progress="Cells"), key=lambda o: o.index)
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        raise RuntimeError(errors[0])
    return [outcome.value for outcome in outcomes]


def show(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def with_differences(title, cells):
    """Each cell is followed by its paired difference, and the two share a line."""
    cells = list(cells)
    rows = parallel(interval_row, cells)
    lines = ([cells[i][0], *rows[i], *rows[i + 1]] for i in range(0, len(cells), 2))
    show(title, ["Cell", "Ours", "Bootstrap", "Difference: ours", "Bootstrap"], lines)


def trades():
    cells = list(coverage_trades.cells())
    rows = parallel(partial(interval_row, gate=True), cells)
    lines = ([name.partition(", ")[2], *row] for (name, _), row in zip(cells, rows, strict=True))
    show("Profit per trade", ["Cell", "Ours", "Bootstrap", "Gate passes just past"], lines)


def selection():
    def worst_slice(name, trial):
        rng = rng_for(name)
        runs = [trial(rng) for _ in range(TRIALS)]
        rates = (np.mean([run[i][0] <= run[2] <= run[i][1] for run in runs]) for i in (0, 1))
        return [name, *(percent(rate, TRIALS, i == 0) for i, rate in enumerate(rates))]

    def false_pass(name, trial):
        rng = rng_for(name)
        return [name, percent(np.mean([trial(rng) for _ in range(TRIALS)]), TRIALS)]

    rows = parallel(worst_slice, list(coverage_holdout.slice_cells()))
    show("The worst slice", ["Cell", "Ours", "Its own interval"], rows)
    rows = parallel(false_pass, list(coverage_holdout.swap_cells()))
    show("Swaps whose truth is just past the limit", ["Check", "Passes"], rows)


def best_of_forty(seed):
    """Whether the best of 40 settings on a panel without signal passes: corrected, and not."""
    panel = fl.synthetic_panel(0, markets=600, dates=120, quotes=3, seed=seed)
    with tempfile.TemporaryDirectory() as out:
        tries = []
        for leaves in (4, 8, 16, 31):
            params = {"num_leaves": leaves, "n_estimators": 30}
            options = {"stride": 40, "model_params": params, "min_edge": 0, "directions": "yes"}
            b = fl.backtest(panel, **options, jobs=1, out=out)
            settings = [(edge / 25, side) for edge in range(5) for side in ("yes", "no")]
            tries += [b, *(b.reprice(min_edge=e, directions=d) for e, d in settings[1:])]
        best = max(tries, key=lambda b: b.gate().low)
        assert best.attempts().count == 40
        return bool(best.attempts().gate), bool(best.gate())


def attempts():
    rates = np.mean(parallel(best_of_forty, [(seed,) for seed in range(FITTED_TRIALS)]), axis=0)
    row = ["best of 40 backtests, no signal", *(percent(rate, FITTED_TRIALS) for rate in rates)]
    show("Attempts", ["Cell", "Passes, corrected", "Passes, uncorrected"], [row])


def cross_validation():
    designs = [*coverage_cv.designs(), *(("5x2", "row", n, "erratic") for n in (1000, 5000))]
    seeds = [(design, FITTED_TRIALS, zlib.crc32(str(design).encode())) for design in designs]
    rows, widths, metrics = [], {}, coverage_cv.METRICS
    for design, table in zip(designs, parallel(coverage_cv.study, seeds), strict=True):
        ours = [percent(table[metric]["ours"][0], FITTED_TRIALS, True) for metric in metrics]
        others = [
            percent(min(table[metric][method][0] for metric in metrics), FITTED_TRIALS)
            for method in ("bootstrap", "fold t", "corrected t")
        ]
        width = np.mean([table[m]["ours"][1] / table[m]["corrected t"][1] for m in metrics])
        rows.append([", ".join(map(str, design)), *ours, *others, f"{width:.2f}"])
        if design[0] == "5x2" and design[3] != "erratic":
            for key in (f"{design[2]:,} rows", "all"):
                widths.setdefault(key, []).append(width)
    header = ["Design", "Accuracy", "AUC", "Brier", "Bootstrap", "Fold t", "Corrected t", "Width"]
    show("Differences between learners", header, rows)
    means = [[f"{np.mean(widths[key]):.2f}" for key in sorted(widths, key=len)]]
    show("Mean width on 5x2, over the corrected t's", sorted(widths, key=len), means)


PARTS = {
    "draws": lambda: with_differences("Means of draws", coverage_draws.cells()),
    "holdout": lambda: with_differences("Metrics on a holdout", coverage_holdout.cells()),
    "cv": cross_validation,
    "selection": selection,
    "trades": trades,
    "attempts": attempts,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
