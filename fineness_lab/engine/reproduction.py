"""Run a record again, and say whether its metrics came back."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from fineness_lab.displayable import Displayable
from fineness_lab.engine import journal
from fineness_lab.engine.elsewhere import recompute_elsewhere
from fineness_lab.engine.environment import EnvDrift, environment_drift
from fineness_lab.engine.experiment import experiment_type
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.provenance import NO_COPY, code_changes, diff_lines
from fineness_lab.engine.recomputing import Recomputed, Request, recompute
from fineness_lab.engine.record import (
    DataMismatchError,
    ReproduceError,
    ReproducibilityRecord,
    metric_values,
)
from fineness_lab.engine.sources import changed_sources, source_versions
from fineness_lab.engine.store import add_evidence
from fineness_lab.errors import InputError, LabError, require_choice, require_number

DEFAULT_RTOL = 1e-9
DEFAULT_ATOL = 1e-12
_MOST_LINES = 20


@dataclass(frozen=True)
class MetricComparison:
    """One metric, as recorded and as computed again.

    Attributes
    ----------
    name : str
        The metric.
    recorded, reproduced
        Its two values.
    abs_diff : float or None
        Their distance, if they are numbers.
    ok : bool
        Whether it came back.
    se : float or None
        The recorded value's standard error, where it has one.

    Examples
    --------
    >>> print(fl.compare_metrics({"rows": 100}, {"rows": 101})[0])
    rows: recorded 100, now 101; differs by 1
    """

    name: str
    recorded: Any
    reproduced: Any
    abs_diff: float | None
    ok: bool
    se: float | None = None

    def __str__(self) -> str:
        text = f"{self.name}: recorded {self.recorded}, now {self.reproduced}"
        if self.abs_diff:
            text += f"; differs by {self.abs_diff:.3g}"
            if self.se:
                text += f", {self.abs_diff / self.se:.2g} times its standard error of {self.se:.2g}"
        return text


@dataclass(frozen=True, repr=False)
class ReproduceReport(Displayable):
    """The verdict of one reproduction. It is true if the run was reproduced.

    Attributes
    ----------
    record : ReproducibilityRecord
        The run.
    status : {"reproduced", "not_reproduced"}
        The verdict.
    comparisons : list of MetricComparison
        Each metric.
    drift : list of EnvDrift
        Versions that differ, which alone is no verdict.
    data_match : bool
        Whether it ran on the recorded data.
    rtol, atol : float
        The tolerance.
    notes : list of str
        What else a reader should know, such as which files have changed.
    code_drift : list of str
        Your modules that have changed since the run, or are missing.
    diffs : dict
        For each that has changed, the difference from the recorded source.

    Examples
    --------
    >>> fl.reproduce(fl.compare("wine", models="weak", cv="2x1").record).headline
    '6 of 6 metrics came back, on the same data.'
    """

    record: ReproducibilityRecord
    status: Literal["reproduced", "not_reproduced"]
    comparisons: list[MetricComparison]
    drift: list[EnvDrift]
    data_match: bool
    rtol: float
    atol: float
    notes: list[str] = field(default_factory=list)
    code_drift: list[str] = field(default_factory=list)
    diffs: dict[str, str] = field(default_factory=dict)

    @property
    def headline(self) -> str:
        same = sum(comparison.ok for comparison in self.comparisons)
        data = "the same data" if self.data_match else "other data"
        return f"{same} of {len(self.comparisons)} metrics came back, on {data}."

    def __bool__(self) -> bool:
        return self.status == "reproduced"

    def __repr__(self) -> str:
        lines = [f"{self.status.replace('_', ' ').upper()}: {self.headline}"]
        differing = [f"  {comparison}" for comparison in self.comparisons if not comparison.ok]
        lines += differing[:_MOST_LINES]
        if len(differing) > _MOST_LINES:
            lines.append(f"  and {len(differing) - _MOST_LINES:,} more")
        lines += [f"  drift: {d.name} was {d.recorded}, is {d.current}" for d in self.drift]
        lines += [f"  {note}" for note in self.notes]
        return "\n".join([*lines, *diff_lines(self.diffs)])


def compare_metrics(
    recorded: Mapping[str, Any],
    reproduced: Mapping[str, Any],
    rtol: float = DEFAULT_RTOL,
    atol: float = DEFAULT_ATOL,
    errors: Mapping[str, Any] | None = None,
) -> list[MetricComparison]:
    """Compare two sets of metrics. Integers must be equal, and None must stay None.

    Parameters
    ----------
    recorded, reproduced : dict
        Numbers or Estimates, by name.
    rtol, atol : float
        A float has come back if it is within ``atol + rtol * abs(recorded)``.
    errors : dict, optional
        Standard errors, to show beside the differences.

    Returns
    -------
    list of MetricComparison
        One for each recorded metric.

    Examples
    --------
    >>> fl.compare_metrics({"auc": 0.8}, {"auc": 0.8 + 1e-12})[0].ok
    True
    """
    before, now = metric_values(recorded), metric_values(reproduced)
    comparisons = []
    for name, old in before.items():
        new, se = now.get(name), (errors or {}).get(name)
        gap = abs(old - new) if _is_number(old) and _is_number(new) else None
        ok = name in now and _same(old, new, rtol, atol)
        comparisons.append(
            MetricComparison(name, old, new, gap, ok, se if _is_number(se) else None)
        )
    return comparisons


def reproduce(
    record: ReproducibilityRecord | str | Path,
    *,
    panel: pd.DataFrame | None = None,
    panel_path: str | Path | None = None,
    allow_data_mismatch: bool = False,
    rtol: float = DEFAULT_RTOL,
    atol: float = DEFAULT_ATOL,
    jobs: int | None = None,
    code: Literal["current", "recorded"] = "current",
    rebuild: bool = False,
) -> ReproduceReport:
    """Compute a recorded run again from its data. This runs the code that the record names.

    No stored fit takes part. The outcome is kept beside the run, as evidence for its level.

    Parameters
    ----------
    record : ReproducibilityRecord, str or Path
        The run, or anything that `load_record` takes, such as ``"latest"``.
    panel : DataFrame, optional
        The run's table, if it is in memory.
    panel_path : str or Path, optional
        The run's data file, if it has moved. By default it is read from where the run read it.
    allow_data_mismatch : bool
        Run on other data too. That never counts as reproduced.
    rtol, atol : float
        A number has come back if it is within ``atol + rtol * abs(recorded)``. Counts must be
        equal. A looser tolerance than the default raises no level.
    jobs : int, optional
        Worker processes; by default one a core.
    code : {"current", "recorded"}
        Whether your modules run as they are today, or as the run stored them.
    rebuild : bool
        Run in a temporary environment that has the recorded versions. uv installs them.

    Returns
    -------
    ReproduceReport
        It is true if every metric came back.

    Examples
    --------
    >>> c = fl.compare("wine", models="weak", cv="2x1")
    >>> fl.reproduce(c.record).status
    'reproduced'
    """
    if not isinstance(record, ReproducibilityRecord):
        record = load_record(record)
    rtol, atol = require_number("rtol", rtol, 0), require_number("atol", atol, 0)
    require_choice("code", code, ("current", "recorded"))
    experiment_type(record.kind)  # An unknown kind is refused here.
    if not record.metrics:
        raise ReproduceError("The run recorded no metrics, so there is nothing to compare.")
    if rebuild and panel is not None:
        raise InputError("A table in memory cannot pass to other versions. Give panel_path=.")
    as_recorded = code == "recorded"
    # The recorded code says nothing about today's files, so it vouches for none of them.
    sources = {} if as_recorded else source_versions(record)
    request = Request(record, panel_path if panel is None else panel, allow_data_mismatch, jobs)
    now = _computed(request, as_recorded, rebuild)
    comparisons = compare_metrics(record.metrics, now.metrics, rtol, atol, record.errors)
    data_match = not now.data_differences
    came_back = data_match and all(comparison.ok for comparison in comparisons)
    status: Any = "reproduced" if came_back else "not_reproduced"
    drift = environment_drift(record.environment, now.environment)
    changes = code_changes(record, None if as_recorded else now.imports)
    notes = [*(f"data: {difference}" for difference in now.data_differences), *now.notes]
    notes += [_about(name, diff) for name, diff in changes.items()]
    notes += _near_misses(record, comparisons, now)[:3]
    if as_recorded and _has_copies(changes):
        notes.append("the stored copies of your modules ran in their place")
    if not came_back:
        others = [name for name in changed_sources(record) if not name.endswith(".py")]
        notes += [_about(name, NO_COPY) for name in others]
        notes += _remedies(
            record, _has_copies(changes) and not as_recorded, () if rebuild else drift
        )
    if loosened := rtol > DEFAULT_RTOL or atol > DEFAULT_ATOL:
        notes.append(f"the tolerance was loosened to rtol={rtol:g}, atol={atol:g}")
    diffs = {name: diff for name, diff in changes.items() if diff not in ("", NO_COPY)}
    report = ReproduceReport(
        record, status, comparisons, drift, data_match, rtol, atol, notes, list(changes), diffs
    )
    outcome = {
        "status": status,
        "data_match": report.data_match,
        "rtol": rtol,
        "atol": atol,
        "loosened": loosened,
        "code": code,
        "rebuilt": rebuild,
        "environment": now.environment,
        "sources": sources,
        "comparisons": [asdict(comparison) for comparison in comparisons],
    }
    stored = add_evidence(record, "reproduction", outcome)
    journal.note("reproduction", status=status, text=repr(report), evidence=stored)
    return report


def _computed(request: Request, as_recorded: bool, rebuild: bool) -> Recomputed:
    """An error also names what has changed since the run, which is its likely cause."""
    try:
        if as_recorded or rebuild:
            return recompute_elsewhere(request, as_recorded, rebuild)
        return recompute(request)
    except DataMismatchError:
        raise
    except LabError as error:
        record = request.record
        changes = {} if as_recorded else code_changes(record)
        causes = [_about(name, diff) for name, diff in list(changes.items())[:3]]
        drift = [] if rebuild else environment_drift(record.environment)
        causes += _remedies(record, _has_copies(changes), drift)
        if not causes:
            raise
        raise ReproduceError(f"{error} Note that {'; '.join(causes)}.") from error


def _near_misses(
    record: ReproducibilityRecord, comparisons: Sequence[MetricComparison], now: Recomputed
) -> list[str]:
    """What changed in a metric that came back. Another release may measure errors another way."""
    same_lab = record.environment.get("fineness_lab_code") == now.environment["fineness_lab_code"]
    found = []
    for each in (each for each in comparisons if each.ok):
        se = now.errors.get(each.name)
        if each.abs_diff and 0.01 * abs(each.recorded) < each.abs_diff <= DEFAULT_ATOL:
            found.append(f"{each}. That is within atol; give atol=0 for so small a number")
        elif same_lab and each.se and se and abs(se - each.se) > 1e-3 * each.se + DEFAULT_ATOL:
            found.append(f"the standard error of {each.name} was {each.se:.3g}, and is {se:.3g}")
    return found


def _about(name: str, diff: str) -> str:
    unstored = ", and the record has no copy of it" * (diff == NO_COPY)
    return f"{name} has changed since the run{unstored}" if diff else f"{name} is missing"


def _has_copies(changes: Mapping[str, str]) -> bool:
    return any(diff != NO_COPY for diff in changes.values())


def _remedies(record: ReproducibilityRecord, changed: bool, drift: Sequence[EnvDrift]) -> list[str]:
    found = ['--code recorded, or code="recorded", runs the stored code'] if changed else []
    imported = record.provenance.get("distributions", ())
    if moved := [each.name for each in drift if each.name in imported]:
        found.append(f"--rebuild, or rebuild=True, installs the recorded {', '.join(moved[:3])}")
    return found


def _is_number(value: Any) -> bool:
    """Whether a float can stand for it; JSON's whole numbers have no bound."""
    return type(value) is not bool and isinstance(value, int | float) and abs(value) < 2**1023


def _same(old: Any, new: Any, rtol: float, atol: float) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _same(old[key], new[key], rtol, atol) for key in old)
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return all(_same(a, b, rtol, atol) for a, b in zip(old, new, strict=True))
    if isinstance(old, float) and _is_number(new):
        return abs(old - new) <= atol + rtol * abs(old)
    return old == new and _is_number(old) == _is_number(new)
