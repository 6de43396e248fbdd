"""The runs of a grid: what each one logged, and what they did to each other's files."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import pairwise
from typing import Any

from fineness_lab.engine.experiment import Output
from fineness_lab.engine.fingerprint import NO_DATA
from fineness_lab.engine.inputs import file_version
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.notebook.grid_config import GridConfig, label_of
from fineness_lab.experiments.notebook.logged import value_of
from fineness_lab.experiments.notebook.over_seeds import mean_over_seeds
from fineness_lab.experiments.notebook.parameters import global_seeds
from fineness_lab.experiments.notebook.stored import NotebookConfig

RUNS_FILE = "runs.json"
RunId = tuple[int, int]


@dataclass(frozen=True)
class Run:
    """`setting` is a place in the config, and `tables` are places among the record's tables."""

    setting: int
    seed: int
    notebook: str | None = None
    failure: str | None = None
    outcome: str | None = None
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    tables: list[int] = field(default_factory=list)


def metric_names(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.metrics))


def by_setting(runs: Sequence[Run]) -> dict[int, list[Run]]:
    grouped = defaultdict(list)
    for run in runs:
        grouped[run.setting].append(run)
    return grouped


def estimate_of(runs: Sequence[Run], name: str) -> Estimate:
    """Over the runs of one setting."""
    logged = {
        run.seed: value_of(run.metrics[name]) if name in run.metrics else None for run in runs
    }
    return mean_over_seeds(logged, name)


def recorded_metrics(config: GridConfig, runs: Sequence[Run]) -> dict[str, Any]:
    """Each setting's mean, and each seed's value too, since a mean could hide a change."""
    metrics: dict[str, Any] = {}
    for number, own in by_setting(runs).items():
        for name in metric_names(own):
            key = f"{name} [{label_of(config.settings[number])}]"
            metrics[key] = estimate_of(own, name)
            if len(own) > 1:
                metrics[f"{key} by seed"] = [run.metrics.get(name, {}).get("value") for run in own]
    return metrics and {"finished runs": sum(not run.failure for run in runs)} | metrics


def shared_files(outputs: Mapping[RunId, Output]) -> dict[str, set[RunId]]:
    """Each file that one run wrote and another read, with all the runs that did either."""
    readers, writers = defaultdict(set), defaultdict(set)
    for run, output in outputs.items():
        for path in (*output.inputs.get("files", ()), *output.facts.get("read_back", ())):
            readers[path].add(run)
        for path in output.facts.get("written", ()):
            writers[path].add(run)
    both = {path: readers[path] | writers[path] for path in readers.keys() & writers.keys()}
    return {path: both[path] for path in sorted(both) if len(both[path]) > 1}


def disturbed_runs(outputs: Mapping[RunId, Output]) -> set[RunId]:
    """Those that used a shared file at the same time, or read a file that was then edited."""
    found = set()
    for runs in shared_files(outputs).values():
        spans = sorted(outputs[run].facts["span"] for run in runs)
        if any(earlier[1] > later[0] for earlier, later in pairwise(spans)):
            found |= runs
    written = {path for output in outputs.values() for path in output.facts.get("written", ())}
    for run, output in outputs.items():
        versions = output.facts.get("versions", {}).items()
        seen = (
            (path, old) for path, old in versions if path not in written and os.path.isfile(path)
        )
        if any(file_version(path) != old for path, old in seen):
            found.add(run)
    return found


def point_record(
    record: ReproducibilityRecord, config: GridConfig, run: Run
) -> ReproducibilityRecord:
    """The record that this run would have left by itself."""
    known = config.fingerprints(record)
    first, *more = [known[number] for number in run.tables] or [NO_DATA]
    seed = config.template(record).seed_parameter
    seeded = {seed: run.seed} if seed else {}
    given = config.given | config.settings_given[run.setting]
    own: dict[str, Any] = {
        each.name: getattr(config, each.name) for each in fields(NotebookConfig)
    } | {
        "parameters": config.parameters | config.settings[run.setting] | seeded,
        "given": given | {name: repr(value) for name, value in seeded.items()},
        "more_data": list(map(asdict, more)),
    }
    details = {k: v for k, v in record.details.items() if k != "headline"}
    return replace(
        record,
        kind="notebook",
        name=f"{record.name} at {label_of(config.settings[run.setting] | {'seed': run.seed})}",
        config=NotebookConfig(**own).to_dict(),
        seeds=global_seeds(run.seed),
        data=first,
        metrics={name: facts["value"] for name, facts in run.metrics.items()},
        errors={name: facts["se"] for name, facts in run.metrics.items() if facts.get("se")},
        details=details | {"timings": run.timings, "logged": run.metrics},
    )
