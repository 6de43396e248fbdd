"""How large an error must be before a check sees it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fineness_lab.estimates import Decision, Verdict


@dataclass(frozen=True)
class DetectableError:
    """The smallest error that a check sees four times in five. A smaller one may well pass.

    Attributes
    ----------
    error : float
        In the units of what was compared. NaN if it is not known: the check gave only a bool,
        or set a limit on one side alone.
    reference : float
        The value that was compared against, or 0 if the check compared a difference.
    check : str
        The name of the check.
    of_error_bar : bool
        Whether the check is an audit, which judges an error bar and not the value.
    """

    error: float = math.nan
    reference: float = 0.0
    check: str = ""
    of_error_bar: bool = False

    @property
    def known(self) -> bool:
        """Whether there is a figure."""
        return math.isfinite(self.error)

    @property
    def share(self) -> float:
        """The error over the size of the reference. Infinite if the reference is 0."""
        if self.reference:
            return self.error / abs(self.reference)
        return math.inf if self.error else 0.0

    def __str__(self) -> str:
        if not self.known:
            return "not measured"
        if self.of_error_bar:
            return f"{self.share:.0%} of the error bar"
        error = f"{float(f'{self.error:.2g}'):g}"
        return f"{error} in {self.reference:.4g}" if self.reference else error


def detectable_by(verdict: Verdict | Decision, of_error_bar: bool) -> DetectableError:
    if isinstance(verdict, Verdict):
        reference = min(verdict.b, verdict.a, key=lambda estimate: estimate.se)
        return DetectableError(verdict.detectable, reference.value)
    # A decision passes only if its whole interval is inside the limits, so they bound the error.
    if verdict.at_least == -verdict.at_most:
        return DetectableError(verdict.at_most)
    value = 1.0 if of_error_bar else verdict.estimate.value
    reach = max(value - verdict.at_least, verdict.at_most - value)
    return DetectableError(reach if reach < math.inf else math.nan, value, "", of_error_bar)


def extremes(errors: Iterable[DetectableError]) -> tuple[DetectableError, ...]:
    """The few that stand for all, with the one to show first.

    They are the largest share, the largest error, and one that is not known. An audit counts only
    where there is nothing else, since it says nothing about the value.
    """
    errors = list(errors)
    errors = [each for each in errors if not each.of_error_bar] or errors
    known = [each for each in errors if each.known]
    largest = []
    if known:
        largest = [max(known, key=lambda e: e.share), max(known, key=lambda e: e.error)]
        if largest[0].share == math.inf:
            largest.reverse()
    return (*largest, *[each for each in errors if not each.known][:1])


def shortfall(errors: Iterable[DetectableError], precision: float | str) -> tuple[str, str] | None:
    """Why these errors do not meet a precision such as 0.1 or "1%", and what to do about it."""
    as_share = isinstance(precision, str)
    allowed = float(precision[:-1]) / 100 if isinstance(precision, str) else precision
    for each in errors:
        check, size = f"the check {each.check!r}", each.share if as_share else each.error
        if not each.known or each.of_error_bar:
            return (
                f"nothing shows how small an error {check if each.check else 'a run'} sees",
                "Check the value with a verdict, such as that of agrees_with.",
            )
        if size == math.inf:
            return f"{check} has no reference to take a share of", "Give the precision as a number."
        if size > allowed:
            return (
                f"{check} sees only errors above {each}",
                f"Make {check} {size / allowed:,.1f} times as sharp, as with more draws.",
            )
    return None
