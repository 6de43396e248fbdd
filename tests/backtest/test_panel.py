import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl


def edited(row, **cells):
    def edit(panel):
        for name, value in cells.items():
            panel[name] = panel[name].astype(object) if name in panel else None
            panel.loc[row, name] = value
        return panel

    return edit


@pytest.fixture
def no_fits(monkeypatch):
    monkeypatch.setattr(
        "fineness_lab.experiments.backtest.walk.Walk.worker", lambda *_, **__: pytest.fail()
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.drop(columns="market_price"), "no column 'market_price'"),
        (lambda p: p.rename(columns={"winning_label": "winning_lable"}), "mean 'winning_lable'"),
        (lambda p: p.filter(regex="^(?!feature)"), r"no feature_\* column"),
        (lambda p: p.head(0), "no rows"),
        (edited(6, market_price=55), "'market_price', row 7: 55.* not a price"),
        (edited(6, market_price=np.nan), "'market_price', row 7: NaN"),
        (edited(6, market_price="cheap"), "'market_price', row 7: 'cheap'"),
        (edited(6, no_price=-0.1), "'no_price', row 7: -0.1"),
        (edited(6, market_id=" "), "'market_id', row 7"),
        (edited(6, outcome_label=None), "'outcome_label', row 7"),
        (edited(6, decision_date=None), "'decision_date', row 7"),
        (edited(6, feature_price=np.inf), "'feature_price' is infinite in row 7"),
        (lambda p: pd.concat([p, p.iloc[[3]]]), "row 901: market 'm00003' repeats row 4"),
        (edited(6, winning_label="MAYBE"), "'winning_label', row 7: the market has two winners"),
        (
            lambda p: p.replace({"NO": "N0"}),
            r"'winning_label', row \d+: the winner 'N0' matches no",
        ),
        (lambda p: p.replace({"winning_label": {"YES": 1, "NO": 0}}), "matches no outcome"),
        (edited(6, decision_date=pd.Timestamp("2024-02-01")), "row 7: the quote of 2024-02-01"),
        (edited(6, resolved_date=pd.Timestamp("2025-01-01")), "row 7.*two resolution dates"),
        (lambda p: p.assign(resolved_date=np.arange(900)), "both hold dates, or both numbers"),
        (
            lambda p: p.assign(resolved_date=p["resolved_date"].mask(p["market_id"] == "m00002")),
            "'resolved_date', row 3: the market has a winner, but no date",
        ),
    ],
)
def test_a_bad_panel_is_refused_by_column_and_row_before_any_fit(panel, no_fits, spoil, message):
    with pytest.raises(fl.InputError, match=message):
        fl.backtest(spoil(panel), out=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stride": -1}, "stride .* got -1"),
        ({"model": "lightgmb"}, "'lightgmb'. Did you mean 'lightgbm'"),
        ({"model_params": {"num_leafs": 3}}, "num_leafs"),
        ({"policy": "top-bin"}, "'top-bin-yes'"),
        ({"directions": ["up"]}, "direction 'up'"),
        ({"directions": []}, "directions must"),
        ({"min_edge": 20}, "min_edge .* got 20"),
        ({"trade_on": "refit"}, "'refit_dates'"),
        ({"costs": {"taker_bp": 1}}, "'taker_bps'"),
        ({"costs": {"slippage_bps": -1}}, "slippage_bps .* got -1"),
        ({"flat_stake": 0}, "flat_stake"),
        ({"tune": -2}, "tune .* got -2"),
        ({"tune": 3, "stride": 500}, "Lower stride"),
        ({"tune": 3, "model": "dummy"}, "space="),
        ({"resolution_lag": -1}, "resolution_lag"),
        ({"columns": {"market": "segment2"}}, "'market_id'"),
        ({"drop": ["feature_prize"]}, "'feature_price'"),
    ],
)
def test_a_bad_setting_is_refused_by_value(panel, no_fits, options, message):
    with pytest.raises(ValueError, match=message):
        fl.backtest(panel, out=None, **options)


def relabelled(quoted, yes, no):
    return lambda p: p.assign(
        outcome_label=quoted, winning_label=p["winning_label"].map({"YES": yes, "NO": no})
    )


def redated(spell):
    return lambda p: p.assign(**{n: spell(p[n]) for n in ("decision_date", "resolved_date")})


def with_outcome(p):
    outcome = (p["winning_label"] == "YES").astype(int)
    return p.drop(columns=["outcome_label", "winning_label"]).assign(outcome=outcome)


def with_the_winner_on_the_last_quote_only(p):
    return p.assign(winning_label=p["winning_label"].mask(p.duplicated("market_id", keep="last")))


@pytest.mark.parametrize(
    "respell",
    [
        relabelled("Yes", "YES", " no "),
        relabelled(1, 1.0, 0.0),
        relabelled(1, "1", "0"),
        relabelled(True, "TRUE", "FALSE"),
        relabelled("Over", "over", "under"),
        with_outcome,
        with_the_winner_on_the_last_quote_only,
        redated(lambda dates: dates.dt.strftime("%m/%d/%Y")),
        redated(lambda dates: dates.dt.strftime("%d.%m.%Y")),
        redated(lambda dates: dates.dt.day_of_year),
        redated(lambda dates: dates.dt.tz_localize("Asia/Tokyo")),
        lambda p: p.rename(columns=lambda name: f" {name.upper()}"),
        lambda p: p.rename(columns=lambda name: name.replace("_", " ").title()),
        lambda p: p.astype({"market_id": "category", "winning_label": "category"}),
    ],
)
def test_other_spellings_give_the_result_of_the_clean_panel(quick, same_bets, panel, respell):
    same_bets(quick(respell(panel)), quick(panel))


def test_dates_are_ordered_as_dates_across_a_new_year(quick, same_bets, panel):
    shifted = redated(lambda dates: dates - pd.Timedelta(days=30))(panel)
    same_bets(quick(redated(lambda dates: dates.dt.strftime("%m/%d/%Y"))(shifted)), quick(panel))


def test_columns_maps_other_names(quick, same_bets, panel):
    features = [name.removeprefix("feature_") for name in panel.filter(like="feature_")]
    own = with_outcome(panel).rename(columns=lambda name: name.removeprefix("feature_"))
    own = own.rename(columns={"market_id": "id", "outcome": "y"})
    mapped = quick(own, columns={"market_id": "id", "outcome": "y", "features": features})
    same_bets(mapped, quick(panel))


def test_load_panel_reads_csv_and_parquet_only(panel, tmp_path):
    panel.to_csv(tmp_path / "p.csv", index=False)
    panel.to_parquet(tmp_path / "p.parquet")
    assert fl.load_panel(tmp_path / "p.csv").shape == panel.shape
    assert fl.load_panel(tmp_path / "p.parquet").shape == panel.shape
    with pytest.raises(ValueError, match="parquet"):
        fl.load_panel(tmp_path / "p.pkl")
