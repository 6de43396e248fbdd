import importlib
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fineness_lab as fl


def result_under(broken, registry=None, **options):
    """A check that calls `box.step`, under a mutation that puts `broken` there."""
    box = SimpleNamespace(step=lambda: True)
    fl.check(name="c", registry=registry)(lambda: box.step())
    fl.mutation("c", registry=registry)(lambda patch: patch.replace(box, "step", broken))
    return fl.run_check("c", registry=registry, **options)


def raises(error):
    def broken():
        raise error

    return broken


def loops():
    while True:
        try:
            time.sleep(0.001)
        except Exception:
            continue


@pytest.mark.parametrize(
    ("broken", "status"),
    [
        (lambda: False, "KILLED"),
        (lambda: np.float64(1) > 2, "KILLED"),
        (lambda: fl.Estimate(9, 1).agrees_with(0), "KILLED"),
        (lambda: fl.Estimate(9, 1).equivalent_to(0, margin=1), "KILLED"),
        (raises(AssertionError("no")), "KILLED"),
        (raises(fl.LeakageError("leak")), "KILLED"),
        (lambda: fl.Estimate(0.5), "KILLED"),
        (lambda: None, "SURVIVED"),
        (lambda: fl.Estimate(1, 1).equivalent_to(0, margin=1), "SURVIVED"),
        (raises(NameError("x")), "CRASHED"),
        (raises(fl.InputError("bad")), "CRASHED"),
        (lambda: sys.exit(1), "CRASHED"),
        (lambda: 0, "CRASHED"),
        (loops, "TIMED OUT"),
        (lambda: time.sleep(1e4), "TIMED OUT"),
    ],
)
def test_only_a_failed_verdict_assertion_or_guard_is_a_kill(broken, status):
    sleeps = status == "TIMED OUT"
    result = result_under(broken, timeout=0.1 if sleeps else None)

    assert result.passed
    assert [mutation.status for mutation in result.mutations] == [status]
    assert result.certifying == (status == "KILLED")


def test_a_loop_times_out_away_from_the_main_thread_too():
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(result_under, loops, timeout=0.1).result()
    assert result.mutations[0].status == "TIMED OUT"


@pytest.mark.parametrize(
    ("body", "status"), [(raises(AssertionError()), "CRASHED"), (loops, "TIMED OUT")]
)
def test_a_mutation_that_fails_before_the_check_runs_is_no_kill(body, status):
    fl.check(name="c")(lambda: True)
    fl.mutation("c")(lambda patch: body())
    assert fl.run_check("c", timeout=0.1).mutations[0].status == status


def test_a_private_registry_leaves_the_shared_one_empty():
    registry = fl.Registry()
    assert result_under(lambda: False, registry).certifying
    assert [result.name for result in fl.run_all(registry=registry)] == ["c"]
    assert fl.run_all() == []


def test_a_tuple_of_failed_verdicts_is_an_error_that_names_the_type():
    @fl.check
    def both():
        return fl.Estimate(9, 1).agrees_with(0), fl.Estimate(9, 1).agrees_with(0)

    (result,) = fl.run_all()
    assert not result.passed
    assert "returned a tuple" in str(fl.report([result]))


def test_a_failing_check_shows_its_assertion_and_kills_nothing():
    @fl.check
    def broken():
        raise AssertionError("the total is 3,\n not 4")

    fl.mutation(broken)(lambda patch: None)
    result = fl.run_check(broken)
    assert result.uncertifying_reason == "it fails: the total is 3, not 4"
    assert result.mutations == ()


@pytest.mark.parametrize("form", ["verdict", "bool", "assert", "bare numbers"])
def test_an_unseeded_generator_is_reported_as_not_repeatable(form):
    @fl.check(provenance="independent")
    def lucky():
        draws = np.random.default_rng().normal(size=50)
        if form == "bare numbers":
            return abs(draws.mean()) < 0.28
        verdict = fl.Estimate.from_samples(draws).agrees_with(0)
        assert form != "assert" or verdict
        return verdict if form == "verdict" else verdict.passed

    fl.mutation(lucky)(lambda patch: None)
    for seed in range(25):
        result = fl.run_check(lucky, seed)
        assert not result.certifying
        assert "not repeatable" in result.uncertifying_reason


def test_a_mutation_that_leaves_damage_behind_does_not_certify():
    box = SimpleNamespace(good=True)
    fl.check(name="c")(lambda: box.good)
    fl.mutation("c")(lambda patch: setattr(box, "good", False))
    assert not fl.run_check("c").repeatable


