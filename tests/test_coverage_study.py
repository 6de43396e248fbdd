"""A quick, seeded part of the coverage study, so that a change of method cannot pass unseen."""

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
        name: study.interval_coverage(name, trial, TRIALS, bootstrapped=0)[0]
        for name, trial in cells
        if only in name and "*" not in name
    }
    assert rates
    assert {name: rate for name, rate in rates.items() if study.falls_short(rate, TRIALS)} == {}


def test_the_study_sees_the_bootstrap_fail_on_repeated_markets(study):
    name, trial = next(cell for cell in study.coverage_trades.cells() if "10 dates" in cell[0])
    assert study.falls_short(study.interval_coverage(name, trial, 100, 100)[1], 100)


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
        assert not study.falls_short(methods["ours"][0], 150)
        assert methods["ours"][1] < methods["corrected t"][1]


def test_swaps_just_past_their_limits_seldom_pass(study):
    for name, trial in study.coverage_holdout.swap_cells():
        if "n=5,000" in name:
            rng = study.rng_for(name)
            assert sum(trial(rng) for _ in range(60)) <= 6
