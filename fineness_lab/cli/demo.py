"""The whole job on built-in data: compare models, reproduce that, backtest, and certify."""

from collections.abc import Callable
from pathlib import Path

from fineness_lab.engine.store import DEFAULT_OUT
from fineness_lab.experiments.notebook.runs import NotebookRun, run_notebook

FIRST_NOTEBOOK = Path("notebooks", "01_start_here.ipynb")


def run_demo(show: Callable[[NotebookRun], None], out: str | Path = DEFAULT_OUT) -> str:
    """Gives the reproduction's outcome. The other verdicts are about the data, not the lab."""

    def step(title: str, template: str, **parameters: str) -> NotebookRun:
        print(f"== {title}", flush=True)
        run = run_notebook(template, parameters, out=out)
        show(run)
        print()
        return run

    title = "Compare models on scikit-learn's breast cancer data"
    compared = step(title, "benchmark", data="breast_cancer")
    again = step("Compute that again from its record", "reproduce", ref=str(compared.folders[-1]))
    step("Backtest a forecaster on a synthetic panel", "backtest")
    print("== The comparison's ledger, now that it has been reproduced", flush=True)
    from fineness_lab.experiments.comparison.comparison import load_comparison

    print(load_comparison(compared.folders[-1]).certify(), end="\n\n")
    if FIRST_NOTEBOOK.is_file():
        print(f"Next: open {FIRST_NOTEBOOK}. `fineness-lab lab` does that in JupyterLab.")
    else:
        print(f"Next: `fineness-lab lab` copies the guided notebooks and opens {FIRST_NOTEBOOK}.")
    return again.outcome or "FAIL"
