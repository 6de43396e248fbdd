"""Displays of a run's trust level and of its attempts."""

from fineness_lab.display import html
from fineness_lab.display.certification.ledger import ledger_graph
from fineness_lab.displayable import card_of
from fineness_lab.estimates.digits import interval_text
from fineness_lab.trust.attempts import Attempts
from fineness_lab.trust.checks import RunLedger
from fineness_lab.trust.levels import Level
from fineness_lab.trust.promotion import Promotion


def _remedy(ledger: RunLedger | Level) -> html.Html:
    if not ledger.remedy:
        return html.join()
    pieces = (html.code(text) if i % 2 else text for i, text in enumerate(ledger.remedy.split("`")))
    return html.join(html.strong("To raise it: "), *pieces)


def beside_headline(
    ledger: RunLedger | Level | None, attempts: Attempts, asked: str = ""
) -> html.Html:
    """What a result's own card says of its level, once there is evidence, and of other attempts."""
    if ledger is not None and asked and ledger.remedy == asked:
        return html.join(
            html.line(html.badge(ledger.level), " until that is settled."),
            beside_headline(None, attempts),
        )
    level = ledger is not None and html.line(
        html.badge(ledger.level), " ", ledger.headline, " ", _remedy(ledger)
    )
    return html.join(level, *map(html.caution, attempts.notes))


@card_of.register(Level)
def level_html(level: Level) -> str:
    title = "How far this result can be trusted"
    return html.card(title, level.headline, html.line(_remedy(level)), outcome=level.level)


@card_of.register(RunLedger)
def ledger_html(ledger: RunLedger) -> str:
    rows = [
        (
            name,
            html.badge(result.outcome),
            result.name,
            html.join(
                *(html.line(html.badge(m.status), " ", m.describe) for m in result.mutations)
            ),
        )
        for result in ledger.checks
        for name in [next(n for n, c in ledger.components.items() if result.name in c.evidence)]
    ]
    return html.card(
        "How far this result can be trusted",
        ledger.headline,
        ledger_graph(ledger, () if ledger else ledger.weakest_path),
        html.line(_remedy(ledger)),
        html.folded(
            "The checks, and the faults planted to test them",
            html.table(["Step", "", "Check", "Planted fault"], rows),
            html.line(f"Scope: {ledger.scope}."),
        ),
        outcome=ledger.level,
    )


@card_of.register(Attempts)
def attempts_html(attempts: Attempts) -> str:
    e, gate = attempts.estimate, attempts.gate
    intervals = {"As if it were the only try": e.ci(), "Allowing for every try": attempts.ci()}
    allowed = None if gate is None else (gate.at_least, gate.at_most)
    scale = html.span_of(*attempts.ci(), e.value, *(allowed or ()))
    rows = [
        (
            name,
            interval_text(*ci, e.se),
            html.interval_bar(e.value, *ci, allowed=allowed, scale=scale),
        )
        for name, ci in intervals.items()
    ]
    outcome = None if gate is None else gate.outcome
    return html.card(f"Attempts: {e}", attempts.sentence, html.table([], rows), outcome=outcome)


@card_of.register(Promotion)
def promotion_html(promotion: Promotion) -> str:
    return html.card(f"Champion {promotion.version}", repr(promotion), outcome=promotion.level)
