"""Displays of calibration, slices and disagreements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fineness_lab.display import figures, html
from fineness_lab.display.palette import BLUE, GREY, ORANGE, PURPLE, series_style
from fineness_lab.display.reliability import draw_reliability
from fineness_lab.displayable import card_of, plot_of
from fineness_lab.errors import require_choice
from fineness_lab.estimates.digits import interval_text
from fineness_lab.experiments.comparison.calibration import NO_PROBABILITIES, Calibration, Line
from fineness_lab.experiments.comparison.disagreement import Disagreements
from fineness_lab.experiments.comparison.slices import SliceRow, Slices

_MAX_POINTS = 1200
_MAX_PANELS = 12
_MAX_COLUMNS = 20
_MAX_SLICES_DRAWN = 24


@card_of.register(Calibration)
def calibration_html(calibration: Calibration) -> str:
    lines = calibration.lines
    if not calibration.is_classification:
        offsets = [(line.model, html.estimate_text(line.offset)) for line in lines]
        sentence = "A mean error above 0 says that the predictions are too high on average."
        return html.card("Calibration", sentence, html.table(["Model", "Mean error"], offsets))
    scale = html.span_of(0, *(line.ece.ci()[1] for line in lines))
    rows = [
        (
            line.model,
            line.class_name,
            html.estimate_text(line.ece),
            html.interval_bar(
                line.ece.value, *line.ece.ci(), allowed=(0, line.noise_floor), scale=scale
            ),
            f"{line.noise_floor:.3f}",
        )
        for line in lines
    ]
    off = [line.model for line in lines if line.ece.ci(simultaneous=len(lines))[0] > 0]
    sentence = "No model's probabilities are measurably off."
    if off:
        sentence = f"The probabilities of {', '.join(dict.fromkeys(off))} are measurably off."
    note = "The noise floor, shaded, is what a perfectly calibrated model would score here."
    table = html.table(["Model", "Class", "ECE", "", "Noise floor"], rows)
    return html.card("Calibration", sentence, table, html.line(html.muted(note)))


def calibration_title(class_name: str) -> str:
    named = class_name not in ("top choice", "value")
    return f"Calibration of the {f'class {class_name}' if named else class_name}"


@plot_of.register(Calibration)
def calibration_plot(calibration: Calibration, ax: Any = None, model: str | None = None) -> Any:
    """Every model's curve or, when there is one a class, those of `model` or the first."""
    lines, models = calibration.lines, [line.model for line in calibration.lines]
    if not lines:
        figures.say(ax := figures.canvas(ax, "Calibration", NO_PROBABILITIES), NO_PROBABILITIES)
        return ax.figure
    per_class = len(set(models)) < len(models)
    if model is not None or per_class:
        require_choice("model", model := model or models[0], dict.fromkeys(models))
        lines = [line for line in lines if line.model == model]
    named = {line.class_name if per_class else line.model: line for line in lines}
    title = f"Calibration of {model}" if per_class else calibration_title(lines[0].class_name)
    caption = "; ".join(f"{name} {line.text}" for name, line in named.items())
    if ax is None and len(named) > 3 and calibration.is_classification:
        return _panels(title, caption, named)
    outside = ax is None and (len(named) > 3 or max(map(len, named)) > 20)
    ax = figures.canvas(ax, title, caption, (7.5, 4.4) if outside else (6, 4.4))
    if calibration.is_classification:
        curves = {f"{name}, ECE {line.ece.value:.3f}": line.curve for name, line in named.items()}
        draw_reliability(ax, curves, outside)
    else:
        figures.legend(ax, _draw_binned_means(ax, named), outside, "upper left")
    return ax.figure


