import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl
from fineness_lab.engine.store import read_evidence


@pytest.mark.parametrize(
    ("recorded", "now", "ok"),
    [
        (1.0, 1 + 9e-10, True),
        (1.0, 1 + 2e-9, False),
        (0.0, 9e-13, True),
        (0.0, 2e-12, False),
        (10**12, 10**12 + 1, False),
        (np.int64(3), 3, True),
        (1, True, False),
        (None, float("nan"), True),
        (None, 0.0, False),
        (0.5, float("nan"), False),
        (float("inf"), 1.0, False),
        ([1.0, 2], [1.0, 3], False),
        ({"a": 1.0}, {"a": 1 + 1e-10}, True),
    ],
)
def test_floats_have_a_tolerance_and_nothing_else_does(recorded, now, ok):
    assert fl.compare_metrics({"m": recorded}, {"m": now})[0].ok is ok


def test_counts_are_exact_at_any_tolerance_and_a_lost_metric_fails():
    found = fl.compare_metrics({"n": 100, "x": 100.0, "gone": None}, {"n": 101, "x": 101}, 0.5, 5)
    assert [comparison.ok for comparison in found] == [False, True, False]


def test_a_reproduction_adds_evidence_and_changes_nothing_else(save):
    record = save()
    before = (record.folder / "record.json").read_bytes()
    random.seed(1), np.random.seed(1)
    report = fl.reproduce(record)
    assert (report.status, report.data_match, report.drift) == ("reproduced", True, [])
    assert random.random() == random.Random(1).random()
    assert np.random.rand() == np.random.RandomState(1).rand()
    assert (record.folder / "record.json").read_bytes() == before
    assert fl.load_record("latest") == record
    assert [facts["status"] for facts in read_evidence(record, "reproduction")] == ["reproduced"]
    assert read_evidence(replace(record, metrics={"mean": 0.0}), "reproduction") == []


def test_a_difference_is_shown_beside_the_error_bar(save):
    record = save()
    moved = record.metrics["mean"] + 2 * record.errors["mean"]
    edited = replace(record, metrics=record.metrics | {"mean": moved})
    report = fl.reproduce(edited)
    assert not report
    assert "2 of 3 metrics came back" in repr(report)
    assert "2 times its standard error" in repr(report)
    assert "loosened to rtol=10" in repr(fl.reproduce(edited, rtol=10))


def test_what_changed_in_a_metric_that_came_back_is_named(save):
    record = save()
    report = fl.reproduce(replace(record, errors={"mean": 2 * record.errors["mean"]}))
    assert report.status == "reproduced"
    assert "the standard error of mean was" in report.notes[0]


def test_another_seed_does_not_reproduce(save):
    assert fl.reproduce(replace(save(), seeds=fl.resolve_seeds(4))).status == "not_reproduced"


def test_drift_is_listed_and_is_no_verdict(save):
    report = fl.reproduce(replace(save(), environment={"numpy": "0.1"}))
    assert report.status == "reproduced"
    assert report.drift == [fl.EnvDrift("numpy", "0.1", np.__version__)]


def test_other_data_is_refused_and_never_counts(save, table):
    record, other = save(), table.assign(y="z")
    with pytest.raises(fl.DataMismatchError, match="column 'y'"):
        fl.reproduce(record, panel=other)
    report = fl.reproduce(record, panel=other, allow_data_mismatch=True)
    assert all(comparison.ok for comparison in report.comparisons)
    assert (report.status, report.data_match) == ("not_reproduced", False)


def test_the_index_of_a_given_table_takes_no_part(save, table):
    assert fl.reproduce(save(), panel=table.set_axis([3, 2, 1, 0])).status == "reproduced"


def test_a_dataframe_is_kept_once_unless_told_not_to(save, table):
    unkept = save(keep_data=False)
    with pytest.raises(fl.ReproduceError, match="was not kept"):
        fl.reproduce(unkept)
    save(), save(table.copy())
    assert len(list(Path("results/data").iterdir())) == 1
    assert fl.reproduce("latest")


def test_equal_values_of_another_type_get_their_own_copy(save, table):
    narrow = table.astype({"x": "float32"})
    wide, narrow = save(table), save(narrow)
    assert wide.data.content_sha256 == narrow.data.content_sha256
    kept = [pd.read_parquet("results/" + r.data.source[5:]).x.dtype for r in (wide, narrow)]
    assert kept == ["float64", "float32"]
    assert fl.reproduce(narrow)


def test_a_damaged_copy_is_named_and_the_next_run_mends_it(save):
    record = save()
    (copy,) = Path("results/data").iterdir()
    copy.write_bytes(copy.read_bytes()[:50])
    with pytest.raises(fl.ReproduceError, match="is damaged"):
        fl.reproduce(record)
    assert fl.reproduce(save())


def test_a_table_that_parquet_cannot_hold_says_what_to_do(save, table):
    with pytest.raises(fl.InputError, match="keep_data=False"):
        save(table.assign(z=1j))


def test_a_clone_reads_its_own_data_from_any_folder(save, table, project, monkeypatch):
    table.to_csv("t.csv", index=False)
    save("t.csv")
    clone = shutil.copytree(project, project.with_name("clone"))
    table.assign(x=0).to_csv("t.csv", index=False)
    with pytest.raises(fl.DataMismatchError):
        fl.reproduce("latest")
    assert fl.reproduce(fl.load_record("latest", out=clone / "results"))
    Path("t.csv").unlink()
    with pytest.raises(fl.ReproduceError, match=r"no longer at t\.csv"):
        fl.reproduce("latest")
    table.to_parquet("moved.parquet")
    assert fl.reproduce("latest", panel_path="moved.parquet")


@pytest.mark.parametrize("out", ["results", "../outside"])
def test_a_record_does_not_name_the_user(save, table, project, monkeypatch, out):
    home = project.with_name("alice")
    home.mkdir()
    project.with_name("link").symlink_to(home)
    monkeypatch.setenv("HOME", str(project.with_name("link")))
    monkeypatch.chdir(home)
    table.to_csv("t.csv", index=False)
    record = save("t.csv", out)
    assert "alice" not in json.dumps(record.to_dict())
    assert fl.reproduce(record)


def test_an_unknown_kind_cannot_be_run(save):
    with pytest.raises(fl.ReproduceError, match="Unknown kind of run 'os'"):
        fl.reproduce(replace(save(), kind="os"))


def test_names_stay_text_in_the_displays(save):
    record = save()
    named = replace(record, name="<b>x</b>", metrics={"<b>x</b>": 1.0}, config={"<b>x</b>": 1})
    for shown in (named, fl.reproduce(named)):
        assert "&lt;b&gt;x&lt;/b&gt;" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
