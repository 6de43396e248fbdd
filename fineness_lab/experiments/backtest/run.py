"""The one call: check the panel, tune, walk forward, price, and record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fineness_lab.engine.data import RunData, load_data
from fineness_lab.engine.seeds import resolve_seeds, seeded
from fineness_lab.engine.store import DEFAULT_OUT, output_root, require_writable
from fineness_lab.engine.workers import resolve_jobs
from fineness_lab.errors import require_integer
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest import storage
from fineness_lab.experiments.backtest.book import price_trades
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.forecasts import Forecasts
from fineness_lab.experiments.backtest.panel import Panel, prepare_panel
from fineness_lab.experiments.backtest.result import Backtest
from fineness_lab.experiments.backtest.rules import CostModel, TradePolicy
from fineness_lab.experiments.backtest.step_store import StepStore
from fineness_lab.experiments.backtest.suspects import find_suspects
from fineness_lab.experiments.backtest.synthetic import synthetic_panel
from fineness_lab.experiments.backtest.tuning import tuned
from fineness_lab.experiments.backtest.walk import (
    Forecaster,
    Step,
    build_forecaster,
    plan_steps,
    walk_forward,
)
from fineness_lab.models import Model

SYNTHETIC = "synthetic"


def backtest(
    panel: Any,
    *,
    stride: int = 30,
    policy: TradePolicy | str = "live",
    min_edge: float | None = None,
    directions: Sequence[str] | None = None,
    trade_on: str = "every_date",
    model: Any = "lgbm_baseline",
    model_params: Mapping[str, Any] | None = None,
    tune: int = 0,
    costs: CostModel | Mapping[str, float] | None = None,
    flat_stake: float = 1.0,
    min_train_rows: int = 20,
    min_profit: float = 0.0,
    resolution_lag: float | None = None,
    columns: Mapping[str, Any] | None = None,
    drop: Sequence[str] = (),
    vouch: Sequence[str] = (),
    plugin: str = "generic",
    seed: int = 0,
    jobs: int | None = None,
    cluster: Any = None,
    out: str | Path | None = DEFAULT_OUT,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
) -> Backtest:
    """Walk forward through a panel of quotes, training only on markets that had resolved.

    `panel` is a DataFrame, a path or "synthetic". `min_edge` and `directions` override the
    policy's own, which for "live" are 0.20 and both sides. `out=None` stores nothing.
    """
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
    )
    trials = require_integer("tune", tune) or Model.of(model).tune
    seeds = resolve_seeds(seed, optuna=seed if trials else None)
    pool: dict[str, Any] = {"jobs": resolve_jobs(jobs), "cluster": cluster}
    data = _load(panel, read_options)
    prepared = prepare_panel(data.table, config)
    suspects = find_suspects(prepared, config.vouch)
    if root := None if out is None else output_root(out):
        require_writable(root)
    with seeded(seeds):
        if trials:
            config = tuned(prepared, config, build_forecaster(config, seeds), trials, **pool)
        steps, forecaster = plan_steps(prepared, config), build_forecaster(config, seeds)
        predicted, fits = _predict_new_steps(prepared, steps, forecaster, root, pool)
    forecasts = Forecasts.of(prepared, steps, predicted, data.fingerprint.content_sha256)
    book = price_trades(forecasts, config, suspects)
    details = {
        "gate": book.gate().outcome,
        "fits": fits,
        "dates": len(prepared.days),
        "assumptions": prepared.notes,
        "suspects": suspects,
        "code": forecaster.model.code_versions(),
    }
    fingerprint = data.located(root, keep_data) if root else data.fingerprint
    record = storage.capture_run(config, seeds, fingerprint, book.metrics(), data.name, details)
    if root is None:
        return Backtest(book, record, {}, data.table)
    files = storage.run_files(forecasts, forecaster.model)
    return Backtest(book, storage.store_run(root, record, book, files), files, data.table)


def _load(panel: Any, read_options: Mapping[str, Any] | None) -> RunData:
    if isinstance(panel, str) and panel == SYNTHETIC and not Path(panel).is_file():
        return replace(load_data(synthetic_panel()), name=SYNTHETIC)
    return load_data(panel, read_options)


def _predict_new_steps(
    panel: Panel, steps: list[Step], forecaster: Forecaster, root: Path | None, pool: dict[str, Any]
) -> tuple[list[Array], int]:
    """Each step's predictions, and how many of the steps had to be fitted."""
    if root is None:
        return walk_forward(panel, steps, forecaster, progress="Refits", **pool), len(steps)
    store = StepStore(root, panel, forecaster)
    keys = {step: store.key(step) for step in steps}
    found = {step: stored for step in steps if (stored := store.get(keys[step])) is not None}
    new = [step for step in steps if step not in found]
    fitted = walk_forward(panel, new, forecaster, progress="Refits", **pool)
    for step, probabilities in zip(new, fitted, strict=True):
        store.put(keys[step], probabilities)
        found[step] = probabilities
    return [found[step] for step in steps], len(new)
