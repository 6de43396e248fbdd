"""The evidence on which a backtest earns its level."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from fineness_lab.engine.data import RunData, checked_data
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.errors import LabError
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.config import model_of
from fineness_lab.experiments.backtest.controls import Controls
from fineness_lab.experiments.backtest.panel import Panel, prepare_panel
from fineness_lab.experiments.backtest.recount import recount
from fineness_lab.experiments.backtest.storage import details_of
from fineness_lab.experiments.backtest.suspects import find_suspects, not_vouched
from fineness_lab.experiments.backtest.walk import Forecaster, Step, plan_steps
from fineness_lab.models.features import Features
from fineness_lab.trust.checks import Checked, RunChecks, require
from fineness_lab.trust.levels import Level


def check(book: Book, record: ReproducibilityRecord, used: RunData | None) -> Checked:
    """`used` is the run's data, if it is still in memory."""
    config = book.config
    model = model_of(config, record.read)

    @cache
    def data() -> RunData:
        return used or checked_data(record, trusted=True)

    @cache
    def panel() -> Panel:
        return prepare_panel(data(), config)

    @cache
    def controls() -> Controls:
        if not (steps := plan_steps(panel(), config)):
            raise LabError("no model was fitted")
        return Controls(panel(), steps, Forecaster(model, record.seeds, config.sklearn))

    checks = RunChecks(record)
    checks.add_stored_data(lambda: data().table)
    _add_giveaways(checks, book, panel)
    _add_timing(checks, book, panel)
    checks.add_stored_files()
    chance, planted = lambda: controls().chance(), lambda aligned: controls().planted(aligned)
    checks.add_controls(chance, planted, "outcomes drawn from the prices")
    if not model.builtin and config.model not in config.vouch:
        checks.add_memory(
            lambda _, n: {config.model: controls().remembered(n)},
            {config.model: 0.0},
            lambda: controls().perfect(),
        )
    checks.add_recomputation(record.metrics, partial(_recounted, book))
    for cap in open_questions(record):
        checks.cap_at_l1(cap.step, cap.reason, cap.remedy)
    return checks.verify(
        f"data {record.data.content_sha256[:12]}; a refit every {config.stride} dates"
    )


def open_questions(record: ReproducibilityRecord) -> Iterator[Level]:
    details = details_of(record)
    for step, question in details.get("open_questions", {}).items():
        reason, _, remedy = question.partition(". ")
        yield Level("L1", f"{reason}.", remedy, step)
    if details.get("unstated_lag"):
        reason = "Nobody said when the markets resolved, so their last quotes were taken for that."
        yield Level("L1", reason, "Run it again with resolved_date or resolution_lag=.", "splits")


def _add_giveaways(checks: RunChecks, book: Book, panel: Callable[[], Panel]) -> None:
    def examine(suspects: tuple[str, ...]) -> None:
        require(not suspects, f"{', '.join(map(repr, suspects))} gives the outcome away")

    def copied() -> tuple[str, ...]:
        return find_suspects(replace(panel(), features=Features.signal(panel().happened)))

    checks.add(
        "data",
        "no feature gives the outcome away",
        examine,
        lambda: not_vouched(find_suspects(panel()), panel(), book.config),
        {"copy the outcome into a feature": copied},
        "Drop it with drop=, or vouch= for it if it really is known in time.",
    )


def _add_timing(checks: RunChecks, book: Book, panel: Callable[[], Panel]) -> None:
    def examine(seen: Panel) -> None:
        true, steps = panel(), plan_steps(seen, book.config)
        require(steps, "no model was fitted")
        last_quote = true.quotes.groupby("market")["date"].transform("max").to_numpy()
        for step in steps:
            rows = seen.known_before(step.date)
            early = (last_quote[rows] >= step.date) | (true.known_at[rows] >= true.days[step.date])
            when = true.date_label(step.date)
            require(not early.any(), f"the fit of {when} saw {early.sum():,} outcomes too early")
        require(
            _sizes(steps) == [s["train_rows"] for s in book.forecasts.steps],
            "other rows were trained on",
        )

    def known_when_quoted() -> Panel:
        return replace(panel(), known_at=panel().days[np.maximum(panel().date - 1, 0)])

    faults = {"treat outcomes as known a date before their quotes": known_when_quoted}
    name = "no outcome is used before it is known"
    checks.add(
        "splits",
        name,
        examine,
        panel,
        faults,
        "Run it again." if book.forecasts.steps else "Lower stride.",
    )


def _sizes(steps: list[Step]) -> list[int]:
    return [step.train_rows for step in steps]


def _recounted(book: Book, corrupt: bool) -> dict[str, float]:
    quotes = book.forecasts.table
    if corrupt:
        first = quotes.index == quotes["happened"].first_valid_index()
        flipped = (quotes["predicted_prob"] < 0.5).astype(float)
        quotes = quotes.assign(predicted_prob=quotes["predicted_prob"].mask(first, flipped))
    return recount(quotes, book.config.to_dict())
