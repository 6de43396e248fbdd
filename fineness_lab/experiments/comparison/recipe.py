"""What the history needs of a stored comparison: to compute it again, and to judge it."""

from typing import Any

import pandas as pd

from fineness_lab.engine.record import ReproduceError, ReproducibilityRecord
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.loading import load_comparison, restored_models
from fineness_lab.experiments.comparison.predictions import from_table
from fineness_lab.experiments.comparison.run import make_plan, testbed_of
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.sweep import Resources, cell_ids, fit_cells
from fineness_lab.models.spec import code_of


def rerun(record: ReproducibilityRecord, table: pd.DataFrame, jobs: int | None) -> dict[str, Any]:
    config = record.config
    try:
        if "predictions" in config:
            return from_table(table, config, record.name, "").recorded_metrics()
        plan, _ = make_plan(table, config, restored_models(record))
        resources = Resources(jobs, None, config["timeout"], config["memory_limit_mb"])
        pending = cell_ids(plan, config["seeds"])
    except KeyError as error:
        raise ReproduceError(f"The record's config or its data lacks {error}.") from None
    cells = dict(fit_cells(plan, pending, resources))
    testbed, source = testbed_of(plan, config, ""), Source(lambda: table)
    return Comparison(record.name, testbed, cells, config, source).recorded_metrics()


def trust(record: ReproducibilityRecord) -> tuple[str, str]:
    from fineness_lab.trust.checks import trust_of

    return trust_of(lambda: load_comparison(record).certify())


def code_versions(record: ReproducibilityRecord) -> list[str]:
    return code_of(restored_models(record).values())


def stored_metrics(record: ReproducibilityRecord) -> dict[str, Any]:
    return load_comparison(record).recorded_metrics()
