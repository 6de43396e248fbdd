"""A run's own ledger: the ordinary checks, mutations and level rules, on the run's own data."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import pandas as pd

from fineness_lab.certification.components import Component
from fineness_lab.certification.ledger import Ledger
from fineness_lab.certification.levels import VerifiedLedger
from fineness_lab.certification.registry import Registry, check, mutation
from fineness_lab.engine.data import recorded_data
from fineness_lab.engine.experiment import Trust
from fineness_lab.engine.files import inside, read_bytes
from fineness_lab.engine.fingerprint import fingerprint_panel
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.reproduction import compare_metrics
from fineness_lab.errors import InputError, LabError
from fineness_lab.estimates import Estimate, Verdict
from fineness_lab.trust.levels import RUN_AGAIN, Level, level_of, store_checked

CHAIN = ("data", "splits", "predictions", "metrics", "decision")
CONTROL_ERRORS = 4
# A model that learnt from noise leans toward the truth at most half of the time.
_SHUFFLES = 8
# One with sign constraints, or with a second price as a feature, does so always. But it does not
# once it is taught the opposite of the truth, which this number stands for.
OPPOSITE = -1


@dataclass(frozen=True, repr=False)
class RunLedger(VerifiedLedger):
    """A run's checks and its level, which says whether the number is sound, not whether it is good.

    Attributes
    ----------
    components, standings, checks
        As in any verified ledger, with a component for each step of the run.
    scope : str
        The data and the design that the level is about.
    present : Level
        The level, with the reproductions and the state of the code allowed for.
    """

    scope: str = ""
    present: Level = Level("L0")  # noqa: RUF009

    @property
    def headline(self) -> str:
        return self.present.headline

    @property
    def reason(self) -> str:
        return self.headline if self.present else super().reason

    @property
    def brief(self) -> str:
        return self.present.brief

    @property
    def outdated(self) -> bool:
        return self.present.outdated

    @property
    def found(self) -> Trust:
        return self.present.found

    def __bool__(self) -> bool:
        return self.level >= "L2"

    def __repr__(self) -> str:
        lines = [self.brief]
        for name in CHAIN:
            lines.append(f"  {self[name].effective} {name}")
            for result in self.checks:
                if result.name in self.components[name].evidence:
                    caught = sum(m.detected for m in result.mutations)
                    seen = f" (caught {caught} of {len(result.mutations)} planted faults)"
                    lines.append(f"       {result.outcome} {result.name}{seen * result.passed}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Checked:
    """What a run's own checks gave. Its level also follows the evidence that comes later."""

    record: ReproducibilityRecord | None
    verified: VerifiedLedger
    steps: dict[str, Level]
    scope: str

    @property
    def level(self) -> Level:
        """Where several steps are equally weak, the earliest is the one to mend."""
        return min(self.steps.values(), key=lambda step: step.level)

    def ledger(self) -> RunLedger:
        present = level_of(self.record, self.level)
        present = self.level if present is None else present
        standings, binding = {}, None
        for before, name in zip((None, *CHAIN), CHAIN, strict=False):
            own = (
                replace(present, step=name) if present or name == present.step else self.steps[name]
            )
            binding = own if binding is None or own.level < binding.level else binding
            inherited = binding.step != name
            standings[name] = replace(
                self.verified[name],
                declared=max(present.level, "L2"),
                effective=binding.level,
                bound_by="input" if inherited else "evidence",
                reason=binding.reason or self.verified[name].reason,
                remedy=binding.remedy,
                origin=binding.step,
                through=before if inherited else None,
            )
        return RunLedger(
            self.verified.components, standings, self.verified.checks, self.scope, present
        )


