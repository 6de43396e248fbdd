"""A finished backtest."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fineness_lab.displayable import Plottable
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT
from fineness_lab.errors import InputError
from fineness_lab.estimates import Decision, Estimate
from fineness_lab.estimates.digits import with_interval
from fineness_lab.experiments.backtest.book import Book, price_trades
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.rules import CostModel, TradePolicy
from fineness_lab.experiments.backtest.storage import capture_run, store_run, stored_forecasts
from fineness_lab.metrics.calibration import ReliabilityCurve
from fineness_lab.trust.attempts import Attempts, attempts_of

if TYPE_CHECKING:
    from fineness_lab.trust.checks import RunLedger


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Plottable):
    """`plot(kind=...)` draws "profit", "drawdown", "calibration" or "disagreement"."""

    _view = "backtests.backtest"

    book: Book
    record: ReproducibilityRecord
    _files: Mapping[str, bytes] = field(default_factory=dict)
    _table: pd.DataFrame | None = None

    @property
    def config(self) -> BacktestConfig:
        return self.book.config

    @property
    def metrics(self) -> dict[str, Any]:
        """The recorded numbers. One that has no value, as the profit of no trades, is None."""
        return dict(self.record.metrics)

    @cached_property
    def trades(self) -> pd.DataFrame:
        """The settled trades. `row` is the position of each one's quote in the panel."""
        return self.book.frame(settled=True)

    @cached_property
    def open_trades(self) -> pd.DataFrame:
        return self.book.frame(settled=False).drop(columns=["won", "realized_pnl"])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self.book.forecasts.table.drop(columns=["market", "date"])

    @property
    def steps(self) -> list[dict[str, Any]]:
        return self.book.steps()

    @property
    def fits(self) -> int:
        """How many steps this run fitted. It found the others already stored."""
        return self.record.details.get("fits", 0)

    @property
    def pnl_per_trade(self) -> Estimate:
        return self.book.pnl_per_trade

    @property
    def total_pnl(self) -> Estimate:
        return self.book.total_pnl

    @property
    def hit_rate(self) -> Estimate:
        return self.book.hit_rate

    @property
    def skill(self) -> Estimate:
        """The market's Brier score minus the model's, over all settled predictions."""
        return self.book.forecasts.brier_skill

    @property
    def log_loss_skill(self) -> Estimate:
        return self.book.forecasts.log_loss_skill

    @property
    def break_even_bps(self) -> Estimate:
        """The taker fee at which these same trades earn nothing."""
        return self.book.break_even_bps

    @property
    def suspects(self) -> tuple[str, ...]:
        return self.book.suspects

    def gate(self, min_profit: float | None = None) -> Decision:
        """Is the profit per trade at least `min_profit`, by default the run's own?"""
        return self.book.gate(min_profit)

    def segments(self) -> pd.DataFrame:
        return self.book.segments()

    def profit_curve(self) -> pd.DataFrame:
        return self.book.profit_curve()

    def calibration(self) -> dict[str, ReliabilityCurve]:
        return self.book.forecasts.calibration()

    def disagreement(self) -> pd.DataFrame:
        return self.book.forecasts.disagreement()

    @property
    def why_no_trades(self) -> str | None:
        book, config = self.book, self.config
        if book.num_trades:
            return None
        if book.num_open:
            return "No trade has settled yet."
        if book.forecasts.steps:
            return f"No quote met the policy: {config.trade_policy}."
        return (
            f"No model was fitted: with {self.record.details.get('dates')} dates and "
            f"stride={config.stride}, no refit date had {config.min_train_rows} resolved rows "
            "before it. Lower stride or min_train_rows."
        )

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        notes = [
            f"The feature {name!r} gives the outcome away. Remove it with drop=, "
            "or use vouch= if it really is known in time."
            for name in self.suspects
        ]
        if still_open := self.book.num_open:
            notes.append(
                f"{still_open:,} of {len(self.book.positions):,} trades are still open and are "
                "left out. Markets that resolve early are not a fair sample of all markets."
            )
        if self.config.held_back_dates and self.steps:
            notes.append(
                f"Results start on {self.steps[0]['eval_date']}. "
                "The earlier dates served to choose the model's parameters."
            )
        return [*notes, *self.record.details.get("assumptions", [])]

    def preview(
        self,
        *,
        min_edge: float | None = None,
        costs: CostModel | Mapping[str, float] | None = None,
        policy: TradePolicy | str | None = None,
        directions: Any = None,
        flat_stake: float | None = None,
        min_profit: float | None = None,
    ) -> Book:
        """The trades under other settings, with no fit and no record. The rest stays as it was."""
        rule = self.config.trade_policy
        if policy is not None and (policy != "live" or rule.selection != "best_edge"):
            rule = TradePolicy.of(policy)
        if (
            rule.selection == "top_prob"
            and policy is None
            and (min_edge, directions) != (None,) * 2
        ):
            raise InputError("top-bin-yes has no min_edge or directions. Add policy='live'.")
        if isinstance(costs, Mapping):
            costs = self.config.costs | dict(costs)
        given = {"costs": costs, "flat_stake": flat_stake, "min_profit": min_profit}
        config = self.config.changed(
            policy=TradePolicy.of(rule, min_edge, directions),
            **{name: value for name, value in given.items() if value is not None},
        )
        return price_trades(self.book.forecasts, config, self.suspects)

    def reprice(self, **settings: Any) -> "Backtest":
        """A recorded run of its own from the same predictions. It takes what `preview` takes."""
        book, parent = self.preview(**settings), self.record
        details = parent.details | {
            "repriced_from": parent.run_id,
            "fits": 0,
            "gate": book.gate().outcome,
        }
        record = capture_run(
            book.config, parent.seeds, parent.data, book.metrics(), parent.name, details
        )
        # The predictions decide the result, and they were made in the parent's environment.
        record = replace(record, environment=parent.environment)
        if parent.root is not None:
            record = store_run(parent.root, record, book, self._files)
        return Backtest(book, record, self._files, self._table)

    def certify(self) -> "RunLedger":
        """Gather evidence on this very run, and give its level. This refits its model once."""
        from fineness_lab.experiments.backtest.trust import certify

        self.__dict__["_trust"] = ledger = certify(self, self._table)
        return ledger

    @property
    def trust(self) -> "RunLedger | None":
        """What `certify` last found, which the displays then show."""
        return self.__dict__.get("_trust")

    def attempts(self) -> Attempts:
        """How many settings were tried on this panel, and the gate corrected for that."""
        return attempts_of(self.record, self.gate().estimate, self.config.min_profit)

    def __repr__(self) -> str:
        mean, book = self.pnl_per_trade, self.book
        if book.num_trades:
            result = (
                f"profit per trade {with_interval(mean)}, "
                f"{book.num_trades:,} trades, {book.num_open:,} open, Brier skill {self.skill}"
            )
        else:
            result = f"no trades. {self.why_no_trades}"
        level = [] if self.trust is None else [self.trust.brief]
        notes = [*level, *self.attempts().notes, *self.notes]
        return "\n  ".join([f"<Backtest {self.gate().outcome}: {result}>", *notes])


def load_backtest(
    ref: str | Path | ReproducibilityRecord = "latest", *, out: str | Path = DEFAULT_OUT
) -> Backtest:
    """Open a stored run by folder, id or `latest`. It needs no data, fits nothing, runs no code."""
    record = ref if isinstance(ref, ReproducibilityRecord) else load_record(ref, out=out)
    forecasts, files = stored_forecasts(record)
    config = BacktestConfig.from_dict(record.config)
    book = price_trades(forecasts, config, tuple(record.details.get("suspects", ())))
    return Backtest(book, record, files)
