"""The folder format that other programs read and write: a few files for each fit and split."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from fineness_lab.engine.files import array_bytes, json_bytes, read_json, safe_name, sha256
from fineness_lab.engine.lookup import MANIFEST
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.experiments.comparison.fit import Fit, FitId
from fineness_lab.experiments.comparison.results import Results

SCHEMA_VERSION = 2
FIT_FILE = re.compile(r"(.+)_ss(\d+)_ms(\d+)\.json")
OURS = re.compile(
    r".+_ss\d+(_ms\d+)?\.(json|((pred|score|decision)\.)?npy)|(groups|times|weights)\.npy"
)
RESERVED = ("runs", "report", "smoke", "artifacts", "registry", "evidence", "models")


def folder_name(dataset: str) -> str:
    return safe_name(f"{dataset}-data" if dataset.lower() in RESERVED else dataset)


def fit_stem(fit_id: FitId) -> str:
    return f"{safe_name(fit_id.model)}_ss{fit_id.split}_ms{fit_id.seed}"


def scores_suffix(fit: Fit) -> str:
    """Readers of the format take every `.pred.npy` of a classifier for probabilities."""
    return ".pred.npy" if fit.kind == "probabilities" else ".score.npy"


def read_manifest(folder: Path) -> dict[str, Any]:
    return read_json(folder / MANIFEST) if (folder / MANIFEST).is_file() else {}


def fit_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.json") if FIT_FILE.fullmatch(path.name))


def dataset_folders(root: Path) -> list[Path]:
    return sorted(folder for folder in root.glob("[!.]*") if holds_comparison(folder))


def holds_comparison(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() or bool(fit_files(folder))


def format_files(results: Results, record: ReproducibilityRecord) -> dict[str, bytes]:
    sets = results.test_sets
    arrays = {
        "groups.npy": sets.groups,
        "times.npy": sets.times,
        "weights.npy": sets.target.weights,
    }
    for split, rows in sets.tests.items():
        arrays |= {f"y_test_ss{split}.npy": sets.target.y[rows], f"idx_test_ss{split}.npy": rows}
    files = {name: array_bytes(array) for name, array in arrays.items() if array is not None}
    shared = _shared_facts(results, record)
    for fit_id, fit in results.fits.items():
        stem = fit_stem(fit_id)
        facts = {"backend": fit_id.model, "split_seed": fit_id.split, "model_seed": fit_id.seed}
        if fit.predicted is not None:
            files[stem + scores_suffix(fit)] = content = array_bytes(fit.predicted)
            facts["pred_sha256"] = sha256(content)
            if fit.decisions is not None and not np.array_equal(
                fit.decisions, fit.predicted.argmax(axis=1)
            ):
                files[f"{stem}.decision.npy"] = content = array_bytes(fit.decisions)
                facts["decision_sha256"] = sha256(content)
        files[f"{stem}.json"] = json_bytes(facts | shared | fit.record)
    return files


def dataset_source(results: Results, record: ReproducibilityRecord) -> dict[str, Any]:
    config = results.config
    return {
        "path": record.data.source,
        "sha256": record.details.get("file_sha256"),
        "fingerprint": record.data.content_sha256,
        "target": config.target,
        "task": config.task,
        "excluded": config.drop,
        "categorical": config.categorical,
        "class_labels": results.classes,
    }


def _shared_facts(results: Results, record: ReproducibilityRecord) -> dict[str, Any]:
    config = results.config
    return {
        "dataset": results.name,
        "run_id": record.run_id,
        "timestamp": record.created_at,
        "run_type": "smoke" if config.smoke else "benchmark",
        "cv": results.test_sets.cv,
        "cv_seed": config.cv_seed if config.models else None,
        "task": config.task,
        "dataset_source": dataset_source(results, record),
        "env": record.details["machine"],
    }
