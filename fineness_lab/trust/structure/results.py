"""What the probe reports, in a form that a run can store as JSON."""

from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

Kind = Literal["column", "dates", "blocks", "neighbours"]
KINDS = get_args(Kind)


@dataclass(frozen=True)
class Finding:
    """A structure whose holding out costs the probe's model much of its skill.

    `column` is None for blocks and neighbours. `also` names other columns that mark the same
    structure. `measure` is "R2" or "Brier skill": both are 1 for a perfect model and 0 for a
    constant one. `random` is the score under the user's split and `held_out` the score on the
    same rows with the structure held out.
    """

    kind: Kind
    column: str | None
    also: tuple[str, ...]
    measure: str
    random: float
    random_se: float
    held_out: float
    held_out_se: float

    @property
    def gap(self) -> float:
        return self.random - self.held_out


@dataclass(frozen=True)
class Probe:
    """The findings, worst first, from `rows` rows. Only a "probed" table can have any."""

    status: Literal["probed", "too few rows", "no skill"]
    rows: int
    findings: tuple[Finding, ...] = ()

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        findings = (Finding(**{**f, "also": tuple(f["also"])}) for f in stored["findings"])
        return cls(stored["status"], stored["rows"], tuple(findings))
