"""Open the guided notebooks in JupyterLab."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager

from fineness_lab.engine.files import write_atomic
from fineness_lab.experiments.notebook.template import bundled


class ThisInterpreter(KernelSpecManager):
    """With no folders to search, the only kernel is the interpreter that has the lab."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_dirs=[], **options)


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
    paths = [] if {"-h", "--help"} & set(arguments) else copy_guided_notebooks(Path("notebooks"))
    own = [f"--ServerApp.kernel_spec_manager_class={__name__}.{ThisInterpreter.__name__}"]
    own += [f"--LabApp.default_url=/lab/tree/{path.as_posix()}" for path in paths[:1]]
    # These win over a configuration file, and yield to the user's arguments.
    given = {argument.partition("=")[0] for argument in arguments}
    if not given & {"--ip", "--ServerApp.ip"}:
        own.append("--ip=localhost")
    if not given & {"--notebook-dir", "--ServerApp.root_dir"}:
        own.append(f"--notebook-dir={Path.cwd()}")
    command = [sys.executable, "-m", "jupyterlab", *own, *arguments]
    if sys.platform != "win32":
        os.execv(sys.executable, command)
    # Windows cannot replace a process, and its execv splits arguments at their spaces.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)
