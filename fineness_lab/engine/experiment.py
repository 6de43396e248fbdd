"""The one protocol behind every kind of run."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from fineness_lab.engine.config import Config
from fineness_lab.engine.data import RunData
from fineness_lab.engine.files import digest
from fineness_lab.engine.imports import Imports
from fineness_lab.engine.lookup import MANIFEST
from fineness_lab.engine.record import ReproduceError, ReproducibilityRecord
from fineness_lab.engine.sources import changed_sources
from fineness_lab.errors import LabError, suggestion

C = TypeVar("C", bound=Config)
R = TypeVar("R")

# A built-in kind is one line here. Any other is known once its class has been defined.
BUILT_IN_KINDS = {
    "backtest": "fineness_lab.experiments.backtest.experiment",
    "certification": "fineness_lab.experiments.certification.experiment",
    "comparison": "fineness_lab.experiments.comparison.experiment",
    "grid": "fineness_lab.experiments.notebook.grid_experiment",
    "notebook": "fineness_lab.experiments.notebook.experiment",
    "ranking": "fineness_lab.experiments.ranking.experiment",
}
_defined: dict[str, "type[Experiment[Any, Any]]"] = {}


@dataclass(frozen=True)
class Task:
    """One piece of work for a worker.

    `depends_on` is JSON-like, and stands for all that the output depends on; by default that is the
    config, the data and the seeds. A new output replaces the cached one of the same `slot`. Tasks
    that run the same code of the user's name it in `code`, since no key can stand for that.
    """

    id: Hashable
    depends_on: Any = None
    slot: str | None = None
    code: str | None = None


@dataclass(frozen=True, eq=False)
class Output:
    """What a task gave. `facts` is JSON-like, and the cache keeps it with the `arrays`.

    `artifacts` are large files to keep outside the history; once written, `facts["artifacts"]` has
    their paths. `value` is any object, for tasks that are not cached. `inputs` names the files and
    environment variables that the user's code read. The engine fills in those and the `imports`,
    unless the task ran that code in a process of its own.
    """

    facts: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    artifacts: dict[str, bytes] = field(default_factory=dict)
    value: Any = None
    inputs: dict[str, list[str]] = field(default_factory=dict)
    reused: bool = False
    imports: Imports = field(default_factory=Imports)

    @property
    def failure(self) -> str | None:
        refusal = self.facts.get("refused")
        return f"refused: {refusal}" if refusal else self.facts.get("error")


@dataclass(frozen=True, eq=False)
class Assembly(Generic[R]):
    """A result, and what its record keeps of it.

    `metrics` must come back in a reproduction, and `details` need not. The record holds the hash of
    each of the `files`, but not of `notebooks`, which change when someone opens and saves them.
    `notes` are for the reader of a reproduction.
    """

    result: R
    metrics: Mapping[str, Any]
    details: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    notebooks: Mapping[str, bytes] = field(default_factory=dict)
    notes: Sequence[str] = ()


class Trust(NamedTuple):
    """A run's level and the reason. It is `outdated` if its code has changed since."""

    level: str
    reason: str
    outdated: bool = False
    has_checks: bool = True


