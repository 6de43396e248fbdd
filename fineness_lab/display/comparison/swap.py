"""Displays of a swap verdict."""

from typing import Any

from fineness_lab.display import figures, html
from fineness_lab.displayable import card_of, plot_of
from fineness_lab.experiments.comparison.swap import Swap
from fineness_lab.experiments.comparison.swap_checks import REPORTED, SwapCheck


def _bar(check: SwapCheck) -> html.Html | None:
    if check.observed is None or check.limit is None:
        return None
    if check.verdict == REPORTED and (d := check.decision) is not None:
        scale = html.span_of(0, d.low, d.high)
        return html.interval_bar(check.observed, d.low, d.high, scale=scale, outcome=REPORTED)
    if check.decision is not None:
        return html.decision_bar(check.decision)
    value, allowed = check.observed, (-float("inf"), check.limit)
    scale = html.span_of(0, value, check.limit)
    return html.interval_bar(
        value, value, value, allowed=allowed, scale=scale, outcome=check.verdict
    )


@card_of.register(Swap)
def swap_html(swap: Swap, *more: html.Html, checks: bool = True) -> str:
    title = f"Swap {swap.incumbent} for {swap.candidate}?"
    return html.card(
        title, swap.sentence, *more, checks and checks_html(swap), outcome=swap.overall
    )


def checks_html(swap: Swap) -> html.Html:
    rows = [
        (
            html.flow(html.tag("div", "min-width:10.5em", html.badge(check.verdict)), check.check),
            html.unbroken(check.observed_text),
            check.limit,
            _bar(check),
        )
        for check in swap.checks
    ]
    notes = [
        (check.verdict, html.line(html.strong(check.check), ": ", check.note))
        for check in swap.checks
        if check.note
    ]
    scores = [(name, *map(html.estimate_text, two)) for name, two in swap.scores.items()]
    deciding = swap.overall if not swap else None
    return html.join(
        bool(scores) and html.table(["", swap.incumbent, swap.candidate], scores),
        html.table(["Check", "Observed", "Limit", "Shaded: allowed"], rows),
        *(note for verdict, note in notes if verdict == deciding),
        html.folded(
            "Details",
            *(note for verdict, note in notes if verdict != deciding),
            html.line(f"Intervals cover {swap.covers}."),
        ),
    )


@plot_of.register(Swap)
def swap_plot(swap: Swap, ax: Any = None) -> Any:
    """Each check as a multiple of its own limit, so that all share one axis."""
    rows = []
    for check in swap.checks:
        if check.observed is not None and (check.limit or 0) > 0 and check.verdict != REPORTED:
            d = check.decision
            low, high = (check.observed, check.observed) if d is None else (d.low, d.high)
            value, low, high = (x / (check.limit or 1) for x in (check.observed, low, high))
            rows.append((f"{check.check}: {check.verdict}", value, low, high, check.verdict))
    old, new = (html.shortened(model, 28) for model in (swap.incumbent, swap.candidate))
    title = f"{swap.overall}: {old} to {new}"
    ax = figures.canvas(ax, title, swap.sentence, figures.rows_size(len(rows)))
    figures.interval_rows(ax, rows, allowed=(-float("inf"), 1.0))
    ax.set_xlabel("As a multiple of the limit (shaded: allowed)")
    return ax.figure
