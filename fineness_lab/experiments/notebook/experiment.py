"""The record of a user's own notebook, and how that notebook is run again."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from fineness_lab.engine.data import RunData, no_data
from fineness_lab.engine.experiment import Assembly, Experiment, Output, Task
from fineness_lab.engine.files import json_bytes
from fineness_lab.engine.fingerprint import DataFingerprint
from fineness_lab.engine.places import whereabouts
from fineness_lab.engine.record import ReproduceError, ReproducibilityRecord
from fineness_lab.errors import LabError
from fineness_lab.experiments.notebook import stored
from fineness_lab.experiments.notebook.kernel import Execution
from fineness_lab.experiments.notebook.launch import Launch, executed_notebook
from fineness_lab.experiments.notebook.logged import value_of
from fineness_lab.experiments.notebook.parameters import Prepared
from fineness_lab.experiments.notebook.stopping import stop_error
from fineness_lab.experiments.notebook.stored import LOGGED_FILE, NotebookConfig
from fineness_lab.experiments.notebook.template import notebook_of

C = TypeVar("C", bound=NotebookConfig)
R = TypeVar("R")
_MOST_NAMED = 1000


class OfNotebook(Experiment[C, R], Generic[C, R]):
    """What one run of a notebook and a grid of them share. They declare tables only as they run.

    `record` is the run that is being reproduced, if one is.
    """

    module_state = False

    def __init__(
        self,
        config: C,
        prepared: Prepared,
        seeds: Mapping[str, int | None],
        launch: Launch,
        record: ReproducibilityRecord | None = None,
        data: RunData | None = None,
    ) -> None:
        super().__init__(config, data or no_data(), seeds, prepared.template.name)
        self.prepared, self.launch, self.record = prepared, launch, record
        self.tables = config.tables(record, self.data) if record else []

    def declare(self, tables: Sequence[dict[str, Any]]) -> None:
        if tables and self.record is None:
            self.data = replace(self.data, fingerprint=DataFingerprint(**tables[0]))
            self.config = replace(self.config, more_data=list(tables[1:]))

    def source(self, outputs: Mapping[Any, Output]) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The details that say where the notebook is and what it wrote, and its cells to keep."""
        template, root = self.prepared.template, self.launch.root
        where: dict[str, Any] = (
            {"notebook": whereabouts(template.path, root)} if template.path and root else {}
        )
        written = sorted({path for o in outputs.values() for path in o.facts.get("written", ())})
        where["written"] = [whereabouts(Path(p), root) for p in written[:_MOST_NAMED] if root]
        return where, {stored.SOURCE_FILE: json_bytes(notebook_of(template.cells))}

    @classmethod
    def config_of(cls, record: ReproducibilityRecord) -> Any:
        return cls.config_type.of(record)  # type: ignore[attr-defined]

    @classmethod
    def restore(cls, record: ReproducibilityRecord, data: RunData) -> "OfNotebook[C, R]":
        config = cls.config_of(record)
        launch = Launch(None, config.folder(record), in_grid=config.in_grid)
        return cls(config, config.prepared(record), record.seeds, launch, record, data)

    @classmethod
    def settings(cls, record: ReproducibilityRecord) -> list[dict[str, Any]]:
        with suppress(LabError):
            parameters = stored.with_home(cls.config_of(record).parameters)
            return [record.config | {"seed": record.seeds.get("numpy")} | parameters]
        return [record.config]

    @classmethod
    def stored_config(cls, record: ReproducibilityRecord) -> dict[str, Any]:
        config = cls.config_of(record).to_dict()
        return {key: value for key, value in config.items() if not key.endswith("given")}

    @classmethod
    def stored_code(cls, record: ReproducibilityRecord) -> dict[str, bytes]:
        with suppress(LabError):
            cells = cls.config_of(record).template(record).cells
            code = "\n\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
            return {"the notebook's cells": code.encode(errors="replace")}
        return {}


class NotebookExperiment(OfNotebook[NotebookConfig, Execution]):
    """One task, whose kernel is its worker. `watch` follows its cells."""

    kind, config_type, label, cached = "notebook", NotebookConfig, None, False
    isolation = "caller"
    watch: Callable[[Execution], None] = staticmethod(lambda execution: None)

    def tasks(self) -> list[Task]:
        return [Task("cells")]

    def worker(self) -> Callable[[str], Output]:
        run = partial(self.launch, self.prepared, self.seeds, self.tables, self.watch)
        return lambda task: run()

    def assemble(self, outputs: Mapping[str, Output]) -> Assembly[Execution]:
        facts, execution = outputs["cells"].facts, outputs["cells"].value
        notes = []
        if self.record is not None:
            if execution.stopped:
                error = stop_error(execution, self.prepared, None, math.inf)
                raise ReproduceError(str(error)) if isinstance(error, Exception) else error
            notes += stored.table_notes(self.config.fingerprints(self.record), facts["tables"])
            notes += stored.file_notes(self.record, outputs.values())
        self.declare(facts["tables"])
        details, notebooks = self.source(outputs)
        notebooks[stored.NOTEBOOK_FILE] = executed_notebook(execution, self.prepared)
        logged = facts["metrics"]
        metrics = {name: value_of(each) for name, each in logged.items()}
        has_estimates = any("estimate" in each for each in logged.values())
        files = {LOGGED_FILE: json_bytes(logged)} if has_estimates else {}
        details["timings"] = facts["timings"]
        return Assembly(execution, metrics, details, files, notebooks, notes)

    @classmethod
    def stored_metrics(cls, record: ReproducibilityRecord) -> dict[str, Any]:
        logged = json.loads(record.read(LOGGED_FILE)) if LOGGED_FILE in record.files else {}
        logged = logged or record.details.get("logged", {})  # one point of a grid
        return {name: value_of(each) for name, each in logged.items()}
