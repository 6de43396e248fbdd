"""The settings of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from fineness_lab.engine.config import Config
from fineness_lab.engine.record import ReproducibilityRecord

OWN_SPLITS = "own"
_SUPPLIED = ("predictions", "classes", "features")
_SHARED = ("target", "task", "metric", "own_metric", "positive", "group", "time", "weight", "study")


@dataclass(frozen=True)
class ComparisonConfig(Config):
    """It has `models` to fit, or the columns that hold each model's supplied `predictions`.

    With the user's own splits, `cv` is "own", `splitter` describes them and the run keeps them.
    `metric` is empty if none was named. `own_metric` describes one that is the user's function.
    `positive` is a class number. `sklearn` holds what `sklearn.set_config` had changed.
    `copies_among` says whether copied rows are sought in the whole "table" or in its "features".
    `recorded_seeds` says whether recorded metrics are of "all" seeds or of the "first".
    """

    target: str = ""
    task: str | None = None
    metric: str = ""
    own_metric: dict[str, bool] | None = None
    tune_on_metric: bool = False
    positive: int | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    study: str | None = None
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    cv: str = "holdout"
    splitter: str | None = None
    cv_seed: int = 0
    test_size: float = 0.25
    seeds: list[int] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    vouch: list[str] = field(default_factory=list)
    preprocess: str = "ordinal"
    copies: str = "auto"
    copies_among: str = "table"
    recorded_seeds: str = "all"
    sklearn: dict[str, Any] = field(default_factory=dict)
    device: str = "cpu"
    timeout: float | None = None
    memory_limit_mb: float | None = None
    smoke: bool = False
    race: bool = False
    predictions: dict[str, list[str]] = field(default_factory=dict)
    classes: list[Any] | None = None
    features: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, record: ReproducibilityRecord) -> Self:
        return cls.migrated(record.config, record.schema_version)

    @classmethod
    def migrated(cls, stored: Mapping[str, Any], schema_version: int) -> Self:
        older = {"copies_among": "features", "recorded_seeds": "first"}
        # Schema 1 wrote the default metric as if it had been named.
        older |= {"metric": ""} if stored.get("metric") in ("accuracy", "rmse") else {}
        return cls.from_dict({**stored, **(older if schema_version < 2 else {})})

    def to_dict(self) -> dict[str, Any]:
        supplied = bool(self.predictions)
        return {
            name: value
            for name, value in super().to_dict().items()
            if name in _SHARED or (name in _SUPPLIED) == supplied
        }

    def feature_names(self, columns: list[str]) -> list[str]:
        if self.predictions:
            return self.features
        roles = {self.target, self.group, self.time, self.weight, *self.drop}
        return [name for name in columns if name not in roles]
