"""The ledger as a graph, drawn with boxes and borders alone so that any notebook shows it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

from fineness_lab.certification.components import LEVELS, Component
from fineness_lab.certification.ledger import Ledger
from fineness_lab.certification.levels import VerifiedLedger
from fineness_lab.display import html
from fineness_lab.display.html import Html
from fineness_lab.display.palette import GREY, TONES, rgba, tone_of
from fineness_lab.displayable import card_of

_MOST_DRAWN = 24
_PATH_ENDS = 5
_ROW, _LINE, _LANE, _DOT = 30, 16, 14, 10
_SMALL = f"font-size:0.85em;line-height:{_LINE - 4}px;opacity:0.75"

Edge = tuple[str, str]


def ledger_graph(ledger: VerifiedLedger, marked: Sequence[str], detectable: bool = False) -> Html:
    shown = _worth_drawing(ledger, marked)
    labels = {name: _label(ledger, name, name in marked, detectable) for name in shown}
    ends = [name for name in marked if name in labels]
    for before, name in pairwise(ends):
        if (steps := marked.index(name) - marked.index(before) - 1) > 0:
            labels[name] = html.join(labels[name], html.muted(f" (after {steps:,} more)"))
    colours = {name: TONES[_tone(ledger, name)][0] for name in shown}
    graph = _graph(ledger.components, labels, colours, list(pairwise(ends)))
    return html.join(graph, len(shown) < len(ledger.standings) and _left_out(ledger, len(shown)))


@card_of.register(VerifiedLedger)
def verified_html(ledger: VerifiedLedger) -> Html:
    marked = ledger.weakest_path if ledger.level != LEVELS[-1] else ()
    rows = [
        (
            s.component,
            s.declared,
            _badge(ledger, s.component),
            s.detectable_text,
            s.reason,
            s.remedy,
        )
        for s in ledger.worst_first
    ]
    headers = ["Component", "Declared", "Effective", "Detectable error", "Why", "To raise it"]
    return html.card(
        "Ledger",
        ledger.headline,
        ledger_graph(ledger, marked, detectable=True),
        bool(marked) and _weakest_link(ledger),
        html.folded("Why each component has its level", html.table(headers, rows)),
        outcome="GREEN" if ledger.green else "RED",
    )


@card_of.register(Ledger)
def declared_html(ledger: Ledger) -> Html:
    components = dict(list(ledger.components.items())[:_MOST_DRAWN])
    labels = {
        name: html.join(name, html.muted(f" claims {c.level}" if c.level else " is a run"))
        for name, c in components.items()
    }
    return html.card(
        "Ledger, not yet verified",
        "These are claims. certify() runs the evidence and finds the levels.",
        _graph(components, labels, dict.fromkeys(labels, GREY), []),
        html.more(len(ledger.components) - len(components)),
    )


def _worth_drawing(ledger: VerifiedLedger, marked: Sequence[str]) -> list[str]:
    """All of a small ledger. Of a large one, the ends of the weakest path and what feeds them."""
    if len(ledger.standings) <= _MOST_DRAWN:
        return list(ledger.standings)
    path = marked or ledger.weakest_path
    ends, on_path = [*path[:_PATH_ENDS], *path[-_PATH_ENDS:]], set(path)
    causes = [s.component for s in ledger.violations if s.bound_by != "input"]
    inputs = [name for end in ends for name in ledger.components[end].inputs]
    others = [name for name in (*causes, *inputs) if name not in on_path]
    chosen = set(list(dict.fromkeys([*ends, *others]))[: _MOST_DRAWN * 2 // 3])
    return [name for name in ledger.standings if name in chosen]


def _tone(ledger: VerifiedLedger, name: str) -> str:
    # In a green ledger L0 is never a failure: it says only that nothing was claimed.
    level = ledger[name].effective
    return "none" if ledger.green and level == LEVELS[0] else tone_of(level)


def _badge(ledger: VerifiedLedger, name: str) -> Html:
    return html.badge(ledger[name].effective, _tone(ledger, name))


def _label(ledger: VerifiedLedger, name: str, on_path: bool, detectable: bool) -> Html:
    standing = ledger[name]
    # Without a level or a figure there is nothing to qualify.
    detectable &= standing.detectable.known or standing.effective != LEVELS[0]
    return html.join(
        _badge(ledger, name),
        " ",
        html.strong(name) if on_path else name,
        standing.violated
        and html.muted(" is failing" if standing.failing else f" claims {standing.declared}"),
        on_path and standing.through is None and html.strong(" ◀ weakest link"),
        detectable and html.tag("div", _SMALL, f"detectable error: {standing.detectable_text}"),
    )


def _weakest_link(ledger: VerifiedLedger) -> Html:
    start, end = ledger.weakest_path[0], ledger.weakest_path[-1]
    path = "" if start == end else f" The thick line is the weakest path, from there to {end}."
    return html.join(
        html.line(html.strong(f"{start} is {ledger.level}. "), ledger.reason, path),
        html.line(html.strong("To raise it: "), ledger.remedy),
    )


def _left_out(ledger: VerifiedLedger, drawn: int) -> Html:
    counts = sorted(Counter(s.effective for s in ledger.standings.values()).items())
    totals = ", ".join(f"{count:,} at {level}" for level, count in counts)
    return html.line(
        html.muted(f"{drawn} of {len(ledger.standings):,} are drawn. In all: {totals}.")
    )


def _graph(
    components: Mapping[str, Component],
    labels: Mapping[str, Html],
    colours: Mapping[str, str],
    marked: Sequence[Edge],
) -> Html:
    """A row a component. A line runs down from each one and turns in to those that use it."""
    row = {name: number for number, name in enumerate(labels)}
    edges = [(i, name) for name in labels for i in components[name].inputs if i in row]
    edges = [edge for edge in edges if edge not in marked] + list(marked)
    lane = _lanes(row, edges)
    x = {name: _DOT // 2 + 2 + _LANE * lane[name] for name in row}
    # A label may have a second, smaller line.
    heights = {name: _ROW + _LINE * (_SMALL in label) for name, label in labels.items()}
    y = dict(zip(row, accumulate(heights.values(), initial=_ROW // 2), strict=False))
    pieces = []
    for source, user in edges:
        width, colour = (4, colours[source]) if (source, user) in marked else (2, GREY)
        stroke = f"{width}px solid {rgba(colour, 1 if width > 2 else 0.7)}"
        side = "left" if x[source] <= x[user] else "right"
        turn = "bottom" if y[source] < y[user] else "top"
        left, top = min(x[source], x[user]) - width // 2, min(y[source], y[user]) - width // 2
        size = (abs(x[source] - x[user]) + width, abs(y[source] - y[user]) + width)
        borders = f"border-{side}:{stroke};border-{turn}:{stroke};border-{turn}-{side}-radius:8px"
        pieces.append(_box(left, top, *size, borders))
    for name in row:
        dot = f"border-radius:50%;background-color:{rgba(colours[name], 1)}"
        pieces.append(_box(x[name] - _DOT // 2, y[name] - _DOT // 2, _DOT, _DOT, dot))
    margin = max(x.values(), default=0) + _LANE
    text = f"line-height:{_ROW}px;white-space:nowrap;margin-left:{margin}px"
    rows = (html.tag("div", f"{text};height:{heights[name]}px", labels[name]) for name in row)
    return html.tag("div", "position:relative;margin:8px 0;overflow-x:auto", *pieces, *rows)


def _lanes(row: Mapping[str, int], edges: Sequence[Edge]) -> dict[str, int]:
    """Give each component the first lane that is free until the last of its users."""
    last = dict(row)
    for source, user in edges:
        last[source] = max(last[source], row[user])
    holders: list[str] = []
    lane = {}
    for name, number in row.items():
        # An input's line may end in this very dot, so its lane is free from here on.
        lane[name] = next((i for i, h in enumerate(holders) if last[h] <= number), len(holders))
        holders[lane[name] : lane[name] + 1] = [name]
    return lane


def _box(left: int, top: int, width: int, height: int, style: str) -> Html:
    place = f"left:{left}px;top:{top}px;width:{width}px;height:{height}px"
    return html.tag("div", f"position:absolute;box-sizing:border-box;{place};{style}")
