"""nbval really holds the guided notebooks to their stored numbers."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_outputs_and_opts_out_of_nothing(path):
    text = path.read_text("utf-8")
    notebook = json.loads(text)
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert all(cell["execution_count"] for cell in code)
    assert sum(bool(cell["outputs"]) for cell in code) >= 3
    assert "nbval" not in text.lower()
    assert "widgets" not in notebook["metadata"]


def test_nbval_fails_when_a_number_changes(tmp_path):
    notebook = json.loads((ROOT / "notebooks/01_start_here.ipynb").read_text("utf-8"))
    notebook["cells"] = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"][:3]
    shown = notebook["cells"][2]["outputs"][0]["data"]
    (line,) = shown["text/plain"]
    shown["text/plain"] = [line.replace("± 0.0", "± 0.1")]
    assert shown["text/plain"] != [line]
    (tmp_path / "changed.ipynb").write_text(json.dumps(notebook))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tmp_path]
    run = subprocess.run(
        [*command, "-c", "pyproject.toml"], cwd=ROOT, capture_output=True, text=True
    )
    assert "1 failed, 2 passed" in run.stdout
