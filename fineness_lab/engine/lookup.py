"""Find a record by file, folder, run id, registry version or `latest`."""

import os
from dataclasses import replace
from pathlib import Path

from fineness_lab.engine.files import inside, read_json
from fineness_lab.engine.record import MalformedRecord, ReproduceError, ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT, RECORD_FILE, output_root, run_id_of
from fineness_lab.errors import InputError

CHAMPION_FILE = "champion.json"
MANIFEST = "comparison.json"


def load_record(
    ref: str | Path,
    runs_dir: str | Path | None = None,
    registry_dir: str | Path | None = None,
    *,
    out: str | Path = DEFAULT_OUT,
) -> ReproducibilityRecord:
    """Open a run's record. None of its code is run.

    Parameters
    ----------
    ref : str or Path
        ``"latest"``, a run id or a unique start of one, a run's folder, a JSON file, a comparison's
        current folder, ``"champion"``, or a registry version such as ``"v2"``.
    runs_dir, registry_dir : str or Path, optional
        Where runs and versions are looked up; by default ``runs`` and ``registry`` under `out`.
    out : str or Path
        The output folder.

    Returns
    -------
    ReproducibilityRecord

    Examples
    --------
    >>> c = fl.compare("wine", models="weak", cv="2x1")
    >>> fl.load_record("latest") == c.record
    True
    """
    path, name = Path(os.path.expanduser(ref)), str(ref)
    if not name:
        raise ReproduceError("Name a run: a file, a folder, a run id or 'latest'.")
    for file in (path, path / RECORD_FILE, path / CHAMPION_FILE):
        if os.path.isfile(file):
            return read_record(file)
    if os.path.isfile(path / MANIFEST):
        # A comparison's current folder names the run that last filled it.
        run = read_json(path / MANIFEST).get("run_folder")
        if isinstance(run, str):
            return read_record(inside(path.resolve().parent, run) / RECORD_FILE)
    runs = output_root(out) / "runs" if runs_dir is None else Path(runs_dir).expanduser()
    runs = runs / "runs" if (runs / "runs").is_dir() else runs
    registry = runs.parent / "registry" if registry_dir is None else Path(registry_dir)
    files = sorted(runs.glob(f"*/*/{RECORD_FILE}"))
    if name == "latest" and files:
        return read_record(files[-1])
    matches = [
        file
        for file in files
        if run_id_of(file.parent).startswith(name) or file.parent.name == name
    ]
    if len(matches) > 1:
        ids = ", ".join(run_id_of(file.parent) for file in matches[:5])
        raise ReproduceError(
            f"{len(matches)} runs begin with {name!r}: {ids}. Give more of the id."
        )
    promoted = runs.parent if name == "champion" else registry / name
    for file in (*matches, promoted / CHAMPION_FILE):
        if os.path.isfile(file):
            return read_record(file)
    raise ReproduceError(
        f"No run matches {name!r} under {runs}. "
        + ("List them with `fineness-lab runs`." if files else "It holds no runs.")
    )


def read_record(file: Path) -> ReproducibilityRecord:
    """Read a bare record, or one that a champion file holds under `reproducibility`."""
    file = file.resolve()
    try:
        content = read_json(file)
    except InputError as error:
        raise MalformedRecord(str(error)) from None
    folder = file.parent if file.name == RECORD_FILE else None
    if "reproducibility" in content:
        run = content.get("run_folder")
        if isinstance(run, str) and (file.parent / run / RECORD_FILE).is_file():
            folder = (file.parent / run).resolve()
        content = content["reproducibility"]
    try:
        return replace(ReproducibilityRecord.from_dict(content), folder=folder)
    except MalformedRecord as error:
        raise MalformedRecord(f"{file}: {error}") from None
