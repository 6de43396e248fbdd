"""Metrics of fixed models on a holdout, and the worst slice. Truths come from 4 million rows."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import fineness_lab as fl
from fineness_lab.estimates import Units
from fineness_lab.metrics.builtin import CLASSIFICATION, score
from fineness_lab.metrics.scored import Scored

POPULATION = 4_000_000


def binary(intercept, slope, sharpen=1.0):
    def draw(rng, n):
        logit, units = intercept + slope * rng.normal(size=n), Units(n)
        y = rng.random(n) < expit(logit)
        rival = expit(sharpen * logit + 0.5 * rng.normal(size=n))
        return Scored.binary(y, expit(sharpen * logit), units), Scored.binary(y, rival, units)

    return draw


def five_classes(rng, n):
    logits, units = 1.5 * rng.normal(size=(n, 5)) + [1, 1, 0, 0, -2], Units(n)
    y = (logits + rng.gumbel(size=(n, 5))).argmax(axis=1)
    odds = np.exp([logits, logits + 0.5 * rng.normal(size=(n, 5))])
    return [Scored(y, p[None], units) for p in odds / odds.sum(axis=-1, keepdims=True)]


def regression(noise):
    def draw(rng, n):
        x, units = rng.normal(size=n), Units(n)
        y = 2 * x + noise(rng, n)
        return [Scored(y, p[None], units) for p in (2 * x, 1.8 * x + 0.3 * rng.normal(size=n))]

    return draw


WORLDS = {
    "balanced": (binary(0, 1.5), (100, 1000), CLASSIFICATION),
    "overconfident": (binary(0, 1.5, 1.8), (300,), CLASSIFICATION),
    "3% positive": (binary(-4.4, 1.5), (300, 3000), CLASSIFICATION),
    "five classes, one rare": (five_classes, (300,), CLASSIFICATION),
    "normal errors": (regression(lambda rng, n: rng.normal(size=n)), (100, 1000), ["rmse"]),
    "t(5) errors": (regression(lambda rng, n: rng.standard_t(5, n)), (300,), ["rmse"]),
}


@cache
def truths(world):
    draw, _, metrics = WORLDS[world]
    a, b = draw(np.random.default_rng(99), POPULATION)
    found = {metric: (score(a, metric).value, score(b, metric).value) for metric in metrics}
    if "ece" in found and world != "overconfident":
        found["ece"] = 0.0, found["ece"][1]  # calibrated by construction
    return found


def cells():
    """(name, trial), where `trial(rng)` gives (estimate, truth)."""
    for world, (draw, sizes, metrics) in WORLDS.items():
        for n in sizes:
            for metric in metrics:
                for paired in (False, True):

                    def trial(rng, world=world, draw=draw, n=n, metric=metric, paired=paired):
                        (a, b), truth = draw(rng, n), truths(world)[metric]
                        found = score(a, metric) - (score(b, metric) if paired else 0)
                        return found, truth[0] - paired * truth[1]

                    yield f"{metric}{' difference' * paired}, {world}, n={n:,}", trial


def _answers(rng, n, lost):
    """Right answers of two models. The new one loses `lost` net, over a churn of 4% each way."""
    u = rng.random(n)
    y = rng.integers(0, 2, n)
    right = (u > 0.04) & (u < 0.85), u < 0.81 - lost
    return y, [np.where(r == y, 0.8, 0.2) for r in right]


def _comparison(rng, n, slices, lost):
    part = np.arange(n) % slices
    y, (old, new) = _answers(rng, n, lost(part))
    return fl.compare_predictions(
        y, {"old": old, "new": new}, pd.DataFrame({"part": part}), out=None
    )


def slice_cells():
    """(name, trial), where `trial(rng)` says whether the worst slice's two intervals cover."""
    for n, slices in ((600, 10), (4000, 20)):

        def trial(rng, n=n, slices=slices):
            found = _comparison(rng, n, slices, lambda part: 0.03).slices("old", "new", by="part")
            worst = max(found.entries, key=lambda entry: entry.estimate.value)
            return [
                low <= 0.03 <= high for low, high in (found.interval(worst), worst.estimate.ci())
            ]

        yield f"worst of {slices} slices, n={n:,}", trial


def swap_cells():
    """(name, trial), where `trial(rng)` says whether a check passed although it is just past."""

    def passes(c, name, **options):
        checks = c.swap("old", "new", save=False, **options).checks
        return next(check for check in checks if check.check == name).verdict == "PASS"

    for n in (300, 5000):

        def quality(rng, n=n):
            return passes(_comparison(rng, n, 2, lambda part: 0.0101), "quality drop")

        def one_slice(rng, n=n):
            c = _comparison(rng, n, 3, lambda part: 0.0505 * (part == 0))
            return passes(c, "worst slice", by="part")

        def rmse(rng, n=n):
            y, first, second = rng.normal(size=(3, n))
            errors = {"old": first, "new": 1.0101 * (0.9 * first + 0.19**0.5 * second)}
            c = fl.compare_predictions(y, {k: y + e for k, e in errors.items()}, out=None)
            return passes(c, "quality drop")

        def sure(rng, n=n):
            y = rng.integers(0, 2, n)
            old = 0.05 + 0.9 * y
            new = np.where(rng.random(n) < 0.0101, 1 - old, old)
            c = fl.compare_predictions(y, {"old": old, "new": new}, out=None)
            return passes(c, "confident disagreement")

        yield f"accuracy drop, n={n:,}", quality
        yield f"RMSE rise, n={n:,}", rmse
        yield f"confident disagreement, n={n:,}", sure
        yield f"one slice of three, n={n:,}", one_slice
