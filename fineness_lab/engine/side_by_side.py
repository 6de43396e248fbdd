"""Two runs side by side: what differs between them, and whether their results really do."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.displayable import Displayable
from fineness_lab.engine.experiment import experiment_type
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT
from fineness_lab.errors import LabError
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.digits import with_interval
from fineness_lab.tables.named_rows import NamedRows

Ref = str | Path | ReproducibilityRecord


@dataclass(frozen=True, repr=False)
class SideBySide(Displayable):
    """What differs between two runs, and whether their results really do.

    Attributes
    ----------
    a, b : ReproducibilityRecord
        The runs.
    config, environment : dict
        Each setting and version that differs, with both values.
    data : list of str
        How their tables differ.
    metrics : dict
        For each metric, the Estimates of a, of b, and of a minus b.
    """

    a: ReproducibilityRecord
    b: ReproducibilityRecord
    config: dict[str, tuple[Any, Any]]
    data: list[str]
    environment: dict[str, tuple[Any, Any]]
    metrics: dict[str, tuple[Estimate, Estimate, Estimate]]

    @property
    def paired(self) -> bool:
        return any(difference.paired for _, _, difference in self.metrics.values())

    @property
    def sentence(self) -> str:
        if not self.metrics:
            return "The runs have no metric in common."
        measured = [difference for _, _, difference in self.metrics.values() if difference.se]
        bounds = (difference.ci(simultaneous=len(measured)) for difference in measured)
        clear = sum(not low <= 0 <= high for low, high in bounds)
        how = "paired on the rows they share" if self.paired else "unpaired: other rows or folds"
        return f"{clear} of {len(self.metrics)} metrics differ by more than noise ({how})."

    def frame(self) -> pd.DataFrame:
        """Tabulate the differences.

        Returns
        -------
        DataFrame
        """
        rows = [
            (n, a.value, b.value, d.value, d.se, *d.ci(), d.paired)
            for n, (a, b, d) in self.metrics.items()
        ]
        columns = ["metric", "a", "b", "difference", "se", "low", "high", "paired"]
        return NamedRows(rows, columns=columns)

    def __repr__(self) -> str:
        lines = [f"Run {self.a.run_id} minus run {self.b.run_id}: {self.sentence}"]
        for what, changes in (("config", self.config), ("environment", self.environment)):
            lines += [f"  {what} {key}: {a!r} against {b!r}" for key, (a, b) in changes.items()]
        lines += [f"  data: {difference}" for difference in self.data]
        for name, (_, _, d) in self.metrics.items():
            lines.append(f"  {name}: {with_interval(d)}" if d.se else f"  {name}: {d.value:g}")
        return "\n".join(lines)


def compare_runs(a: Ref, b: Ref, *, out: str | Path = DEFAULT_OUT) -> SideBySide:
    """Set two runs side by side. This reads stored predictions, and runs none of their code.

    Parameters
    ----------
    a, b : str, Path or ReproducibilityRecord
        The runs, as `load_record` takes them. Differences are `a` minus `b`.
    out : str or Path
        The output folder in which run ids are looked up.

    Returns
    -------
    SideBySide

    Examples
    --------
    >>> a, b = (fl.compare("wine", models="weak", cv="2x1", drop=d) for d in ([], "proline"))
    >>> fl.compare_runs(a.record, b.record).paired
    True
    """
    first, second = (
        r if isinstance(r, ReproducibilityRecord) else load_record(r, out=out) for r in (a, b)
    )
    ours, theirs = _estimates(first), _estimates(second)
    names = {name: name for name in ours if name in theirs}
    if not any(ours[name].se for name in names):
        # Runs of different models: set the best of each against the other.
        left, right = (
            str(r.details.get("headline", "")).rpartition(".")[0] for r in (first, second)
        )
        matched = {
            name: right + name.removeprefix(left) for name in ours if name.startswith(f"{left}.")
        }
        names |= {name: other for name, other in matched.items() if other in theirs}
    return SideBySide(
        first,
        second,
        _changes(_settings(first), _settings(second)),
        second.data.differences(first.data),
        _changes(first.environment, second.environment),
        {
            name if name == other else f"{name} - {other}": (
                ours[name],
                theirs[other],
                ours[name] - theirs[other],
            )
            for name, other in names.items()
        },
    )


def _estimates(record: ReproducibilityRecord) -> dict[str, Estimate]:
    """With their influence values where the run kept its predictions, so that they can pair."""
    found = {
        name: Estimate(value, record.errors.get(name) or 0.0)
        for name, value in record.metrics.items()
        if type(value) in (int, float)
    }
    with suppress(LabError):
        stored = experiment_type(record.kind).stored_metrics(record) if record.folder else {}
        found |= {k: e for k, e in stored.items() if k in found and isinstance(e, Estimate)}
    return found


def _settings(record: ReproducibilityRecord) -> dict[str, Any]:
    return record.config | {"generators": record.seeds}


def _changes(a: Mapping[str, Any], b: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key in {**a, **b}:
        left, right = a.get(key), b.get(key)
        if isinstance(left, dict) and isinstance(right, dict):
            found |= _changes(left, right, f"{prefix}{key}.")
        elif left != right:
            found[f"{prefix}{key}"] = left, right
    return found
