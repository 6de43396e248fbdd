import json
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from fineness_lab.experiments.notebook import lab
from fineness_lab.experiments.notebook.template import bundled


def test_lab_serves_the_notebooks_with_a_token_on_this_interpreter(project, monkeypatch):
    guided = sorted(path.name for path in bundled("notebooks").glob("*.ipynb"))
    Path("notebooks").mkdir()
    Path("notebooks", guided[-1]).write_text("my own edits")
    spec = project / "jupyter" / "kernels" / "python3"
    spec.mkdir(parents=True)
    (spec / "kernel.json").write_text('{"argv": ["false"], "display_name": "", "language": ""}')
    for variable in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(project / "jupyter"))
    with socket.create_server(("localhost", 0)) as free:
        port = free.getsockname()[1]
    # No look-up of news, updates or extensions: the test stays on its own server.
    options = [
        f"--port={port}",
        "--no-browser",
        "--allow-root",
        "--LabApp.extension_manager=readonly",
    ]
    server = subprocess.Popen([sys.executable, "-m", "fineness_lab", "lab", *options])
    try:
        details, deadline = project / "jupyter" / f"jpserver-{server.pid}.json", time.time() + 120
        while not (details.exists() and details.read_text().endswith("}")):
            assert server.poll() is None
            assert time.time() < deadline
            time.sleep(0.1)
        info, get = json.loads(details.read_text()), build_opener(ProxyHandler({})).open
        url, token = info["url"], f"?token={info['token']}"
        assert info["hostname"] == "localhost"
        with pytest.raises(HTTPError, match="403"):
            get(f"{url}api/kernelspecs")
        kernels = json.load(get(f"{url}api/kernelspecs{token}"))["kernelspecs"]
        assert kernels["python3"]["spec"]["argv"][0] == sys.executable
        assert f"/lab/tree/notebooks/{guided[0]}" in get(url + token).url
    finally:
        server.terminate()
        server.wait()
    assert sorted(path.name for path in Path("notebooks").iterdir()) == guided
    assert Path("notebooks", guided[-1]).read_text() == "my own edits"


def test_on_windows_a_path_with_spaces_stays_one_argument(project, monkeypatch):
    python = project / "Program Files" / "python"
    python.parent.mkdir()
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > ../arguments; exit 7')
    python.chmod(0o755)
    monkeypatch.chdir(python.parent)
    monkeypatch.setattr(lab, "sys", SimpleNamespace(platform="win32", executable=str(python)))
    monkeypatch.setattr(lab.signal, "signal", lambda *_: None)
    assert lab.open_lab() == 7
    assert f"--notebook-dir={python.parent}" in (project / "arguments").read_text().splitlines()
