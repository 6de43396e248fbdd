"""What simulations produce: weights, quantiles, chains, statistics, curves and repeated looks."""

import numpy as np
from coverage_draws import grouped, serial
from scipy import signal, stats

import fineness_lab as fl
from fineness_lab import Estimate, Estimates

STRIKES = np.linspace(70, 130, 13)
SHORTFALL = stats.norm.pdf(stats.norm.ppf(0.95)) / 0.05


def ar(rng, shape, rho):
    noise = rng.normal(size=(*shape[:-1], shape[-1] + 1000))
    return signal.lfilter([(1 - rho**2) ** 0.5], [1, -rho], noise)[..., 1000:]


def weighted(n, shift, scale=1.0, function=lambda x: x, truth=None):
    """Standard normal draws, weighted toward another normal law."""

    def trial(rng):
        x = rng.normal(size=n)
        weights = np.exp((x**2 - ((x - shift) / scale) ** 2) / 2)
        return Estimate.from_samples(
            function(x), weights=weights
        ), shift if truth is None else truth

    return trial


def quantile(draw, q, truth):
    def trial(rng):
        x, groups = draw(rng)
        return Estimate.from_quantile(x, q, groups), truth

    return trial


def statistic(function, draw, truth):
    def trial(rng):
        x, groups = draw(rng)
        return Estimate.from_statistic(function, x, groups=groups), truth

    return trial


def iid(law, n):
    return lambda rng: (law(rng, n), None)


def normal(rng, n):
    return rng.normal(size=n)


def shortfall(x):
    return x[x >= np.quantile(x, 0.95)].mean()


def sharpe(x):
    return (x.mean() + 0.1) / x.std(ddof=1)


def chains(count, length, rho, function=lambda x: x, truth=0.0):
    return lambda rng: (Estimate.from_chains(function(ar(rng, (count, length), rho))), truth)


def correlation(rng):
    x, noise = rng.normal(size=(2, 500))
    return Estimate.from_statistic(
        lambda a, b: np.corrcoef(a, b)[0, 1], x, 0.6 * x + 0.8 * noise
    ), 0.6


def median_less_mean(rng):
    x = rng.exponential(size=1000)
    return Estimate.from_quantile(x, 0.5) - Estimate.from_samples(x), np.log(2) - 1


def shortfall_less_quantile(rng):
    x = rng.normal(size=4000)
    gap = Estimate.from_statistic(shortfall, x) - Estimate.from_quantile(x, 0.95)
    return gap, SHORTFALL - stats.norm.ppf(0.95)


def two_quantiles(rng):
    x, noise = rng.normal(size=(2, 2000))
    return Estimate.from_quantile(0.96 * x + 0.28 * noise, 0.9) - Estimate.from_quantile(x, 0.9), 0


def weighted_less_plain(rng):
    x = rng.normal(size=1000)
    return Estimate.from_samples(x, weights=np.exp(0.3 * x)) - Estimate.from_samples(x), 0.3


def two_chains(rng):
    x, y = ar(rng, (2, 4, 1000), 0.8)
    return Estimate.from_chains(x + 0.3 * y) - Estimate.from_chains(x), 0.0


def in_order(rng):
    """Two independent samples, each in the order of a column that goes with it."""
    a, b = (np.sort(rng.normal(size=200)) + rng.normal(size=200) for _ in "ab")
    return Estimate.from_samples(a) - Estimate.from_samples(b), 0.0


def pareto(n):
    return lambda rng: (Estimate.from_samples(1 + rng.pareto(1.5, n)), 3.0)


