"""A finished backtest."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.displayable import Plottable
from fineness_lab.engine.data import RunData
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT, commit
from fineness_lab.errors import InputError
from fineness_lab.estimates import Decision, Estimate
from fineness_lab.estimates.digits import with_interval
from fineness_lab.experiments.backtest import storage
from fineness_lab.experiments.backtest.book import Book
from fineness_lab.experiments.backtest.config import BacktestConfig, changed, config_of
from fineness_lab.experiments.backtest.notes import cautions, why_no_trades
from fineness_lab.experiments.backtest.rules import CostModel, TradePolicy
from fineness_lab.experiments.backtest.trading import price_trades
from fineness_lab.experiments.backtest.trust import check, open_questions
from fineness_lab.metrics.calibration import ReliabilityCurve
from fineness_lab.trust.attempts import Attempts, attempts_of
from fineness_lab.trust.checks import Checked, RunLedger
from fineness_lab.trust.levels import Level, against, found_open, level_of


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Plottable):
    """The trades of a walk forward, and what they earned.

    Attributes
    ----------
    book : Book
        The trades and their measures.
    record : ReproducibilityRecord
        The run's record.
    data : RunData, optional
        The panel, while it is in memory.

    Examples
    --------
    >>> b = fl.backtest(fl.synthetic_panel(markets=300), out=None)
    >>> figure = b.plot(kind="drawdown")
    """

    book: Book
    record: ReproducibilityRecord
    data: RunData | None = None
    _checked: list[Checked] = field(default_factory=list, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_checked": []}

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
        return self.book.forecasts.table.drop(
            columns=["market", "date", "known_at"], errors="ignore"
        )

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
        """The taker fee at which these same trades earn nothing, at equal stakes."""
        return self.book.break_even_bps

    @property
    def clv(self) -> Estimate:
        """The mean profit of a stake of 1, if closing prices are the true probabilities."""
        return self.book.clv

    @property
    def growth(self) -> Estimate:
        """The bankroll's mean log return, over the dates on which a predicted market resolved."""
        return self.book.growth

    @property
    def sharpe(self) -> Estimate:
        """The mean return of those dates over its standard deviation. It is not annualised."""
        return self.book.sharpe

    @property
    def drawdown(self) -> Estimate:
        """The deepest fall from a peak, in money or, with `kelly`, as a share of that peak.

        Its interval is where that of another run of this length would lie.
        """
        return self.book.drawdown

    @property
    def ruin(self) -> Any:
        """The date on which the bankroll was used up, or None."""
        return self.book.ruin

    @property
    def suspects(self) -> tuple[str, ...]:
        """The features that give the outcome away."""
        return tuple(self.record.details.get("suspects", ()))

    @property
    def headline(self) -> str:
        """The gate in one line."""
        return f"Its gate is {self.gate().outcome}: {self.book.lead.estimand} {self.book.lead}."

    def gate(self, min_profit: float | None = None) -> Decision:
        """Judge the profit per trade, allowing for every attempt on these dates.

        With `kelly`, it judges the growth that would bring that profit. Ruin fails.

        Parameters
        ----------
        min_profit : float, optional
            The least that it must be; by default the run's own.

        Returns
        -------
        Decision
        """
        return self._judged(self.book).gate(min_profit)

    def segments(self) -> pd.DataFrame:
        """Give the profit and the gate of each segment, with intervals that hold together.

        Returns
        -------
        DataFrame
        """
        return self._judged(self.book).segments()

    def profit_curve(self) -> pd.DataFrame:
        """Give the cumulative profit by date, with its band and its fall from the peak.

        Returns
        -------
        DataFrame
        """
        return self.book.profit_curve()

    def bankroll_curve(self) -> pd.DataFrame:
        """Give the bankroll after each date of resolution, with its band and its drawdown.

        Returns
        -------
        DataFrame
            Open trades count at their cost. A run without a bankroll starts from 0.
        """
        return self.book.bankroll_curve()

    def calibration(self) -> dict[str, ReliabilityCurve]:
        """Give the reliability curves of the model and of the market.

        Returns
        -------
        dict
        """
        return self.book.forecasts.calibration()

    def disagreement(self) -> pd.DataFrame:
        """Group the settled quotes by model minus market, and say which was right.

        Returns
        -------
        DataFrame
        """
        return self.book.forecasts.disagreement()

    def _judged(self, book: Book) -> Book:
        """The book, with what the history and the evidence say against it."""
        doubts = tuple(dict.fromkeys([*book.doubts, *against(self.record)]))
        tries = attempts_of(self.record, self.book.lead).candidates
        if book.config != self.config:
            tries += storage.count_new(self.record, [book.config])
        return book.judged(doubts, tries)

    @property
    def why_no_trades(self) -> str | None:
        return why_no_trades(self.book, self.record.details)

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        details = storage.details_of(self.record)
        return [
            *against(self.record),
            *details.get("open_questions", {}).values(),
            *(
                f"The feature {name!r} gives the outcome away. Remove it with drop=, "
                "or use vouch= if it really is known in time."
                for name in self.suspects
            ),
            *cautions(self.book),
            *details.get("assumptions", []),
        ]

    def preview(
        self,
        *,
        min_edge: float | None = None,
        costs: CostModel | Mapping[str, float] | None = None,
        policy: TradePolicy | str | None = None,
        directions: Any = None,
        flat_stake: float | None = None,
        min_profit: float | None = None,
        kelly: float | None = None,
        bankroll: float | None = None,
    ) -> Book:
        """See the trades under other settings, with no fit and no record.

        Parameters
        ----------
        min_edge, costs, policy, directions, flat_stake, min_profit, kelly, bankroll : optional
            As in `backtest`. What is not given stays as it was. ``kelly=0`` goes back to flat
            stakes, and ``bankroll=0`` lifts the limit on them.

        Returns
        -------
        Book
            With `pnl_per_trade`, `frame()` and `gate()`, which counts a setting that is not in
            the history as one more attempt.
        """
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
        given = {
            k: v
            for k, v in (given | {"kelly": kelly, "bankroll": bankroll}).items()
            if v is not None
        }
        given |= {name: None for name in ("kelly", "bankroll") if given.get(name) == 0}
        config = changed(self.config, policy=TradePolicy.of(rule, min_edge, directions), **given)
        return self._judged(price_trades(self.book.forecasts, config, self.book.doubts))

    def reprice(self, **settings: Any) -> "Backtest":
        """Make a recorded run of its own from the same predictions, with no fit.

        Parameters
        ----------
        **settings
            What `preview` takes.

        Returns
        -------
        Backtest
        """
        book, parent = self.preview(**settings).judged(self.book.doubts, 1), self.record
        details = storage.details_of(parent) | {"repriced_from": parent.run_id, "fits": 0}
        details["headline"] = "pnl_per_trade" if book.config.kelly is None else "growth"
        record = ReproducibilityRecord.capture(
            parent.kind,
            parent.seeds,
            book.config.to_dict(),
            parent.data,
            book.metrics(),
            name=parent.name,
            details=details,
        )
        # The predictions decide the result, and they were made in the parent's environment.
        record = replace(record, environment=parent.environment)
        if parent.root is not None:
            record = commit(
                parent.root, record, {storage.TRADES: storage.trades_file(book)}, parent=parent
            )
        return Backtest(book, record, self.data)

    def certify(self) -> RunLedger:
        """Gather evidence on this very run. This fits its model again, on made-up outcomes.

        Returns
        -------
        RunLedger
            With `level`, `reason`, `remedy` and `checks`.
        """
        self._checked[:] = [check(self.book, self.record, self.data)]
        return self._checked[0].ledger()

    @property
    def trust(self) -> RunLedger | Level | None:
        """The level that the stored evidence supports now. None until there is any."""
        if self._checked:
            return self._checked[0].ledger()
        level = level_of(self.record)
        for cap in open_questions(self.record):
            level = found_open(self.record, level, cap)
        return level

    def attempts(self) -> Attempts:
        """Count what was tried on these dates.

        Returns
        -------
        Attempts
            Its `gate` is that of `gate()`.
        """
        gate = self.gate()
        return attempts_of(self.record, gate.estimate, gate.at_least)

    def __repr__(self) -> str:
        mean, book = self.book.lead, self.book
        if book.num_trades:
            result = (
                f"{mean.estimand} {with_interval(mean)}, "
                f"{book.num_trades:,} trades, {book.num_open:,} open, Brier skill {self.skill}"
            )
        else:
            result = f"no trades. {self.why_no_trades}"
        level = [] if (found := self.trust) is None else [found.brief]
        notes = [*level, *self.attempts().notes, *self.notes]
        return "\n  ".join([f"<Backtest {self.gate().outcome}: {result}>", *notes])


def load_backtest(
    ref: str | Path | ReproducibilityRecord = "latest", *, out: str | Path = DEFAULT_OUT
) -> Backtest:
    """Open a stored backtest. It needs no data, fits nothing, and runs none of its code.

    Parameters
    ----------
    ref : str, Path or ReproducibilityRecord
        The run, as `load_record` takes it.
    out : str or Path
        The output folder in which run ids are looked up.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> b = fl.backtest(fl.synthetic_panel(markets=200))
    >>> fl.load_backtest("latest").metrics == b.metrics
    True
    """
    record = ref if isinstance(ref, ReproducibilityRecord) else load_record(ref, out=out)
    if record.kind != storage.KIND:
        raise InputError(f"The run {record.run_id} is a {record.kind}, not a backtest.")
    config = config_of(record)
    forecasts = storage.stored_forecasts(record, config)
    return Backtest(
        price_trades(forecasts, config, storage.doubts_in(storage.details_of(record))), record
    )
