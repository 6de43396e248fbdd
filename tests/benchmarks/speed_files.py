"""Reading and fingerprinting a clean CSV file, against pandas.read_csv alone."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import Row, Timing
from pyarrow import csv

# Each reading gets a new process, so that its peak memory is its own. Imports are not counted.
SCRIPT = """
import sys, threading, time
import pandas, psutil
from fineness_lab.engine.data import load_data

read = {"lab": load_data, "pandas": pandas.read_csv}[sys.argv[1]]
me = psutil.Process()
sizes = [me.memory_info().rss]

def watch():
    while True:
        sizes.append(me.memory_info().rss)
        time.sleep(0.01)

threading.Thread(target=watch, daemon=True).start()
start = time.perf_counter()
table = read(sys.argv[2])
print(time.perf_counter() - start, (max(sizes) - sizes[0]) / 1e6)
"""


def synthetic(kind, n_rows):
    rng = np.random.default_rng(0)
    if kind == "floats":
        return {f"x{i}": rng.normal(size=n_rows) for i in range(20)}
    columns = {f"x{i}": rng.normal(size=n_rows).round(4) for i in range(10)}
    columns["x0"][rng.random(n_rows) < 0.05] = np.nan
    columns |= {f"n{i}": rng.integers(0, 10 ** (i + 1), n_rows) for i in range(5)}
    columns |= {f"c{i}": rng.choice(["north", "south", "east", "west"], n_rows) for i in range(4)}
    days = np.datetime64("2020-01-01") + rng.integers(0, 1500, n_rows)
    return columns | {"day": days.astype(str)}


def write(path, kind, n_rows):
    table = pa.Table.from_pandas(pd.DataFrame(synthetic(kind, n_rows)))
    with path.open("wb") as file:
        file.write(",".join(table.column_names).encode() + b"\n")
        csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))


def measured(reader, path, repeats=3):
    arguments = [sys.executable, "-c", SCRIPT, reader, str(path)]
    runs = [list(map(float, subprocess.check_output(arguments).split())) for _ in range(repeats)]
    return Timing(*map(median, zip(*runs, strict=True)))


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "synthetic.csv"
        for kind in ("floats", "mixed types"):
            timings = []
            for n_rows in (100_000, 1_000_000):
                write(path, kind, n_rows)
                timings.append(measured("lab", path))
                job = f"Read and fingerprint a CSV of {n_rows:,} x 20, {kind}"
                goal = ("faster", 1) if n_rows == 1_000_000 else None
                yield Row(job, timings[-1], "pandas.read_csv", measured("pandas", path), goal)
            yield Row(
                f"Ten times the rows, {kind}", timings[1], "a tenth", timings[0], ("ratio", 12)
            )
