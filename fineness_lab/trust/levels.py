"""A run's level, derived from its evidence. Whatever shows a level gets it here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fineness_lab.certification.components import LEVELS
from fineness_lab.displayable import Displayable
from fineness_lab.engine import lookup
from fineness_lab.engine.data import changed_data
from fineness_lab.engine.environment import environment_drift
from fineness_lab.engine.experiment import Trust
from fineness_lab.engine.history import read_history
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.reproduction import DEFAULT_ATOL, DEFAULT_RTOL
from fineness_lab.engine.sources import changed_sources
from fineness_lab.engine.store import add_evidence, read_evidence

MEANING = {
    "L0": "Do not rely on this result.",
    "L1": "The arithmetic holds, but something is open.",
    "L2": "Every step passed checks that were seen to catch a planted fault.",
    "L3": "Every step passed checks that were seen to catch a planted fault, and it reproduces.",
}
RUN_AGAIN = "Run it again."
_OLDER_CODE = "Run it again, or restore what changed."


@dataclass(frozen=True, repr=False)
class Level(Displayable):
    """How far a run can be trusted. It is true from L2.

    Attributes
    ----------
    level : str
        L0 to L3.
    reason : str
        What holds it below L2.
    remedy : str
        The one thing that would raise it.
    step : str
        Where in the run that is: data, splits, predictions or metrics.
    outdated : bool
        Whether code that the run depends on has changed since.
    """

    level: str
    reason: str = ""
    remedy: str = ""
    step: str = "data"
    outdated: bool = False

    @property
    def headline(self) -> str:
        return f"{MEANING[self.level]} {self.reason if self.level < 'L2' else ''}".strip()

    @property
    def brief(self) -> str:
        remedy = f" To raise it: {self.remedy}" if self.remedy else ""
        return f"Trust {self.level}. {self.headline}{remedy}"

    @property
    def found(self) -> Trust:
        return Trust(self.level, f"{self.headline} {self.remedy}".strip(), self.outdated)

    def __bool__(self) -> bool:
        return self.level >= "L2"

    def __repr__(self) -> str:
        return self.brief


def store_checked(record: ReproducibilityRecord, checked: Level) -> None:
    """Keep what the run's own checks gave, which is at most L2."""
    facts = {"checked": checked.level, "reason": checked.reason, "remedy": checked.remedy}
    add_evidence(record, "trust", facts | {"step": checked.step})


def level_of(
    record: ReproducibilityRecord | None,
    checked: Level | None = None,
    history: Sequence[ReproducibilityRecord] | None = None,
    failed: Sequence[ReproducibilityRecord] | None = None,
) -> Level | None:
    """`checked` is what its checks gave, by default when they last ran. This runs no code.

    Whoever asks about many runs passes their `history`, and those in it that `failed`.
    """
    if record is None or record.folder is None:
        return (
            replace(checked, remedy="Record the run with out=, and reproduce it.")
            if checked
            else checked
        )
    if history is None:
        history = read_history(record.root)[0] if record.root else []
    if checked is None:
        checked = _last_checked(record)
    if checked is None:
        checked = _failed_on_equal_predictions(record, history if failed is None else failed)
    if checked is not None and checked.level == "L0":
        return checked
    reproductions = [
        facts for facts in read_evidence(record, "reproduction") if facts.get("data_match")
    ]
    if changes := changed_data(record):
        remedy = "Restore the data, or run again on the data as it is now."
        return Level("L0", f"The data has changed since the run: {'; '.join(changes)}.", remedy)
    strict = (DEFAULT_RTOL, DEFAULT_ATOL)
    last = next(
        (f for f in reversed(reproductions) if (f.get("rtol"), f.get("atol")) == strict), None
    )
    if last is not None and last.get("status") != "reproduced":
        remedy = "Restore the code and versions of the run, or run again."
        return Level(
            "L0", "Its metrics did not come back when it was reproduced.", remedy, "predictions"
        )
    if checked is not None and (outdated := why_outdated(record, history)):
        return Level("L1", outdated, _OLDER_CODE, "predictions", outdated=True)
    if checked is None or checked.level < "L2":
        return checked
    command = f"`{lookup.command('reproduce', record)}`"
    if last is None:
        return Level("L2", remedy=f"Reproduce it: {command}.")
    if not isinstance(versions := last.get("environment"), dict) or environment_drift(versions):
        return Level(
            "L2", remedy=f"Versions have changed since it was reproduced. Do that again: {command}."
        )
    return Level("L3")


def against(record: ReproducibilityRecord | None) -> tuple[str, ...]:
    """What the evidence holds against any verdict on this run, certified or not."""
    if outdated := why_outdated(record):
        return (f"{outdated} {_OLDER_CODE}",)
    level = level_of(record)
    return (f"The run is L0. {level.reason}",) if level is not None and level.level == "L0" else ()


def found_open(
    record: ReproducibilityRecord | None, level: Level | None, cap: Level
) -> Level | None:
    """Lower a stored level to `cap`. Checks of an earlier release did not ask every question."""
    if record is not None and level:
        store_checked(record, cap)
    return cap if level else level


def why_outdated(
    record: ReproducibilityRecord | None, history: Sequence[ReproducibilityRecord] | None = None
) -> str | None:
    if record is None or not (names := changed_sources(record, history)):
        return None
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    what = "code" if any(name.endswith(".py") for name in names) else "inputs"
    return f"This is a result of older {what}: {', '.join(names[:3])}{more} changed after the run."


def failed_checks(record: ReproducibilityRecord) -> bool:
    return (found := _last_checked(record)) is not None and found.level == "L0"


def _failed_on_equal_predictions(
    record: ReproducibilityRecord, history: Sequence[ReproducibilityRecord]
) -> Level | None:
    """A repeat or a repricing does not shake off a failed check, unless that is its remedy."""
    ours = record.details.get("predicted", ())
    for other in reversed(history):
        if (theirs := other.details.get("predicted")) and all(key in ours for key in theirs):
            found = _last_checked(other)
            if found is not None and found.level == "L0" and found.remedy != RUN_AGAIN:
                return None if found.step == "data" else found
    return None


def _last_checked(record: ReproducibilityRecord) -> Level | None:
    facts: dict[str, Any] = next(reversed(read_evidence(record, "trust")), {})
    # Schema 1 kept the final level, and its reason with the meaning in front.
    if (level := facts.get("checked", facts.get("level"))) not in LEVELS:
        return None
    reason = str(facts.get("reason", "")).removeprefix(MEANING[level]).strip()
    return Level(
        min(level, "L2"), reason, str(facts.get("remedy", "")), str(facts.get("step", "data"))
    )
