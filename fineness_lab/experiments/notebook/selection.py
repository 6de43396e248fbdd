"""Pick settings of a grid by their values."""

from collections.abc import Mapping, Sequence
from typing import Any

from fineness_lab.errors import InputError, suggestion
from fineness_lab.experiments.notebook.grid_config import comparable, label_of, text_of
from fineness_lab.experiments.notebook.parameters import python_source
from fineness_lab.experiments.notebook.stored import readable_values
from fineness_lab.metrics.builtin import BUILT_IN

Settings = Sequence[Mapping[str, Any]]


def selected(settings: Settings, fixed: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[int]:
    """The places of the settings that have the `wanted` values."""
    whole = [{**fixed, **setting} for setting in settings]
    for name in wanted:
        if name not in whole[0]:
            raise InputError(f"The grid has no parameter {name!r}. {suggestion(name, whole[0])}")
    wanted = readable_values({name: python_source(name, value) for name, value in wanted.items()})
    places = list(range(len(whole)))
    for name, value in wanted.items():
        values = dict.fromkeys(text_of(whole[place][name]) for place in places)
        exact, equal = (
            [p for p in places if comparable(whole[p][name], typed) == comparable(value, typed)]
            for typed in (True, False)
        )
        places = exact or equal
        if not places:
            listed = ", ".join(list(values)[:12]) + ", ..." * (len(values) > 12)
            raise InputError(f"No setting has {label_of(wanted)}. {name} can be {listed}.")
    return places


def only_one(settings: Settings, places: Sequence[int]) -> int:
    if open_names := varying([settings[place] for place in places]):
        raise InputError(f"That fits {len(places)} settings. Also give {', '.join(open_names)}.")
    return places[0]


def varying(settings: Settings) -> list[str]:
    return [name for name in settings[0] if len(values_of(settings, name)) > 1]


def values_of(settings: Settings, name: str) -> list[Any]:
    """Each value once, in the grid's order."""
    return list({comparable(setting[name]): setting[name] for setting in settings}.values())


def direction(metric: str, higher_is_better: bool | None) -> bool:
    if higher_is_better in (True, False):
        return bool(higher_is_better)
    known = BUILT_IN.get(metric.rpartition(".")[2])
    if higher_is_better is None and known and known.higher_is_better is not None:
        return known.higher_is_better
    raise InputError(f"Say which way {metric!r} points: higher_is_better=True or False.")
