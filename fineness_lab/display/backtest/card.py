"""The card of a backtest."""

import math
from typing import Any

from fineness_lab.display import html
from fineness_lab.display.trust import beside_headline
from fineness_lab.displayable import card_of
from fineness_lab.estimates import Decision
from fineness_lab.estimates.digits import interval_text, rounded, with_error
from fineness_lab.estimates.verdicts import FAIL, PASS
from fineness_lab.experiments.backtest.result import Backtest


def gate_sentence(gate: Decision) -> str:
    if math.isinf(gate.high - gate.low):
        return f"The profit cannot be judged: {gate.estimate.method}."
    place = {PASS: "lies above", FAIL: "lies below"}.get(gate.outcome, "reaches across")
    interval = interval_text(gate.low, gate.high, gate.estimate.se)
    meaning = {PASS: "", FAIL: ": the strategy falls short"}.get(gate.outcome, ": no edge is shown")
    return f"After costs, the 95% interval {interval} {place} {gate.at_least:g}{meaning}."


@card_of.register(Backtest)
def backtest_html(b: Backtest) -> str:
    gate, book = b.gate(), b.book
    notes = [beside_headline(b.trust, b.attempts()), *map(html.caution, b.notes)]
    settings = html.folded("Settings", html.table([], _settings(b)))
    if not book.num_trades:
        title = "Backtest: no trades"
        return html.card(title, b.why_no_trades, *notes, settings, outcome=gate.outcome)
    facts = [
        ("Trades", f"{book.num_trades:,} settled, {book.num_open:,} open"),
        ("Total profit", html.estimate_text(b.total_pnl)),
        ("Hit rate", html.estimate_text(b.hit_rate)),
        ("Brier skill over the market", html.estimate_text(b.skill)),
        ("Log-loss skill over the market", html.estimate_text(b.log_loss_skill)),
        ("The edge is gone at a fee of", _break_even(b)),
    ]
    return html.card(
        f"Backtest: {b.pnl_per_trade} per trade of {b.config.flat_stake:g}",
        gate_sentence(gate),
        html.decision_bar(gate),
        *notes,
        html.table([], facts),
        _segments(b),
        settings,
        outcome=gate.outcome,
    )


def _break_even(b: Backtest) -> Any:
    if b.break_even_bps.value <= 0:
        return "0: these trades lose even without a fee"
    return html.join(html.estimate_text(b.break_even_bps), " basis points")


def _segments(b: Backtest) -> html.Html | None:
    segments = b.segments()
    if len(segments) < 2:
        return None
    rows = [
        (
            row.segment,
            f"{row.trades:,}",
            f"{row.open:,}",
            with_error(row.pnl_per_trade, row.se) if row.trades else rounded(math.nan, 0),
            interval_text(row.low, row.high, row.se),
            html.badge(row.gate),
        )
        for row in segments.itertuples()
    ]
    headers = ["Segment", "Trades", "Open", "Profit per trade", "Joint 95% interval", "Gate"]
    return html.folded("By segment", html.table(headers, rows))


def _settings(b: Backtest) -> list[tuple[str, str]]:
    config = b.config
    traded = config.trade_on.replace("_", " ")
    rows = [
        ("Market family", config.plugin),
        ("Model", f"{config.model} {config.model_params or ''}"),
        ("Refits", f"{len(b.steps)}, one in {config.stride} dates; trading on {traded}"),
        ("Policy", str(config.trade_policy)),
        ("Costs", ", ".join(f"{name} {value:g}" for name, value in config.costs.items())),
    ]
    return [*rows, ("Errors", b.pnl_per_trade.method)] if b.book.num_trades else rows
