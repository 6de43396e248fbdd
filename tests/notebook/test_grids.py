"""Grids whose notebooks really run. `test_grid_results.py` has what needs no kernel."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import fineness_lab as fl
from fineness_lab.engine.workers import pool
from fineness_lab.experiments.notebook.parameters import prepare
from fineness_lab.experiments.notebook.template import load_template
from fineness_lab.experiments.notebook.unseen import reads_unseen

STUDY = """
import builtins, os, random
import fineness_lab as fl
import weights

with open("calls.log", "a") as log:
    print(n, seed, file=log)
if n == 2 and os.path.exists("power cut"):
    raise OSError("no power")
left = "mark" in dir() or hasattr(builtins, "mark") or "MARK" in os.environ or weights.SEEN
mark = builtins.mark = os.environ["MARK"] = weights.SEEN = "left behind"
fl.log_metrics(error=weights.W * n * random.Random(seed).random() + n, left=bool(left))
"""


def calls():
    found = sorted(Path("calls.log").read_text().splitlines())
    Path("calls.log").unlink()
    return found


def draw(seed):
    import random

    return random.Random(seed).random()


def test_a_grid_reports_failures_resumes_and_carries_its_code(notebook, lab, project, monkeypatch):
    Path("weights.py").write_text("W, SEEN = 2, None")
    Path("power cut").touch()
    path = notebook(STUDY, parameters="n = 5\nseed = 9\nlabel = 'x'")
    code, printed, _ = lab("run", path, "--grid", "n", "1,2", "--seeds", 2, "--jobs", 1)
    assert (code, len(calls())) == (1, 4)
    assert "2 of 4 runs failed" in printed
    assert "Failed: n=2, seed=0: Stopped in cell 2 of study" in printed
    assert "no power" in fl.load_grid().notebook(n=2, seed=1).read_text()

    Path("power cut").unlink()
    g = fl.run_grid(path, {"n": [1, 2]}, seeds=2, jobs=1)
    assert calls() == ["1 1", "2 0", "2 1"]  # those that failed, and one that vouches for the rest
    expected = [2 * n * draw(seed) + n for n in (1, 2) for seed in (0, 1)]
    assert g.frame().to_dict("list") == {
        "n": [1, 1, 2, 2],
        "seed": [0, 1, 0, 1],
        "error": expected,
        "left": [False] * 4,
    }
    difference = g.metric("error", n=2) - g.metric("error", n=1)
    assert difference.paired
    assert difference.se == pytest.approx(stats.sem(np.subtract(expected[2:], expected[:2])))
    assert len(fl.runs(config={"n": 2, "label": "x"})) == 2
    assert fl.runs(config={"n": 5}).empty

    Path("weights.py").write_text("W, SEEN = 3, None")
    report = fl.reproduce(g.point(n=2, seed=1))
    assert (report.status, report.code_drift) == ("not_reproduced", ["weights.py"])
    assert "+W, SEEN = 3, None" in repr(report)

    shutil.copytree("results", (other := project.with_name("other")) / "results")
    shutil.rmtree(project)
    monkeypatch.chdir(other)
    assert fl.reproduce(fl.load_grid().point(n=2, seed=1), code="recorded").status == "reproduced"
    assert not Path("weights.py").exists()


def test_a_new_input_of_one_setting_is_seen_and_a_whole_grid_reproduces(notebook):
    Path("b.txt").write_text("2")
    source = """
        import pathlib, fineness_lab as fl
        file = pathlib.Path(name + ".txt")
        fl.log_metrics(x=float(file.read_text()) if file.exists() else 0)
    """
    path = notebook(source, parameters="name = ''")
    fl.run_grid(path, [{"name": "a"}, {"name": "b"}], jobs=1)
    Path("a.txt").write_text("7")
    g = fl.run_grid(path, [{"name": "a"}, {"name": "b"}], jobs=1)
    assert list(g.frame().x) == [7, 2]
    assert fl.reproduce(g.record, jobs=1).headline.startswith("3 of 3 metrics came back")


def test_runs_that_share_a_scratch_file_do_not_read_each_others(notebook):
    source = """
        import os, time, fineness_lab as fl
        with open("scratch", "w") as file:
            file.write(str(n))
        os.makedirs(f"wrote {n}", exist_ok=True)
        while not os.path.exists(f"wrote {3 - n}"):
            time.sleep(0.01)
        fl.log_metrics(x=int(open("scratch").read()))
    """
    g = fl.run_grid(notebook(source, parameters="n = 0"), {"n": [1, 2]}, jobs=2, timeout=120)
    assert list(g.frame().x) == [1, 2]
    assert "One run wrote scratch and another read it" in repr(g)


def test_a_grid_runs_on_dask_and_says_when_every_run_failed(notebook):
    distributed = pytest.importorskip("distributed")
    path = notebook("import fineness_lab as fl\nfl.log_metrics(x=1 / n)", parameters="n = 0")
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 1}
    with distributed.Client(dashboard_address=None, **options) as client:
        assert list(fl.run_grid(path, {"n": [4]}, cluster=client).frame().x) == [0.25]
    with pytest.raises(fl.NotebookFailed, match=r"Every run failed.*ZeroDivision") as caught:
        fl.run_grid(path, {"n": [0]})
    assert json.loads(caught.value.notebook.read_text())["cells"]
    assert len(fl.runs()) == 1


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"methd": ["a"]}, {}, "no parameter 'methd'. Did you mean 'method'"),
        ([{"n": 1}, {"m": 2}], {}, "no parameter 'm'"),
        ({"n": range(10**30)}, {}, "the limit is 10,000"),
        ({"n": range(200), "method": range(20)}, {"seeds": 3}, "12,000 runs"),
        ({"n": [1]}, {"seeds": 10**12}, "the limit is 10,000"),
        ({"n": [1]}, {"seeds": [1, 1]}, "different seeds"),
        ({"n": [1]}, {"seeds": 0}, "at least 1"),
        ({"n": []}, {}, "one or more values"),
        ({"n": iter([1])}, {}, "one or more values"),
        ([], {}, "A grid is a mapping of lists"),
        ({"n": [0.3, 0.1 + 0.2]}, {}, "equal: n=0.3 and n=0.30000000000000004"),
        ([{"n": 5}, {"method": "a"}], {}, "equal: n=5, method=a and"),
        ({"n": [object()]}, {}, "holds a object"),
        ({"n": [1]}, {"parameters": {"n": 2}}, "is given a value too"),
        ({"seed": [1, 2]}, {"seeds": 3}, "given twice"),
        ([{"n": 1, "seed": 2}], {}, "leave 'seed' out"),
        ({"api_key": ["abcd", "efgh"]}, {}, "credential"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_starts(
    grid, options, message, notebook, monkeypatch
):
    monkeypatch.setattr(pool, "_in_workers", None)
    path = notebook("1", parameters="n, method, seed, api_key = 5, 'a', 0, None")
    with pytest.raises(fl.InputError, match=message):
        fl.run_grid(path, grid, **options)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("cell", "module", "unseen"),
    [
        ("%time x = pd.read_csv(name)\nimport mine", "np.load(name); pd.read_excel(name)", False),
        ("import polars as pl\npl.read_csv(name)", "", True),
        ("import mine", "def f(name):\n    return pq.ParquetFile(name)", True),
        ("lines = !cat {name}", "", True),
    ],
)
def test_reads_that_no_watcher_sees_are_recognised(cell, module, unseen, notebook):
    prepared = prepare(load_template(notebook(cell)), {})
    imports = {"modules": {"mine.py": {"name": "mine", "text": module}}}
    assert reads_unseen(prepared, imports, {"name": "a"}) is unseen
