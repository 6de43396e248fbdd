"""The metrics once more, from the predictions, by code that shares nothing with scoring."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

Fold = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def recount(folds: Sequence[Fold], repeats: int, positive: int = 1) -> dict[str, float]:
    """`folds` holds (targets, scores, decisions, weights) for each split of so many repeats."""
    y, p, decided, w = (np.concatenate(side) for side in zip(*folds, strict=True))
    w = w / w.sum()
    if p.ndim == 1:
        mse = w @ (y - p) ** 2
        return {"rmse": mse**0.5, "mae": w @ abs(y - p), "r2": 1 - mse / (w @ (y - w @ y) ** 2)}
    truth, binary, eps = np.eye(p.shape[1])[y], p.shape[1] == 2, np.finfo(float).eps
    right = decided == y
    stated, happened = (
        (p[:, positive], y == positive) if binary else (p[np.arange(len(y)), decided], right)
    )
    cell = np.arange(len(y)) * repeats // len(y) * 10 + np.clip(np.floor(stated * 10), 0, 9)
    per_repeat = np.array([_auc(*fold[:2], fold[3]) for fold in folds]).reshape(repeats, -1)
    return {
        "accuracy": w @ right,
        "auc": pd.DataFrame(per_repeat).mean(axis=1).mean(skipna=False),
        "log_loss": -w @ np.log(np.clip((p * truth).sum(axis=1), eps, 1 - eps)),
        "brier": w @ ((p - truth) ** 2)[:, int(binary) :].sum(axis=1),
        "ece": pd.Series(w * (happened * 1.0 - stated)).groupby(cell).sum().abs().sum(),
    }


def _auc(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
    """By the trapezoids under the ROC curve."""
    areas = []
    for c in range(int(p.shape[1] == 2), p.shape[1]):
        steps = pd.DataFrame({"own": w * (y == c), "other": w * (y != c)}).groupby(p[:, c]).sum()
        if pairs := steps.own.sum() * steps.other.sum():
            areas.append(steps.own @ (steps.other.cumsum() - steps.other / 2) / pairs)
    return float(np.mean(areas)) if areas else np.nan
