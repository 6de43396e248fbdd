"""Traces of a step that saw every row's target before the table reached the lab."""

import numpy as np

from fineness_lab.estimates.units import Array, codes_of

_FEWEST_VALUES = 12
_TRIED, _NEIGHBOURS, _CLASS_ROWS = 100, 12, 20_000


def is_target_encoded(x: Array, y: Array) -> bool:
    """Whether each value of `x` is the mean of its own rows' `y`, perhaps shrunk to a prior.

    The means of an honest feature's values scatter about any curve by their sampling error.
    """
    x, y = x[np.isfinite(x)], y[np.isfinite(x)] * 1.0
    values, codes, sizes = np.unique(x, return_inverse=True, return_counts=True)
    if len(values) < _FEWEST_VALUES or len(x) - len(values) < 20 or not np.ptp(y):
        return False
    y, values = (y - y.mean()) / y.std(), (values - values.mean()) / values.std()
    means = np.bincount(codes, y) / sizes
    within = ((y - means[codes]) ** 2).sum() / (len(x) - len(values))
    root = np.sqrt(sizes)
    curve = np.column_stack([root, values * root, 1 / root, values / root])
    misses = means * root - curve @ np.linalg.lstsq(curve, means * root, rcond=None)[0]
    return bool(within > 1e-3 and (misses @ misses) / (len(values) - 4) < 0.02 * within)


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
