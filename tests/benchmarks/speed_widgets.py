"""From a control's move to the new picture, and what many moves leave behind."""

import gc
import sys
import time
from itertools import cycle
from statistics import median

import numpy as np
import pandas as pd
import psutil
from harness import Row, Timing
from matplotlib.figure import Figure

import fineness_lab as fl

MOVES = 120
GOAL = ("extra", 0.1)


def agreement(rng):
    shared = rng.normal(size=1_000_000)
    a, b = (fl.Estimate.from_samples(shared + rng.normal(size=len(shared)) / 5) for _ in range(2))
    return fl.explore(a, b), {
        "band": lambda: rng.uniform(0.5, 6),
        "draws": lambda: rng.integers(500_000, 1_000_000),
        "margin": lambda: rng.uniform(0.001, 0.01),
        "paired": cycle([False, True]).__next__,
    }


def comparison(rng):
    features = pd.DataFrame(rng.normal(size=(100_000, 6)), columns=list("abcdef"))
    score = (features["a"] + features["b"] / 2 + features["c"] / 3).to_numpy()
    y = rng.random(len(score)) < 1 / (1 + np.exp(-score))
    noisy = (score + rng.normal(size=len(score)) / 3 for _ in range(8))
    models = {f"model {n}": 1 / (1 + np.exp(-guess)) for n, guess in enumerate(noisy)}
    c = fl.compare_predictions(y, models, features=features)
    explorer = fl.explore(c)

    def another(name):
        control = explorer.controls[name]
        return lambda: str(rng.choice([x for _, x in control.options if x != control.value]))

    moves = {name: another(name) for name in ("candidate", "metric", "slice")}
    return explorer, moves | {"max_quality_drop": lambda: rng.uniform(0, 0.1)}


def costs(rng):
    """Each threshold and cost is new, so nothing of its verdict is cached."""
    return comparison(rng)[0].set(metric="cost"), {
        "threshold": lambda: rng.uniform(0.05, 0.95),
        "false_negative": lambda: rng.uniform(1, 20),
    }


def picking(rng):
    return comparison(rng)[0], {
        "region": lambda: tuple(np.sort(rng.random((2, 2))).ravel()),
        "stretch": lambda: tuple(np.sort(rng.random(2))),
    }


def backtest(rng):
    b = fl.backtest(fl.synthetic_panel(markets=14_000, dates=700), stride=100)
    moves = {"min_edge": lambda: rng.uniform(0, 0.2), "slippage_bps": lambda: rng.uniform(0, 500)}
    return fl.explore(b), moves


def moved(explorer, moves):
    """The seconds of each move, by control. The controls take turns, so few settings come twice."""
    seconds = {name: [] for name in moves}
    for _, name in zip(range(MOVES), cycle(moves)):
        value, start = moves[name](), time.perf_counter()
        explorer.controls[name].value = value
        seconds[name].append(time.perf_counter() - start)
        if explorer.error:
            raise explorer.error
    return seconds


def held():
    gc.collect()
    figures = sum(isinstance(thing, Figure) for thing in gc.get_objects())
    return figures, psutil.Process().memory_info().rss / 1e6


def rows():
    sizes = {
        agreement: "1,000,000 draws",
        comparison: "100,000 predictions",
        costs: "100,000 predictions",
        picking: "100,000 predictions",
        backtest: "70,000 rows",
    }
    for make, size in sizes.items():
        explorer, moves = make(np.random.default_rng(0))
        for name, seconds in moved(explorer, moves).items():
            yield Row(f"{make.__name__}, {size}: move `{name}`", Timing(median(seconds)), goal=GOAL)
        before = held()
        seconds = sum(map(sum, moved(explorer, moves).values()))
        figures, memory = (now - then for now, then in zip(held(), before, strict=True))
        left = f"{figures:+} figures, {memory:+.0f} MB"
        yield Row(f"{make.__name__}: {MOVES} more moves leave {left}", Timing(seconds))
        explorer.close()
    if "matplotlib.pyplot" in sys.modules:
        raise RuntimeError("An explorer went through pyplot.")
