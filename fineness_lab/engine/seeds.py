"""Seed the process-wide generators, and give them back as they were."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from fineness_lab.errors import InputError, require_integer

DEFAULT_SEED = 0


def checked_seed(seed: object) -> int:
    value = require_integer("A seed", seed)
    if value >= 2**31:
        raise InputError(f"A seed must be below 2**31; got {value}.")
    return value


def resolve_seeds(seed: int = DEFAULT_SEED, optuna: int | None = None) -> dict[str, int]:
    """The seed of every generator that a run draws from. `lightgbm` seeds whichever model runs."""
    seeds = dict.fromkeys(("python_random", "numpy", "lightgbm"), checked_seed(seed))
    return seeds if optuna is None else seeds | {"optuna": checked_seed(optuna)}


def seed_everything(seeds: Mapping[str, int | None]) -> None:
    """Pin `random` and numpy's global generator. A seed of None is left alone."""
    if (seed := seeds.get("python_random")) is not None:
        random.seed(seed)
    if (seed := seeds.get("numpy")) is not None:
        np.random.seed(seed)


@contextmanager
def seeded(seeds: Mapping[str, int | None]) -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        seed_everything(seeds)
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
