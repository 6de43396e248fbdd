import json
import shutil
import sys
from importlib import metadata
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import fineness_lab as fl

STUDY = """
import random
import time

import numpy as np

import fineness_lab as fl
from weights import WEIGHT

table, other = fl.use_data(data), fl.use_data("other.csv")
noisy = scale * WEIGHT * table.x + np.random.normal(size=len(table)) + random.random()
order = int("".join({"1", "2", "3", "4", "5", "6", "7"}))
fl.log_metrics(mean=fl.Estimate.from_samples(noisy), rows=len(table) + len(other), order=order)
fl.log_timings(fit=time.time())
"""


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path("results").rglob("*") if path.is_file())


def test_a_notebook_reproduces_after_its_project_moved(notebook, project, monkeypatch):
    Path("weights.py").write_text("WEIGHT = 2")
    Path("other.csv").write_text("a,b\n1,2\n")
    table = pd.DataFrame({"x": [1.5, 2.5, 4.0, 8.0], "y": list("abab")})
    table.to_csv("table.csv", index=False)
    path = notebook(STUDY, parameters="data = None\nscale = 1")
    run = fl.run_notebook(path, {"data": "table.csv", "scale": 10}, seed=4)

    record = run.record
    assert (record.kind, record.name, record.seeds["numpy"]) == ("notebook", "study", 4)
    assert record.metrics["mean"] == pytest.approx(80, abs=3)
    assert record.errors["mean"] > 0
    assert list(record.details["timings"]) == ["fit"]
    assert record.data.content_sha256 == fl.fingerprint_panel(table).content_sha256
    executed = nbformat.read(run.notebook, 4)
    nbformat.validate(executed)
    assert [cell.execution_count for cell in executed.cells[1:]] == [1, 2, 3]

    Path(path).unlink()
    moved = shutil.move(project, project.with_name("moved"))
    monkeypatch.chdir(project.parent)
    record = fl.load_record("latest", out=moved / "results")
    assert fl.reproduce(record).status == "reproduced"

    (moved / "table.csv").unlink()
    table.assign(x=table.x + 1).to_parquet("shifted.parquet")
    report = fl.reproduce(record, panel_path="shifted.parquet", allow_data_mismatch=True)
    assert report.status == "not_reproduced"
    assert report.comparisons[0].abs_diff == pytest.approx(20)
    assert fl.load_record("latest", out=moved / "results") == record

    (moved / "other.csv").write_text("a,b\n1,3\n")
    with pytest.raises(fl.DataMismatchError, match="column 'b'"):
        fl.reproduce(record, panel=table)
    source = record.folder / "source.ipynb"
    source.write_text(source.read_text().replace("scale * WEIGHT", "scale"))
    with pytest.raises(fl.ReproduceError, match="was changed since the run"):
        fl.reproduce(record, panel=table)


def test_a_table_made_in_the_kernel_is_kept_and_handed_back(notebook):
    source = """
        import numpy as np, pandas as pd, fineness_lab as fl
        table = fl.use_data(pd.DataFrame({"x": np.random.default_rng().normal(size=5)}))
        fl.log_metrics(total=table.x.sum())
    """
    report = fl.reproduce(fl.run_notebook(notebook(source)).record)
    assert report.status == "reproduced"
    assert "built another table this time (other values in column 'x')" in report.notes[0]


def test_an_unseeded_generator_does_not_reproduce(notebook, lab):
    path = notebook(
        "import numpy as np, fineness_lab as fl",
        "fl.log_metrics(m=fl.Estimate.from_samples(np.random.default_rng().normal(size=99)))",
    )
    code, printed, _ = lab("run", path, "--out", "elsewhere")
    assert (code, printed[:3]) == (0, "m: ")
    code, printed, _ = lab("reproduce", "latest", "--out", "elsewhere")
    assert code == 1
    assert "NOT REPRODUCED" in printed
    assert "times its standard error" in printed
    evidence = fl.load_record("latest", out="elsewhere").folder / "evidence"
    assert sorted(path.suffix for path in evidence.iterdir()) == [".ipynb", ".json"]
    assert not Path("results").exists()


def test_the_input_is_recorded_as_it_was_when_it_was_read(notebook):
    Path("t.csv").write_text("x,y\n1,2\n")
    used = fl.fingerprint_panel(fl.read_table("t.csv"))
    source = """
        import fineness_lab as fl
        table = fl.use_data("t.csv")
        table["x"] = 7
        table.to_csv("t.csv", index=False)
        fl.log_metrics(n=1)
    """
    record = fl.run_notebook(notebook(source)).record
    assert record.data.content_sha256 == used.content_sha256
    with pytest.raises(fl.DataMismatchError, match="column 'x'"):
        fl.reproduce(record)


