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
from fineness_lab.experiments.backtest.notes import SUPPLIED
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

    @cache
    def data() -> RunData:
        return used or checked_data(record, trusted=True)

    @cache
    def panel() -> Panel:
        return prepare_panel(data(), config)

    checks = RunChecks(record)
    checks.add_stored_data(lambda: data().table)
    checks.add_stored_files()
    if config.forecast is None:
        _add_giveaways(checks, book, panel)
        _add_timing(checks, book, panel)
        _add_controls(checks, book, record, panel)
    checks.add_recomputation(record.metrics, partial(_recounted, book))
    for cap in open_questions(record):
        checks.cap_at_l1(cap.step, cap.reason, cap.remedy)
    design = "a supplied forecast" if config.forecast else f"a refit every {config.stride} dates"
    return checks.verify(f"data {record.data.content_sha256[:12]}; {design}")


def _add_controls(
    checks: RunChecks, book: Book, record: ReproducibilityRecord, panel: Callable[[], Panel]
) -> None:
    config, model = book.config, model_of(book.config, record.read)

    @cache
    def controls() -> Controls:
        if not (steps := plan_steps(panel(), config)):
            raise LabError("no model was fitted")
        return Controls(panel(), steps, Forecaster(model, record.seeds, config.sklearn))

    chance, planted = lambda: controls().chance(), lambda aligned: controls().planted(aligned)
    checks.add_controls(chance, planted, "outcomes drawn from the prices")
    if not model.builtin and config.model not in config.vouch:
        checks.add_memory(
            lambda _, n: {config.model: controls().remembered(n)},
            {config.model: 0.0},
            lambda: controls().perfect(),
        )


def open_questions(record: ReproducibilityRecord) -> Iterator[Level]:
    details = details_of(record)
    supplied = [("splits", SUPPLIED)] * ("forecast" in record.config)
    for step, question in (*details.get("open_questions", {}).items(), *supplied):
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
        "Run it again." if book.forecasts.steps else "See why_no_trades.",
    )


def _sizes(steps: list[Step]) -> list[int]:
    return [step.train_rows for step in steps]


def _recounted(book: Book, corrupt: bool) -> dict[str, float]:
    quotes = book.forecasts.table
    if corrupt:
        # One prediction shows in the skill. Where none is scored, it takes all of them.
        scored = book.forecasts.settled
        first = quotes.index == scored[0] if len(scored) else np.ones(len(quotes), bool)
        flipped = (quotes["predicted_prob"] < 0.5).astype(float)
        quotes = quotes.assign(predicted_prob=quotes["predicted_prob"].mask(first, flipped))
    return recount(quotes, book.config.to_dict())