GROUPS, Z = np.arange(1000) // 5, stats.norm.ppf
CELLS = {
    "weights, shift 0.5, n=100": weighted(100, 0.5),
    "weights, shift 1, n=1,000": weighted(1000, 1),
    "weights, shift 1.5, n=5,000": weighted(5000, 1.5),
    "weights, shift 2.5, n=2,000": weighted(2000, 2.5),
    "weights, twice as wide, n=2,000": weighted(2000, 0, 2, np.square, 4),
    "weights, a 1% event, n=2,000": weighted(2000, -1, 0.7, lambda x: x > 0.7 * Z(0.99) - 1, 0.01),
    "median, n=30": quantile(iid(normal, 30), 0.5, 0),
    "99% quantile, lognormal, n=1,000": quantile(
        iid(lambda rng, n: rng.lognormal(size=n), 1000), 0.99, np.exp(Z(0.99))
    ),
    "90% quantile, 200 groups of 5": quantile(grouped(GROUPS, 0.5), 0.9, Z(0.9)),
    "90% quantile, AR(0.9), n=5,000": quantile(serial(5000, 0.9), 0.9, Z(0.9)),
    "4 chains of 1,000, AR(0.5)": chains(4, 1000, 0.5),
    "4 chains of 1,000, AR(0.95)": chains(4, 1000, 0.95),
    "2 chains of 500, lognormal AR(0.7)": chains(2, 500, 0.7, np.exp, np.exp(0.5)),
    "expected shortfall, n=2,000": statistic(shortfall, iid(normal, 2000), SHORTFALL),
    "Sharpe ratio, n=250": statistic(sharpe, iid(normal, 250), 0.1),
    "Sharpe ratio, AR(0.5), n=2,000": statistic(sharpe, serial(2000, 0.5), 0.1),
    "median as a statistic, 200 groups of 5": statistic(np.median, grouped(GROUPS, 0.5), 0),
    "correlation, n=500": correlation,
    "median - mean": median_less_mean,
    "shortfall - quantile": shortfall_less_quantile,
    "quantile - quantile": two_quantiles,
    "weighted - plain": weighted_less_plain,
    "chains - chains": two_chains,
    "two samples in a column's order": in_order,
    **{f"Pareto(1.5), n={n:,}": pareto(n) for n in (100, 1000, 10_000)},
}


def calls(rng, n):
    """Payoffs of calls on one lognormal price."""
    return np.maximum(100 * np.exp(0.2 * rng.normal(size=(n, 1)) - 0.02) - STRIKES, 0)


def band_holds(rng, n):
    """Whether the band holds the true curve, and whether the points' own intervals do."""
    d = np.log(100 / STRIKES) / 0.2
    truth = 100 * stats.norm.cdf(d + 0.1) - STRIKES * stats.norm.cdf(d - 0.1)
    curve = Estimates.from_samples(calls(rng, n), STRIKES)
    bands = curve.ci(), np.transpose([point.ci() for point in curve])
    return [bool(((low <= truth) & (truth <= high)).all()) for low, high in bands]


# name: (draw(rng, n), the mean)
STREAMS = {
    "normal": (normal, 0.0),
    "lognormal(1)": (lambda rng, n: rng.lognormal(size=n), np.exp(0.5)),
    "a 0.2% event": (lambda rng, n: rng.random(n) < 0.002, 0.002),
    "a 0.5% payoff": (lambda rng, n: (rng.random(n) < 0.005) * rng.exponential(100, n), 0.5),
    "AR(0.9)": (lambda rng, n: ar(rng, (n,), 0.9), 0.0),
}


def false_passes(rng, name, looks=40, batch=100):
    """Whether any look passes an upper limit on the truth: anytime, and with a fixed interval."""
    draw, mean = STREAMS[name]
    x = draw(rng, looks * batch)
    running = [Estimate.from_samples(x[: batch * look]) for look in range(1, looks + 1)]
    return [any(fl.judge(e, at_most=mean, anytime=flag) for e in running) for flag in (True, False)]


def stops_wrongly(rng, name):
    """Whether `run_until` passes an upper limit on the truth."""
    draw, mean = STREAMS[name]
    rest = [draw(rng, 20_000)]

    def batch(_, n):
        drawn, rest[0] = np.split(rest[0], [n])
        return drawn

    return bool(fl.run_until(batch, at_most=mean, max_draws=20_000))
