"""Displays of estimates, curves, and the verdicts on them."""

import math
import textwrap
from typing import Any

import numpy as np

from fineness_lab.display import figures, html
from fineness_lab.display.palette import BLUE, GREY, PURPLE, colour_of
from fineness_lab.displayable import card_of, plot_of
from fineness_lab.estimates import Decision, Estimate, Estimates, Verdict
from fineness_lab.estimates.curves import CurveVerdict, label_of
from fineness_lab.estimates.digits import interval_text, rounded
from fineness_lab.estimates.sequential import Stopped
from fineness_lab.estimates.units import Array
from fineness_lab.estimates.verdicts import FAIL, INCONCLUSIVE, PASS

_FEW_POINTS = 40


@card_of.register(Estimate)
def estimate_html(e: Estimate) -> str:
    title = f"{e.estimand}: {e}" if e.estimand else str(e)
    low, high = e.ci()
    if math.isinf(high - low):
        return html.card(title, f"There is no interval: {e.method}.")
    if low == high:
        return html.card(title, "This value is exact.")
    count = f", from {e.n:,} units" if e.n else ""
    count += f", worth {e.effective_n:,.0f} independent ones" if e.effective_n else ""
    sentence = f"The 95% interval is {rounded(low, e.se)} to {rounded(high, e.se)}{count}."
    facts = [("Method", e.method), ("Detectable error", f"{e.detectable_error():.2g}")]
    if math.isfinite(e.df):
        facts.append(("Degrees of freedom", f"{e.df:,.0f}"))
    if e.r_hat:
        facts.append(("R-hat", f"{e.r_hat:.3f}"))
    return html.card(title, sentence, _pairing(e), html.folded("Details", html.table([], facts)))


def _pairing(e: Estimate) -> str | None:
    if "paired by position" not in e.method:
        return None
    return html.line(
        html.muted("Draws were paired by position. Use .unpaired() if they share none.")
    )


def verdict_word(v: Verdict) -> str:
    return {PASS: "AGREES", FAIL: "DISAGREES"}.get(v.outcome, v.outcome)


def verdict_sentence(v: Verdict) -> str:
    if v.outcome == INCONCLUSIVE:
        return f"They cannot be compared: {v.difference.method}."
    gap = v._rounded(abs(v.residual))
    if not v.passed:
        size = f", or {abs(v.z):.1f} standard errors" if v.se_diff else ""
        why = f" There is no error bar: {v.difference.method}." * (v.difference.df <= 0)
        return f"They differ by {gap}{size}: more than the band allows.{why}"
    if not v.detectable:
        return "They are equal to within rounding."
    if v._undrawn:
        size = f": by {v.detectable:.2g}, if it is as large as any that was"
        return (
            f"They differ by {gap} in every draw. An event that was not drawn could still part "
            f"their means{size * math.isfinite(v.detectable)}."
        )
    return (
        f"They differ by {gap}, which is inside the band. "
        f"A true difference below {v.detectable:.2g} could have gone unseen."
    )


@card_of.register(Verdict)
def verdict_html(v: Verdict) -> str:
    word = verdict_word(v)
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
        _pairing(v.difference),
        html.folded("Details", html.table([], facts)),
        outcome=word,
    )


def decision_sentence(d: Decision) -> str:
    if math.isinf(d.high - d.low):
        return f"No interval can be computed: {d.estimate.method}."
    interval = f"The interval {interval_text(d.low, d.high, d.estimate.se)}"
    place = {PASS: "lies inside", FAIL: "lies beyond"}.get(d.outcome, "reaches across")
    needed = f" About {d.units_needed:,} units would settle it." if d.units_needed else ""
    if d.out_of_reach:
        needed = (
            " More units of this estimate alone would not settle it: a standard error of "
            f"{d.fixed_se:.2g}, such as a reference's own, does not shrink with them."
        )
    return f"{interval} {place} the limit ({d.limit_text}).{needed}"


@card_of.register(Decision)
def decision_html(d: Decision) -> str:
    title = f"{d.estimate.estimand or 'Estimate'}: {d.estimate}"
    body = html.decision_bar(d), _pairing(d.estimate)
    return html.card(title, decision_sentence(d), *body, outcome=d.outcome)


@card_of.register(Stopped)
def stopped_html(run: Stopped) -> str:
    sentence = decision_sentence(run)
    if math.isinf(run.at_least) and math.isinf(run.at_most) and math.isfinite(run.high - run.low):
        interval = interval_text(run.low, run.high, run.estimate.se)
        sentence = (
            f"The interval {interval} {'has' if run else 'has not'} reached {run.limit_text}."
        )
    note = "It allows for a look after every batch."
    if run.curve is not None:
        note += f" This is the point that decided, of {len(run.curve)}."
    title = f"{run.estimate} after {run.n:,} draws"
    return html.card(title, f"{sentence} {note}", html.decision_bar(run), outcome=run.outcome)


@card_of.register(Estimates)
def curve_html(curve: Estimates) -> str:
    rows = [
        (label_of(at), str(e), interval_text(low, high, e.se), e.method if e.df <= 0 else "")
        for at, e, low, high in zip(curve.at, curve, *curve.ci(), strict=True)
    ]
    return html.card(
        f"{curve.estimand or 'Estimates'} at {len(curve)} points",
        "The 95% band holds at all the points at once.",
        html.table(["At", "Estimate", "Band", ""], rows, 12),
    )


