"""Make a run the champion, but only one that reproduces and has the level asked for."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from fineness_lab.certification.components import LEVELS
from fineness_lab.displayable import Displayable
from fineness_lab.engine.experiment import experiment_type, trust_in
from fineness_lab.engine.files import json_bytes, write_atomic
from fineness_lab.engine.lookup import CHAMPION_FILE, load_record, out_of
from fineness_lab.engine.project import histories
from fineness_lab.engine.record import DataMismatchError, ReproducibilityRecord
from fineness_lab.engine.reproduction import reproduce
from fineness_lab.engine.store import DEFAULT_OUT, locked, output_root
from fineness_lab.errors import LabError, require_choice


class NotPromoted(LabError):
    """The run was examined and fell short. Nothing was written to the registry.

    Examples
    --------
    >>> c = fl.compare_predictions([0, 1] * 30, {"m": [0.4, 0.6] * 30})
    >>> try:
    ...     fl.promote(c.record)
    ... except fl.NotPromoted as refusal:
    ...     print(str(refusal)[:27])
    Not promoted: the run is L1
    """


@dataclass(frozen=True, repr=False)
class Promotion(Displayable):
    """A run that was made the champion.

    Attributes
    ----------
    record : ReproducibilityRecord
        The run.
    version : str
        Its place in the registry, such as ``"v1"``.
    level : str
        Its level when it was promoted.
    verdict : str
        What it shows once every attempt is allowed for. A level does not say that it is good.
    """

    record: ReproducibilityRecord
    version: str
    level: str
    verdict: str = ""

    def __repr__(self) -> str:
        run = (
            f"Run {self.record.run_id} is the champion, as version {self.version}, at {self.level}."
        )
        return f"{run} {self.verdict}".strip()


def promote(
    ref: str | Path | ReproducibilityRecord, level: str = "L2", *, out: str | Path | None = None
) -> Promotion:
    """Reproduce and certify a run, and make it the champion if it holds. This runs its code.

    Parameters
    ----------
    ref : str, Path or ReproducibilityRecord
        The run, or anything that `load_record` takes.
    level : str
        The least level that it must have.
    out : str or Path, optional
        The output folder, which holds the registry. By default the run's own.

    Returns
    -------
    Promotion
        Earlier versions are kept. If the run falls short, `NotPromoted` is raised.

    Examples
    --------
    >>> c = fl.compare("wine", models="weak", cv="2x1")
    >>> fl.promote(c.record).level
    'L3'
    """
    require_choice("level", level := str(level).upper(), LEVELS)
    given = isinstance(ref, ReproducibilityRecord)
    record = (
        ref if isinstance(ref, ReproducibilityRecord) else load_record(ref, out=out or DEFAULT_OUT)
    )
    record = load_record(record.folder) if given and record.folder else record
    try:
        report = reproduce(record)
    except DataMismatchError:
        raise NotPromoted(f"Not promoted: {trust_in(record).reason}") from None
    if not report:
        raise NotPromoted(f"Not promoted: the run does not reproduce. {report.headline}")
    found = trust_in(record)
    if found.level < level or found.outdated:
        raise NotPromoted(
            f"Not promoted: the run is {found.level}, and {level} is needed. {found.reason}"
        )
    result = experiment_type(record.kind).load(record)
    failures = [flag.text for flag in getattr(result, "flags", ()) if flag.kind == "failure"]
    verdict = " ".join([getattr(result, "headline", ""), *failures])
    root = output_root(out or (out_of(record.root) and record.root) or DEFAULT_OUT)
    registry = root / "registry"
    with locked(root, "registry"):
        taken = [
            f.name[1:]
            for place in histories(root)
            for f in place.glob("registry/v*")
            if (f / CHAMPION_FILE).exists()
        ]
        version = f"v{1 + max(map(int, filter(str.isdecimal, taken)), default=0)}"
        written = registry / version / CHAMPION_FILE
        try:
            for folder in (written.parent, root):
                champion = {
                    "version": version,
                    "promoted_at": datetime.now(UTC).isoformat(),
                    "level": found.level,
                    "verdict": verdict,
                    "run_folder": record.folder and Path(os.path.relpath(record.folder, folder)),
                    "reproducibility": record.to_dict(),
                }
                write_atomic(folder / CHAMPION_FILE, json_bytes(champion), durable=True)
        except BaseException:
            written.unlink(missing_ok=True)
            raise
    return Promotion(record, version, found.level, verdict)
