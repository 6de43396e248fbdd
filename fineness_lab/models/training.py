"""The rows that a fit learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fineness_lab.models.features import Features
from fineness_lab.models.spec import Model


@dataclass(frozen=True, eq=False)
class Training:
    """What a fit needs besides its model.

    `y` holds class numbers below `n_classes`, or values if that is 0. `written` has each class's
    label as the user wrote it or, for a regression, just the target's type and name. `metadata` has
    a value a row for the estimators that ask for it, such as `groups`. `rows` are the positions in
    the table, once some have been taken.
    """

    features: Features
    y: np.ndarray
    n_classes: int
    written: pd.Series | None = None
    metadata: Mapping[str, np.ndarray] = field(default_factory=dict)
    preprocess: str = "ordinal"
    device: str = "cpu"
    rows: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Training":
        metadata = {name: values[rows] for name, values in self.metadata.items()}
        features, positions = (
            self.features.take(rows),
            rows if self.rows is None else self.rows[rows],
        )
        return replace(self, features=features, y=self.y[rows], metadata=metadata, rows=positions)

    def for_models(self, *models: Model) -> "Training":
        builtin = [model.builtin is not None for model in models]
        return replace(self, features=self.features.holding(any(builtin), not all(builtin)))

    @property
    def labels(self) -> pd.Series:
        return pd.Series(range(self.n_classes)) if self.written is None else self.written

    def classes_seen(self, as_sklearn: bool) -> np.ndarray:
        """The classes in these rows. scikit-learn sorts text by code points: "10" before "9"."""
        seen, labels = (
            np.unique(self.y) if self.n_classes else np.zeros(0, int),
            self.labels.tolist(),
        )
        are_text = self.n_classes and all(isinstance(label, str) for label in labels)
        return np.array(sorted(seen, key=labels.__getitem__)) if as_sklearn and are_text else seen


def codes_seen(features: Features, column: int, limit: int | None = None) -> np.ndarray:
    """New codes for the categories in these rows, or the commonest `limit`; NaN for the rest."""
    values = features.values[:, column]
    size = len(features.encoder.levels[features.encoder.names[column]])
    counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=size + 1)
    kept = np.flatnonzero(counts)
    if limit is not None and len(kept) > limit:
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[:limit]])
    codes = np.full(size + 1, np.nan)
    codes[kept] = np.arange(len(kept))
    return codes
