import pytest

import fineness_lab as fl


@pytest.fixture(autouse=True)
def _in_an_empty_folder(project):
    pass


@pytest.fixture
def on_disk(project):
    """Every file of the project with the time of its last change."""
    return lambda: {path: path.stat().st_mtime_ns for path in project.rglob("*")}


@pytest.fixture
def run():
    """Run an explorer's line of code with these variables."""
    return lambda explorer, **variables: eval(explorer.code, {"fl": fl, **variables})
