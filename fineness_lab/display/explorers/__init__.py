"""Widgets that explore a result, and hand their setting back as a result and as code."""

import sys
from os import PathLike
from typing import Any

from fineness_lab.display.explorers.explorer import Explorer
from fineness_lab.display.explorers.naming import Names
from fineness_lab.engine.store import DEFAULT_OUT
from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate

__all__ = ["Explorer", "explore"]


def explore(subject: Any = DEFAULT_OUT, other: Any = None, **setting: Any) -> Explorer:
    """Explore two estimates, a comparison, a backtest, or the runs of a folder or of `runs()`.

    `setting` gives the controls' first values by name, as `Explorer.set` takes them.
    """
    caller = sys._getframe(1)
    names = Names({**caller.f_globals, **caller.f_locals}, subject, other)
    if isinstance(subject, Estimate):
        from fineness_lab.display.explorers.agreement import AgreementExplorer

        return AgreementExplorer(subject, other, names).opened(setting)
    if other is not None:
        raise InputError("Only an Estimate is explored against another. Name any other setting.")

    from fineness_lab.experiments.backtest.result import Backtest
    from fineness_lab.experiments.comparison.comparison import Comparison

    if isinstance(subject, Comparison):
        from fineness_lab.display.explorers.comparison import ComparisonExplorer

        return ComparisonExplorer(subject, names, setting.pop("by", ())).opened(setting)
    if isinstance(subject, Backtest):
        from fineness_lab.display.explorers.backtest import BacktestExplorer

        return BacktestExplorer(subject, names).opened(setting)
    if isinstance(subject, str | PathLike) or "out" in getattr(subject, "attrs", ()):
        from fineness_lab.display.explorers.runs import RunsExplorer

        return RunsExplorer(subject, names).opened(setting)
    raise InputError(
        "explore takes two estimates, a comparison, a backtest, an output folder or the table "
        f"of runs(); got a {type(subject).__name__}."
    )
