"""A quick, seeded part of the coverage study, so that a change of method cannot pass unseen."""

from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

TRIALS = 300


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "benchmarks")
    module = import_module("coverage_study")
    monkeypatch.setattr(module.coverage_holdout, "POPULATION", 300_000)
    return module


@pytest.mark.parametrize(
    ("part", "only"),
    [("draws", ""), ("trades", ""), ("holdout", "3% positive, n=300"), ("holdout", "errors")],
)
def test_no_cell_falls_short(study, part, only):
    cells = getattr(study, f"coverage_{part}").cells()
    rates = {
        name: study.measure(name, trial, TRIALS).coverage
        for name, trial in cells
        if only in name and "*" not in name
    }
    assert rates
    assert {name: rate for name, rate in rates.items() if study.falls_short(rate, TRIALS)} == {}


def test_the_study_sees_the_bootstrap_fail_on_repeated_markets(study):
    name, trial = next(cell for cell in study.coverage_trades.cells() if "10 dates" in cell[0])
    assert study.falls_short(study.bootstrap_coverage(name, trial, 100), 100)


@pytest.mark.parametrize(
    "design",
    [
        ("5x2", "row", 300, "stable"),
        ("5x2", "group", 300, "unstable"),
        ("5x1", "time", 300, "stable"),
    ],
)
def test_differences_between_learners_are_covered_more_tightly_than_by_the_corrected_t(
    study, design
):
    for methods in study.coverage_cv.study(design, 150, seed=0).values():
        ours, theirs = (study.summary(methods[name]) for name in ("ours", "corrected t"))
        assert not study.falls_short(ours.coverage, 150)
        assert ours.width < theirs.width


def test_swaps_just_past_their_limits_seldom_pass(study):
    for name, trial in study.coverage_holdout.swap_cells():
        if "n=5,000" in name:
            rng = study.rng_for(name)
            assert sum(trial(rng) for _ in range(60)) <= 6


def test_each_kind_of_estimate_covers(study):
    cells = study.coverage_simulations.CELLS
    names = ["weights, shift 1, n=1,000", "median, n=30", "90% quantile, 200 groups of 5"]
    names += ["2 chains of 500, lognormal AR(0.7)", "Sharpe ratio, n=250", "median - mean"]
    for name in [*names, "two samples in a column's order"]:
        found = study.measure(name, cells[name], 200)
        assert not study.falls_short(found.coverage, 200), name
        assert found.unbounded < 0.1, name


def test_a_heavy_tail_seldom_passes_a_false_limit(study):
    assert study.measure("tail", study.coverage_simulations.pareto(100), 2000).false_pass < 0.05


@pytest.mark.parametrize("name", ["normal", "lognormal(1)", "a 0.5% payoff", "AR(0.9)"])
def test_many_looks_seldom_give_a_false_pass(study, name):
    rng = study.rng_for(name)
    looks = [study.coverage_simulations.false_passes(rng, name, looks=20) for _ in range(120)]
    anytime, fixed = map(sum, zip(*looks, strict=True))
    assert anytime <= 6
    assert fixed > anytime


def test_the_profit_gate_has_nearly_the_power_of_a_clustered_t(study):
    ours, theirs = map(float, study.rates(*next(study.coverage_trades.gates()), 20_000))
    assert theirs - 10 < ours < theirs


def test_real_rows_are_covered(study, shared_data):
    found = study.coverage_real.study("ames", 300, False, 2, 40)
    assert min(study.summary(rows).coverage for rows in found.values()) >= 0.85
    assert sum(high < 0 for _, _, high in found["rmse", "lightgbm - weak"]) >= 34


def test_a_stump_that_cuts_elsewhere_in_each_fold_is_covered(study, shared_data, monkeypatch):
    real = study.coverage_real
    monkeypatch.setattr(real, "LEARNERS", {"weak": real.weak})
    monkeypatch.setattr(real, "PAIRS", ())
    found = real.study("parkinsons", 400, True, 1, 120)
    assert study.summary(found["auc", "weak"]).coverage >= 0.92


def test_a_hint_of_drift_widens_the_profit(study):
    drifting = partial(
        study.coverage_trades.gate, bets=500, dates=100, edge=0, shock=0.1, persistence=0.8
    )
    ours, theirs = map(float, study.rates("drift", drifting, 1000))
    assert ours < 4 < 8 < theirs
