"""The record of a user's own notebook, and how that notebook is run again."""

import json
import math
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fineness_lab.engine import journal, store
from fineness_lab.engine.config import Config
from fineness_lab.engine.data import RunData, checked_data, no_data
from fineness_lab.engine.experiment import Assembly, Experiment, Output, Task
from fineness_lab.engine.files import digest, json_bytes
from fineness_lab.engine.fingerprint import DataFingerprint
from fineness_lab.engine.places import places, whereabouts
from fineness_lab.engine.record import (
    ReproduceError,
    ReproducibilityRecord,
    fingerprint_from,
    typed_fields,
)
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.notebook.kernel import Execution, execute
from fineness_lab.experiments.notebook.parameters import Prepared
from fineness_lab.experiments.notebook.session import Session
from fineness_lab.experiments.notebook.stopping import stop_error
from fineness_lab.experiments.notebook.template import Template, notebook_of, read_cells

NOTEBOOK_FILE, SOURCE_FILE = "notebook.ipynb", "source.ipynb"
SECRET_PREFIX = "FINENESS_LAB_SECRET_"
# Without this, the order of a set of strings changes from one kernel to the next.
FIXED_HASHES = {"PYTHONHASHSEED": "0"}
# Stands for the home folder in a stored parameter, whose path would name the user.
_HOME = "<home>/"


@dataclass(frozen=True)
class NotebookConfig(Config):
    """`parameters` holds Python source. `more_data` has the fingerprints of any further tables."""

    parameters: dict[str, str]
    code_sha256: str
    withheld: list[str]
    working_folder: dict[str, str]
    more_data: list[dict[str, Any]]


class NotebookExperiment(Experiment[NotebookConfig, Execution]):
    """One task, whose kernel is its worker. The notebook declares its tables only as it runs."""

    kind, config_type, label, cached = "notebook", NotebookConfig, None, False
    isolation = "caller"

    def __init__(
        self,
        prepared: Prepared,
        seeds: Mapping[str, int | None],
        root: Path,
        run: Callable[[], Execution],
    ) -> None:
        home = f"{Path.home()}/"
        parameters = {name: text.replace(home, _HOME) for name, text in prepared.values.items()}
        code, folder = _code_hash(prepared.template.cells), whereabouts(Path.cwd(), root)
        config = NotebookConfig(parameters, code, list(prepared.secrets), folder, [])
        super().__init__(config, no_data(), seeds, prepared.template.name)
        self.prepared, self._run = prepared, run
        self.recorded_tables: Sequence[DataFingerprint] = ()

    def tasks(self) -> list[Task]:
        return [Task("cells")]

    def worker(self) -> Callable[[str], Output]:
        return lambda task: Output(value=self._run())

    def assemble(self, outputs: Mapping[str, Output]) -> Assembly[Execution]:
        execution: Execution = outputs["cells"].value
        tables = [
            {k: v for k, v in event.items() if k != "event"} for event in execution.of("data")
        ]
        notes = [
            f"the notebook built another table this time ({'; '.join(differences)}), "
            "and fl.use_data gave it the recorded one"
            for recorded, facts in zip(self.recorded_tables, tables, strict=False)
            if facts and (differences := recorded.differences(DataFingerprint(**facts)))
        ]
        if tables and not self.recorded_tables:
            self.data = replace(self.data, fingerprint=DataFingerprint(**tables[0]))
            self.config = replace(self.config, more_data=tables[1:])
        metrics = {facts["name"]: _logged(facts) for facts in execution.of("metric")}
        timings = {facts["name"]: facts["value"] for facts in execution.of("timing")}
        for cell in execution.notebook["cells"]:
            if "outputs" in cell:
                cell["outputs"] = self.prepared.censored(cell["outputs"])
        notebooks = {
            SOURCE_FILE: json_bytes(notebook_of(self.prepared.template.cells)),
            NOTEBOOK_FILE: (json.dumps(execution.notebook, indent=1) + "\n").encode(),
        }
        return Assembly(execution, metrics, {"timings": timings}, {}, notebooks, notes)

    @classmethod
    def restore(cls, record: ReproducibilityRecord, data: RunData) -> "NotebookExperiment":
        config = NotebookConfig.from_dict(record.config)
        typed_fields(config.working_folder, {"source": str}, {}, "config.working_folder.")
        prepared = _recorded_notebook(record, config)
        more = list(map(fingerprint_from, config.more_data))
        others = [checked_data(replace(record, data=each)).table for each in more]
        tables = [data.table, *others] if data.fingerprint.columns else []
        # Where the notebook ran, so that it finds the modules and files that lay beside it.
        folder = next(filter(Path.is_dir, places(config.working_folder, record.root)), None)

        def run() -> Execution:
            with tempfile.TemporaryDirectory() as scratch:
                files = [str(Path(scratch, f"table-{number}")) for number in range(len(tables))]
                for table, file in zip(tables, files, strict=True):
                    table.to_pickle(file)
                output = str(Path(scratch, store.DEFAULT_OUT))
                execution = execute(
                    prepared.cells,
                    Session(output, record.seeds, secrets=prepared.secrets, tables=files),
                    timeout=math.inf,
                    environment=FIXED_HASHES | {journal.OUTPUT: output},
                    cwd=folder,
                )
            if execution.stopped:
                error = stop_error(execution, prepared, None, math.inf)
                raise ReproduceError(str(error)) if isinstance(error, Exception) else error
            return execution

        experiment = cls(prepared, record.seeds, record.root or Path.cwd(), run)
        experiment.recorded_tables = [record.data, *more]
        return experiment


def _logged(facts: Mapping[str, Any]) -> Any:
    measured = facts["value"] is not None and facts.get("se") is not None
    return Estimate(facts["value"], facts["se"]) if measured else facts["value"]


def _recorded_notebook(record: ReproducibilityRecord, config: NotebookConfig) -> Prepared:
    if record.folder is None or not (record.folder / SOURCE_FILE).is_file():
        raise ReproduceError(f"The notebook's {SOURCE_FILE} is not beside its record.")
    cells = read_cells(record.folder / SOURCE_FILE)
    if _code_hash(cells) != config.code_sha256:
        raise ReproduceError(
            f"The code in {record.folder / SOURCE_FILE} was changed since the run."
        )
    secrets = {}
    for name in config.withheld:
        if (value := os.environ.get(variable := SECRET_PREFIX + name.upper())) is None:
            raise ReproduceError(
                f"The parameter {name!r} holds a credential, so it was not stored. "
                f"Give it in the environment variable {variable}."
            )
        secrets[name] = value if value.startswith(("{", "[")) else repr(value)
    home = f"{Path.home()}/"
    values = {name: text.replace(_HOME, home) for name, text in config.parameters.items()}
    return Prepared(Template(record.name, cells), values, secrets)


def _code_hash(cells: list[dict[str, Any]]) -> str:
    """Of the code alone, so that opening the notebook and saving it does no harm."""
    code = [cell for cell in cells if cell["cell_type"] == "code" and cell["source"]]
    return digest([(cell["source"], cell["metadata"]) for cell in code])
