"""The ledger: a result is no more trusted than its weakest input."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from fineness_lab.certification.components import RUN_PREFIX, Component, LedgerError, named
from fineness_lab.certification.engine import run_check
from fineness_lab.certification.evidence import support_of_checks, support_of_run
from fineness_lab.certification.levels import Standing, VerifiedLedger, shortened, standing_of
from fineness_lab.certification.registry import Registry, find_check
from fineness_lab.certification.results import CheckResults, NotCertifying
from fineness_lab.displayable import Displayable
from fineness_lab.errors import InputError, suggestion


class Ledger(Displayable):
    """Components, the level that each claims, and what the claims rest on.

    Parameters
    ----------
    components : iterable of Component, or mapping
        A mapping goes from each name to its keys, as in a ledger file.
    registry : Registry, optional
        Where the checks named as evidence are. By default the shared one.
    folder : str or Path, default "."
        Where the paths of runs start.

    Examples
    --------
    >>> ledger = fl.Ledger([fl.Component("guess", "L0"), fl.Component("paper", "L2", ["guess"])])
    >>> verified = ledger.certify()
    >>> verified.green, verified.weakest_path
    (False, ('guess', 'paper'))
    """

    def __init__(
        self,
        components: Iterable[Component] | Mapping[str, Any] = (),
        registry: Registry | None = None,
        folder: str | Path = ".",
    ) -> None:
        self.components: dict[str, Component] = {}
        self.registry, self.folder = registry, Path(folder).absolute()
        if isinstance(components, Mapping):
            components = map(Component._from_entry, components, components.values())
        for component in components:
            self.add(component)

    @classmethod
    def load(cls, path: str | Path, registry: Registry | None = None) -> "Ledger":
        """Read a ledger file. No code runs.

        Parameters
        ----------
        path : str or Path
            YAML, or JSON if the name ends in `.json`. The paths of runs start from its folder.
        registry : Registry, optional
            Where the checks are. By default the shared one.

        Returns
        -------
        Ledger
            Its claims, not yet verified.
        """
        from fineness_lab.certification.ledger_file import read_entries

        if not (path := Path(path).expanduser()).is_file():
            raise LedgerError(f"There is no ledger file {str(path)!r}.")
        try:
            ledger = cls(read_entries(path), registry, path.parent)
            ledger._in_order()
        except LedgerError as error:
            raise LedgerError(f"{path}: {error}") from None
        return ledger

    def save(self, path: str | Path) -> None:
        """Write the ledger to a file.

        Parameters
        ----------
        path : str or Path
            YAML, or JSON if the name ends in `.json`.
        """
        from fineness_lab.certification.ledger_file import write_entries

        entries = {name: component.to_entry() for name, component in self.components.items()}
        write_entries(Path(path).expanduser(), entries)

    def add(self, component: Component) -> None:
        """Add one more component.

        Parameters
        ----------
        component : Component
            Its name must be new.
        """
        if not isinstance(component, Component):
            raise LedgerError(
                f"A Ledger holds Components; got a {type(component).__name__}. "
                "To read a file, call Ledger.load(path)."
            )
        if component.name in self.components:
            raise LedgerError(f"The component {component.name!r} is repeated.")
        self.components[component.name] = component

    def certify(self, registry: Registry | None = None, seed: int = 0) -> VerifiedLedger:
        """Run the evidence, each check once, and find every component's effective level.

        Parameters
        ----------
        registry : Registry, optional
            Where the checks are. By default the ledger's own.
        seed : int, default 0
            The seed of every check.

        Returns
        -------
        VerifiedLedger
            Truthy if it is green. A notebook shows it as a graph.
        """
        return self._certify(self._in_order(), registry, seed)

    def verify(self, registry: Registry | None = None, seed: int = 0) -> list[Standing]:
        """Certify the ledger, and list what makes it red.

        Parameters
        ----------
        registry, seed
            As for `certify`.

        Returns
        -------
        list of Standing
            The components that are failing or claim more than they have.
        """
        return self.certify(registry, seed).violations

    def assert_green(self, registry: Registry | None = None, seed: int = 0) -> VerifiedLedger:
        """Certify the ledger, and raise `NotCertifying` if it is red.

        Parameters
        ----------
        registry, seed
            As for `certify`.

        Returns
        -------
        VerifiedLedger
            The green ledger.
        """
        if not (verified := self.certify(registry, seed)):
            raise NotCertifying(repr(verified))
        return verified

    def effective_level(self, name: str, registry: Registry | None = None, seed: int = 0) -> str:
        """Find one component's level. Only the checks that it rests on are run.

        Parameters
        ----------
        name : str
            The component.
        registry, seed
            As for `certify`.

        Returns
        -------
        str
            "L0" to "L3".
        """
        needed, ordered = {named(name, self.components).name}, self._in_order()
        for component in reversed(ordered):
            needed.update(component.inputs if component.name in needed else ())
        return self._certify([c for c in ordered if c.name in needed], registry, seed)[
            name
        ].effective

    def _in_order(self) -> list[Component]:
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
            raise LedgerError(
                f"The 'inputs' go round in a circle: {shortened(error.args[1])}."
            ) from None

    def _certify(
        self, components: list[Component], registry: Registry | None, seed: int
    ) -> VerifiedLedger:
        registry = registry or self.registry
        users = {name: component.name for component in components for name in component.evidence}
        for name, user in users.items():
            try:
                find_check(name, registry)
            except InputError as error:
                raise LedgerError(f"The 'evidence' of the component {user!r}: {error}") from None
        runs = {c.name: support_of_run(c, self.folder) for c in components if c.run}
        results = {name: run_check(name, seed, registry) for name in users}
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
