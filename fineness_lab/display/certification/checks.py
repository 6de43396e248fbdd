"""Displays of checks, error rates, audits, independence and a recorded certification."""

from collections.abc import Sequence

from fineness_lab.certification.audit import ErrorBarAudit
from fineness_lab.certification.independence.shared_code import IndependenceReport
from fineness_lab.certification.rates import ErrorRates, percent_text
from fineness_lab.certification.results import CheckResult, CheckResults, Report
from fineness_lab.display import html
from fineness_lab.display.html import Html
from fineness_lab.displayable import card_of
from fineness_lab.estimates.digits import interval_text
from fineness_lab.experiments.certification.experiment import Certification

_OPEN_CHECKS = 6
_MOST_CHECKS = 60


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


@card_of.register(CheckResult)
def check_html(result: CheckResult) -> Html:
    word = "CERTIFYING" if result.certifying else "UNCERTIFYING"
    is_bare = result.kind == "invariant" and not result.mutations
    if is_bare:
        word = result.outcome if result.repeatable else word
    meaning = result.uncertifying_reason or (
        "it passes, repeats under its seed, and fails under each mutation"
        if result.mutations
        else "the invariant holds"
    )
    rows = [("The code as it is", html.badge(result.outcome), html.muted(result.trial.detail))]
    rows += [
        (mutation.describe, html.badge(mutation.status), html.muted(mutation.trial.detail))
        for mutation in result.mutations
    ]
    against = f"Against {result.against}. " if result.against else ""
    facts = f"{against}Independence: {result.independence}. Band: {result.band}."
    detectable = html.line(html.strong("Detectable error: "), f"{result.detectable}.")
    body = [html.table([], rows), detectable, html.line(html.muted(facts))]
    return html.card(result.name, sentence(meaning), *([] if is_bare else body), outcome=word)


@card_of.register(CheckResults)
def checks_html(results: CheckResults) -> Html:
    """The checks that need attention come first; a long list of good ones is folded."""
    good = [result for result in results if result.certifying]
    bad = [result for result in results if not result.certifying]
    rest = _cards(good)
    if good and len(results) > _OPEN_CHECKS:
        rest = html.folded(f"{len(good)} in order", rest)
    return html.card(
        "Checks", sentence(results.summary), _cards(bad), rest, outcome=results.outcome
    )


def _cards(results: Sequence[CheckResult]) -> Html:
    rest = html.more(len(results) - _MOST_CHECKS)
    return html.join(*map(check_html, results[:_MOST_CHECKS]), rest)


@card_of.register(Report)
def report_html(report: Report) -> Html:
    return checks_html(report.results)


@card_of.register(ErrorRates)
def rates_html(rates: ErrorRates) -> Html:
    rows = [
        (label, html.interval_bar(r.value, *r.ci(), allowed=(0, 1), scale=(0, 1)), percent_text(r))
        for label, r in rates.rows
    ]
    alarm = rates.false_alarm
    meaning = f"Over {alarm.n:,} seeds it fails on good code {alarm.value:.1%} of the time"
    if rates.kills:
        hardest = min(rate.value for rate in rates.kills.values())
        meaning += f", and kills its hardest mutation {hardest:.1%} of the time"
    table = html.table(["", "0 to 100%", "Rate and 95% interval"], rows)
    notes = map(html.caution, rates.notes)
    return html.card(f"Error rates of {rates.check}", sentence(meaning), table, *notes)


@card_of.register(ErrorBarAudit)
def audit_html(audit: ErrorBarAudit) -> Html:
    decision, table = audit.decision, None
    if audit.claimed and audit.seen:
        interval = interval_text(decision.low, decision.high, audit.ratio.se)
        ratio = html.join(f"{audit.ratio} ", html.muted(interval))
        row = ("Spread over claim", html.decision_bar(decision), ratio)
        table = html.table([], [(*row, html.muted(f"wanted {decision.limit_text}"))])
    return html.card("The error bar", audit.sentence, table, outcome=audit.word)


@card_of.register(IndependenceReport)
def independence_html(found: IndependenceReport) -> Html:
    title = f"{found.a} and {found.b}"
    if found.independent:
        return html.card(
            title, "No shared code was found, so they count as independent.", outcome="PASS"
        )
    paths = (html.line(html.code(" → ".join(path))) for path in (found.path_a, found.path_b))
    meaning = f"Both rest on {found.path_a[-1]}, so one bug there could fool both."
    everything = html.folded("All that they share", html.line(", ".join(sorted(found.shared))))
    return html.card(title, meaning, *paths, everything, outcome="FAIL")


@card_of.register(Certification)
def run_html(run: Certification) -> Html:
    parts = (part for part in (run.ledger, run.checks, run.mutants) if part is not None)
    top = html.card("Certification", sentence(run.headline), outcome=run.outcome)
    return html.join(top, *(Html(part._repr_html_()) for part in parts))
