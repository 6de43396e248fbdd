"""Predictions of earlier runs, kept step by step under the hash of all that made them."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from fineness_lab.engine.environment import capture_environment
from fineness_lab.engine.files import digest, write_atomic
from fineness_lab.estimates.units import Array
from fineness_lab.experiments.backtest.panel import Panel
from fineness_lab.experiments.backtest.walk import Forecaster, Step
from fineness_lab.models import Features

_SEAL_BYTES = 32


class StepStore:
    """A file that is missing or damaged only means that its step is fitted again."""

    def __init__(self, root: Path, panel: Panel, forecaster: Forecaster) -> None:
        self._folder, self._panel = root / ".steps", panel
        encoder = panel.features.encoder
        kinds = [encoder.names, list(encoder.levels), encoder.dates]
        model = forecaster.model.code_sha256()
        self._context = digest([model, forecaster.seeds, capture_environment(), kinds])
        self._rows = _comparable(panel.features)

    def key(self, step: Step) -> str:
        known = self._panel.known_before(step.date)
        hashed = hashlib.sha256(f"{self._context} {len(known)}".encode())
        hashed.update(self._rows.take(known, axis=0).data)
        hashed.update(self._panel.happened[known].astype(bool).data)
        hashed.update(self._rows[step.start : step.stop].data)
        return hashed.hexdigest()

    def get(self, key: str) -> Array | None:
        with suppress(OSError):
            data = (self._folder / key).read_bytes()
            if data[:_SEAL_BYTES] == _seal(key, data[_SEAL_BYTES:]):
                return np.frombuffer(data[_SEAL_BYTES:], "<f8")
        return None

    def put(self, key: str, probabilities: Array) -> None:
        data = probabilities.astype("<f8").tobytes()
        write_atomic(self._folder / key, _seal(key, data) + data)


def _seal(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def _comparable(features: Features) -> Array:
    """A category stands for its text, as its code moves when a later row brings a new one."""
    rows = features.values.copy().view(np.uint64)
    for column in features.categorical:
        levels = features.encoder.levels[features.encoder.names[column]]
        hashes = np.append(pd.util.hash_array(np.array(levels, object)), np.uint64(0))
        rows[:, column] = hashes[np.nan_to_num(features.values[:, column], nan=-1).astype(np.intp)]
    return rows
