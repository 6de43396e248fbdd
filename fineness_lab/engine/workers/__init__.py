"""The one pool: parallel tasks with time limits, crash isolation and Dask."""

from fineness_lab.engine.workers.pool import resolve_jobs, run_tasks, warm_up
from fineness_lab.engine.workers.worker import Outcome

__all__ = ["Outcome", "resolve_jobs", "run_tasks", "warm_up"]
