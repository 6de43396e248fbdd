"""The variance of a sum of influence values, under each kind of dependence."""

import math
from typing import NamedTuple

import numpy as np

from fineness_lab.estimates.chains import correlation_time
from fineness_lab.estimates.intervals import t_quantile, tail
from fineness_lab.estimates.units import DRAWS, Array, Units, codes_of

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

    Rows also act on each other through training, the more so the more a row's score changes from
    one repeat to the next. Where the folds differ by more than their rows explain, the fits
    themselves vary in quality. The constants were chosen by simulation; see docs/methods.md.
    """
    passes = [_one_pass(row, units) for row in influence]
    repeats, df = len(passes), min(spread.df for spread in passes)
    single = sum(spread.variance for spread in passes) / repeats
    # With few units, a small difference comes with a small error, which makes it look sure.
    few = max(40 / units.n - 0.1, 8 / units.effective_n + min(20 / units.effective_n, 1.5) ** 2)
    factor, unstable = max(1.8, 1.6 + few), 0.0
    if repeats > 1 and single:
        totals = np.array([units.totals(row) for row in influence])
        unstable = min(float(totals.var(axis=0, ddof=1).sum() / (totals**2).sum()) * repeats, 1.0)
        # With few units, `few` has made room for that already.
        factor = 1.33 + min(2 * unstable, 0.3, units.effective_n / 400) + few
    over_rows = Spread(factor * single, df, f"{passes[0].method}, allowing for retraining")
    k = int(np.count_nonzero(np.bincount(folds[0])))
    if k < 2 or not df:
        return over_rows
    fold_df = repeats * (k - 1)
    between = k * sum(float(s @ s) for s in map(np.bincount, folds, influence)) / fold_df
    # A clear excess is scaled as by Nadeau and Bengio (2003). For an unstable learner any excess
    # counts, since its worst fits may be missing from these folds.
    excess = max(
        (between - single * _chi_square_ratio(1.6, fold_df)) * (1 / repeats + k / (k - 1)),
        (between - max(0.8, 6 * few) * single) * 4 * unstable**2,
    )
    if excess <= 0:
        return over_rows
    variance = over_rows.variance + excess
    df = 1 / ((over_rows.variance / variance) ** 2 / df + (excess / variance) ** 2 / fold_df)
    method = "variation between the fits" if excess > variance / 2 else over_rows.method
    return Spread(variance, df, method)


def _wider(first: Spread, second: Spread) -> Spread:
    """The larger variance, with the degrees of freedom that give the wider of the two intervals."""
    variance = max(first.variance, second.variance)
    if not (first.df and second.df and variance):
        return min(first, second, key=lambda spread: spread.df)._replace(variance=variance)
    reach, widest = max((math.sqrt(s.variance) * t_quantile(2.0, s.df), s) for s in (first, second))
    if widest.variance == variance:
        return widest
    from scipy.special import stdtridf

    df = float(stdtridf(1 - tail(2.0), reach / math.sqrt(variance)))
    return widest._replace(variance=variance, df=df)


def _chi_square_ratio(z: float, df: float) -> float:
    """The quantile of chi-square over df that matches the normal quantile z (Wilson-Hilferty)."""
    return (1 - 2 / (9 * df) + z * math.sqrt(2 / (9 * df))) ** 3


def _one_pass(influence: Array, units: Units) -> Spread:
    if units.blocked:
        spread = clustered(influence, codes_of(units.blocks[0]))
        spread = spread._replace(method="balanced half-samples")
    elif units.chains:
        return over_chains(influence.reshape(units.chains, -1))
    elif units.group_codes is not None:
        spread = clustered(influence, units.group_codes)
    else:
        spread = independent(influence)
    if units.dated:
        # Each allows for one kind of dependence and misses the other, so the wider one decides.
        by_date = _wider(spread, _over_dates(influence, units))
        if units.source != DRAWS or units.blocked or units.middle_dates.max() + 1 == units.n:
            return by_date
        if units.group_codes is not None:
            return _wider(by_date, _two_way(influence, units, by_date.df))
        # Draws whose dates repeat are several series, and may be serial in their own order too.
        return _wider(by_date, _one_pass(influence, units.replace(times=None)))
    series = units.totals(influence) if units.blocked == "runs" else influence
    if not (units.serial or (units.serial is None and looks_serial(series, spread.variance))):
        return spread
    over_time = long_run(series, units.n)
    alone = units.groups is None and units.blocked != "hash"
    return over_time if alone else _wider(spread, over_time)


def _two_way(influence: Array, units: Units, df: float) -> Spread:
    """The effects of groups and of dates that cross add up (Cameron, Gelbach and Miller 2011)."""
    groups, dates = units.group_codes, units.time_codes
    assert groups is not None and dates is not None
    cells = codes_of(groups * (dates.max() + 1) + dates)
    first, second, both = (clustered(influence, x).variance for x in (groups, dates, cells))
    return Spread(max(first + second - both, 0.0), df, "groups and dates as clusters")


def _over_dates(influence: Array, units: Units) -> Spread:
    """Dates may persist. With `serial=None` that counts only as far as they show it."""
    assert units.time_codes is not None
    dates = int(units.time_codes.max()) + 1
    if units.blocked:
        return long_run(np.bincount(units.blocks[-1], influence), dates)
    sums = np.bincount(units.middle_dates, influence, dates)
    lasting = long_run(sums)
    if units.serial is not None or not sums.any():
        return lasting
    apart = clustered(influence, codes_of(units.middle_dates))._replace(method="dates as clusters")
    if not apart.df:
        return lasting
    lag_one = (float(sums[1:] @ sums[:-1]) / float(sums @ sums) + 1 / dates) * math.sqrt(dates)
    drift = (lasting.variance / apart.variance - 1) * math.sqrt(lasting.df / 2)
    # Both are in standard errors. Persistence starts to count at 1.4, and counts in full at 2.4.
    weight = min(max(max(lag_one, drift) - 1.4, 0.0), 1.0)
    variance = apart.variance + weight * (lasting.variance - apart.variance)
    df = 1 / ((1 - weight) / apart.df + weight / lasting.df)
    return (lasting if weight > 0.5 else apart)._replace(variance=variance, df=df)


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


def over_chains(influence: Array) -> Spread:
    time, lags = correlation_time(influence)
    variance = independent(influence.ravel()).variance * time
    # A sum over so many lags is about as steady as the variance of batches twice as long.
    df = max(influence.size / (2 * lags), 1.0)
    # Geyer's rule stops early where a slow part lies under fast noise.
    slow = long_run(influence.ravel())
    if slow.variance > variance * _chi_square_ratio(2.0, slow.df):
        variance, df = slow.variance, slow.df
    return Spread(variance, df, f"{len(influence)} chain{'s' * (len(influence) > 1)}", True)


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


def follow_an_order(values: Array) -> bool:
    """Whether the first third of some values differs from the last by more than chance."""
    third = len(values) // 3
    gap = float(values[:third].sum() - values[len(values) - third :].sum())
    return third >= 4 and gap**2 > 2.5**2 * 2 / 3 * float(values @ values)


def move_together(a: Array, b: Array) -> bool:
    """Whether two series wiggle alike from one value to the next, whatever their slow course."""
    steps = np.arange(1, len(a) - 1, len(a) // 20_000 + 1)
    ours, theirs = (np.sign(2 * x[steps] - x[steps - 1] - x[steps + 1]) for x in (a, b))
    alike = ours * theirs
    return len(a) < MIN_SERIAL_DRAWS or abs(alike.sum()) >= min(
        3.5 * math.sqrt(alike @ alike), 0.9 * (alike @ alike)
    )
