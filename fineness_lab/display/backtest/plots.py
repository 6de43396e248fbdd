"""The plots of a backtest. Each takes a book of trades, and returns the axes it drew on."""

from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.display import figures
from fineness_lab.display.backtest.card import drawdown_text, money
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
    if book.config.kelly is not None:  # money that compounds needs a log axis
        return bankroll(book, ax)
    title = "Cumulative profit after costs"
    if not book.num_trades:
        return _empty(ax, title, _NO_TRADES)
    ax = figures.canvas(ax, title, f"{book.total_pnl} in {book.num_trades:,} trades")
    draw_profit(ax, book, f"total {book.total_pnl}")
    ax.legend(frameon=False, fontsize=9)
    return ax


def draw_profit(ax: Any, book: Book, label: str) -> None:
    curve = book.profit_curve()
    _draw_curve(ax, curve, "profit", label, "95% band of the expected profit", 0)
    _over_dates(ax, curve, "Profit", traded=True)


def bankroll(book: Book, ax: Any) -> Any:
    title, start = "Bankroll after costs", book.config.bankroll or 0
    if not book.num_trades:
        return _empty(ax, title, _NO_TRADES)
    story = f"{start:,.10g} became {money(book.bankroll_curve()['bankroll'].iloc[-1])}"
    ax = figures.canvas(ax, title, story)
    draw_bankroll(ax, book, story)
    ax.legend(frameon=False, fontsize=9)
    return ax


def draw_bankroll(ax: Any, book: Book, label: str) -> None:
    from matplotlib.ticker import FuncFormatter

    curve, start = book.bankroll_curve(), book.config.bankroll or 0
    values = ["bankroll", "low", "high"]
    if book.config.kelly is not None:
        # A log axis shows neither 0 nor what is past all real sums.
        curve[values] = curve[values].where(curve["bankroll"] < 1e100).clip(lower=start * 1e-4)
        seen = np.append(curve["bankroll"].dropna(), start)
        if seen.max() > 5 * seen.min():
            ax.set_yscale("log")
            ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: money(y)))
            ax.tick_params(axis="y", which="minor", labelleft=False)
    elif start:
        curve[values] = curve[values].clip(lower=0)
    if book.ruin is None:
        _draw_curve(ax, curve, "bankroll", label, "95% band of a typical run", start)
    else:
        _draw_curve(ax, curve.assign(high=np.inf), "bankroll", label, "", start)
        ax.axvline(book.ruin, color=RED, linewidth=1, linestyle=":", label="ruin")
    _over_dates(ax, curve, "Bankroll")


def _draw_curve(ax: Any, curve: pd.DataFrame, y: str, label: str, band: str, start: float) -> None:
    ax.plot("date", y, data=curve, color=BLUE, marker=_marker(curve), label=label)
    if len(curve) and not np.isinf(curve["high"]).any():
        # matplotlib leaves out the points of a line that share a pixel, but not those of a band.
        few = curve.iloc[np.linspace(0, len(curve) - 1, min(len(curve), _BAND_POINTS)).astype(int)]
        figures.band(ax, few["date"], few["low"], few["high"], BLUE, band)
    ax.axhline(start, color=GREY, linewidth=0.8)


def drawdown(book: Book, ax: Any) -> Any:
    title, share = "Drawdown", book.config.kelly is not None
    if not book.num_trades:
        return _empty(ax, title, _NO_TRADES)
    curve, story = book.bankroll_curve(), f"at most {drawdown_text(book.drawdown, share)}"
    ax, fall = figures.canvas(ax, title, story, (7, 3)), -curve["drawdown"] * (100 if share else 1)
    figures.band(ax, curve["date"], fall, 0, RED)
    ax.plot(curve["date"], fall, color=RED, linewidth=1, marker=_marker(curve), label=story)
    ax.set_ylim(bottom=1.2 * fall.min() or None)
    ax.legend(frameon=False, fontsize=9, loc="lower left")
    return _over_dates(ax, curve, f"{'Per cent' if share else 'Money'} below the peak")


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
        (ax.errorbar(places, table["observed"], reach, fmt="o", color=GREY), "happened, 95%"),
    ]
    labels = [
        f"{row.gap_from:+g} to {row.gap_to:+g}\n{row.rows:,} rows\n{row.right}"
        for row in table.itertuples()
    ]
    ax.set_xticks(places, labels, fontsize=8)
    ax.set(xlabel="Model minus market, and who was right", ylabel="Probability", ylim=(0, 1))
    figures.legend(ax, entries, outside=True)
    return ax


PLOTS = {plot.__name__: plot for plot in (profit, bankroll, drawdown, calibration, disagreement)}


def kinds_for(b: Backtest) -> list[str]:
    """The plots that suit a run, the main one first."""
    return [kind for kind in PLOTS if kind != ("profit" if b.config.bankroll else "bankroll")]


@plot_of.register(Backtest)
def backtest_plot(b: Backtest, ax: Any = None, kind: str | None = None) -> Any:
    kind = kinds_for(b)[0] if kind is None else kind
    require_choice("kind of plot", kind, PLOTS)
    return PLOTS[kind](b.book, ax).figure


def _marker(curve: pd.DataFrame) -> str | None:
    return "." if len(curve) <= 30 else None


def _over_dates(ax: Any, curve: pd.DataFrame, label: str, traded: bool = False) -> Any:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if pd.api.types.is_datetime64_any_dtype(curve["date"]):
        locator = AutoDateLocator(zone := curve["date"].dt.tz)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, zone))
    ax.set(xlabel="Date of the trade" if traded else "Date of resolution", ylabel=label)
    return ax


def _empty(ax: Any, title: str, why: str) -> Any:
    ax = figures.canvas(ax, title, why, (7, 1.5))
    figures.say(ax, why.capitalize())
    return ax
