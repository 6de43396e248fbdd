"""Displays of a record, of a reproduction and of two runs side by side."""

import json

from fineness_lab.display import html
from fineness_lab.displayable import card_of
from fineness_lab.engine.lookup import command
from fineness_lab.engine.provenance import label_of
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.reproduction import ReproduceReport
from fineness_lab.engine.side_by_side import ABSENT, SideBySide, plain_difference, value_text
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.digits import metric_text

_MOST_OPEN, _MOST_LETTERS = 6, 300
_LONGEST_DIFF = 20_000


@card_of.register(ReproducibilityRecord)
def record_html(record: ReproducibilityRecord) -> str:
    data = record.data
    used = f"{data.n_rows:,} rows of {len(data.columns)} columns" if data.columns else "no table"
    again = html.code(command("reproduce", record))
    metrics = [
        (name, metric_text(v, record.errors.get(name))) for name, v in record.metrics.items()
    ]
    config = [
        (key, html.code(json.dumps(value, ensure_ascii=False)[:400]))
        for key, value in (record.config | {"generator seeds": record.seeds}).items()
    ]
    versions = [(name, version) for name, version in record.environment.items() if version]
    code = [
        (label_of(m), html.code(m["version"][:12])) for m in record.provenance.get("modules", ())
    ]
    if git := record.provenance.get("git"):
        changes = ", with uncommitted changes" if git.get("dirty") else ""
        code.insert(0, ("git commit", html.code(f"{str(git.get('commit'))[:12]}{changes}")))
    return html.card(
        f"Record of {record.kind} {record.name}",
        html.join(
            f"Made {record.created_at[:16].replace('T', ' ')} UTC on {used}. ",
            record.folder and html.join("To run it again: ", again),
        ),
        html.folded(f"{len(metrics)} metrics", html.table([], metrics)),
        html.folded("Configuration", html.table([], config)),
        bool(code) and html.folded("Your code", html.table([], code)),
        html.folded("Environment", html.table([], [("data", data.content_sha256), *versions], 300)),
    )


@card_of.register(ReproduceReport)
def reproduction_html(report: ReproduceReport) -> str:
    def metrics(ok: bool) -> html.Html:
        rows = [
            (
                c.name,
                metric_text(c.recorded, c.se),
                metric_text(c.reproduced, c.se),
                c.abs_diff,
                f"{c.abs_diff / c.se:.2g}" if c.abs_diff and c.se else "",
            )
            for c in report.comparisons
            if c.ok == ok
        ]
        headers = ["Metric", "Recorded", "Now", "Difference", "In standard errors"]
        return html.table(headers, rows) if rows else html.join()

    drift = [(d.name, d.recorded or "absent", d.current or "absent") for d in report.drift]
    tolerance = f"Counts must be equal; other numbers within {report.rtol:g} of their size."
    return html.card(
        f"{report.record.kind.capitalize()} {report.record.name}",
        report.headline,
        *map(html.caution, report.notes),
        *_diffs(report.diffs),
        metrics(ok=False),
        html.folded("Metrics that came back", html.line(tolerance), metrics(ok=True)),
        bool(drift)
        and html.folded(
            f"Versions that differ ({len(drift)}), which alone is no verdict",
            html.table(["", "Recorded", "Now"], drift),
        ),
        outcome=report.status.replace("_", " ").upper(),
    )


def _diffs(diffs: dict[str, str]) -> list[html.Html]:
    return [
        html.folded(f"How {name} differs", html.code(diff[:_LONGEST_DIFF]))
        for name, diff in diffs.items()
    ]


def _number(estimate: Estimate) -> str:
    return str(estimate) if estimate.se else f"{estimate.value:g}"


@card_of.register(SideBySide)
def side_by_side_html(both: SideBySide) -> str:
    names = [f"a: {both.labels[0]}", f"b: {both.labels[1]}"]
    changes = [
        (key, html.code(str(a)[:200]), html.code(str(b)[:200]))
        for key, (a, b) in (both.config | both.environment).items()
    ]
    metrics = [
        (
            name,
            _number(a),
            _number(b),
            plain or html.estimate_text(d),
            not plain and html.interval_bar(d.value, *d.ci(), allowed=(0, 0)),
        )
        for name, (a, b, d) in both.metrics.items()
        for plain in [plain_difference(a, b, d)]
    ]
    odd = [(name, *map(value_text, pair)) for name, pair in both.unmatched.items()]
    metrics += [(name, a, b, "", False) for name, a, b in odd if ABSENT not in (a, b)]
    lone = [row for row in odd if ABSENT in row[1:]]
    data = html.join(*(html.caution(f"The data of a differs: {how}.") for how in both.data))
    if sum(map(len, both.data)) > _MOST_LETTERS:
        data = html.join(
            html.caution("The two runs are on different data."), html.folded("How", data)
        )
    settings = (
        html.table(["What differs", *names], changes) if changes else html.line("Same settings.")
    )
    if len(changes) > _MOST_OPEN:
        settings = html.folded(f"{len(changes)} settings and versions differ", settings)
    return html.card(
        "Two runs side by side",
        both.sentence,
        data,
        settings,
        *_diffs(both.code),
        bool(metrics) and html.table(["Metric", "a", "b", "a minus b", "Against 0"], metrics),
        bool(lone) and html.folded("Only one run has these", html.table(["", "a", "b"], lone)),
    )
