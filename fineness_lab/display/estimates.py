"""Displays of an Estimate, a Verdict and a Decision."""

import math
from typing import Any

from fineness_lab.display import figures, html
from fineness_lab.displayable import card_of, plot_of
from fineness_lab.estimates import Decision, Estimate, Verdict
from fineness_lab.estimates.digits import interval_text, rounded
from fineness_lab.estimates.verdicts import FAIL, PASS


@card_of.register(Estimate)
def estimate_html(e: Estimate) -> str:
    title = f"{e.estimand}: {e}" if e.estimand else str(e)
    low, high = e.ci()
    if math.isinf(high - low):
        return html.card(title, f"There is no interval: {e.method}.")
    if low == high:
        return html.card(title, "This value is exact.")
    count = f", from {e.n:,} units" if e.n else ""
    sentence = f"The 95% interval is {rounded(low, e.se)} to {rounded(high, e.se)}{count}."
    facts = [("Method", e.method), ("Detectable error", f"{e.detectable_error():.2g}")]
    if math.isfinite(e.df):
        facts.append(("Degrees of freedom", f"{e.df:,.0f}"))
    return html.card(title, sentence, html.folded("Details", html.table([], facts)))


def verdict_sentence(v: Verdict) -> str:
    gap = rounded(abs(v.residual), v.se_diff)
    if not v.passed:
        size = f", or {abs(v.z):.1f} standard errors" if v.se_diff else ""
        return f"They differ by {gap}{size}: more than the band allows."
    if not v.detectable:
        return "They are equal to within rounding."
    return (
        f"They differ by {gap}, which is inside the band. "
        f"A true difference below {v.detectable:.2g} could have gone unseen."
    )


@card_of.register(Verdict)
def verdict_html(v: Verdict) -> str:
    word = "AGREES" if v.passed else "DISAGREES"
    bar = html.interval_bar(v.residual, v.residual, v.residual, allowed=v.band, outcome=word)
    band = f"band {interval_text(*v.band, v.se_diff)}"
    facts = [
        (v.a.estimand or "a", html.estimate_text(v.a)),
        (v.b.estimand or "b", html.estimate_text(v.b)),
        ("Method", v.difference.method),
    ]
    return html.card(
        f"{v.a} against {v.b}",
        verdict_sentence(v),
        html.table([], [(f"Difference {v.difference}", bar, band)]),
        html.folded("Details", html.table([], facts)),
        outcome=word,
    )


def decision_sentence(d: Decision) -> str:
    if math.isinf(d.high - d.low):
        return f"No interval can be computed: {d.estimate.method}."
    interval = f"The interval {interval_text(d.low, d.high, d.estimate.se)}"
    place = {PASS: "lies inside", FAIL: "lies beyond"}.get(d.outcome, "reaches across")
    needed = f" About {d.units_needed:,} units would settle it." if d.units_needed else ""
    return f"{interval} {place} the limit ({d.limit_text}).{needed}"


@card_of.register(Decision)
def decision_html(d: Decision) -> str:
    title = f"{d.estimate.estimand or 'Estimate'}: {d.estimate}"
    return html.card(title, decision_sentence(d), html.decision_bar(d), outcome=d.outcome)


@plot_of.register(Estimate)
def estimate_plot(e: Estimate, ax: Any = None) -> Any:
    return _one_row(ax, "95% interval", e, (e.estimand, e.value, *e.ci(), None), None)


@plot_of.register(Verdict)
def verdict_plot(v: Verdict, ax: Any = None) -> Any:
    word = "AGREES" if v.passed else "DISAGREES"
    row = ("difference", v.residual, v.residual, v.residual, word)
    return _one_row(ax, f"{word}: the difference against its band", v.difference, row, v.band)


@plot_of.register(Decision)
def decision_plot(d: Decision, ax: Any = None) -> Any:
    row = (d.estimate.estimand, d.estimate.value, d.low, d.high, d.outcome)
    title = f"{d.outcome}: wanted {d.limit_text}"
    return _one_row(ax, title, d.estimate, row, (d.at_least, d.at_most))


def _one_row(ax: Any, title: str, e: Estimate, row: Any, allowed: Any) -> Any:
    ax = figures.canvas(ax, title, str(e), figures.rows_size(1))
    figures.interval_rows(ax, [row], allowed)
    return ax.figure
