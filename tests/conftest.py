import sys
from pathlib import Path

import pytest

from fineness_lab import opened

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def a_program_of_its_own():
    """A run depends on the files that its program has read, and each test is one program."""
    opened.forget()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder, so that the default `results/` is private to the test."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def pytest_collection_finish(session):
    """To the lab, each loaded test file is a user's module, whose state every run must read."""
    for name in [name for name in sys.modules if name.startswith("tests.") and ".test_" in name]:
        del sys.modules[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if (module := getattr(item, "module", None)) is None:
        return (yield)
    sys.modules[module.__name__] = module
    try:
        return (yield)
    finally:
        sys.modules.pop(module.__name__, None)
