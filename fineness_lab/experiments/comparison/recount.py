"""The metrics once more, from the predictions, by code that shares nothing with scoring."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

Fold = tuple[np.ndarray, np.ndarray, np.ndarray]


def recount(folds: Sequence[Fold], repeats: int) -> dict[str, float]:
    """`folds` holds (targets, scores, decisions) for each split, in order, of so many repeats."""
    y, p, decided = (np.concatenate(side) for side in zip(*folds, strict=True))
    if p.ndim == 1:
        mse = np.mean((y - p) ** 2)
        return {"rmse": mse**0.5, "mae": np.mean(abs(y - p)), "r2": 1 - mse / np.var(y)}
    truth, binary, eps = np.eye(p.shape[1])[y], p.shape[1] == 2, np.finfo(float).eps
    right = decided == y
    stated, happened = (p[:, 1], y) if binary else (p[np.arange(len(y)), decided], right)
    cell = np.arange(len(y)) * repeats // len(y) * 10 + np.clip(np.floor(stated * 10), 0, 9)
    per_repeat = np.array([_auc(*fold[:2]) for fold in folds]).reshape(repeats, -1)
    return {
        "accuracy": right.mean(),
        "auc": pd.DataFrame(per_repeat).mean(axis=1).mean(skipna=False),
        "log_loss": -np.log(np.clip((p * truth).sum(axis=1), eps, 1 - eps)).mean(),
        "brier": ((p - truth) ** 2)[:, int(binary) :].sum(axis=1).mean(),
        "ece": pd.Series(happened - stated).groupby(cell).sum().abs().sum() / len(y),
    }


def _auc(y: np.ndarray, p: np.ndarray) -> float:
    """By the rank sum of Mann and Whitney."""
    classes = np.arange(p.shape[1])[int(p.shape[1] == 2) :]
    member = y[:, None] == classes
    count = member.sum(axis=0)
    wins = (pd.DataFrame(p[:, classes]).rank().to_numpy() * member).sum(axis=0)
    pairs = count * (len(y) - count)
    areas = (wins - count * (count + 1) / 2)[pairs > 0] / pairs[pairs > 0]
    return float(areas.mean()) if len(areas) else np.nan
