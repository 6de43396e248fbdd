"""The one pool: parallel tasks with time limits, crash isolation and Dask."""

from fineness_lab.workers.lane import Outcome
from fineness_lab.workers.pool import resolve_jobs, run_tasks, warm_up

__all__ = ["Outcome", "resolve_jobs", "run_tasks", "warm_up"]
