"""A run's own ledger: the ordinary checks, mutations and level rules, on the run's own data."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import pandas as pd

from fineness_lab.certification.components import Component
from fineness_lab.certification.ledger import Ledger
from fineness_lab.certification.levels import VerifiedLedger
from fineness_lab.certification.registry import Registry, check, invariant, mutation
from fineness_lab.engine.data import recorded_table
from fineness_lab.engine.environment import capture_environment
from fineness_lab.engine.files import inside, read_bytes
from fineness_lab.engine.fingerprint import fingerprint_panel
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.reproduction import DEFAULT_ATOL, DEFAULT_RTOL, compare_metrics
from fineness_lab.engine.store import add_evidence, read_evidence
from fineness_lab.errors import InputError, LabError
from fineness_lab.estimates import Estimate, Verdict

CHAIN = ("data", "splits", "predictions", "metrics", "decision")
CONTROL_BAND = "4se"
_REPRODUCES = "the run reproduces"
MEANING = {
    "L0": "Do not rely on this result.",
    "L1": "The numbers were checked, but not how the predictions were made.",
    "L2": "Every step passed checks that were seen to catch a planted fault.",
    "L3": "Every step passed checks that were seen to catch a planted fault, and it reproduces.",
}


@dataclass(frozen=True, repr=False)
class RunLedger(VerifiedLedger):
    """`level` says whether the number is sound, not whether it is good."""

    _view = "trust.ledger"

    scope: str = ""

    @property
    def headline(self) -> str:
        return f"{MEANING[self.level]} {self.reason if self.level < 'L2' else ''}".strip()

    @property
    def brief(self) -> str:
        remedy = f" To raise it: {self.remedy}" if self.remedy else ""
        return f"Trust {self.level}. {self.headline}{remedy}"

    def __bool__(self) -> bool:
        return self.level >= "L2"

    def __repr__(self) -> str:
        lines = [self.brief]
        for name in CHAIN:
            lines.append(f"  {self[name].effective} {name}")
            for result in self.checks:
                if result.name in self.components[name].evidence and result.kind == "check":
                    caught = sum(m.detected for m in result.mutations)
                    seen = f" (caught {caught} of {len(result.mutations)} planted faults)"
                    lines.append(f"       {result.outcome} {result.name}{seen * result.passed}")
        return "\n".join(lines)


class RunChecks:
    """Collects the evidence for one run, and verifies it."""

    def __init__(self, record: ReproducibilityRecord | None) -> None:
        self.record, self._registry = record, Registry()
        self._evidence: dict[str, list[str]] = {name: [] for name in CHAIN}
        self._remedies: dict[str, str] = {}
        self._caps: dict[str, tuple[str, str]] = {}

    def add(
        self,
        component: str,
        name: str,
        examine: Callable[[Any], Any],
        subject: Callable[[], Any],
        faults: Mapping[str, Callable[[], Any]],
        remedy: str,
        exact: bool = True,
    ) -> None:
        """`examine` must pass on `subject()`, and fail on what each of the `faults` gives."""
        # The engine runs a check more than once, and its inputs may have cost a fit.
        under_test = SimpleNamespace(make=cache(subject))

        def run() -> Any:
            try:
                return examine(under_test.make())
            except LabError as failure:
                raise AssertionError(str(failure)) from None

        check(name=name, provenance="independent", exact=exact, registry=self._registry)(run)
        for describe, broken in faults.items():
            plant = partial(_plant, under_test, cache(broken))
            mutation(name, describe, describe, self._registry)(plant)
        self._evidence[component].append(name)
        self._remedies[name] = remedy

    def cap_at_l1(self, component: str, reason: str, remedy: str) -> None:
        self._caps[component] = reason, remedy

    def add_stored_data(self, used: Callable[[], pd.DataFrame]) -> None:
        """`used` gives the table in memory, for a run whose data was not kept or is gone."""
        if (record := self.record) is None:
            return

        @cache
        def today() -> pd.DataFrame:
            with suppress(LabError):
                return recorded_table(record)
            return used()

        def examine(table: pd.DataFrame) -> None:
            changes = record.data.differences(fingerprint_panel(table))
            require(not changes, f"the data has changed since the run: {'; '.join(changes)}")

        faults = {"lose all rows but one": lambda: today()[:1]}
        remedy = "Restore the data, or run again on the data as it is now."
        self.add("data", "the data is what the run used", examine, today, faults, remedy)

    def add_stored_files(self, copies: Callable[[], Mapping[Any, str]] = dict) -> None:
        """`copies` gives more files, each with the hash that it must have."""
        record = self.record
        if record is None or record.folder is None or not record.files:
            return
        hashes = {inside(record.folder, name): content for name, content in record.files.items()}

        def examine(expected: Mapping[Any, str]) -> None:
            for path, content in expected.items():
                try:
                    read_bytes(path, content)
                except InputError:
                    require(False, f"{path.name} was edited or lost after the run")

        faults = {"record another hash": lambda: {next(iter(hashes)): "0" * 64}}
        name = "the stored predictions are intact"
        self.add(
            "predictions", name, examine, lambda: hashes | dict(copies()), faults, "Run it again."
        )

    def add_controls(
        self, chance: Callable[[], Estimate], planted: Callable[[bool], Estimate], null: str
    ) -> None:
        """Each gives skill with its error under chance. `planted(False)` is misaligned."""

        def no_skill(skill: Estimate) -> Verdict:
            return skill.agrees_with(0, CONTROL_BAND)

        def some_skill(skill: Estimate) -> None:
            found = skill.value > 0 and not no_skill(skill)
            require(found, f"its skill is only {skill}, so there may be too few rows to tell")

        leak = {"leak the outcome into a feature": partial(planted, True)}
        remedy = "Find how the model sees the outcome of the rows that it predicts."
        self.add(
            "predictions", f"no skill is found in {null}", no_skill, chance, leak, remedy, False
        )
        lost = {"misalign the predictions": partial(planted, False)}
        name, remedy = "a planted signal is found", "Test on more rows."
        self.add("predictions", name, some_skill, partial(planted, True), lost, remedy)

    def add_recomputation(
        self, recorded: Mapping[str, Any], recompute: Callable[[bool], Mapping[str, Any]]
    ) -> None:
        """`recompute(True)` works from a corrupted prediction."""

        def examine(metrics: Mapping[str, Any]) -> None:
            claimed = {name: recorded.get(name, "nothing") for name in metrics}
            for comparison in compare_metrics(claimed, metrics, atol=1e-10):
                require(comparison.ok, str(comparison))

        name, faults = (
            "a second computation agrees",
            {"corrupt a prediction": lambda: recompute(True)},
        )
        self.add("metrics", name, examine, lambda: recompute(False), faults, "Run it again.")

    def verify(self, scope: str, code: list[str]) -> RunLedger:
        """`code` is the models' code as it is now. A reproduction under other code is void."""
        outcome, to_reproduce = self._reproduction(code)
        if outcome is not None:
            holds = partial(require, outcome == "reproduced", "its metrics did not come back")
            invariant(_REPRODUCES, self._registry)(holds)
            self._remedies[_REPRODUCES] = "Restore the code and versions of the run, or run again."
        components = []
        for name, source in zip(CHAIN, (None, *CHAIN), strict=False):
            own = self._evidence[name] and self._evidence[name] + [_REPRODUCES] * bool(outcome)
            level = "L1" if name in self._caps else "L3" if outcome else "L2"
            inputs = (source,) if source else ()
            components.append(Component(name, level, inputs, tuple(own), scope))
        verified = Ledger(components, self._registry).certify()
        failed = [r.name for r in verified.checks if not r.passed]
        if blind := [r.name for r in verified.checks if r.passed and not r.certifying]:
            # Each check covers another fault, so a good one cannot stand in for a blind one.
            self._remedies |= dict.fromkeys(blind, "Run it on more rows.")
            for place, c in enumerate(components):
                if weak := [name for name in c.evidence if name in (*failed, *blind)]:
                    components[place] = replace(c, evidence=tuple(weak))
            verified = Ledger(components, self._registry).certify()
        standings = dict(verified.standings)
        for name, standing in standings.items():
            evidence = verified.components[name].evidence
            if causes := [c for c in (*failed, *blind) if c in evidence]:
                standings[name] = replace(standing, remedy=self._remedies[causes[0]])
            elif standing.bound_by == "declared" and name in self._caps:
                reason, remedy = self._caps[name]
                standings[name] = replace(standing, reason=reason, remedy=remedy)
            elif standing.effective == "L2":
                standings[name] = replace(standing, remedy=to_reproduce)
        for before, name in pairwise(CHAIN):
            # Where several steps are equally weak, the earliest is the one to mend.
            if standings[before].effective == standings[name].effective:
                origin = standings[before].origin
                standings[name] = replace(standings[name], through=before, origin=origin)
        ledger = RunLedger(verified.components, standings, verified.checks, scope)
        if self.record is not None:
            add_evidence(self.record, "trust", {"level": ledger.level, "reason": ledger.headline})
        return ledger

    def _reproduction(self, code: list[str]) -> tuple[str | None, str]:
        """The last outcome on the same data and today's code, and what to do if there is none."""
        record = self.record
        if record is None or record.folder is None:
            return None, "Record the run with out=, and reproduce it."
        counted = [
            facts
            for facts in read_evidence(record, "reproduction")
            if facts.get("data_match")
            and (facts.get("rtol"), facts.get("atol")) == (DEFAULT_RTOL, DEFAULT_ATOL)
        ]
        command = f"`fineness-lab reproduce {record.run_id}`"
        if not counted:
            return None, f"Reproduce it: {command}."
        last = counted[-1]
        unchanged = (last.get("environment"), last.get("code")) == (capture_environment(), code)
        if unchanged or last.get("status") != "reproduced":
            return str(last.get("status")), ""
        return None, f"Code has changed since it was reproduced. Do that again: {command}."


def require(condition: object, failure: str) -> None:
    """An assertion that `python -O` does not remove."""
    if not condition:
        raise AssertionError(failure)


def trust_of(certify: Callable[[], RunLedger]) -> tuple[str, str]:
    """The level of a stored run and its reason. One that cannot be opened is L0."""
    try:
        ledger = certify()
    except LabError as error:
        return "L0", str(error)
    return ledger.level, f"{ledger.headline} {ledger.remedy}".strip()


def _plant(under_test: Any, broken: Callable[[], Any], patch: Any) -> None:
    patch.replace(under_test, "make", broken)
