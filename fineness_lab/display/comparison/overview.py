"""Displays of a whole comparison."""

from typing import Any

from fineness_lab.display import figures, html
from fineness_lab.display.trust import beside_headline
from fineness_lab.displayable import card_of, plot_of
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.comparison import frames, ranking
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.structure import Question, questions_of
from fineness_lab.metrics.builtin import MetricLike


def _direction(c: Comparison, metric: MetricLike) -> str:
    name = metric if isinstance(metric, str) else c.results.resolve(metric)
    return f"{name} ({'higher' if c.results.sign(metric) > 0 else 'lower'} is better)"


def _gap(question: Question) -> html.Html:
    """The probe's two figures, one above the other on one scale."""
    f = question.finding
    sides = {
        "On this split": Estimate(f.random, f.random_se),
        question.held_out[:1].upper() + question.held_out[1:]: Estimate(f.held_out, f.held_out_se),
    }
    scale = html.span_of(0, *(bound for estimate in sides.values() for bound in estimate.ci()))
    rows = [
        (name, html.unbroken(str(e)), html.interval_bar(e.value, *e.ci(), scale=scale))
        for name, e in sides.items()
    ]
    return html.join(
        html.table(["A simple model", f.measure, "95% interval"], rows),
        html.line(html.strong(question.remedy)),
    )


@card_of.register(Comparison)
def comparison_html(c: Comparison) -> str:
    results = c.results
    order, metric = ranking.ranked(results), results.main_metric
    main = {model: c.metric(model, metric) for model in order}
    scale = html.span_of(*(bound for estimate in main.values() for bound in estimate.ci()))
    leaders = [
        (model, html.estimate_text(e), html.interval_bar(e.value, *e.ci(), scale=scale))
        for model, e in main.items()
    ]
    (_, *names), *every = frames.metrics_text(results, dict.fromkeys([*order, *c.models]))
    questions, level = questions_of(results), c.trust
    asked = [question.text for question in questions[:1]]
    return html.card(
        f"Comparison on {results.name}",
        f"These scores may not hold: {questions[0].figures}." if questions else c.headline,
        bool(questions) and html.join(_gap(questions[0]), html.line(c.headline)),
        beside_headline(level, c.attempts(), questions[0].remedy if questions else ""),
        html.table(["Model", _direction(c, metric), "95% interval"], leaders),
        *(html.caution(flag.text) for flag in c.flags[:12] if flag.text not in asked),
        html.line(
            html.muted(
                f"Design: {ranking.design(results)}. Intervals cover {results.test_sets.covers}."
            )
        ),
        html.folded("Every metric", html.table(["Model", *names], every)),
    )


@plot_of.register(Comparison)
def comparison_plot(c: Comparison, ax: Any = None, metric: MetricLike | None = None) -> Any:
    metric = metric or c.results.main_metric
    estimates = {model: c.metric(model, metric) for model in ranking.ranked(c.results, metric)}
    caption = ", ".join(f"{model} {estimate}" for model, estimate in estimates.items())
    ax = figures.canvas(
        ax, f"{c.results.name}: 95% intervals", caption, figures.rows_size(len(estimates))
    )
    figures.interval_rows(ax, [(model, e.value, *e.ci(), None) for model, e in estimates.items()])
    ax.set_xlabel(figures.literal(_direction(c, metric), 80))
    return ax.figure
