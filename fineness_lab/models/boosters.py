"""LightGBM and AutoGluon behind the usual fit and predict."""

import shutil
import tempfile
import weakref
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_WRAPPER_PARAMS = ("class_weight", "importance_type")


class LightGBM:
    """LightGBM's own defaults, through its native interface, which skips a copy of the model."""

    def __init__(
        self, classification: bool, seed: int, categorical: tuple[int, ...], params: dict[str, Any]
    ) -> None:
        self.classification, self.seed = classification, seed
        self.categorical, self.params = categorical, params

    @staticmethod
    @cache
    def known_params() -> dict[str, str]:
        """Every parameter and alias, with its main name. LightGBM itself ignores misspelt ones."""
        from lightgbm.basic import _ConfigAliases

        # No public name gives this table.
        aliases = _ConfigAliases._get_all_param_aliases() | {n: [n] for n in _WRAPPER_PARAMS}
        return {alias: name for name, names in aliases.items() for alias in names}

    def fit(self, x: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> "LightGBM":
        import lightgbm
        from sklearn.utils.class_weight import compute_sample_weight

        classes = int(y.max()) + 1 if self.classification else 0
        task: dict[str, Any] = {"objective": "binary" if classes == 2 else "regression"}
        if classes > 2:
            task = {"objective": "multiclass", "num_class": classes}
        fixed = {"deterministic": True, "num_threads": 1, "verbosity": -1, "seed": self.seed}
        params = task | fixed | {self.known_params()[k]: value for k, value in self.params.items()}
        if not params.keys() & {"force_row_wise", "force_col_wise"}:
            # By rows is the faster on one thread. On more, only by columns repeats exactly.
            params["force_row_wise" if params["num_threads"] == 1 else "force_col_wise"] = True
        by_class, _ = (params.pop(name, None) for name in _WRAPPER_PARAMS)
        if by_class is not None and self.classification:
            weights = compute_sample_weight(by_class, y)
            sample_weight = weights if sample_weight is None else weights * sample_weight
        categorical: Any = list(self.categorical) or "auto"
        data = lightgbm.Dataset(x, y, weight=sample_weight, categorical_feature=categorical)
        self.booster = lightgbm.train(params, data, keep_training_booster=True)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster.predict(x, num_threads=1))

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        p = self.predict(x)
        return p if p.ndim == 2 else np.column_stack([1 - p, p])


class AutoGluon:
    """A TabularPredictor in a temporary folder. `params` go to its `fit`."""

    def __init__(
        self, classification: bool, seed: int, device: str, params: dict[str, Any]
    ) -> None:
        self.classification, self.seed, self.device = classification, seed, device
        self.params = {"presets": "medium_quality", "time_limit": 60} | params

    def fit(self, x: pd.DataFrame, y: np.ndarray) -> "AutoGluon":
        from autogluon.tabular import TabularPredictor

        kind = (
            "regression" if not self.classification else "multiclass" if y.max() > 1 else "binary"
        )
        self.predictor = TabularPredictor(
            "target",
            problem_type=kind,
            path=self._folder(),
            verbosity=0,
            learner_kwargs={"random_state": self.seed, "label_count_threshold": 1},
        )
        resources = {"num_cpus": 1, "num_gpus": int(self.device == "cuda")}
        self.predictor.fit(x.assign(target=y), **resources | self.params)
        self.predictor.persist()
        return self

    def predict(self, x: pd.DataFrame) -> np.ndarray:
        return self.predictor.predict(x).to_numpy()

    def predict_proba(self, x: pd.DataFrame) -> np.ndarray:
        return self.predictor.predict_proba(x).sort_index(axis=1).to_numpy()

    def leaderboard(self) -> pd.DataFrame:
        return self.predictor.leaderboard()

    def _folder(self) -> str:
        folder = tempfile.mkdtemp(prefix="autogluon-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def __getstate__(self) -> dict[str, Any]:
        """The predictor lives in files, so a retained model carries them."""
        folder = Path(self.predictor.path)
        files = [file for file in folder.rglob("*") if file.is_file()]
        return self.__dict__ | {"predictor": {f.relative_to(folder): f.read_bytes() for f in files}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from autogluon.tabular import TabularPredictor

        folder = Path(self._folder())
        for name, data in state["predictor"].items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        self.__dict__.update(state | {"predictor": TabularPredictor.load(str(folder))})
        self.predictor.persist()
