"""A result or a stored run as one HTML page that needs nothing else."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fineness_lab.display import html
from fineness_lab.display.backtest.plots import kinds_for
from fineness_lab.display.comparison import evidence
from fineness_lab.display.comparison.report import check_rows
from fineness_lab.displayable import Displayable, Plottable
from fineness_lab.engine.experiment import experiment_type, known_kinds
from fineness_lab.engine.files import safe_name, write_atomic
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT, read_evidence
from fineness_lab.errors import InputError
from fineness_lab.experiments.backtest.result import Backtest
from fineness_lab.experiments.comparison.analysis import saved_swaps
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.ranking.experiment import RecordedRanking
from fineness_lab.trust.levels import level_of


def export_html(
    result: Any,
    path: str | Path | None = None,
    *,
    out: str | Path = DEFAULT_OUT,
    overwrite: bool = False,
) -> Path:
    """Write a result or a stored run as one HTML page, which has no script and loads nothing.

    The page holds the cards and the plots and, for a run, its saved verdicts and its record.
    Making it runs none of the run's code.

    Parameters
    ----------
    result : result, ReproducibilityRecord, str or path
        Any result that shows itself as a card, or a run as `load_record` takes it: its id, its
        folder or "latest".
    path : str or path, optional
        The file to write. By default it is named after the run, in the current folder.
    out : str or path, default "results"
        The output folder in which a run is looked up.
    overwrite : bool, default False
        Whether a file that exists may be replaced.

    Returns
    -------
    pathlib.Path
        The file that was written.

    Examples
    --------
    >>> fl.export_html(fl.Estimate(0.93, 0.01), "accuracy.html").name
    'accuracy.html'
    """
    if isinstance(result, str | os.PathLike):
        result = load_record(os.fspath(result), out=out)
    if isinstance(result, ReproducibilityRecord) and result.folder and result.kind in known_kinds():
        result = experiment_type(result.kind).load(result)
    if not isinstance(result, Displayable):
        raise InputError(f"Export a result or a run; got a {type(result).__name__}.")
    record = result if isinstance(result, ReproducibilityRecord) else None
    record = (
        result.record if isinstance(result, Comparison | Backtest | RecordedRanking) else record
    )
    title = f"{record.kind.capitalize()} {record.name}" if record else type(result).__name__
    stem = "-".join(filter(None, [record.name or record.kind, record.run_id])) if record else title
    target = Path(f"{safe_name(stem)}.html" if path is None else path).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder. Name a file, such as {target / 'run.html'}.")
    if os.path.lexists(target) and not overwrite:
        raise InputError(
            f"{target} exists. Name another file, or say overwrite=True (--overwrite)."
        )
    parts = [] if result is record else list(_parts(result))
    parts += _evidence(record) if record else []
    write_atomic(target, html.page(title, parts))
    return target


def _picture(figure: Any) -> html.Html:
    return html.line(html.image(figure.png(), figure.caption))


def _parts(result: Displayable) -> Iterator[str]:
    yield result._repr_html_()
    if isinstance(result, Comparison):
        swaps = saved_swaps(result.results, result.origin)
        if not evidence.has_figures(swaps):
            yield _picture(result.plot())
        for swap in reversed(swaps):
            yield _swap(swap)
            yield from (_picture(figure) for _, figure in evidence.verdict_figures(swap))
        for analysis in evidence.analyses(result, swaps).values():
            yield from _parts(analysis)
    elif isinstance(result, Backtest):
        yield from (_picture(result.plot(kind=kind)) for kind in kinds_for(result))
    elif isinstance(result, Plottable):
        yield _picture(result.plot())


def _swap(swap: dict[str, Any]) -> str:
    """Lines and no table, since a page is often read on a phone."""
    checks = (
        html.flow(
            *(html.badge(verdict), html.strong(name), html.unbroken(observed)),
            *(limit != "" and f"limit {limit:g}", note and html.muted(note)),
        )
        for name, verdict, observed, limit, note in check_rows(swap)
    )
    title = f"Swap {swap['incumbent']} for {swap['candidate']}?"
    return html.card(title, swap["sentence"], *map(html.line, checks), outcome=swap["overall"])


def _evidence(record: ReproducibilityRecord) -> list[str]:
    tried = [e for e in read_evidence(record, "reproduction") if e.get("data_match")]
    found = [
        html.line(
            "Last run again: ",
            html.badge(str(facts.get("status")).replace("_", " ").upper()),
            f" on {str(facts.get('created_at'))[:10]}.",
        )
        for facts in tried[-1:]
    ]
    if (level := level_of(record)) is not None:
        found.append(html.line("Its level: ", html.badge(level.level), f" {level.headline}"))
    sentence = (
        "As stored beside the run." if found else "No reproduction or certification is stored."
    )
    return [html.card("Evidence", sentence, *found), record._repr_html_()]
