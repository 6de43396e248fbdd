"""Find a stored comparison's results, and the runs that they come from. Nothing in them is run."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fineness_lab.engine.data import FORM_FILE, checked_data
from fineness_lab.engine.files import inside, read_bytes
from fineness_lab.engine.lookup import MANIFEST, load_record
from fineness_lab.engine.project import in_project
from fineness_lab.engine.record import ReproduceError, ReproducibilityRecord
from fineness_lab.engine.store import RECORD_FILE
from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison import folder_format, own_metric
from fineness_lab.experiments.comparison.archive import archived_results
from fineness_lab.experiments.comparison.folder import is_current
from fineness_lab.experiments.comparison.importing import imported_results
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.problem import Problem
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.models.spec import Model, restored_model, with_params


@dataclass(frozen=True, eq=False)
class Origin:
    """Where results are kept: the latest run, and the current folder that shows them.

    A folder can gather several runs, so `records` has each model's own, where that is known.
    `versions` is what the folder showed of each model.
    """

    record: ReproducibilityRecord | None = None
    records: dict[str, ReproducibilityRecord] = field(default_factory=dict)
    folder: Path | None = None
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def runs(self) -> list[ReproducibilityRecord]:
        return list({record.run_id: record for record in self.records.values()}.values())

    @property
    def is_current(self) -> bool:
        """Whether the folder still shows these fits, and not a later run's."""
        return self.folder is not None and is_current(
            folder_format.read_manifest(self.folder), self.versions
        )


def find(
    ref: str | Path | ReproducibilityRecord, data: Any, out: str | Path
) -> tuple[Results, Origin]:
    if not isinstance(ref, ReproducibilityRecord):
        folder = in_project(ref).resolve()
        if (folder.parent / RECORD_FILE).is_file() and folder_format.holds_comparison(folder):
            ref = folder.parent
        elif folder_format.holds_comparison(folder):
            return _of_folder(folder, data)
        elif not (folder / RECORD_FILE).is_file() and (
            within := folder_format.dataset_folders(folder)
        ):
            if len(within) > 1:
                raise InputError(f"{ref} holds several comparisons. Name one, such as {within[0]}.")
            return _of_folder(within[0], data)
        ref = load_record(ref, out=out)
    results = results_of(ref, data)
    return results, Origin(ref, {fit_id.model: ref for fit_id in results.fits})


def results_of(record: ReproducibilityRecord, data: Any = None) -> Results:
    if record.kind != "comparison" or record.folder is None:
        raise InputError(f"That is a {record.kind} record with no comparison files beside it.")
    if record.schema_version > 1:
        return archived_results(record, data)
    for name in record.files:
        if inside(record.folder, name).exists():
            record.read(name)
    return imported_results(inside(record.folder, str(record.details.get("folder"))), record, data)


def recorded_models(record: ReproducibilityRecord, trusted: bool = True) -> dict[str, Model]:
    """Unless `trusted`, only the built-in ones, which run none of the record's code."""

    def is_builtin(description: dict[str, Any]) -> bool:
        text = json.dumps(description)
        runs_code = "pickle" in description or '"$class"' in text or '"$import"' in text
        return not runs_code and Model(description.get("learner")).builtin is not None

    models = record.config.get("models", {}).items()
    return {name: restored_model(d, record.read) for name, d in models if trusted or is_builtin(d)}


def plan_with_models(
    results: Results, origin: Origin, names: Iterable[str], trusted: bool = True
) -> Plan:
    """For more fits of these models, each with what its first fit was tuned to."""
    source, models = results.source, {}
    plan = source.plan
    if trusted and source.made is None and origin.record and FORM_FILE in origin.record.files:
        data = checked_data(origin.record, source.data.table, trusted=True)
        plan = replace(plan, problem=Problem.of(data, source.config))
    for name in names:
        record = origin.records.get(name)
        known = (
            plan.models if name in plan.models or not record else recorded_models(record, trusted)
        )
        if name in known:
            tuned = next(iter(results.successes(name).values())).record.get("tuned_params", {})
            models[name] = with_params(known[name], tuned)
    return plan.for_workers(models) if models else replace(plan, models={})


