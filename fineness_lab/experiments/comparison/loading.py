"""Open a comparison from its files, whichever program wrote them. Nothing in them is run."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.data import load_data, recorded_table
from fineness_lab.engine.files import digest, inside, read_array, read_bytes, sha256
from fineness_lab.engine.fingerprint import fingerprint_panel
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.record import DataMismatchError, ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT, RECORD_FILE
from fineness_lab.errors import InputError
from fineness_lab.experiments.comparison import layout
from fineness_lab.experiments.comparison.cell import Cell, CellId, Plan
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.problem import Target
from fineness_lab.experiments.comparison.run import main_metric, make_plan
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.splits import parse_cv
from fineness_lab.experiments.comparison.testbed import Testbed
from fineness_lab.models import Model
from fineness_lab.tables import BUILTIN, label_codes, tidy_frame

MAX_ROWS = 500_000_000


def load_comparison(
    ref: str | Path | ReproducibilityRecord, *, data: Any = None, out: str | Path = DEFAULT_OUT
) -> Comparison:
    """`ref` is a data set's folder, such as "results/wine", or a run as `load_record` takes it.

    Slices need the features: `data` gives the table where the files do not say how to find it.
    """
    if isinstance(ref, str | Path) and _cell_files(folder := Path(ref).expanduser().resolve()):
        return _load(folder, None, data)
    if isinstance(ref, str | Path) and (within := dataset_folders(Path(ref))):
        if (Path(ref) / RECORD_FILE).is_file():
            return load_comparison(load_record(ref), data=data)
        if len(within) > 1:
            raise InputError(f"{ref} holds several comparisons. Name one, such as {within[0]}.")
        return _load(within[0].resolve(), None, data)
    record = ref if isinstance(ref, ReproducibilityRecord) else load_record(ref, out=out)
    if record.kind != "comparison" or record.folder is None:
        raise InputError(f"That is a {record.kind} record with no comparison files beside it.")
    return _load(inside(record.folder, str(record.details.get("folder"))), record, data)


def dataset_folders(root: Path) -> list[Path]:
    return sorted(folder for folder in root.glob("[!.]*") if _cell_files(folder))


def restored_models(record: ReproducibilityRecord, trusted: bool = True) -> dict[str, Model]:
    """The record's models. Unless `trusted`, only built-in ones, which run none of its code."""

    def read(name: str) -> bytes:
        if record.folder is None:
            raise InputError(f"A model is kept in {name} of the run's folder. Name that folder.")
        return read_bytes(inside(record.folder, name), record.files.get(name))

    def is_builtin(description: dict[str, Any]) -> bool:
        text = json.dumps(description)
        runs_code = "pickle" in description or '"$class"' in text or '"$import"' in text
        return not runs_code and Model(description.get("learner")).builtin is not None

    models = record.config.get("models", {}).items()
    return {name: Model.restore(d, read) for name, d in models if trusted or is_builtin(d)}


def _cell_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.json") if layout.CELL_FILE.fullmatch(path.name))


def _load(folder: Path, record: ReproducibilityRecord | None, data: Any) -> Comparison:
    if record is None and (folder.parent / RECORD_FILE).is_file():
        record = load_record(folder.parent)
    if record and record.folder:
        for name, content in record.files.items():
            if name.startswith(f"{folder.name}/"):
                read_bytes(inside(record.folder, name), content)
    manifest = layout.read_manifest(folder)
    try:
        if manifest.get("schema_version", 1) > layout.SCHEMA_VERSION:
            raise InputError(f"{folder} has a newer format. It needs a newer fineness_lab.")
        own = manifest.get("config", {})
        cells = _cells(folder, [*own.get("models", ()), *own.get("predictions", ())])
        testbed = _testbed(folder, manifest, cells)
        config = own or {"metric": main_metric(testbed.target.task, None)}
        run = inside(folder.parent, manifest.get("run_folder", "."))
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder} holds a malformed record: {error!r}.") from None
    in_history = (folder.parent / "snapshot.json").is_file()
    if record is None and (run / RECORD_FILE).is_file():
        record = load_record(run)
    name = str(manifest.get("dataset") or folder.name)
    source = _source(
        record, data if data is not None or record or name not in BUILTIN else name, testbed
    )
    return Comparison(name, testbed, cells, config, source, record, None if in_history else folder)


