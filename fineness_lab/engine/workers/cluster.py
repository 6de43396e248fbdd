"""The same tasks on a Dask cluster. Each runs in a local worker there, under the same limits."""

import multiprocessing
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from fineness_lab.engine.workers.lane import Job, Outcome
from fineness_lab.errors import LabError

Runner = Callable[[Job, list[bytes]], Iterator[Outcome]]


def on_cluster(
    cluster: Any, runner: Runner, job: Job, tasks: list[bytes]
) -> Generator[Outcome, None, None]:
    try:
        import distributed
    except ImportError:
        raise LabError('A cluster needs Dask: in your clone, `pip install ".[dask]"`.') from None
    with ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
            except (OSError, ValueError) as error:
                raise LabError(f"Cannot reach the Dask scheduler: {error}") from None
        sent = client.scatter(job, hash=False)
        futures = {
            client.submit(_run_here, runner, sent, task, pure=False, priority=-index): index
            for index, task in enumerate(tasks)
        }
        stack.callback(client.cancel, list(futures))
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield replace(future.result(), index=futures[future])
            except distributed.KilledWorker:
                yield Outcome(futures[future], None, "the Dask worker died", "crash")


def _run_here(runner: Runner, job: Job, task: bytes) -> Outcome:
    # Dask's workers are daemons, which may not start processes. Ours end with their parent anyway.
    multiprocessing.current_process().daemon = False
    (outcome,) = runner(job, [task])
    return outcome
