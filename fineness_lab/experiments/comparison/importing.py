"""Read the folder format, whichever program wrote it. Nothing in it is run."""

from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.data import RunData, checked_data, in_memory, load_data
from fineness_lab.engine.files import digest, read_array, read_json, sha256
from fineness_lab.engine.lookup import MANIFEST
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison import folder_format
from fineness_lab.experiments.comparison.archive import recorded_estimates
from fineness_lab.experiments.comparison.config import ComparisonConfig
from fineness_lab.experiments.comparison.fit import Fit, FitId
from fineness_lab.experiments.comparison.problem import Target
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.test_sets import TestSets
from fineness_lab.metrics.builtin import metrics_for
from fineness_lab.tables import BUILTIN, label_codes

MAX_ROWS = 500_000_000


def imported_results(folder: Path, record: ReproducibilityRecord | None, data: Any) -> Results:
    """`record` is the run that wrote the folder, if that is known."""
    manifest = folder_format.read_manifest(folder)
    try:
        version = manifest.get("schema_version", 1)
        config = ComparisonConfig.migrated(manifest.get("config", {}), version)
        has_arrays = any(folder.glob("*.npy"))
        fits = _fits(folder, [*config.models, *config.predictions], has_arrays)
        good = {fit_id: fit for fit_id, fit in fits.items() if not fit.failure}
        sets = (
            _test_sets(folder, manifest, fits, good)
            if has_arrays
            else _outline(manifest, fits, good)
        )
        for fit in good.values():
            if (fit.record.get("dataset_source") or {}).get(
                "class_labels", sets.target.classes
            ) != sets.target.classes and manifest:
                raise InputError(f"{folder / MANIFEST} was changed: the fits have other classes.")
        if record and manifest.get("config") != record.config:
            raise InputError(f"{folder / MANIFEST} was changed: its config is not the run's.")
        recorded = None if has_arrays else _recorded(record, manifest, good, sets)
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder} holds a malformed record: {error!r}.") from None
    name = str(manifest.get("dataset") or folder.name)
    metric = "" if config.own_metric else config.metric
    kept = recorded_estimates(record.metrics, record.errors) if record else {}
    if record:
        source = Source(config, partial(checked_data, record, data))
    else:
        table = name if data is None and name in BUILTIN else data
        source = Source(
            ComparisonConfig(drop=config.drop), partial(_features_for, table, sets.target)
        )
        config = ComparisonConfig(
            task=sets.target.task, metric=metric, positive=config.positive, seeds=config.seeds
        )
    return Results(name, config, sets, fits, source, without_arrays=recorded, recorded=kept)


def _fits(folder: Path, order: list[str], has_arrays: bool) -> dict[FitId, Fit]:
    fits = {}
    for path in folder_format.fit_files(folder):
        fit, stem = Fit(facts := read_json(path)), path.name.removesuffix(".json")
        if has_arrays and not fit.failure:
            scores = read_array(
                folder / (stem + folder_format.scores_suffix(fit)), facts.get("pred_sha256")
            )
            decided = facts.get("decision_sha256")
            fit = Fit(
                facts,
                scores,
                read_array(folder / f"{stem}.decision.npy", decided) if decided else None,
            )
        backend, split, seed = folder_format.FIT_FILE.findall(path.name)[0]
        fits[FitId(str(facts.get("backend", backend)), int(split), int(seed))] = fit
    if all(fit.failure for fit in fits.values()):
        raise InputError(f"{folder} holds no successful fit.")
    rank = {model: place for place, model in enumerate(order)}
    return dict(
        sorted(fits.items(), key=lambda item: (rank.get(item[0].model, len(rank)), item[0]))
    )


