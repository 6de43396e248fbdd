"""The resolved parameters of a backtest."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from fineness_lab.engine.files import plain
from fineness_lab.errors import InputError, require_choice, require_integer, require_number
from fineness_lab.experiments.backtest.rules import (
    CostModel,
    TradePolicy,
    from_mapping,
    require_stake,
)
from fineness_lab.models import Model


@dataclass(frozen=True)
class BacktestConfig:
    """Build one with `resolve`, which applies the defaults, or read one back with `from_dict`.

    `tuning` is provenance only. The first `held_back_dates` distinct dates are never traded,
    because a search has seen them. `model_spec` describes a model that a name cannot.
    """

    plugin: str
    model: str
    model_params: dict[str, Any]
    stride: int
    min_train_rows: int
    flat_stake: float
    costs: dict[str, float]
    policy: dict[str, Any]
    tuning: dict[str, Any] | None = None
    trade_on: str = "every_date"
    min_profit: float = 0.0
    resolution_lag: float | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    drop: list[str] = field(default_factory=list)
    vouch: list[str] = field(default_factory=list)
    held_back_dates: int = 0
    model_spec: dict[str, Any] | None = None
    _given_model: Model | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.plugin, str) or not self.plugin.strip():
            raise InputError(f"plugin must name the market family; got {self.plugin!r}.")
        require_choice("trade_on", self.trade_on, ("every_date", "refit_dates"))
        for name in ("model_params", "columns"):
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{name} must be a mapping; got {getattr(self, name)!r}.")
        lag = self.resolution_lag
        self.__dict__.update(
            stride=require_integer("stride", self.stride, 1),
            min_train_rows=require_integer("min_train_rows", self.min_train_rows, 1),
            held_back_dates=require_integer("held_back_dates", self.held_back_dates),
            flat_stake=require_stake("flat_stake", self.flat_stake),
            min_profit=require_number("min_profit", self.min_profit, -1e12, 1e12),
            resolution_lag=None if lag is None else require_number("resolution_lag", lag, 0, 1e12),
            costs=asdict(self.cost_model),
            policy=plain(asdict(self.trade_policy)),
            columns=plain(self.columns),
            drop=name_list("drop", self.drop),
            vouch=name_list("vouch", self.vouch),
        )

    @classmethod
    def resolve(
        cls,
        plugin: str,
        model: Any = "lgbm_baseline",
        model_params: Mapping[str, Any] | None = None,
        stride: int = 30,
        min_train_rows: int = 20,
        flat_stake: float = 1.0,
        costs: CostModel | Mapping[str, float] | None = None,
        policy: TradePolicy | str = "live",
        min_edge: float | None = None,
        tuning: Mapping[str, Any] | None = None,
        *,
        directions: Any = None,
        **options: Any,
    ) -> "BacktestConfig":
        """Apply every default and validate. `options` are the fields from `trade_on` onward."""
        values = {
            "plugin": plugin,
            "model": model if isinstance(model, str) else "",
            "model_params": {} if model_params is None else model_params,
            "stride": stride,
            "min_train_rows": min_train_rows,
            "flat_stake": flat_stake,
            "costs": {} if costs is None else costs,
            "policy": TradePolicy.of(policy, min_edge, directions),
            "tuning": plain(tuning),
        }
        config = from_mapping(cls, values | options, "the config")
        return config.with_model(Model.of(Model.of(model).with_params(config.model_params)))

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> "BacktestConfig":
        """Read a config back from a record. This imports and runs nothing that it names."""
        return from_mapping(cls, deepcopy(d), "the config")

    def to_dict(self) -> dict[str, Any]:
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.init}
        absent = [name for name in ("tuning", "model_spec") if values[name] is None]
        return plain({name: value for name, value in values.items() if name not in absent})

    @property
    def cost_model(self) -> CostModel:
        return from_mapping(CostModel, self.costs, "costs")

    @property
    def trade_policy(self) -> TradePolicy:
        return from_mapping(TradePolicy, self.policy, "policy")

    def changed(self, **changes: Any) -> "BacktestConfig":
        """Other settings for the same model."""
        config = replace(self, **changes)
        config.__dict__["_given_model"] = self._given_model
        return config

    def with_model(self, model: Model) -> "BacktestConfig":
        description, pickled = model.stored
        named = isinstance(model.learner, str) and pickled is None
        config = replace(
            self,
            model=self.model or (model.learner if named else model.default_name),
            model_params=description.get("params", {}),
            model_spec=None if named else description,
        )
        config.__dict__["_given_model"] = model
        return config

    def restored_model(self, read: Callable[[str], bytes] | None = None) -> Model:
        """The model, which may run the config's code. `read` gives a file of the run's folder."""
        if self._given_model is not None:
            return self._given_model
        description = self.model_spec or {"learner": self.model, "params": self.model_params}
        return Model.restore(description, read or _no_folder)


def name_list(what: str, names: Any) -> list[str]:
    """Column names from a list, or from one name."""
    if not isinstance(names, str | list | tuple | set | None):
        raise InputError(f"{what} must be a list of column names; got {names!r}.")
    ordered = sorted(names) if isinstance(names, set) else names or []
    return [names] if names and isinstance(names, str) else [str(name) for name in ordered]


def _no_folder(name: str) -> bytes:
    raise InputError(
        f"The model is kept in the run's folder, as {name}. Reproduce the run from that folder."
    )
