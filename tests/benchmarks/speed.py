"""The speed study: `python tests/benchmarks/speed.py [AREA ...]` prints Markdown tables."""

import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

HEADER = ["Job", "Seconds", "Peak MB", "Against", "Its seconds", "Result", "Target"]


def print_area(area):
    print(f"\n### {area.capitalize()}\n\n| {' | '.join(HEADER)} |\n|{'---|' * len(HEADER)}")
    for row in import_module(f"speed_{area}").rows():
        print(f"| {' | '.join(row.cells())} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        print_area(sys.argv[2])
    else:
        script = Path(__file__).resolve()
        known = sorted(path.stem.removeprefix("speed_") for path in script.parent.glob("speed_*"))
        # Each area gets a new process and an empty folder, so none warms or fills another's.
        for area in sys.argv[1:] or known:
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run([sys.executable, script, "--here", area], cwd=folder, check=True)
