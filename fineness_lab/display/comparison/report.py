"""The Markdown report of an output folder, its figures, and the index of its snapshots."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fineness_lab.display.comparison import evidence
from fineness_lab.displayable import report_of
from fineness_lab.engine.files import read_json, write_atomic
from fineness_lab.engine.history import read_history
from fineness_lab.engine.lookup import command
from fineness_lab.engine.store import locked
from fineness_lab.errors import InputError
from fineness_lab.estimates.digits import interval_text, with_error, with_interval
from fineness_lab.experiments.comparison import frames, ranking
from fineness_lab.experiments.comparison.analysis import pair_name, saved_swaps, write_current
from fineness_lab.experiments.comparison.calibration import Calibration
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.disagreement import Disagreements
from fineness_lab.experiments.comparison.folder import analysis_files, snapshot

CHECK_HEADERS = ("Check", "Verdict", "Observed", "Limit", "Note")
_SECTION = "report-section.md"
# Brackets alone are plain text, and so is an underscore inside a word.
_MARKUP = re.compile(r"[\\`*|#~$]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_])")


def text(value: Any) -> str:
    """Text that Markdown will show as it was typed."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def code(line: str) -> str:
    fence = "`" * (line.count("`") + 1)
    padding = " " * ("`" in line)
    return f"{fence}{padding}{' '.join(line.splitlines())}{padding}{fence}"


def table(headers: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    lines = [f"| {' | '.join(map(text, row))} |" for row in (headers, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headers), *lines[1:]])


def write_report(comparisons: Sequence[Comparison]) -> Path:
    """Write these comparisons' sections anew. Those of other data sets follow as they were."""
    figures: dict[str, bytes] = {}
    folders = []
    for c in comparisons:
        folders.append(folder := c.analyze().parent)
        write_current(c.origin, {_SECTION: _section(c, folder.name, figures).encode()})
    root = folders[0].parent
    with locked(root, ".report"):
        others = sorted(
            {path.parents[1] for path in root.glob(f"*/analysis/{_SECTION}")} - {*folders}
        )
        sections = [(place / "analysis" / _SECTION).read_bytes() for place in (*folders, *others)]
        report = b"\n".join(sections)
        for name, content in (figures | {"report.md": report}).items():
            write_atomic(root / "report" / name, content)
        shown = [p for p in root.glob("report/fig_*.png") if f"({p.name})".encode() in report]
        kept = [path for place in (*folders, *others) for path in analysis_files(place)]
        run_ids = [record.run_id for c in comparisons for record in c.origin.runs]
        snapshot(root, [*kept, *shown, root / "report" / "report.md"], "report", run_ids)
        write_atomic(root / "report" / "history.md", _history(root).encode())
    return root / "report" / "report.md"


def _section(c: Comparison, folder: str, figures: dict[str, bytes]) -> str:
    def figure(name: str, drawn: Any) -> str:
        figures[file := f"fig_{folder}_{name}.png"] = drawn.png()
        title = text(re.sub(r"[\[\]]", "", drawn.caption.partition(";")[0]))
        return f"![{title}]({file})"

    swaps = saved_swaps(c.results, c.origin)
    parts = [f"# {text(c.results.name)}"]
    parts += [f"**{text(swap['overall'])}. {text(swap['sentence'])}**" for swap in swaps]
    parts += [text(c.headline) if swaps else f"**{text(c.headline)}**"]
    parts += [] if c.trust is None else [text(c.trust.brief)]
    parts += [f"> {text(note)}" for note in (*(f.text for f in c.flags), *c.attempts().notes)]
    parts += [
        f"Design: {text(ranking.design(c.results))}. "
        f"Intervals are 95% and cover {c.results.test_sets.covers}."
    ]
    for number, swap in enumerate(swaps):
        parts += [f"## From {text(swap['incumbent'])} to {text(swap['candidate'])}"]
        parts += [table(CHECK_HEADERS, check_rows(swap))]
        # The newest verdict's figures keep the plain names.
        prefix = f"swap{number + 1}_" if number else ""
        parts += [figure(prefix + name, drawn) for name, drawn in evidence.verdict_figures(swap)]
    (_, *names), *scores = frames.metrics_text(
        c.results, dict.fromkeys([*ranking.ranked(c.results), *c.models]), with_interval
    )
    parts += ["## Metrics", table(["Model", *names], scores)]
    parts += [] if evidence.has_figures(swaps) else [figure("metrics", c.plot())]
    for name, found in evidence.analyses(c, swaps).items():
        parts += [f"## {name.capitalize()}"]
        if isinstance(found, Calibration):
            parts += [table(["Model", ""], [(line.model, line.text) for line in found.lines])]
        elif isinstance(found, Disagreements):
            file = f"disagreements_{pair_name(*sorted((found.a, found.b), key=c.models.index))}.csv"
            parts += [f"{text(found.sentence)} [The disputed rows](../{folder}/analysis/{file})"]
        parts += [figure(name, found.plot())]
    if c.record is not None:
        parts += [f"To compute it again: {code(command('reproduce', c.record))}"]
    return "\n\n".join(parts) + "\n"


def check_rows(swap: dict[str, Any]) -> list[tuple[Any, ...]]:
    """The checks of a stored verdict."""

    def observed(check: dict[str, Any]) -> str:
        if check["observed"] is None or check.get("se") is None:
            return "" if check["observed"] is None else f"{check['observed']:.3g}"
        low, high = (float("inf") if check[end] is None else check[end] for end in ("low", "high"))
        return (
            f"{with_error(check['observed'], check['se'])} {interval_text(low, high, check['se'])}"
        )

    return [
        (c["check"], c["verdict"], observed(c), "" if c["limit"] is None else c["limit"], c["note"])
        for c in swap["checks"]
    ]


def _history(root: Path) -> str:
    entries = {
        record.folder: ("record.json", f"run: {record.name}")
        for record in read_history(root)[0]
        if record.kind == "comparison" and record.folder and record.root == root
    }
    for path in root.glob("runs/*/*/snapshot.json"):
        with suppress(InputError):
            facts = read_json(path)
            page = "report/report.md" if (path.parent / "report").is_dir() else path.name
            datasets = ", ".join(map(str, facts.get("datasets", ())))
            entries[path.parent] = page, f"{facts.get('reason', 'snapshot')}: {datasets}"
    lines = ["# History", "", "Runs and snapshots, newest first. Times are UTC.", ""]
    for place, (page, what) in sorted(entries.items(), reverse=True):
        name = place.relative_to(root / "runs").as_posix()
        lines.append(f"- [{text(name)}](../runs/{name}/{page}) {text(what)}")
    return "\n".join(lines) + "\n"


@report_of.register(Comparison)
def comparison_report(c: Comparison) -> Path:
    return write_report([c])
