"""The typed, frozen settings of an experiment, and their form in a record."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, fields
from types import UnionType
from typing import Any, Self, get_args, get_origin

from fineness_lab.engine.files import plain
from fineness_lab.engine.record import MalformedRecord


@dataclass(frozen=True)
class Config:
    """Every setting that can change a result. Subclasses are frozen dataclasses of JSON values."""

    def to_dict(self) -> dict[str, Any]:
        """The settings as a record holds them.

        Returns
        -------
        dict
        """
        return plain({f.name: getattr(self, f.name) for f in fields(self) if f.init})

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> Self:
        """Read settings back. This imports and runs nothing that they name.

        Parameters
        ----------
        d : mapping
            What `to_dict` gave, such as `record.config`.

        Returns
        -------
        Config
        """
        types = {f.name: f.type for f in fields(cls) if f.init}
        for name, value in d.items():
            if name not in types or not _is_a(value, types[name]):
                raise MalformedRecord(f"The record's 'config.{name}' cannot be {value!r:.60}.")
        try:
            return cls(**deepcopy(dict(d)))
        except TypeError as error:
            raise MalformedRecord(f"The record's 'config' is incomplete: {error}.") from None


def _is_a(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is UnionType:
        return any(_is_a(value, option) for option in arguments)
    if origin is Any or not isinstance(origin, type):
        return True
    if not isinstance(value, int | float if origin is float else origin):
        return False
    items: Any = value.values() if isinstance(value, dict) else value
    return not arguments or all(_is_a(item, arguments[-1]) for item in items)
