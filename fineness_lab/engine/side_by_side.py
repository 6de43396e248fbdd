"""Two runs side by side: what differs between them, and whether their results really do."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.displayable import Displayable
from fineness_lab.engine.experiment import reader_of
from fineness_lab.engine.files import sha256
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.provenance import NO_COPY, diff_lines, difference, label_of, stored_modules
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT
from fineness_lab.errors import LabError
from fineness_lab.estimates import Estimate
from fineness_lab.estimates.digits import with_interval
from fineness_lab.tables.named_rows import NamedRows

Ref = str | Path | ReproducibilityRecord

ABSENT = "absent"
_MOST_LINES = 20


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
    code : dict
        For each of your files that differs between them, the difference.
    unmatched : dict
        Both values of each metric that differs and is no pair of numbers. One that is not finite is
        None, and one that a run lacks is "absent".
    """

    a: ReproducibilityRecord
    b: ReproducibilityRecord
    config: dict[str, tuple[Any, Any]]
    data: list[str]
    environment: dict[str, tuple[Any, Any]]
    metrics: dict[str, tuple[Estimate, Estimate, Estimate]]
    code: dict[str, str] = field(default_factory=dict)
    unmatched: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    @property
    def labels(self) -> tuple[str, str]:
        """Their ids or, for two points of one grid, their names."""
        a, b = self.a, self.b
        return (
            (a.name, b.name) if a.run_id == b.run_id and a.name != b.name else (a.run_id, b.run_id)
        )

    @property
    def paired(self) -> bool:
        return any(difference.paired for _, _, difference in self.metrics.values())

    @property
    def sentence(self) -> str:
        measured = [d for a, b, d in self.metrics.values() if _has_error_bar(a, b)]
        bare = [d for a, b, d in self.metrics.values() if not _has_error_bar(a, b)]
        one_sided = sum(ABSENT in pair for pair in self.unmatched.values())
        parts, odd = [], len(self.unmatched) - one_sided
        if measured:
            clear = sum(_is_clear(d, len(measured)) for d in measured)
            how = (
                "paired on the rows they share" if self.paired else "unpaired: other rows or folds"
            )
            parts.append(f"{clear} of {len(measured)} metrics differ by more than noise ({how}).")
            if alone := sum(_is_clear(d, 1) for d in measured) - clear:
                parts.append(
                    f"That allows for all {len(measured)}; taken alone, {alone} more would."
                )
        if (differing := odd + sum(d.value != 0 for d in bare)) or (bare and not measured):
            what = "other metrics" if measured else "metrics"
            parts.append(f"{differing} of {len(bare) + odd} {what} differ; no error bar was given.")
        if parts and one_sided:
            parts.append(f"Only one run has {one_sided} more.")
        return " ".join(parts) or "The runs have no metric in common."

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
        lines = ["Run {} minus run {}: {}".format(*self.labels, self.sentence)]
        for what, changes in (("config", self.config), ("environment", self.environment)):
            lines += [f"  {what} {key}: {a!r} against {b!r}" for key, (a, b) in changes.items()]
        lines += [f"  data: {difference}" for difference in self.data]
        for name, (a, b, d) in self.metrics.items():
            lines.append(f"  {name}: {plain_difference(a, b, d) or with_interval(d)}")
        pairs = sorted(self.unmatched.items(), key=lambda item: ABSENT in item[1])[:_MOST_LINES]
        lines += [f"  {name}: {value_text(a)} against {value_text(b)}" for name, (a, b) in pairs]
        return "\n".join([*lines, *diff_lines(self.code)])


def plain_difference(a: Estimate, b: Estimate, difference: Estimate) -> str | None:
    """The difference as text, where it has no error to show."""
    if not (_has_error_bar(a, b) and difference.se):
        return f"{difference.value:g}"
    return f"{difference.value:g} in every row" if _is_constant(difference) else None


def value_text(value: Any) -> str:
    return "no number" if value is None else f"{value:g}" if type(value) is float else str(value)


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
        _version_changes(first, second),
        {
            name if name == other else f"{name} - {other}": (
                ours[name],
                theirs[other],
                ours[name] - theirs[other],
            )
            for name, other in names.items()
        },
        _code_changes(first, second),
        _unmatched(first, second, names),
    )


