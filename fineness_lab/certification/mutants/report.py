"""What became of each generated mutant."""

import math
from dataclasses import dataclass

from fineness_lab.certification.trial import CRASHED, KILLED, NEVER_REACHED, SURVIVED, TIMED_OUT
from fineness_lab.displayable import Displayable

_STATUSES = (KILLED, SURVIVED, CRASHED, TIMED_OUT, NEVER_REACHED)
_HEADINGS = {
    SURVIVED: "survivors (the check is blind to these changes)",
    TIMED_OUT: "timed out",
    NEVER_REACHED: "never reached (the check does not run these lines)",
}


@dataclass(frozen=True)
class Mutant:
    """One small change to the source.

    Attributes
    ----------
    line, column : int
        Where the operator or the number is.
    change : str
        Such as "Add -> Sub".
    source : str
        The line as it is written.
    status : str
        KILLED, SURVIVED, CRASHED, TIMED OUT or NEVER REACHED.
    detail : str
        What the check said, if it ran.
    """

    line: int
    column: int
    change: str
    source: str
    status: str
    detail: str = ""


def _count(status: str) -> property:
    return property(lambda report: report.counts[status], doc=f"How many mutants are {status}.")


@dataclass(frozen=True, repr=False)
class MutantReport(Displayable):
    """A signal of coverage, not evidence: some survivors change nothing, and a person judges.

    Attributes
    ----------
    target, check : str
        The names of the code that was mutated, and of the check.
    mutants : tuple of Mutant
        In the order of the source.
    left_out : int
        How many more the limit left out.
    killed, survived, crashed, timed_out, never_reached : int
        How many mutants had each outcome.
    """

    target: str
    check: str
    mutants: tuple[Mutant, ...]
    left_out: int = 0

    killed, survived, crashed, timed_out, never_reached = map(_count, _STATUSES)

    @property
    def by_status(self) -> dict[str, tuple[Mutant, ...]]:
        """The mutants of each outcome."""
        return {s: tuple(m for m in self.mutants if m.status == s) for s in _STATUSES}

    @property
    def survivors(self) -> tuple[Mutant, ...]:
        """The changes that the check ran and did not notice."""
        return self.by_status[SURVIVED]

    @property
    def total(self) -> int:
        """How many mutants there are."""
        return len(self.mutants)

    @property
    def counts(self) -> dict[str, int]:
        """How many mutants had each outcome."""
        return {status: len(mutants) for status, mutants in self.by_status.items()}

    def score(self) -> float:
        """Give the share of mutants that were killed.

        Returns
        -------
        float
            Crashes and time-outs are left out. NaN if nothing remains.
        """
        judged = self.killed + self.survived + self.never_reached
        return self.killed / judged if judged else math.nan

    def __repr__(self) -> str:
        counts = (f"{word.lower().replace(' ', '_')}={n}" for word, n in self.counts.items())
        score = "n/a" if math.isnan(self.score()) else f"{self.score():.2f}"
        lines = [
            f"AUTO-MUTANTS  target={self.target}  check={self.check}",
            f"  {'  '.join(counts)}  score={score}",
        ]
        if self.left_out:
            lines.append(f"  {self.left_out} more were left out by the limit")
        for status, heading in _HEADINGS.items():
            listed = self.by_status[status]
            lines += [f"  {heading}:"] * bool(listed)
            if status == NEVER_REACHED:
                lines += dict.fromkeys(f"    - line {m.line}: {m.source}" for m in listed)
            else:
                lines += [
                    f"    - {f'line {m.line} col {m.column}: {m.change}':<34} | {m.source}"
                    for m in listed
                ]
        return "\n".join(lines)
