import json
from pathlib import Path

import nbformat
import pytest

import fineness_lab as fl
from fineness_lab.engine.store import run_folders
from fineness_lab.experiments.notebook.template import bundled, load_template


def outputs(path, kind):
    cells = nbformat.read(path, 4).cells
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    return [data[kind] for data in shown if kind in data]


def test_the_main_job_on_a_real_file(shared_data, project, lab):
    data = project / "bank.csv"
    data.write_bytes((shared_data / "tables" / "bank-additional.csv").read_bytes())
    typed = ["-p", "data", "bank.csv", "-p", "target", "y", "-p", "drop", "duration"]
    code, printed, _ = lab("run", "benchmark", *typed)
    record = fl.load_record("latest")
    assert (code, record.kind, record.config["drop"]) == (0, "comparison", ["duration"])
    assert "±" in printed
    assert record.run_id in printed
    assert any("±" in text for text in outputs(record.folder / "notebook.ipynb", "text/html"))
    assert len(outputs(record.folder / "notebook.ipynb", "image/png")) >= 2

    code, printed, _ = lab("reproduce", "latest")
    assert (code, printed[:10]) == (0, "REPRODUCED")
    (kept,) = record.folder.glob("evidence/*.ipynb")
    assert "REPRODUCED" in outputs(kept, "text/html")[-1]

    edited, name = record.to_dict(), next(iter(record.errors))
    edited["metrics"][name] += 1e-6
    (record.folder / "record.json").write_text(json.dumps(edited))
    code, printed, _ = lab("reproduce", "latest", "--jobs", "2")
    assert code == 1
    assert f"{name}: recorded" in printed

    data.write_bytes(data.read_bytes().replace(b"blue-collar", b"services", 1))
    code, _, error = lab("reproduce", "latest")
    assert (code, error.count("\n")) == (2, 1)
    assert "column 'job'" in error
    assert run_folders(project / "results") == [record.folder]
    assert not Path("results/unfinished").exists()


def test_the_demo_does_the_whole_job_in_the_folder_that_it_is_given(project, lab):
    code, printed, _ = lab("demo", "--out", "my results")
    assert code == 0
    assert "\nREPRODUCED" in printed
    assert "01_start_here.ipynb" in printed.splitlines()[-1]
    records = map(fl.load_record, run_folders(project / "my results"))
    assert {"comparison", "backtest"} <= {record.kind for record in records}
    assert [path.name for path in project.iterdir()] == ["my results"]


def test_an_error_of_the_lab_inside_a_cell_is_one_line(project, lab):
    code, _, error = lab("run", "benchmark", "-p", "target", "traget", "-p", "jobs", "1")
    assert (code, error.count("\n")) == (2, 1)
    assert "Did you mean 'target'?" in error
    assert "InputError" not in error


def test_a_comparison_inside_a_notebook_is_fitted_again_out_of_sight(notebook, project):
    source = """
        import fineness_lab as fl
        c = fl.compare("wine", models=["dummy", "weak"], cv="2x1", jobs=1)
        left_open = open("left open", "w")
        left_open.write("flushed")
        fl.log_metrics(loss=c.metric("weak", "log_loss"), reused=c.record.details["fits_reused"])
    """
    run = fl.run_notebook(notebook(source))
    assert [fl.load_record(folder).kind for folder in run.folders] == ["comparison", "notebook"]
    assert all((folder / "notebook.ipynb").is_file() for folder in run.folders)
    assert run.record.metrics["reused"] == 0
    assert Path("left open").read_text() == "flushed"
    assert fl.reproduce(run.record).status == "reproduced"
    assert run_folders(project / "results") == list(run.folders)


@pytest.mark.parametrize("path", sorted(bundled("templates").glob("*.ipynb")), ids=lambda p: p.stem)
def test_a_template_is_clean_and_takes_every_parameter(path):
    template = load_template(path.stem)
    assert template.built_in
    assert template.defaults["out"] == "results"
    for name in template.defaults:
        template.require_parameter(name)
    assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)
