"""Does a race keep the best model? `python tests/benchmarks/race_study.py [OUT [TABLE ...]]`

Each table gets three full comparisons, which an output folder keeps for the next time. A trial
replays the fits of one, with the folds in a seeded order, through the lab's own referee.
"""

import sys
import tempfile
from dataclasses import replace

import numpy as np
from harness import SHARED_DATA
from twenty_models import TABLES, numeric_table, twenty_models

import fineness_lab as fl
from fineness_lab.experiments.comparison.race import Referee

SPLIT_SEEDS, ORDERS = 3, 25


def replayed(results, order):
    """How many splits each model would have got."""
    referee = replace(Referee.of(results.source.plan), order=order)
    done, due = {}, dict.fromkeys(results.models, order[:1])
    while not due.items() <= done.items():
        done |= due
        fits = {i: fit for i, fit in results.fits.items() if i.split in done[i.model]}
        due = referee.due(replace(results, fits=fits))
    return {model: len(splits) for model, splits in done.items()}


def trials(c, rng):
    """For each: whether the best finished, or one within noise did, and the share of the work."""
    metric, seconds = c.results.main_metric, c.summary()["fit_s"]
    best = c.rank().models[0]
    level = {m for m in c.models if np.prod(c.difference(m, best, metric).ci()) <= 0}
    for _ in range(ORDERS):
        order = tuple(int(5 * r + fold) for r in rng.permutation(2) for fold in rng.permutation(5))
        splits = replayed(c.results, order)
        finished = {model for model, count in splits.items() if count == 10}
        work = sum(seconds[model] * count for model, count in splits.items()) / seconds.sum() / 10
        yield best in finished, bool(finished & {best, *level}), sum(splits.values()), work


if __name__ == "__main__":
    out = sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp()
    print(
        "| Table | Trials | Best kept | It or one within noise | Fits of 200 | Share of fit time |"
    )
    print("|---" * 6 + "|")
    for name in sys.argv[2:] or TABLES:
        table, found = numeric_table(SHARED_DATA, name), []
        models = twenty_models(classify=table.y.nunique() == 2)
        for seed in range(SPLIT_SEEDS):
            c = fl.compare(table, "y", models, cv_seed=seed, name=f"{name}{seed}", out=out, jobs=1)
            found += trials(c, np.random.default_rng(seed))
        kept, level, fits, work = np.mean(found, axis=0)
        print(f"| {name} | {len(found)} | {kept:.1%} | {level:.1%} | {fits:.0f} | {work:.0%} |")
