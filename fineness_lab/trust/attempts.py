"""How many things were tried on the same data, and what that does to the best one's interval."""

import json
from dataclasses import dataclass

from fineness_lab.displayable import Displayable
from fineness_lab.engine.history import read_history
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.estimates import Decision, Estimate, judge
from fineness_lab.estimates.digits import interval_text

# These change no number, so changing them is no new attempt.
_NO_EFFECT = {"timeout", "memory_limit_mb", "vouch", "plugin", "min_profit", "predictions"}


@dataclass(frozen=True, repr=False)
class Attempts(Displayable):
    """`count` configurations were run on this data. They held `candidates` models between them.

    The corrected interval holds for whichever of those was picked (Bonferroni).
    """

    _view = "trust.attempts"

    count: int
    candidates: int
    estimate: Estimate
    at_least: float | None = None

    def ci(self, estimate: Estimate | None = None, level: float = 0.95) -> tuple[float, float]:
        """The corrected interval of the headline number, or of another from the same run."""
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
            return "This is the only configuration that was run on this data."
        tried = f"{self.count} configurations were" if self.count > 1 else "1 configuration was"
        models = f", with {self.candidates} models in all" if self.candidates > self.count else ""
        if self.estimate.df <= 0:
            return f"{tried} run on this data{models}."
        gate = "" if self.gate is None else f", and the gate is {self.gate.outcome}"
        return (
            f"{tried} run on this data{models}. Allowing for that, the {self.estimate.estimand} "
            f"lies in {interval_text(*self.ci(), self.estimate.se)}{gate}."
        )

    @property
    def notes(self) -> list[str]:
        """What a result says of this unasked: nothing, until there is a second configuration."""
        return [self.sentence] if self.count > 1 else []

    def __repr__(self) -> str:
        return f"<Attempts: {self.sentence}>"


def attempts_of(
    record: ReproducibilityRecord | None, estimate: Estimate, at_least: float | None = None
) -> Attempts:
    """Count from the history as it is now. Reproductions and controls leave no run in it."""
    if record is None:
        return Attempts(1, 1, estimate, at_least)
    history = read_history(record.root)[0] if record.root else []
    runs: set[frozenset[tuple[str, str]]] = set()
    for other in (record, *history):
        if (other.kind, _data_key(other)) == (record.kind, _data_key(record)):
            config = {key: value for key, value in other.config.items() if key not in _NO_EFFECT}
            models = config.pop("models", None) or other.details.get("candidates") or {"": None}
            setting = json.dumps([config, other.seeds, other.details.get("code")], sort_keys=True)
            runs.add(frozenset((setting, json.dumps(m, sort_keys=True)) for m in models.values()))
    candidates = frozenset().union(*runs)
    return Attempts(len(runs), max(len(runs), len(candidates)), estimate, at_least)


def _data_key(record: ReproducibilityRecord) -> str:
    """Supplied predictions are part of their run's table, but not of what was predicted."""
    return str(record.details.get("rows_key") or record.data.content_sha256)
