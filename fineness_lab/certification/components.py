"""A ledger's components, and the rules that each must meet however it was written."""

import math
import re
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import PurePath
from typing import Any, TypeVar

from fineness_lab.errors import InputError, suggestion

LEVELS = ("L0", "L1", "L2", "L3")
RUN_PREFIX = "run:"
T = TypeVar("T")


class LedgerError(InputError):
    """A ledger is malformed, or names something that does not exist.

    Examples
    --------
    >>> try:
    ...     fl.Component("price", "L4")
    ... except fl.LedgerError as error:
    ...     print(error)
    The component 'price' has the 'level' 'L4'. Give it one of L0 to L3.
    """


@dataclass(frozen=True)
class Component:
    """A number or a piece of code, the level claimed for it, and what the claim rests on.

    Parameters
    ----------
    name : str
        What other components call it.
    level : str
        The level that it claims, "L0" to "L3". With `run`, it may be left to the run.
    inputs : sequence of str
        The components that it is computed from. "run:REF" stands for a recorded run.
    evidence : sequence of str
        Checks and invariants. Each must pass and certify, or the component is L0 and failing.
    scope : str
        Where the claim holds. L3 needs one.
    estimand : str
        What the number is, for the reader.
    run : str or Path
        In place of `evidence`, a recorded run: its id, "latest", its folder or its file.
    out : str or Path
        The output folder that holds `run`. By default `results`.
    precision : float or str, optional
        An error that its checks must be able to see: a number in the units that they compare, or
        a share of their reference, such as "1%". It is held against the checks of its inputs too.
        If one is too coarse, the component is at most L1.

    Examples
    --------
    >>> fl.Component("price", "L2", evidence=["matches_closed_form"], precision="1%").to_entry()
    {'level': 'L2', 'evidence': ['matches_closed_form'], 'precision': '1%'}
    """

    name: str
    level: str | None = None
    inputs: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    scope: str = ""
    estimand: str = ""
    run: str = ""
    out: str = ""
    precision: float | str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise LedgerError(f"A component's name must be text; got {self.name!r}.")
        tidy: dict[str, Any] = {key: self._text(key) for key in ("scope", "estimand", "run", "out")}
        tidy |= {key: self._names(key) for key in ("inputs", "evidence")}
        tidy |= {"name": self.name.strip(), "level": self._level(), "precision": self._precision()}
        self.__dict__.update(tidy)
        if self.run and self.evidence:
            raise self._error("has both 'run' and 'evidence'. Make the run an input.")
        if self.out and not self.run:
            raise self._error("has 'out' but no 'run'.")

    @classmethod
    def _from_entry(cls, name: str, entry: object) -> "Component":
        if isinstance(entry, Component):
            return entry
        if not isinstance(entry, Mapping):
            raise LedgerError(
                f"The component {name!r} must hold keys such as 'level'; got {_brief(entry)}."
            )
        for key in entry:
            if key not in KEYS:
                raise LedgerError(
                    f"The component {name!r} has the unknown key {key!r}. {suggestion(key, KEYS)}"
                )
        return cls(name, **entry)

    def to_entry(self) -> dict[str, Any]:
        """Give the component as a ledger file holds it.

        Returns
        -------
        dict
            The keys that are set, without the name.
        """
        values = ((key, getattr(self, key)) for key in KEYS)
        return {key: list(v) if isinstance(v, tuple) else v for key, v in values if v}

    def _level(self) -> str | None:
        if self.level in (None, ""):
            if self.run:
                return None
            raise self._error("has no 'level'. Give it one of L0 to L3.")
        if match := re.fullmatch(r"\s*L?([0-3])\s*", str(self.level), re.IGNORECASE):
            return f"L{match[1]}"
        raise self._error(f"has the 'level' {_brief(self.level)}. Give it one of L0 to L3.")

    def _precision(self) -> float | str | None:
        if self.precision is None:
            return None
        text = str(self.precision).strip()
        with suppress(ValueError):
            if 0 < (number := float(text.removesuffix("%"))) < math.inf:
                return f"{number:g}%" if text.endswith("%") else number
        raise self._error(
            f"has the 'precision' {_brief(self.precision)}. Give it a positive number such as 0.1, "
            "or a share such as '1%'."
        )

    def _text(self, key: str) -> str:
        value = getattr(self, key)
        if value is not None and not isinstance(value, str | PurePath):
            raise self._error(f"needs text for {key!r}; got {_brief(value)}.")
        return str(value or "").strip()

    def _names(self, key: str) -> tuple[str, ...]:
        value = getattr(self, key)
        if value in (None, ""):
            return ()
        single = isinstance(value, str | Mapping) or not isinstance(value, Iterable)
        names = []
        for item in [value] if single else value:
            # YAML reads `run: REF`, with its space, as a mapping.
            if key == "inputs" and isinstance(item, Mapping) and list(item) == ["run"]:
                item = f"{RUN_PREFIX}{item['run'] or ''}"
            name = item.name if isinstance(item, Component) else getattr(item, "__name__", item)
            if not isinstance(name, str) or name.strip() in ("", RUN_PREFIX):
                raise self._error(f"needs names for {key!r}; got {_brief(item)}.")
            names.append(name.strip())
        return tuple(dict.fromkeys(names))

    def _error(self, text: str) -> LedgerError:
        return LedgerError(f"The component {self.name!r} {text}")


KEYS = tuple(field.name for field in fields(Component))[1:]


def named(name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise LedgerError(f"There is no component {name!r}. {suggestion(name, known)}")
    return known[name]


def _brief(value: Any) -> str:
    return "nothing" if value is None else reprlib.repr(value)
