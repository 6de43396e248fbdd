"""Which runs a grid has: its settings and its seeds, checked before any kernel starts."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.seeds import checked_seed
from fineness_lab.errors import InputError, require_integer
from fineness_lab.experiments.notebook.parameters import Prepared, prepare, with_seed
from fineness_lab.experiments.notebook.stored import (
    NotebookConfig,
    readable_values,
    with_home,
    without_home,
)
from fineness_lab.experiments.notebook.template import Template

MAX_RUNS = 10_000


@dataclass(frozen=True, kw_only=True)
class GridConfig(NotebookConfig):
    """`parameters` are those of every run. `settings` vary; `settings_given` is their source."""

    settings: list[dict[str, Any]]
    settings_given: list[dict[str, str]]
    seeds: list[int]

    @property
    def runs(self) -> list[tuple[int, int]]:
        """The number of each run's setting, with its seed."""
        return list(product(range(len(self.settings)), self.seeds))

    def prepared_for(self, base: Prepared, run: tuple[int, int]) -> Prepared:
        values = base.values | with_home(self.settings_given[run[0]])
        return with_seed(replace(base, values=values), run[1])


def configured(base: Prepared, config: NotebookConfig, grid: Any, seeds: Any) -> GridConfig:
    template = base.template
    grid, seeds = _apart(template, grid, seeds, readable_values(base.values))
    given = [_sources(base, setting) for setting in _settings(grid, len(seeds))]
    axes = list(dict.fromkeys(name for setting in given for name in setting))
    defaults = {name: config.parameters[name] for name in axes}
    settings = [defaults | readable_values(setting) for setting in given]
    seen: dict[Any, dict[str, Any]] = {}
    for setting in settings:
        if (key := comparable(setting)) in seen:
            raise InputError(
                f"Two settings are equal: {label_of(seen[key])} and {label_of(setting)}."
            )
        seen[key] = setting
    varied = (*axes, template.seed_parameter)
    shared: dict[str, Any] = {
        "parameters": {k: v for k, v in config.parameters.items() if k not in varied},
        "given": {k: v for k, v in config.given.items() if k not in varied},
        "in_grid": True,
    }
    return GridConfig(**vars(config) | shared, settings=settings, settings_given=given, seeds=seeds)


def label_of(setting: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={text_of(value)}" for name, value in setting.items()) or "defaults"


def text_of(value: Any) -> str:
    """Text has quotes only where it could be taken for something else."""
    bare = (
        isinstance(value, str) and value.isidentifier() and value not in ("None", "True", "False")
    )
    return value if bare else repr(value)


def comparable(value: Any, typed: bool = True) -> Any:
    """Hashable, and equal for floats that differ only by rounding. If `typed`, 1 is not 1.0."""
    if isinstance(value, dict):
        return frozenset((key, comparable(item, typed)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(comparable(item, typed) for item in value)
    return typed and type(value), float(f"{value:.13g}") if isinstance(value, float) else value


def _apart(
    template: Template, grid: Any, seeds: Any, fixed: Mapping[str, Any]
) -> tuple[Any, list[int]]:
    """The grid, and the seeds, in whichever way they were given."""
    name = template.seed_parameter
    ways = [] if seeds is None else [seeds]
    if isinstance(grid, Mapping) and name in grid:
        ways.append(_values(name, grid[name]))
        grid = {key: values for key, values in grid.items() if key != name}
    if name and name in fixed:
        ways.append([fixed[name]])
    if len(ways) > 1:
        raise InputError(f"The seeds are given twice. Keep seeds=, and leave {name!r} out.")
    default = template.defaults.get(name or "")
    seeds = ways[0] if ways else [default if type(default) is int else 0]
    if isinstance(seeds, Integral) or not isinstance(seeds, Collection):
        seeds = range(require_integer("seeds", seeds, 1))
    _require_size(_length(seeds))
    seeds = [checked_seed(seed) for seed in seeds]
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"seeds must be a count, or a list of different seeds; got {seeds}.")
    if name is not None:
        template.require_parameter(name)
    if template.built_in and name is None and seeds != [0]:
        raise InputError(f"{template.name} takes no global seed. Vary its own `seeds` in the grid.")
    return grid, seeds


def _settings(grid: Any, seeds: int) -> list[Mapping[str, Any]]:
    if isinstance(grid, Mapping):
        lists = {name: _values(name, values) for name, values in grid.items()}
        _require_size(math.prod(map(_length, lists.values())) * seeds)
        return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    grid = grid.to_dict("records") if isinstance(grid, pd.DataFrame) else grid
    if hasattr(grid, "__len__"):
        _require_size(_length(grid) * seeds)
        if (settings := list(grid)) and all(isinstance(each, Mapping) for each in settings):
            return settings
    raise InputError(
        "A grid is a mapping of lists, such as {'n': [10, 100]}, or a list of settings, such as "
        f"[{{'n': 10}}, {{'n': 100}}]; got {grid!r:.60}."
    )


def _values(name: object, values: Any) -> Sequence[Any]:
    if isinstance(values, np.ndarray | pd.Series | pd.Index):
        _require_size(len(values) if values.ndim else 1)
        values = values.tolist()
    if isinstance(values, str | bytes | Mapping) or not np.iterable(values):
        return [values]
    if not isinstance(values, Collection) or not _length(values):
        raise InputError(f"Give {name!r} a list of one or more values; got {values!r:.60}.")
    if isinstance(values, set | frozenset):
        return sorted(values, key=repr)
    return values if isinstance(values, Sequence) else list(values)


def _sources(base: Prepared, setting: Mapping[str, Any]) -> dict[str, str]:
    prepared = prepare(base.template, setting)
    for name in setting:
        if name == base.template.seed_parameter:
            raise InputError(f"Every setting runs with each of seeds=, so leave {name!r} out.")
        if name in prepared.secrets:
            raise InputError(
                f"The parameter {name!r} looks like a credential, which is never stored, so it "
                "cannot be varied. If it is none, give it another name."
            )
        if name in base.values or name in base.secrets:
            raise InputError(f"The parameter {name!r} is in the grid, and is given a value too.")
    return without_home(prepared.values)


def _length(values: Any) -> int:
    # `len` overflows on a vast range.
    return (
        (values[-1] - values[0]) // values.step + 1
        if type(values) is range and values
        else len(values)
    )


def _require_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"That grid has {runs:,} runs or more, and the limit is {MAX_RUNS:,}. "
            "Use fewer values, or give a list of the settings that matter."
        )
