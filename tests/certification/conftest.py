import subprocess
import sys
import textwrap
from importlib import import_module, invalidate_caches
from pathlib import Path

import nbformat
import pytest

import fineness_lab as fl

PI_ESTIMATOR = """
    import math
    import random

    from fineness_lab import Estimate

    FACTOR = 4.0


    def estimate_pi(n=2000):
        hits = sum(random.random() ** 2 + random.random() ** 2 <= 1 for _ in range(n))
        p = hits / n
        se = FACTOR * math.sqrt(p * (1 - p) / n)
        return Estimate(FACTOR * p, se=se, n=n)
"""
PI_CHECKS = """
    from math import pi

    import fineness_lab as fl
    import pi_estimator

    @fl.check(against="pi", provenance="independent")
    def pi_is_right():
        return pi_estimator.estimate_pi().agrees_with(pi, "4se")

    @fl.mutation(pi_is_right)
    def three_quadrants(patch):
        patch.replace("pi_estimator.FACTOR", 3.0)
"""
PI_LEDGER = """
    components:
      simulation: {level: L2, evidence: pi_is_right}
      paper: {level: L2, inputs: simulation}
"""


@pytest.fixture(autouse=True)
def empty_registry():
    fl.reset_registry()
    yield
    fl.reset_registry()


@pytest.fixture
def write(project):
    def write(name, text):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def module(project, write, monkeypatch):
    """Write a module into the project, and import it."""
    monkeypatch.syspath_prepend(project)

    def module(name, text):
        write(f"{name.replace('.', '/')}.py", text)
        invalidate_caches()
        return import_module(name)

    yield module
    for name, loaded in list(sys.modules.items()):
        if str(project) in str(vars(loaded).get("__file__") or vars(loaded).get("__path__")):
            del sys.modules[name]


@pytest.fixture
def pi_project(write):
    write("pi_estimator.py", PI_ESTIMATOR)
    write("checks.py", PI_CHECKS)
    write("fineness.ledger.yaml", PI_LEDGER)


@pytest.fixture
def lab(project):
    def lab(*arguments):
        command = [sys.executable, "-m", "fineness_lab", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    return lab


@pytest.fixture
def notebook():
    def notebook(*cells):
        sources = (textwrap.dedent(cell).strip() for cell in cells)
        return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])

    return notebook
