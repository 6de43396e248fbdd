"""Several Markov chains: have they mixed, and what is their mean worth?

Both follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Arrays are chains by draws.
"""

import math

import numpy as np

from fineness_lab.estimates.units import Array

MAX_R_HAT = 1.05
TOGETHER = "the chains move together, as if they shared a seed, or each row were a draw"


def r_hat(draws: Array) -> float:
    """The rank-normalised split R-hat: the worse of that for location and that for spread."""
    from scipy.special import ndtri

    def on_ranks(values: Array) -> float:
        _, place, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
        ranks = np.cumsum(counts) - (counts - 1) / 2
        within, total = _variances(
            ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[place].reshape(values.shape)
        )
        return 1.0 if len(counts) == 1 else math.sqrt(total / within) if within else math.inf

    halves = _split(draws)
    return max(on_ranks(halves), on_ranks(np.abs(halves - np.median(halves))))


def correlation_time(draws: Array) -> tuple[float, int]:
    """How many draws are worth one independent draw, and the number of lags behind that figure."""
    halves = _split(draws)
    length, (within, total) = halves.shape[1], _variances(halves)
    if not total:
        return 1.0, 1
    power = np.abs(np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0))[: length - length % 2] / length
    correlation = 1 - (within - covariance) / total
    correlation[0] = 1
    # Geyer's (1992) rule: sums of neighbouring lags are positive and fall; the rest is noise.
    pairs = np.minimum.accumulate(correlation.reshape(-1, 2).sum(axis=1))
    pairs = pairs[pairs > 0]
    return max(2 * float(pairs.sum()) - 1, 1 / math.log10(halves.size)), max(2 * len(pairs), 1)


def move_together(draws: Array, time: float) -> bool:
    """Whether each chain follows the one before it, beyond chance at this correlation time."""
    apart = draws - draws.mean()
    shared = float(np.vdot(apart[1:], apart[:-1]))
    size = max(apart[1:].size, 1)
    return shared / size > float(apart.var()) * max(5 * math.sqrt(max(time, 1) / size), 0.03)


def _split(draws: Array) -> Array:
    """Each half counts as a chain, so that drift shows as disagreement."""
    half = draws.shape[1] // 2
    return np.vstack([draws[:, :half], draws[:, -half:]])


def _variances(chains: Array) -> tuple[float, float]:
    within = float(chains.var(axis=1, ddof=1).mean())
    return within, within * (1 - 1 / chains.shape[1]) + float(chains.mean(axis=1).var(ddof=1))
