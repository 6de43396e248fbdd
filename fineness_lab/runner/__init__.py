"""Run a notebook in a fresh kernel, and keep what it takes to run it again."""

from fineness_lab.runner.runs import NotebookFailed, NotebookRun, run_notebook
from fineness_lab.runner.session import log_metrics, log_timings, use_data

__all__ = [
    "NotebookFailed",
    "NotebookRun",
    "log_metrics",
    "log_timings",
    "run_notebook",
    "use_data",
]
