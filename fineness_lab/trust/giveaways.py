"""How well each feature predicts the target alone, on rows that the rule was not made from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from fineness_lab.estimates.units import Array, codes_of

GIVES_AWAY = 0.999
_NOTABLE = {"AUC": 0.98, "R2": 0.85}
_MAX_ROWS = 4000
_BINS = 32
_MIN_CLASS_ROWS = 3


@dataclass(frozen=True)
class Suspect:
    """`score` is the best that a simple rule reaches. `strength` is that of the bins alone."""

    columns: tuple[str, ...]
    score: float
    measure: str
    strength: float

    @property
    def notable(self) -> bool:
        return self.score >= _NOTABLE[self.measure]

    def vouched(self, names: Collection[str]) -> bool:
        return all(column in names for column in self.columns)

    def __str__(self) -> str:
        if len(self.columns) > 1:
            shown = ", ".join(map(repr, self.columns[:6]))
            return f"The target is an exact product or linear combination of {shown}"
        verb = "gives the target away" if self.score >= GIVES_AWAY else "predicts the target well"
        return f"{self.columns[0]!r} alone {verb} (held-out {self.measure} {self.score:.3f})"


def find_suspects(
    values: Array,
    names: Sequence[str],
    categorical: Collection[int],
    y: Array,
    n_classes: int,
    rows: Array,
    groups: Array | None = None,
    times: Array | None = None,
) -> list[Suspect]:
    """Score each column of `values` on `rows`, strongest first. `n_classes` is 0 for regression.

    A rule is made on one half and scored on the other, both ways. The halves share no group.
    """
    random = np.random.RandomState(0)
    rows = rows if len(rows) < 2 * _MAX_ROWS else sample_rows(rows, y, n_classes)
    values, y = values[rows], y[rows]
    unit = codes_of(rows if groups is None else groups[rows])
    half = _halves(unit, y if n_classes else None, None if times is None else times[rows], random)
    measure, found = "AUC" if n_classes else "R2", []
    for column, name in enumerate(names if 5 <= half.sum() <= len(rows) - 5 else ()):
        scores = [
            _rule_scores(values[:, column], column in categorical, y, n_classes, train)
            for train in (half, ~half)
        ]
        by_rule = np.mean(scores, axis=0)
        filled = _where_filled(values[:, column], column in categorical, y, n_classes, half)
        best = filled if filled >= GIVES_AWAY else float(by_rule.max())
        found.append(Suspect((name,), best, measure, float(by_rule[0])))
    found.sort(key=lambda suspect: -suspect.score)
    if not n_classes:
        alone = {suspect.columns[0] for suspect in found if suspect.score >= GIVES_AWAY}
        numeric = [i for i, name in enumerate(names) if i not in categorical and name not in alone]
        if len(terms := _formula(values[:, numeric], y)) > 1:
            found.insert(0, Suspect(tuple(names[numeric[i]] for i in terms), 1.0, measure, 0.0))
    return found


def _where_filled(x: Array, is_category: bool, y: Array, n_classes: int, half: Array) -> float:
    """The score on the rows that have a value: a leak may have been joined to only some."""
    filled = ~np.isnan(x)
    if filled.all():
        return 0.0
    x, y, half = x[filled], y[filled], half[filled]
    for side in (y[half], y[~half]):
        if len(side) < 50 or len(side) - np.bincount(codes_of(side)).max() < 15:
            return 0.0
    scores = [_rule_scores(x, is_category, y, n_classes, train) for train in (half, ~half)]
    return float(np.mean(scores, axis=0).max())


def sample_rows(rows: Array, y: Array, n_classes: int) -> Array:
    """Rare classes are kept whole, since a leak may show only in them."""
    if len(rows) <= _MAX_ROWS:
        return rows
    share: Array | float = _MAX_ROWS / len(rows)
    if n_classes:
        share = _MAX_ROWS / n_classes / np.bincount(y[rows])[y[rows]]
    return rows[np.random.RandomState(0).random_sample(len(rows)) < share]


def _halves(
    unit: Array, classes: Array | None, times: Array | None, random: np.random.RandomState
) -> Array:
    """Early and late if that parts no unit and shares out the classes; else dealt by class."""
    if times is not None:
        late = times > np.median(times)
        parted = np.isin(unit[late], unit[~late]).any()
        alike = classes is None or set(classes[late]) == set(classes[~late])
        if late.mean() > 0.25 and alike and not parted:
            return late
    deck = random.permutation(unit.max() + 1)
    if classes is not None:
        first_class = np.zeros(len(deck), int)
        first_class[unit] = classes
        deck = deck[np.argsort(first_class[deck], kind="stable")]
    return np.argsort(deck)[unit] % 2 == 0


def _rule_scores(
    x: Array, is_category: bool, y: Array, n_classes: int, train: Array
) -> list[float]:
    """The mean within bins; then for numbers the nearest neighbour and a straight line."""
    missing, test = np.isnan(x), ~train
    order = np.flatnonzero(train & ~missing)
    order = order[np.argsort(x[order], kind="stable")]
    known = x[order]
    if is_category or len(known) < 2 or known[0] == known[-1]:
        return [_binned(codes_of(np.nan_to_num(x, nan=np.inf)), y, n_classes, train)] * 3
    edges = known[np.append(True, known[1:] != known[:-1])]
    if len(edges) > _BINS:
        edges = np.unique(
            known[np.linspace(0, len(known) - 1, min(_BINS, len(known) // 4 + 2), dtype=int)]
        )
    bins = np.where(missing, len(edges), np.searchsorted((edges[1:] + edges[:-1]) / 2, x))
    nearest = y[order[np.searchsorted((known[1:] + known[:-1]) / 2, np.nan_to_num(x[test]))]]
    gaps = y[train & missing] if (train & missing).any() else y[train]
    if n_classes:
        nearest[missing[test]] = np.bincount(gaps).argmax()
        table = _counts(nearest, y[test], n_classes, n_classes)
        fine = _table_auc(np.eye(n_classes), table)
        ordered = 0.5
        if n_classes == 2:
            ranks = codes_of(np.nan_to_num(x[test], nan=known[len(known) // 2]))
            rising = np.mean(y[order[len(order) // 2 :]]) >= np.mean(y[order[: len(order) // 2]])
            up = np.linspace(0, 1, ranks.max() + 1)[:: 1 if rising else -1]
            table = _counts(ranks, y[test], len(up), 2)
            ordered = _table_auc(np.column_stack([1 - up, up]), table)
        return [_binned(bins, y, n_classes, train), fine, ordered]
    centred = known - known.mean()
    line = y[order].mean() + (x[test] - known.mean()) * (centred @ y[order]) / (centred @ centred)
    guesses = (np.where(missing[test], gaps.mean(), guess) for guess in (nearest, line))
    return [_binned(bins, y, 0, train), *(_r2(y[test], guess) for guess in guesses)]


def _binned(bins: Array, y: Array, n_classes: int, train: Array) -> float:
    size, test = int(bins.max()) + 1, ~train
    seen = np.bincount(bins[train], minlength=size) + 1e-6
    if not n_classes:
        means = (np.bincount(bins[train], y[train], size) + 1e-6 * y[train].mean()) / seen
        return _r2(y[test], means[bins[test]])
    counts = _counts(bins[train], y[train], size, n_classes)
    shares = (counts + 1e-6 * counts.sum(axis=0) / train.sum()) / seen[:, None]
    return _table_auc(shares, _counts(bins[test], y[test], size, n_classes))


def _counts(bins: Array, y: Array, size: int, n_classes: int) -> Array:
    return np.bincount(bins * n_classes + y, minlength=size * n_classes).reshape(size, n_classes)


def _table_auc(scores: Array, positives: Array) -> float:
    """The mean one-against-rest AUC, where both tables are (bins, classes)."""
    negatives = positives.sum(axis=1, keepdims=True) - positives
    n_positive, n_negative = positives.sum(axis=0), negatives.sum(axis=0)
    usable = np.minimum(n_positive, n_negative) >= _MIN_CLASS_ROWS
    if not usable.any():
        return 0.5
    # Lifting each class's scores above the last one's lets a single sort rank them all.
    level = codes_of((scores + 2.0 * np.arange(scores.shape[1])).ravel())
    at_level = np.bincount(level, negatives.ravel())
    below = (np.cumsum(at_level) - at_level / 2)[level].reshape(scores.shape)
    wins = (positives * (below - (np.cumsum(n_negative) - n_negative))).sum(axis=0)
    return float(np.mean(wins[usable] / (n_positive * n_negative)[usable]))


def _r2(y: Array, guess: Array) -> float:
    return 1 - float(np.mean((y - guess) ** 2) / y.var()) if y.var() else 0.0


def _formula(values: Array, y: Array) -> Array:
    """The columns of which `y` is a linear combination, a product or the log of one."""
    if len(terms := _exact_terms(values, y)):
        return terms
    # A column that may be negative is a rate of change.
    factors = values + (values <= 0).any(axis=0)
    usable = np.flatnonzero(~(factors <= 0).any(axis=0))
    for target in [y, np.log(y)] if (y > 0).all() else [y]:
        if len(terms := _exact_terms(np.log(factors[:, usable]), target)):
            break
    return usable[terms]


def _exact_terms(values: Array, y: Array) -> Array:
    """The columns of which `y` is a linear combination, if it is one."""
    gaps = np.isnan(values)
    for columns in (np.flatnonzero(gaps.mean(axis=0) <= most) for most in (0.0, 0.2)):
        rows = ~gaps[:, columns].any(axis=1)
        if not len(columns) or rows.sum() < len(columns) + 20 or not y[rows].std():
            continue
        x, target = values[np.ix_(rows, columns)], (y[rows] - y[rows].mean()) / y[rows].std()
        scales = np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
        steps, own_step = _rounding(x) / scales, _rounding(y[rows, None])[0] / y[rows].std()
        x = (x - x.mean(axis=0)) / scales
        x, kept = np.column_stack([x, np.ones(len(x))]), np.ones(len(x), bool)
        for _ in range(4):
            weights = np.linalg.lstsq(x[kept], target[kept], rcond=1e-9)[0]
            misses = np.abs(target - x @ weights)
            # Loose enough for values that were rounded when the file was saved.
            rounding = np.sqrt((((weights[:-1] * steps) ** 2).sum() + own_step**2) / 12)
            spread = np.sqrt(np.mean(misses[kept] ** 2))
            if spread < np.clip(1.2 * rounding, 1e-4, 0.03):
                return columns[np.abs(weights[:-1]) > max(1e-3, spread)]
            if spread > 0.3:
                break
            # A few typos or filled gaps must not hide the sum.
            kept = misses <= np.quantile(misses, 0.98)
        if not gaps.any():
            break
    return np.zeros(0, int)


def _rounding(values: Array) -> Array:
    """The last decimal of each column. Whole numbers of few values are counts, and exact."""
    steps, head = np.zeros(values.shape[1]), values[:200]
    for step in (1e-4, 1e-3, 1e-2, 1e-1, 1):
        steps[(np.abs(head / step - np.round(head / step)) < 1e-4).all(axis=0)] = step
    return steps * (values.std(axis=0) > 10 * steps)
