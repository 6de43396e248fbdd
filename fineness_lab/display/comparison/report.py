"""The Markdown report of an output folder, its figures, and the index of its snapshots."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fineness_lab.displayable import report_of
from fineness_lab.engine.files import read_json, storage_errors
from fineness_lab.errors import InputError
from fineness_lab.estimates.digits import interval_text, with_error, with_interval
from fineness_lab.experiments.comparison import layout, ranking
from fineness_lab.experiments.comparison.analysis import pair_name, saved_swaps, write_current
from fineness_lab.experiments.comparison.comparison import Comparison

CHECK_HEADERS = ("Check", "Verdict", "Observed", "Limit", "Note")
_SECTION = "report-section.md"
# Brackets alone are plain text, and so is an underscore inside a word.
_MARKUP = re.compile(r"[\\`*|#~$]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_])")


def text(value: Any) -> str:
    """Text that Markdown will show as it was typed."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def table(headers: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    lines = [f"| {' | '.join(map(text, row))} |" for row in (headers, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headers), *lines[1:]])


def write_report(comparisons: Sequence[Comparison]) -> Path:
    """Write these comparisons' sections anew. Those of other data sets follow as they were."""
    figures: dict[str, bytes] = {}
    folders = []
    for c in comparisons:
        folders.append(folder := c.analyze().parent)
        write_current(c, {_SECTION: _section(c, folder.name, figures).encode()})
    root = folders[0].parent
    with layout.locked(root, ".report"), storage_errors(root):
        others = sorted(
            {path.parents[1] for path in root.glob(f"*/analysis/{_SECTION}")} - {*folders}
        )
        sections = [(folder / "analysis" / _SECTION).read_bytes() for folder in (*folders, *others)]
        report = b"\n".join(sections)
        layout.write_files(root / "report", figures | {"report.md": report})
        shown = [p for p in root.glob("report/fig_*.png") if f"({p.name})".encode() in report]
        kept = [path for folder in (*folders, *others) for path in layout.result_files(folder)]
        layout.snapshot(root, [*kept, *shown, root / "report" / "report.md"], "report")
        layout.write_files(root / "report", {"history.md": _history(root).encode()})
    return root / "report" / "report.md"


def _section(c: Comparison, folder: str, figures: dict[str, bytes]) -> str:
    def figure(name: str, result: Any) -> str:
        figures[file := f"fig_{folder}_{name}.png"] = result.plot().png()
        return f"![{name}]({file})"

    swaps = [
        s for s in saved_swaps(c) if {s["incumbent"], s["candidate"]} <= {i.model for i in c.cells}
    ]
    parts = [f"# {text(c.name)}"]
    parts += [f"**{text(swap['overall'])}. {text(swap['sentence'])}**" for swap in swaps]
    parts += [text(c.headline) if swaps else f"**{text(c.headline)}**"]
    parts += [] if c.trust is None else [text(c.trust.brief)]
    parts += [f"> {text(note)}" for note in (*(f.text for f in c.flags), *c.attempts().notes)]
    parts += [f"Design: {text(ranking.design(c))}. Intervals are 95% and cover {c.testbed.covers}."]
    for swap in swaps:
        parts += [f"## From {text(swap['incumbent'])} to {text(swap['candidate'])}"]
        parts += [table(CHECK_HEADERS, check_rows(swap))]
    scores = [
        (m, *(with_interval(c.metric(m, n)) for n in c.metric_names)) for m in ranking.ranked(c)
    ]
    parts += ["## Metrics", table(["Model", *c.metric_names], scores), figure("metrics", c)]
    calibration = c.calibration()
    lines = [(line.model, line.text) for line in calibration.lines]
    parts += ["## Calibration", table(["Model", ""], lines), figure("calibration", calibration)]
    named = [swaps[0]["incumbent"], swaps[0]["candidate"]] if swaps else []
    a, b = c.pair(*(named if named and set(named) <= set(c.models) else (None, None)))
    paired = a != b and bool(c.completed(a, b))
    if paired:
        disputes = c.disagreements(a, b)
        file = f"disagreements_{pair_name(*sorted((a, b), key=c.models.index))}.csv"
        link = f"[The disputed rows](../{folder}/analysis/{file})"
        parts += ["## Disagreement", f"{text(disputes.sentence)} {link}"]
        parts += [figure("disagreement", disputes)]
    if (slices := c.slices(a, b) if paired else c.slices()).entries:
        parts += ["## Slices", figure("slices", slices)]
    if c.record is not None:
        parts += [f"To compute it again: `fineness-lab reproduce {text(c.record.run_id)}`"]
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
    lines = ["# History", "", "Snapshots, newest first. Times are UTC.", ""]
    for path in sorted(root.glob("runs/*/*/snapshot.json"), reverse=True):
        with suppress(InputError):
            facts, folder = read_json(path), path.parent.relative_to(root).as_posix()
            page = "report/report.md" if (path.parent / "report").is_dir() else "snapshot.json"
            datasets = ", ".join(map(str, facts.get("datasets", ())))
            what = f"{facts.get('reason', 'snapshot')}: {datasets}"
            lines.append(
                f"- [{text(folder.removeprefix('runs/'))}](../{folder}/{page}) {text(what)}"
            )
    return "\n".join(lines) + "\n"


@report_of.register(Comparison)
def comparison_report(c: Comparison) -> Path:
    return write_report([c])
