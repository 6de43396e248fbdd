"""Compute a run again in a new process, on its recorded code or under its recorded versions."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import fineness_lab
from fineness_lab.engine import code_hook, journal, rebuilding, recomputing
from fineness_lab.engine.files import sha256
from fineness_lab.engine.imports import Imports
from fineness_lab.engine.overlay import OVERLAY, build_overlay
from fineness_lab.engine.provenance import stored_modules
from fineness_lab.engine.recomputing import Recomputed, Request
from fineness_lab.engine.record import ReproduceError, ReproducibilityRecord
from fineness_lab.engine.workers.processes import kill_tree, start_watchdog
from fineness_lab.usercode import is_user_file


def recompute_elsewhere(request: Request, recorded_code: bool, rebuild: bool) -> Recomputed:
    """The caller's own modules and environment stay as they are."""
    record, notes = request.record, []
    if recorded_code and not record.provenance:
        raise ReproduceError("The run is of a release that stored no code. Use the current code.")
    modules = stored_modules(record) if recorded_code else []
    sources = {module.path: module.source() for module in modules}
    path = [os.path.abspath(entry) for entry in sys.path]
    with tempfile.TemporaryDirectory(prefix="fineness-lab-", ignore_cleanup_errors=True) as name:
        scratch, python = Path(name).resolve(), Path(sys.executable)
        if rebuild:
            own = list(filter(is_user_file, path))
            python, done = rebuilding.rebuild(record, scratch / "environment", own)
            notes.append(done)
        placed = build_overlay(scratch / "files", sources)
        files = {module.name: str(placed[module.path]) for module in modules if module.name}
        (hook := scratch / "hook").mkdir()
        shutil.copyfile(code_hook.__file__, hook / "sitecustomize.py")
        files[fineness_lab.__name__] = fineness_lab.__file__
        (hook / "sitecustomize.json").write_text(json.dumps(files))
        variables = {k: v for k, v in os.environ.items() if k != journal.JOURNAL}
        variables["PYTHONPATH"] = os.pathsep.join([str(hook), *([] if rebuild else path)])
        variables[OVERLAY] = str(scratch / "files")
        found = _ask(python, variables, scratch, request)
        if recorded_code:
            notes += _not_as_recorded(record, found.imports)
    return replace(found, notes=[*found.notes, *notes])


def _ask(python: Path, variables: dict[str, str], scratch: Path, request: Request) -> Recomputed:
    (file := scratch / "message").write_bytes(pickle.dumps(request))
    program = f"import {recomputing.__name__} as program; program.serve()"
    with (scratch / "log").open("wb") as log:
        command = [str(python), "-c", program, str(file)]
        process = subprocess.Popen(
            command, env=variables, stdin=subprocess.DEVNULL, stderr=log, start_new_session=True
        )
        watchdog = start_watchdog(process.pid)
        try:
            process.wait()
        finally:
            watchdog.kill()
            watchdog.communicate()
            if process.returncode is None:
                kill_tree(process.pid)
                process.wait()
    if process.returncode:
        said = (scratch / "log").read_text(errors="replace").strip().splitlines()
        cause = said[-1][:300] if said else f"exit code {process.returncode}"
        raise ReproduceError(f"The run could not be computed again: {cause}")
    if isinstance(answer := pickle.loads(file.read_bytes()), Exception):
        raise answer
    return answer


def _not_as_recorded(record: ReproducibilityRecord, ran: Imports) -> list[str]:
    """A line for each file that took part, and is not the very one that the run imported."""
    modules = stored_modules(record)
    blanked = {m.stored_sha256: m.label for m in modules if sha256(m.source()) != m.version}
    return [
        f"{blanked[module['version']]} ran without its credentials, which were not stored"
        if module["version"] in blanked
        else f"{Path(path).name} did not come from the record, and ran as it is today"
        for path, module in ran.get("modules", {}).items()
        if module["version"] not in {known.version for known in modules}
    ]
