"""What became of each generated mutant."""

import math
from dataclasses import dataclass

from fineness_lab.certification.trial import CRASHED, KILLED, NEVER_REACHED, SURVIVED, TIMED_OUT
from fineness_lab.displayable import Displayable

_HEADINGS = {
    SURVIVED: "survivors (the check is blind to these changes)",
    TIMED_OUT: "timed out",
    NEVER_REACHED: "never reached (the check does not run these lines)",
}


@dataclass(frozen=True)
class Mutant:
    """`source` is the line as it is written. `detail` is what the check said, if it ran."""

    line: int
    column: int
    change: str
    source: str
    status: str
    detail: str = ""

    @property
    def location(self) -> str:
        return f"line {self.line} col {self.column}"


@dataclass(frozen=True, repr=False)
class MutantReport(Displayable):
    """A signal of coverage, not evidence: some survivors change nothing, and a person judges."""

    target: str
    check: str
    mutants: tuple[Mutant, ...]
    left_out: int = 0

    def with_status(self, status: str) -> tuple[Mutant, ...]:
        return tuple(mutant for mutant in self.mutants if mutant.status == status)

    @property
    def survivors(self) -> tuple[Mutant, ...]:
        return self.with_status(SURVIVED)

    @property
    def killed(self) -> int:
        return len(self.with_status(KILLED))

    @property
    def survived(self) -> int:
        return len(self.survivors)

    @property
    def crashed(self) -> int:
        return len(self.with_status(CRASHED))

    @property
    def timed_out(self) -> int:
        return len(self.with_status(TIMED_OUT))

    @property
    def never_reached(self) -> int:
        return len(self.with_status(NEVER_REACHED))

    @property
    def total(self) -> int:
        return len(self.mutants)

    @property
    def counts(self) -> dict[str, int]:
        statuses = (KILLED, SURVIVED, CRASHED, TIMED_OUT, NEVER_REACHED)
        return {status: len(self.with_status(status)) for status in statuses}

    def score(self) -> float:
        """The share killed, among those that neither crashed nor timed out. NaN if none."""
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
            listed = self.with_status(status)
            lines += [f"  {heading}:"] * bool(listed)
            if status == NEVER_REACHED:
                lines += dict.fromkeys(f"    - line {m.line}: {m.source}" for m in listed)
            else:
                lines += [f"    - {f'{m.location}: {m.change}':<34} | {m.source}" for m in listed]
        return "\n".join(lines)
