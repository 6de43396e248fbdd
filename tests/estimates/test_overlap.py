"""Series whose labels overlap in part, repeat, or hold dates."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import fineness_lab as fl

mean = fl.Estimate.from_samples
DAYS = pd.date_range("2024", periods=200)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def panel(rng, market, stocks=10):
    """Returns by stock and date, which share the market's move."""
    return pd.DataFrame(market[:, None] + rng.normal(size=(len(DAYS), stocks)), DAYS).unstack()


def test_the_error_of_a_sum_is_the_same_either_way_round(rng):
    x = pd.Series(rng.normal(1, 2, 1000))
    serial = pd.Series(lfilter([1], [1, -0.9], rng.normal(size=1000)))
    for a, b in (x[x > 0], x), (x[x > 0], x[x < 2]), (serial[x > 2], serial):
        assert (mean(a) + mean(b)).se == pytest.approx((mean(b) + mean(a)).se)
    assert not mean(x[x > 0]).agrees_with(mean(x), "10se")


def test_the_dates_of_a_panel_always_count(rng):
    returns = panel(rng, rng.normal(size=len(DAYS)))
    by_day, dated = returns.groupby(level=1).mean().sem(), returns.droplevel(0)
    found = [
        mean(returns),
        mean(dated, groups=returns.index.get_level_values(0)),
        mean(dated, serial=False),
        mean(dated.set_axis(dated.index.strftime("%Y-%m-%d"))),
        mean(dated.to_period("D")),
        fl.Estimate.from_statistic(np.mean, returns),
    ]
    assert all(0.7 * by_day < e.se < 1.5 * by_day for e in found)


def test_a_sum_allows_for_what_cannot_be_paired(rng):
    market = rng.normal(size=len(DAYS))
    books = [panel(rng, market, stocks).droplevel(0) for stocks in (20, 10)]
    true = sum(book.groupby(level=0).mean() for book in books).sem()
    assert (mean(books[0]) + mean(books[1].tz_localize("UTC"))).se == pytest.approx(true, rel=0.15)
    x, rows = pd.Series(lfilter([1], [1, -0.9], rng.normal(size=4000))), np.arange(4000)
    for a, b in (
        (mean(x[::2]), mean(x[1::2])),
        (mean(x, groups=rows // 50), mean(x, groups=rows // 70)),
    ):
        assert (a + b).se == pytest.approx(a.se + b.se, rel=0.05)


def test_a_ratio_has_fiellers_interval(rng):
    gain = rng.normal(0.15, 1, 400)
    cost = 1 + 0.5 * gain + rng.normal(size=400)
    for end in (mean(cost) / mean(gain)).ci()[1], (mean(cost) / mean(-gain)).ci()[0]:
        assert mean(cost - abs(end) * gain).ci()[1] == pytest.approx(0, abs=1e-4)


def test_a_product_of_two_unseen_events_reaches_their_limits():
    rate = mean(np.zeros(100, bool))
    assert (rate * rate.unpaired()).ci()[1] == pytest.approx(rate.ci()[1] ** 2, rel=0.05)


def test_a_curve_puts_labelled_points_in_the_order_asked():
    points = {1: fl.Estimate(1, 0.1), 2: fl.Estimate(2, 0.1)}
    for given in (points, pd.Series(points)):
        assert fl.Estimates(given, at=[2, 1]).value.tolist() == [2, 1]


def test_two_levels_of_dates_both_count(rng):
    effects = rng.normal(size=(40, 1)) + rng.normal(size=50) + rng.normal(size=(40, 50))
    wide = pd.DataFrame(effects, DAYS[:40], DAYS[100:150])
    true = np.hypot(wide.mean().sem(), wide.T.mean().sem())
    for returns in (wide.stack(), wide.unstack()):
        assert mean(returns).se == pytest.approx(true, rel=0.05)
    with pytest.raises(fl.InputError, match="levels of dates"):
        mean(wide.stack(), groups=np.arange(2000) % 7)


@pytest.mark.parametrize("rule", ["W-FRI", "W"])
def test_a_series_moves_with_its_own_resample(rng, rule):
    daily = pd.Series(rng.normal(size=750), pd.bdate_range("2020", periods=750))
    both = mean(daily) + mean(daily.resample(rule).mean())
    assert both.se == pytest.approx(2 * daily.sem(), rel=0.15)


def test_a_curve_takes_a_mask_by_label():
    curve = fl.Estimates({"a": fl.Estimate(1, 0.1), "b": fl.Estimate(2, 0.1)})
    assert curve[pd.Series({"b": True, "a": False})].at.tolist() == ["b"]


def test_run_until_keeps_the_dates(rng):
    returns = panel(rng, rng.normal(size=len(DAYS)))
    batches = iter([returns[:1000], returns[1000:1250]])
    run = fl.run_until(lambda _, n: next(batches), half_width=1e-3, max_draws=1250)
    assert run.estimate.se == pytest.approx(mean(returns[:1250]).se)


def test_dates_count_wherever_they_are_given_and_none_may_be_missing(rng):
    returns = panel(rng, rng.normal(size=len(DAYS))).droplevel(0)
    plain, se = returns.to_numpy(), mean(returns).se
    assert mean(plain, weights=returns * 0 + 1).se == pytest.approx(se)
    assert fl.Estimate.from_statistic(lambda a, _: a.mean(), plain, returns).se > 0.7 * se
    with pytest.raises(fl.InputError, match="Draw 0 has no date"):
        mean(returns.set_axis(returns.index.where(np.arange(len(plain)) > 0)))
