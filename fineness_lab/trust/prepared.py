"""Traces of a step that saw every row's target before the table reached the lab."""

import numpy as np
import pandas as pd

from fineness_lab.estimates.units import Array, codes_of

_FEWEST_VALUES = 12
_TRIED, _NEIGHBOURS, _CLASS_ROWS = 100, 12, 20_000


def is_target_encoded(x: Array, y: Array) -> bool:
    """Whether the values of `x` know the mean `y` of their own rows too well.

    The means of an honest feature's values scatter about any curve by their sampling error.
    """
    from scipy.special import chdtr

    x, y = x[np.isfinite(x)], y[np.isfinite(x)] * 1.0
    codes, values = pd.factorize(x)
    sizes = np.bincount(codes)
    if (repeated := sizes > 1).sum() < _FEWEST_VALUES or not np.ptp(y):
        return False
    y = (y - y.mean()) / y.std()
    means = np.bincount(codes, y) / sizes
    noise = np.bincount(codes, (y - means[codes]) ** 2)[repeated] / (sizes[repeated] - 1)
    values, means, root = values[repeated], means[repeated], np.sqrt(sizes[repeated])
    if noise.mean() < 1e-3 or np.mean((means * root) ** 2) < noise.mean() / 2:
        return False  # no noise to know; or a design, such as pairs with one winner each
    scaled, ranks = (values - values.mean()) / values.std(), codes_of(values) / len(values) - 0.5
    # Shrinking toward a prior bends the curve by the number of rows.
    terms = [scaled**0, scaled, ranks, ranks**3, root**-2, scaled * root**-2]
    curve = np.column_stack(terms) * root[:, None]
    misses = means * root - curve @ np.linalg.lstsq(curve, means * root, rcond=None)[0]
    ratio = misses @ misses / (len(values) - len(terms)) / noise.mean()
    freedom = noise.sum() ** 2 / (noise @ noise) - len(terms)
    return bool(ratio < 0.5 and freedom > 2 and chdtr(freedom, ratio * freedom) < 1e-5)


def is_filled_by_class(x: Array, y: Array) -> bool:
    """Whether two classes each have a heap of rows at their own mean or median of `x`."""
    x, y = x[np.isfinite(x)], y[np.isfinite(x)]
    codes, values = pd.factorize(x)
    if len(values) < 20:
        return False
    sizes, heaps = np.bincount(codes), {}
    for code in np.flatnonzero(sizes >= max(8, 2.5 * np.sort(sizes)[-12]))[:12]:
        counts = np.bincount(y[codes == code])
        own = x[y == counts.argmax()]
        off = min(abs(own.mean() - values[code]), abs(np.median(own) - values[code]))
        if counts.max() >= 0.8 * sizes[code] and off < 0.02 * own.std():
            heaps[code] = counts.argmax()
    # One other value, such as zero, may be as common.
    usual = np.sort(np.delete(sizes, list(heaps)))[-2]
    return len({label for code, label in heaps.items() if sizes[code] >= 2 * usual}) > 1


def is_interpolated(values: Array, y: Array) -> bool:
    """Whether many rows of one class, and hardly any of another, lie on lines between its rows.

    SMOTE and its relatives make such rows. Whole numbers may have been cut, so they are left out.
    """
    head = values[:: max(1, len(values) // 1000)]
    fine = np.flatnonzero(np.isfinite(head).all(axis=0) & ((head % 1 != 0).mean(axis=0) > 0.05))
    if len(fine) < 3:
        return False
    classes = np.argsort(-np.bincount(y))[:10]
    rows = (np.flatnonzero(y == each)[:_CLASS_ROWS] for each in classes)
    shares = [_share_on_lines(values[np.ix_(r, fine[:30])]) for r in rows if len(r) >= 30]
    return bool(shares) and max(shares) > 0.2 and min(shares) < 0.03


def ends_in_added_rows(y: Array) -> bool:
    """Whether the classes are exactly even only through a run of one class at the end."""
    counts = np.bincount(codes_of(y))
    run = len(y) - np.flatnonzero(np.append(True, y != y[-1]))[-1]
    is_mixed = np.count_nonzero(np.diff(y)) > 10 * len(counts)
    return bool(not np.ptp(counts) and is_mixed and run >= max(30, counts[0] / 5))


def _share_on_lines(x: Array) -> float:
    x = x[np.isfinite(x).all(axis=1)]
    if len(x) <= _NEIGHBOURS:
        return 0.0
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)
    tried = x[np.linspace(0, len(x) - 1, min(_TRIED, len(x)), dtype=int)]
    distances = (x**2).sum(axis=1) - 2 * tried @ x.T
    steps = x[np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]] - tried[:, None]
    steps *= (np.abs(steps) > 1e-9).sum(axis=2, keepdims=True) >= 3
    steps /= np.linalg.norm(steps, axis=2, keepdims=True) + 1e-300
    return float(((steps @ steps.transpose(0, 2, 1)).min(axis=(1, 2)) < -1 + 1e-6).mean())
