"""The outputs of earlier tasks. An entry that is missing or damaged only means work done again."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fineness_lab.engine.environment import capture_environment
from fineness_lab.engine.experiment import Output, Task
from fineness_lab.engine.files import (
    archive_bytes,
    digest,
    inside,
    json_bytes,
    read_archive,
    write_atomic,
)
from fineness_lab.engine.inputs import inputs_digest
from fineness_lab.engine.packages import installed
from fineness_lab.engine.provenance import store_modules
from fineness_lab.engine.workers.state import state_digest
from fineness_lab.errors import InputError

_ENTRY = "entry.json"


class Cache:
    def __init__(self, root: Path, kind: str, module_state: bool = True) -> None:
        self._root, self._context = root, digest([kind, capture_environment()])
        self._module_state = module_state
        self._digests: dict[str, str] = {}

    def get(self, task: Task) -> Output | None:
        key = self._key(task)
        with suppress(InputError, KeyError, ValueError):
            arrays = read_archive(self._path(task, key))
            entry = json.loads(arrays.pop(_ENTRY).tobytes())
            artifacts = entry["facts"].get("artifacts", {}).values()
            unchanged = entry["key"] == key and entry["read"] == self._now(entry["inputs"])
            if unchanged and all(inside(self._root, path).is_file() for path in artifacts):
                used = {key: entry[key] for key in ("inputs", "imports")}
                return Output(entry["facts"], arrays, reused=True, **used)
        return None

    def put(self, task: Task, output: Output) -> Output:
        """Keep an output, and give it back with its artifacts on disk."""
        key = self._key(task)
        if output.artifacts:
            folder = f"artifacts/{task.slot or key}/{digest([key, output.facts])[:12]}"
            paths = {name: f"{folder}/{name}" for name in output.artifacts}
            for name, content in output.artifacts.items():
                write_atomic(inside(self._root, paths[name]), content)
            output = replace(output, facts=output.facts | {"artifacts": paths}, artifacts={})
        imports = store_modules(self._root, output.imports)
        entry = {"key": key, "facts": output.facts, "inputs": output.inputs, "imports": imports}
        text = np.frombuffer(json_bytes(entry | {"read": self._now(output.inputs)}), np.uint8)
        write_atomic(self._path(task, key), archive_bytes(output.arrays | {_ENTRY: text}))
        return replace(output, imports=imports)

    def _key(self, task: Task) -> str:
        if task.code and "state" not in self._digests:
            self._digests["state"] = digest([self._module_state and state_digest(), installed()])
        return digest([self._context, task.depends_on, task.code and self._digests["state"]])

    def _path(self, task: Task, key: str) -> Path:
        return self._root / ".cache" / (digest(task.slot) if task.slot else key)[:32]

    def _now(self, inputs: dict[str, list[str]]) -> str:
        if (names := json.dumps(inputs)) not in self._digests:
            self._digests[names] = inputs_digest(inputs)
        return self._digests[names]
