"""Displays of the run history."""

import math

import pandas as pd

from fineness_lab.display import html
from fineness_lab.engine.side_by_side import SideBySide
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.digits import with_error
from fineness_lab.trust.promotion import Promotion

_MOST_OPEN, _MOST_LETTERS = 6, 300


def runs_text(runs: pd.DataFrame) -> str:
    if runs.empty:
        return f"No runs match in {runs.attrs['out']}."
    values = [
        "" if math.isnan(value) else f"{value:g}" if math.isnan(se) else with_error(value, se)
        for value, se in zip(runs["value"], runs["se"], strict=True)
    ]
    shown = runs.drop(columns="se").assign(
        created_at=runs["created_at"].dt.strftime("%Y-%m-%d %H:%M"),
        value=values,
        reproduced=runs["reproduced"].map({True: "yes", False: "no"}).fillna(""),
    )
    return shown.to_string(index=False)


def _number(estimate: Estimate) -> str:
    return str(estimate) if estimate.se else f"{estimate.value:g}"


def side_by_side_html(both: SideBySide) -> str:
    names = [f"a: {both.a.run_id}", f"b: {both.b.run_id}"]
    changes = [
        (key, html.code(str(a)[:200]), html.code(str(b)[:200]))
        for key, (a, b) in (both.config | both.environment).items()
    ]
    metrics = [
        (
            name,
            _number(a),
            _number(b),
            html.estimate_text(d) if d.se else _number(d),
            d.se > 0 and html.interval_bar(d.value, *d.ci(), allowed=(0, 0)),
        )
        for name, (a, b, d) in both.metrics.items()
    ]
    data = html.join(*(html.caution(f"The data of a differs: {how}.") for how in both.data))
    if sum(map(len, both.data)) > _MOST_LETTERS:
        data = html.join(
            html.caution("The two runs are on different data."), html.folded("How", data)
        )
    settings = (
        html.table(["What differs", *names], changes) if changes else html.line("Same settings.")
    )
    if len(changes) > _MOST_OPEN:
        settings = html.folded(f"{len(changes)} settings and versions differ", settings)
    return html.card(
        "Two runs side by side",
        both.sentence,
        data,
        settings,
        bool(metrics) and html.table(["Metric", "a", "b", "a minus b", "Against 0"], metrics),
    )


def promotion_html(promotion: Promotion) -> str:
    return html.card(f"Champion {promotion.version}", repr(promotion), outcome=promotion.level)
