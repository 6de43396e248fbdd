"""A backtest under other costs, stakes and minimum edges. Nothing is fitted."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fineness_lab.display import figures, html
from fineness_lab.display.backtest.card import gate_sentence, title_of
from fineness_lab.display.backtest.plots import draw_bankroll, draw_profit
from fineness_lab.display.explorers import controls
from fineness_lab.display.explorers.explorer import Explorer, View
from fineness_lab.display.explorers.naming import Names, keywords
from fineness_lab.display.explorers.picture import Picture
from fineness_lab.display.explorers.watching import folders_of
from fineness_lab.display.palette import GREY
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.estimates.digits import interval_text
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.result import Backtest
from fineness_lab.experiments.backtest.storage import count_new, pricings_of

_COSTS = {
    "taker_bps": ("Fee, basis points", 1000, 5),
    "slippage_bps": ("Slippage, basis points", 1000, 5),
    "slippage_fixed": ("Fixed slippage", 0.2, 0.002),
    "depth_bps_per_unit": ("Depth, basis points", 200, 1),
}


class BacktestExplorer(Explorer):
    """`result` is a recorded run, and so an attempt. A setting that was only looked at is not."""

    def __init__(self, b: Backtest, names: Names) -> None:
        self._backtest = b
        policy, costs = b.config.trade_policy, b.config.costs
        edge = -1.0 if policy.min_edge is None else policy.min_edge
        named = {}
        if policy.selection != "top_prob":
            named["min_edge"] = controls.slider("Minimum edge", edge, 0, 0.6, 0.005)
        if "known_at" in b.book.forecasts.table:
            named["kelly"] = controls.slider("Kelly (0 is flat)", b.config.kelly or 0, 0, 2, 0.025)
        deep = "kelly" in named or b.config.flat_stake > costs["depth_reference_stake"]
        for name, (label, most, step) in _COSTS.items():
            if deep or name != "depth_bps_per_unit":
                named[name] = controls.slider(label, costs[name], 0, most, step)
        super().__init__(named, names)
        self._add_button("record", "Record this setting", "Keep it as a run of its own", self._take)
        self._seen: dict[tuple[float, ...], BacktestConfig] = {}
        self._picture, self._as_run = Picture(300), (b.profit_curve(), b.bankroll_curve())

    @property
    def looked_at(self) -> int:
        """How many different settings have been shown."""
        return len(self._seen)

    @property
    def code(self) -> str:
        name = self._names.of_run(self._backtest.record, "load_backtest")
        return f"{name}.reprice({keywords(self._arguments())})"

    def _arguments(self) -> dict[str, Any]:
        costs = self.setting
        others = {name: costs.pop(name) for name in ("min_edge", "kelly") if name in costs}
        if not (others.get("kelly") or self._backtest.config.kelly):
            others.pop("kelly", None)
        return others | {"costs": costs}

    def _take(self) -> Backtest:
        b, arguments = self._backtest, self._arguments()
        book = b.preview(**arguments).judged(b.book.doubts, 1)
        record = self._recorded(book.config)
        return b.reprice(**arguments) if record is None else Backtest(book, record, b.data)

    def _recorded(self, config: BacktestConfig) -> ReproducibilityRecord | None:
        """The run that has these settings on the same data and predictions, if there is one."""
        return next((run for c, run in pricings_of(self._backtest.record) if c == config), None)

    def _folders(self) -> list[Path]:
        return folders_of(self._backtest.record)

    def _render(self) -> View:
        shown = replace(self._backtest, book=self._backtest.preview(**self._arguments()))
        self._seen[tuple(self.setting.values())] = shown.config
        gate, book = shown.book.gate(), shown.book
        title, sentence, facts = "No trades", shown.why_no_trades, None
        if book.num_trades:
            title, sentence = title_of(book), gate_sentence(gate, book)
            trades = f"{book.num_trades:,} trades settled, {book.num_open:,} open"
            bar = book.ruin is None and html.decision_bar(gate)
            more = (
                f"total {book.total_pnl}" if book.config.kelly is None else f"Sharpe {book.sharpe}"
            )
            facts = html.table([], [(bar, trades, more)])
        card = html.card(title, sentence, facts, self._tries(shown), outcome=gate.outcome)
        recorded = (record := self._recorded(book.config)) and record.run_id
        notes = [html.caution(note) for note in shown.notes]
        kept = f"Recorded as run {recorded}" if recorded else "This setting is not recorded"
        below = html.card(kept, "A recorded setting counts as an attempt on this panel.", *notes)
        text = f"{gate!r}\n{book.num_trades:,} trades; settings looked at: {self.looked_at}"
        return View(text, card, self._draw(shown, gate.outcome), below)

    def _tries(self, shown: Backtest) -> html.Html:
        """Every run in the history as it is now, and every setting that was only looked at."""
        b = self._backtest
        tries = b.attempts().candidates + count_new(b.record, self._seen.values())
        if max(tries, self.looked_at) == 1:
            return html.line(html.muted("1 setting looked at."))
        gate = shown.book.judged(shown.book.doubts, tries).gate()
        interval = interval_text(gate.low, gate.high, gate.estimate.se)
        allowing = f"If this one is picked as the best of them, its interval is {interval}: "
        allowing = allowing if shown.ruin is None else ""
        count = f"{self.looked_at} setting{'s' * (self.looked_at > 1)} looked at"
        more = tries - self.looked_at
        count += f", and {more} more recorded on this panel. " if more > 0 else ". "
        return html.line(html.strong(count), allowing, html.badge(gate.outcome))

    def _draw(self, shown: Backtest, outcome: str) -> bytes:
        (ax,) = self._picture.cleared()
        ax.set_yscale("linear")  # the last setting may have left a log axis
        start, funded = self._backtest.config.bankroll, shown.config.bankroll is not None
        figures.canvas(
            ax, f"{outcome}: {'bankroll' if funded else 'cumulative profit'} after costs"
        )
        if shown.book.num_trades or len(self._as_run[0]):
            if funded == (start is not None):
                curve, y = self._as_run[funded], "bankroll" if funded else "profit"
                curve = curve[curve[y] < 1e100]
                ax.plot("date", y, "--", data=curve, c=GREY, lw=1, label="as it was run")
            (draw_bankroll if funded else draw_profit)(ax, shown.book, "this setting")
        else:
            figures.say(ax, "No settled trades")
        return self._picture.png()
