"""What a trade costs, and which trades are taken."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from fineness_lab.errors import InputError, require_choice, require_number
from fineness_lab.estimates.units import Array

BASIS_POINT = 1e-4
SIDES = ("yes", "no")
T = TypeVar("T")


def from_mapping(kind: type[T], value: Any, what: str) -> T:
    """A dataclass from itself or from a mapping of its fields."""
    if isinstance(value, kind):
        return value
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be a {kind.__name__} or a mapping; got {value!r}.")
    names = [field.name for field in fields(kind) if field.init]  # type: ignore[arg-type]
    for key in value:
        require_choice(f"key of {what}", key, names)
    try:
        return kind(**value)
    except TypeError as error:
        raise InputError(f"{what} is incomplete: {error}.") from None


def require_stake(what: str, value: object) -> float:
    return require_number(what, value, 1e-9, 1e12)


@dataclass(frozen=True)
class CostModel:
    """What a trade costs. The fee is paid on the stake, and the rest raises the price of the fill.

    Parameters
    ----------
    taker_bps : float
        The fee, in basis points of the stake.
    slippage_bps : float
        Raises the price by that share.
    slippage_fixed : float
        Is added to the price. The fill is at most 1.
    depth_bps_per_unit : float
        As `slippage_bps`, for each `depth_reference_stake` above the first.
    depth_reference_stake : float
        The stake that the market takes at its quoted price.

    Examples
    --------
    >>> fl.CostModel(taker_bps=100).fee_rate
    0.01
    """

    taker_bps: float = 30.0
    slippage_bps: float = 0.0
    slippage_fixed: float = 0.0
    depth_bps_per_unit: float = 0.0
    depth_reference_stake: float = 1.0

    def __post_init__(self) -> None:
        for name in ("taker_bps", "slippage_bps", "depth_bps_per_unit"):
            self.__dict__[name] = require_number(name, getattr(self, name), 0, 1e6)
        self.__dict__.update(
            slippage_fixed=require_number("slippage_fixed", self.slippage_fixed, 0, 1),
            depth_reference_stake=require_stake(
                "depth_reference_stake", self.depth_reference_stake
            ),
        )

    @property
    def fee_rate(self) -> float:
        return self.taker_bps * BASIS_POINT

    def fill(self, price: Array, stake: float | Array) -> Array:
        """Give the price that is really paid.

        Parameters
        ----------
        price : array
            The quoted prices.
        stake : float or array
            The size of each trade.

        Returns
        -------
        array
        """
        depth = self.depth_bps_per_unit * np.maximum(stake / self.depth_reference_stake - 1, 0)
        raised = price * (1 + (self.slippage_bps + depth) * BASIS_POINT)
        raised += self.slippage_fixed
        return np.minimum(raised, 1.0)


@dataclass(frozen=True)
class TradePolicy:
    """Which trades are taken: one at most for each market and date.

    Parameters
    ----------
    selection : {"best_edge", "top_prob"}
        The outcome and side with the best edge after costs; or YES on the most probable outcome,
        which ignores the other two parameters.
    directions : tuple of {"yes", "no"}
        The sides that may be bought.
    min_edge : float or None
        The least edge that is worth a trade.

    Examples
    --------
    >>> print(fl.TradePolicy(directions=("yes",), min_edge=0.05))
    the best edge on YES, if at least 0.05
    """

    selection: str = "best_edge"
    directions: tuple[str, ...] = SIDES
    min_edge: float | None = 0.20

    def __post_init__(self) -> None:
        require_choice("selection", self.selection, ("best_edge", "top_prob"))
        sides = _sides(self.directions)
        edge = None if self.min_edge is None else require_number("min_edge", self.min_edge, -1, 1)
        if self.selection == "top_prob":
            sides, edge = ("yes",), None
        self.__dict__.update(directions=sides, min_edge=edge)

    @classmethod
    def of(
        cls, policy: Any, min_edge: float | None = None, directions: Any = None
    ) -> "TradePolicy":
        """Make a policy from what `backtest` takes.

        Parameters
        ----------
        policy : str, TradePolicy or dict
            ``"live"``, ``"top-bin-yes"``, a policy or its fields.
        min_edge, directions : optional
            These override it.

        Returns
        -------
        TradePolicy
        """
        if isinstance(policy, str):
            named = {"live": "best_edge", "top-bin-yes": "top_prob"}
            require_choice("policy", policy, named)
            policy = cls(named[policy])
        changes: dict[str, Any] = {"min_edge": min_edge, "directions": directions}
        given = {name: value for name, value in changes.items() if value is not None}
        return replace(from_mapping(cls, policy, "policy"), **given)

    def __str__(self) -> str:
        if self.selection == "top_prob":
            return "YES on the most probable outcome, whatever its edge"
        limit = "" if self.min_edge is None else f", if at least {self.min_edge:g}"
        return f"the best edge on {' or '.join(map(str.upper, self.directions))}{limit}"


def _sides(directions: Any) -> tuple[str, ...]:
    given = directions.split(",") if isinstance(directions, str) else directions
    if not isinstance(given, list | tuple | set) or not given:
        raise InputError(f"directions must list 'yes', 'no' or both; got {directions!r}.")
    # YAML reads an unquoted yes or no as a boolean.
    names = [SIDES[not x] if isinstance(x, bool) else str(x).strip().lower() for x in given]
    for name in names:
        require_choice("direction", name, SIDES)
    return tuple(side for side in SIDES if side in names)