def shown_files(folder: Path) -> dict[Path, str]:
    """The hash that each of a current folder's files must have. Any may be absent."""
    hashes = folder_format.read_manifest(folder).get("sha256", {})
    return {path: h for name, h in hashes.items() if (path := inside(folder, name)).exists()}


def _of_folder(folder: Path, data: Any) -> tuple[Results, Origin]:
    manifest = folder_format.read_manifest(folder)
    try:
        if manifest.get("schema_version", 1) > folder_format.SCHEMA_VERSION:
            raise InputError(f"{folder} has a newer format. It needs a newer fineness_lab.")
        shown = manifest.get("models", {})
        runs = {model: inside(folder.parent, entry["run"]) for model, entry in shown.items()}
        versions = {model: entry["version"] for model, entry in shown.items()}
        latest = inside(folder.parent, manifest.get("run_folder", "."))
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MANIFEST} is malformed: {error!r}.") from None
    record = load_record(latest) if (latest / RECORD_FILE).is_file() else None
    if record and runs and all((run / RECORD_FILE).is_file() for run in runs.values()):
        _require_unedited(folder, manifest)
        results, records = _gathered(runs, record, data)
        if (manifest.get("classes"), manifest.get("config")) != (results.classes, record.config):
            raise InputError(f"{folder / MANIFEST} was changed: it does not agree with its run.")
        return results, Origin(record, records, folder, versions)
    results = imported_results(folder, record, data)
    in_history = (folder.parent / "snapshot.json").is_file()
    records = _named_runs(results, record) if record else {}
    return results, Origin(record, records, None if in_history else folder, versions)


def _gathered(
    runs: dict[str, Path], latest: ReproducibilityRecord, data: Any
) -> tuple[Results, dict[str, ReproducibilityRecord]]:
    records = {
        run: latest if run == latest.folder else load_record(run) for run in set(runs.values())
    }
    results = {run: results_of(record, data) for run, record in records.items()}
    # A later run may have replaced the leader of an earlier race, so who was dropped there lapses.
    first = next(iter(runs.values()))
    runs = {m: run for m, run in runs.items() if run == first or m not in results[run].dropped}
    fits = {
        i: fit
        for model, run in runs.items()
        for i, fit in results[run].fits.items()
        if i.model == model
    }
    lost = [r.without_arrays for r in results.values() if r.without_arrays is not None]
    recorded = {name: e for found in lost for name, e in found.items()} if lost else None
    newest = results[first]
    held = {
        model: results[run].findings.get("made_beforehand", {}).get(model)
        for model, run in runs.items()
    }
    vouched = [model for model, run in runs.items() if model in results[run].config.vouch]
    findings = {
        **newest.findings,
        "made_beforehand": {m: parts for m, parts in held.items() if parts and m not in vouched},
    }
    # One name may stand for two functions, whose values must not be compared.
    definitions = {run: record.files.get(own_metric.FILE) for run, record in records.items()}
    kept = {
        name: estimate
        for model, run in runs.items()
        if definitions[run] == definitions[first]
        for name, estimate in results[run].recorded.items()
        if name.startswith(f"{model}.")
    }
    gathered = replace(newest, fits=fits, findings=findings, without_arrays=recorded, recorded=kept)
    return gathered, {model: records[run] for model, run in runs.items()}


def _named_runs(
    results: Results, latest: ReproducibilityRecord
) -> dict[str, ReproducibilityRecord]:
    """In a folder of schema 1, only each fit's own record names its run."""
    records = dict.fromkeys((*results.config.models, *results.config.predictions), latest)
    for fit_id, fit in results.fits.items():
        if fit_id.model not in records and latest.root:
            try:
                records[fit_id.model] = load_record(str(fit.record.get("run_id")), out=latest.root)
            except ReproduceError:
                continue
    return records


def _require_unedited(folder: Path, manifest: dict[str, Any]) -> None:
    try:
        for path, content in shown_files(folder).items():
            read_bytes(path, content)
    except InputError:
        # A run that is rewriting the folder changes the manifest first.
        if folder_format.read_manifest(folder) == manifest:
            raise
