import argparse
import functools
import importlib
import os
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

from fineness_lab.engine.workers import run_tasks, state

MINE = """
import dataclasses, enum, functools, threading
import numpy as np
from settings import C

K = 1
MISSING = object()
OPTIONS = {"k": 1}
GUARDED = {"lock": threading.Lock(), "k": 1}
LARGE = np.zeros(200_000)
NAMES = {"a", "b", "c", "d"}

class Kind(enum.Enum):
    A = 1

@dataclasses.dataclass
class Config:
    k: int = 1

CONFIG = Config()

class Model:
    K = 1

    def method(self):
        return 1

    @staticmethod
    def static():
        return 1

def function():
    return 1

def default(marker=MISSING, options=OPTIONS):
    return options["k"] if marker is MISSING else None

@functools.cache
def cached():
    return K

def total():
    return (
        K + C + Model.K + Model().method() + Model.static() + function() + default()
        + GUARDED["k"] + LARGE.sum() + CONFIG.k + Kind.A.value
    )
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (tmp_path / "settings.py").write_text("C = 1")
    (tmp_path / "mine.py").write_text(MINE)
    yield importlib.import_module("mine")
    del sys.modules["mine"], sys.modules["settings"]


def in_worker(expression, **options):
    def evaluate(*_):
        return eval(expression, {"mine": importlib.import_module("mine"), "os": os})

    (outcome,) = run_tasks(evaluate, [0], jobs=1, **options)
    return outcome.error or outcome.value


def edit_unseen(file, old, new):
    """The same size and the same time, which Python's bytecode cache takes for the same file."""
    before = file.stat()
    file.write_text(file.read_text().replace(old, new, 1))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = [
    "mine.K = 2",
    "mine.C = 2",
    "mine.Model.K = 2",
    "mine.Model.method = lambda self: 2",
    "mine.Model.static = staticmethod(lambda: 2)",
    "mine.function = lambda: 2",
    "mine.function = functools.wraps(mine.function)(lambda old=mine.function: old() + 1)",
    "mine.OPTIONS['k'] = 2",
    "mine.GUARDED['k'] = 2",
    "mine.LARGE[123_457] = 1",
    "mine.CONFIG.k = 2",
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_import_reaches_the_worker_and_the_digest(mine, change):
    before = state.state_digest()
    assert in_worker("mine.total()") == mine.total() == 10
    assert state.state_digest() == before
    exec(change, {"mine": mine, "functools": functools})
    assert in_worker("mine.total()") == mine.total() == 11
    assert in_worker("mine.total()", module_state=False) == 10
    assert state.state_digest() != before


@pytest.mark.parametrize(
    ("value", "old", "new"),
    [
        ("functools.partial(max, 1)", "1", "2"),
        ("argparse.Namespace(k=1)", "1", "2"),
        ("lambda x: x + x", "+", "*"),
        ("lambda xs: [x in {'a', 'b'} for x in xs]", "'b'", "'c'"),
        ("{'lock': threading.Lock(), 'k': np.ones(10**5)}", "ones", "zeros"),
        ("{'k': np.ones(10**5), 'lock': threading.Lock()}", "ones", "zeros"),
        ("np.arange(4_100_000) == 1", "== 1", "== 3"),
    ],
)
def test_the_digest_tells_any_two_values_apart(mine, value, old, new):
    names = vars(mine) | {"__name__": "__main__", "argparse": argparse}
    digests = []
    for source in (value, value, value.replace(old, new)):
        mine.K = eval(source, names)
        digests.append(state.state_digest())
    assert digests[0] == digests[1] != digests[2]


def test_a_patch_that_cannot_travel_is_an_error_and_not_the_old_function(mine):
    lock = threading.Lock()
    mine.function = lambda: lock.locked()
    assert in_worker("mine.K") == 1
    assert "mine.function was replaced" in in_worker("mine.total()")


def test_a_worker_stays_warm_and_keeps_nothing_of_the_users_modules(mine):
    first = in_worker("os.getpid(), mine.cached(), mine.OPTIONS.pop('k')")
    mine.K = 2
    assert in_worker("os.getpid(), mine.cached(), mine.OPTIONS.pop('k')") == (first[0], 2, 1)


@pytest.mark.parametrize("seen_before", [True, False])
def test_an_edited_module_and_its_importers_run_as_on_disk(mine, tmp_path, seen_before):
    if seen_before:
        assert in_worker("mine.C") == 1
    edit_unseen(tmp_path / "settings.py", "1", "7")
    assert in_worker("mine.C") == 7


def test_an_edited_function_is_noticed_without_a_bytecode_file(mine, tmp_path):
    os.remove(mine.__spec__.cached)
    edit_unseen(tmp_path / "mine.py", "K = 1", "K = 3")
    edit_unseen(tmp_path / "mine.py", "return 1", "return 3")
    assert in_worker("mine.K, mine.Model().method()") == (3, 3)


def test_an_edited_constant_is_noticed_by_the_time_of_the_last_read(mine, tmp_path):
    settings = tmp_path / "settings.py"
    os.remove(sys.modules["settings"].__spec__.cached)
    for file in (settings, control := tmp_path / "control"):
        file.write_text("C = 7")
        os.utime(file, (1e9, 1e9 + 1))
    control.read_text()
    if sys.platform != "linux" or control.stat().st_atime == 1e9:
        pytest.skip("this file system does not note reads")
    assert in_worker("mine.C") == 7


def test_a_reloaded_module_carries_its_state_again(mine, tmp_path):
    in_worker("mine.K")
    (tmp_path / "mine.py").write_text(MINE + "NEW = 1")
    importlib.reload(mine).K = 5
    assert in_worker("mine.K, mine.NEW") == (5, 1)


def test_a_module_that_patches_a_library_does_so_once(mine, tmp_path):
    patch = "import colorsys\ncolorsys.n = lambda old=getattr(colorsys, 'n', int): old() + 1"
    (tmp_path / "patcher.py").write_text(patch)
    assert [in_worker("__import__('patcher').colorsys.n()") for _ in "ab"] == [1, 1]


def test_a_large_variable_stays_behind_unless_it_differs(mine):
    mine.LARGE = np.ones(1_000_000)
    assert sum(len(v.pickled or b"") for v in state.snapshot()["mine"].variables) < 20_000
    assert in_worker("mine.LARGE.sum()") == 1_000_000


def test_the_digest_is_the_same_in_every_process(mine, tmp_path):
    script = "import mine, fineness_lab.engine.workers.state as s; print(s.state_digest())"
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        for seed in "12"
    }
    assert len(digests) == 1


def test_a_cluster_gets_the_state_and_outlasts_having_no_worker(mine):
    distributed = pytest.importorskip("distributed")
    mine.K, mine.LARGE[5] = 2, 1

    def total(_, task):
        return importlib.import_module("mine").total() + task

    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        threading.Timer(0.3, cluster.scale, [1]).start()
        values = []
        for outcome in run_tasks(total, range(4), cluster=client):
            values.append(outcome.value)
            if len(values) == 1:
                # The only worker goes, and with it the job's data.
                (pid,) = client.run(os.getpid).values()
                psutil.Process(pid).kill()
    assert sorted(values) == [12, 13, 14, 15]
