"""The plots of a backtest. Each takes a book of trades, and returns the axes it drew on."""

from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.display import figures
from fineness_lab.display.palette import BLUE, GREY, ORANGE, RED
from fineness_lab.display.reliability import draw_reliability
from fineness_lab.displayable import plot_of
from fineness_lab.errors import require_choice
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.result import Backtest

_NO_TRADES = "no settled trades"
_NO_PREDICTIONS = "no settled predictions"


def profit(book: Book, ax: Any) -> Any:
    title = "Cumulative profit after costs"
    if not book.num_trades:
        return _empty(ax, title, _NO_TRADES)
    curve = book.profit_curve()
    ax = figures.canvas(ax, title, f"{book.total_pnl} in {book.num_trades:,} trades")
    ax.axhline(0, color=GREY, linewidth=1)
    (line,) = ax.plot(curve["date"], curve["profit"], color=BLUE, marker=_marker(curve))
    entries = [(line, f"total {book.total_pnl}")]
    if np.isfinite(curve["low"]).all():
        band = ax.fill_between(curve["date"], curve["low"], curve["high"], color=BLUE, alpha=0.15)
        band.set_linewidth(0)
        entries.append((band, "95% band of the expected profit"))
    figures.legend(ax, entries)
    return _over_dates(ax, curve, "Profit")


def drawdown(book: Book, ax: Any) -> Any:
    title = "Drawdown"
    if not book.num_trades:
        return _empty(ax, title, _NO_TRADES)
    curve = book.profit_curve()
    ax = figures.canvas(ax, title, f"at most {curve['drawdown'].max():.1f}", (7, 3))
    ax.fill_between(curve["date"], -curve["drawdown"], color=RED, alpha=0.25, linewidth=0)
    ax.plot(curve["date"], -curve["drawdown"], color=RED, linewidth=1, marker=_marker(curve))
    return _over_dates(ax, curve, "Profit below its peak so far")


def calibration(book: Book, ax: Any) -> Any:
    title, forecasts = "Calibration of model and market", book.forecasts
    if not (curves := forecasts.calibration()):
        return _empty(ax, title, _NO_PREDICTIONS)
    ax = figures.canvas(ax, title, f"Brier skill {forecasts.brier_skill}", (5.5, 5))
    draw_reliability(ax, curves)
    return ax


def disagreement(book: Book, ax: Any) -> Any:
    title, table = (
        "Where model and market disagree, and who was right",
        book.forecasts.disagreement(),
    )
    if table.empty:
        return _empty(ax, title, _NO_PREDICTIONS)
    ax = figures.canvas(ax, title, ", ".join(table["right"]), (9, 4.2))
    places = np.arange(len(table))
    reach = [table["observed"] - table["low"], table["high"] - table["observed"]]
    entries = [
        (ax.scatter(places - 0.15, table["model"], color=BLUE, marker="s"), "model"),
        (ax.scatter(places + 0.15, table["market"], color=ORANGE, marker="D"), "market"),
        (ax.errorbar(places, table["observed"], reach, fmt="o", color="black"), "happened, 95%"),
    ]
    labels = [
        f"{row.gap_from:+g} to {row.gap_to:+g}\n{row.rows:,} rows\n{row.right}"
        for row in table.itertuples()
    ]
    ax.set_xticks(places, labels, fontsize=8)
    ax.set(xlabel="Model minus market, and who was right", ylabel="Probability", ylim=(0, 1))
    figures.legend(ax, entries, outside=True)
    return ax


PLOTS = {plot.__name__: plot for plot in (profit, drawdown, calibration, disagreement)}


@plot_of.register(Backtest)
def backtest_plot(b: Backtest, ax: Any = None, kind: str = "profit") -> Any:
    require_choice("kind of plot", kind, PLOTS)
    return PLOTS[kind](b.book, ax).figure


def _marker(curve: pd.DataFrame) -> str | None:
    return "." if len(curve) <= 30 else None


def _over_dates(ax: Any, curve: pd.DataFrame, label: str) -> Any:
    from matplotlib.dates import ConciseDateFormatter

    if pd.api.types.is_datetime64_any_dtype(curve["date"]):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.set(xlabel="Date of the trade", ylabel=label)
    return ax


def _empty(ax: Any, title: str, why: str) -> Any:
    ax = figures.canvas(ax, title, why, (7, 1.5))
    ax.text(0.5, 0.5, why.capitalize(), ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax
