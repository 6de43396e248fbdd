"""A grid against a loop over the `papermill` command, and what provenance adds to a run."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path
from statistics import median

from harness import LAB, Row, Timing, command, timed

import fineness_lab as fl
from fineness_lab.experiments.notebook.template import code_cell, notebook_of

SIZES, METHODS, SEEDS = (10, 30, 100, 300, 1000, 3000), ("mean", "median"), 3
STUDY = """
import builtins
import numpy as np
import fineness_lab as fl

left = hasattr(builtins, "mark") or hasattr(np, "mark") or "mark" in dir()
mark = builtins.mark = np.mark = True
draws = np.random.default_rng(seed).normal(size=(100, n))
fl.log_metrics(error=np.abs(getattr(np, method)(draws, axis=1)).mean(), left=left)
"""
# Each part that a run pays for, in a new process and with nothing overlapped. The look at the
# imports counts twice, since a worker or a kernel takes it as well.
PROVENANCE = """
import time
from pathlib import Path
import lightgbm, matplotlib, papermill, sklearn.ensemble
import fineness_lab.experiments.comparison.run
from fineness_lab.engine.imports import ImportLog
from fineness_lab.engine.provenance import git_state, provenance_of
for number in range(20):
    __import__(f"module_{number}")
root, start = Path("results").resolve(), time.perf_counter()
imports = ImportLog().now()
looking = time.perf_counter() - start
found = provenance_of(root, imports, git_state(root))
assert found["git"] and len(found["modules"]) == 20 and "lightgbm" in found["distributions"]
print(time.perf_counter() - start + looking)
"""


def loop():
    for n, method, seed in product(SIZES, METHODS, range(SEEDS)):
        values = ["-p", "n", str(n), "-p", "method", method, "-p", "seed", str(seed)]
        papermill = [sys.executable, "-m", "papermill", "study.ipynb", "out.ipynb", *values]
        subprocess.run(papermill, check=True, capture_output=True)


def provenance_seconds():
    for number in range(20):
        lines = (f"def f{line}(x):\n    return x + {number}\n" for line in range(150))
        Path(f"module_{number}.py").write_text("".join(lines))
    who = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
    for arguments in (["init"], ["add", "*.py"], [*who, "commit", "-m", "first"]):
        subprocess.run(["git", *arguments], check=True, capture_output=True)
    program = [sys.executable, "-c", PROVENANCE]
    return median(float(subprocess.check_output(program)) for _ in range(3))


def rows():
    cells = [code_cell("n = 1\nmethod = 'mean'\nseed = 0", "p", ["parameters"])]
    Path("study.ipynb").write_text(json.dumps(notebook_of([*cells, code_cell(STUDY, "c", [])])))
    grid = ["--grid", "n", ",".join(map(str, SIZES)), "--grid", "method", ",".join(METHODS)]
    ours = command([*LAB, "run", "study.ipynb", *grid, "--seeds", SEEDS], repeats=1)
    runs = fl.load_grid().frame()
    assert len(runs) == 36 and not runs["left"].any()
    yield Row(
        "A grid of 36 short runs", ours, "a loop over `papermill`", timed(loop, 1), ("faster", 2)
    )
    job = "Provenance of a run with 20 modules"
    yield Row(job, Timing(provenance_seconds()), goal=("extra", 0.3))
