"""What it costs to run a template as a notebook, and not as a script."""

import shutil
import sys
import tempfile
from pathlib import Path

from harness import LAB, SHARED_DATA, Row, command

from fineness_lab.experiments.notebook.parameters import prepare
from fineness_lab.experiments.notebook.template import load_template


def script_of(name, parameters):
    """The template's own calls. A figure is drawn only when it is saved, so each one is."""
    cells = prepare(load_template(name), parameters).cells
    lines = ["import io"]
    for source in (cell["source"] for cell in cells if cell["cell_type"] == "code"):
        lines.append(source + ".savefig(io.BytesIO())" * source.endswith(".plot()"))
    return "\n".join(lines)


def against_script(job, name, parameters, folder):
    def clear():
        shutil.rmtree(folder / "results", ignore_errors=True)

    (folder / "script.py").write_text(script_of(name, parameters))
    typed = [word for pair in parameters.items() for word in ("-p", *pair)]
    ours = command([*LAB, "run", name, *typed], folder, 5, codes=(0, 1, 3), before=clear)
    theirs = command([sys.executable, "script.py"], folder, 5, before=clear)
    return Row(job, ours, "the same calls in a script", theirs, ("extra", 2))


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        folder, bank = Path(scratch), SHARED_DATA / "tables" / "bank-additional.csv"
        yield against_script("Benchmark template, breast cancer", "benchmark", {}, folder)
        if bank.is_file():
            parameters = {"data": str(bank), "target": "y", "drop": "duration"}
            yield against_script("Benchmark template, bank", "benchmark", parameters, folder)
        yield against_script("Backtest template, synthetic panel", "backtest", {}, folder)
        demo = command([*LAB, "demo"], folder, before=lambda: shutil.rmtree(folder / "results"))
        yield Row("`fineness-lab demo`", demo, goal=("extra", 60))
