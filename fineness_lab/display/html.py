"""The pieces of every HTML display.

Only inline styles and inherited text colour are used, since those survive in an untrusted notebook
and suit both themes. Any `str` is escaped; only `Html` passes through.
"""

import base64
import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from fineness_lab.display.palette import GREY, TONES, colour_of, rgba, tone_of
from fineness_lab.estimates import Decision, Estimate
from fineness_lab.estimates.digits import interval_text

_RULE = f"1px solid {rgba(GREY, 0.3)}"
_CELL = f"text-align:left;padding:3px 10px 3px 0;border-bottom:{_RULE}"
_ROW = "background-color:rgba(0,0,0,0)"
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<body style="font:15px system-ui,sans-serif;max-width:960px;margin:24px auto;padding:0 16px">
<h1 style="font-size:1.5em;overflow-wrap:anywhere">{title}</h1>
{body}
</body>
</html>
"""


class Html(str):
    """Markup that is safe as it stands."""


def join(*pieces: Any) -> Html:
    return Html("".join(_markup(piece) for piece in pieces))


def tag(name: str, style: str, *content: Any) -> Html:
    return Html(f'<{name} style="{style}">{join(*content)}</{name}>')


def strong(*content: Any) -> Html:
    return tag("span", "font-weight:600", *content)


def muted(*content: Any) -> Html:
    return tag("span", "opacity:0.75", *content)


def shortened(text: object, width: int) -> str:
    """Cut in the middle, since long names often differ only at their end."""
    shown = " ".join(str(text).split())
    if len(shown) > width:
        shown = f"{shown[: width // 2]}…{shown[-(width // 2 - 1) :]}"
    return shown


def unbroken(*content: Any) -> Html:
    """On one line, but for an interval after a figure, which a narrow window may put below it."""
    if len(content) == 1 and type(content[0]) is str and " [" in content[0]:
        figure, _, interval = content[0].partition(" [")
        return join(unbroken(figure), " ", unbroken("[", interval))
    return tag("span", "white-space:nowrap", *content)


def line(*content: Any) -> Html:
    return tag("div", "margin:4px 0", *content)


def flow(*content: Any) -> Html:
    """Side by side where there is room, and else one below the other."""
    style = "display:flex;flex-wrap:wrap;align-items:center;gap:2px 12px;margin:2px 0"
    return tag("div", style, *(tag("div", "min-width:0", piece) for piece in content if piece))


def code(text: str) -> Html:
    return tag("span", "font-family:monospace;white-space:pre-wrap;overflow-wrap:break-word", text)


def badge(word: str, tone: str | None = None) -> Html:
    colour, mark = TONES[tone or tone_of(word)]
    style = (
        f"background-color:{rgba(colour, 0.2)};border:1px solid {rgba(colour, 1)};"
        "border-radius:4px;padding:0 6px;font-weight:600;white-space:nowrap"
    )
    return tag("span", style, f"{mark} {word}")


def card(title: Any, sentence: Any, *body: Any, outcome: str | None = None) -> Html:
    """A title with its verdict, one sentence that says what the result means, then the rest."""
    heading = tag("div", "font-size:1.1em", outcome and join(badge(outcome), " "), strong(title))
    style = (
        f"border-left:4px solid {rgba(colour_of(outcome), 1)};padding:6px 12px;margin:4px 0;"
        "max-width:960px;line-height:1.45;overflow-x:auto;overflow-wrap:break-word"
    )
    # The classes keep MathJax away from names that hold dollar signs.
    content = join(heading, line(sentence), *body)
    return Html(f'<div class="mathjax_ignore tex2jax_ignore" style="{style}">{content}</div>')


def folded(summary: Any, *body: Any) -> Html:
    label = tag("summary", "cursor:pointer;display:list-item;opacity:0.75", summary)
    return tag("details", "margin:4px 0", label, *body)


def caution(*content: Any) -> Html:
    return line(badge("Note", "open"), " ", *content)


def table(headers: Sequence[Any], rows: Iterable[Sequence[Any]], limit: int = 40) -> Html:
    """At most `limit` rows, and a line that counts the rest."""
    rows = list(rows)
    head = tag("tr", _ROW, *(tag("th", _CELL, header) for header in headers)) if headers else ""
    body = (tag("tr", _ROW, *(tag("td", _CELL, cell) for cell in row)) for row in rows[:limit])
    style = "border-collapse:collapse;margin:6px 0;font-size:0.95em;table-layout:auto"
    # A table that is too wide scrolls alone, so that the sentences around it stay in sight.
    scrolling = tag("div", "overflow-x:auto", tag("table", style, head, *body))
    return join(scrolling, more(len(rows) - limit))


def frame_table(frame: Any, limit: int = 20) -> Html:
    rows = frame.head(limit).itertuples(index=False)
    # Elsewhere False stands for "nothing to show". Here it is a value.
    cells = (["False" if cell is False else cell for cell in row] for row in rows)
    shown = table(list(map(str, frame.columns)), cells, limit)
    return join(shown, more(len(frame) - limit))


def more(count: int) -> Html:
    """A line that counts what was left out, if anything was."""
    return line(muted(f"and {count:,} more")) if count > 0 else join()


def image(png: bytes, description: str) -> Html:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return Html(f'<img style="max-width:100%" alt="{escape(description)}" src="{source}">')


def page(title: str, cards: Iterable[str]) -> bytes:
    """A whole page, which has no script and loads nothing."""
    body = "\n".join(map(str, filter(None, cards)))
    return _PAGE.format(title=escape(title), body=body).encode(errors="xmlcharrefreplace")


def span_of(*values: float) -> tuple[float, float]:
    """A scale that holds every finite value, with a margin."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    room = (max(finite) - min(finite)) * 0.08 or abs(finite[0]) * 0.1 or 1.0
    return min(finite) - room, max(finite) + room


