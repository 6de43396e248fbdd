"""The ledger: a result is no more trusted than its weakest input."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from fineness_lab.certification.components import RUN_PREFIX, Component, LedgerError
from fineness_lab.certification.engine import run_check
from fineness_lab.certification.evidence import support_of_checks, support_of_run
from fineness_lab.certification.levels import Standing, VerifiedLedger, shortened, standing_of
from fineness_lab.certification.registry import REGISTRY, Registry
from fineness_lab.certification.results import CheckResults, NotCertifying
from fineness_lab.displayable import Displayable
from fineness_lab.errors import suggestion


class Ledger(Displayable):
    """Components and their claims. Runs that they name are looked for from `folder`."""

    def __init__(
        self,
        components: Iterable[Component] | Mapping[str, Any] = (),
        registry: Registry | None = None,
        folder: str | Path = ".",
    ) -> None:
        self.components: dict[str, Component] = {}
        self.registry, self.folder = registry, Path(folder).absolute()
        if isinstance(components, Mapping):
            components = [
                entry if isinstance(entry, Component) else Component.from_entry(name, entry)
                for name, entry in components.items()
            ]
        for component in components:
            self.add(component)

    @classmethod
    def load(cls, path: str | Path, registry: Registry | None = None) -> "Ledger":
        """Read a YAML file, or a JSON file if its name ends in `.json`."""
        from fineness_lab.certification.ledger_file import read_components

        path = Path(path).expanduser()
        ledger = cls(read_components(path), registry, path.parent)
        ledger.in_order()
        return ledger

    def save(self, path: str | Path) -> None:
        from fineness_lab.certification.ledger_file import write_components

        write_components(Path(path).expanduser(), self.components.values())

    def add(self, component: Component) -> None:
        if component.name in self.components:
            raise LedgerError(f"The component {component.name!r} is repeated.")
        self.components[component.name] = component

    def certify(self, registry: Registry | None = None, seed: int = 0) -> VerifiedLedger:
        """Run the evidence, each check once, and find every component's effective level."""
        return self._certify(self.in_order(), registry, seed)

    def verify(self, registry: Registry | None = None, seed: int = 0) -> list[Standing]:
        """The components that claim more than they have."""
        return self.certify(registry, seed).violations

    def assert_green(self, registry: Registry | None = None, seed: int = 0) -> VerifiedLedger:
        if not (verified := self.certify(registry, seed)):
            raise NotCertifying(repr(verified))
        return verified

    def effective_level(self, name: str, registry: Registry | None = None, seed: int = 0) -> str:
        """L0 to L3. Only the checks that this component rests on are run."""
        if name not in self.components:
            raise LedgerError(
                f"There is no component {name!r}. {suggestion(name, self.components)}"
            )
        needed, upstream = {name}, []
        for component in reversed(self.in_order()):
            if component.name in needed:
                needed.update(component.inputs)
                upstream.append(component)
        return self._certify(upstream[::-1], registry, seed).effective_level(name)

    def in_order(self) -> list[Component]:
        """Every component after its inputs, with one more for each `run:REF` among those."""
        if not self.components:
            raise LedgerError("The ledger has no components.")
        known = dict(self.components)
        for component in self.components.values():
            for name in (name for name in component.inputs if name not in known):
                if not name.startswith(RUN_PREFIX):
                    raise LedgerError(
                        f"The component {component.name!r} has {name!r} among its 'inputs', and "
                        f"there is no such component. {suggestion(name, self.components)}"
                    )
                known[name] = Component(name, run=name.removeprefix(RUN_PREFIX))
        sorter = TopologicalSorter({name: component.inputs for name, component in known.items()})
        try:
            return [known[name] for name in sorter.static_order()]
        except CycleError as error:
            circle = " -> ".join(shortened(tuple(error.args[1])))
            raise LedgerError(f"The 'inputs' go round in a circle: {circle}.") from None

    def _certify(
        self, components: list[Component], registry: Registry | None, seed: int
    ) -> VerifiedLedger:
        registry = registry or self.registry or REGISTRY
        named = {name: component for component in components for name in component.evidence}
        for name, component in named.items():
            if name not in registry.checks:
                advice = suggestion(name, registry.checks) if registry.checks else "Import it."
                raise LedgerError(
                    f"The component {component.name!r} has {name!r} as 'evidence', and there is "
                    f"no such check. {advice}"
                )
        runs = {c.name: support_of_run(c, self.folder) for c in components if c.run}
        results = {name: run_check(name, seed, registry) for name in named}
        standings: dict[str, Standing] = {}
        for component in components:
            own = runs.get(component.name)
            if component.evidence:
                own = support_of_checks([results[n] for n in component.evidence], component.scope)
            standings[component.name] = standing_of(component, own, standings)
        by_name = {component.name: component for component in components}
        return VerifiedLedger(by_name, standings, CheckResults(results.values()))

    def __repr__(self) -> str:
        return f"<Ledger of {len(self.components):,} components; certify() runs its evidence>"
