"""The leaderboard, as a card and as a plot."""

from typing import Any

import numpy as np

from fineness_lab.display import figures, html
from fineness_lab.display.palette import BLUE, GREY
from fineness_lab.displayable import card_of, plot_of
from fineness_lab.metrics.ranking import Pair, Ranking, rank_text, title_of

_ROWS = 20
_INCHES_A_ROW = 0.19


@card_of.register(Ranking)
def ranking_html(r: Ranking) -> str:
    frame, contenders = r.frame(), r.contenders
    rows = [
        (
            html.unbroken(rank_text(low, high)),
            html.strong(model) if model in contenders else model,
            html.estimate_text(r.score(model)),
            html.interval_bar(place, low - 0.4, high + 0.4, scale=(0.5, len(frame) + 0.5)),
        )
        for place, (model, low, high) in enumerate(frame[["rank_low", "rank_high"]].itertuples(), 1)
    ]
    headers = ["Rank", r.what.capitalize(), r.measure, "Ranks that it may have"]
    rest = rows[_ROWS:]
    return html.card(
        title_of(r),
        r.headline,
        html.table(headers, rows[:_ROWS]),
        bool(rest) and html.folded(f"{len(rest):,} more", html.table(headers, rest, limit=200)),
        *map(html.caution, r.notes),
        html.line(html.muted("All the ranks hold together 95% of the time. Bold may be the best.")),
    )


@card_of.register(Pair)
def pair_html(pair: Pair) -> str:
    rows = pair.disagreements
    higher = int((rows["difference"] > 0).sum())
    counts = f"{pair.a} is higher on {higher:,}, and {pair.b} on {len(rows) - higher:,}"
    return html.card(
        f"{pair.a} against {pair.b}",
        pair.sentence,
        len(rows) > 0
        and html.folded(
            f"Where they disagree: {counts}",
            html.frame_table(rows.reset_index(allow_duplicates=True)),
        ),
    )


@plot_of.register(Ranking)
def ranking_plot(r: Ranking, ax: Any = None, top: int = 100) -> Any:
    """Scores on the left and ranks on the right. The caller's own `ax` gets the ranks as text."""
    frame = r.frame().head(top)
    places, count = np.arange(len(frame)), len(r.scores)
    size = 7.5, 1.5 + len(frame) * max(_INCHES_A_ROW, min(0.32, 5 / len(frame)))
    title = title_of(r) + f": the first {len(frame)}" * (len(frame) < count)
    scores = figures.canvas(ax, title, r.headline, size)
    colours = [BLUE if model in r.contenders else GREY for model in frame.index]
    start, end = html.span_of(*frame["score"], *frame["low"], *frame["high"])
    scores.hlines(places, frame["low"].clip(start), frame["high"].clip(None, end), colours, lw=2)
    # A hollow mark is a score on fewer items than most have, which cannot be read against theirs.
    fewer = frame["n"].astype(float) < 0.95 * frame["n"].astype(float).median()
    faces = ["none" if few else colour for few, colour in zip(fewer, colours, strict=True)]
    scores.scatter(frame["score"], places, 22, faces, edgecolors=colours, zorder=3)
    names = [figures.literal(model, 36) for model in frame.index]
    scores.set(xlim=(start, end), ylim=(len(frame) - 0.4, -0.6))
    key = "Blue: may be the best" + f"\nHollow: has fewer {r.unit}s" * bool(fewer.any())
    scores.set_xlabel(f"{figures.literal(r.measure)}, 95% interval\n{key}", fontsize=9)
    spans = [rank_text(*span) for span in frame[["rank_low", "rank_high"]].to_numpy()]
    ranks = scores
    if ax is None:
        grid = scores.figure.add_gridspec(1, 2, width_ratios=(3, 2))
        scores.set_subplotspec(grid[0])
        ranks = figures.canvas(scores.figure.add_subplot(grid[1]), "")
        widths = frame["rank_high"] - frame["rank_low"] + 0.8
        ranks.barh(places, widths, 0.6, frame["rank_low"] - 0.4, color=colours, alpha=0.8)
        ranks.set(xlim=(0.5, frame["rank_high"].max() + 0.5), ylim=scores.get_ylim())
        ranks.yaxis.tick_right()
        ranks.set_yticks(places, spans, fontsize=8)
        ranks.tick_params(right=False)
        ranks.xaxis.get_major_locator().set_params(integer=True, nbins=6, steps=(1, 2, 5, 10))
        ranks.set_xlabel("Possible ranks,\n95% all at once", fontsize=9)
        scores.figure.suptitle(scores.get_title("left"), x=0.01, ha="left", fontsize=11)
        scores.set_title("", loc="left")
    else:
        names = [f"{name}  ({span})" for name, span in zip(names, spans, strict=True)]
    scores.set_yticks(places, names, fontsize=8)
    for axes in (scores, ranks) if len(frame) > 30 else ():
        axes.tick_params(top=True, labeltop=True)
    return scores.figure
