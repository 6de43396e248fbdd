"""A comparison's two files in the history, and the results that they hold."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fineness_lab.engine.data import checked_data
from fineness_lab.engine.files import archive_bytes, inside, json_bytes, read_archive
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.terms import Influence, sizes_of
from fineness_lab.experiments.comparison.config import OWN_SPLITS, ComparisonConfig
from fineness_lab.experiments.comparison.fit import Fit, FitId
from fineness_lab.experiments.comparison.problem import Target
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.splits import Split
from fineness_lab.experiments.comparison.test_sets import TestSets
from fineness_lab.metrics.coarse import jump_units, with_jumps

FITS, ARRAYS, SPLITS = "fits.json", "predictions.npz", "splits.npz"


def run_files(results: Results) -> dict[str, bytes]:
    sets = results.test_sets
    arrays = {"y": sets.target.y, "groups": sets.groups, "times": sets.times}
    arrays["weights"] = sets.target.weights
    arrays |= {f"test_{split}": rows for split, rows in sets.tests.items()}
    for number, fit in enumerate(results.fits.values()):
        arrays |= {f"scores_{number}": fit.predicted, f"decisions_{number}": fit.decisions}
    arrays |= _shares_of_error(results)
    described = {
        "test_sets": sets.described(),
        "findings": results.findings,
        "fits": [[*fit_id, fit.record] for fit_id, fit in results.fits.items()],
    }
    files = {
        FITS: json_bytes(described),
        ARRAYS: archive_bytes({name: a for name, a in arrays.items() if a is not None}),
    }
    if own := results.source.own_splits:
        sides = ((f"{side}_{s.id}", getattr(s, side)) for s in own for side in ("train", "test"))
        files[SPLITS] = archive_bytes({name: rows.astype(np.int32) for name, rows in sides})
    return files


def own_splits(record: ReproducibilityRecord) -> list[Split]:
    if record.config.get("cv") != OWN_SPLITS:
        return []
    record.read(SPLITS)
    assert record.folder is not None
    sides = {n: rows.astype(np.intp) for n, rows in read_archive(record.folder / SPLITS).items()}
    return [Split(i, sides[f"train_{i}"], sides[f"test_{i}"]) for i in range(len(sides) // 2)]


def archived_results(record: ReproducibilityRecord, data: Any = None) -> Results:
    """`data` is the run's table or its path, where the record does not say how to find it."""
    assert record.folder is not None
    config, described = ComparisonConfig.of(record), json.loads(record.read(FITS))
    path = inside(record.folder, ARRAYS)
    arrays = read_archive(path, record.files.get(ARRAYS)) if path.exists() else {}
    sets = described["test_sets"]
    tests = {split: arrays.get(f"test_{split}", np.zeros(0, int)) for split in sets["splits"]}
    target = Target(arrays.get("y", np.zeros(0)), sets["classes"], arrays.get("weights"))
    dependence = arrays.get("groups"), arrays.get("times")
    fits = {
        FitId(*fit_id): Fit(facts, arrays.get(f"scores_{n}"), arrays.get(f"decisions_{n}"))
        for n, (*fit_id, facts) in enumerate(described["fits"])
    }
    results = Results(
        record.name,
        config,
        TestSets(target, tests, sets["pairing_key"], sets["cv"], *dependence),
        fits,
        Source(config, partial(checked_data, record, data), own_splits(record) if arrays else ()),
        described["findings"],
        None if arrays else recorded_estimates(record.metrics, record.errors),
        recorded=recorded_estimates(record.metrics, record.errors),
    )
    return replace(results, recorded={**results.recorded, **dict(_paired(results, arrays))})


def _shares_of_error(results: Results) -> dict[str, np.ndarray]:
    """Each row's part in the error of the user's metric, so that it pairs without being called."""
    found = {}
    for number, model in enumerate(results.models if results.own_metric else ()):
        if results.has(model, results.config.metric):
            estimate = results.metric(model)
            if estimate.df > 0 and isinstance(term := estimate._terms[0], Influence):
                found[f"influence_{number}"] = term.scale * term.values
                for jumps in (t for t in estimate._terms[1:] if isinstance(t, Influence)):
                    found[f"jumps_{number}"] = jumps.scale * jumps.values
                slack = math.hypot(*sizes_of(estimate._terms, "slack"))
                found[f"room_{number}"] = np.array([slack, *estimate._range])
    return found


def _paired(results: Results, arrays: Mapping[str, np.ndarray]) -> Iterator[tuple[str, Estimate]]:
    for number, model in enumerate(results.models):
        if (influence := arrays.get(f"influence_{number}")) is not None:
            kept = results.recorded[name := f"{model}.{results.config.metric}"]
            units = results.test_sets.arrangement(results.completed(model)).units.in_blocks
            found = Estimate.from_influence(kept.value, influence, units)
            values = arrays.get(f"jumps_{number}")
            jumps = (
                None if values is None else Estimate.from_influence(0, values, jump_units(units))
            )
            measured = math.hypot(found.se, jumps.se if jumps else 0)
            rest = math.sqrt(max(kept.se**2 - measured**2, 0.0))
            slack, low, high = map(float, arrays[f"room_{number}"])
            rest *= kept.se > (1 + 1e-9) * max(measured, slack)
            found = found.widened(error=rest, slack=slack).within(low, high)
            yield name, with_jumps(found, jumps) if jumps else found


def recorded_estimates(
    metrics: Mapping[str, Any], errors: Mapping[str, Any]
) -> dict[str, Estimate]:
    return {
        name: Estimate.undefined("it has no value")
        if metrics.get(name) is None
        else Estimate(metrics[name], se)
        if se
        else Estimate(metrics[name], 0).unbounded("no error was recorded")
        for name, se in errors.items()
    }
