"""The whole `mutants` command against fineness 0.4.2, on the same module and the same check."""

import re
import subprocess
import tempfile
import timeit
from pathlib import Path

from harness import LAB, PEER_PYTHON, Row, command

FUNCTIONS = 20
CHECK_SECONDS = 0.020
PEER = [Path(PEER_PYTHON).with_name("fineness")]

# Eight mutants a function in either tool, none of which ends the check early or makes it loop.
FUNCTION = """
def f{k}(x):
    a = x * {k}.5 + 2.0
    b = a / 3.0 - x
    return a + b
"""
CHECKS = """
import formulas
from {tool} import Estimate, check

NAMES = [f"f{{k}}" for k in range(1, {reached} + 1)]
POINTS = [i / {points} for i in range({points})]


@check(against="the closed form", provenance="independent", exact=True)
def sums_match():
    total = sum(sum(map(getattr(formulas, name), POINTS)) for name in NAMES)
    slope = sum((k + 0.5) * 4 / 3 - 1 for k in range(1, {reached} + 1))
    expected = slope * ({points} - 1) / 2 + 8 / 3 * {reached} * {points}
    return Estimate(total, 0.0).agrees_with(expected, tol=1e-3)
"""
ARGUMENTS = ["mutants", "--module", "formulas", "--check", "sums_match", "--import"]


def points_for(reached):
    """As many points as make the check take about 20 ms on this machine."""
    namespace = {"points": [0.5] * 10_000}
    exec(FUNCTION.format(k=1), namespace)
    each = min(timeit.repeat("sum(map(f1, points))", globals=namespace, number=1, repeat=30))
    return round(CHECK_SECONDS / reached / each * 10_000)


def mutants_counted(arguments, folder):
    text = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=True).stdout
    return sum(map(int, re.findall(r"(?:ed|timed_out)=(\d+)", text)))


def rows():
    for share, reached, goal in (("half", FUNCTIONS // 2, 3), ("all", FUNCTIONS, 1.5)):
        with tempfile.TemporaryDirectory() as name:
            folder, points = Path(name), points_for(reached)
            source = "\n".join(FUNCTION.format(k=k) for k in range(1, FUNCTIONS + 1))
            (folder / "formulas.py").write_text(source)
            for tool in ("fineness_lab", "fineness"):
                checks = CHECKS.format(tool=tool, reached=reached, points=points)
                (folder / f"checks_{tool}.py").write_text(checks)
            ours = [*LAB, *ARGUMENTS, "checks_fineness_lab"]
            theirs = [*PEER, *ARGUMENTS, "checks_fineness"]
            count, their_count = mutants_counted(ours, folder), mutants_counted(theirs, folder)
            assert count == their_count >= 150, (count, their_count)
            job = f"`mutants`: {count} mutants, a 20 ms check that reaches {share} of the module"
            timings = (command(arguments, cwd=folder, repeats=5) for arguments in (ours, theirs))
            yield Row(job, next(timings), "fineness 0.4.2", next(timings), ("faster", goal))
