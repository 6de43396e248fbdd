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
    """Give the seed of every generator that a run draws from.

    Parameters
    ----------
    seed : int
        For `random`, for numpy, and for whichever model runs (under the key ``lightgbm``).
    optuna : int, optional
        For a search, if there is one.

    Returns
    -------
    dict

    Examples
    --------
    >>> fl.resolve_seeds(3)
    {'python_random': 3, 'numpy': 3, 'lightgbm': 3}
    """
    seeds = dict.fromkeys(("python_random", "numpy", "lightgbm"), checked_seed(seed))
    return seeds if optuna is None else seeds | {"optuna": checked_seed(optuna)}


def seed_everything(seeds: Mapping[str, int | None]) -> None:
    """Seed `random` and numpy's global generator.

    Parameters
    ----------
    seeds : dict
        From `resolve_seeds`. A seed of None is left alone.

    Examples
    --------
    >>> fl.seed_everything(fl.resolve_seeds(0))
    """
    if (seed := seeds.get("python_random")) is not None:
        random.seed(seed)
    if (seed := seeds.get("numpy")) is not None:
        np.random.seed(seed)


@contextmanager
def seeded(seeds: Mapping[str, int | None]) -> Iterator[None]:
    """Seed the global generators for one block, and then give them back as they were.

    Parameters
    ----------
    seeds : dict
        From `resolve_seeds`.

    Returns
    -------
    context manager

    Examples
    --------
    >>> import random
    >>> with fl.seeded(fl.resolve_seeds(0)):
    ...     random.random() == random.Random(0).random()
    True
    """
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        seed_everything(seeds)
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
