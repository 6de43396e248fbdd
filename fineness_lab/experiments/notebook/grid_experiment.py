"""A grid as an experiment: a task for each setting and seed, each with a new kernel."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.experiment import Assembly, Output, Task
from fineness_lab.engine.files import digest, json_bytes
from fineness_lab.engine.history import read_history
from fineness_lab.engine.inputs import file_version
from fineness_lab.engine.places import portable
from fineness_lab.engine.project import project_folder
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.errors import LabError
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.notebook import grid_runs, stored
from fineness_lab.experiments.notebook.experiment import OfNotebook
from fineness_lab.experiments.notebook.grid import Grid
from fineness_lab.experiments.notebook.grid_config import GridConfig, label_of
from fineness_lab.experiments.notebook.grid_runs import RUNS_FILE, Run, RunId
from fineness_lab.experiments.notebook.launch import Launch, executed_notebook
from fineness_lab.experiments.notebook.parameters import Prepared, global_seeds
from fineness_lab.experiments.notebook.stopping import NotebookFailed, keep_partial, stop_error
from fineness_lab.experiments.notebook.unseen import last_change, reads_unseen


class GridExperiment(OfNotebook[GridConfig, None]):
    """A warm worker holds papermill, and the notebook's own state ends with each kernel."""

    kind, config_type, label = "grid", GridConfig, "Runs"

    def tasks(self) -> list[Task]:
        config, folder = self.config, str(self.launch.folder)
        shared = digest([config.code_sha256, config.given, self.prepared.secrets, folder])
        return [
            Task((number, seed), [shared, config.settings_given[number], seed], code="notebook")
            for number, seed in config.runs
            if (number, seed) not in self._recorded or not self._recorded[number, seed].failure
        ]

    def worker(self) -> Callable[[RunId], Output]:
        tables = {run: [self.tables[n] for n in old.tables] for run, old in self._recorded.items()}
        return partial(_run_one, self.launch, self.config, self.prepared, tables)

    def narrower_codes(self, stored: Mapping[RunId, Output]) -> dict[RunId, str]:
        """Where reads go unseen, any file of the project may be an input, and so may a server.

        Such a run serves only to finish its grid, while no file has changed, and if one run of its
        setting comes out the same.
        """
        unseen = {run: output.facts for run, output in stored.items() if output.facts["unseen"]}
        written = {path for output in stored.values() for path in output.facts.get("written", ())}
        if not (unseen and (root := self.launch.root)):
            return {}
        finished = [
            datetime.fromisoformat(record.created_at).timestamp()
            for record in read_history(root)[0]
            if record.details.get("runs_failed") == 0
            and record.config.get("code_sha256") == self.config.code_sha256
        ]
        changed = max([last_change(project_folder(), root, written), *finished])
        return {
            run: f"run {run}" if changed > facts["span"][0] else f"setting {run[0]}"
            for run, facts in unseen.items()
        }

    def same(self, old: Output, new: Output) -> bool:
        def gave(output: Output) -> str:
            metrics = {k: (v["value"], v.get("se")) for k, v in output.facts["metrics"].items()}
            return digest([metrics, output.facts["tables"], output.facts["outcome"]])

        return gave(old) == gave(new)

    def disturbed(self, outputs: Mapping[RunId, Output]) -> set[RunId]:
        return grid_runs.disturbed_runs(outputs)

    def assemble(self, outputs: Mapping[RunId, Output]) -> Assembly[None]:
        self._require_some(outputs)
        details, notebooks = self.source(outputs)
        tables: dict[str, dict[str, Any]] = {}
        runs = []
        for place, run_id in enumerate(self.config.runs):
            if (output := outputs.get(run_id)) is None:
                runs.append(self._recorded[run_id])
                continue
            run = Run(*run_id, failure=output.failure)
            if "notebook" in output.arrays:
                run = replace(run, notebook=(name := f"notebooks/{place}.ipynb"))
                notebooks[name] = output.arrays["notebook"].tobytes()
            if not output.failure:
                own = {key: output.facts[key] for key in ("outcome", "metrics", "timings")}
                keys = [digest(table) for table in output.facts["tables"]]
                tables |= dict(zip(keys, output.facts["tables"], strict=True))
                run = replace(run, **own, tables=[list(tables).index(key) for key in keys])
            runs.append(run)
        self.declare(list(tables.values()))
        details |= {
            "headline": "finished runs",
            "runs_reused": sum(output.reused for output in outputs.values()),
            "runs_failed": sum(bool(run.failure) for run in runs),
            "reused_unseen": sum(o.reused and o.facts["unseen"] for o in outputs.values()),
            "shared_files": [portable(path) for path in grid_runs.shared_files(outputs)],
        }
        files = {RUNS_FILE: json_bytes({"runs": list(map(asdict, runs))})}
        metrics = grid_runs.recorded_metrics(self.config, runs)
        details["only_to_reproduce"] = [
            n for n, x in metrics.items() if not isinstance(x, Estimate)
        ]
        return Assembly(None, metrics, details, files, notebooks, self._notes(outputs))

    @classmethod
    def load(cls, record: ReproducibilityRecord) -> Grid:
        return Grid(record)

    @classmethod
    def stored_metrics(cls, record: ReproducibilityRecord) -> dict[str, Any]:
        grid = Grid(record)
        return grid_runs.recorded_metrics(grid._config, grid._runs)

    @classmethod
    def settings(cls, record: ReproducibilityRecord) -> list[dict[str, Any]]:
        (shared,) = super().settings(record)
        with suppress(LabError):
            config = GridConfig.of(record)
            varied = stored.with_home(config.settings)
            return [shared | varied[number] | {"seed": seed} for number, seed in config.runs]
        return [shared]

    @cached_property
    def _recorded(self) -> dict[RunId, Run]:
        runs = Grid(self.record)._runs if self.record else []
        return {(run.setting, run.seed): run for run in runs}

    def _require_some(self, outputs: Mapping[RunId, Output]) -> None:
        if all(output.failure for output in outputs.values()):
            (run, first), root = next(iter(outputs.items())), self.launch.root
            notebook = first.arrays.get("notebook")
            kept = None
            if root and notebook is not None:
                kept = keep_partial(root, self.name, notebook.tobytes())
            raise NotebookFailed(f"Every run failed. {self._label(run)}: {first.failure}", kept)

    def _notes(self, outputs: Mapping[RunId, Output]) -> list[str]:
        if self.record is None:
            return []
        notes, recorded = (
            stored.file_notes(self.record, outputs.values()),
            self.config.fingerprints(self.record),
        )
        for run, output in outputs.items():
            if output.failure:
                notes.append(f"{self._label(run)} failed this time: {output.failure}")
            else:
                own = [recorded[number] for number in self._recorded[run].tables]
                notes += stored.table_notes(own, output.facts["tables"])
        if skipped := len(self._recorded) - len(outputs):
            notes.insert(0, f"{skipped} of the runs had failed, and were not run again")
        return list(dict.fromkeys(notes))[:10]

    def _label(self, run: RunId) -> str:
        return label_of(self.config.settings[run[0]] | {"seed": run[1]})


