"""The pieces of every plot. Nothing here touches pyplot or the user's settings."""

from collections.abc import Sequence
from typing import Any

from fineness_lab.display.html import shortened, span_of
from fineness_lab.display.palette import GREY, colour_of

_INCHES_A_LETTER = 0.07


def literal(text: object, width: int = 48) -> str:
    """A user's text as matplotlib must get it, so that it is never read as maths."""
    return shortened(text, width).replace("$", r"\$")


def canvas(ax: Any, title: str, caption: str = "", size: tuple[float, float] = (7, 4)) -> Any:
    """The caller's axes, or new ones, with the title set. `caption` becomes the text form."""
    from fineness_lab.display.lab_figure import LabFigure

    if ax is None:
        figure = LabFigure(figsize=size, dpi=100, layout="constrained")
        figure.caption = f"{title}; {caption}" if caption else title
        ax = figure.add_subplot()
    ax.set_title(literal(title, 80), loc="left", fontsize=11, wrap=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.5)
    ax.set_axisbelow(True)
    return ax


def legend(
    ax: Any, entries: Sequence[tuple[Any, str]], outside: bool = False, loc: str = "best"
) -> None:
    """Entries are (artist, text). Our own figure grows to hold a legend `outside` the axes."""
    from fineness_lab.display.lab_figure import LabFigure

    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)} if outside else {"loc": loc}
    handles, labels = [artist for artist, _ in entries], [literal(text, 56) for _, text in entries]
    ax.legend(handles, labels, frameon=False, fontsize=9, **place)
    if outside and isinstance(ax.figure, LabFigure):
        longest = max(map(len, labels))
        ax.figure.set_figwidth(ax.figure.get_figwidth() + _INCHES_A_LETTER * max(longest - 24, 0))


def band(ax: Any, x: Any, low: Any, high: Any, colour: str, label: str = "") -> Any:
    return ax.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0, label=label)


def say(ax: Any, text: str) -> None:
    """Words in place of a plot that has nothing to show."""
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()


def interval_rows(
    ax: Any,
    rows: Sequence[tuple[str, float, float, float, str | None]],
    allowed: tuple[float, float] | None = None,
) -> None:
    """One (label, value, low, high, outcome) a line, top down, over the shaded allowed range."""
    start, end = span_of(*(x for row in rows for x in row[1:4]), *(allowed or ()))
    if allowed:
        ax.axvspan(max(allowed[0], start), min(allowed[1], end), color=GREY, alpha=0.18, lw=0)
    colours, places = [colour_of(row[4]) for row in rows], range(len(rows))
    lows, highs = [max(row[2], start) for row in rows], [min(row[3], end) for row in rows]
    ax.hlines(places, lows, highs, colors=colours, linewidth=2.5)
    ax.scatter([row[1] for row in rows], places, c=colours or None, zorder=3)
    ax.set_yticks(places, [literal(row[0]) for row in rows], fontsize=9)
    ax.set(xlim=(start, end), ylim=(len(rows) - 0.4, -0.6))


def rows_size(count: int) -> tuple[float, float]:
    return 7.5, 1.3 + 0.3 * count
