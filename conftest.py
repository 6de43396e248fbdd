"""Each guided notebook is tested in a new project, so that no earlier run changes its outputs."""

import tempfile
from pathlib import Path

import nbval.plugin


class InNewProject(nbval.plugin.RunningKernel):
    def __init__(self, kernel_name, cwd=None, **options):
        self.project = tempfile.TemporaryDirectory()
        (folder := Path(self.project.name, "notebooks")).mkdir()
        super().__init__(kernel_name, cwd=str(folder), **options)

    def stop(self):
        super().stop()
        self.project.cleanup()


nbval.plugin.RunningKernel = InNewProject
