"""The card of a backtest."""

import math
from typing import Any

from fineness_lab.display import html
from fineness_lab.display.trust import beside_headline
from fineness_lab.displayable import card_of
from fineness_lab.estimates import Decision, Estimate
from fineness_lab.estimates.digits import interval_text, rounded, with_error
from fineness_lab.estimates.verdicts import FAIL, PASS
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.columns import is_calendar
from fineness_lab.experiments.backtest.result import Backtest


def title_of(book: Book) -> str:
    config = book.config
    if book.ruin is not None:
        return f"ruin on {str(book.ruin).removesuffix(' 00:00:00')}"
    if config.kelly is None:
        return f"{book.pnl_per_trade} per trade of {config.flat_stake:g}"
    return f"growth {book.growth} a date, at {config.kelly:g} of Kelly"


def gate_sentence(gate: Decision, book: Book) -> str:
    if book.ruin is not None:
        return "The bankroll was used up: the strategy falls short."
    if math.isinf(gate.high - gate.low):
        return f"The profit cannot be judged: {gate.estimate.method}."
    place = {PASS: "lies above", FAIL: "lies below"}.get(gate.outcome, "reaches across")
    interval = interval_text(gate.low, gate.high, gate.estimate.se)
    meaning = {PASS: "", FAIL: ": the strategy falls short"}.get(gate.outcome, ": no edge is shown")
    if book.config.kelly is not None and gate.outcome != PASS:
        meaning = ": these stakes fall short" if gate.outcome == FAIL else ": no growth is shown"
    return f"After costs, the 95% interval {interval} {place} {gate.at_least:.3g}{meaning}."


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
        *_money(b),
        ("Hit rate", html.estimate_text(b.hit_rate)),
        ("Brier skill over the market", html.estimate_text(b.skill)),
        ("Log-loss skill over the market", html.estimate_text(b.log_loss_skill)),
        ("The edge is gone at a fee of", _break_even(b)),
    ]
    return html.card(
        f"Backtest: {title_of(book)}",
        gate_sentence(gate, book),
        b.ruin is None and html.decision_bar(gate),
        *notes,
        html.table([], facts),
        _segments(b),
        settings,
        outcome=gate.outcome,
    )


def _money(b: Backtest) -> list[tuple[str, Any]]:
    config, dates = b.config, b.bankroll_curve()["date"]
    facts: list[tuple[str, Any]] = [("Total profit", html.estimate_text(b.total_pnl))]
    if config.bankroll is not None:
        end = b.bankroll_curve().iloc[-1]
        text = f"{config.bankroll:,.10g} became {money(end.bankroll)}"
        if 0 < end.low <= end.high < math.inf:
            band = f" [{money(end.low)}, {money(end.high)}] for a typical run"
            text = html.join(text, html.muted(band))
        facts = [*facts[: config.kelly is None], ("Bankroll", text)]
        facts.append((f"Growth a date, over {len(dates):,} dates", html.estimate_text(b.growth)))
    facts.append(("Sharpe ratio a date", html.estimate_text(b.sharpe)))
    if is_calendar(dates) and (days := (dates.max() - dates.min()).days) >= 30:
        yearly = b.sharpe * math.sqrt((len(dates) - 1) * 365.25 / days)
        facts.append(("Sharpe ratio a year", html.estimate_text(yearly)))
    facts.append(("Largest drawdown", drawdown_text(b.drawdown, config.kelly is not None)))
    if "clv" in b.metrics:
        why = "if closing prices, less their margin, are right" if b.clv.n else b.clv.method
        value = html.join(html.estimate_text(b.clv), html.line(html.muted(why)))
        facts.append(("Closing-line value", value))
    return facts


def money(amount: float) -> str:
    return f"{amount:,.0f}" if 1e3 <= amount < 1e12 else f"{amount:.3g}"


def drawdown_text(drawdown: Estimate, share: bool) -> str:
    value, low, high = (f"{x:.1%}" if share else money(x) for x in (drawdown.value, *drawdown.ci()))
    return value + (f"; in another such run, {low} to {high}" if drawdown.df > 0 else "")


def _break_even(b: Backtest) -> Any:
    if b.break_even_bps.value <= 0:
        return f"0: these trades lose even without a fee{_if_flat(b)}"
    return html.join(html.estimate_text(b.break_even_bps), f" basis points{_if_flat(b)}")


def _if_flat(b: Backtest) -> str:
    return "" if b.config.kelly is None else f", at a flat stake of {b.config.flat_stake:g}"


def _segments(b: Backtest) -> html.Html | None:
    segments = b.segments()
    if len(segments) < 2:
        return None
    rows = [
        (
            html.badge(row.gate),
            row.segment,
            f"{row.trades:,}",
            f"{row.open:,}",
            with_error(row.pnl_per_trade, row.se) if row.trades else rounded(math.nan, 0),
            interval_text(row.low, row.high, row.se),
        )
        for row in segments.itertuples()
    ]
    headers = ["Gate", "Segment", "Trades", "Open", "Profit per trade", "Joint 95% interval"]
    return html.folded(f"By segment{_if_flat(b)}", html.table(headers, rows))


def _settings(b: Backtest) -> list[tuple[str, str]]:
    config = b.config
    traded = config.trade_on.replace("_", " ")
    window = "" if config.window is None else f", on the last {config.window:g} days"
    fitted = [
        ("Model", f"{config.model} {config.model_params or ''}"),
        ("Refits", f"{len(b.steps)}, one in {config.stride} dates{window}; trading on {traded}"),
    ]
    rows = [
        ("Market family", config.plugin),
        *(fitted if config.forecast is None else [("Forecast", config.forecast)]),
        ("Policy", str(config.trade_policy)),
        ("Costs", ", ".join(f"{name} {value:g}" for name, value in config.costs.items())),
    ]
    return [*rows, ("Errors", b.book.lead.method)] if b.book.num_trades else rows
