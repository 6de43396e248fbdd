"""Where a run's code came from: the git commit, and the user's modules, each stored once."""

import difflib
import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from fineness_lab.engine.files import is_secret, read_bytes, sha256, write_atomic
from fineness_lab.engine.imports import Imports, as_stored
from fineness_lab.engine.places import places, whereabouts
from fineness_lab.engine.project import project_folder
from fineness_lab.engine.record import ReproduceError, ReproducibilityRecord
from fineness_lab.engine.sources import source_versions
from fineness_lab.errors import InputError

WITHHELD = "<withheld>"
PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
# As in `api_key = "..."`, `{"api_key": "..."}`, `environ["API_KEY"] = "..."` or `get(name, "...")`.
_NAMED_TEXT = re.compile(
    r"""(?<![\w.-])(?=([\w.-]+)(?:["']\]? *[=:,]|(?: *: *[\w |]+?)? *=)[\s(]*"""
    r"""[rb]?["']([^\s"'{}]{8,})["'])"""
)
NO_COPY = "It differs, and the record has only its hash."
_GIT_SECONDS = 10
_MOST_LINES = 40


def git_state(root: Path) -> dict[str, Any] | None:
    """The working folder's commit. The output folder and caches do not make a tree dirty."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-unormal"]
    caches = [f":(top,exclude,glob)**/{name}/**" for name in ("__pycache__", ".ipynb_checkpoints")]
    # git refuses to leave out a folder that lies outside the repository.
    for left_out in ([*caches, f":(exclude,literal){root}"], caches):
        with suppress(OSError, subprocess.SubprocessError):
            options: dict[str, Any] = {"capture_output": True, "timeout": _GIT_SECONDS}
            status = subprocess.run([*command, "--", ":/", *left_out], check=True, **options).stdout
            if commit := re.search(rb"(?m)^# branch.oid (\w+)$", status):
                return {
                    "commit": commit[1].decode(),
                    "dirty": bool(re.search(rb"(?m)^\w|^\?", status)),
                }
    return None


def store_modules(root: Path, imports: Imports) -> Imports:
    """Put each module's text into the output folder, and give the same imports without it."""
    modules = {}
    for path, module in imports.get("modules", {}).items():
        modules[path] = module = module.copy()
        if (text := module.pop("text", None)) is not None:
            content = _without_credentials(text)
            module["stored"] = sha256(content)
            file = _stored_file(root, module["stored"])
            if not (file.is_file() and file.read_bytes() == content):
                write_atomic(file, content)
    return imports | {"modules": modules}


def worth_keeping(
    program: Imports, tasks: Imports, files: Mapping[str, bytes], root: Path
) -> Imports:
    """Of all that the calling program has imported, the modules of this project.

    Its script is no import, and is where a key is most often typed. If one of the run's pickles
    names a module that no task imported, such as that of a metric, any other may be needed too.
    """
    modules = {path: m for path, m in program.get("modules", {}).items() if m["name"]}
    pickles = b"".join(content for name, content in files.items() if name.endswith(".pkl"))
    unused = (modules[path]["name"] or "" for path in modules.keys() - tasks.get("modules", {}))
    if not any(name.encode() in pickles for name in unused):
        homes = {project_folder(), project_folder(root.parent), Path.cwd()}
        modules = {p: m for p, m in modules.items() if not homes.isdisjoint(Path(p).parents)}
    return program | {"modules": modules}


def provenance_of(root: Path, imports: Imports, git: Mapping[str, Any] | None) -> dict[str, Any]:
    """What a record keeps. The versions of the distributions go into its environment."""
    modules = store_modules(root, imports)["modules"]
    return {
        "git": git,
        "modules": [
            whereabouts(Path(path), root) | dict(modules[path]) for path in sorted(modules)
        ],
        "distributions": sorted(imports.get("distributions", ()), key=str.casefold),
    }


