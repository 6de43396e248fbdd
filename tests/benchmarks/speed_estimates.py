"""Estimates against fineness 0.4.2, bare numpy and scipy's bootstrap."""

import sys
from functools import partial

import numpy as np
from harness import Row, command, peer_seconds, timed
from scipy import stats

import fineness_lab as fl

PEER = """
import statistics, sys, time
import numpy as np
from fineness import Estimate

x = np.random.default_rng(0).normal(size=(2, int(sys.argv[1])))
seconds = []
for _ in range(5):
    start = time.perf_counter()
    a, b = (Estimate(v.mean(), v.std(ddof=1) / len(v) ** 0.5, samples=tuple(v.tolist())) for v in x)
    assert a.agrees_with(b).paired
    seconds.append(time.perf_counter() - start)
print(statistics.median(seconds))
"""


def shortfall(x):
    return x[x >= np.quantile(x, 0.95)].mean()


def sharpe(x):
    return x.mean() / x.std()


def against_the_bootstrap(x, resamples=1000, timed=timed):
    jobs = {
        "The 99% quantile": (
            partial(np.quantile, q=0.99),
            lambda: fl.Estimate.from_quantile(x, 0.99),
        ),
        "Expected shortfall": (shortfall, lambda: fl.Estimate.from_statistic(shortfall, x)),
        "A Sharpe ratio": (sharpe, lambda: fl.Estimate.from_statistic(sharpe, x)),
    }
    options = {"n_resamples": resamples, "batch": 5, "vectorized": False, "method": "percentile"}
    for job, (statistic, make) in jobs.items():
        ours = timed(lambda make=make: make().ci(), 5)
        theirs = timed(partial(stats.bootstrap, [x], statistic, **options), 1)
        against = f"scipy.stats.bootstrap, {resamples:,} resamples"
        yield Row(f"{job} of a million draws", ours, against, theirs, ("faster", 20))


def rows():
    for n in (1_000, 1_000_000, 10_000_000):
        x, y = np.random.default_rng(0).normal(size=(2, n))

        def paired(x=x, y=y):
            return fl.Estimate.from_samples(x).agrees_with(fl.Estimate.from_samples(y))

        def bare(x=x, y=y):
            return [(v.mean(), v.std(ddof=1)) for v in (x, y, x - y)]

        job, ours = f"Two Estimates of {n:,} draws, compared paired", timed(paired, 21)
        goal = ("faster", 15) if n == 1_000_000 else None
        yield Row(job, ours, "fineness", peer_seconds(PEER, n), goal)
        yield Row(job, ours, "bare numpy", timed(bare, 21))
    yield from against_the_bootstrap(np.random.default_rng(0).normal(size=1_000_000))
    first = "import fineness_lab as fl; fl.Estimate(1.0, 0.1); fl.Estimate.from_samples([1, 3, 2])"
    ours, numpy = (command([sys.executable, "-c", c], repeats=41) for c in (first, "import numpy"))
    yield Row("Import, and make an Estimate", ours, "import numpy", numpy, ("ratio", 1.5))
