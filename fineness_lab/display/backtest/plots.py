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

_BAND_POINTS = 1500
_NO_TRADES = "no settled trades"
_NO_PREDICTIONS = "no settled predictions"


def profit(book: Book, ax: Any) -> Any:
    title = "Cumulative profit after costs"
    if not book.num_trades:
        return _empty(ax, title, _NO_TRADES)
    ax = figures.canvas(ax, title, f"{book.total_pnl} in {book.num_trades:,} trades")
    draw_profit(ax, book.profit_curve(), f"total {book.total_pnl}")
    ax.legend(frameon=False, fontsize=9)
    return ax


def draw_profit(ax: Any, curve: pd.DataFrame, label: str) -> None:
    ax.plot("date", "profit", data=curve, color=BLUE, marker=_marker(curve), label=label)
    if len(curve) and np.isfinite(curve["low"]).all():
        # matplotlib leaves out the points of a line that share a pixel, but not those of a band.
        few = curve.iloc[np.linspace(0, len(curve) - 1, min(len(curve), _BAND_POINTS)).astype(int)]
        what = "95% band of the expected profit"
        figures.band(ax, few["date"], few["low"], few["high"], BLUE, what)
    ax.axhline(0, color=GREY, linewidth=0.8)
    _over_dates(ax, curve, "Profit")


def drawdown(book: Book, ax: Any) -> Any:
    title = "Drawdown"
    if not book.num_trades:
        return _empty(ax, title, _NO_TRADES)
    curve = book.profit_curve()
    ax = figures.canvas(ax, title, f"at most {curve['drawdown'].max():.1f}", (7, 3))
    figures.band(ax, curve["date"], -curve["drawdown"], 0, RED)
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
    title = "Where model and market disagree, and who was right"
    table = book.forecasts.disagreement()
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
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if pd.api.types.is_datetime64_any_dtype(curve["date"]):
        locator = AutoDateLocator(zone := curve["date"].dt.tz)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, zone))
    ax.set(xlabel="Date of the trade", ylabel=label)
    return ax


def _empty(ax: Any, title: str, why: str) -> Any:
    ax = figures.canvas(ax, title, why, (7, 1.5))
    figures.say(ax, why.capitalize())
    return ax
