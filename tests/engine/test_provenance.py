import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib import import_module, invalidate_caches, metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl
from fineness_lab.engine import packages
from fineness_lab.engine.imports import ImportLog
from fineness_lab.engine.provenance import NO_COPY, code_changes, git_state, store_modules
from fineness_lab.engine.sources import changed_sources
from fineness_lab.experiments.notebook.template import code_cell, notebook_of

MODEL = """
from pathlib import Path

import numpy as np


class Leaning:
    def get_params(self, deep=True):
        return {}

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        from own_parts.settings import SLOPE

        shift = float(Path(__file__).with_name("shift.txt").read_text())
        p = 1 / (1 + np.exp(shift - SLOPE * np.asarray(X, float)[:, 0]))
        return np.column_stack([1 - p, p])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
"""


@pytest.fixture
def model(project, monkeypatch):
    Path("own_model.py").write_text(MODEL)
    Path("own_parts").mkdir()
    Path("own_parts/settings.py").write_text("SLOPE = 1\n")
    Path("shift.txt").write_text("0.25")
    Path("unrelated.py").write_text("NEVER_IMPORTED = 1")
    monkeypatch.syspath_prepend(project)
    yield import_module("own_model").Leaning()
    sys.modules.pop("own_model", None)


def test_a_comparison_and_a_backtest_reproduce_from_their_stored_code(model, project, monkeypatch):
    x = np.random.default_rng(0).normal(size=80)
    table = pd.DataFrame({"x": x, "y": x + np.sin(99 * x) > 0})
    first = fl.compare(table, target="y", models=model, cv="2x1", jobs=1).record
    backtest = fl.backtest(fl.synthetic_panel(markets=200), model=model, jobs=1).record
    stored = [path.read_text() for path in Path("results/code").iterdir()]
    assert (stored.count(MODEL), stored.count("SLOPE = 1\n")) == (1, 1)
    assert len(stored) == 2  # no data, no module that was not imported, and not this program

    Path("own_parts/settings.py").write_text("SLOPE = -1\n")
    report = fl.reproduce(first, jobs=1)
    assert (report.status, report.code_drift) == ("not_reproduced", ["own_parts/settings.py"])
    assert "-SLOPE = 1\n+SLOPE = -1" in report.diffs["own_parts/settings.py"]
    assert "+SLOPE = -1" in report._repr_html_()
    second = fl.compare(table, target="y", models=model, cv="2x1", jobs=1).record
    assert list(fl.compare_runs(first, second).code) == ["own_parts/settings.py"]
    assert "+SLOPE = -1" in repr(fl.compare_runs(first, second))
    assert fl.reproduce(first, code="recorded", jobs=1).status == "reproduced"
    assert fl.runs().set_index("run_id").level[first.run_id] < "L2"
    assert changed_sources(first) == ["own_parts/settings.py"]

    (other := project.with_name("other")).mkdir()
    for name in ("results", "shift.txt"):
        shutil.move(name, other)
    shutil.rmtree(project)
    del sys.modules["own_model"]
    monkeypatch.chdir(other)
    with pytest.raises(fl.ReproduceError, match=r"own_model\.py is missing.*--code recorded"):
        fl.reproduce(backtest.run_id, jobs=1)
    assert fl.reproduce(backtest.run_id, code="recorded", jobs=1).status == "reproduced"

    next(p for p in Path("results/code").iterdir() if p.read_text() == MODEL).write_text("1")
    with pytest.raises(fl.ReproduceError, match=r"stored code of own_model\.py is lost"):
        fl.reproduce(backtest.run_id, code="recorded")


def test_the_modules_of_the_table_and_the_metric_are_kept_and_the_script_is_not(project, tmp_path):
    Path("features.py").write_text("def build(table):\n    return table\n")
    (tmp_path / "far.py").write_text("def hits(y, p):\n    return (y == p).mean()\n")
    script = f"""import sys; sys.path.append({str(tmp_path)!r})
import far, features, fineness_lab as fl
metric = fl.Metric(far.hits, higher_is_better=True, on="prediction")
table = features.build(fl.use_data("wine"))
fl.compare(table, target=table.columns[-1], models="dummy", cv="2x1", metric=metric, jobs=1)"""
    Path("script.py").write_text(script)
    subprocess.run([sys.executable, "script.py"], check=True)
    record = fl.load_record("latest")
    assert {module["name"] for module in record.provenance["modules"]} == {"far", "features"}
    Path("script.py").write_text(script + "\n# edited")
    assert code_changes(record) == {"script.py": NO_COPY}


