import os
from pathlib import Path

import numpy as np
import pytest

import fineness_lab as fl


def fates(report):
    return {(mutant.line, mutant.change): mutant.status for mutant in report.mutants}


def test_each_outcome_is_counted_apart(module):
    lib = module(
        "lib",
        """
        LIMIT = 3

        def count(spare=7):
            done = 0.0
            while done < LIMIT:
                done += 1
            return [done][0]

        def unused(x):
            return x * 2

        if __name__ == "__main__":
            print(1 + 1)
        """,
    )
    report = fl.mutants(lib, lambda: lib.count() == 3, timeout=0.5)

    assert fates(report) == {
        (1, "3 -> 4"): "KILLED",
        (3, "7 -> 8"): "SURVIVED",
        (4, "0.0 -> 1.0"): "SURVIVED",
        (5, "Lt -> GtE"): "KILLED",
        (6, "Add -> Sub"): "TIMED OUT",
        (6, "1 -> 2"): "KILLED",
        (7, "0 -> 1"): "CRASHED",
        (10, "Mult -> Div"): "NEVER REACHED",
        (10, "2 -> 3"): "NEVER REACHED",
    }
    assert (report.killed, report.survived, report.timed_out, report.score()) == (3, 2, 1, 3 / 7)
    assert "def count(spare=7):" in repr(report)
    assert lib.count() == 3


def test_unreached_mutants_are_not_run_and_none_runs_in_this_process(module):
    lib = module("lib", "def f(x):\n    if x:\n        return x\n    return x * 2 + 3 * 4 + 5 * 6")

    def check():
        with open("runs.txt", "a") as file:
            print(os.getpid(), file=file)
        return lib.f("a") == "a"

    report = fl.mutants(lib, check)
    runs = Path("runs.txt").read_text().split()
    assert report.never_reached == report.total == 10
    assert len(runs) <= 3 and str(os.getpid()) not in runs


def test_aliases_see_the_mutant_even_through_another_module(module, write):
    write("pkg/__init__.py", "from .core import f")
    module("pkg.core", "K = 2.5\nJ = 7\ndef f(x):\n    return x * K\ndef g(x):\n    return -x")
    module("between", "from functools import partial\nfrom pkg import f\nof_two = partial(f, 2)")
    checks = module(
        "own_checks",
        """
        from between import of_two
        from pkg.core import J, g as renamed

        def check():
            return (of_two(), renamed(1), J) == (5, -1, 7)
        """,
    )
    whole = fl.mutants("pkg.core", checks.check)
    assert whole.killed == whole.total == 4
    assert fates(fl.mutants(checks.renamed, checks.check)) == {(6, "USub -> UAdd"): "KILLED"}


@pytest.mark.parametrize(
    "damage",
    [
        "state.flag = True",
        "os.environ['FLAG'] = 'x'",
        "np.seterr(all='raise')",
        "os.flag = True",
    ],
)
def test_one_mutant_cannot_affect_the_next(module, damage):
    state = module("state", "flag = False")
    source = f"import os, state\nimport numpy as np\nif False:\n    {damage.replace('True', 'all')}"
    lib = module("lib", f"{source}\nSPARE = 5")

    def check():
        clean = not (state.flag or "FLAG" in os.environ or hasattr(os, "flag"))
        return clean and np.geterr()["over"] == "warn" and lib.SPARE > 0

    found = fates(fl.mutants(lib, check, jobs=1))
    assert found == {(3, "False -> True"): "KILLED", (5, "5 -> 6"): "SURVIVED"}
    assert fl.mutants(lib, check, jobs=1, limit=1).total == 1


def test_a_mutant_that_kills_or_jams_its_worker_does_not_stop_the_rest(module):
    lib = module(
        "lib",
        """
        import itertools, os
        if False:
            os._exit(len("x"))
        if False:
            sum(itertools.repeat(len("")))
        VALUE = 1
        """,
    )
    report = fl.mutants(lib, lambda: lib.VALUE == 1, timeout=0.5)
    assert [mutant.status for mutant in report.mutants] == ["CRASHED", "TIMED OUT", "KILLED"]


def test_a_local_function_with_a_closure_and_defaults_is_mutated():
    offset = 10

    def f(x, scale=2, *, power=1):
        return x * scale**power + offset

    report = fl.mutants(f, lambda: f(3) == 16)
    assert [m.change for m in report.survivors] == ["Pow -> Mult"]
    assert report.killed == 4


def test_a_subclass_beside_the_check_derives_from_each_mutant(module):
    lib = module("lib", "class Base:\n    def f(self):\n        return 1 + 2")

    class Derived(lib.Base):
        pass

    assert fl.mutants(lib, lambda: Derived().f() == 3, jobs=1).killed == 3


def test_checks_beside_the_code_are_not_mutated_and_an_edit_is_seen(module, write):
    source = "import fineness_lab as fl\nK = {}\n@fl.check\ndef c():\n    return K in (1, 5, 6)"
    lib = module("lib", source.format(1))
    assert fates(fl.mutants(lib, "c")) == {(2, "1 -> 2"): "KILLED"}
    write("lib.py", source.format(5))
    assert fates(fl.mutants(lib, "c")) == {(2, "5 -> 6"): "SURVIVED"}


def test_the_place_is_that_of_the_operator(module):
    lib = module("lib", "a = b = len('é')\nx = (len('é') * a  # why\n     ) + b")
    places = [(m.line, m.column) for m in fl.mutants(lib, lambda: True).mutants]
    assert places == [(2, 14), (3, 7)]


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (lambda: False, "does not pass"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: fl.Estimate(np.random.default_rng().random(), 9).agrees_with(0), "not repeatable"),
    ],
)
def test_a_check_that_cannot_judge_is_refused(module, check, words):
    with pytest.raises(fl.InputError, match=words):
        fl.mutants(module("lib", "K = 1"), check)


@pytest.mark.parametrize("target", ["no_such_module", "math", 3, eval("lambda: 1"), "fineness_lab"])
def test_a_target_without_source_of_its_own_is_refused(target):
    with pytest.raises(fl.InputError):
        fl.mutants(target, lambda: True)
