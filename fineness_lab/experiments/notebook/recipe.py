"""The record of a user's own notebook, and how that notebook is run again."""

import math
import os
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.engine import journal, store
from fineness_lab.engine.data import checked_table, whereabouts
from fineness_lab.engine.environment import capture_environment
from fineness_lab.engine.files import digest, json_bytes
from fineness_lab.engine.fingerprint import NO_DATA, DataFingerprint
from fineness_lab.engine.recipes import Rerun
from fineness_lab.engine.record import (
    ReproduceError,
    ReproducibilityRecord,
    fingerprint_from,
    require_all,
    typed_fields,
)
from fineness_lab.estimates.digits import metric_text
from fineness_lab.experiments.notebook.kernel import Execution, execute
from fineness_lab.experiments.notebook.parameters import Prepared
from fineness_lab.experiments.notebook.runs import FIXED_HASHES, NOTEBOOK_FILE, stop_error
from fineness_lab.experiments.notebook.session import Session
from fineness_lab.experiments.notebook.template import Template, notebook_of, read_cells

SOURCE_FILE = "source.ipynb"
SECRET_PREFIX = "FINENESS_LAB_SECRET_"
# Stands for the home folder in a stored parameter, whose path would name the user.
_HOME = "<home>/"
_CONFIG = {
    "parameters": dict,
    "code_sha256": str,
    "withheld": list,
    "working_folder": dict,
    "more_data": list,
}


def capture(
    execution: Execution, prepared: Prepared, notebook: bytes, root: Path, seeds: dict[str, Any]
) -> Path:
    """Commit the run, and give its folder."""
    tables = [_facts(event) for event in execution.of("data")]
    logged = _logged(execution, "metric")
    home = f"{Path.home()}/"
    config = {
        "parameters": {name: text.replace(home, _HOME) for name, text in prepared.values.items()},
        "code_sha256": _code_hash(prepared.template.cells),
        "withheld": list(prepared.secrets),
        "working_folder": whereabouts(Path.cwd(), root),
        "more_data": tables[1:],
    }
    timings = {name: facts["value"] for name, facts in _logged(execution, "timing").items()}
    record = ReproducibilityRecord(
        "notebook",
        seeds,
        capture_environment(),
        config,
        DataFingerprint(**tables[0]) if tables else NO_DATA,
        {name: facts["value"] for name, facts in logged.items()},
        name=prepared.template.name,
        errors={name: facts["se"] for name, facts in logged.items() if "se" in facts},
        details={"timings": timings},
    )
    with store.new_run(root) as run:
        run.put_unchecked(SOURCE_FILE, json_bytes(notebook_of(prepared.template.cells)))
        run.put_unchecked(NOTEBOOK_FILE, notebook)
        folder = run.commit(record).folder
    assert folder is not None
    return folder


def metrics_text(execution: Execution) -> str:
    logged = _logged(execution, "metric").items()
    lines = [f"{name}: {metric_text(facts['value'], facts.get('se'))}" for name, facts in logged]
    return "\n".join(lines) or "No call to fl.log_metrics, so there is nothing to reproduce."


def rerun(record: ReproducibilityRecord, table: pd.DataFrame | None, jobs: int | None) -> Rerun:
    prepared = _recorded_notebook(record)
    more = [fingerprint_from(facts) for facts in record.config["more_data"]]
    tables = [] if table is None else [table, *(checked_table(d, record.root) for d in more)]
    with tempfile.TemporaryDirectory() as scratch:
        files = [str(Path(scratch, f"table-{number}")) for number in range(len(tables))]
        for one, file in zip(tables, files, strict=True):
            one.to_pickle(file)
        output = str(Path(scratch, store.DEFAULT_OUT))
        execution = execute(
            prepared.cells,
            Session(output, record.seeds, secrets=prepared.secrets, tables=files),
            timeout=math.inf,
            environment=FIXED_HASHES | {journal.OUTPUT: output},
            cwd=_working_folder(record),
        )
    if execution.stopped:
        error = stop_error(execution, prepared, None, math.inf)
        raise ReproduceError(str(error)) if isinstance(error, Exception) else error
    notes = [
        f"the notebook built another table this time ({'; '.join(differences)}), "
        "and fl.use_data gave it the recorded one"
        for recorded, event in zip([record.data, *more], execution.of("data"), strict=False)
        if _facts(event) and (differences := recorded.differences(DataFingerprint(**_facts(event))))
    ]
    return Rerun({name: f["value"] for name, f in _logged(execution, "metric").items()}, notes)


def _recorded_notebook(record: ReproducibilityRecord) -> Prepared:
    if record.folder is None or not (record.folder / SOURCE_FILE).is_file():
        raise ReproduceError(f"The notebook's {SOURCE_FILE} is not beside its record.")
    config = typed_fields(record.config, _CONFIG, {}, "config.")
    typed_fields(config["working_folder"], {"source": str}, {"source_from_output": str}, "folder.")
    require_all(config["parameters"].values(), str, "config.parameters")
    require_all(config["withheld"], str, "config.withheld")
    require_all(config["more_data"], dict, "config.more_data")
    cells = read_cells(record.folder / SOURCE_FILE)
    if _code_hash(cells) != config["code_sha256"]:
        raise ReproduceError(
            f"The code in {record.folder / SOURCE_FILE} was changed since the run."
        )
    secrets = {}
    for name in record.config["withheld"]:
        if (value := os.environ.get(variable := SECRET_PREFIX + name.upper())) is None:
            raise ReproduceError(
                f"The parameter {name!r} holds a credential, so it was not stored. "
                f"Give it in the environment variable {variable}."
            )
        secrets[name] = value if value.startswith(("{", "[")) else repr(value)
    home = f"{Path.home()}/"
    values = {name: text.replace(_HOME, home) for name, text in record.config["parameters"].items()}
    return Prepared(Template(record.name, cells), values, secrets)


def _code_hash(cells: list[dict[str, Any]]) -> str:
    """Of the code alone, so that opening the notebook and saving it does no harm."""
    code = [cell for cell in cells if cell["cell_type"] == "code" and cell["source"]]
    return digest([(cell["source"], cell["metadata"]) for cell in code])


def _working_folder(record: ReproducibilityRecord) -> Path | None:
    """Where the notebook ran, so that it finds the modules and files that lay beside it."""
    where = record.config["working_folder"]
    places = [Path(where["source"]).expanduser()]
    if record.root and where.get("source_from_output"):
        places.insert(0, record.root / where["source_from_output"])
    return next((place for place in places if place.is_dir()), None)


def _logged(execution: Execution, event: str) -> dict[str, dict[str, Any]]:
    return {facts["name"]: facts for facts in execution.of(event)}


def _facts(event: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in event.items() if key != "event"}