class RunChecks:
    """Collects the evidence for one run, and verifies it."""

    def __init__(self, record: ReproducibilityRecord | None) -> None:
        self.record, self._registry = record, Registry()
        self._evidence: dict[str, list[str]] = {name: [] for name in CHAIN}
        self._remedies: dict[str, str] = {}
        self._caps: dict[str, Level] = {}
        self._questions: set[str] = set()

    def add(
        self,
        component: str,
        name: str,
        examine: Callable[[Any], Any],
        given: Callable[[], Any],
        faults: Mapping[str, Callable[[], Any]],
        remedy: str,
        exact: bool = True,
        asks: bool = False,
    ) -> None:
        """`examine` must pass on `given()`, and fail on what each of the `faults` gives.

        A check that `asks` leaves a question for the user when it fails, which is L1 and not L0.
        """
        # The engine runs a check more than once, and its inputs may have cost a fit.
        under_test = SimpleNamespace(make=cache(given))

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
        self._questions |= {name} if asks else set()

    def cap_at_l1(self, component: str, reason: str, remedy: str) -> None:
        self._caps.setdefault(component, Level("L1", reason, remedy, component))

    def add_stored_data(self, used: Callable[[], pd.DataFrame]) -> None:
        """`used` gives the table in memory, for a run whose data was not kept or is gone."""
        if (record := self.record) is None:
            return

        @cache
        def today() -> pd.DataFrame:
            with suppress(LabError):
                return recorded_data(record).table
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
        self.add("predictions", name, examine, lambda: hashes | dict(copies()), faults, RUN_AGAIN)

    def add_controls(
        self, chance: Callable[[], Estimate], planted: Callable[[bool], Estimate], null: str
    ) -> None:
        """Each gives skill with its error under chance. `planted(False)` is misaligned."""

        def no_skill(skill: Estimate) -> Verdict:
            return skill.agrees_with(0, f"{CONTROL_ERRORS}se")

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

    def add_memory(
        self,
        skills: Callable[[Iterable[str], int], Mapping[str, Estimate]],
        real: Mapping[str, float],
        perfect: Callable[[], Estimate],
    ) -> None:
        """A model that was fitted on noise must not predict the true outcomes.

        `skills(models, n)` fits on the n-th noise, and scores on the truth. `real` is each model's
        skill in the run itself, and `perfect` that of a model which knows every outcome.
        """

        def remembering(
            skills: Callable[..., Mapping[str, Estimate]], real: Mapping[str, float]
        ) -> list[str]:
            suspects = list(real)
            for number in (*range(_SHUFFLES), OPPOSITE):
                found = skills(suspects, number) if suspects else {}
                share = 0 if number == OPPOSITE else 1 / 3
                suspects = [
                    m
                    for m, s in found.items()
                    if s.value > max(CONTROL_ERRORS * s.se, real[m] * share)
                ]
            return suspects

        def examine(suspects: list[str]) -> None:
            names = ", ".join(map(repr, suspects))
            require(not suspects, f"fitted on noise, {names} still predicts the true outcomes")

        faults = {
            "fit a model on every row beforehand": lambda: remembering(
                lambda *_: {"": perfect()}, {"": 0}
            )
        }
        remedy = (
            "Let every part be fitted inside each split. If it is a fixed rule, or was trained on "
            "other rows, name the model in vouch=."
        )
        name = "no model has seen the test rows"
        self.add("predictions", name, examine, partial(remembering, skills, real), faults, remedy)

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
        self.add("metrics", name, examine, lambda: recompute(False), faults, RUN_AGAIN)

    def verify(self, scope: str) -> Checked:
        components = [
            Component(name, "L2", (source,) if source else (), tuple(self._evidence[name]), scope)
            for name, source in zip(CHAIN, (None, *CHAIN), strict=False)
        ]
        verified = Ledger(components, self._registry).certify()
        steps = {name: self._caps.get(name, Level("L2", step=name)) for name in CHAIN}
        for result in sorted(verified.checks, key=lambda result: result.passed):
            step = next(name for name in CHAIN if result.name in self._evidence[name])
            if result.certifying:
                continue
            if result.passed:
                reason = (
                    f"The check {result.name!r} certifies nothing: {result.uncertifying_reason}."
                )
                found = Level("L0", reason, "Run it on more rows.", step)
            else:
                level = "L1" if result.name in self._questions else "L0"
                found = Level(
                    level,
                    f"The check {result.name!r} {result.failure}.",
                    self._remedies[result.name],
                    step,
                )
            steps[step] = min(steps[step], found, key=lambda each: each.level)
        checked = Checked(self.record, verified, steps, scope)
        if self.record is not None:
            store_checked(self.record, checked.level)
        return checked


def require(condition: object, failure: str) -> None:
    """An assertion that `python -O` does not remove."""
    if not condition:
        raise AssertionError(failure)


def _plant(under_test: Any, broken: Callable[[], Any], patch: Any) -> None:
    patch.replace(under_test, "make", broken)
