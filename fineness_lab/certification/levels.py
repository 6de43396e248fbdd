"""A verified ledger: each component's effective level, and what holds it there."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from fineness_lab.certification.components import LEVELS, Component, LedgerError
from fineness_lab.certification.evidence import NO_SUPPORT, Support
from fineness_lab.certification.results import CheckResults
from fineness_lab.displayable import Displayable
from fineness_lab.errors import suggestion

_LINES_SHOWN = 60
_PATH_SHOWN = 8


@dataclass(frozen=True)
class Standing:
    """Where one component stands.

    `bound_by` is "evidence", "input" or "declared". `through` is the input that binds it, and
    `origin` the component at the far end of that path. `remedy` is the one thing that would raise
    it next, and is empty at L3.
    """

    component: str
    declared: str | None
    effective: str
    bound_by: str
    reason: str
    remedy: str
    origin: str
    through: str | None = None

    @property
    def violated(self) -> bool:
        return self.declared is not None and self.effective < self.declared


def standing_of(
    component: Component, own: Support | None, settled: Mapping[str, Standing]
) -> Standing:
    """The least of the declared level, the evidence and the inputs, which are all `settled`."""
    name, declared = component.name, component.level
    weakest = min((settled[i] for i in component.inputs), key=lambda s: s.effective, default=None)
    if weakest is None or (own and own.level <= weakest.effective):
        level, reason, remedy = own or NO_SUPPORT
        standing = Standing(name, declared, level, "evidence", reason, remedy, name)
    else:
        origin, level, through = settled[weakest.origin], weakest.effective, weakest.component
        source = "" if origin is weakest else f", as {origin.component!r} is"
        reason = f"Its input {through!r} is {level}{source}. {origin.reason}"
        remedy = origin.remedy and f"In {origin.component!r}: {origin.remedy}"
        standing = Standing(name, declared, level, "input", reason, remedy, weakest.origin, through)
    if declared is None or declared >= level:
        return standing
    reason = f"It is declared {declared}, although it could claim {level}."
    return Standing(name, declared, declared, "declared", reason, f"Declare it {level}.", name)


@dataclass(frozen=True, repr=False)
class VerifiedLedger(Displayable):
    """Green if no component claims more than it has. `ledger[name]` is a component's Standing.

    `level`, `reason`, `remedy` and `weakest_path` speak of the weakest component.
    """

    components: Mapping[str, Component]
    standings: Mapping[str, Standing]
    checks: CheckResults

    def __getitem__(self, name: str) -> Standing:
        if name not in self.standings:
            raise LedgerError(f"There is no component {name!r}. {suggestion(name, self.standings)}")
        return self.standings[name]

    def effective_level(self, name: str) -> str:
        return self[name].effective

    @property
    def violations(self) -> list[Standing]:
        return [standing for standing in self.standings.values() if standing.violated]

    @property
    def worst_first(self) -> list[Standing]:
        return sorted(
            self.standings.values(),
            key=lambda s: (not s.violated, s.bound_by == "input", s.effective),
        )

    @property
    def green(self) -> bool:
        return not self.violations

    @cached_property
    def weakest(self) -> Standing:
        """Of those at the lowest level, one that claims too much, furthest from its cause."""
        distance: dict[str | None, int] = {None: 0}
        for standing in self.standings.values():
            distance[standing.component] = distance[standing.through] + 1
        return min(
            self.standings.values(),
            key=lambda s: (s.effective, not s.violated, -distance[s.component]),
        )

    @property
    def level(self) -> str:
        return self.weakest.effective

    @property
    def reason(self) -> str:
        return self[self.weakest.origin].reason

    @property
    def remedy(self) -> str:
        return self[self.weakest.origin].remedy

    @property
    def weakest_path(self) -> tuple[str, ...]:
        return self.path(self.weakest.component)

    def path(self, name: str) -> tuple[str, ...]:
        """From the component that sets the level of `name`, down to `name`."""
        names = [name]
        while through := self[names[-1]].through:
            names.append(through)
        return tuple(reversed(names))

    @property
    def headline(self) -> str:
        count, over = len(self.standings), len(self.violations)
        if over:
            verb = "claims more than it has" if over == 1 else "claim more than they have"
            return f"{over:,} of {count:,} components {verb}."
        return f"No component claims more than it has; the lowest of {count:,} is {self.level}."

    def __bool__(self) -> bool:
        return self.green

    def __repr__(self) -> str:
        shown = list(self.standings.values())
        if len(shown) > _LINES_SHOWN:
            shown = self.worst_first
        width = min(max(len(standing.component) for standing in shown), 32)
        lines = [f"LEDGER {'GREEN' if self.green else 'RED'}: {self.headline}"]
        for s in shown[:_LINES_SHOWN]:
            levels = f"{s.declared or '--'} -> {s.effective}{' CAPPED' if s.violated else ''}"
            lines.append(f"  {s.component:<{width}}  {levels:<15}  {s.reason}")
        if len(shown) > _LINES_SHOWN:
            lines.append(f"  and {len(shown) - _LINES_SHOWN:,} more")
        if self.level != LEVELS[-1]:
            lines.append(f"Weakest path: {' -> '.join(shortened(self.weakest_path))}")
            lines.append(f"To raise it: {self.remedy}")
        return "\n".join(lines)


def shortened(path: tuple[str, ...]) -> tuple[str, ...]:
    if len(path) <= _PATH_SHOWN:
        return path
    return (*path[:3], f"({len(path) - 6:,} more)", *path[-3:])