def _panels(title: str, caption: str, lines: dict[str, Line]) -> Any:
    """A panel for each curve, since more than three bands would hide each other."""
    shown = dict(list(lines.items())[:_MAX_PANELS])
    columns = 2 if len(shown) == 4 else 3
    rows = -(-len(shown) // columns)
    figure = figures.canvas(None, title, caption, (3.8 * columns, 0.4 + 3.1 * rows)).figure
    figure.clear()
    title += f", the first {len(shown)} of {len(lines)}" * (len(shown) < len(lines))
    figure.suptitle(figures.literal(title, 80), x=0.01, ha="left", fontsize=11)
    for place, (name, line) in enumerate(shown.items(), 1):
        label = f"{html.shortened(name, 22)}, ECE {line.ece.value:.3f}"
        ax = figures.canvas(figure.add_subplot(rows, columns, place), label)
        draw_reliability(ax, {"observed": line.curve})
        ax.get_legend().set_visible(place == 1)
    return figure


def _draw_binned_means(ax: Any, lines: dict[str, Line]) -> list[tuple[Any, str]]:
    entries = []
    for number, (name, line) in enumerate(lines.items()):
        x, y, low, high = np.array([(p, e.value, *e.ci()) for _, p, e in line.bins]).T
        style = series_style(number)
        ax.vlines(x, low, high, color=style["color"], linewidth=1)
        entries.append((ax.plot(x, y, marker="o", markersize=4, **style)[0], name))
    ax.axline((x[0], x[0]), slope=1, color=GREY, linewidth=1, linestyle=":")
    ax.set(xlabel="Predicted, in tenths of the rows", ylabel="Observed mean, 95% interval")
    return entries


def _label(entry: SliceRow) -> str:
    return f"{entry.name} ({entry.rows:,})"


def slices_title(metric: str, pair: Sequence[str] | None, relative: bool) -> str:
    lost = f"{metric} lost{', as a share,' * relative}"
    return f"{lost} from {pair[0]} to {pair[1]}" if pair else f"{metric} by slice"


@card_of.register(Slices)
def slices_html(slices: Slices) -> str:
    if not slices.entries:
        return html.card("Slices", "There are none: slices need the features, or by= columns.")
    intervals = [slices.interval(entry) for entry in slices.entries]
    scale = html.span_of(*(bound for interval in intervals for bound in interval))
    allowed = (-np.inf, 0.0) if slices.pair else None
    rows = [
        (
            _label(entry),
            entry.model,
            html.unbroken(f"{entry.estimate} {interval_text(*interval, entry.estimate.se)}"),
            html.interval_bar(entry.estimate.value, *interval, allowed=allowed, scale=scale),
        )
        for entry, interval in zip(slices.entries, intervals, strict=True)
    ]
    sentence = f"These {len(rows)} intervals hold together at 95%, so the worst is not just chance."
    if slices.pair:
        worse = [e.name for e, (low, _) in zip(slices.entries, intervals, strict=True) if low > 0]
        where = f"in {len(worse)} of {len(rows)} slices" if worse else "in no slice"
        sentence = f"{slices.pair[1]} is measurably worse {where}. The intervals hold together."
    table = html.table(["Slice (rows)", "" if slices.pair else "Model", "Value", ""], rows, 60)
    return html.card(slices_title(slices.metric, slices.pair, slices.relative), sentence, table)


@plot_of.register(Slices)
def slices_plot(slices: Slices, ax: Any = None) -> Any:
    entries = slices.entries
    if slices.pair:
        entries = sorted(entries, key=lambda entry: -np.nan_to_num(entry.estimate.value))
    labels = list(dict.fromkeys(map(_label, entries)))
    shown = labels[:_MAX_SLICES_DRAWN]
    models = list(dict.fromkeys(entry.model for entry in entries))
    title = slices_title(
        slices.metric, [html.shortened(m, 24) for m in slices.pair or ()], slices.relative
    )
    title += f", {len(shown)} of {len(labels)}" if shown != labels else ""
    letters = max((len(figures.literal(label)) for label in shown), default=0)
    size = (
        (5 if slices.pair else 6) + 0.075 * letters,
        1.4 + len(shown) * (0.22 + 0.06 * len(models)),
    )
    ax = figures.canvas(ax, title, f"{len(labels)} slices", size)
    # A slice of a few rows has a huge interval, which would squeeze all the others.
    telling = [e for e in entries if e.rows >= 30] or entries
    start, end = html.span_of(*(bound for e in telling for bound in slices.interval(e)))
    legend = []
    for number, model in enumerate(models):
        mine = [e for e in entries if e.model == model and _label(e) in shown]
        y = [
            shown.index(_label(e)) + (number - (len(models) - 1) / 2) * 0.7 / len(models)
            for e in mine
        ]
        bounds = np.clip([slices.interval(e) for e in mine], start, end).reshape(-1, 2)
        colour, name = series_style(number)["color"], html.shortened(model, 32)
        ax.hlines(y, *bounds.T, color=colour, linewidth=1.6)
        legend.append((ax.scatter([e.estimate.value for e in mine], y, s=16, color=colour), name))
    ax.set_yticks(range(len(shown)), [figures.literal(label) for label in shown], fontsize=9)
    ax.set(xlim=(start, end), ylim=(len(shown) - 0.4, -0.6), xlabel="Simultaneous 95% intervals")
    if slices.pair:
        ax.axvline(0, color=GREY, linewidth=1)
    elif legend:
        figures.legend(ax, legend, outside=True)
    return ax.figure


@card_of.register(Disagreements)
def disagreements_html(d: Disagreements) -> str:
    right = "had right" if d.results.classes else "was closer on"
    rates = {
        "Disputed": d.rate,
        "Disputed, and both at least 90% sure": d.confident_rate,
        f"Disputes that {d.a} {right}": d.regression_rate,
        f"Disputed between two seeds of {d.a}": d.seed_noise,
    }
    known = {name: rate for name, rate in rates.items() if rate is not None}
    scale = html.span_of(0, *(rate.ci()[1] for rate in known.values()))
    rows = [
        (name, html.estimate_text(rate), html.interval_bar(rate.value, *rate.ci(), scale=scale))
        for name, rate in known.items()
    ]
    lift = d.trait_lift()
    return html.card(
        f"Where {d.a} and {d.b} disagree",
        d.sentence,
        html.table(["Share of all predictions", "", ""], rows),
        len(lift) > 0 and html.folded("What disputed rows share", html.frame_table(lift, 8)),
        bool(d.disputed.any()) and html.folded("The sharpest disputes", disputes_table(d, 10)),
    )


def disputes_table(d: Disagreements, limit: int) -> html.Html:
    frame = d.frame(features=False, limit=limit).drop(columns="both_sure", errors="ignore")
    return rows_table(frame, d.a, d.b, limit)


def rows_table(frame: Any, a: str, b: str, limit: int) -> html.Html:
    """The columns of `a` and `b` get the models' names."""
    names: dict[str, str] = {}
    for side, model in (("a", html.shortened(a, 20)), ("b", html.shortened(b, 20))):
        names |= {side: model, f"{side}_confidence": f"{model} sure"}
        names |= {n: f"{model}: P({n[4:]})" for n in frame if str(n).startswith(f"{side}_p_")}
    frame = frame.iloc[:, :_MAX_COLUMNS]
    frame = frame.map(lambda cell: html.shortened(cell, 20) if isinstance(cell, str) else cell)
    return html.frame_table(frame.rename(columns=names), limit)


@plot_of.register(Disagreements)
def disagreements_plot(d: Disagreements, ax: Any = None) -> Any:
    own = ax is None
    ax = figures.canvas(ax, "Disagreement, and who was right", d.sentence, (7.5, 4.4))
    entries, names = [], [html.shortened(model, 24) for model in (d.a, d.b)]
    for points, label, style in disagreement_layers(d, names):
        (drawn,) = ax.plot(*points, linestyle="", markersize=3.5, markeredgewidth=0.8, **style)
        entries.append((drawn, label))
    what = "prediction"
    if d.results.classes:
        what = "P(true class)" if d.has_probabilities else "score of the truth"
    ax.set(
        xlabel=f"{figures.literal(d.a, 24)}: {what}", ylabel=f"{figures.literal(d.b, 24)}: {what}"
    )
    if d.results.classes and d.has_probabilities:
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    figures.legend(ax, entries, outside=own)
    return ax.figure


def disagreement_layers(
    d: Disagreements, names: Sequence[str]
) -> list[tuple[np.ndarray, str, dict[str, Any]]]:
    """(points, label, style). Each layer is thinned evenly; its label counts rows, not repeats."""
    x, y = (side.ravel() for side in d.points)
    verb, (a_wins, b_wins) = "right" if d.results.classes else "closer", d.wins
    step = max(1, int(d.disputed.sum()) // _MAX_POINTS)
    layers = [
        (~d.disputed, "they agree", {"color": GREY, "marker": ".", "alpha": 0.3}),
        (a_wins, f"{names[0]} {verb}", {"color": BLUE, "marker": "o", "alpha": 0.6}),
        (b_wins, f"{names[1]} {verb}", {"color": ORANGE, "marker": "^", "alpha": 0.7}),
        (d.disputed & ~a_wins & ~b_wins, "neither", {"color": PURPLE, "marker": "x"}),
    ]
    drawn: list[Any] = []
    rows = np.count_nonzero(np.bincount(d.rows))
    for mask, label, style in layers:
        places = np.flatnonzero(mask)
        if len(places) or label != "neither":
            shown = places[:: step if drawn else max(1, len(places) // _MAX_POINTS)]
            drawn.append(
                (np.array([x[shown], y[shown]]), f"{label} ({round(mask.mean() * rows):,})", style)
            )
    return drawn