def test_credentials_and_the_home_folder_are_never_stored(notebook, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.parent))
    monkeypatch.setenv("UNRELATED", "from-the-environment")
    path = notebook(
        "import fineness_lab as fl\nprint(api_key, db_password, options, url)",
        "fl.log_metrics(n=len(api_key + db_password + options['token'] + url + place))",
        parameters="place = ''; db_password = 'typed-in'\napi_key = options = url = None",
    )
    given = {"api_key": "given-key", "options": {"token": "nested-one"}, "url": "db://u:in-url@h"}
    record = fl.run_notebook(path, given | {"place": f"{project}/x"}).record
    for word in ("typed-in", "given-key", "nested-one", "in-url", "from-the-environment"):
        assert word.encode() not in stored_bytes()
    assert str(project.parent) not in json.dumps(record.to_dict())
    with pytest.raises(fl.ReproduceError, match="FINENESS_LAB_SECRET_DB_PASSWORD"):
        fl.reproduce(record)
    for name, value in (given | {"db_password": "typed-in"}).items():
        monkeypatch.setenv(f"FINENESS_LAB_SECRET_{name.upper()}", str(value))
    assert fl.reproduce(record).status == "reproduced"


def test_the_kernel_is_this_interpreter_whatever_else_is_installed(notebook, monkeypatch, project):
    spec = project / "jupyter" / "kernels" / "python3"
    spec.mkdir(parents=True)
    foreign = {"argv": ["false"], "display_name": "another", "language": "python"}
    (spec / "kernel.json").write_text(json.dumps(foreign))
    monkeypatch.setenv("JUPYTER_PATH", str(project / "jupyter"))
    # The file is left open: only an orderly exit writes it out.
    run = fl.run_notebook(notebook("import sys\nf = open('seen', 'w')\nf.write(sys.executable)"))
    assert Path("seen").read_text() == sys.executable
    assert "nothing to reproduce" in run.summary
    with pytest.raises(fl.ReproduceError, match="no metrics"):
        fl.reproduce(run.record)


def test_a_notebook_runs_another_and_its_verdict_sets_the_exit_code(notebook, lab):
    notebook("import fineness_lab as fl; fl.log_metrics(a=1)", name="inner.ipynb")
    source = """
        import fineness_lab as fl
        from fineness_lab.engine import journal
        fl.log_metrics(b=fl.run_notebook("inner.ipynb").record.metrics["a"] + 1)
        journal.note("verdict", outcome="INCONCLUSIVE")
        journal.note("verdict", outcome="PASS")
    """
    assert lab("run", notebook(source))[0] == 3
    assert fl.load_record("latest").metrics == {"b": 2}


def test_the_calls_are_harmless_outside_a_run(project):
    frame = pd.DataFrame({"x": [1, 2]}, pd.Index(["a", "b"], name="id"))
    assert fl.use_data(frame).to_dict("list") == {"id": ["a", "b"], "x": [1, 2]}
    fl.log_metrics({"a b": 1}, c=fl.Estimate(1, 0.1))
    fl.log_timings(fit=0.2)
    assert not list(project.iterdir())
    with pytest.raises(fl.InputError, match="'c' must be a number or an Estimate"):
        fl.log_metrics(c="0.9")


def test_a_result_that_is_only_read_back_from_its_cache_is_named(notebook):
    source = """
        import pathlib, fineness_lab as fl
        if not (cache := pathlib.Path("cache.txt")).exists():
            cache.write_text("2")
        fl.log_metrics(x=int(cache.read_text()))
    """
    report = fl.reproduce(fl.run_notebook(notebook(source)).record)
    assert "it read cache.txt, which the run itself wrote" in repr(report)


def test_two_runs_side_by_side(notebook, lab):
    source = """
        import numpy as np, tqdm, fineness_lab as fl
        rows = np.random.default_rng(0).normal(size=500) + (threshold - 13) / 10
        fl.log_metrics(plain=0.9 if K == 90 else 0.1, mean=fl.Estimate.from_samples(rows), s=seed)
    """
    path = notebook(source, parameters="threshold = 13.0\nK = 9 * 10\nseed = 7")
    a = fl.run_notebook(path).record
    assert lab("run", path, "-p", "threshold", 14, "-p", "K", 100, "--seed", 2)[0] == 0
    b = fl.load_record("latest")
    assert (a.metrics["s"], b.metrics["s"]) == (7, 2)
    assert b.config["parameters"] == {"threshold": 14.0, "K": 100, "seed": 2}
    assert a.environment["tqdm"] == metadata.version("tqdm")

    both = fl.compare_runs(a, b)
    assert both.config["parameters.threshold"] == (13.0, 14.0)
    assert both.metrics["mean"][2].value == pytest.approx(-0.1)
    assert both.sentence == (
        "1 of 1 metrics differ by more than noise (paired on the rows they share). "
        "2 of 2 other metrics differ; no error bar was given."
    )
    assert list(fl.runs(config={"K": 90}).run_id) == [a.run_id]
    assert b.run_id in lab("runs", "--config", "threshold", 14)[1]
    with pytest.raises(fl.InputError, match="Did you mean 'threshold'"):
        fl.runs(config={"treshold": 14})

    # As earlier releases wrote it: the source of what was given, and no more.
    old = b.to_dict()
    old["config"]["parameters"] = {"threshold": "14.0"}
    del old["config"]["given"], old["config"]["in_grid"], old["details"]["provenance"]
    (b.folder / "record.json").write_text(json.dumps(old))
    assert len(fl.runs(config={"K": 90, "threshold": 14})) == 1
    assert fl.compare_runs(a, "latest").config["parameters.threshold"] == (13.0, 14.0)
    with pytest.raises(fl.ReproduceError, match="stored no code"):
        fl.reproduce("latest", code="recorded")
