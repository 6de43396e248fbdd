"""Find features that give the outcome away, and forecasts that are too good to be true."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fineness_lab.estimates import Estimate
from fineness_lab.experiments.backtest.config import BacktestConfig
from fineness_lab.experiments.backtest.forecasts import Forecasts
from fineness_lab.experiments.backtest.panel import Panel
from fineness_lab.experiments.backtest.repeats import MARKETS, repeated_outcomes
from fineness_lab.tables import find_column
from fineness_lab.trust import giveaways

# With fewer winners or losers than this, an honest feature can separate them by chance.
MIN_MARKETS = 15
_MAX_LABELS = 4
SKILL, CLOSING, PRICES = "skill", "closing", "prices"
# For quotes at least so far from the forecast, the most that a share can be believed to earn.
_BELIEVABLE = {1e-9: 0.12, 0.02: 0.12, 0.05: 0.12, 0.3: 0.2}


def find_suspects(panel: Panel) -> tuple[str, ...]:
    """Features that tell winners from losers all but perfectly on held-out markets.

    Each common outcome is also looked at alone: a market's result copied to both its YES and its
    NO row says nothing about the two together.
    """
    features, names = panel.features, panel.features.encoder.names
    settled, won = ~np.isnan(panel.happened), (panel.happened == 1).astype(np.intp)
    labels, market = panel.quotes["outcome_label"], panel.quotes["market"].to_numpy()
    common = labels[settled].value_counts().index[:_MAX_LABELS]
    alone = [settled & (labels == label).to_numpy() for label in common if len(common) > 1]
    found = set()
    for chosen in (settled, *alone):
        markets = (np.count_nonzero(np.bincount(market[chosen & (won == y)])) for y in (0, 1))
        if min(markets) >= MIN_MARKETS:
            scored = giveaways.find_suspects(
                features.values, names, features.categorical, won, 2, np.flatnonzero(chosen), market
            )
            found |= {s.columns[0] for s in scored if s.score >= giveaways.GIVES_AWAY}
    return tuple(name for name in names if name in found)


def not_vouched(suspects: Sequence[str], panel: Panel, config: BacktestConfig) -> tuple[str, ...]:
    """A name in `vouch` that is no feature, nor anything else to vouch for, is refused."""
    named = set(config.vouch) - {config.model, SKILL, MARKETS, CLOSING, PRICES}
    trusted = {find_column(panel.features.encoder.names, name, "feature") for name in named}
    return tuple(name for name in suspects if name not in trusted)


def question_about(
    panel: Panel,
    forecasts: Forecasts,
    table: pd.DataFrame,
    config: BacktestConfig,
    suspects: Sequence[str],
) -> dict[str, str]:
    """The first sign of a leak that nobody has vouched for, by the step that it is about."""
    vouched = {*config.vouch, *[SKILL] * bool(suspects)}  # a giveaway explains any skill
    fitted = config.forecast is None
    signs = [
        (CLOSING, "data", lambda: _follows_the_close(panel, config.forecast)),
        (PRICES, "data", lambda: _mispriced(forecasts, table) or _unrelated(panel, table)),
        (PRICES, "data", lambda: _placeholder(forecasts) or _free_money(panel)),
        (SKILL, "data", lambda: _too_good(forecasts, table)),
    ]
    if not suspects and (question := _knows_the_next_price(panel, config)):
        return {"data": question}
    # Repeated outcomes explain a fitted model's skill, but not that of a supplied forecast.
    repeats = (MARKETS, "splits", lambda: repeated_outcomes(panel, table, fitted))
    for name, step, ask in [repeats, *signs] if fitted else [*signs, repeats]:
        if name not in vouched and (question := ask()):
            return {step: question}
    return {}


def _knows_the_next_price(panel: Panel, config: BacktestConfig) -> str | None:
    """The question to ask, if a feature all but fixes how its market's price moves next."""
    if config.forecast is not None:
        return None
    quotes = panel.quotes[:20_000]
    price = quotes["market_price"]
    move = price.groupby([quotes["market"], quotes["outcome_label"]]).shift(-1) - price
    names = panel.features.encoder.names
    for name, values in zip(names, panel.features.values[:20_000].T, strict=True):
        rows = np.isfinite(values) & (move.abs() > 0).to_numpy()
        if rows.sum() < 50 or not_vouched([name], panel, config) == ():
            continue
        both, known = np.c_[values[rows], move[rows]], np.c_[np.ones(rows.sum()), price[rows]]
        feature, later = (both - known @ np.linalg.lstsq(known, both, rcond=None)[0]).T
        if (feature @ later) ** 2 > 0.8 * (feature @ feature) * (later @ later) + 1e-12:
            return (
                f"{name!r} all but fixes the next price of its market, so it may have been made "
                f"from later quotes. Drop it, or give vouch={name!r} if it was known in time."
            )
    return None


def _follows_the_close(panel: Panel, forecast: str | None) -> str | None:
    """The question to ask, if an input is the closing price in another form."""
    if "closing_prob" not in panel.quotes:
        return None
    rows = np.flatnonzero(panel.quotes["closing_prob"].notna())
    rows = rows[:: len(rows) // 3000 + 1]
    quotes = panel.quotes.take(rows).reset_index(drop=True)
    inputs = pd.DataFrame(panel.features.values[rows], columns=panel.features.encoder.names)
    if forecast is not None:
        inputs[forecast] = quotes["predicted_prob"]
    prices = quotes[["closing_prob", "market_price"]]
    # The price that is paid follows the close too, and sets the scale.
    for name, values in inputs.items():
        both = prices.assign(input=values).dropna()
        apart = 1 - both.corr("spearman")["closing_prob"].abs()
        if len(both) >= 30 and apart["input"] < apart["market_price"] / 10 - 1e-9:
            return (
                f"{name!r} follows the closing price far more closely than the quoted price does, "
                "so it may have been made from it. Use only what was known at the time of the "
                f"quote, or give vouch={CLOSING!r} if this was."
            )
    return None


def _fair(forecasts: Forecasts, table: pd.DataFrame) -> np.ndarray:
    """A simulated panel states its `true_probability`, and only what lies beyond that counts."""
    if "true_probability" in table and table["true_probability"].dtype.kind == "f":
        return table["true_probability"].to_numpy(float, na_value=np.nan)[forecasts.arrays["row"]]
    return forecasts.arrays["market_prob"]


def _mispriced(forecasts: Forecasts, table: pd.DataFrame) -> str | None:
    """The question to ask, if the prices alone miss the outcomes by more than real ones do."""
    price, miss = (
        forecasts.arrays["market_prob"],
        forecasts.arrays["happened"] - _fair(forecasts, table),
    )
    if not len(rows := np.flatnonzero(~np.isnan(miss))):
        return None
    units, lean = (
        forecasts.units(rows).replace(times=None),
        np.sign(price[rows] - np.median(price[rows])),
    )
    for side in (1, lean):
        earned = Estimate.mean_over(side * miss[rows], units)
        if units.effective_n >= MIN_MARKETS and abs(earned.value) > max(0.07, 3.5 * earned.se):
            return (
                f"A bet by the price alone earns {abs(earned.value):.2f} a share, which real "
                "markets do not allow. Check that prices and outcomes are those of their rows, "
                f"and that none were filled in or left out, or give vouch={PRICES!r}."
            )
    return None


def _free_money(panel: Panel) -> str | None:
    """A policy picks exactly such rows, so a few of them can make all the profit."""
    cheap = panel.quotes["market_price"] + panel.quotes["no_price"] < 0.95
    if cheap.mean() <= 0.005:
        return None
    return (
        f"YES and NO together cost under 0.95 in {cheap.sum():,} rows. Leave out prices that are "
        f"stale or were filled in, or give vouch={PRICES!r} if they were on offer."
    )


def _placeholder(forecasts: Forecasts) -> str | None:
    """The question to ask, if the profit is made at one price that is oddly common."""
    arrays = forecasts.arrays
    gain = np.sign(arrays["predicted_prob"] - arrays["market_prob"]) * (
        arrays["happened"] - arrays["market_prob"]
    )
    rows = np.flatnonzero(~np.isnan(gain))
    codes, prices = pd.factorize(arrays["market_prob"][rows])
    sizes = np.bincount(codes)
    if len(sizes) < 10 or sizes.max() < max(30, 3 * np.sort(sizes)[-3]):
        return None
    there, elsewhere = (
        Estimate.mean_over(gain[chosen], forecasts.units(chosen).replace(times=None))
        for chosen in (rows[codes == sizes.argmax()], rows[codes != sizes.argmax()])
    )
    if there.value - max(elsewhere.value, 0) > max(0.05, 2.5 * np.hypot(there.se, elsewhere.se)):
        return (
            f"{sizes.max() / len(rows):.0%} of the quotes are at exactly "
            f"{prices[sizes.argmax()]:.3g}, and the profit is made there. Leave out prices that "
            f"were filled in, or give vouch={PRICES!r} if they were on offer."
        )
    return None


def _unrelated(panel: Panel, table: pd.DataFrame) -> str | None:
    """The question to ask, if prices say next to nothing of their own outcome or closing price."""
    quotes = panel.quotes.iloc[:: len(panel.date) // 100_000 + 1]
    known, found = quotes.dropna(subset="happened"), None
    price = known["market_price"] - known["market_price"].mean()
    if (spread := price @ price) > 1e-9 and "true_probability" not in table:
        # A sound price has a slope of about 1, and one from another row of 0.
        slope = price @ known["happened"] / spread
        errors = np.bincount(known["market"], price * (known["happened"] - known["market_price"]))
        if slope < min(0.4, 1 - 3.5 * np.sqrt(errors @ errors) / spread):
            found = "how their markets ended"
    if "closing_prob" in quotes:
        both = quotes[["market_price", "closing_prob"]].corr(min_periods=30)
        found = "their closing prices" if both.iloc[0, 1] < 0.2 else found
    return found and (
        f"The prices say next to nothing about {found}. Check that each column belongs to its "
        f"row and its outcome, or give vouch={PRICES!r}."
    )


def _too_good(forecasts: Forecasts, table: pd.DataFrame) -> str | None:
    """The question to ask, if backing the forecast clearly earns more than real forecasters do."""
    arrays = forecasts.arrays
    gap, fair = arrays["predicted_prob"] - arrays["market_prob"], _fair(forecasts, table)
    gain = np.sign(gap) * (arrays["happened"] - fair)
    for least, most in _BELIEVABLE.items():
        chosen = np.flatnonzero((np.abs(gap) >= least) & ~np.isnan(gain))
        if not len(chosen) or gain[chosen].mean() <= most:
            continue
        units = forecasts.units(chosen).replace(times=None)
        earned = Estimate.mean_over(gain[chosen], units)
        if units.effective_n >= MIN_MARKETS and earned.ci()[0] > most:
            where = f"is {least:g} or more" if least > 0.01 else "differs"
            return (
                f"Where the forecast {where} from the price, a share earns {earned}, "
                "which is more than real forecasters do. Remove whatever was not known "
                f"at the time of the quote, or give vouch={SKILL!r} if everything was."
            )
    return None
