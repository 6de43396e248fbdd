"""The one way up from a result to the display layer, which picks a view by the result's type.

A view is a function under `fineness_lab.display`, registered as in `@card_of.register(Estimate)`.
It belongs to the module or package that is named after its result's area: `display.estimates` for
`fineness_lab.estimates`, `display.backtest` for `fineness_lab.experiments.backtest`. That module
is imported when a result of the area is first shown, so showing one area never loads another.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import singledispatch
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pathlib import Path

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

T = TypeVar("T")


@singledispatch
def card_of(result: object) -> str:
    """The result as HTML."""
    raise NotImplementedError(f"No card is registered for {type(result).__name__}.")


@singledispatch
def plot_of(result: object, ax: Axes | None = None, **options: Any) -> Figure:
    """The result as a figure."""
    raise NotImplementedError(f"No plot is registered for {type(result).__name__}.")


@singledispatch
def report_of(result: object) -> Path:
    """Write the result as Markdown, and return the file."""
    raise NotImplementedError(f"No report is registered for {type(result).__name__}.")


def show(view: Callable[..., T], result: object, *args: Any, **options: Any) -> T:
    """Call `view`, once the areas of the result's class and of its bases have registered theirs."""
    for cls in type(result).__mro__:
        package, _, module = cls.__module__.partition(".")
        area = module.removeprefix("experiments.").partition(".")[0]
        if package == "fineness_lab" and find_spec(views := f"{package}.display.{area}"):
            import_module(views)
    return view(result, *args, **options)


def is_watched() -> bool:
    """Whether a person sees this process. A Jupyter server names the session; nbval does not."""
    return "JPY_SESSION_NAME" in os.environ or (sys.stderr is not None and sys.stderr.isatty())


class Displayable:
    """A result that shows itself in a notebook as a card."""

    def _repr_html_(self) -> str:
        return show(card_of, self)


class Plottable(Displayable):
    """A result that has a plot as well."""

    def plot(self, ax: Axes | None = None, **options: Any) -> Figure:
        """Draw the result, with its intervals.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made, which pyplot does not hold.
        **options
            What to draw. A comparison takes `metric`, a calibration takes `model`, and a backtest
            takes `kind`: "profit", "bankroll", "drawdown", "calibration" or "disagreement".

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the axes. A new one shows itself in a notebook.

        Examples
        --------
        >>> figure = fl.Estimate.from_samples([3, 1, 4, 1, 5, 9, 2, 6]).plot()
        >>> figure.savefig("mean.png")
        """
        return show(plot_of, self, ax, **options)
