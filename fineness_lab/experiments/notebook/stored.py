"""What the record of a notebook, or of a grid, keeps of its code, parameters and tables."""

import ast
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fineness_lab.engine.config import Config
from fineness_lab.engine.data import RunData, checked_data
from fineness_lab.engine.experiment import Output
from fineness_lab.engine.files import digest
from fineness_lab.engine.fingerprint import DataFingerprint
from fineness_lab.engine.overlay import overlaid
from fineness_lab.engine.places import places, whereabouts
from fineness_lab.engine.provenance import WITHHELD, label_of
from fineness_lab.engine.record import (
    ReproduceError,
    ReproducibilityRecord,
    fingerprint_from,
    typed_fields,
)
from fineness_lab.errors import InputError
from fineness_lab.experiments.notebook.parameters import Prepared
from fineness_lab.experiments.notebook.template import Template, read_cells
from fineness_lab.experiments.notebook.values import readable

NOTEBOOK_FILE, SOURCE_FILE, LOGGED_FILE = "notebook.ipynb", "source.ipynb", "logged.json"
SECRET_PREFIX = "FINENESS_LAB_SECRET_"
# Stands for the home folder in a stored parameter, whose path would name the user.
_HOME = "<home>/"


@dataclass(frozen=True, kw_only=True)
class NotebookConfig(Config):
    """`parameters` has every value, defaults too, and `given` the Python source of the others.

    `more_data` has the fingerprints of any further tables.
    """

    parameters: dict[str, Any]
    given: dict[str, str]
    code_sha256: str
    withheld: list[str]
    working_folder: dict[str, str]
    more_data: list[dict[str, Any]]
    in_grid: bool = False

    @classmethod
    def describing(cls, prepared: Prepared, root: Path, **more: Any) -> Self:
        given = without_home(prepared.values)
        return cls(
            parameters=_parameters(prepared.template, given, list(prepared.secrets)),
            given=given,
            code_sha256=code_hash(prepared.template.cells),
            withheld=list(prepared.secrets),
            working_folder=whereabouts(Path.cwd(), root),
            more_data=[],
            **more,
        )

    @classmethod
    def of(cls, record: ReproducibilityRecord) -> Self:
        if "given" in record.config:
            return cls.from_dict(record.config)
        # Earlier releases kept the source of the given values, and no more.
        old = cls.from_dict({"given": record.config.get("parameters"), **record.config})
        template = Template(record.name, [])
        with suppress(ReproduceError, InputError):
            template = old.template(record)
        return replace(old, parameters=_parameters(template, old.given, old.withheld))

    def template(self, record: ReproducibilityRecord) -> Template:
        if record.folder is None or not (record.folder / SOURCE_FILE).is_file():
            raise ReproduceError(f"The notebook's {SOURCE_FILE} is not beside its record.")
        cells = read_cells(record.folder / SOURCE_FILE)
        if code_hash(cells) != self.code_sha256:
            raise ReproduceError(
                f"The code in {record.folder / SOURCE_FILE} was changed since the run."
            )
        return Template(record.name, cells)

    def prepared(self, record: ReproducibilityRecord) -> Prepared:
        secrets = {}
        for name in self.withheld:
            if (value := os.environ.get(variable := SECRET_PREFIX + name.upper())) is None:
                raise ReproduceError(
                    f"The parameter {name!r} holds a credential, so it was not stored. "
                    f"Give it in the environment variable {variable}."
                )
            secrets[name] = value if value.startswith(("{", "[")) else repr(value)
        return Prepared(self.template(record), with_home(self.given), secrets)

    def folder(self, record: ReproducibilityRecord) -> Path | None:
        """Where the notebook ran, so that it finds the modules and files that lay beside it."""
        typed_fields(self.working_folder, {"source": str}, {}, "config.working_folder.")
        candidates = map(overlaid, places(self.working_folder, record.root))
        return next(filter(Path.is_dir, candidates), None)

    def fingerprints(self, record: ReproducibilityRecord) -> list[DataFingerprint]:
        return [record.data, *map(fingerprint_from, self.more_data)] if record.data.columns else []

    def tables(self, record: ReproducibilityRecord, first: RunData) -> list[pd.DataFrame]:
        others = self.fingerprints(record)[1:]
        found = [first.table, *(checked_data(replace(record, data=each)).table for each in others)]
        return found if record.data.columns else []


def table_notes(recorded: Sequence[DataFingerprint], built: Sequence[dict[str, Any]]) -> list[str]:
    return [
        f"the notebook built another table this time ({'; '.join(differences)}), "
        "and fl.use_data gave it the recorded one"
        for before, facts in zip(recorded, built, strict=False)
        if facts and (differences := before.differences(DataFingerprint(**facts)))
    ]


def file_notes(record: ReproducibilityRecord, outputs: Iterable[Output]) -> list[str]:
    """Files that keep a reproduction from showing what it seems to show."""
    read = {os.path.realpath(path) for each in outputs for path in each.inputs.get("files", ())}
    kept = [
        label_of(where)
        for where in record.details.get("written", ())
        if not read.isdisjoint(map(os.path.realpath, places(where, record.root)))
    ]
    cached = (
        f"it read {', '.join(kept[:3])}, which the run itself wrote, so what that holds was not "
        "computed again; move it away for a real test"
    )
    return [cached] * bool(kept) + _edited(record)


def _edited(record: ReproducibilityRecord) -> list[str]:
    """The stored cells are what runs again, so an edit of the notebook's own file is named."""
    where = record.details.get("notebook")
    for path in places(where, record.root) if isinstance(where, dict) else ():
        with suppress(InputError):
            if code_hash(read_cells(path)) == record.config["code_sha256"]:
                break
            return [f"{path.name} has been edited since the run; its stored cells ran"]
    return []


def code_hash(cells: list[dict[str, Any]]) -> str:
    """Of the code alone, so that opening the notebook and saving it does no harm."""
    code = [cell for cell in cells if cell["cell_type"] == "code" and cell["source"]]
    return digest([(cell["source"], cell["metadata"]) for cell in code])


def without_home(value: Any) -> Any:
    return _replaced(value, f"{Path.home()}/", _HOME)


def with_home(value: Any) -> Any:
    return _replaced(value, _HOME, f"{Path.home()}/")


def readable_values(sources: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = dict(sources)
    for name, source in sources.items():
        with suppress(SyntaxError, ValueError, AttributeError, RecursionError):
            values[name] = readable(ast.parse(source, mode="eval").body)
    return values


def _parameters(template: Template, given: dict[str, str], withheld: list[str]) -> dict[str, Any]:
    defaults = without_home({name: readable(node) for _, name, node in template.assignments()})
    return defaults | readable_values(given) | dict.fromkeys(withheld, WITHHELD)


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value
