"""The one call: check the panel, tune, walk forward, price, and record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fineness_lab.engine.data import RunData, load_data
from fineness_lab.engine.execution import Resources, run_experiment
from fineness_lab.engine.seeds import resolve_seeds
from fineness_lab.engine.store import DEFAULT_OUT, output_root, require_writable
from fineness_lab.engine.workers import resolve_jobs
from fineness_lab.errors import InputError, require_integer
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.experiment import BacktestExperiment
from fineness_lab.experiments.backtest.panel import prepare_panel
from fineness_lab.experiments.backtest.result import Backtest
from fineness_lab.experiments.backtest.rules import CostModel, TradePolicy
from fineness_lab.experiments.backtest.suspects import not_vouched
from fineness_lab.experiments.backtest.synthetic import synthetic_panel
from fineness_lab.experiments.backtest.tuning import tuned
from fineness_lab.experiments.backtest.walk import build_forecaster
from fineness_lab.models.spec import checked_model
from fineness_lab.progress import interruptible

SYNTHETIC = "synthetic"


@interruptible()
def backtest(
    panel: Any,
    *,
    forecast: str | None = None,
    odds: str | None = None,
    stride: int = 30,
    window: float | None = None,
    policy: TradePolicy | str = "live",
    min_edge: float | None = None,
    directions: Sequence[str] | None = None,
    trade_on: str = "every_date",
    model: Any = "lgbm_baseline",
    model_params: Mapping[str, Any] | None = None,
    tune: int = 0,
    costs: CostModel | Mapping[str, float] | None = None,
    flat_stake: float = 1.0,
    kelly: float | None = None,
    bankroll: float | None = None,
    min_train_rows: int = 20,
    min_profit: float = 0.0,
    resolution_lag: float | None = None,
    columns: Mapping[str, Any] | None = None,
    drop: Sequence[str] = (),
    vouch: Sequence[str] = (),
    plugin: str = "generic",
    study: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: Any = None,
    out: str | Path | None = DEFAULT_OUT,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
) -> Backtest:
    """Walk forward through a panel of quotes, training only on markets that had resolved.

    Parameters
    ----------
    panel : DataFrame, str or Path
        A row for each market, date and outcome; a file of those; or ``"synthetic"``.
    forecast : str, optional
        A column of your own probabilities, to trade with no fit. The run is at most L1.
    odds : {"decimal", "fractional", "american"}, optional
        How the panel's prices are written; by default from 0 to 1.
    stride : int
        Refit at every `stride`-th distinct date.
    window : float, optional
        Train only on quotes that are at most so many days old.
    policy : {"live", "top-bin-yes"} or TradePolicy
        The best edge after costs, or YES on the most probable outcome.
    min_edge : float, optional
        The least edge that is worth a trade; by default 0.20.
    directions : list of {"yes", "no"}, optional
        The sides that may be bought; by default both.
    trade_on : {"every_date", "refit_dates"}
        The dates on which quotes are traded.
    model : str, estimator or Model
        Any model of `compare` that gives probabilities.
    model_params : dict, optional
        Parameters to set on it.
    tune : int
        Optuna trials on the earlier dates, which are then not traded.
    costs : CostModel or dict, optional
        Fees and slippage; by default a fee of 30 basis points.
    flat_stake : float
        The stake of each trade.
    kelly : float, optional
        Stake this fraction of the Kelly bet instead, such as 0.25. The gate then judges growth.
    bankroll : float, optional
        The money at the start; with `kelly`, by default 1000. No stake exceeds what is free.
    min_train_rows : int
        The resolved rows that a refit needs.
    min_profit : float
        The profit per trade that the gate asks for.
    resolution_lag : float, optional
        The most days from a market's last quote to its result. It is needed unless the panel has
        a ``resolved_date`` column.
    columns : dict, optional
        The panel's own name for each role, such as ``{"market_id": "ticker"}``.
    drop : list of str
        Features to leave out.
    vouch : list of str
        Features that give the outcome away and really are known in time; or the model's name, if
        it holds a part that was trained on other markets; ``"skill"``, if a skill that looks too
        good is real; ``"markets"``, if markets that end alike really are separate; ``"closing"``,
        if an input that follows the closing price was known in time.
    plugin : str
        A name for the market family, which the record keeps.
    study : str, optional
        Only runs of the same study count as attempts at one question.
    seed : int
        The seed of the model and of the search.
    jobs : int, optional
        Refits at a time; by default one a core. It changes no result.
    cluster : Dask client or address, optional
        Run the refits there.
    out : str, Path or None
        The output folder. None stores nothing.
    keep_data : bool
        Keep a panel that has no file beside the run, so that it can be reproduced.
    read_options : dict, optional
        Options of `read_table`, for a file.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> b = fl.backtest(fl.synthetic_panel(edge=0.25, markets=600), out=None)
    >>> b.gate().outcome
    'PASS'
    """
    if forecast is not None and (
        model != "lgbm_baseline"
        or model_params
        or tune
        or window
        or drop
        or trade_on != "every_date"
    ):
        raise InputError(
            "A supplied forecast is not fitted, so it takes no model, model_params, tune, window, "
            "drop or trade_on."
        )
    config = BacktestConfig.resolve(
        plugin,
        model,
        model_params,
        stride,
        min_train_rows,
        flat_stake,
        costs,
        policy,
        min_edge,
        directions=directions,
        trade_on=trade_on,
        min_profit=min_profit,
        resolution_lag=resolution_lag,
        columns={} if columns is None else columns,
        drop=drop,
        vouch=vouch,
        study=None if study is None else str(study),
        forecast=forecast,
        odds=odds,
        window=window,
        kelly=kelly,
        bankroll=bankroll,
    )
    trials = require_integer("tune", tune) or checked_model(model).tune
    seeds = resolve_seeds(seed, optuna=seed if trials else None)
    resources = Resources(resolve_jobs(jobs), cluster)
    data = _load(panel, read_options)
    prepared = prepare_panel(data, config)
    not_vouched((), prepared, config)  # refuses a wrong name before any fit
    if root := None if out is None else output_root(out):
        require_writable(root)
    if trials:
        config = tuned(prepared, config, build_forecaster(config, seeds), trials, resources)
    experiment = BacktestExperiment(config, data, seeds, prepared)
    return Backtest(*run_experiment(experiment, root, resources, keep_data=keep_data), data)


def _load(panel: Any, read_options: Mapping[str, Any] | None) -> RunData:
    if isinstance(panel, str) and panel == SYNTHETIC and not Path(panel).is_file():
        return replace(load_data(synthetic_panel()), name=SYNTHETIC)
    return load_data(panel, read_options)
