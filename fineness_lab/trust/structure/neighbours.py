"""Groups that show only as clumps of rows that are alike."""

import numpy as np

from fineness_lab.trust.structure.sample import Sample, codes_of, standardised, sums_by
from fineness_lab.trust.structure.signs import FEWEST_GROUPS, MANY_GROUPS

ASKED = 200  # rows whose neighbours are looked up: the first, since a sample is shuffled


def clumps_of(sample: Sample, fewest: int) -> np.ndarray | None:
    """Codes for the rows' clumps, if there are at least `fewest` and they stand apart."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import cdist

    # Ranks alone would spread tight clumps out, and values alone would heed only outliers.
    raw = np.column_stack([sample.column(j) for j in sample.codes])
    z = standardised(standardised(sample.x) + standardised(raw).clip(-3, 3) / 2)
    weights = _weights(z, _dependence(sample.x))
    if np.count_nonzero(weights) < 2:
        return None
    if all(c.max() == 1 for c, w in zip(sample.codes.values(), weights, strict=True) if w > 0.5):
        # Clumps in indicator columns alone are a category, written out.
        fewest = max(fewest, MANY_GROUPS * (weights.max() > 0.5))
    n, z = len(z), (z * np.sqrt(weights))[:, weights > 0]
    tree, distances = linkage(z, "ward"), cdist(z, z[:ASKED])
    nearest_rows = np.sort(np.partition(distances.T, 5)[:, :6])[:, 1:]
    best, widest, tightest = None, 0.0, (-1.0, 0)
    for k in [3, *np.geomspace(FEWEST_GROUPS, n / 2, 14), 0.65 * n, 0.8 * n, 0.9 * n]:
        codes = codes_of(fcluster(tree, int(k), "maxclust"))
        centres = z[np.unique(codes, return_index=True)[1]]
        tightest = max(tightest, (width := _silhouette(codes, distances), len(centres)))
        if len(centres) < fewest:
            continue
        apart = cdist(centres[:ASKED], centres)
        nearest = np.argsort(apart, axis=1, kind="stable")[:, 1:6]
        size = n / len(centres)
        chance = _silhouette_by_chance(np.take_along_axis(apart, nearest, 1), size)
        if size > 8 and (in_a_line := _silhouette_by_chance(nearest_rows, size)) > 0.5:
            # Far pieces of a coiled line lie on all sides; only its rows show that it is a line.
            chance = max(chance, in_a_line)
        margin = width - chance
        # Clumps that differ from the next in a single column are the cells of a grid.
        differing = (centres[:ASKED] != centres[nearest[:, 0]]).sum(axis=1)
        # Barely enough clumps may be pieces of fewer, and must stand further apart.
        if margin > max(widest, 0.03 * (len(centres) < 2.5 * fewest)) and np.median(differing) > 1:
            best, widest = codes, margin
    # Cuts through a few large clumps look tight as well, so only clear, fine ones count there.
    clear = best is not None and widest > 0.08 and best.max() >= MANY_GROUPS
    return best if clear or tightest[1] >= fewest else None


def _silhouette(codes: np.ndarray, distances: np.ndarray) -> float:
    """How much nearer the asked rows are to their own clump than to the next, from -1 to 1."""
    asked = codes[: distances.shape[1]]
    sizes, sums, own = np.bincount(codes), sums_by(codes, distances), (asked, np.arange(len(asked)))
    inside = sums[own] / np.maximum(sizes[asked] - 1, 1)
    sums[own] = np.inf
    outside = (sums / sizes[:, None]).min(axis=0)
    return float(((sizes[asked] > 1) * (1 - inside / np.maximum(outside, 1e-9))).clip(-1).mean())


def _silhouette_by_chance(nearest: np.ndarray, size: float) -> float:
    """About the most that cuts of a smooth cloud reach, as simulated in 1 to 30 dimensions.

    Any cut of a line or a sheet looks tight. The dimension is read from how fast the distances
    to the `nearest` points grow.
    """
    per_dimension = np.log((nearest[:, -1:] + 1e-9) / (nearest[:, :-1] + 1e-9)).mean()
    coarse = 0.04 * max(np.log(size / 3), 0) * (per_dimension < 1 / 4)
    return float(np.clip(0.95 * per_dimension**0.8 + 0.02 - coarse, 0.05, 0.65))


def _dependence(x: np.ndarray) -> np.ndarray:
    """For each column, how surely rows crowd into the same cells of its grids with the others."""
    n, p = x.shape
    sigmas = np.zeros((p, p))
    for bins in 4, int((n / 8) ** 0.5) + 4, int((2 * n) ** 0.5):
        cells = (x.T * bins).astype(np.intp)
        share = np.array([_pairs(column) for column in cells]) / (n * (n - 1) / 2)
        for i, j in zip(*np.triu_indices(p, 1), strict=True):
            expected = share[i] * share[j] * n * (n - 1) / 2
            sd = (expected * (1 - share[i]) * (1 - share[j]) + 1) ** 0.5
            excess = (_pairs(cells[i] * bins + cells[j]) - expected) / sd
            sigmas[i, j] = sigmas[j, i] = max(sigmas[i, j], excess)
    return np.sqrt(((sigmas - 2).clip(0) ** 2).sum(axis=1))


def _pairs(codes: np.ndarray) -> float:
    sizes = np.bincount(codes)
    return float(sizes @ sizes - len(codes)) / 2


def _weights(z: np.ndarray, dependence: np.ndarray) -> np.ndarray:
    """How well each column agrees between rows that are nearest in all the other columns.

    Groups make columns depend on each other. Independent columns, however few their values,
    get no weight.
    """
    columns = np.ascontiguousarray(z.T, np.float32)
    weights = np.where(dependence > 1.5, 1, 0.25).astype(np.float32)
    for _ in range(2):
        total = np.zeros((min(ASKED, len(z)), len(z)), np.float32)
        np.fill_diagonal(total, np.inf)
        for column, weight in zip(columns, weights, strict=True):
            total += weight * (column[:ASKED, None] - column) ** 2
        for j, column in enumerate(columns):
            nearest = (total - weights[j] * (column[:ASKED, None] - column) ** 2).argmin(axis=1)
            weights[j] = max((column[:ASKED] * column[nearest]).mean(), 0.01)
    return np.maximum(weights * (weights > 2.5 / len(total) ** 0.5), 0.3 * (dependence > 4))