def _run_one(
    launch: Launch,
    config: GridConfig,
    base: Prepared,
    tables: Mapping[RunId, list[pd.DataFrame]],
    run: RunId,
) -> Output:
    # jsonschema's optional check of IRIs, which no notebook uses, takes most of a second to load.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    if launch.folder and not launch.folder.is_dir():
        raise LabError(f"This worker cannot see {launch.folder}. A grid needs a shared folder.")
    os.chdir(launch.folder or ".")
    prepared, began = config.prepared_for(base, run), time.time()
    output = launch(prepared, global_seeds(run[1]), tables.get(run, ()))
    execution, facts = output.value, dict(output.facts)
    facts["span"] = [began, time.time()]
    setting = stored.with_home(config.settings[run[0]])
    facts["unseen"] |= reads_unseen(prepared, output.imports, setting)
    # Compiled code may read a file that was only looked for, or that the setting names.
    named = [
        os.path.abspath(v) for v in setting.values() if isinstance(v, str) and os.path.isfile(v)
    ]
    others = {*facts.pop("sought"), *named} - {*output.inputs["files"]}
    facts["written"] = sorted({*facts["written"], *(p for p in others if _changed(p, began))})
    files = sorted({*output.inputs["files"], *others} - {*facts["written"]})
    output = replace(output, inputs=output.inputs | {"files": files})
    # A file that was changed during the run has no one version.
    facts["versions"] = {
        path: None if _changed(path, began) else file_version(path)
        for path in filter(os.path.isfile, output.inputs["files"])
    }
    if execution.stopped:
        cause = str(stop_error(execution, prepared, None, launch.timeout))
        facts["error"] = cause.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")
    notebook = np.frombuffer(executed_notebook(execution, prepared), np.uint8)
    return replace(output, facts=facts, arrays={"notebook": notebook}, value=None)


def _changed(path: str, since: float) -> bool:
    return os.path.isfile(path) and since < os.path.getmtime(path) <= time.time()
