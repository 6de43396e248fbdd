"""The fits of a table that holds the target, supplied predictions and any features."""

import numpy as np

from fineness_lab.engine.data import RunData
from fineness_lab.engine.files import digest
from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.experiments.comparison.fit import Fit, FitId
from fineness_lab.experiments.comparison.problem import Target, codes_for_all, group_codes
from fineness_lab.experiments.comparison.test_sets import TestSets
from fineness_lab.tables import as_dates


def supplied_fits(data: RunData, config: ComparisonConfig) -> tuple[TestSets, dict[FitId, Fit]]:
    table = data.table
    target = Target(
        table[config.target].to_numpy(np.intp if config.classes else float), config.classes
    )
    target = target.weighted(table[config.weight]) if config.weight else target
    rows, groups, times = target.known, None, None
    if config.group:
        groups = group_codes(table[config.group], rows)
    if config.time:
        times = codes_for_all(as_dates(table[config.time], "times"), rows, "times")
    fits = {}
    for model, columns in config.predictions.items():
        matrix = np.column_stack([table[column].to_numpy(float) for column in columns])
        matrix = matrix if len(rows) == len(table) else matrix[rows]
        fits[FitId(model, 0, 0)] = Fit(
            {"n_test": len(rows)}, matrix if target.classes else matrix[:, 0]
        )
    hashes = dict(zip(data.fingerprint.columns, data.fingerprint.column_sha256, strict=True))
    key = digest([hashes.get(name) for name in ("(target)", "(group)", "(time)", *config.features)])
    return TestSets(target, {0: rows}, key, "holdout", groups, times), fits