def test_the_seed_drives_the_rng_and_the_global_generators_and_is_given_back():
    @fl.check
    def draws(rng):
        return fl.Estimate(rng.random() + random.random() + np.random.random(), 9).agrees_with(0)

    before = random.getstate()
    expected = np.random.default_rng(7).random() + random.Random(7).random()
    result = fl.run_check(draws, seed=7)
    assert result.verdict.residual == expected + np.random.RandomState(7).random()
    assert result.repeatable
    assert random.getstate() == before


def test_a_definition_that_is_run_again_replaces_the_old_one():
    cell = (
        "import fineness_lab as fl\n"
        "@fl.check\ndef c(): return {}\n"
        "@fl.mutation(c, describe={!r})\ndef m(patch): pass\n"
    )
    for passes, describe in ((False, "old"), (True, "new")):
        exec(cell.format(passes, describe), {"__name__": "__main__"})
    (result,) = fl.run_all()
    assert result.passed
    assert [mutation.describe for mutation in result.mutations] == ["new"]


def test_mutations_made_in_a_loop_or_without_a_name_are_all_kept():
    fl.check(name="c")(lambda: True)
    for size in (1, 2):

        @fl.mutation("c", describe=f"shift by {size}")
        def shift(patch):
            pass

    fl.mutation("c", describe="a")(lambda patch: None)
    fl.mutation("c", describe="b")(lambda patch: None)
    assert len(fl.run_check("c").mutations) == 4


def test_nothing_in_one_module_is_hidden_for_lack_of_a_name_or_description(module):
    module(
        "own",
        """
        import fineness_lab as fl
        K = 1
        fl.check(lambda: K < 5, name="c")
        fl.mutation("c", lambda patch: patch.replace("K", 2))
        fl.mutation("c", lambda patch: patch.replace("K", 9))
        for k in (3, 8):
            @fl.mutation("c")
            def shift(patch, k=k):
                patch.replace("K", k)
        """,
    )
    assert [m.detected for m in fl.run_check("c").mutations] == [False, True, False, True]
    with pytest.raises(fl.InputError, match="name="):
        module("two", "import fineness_lab as fl\nfl.check(lambda: False)\nfl.check(lambda: True)")


def test_a_check_cannot_hide_one_of_the_same_name_in_another_module(module):
    module("first", "import fineness_lab as fl\n@fl.check\ndef c(): return False")
    with pytest.raises(fl.InputError, match="first and second"):
        module("second", "import fineness_lab as fl\n@fl.check\ndef c(): return True")


def test_a_mutation_of_a_misspelt_check_names_the_nearest():
    fl.check(name="pi_matches")(lambda: True)
    with pytest.raises(fl.InputError, match="Did you mean 'pi_matches'"):
        fl.mutation("pi_matchs")


def test_a_misspelt_patch_stops_the_run_with_the_nearest_name(module):
    module("lib", "FACTOR = 4")
    fl.check(name="c")(lambda: True)
    fl.mutation("c")(lambda patch: patch.replace("lib.FACTR", 3))
    with pytest.raises(fl.PatchError, match="Did you mean 'FACTOR'"):
        fl.run_all()


def test_a_change_that_the_check_never_meets_is_told_from_one_it_is_blind_to(module):
    lib = module("lib", "USED, UNUSED = 1, 2\ndef used(): return USED\ndef unused(): return 0")
    fl.check(name="c")(lambda: lib.used() > 0)
    changes = {"USED": 5, "used": lambda: 5, "UNUSED": 5, "unused": lambda: 5}
    for name, value in changes.items():
        fl.mutation("c", describe=name)(lambda patch, n=name, v=value: patch.replace(lib, n, v))
    statuses = [mutation.status for mutation in fl.run_check("c").mutations]
    assert statuses == ["SURVIVED", "SURVIVED", "NEVER REACHED", "NEVER REACHED"]


def test_pytest_cases_fail_one_by_one():
    box = SimpleNamespace(good=True)
    fl.check(name="c")(lambda: box.good)
    fl.mutation("c", name="seen")(lambda patch: patch.replace(box, "good", False))
    fl.mutation("c", name="unseen")(lambda patch: patch.replace(box, "good", 1 == 1))
    fl.check(name="bare")(lambda: True)
    fl.invariant("holds")(lambda: True)
    failed = {}
    for name, case in fl.pytest_cases():
        try:
            failed[name] = bool(case())
        except AssertionError:
            failed[name] = True
    assert failed == {
        "check::c": False,
        "mutation::c::seen": False,
        "mutation::c::unseen": True,
        "check::bare": True,
        "check::holds": False,
    }
    with pytest.raises(fl.NotCertifying, match="unseen"):
        fl.assert_all_certifying()


