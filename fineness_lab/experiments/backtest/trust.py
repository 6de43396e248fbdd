"""The evidence on which a backtest earns its level."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from fineness_lab.engine.data import checked_table
from fineness_lab.errors import LabError
from fineness_lab.experiments.backtest.controls import Controls
from fineness_lab.experiments.backtest.panel import Panel, prepare_panel
from fineness_lab.experiments.backtest.recount import recount
from fineness_lab.experiments.backtest.result import Backtest
from fineness_lab.experiments.backtest.storage import run_file
from fineness_lab.experiments.backtest.suspects import find_suspects
from fineness_lab.experiments.backtest.walk import Forecaster, Step, plan_steps
from fineness_lab.models import Features
from fineness_lab.trust.checks import RunChecks, RunLedger, require


def certify(b: Backtest, used: pd.DataFrame | None) -> RunLedger:
    """`used` is the run's table, if it is still in memory."""
    record, config = b.record, b.config

    @cache
    def table() -> pd.DataFrame:
        return checked_table(record.data, record.root) if used is None else used

    @cache
    def panel() -> Panel:
        return prepare_panel(table(), config)

    @cache
    def controls() -> Controls:
        if not (steps := plan_steps(panel(), config)):
            raise LabError("no model was fitted")
        return Controls(panel(), steps, Forecaster(model, record.seeds))

    model = config.restored_model(partial(run_file, record))
    checks = RunChecks(record)
    checks.add_stored_data(table)
    _add_giveaways(checks, b, panel)
    _add_timing(checks, b, panel)
    checks.add_stored_files()
    chance, planted = lambda: controls().chance(), lambda aligned: controls().planted(aligned)
    checks.add_controls(chance, planted, "outcomes drawn from the prices")
    checks.add_recomputation(record.metrics, partial(_recounted, b))
    scope = f"data {record.data.content_sha256[:12]}; a refit every {config.stride} dates"
    return checks.verify(scope, model.code_versions())


def _add_giveaways(checks: RunChecks, b: Backtest, panel: Callable[[], Panel]) -> None:
    def examine(suspects: tuple[str, ...]) -> None:
        require(not suspects, f"{', '.join(map(repr, suspects))} gives the outcome away")

    def copied() -> tuple[str, ...]:
        return find_suspects(replace(panel(), features=Features.signal(panel().happened)))

    checks.add(
        "data",
        "no feature gives the outcome away",
        examine,
        lambda: find_suspects(panel(), b.config.vouch),
        {"copy the outcome into a feature": copied},
        "Drop it with drop=, or vouch= for it if it really is known in time.",
    )


def _add_timing(checks: RunChecks, b: Backtest, panel: Callable[[], Panel]) -> None:
    def examine(seen: Panel) -> None:
        true, steps = panel(), plan_steps(seen, b.config)
        require(steps, "no model was fitted")
        last_quote = true.quotes.groupby("market")["date"].transform("max").to_numpy()
        for step in steps:
            rows = seen.known_before(step.date)
            early = (last_quote[rows] >= step.date) | (true.known_at[rows] >= true.days[step.date])
            when = true.date_label(step.date)
            require(not early.any(), f"the fit of {when} saw {early.sum():,} outcomes too early")
        require(_sizes(steps) == [s["train_rows"] for s in b.steps], "other rows were trained on")

    def known_when_quoted() -> Panel:
        return replace(panel(), known_at=panel().days[np.maximum(panel().date - 1, 0)])

    faults = {"treat outcomes as known a date before their quotes": known_when_quoted}
    name = "no outcome is used before it is known"
    checks.add(
        "splits", name, examine, panel, faults, "Run it again." if b.steps else "Lower stride."
    )
    if any("seen the future" in note for note in b.record.details.get("assumptions", ())):
        reason = "Some markets stayed open for longer than resolution_lag allows."
        checks.cap_at_l1("splits", reason, "Add a resolved_date column.")


def _sizes(steps: list[Step]) -> list[int]:
    return [step.train_rows for step in steps]


def _recounted(b: Backtest, corrupt: bool) -> dict[str, float]:
    quotes = b.book.forecasts.table
    if corrupt:
        first = quotes.index == quotes["happened"].first_valid_index()
        flipped = (quotes["predicted_prob"] < 0.5).astype(float)
        quotes = quotes.assign(predicted_prob=quotes["predicted_prob"].mask(first, flipped))
    return recount(quotes, b.config.to_dict())
