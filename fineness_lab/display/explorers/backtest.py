"""A backtest under other costs and another minimum edge. Nothing is fitted."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates

from fineness_lab.display import html
from fineness_lab.display.backtest.card import gate_sentence
from fineness_lab.display.explorers import controls
from fineness_lab.display.explorers.explorer import Explorer, View
from fineness_lab.display.explorers.naming import Names, keywords
from fineness_lab.display.explorers.stage import Stage
from fineness_lab.display.palette import BLUE, GREY
from fineness_lab.estimates.digits import interval_text
from fineness_lab.experiments.backtest.result import Backtest

_COSTS = {
    "taker_bps": ("Fee, basis points", 1000, 5),
    "slippage_bps": ("Slippage, basis points", 1000, 5),
    "slippage_fixed": ("Fixed slippage", 0.2, 0.002),
    "depth_bps_per_unit": ("Depth, basis points", 200, 1),
}
_MOST_POINTS = 1500


class BacktestExplorer(Explorer):
    """`result` is a recorded run, and so an attempt. A setting that was only looked at is not."""

    def __init__(self, b: Backtest, names: Names) -> None:
        self._backtest, self._name = b, names.of_run(b.record, "load_backtest", "b")
        policy, costs = b.config.trade_policy, b.config.costs
        edge = -1.0 if policy.min_edge is None else policy.min_edge
        named = {}
        if policy.selection != "top_prob":
            named["min_edge"] = controls.slider("Minimum edge", edge, 0, 0.6, 0.005)
        deep = b.config.flat_stake > costs["depth_reference_stake"]
        for name, (label, most, step) in _COSTS.items():
            if deep or name != "depth_bps_per_unit":
                named[name] = controls.slider(label, costs[name], 0, most, step)
        super().__init__(named)
        self._add_button(
            "record", "Record this setting", "Keep it as a run of its own", lambda: self.result
        )
        self._seen: set[tuple[float, ...]] = set()
        self._earlier = b.attempts().candidates - 1
        self._stage = Stage(300)
        when = b.book.forecasts.table["decision_date"]
        if pd.api.types.is_datetime64_any_dtype(when):
            axis = self._stage.panels[0].ax.xaxis
            axis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=8))
            axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))
        self._span = html.span_of(*_places(when.iloc[[0, -1]] if len(when) else when), margin=0.02)
        self._own = self._thinned(b)
        self._heights = (0.0, 0.0)

    @property
    def looked_at(self) -> int:
        """How many different settings have been shown."""
        return len(self._seen)

    @property
    def code(self) -> str:
        return f"{self._name}.reprice({keywords(self._arguments())})"

    def _arguments(self) -> dict[str, Any]:
        costs = self.setting
        edge = {"min_edge": costs.pop("min_edge")} if "min_edge" in costs else {}
        return edge | {"costs": costs}

    def _take(self) -> Backtest:
        return self._backtest.reprice(**self._arguments())

    def _render(self) -> View:
        shown = replace(self._backtest, book=self._backtest.preview(**self._arguments()))
        self._seen.add(tuple(self.setting.values()))
        gate, book = shown.gate(), shown.book
        title, sentence, facts = "No trades", shown.why_no_trades, None
        if book.num_trades:
            title = f"{book.pnl_per_trade} per trade of {book.config.flat_stake:g}"
            sentence = gate_sentence(gate)
            trades = f"{book.num_trades:,} trades settled, {book.num_open:,} open"
            facts = html.table([], [(html.decision_bar(gate), trades, f"total {book.total_pnl}")])
        card = html.card(title, sentence, facts, self._tries(shown), outcome=gate.outcome)
        recorded = self._taken and self._taken[0] == self.code and self._taken[1].record.run_id
        notes = [html.caution(note) for note in shown.notes]
        kept = f"Recorded as run {recorded}" if recorded else "This setting is not recorded"
        below = html.card(kept, "A recorded setting counts as an attempt on this panel.", *notes)
        text = f"{gate!r}\n{book.num_trades:,} trades; settings looked at: {self.looked_at}"
        return View(text, card, self._draw(shown, gate.outcome), below)

    def _tries(self, shown: Backtest) -> html.Html:
        if (tries := self.looked_at + self._earlier) == 1:
            return html.line(html.muted("1 setting looked at."))
        gate = shown.book.gate(simultaneous=tries)
        interval = interval_text(gate.low, gate.high, gate.estimate.se)
        allowing = f"If this one is picked as the best of them, its interval is {interval}: "
        count = f"{self.looked_at} setting{'s' * (self.looked_at > 1)} looked at"
        count += f", and {self._earlier} more recorded on this panel. " if self._earlier else ". "
        return html.line(html.strong(count), allowing, html.badge(gate.outcome))

    @staticmethod
    def _thinned(b: Backtest) -> np.ndarray:
        """Dates, profit, low and high."""
        curve = b.profit_curve()
        values = np.vstack([_places(curve["date"]), curve[["profit", "low", "high"]].T])
        return values[:, np.linspace(0, len(curve) - 1, min(len(curve), _MOST_POINTS)).astype(int)]

    def _draw(self, shown: Backtest, outcome: str) -> bytes:
        (panel,), (x, profit, low, high) = self._stage.panels, self._thinned(shown)
        values = np.r_[0, profit, low, high, self._own[1]]
        values = values[np.isfinite(values)]
        bottom, top = html.span_of(values.min(), values.max())
        # A scale that holds still lets the curve be seen to move, and spares drawing the axes.
        fits = self._heights[0] <= values.min() and values.max() <= self._heights[1]
        if not fits or np.ptp(self._heights) > 3 * (top - bottom) or not np.ptp(self._heights):
            self._heights = html.span_of(bottom, top)
        title = f"{outcome}: cumulative profit after costs"
        panel.begin(title, "Date of the trade", "Profit", self._span, self._heights)
        panel.line("zero", (self._span, (0, 0)), color=GREY, linewidth=0.8)
        panel.line("own", self._own[:2], "as it was run", color=GREY, linestyle="--", linewidth=1)
        if len(x) and np.isfinite(high - low).all():
            panel.band("band", x, (low, high), "95% band of the expectation", BLUE)
        marker = "." if len(x) <= 30 else ""
        panel.line(("profit", marker), (x, profit), "this setting", color=BLUE, marker=marker)
        return self._stage.png()


def _places(when: pd.Series) -> np.ndarray:
    if pd.api.types.is_datetime64_any_dtype(when):
        return dates.date2num(when.dt.tz_localize(None).to_numpy())
    return when.to_numpy(float)