def wheel(folder, version):
    info = f"tiny_scale-{version}.dist-info"
    files = {
        "tiny/__init__.py": f"FACTOR = {version}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: tiny-scale\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    path = folder / f"tiny_scale-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def test_a_rebuild_brings_back_a_library_that_was_upgraded(project, tmp_path, monkeypatch):
    pytest.importorskip("uv")
    site = tmp_path / "site-packages"

    def install(version):
        shutil.rmtree(site, ignore_errors=True)
        shutil.unpack_archive(wheel(tmp_path, version), site, "zip")
        invalidate_caches()

    install("1.0")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([str(site), str(Path(fl.__file__).parents[1])])
    )
    uv = {"UV_FIND_LINKS": tmp_path, "UV_OFFLINE": 1, "UV_CACHE_DIR": tmp_path / "cache"}
    for name, value in uv.items():
        monkeypatch.setenv(name, str(value))
    source = "import tiny, fineness_lab as fl\nfl.log_metrics(x=tiny.FACTOR)"
    Path("study.ipynb").write_text(json.dumps(notebook_of([code_cell(source, "c", [])])))
    record = fl.run_notebook("study.ipynb").record
    assert record.environment["tiny-scale"] == "1.0"
    assert record.provenance["modules"] == []

    install("2.0")
    report = fl.reproduce(record)
    assert (report.status, report.drift) == (
        "not_reproduced",
        [fl.EnvDrift("tiny-scale", "1.0", "2.0")],
    )
    assert "--rebuild" in repr(report)
    report = fl.reproduce(record, rebuild=True)
    assert (report.status, report.drift) == ("reproduced", [])
    assert (site / "tiny/__init__.py").read_text() == "FACTOR = 2.0"

    for version, message in [
        ("0.5", "tiny-scale==0.5 cannot be installed"),
        ("1 -e", "cannot hold"),
    ]:
        edited = replace(record, environment=record.environment | {"tiny-scale": version})
        with pytest.raises(fl.ReproduceError, match=message) as caught:
            fl.reproduce(edited, rebuild=True)
        assert "\n" not in str(caught.value)


def test_imported_distributions_are_those_that_importlib_names():
    owners = metadata.packages_distributions()
    found = packages.imported()
    for module in ("numpy", "pandas", "dateutil", "pytest"):
        assert found[owners[module][0]] == metadata.version(owners[module][0])
    tops = {name.partition(".")[0] for name in sys.modules}
    assert set(found) <= {name for top in tops for name in owners.get(top, ())}


def test_git_gives_the_commit_and_whether_the_tree_differs(project):
    def git(*arguments):
        who = ["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, *arguments], text=True).strip()

    root = project / "results"
    assert git_state(root) is None
    Path("a.py").write_text("1")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "first")
    Path("__pycache__").mkdir(), Path("__pycache__/a.pyc").touch()
    record = fl.compare("wine", models="dummy", cv="2x1", jobs=1).record
    assert record.provenance["git"] == {"commit": git("rev-parse", "HEAD"), "dirty": False}
    assert git_state(root) == record.provenance["git"]
    assert git_state(project.parent / "outside")["dirty"]
    Path("a.py").write_text("2")
    assert git_state(root)["dirty"]


def test_a_credential_in_a_module_is_not_stored(project):
    hidden = ["sk-" + letter * 9 for letter in "abcde"]
    kept = ['pad_token = "[PADDING]"', 'auth = "basic"', 'key = environ["MY_API_KEY"]']
    lines = [
        f'API_KEY: str = "{hidden[0]}"',
        f"connect(password='{hidden[1]}', options={{'token': '{hidden[2]}'}})",
        f'environ["HF_TOKEN"] = "{hidden[3]}"',
        f'URL = "db://me:{hidden[4]}@host"',
    ]
    (log := ImportLog(with_modules=False)).note("settings.py", "\n".join(lines + kept).encode())
    store_modules(project, log.now())
    (text,) = (path.read_text() for path in Path("code").iterdir())
    assert not [word for word in hidden if word in text]
    assert text.splitlines()[4:] == kept
