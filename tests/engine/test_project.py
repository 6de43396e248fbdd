"""One history for a project, from any of its folders."""

import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

import fineness_lab as fl
from fineness_lab.cli import main
from fineness_lab.engine.lookup import command
from fineness_lab.engine.project import project_folder


def compare(**options):
    y, p = [0, 1] * 20, [0.2, 0.7, 0.6, 0.9] * 10
    return fl.compare_predictions(y, {"m": p, "n": p[::-1]}, name="calls", **options)


def inside(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    return chdir(folder)


@pytest.mark.parametrize(
    ("mark", "folder"),
    [(".git", "a/b"), ("pyproject.toml", "a"), ("results/.staging", "a/b"), ("data", "notebooks")],
)
def test_a_subfolder_writes_to_the_projects_history_and_reads_it(project, mark, folder):
    Path(mark).mkdir(parents=True)
    with inside(folder):
        first = compare().record
    second = compare().record
    assert first.root == second.root == project / "results"
    with inside(folder):
        assert list(fl.runs().run_id) == [second.run_id, first.run_id]
        assert fl.load_comparison("results/calls").record == second
        assert compare(out="./results").record.root == project / folder / "results"


def test_no_project_reaches_into_the_home_folder_or_out_of_its_own(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    for folder in (".git", "results/.staging", "one/.git", "one/two/.git", "one/two/a", "loose"):
        Path(folder).mkdir(parents=True)
    assert project_folder(Path("one/two/a")) == project / "one/two"
    assert project_folder(Path("loose")) == project / "loose"


def test_runs_that_were_kept_apart_are_found_listed_and_counted(project):
    old, deep = (compare(out=out).record for out in ("notebooks/results", "a/b/results"))
    assert fl.load_comparison("results/calls").record == old
    new = compare(metric="auc")
    shutil.copytree(
        "results", "notebooks/results", dirs_exist_ok=True, ignore=lambda _, n: ["calls"]
    )
    for folder in (".", "notebooks"):
        with inside(folder):
            assert list(fl.runs().run_id) == [new.record.run_id, old.run_id]
            assert [fl.load_record(r.run_id) for r in (old, deep)] == [old, deep]
            assert (
                fl.load_comparison("results/calls").record == fl.load_record("latest") == new.record
            )
    assert new.attempts().count == 2


@pytest.mark.parametrize("out", ["results", "my runs", "../../elsewhere"])
def test_a_printed_command_works_in_any_folder(project, out, capsys):
    Path(".git").mkdir()
    with inside("notebooks"):
        record = compare(out=out).record
        line = command("export", record)
        assert command("reproduce", record) in record._repr_html_().replace("&#x27;", "'")
    for folder in (".", "notebooks"):
        with inside(folder):
            assert main(shlex.split(line)[1:]) == 0, capsys.readouterr()


@pytest.mark.parametrize("out", ["./results", "trial"])
def test_the_latest_run_of_a_named_folder_is_its_own(project, out):
    Path(".git").mkdir()
    with inside("a/b/c/d"):
        own = compare(out=out).record
        line = command("export", own)
    compare(out=out)
    with inside("a/b/c/d"):
        assert fl.load_record("latest", out=out) == own
    assert main(shlex.split(line)[1:]) == 0
