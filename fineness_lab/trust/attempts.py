"""How much was tried on one question, and what that does to the best try's interval."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from fineness_lab.displayable import Displayable
from fineness_lab.engine.experiment import experiment_type
from fineness_lab.engine.files import digest
from fineness_lab.engine.history import read_history
from fineness_lab.engine.record import MalformedRecord, ReproducibilityRecord
from fineness_lab.errors import InputError
from fineness_lab.estimates import Decision, Estimate, judge
from fineness_lab.estimates.digits import interval_text

# These change no number, or only a model's own, so they do not tell candidates apart.
_NO_EFFECT = {
    "timeout",
    "memory_limit_mb",
    "vouch",
    "race",
    "plugin",
    "min_profit",
    "models",
    "predictions",
}


@dataclass(frozen=True, repr=False)
class Attempts(Displayable):
    """What was tried on one question. The corrected interval holds for whichever try was picked.

    Attributes
    ----------
    count : int
        The different runs.
    candidates : int
        The different models in those runs, which the correction (Bonferroni's) allows for.
    estimate : Estimate
        The headline number of this run.
    at_least : float or None
        The limit of its gate, if it has one.
    skipped : tuple of str
        Records that could not be read, and so were not counted.
    """

    count: int
    candidates: int
    estimate: Estimate
    at_least: float | None = None
    skipped: tuple[str, ...] = ()

    def ci(self, estimate: Estimate | None = None, level: float = 0.95) -> tuple[float, float]:
        """Give an interval that allows for every candidate.

        Parameters
        ----------
        estimate : Estimate, optional
            Another number of the same run; by default the headline one.
        level : float
            The confidence level.

        Returns
        -------
        tuple of float
        """
        chosen = self.estimate if estimate is None else estimate
        return chosen.ci(level, simultaneous=self.candidates)

    @property
    def gate(self) -> Decision | None:
        """The run's gate on the corrected interval, where it has one."""
        if self.at_least is None:
            return None
        return judge(self.estimate, at_least=self.at_least, simultaneous=self.candidates)

    @property
    def sentence(self) -> str:
        if self.candidates == 1:
            return "This is the only configuration that was run on this question."
        tried = f"{self.count} configurations were" if self.count > 1 else "1 configuration was"
        models = f", with {self.candidates} models in all" if self.candidates > self.count else ""
        if self.estimate.df <= 0:
            return f"{tried} run on this question{models}."
        interval = interval_text(*self.ci(), self.estimate.se)
        gate = "" if self.gate is None else f", and the gate is {self.gate.outcome}"
        return (
            f"{tried} run on this question{models}. Allowing for that, "
            f"the {self.estimate.estimand} lies in {interval}{gate}."
        )

    @property
    def notes(self) -> list[str]:
        """What a result says of this unasked: nothing, until there is a second configuration."""
        skipped = [f"A damaged record was skipped. {line}" for line in self.skipped[:3]]
        return [self.sentence] * (self.count > 1) + skipped

    def __repr__(self) -> str:
        return f"<Attempts: {self.sentence}>"


def attempts_of(
    record: ReproducibilityRecord | None, estimate: Estimate, at_least: float | None = None
) -> Attempts:
    """Count from the history as it is now. Reproductions and controls leave no run in it."""
    if record is None:
        return Attempts(1, 1, estimate, at_least)
    history, damaged = read_history(record.root) if record.root else ([], [])
    ours, runs = _attempt(record), set()
    for other in (record, *(other for other in history if other.kind == record.kind)):
        try:
            if ours.question.is_shared_by((theirs := _attempt(other)).question):
                runs.add(theirs.candidates)
        except InputError as error:
            damaged.append(f"{other.folder}: {error}")
    candidates = frozenset().union(*runs)
    skipped = tuple(line.replace(f"{record.root}{os.sep}", "") for line in damaged)
    return Attempts(len(runs), max(len(runs), len(candidates)), estimate, at_least, skipped)


class _Question(NamedTuple):
    """What a run tried to predict. A backtest has the `span` of its dates in place of a target."""

    study: str | None
    table: str
    target: str | None
    task: str | None
    outcomes: str | None
    columns: frozenset[str]
    rows: int
    span: list[float]

    def is_shared_by(self, other: "_Question") -> bool:
        if self.study != other.study:
            return False
        if self.span and other.span:
            return max(self.span[0], other.span[0]) <= min(self.span[1], other.span[1])
        if self.target is None:
            return self.table == other.table
        fewer = min(len(self.columns), len(other.columns))
        most_columns = 2 * len(self.columns & other.columns) >= fewer > 0
        # Other features lose other rows to their gaps.
        most_rows = 1 < max(self.rows, other.rows) / min(self.rows, other.rows) < 1.2
        same_name = self.target == other.target and self.task == other.task
        alike = same_name and (most_columns or most_rows)
        return self.outcomes == other.outcomes or alike


class _Attempt(NamedTuple):
    question: _Question
    candidates: frozenset[str]


def _attempt(record: ReproducibilityRecord) -> _Attempt:
    """Models on the same data and settings are one candidate if they gave the same numbers."""
    if "_attempt" in vars(record):
        return vars(record)["_attempt"]
    config, data = record.config, record.data
    experiment_type(record.kind).config_type.from_dict(config)
    span = record.details.get("span", [])
    if span and not (isinstance(span, list) and [type(day) for day in span] == [float, float]):
        raise MalformedRecord("The record's 'details.span' must hold two numbers.")
    target = config.get("target")
    outcomes = dict(zip(data.columns, data.column_sha256, strict=False)).get(str(target))
    # The lab's own columns, such as supplied predictions, have their names in brackets.
    columns = frozenset(name for name in data.columns if name != target and name[:1] != "(")
    question = _Question(
        config.get("study"),
        data.content_sha256,
        target,
        config.get("task"),
        outcomes,
        columns,
        data.n_rows or 1,
        span,
    )
    # Supplied predictions are part of their run's table, but not of what was predicted.
    table = record.details.get("rows_key") if "predictions" in config else data.content_sha256
    settings = {key: value for key, value in config.items() if key not in _NO_EFFECT}
    models = [*config.get("models", ()), *config.get("predictions", ())]
    by_model = (
        {
            name.removeprefix(f"{model}."): v
            for name, v in record.metrics.items()
            if name.startswith(f"{model}.")
        }
        for model in models
    )
    numbers = filter(None, by_model) if models else [record.metrics]
    candidates = frozenset(digest([table, settings, record.seeds, found]) for found in numbers)
    return vars(record).setdefault("_attempt", _Attempt(question, candidates))
