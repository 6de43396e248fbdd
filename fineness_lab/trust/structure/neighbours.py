"""Groups that show only as clumps of rows that are alike."""

import numpy as np

from fineness_lab.trust.structure.sample import codes_of
from fineness_lab.trust.structure.signs import FEWEST_GROUPS, MANY_GROUPS


def clumps_of(z: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Codes for the clumps of rows in the standardised columns `z`, or None if there are none."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import cdist

    n = len(z)
    asked = rng.permutation(n)[:200]
    weights = _telling(z, asked)
    if np.count_nonzero(weights) < 2:
        return None
    z = (z * np.sqrt(weights))[:, weights > 0]
    tree, distances = linkage(z, "ward"), cdist(z, z[asked])
    counts = np.r_[np.geomspace(3, n / 2, 14), 0.65 * n, 0.8 * n, 0.9 * n].astype(int)
    cuts = [codes_of(fcluster(tree, k, "maxclust")) for k in counts]
    widths = [_silhouette(codes, distances, asked) for codes in cuts]
    codes = cuts[np.argmax(widths)]
    # Clumps in indicator columns alone are a category, written out.
    indicators = all(len(np.unique(column)) == 2 for column in z.T[weights[weights > 0] > 0.5])
    if codes.max() + 1 < (MANY_GROUPS if indicators and weights.max() > 0.5 else FEWEST_GROUPS):
        return None
    # Any cut of a line or a sheet looks fairly tight, so few dimensions need a wider silhouette.
    centres = z[np.unique(codes, return_index=True)[1]]
    near = np.sort(cdist(centres[:200], centres), axis=1)[:, 1:6] + 1e-9
    dimensions = 1 / max(np.log(near[:, -1:] / near[:, :-1]).mean(), 0.01)
    return codes if max(widths) > min(0.75 / dimensions**0.6, 0.7) else None


def _silhouette(codes: np.ndarray, distances: np.ndarray, asked: np.ndarray) -> float:
    """Rousseeuw's mean width over the rows `asked`, from the distances of all rows to those."""
    sizes, own = np.bincount(codes), (codes[asked], np.arange(len(asked)))
    sums = np.add.reduceat(distances[np.argsort(codes, kind="stable")], np.cumsum(sizes) - sizes)
    mates = sizes[codes[asked]] - 1
    inside = sums[own] / np.maximum(mates, 1)
    sums[own] = np.inf
    outside = (sums / sizes[:, None]).min(axis=0)
    return float(((mates > 0) * (1 - inside / np.maximum(outside, 1e-9))).clip(-1).mean())


def _telling(z: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """How well each column agrees between rows that are nearest in all the other columns.

    Groups make columns agree. Columns that are independent, however few their values, do not.
    """
    columns = np.ascontiguousarray(z.T, np.float32)
    weights = np.ones(len(columns), np.float32)
    for _ in range(2):
        total = np.zeros((len(asked), len(z)), np.float32)
        total[np.arange(len(asked)), asked] = np.inf
        for column, weight in zip(columns, weights, strict=True):
            total += weight * (column[asked, None] - column) ** 2
        for j, column in enumerate(columns):
            nearest = (total - weights[j] * (column[asked, None] - column) ** 2).argmin(axis=1)
            weights[j] = max((column[asked] * column[nearest]).mean(), 0.01)
    return np.where(weights > 2.5 / len(asked) ** 0.5, weights, 0)
