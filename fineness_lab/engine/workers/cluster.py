"""The same tasks on a Dask cluster. Each runs in a local worker there, under the same limits."""

import os
import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from fineness_lab.engine.workers.state import Request, Variable
from fineness_lab.engine.workers.worker import Job, Outcome
from fineness_lab.errors import LabError
from fineness_lab.usercode import is_user_file

Runner = Callable[[Job, list[bytes]], Iterator[Outcome]]


def on_cluster(
    cluster: Any, runner: Runner, job: Job, tasks: list[bytes]
) -> Generator[Outcome, None, None]:
    try:
        import dask
        import distributed
    except ImportError:
        raise LabError('A cluster needs Dask: in your clone, `pip install ".[dask]"`.') from None
    path = tuple(os.path.abspath(entry) for entry in sys.path if is_user_file(str(entry)))
    remote = replace(job, large_variable=lambda _: [], extra_path=path)
    with ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
            except (OSError, ValueError) as error:
                raise LabError(f"Cannot reach the Dask scheduler: {error}") from None

        # Data goes as a task's result. Scattered data needs a worker now, and dies with it.
        def upload(value: object) -> Any:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
                return client.submit(_unwrap, _Opaque(value), pure=False)

        sent = upload(remote)
        answers: dict[tuple[str, tuple[Any, ...]], Any] = {}
        futures: dict[Any, int] = {}
        ended = distributed.as_completed(loop=client.loop)

        def submit(index: int) -> None:
            arguments = (runner, sent, tasks[index], *answers.values())
            future = client.submit(_run_here, *arguments, pure=False, priority=-index)
            futures[future] = index
            ended.add(future)

        stack.callback(lambda: client.status != "running" or client.cancel(list(futures)))
        for index in range(len(tasks)):
            submit(index)
        for future in ended:
            index = futures.pop(future)
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = Outcome(index, None, "the Dask worker died", "crash")
            except CancelledError as error:
                raise LabError(f"The Dask cluster dropped the tasks: {error}") from None
            if isinstance(result, Outcome):
                yield replace(result, index=index)
                continue
            # The task imported a module with a large variable, and must run again with it.
            for request in result:
                if request[:2] not in answers:
                    answers[request[:2]] = upload((request[:2], job.large_variable(request)))
            submit(index)


class _Opaque:
    """Keeps Dask from searching a value for futures."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(wrapped: _Opaque) -> Any:
    return wrapped.value


def _run_here(runner: Runner, job: Job, task: bytes, *answers: Any) -> Outcome | list[Request]:
    known, unanswered = dict(answers), []

    def large_variable(request: Request) -> list[Variable]:
        if request[:2] not in known:
            unanswered.append(request)
        return known.get(request[:2], [])

    (outcome,) = runner(replace(job, large_variable=large_variable), [task])
    return unanswered or outcome
