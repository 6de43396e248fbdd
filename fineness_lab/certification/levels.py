"""A verified ledger: each component's effective level, and what holds it there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from fineness_lab.certification.components import LEVELS, Component, named
from fineness_lab.certification.detectable import DetectableError, extremes, shortfall
from fineness_lab.certification.evidence import NO_SUPPORT, Support
from fineness_lab.certification.results import CheckResults
from fineness_lab.displayable import Displayable

_LINES_SHOWN = 60
_PATH_SHOWN = 8


@dataclass(frozen=True)
class Standing:
    """Where one component stands.

    Attributes
    ----------
    component : str
        Its name.
    declared : str or None
        The level that it claims. None for a run that claims none.
    effective : str
        The level that it has, L0 to L3.
    bound_by : str
        What holds it there: "evidence", "input", "precision" or "declared".
    reason : str
        The same, as a sentence.
    remedy : str
        The one thing that would raise it next. Empty at L3.
    origin : str
        The component, itself or far upstream, that sets its level.
    through : str or None
        The input that leads to `origin`.
    failing : bool
        Whether some of its own evidence fails or certifies nothing.
    detectable_errors : tuple of DetectableError
        The coarsest of all the checks that it rests on, as a share and as a number.
    """

    component: str
    declared: str | None
    effective: str
    bound_by: str
    reason: str
    remedy: str
    origin: str
    through: str | None = None
    failing: bool = False
    detectable_errors: tuple[DetectableError, ...] = field(default=(), repr=False)

    @property
    def violated(self) -> bool:
        """Whether it makes the ledger red: it is failing, or claims more than it has."""
        return self.failing or (self.declared is not None and self.effective < self.declared)

    @property
    def detectable(self) -> DetectableError:
        """The detectable error of the coarsest check that it rests on, its own or an input's."""
        return next(iter(self.detectable_errors), DetectableError())

    @property
    def detectable_text(self) -> str:
        """That figure, with the name of its check."""
        found = self.detectable
        return f"{found}, by {found.check}" if found.known else str(found)


def standing_of(
    component: Component, own: Support | None, settled: Mapping[str, Standing]
) -> Standing:
    """The least of the evidence, the inputs (all `settled`), the precision and the claim."""
    name, declared, precision = component.name, component.level, component.precision
    inputs = [settled[each] for each in component.inputs]
    weakest = min(inputs, key=lambda standing: standing.effective, default=None)
    support = own or NO_SUPPORT
    errors = extremes([*support.errors, *(e for i in inputs for e in i.detectable_errors)])
    at = partial(Standing, name, declared, failing=support.failing, detectable_errors=errors)
    if weakest is None or (own and own.level <= weakest.effective):
        standing = at(support.level, "evidence", support.reason, support.remedy, name)
    else:
        origin, level, through = settled[weakest.origin], weakest.effective, weakest.component
        source = "" if origin is weakest else f", as {origin.component!r} is"
        reason = f"Its input {through!r} is {level}{source}. {origin.reason}"
        remedy = origin.remedy and f"In {origin.component!r}: {origin.remedy}"
        standing = at(level, "input", reason, remedy, weakest.origin, through)
    if precision and standing.effective >= "L1" and (missed := shortfall(errors, precision)):
        reason = f"It demands a precision of {precision}, but {missed[0]}."
        standing = at("L1", "precision", reason, missed[1], name, failing=True)
    if declared is None or declared >= standing.effective:
        return standing
    reason = f"It is declared {declared}, although it could claim {standing.effective}."
    return at(declared, "declared", reason, f"Declare it {standing.effective}.", name)


@dataclass(frozen=True, repr=False)
class VerifiedLedger(Displayable):
    """A ledger whose evidence has been run. `ledger[name]` is a component's `Standing`.

    Attributes
    ----------
    components : mapping of str to Component
        The claims, each after its inputs.
    standings : mapping of str to Standing
        What was found for each.
    checks : CheckResults
        The results of all the evidence.
    """

    components: Mapping[str, Component]
    standings: Mapping[str, Standing]
    checks: CheckResults

    def __getitem__(self, name: str) -> Standing:
        return named(name, self.standings)

    def effective_level(self, name: str) -> str:
        """Give the level that a component has.

        Parameters
        ----------
        name : str
            The component.

        Returns
        -------
        str
            "L0" to "L3".
        """
        return self[name].effective

    @property
    def violations(self) -> list[Standing]:
        """The components that are failing or claim more than they have."""
        return [standing for standing in self.standings.values() if standing.violated]

    @property
    def worst_first(self) -> list[Standing]:
        """Every component: first the violations, and among those the causes."""
        return sorted(
            self.standings.values(),
            key=lambda s: (not s.violated, s.bound_by == "input", s.effective),
        )

    @property
    def green(self) -> bool:
        """Whether there is no violation. This is also the ledger's truth value."""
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
        """The level of the weakest component."""
        return self.weakest.effective

    @property
    def reason(self) -> str:
        """Why the weakest component has its level."""
        return self[self.weakest.origin].reason

    @property
    def remedy(self) -> str:
        """What would raise the weakest component."""
        return self[self.weakest.origin].remedy

    @property
    def weakest_path(self) -> tuple[str, ...]:
        """The names from the component that sets the lowest level, down to the weakest."""
        names = [self.weakest.component]
        while through := self[names[-1]].through:
            names.append(through)
        return tuple(reversed(names))

    @property
    def headline(self) -> str:
        """The outcome in one sentence."""
        count, red = len(self.standings), len(self.violations)
        if not red:
            return f"No component claims more than it has; the lowest of {count:,} is {self.level}."
        verb = "claims more than it has" if red == 1 else "claim more than they have"
        if any(s.effective == (s.declared or "L0") for s in self.violations):
            verb = "rests on failing evidence" if red == 1 else "are failing or claim too much"
        return f"{red:,} of {count:,} components {verb}."

    def __bool__(self) -> bool:
        return self.green

    def __repr__(self) -> str:
        shown = list(self.standings.values())
        if len(shown) > _LINES_SHOWN:
            shown = self.worst_first
        width = min(max(len(standing.component) for standing in shown), 32)
        lines = [f"LEDGER {'GREEN' if self.green else 'RED'}: {self.headline}"]
        for s in shown[:_LINES_SHOWN]:
            flag = " CAPPED" if s.effective < (s.declared or "") else " FAILING" * s.failing
            levels = f"{s.declared or '--'} -> {s.effective}{flag}"
            detectable = f"(detectable error: {s.detectable_text})"
            lines.append(f"  {s.component:<{width}}  {levels:<16}  {detectable}  {s.reason}")
        if len(shown) > _LINES_SHOWN:
            lines.append(f"  and {len(shown) - _LINES_SHOWN:,} more")
        if self.level != LEVELS[-1]:
            lines.append(f"Weakest path: {shortened(self.weakest_path)}")
            lines.append(f"To raise it: {self.remedy}")
        return "\n".join(lines)


def shortened(path: Sequence[str]) -> str:
    if len(path) > _PATH_SHOWN:
        path = (*path[:3], f"({len(path) - 6:,} more)", *path[-3:])
    return " -> ".join(path)
