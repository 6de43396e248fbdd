"""The display of generated mutants."""

from collections.abc import Sequence
from itertools import groupby

from fineness_lab.certification.mutants.report import Mutant, MutantReport
from fineness_lab.certification.trial import CRASHED, NEVER_REACHED, SURVIVED
from fineness_lab.display import html
from fineness_lab.display.html import Html
from fineness_lab.display.palette import colour_of, rgba, tone_of
from fineness_lab.displayable import card_of


@card_of.register(MutantReport)
def report_html(report: MutantReport) -> Html:
    title = f"Mutants of {report.target}"
    if not report.total:
        return html.card(title, "There is no operator or number in it to change.")
    counts = {status: count for status, count in report.counts.items() if count}
    meaning = f"{report.check} notices {report.killed:,} of {report.total:,} small changes."
    if report.survived:
        meaning += " Each survivor is a gap in the check, or a change that does no harm."
    shares = (
        html.tag("div", f"width:{n / report.total:.1%};background-color:{rgba(colour_of(s), 0.9)}")
        for s, n in counts.items()
    )
    bar = html.tag("div", "display:flex;gap:2px;height:10px;max-width:520px;margin:6px 0", *shares)
    badges = (
        html.join(html.badge(f"{n:,} {s.lower()}", tone_of(s)), " ") for s, n in counts.items()
    )
    others = (
        html.folded(status.capitalize(), _by_line(report.by_status[status]))
        for status in counts
        if status != SURVIVED
    )
    return html.card(
        title,
        meaning,
        bar,
        html.line(*badges),
        report.survived > 0 and _by_line(report.survivors),
        *others,
        report.left_out > 0 and html.caution(f"The limit left out {report.left_out:,} more."),
    )


def _by_line(mutants: Sequence[Mutant]) -> Html:
    rows = [
        (line, html.code(source), html.join(*map(_change, changes)))
        for (line, source), changes in groupby(mutants, lambda m: (m.line, m.source))
    ]
    status = mutants[0].status
    heading = "Change not tried" if status == NEVER_REACHED else f"Change ({status.lower()})"
    return html.table(["Line", "Source", heading], rows, limit=60)


def _change(mutant: Mutant) -> Html:
    error = mutant.status == CRASHED and f": {mutant.detail[:120]}"
    where = html.muted(f" at column {mutant.column}", error)
    return html.tag("div", "", mutant.change.replace("->", "→"), where)
