from types import SimpleNamespace

import pytest

import fineness_lab as fl
from fineness_lab import Component, Estimate, Ledger
from fineness_lab.engine import experiment, store
from fineness_lab.engine.experiment import Experiment, Trust
from fineness_lab.engine.fingerprint import NO_DATA


def banded(value):
    return Estimate(value, 0.1).agrees_with(0, "4se")


def asserted(value):
    assert banded(value)


def add_check(name, body=banded, broken=50.0, registry=None, **options):
    box = SimpleNamespace(value=0.0, runs=0)

    @fl.check(name=name, registry=registry, **{"provenance": "independent"} | options)
    def the_check():
        box.runs += 1
        return body(box.value)

    fl.mutation(name, registry=registry)(lambda patch: patch.replace(box, "value", broken))
    return box


def standing(*evidence, scope="x in [0, 1]"):
    return Ledger([Component("a", "L3", evidence=evidence, scope=scope)]).certify()["a"]


def measures(a, b):
    def body(value):
        fl.assert_independent(a, b, strict=False)
        return banded(value)

    return body


@pytest.mark.parametrize(
    ("options", "level", "words"),
    [
        ({}, "L3", "only declared"),
        ({"body": asserted}, "L3", "measured band"),
        ({"body": lambda v: banded(v).passed}, "L3", "measured band"),
        ({"body": lambda v: Estimate(v, 0.1).equivalent_to(0, 1)}, "L3", "measured band"),
        ({"body": lambda v: v == 0, "exact": True}, "L3", "exact"),
        ({"body": lambda v: Estimate(v, 0).agrees_with(0, 1e-9), "exact": True}, "L3", "exact"),
        ({"body": lambda v: Estimate(v, 0.1).agrees_with(0, 1.0), "tol": "2se"}, "L1", "tol=1.0"),
        ({"body": lambda v: Estimate(v, 0.1).agrees_with(0, 1.0), "exact": True}, "L1", "tol=1.0"),
        ({"body": lambda v: v == 0, "tol": "2se"}, "L1", "no band"),
        ({"body": lambda v: bool(banded(0)) and v == 0}, "L1", "no band"),
        ({"broken": 0.01}, "L0", "blind"),
        ({"body": lambda v: banded(v) if v == 0 else eval("nameless")}, "L0", "NameError"),
        ({"provenance": "independant"}, "L0", "'independant'"),
        ({"provenance": "unknown", "body": measures(banded, abs)}, "L3", "independence measured"),
        ({"body": measures(banded, asserted)}, "L0", "measured not to be independent"),
    ],
)
def test_the_level_is_read_from_what_ran(options, level, words):
    add_check("c", **options)
    fl.invariant("i")(lambda: True)
    found = standing("c", "i")
    assert found.effective == level
    assert words in found.reason
    assert bool(found.remedy) == (level != "L3")


def test_l3_needs_an_invariant_and_a_scope():
    add_check("c")
    fl.invariant("i")(lambda: True)
    assert standing("c").remedy == "Add an invariant."
    assert standing("c").effective == standing("c", "i", scope="").effective == "L2"
    assert standing("i").effective == "L0"


@pytest.mark.parametrize("declare", [fl.check, fl.invariant])
def test_a_failure_blocks_the_level_and_gives_its_message(declare):
    add_check("good")

    @declare
    def bad():
        raise AssertionError("the sum is 3")

    found = standing("good", "bad")
    assert found.effective == "L0"
    assert "the sum is 3" in found.reason


@pytest.mark.parametrize("flaw", ["blind", "no mutation", "fails"])
def test_a_good_check_cannot_stand_in_for_a_bad_one_even_where_l0_is_claimed(flaw):
    add_check("good")
    if flaw == "blind":
        add_check("bad", broken=0.01)
    else:
        fl.check(name="bad")(lambda: flaw != "fails")
    assert standing("good", "bad").effective == "L0"
    assert "'bad'" in standing("good", "bad").remedy

    modest = Ledger([Component("a", "L0", evidence=("good", "bad"))])
    assert [found.component for found in modest.verify()] == ["a"]
    for shown in (repr(modest.certify()), modest.certify()._repr_html_()):
        assert "rests on failing evidence" in shown and "GREEN" not in shown