def interval_bar(
    value: float,
    low: float,
    high: float,
    *,
    allowed: tuple[float, float] | None = None,
    scale: tuple[float, float] | None = None,
    outcome: str | None = None,
) -> Html:
    """An interval and its value, over the shaded range that is `allowed`."""
    start, end = scale or span_of(value, low, high, *(allowed or ()))

    def box(left: float, right: float, top: int, height: int, style: str) -> Html:
        a, b = (min(max((x - start) / (end - start), 0), 1) * 100 for x in (left, right))
        place = f"left:{a:.1f}%;width:{b - a:.1f}%;top:{top}px;height:{height}px"
        return tag("div", f"position:absolute;{place};{style}")

    pieces = []
    if allowed:
        edges = (s for s, x in zip(("left", "right"), allowed, strict=True) if math.isfinite(x))
        borders = "".join(f";border-{side}:1px solid {rgba(GREY, 1)}" for side in edges)
        pieces.append(box(*allowed, 0, 18, f"background-color:{rgba(GREY, 0.2)}{borders}"))
    if not math.isnan(value):
        colour = rgba(colour_of(outcome), 1)
        pieces.append(box(low, high, 7, 4, f"background-color:{colour}"))
        pieces.append(box(value, value, 3, 12, f"border-left:3px solid {colour};margin-left:-1px"))
    # These can wrap out of sight, so that a narrow table may shrink the bar to a third.
    room = [tag("span", "display:inline-block;width:60px")] * 3
    return tag(
        "div", "position:relative;max-width:180px;height:18px;overflow:hidden", *pieces, *room
    )


def decision_bar(decision: Decision) -> Html:
    allowed = (decision.at_least, decision.at_most)
    value, outcome = decision.estimate.value, decision.outcome
    return interval_bar(value, decision.low, decision.high, allowed=allowed, outcome=outcome)


def estimate_text(estimate: Estimate) -> Html:
    """The value, its error and, more quietly, its 95% interval."""
    interval = "" if math.isnan(estimate.value) else interval_text(*estimate.ci(), estimate.se)
    return join(unbroken(f"{estimate}"), " ", muted(unbroken(interval)))


def _markup(piece: Any) -> str:
    if piece is None or piece is False:
        return ""
    if isinstance(piece, float):
        return "" if math.isnan(piece) else f"{piece:.4g}"
    return piece if isinstance(piece, Html) else escape(str(piece))