@dataclass(frozen=True)
class StoredModule:
    """One of the user's files, as a run imported it. `path` is where it belongs today."""

    label: str
    name: str | None
    version: str
    path: Path
    stored: Path | None
    stored_sha256: str

    def source(self) -> bytes:
        """As it was. Only the file itself, if it is unchanged, still has its credentials."""
        if (now := self.present()) is not None and sha256(now) == self.version:
            return now
        try:
            if self.stored is None:
                raise InputError("the record is not in an output folder.")
            return read_bytes(self.stored, self.stored_sha256)
        except InputError as error:
            raise ReproduceError(f"The stored code of {self.label} is lost: {error}") from None

    def present(self) -> bytes | None:
        with suppress(OSError):
            return as_stored(self.path.read_bytes())
        return None

    def readable(self) -> bytes | None:
        with suppress(ReproduceError):
            return self.source()
        return None


def stored_modules(record: ReproducibilityRecord) -> list[StoredModule]:
    found = []
    for entry in record.provenance.get("modules", ()):
        candidates = [Path(os.path.abspath(path)) for path in places(entry, record.root)]
        path = next(filter(Path.is_file, candidates), candidates[0])
        stored = record.root and _stored_file(record.root, entry["stored"])
        label, name, version = label_of(entry), entry.get("name"), entry["version"]
        found.append(StoredModule(label, name, version, path, stored, entry["stored"]))
    return found


def label_of(entry: Mapping[str, Any]) -> str:
    """A short name for a file: from the folder that holds the output, where it is in that."""
    beside = str(entry.get("source_from_output") or "..").removeprefix("../")
    is_long = entry["source"].startswith("~") or os.path.isabs(entry["source"])
    return beside if is_long and not beside.startswith("..") else entry["source"]


def code_changes(record: ReproducibilityRecord, ran: Imports | None = None) -> dict[str, str]:
    """The difference for each module that is not as the run imported it; empty if it is missing.

    What a reproduction `ran` under a module's name counts, wherever it found that.
    """
    texts = {m["name"]: m.get("text") for m in (ran or Imports()).get("modules", {}).values()}
    changes = {}
    for module in stored_modules(record):
        text = texts.get(module.name) if module.name else None
        now = module.present() if text is None else text.encode("latin-1")
        if now is None:
            changes[module.label] = ""
        elif sha256(now) != module.version:
            changes[module.label] = difference(module.readable(), now, "recorded", "now")
    today = source_versions(record)
    for source in unstored_files(record):
        if source["source"].endswith(".py") and today[source["source"]] not in (
            None,
            source["version"],
        ):
            changes[label_of(source)] = NO_COPY
    return changes


def unstored_files(record: ReproducibilityRecord) -> list[dict[str, Any]]:
    """The files of which the record has only a hash."""
    stored = {entry["source"] for entry in record.provenance.get("modules", ())}
    return [each for each in record.details.get("sources", ()) if each["source"] not in stored]


def difference(old: bytes | None, new: bytes | None, before: str, after: str) -> str:
    """A unified diff, which shows no credential."""
    if old is None or new is None:
        return "The stored code is lost, so the difference cannot be shown."
    a, b = (
        _without_credentials(source.decode("latin-1")).decode(errors="replace").splitlines()
        for source in (old, new)
    )
    lines = difflib.unified_diff(a, b, before, after, n=2, lineterm="")
    return "\n".join(lines) or "Only a credential or the last line's end differs."


def diff_lines(diffs: Mapping[str, str]) -> list[str]:
    """The start of each difference, for a result's text form."""
    lines = []
    for name, diff in diffs.items():
        own = diff.splitlines()
        more = [f"and {len(own) - _MOST_LINES:,} more lines"] * (len(own) > _MOST_LINES)
        lines += [f"  {name}:", *(f"    {line}" for line in (*own[:_MOST_LINES], *more))]
    return lines


def _stored_file(root: Path, content_sha256: str) -> Path:
    # Not `.py`, which a formatter would rewrite.
    return root / "code" / f"{Path(content_sha256).name}.txt"


@lru_cache(1024)
def _without_credentials(text: str) -> bytes:
    words = {word for name, word in _NAMED_TEXT.findall(text) if is_secret(name)}
    # A name in capitals is that of an environment variable, and no secret.
    for word in sorted(words, key=len, reverse=True):
        text = text if re.fullmatch(r"[A-Z]+(_[A-Z]+)+", word) else text.replace(word, WITHHELD)
    return PASSWORD_IN_URL.sub(
        lambda found: found[0] if "{" in found[1] else found[0].replace(found[1], WITHHELD), text
    ).encode("latin-1")
