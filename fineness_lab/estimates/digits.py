"""Show as many digits as the error supports."""

import math
from typing import Protocol


class Measured(Protocol):
    se: float

    def ci(self) -> tuple[float, float]: ...


def rounded(value: float, error: float, sign: str = "") -> str:
    """`value` to the place of the second significant digit of `error`."""
    if math.isnan(value):
        return "n/a"
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:{sign}.{12 if error == 0 else 4}g}"
    place = int(f"{error:.1e}".split("e")[1]) - 1
    if -8 <= place <= 6:
        return f"{round(value, -place) + 0.0:{sign}.{max(0, -place)}f}"
    digits = math.floor(math.log10(abs(value))) - place if value else -1
    return f"{value:{sign}.{min(digits, 16)}e}" if digits >= 0 else "0"


def with_error(value: float, se: float) -> str:
    return f"{rounded(value, se)} ± {rounded(se, se)}"


def interval_text(low: float, high: float, se: float) -> str:
    if math.isinf(low) and math.isinf(high):
        return "[no interval]"
    return f"[{rounded(low, se)}, {rounded(high, se)}]"


def with_interval(estimate: Measured) -> str:
    return f"{estimate} {interval_text(*estimate.ci(), estimate.se)}"


def metric_text(value: object, se: object) -> str:
    if isinstance(value, float) and isinstance(se, float):
        return with_error(value, se)
    return "n/a" if value is None else str(value)
