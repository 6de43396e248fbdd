"""Means of small, skewed, grouped and serial draws, and paired differences of each."""

import numpy as np
from scipy import signal

from fineness_lab import Estimate

UNEQUAL = np.repeat(np.arange(8), [2, 3, 5, 8, 12, 20, 30, 70])


def normal(n):
    return lambda rng: (rng.normal(size=n), None)


def lognormal(n, sigma):
    return lambda rng: (rng.lognormal(0, sigma, n) - np.exp(sigma**2 / 2), None)


def grouped(groups, share):
    def draw(rng):
        common = rng.normal(size=groups.max() + 1)[groups]
        return share**0.5 * common + (1 - share) ** 0.5 * rng.normal(size=len(groups)), groups

    return draw


def serial(n, rho, noise=0.0):
    def draw(rng):
        slow = signal.lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.normal(size=n + 1000))[1000:]
        return slow + noise * rng.normal(size=n), None

    return draw


# Each has mean 0. A name that ends in * is outside the promise, and is measured to show the limit.
SAMPLES = {
    "normal, n=3": normal(3),
    "normal, n=10": normal(10),
    "normal, n=30": normal(30),
    "exponential, n=100": lambda rng: (rng.exponential(size=100) - 1, None),
    "lognormal(1), n=20 *": lognormal(20, 1),
    "lognormal(1), n=50 *": lognormal(50, 1),
    "lognormal(1), n=100": lognormal(100, 1),
    "lognormal(1.5), n=1,000": lognormal(1000, 1.5),
    "5 groups of 10": grouped(np.arange(50) // 10, 0.5),
    "8 groups of 2 to 70, ICC 0.2": grouped(UNEQUAL, 0.2),
    "8 groups of 2 to 70, ICC 0.9": grouped(UNEQUAL, 0.9),
    "100 groups of 5": grouped(np.arange(500) // 5, 0.5),
    "AR(0.3), n=200": serial(200, 0.3),
    "AR(0.7), n=100": serial(100, 0.7),
    "AR(0.5), n=1,000": serial(1000, 0.5),
    "AR(0.9), n=1,000": serial(1000, 0.9),
    "AR(0.99), n=2,000": serial(2000, 0.99),
    "AR(0.95) under noise, n=2,000": serial(2000, 0.95, 3.0),
}


def cells():
    """(name, trial), where `trial(rng)` gives (estimate, truth, the value of each unit)."""
    for name, draw in SAMPLES.items():

        def mean(rng, draw=draw):
            x, groups = draw(rng)
            return Estimate.from_samples(x, groups), 0.0, x

        def difference(rng, draw=draw):
            (common, groups), (x, _) = draw(rng), draw(rng)
            a, b = (Estimate.from_samples(v, groups) for v in (3 * common + x, 3 * common))
            return a - b, 0.0, x

        yield name, mean
        yield f"paired, {name}", difference
