import json
from pathlib import Path
from textwrap import dedent

import pytest

from fineness_lab.experiments.notebook.template import code_cell, notebook_of


@pytest.fixture
def notebook(project):
    """Writes a notebook into the working folder, and gives its path."""

    def write(*sources, parameters=None, name="study.ipynb"):
        cells = [code_cell(dedent(text).strip(), f"c{i}", []) for i, text in enumerate(sources)]
        if parameters is not None:
            cells.insert(0, code_cell(dedent(parameters).strip(), "p", ["parameters"]))
        Path(name).write_text(json.dumps(notebook_of(cells)))
        return name

    return write


@pytest.fixture
def lab(capsys):
    """Runs the command in this process, and gives its exit code and both streams."""
    import signal
    import sys

    from fineness_lab.cli import main

    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, *capsys.readouterr()

    handler, path = signal.getsignal(signal.SIGTERM), list(sys.path)
    yield run
    signal.signal(signal.SIGTERM, handler)
    sys.path[:] = path
