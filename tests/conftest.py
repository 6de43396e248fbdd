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
