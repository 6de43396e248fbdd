"""The variance of a sum of influence values, under each kind of dependence."""

import math
from typing import NamedTuple

import numpy as np

from fineness_lab.estimates.intervals import t_quantile
from fineness_lab.estimates.units import Array, Units, codes_of

MIN_SERIAL_DRAWS = 12


class Spread(NamedTuple):
    variance: float
    df: float
    method: str
    serial: bool = False


def spread_of(influence: Array, units: Units) -> Spread:
    """`influence` has one value a unit, or one row of them for each repeat of a split."""
    if units.folds is None:
        return _one_pass(influence if influence.ndim == 1 else influence.mean(axis=0), units)
    return _trained_anew(influence, units, units.folds)


def _trained_anew(influence: Array, units: Units, folds: Array) -> Spread:
    """The variance of a cross-validated score as a measure of the method, not of these fits.

    Rows also act on each other through training. With one repeat that at worst doubles the variance
    over rows. With more, the variance of one repeat is applied to their mean, which leaves room for
    it. Where the folds differ by more than their rows explain, the fits themselves vary in quality,
    and that excess is scaled as by Nadeau and Bengio (2003).
    """
    passes = [_one_pass(row, units) for row in influence]
    repeats, df = len(passes), min(spread.df for spread in passes)
    single = sum(spread.variance for spread in passes) / repeats
    # With few units, a small difference comes with a small error, which makes it look sure.
    few = max(50 / units.n, 8 / units.effective_n + min(20 / units.effective_n, 1.5) ** 2)
    factor = max(2, 1.5 + few) if repeats == 1 else 1.08 + few
    over_rows = Spread(factor * single, df, f"{passes[0].method}, allowing for retraining")
    k = int(np.count_nonzero(np.bincount(folds[0])))
    if k < 2:
        return over_rows
    fold_df = repeats * (k - 1)
    between = k * sum(float(s @ s) for s in map(np.bincount, folds, influence)) / fold_df
    if between <= single * _chi_square_ratio(2.0, fold_df):
        return over_rows
    excess = (between - single) * (1 / repeats + k / (k - 1))
    over_fits = Spread(single + excess, min(df, fold_df), "variation between the fits")
    return _wider(over_rows, over_fits)


def _wider(*spreads: Spread) -> Spread:
    return max(spreads, key=lambda s: s.variance * t_quantile(2.0, s.df) ** 2 if s.df else math.inf)


def _chi_square_ratio(z: float, df: float) -> float:
    """The quantile of chi-square over df that matches the normal quantile z (Wilson-Hilferty)."""
    return (1 - 2 / (9 * df) + z * math.sqrt(2 / (9 * df))) ** 3


def _one_pass(influence: Array, units: Units) -> Spread:
    if units.blocked:
        spread = clustered(influence, codes_of(units.blocks[0]))
        spread = spread._replace(method="balanced half-samples")
    elif units.group_codes is not None:
        spread = clustered(influence, units.group_codes)
    else:
        spread = independent(influence)
    if units.dated:
        assert units.time_codes is not None
        dates = int(units.time_codes.max()) + 1
        if units.blocked:
            return _wider(spread, long_run(np.bincount(units.blocks[-1], influence), dates))
        # Each allows for one kind of dependence and misses the other, so the wider one decides.
        return _wider(spread, long_run(np.bincount(units.middle_dates, influence, dates)))
    series = np.bincount(units.blocks[0], influence) if units.blocked == "runs" else influence
    if units.serial or (units.serial is None and looks_serial(series, spread.variance)):
        over_time = long_run(series, units.n)
        return (
            over_time
            if units.groups is None and units.blocked != "hash"
            else _wider(spread, over_time)
        )
    return spread


def independent(influence: Array) -> Spread:
    n = len(influence)
    variance = float(influence @ influence) * n / (n - 1) if n > 1 else 0.0
    return Spread(variance, n - 1, "independent units")


def clustered(influence: Array, codes: Array) -> Spread:
    """The leave-one-group-out jackknife, with Satterthwaite degrees of freedom."""
    share = np.bincount(codes) / len(codes)
    count = len(share)
    if count < 2:
        return Spread(0.0, 0, "one group")
    weight = 1 / (1 - share) ** 2
    variance = (count - 1) / count * float(weight @ np.bincount(codes, influence) ** 2)
    # Residual group sums have covariance diag(share) - share share', hence these two traces.
    diagonal, cross = weight * share * (1 - share), weight * share**2
    df = diagonal.sum() ** 2 / (diagonal @ diagonal + cross.sum() ** 2 - cross @ cross)
    return Spread(variance, float(df), f"{count} groups as clusters")


def looks_serial(influence: Array, variance: float) -> bool:
    """Test neighbours, then long batches, which show slow drift hidden under noise."""
    n = len(influence)
    if n < MIN_SERIAL_DRAWS or variance == 0:
        return False
    if float(influence[1:] @ influence[:-1]) / variance + 1 / n > max(2.33 / math.sqrt(n), 0.03):
        return True
    length = round(math.sqrt(n))
    batches = n // length
    sums = influence[: batches * length].reshape(batches, length) @ np.ones(length)
    ratio = float(sums @ sums) / variance
    return ratio > max(1.15, _chi_square_ratio(3.1, batches - 1))


def long_run(influence: Array, length: int = 0) -> Spread:
    """The equal-weighted cosine estimator (Lazarus, Lewis, Stock and Watson 2018).

    It takes fewer terms as persistence rises, and undoes the fall of an AR(1) spectrum over them.
    Where the values are sums over runs, `length` is the number of steps behind them.
    """
    from scipy.fft import dct

    n, total = len(influence), float(influence @ influence)
    if total == 0 or n < 3:
        return independent(influence)
    lag_one = float(influence[1:] @ influence[:-1]) / total
    rho = min(max(lag_one + (1 + 3 * lag_one) / n, 1e-9), 1 - 1 / n)
    published = min(max(0.4 * max(n, length) ** (2 / 3), 8), n // 2)
    terms = max(2, int(min(published, 0.16 * n * (1 - rho) / math.sqrt(rho))))
    frequency = np.pi * np.arange(1, terms + 1) / n
    power = n * dct(influence, norm="ortho")[1 : terms + 1] ** 2
    power *= 1 + 2 * rho * (1 - np.cos(frequency)) / (1 - rho) ** 2
    # Slow drift under noise shows as power that still climbs toward frequency zero.
    allowed = terms
    while terms >= 8:
        half = terms // 2
        if power[:half].mean() <= power[half:terms].mean() * math.exp(math.sqrt(2 / half)):
            break
        terms = half
    unseen_climb = 1.2 if 4 * terms <= allowed else 1.0
    return Spread(
        unseen_climb * float(power[:terms].mean()), terms, f"serial, {terms} cosine terms", True
    )


def skewness(influence: Array, units: Units) -> float:
    """The skewness of the sum, or 0 where normal draws would often show as much."""
    values = influence if influence.ndim == 1 else influence.mean(axis=0)
    if units.blocked or units.groups is not None:
        values = np.bincount(units.blocks[0], values)
    n, total = len(values), float(values @ values)
    if n < 8 or total**1.5 == 0:
        return 0.0
    skew = float(np.einsum("i,i,i", values, values, values)) / total**1.5
    noise = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3) * n))
    return skew if abs(skew) > 2.5 * noise else 0.0