def _has_error_bar(a: Estimate, b: Estimate) -> bool:
    return a.df > 0 and b.df > 0


def _is_constant(difference: Estimate) -> bool:
    """Whether the results differ by the same amount in every row, but for rounding."""
    return difference.se < 1e-10 * abs(difference.value)


def _is_clear(difference: Estimate, count: int) -> bool:
    if _is_constant(difference):
        return True
    low, high = difference.ci(simultaneous=count)
    return not low <= 0 <= high


def _version_changes(a: ReproducibilityRecord, b: ReproducibilityRecord) -> dict[str, Any]:
    """A distribution that only one of them imported may have been the same in both."""
    shared = [name for name in a.environment if name in b.environment]
    found: list[dict[str, Any]] = [{name: r.environment[name] for name in shared} for r in (a, b)]
    if a.provenance and b.provenance:
        for versions, record in zip(found, (a, b), strict=True):
            versions["git"] = record.provenance.get("git")
    return _changes(found[0], found[1])


def _code_changes(a: ReproducibilityRecord, b: ReproducibilityRecord) -> dict[str, str]:
    """A module is known by its name, so that runs made in two folders compare."""

    def files(record: ReproducibilityRecord) -> dict[str, tuple[str, str, bytes | None]]:
        own = reader_of(record).stored_code(record)
        found: dict[str, tuple[str, str, bytes | None]] = {
            m.name or m.path.name: (m.label, m.version, m.readable())
            for m in stored_modules(record)
        }
        return found | {name: (name, sha256(text), text) for name, text in own.items()}

    ours, theirs, changes = files(a), files(b), {}
    for key, (label, version, text) in (theirs | ours).items():
        if key in ours and key in theirs:
            if version != theirs[key][1]:
                changes[label] = difference(text, theirs[key][2], a.run_id, b.run_id)
        elif a.provenance and b.provenance:
            changes[label] = f"Only run {(a if key in ours else b).run_id} used it."
    hashes = {label_of(each): each["version"] for each in b.details.get("sources", ())}
    for each in a.details.get("sources", ()):
        if hashes.get(label := label_of(each), each["version"]) != each["version"]:
            changes.setdefault(label, NO_COPY)
    return changes


def _metrics(record: ReproducibilityRecord) -> dict[str, Any]:
    """Without those that a record holds only so that a reproduction checks them."""
    checks = set(record.details.get("only_to_reproduce", ()))
    return {name: value for name, value in record.metrics.items() if name not in checks}


def _unmatched(
    a: ReproducibilityRecord, b: ReproducibilityRecord, matched: Mapping[str, str]
) -> dict[str, tuple[Any, Any]]:
    ours, theirs, done = _metrics(a), _metrics(b), {*matched, *matched.values()}
    pairs = {name: (ours.get(name, ABSENT), theirs.get(name, ABSENT)) for name in ours | theirs}
    return {name: (x, y) for name, (x, y) in pairs.items() if name not in done and x != y}


def _estimates(record: ReproducibilityRecord) -> dict[str, Estimate]:
    """With their influence values where the run kept its predictions, so that they can pair."""
    found = {
        name: Estimate(value, se)
        if (se := record.errors.get(name)) is not None
        else Estimate(value, 0).unbounded("no error bar was given")
        for name, value in _metrics(record).items()
        if isinstance(value, int | float)
    }
    with suppress(LabError):
        stored = reader_of(record).stored_metrics(record) if record.folder else {}
        found |= {k: e for k, e in stored.items() if k in found and isinstance(e, Estimate)}
    return found


def _settings(record: ReproducibilityRecord) -> dict[str, Any]:
    return reader_of(record).stored_config(record) | {"generators": record.seeds}


def _changes(a: Mapping[str, Any], b: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key in {**a, **b}:
        left, right = a.get(key), b.get(key)
        if isinstance(left, dict) and isinstance(right, dict):
            found |= _changes(left, right, f"{prefix}{key}.")
        elif left != right:
            found[f"{prefix}{key}"] = left, right
    return found
