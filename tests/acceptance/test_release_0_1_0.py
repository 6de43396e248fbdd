"""What release 0.1.0 stored still opens, and its manual still runs.

That release itself wrote the fixture, and the numbers in expected.json: see release_0_1_0/write.py.
"""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl
from tests.acceptance.support import python
from tests.test_docs import PAGES, examples

FIXTURE = Path(__file__).with_name("release_0_1_0")
EXPECTED = json.loads((FIXTURE / "expected.json").read_text("utf-8"))
RUNS, RESULTS = EXPECTED["runs"], Path("results")
COMPARISONS = [case for case, run in RUNS.items() if run["kind"] == "comparison"]
BACKTESTS = [case for case, run in RUNS.items() if run["kind"] == "backtest"]
# A fit repeats exactly only under the same versions of these.
LEARNERS = {"numpy", "scipy", "scikit-learn", "lightgbm", "optuna"}


def unpack(folder):
    with tarfile.open(FIXTURE / "project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("release"))


@pytest.fixture
def old(unpacked, monkeypatch):
    """The project, shared by the tests that change none of its levels or folders."""
    monkeypatch.chdir(unpacked)


@pytest.fixture(scope="module")
def unpacked_again(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("reproduced"))


@pytest.fixture
def own_copy(project):
    unpack(project)


def record_of(case):
    return fl.load_record(RUNS[case]["run_id"], out=RUNS[case].get("out", RESULTS))


def assert_comparison_is_whole(c, *cases):
    runs = [RUNS[case] for case in cases]
    assert sorted(c.models) == sorted(model for run in runs for model in run["models"])
    for run in runs:
        assert (c.classes and list(c.classes), len(c.failures)) == (run["classes"], run["failed"])
        first_seed = c.record.config.get("seeds", [0])[0] if cases == ("seeds",) else None
        for key, value in run["metrics"].items():
            if key != "fits_completed":
                model, metric, *seed = key.split(".")
                seed = int(seed[0].removeprefix("seed")) if seed else first_seed
                assert c.metric(model, metric, seed=seed).value == pytest.approx(value), key


def assert_backtest_is_whole(b, case):
    run = RUNS[case]
    assert (len(b.trades), len(b.predictions)) == (run["trades"], run["predictions"])
    assert len(b.steps) == run["metrics"]["num_steps"]
    assert b.pnl_per_trade.value == pytest.approx(run["pnl_per_trade"])
    assert b.skill.value == pytest.approx(run["metrics"]["brier_skill"])


def assert_history_is_whole():
    for out in {run.get("out", "results") for run in RUNS.values()}:
        listed = fl.runs(out).set_index("run_id")
        for case, run in RUNS.items():
            if run.get("out", "results") == out:
                row = listed.loc[run["run_id"]]
                # L3 is about today's versions, so it takes a new reproduction under this release.
                assert (row["kind"], row["level"]) == (run["kind"], min(run["level"], "L2")), case
                assert (row["reproduced"] is True) == run["reproduced"], case
    for ref, run_id in EXPECTED["champions"].items():
        assert fl.load_record(ref).run_id == run_id


def assert_reproduces(case):
    report = fl.reproduce(record_of(case), jobs=1)
    if report.status != "reproduced" and LEARNERS & {drift.name for drift in report.drift}:
        pytest.skip("the fixture was fitted under other versions of the libraries")
    assert report.status == "reproduced", repr(report)
    assert {found.name for found in report.comparisons} >= set(RUNS[case]["metrics"])


@pytest.mark.parametrize("case", RUNS)
def test_a_run_opens_whole_and_exports(old, case, tmp_path):
    record, run = record_of(case), RUNS[case]
    assert (record.kind, record.metrics, record.errors) == (
        run["kind"],
        run["metrics"],
        run["errors"],
    )
    if case in COMPARISONS:
        c = fl.load_comparison(record)
        assert_comparison_is_whole(c, case)
        assert all(model in repr(c) for model in run["models"])
    elif case in BACKTESTS:
        b = fl.load_backtest(record)
        assert_backtest_is_whole(b, case)
        # Without dates of resolution, a pass is no longer owed.
        assert b.gate().outcome == run["gate"] or case == "no_resolved_date"
    # Drawing is slow, so one run of each kind stands for the rest.
    if case in ("failed", "group", "supplied", "repriced", "certification", "notebook"):
        assert run["run_id"] in fl.export_html(record, tmp_path / "page.html").read_text("utf-8")


def test_the_history_keeps_its_levels_reproductions_and_champions(old):
    assert len(fl.runs()) == len(RUNS) - 1  # the smoke run has a history of its own
    assert_history_is_whole()
    assert_backtest_is_whole(fl.load_backtest("champion"), "backtest")
    assert_comparison_is_whole(fl.load_comparison("v1"), "churn")


def test_the_current_folders_open_with_all_that_they_gathered(old):
    for case in ("churn", "group", "time", "copies", "failed", "pickled"):
        assert_comparison_is_whole(fl.load_comparison(RESULTS / case), case)
    assert_comparison_is_whole(fl.load_comparison(RESULTS / "predictions"), "supplied")
    gathered = fl.load_comparison(RESULTS / "gathered")
    assert_comparison_is_whole(gathered, "gathered_first", "gathered_second")


@pytest.mark.parametrize("case", ["group", "time", "copies", "supplied"])
def test_error_bars_still_allow_for_groups_dates_and_copies(old, case):
    c, run = fl.load_comparison(record_of(case)), RUNS[case]
    model, metric = run["models"][0], "brier" if run["classes"] else "mae"
    # The rules for intervals improve, so only the size of the error is held.
    assert 0.85 < c.metric(model, metric).se / run["errors"][f"{model}.{metric}"] < 1.35


def test_predictions_and_splits_are_those_of_the_stored_files(old):
    c, folder = fl.load_comparison(record_of("churn")), RESULTS / "churn"
    truth, table = pd.read_csv("churn.csv")["left"], c.predictions()
    assert len(c.splits) == 4
    for split, (train, test) in enumerate(c.splits):
        rows = np.load(folder / f"idx_test_ss{split}.npy")
        assert (list(test), sorted([*train, *test])) == (list(rows), list(range(len(truth))))
        stored = np.load(folder / f"linear_ss{split}_ms0.pred.npy")
        part = table.query("model == 'linear' and split == @split").set_index("row").loc[rows]
        np.testing.assert_array_equal(part[["p_No", "p_Yes"]], stored)
        assert list(part["prediction"]) == list(np.where(stored[:, 1] > 0.5, "Yes", "No"))
        assert list(part["truth"]) == list(truth[rows])


def test_retained_models_predict_as_they_did(old):
    c, rows = fl.load_comparison(record_of("retained")), pd.read_csv("churn.csv")[:12]
    for model, expected in RUNS["retained"]["predicted"].items():
        np.testing.assert_allclose(c.fitted(model).predict(rows), expected, rtol=1e-6)


@pytest.mark.parametrize("case", [case for case, run in RUNS.items() if run["builtin"]])
def test_runs_of_built_in_models_reproduce(unpacked_again, monkeypatch, case):
    monkeypatch.chdir(unpacked_again)
    assert_reproduces(case)


def test_a_run_can_be_judged_certified_and_repriced_again(own_copy):
    c = fl.load_comparison(record_of("churn"))
    incumbent, candidate, verdict = RUNS["churn"]["swaps"][0]
    assert c.swap(incumbent, candidate, measure=False).overall == verdict == "FAIL"
    assert "plan" in c.slices(by="plan").frame().to_string()
    assert_reproduces("churn")
    assert fl.load_comparison(record_of("churn")).certify().level == RUNS["churn"]["level"]
    assert fl.load_comparison(record_of("supplied")).certify().level == RUNS["supplied"]["level"]
    b = fl.load_backtest(record_of("backtest"))
    repriced = b.reprice(min_edge=0.15, costs=fl.CostModel(slippage_bps=50))
    assert_backtest_is_whole(repriced, "repriced")
    assert_reproduces("backtest")
    assert fl.load_backtest(record_of("backtest")).certify().level == RUNS["backtest"]["level"]


def test_new_runs_in_an_old_folder_lose_nothing(own_copy):
    def contents(*patterns):
        found = (file for pattern in patterns for file in RESULTS.glob(pattern))
        return {file: file.read_bytes() for file in found if file.is_file()}

    fixed = contents("runs/**/*", "registry/v*/*", "artifacts/**/*", "data/*", "smoke/**/*")
    replaceable = contents(
        "churn/*.npy", "churn/*_ms*.json", "churn/analysis/swap_*", "report/*.png"
    )
    options = {"models": ["weak", "linear"], "jobs": 1}
    new = fl.compare("churn.csv", target="left", drop="customer", cv="3x1", **options)
    new.report()
    fl.compare("diabetes", name="gathered", cv="2x1", **options)
    fl.backtest(fl.synthetic_panel(markets=200, dates=80, quotes=2), model="weak", jobs=1)

    assert [file for file, content in fixed.items() if file.read_bytes() != content] == []
    kept = set(contents("**/*").values())
    assert [file for file, content in replaceable.items() if content not in kept] == []
    assert_history_is_whole()
    for case in ("churn", "gathered_first", "gathered_second"):
        assert_comparison_is_whole(fl.load_comparison(record_of(case)), case)
    folder = fl.load_comparison(RESULTS / "churn")
    assert folder.metric("linear", "auc").value == new.metric("linear", "auc").value
    assert fl.promote(new.record).version == "v3"
    assert fl.load_record("v2").run_id == EXPECTED["champions"]["v2"]


def test_a_clone_with_other_line_ends_opens_whole(own_copy):
    # With core.autocrlf, git does this to each file that it takes for text.
    for file in Path().rglob("*"):
        if file.suffix in (".json", ".csv", ".md", ".ipynb", ".py"):
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    shutil.rmtree(RESULTS / ".objects")
    assert_history_is_whole()
    for case in COMPARISONS:
        assert_comparison_is_whole(fl.load_comparison(record_of(case)), case)
    for case in BACKTESTS:
        assert_backtest_is_whole(fl.load_backtest(record_of(case)), case)
    assert_comparison_is_whole(fl.load_comparison(RESULTS / "churn"), "churn")
    for case in ("supplied", "notebook", "churn"):
        assert_reproduces(case)
    assert fl.load_comparison(record_of("churn")).certify().level == "L3"


@pytest.mark.parametrize("page", sorted(FIXTURE.glob("manual/*.txt")), ids=lambda page: page.stem)
def test_the_examples_of_its_manual_run(page, project):
    code = page.read_text("utf-8")
    if code in map(examples, PAGES):
        pytest.skip("today's manual has the same examples, and test_docs.py runs them")
    Path("example.py").write_text(code, "utf-8")
    done = python("example.py")
    assert done.returncode == 0, done.stderr
