"""Open the guided notebooks in JupyterLab."""

import os
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager
from jupyter_server.utils import ApiPath, to_os_path

from fineness_lab.engine.files import write_atomic
from fineness_lab.engine.project import project_folder
from fineness_lab.engine.store import output_root, require_writable
from fineness_lab.experiments.notebook.template import bundled


class ThisInterpreter(KernelSpecManager):
    """With no folders to search, the only kernel is the interpreter that has the lab."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_dirs=[], **options)


class KeepsRuns(AsyncLargeFileManager):
    """A run's notebook is marked read-only. Jupyter would let root, as in a container, save it."""

    def is_writable(self, path: str) -> bool:
        file = Path(to_os_path(ApiPath(path), self.root_dir))
        return super().is_writable(path) and bool(file.stat().st_mode & 0o222)


def copy_guided_notebooks(folder: Path) -> list[Path]:
    """Gives the notebooks' paths in `folder`, in order. A file that is there is left as it is."""
    paths = []
    for source in sorted(bundled("notebooks").glob("*.ipynb")):
        paths.append(target := folder / source.name)
        if not os.path.lexists(target):
            write_atomic(target, source.read_bytes())
    return paths


def open_lab(arguments: Sequence[str] = ()) -> int:
    """Become JupyterLab, so that Ctrl-C and the exit code are its own."""
    # From the project's top folder, the file browser reaches its notebooks and its history.
    top, wants_help = project_folder(), {"-h", "--help"} & set(arguments)
    paths = [] if wants_help else copy_guided_notebooks(top / "notebooks")
    own = [f"--ServerApp.kernel_spec_manager_class={__name__}.{ThisInterpreter.__name__}"]
    own += [f"--ServerApp.contents_manager_class={__name__}.{KeepsRuns.__name__}"]
    own += [f"--LabApp.default_url=/lab/tree/notebooks/{path.name}" for path in paths[:1]]
    # These win over a configuration file, and yield to the user's arguments.
    given = {argument.partition("=")[0] for argument in arguments}
    if not given & {"--ip", "--ServerApp.ip"}:
        own.append("--ip=localhost")
    if not given & {"--notebook-dir", "--ServerApp.root_dir"}:
        own.append(f"--notebook-dir={top}")
    if paths:
        # With its history in place, every notebook below this folder finds the same one.
        require_writable(output_root())
    # The commands that cards print must run in the lab's terminal. A login shell, which Jupyter
    # opens where it has no terminal itself, would reset PATH.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if os.name == "posix" and not os.isatty(1) and "--ServerApp.terminado_settings" not in given:
        shell = {"shell_command": [os.environ.get("SHELL") or "sh"]}
        own.append(f"--ServerApp.terminado_settings={shell}")
    command = [sys.executable, "-m", "jupyterlab", *own, *arguments]
    if sys.platform != "win32":
        os.execv(sys.executable, command)
    # Windows cannot replace a process, and its execv splits arguments at their spaces.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)
