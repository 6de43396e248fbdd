"""Displays of thresholds, curves, the confusion matrix and gaps."""

from typing import Any

import numpy as np

from fineness_lab.display import figures, html
from fineness_lab.display.palette import BLUE, GREY, ORANGE, series_style
from fineness_lab.displayable import card_of, plot_of
from fineness_lab.estimates.digits import interval_text
from fineness_lab.experiments.comparison.gaps import Gaps
from fineness_lab.experiments.comparison.thresholds import CURVES, Confusion, Curves, Thresholds

_MAX_GROUPS_DRAWN = 40
_TOGETHER = "The 95% intervals hold together."


def _estimates(title: str, sentence: str, named: dict[str, Any], *more: Any) -> str:
    known = {name: e for name, e in named.items() if e is not None}
    scale = html.span_of(*(bound for e in known.values() for bound in e.ci()))
    rows = [
        (name, html.estimate_text(e), html.interval_bar(e.value, *e.ci(), scale=scale))
        for name, e in known.items()
    ]
    return html.card(title, sentence, html.table([], rows), *more)


@card_of.register(Thresholds)
def thresholds_html(t: Thresholds) -> str:
    named = {"At a chosen threshold, cross-fitted": t.estimate, "By its own decisions": t.own}
    return _estimates(f"Thresholds of {t.model}", t.sentence, named)


@plot_of.register(Thresholds)
def thresholds_plot(t: Thresholds, ax: Any = None) -> Any:
    frame = t.frame()
    frame = frame[np.isfinite(frame.high)] if np.isfinite(frame.high).any() else frame
    ax = figures.canvas(ax, f"{html.shortened(t.model, 40)} by threshold", t.sentence)
    name = t.metric.partition("(")[0]
    entries = [(ax.plot(frame.threshold, frame.value, color=BLUE)[0], f"{name}, with its 95% band")]
    figures.band(ax, frame.threshold, frame.low, frame.high, BLUE)
    if t.estimate is None:
        top = frame.high.max()
        entries += [(ax.plot(frame.threshold, frame.treat_all, color=ORANGE)[0], "act on all")]
        entries += [(ax.axhline(0, color=GREY, linestyle=":"), "act on none")]
        ax.set_ylim(-0.25 * top, 1.1 * top)
    else:
        ax.vlines(t.best, *t.estimate.ci(), color=ORANGE, linewidth=2.5, zorder=3)
        (mark,) = ax.plot(t.best, t.estimate.value, "o", color=ORANGE)
        entries += [(mark, f"best, {t.best:g}: {t.estimate}, cross-fitted")]
    ax.set(xlabel="Threshold: positive from this score on", ylabel=figures.literal(name))
    figures.legend(ax, entries)
    return ax.figure


@card_of.register(Curves)
def curves_html(curves: Curves) -> str:
    return _estimates(f"{curves.kind} curves", curves.sentence, curves.areas)


@plot_of.register(Curves)
def curves_plot(curves: Curves, ax: Any = None) -> Any:
    x, y, area = CURVES[curves.kind]
    ax = figures.canvas(ax, f"{curves.kind} curves, with 95% bands", curves.sentence, (6, 4.8))
    entries = []
    for number, (model, points) in enumerate(curves.frame().groupby("model", sort=False)):
        style = series_style(number)
        (line,) = ax.plot(points[x], points[y], marker="o" if len(points) < 4 else "", **style)
        entries.append((line, f"{html.shortened(model, 22)}, {area} {curves.areas[model]}"))
        # Each point may lie anywhere in its box, so the band holds the paths of all four corners.
        grid = np.linspace(0, 1, 400)
        ends = [
            np.interp(
                grid,
                np.maximum.accumulate(points[f"{x}_{side}"].to_numpy()[::-1]),
                points[f"{y}_{end}"].to_numpy()[::-1],
            )
            for side in ("low", "high")
            for end in ("low", "high")
        ]
        figures.band(ax, grid, np.min(ends, axis=0), np.max(ends, axis=0), style["color"])
    if curves.kind == "ROC":
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle=":")
    labels = {"xlabel": x.replace("_", " ").capitalize(), "ylabel": y.capitalize()}
    ax.set(xlim=(0, 1), ylim=(0, 1.01), **labels)
    figures.legend(ax, entries, loc="lower right" if curves.kind == "ROC" else "best")
    return ax.figure


