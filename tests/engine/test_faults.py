import errno
import os
import random
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import fineness_lab as fl
from fineness_lab.engine.files import sha256
from fineness_lab.engine.store import run_folders
from tests.engine import faults
from tests.engine.faults import fitted, operations, striking, supplied

RESULTS = Path("results")
IMPORTABLE = {"PYTHONPATH": str(Path(__file__).parents[2])}


def whole_history(earlier=()):
    """Every visible run has all of its files and gives its recorded numbers, and none was lost."""
    records = [fl.load_record(folder) for folder in run_folders(RESULTS)]
    assert records[: len(earlier)] == list(earlier)
    # The fits of a killed run may be kept as a snapshot, which is no run.
    for folder in RESULTS.glob("runs/*/*"):
        assert (folder / "record.json").is_file() or (folder / "snapshot.json").is_file()
    for record in records:
        for name, expected in record.files.items():
            assert sha256((record.folder / name).read_bytes()) == expected
    for record in records[len(earlier) :]:
        loaded = fl.load_comparison(record.folder).results.recorded_metrics()
        assert all(found.ok for found in fl.compare_metrics(record.metrics, loaded))
    # A current folder gathers the fits of many runs. It gives whole ones, or a clear error.
    for current in RESULTS.glob("*/comparison.json"):
        with suppress(fl.LabError):
            assert fl.load_comparison(current.parent).results.recorded_metrics()
    return records


def test_twenty_kills_lose_nothing_and_the_next_run_succeeds(project):
    fitted(0), supplied(0)
    counts = {job: operations(lambda job=job: job(1)) for job in (fitted, supplied)}
    history, moments, kills = whole_history(), random.Random(0), 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, faults.__file__], **pipes) as killer:
        for seed in range(2, 40):
            job = supplied if seed % 5 else fitted
            print(job.__name__, seed, moments.randrange(counts[job]), file=killer.stdin, flush=True)
            code = int(killer.stdout.readline())
            assert code in (0, -signal.SIGKILL)
            history = whole_history(history)
            again = job(seed)
            assert again.record.metrics == job(seed, out="../clean").record.metrics
            history = whole_history(history)
            assert history[-1] == again.record
            if (kills := kills + bool(code)) == 20:
                break
    assert kills == 20


def test_a_disk_that_fills_at_any_moment_gives_one_line_and_loses_nothing(project):
    def no_space():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    fitted(0)
    count = operations(lambda: fitted(1))
    history, failures = whole_history(), 0
    for moment in range(0, count, 3):
        try:
            with striking(no_space, moment):
                fitted(2 + moment)
        except fl.LabError as error:
            assert "No space left on device. Earlier results are intact" in str(error)
            failures += 1
        history = whole_history(history)
        assert not [*RESULTS.rglob("*.partial"), *RESULTS.glob(".staging/*")]
    assert failures >= count // 4
    assert fl.reproduce(fitted(2).record, jobs=1)
    with striking(no_space, 0):
        assert fl.reproduce(history[0], jobs=1)


def test_a_read_only_folder_refuses_a_run_and_allows_a_reproduction(project):
    # The superuser ignores permissions, unless the command gives up that power.
    humble = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if humble and (not shutil.which("setpriv") or subprocess.run([*humble, "true"]).returncode):
        pytest.skip("no folder is read-only for this user")

    def lab(*arguments):
        command = [*humble, sys.executable, "-m", "fineness_lab", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    supplied(0)
    paths = sorted(RESULTS.rglob("*"))
    subprocess.run(["chmod", "-R", "a-w", RESULTS], check=True)
    try:
        refused, allowed = lab("run", "benchmark"), lab("reproduce", "latest")
    finally:
        subprocess.run(["chmod", "-R", "u+w", RESULTS], check=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "Permission denied" in refused.stderr
    assert (allowed.returncode, allowed.stdout[:10]) == (0, "REPRODUCED")
    assert sorted(RESULTS.rglob("*")) == paths


def test_two_processes_share_an_output_folder(project):
    script = """
import sys
from tests.engine.faults import fitted, supplied
fitted(0, out=f"../warm-up-{sys.argv[1]}")
print(flush=True), input()
for turn in range(3):
    fitted(int(sys.argv[1]) + turn), supplied(int(sys.argv[1]) + turn)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | IMPORTABLE}
    both = [subprocess.Popen([sys.executable, "-c", script, seed], **pipes) for seed in "15"]
    for process in both:
        process.stdout.readline()
    for process in both:
        process.stdin.write(b"\n")
        process.stdin.flush()
    for process in both:
        process.communicate()
        assert process.returncode == 0
    history = whole_history()
    assert len({record.run_id for record in history}) == 12
    seeds = sorted(record.config["seeds"][0] for record in history if record.name == "wine")
    assert seeds == [1, 2, 3, 5, 6, 7]
    assert all(fl.reproduce(record, jobs=1) for record in history)
