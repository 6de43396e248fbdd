"""Synthetic tables, and what scikit-learn itself predicts on them."""

import subprocess
import sys

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing as rows_of  # documented, despite its name

NUMBERS = ["age", "income", "visits"]


def numbers(n=120, seed=0):
    """Three numeric columns, and a noisy score that rises with the first."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.normal(size=n), "income": rng.normal(size=n), "visits": rng.integers(0, 9, n)}
    )
    return X, (1.5 * X.age - X.income + 0.2 * (X.visits - 4) + rng.normal(size=n)).rename("y")


def mixed(n=120, seed=0):
    """The same with text, categories in their own order, gaps, flags and free text."""
    X, score = numbers(n, seed)
    rng, sizes = np.random.default_rng(seed + 1), ["small", "medium", "large"]
    X["plan"] = rng.choice(["yearly", "monthly", "trial"], n)
    X["size"] = pd.Categorical(rng.choice(sizes, n), sizes, ordered=True)
    X["branch"] = pd.Categorical(rng.choice([30, 10, 20], n), [30, 10, 20])
    X["balance"] = np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)).astype("float32")
    X["member"] = rng.random(n) < 0.4
    score = score + 2 * (X.plan == "trial") + 2 * (X.branch == 10)
    mood = np.where(score + rng.normal(size=n) > score.median(), "slow and rude", "quick and kind")
    X["note"] = [f"{words} on day {rng.integers(10, 20)}" for words in mood]
    return X, score.rename("y")


def labels(score, *names):
    """The score cut into classes. Of two, the second is the rarer."""
    shares = [0.7] if len(names) == 2 else np.arange(1, len(names)) / len(names)
    places = np.searchsorted(np.quantile(score, shares), score)
    return pd.Series([names[place] for place in places], score.index, name="y")


def fitted_by_hand(model, X, y, splits, **params):
    """For each split: the test positions, the model fitted on the rest, and the test rows."""
    for train, test in splits:
        given = {name: rows_of(values, train) for name, values in params.items()}
        fitted = clone(model).fit(rows_of(X, train), rows_of(y, train), **given)
        yield test, fitted, rows_of(X, test)


def predicted(c, model):
    """One model's rows of `c.predictions()`, by split and row."""
    table = c.predictions()
    return table[table["model"] == model].sort_values(["split", "row"], ignore_index=True)


def by_row(c, model, column="prediction"):
    return predicted(c, model).sort_values("row")[column].to_numpy()


def flags(c, kind):
    return [flag.text for flag in c.flags if flag.kind == kind]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)
