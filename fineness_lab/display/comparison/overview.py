"""Displays of a whole comparison."""

from typing import Any

from fineness_lab.display import figures, html
from fineness_lab.display.trust import beside_headline
from fineness_lab.displayable import card_of, plot_of
from fineness_lab.experiments.comparison import ranking
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.metrics.builtin import HIGHER_IS_BETTER


def _direction(metric: str) -> str:
    return f"{metric} ({'higher' if metric in HIGHER_IS_BETTER else 'lower'} is better)"


@card_of.register(Comparison)
def comparison_html(c: Comparison) -> str:
    order, metric = ranking.ranked(c), c.main_metric
    main = {model: c.metric(model) for model in order}
    scale = html.span_of(*(bound for estimate in main.values() for bound in estimate.ci()))
    leaders = [
        (model, html.estimate_text(e), html.interval_bar(e.value, *e.ci(), scale=scale))
        for model, e in main.items()
    ]
    every = [(model, *(str(c.metric(model, name)) for name in c.metric_names)) for model in order]
    return html.card(
        f"Comparison on {c.name}",
        c.headline,
        beside_headline(c.trust, c.attempts()),
        html.table(["Model", _direction(metric), "95% interval"], leaders),
        *(html.caution(flag.text) for flag in c.flags[:12]),
        html.line(html.muted(f"Design: {ranking.design(c)}. Intervals cover {c.testbed.covers}.")),
        html.folded("Every metric", html.table(["Model", *c.metric_names], every)),
    )


@plot_of.register(Comparison)
def comparison_plot(c: Comparison, ax: Any = None, metric: str | None = None) -> Any:
    metric = metric or c.main_metric
    estimates = {model: c.metric(model, metric) for model in ranking.ranked(c)}
    caption = ", ".join(f"{model} {estimate}" for model, estimate in estimates.items())
    ax = figures.canvas(ax, f"{c.name}: 95% intervals", caption, figures.rows_size(len(estimates)))
    figures.interval_rows(ax, [(model, e.value, *e.ci(), None) for model, e in estimates.items()])
    ax.set_xlabel(_direction(metric))
    return ax.figure