def _test_sets(
    folder: Path, manifest: dict[str, Any], fits: dict[FitId, Fit], good: dict[FitId, Fit]
) -> TestSets:
    hashes = manifest.get("sha256", {})

    def array(name: str) -> np.ndarray:
        return read_array(folder / name, hashes.get(name))

    schemes = {
        (str(f.record.get("cv") or "holdout"), f.record.get("cv_seed") or 0) for f in good.values()
    }
    if len(schemes) > 1:
        raise InputError(f"{folder} mixes fits from different splits, which cannot be paired.")
    splits = manifest.get("splits") or sorted(
        {i.split for i in fits if i in good or (folder / f"y_test_ss{i.split}.npy").is_file()}
    )
    tests = {split: array(f"idx_test_ss{split}.npy").astype(np.intp) for split in splits}
    size = manifest.get("n_rows") or 1 + max(int(rows.max()) for rows in tests.values())
    if size > MAX_ROWS or any(rows.min() < 0 for rows in tests.values()):
        raise InputError(f"{folder} has row positions outside 0 to {MAX_ROWS:,}.")
    shape = np.asarray(next(iter(good.values())).predicted).shape[1:]
    y = np.full(size, -1) if shape else np.full(size, np.nan)
    targets = {split: array(f"y_test_ss{split}.npy") for split in splits}
    for split, rows in tests.items():
        y[rows] = targets[split]
    for split, rows in tests.items():
        valid = not shape or 0 <= y[rows].min() <= y[rows].max() < shape[0]
        if not valid or not np.array_equal(y[rows], targets[split]):
            raise InputError(f"{folder}/y_test_ss{split}.npy does not fit the other files.")
    for fit_id, fit in good.items():
        p = np.asarray(fit.predicted, float)
        in_shape = p.shape == (len(tests[fit_id.split]), *shape) and np.isfinite(p).all()
        must_sum = shape and fit.kind == "probabilities"
        if not in_shape or (must_sum and np.abs(p.sum(axis=1) - 1).max() > 1e-3 * shape[0]):
            name = f"{folder}/{folder_format.fit_stem(fit_id)}.pred.npy"
            raise InputError(f"{name} has the wrong shape, or probabilities that do not sum to 1.")
    classes = manifest.get("classes") or (list(range(shape[0])) if shape else None)
    key = manifest.get("pairing_key") or digest([sha256(a.tobytes()) for a in (y, *tests.values())])
    extras = ("groups.npy", "times.npy", "weights.npy")
    groups, times, weights = (array(name) if name in hashes else None for name in extras)
    return TestSets(Target(y, classes, weights), tests, key, schemes.pop()[0], groups, times)


def _outline(manifest: dict[str, Any], fits: dict[FitId, Fit], good: dict[FitId, Fit]) -> TestSets:
    """What the records alone say of the splits."""
    facts = next(iter(good.values())).record
    classes = manifest.get("classes") or (facts.get("dataset_source") or {}).get("class_labels")
    classes = classes or ([0, 1] if facts.get("task") == "classification" else None)
    tests = dict.fromkeys(sorted({fit_id.split for fit_id in fits}), np.zeros(0, int))
    return TestSets(Target(np.zeros(0), classes), tests, "", str(facts.get("cv") or "holdout"))


def _recorded(
    record: ReproducibilityRecord | None,
    manifest: dict[str, Any],
    good: dict[FitId, Fit],
    sets: TestSets,
) -> dict[str, Any]:
    """The run's metrics; else the mean of each fit's own, with no error bar."""
    values: dict[str, list[Any]] = {}
    for fit_id, fit in good.items():
        for name in metrics_for(bool(sets.target.classes)):
            values.setdefault(f"{fit_id.model}.{name}", []).append(fit.record.get(name))
    means = {name: None if None in found else fmean(found) for name, found in values.items()}
    metrics, errors = (
        (record.metrics, record.errors)
        if record
        else (manifest.get("metrics", {}), manifest.get("errors", {}))
    )
    return recorded_estimates(means | metrics, dict.fromkeys(means) | errors)


def _features_for(data: Any, target: Target) -> RunData:
    """Another program's table, less the column that holds the tested targets."""
    if data is None or not len(rows := target.known):
        raise InputError("The files do not say where the features are. Give them with data=.")
    table = load_data(data).table
    for name, column in table.items() if len(table) > rows[-1] else ():
        values = column.iloc[rows]
        if target.classes:
            pairs = pd.DataFrame({"theirs": label_codes(values)[0], "ours": target.y[rows]})
            if len(pairs.drop_duplicates()) == pairs.nunique().min():
                return in_memory(table.drop(columns=name))
        elif column.dtype.kind in "iuf" and np.allclose(values, target.y[rows]):
            return in_memory(table.drop(columns=name))
    raise InputError("No column of the table holds the tested targets, so it is other data.")
