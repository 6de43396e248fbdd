"""A private JupyterLab on 127.0.0.1, and a headless Chromium that talks to nothing else."""

import ast
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import nbformat
import nbformat.sign

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
PATIENCE_S = 90
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


def write_notebook(path, *sources):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


class Lab:
    def __init__(self, folder, home):
        self.folder, self._home, self._token = folder, home, secrets.token_hex(16)
        names = (
            "JUPYTER_CONFIG JUPYTER_DATA JUPYTER_RUNTIME JUPYTERLAB_SETTINGS JUPYTERLAB_WORKSPACES"
        )
        self._env = os.environ | {f"{name}_DIR": str(home / name) for name in names.split()}
        self._env["IPYTHONDIR"] = str(home / "ipython")
        for plugin, values in _SETTINGS.items():
            path = home / "JUPYTERLAB_SETTINGS" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))

    @contextmanager
    def running(self):
        from playwright.sync_api import sync_playwright

        arguments = [
            *("--no-browser", "--ip=127.0.0.1", "--port=0", "--allow-root"),
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
            "--LabApp.expose_app_in_browser=True",
        ]
        with (self._home / "log").open("w") as log:
            server = subprocess.Popen(
                [sys.executable, "-m", "fineness_lab", "lab", *arguments],
                cwd=self.folder,
                # As when the lab is started by its path, with no environment activated.
                env=self._env | {"JUPYTER_TOKEN": self._token, "PATH": os.defpath},
                stdout=log,
                stderr=log,
            )
        try:
            with sync_playwright() as playwright:
                self._browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
                self._url = self._address(server)
                yield self
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(30)
            server.kill()

    def _address(self, server):
        deadline = time.monotonic() + PATIENCE_S
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, ValueError):
                facts = self._home / "JUPYTER_RUNTIME" / f"jpserver-{server.pid}.json"
                return f"http://127.0.0.1:{json.loads(facts.read_text())['port']}"
            time.sleep(0.1)
        raise RuntimeError(f"JupyterLab did not start:\n{(self._home / 'log').read_text()}")

    def trust(self, name):
        notary = nbformat.sign.NotebookNotary(data_dir=self._env["JUPYTER_DATA_DIR"])
        notary.sign(nbformat.read(self.folder / name, 4))
        notary.store.close()

    def open(self, name, theme="light", size=(1200, 900)):
        """The page, once the notebook's kernel is ready."""
        viewport = dict(zip(("width", "height"), size, strict=True))
        page = self._browser.new_page(color_scheme=theme, viewport=viewport)
        page.set_default_timeout(PATIENCE_S * 1000)
        workspace = secrets.token_hex(4)
        page.goto(f"{self._url}/lab/workspaces/{workspace}/tree/{name}?token={self._token}")
        page.wait_for_function(
            """() => {
                const notebook = window.jupyterapp?.shell.currentWidget;
                const kernel = notebook?.sessionContext?.session?.kernel;
                return kernel?.connectionStatus == "connected" && kernel.status == "idle"
                    && !document.getElementById("jupyterlab-splash");
            }"""
        )
        if size[0] < 800:
            command(page, "application:toggle-left-area")
        return page


def command(page, name):
    page.evaluate("async name => { await window.jupyterapp.commands.execute(name); }", name)


def in_kernel(page, expression):
    """The value of an expression in the notebook's kernel. It must be JSON."""
    reply = page.evaluate(
        """async code => {
            const kernel = window.jupyterapp.shell.currentWidget.sessionContext.session.kernel;
            const request = {code: "", silent: true, user_expressions: {value: code}};
            return (await kernel.requestExecute(request).done).content.user_expressions.value;
        }""",
        f"__import__('json').dumps({expression})",
    )
    assert reply["status"] == "ok", reply
    return json.loads(ast.literal_eval(reply["data"]["text/plain"]))