def test_an_l0_that_nothing_speaks_against_is_green_and_not_drawn_as_a_failure():
    verified = Ledger([Component("guess", "L0")]).certify()
    assert verified.green and "✗" not in verified._repr_html_()


def test_the_weakest_input_binds_and_is_traced_to_its_cause():
    registry = fl.Registry()
    add_check("strong", registry=registry)
    add_check("weak", lambda value: value == 0, registry=registry)
    components = [
        Component("report", "L2", inputs=("modest", "model")),
        Component("model", "L2", inputs=("data",), evidence=("strong",)),
        Component("data", "L1", evidence=("weak",)),
        Component("modest", "L2", evidence=("strong",)),
        Component("shy", "L1", evidence=("strong",)),
    ]
    ledger = Ledger(components, registry=registry)
    verified = ledger.certify()

    assert (verified.green, verified.level) == (False, "L1")
    assert verified.weakest_path == ("data", "model", "report")
    assert "'weak'" in verified.reason and "'weak'" in verified.remedy
    assert [s.component for s in ledger.verify()] == ["model", "report"]
    assert (verified["shy"].bound_by, verified["shy"].remedy) == ("declared", "Declare it L2.")
    assert ledger.effective_level("modest") == "L2"
    with pytest.raises(AssertionError, match="RED"):
        ledger.assert_green()


def test_a_chain_of_5000_components_works_and_shows(project):
    add_check("c")
    chain = [Component(f"n{i}", "L2", inputs=(f"n{i - 1}",)) for i in range(4999, 0, -1)]
    Ledger([*chain, Component("n0", "L1", evidence=("c",))]).save("chain.yaml")
    ledger = Ledger.load("chain.yaml")
    verified = ledger.certify()

    assert ledger.effective_level("n4999") == "L1"
    assert len(verified.weakest_path) == 5000
    assert len(verified._repr_html_()) < 100_000 and len(repr(verified)) < 20_000


def test_a_check_named_by_50_components_runs_as_often_as_for_one():
    box, counts = add_check("c"), []
    for size in (1, 50):
        box.runs = 0
        Ledger(Component(f"n{i}", "L2", evidence=("c",)) for i in range(size)).certify()
        counts.append(box.runs)
    # Once as it is, once under its mutation, and once more to see that it repeats.
    assert counts == [3, 3]


@pytest.fixture
def run_in_a_subfolder(project):
    record = fl.ReproducibilityRecord.capture("comparison", {}, {}, NO_DATA, {"auc": 0.9})
    return store.commit(project / "sub" / "results", record, {})


@pytest.mark.parametrize(
    "entry",
    [
        "inputs: [run:latest]",
        "inputs: [run: {id}]",
        "run: {folder}",
        "run: latest, out: ../sub/results",
    ],
)
def test_a_run_gives_the_level_that_its_kind_finds(run_in_a_subfolder, write, monkeypatch, entry):
    record = run_in_a_subfolder
    kind = SimpleNamespace(check=lambda run: Trust("L1", f"AUC {run.metrics['auc']} is odd."))
    monkeypatch.setattr(experiment, "experiment_type", lambda name: kind)
    entry = entry.format(id=record.run_id, folder=record.folder.relative_to(record.root.parent))
    ledger = Ledger.load(write("sub/l.yaml", f"components:\n  paper: {{level: L2, {entry}}}"))

    (violation,) = ledger.verify()
    assert (violation.component, violation.effective) == ("paper", "L1")
    assert "AUC 0.9 is odd." in violation.reason

    kind.check = lambda run: Trust("L0", "Its data has changed.")
    modest = Ledger([Component("a", run=record.folder)])
    assert not modest.certify().green

    kind.check = Experiment.check
    assert modest.certify().green
    assert ledger.certify().level == "L0"
    assert "'comparison' carries no trust level" in ledger.certify().reason


def test_a_run_that_does_not_exist_is_an_error(project):
    with pytest.raises(fl.LedgerError, match="No run matches 'abc'"):
        Ledger([Component("a", run="abc")]).certify()
