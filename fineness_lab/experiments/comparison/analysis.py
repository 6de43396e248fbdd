"""The files under `analysis/`, and the swap verdicts that are kept."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.engine.files import (
    csv_bytes,
    digest,
    json_bytes,
    read_json,
    safe_name,
    write_atomic,
)
from fineness_lab.engine.store import add_evidence, locked, read_evidence
from fineness_lab.errors import LabError
from fineness_lab.experiments.comparison import folder_format, frames, ranking
from fineness_lab.experiments.comparison.calibration import calibration_of
from fineness_lab.experiments.comparison.disagreement import Disagreements
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.slices import slices_of
from fineness_lab.experiments.comparison.stored import Origin
from fineness_lab.experiments.comparison.swap import Swap

# With more models than this, only the leader is set against each of the others.
MOST_FOR_ALL_PAIRS = 5


def pair_name(a: str, b: str, word: str = "vs") -> str:
    """Names that hold the joining word themselves get a hash, so that pairs stay apart."""
    mark = f"-{digest([a, b])[:6]}" if f"_{word}_" in f"_{a}_ _{b}_" else ""
    return f"{safe_name(a)}_{word}_{safe_name(b)}{mark}"


def write_analysis(results: Results, origin: Origin) -> Path:
    table = frames.summary(results).rename_axis("backend").reset_index()
    calibration = calibration_of(results, None, False).frame()
    if results.classes and len(results.classes) > 2:
        calibration = pd.concat([calibration, calibration_of(results, None, True).frame()])
    files = {
        "summary.csv": csv_bytes(table),
        "calibration.csv": csv_bytes(calibration),
        "slices.csv": csv_bytes(
            slices_of(results, None, None, results.resolve(results.workable_metric), ()).frame()
        ),
    }
    pairs: dict[str, Any] = {}
    for a, b in _pairs(results, origin):
        disputes, name = Disagreements(results, a, b), f"disagreements_{pair_name(a, b)}.csv"
        files[name] = csv_bytes(disputes.frame(features=False))
        lift = disputes.trait_lift().set_index("trait").to_dict("index")
        key = pair_name(a, b) if f"{a}_vs_{b}" in pairs else f"{a}_vs_{b}"
        pairs[key] = disputes.facts | {"trait_lift": lift, "csv": name}
    sources = (fit.record.get("dataset_source") for fit in results.fits.values())
    facts = {
        "dataset": results.name,
        "task": results.test_sets.target.task,
        "metric": results.main_metric,
        "model_seed": results.seeds(results.models[0])[0],
        "splits": list(results.test_sets.tests),
        "summary": table.to_dict("records"),
        "dataset_source": folder_format.dataset_source(results, origin.record)
        if origin.record
        else next(filter(None, sources), None),
        "pairs": pairs,
    }
    return write_current(origin, files | {"analysis.json": json_bytes(facts)})


def save_swap(results: Results, origin: Origin, swap: Swap) -> None:
    """Beside the run for good, and in `analysis/` while the folder still shows these fits."""
    pair, facts = (swap.incumbent, swap.candidate), swap.to_dict()
    saved = {(old["incumbent"], old["candidate"]) for old in saved_swaps(results, origin)}
    if pair in saved and (results.without_arrays is not None or results.source.is_lost):
        return  # a verdict that had its inputs is worth more than one that lacks them
    results.cached("swaps", dict[tuple[str, str], Any])[pair] = facts
    if origin.record is not None:
        add_evidence(origin.record, "swap", facts)
    # A read-only folder or a later run is no reason to withhold the verdict.
    with suppress(LabError):
        name = f"swap_{pair_name(swap.incumbent, swap.candidate, 'to')}.json"
        write_current(origin, {name: json_bytes(facts)})


def saved_swaps(results: Results, origin: Origin) -> list[dict[str, Any]]:
    """The last verdict on each pair of these models, newest first."""
    paths = (
        origin.folder.glob("analysis/swap_*.json") if origin.folder and origin.is_current else ()
    )
    swaps = [
        *(read_evidence(origin.record, "swap") if origin.record else ()),
        *map(read_json, sorted(paths, key=lambda path: path.stat().st_mtime)),
        *results.cached("swaps", dict[tuple[str, str], Any]).values(),
    ]
    latest: dict[tuple[Any, Any], dict[str, Any]] = {}
    for swap in reversed(swaps):
        latest.setdefault((swap.get("incumbent"), swap.get("candidate")), swap)
    names = {fit_id.model for fit_id in results.fits}
    return [swap for pair, swap in latest.items() if "sentence" in swap and set(pair) <= names]


def write_current(origin: Origin, files: Mapping[str, bytes]) -> Path:
    if (folder := origin.folder) is None:
        raise LabError("This comparison has no current folder. Open one, such as results/wine.")
    with locked(folder.parent, folder.name):
        if not origin.is_current:
            raise LabError(f"{folder} now holds a later run. Run this one again to write there.")
        for name, content in files.items():
            write_atomic(folder / "analysis" / name, content)
    return folder / "analysis"


def _pairs(results: Results, origin: Origin) -> list[tuple[str, str]]:
    models, leader = results.models, ranking.ranked(results)[0]
    named = [
        set(models[:2]),
        *({s["incumbent"], s["candidate"]} for s in saved_swaps(results, origin)),
    ]
    return [
        pair
        for pair in combinations(models, 2)
        if (len(models) <= MOST_FOR_ALL_PAIRS or leader in pair or set(pair) in named)
        and results.completed(*pair)
    ]
