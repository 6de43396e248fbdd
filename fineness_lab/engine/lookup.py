"""Find a record by file, folder, run id, registry version or `latest`."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from fineness_lab.engine.files import inside, read_json
from fineness_lab.engine.places import portable
from fineness_lab.engine.project import histories, histories_below, in_project, project_folder
from fineness_lab.engine.record import MalformedRecord, ReproduceError, ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT, RECORD_FILE, output_root, run_folders, run_id_of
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
    path, name = in_project(ref), str(ref)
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
    if runs_dir is None:
        folders = run_folders(*(roots := _roots(out, name)))
    else:
        runs = in_project(runs_dir)
        runs = runs / "runs" if (runs / "runs").is_dir() else runs
        roots, folders = [runs.parent], sorted(f.parent for f in runs.glob(f"*/*/{RECORD_FILE}"))
    if name == "latest" and folders:
        return read_record(folders[-1] / RECORD_FILE)
    registries = [root / "registry" for root in roots] if registry_dir is None else [registry_dir]
    promoted = roots if name == "champion" else [in_project(folder) / name for folder in registries]
    files = [*_matching(name, folders), *(folder / CHAMPION_FILE for folder in promoted)]
    if not any(map(os.path.isfile, files)) and runs_dir is None and str(out) == DEFAULT_OUT:
        files = _matching(name, run_folders(*histories_below(project_folder())))
    for file in filter(os.path.isfile, files):
        return read_record(file)
    raise ReproduceError(
        f"No run matches {name!r} under {runs_dir or roots[0] / 'runs'}. "
        + (f"List them with `{_line('runs', root=roots[0])}`." if folders else "It holds no runs.")
    )


def out_of(root: Path | None) -> str | None:
    """How `out` names this folder from anywhere in the project. None where it is the default."""
    project = project_folder()
    if root is None or root == output_root():
        return None
    if root.parent.parent == project and root in histories(output_root()):
        return None
    if root.is_relative_to(project) and project != Path.home().resolve():
        return root.relative_to(project).as_posix()
    return portable(root, root=Path(root.anchor))


def command(verb: str, record: ReproducibilityRecord) -> str:
    """A command on this run that works as pasted, in any folder of the project."""
    return _line(verb, record.run_id, root=record.root)


def _line(*words: str, root: Path | None) -> str:
    out = out_of(root and root.resolve())
    return shlex.join(["fineness-lab", *words, *(["--out", out] if out else [])])


def _roots(out: str | Path, name: str) -> list[Path]:
    """A folder that was named may start from here or, as `out_of` gives it, from the project."""
    root = output_root(out)
    if str(out) == DEFAULT_OUT or root == project_folder(root.parent) / DEFAULT_OUT:
        return histories(root)
    if str(out).startswith(".") or (name in ("latest", "champion") and root.is_dir()):
        return [root]
    return [root, output_root(project_folder() / out)]


def _matching(name: str, folders: list[Path]) -> list[Path]:
    found = [f for f in folders if run_id_of(f).startswith(name) or f.name == name]
    if len(found) > 1:
        ids = ", ".join(map(run_id_of, found[:5]))
        raise ReproduceError(f"{len(found)} runs begin with {name!r}: {ids}. Give more of the id.")
    return [folder / RECORD_FILE for folder in found]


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
