import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from fineness_lab.engine.workers import run_tasks

# The task starts joblib workers, and then holds the GIL in a match that never ends.
STUCK = """
import re, sys, joblib, psutil
from fineness_lab.engine.workers import run_tasks

def stuck(shared, task):
    joblib.Parallel(2)(joblib.delayed(abs)(n) for n in (1, 2))
    print(*(p.pid for p in psutil.Process().parent().children(recursive=True)), flush=True)
    re.match("(a+)+b", "a" * 99)

list(run_tasks(stuck, [0], shared=bytearray(10**6), jobs=1))
"""


def all_end(pids):
    def running(pid):
        with suppress(psutil.Error):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 30
    while any(map(running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(running, pids))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_caller(stop):
    with subprocess.Popen([sys.executable, "-c", STUCK], stdout=subprocess.PIPE) as caller:
        pids = [int(pid) for pid in caller.stdout.readline().split()]
        caller.send_signal(stop)
    assert len(pids) >= 3
    assert all_end(pids)


@pytest.mark.parametrize("ending", ["timeout", "crash"])
def test_no_process_outlives_its_task(tmp_path, ending):
    def start_one(file, _):
        file.write_text(str(subprocess.Popen(["sleep", "300"]).pid))
        time.sleep(300) if ending == "timeout" else os._exit(1)

    (outcome,) = run_tasks(start_one, [0], shared=tmp_path / "pid", jobs=1, timeout=1)
    assert outcome.error_kind == ending
    assert all_end([int((tmp_path / "pid").read_text())])


def test_a_worker_that_was_killed_while_idle_is_replaced():
    (first,) = run_tasks(lambda *_: os.getpid(), [0], jobs=1)
    psutil.Process(first.value).kill()
    (second,) = run_tasks(lambda *_: os.getpid(), [0], jobs=1)
    assert second.value not in (None, first.value)
