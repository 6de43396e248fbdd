import os
import subprocess
import sys
from pathlib import Path

import pytest

from fineness_lab import usercode


@pytest.fixture
def is_user_file():
    def check(path):
        usercode._libraries.cache_clear()
        return usercode.is_user_file.__wrapped__(str(path))

    yield check
    usercode._libraries.cache_clear()


def test_the_extension_modules_of_windows_are_pythons_own(is_user_file, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "base_exec_prefix", str(tmp_path))
    assert not is_user_file(tmp_path / "DLLs" / "_socket.pyd")
    assert is_user_file(tmp_path / "DLLs of mine" / "model.py")


def test_the_standard_library_is_known_through_a_link(is_user_file, tmp_path):
    (tmp_path / "opt").symlink_to(Path(os.__file__).parent)
    assert not is_user_file(tmp_path / "opt" / "random.py")


def test_a_package_installed_into_any_folder_is_a_library(is_user_file, tmp_path, monkeypatch):
    (tmp_path / "tool-1.dist-info").mkdir()
    (tmp_path / "tool-1.dist-info" / "RECORD").write_text("tool/__init__.py,,\n../bin/tool,,")
    monkeypatch.syspath_prepend(tmp_path)
    assert not is_user_file(tmp_path / "tool" / "core.py")
    assert is_user_file(tmp_path / "model.py")


def test_code_imported_at_start_up_is_not_the_users(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import company_hook")
    for name in ("company_hook", "mine"):
        (tmp_path / f"{name}.py").touch()
    script = (
        "import mine, os\n"
        "from fineness_lab import usercode\n"
        "from fineness_lab.engine.workers import run_tasks\n"
        "pids = {o.value for _ in 'ab' for o in run_tasks(lambda *_: os.getpid(), [0], jobs=1)}\n"
        "print(*usercode.user_modules(), len(pids), None in pids)"
    )
    environ = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environ, text=True)
    assert printed.split() == ["mine", "1", "False"]