def _cells(folder: Path, order: list[str]) -> dict[CellId, Cell]:
    cells = {}
    for path in _cell_files(folder):
        cell = layout.read_cell(path)
        backend, split, seed = layout.CELL_FILE.findall(path.name)[0]
        cells[CellId(str(cell.record.get("backend", backend)), int(split), int(seed))] = cell
    if all(cell.failure for cell in cells.values()):
        raise InputError(f"{folder} holds no successful fit.")
    rank = {model: place for place, model in enumerate(order)}
    return dict(
        sorted(cells.items(), key=lambda item: (rank.get(item[0].model, len(rank)), item[0]))
    )


def _testbed(folder: Path, manifest: dict[str, Any], cells: dict[CellId, Cell]) -> Testbed:
    hashes = manifest.get("sha256", {})

    def array(name: str) -> np.ndarray:
        return read_array(folder / name, hashes.get(name))

    good = {cell_id: cell for cell_id, cell in cells.items() if not cell.failure}
    schemes = {str(cell.record.get("cv") or "holdout") for cell in good.values()}
    if len(schemes) > 1 or len({cell.record.get("cv_seed") or 0 for cell in good.values()}) > 1:
        raise InputError(f"{folder} mixes fits from different splits, which cannot be paired.")
    splits = manifest.get("splits") or sorted(
        {c.split for c in cells if c in good or (folder / f"y_test_ss{c.split}.npy").is_file()}
    )
    tests = {split: array(f"idx_test_ss{split}.npy").astype(np.intp) for split in splits}
    size = manifest.get("n_rows") or 1 + max(int(rows.max()) for rows in tests.values())
    if size > MAX_ROWS or any(rows.min() < 0 for rows in tests.values()):
        raise InputError(f"{folder} has row positions outside 0 to {MAX_ROWS:,}.")
    shape = np.shape(next(iter(good.values())).predicted)[1:]  # type: ignore[arg-type]
    y = np.full(size, -1) if shape else np.full(size, np.nan)
    targets = {split: array(f"y_test_ss{split}.npy") for split in splits}
    for split, rows in tests.items():
        y[rows] = targets[split]
    for split, rows in tests.items():
        valid = not shape or 0 <= y[rows].min() <= y[rows].max() < shape[0]
        if not valid or not np.array_equal(y[rows], targets[split]):
            raise InputError(f"{folder}/y_test_ss{split}.npy does not fit the other files.")
    for cell_id, cell in good.items():
        p = np.asarray(cell.predicted, float)
        fits = p.shape == (len(tests[cell_id.split]), *shape) and np.isfinite(p).all()
        if not fits or (shape and np.abs(p.sum(axis=1) - 1).max() > 1e-3 * shape[0]):
            name = f"{folder}/{layout.cell_stem(cell_id)}.pred.npy"
            raise InputError(f"{name} has the wrong shape, or probabilities that do not sum to 1.")
    classes = manifest.get("classes") or (list(range(shape[0])) if shape else None)
    key = manifest.get("pairing_key") or digest([sha256(a.tobytes()) for a in (y, *tests.values())])
    groups, times = (array(n) if n in hashes else None for n in ("groups.npy", "times.npy"))
    cv = schemes.pop()
    return Testbed(Target(y, classes), tests, key, cv, parse_cv(cv)[0], groups, times)


def _source(record: ReproducibilityRecord | None, data: Any, testbed: Testbed) -> Source:
    """The features are read only when something needs them."""

    def table() -> pd.DataFrame:
        if record is None:
            return _features_for(data, testbed)
        found = tidy_frame(data) if isinstance(data, pd.DataFrame) else recorded_table(record, data)
        if (current := fingerprint_panel(found)).content_sha256 != record.data.content_sha256:
            raise DataMismatchError(record.data, current)
        return found

    def plan() -> Plan | None:
        if record is None or "models" not in record.config:
            return None
        return make_plan(source.table, record.config, restored_models(record, trusted=False))[0]

    source = Source(table, plan)
    return source


def _features_for(data: Any, testbed: Testbed) -> pd.DataFrame:
    """Another program's table, less the column that holds the tested targets."""
    if data is None:
        raise InputError("The files do not say where the features are. Give them with data=.")
    table, target = load_data(data).table, testbed.target
    rows = target.known
    for name, column in table.items() if len(table) > rows[-1] else ():
        values = column.iloc[rows]
        if target.classes:
            pairs = pd.DataFrame({"theirs": label_codes(values)[0], "ours": target.y[rows]})
            if len(pairs.drop_duplicates()) == pairs.nunique().min():
                return table.drop(columns=name)
        elif column.dtype.kind in "iuf" and np.allclose(values, target.y[rows]):
            return table.drop(columns=name)
    raise InputError("No column of the table holds the tested targets, so it is other data.")