def curve_sentence(v: CurveVerdict) -> str:
    count, place = len(v.points), label_of(v.at[v.worst])
    if not v.passed:
        alike = sum(point.outcome == v.outcome for point in v.points)
        state = "outside the band" if v.outcome == FAIL else "without an interval"
        return f"Points {state}: {alike} of {count}. The worst is at {place}. {verdict_sentence(v)}"
    unseen = f" A true difference below {v.detectable:.2g} could have gone unseen."
    return f"All {count} points lie inside the band.{unseen * bool(v.detectable)}"


@card_of.register(CurveVerdict)
def curve_verdict_html(v: CurveVerdict) -> str:
    rows = [
        (
            label_of(at),
            str(p.a),
            str(p.b) if p.b.se else p.b.value,
            p._rounded(p.residual, "+"),
            interval_text(*p.band, p.se_diff),
            html.badge(verdict_word(p)),
        )
        for at, p in zip(v.at, v.points, strict=True)
    ]
    table = html.table(["At", "Estimate", "Reference", "Difference", "Band", ""], rows)
    band = f"±{v.tol}" if v.k is None else f"{v.k:.1f} standard errors"
    title = f"A curve against its reference, within {band}"
    body = _pairing(v.difference), html.folded("Points", table)
    return html.card(title, curve_sentence(v), *body, outcome=verdict_word(v))


@plot_of.register(Estimate)
def estimate_plot(e: Estimate, ax: Any = None) -> Any:
    title, ends = "95% interval", e.ci()
    if e.df <= 0:
        title, ends = textwrap.fill(f"No interval: {e.method}", 80), (e.value, e.value)
    return _one_row(ax, title, e, (e.estimand, e.value, *ends, None), None)


@plot_of.register(Verdict)
def verdict_plot(v: Verdict, ax: Any = None) -> Any:
    word = verdict_word(v)
    row = ("difference", v.residual, v.residual, v.residual, word)
    return _one_row(ax, f"{word}: the difference against its band", v.difference, row, v.band)


@plot_of.register(Decision)
def decision_plot(d: Decision, ax: Any = None) -> Any:
    row = (d.estimate.estimand, d.estimate.value, d.low, d.high, d.outcome)
    title = f"{d.outcome}: wanted {d.limit_text}"
    return _one_row(ax, title, d.estimate, row, (d.at_least, d.at_most))


@plot_of.register(Stopped)
def stopped_plot(run: Stopped, ax: Any = None) -> Any:
    ax = figures.canvas(
        ax, f"{run.outcome} after {run.n:,} draws: wanted {run.limit_text}", str(run.estimate)
    )
    counts, values, low, high = run.looks.T
    _shade(ax, counts, low, high, BLUE, "interval that allows for every look")
    ax.plot(counts, values, ".-", color=BLUE, label="running mean")
    for limit in filter(math.isfinite, (run.at_least, run.at_most)):
        ax.axhline(limit, color=PURPLE, linestyle="dashed", label=f"limit {limit:g}")
    ax.set(xscale="log", xlabel="Draws")
    ax.legend(frameon=False, fontsize=9)
    return ax.figure


@plot_of.register(Estimates)
def curve_plot(curve: Estimates, ax: Any = None) -> Any:
    title = f"{curve.estimand or 'Estimates'}, with a 95% band for all points at once"
    ax = figures.canvas(ax, title, repr(curve).strip("<>"))
    x, order = _places(ax, curve.at)
    low, high = curve.ci()
    _shade(ax, x, low[order], high[order], BLUE)
    ax.plot(x, curve.value[order], ".-" if len(x) <= _FEW_POINTS else "-", color=BLUE)
    return ax.figure


@plot_of.register(CurveVerdict)
def curve_verdict_plot(v: CurveVerdict, ax: Any = None) -> Any:
    title = f"{verdict_word(v)}: the difference from the reference, and its band"
    ax = figures.canvas(ax, title, f"{len(v.points)} points")
    x, order = _places(ax, v.at)
    points = [v.points[i] for i in order]
    low, high, residuals = np.array([(*p.band, p.residual) for p in points]).T
    _shade(ax, x, low, high, GREY, "band for all points at once")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(x, residuals, color=BLUE, linewidth=1)
    words = np.array([verdict_word(p) for p in points])
    for word, marker in (("AGREES", "o"), ("DISAGREES", "X"), (INCONCLUSIVE, "s")):
        if (here := words == word).any():
            ax.plot(x[here], residuals[here], marker, color=colour_of(word), label=word.lower())
    ax.set_ylabel("Difference")
    ax.margins(y=0.2)
    ax.legend(frameon=False, fontsize=9, ncols=4, loc="upper left")
    return ax.figure


def _places(ax: Any, at: Array) -> tuple[Array, Array]:
    """Rising places for the points, and the order that they then have. Labels keep their own."""
    if at.dtype.kind in "iufM":
        return np.sort(at), np.argsort(at)
    places, step = np.arange(len(at)), len(at) // 12 + 1
    ax.set_xticks(places[::step], [figures.literal(label, 14) for label in at[::step]])
    return places, places


def _shade(ax: Any, x: Array, low: Array, high: Array, colour: str, label: str = "") -> None:
    """A band, with a gap where there is no interval. One point gets a bar."""
    low, high = (np.where(np.isfinite(high - low), end, np.nan) for end in (low, high))
    if len(x) == 1:
        ax.vlines(x, low, high, colour, alpha=0.3, linewidth=12, label=label)
    else:
        figures.band(ax, x, low, high, colour, label)


def _one_row(ax: Any, title: str, e: Estimate, row: Any, allowed: Any) -> Any:
    ax = figures.canvas(ax, title, str(e), figures.rows_size(1))
    figures.interval_rows(ax, [row], allowed)
    return ax.figure
