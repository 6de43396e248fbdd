"""A whole script on 400,000 x 50 with one logistic regression, beside `cross_validate`.

Alone, `python tests/benchmarks/speed_large.py [ROWS [REPEATS]]` also prints the memory figures.
Summed RSS counts a shared page once for each process; PSS (Linux only) counts it once in all.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from harness import Row, Timing

MOST_TIME, MOST_MEMORY = 1.3, 1.1
TABLE = """
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=({rows}, 50)), columns=[f"x{{n}}" for n in range(50)])
y = (X.iloc[:, :10].sum(axis=1) / 2 + rng.logistic(size=len(X)) > 0).astype(int)
"""
SCRIPTS = {
    "fl.compare": """
import fineness_lab as fl

print(fl.compare(X, y, models=[LogisticRegression()], cv="5x1"))
""",
    "cross_validate": """
from sklearn.model_selection import cross_validate

print(cross_validate(LogisticRegression(), X, y, cv=5, n_jobs=2)["test_score"].mean())
""",
}


def memory(process):
    """The RSS and PSS of a process and all below it, in MB."""
    total = np.zeros(2)
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                found = each.memory_full_info()
                total += found.rss, getattr(found, "pss", np.nan)
    return total / 1e6


def run(script, watch):
    """Seconds, peak RSS and peak PSS of the script in an empty folder. Peaks need `watch`."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        Path(folder, "script.py").write_text(script)
        peak, start = np.zeros(2), time.perf_counter()
        process = psutil.Popen(
            [sys.executable, "script.py"], cwd=folder, stdout=output, stderr=output
        )
        while watch and process.poll() is None:
            peak = np.maximum(peak, memory(process))
            time.sleep(0.02)
        code, seconds = process.wait(), time.perf_counter() - start
        if code:
            output.seek(0)
            raise subprocess.SubprocessError(output.read().decode(errors="replace")[-2000:])
    return seconds, *peak


def measure(count=400_000, repeats=3):
    """For each script: the median seconds, RSS and PSS, over runs that take turns."""
    found = {name: [] for name in SCRIPTS}
    for _ in range(repeats):
        for name, call in SCRIPTS.items():
            script = TABLE.format(rows=count) + call
            # Reading PSS takes a good part of a core, so time and memory get a run each.
            found[name].append([run(script, False)[0], *run(script, True)[1:]])
    return [np.median(runs, axis=0) for runs in found.values()]


def rows():
    (seconds, rss, pss), (their_seconds, their_rss, their_pss) = measure()
    yield Row(
        f"A whole script, 400,000 x 50, five fits (PSS {pss:,.0f} MB)",
        Timing(seconds, rss),
        f"cross_validate, two jobs ({their_rss:,.0f} MB, PSS {their_pss:,.0f} MB)",
        Timing(their_seconds),
        ("ratio", MOST_TIME),
    )


if __name__ == "__main__":
    ours, theirs = measure(*map(int, sys.argv[1:]))
    limits = {"Seconds": MOST_TIME, "Summed RSS, MB": MOST_MEMORY, "PSS, MB": MOST_MEMORY}
    print(f"| | {' | '.join(SCRIPTS)} | Ratio | Target |\n|---|---|---|---|---|")
    for (name, limit), a, b in zip(limits.items(), ours, theirs, strict=True):
        met = "met" if a / b <= limit else "MISSED"
        print(f"| {name} | {a:,.1f} | {b:,.1f} | {a / b:.2f} | ≤ {limit:g}: {met} |")
