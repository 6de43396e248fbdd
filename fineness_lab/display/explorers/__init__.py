"""Widgets that explore a result, and hand their setting back as a result and as code."""

import sys
from os import PathLike
from typing import Any

from fineness_lab.display.explorers.explorer import Explorer
from fineness_lab.display.explorers.naming import Names
from fineness_lab.displayable import Displayable
from fineness_lab.engine.store import DEFAULT_OUT
from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate, Estimates

__all__ = ["Explorer", "explore"]


def explore(result: object = DEFAULT_OUT, other: object = None, **setting: Any) -> Explorer:
    """Open a widget on two estimates, a comparison, a backtest or the stored runs.

    Parameters
    ----------
    result : Estimate, Estimates, Comparison, Backtest, Grid, path or DataFrame, default "results"
        What to explore. An output folder, or a table from `runs`, opens the list of its runs.
    other : Estimate, float or the reference of a curve, optional
        What an Estimate or a curve is set against. The other kinds take none.
    **setting
        The first values of the controls, by name.

        - Two estimates: `band` in standard errors, `draws`, `margin`, `paired` and `anytime`.
        - A curve: `band` and `anytime`.
        - A comparison: `incumbent`, `candidate`, `metric`, `threshold`, `slice` and the limits of
          `Comparison.swap`, such as `max_quality_drop`; the prices of `cost`, such as
          `false_negative`; and the `region` or `stretch` of `Comparison.rows_behind`.
          `by` names more columns to slice by.
          `metric` may be any that `Comparison.metric` takes.
        - A backtest: `min_edge`, `kelly`, `taker_bps`, `slippage_bps`, `slippage_fixed` and
          `depth_bps_per_unit`.
        - A grid: `metric`, the parameters `x` and `by`, a `point` such as "n=100", and a `seed`.
        - Runs: `search`, `page`, and the run ids `a` and `b`.

    Returns
    -------
    Explorer
        Shows itself as the last line of a cell. Its `result` is the present setting as a result
        object, and its `code` is a line that gives the same.

    Examples
    --------
    >>> e = fl.Estimate(1.25, 0.1)
    >>> explorer = fl.explore(e, 1.0)
    >>> explorer.result.passed
    False
    >>> explorer.set(band=3).result.passed
    True
    >>> explorer.code
    "e.agrees_with(1.0, tol='3se')"
    """
    caller = sys._getframe(1)
    names = Names(caller.f_globals, caller.f_locals, result, other)
    explorer = _explorer_of(result, other, names, setting)
    try:
        return explorer.set(**setting)
    except BaseException:
        explorer.close()
        raise


def _explorer_of(result: Any, other: object, names: Names, setting: dict[str, Any]) -> Explorer:
    """The imports are late, so that exploring two estimates loads no experiment."""
    if isinstance(result, Estimate):
        from fineness_lab.display.explorers.agreement import AgreementExplorer

        return AgreementExplorer(result, other, names)
    if isinstance(result, Estimates):
        from fineness_lab.display.explorers.curve import CurveExplorer

        return CurveExplorer(result, other, names)
    if other is not None and not isinstance(result, Displayable):
        raise InputError(
            f"explore takes estimates, and got a {type(result).__name__}. For the means of draws, "
            "say fl.explore(fl.Estimate.from_samples(a), fl.Estimate.from_samples(b)). "
            "For predictions, explore fl.compare_predictions(truth, {'a': a, 'b': b})."
        )
    if other is not None:
        raise InputError("Only an Estimate is explored against another. Name any other setting.")

    from fineness_lab.display.explorers.backtest import Backtest, BacktestExplorer
    from fineness_lab.display.explorers.comparison import Comparison, ComparisonExplorer
    from fineness_lab.display.explorers.grid import Grid, GridExplorer
    from fineness_lab.display.explorers.runs import RunsExplorer

    if isinstance(result, Grid):
        return GridExplorer(result, names)
    if isinstance(result, Comparison):
        return ComparisonExplorer(result, names, setting)
    if isinstance(result, Backtest):
        return BacktestExplorer(result, names)
    if isinstance(result, str | PathLike) or "out" in getattr(result, "attrs", ()):
        return RunsExplorer(result, names)
    raise InputError(
        "explore takes two estimates, a comparison, a backtest, an output folder or the table "
        f"of runs(); got a {type(result).__name__}."
    )
