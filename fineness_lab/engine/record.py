"""The record that every kind of run leaves."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fineness_lab.displayable import Displayable
from fineness_lab.engine.environment import capture_environment
from fineness_lab.engine.files import digest, inside, plain, read_bytes
from fineness_lab.engine.fingerprint import DataFingerprint
from fineness_lab.errors import InputError, LabError
from fineness_lab.estimates import Estimate

SCHEMA_VERSION = 2

_REQUIRED = {
    "kind": str,
    "seeds": dict,
    "environment": dict,
    "config": dict,
    "data": dict,
    "metrics": dict,
}
_OPTIONAL = {
    "created_at": str,
    "run_id": str,
    "name": str,
    "errors": dict,
    "details": dict,
    "files": dict,
}
_DETAILS = {"sources": list, "provenance": dict}
_PROVENANCE = {"modules": list, "distributions": list}
_MODULE = {"source": str, "version": str, "stored": str}
_SOURCE = {"source": str, "version": str, "role": str}
_DATA_REQUIRED = {"content_sha256": str, "n_rows": int, "columns": list}
_DATA_OPTIONAL = {
    "source": str,
    "column_sha256": list,
    "source_from_output": str,
    "read_options": dict,
}


class ReproduceError(LabError):
    """The run cannot be found or run again. The message says why, and what to do.

    Examples
    --------
    >>> try:
    ...     fl.load_record("no such run")
    ... except fl.ReproduceError as error:
    ...     print(str(error)[:14])
    No run matches
    """


class MalformedRecord(ReproduceError, InputError):
    """A record is damaged, or comes from a later release."""


class DataMismatchError(ReproduceError):
    """The data is not what the run was recorded on.

    Parameters
    ----------
    recorded, current : DataFingerprint
        The run's table, and the one that was found.

    Examples
    --------
    >>> c = fl.compare("wine", models="weak", cv="2x1")
    >>> try:
    ...     fl.reproduce(c.record, panel=fl.use_data("wine")[:100])
    ... except fl.DataMismatchError as error:
    ...     print(error.recorded.differences(error.current))
    ['100 rows, not 178']
    """

    def __init__(self, recorded: DataFingerprint, current: DataFingerprint) -> None:
        super().__init__(recorded, current)
        self.recorded, self.current = recorded, current

    def __str__(self) -> str:
        how = "; ".join(self.recorded.differences(self.current))
        return (
            f"The data differs from the run's: {how}. "
            "Give the original data, or allow the mismatch to run on this data anyway."
        )


@dataclass(frozen=True, repr=False)
class ReproducibilityRecord(Displayable):
    """What it takes to run something again, and to judge whether it came back the same.

    Attributes
    ----------
    kind, name, run_id, created_at : str
        Which run it is, and when it was made (UTC).
    config, seeds : dict
        Every setting, with the defaults resolved, and the seed of each generator.
    environment : dict
        As `capture_environment` gave it, with every distribution that the run imported.
    data : DataFingerprint
        Its table.
    metrics, errors : dict
        What must come back, and the standard errors.
    details : dict
        What is never compared, such as timings.
    files : dict
        The SHA-256 of each file that is kept in `folder`.
    folder : Path or None
        Where the run is stored.
    schema_version : int
        The version of this format.

    Examples
    --------
    >>> fl.compare("wine", models="weak", cv="2x1").record.config["cv"]
    '2x1'
    """

    kind: str
    seeds: dict[str, int | None]
    environment: dict[str, str | None]
    config: dict[str, Any]
    data: DataFingerprint
    metrics: dict[str, Any]
    schema_version: int = SCHEMA_VERSION
    created_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    run_id: str = ""
    name: str = ""
    errors: dict[str, float | None] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    folder: Path | None = field(default=None, compare=False)

    @classmethod
    def capture(
        cls,
        kind: str,
        seeds: Mapping[str, int | None],
        config: Mapping[str, Any],
        data: DataFingerprint,
        metrics: Mapping[str, Any],
        *,
        name: str = "",
        details: Mapping[str, Any] | None = None,
    ) -> "ReproducibilityRecord":
        """Record a run now, under the present versions. The record is not stored.

        Parameters
        ----------
        kind, seeds, config, data, name, details
            As the attributes.
        metrics : dict
            Numbers or Estimates, whose error bars are then kept too.

        Returns
        -------
        ReproducibilityRecord
        """
        errors = {key: value.se for key, value in metrics.items() if isinstance(value, Estimate)}
        return cls(
            kind,
            plain(seeds),
            capture_environment(),
            plain(config),
            data,
            metric_values(metrics),
            name=name,
            errors=plain(errors),
            details=plain(details or {}),
        )

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> "ReproducibilityRecord":
        """Read a record back. A ValueError names what is wrong with a malformed one.

        Parameters
        ----------
        d : mapping
            What `to_dict` gave.

        Returns
        -------
        ReproducibilityRecord
        """
        if not isinstance(d, Mapping):
            raise MalformedRecord(f"A record must be an object, not a {type(d).__name__}.")
        version = typed_fields(d, {"schema_version": int}, {}, "")["schema_version"]
        if not 1 <= version <= SCHEMA_VERSION:
            raise MalformedRecord(
                f"The record has schema version {version}, and this release reads up to "
                f"{SCHEMA_VERSION}. A newer record needs a newer fineness_lab."
            )
        values = typed_fields(d, _REQUIRED, _OPTIONAL, "")
        seeds = [seed for seed in values["seeds"].values() if seed is not None]
        if not all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
            raise MalformedRecord("The record's 'seeds' must be whole numbers from 0 to 2**32 - 1.")
        require_all(values.get("files", {}).values(), str, "files")
        require_all(values.get("errors", {}).values(), int | float | None, "errors")
        for source in typed_fields(values.get("details", {}), {}, _DETAILS, "details.").get(
            "sources", ()
        ):
            require_all([source], dict, "details.sources")
            typed_fields(source, _SOURCE, {"source_from_output": str}, "details.sources.")
        if provenance := values.get("details", {}).get("provenance"):
            _check_provenance(provenance)
        values["data"] = fingerprint_from(values["data"])
        return cls(**values, schema_version=version)

    def to_dict(self) -> dict[str, Any]:
        """Give the record in JSON's own types.

        Returns
        -------
        dict
        """
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "folder"}
        return plain(values | {"data": asdict(self.data)})

    @property
    def sha256(self) -> str:
        """Evidence names the record that it was gathered on by this hash."""
        return digest(self.to_dict())

    @property
    def provenance(self) -> dict[str, Any]:
        """The `git` commit, the user's `modules` and the names of the imported `distributions`.

        It is empty for a run that was not stored, or is of release 0.1.0.
        """
        return self.details.get("provenance") or {}

    @property
    def root(self) -> Path | None:
        """The output folder that holds this run."""
        in_store = self.folder and self.folder.parent.parent.name == "runs"
        return self.folder.parents[2] if self.folder and in_store else None

    def read(self, name: str) -> bytes:
        """Read one of the run's files, if it still has the recorded hash.

        Parameters
        ----------
        name : str
            A key of `files`.

        Returns
        -------
        bytes
        """
        if self.folder is None or name not in self.files:
            raise InputError(f"The record has no {name} beside it. Name the run's whole folder.")
        return read_bytes(inside(self.folder, name), self.files[name])

    def __repr__(self) -> str:
        return (
            f"<Record {self.run_id or 'unsaved'}: {f'{self.kind} {self.name}'.strip()}, "
            f"{self.data.n_rows} rows, {len(self.metrics)} metrics>"
        )


def _check_provenance(provenance: Mapping[str, Any]) -> None:
    where = "details.provenance."
    fields = typed_fields(provenance, _PROVENANCE, {"git": dict}, where)
    require_all(fields["distributions"], str, f"{where}distributions")
    require_all(fields["modules"], dict, f"{where}modules")
    for module in fields["modules"]:
        typed_fields(module, _MODULE, {"name": str, "source_from_output": str}, f"{where}modules.")


def fingerprint_from(d: Mapping[str, Any]) -> DataFingerprint:
    values = typed_fields(d, _DATA_REQUIRED, _DATA_OPTIONAL, "data.")
    for key in ("columns", "column_sha256"):
        require_all(values.get(key, []), str, f"data.{key}")
    return DataFingerprint(**values)


def metric_values(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return plain({k: v.value if isinstance(v, Estimate) else v for k, v in metrics.items()})


def require_all(items: Iterable[Any], kind: Any, where: str) -> None:
    for item in items:
        if not isinstance(item, kind):
            raise MalformedRecord(f"The record's '{where}' cannot hold a {type(item).__name__}.")


def typed_fields(
    d: Mapping[str, Any], required: Mapping[str, type], optional: Mapping[str, type], prefix: str
) -> dict[str, Any]:
    values = {}
    for key, kind in {**required, **optional}.items():
        if d.get(key) is None:
            if key in required:
                raise MalformedRecord(f"The record has no '{prefix}{key}'.")
        elif isinstance(d[key], kind) and not isinstance(d[key], bool):
            values[key] = d[key]
        else:
            raise MalformedRecord(
                f"The record's '{prefix}{key}' must be a {kind.__name__}, "
                f"not a {type(d[key]).__name__}."
            )
    return values
