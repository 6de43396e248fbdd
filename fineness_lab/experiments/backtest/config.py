"""The resolved parameters of a backtest."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from fineness_lab.engine.config import Config
from fineness_lab.engine.files import plain
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.errors import InputError, require_choice, require_integer, require_number
from fineness_lab.experiments.backtest.rules import (
    CostModel,
    TradePolicy,
    from_mapping,
    require_stake,
)
from fineness_lab.models.spec import (
    Model,
    checked_model,
    restored_model,
    sklearn_settings,
    with_params,
)

DEFAULT_BANKROLL = 1000.0


@dataclass(frozen=True)
class BacktestConfig(Config):
    """The settings of a backtest. `resolve` applies the defaults, and `from_dict` reads them back.

    Attributes
    ----------
    plugin, stride, min_train_rows, flat_stake, trade_on, min_profit, resolution_lag
        As in `backtest`.
    columns, drop, vouch, study, model_params, forecast, odds, window, kelly, bankroll
        As in `backtest`.
    model : str
        The model's name.
    model_spec : dict, optional
        Describes a model that a name cannot.
    costs, policy : dict
        The fields of a `CostModel` and of a `TradePolicy`.
    tuning : dict, optional
        What a search tried. It changes no result.
    held_back_dates : int
        The first dates, which a search has seen and so are never traded.
    sklearn : dict
        What `sklearn.set_config` had changed.
    skill_against : {"fair", "quoted"}
        Whether skill is measured against prices without a bookmaker's margin, or with it.
    lag_in_whole_days : bool
        Whether a whole `resolution_lag` reaches to the end of a day, and not to the quote's hour.

    Examples
    --------
    >>> fl.BacktestConfig.resolve("weather", stride=60).trade_policy.min_edge
    0.2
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
    study: str | None = None
    skill_against: str = "fair"
    sklearn: dict[str, Any] = field(default_factory=dict)
    forecast: str | None = None
    odds: str | None = None
    window: float | None = None
    kelly: float | None = None
    bankroll: float | None = None
    lag_in_whole_days: bool = True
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
        for name, most in (("window", 1e12), ("kelly", 10), ("bankroll", 1e15)):
            if (value := getattr(self, name)) is not None:
                self.__dict__[name] = require_number(name, value, 1e-9, most)
        if self.kelly is not None and self.bankroll is None:
            self.__dict__["bankroll"] = DEFAULT_BANKROLL
        cost = self.flat_stake * (1 + self.cost_model.fee_rate)
        if self.kelly is None and self.bankroll is not None and self.bankroll < cost:
            raise InputError(
                f"A bankroll of {self.bankroll:g} does not cover one stake and its fee, {cost:g}. "
                "Lower flat_stake, or give kelly=."
            )
        if self.odds is not None:
            require_choice("odds", self.odds, ("decimal", "fractional", "american"))
        if not isinstance(self.forecast, str | None):
            raise InputError(
                f"forecast must be the name of a column; got a {type(self.forecast).__name__}. "
                "Add your probabilities to the panel, and name them."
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
        """Apply every default, and validate.

        Parameters
        ----------
        plugin, model, model_params, stride, min_train_rows, flat_stake
            As in `backtest`.
        costs, policy, min_edge, directions
            As in `backtest`.
        tuning : dict, optional
            What a search tried, to keep in the record.
        **options
            The other attributes, from `trade_on` onward.

        Returns
        -------
        BacktestConfig
        """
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
        if config.forecast is not None:
            return replace(config, model="supplied")
        model = checked_model(with_params(checked_model(model), config.model_params))
        return with_model(replace(config, sklearn=sklearn_settings(model)), model)

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> "BacktestConfig":
        """Read settings back. This imports and runs nothing that they name.

        Parameters
        ----------
        d : mapping
            What `to_dict` gave, such as `record.config`.

        Returns
        -------
        BacktestConfig
        """
        return from_mapping(cls, deepcopy(d), "the config")

    def to_dict(self) -> dict[str, Any]:
        """Give the settings as a record holds them.

        Returns
        -------
        dict
        """
        optional = (
            "tuning",
            "model_spec",
            "study",
            "forecast",
            "odds",
            "window",
            "kelly",
            "bankroll",
        )
        return {k: v for k, v in super().to_dict().items() if v is not None or k not in optional}

    @property
    def cost_model(self) -> CostModel:
        return from_mapping(CostModel, self.costs, "costs")

    @property
    def trade_policy(self) -> TradePolicy:
        return from_mapping(TradePolicy, self.policy, "policy")


def config_of(record: ReproducibilityRecord) -> BacktestConfig:
    stored = record.config
    if record.schema_version < 2:
        # Schema 1 took a lag that was not given for 0, and left the margin in the prices.
        stored = stored | {
            "resolution_lag": stored.get("resolution_lag") or 0.0,
            "skill_against": "quoted",
            "lag_in_whole_days": False,
        }
    return BacktestConfig.from_dict(stored)


def changed(config: BacktestConfig, **changes: Any) -> BacktestConfig:
    """Other settings for the same model."""
    other = replace(config, **changes)
    other.__dict__["_given_model"] = config._given_model
    return other


def with_model(config: BacktestConfig, model: Model) -> BacktestConfig:
    description, pickled = model.stored
    named = isinstance(model.learner, str) and pickled is None and not model.drop
    config = replace(
        config,
        model=config.model or (model.learner if named else model.default_name),
        model_params=description.get("params", {}),
        model_spec=None if named else description,
    )
    config.__dict__["_given_model"] = model
    return config


def model_of(config: BacktestConfig, read: Callable[[str], bytes] | None = None) -> Model:
    """The model, which may run the config's code. `read` gives a file of the run's folder."""
    if config._given_model is not None:
        return config._given_model
    description = config.model_spec or {"learner": config.model, "params": config.model_params}
    return restored_model(description, read or _no_folder)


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
