"""The same work as a user does it: in a script, and in the cells of a real kernel."""

import subprocess
import sys
import textwrap

import pytest
from nbclient import NotebookClient

CELLS = (
    """
    import fineness_lab as fl
    import checks

    print(fl.report(fl.run_all(seed=0)))
    """,
    """
    def estimator(x):
        return fl.Estimate.from_samples(x)

    def by_hand(x):
        return sum(x) / len(x)

    def wrapper(x):
        return estimator(x)
    """,
    """
    assert fl.independence(estimator, by_hand).independent
    assert fl.independence(wrapper, estimator).path_a == ("wrapper", "estimator")
    """,
    """
    from functools import cache
    from pi_estimator import FACTOR

    @cache
    def area(side=3):
        return side * side

    class Square:
        def around(self, side):
            return side * FACTOR
    """,
    """
    @fl.check
    def geometry():
        return area() == 9 and Square().around(2) == 8

    @fl.mutation(geometry)
    def wrong(patch):
        patch.replace("pi_estimator.FACTOR", 3.0)

    assert fl.run_check(geometry).certifying
    for target, killed in ((area, 2), (Square.around, 1)):
        found = fl.mutants(target, geometry)
        assert (found.killed, found.total) == (killed, killed), found
    assert fl.mutants("pi_estimator", geometry).mutants[0].status == "KILLED"
    """,
)
EDITED_CELLS = (
    """
    @fl.check
    def geometry():
        return area() > 0

    @fl.mutation(geometry, describe="edited")
    def wrong(patch):
        def for_ever():
            while True:
                pass

        patch.replace("area", for_ever)
    """,
    """
    (only,) = fl.run_check("geometry", timeout=0.2).mutations
    assert (only.describe, only.status) == ("edited", "TIMED OUT")
    survivors = fl.mutants(area, geometry).survivors
    assert [m.source for m in survivors] == ["def area(side=3):", "return side * side"]
    fl.report(fl.run_all(timeout=0.2))
    """,
)


def test_in_a_script(pi_project, write):
    write("script.py", "\n".join(map(textwrap.dedent, CELLS)))
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("CERTIFYING? YES") == 1


def test_in_a_real_kernel(pi_project, notebook):
    book = NotebookClient(notebook(*CELLS, *EDITED_CELLS), timeout=240).execute()
    (shown,) = book.cells[-1].outputs
    assert shown.data["text/plain"].startswith("CHECK pi_is_right")
    assert "TIMED OUT" in shown.data["text/html"]


@pytest.mark.parametrize("place", ["script", "kernel"])
def test_the_examples_of_fineness_run_as_written(shared_data, pi_project, write, notebook, place):
    manual = (shared_data.parent / "reference" / "certification.txt").read_text(encoding="utf-8")

    def example(first, after):
        start = manual.index(first)
        return manual[start : manual.index(after, start)].replace(
            "from fineness ", "from fineness_lab "
        )

    write("checks.py", example("import math", "Run the engine:"))
    write("fineness.ledger.yaml", example("components:", "The command"))
    cells = [
        "import checks, fineness_lab as fineness\nfrom fineness_lab import check",
        example("from fineness import Estimate", "Estimate(0.5) "),
        example("rake = ", "If the two"),
        example("print(fineness.report", "CHECK"),
        "x, rows = [1.0, 4.0, 2.0], range(9)\nfit, evaluate = len, lambda model, part: 1.0",
        "def estimate_foo(x): return Estimate.from_samples(x)\ndef brute_force(x): return 7 / 3",
        example("from fineness import assert_independent", "A mutation that"),
        example("from fineness import Dataset", "The examples/"),
        "assert [(r.passed, r.certifying) for r in fineness.run_all()] == [(1, 1), (1, 0)]",
        "assert fineness.Ledger.load('fineness.ledger.yaml').effective_level('pi_report') == 'L2'",
    ]
    if place == "kernel":
        printed = NotebookClient(notebook(*cells), timeout=240).execute().cells[3].outputs[0].text
    else:
        script = write("script.py", "\n".join(cells))
        printed = subprocess.check_output([sys.executable, script], text=True)
    assert printed.startswith("CHECK pi_matches_closed_form") and "KILLED" in printed
