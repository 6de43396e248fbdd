"""Pickle a job so that all workers read its large arrays from one memory-mapped file."""

import functools
import io
import mmap
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import cloudpickle

from fineness_lab.errors import InputError

_LARGE_BYTES = 1 << 18
_ALIGNMENT = 64
_CACHED = type(functools.cache(len))

Spans = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Payload:
    """A pickle, and where in `file` its large buffers start and stop.

    The system removes the file when the last process that holds it ends, also after a kill.
    """

    pickled: bytes
    spans: Spans = ()
    file: IO[bytes] | None = None


def pack(value: Any, *, mapped: bool = False) -> Payload:
    try:
        if mapped:
            # Without room for the file, each worker gets a copy.
            with suppress(OSError):
                return _MappingPickler().pack(value)
        return Payload(dumps(value))
    except Exception as error:
        raise InputError(f"This cannot be sent to a worker process: {error}") from error


def dumps(value: Any) -> bytes:
    _Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def map_buffers(descriptor: int, spans: Spans) -> list[memoryview]:
    """The buffers for `pickle.loads`. A page that a task writes to becomes this worker's own."""
    memory = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
    os.close(descriptor)
    return [memory[start:stop] for start, stop in spans]


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A cached function is pickled by name, which a worker cannot look up in a cell or script.
        if isinstance(value, _CACHED) and value.__module__ == "__main__":
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _MappingPickler(_Pickler):
    def __init__(self) -> None:
        self._stream = io.BytesIO()
        self._buffers = buffers = list[Any]()
        self._stand_ins = stand_ins = dict[int, Any]()

        # Not a method: that would make a cycle, which keeps the user's data alive.
        def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
            if id(buffer) in stand_ins:
                buffers.append(stand_ins.pop(id(buffer)))
            elif buffer.raw().nbytes >= _LARGE_BYTES:
                buffers.append([buffer.raw()])
            else:
                return True
            return False

        super().__init__(self._stream, protocol=5, buffer_callback=stays_in_pickle)

    def pack(self, value: Any) -> Payload:
        self.dump(value)
        if not self._buffers:
            return Payload(self._stream.getvalue())
        file, spans = tempfile.TemporaryFile(prefix="fineness-lab-"), []  # noqa: SIM115
        for chunks in self._buffers:
            start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
            file.writelines(chunks)
            spans.append((start, file.tell()))
        file.flush()
        return Payload(self._stream.getvalue(), tuple(spans), file)

    def reducer_override(self, value: Any) -> Any:
        np = sys.modules.get("numpy")
        if np is None or type(value) is not np.ndarray or value.nbytes < _LARGE_BYTES:
            return super().reducer_override(value)
        if value.dtype.kind not in "biufcmMSU":
            return NotImplemented
        # numpy would copy dates, and a view such as a table without its target, into the pickle.
        order = "F" if abs(value.strides[0]) < abs(value.strides[-1]) else "C"
        flags = ["external_loop", "buffered"]
        chunks = np.nditer(value, flags, order=order, buffersize=1 << 16)
        stand_in = pickle.PickleBuffer(bytearray(1))
        self._stand_ins[id(stand_in)] = (chunk.tobytes() for chunk in chunks)
        return np.ndarray, (value.shape, value.dtype, stand_in, 0, None, order)
