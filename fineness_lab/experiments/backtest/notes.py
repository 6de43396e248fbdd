"""What a reader must be told about a book: why it is empty, and what its numbers leave out."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.estimates.units import MIN_DATES
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.columns import cell
from fineness_lab.experiments.backtest.staked import FundedBook
from fineness_lab.experiments.backtest.trading import offers

SUPPLIED = (
    "The lab did not see how the forecast was made, or when. Let it fit the model, with model=."
)


def why_no_trades(book: Book, details: Mapping[str, Any]) -> str | None:
    config, policy = book.config, book.config.trade_policy
    if book.num_trades:
        return None
    if book.num_open:
        return "No trade has settled yet."
    if book.forecasts.table.empty:
        few = f"no refit date had {config.min_train_rows} resolved rows before it."
        return f"No model was fitted: {details.get('why_no_fit') or few}"
    best = float(np.max(offers(book.forecasts, config)[1]))
    if best == -np.inf:
        return (
            f"No quote offers {' or '.join(map(str.upper, policy.directions))} at a price above 0."
        )
    found = f"The best edge after costs is {best:.3g}"
    if policy.min_edge is not None and best < policy.min_edge:
        advice = ": lower min_edge." if best > 0 else "."
        return f"No quote met the policy: {policy}. {found}{advice}"
    return "No chosen quote has an edge after costs, so the Kelly stake of each is 0."


def cautions(book: Book) -> Iterator[str]:
    config, trades = book.config, len(book.positions)
    if book.ruin is not None:
        left = "a thousandth of its start" if config.kelly else "one stake"
        yield f"Ruin on {cell(pd.Series([book.ruin]), 0)}: the bankroll fell below {left}."
    if book.num_open:
        yield (
            f"{book.num_open:,} of {trades:,} trades are still open and are "
            "left out. Markets that resolve early are not a fair sample of all markets."
        )
    if isinstance(book, FundedBook) and book.bankroll.short:
        how = "cut or left out" if config.kelly else "left out"
        yield f"{book.bankroll.short:,} trades were {how}, as too little money was free."
    if book.num_trades and config.kelly is None and len(book.forecasts.resolutions) < MIN_DATES:
        yield (
            f"All markets resolve on fewer than {MIN_DATES} dates. The interval holds only if "
            "those of one date end independently."
        )
    if config.held_back_dates and book.forecasts.steps:
        yield (
            f"Results start on {book.forecasts.steps[0]['eval_date']}. "
            "The earlier dates served to choose the model's parameters."
        )
    if 0 < (closed := book.clv.n or 0) < trades:
        yield f"The closing-line value rests on the {closed:,} of {trades:,} trades that have one."
    if config.forecast is not None:
        yield "The forecast was supplied, so nothing shows that it was known in time."