def _cells(confusion: Confusion) -> tuple[list[str], np.ndarray]:
    """The labels, and the text of each cell."""
    frame = confusion.frame()
    labels = list(map(str, frame.truth.unique()))
    texts = [
        f"{cell.rows:,.0f}"
        + ("" if np.isnan(cell.share) else f"\n{cell.share:.0%} [{cell.low:.0%}, {cell.high:.0%}]")
        for cell in frame.itertuples()
    ]
    return labels, np.reshape(texts, (len(labels), -1))


@card_of.register(Confusion)
def confusion_html(confusion: Confusion) -> str:
    labels, cells = _cells(confusion)
    rows = [
        (html.strong(label), *(html.unbroken(cell.replace("\n", ": ")) for cell in row))
        for label, row in zip(labels, cells, strict=True)
    ]
    table = html.table(["Truth", *(f"Predicted {label}" for label in labels)], rows)
    note = html.line(html.muted(f"Rows, and their share of the true class. {_TOGETHER}"))
    return html.card(f"Confusion matrix of {confusion.model}", confusion.sentence, table, note)


@plot_of.register(Confusion)
def confusion_plot(confusion: Confusion, ax: Any = None) -> Any:
    labels, cells = _cells(confusion)
    count, title = (
        len(labels),
        f"{html.shortened(confusion.model, 30)}: rows, and share of the true class",
    )
    side = min(2.2 + 1.2 * count, 9)
    ax = figures.canvas(ax, title, confusion.sentence, (side + 1, side - 0.8))
    ax.imshow(
        confusion.frame().share.to_numpy().reshape(count, -1),
        cmap="Blues",
        vmin=0,
        vmax=2,
        aspect="auto",
    )
    for (row, column), text in np.ndenumerate(cells) if count <= 20 else ():
        shown = text if count <= 6 else text.partition("\n")[0]
        ax.text(column, row, shown, ha="center", va="center", fontsize=9, color="#111111")
    names = [figures.literal(label, 16) for label in labels]
    ax.set_xticks(range(count), names, rotation=0 if count <= 6 else 90)
    ax.set_yticks(range(count), names)
    ax.set(xlabel="Predicted", ylabel="Truth")
    ax.grid(False)
    return ax.figure


@card_of.register(Gaps)
def gaps_html(gaps: Gaps) -> str:
    frame = gaps.frame()
    shown = frame[frame.compared] if frame.compared.any() else frame
    scale = html.span_of(*shown.low, *shown.high)
    rows = [
        (
            g.group,
            f"{g.rows:,}",
            html.unbroken(f"{gaps.groups[g.group]} {interval_text(g.low, g.high, g.se)}"),
            html.interval_bar(g.value, g.low, g.high, scale=scale) if g.compared else "too small",
        )
        for g in frame.itertuples()
    ]
    largest = {f"Largest gap by {name}": gap for name, gap in gaps.largest_by.items()}
    table, note = (
        html.table(["Group", "Rows", gaps.metric, ""], rows),
        html.line(html.muted(_TOGETHER)),
    )
    return _estimates(f"Gaps of {gaps.model}", gaps.sentence, largest, table, note)


@plot_of.register(Gaps)
def gaps_plot(gaps: Gaps, ax: Any = None) -> Any:
    frame = gaps.frame()
    shown = frame.loc[frame[frame.compared].rows.nlargest(_MAX_GROUPS_DRAWN).index.sort_values()]
    title = f"{html.shortened(gaps.model, 24)} by group"
    title += f", {len(shown)} of {len(frame)}" if len(shown) < len(frame) else ""
    ax = figures.canvas(ax, title, gaps.sentence, figures.rows_size(len(shown)))
    rows = [(f"{g.group} ({g.rows:,})", g.value, g.low, g.high, None) for g in shown.itertuples()]
    figures.interval_rows(ax, rows)
    ax.set_xlabel(f"{figures.literal(gaps.metric)}, simultaneous 95% intervals")
    return ax.figure
