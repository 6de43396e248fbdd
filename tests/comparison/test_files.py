import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression

import fineness_lab as fl
from fineness_lab.cli import main

FIELDS = """
backend dataset split_seed model_seed run_id timestamp run_type cv cv_seed dataset_source
device_requested device device_attempted device_effective n_train n_test n_train_available
n_test_available model_retention preprocess_requested preprocess_effective threads jobs task fit_s
predict_ms_per_row_batch single_row_p50_ms single_row_p95_ms peak_rss_mb accuracy log_loss brier
auc env"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_layout_is_the_documented_one(table, project):
    c = fl.compare(table, "y", ["linear", "weak"], cv="2x1", name="demo")
    c.swap(measure=False)
    report = c.report().read_text()
    record = json.loads((c.folder / "linear_ss1_ms0.json").read_text())
    assert set(FIELDS.split()) <= set(record)
    assert {"python", "platform", "cpu", "cores", "ram_gb", "git", "packages"} <= set(record["env"])
    rows, y = (np.load(c.folder / f"{kind}_test_ss1.npy") for kind in ("idx", "y"))
    assert (table.y[rows] == np.array(c.classes)[y]).all()
    assert {path.name for path in (c.folder / "analysis").iterdir()} >= {
        *("summary.csv", "calibration.csv", "slices.csv", "analysis.json"),
        *("disagreements_linear_vs_weak.csv", "swap_linear_to_weak.json"),
    }
    pair = json.loads((c.folder / "analysis/analysis.json").read_text())["pairs"]["linear_vs_weak"]
    assert pair["disputed"] == len(pd.read_csv(c.folder / "analysis" / pair["csv"]))
    assert pair["a_right_only"] + pair["b_right_only"] + pair["both_wrong"] == pytest.approx(1)
    assert report.splitlines()[2].startswith("**FAIL. Keep linear")
    assert json.loads((project / "results/invocation.json").read_text())["status"] == "finished"
    assert (project / "results/report/history.md").read_text().count("- [") == 2


def test_snapshots_share_storage_and_never_change(table):
    first = fl.compare(table, "y", "weak", cv="2x1")
    before = contents(first.record.folder)
    second = fl.compare(table, "y", "weak", cv="2x1")
    name = "predictions.npz"
    assert (first.record.folder / name).samefile(second.record.folder / name)
    with (first.folder / "weak_ss0_ms0.pred.npy").open("r+b") as file:
        file.write(b"edited in place")
    fl.compare(table, "y", "weak", cv="3x1")
    assert contents(first.record.folder) == before
    assert any(b"edited in place" in data for data in contents(first.record.root / "runs").values())
    assert repr(fl.load_comparison(first.record.run_id)) == repr(first)
    assert len(fl.load_comparison(first.folder).results.test_sets.tests) == 3


def test_a_verdict_on_replaced_fits_is_not_written_over_the_new_ones(table):
    old = fl.compare(table, "y", ["linear", "weak"], cv="2x1")
    fl.compare(table, "y", ["linear", "weak"], cv="2x1", drop="a")
    old.swap(measure=False)
    assert not list(old.folder.glob("analysis/*"))
    assert list(old.record.folder.glob("evidence/swap-*"))


def test_a_smoke_run_is_small_and_apart(project):
    c = fl.compare("digits", models=["weak"], smoke=True)
    (cell,) = c.results.fits.values()
    stored = json.loads((c.folder / "weak_ss0_ms0.json").read_text())
    assert (stored["n_train"], stored["run_type"]) == (500, "smoke")
    assert cell.record["n_train_available"] > 1400
    assert [path.name for path in (project / "results").iterdir()] == ["smoke"]
    assert (c.folder.parent / "report/report.md").is_file()


@pytest.fixture
def foreign(project):
    """Three overlapping holdouts of wine, with only the fields of the published example."""
    folder, rng = project / "theirs" / "wine", np.random.default_rng(0)
    folder.mkdir(parents=True)
    y = load_wine().target
    for split in (0, 1, 7):
        rows = rng.permutation(len(y))[:60]
        np.save(folder / f"idx_test_ss{split}.npy", rows)
        np.save(folder / f"y_test_ss{split}.npy", y[rows])
        for model, shift in (("good_one", 0), ("bad", 1), ("broken", 0)):
            p = np.eye(3, dtype="float32")[(y[rows] + shift * (rows % 2)) % 3] * 0.7 + 0.1
            np.save(folder / f"{model}_ss{split}_ms0.pred.npy", p)
            record = {"backend": model, "dataset": "wine", "split_seed": split, "model_seed": 0}
            record |= {"cv": "holdout", "jobs": 1, "single_row_p50_ms": 1.7, "peak_rss_mb": 193.3}
            record |= {"error": "timeout after 5s"} if model == "broken" else {}
            (folder / f"{model}_ss{split}_ms0.json").write_text(json.dumps(record))
    return folder


def test_another_programs_folder_opens(foreign):
    c = fl.load_comparison(foreign)
    assert c.models == ["bad", "good_one"]
    assert c.metric("good_one").value == 1
    assert "clusters" in c.metric("bad").method
    assert len(c.slices().entries) > 0
    assert main(["swap", str(foreign), "good_one", "bad"]) == 1
    assert main(["analyze", str(foreign)]) == main(["report", str(foreign.parent)]) == 0


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("bad_ss0_ms0.json", lambda path: path.write_text('{"backend": ')),
        ("bad_ss0_ms0.pred.npy", lambda path: path.write_bytes(path.read_bytes()[:200])),
        ("bad_ss0_ms0.pred.npy", lambda path: np.save(path, np.array([print]), allow_pickle=True)),
        ("bad_ss1_ms0.pred.npy", lambda path: np.save(path, np.full((60, 3), 0.5))),
        ("y_test_ss7.npy", lambda path: path.unlink()),
    ],
)
def test_a_damaged_file_is_named_in_one_line(foreign, capsys, name, damage):
    damage(foreign / name)
    assert main(["analyze", str(foreign)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line


def test_opening_a_run_loads_no_pickle(table, monkeypatch):
    class Local(LogisticRegression):
        pass

    c = fl.compare(table, "y", {"mine": Local(), "weak": "weak"}, cv="2x1")
    monkeypatch.setattr("pickle.loads", lambda data: pytest.fail("a pickle was loaded"))
    opened = fl.load_comparison(c.folder)
    assert repr(opened) == repr(c)
    assert opened.swap("mine", "weak").checks[-1].verdict == "NOT APPLICABLE"
    assert opened.report().is_file()


def test_exported_text_cannot_become_a_formula(table):
    table = table.rename(columns={"a": "=a"}).assign(y=table.y.map({"yes": "=1+1", "no": "@no"}))
    folder = fl.compare(table, "y", {"+m": "linear", "-w": "weak"}, cv="2x1").analyze()
    for path in folder.glob("*.csv"):
        text = pd.read_csv(path).select_dtypes(exclude=["number", "bool"])
        assert not any(str(value)[0] in "=+-@" for value in text.to_numpy().ravel())