class Experiment(ABC, Generic[C, R]):
    """Says how to list its tasks, run one, assemble a result, and check it.

    The engine does the rest: workers, progress, the cache, resuming, the record and reproduction.
    """

    kind: ClassVar[str]
    config_type: ClassVar[type[Config]]
    label: ClassVar[str | None] = "Tasks"
    cached: ClassVar[bool] = True
    module_state: ClassVar[bool] = True

    def __init__(
        self, config: C, data: RunData, seeds: Mapping[str, int | None], name: str = ""
    ) -> None:
        self.config, self.data, self.seeds, self.name = config, data, dict(seeds), name or data.name

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            _defined[cls.kind] = cls

    @abstractmethod
    def tasks(self) -> Sequence[Task]:
        """In the order in which they should start."""

    def next_tasks(self, outputs: Mapping[Any, Output]) -> Sequence[Task]:
        """Another round of tasks, chosen once all so far have ended. None ends the run."""
        return ()

    @abstractmethod
    def worker(self) -> Callable[[Any], Output]:
        """The function from a task's id to its output. It travels once to each worker."""

    @abstractmethod
    def assemble(self, outputs: Mapping[Any, Output]) -> Assembly[R]:
        """Make the result from each task's output, failed ones too."""

    def narrower_codes(self, stored: Mapping[Any, Output]) -> Mapping[Any, str]:
        """A `code` in place of the task's, where not every other task can vouch for its output."""
        return {}

    def same(self, old: Output, new: Output) -> bool:
        """Whether a task gave its stored output again.

        Facts may hold timings, so they count only where there are no arrays.
        """
        if old.arrays.keys() != new.arrays.keys():
            return False
        if not old.arrays:
            return digest(old.facts) == digest(new.facts)
        return all(np.array_equal(array, new.arrays[name]) for name, array in old.arrays.items())

    def disturbed(self, outputs: Mapping[Any, Output]) -> Collection[Any]:
        """Tasks whose files changed under them. They run once more, one at a time."""
        return ()

    @property
    def isolation(self) -> Literal["warm", "fresh", "threads", "caller"]:
        """Where tasks run: as `run_tasks` says, or in the caller's own thread."""
        return "warm"

    @property
    def preload(self) -> Sequence[str]:
        """Modules for a worker to import before a task's time starts to count."""
        return ()

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """The seconds and the megabytes that one task may take."""
        return None, None

    @classmethod
    def restore(cls, record: ReproducibilityRecord, data: RunData) -> "Experiment[Any, R]":
        """The experiment that made a record. This may run the record's code."""
        config: Any = cls.config_type.from_dict(record.config)
        return cls(config, data, record.seeds, record.name)

    @classmethod
    def load(cls, record: ReproducibilityRecord) -> Any:
        """A stored run's result, or else its record. This runs none of its code."""
        return record

    @classmethod
    def stored_metrics(cls, record: ReproducibilityRecord) -> Mapping[str, Any]:
        """The metrics as Estimates that can pair, where the run kept enough for that."""
        return {}

    @classmethod
    def settings(cls, record: ReproducibilityRecord) -> list[dict[str, Any]]:
        """What a search of the history looks through: the config, or each setting of many."""
        return [record.config]

    @classmethod
    def stored_config(cls, record: ReproducibilityRecord) -> dict[str, Any]:
        """The config as people read it, in the same form for a record of any release."""
        return record.config

    @classmethod
    def stored_code(cls, record: ReproducibilityRecord) -> dict[str, bytes]:
        """Code that the run keeps besides the user's modules, by the name of its file."""
        return {}

    @classmethod
    def check(cls, record: ReproducibilityRecord) -> Trust:
        """Gather evidence on a stored run now. This may run its code."""
        reason = f"A run of the kind {record.kind!r} carries no trust level of its own."
        if changed := changed_sources(record):
            reason += (
                f" It is a result of older code: {', '.join(changed[:3])} changed after the run."
            )
        return Trust("L0", reason, bool(changed), has_checks=False)


def known_kinds() -> list[str]:
    return sorted({*BUILT_IN_KINDS, *_defined})


def experiment_type(kind: str) -> type[Experiment[Any, Any]]:
    if kind in BUILT_IN_KINDS:
        import_module(BUILT_IN_KINDS[kind])
    if kind not in _defined:
        raise ReproduceError(f"Unknown kind of run {kind!r}. {suggestion(kind, known_kinds())}")
    return _defined[kind]


def reader_of(record: ReproducibilityRecord) -> type[Experiment[Any, Any]]:
    """The class that reads this record. One of an unknown kind is read as it stands."""
    return experiment_type(record.kind) if record.kind in known_kinds() else Experiment


def trust_in(record: ReproducibilityRecord, ref: str | Path | None = None) -> Trust:
    """A stored run's level, from evidence gathered now. One that cannot be opened is L0.

    If the `ref` that led to it is a folder that shows several runs, the lowest of them counts.
    """
    kind = experiment_type(record.kind)
    folder = Path(os.path.expanduser(ref or ""))
    subject: Any = folder if ref and os.path.isfile(folder / MANIFEST) else record
    try:
        return kind.check(subject)
    except LabError as error:
        return Trust("L0", str(error))
