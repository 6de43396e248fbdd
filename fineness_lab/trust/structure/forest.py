"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006), all grown at once in numpy.

Each tree has its own training and test rows, so one forest is a whole repeated cross-validation.
"""

import numpy as np

BATCHES, TREES, DEPTH, TRIES = 8, 48, 16, 4
# A node of this many rows moves the prediction half way to its own mean.
SHRINKAGE = 1.0

Splits = tuple[np.ndarray, np.ndarray]  # training and test rows, as masks of trees by rows


def by_group(groups: np.ndarray, rng: np.random.Generator) -> Splits:
    """Three folds of whole groups, dealt anew for every three trees."""
    deals = np.tile(np.arange(groups.max() + 1) % 3, (TREES // 3, 1))
    folds = rng.permuted(deals, axis=1)[:, groups]
    test = (folds[:, None] == np.arange(3)[:, None]).reshape(TREES, -1)
    return ~test, test


def by_order(place: np.ndarray, both_ways: bool) -> Splits:
    """Each late sixth of `place` (0 to 1) from all before it; each early one from all after it.

    On average a tree trains on two thirds of the rows, as it does in `by_group`.
    """
    sixth = np.floor(place * 6)
    tested = np.resize(np.arange(0 if both_ways else 3, 6), TREES)[:, None]
    return np.where(tested >= 3, sixth < tested, sixth > tested), sixth == tested


def at_random(splits: Splits, groups: np.ndarray | None, rng: np.random.Generator) -> Splits:
    """Splits of the same sizes that test the same rows, but ignore their order.

    With `groups`, they are six folds of whole groups, each tested on a fixed two thirds.
    """
    train, test = splits
    if groups is not None:
        fold = rng.permutation(groups.max() + 1)[groups] % 6
        ahead = (fold - np.resize(np.arange(6), TREES)[:, None]) % 6
        return ahead >= 2, ahead == 0
    tested, turn = np.flatnonzero(test.any(axis=0)), rng.permutation(test.shape[1])
    mixed = test.copy()
    mixed[:, tested] = test[:, rng.permutation(tested)]
    free = ~mixed[:, turn]
    drawn = free & (free.cumsum(axis=1) <= train.sum(axis=1, keepdims=True))
    return drawn[:, np.argsort(turn)], mixed


def predict(x: np.ndarray, y: np.ndarray, chances: np.ndarray, splits: Splits) -> np.ndarray:
    """Predictions by batch of trees, row and output; NaN for a row that no tree tests.

    `y` has a column for each output, and `chances` says how often to try each column of `x`.
    """
    train, test = splits
    (n, p), rng = x.shape, np.random.default_rng(0)
    test = test & train.any(axis=1, keepdims=True)
    node, row = rng.permutation(np.argwhere(train)).T
    test_node, test_row = np.nonzero(test)
    slot = test_node // (TREES // BATCHES) * n + test_row
    cells, outputs = x.ravel(), np.ascontiguousarray(y.T)
    label = (y * rng.random(y.shape[1])).sum(axis=1)  # one number that tells targets apart
    columns = rng.choice(p, 1024, p=chances / chances.sum())
    total = np.zeros((len(outputs), BATCHES * n))
    above, trust = np.zeros((len(outputs), len(train))), np.ones(len(train))
    for depth in range(DEPTH + 1):
        size = len(trust)
        count = np.bincount(node, minlength=size)
        sums = np.array([np.bincount(node, out[row], size) for out in outputs], float)
        means = sums / np.maximum(count, 1)
        for summed, step in zip(total, (means - above) * trust * (count > 0), strict=True):
            summed += np.bincount(slot, step[test_node], BATCHES * n)

        # Two of a node's rows place its cuts. It grows while it is mixed and has a row to test.
        one, other = np.zeros((2, size), np.intp)
        one[node], other[node[::-1]] = row, row[::-1]
        grows = np.bincount(node, label[row] != label[one][node], size) > 0
        grows &= np.bincount(test_node, minlength=size) > 0
        if depth == DEPTH or not grows.any():
            break
        number = np.cumsum(grows) - 1
        kept, test_kept = grows[node], grows[test_node]
        node, row = number[node[kept]], row[kept]
        test_node, test_row = number[test_node[test_kept]], test_row[test_kept]
        slot = slot[test_kept]
        count, means, one, other = count[grows], means[:, grows], one[grows], other[grows]

        size, start = len(count), row * p
        tried = columns[rng.integers(len(columns), size=(TRIES, size))]
        low, high = cells[one * p + tried], cells[other * p + tried]
        share = rng.random(tried.shape)
        cuts = low + share * (high - low) + (share - 0.5) * 1e-6  # either side of a tie
        output = rng.integers(len(outputs), size=size)
        error = outputs[output[node], row] - means[output, np.arange(size)][node]
        gains = np.empty(tried.shape)
        for gain, column, cut in zip(gains, tried, cuts, strict=True):
            side = 2 * node + (cells[start + column[node]] > cut[node])
            right = np.bincount(side, minlength=2 * size)[1::2]
            pairs = right * (count - right)
            gain[:] = np.bincount(side, error, 2 * size)[1::2] ** 2 / np.maximum(pairs, 1)
            gain -= pairs == 0
        best = gains.argmax(axis=0), np.arange(size)
        column, cut = tried[best], cuts[best]
        node = 2 * node + (cells[start + column[node]] > cut[node])
        test_node = 2 * test_node + (cells[test_row * p + column[test_node]] > cut[test_node])
        above, trust = means.repeat(2, axis=1), (count / (count + SHRINKAGE)).repeat(2)
    votes = test.reshape(BATCHES, -1, n).sum(axis=1)[..., None]
    return total.T.reshape(BATCHES, n, -1) / np.where(votes, votes, np.nan)


def losses(predictions: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's squared error under endlessly many trees, and the noise in their mean.

    The errors of two batches are independent, so their product lacks the variance of the trees.
    """
    errors = predictions - y
    products = (errors * (errors.sum(axis=0) - errors)).sum(axis=2) / (BATCHES - 1)
    return products.mean(axis=0), 2 * products.mean(axis=1).std(ddof=1) / BATCHES**0.5
