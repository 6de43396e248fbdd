import importlib
import mmap
import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
import psutil
import pytest

from fineness_lab.engine.workers import run_tasks


def by_index(outcomes):
    return sorted(outcomes, key=lambda outcome: outcome.index)


def test_each_kind_of_failure_becomes_an_outcome_and_the_rest_go_on():
    def misbehave(shared, task):
        if task == "raise":
            raise KeyError("x")
        if task == "die":
            os._exit(7)
        if task == "exit":
            sys.exit(0)
        if task in ("hang", "swell"):
            held = np.ones(80_000_000 if task == "swell" else 1)
            time.sleep(60 * held[0])
        return shared + task

    tasks = ["raise", "die", "hang", "exit", "ok"]
    outcomes = by_index(run_tasks(misbehave, tasks, shared="is ", timeout=3))
    assert [o.error_kind for o in outcomes] == ["error", "crash", "timeout", "error", None]
    assert (outcomes[1].exit_code, outcomes[4].value) == (7, "is ok")
    (swollen,) = run_tasks(misbehave, ["swell"], memory_limit_mb=500)
    assert swollen.error_kind == "memory"


def test_a_worker_that_holds_much_data_keeps_its_job():
    def hold(kept, task):
        kept.append(np.ones(50_000_000 if task == 0 else 1))
        time.sleep(0.6)
        return len(kept)

    assert [o.value for o in run_tasks(hold, range(3), shared=[], jobs=1)] == [1, 2, 3]


def test_workers_stay_warm_unless_fresh_ones_are_asked_for():
    def pids(**options):
        return {o.value for o in run_tasks(lambda *_: os.getpid(), range(2), jobs=1, **options)}

    assert pids() == pids() != {os.getpid()}
    assert len(pids(isolation="fresh") - pids()) == 2


def test_a_warm_worker_never_runs_a_module_as_it_was_before_an_edit(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for version in ("old", "newer"):
        (tmp_path / "edited_module.py").write_text(f"VERSION = {version!r}")
        (outcome,) = run_tasks(lambda *_: importlib.import_module("edited_module").VERSION, [0])
        assert outcome.value == version


@pytest.mark.parametrize("first", ["joblib", "fineness_lab.engine.workers"])
def test_the_users_own_joblib_still_works(first):
    script = (
        f"import {first}, joblib, numpy as np\n"
        "from fineness_lab.engine.workers import run_tasks\n"
        "print(*(o.value for o in run_tasks(max, [1], shared=0)))\n"
        "print(*joblib.Parallel(2)(joblib.delayed(len)(np.ones(10**6)) for _ in 'ab'))\n"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.stdout.split(), run.stderr) == (["1", "1000000", "1000000"], "")


def test_a_script_needs_no_main_guard_and_its_workers_die_with_it(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, time\n"
        "from fineness_lab.engine.workers import run_tasks\n"
        "for outcome in run_tasks(lambda _, s: time.sleep(s) or os.getpid(), [0, 60], jobs=1):\n"
        "    print(outcome.value, flush=True)\n"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    for _ in range(100):
        try:
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    pytest.fail("the worker outlived its parent")


def test_large_arrays_arrive_whole_and_a_write_stays_in_its_worker():
    block = np.random.default_rng(0).normal(size=(30_000, 6))
    dates = np.arange(50_000).astype("datetime64[s]")
    arrays = [block, block.T, block[:, :5], block.T[:5], block[::-1], dates, dates.astype("U20")]
    frame = pd.DataFrame(block).assign(text="a", when=dates[:30_000]).drop(columns=5)

    def echo(shared, _):
        seen = [array.copy(order="K") for array in shared[0]], shared[1].copy()
        shared[0][0][:] = 0
        return *seen, [isinstance(array.base, mmap.mmap | memoryview) for array in shared[0]]

    for outcome in run_tasks(echo, range(2), shared=(arrays, frame), jobs=1, isolation="fresh"):
        seen, table, mapped = outcome.value
        assert all(mapped)
        for mine, theirs in zip(arrays, seen, strict=True):
            np.testing.assert_array_equal(mine, theirs, strict=True)
        pd.testing.assert_frame_equal(table, frame)


def test_the_caller_makes_no_copy_of_large_shared_data():
    view = np.ones((200_000, 20))[:, :19]
    list(run_tasks(max, [0], shared=0, jobs=1))
    tracemalloc.start()
    (outcome,) = run_tasks(lambda x, _: x.sum(), [0], shared=view, jobs=1, module_state=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome.value == view.size
    assert peak < view.nbytes / 10