def test_an_empty_registry_does_not_pass_as_certified():
    with pytest.raises(fl.InputError, match="no checks"):
        fl.pytest_cases()
    with pytest.raises(fl.NotCertifying):
        fl.assert_all_certifying()


def test_the_decorators_keep_their_options_when_given_the_function():
    registry, box = fl.Registry(), SimpleNamespace(good=True)
    fl.check(lambda: box.good, registry=registry, name="c", provenance="independent", exact=True)
    fl.mutation("c", lambda p: p.replace(box, "good", False), registry=registry, describe="off")
    fl.invariant(lambda: True, registry=registry, name="i")

    ledger = fl.Ledger([fl.Component("a", "L3", evidence=["c", "i"], scope="any")], registry)
    assert ledger.certify().level == "L3" and not fl.REGISTRY.checks
    assert fl.run_check("c", registry=registry).mutations[0].describe == "off"


@pytest.mark.parametrize("given", ["folder", "", Path("folder"), None, [1], {"a": 1}])
def test_a_report_of_anything_but_checks_says_what_to_call(given):
    with pytest.raises(fl.InputError, match=r"fl\.run_all.*fl\.load_comparison"):
        fl.report(given)


@pytest.mark.parametrize("form", [fl.Verdict, bool])
def test_a_harmless_mutation_is_not_killed_by_noise(form):
    box = SimpleNamespace(skipped=0)

    @fl.check
    def noisy(rng):
        draw = rng.normal(size=2)[box.skipped]
        return abs(draw) < 2 if form is bool else fl.Estimate(draw, 1).agrees_with(0, "2se")

    fl.mutation(noisy, lambda patch: patch.replace(box, "skipped", 1))
    draws = {seed: np.random.default_rng(seed).normal(size=2) for seed in range(150)}
    lucky = [seed for seed, (clean, broken) in draws.items() if abs(clean) < 2 < abs(broken)]
    assert len(lucky) >= 4
    for seed in lucky:
        assert "caught under only" in fl.run_check(noisy, seed).uncertifying_reason


def test_a_mutation_near_the_band_is_still_killed_if_most_seeds_see_it():
    box = SimpleNamespace(shift=0.0)
    fl.check(lambda rng: fl.Estimate(rng.normal(box.shift), 1).agrees_with(0, "4se"), name="c")
    fl.mutation("c", lambda patch: patch.replace(box, "shift", 6.0))
    assert sum(fl.run_check("c", seed).certifying for seed in range(0, 200, 5)) >= 37


@pytest.mark.parametrize("statement", ["fl.Estimate(9, 1).agrees_with(0)", "0 <= 9 <= 4"])
def test_an_invariant_that_forgets_to_assert_does_not_hold(module, statement):
    module("own", f"import fineness_lab as fl\n@fl.invariant\ndef i():\n    {statement}")
    assert fl.run_check("i").uncertifying_reason == f"it throws away the answer of `{statement}`"


def test_an_invariant_whose_assertions_python_leaves_out_does_not_hold(write):
    write("own.py", "import fineness_lab as fl\n@fl.invariant\ndef i():\n    assert 1 > 2")
    command = [sys.executable, "-O", "-m", "fineness_lab", "check", "--import", "own"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "`assert 1 > 2`" in result.stdout) == (1, True)


def test_a_module_that_is_loaded_again_leaves_no_old_name(module, write):
    source = (
        "import fineness_lab as fl\n@fl.check\ndef {0}(): pass\n@fl.mutation({0})\ndef {1}(p): 0"
    )
    own = module("own", source.format("old", "first"))
    for names in (("old", "second"), ("renamed", "second")):
        write("own.py", source.format(*names))
        importlib.reload(own)
        assert [(r.name, *(m.name for m in r.mutations)) for r in fl.run_all()] == [names]


@pytest.mark.parametrize(
    "ask", [lambda e: e.agrees_with(0.5, "4se"), lambda e: e.equivalent_to(0.5, 0.1)]
)
def test_a_mutation_that_makes_the_draws_constant_is_killed(ask):
    settings = SimpleNamespace(scale=1.0)

    @fl.check
    def uniform(rng):
        return ask(fl.Estimate.from_samples(settings.scale * rng.random(1000)))

    @fl.mutation(uniform)
    def constant(patch):
        patch.replace(settings, "scale", 0.0)

    (result,) = fl.run_check(uniform).mutations
    assert result.status == "KILLED"
    assert "every draw is the same" in result.trial.detail
