import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil
import pytest

import fineness_lab as fl

BUSY = """
import pathlib, time
from fineness_lab.engine.workers import run_tasks

def wait(shared, task):
    pathlib.Path("working").touch()
    time.sleep(300)

list(run_tasks(wait, [0], jobs=1))
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def running(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def partial_notebook():
    (path,) = Path("results/unfinished").iterdir()
    with pytest.raises(fl.ReproduceError, match="holds no runs"):
        fl.load_record("latest")
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    return notebook


def test_a_failed_cell_gives_the_cell_and_the_cause(notebook, lab):
    path = notebook("print('so far')", "a = 1\nb = a / k", "print('never')", parameters="k = 1")
    code, _, error = lab("run", path, "-p", "k", "0")
    assert (code, error.count("\n")) == (2, 1)
    assert "cell 3 of study, at `b = a / k`: ZeroDivisionError: division by zero" in error
    before, failed, after = partial_notebook().cells[2:]
    assert before.outputs[0].text == "so far\n"
    assert failed.outputs[0].ename == "ZeroDivisionError"
    assert not after.outputs


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import sys; sys.exit(0)", "cell 2 of study.*sys.exit"),
        ("import os; os._exit(0)", "kernel died in cell 2"),
        ("exit()", "kernel died in cell 2"),
    ],
)
def test_a_notebook_that_stops_halfway_is_no_run(notebook, source, message):
    path = notebook("import fineness_lab as fl; fl.log_metrics(a=1)", source, "2")
    with pytest.raises(fl.NotebookFailed, match=message):
        fl.run_notebook(path)
    assert partial_notebook().cells[2].execution_count is None


def test_a_kernel_that_holds_the_gil_ends_with_the_command(notebook):
    source = "import re; open('working', 'w'); re.match('(a+)+b', 'a' * 99)"
    with subprocess.Popen(
        [sys.executable, "-m", "fineness_lab", "run", notebook(source)]
    ) as command:
        wait_until(lambda: Path("working").exists() or command.poll() is not None)
        family = psutil.Process(command.pid).children(recursive=True)
        command.kill()
    assert family
    wait_until(lambda: not any(map(running, family)))


@pytest.mark.parametrize("arguments", ["run study.ipynb", "reproduce latest", "runs > listed"])
def test_a_disk_that_takes_no_write_gives_one_line(notebook, arguments):
    notebook("1")
    script = f'ulimit -f 0; "$0" -m fineness_lab {arguments}'
    done = subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("fineness-lab: Cannot")


def test_the_time_limit_ends_a_kernel_that_ignores_signals(notebook):
    before = set(psutil.Process().children())
    source = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(300)"
    with pytest.raises(fl.NotebookFailed, match="limit of 2 s ran out"):
        fl.run_notebook(notebook(source), timeout=2)
    assert not [child for child in psutil.Process().children() if child not in before]
    partial_notebook()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_kernel_or_worker(notebook, stop):
    command = subprocess.Popen(
        [sys.executable, "-m", "fineness_lab", "run", notebook(BUSY)],
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: Path("working").exists() or command.poll() is not None)
    family = psutil.Process(command.pid).children(recursive=True)
    assert len(family) >= 2
    command.send_signal(stop)
    error = command.communicate()[1]
    if stop == signal.SIGKILL:
        wait_until(lambda: not any(map(running, family)))
    else:
        assert (command.returncode, error) == (130, "fineness-lab: interrupted\n")
        assert not any(map(running, family))
        partial_notebook()
