"""Compute a recorded run again in this process. As a program, it serves `elsewhere.py`."""

import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.engine.data import recorded_data
from fineness_lab.engine.environment import current_versions
from fineness_lab.engine.execution import Resources, compute
from fineness_lab.engine.experiment import experiment_type
from fineness_lab.engine.imports import Imports, merged
from fineness_lab.engine.record import DataMismatchError, ReproducibilityRecord, metric_values
from fineness_lab.engine.seeds import seeded
from fineness_lab.errors import LabError
from fineness_lab.estimates import Estimate


@dataclass(frozen=True)
class Request:
    record: ReproducibilityRecord
    data: pd.DataFrame | str | Path | None
    allow_data_mismatch: bool
    jobs: int | None


@dataclass(frozen=True)
class Recomputed:
    """It holds no object of a library, so that it can pass between two of its versions."""

    metrics: dict[str, Any]
    data_differences: list[str]
    notes: list[str]
    imports: Imports
    environment: dict[str, str | None]
    errors: dict[str, float]


def recompute(request: Request) -> Recomputed:
    record = request.record
    data = recorded_data(record, request.data, trusted=True)
    differences = record.data.differences(data.fingerprint)
    if differences and not request.allow_data_mismatch:
        raise DataMismatchError(record.data, data.fingerprint)
    with seeded(record.seeds):
        experiment = experiment_type(record.kind).restore(record, data)
        outputs = compute(experiment, Resources(request.jobs))
        assembly = experiment.assemble(outputs)
    imports = merged(output.imports for output in outputs.values())
    environment = current_versions(record.environment) | imports["distributions"]
    metrics = metric_values(assembly.metrics)
    errors = {name: e.se for name, e in assembly.metrics.items() if isinstance(e, Estimate)}
    return Recomputed(metrics, differences, list(assembly.notes), imports, environment, errors)


def serve() -> None:
    """The file that is named holds a Request, and gets the answer in its place."""
    file = Path(sys.argv[1])
    try:
        answer: Recomputed | LabError = recompute(pickle.loads(file.read_bytes()))
    except LabError as error:
        answer = error
    file.write_bytes(pickle.dumps(answer))
