"""Write whole files or nothing, and read JSON and arrays that others may have written."""

import hashlib
import io
import json
import math
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import numpy as np

from fineness_lab.errors import InputError, LabError

MAX_JSON_BYTES = 64 * 2**20
MAX_NESTING = 64
_SECRET = re.compile(
    r"(?i)(^|[_.-]|(?-i:(?<=[a-z])(?=[A-Z])))"
    r"(token|secret|pass(wd|word|phrase)|pwd|credentials?|auth(orization)?"
    r"|(api|access|secret|private|license)[_-]?key(_?id)?)$"
)
# In a language model a token is a word, not a credential.
_WORD_OF_A_MODEL = re.compile(r"(?i)(^|_)(max|min|n|pad|bos|eos|unk|oov|sep|cls|mask|stop)_?token$")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    """A hash of JSON-like data that does not depend on the order of keys."""
    return sha256(json.dumps(plain(value), sort_keys=True).encode())


def is_secret(name: object) -> bool:
    return bool(_SECRET.search(str(name))) and not _WORD_OF_A_MODEL.search(str(name))


def plain(value: Any) -> Any:
    """`value` in JSON's own types; a number that is not finite becomes None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, PurePath):
        return value.as_posix()
    if value is None or isinstance(value, str | int):
        return value
    raise InputError(f"A record cannot hold {value!r}, of type {type(value).__name__}.")


def safe_name(name: str) -> str:
    """A file name for a user's text. Names that had to change get a hash, so they stay apart."""
    cleaned = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:60]
    return (
        name
        if name and cleaned == name
        else f"{cleaned or 'x'}-{sha256(name.encode(errors='replace'))[:6]}"
    )


def inside(folder: Path, relative: str) -> Path:
    """`folder / relative`, for a relative path that came from a file."""
    if PurePath(relative).is_absolute() or ".." in PurePath(relative).parts:
        raise InputError(f"The path {relative!r} would leave {folder}.")
    return folder / relative


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise LabError(f"Cannot write to {path}: {cause}. Earlier results are intact.") from error


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    with storage_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def write_atomic(path: Path, data: bytes, durable: bool = False) -> None:
    with replacing(path, durable) as file:
        file.write(data)


def json_bytes(value: Any) -> bytes:
    text = json.dumps(plain(value), indent=1, ensure_ascii=False) + "\n"
    # A file name that is not UTF-8 holds lone surrogates, which JSON can spell as escapes.
    return text.encode(errors="backslashreplace")


def array_bytes(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def archive_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def csv_bytes(frame: Any) -> bytes:
    """A DataFrame as CSV in which no text can become a spreadsheet formula."""

    def as_text(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip(" ")[:1] in tuple("=+-@\t\r\n")
        return f"'{value}" if risky else value

    frame = frame.rename(columns=as_text)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufmM":
            frame.isetitem(position, frame.iloc[:, position].astype(object).map(as_text))
    return frame.to_csv(index=False, lineterminator="\n").encode()


def read_bytes(path: Path, expected_sha256: str | None = None) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if expected_sha256 and sha256(data) != expected_sha256:
        # On Windows, git changes the line ends of what it takes for text.
        if sha256(as_written := data.replace(b"\r\n", b"\n")) == expected_sha256:
            return as_written
        raise InputError(f"{path} was changed or damaged: its hash is not the recorded one.")
    return data


def read_json(path: Path, expected_sha256: str | None = None) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_JSON_BYTES >> 20} MB.")
    data = read_bytes(path, expected_sha256)
    try:
        value = json.loads(data)
        too_deep = _too_deep(value)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        raise InputError(f"{path} is truncated or is not JSON: {error}.") from None
    if too_deep:
        raise InputError(f"{path} is nested deeper than the limit of {MAX_NESTING} levels.")
    if not isinstance(value, dict):
        raise InputError(f"{path} must hold a JSON object, not a {type(value).__name__}.")
    return value


def read_array(path: Path, expected_sha256: str | None = None) -> np.ndarray:
    data = read_bytes(path, expected_sha256)
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{path} is not a whole array of numbers: {error}") from None


def read_archive(path: Path, expected_sha256: str | None = None) -> dict[str, np.ndarray]:
    try:
        return dict(np.load(io.BytesIO(read_bytes(path, expected_sha256)), allow_pickle=False))
    except InputError:
        raise
    except (ValueError, EOFError, OSError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a whole archive of arrays: {error}") from None


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in children for item in items if isinstance(item, dict | list)]
        if not level:
            return False
    return True
