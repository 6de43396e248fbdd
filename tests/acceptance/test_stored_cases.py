"""Stored runs that release 0.1.0 mixed up, lost or could not open."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import roc_auc_score

import fineness_lab as fl
from fineness_lab.cli import main
from tests.acceptance.support import labels, numbers, python

pytestmark = pytest.mark.usefixtures("project")

RESULTS = Path("results")


def forecasts(seed=0, n=200):
    rng = np.random.default_rng(seed)
    p = rng.random(n)
    return np.where(rng.random(n) < p, "yes", "no").astype(object), p


def compare(models, **options):
    X, score = numbers()
    table = X.assign(y=labels(score, "No", "Yes"))
    return fl.compare(table, target="y", models=models, **{"cv": "2x1", "jobs": 1} | options)


def files(folder):
    return [file for file in Path(folder).rglob("*") if file.is_file()]


def edit_json(file, change):
    content = json.loads(file.read_text("utf-8"))
    change(content)
    file.unlink()  # as an editor would, so that a hard link to it keeps the old content
    file.write_text(json.dumps(content), "utf-8")


class Threshold(ClassifierMixin, BaseEstimator):
    """Looks at the first column. Its other parameters are there to be stored."""

    def __init__(self, max_token=1.0, pad_token=0.0, lookup=None, noise=0.0):
        self.max_token, self.pad_token, self.lookup = max_token, pad_token, lookup
        self.noise = noise

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        score = self.max_token * np.asarray(X)[:, 0] + self.pad_token
        score += 0 if self.lookup is None else self.lookup[-1]
        p = 1 / (1 + np.exp(-score - self.noise * np.random.default_rng().normal(size=len(X))))
        return np.column_stack([1 - p, p])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


# Edits of a model's code, files and variables are in test_reuse.py.
@pytest.mark.parametrize("parameter", ["max_token", "pad_token"])
def test_a_parameter_named_like_a_secret_is_fitted_again_and_reproduces(parameter):
    def brier(value, out):
        c = compare({"mine": Threshold(**{parameter: value})}, out=out)
        return c.metric("mine", "brier").value

    assert brier(0.5, "results") != brier(3.0, "results") == brier(3.0, "clean")
    assert fl.reproduce(fl.load_record("latest"), jobs=1).status == "reproduced"


@pytest.mark.parametrize("missing", [slice(10, 20), slice(0, 25)], ids=["as many", "more"])
def test_predictions_with_other_labels_missing_count_as_a_first_call(missing):
    y, p = forecasts()
    for gap in (slice(0, 10), missing):
        known = y.copy()
        known[gap] = None
        c = fl.compare_predictions(known, {"model": p})
    kept = pd.notna(known)
    expected = roc_auc_score(y[kept] == "yes", p[kept])
    for result in (c, fl.load_comparison("latest"), fl.load_comparison(RESULTS / "predictions")):
        assert result.metric("model", "auc").value == pytest.approx(expected)


def test_predictions_with_features_added_count_as_a_first_call():
    y, p = forecasts()
    models, features = {"old": p, "new": p**2}, pd.DataFrame({"channel": ["web", "shop"] * 100})
    fl.compare_predictions(y, models)
    again = fl.compare_predictions(y, models, features=features)
    clean = fl.compare_predictions(y, models, features=features, out="clean")
    assert sorted(os.listdir(again.folder)) == sorted(os.listdir(clean.folder))
    for c in (again, fl.load_comparison("latest"), fl.load_comparison(RESULTS / "predictions")):
        assert c.slices(by="channel").frame().equals(clean.slices(by="channel").frame())


def test_a_level_covers_only_its_own_run():
    shaky = compare({"shaky": Threshold(max_token=2, pad_token=-1.5, noise=0.01)})
    assert fl.reproduce(shaky.record, jobs=1).status == "not_reproduced"
    assert shaky.certify().level == "L0"
    sound = compare(["dummy", "weak"])
    fl.reproduce(sound.record, jobs=1)
    assert sound.certify().level == "L3"

    assert main(["report", "results"]) == 0
    report = (RESULTS / "report" / "report.md").read_text("utf-8")
    assert "shaky" not in report or "L3" not in report or "L0" in report
    folder = fl.load_comparison(sound.folder)
    assert "shaky" not in folder.models or folder.certify().level < "L2"
    levels = fl.runs().set_index("run_id")["level"]
    assert (levels[shaky.record.run_id], levels[sound.record.run_id]) == ("L0", "L3")


def test_classes_reversed_by_hand_are_noticed():
    c = compare(["linear", "dummy"])
    edit_json(c.folder / "comparison.json", lambda content: content["classes"].reverse())
    try:
        opened = fl.load_comparison(c.folder)
    except fl.LabError as refusal:
        assert "comparison.json" in str(refusal)
    else:
        # Either the labels come from the run, which nobody edited, or the level falls.
        assert list(opened.classes) == ["No", "Yes"] or opened.certify().level == "L0"


DAMAGE = {
    "models": lambda record: record["config"].update(models=7),
    "no config": lambda record: record.update(config={}),
    "details": lambda record: record.update(details=dict.fromkeys(record["details"], 7)),
    "no metrics": lambda record: record.pop("metrics"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_record_edited_by_hand_is_named_and_harms_no_other_run(damage):
    old = compare(["dummy", "weak"]).record
    edit_json(old.folder / "record.json", DAMAGE[damage])
    with warnings.catch_warnings(record=True, action="always") as warned:
        new = compare(["linear"])
        shown = [repr(new), fl.export_html(new).read_text("utf-8"), repr(new.attempts())]
        listed = list(fl.runs()["run_id"])
    assert new.record.run_id in listed
    said = " ".join([*shown, *(str(warning.message) for warning in warned)])
    assert old.run_id in said or old.run_id in listed


def git(*arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    options = {"env": alone, "check": True, "capture_output": True, "text": True}
    return subprocess.run(["git", *settings, *arguments], **options).stdout


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_clone_with_other_line_ends_opens_and_holds_few_files(tmp_path, monkeypatch):
    c = fl.compare("wine", models=["dummy", "weak", "linear"], jobs=1)
    c.report()
    git("init"), git("add", "results"), git("commit", "-m", "Publish the results")
    committed = git("ls-files").splitlines()
    git("clone", "--config", "core.autocrlf=true", ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    for ref in ("latest", RESULTS / "wine"):
        assert fl.load_comparison(ref).summary()["auc"].equals(c.summary()["auc"])
    assert fl.reproduce(fl.load_record("latest"), jobs=1).status == "reproduced"
    assert fl.load_comparison("latest").certify().level == "L3"
    assert {"results/.gitattributes", "results/.gitignore"} <= set(committed)
    assert len(committed) <= 130


def test_a_folder_without_its_arrays_opens():
    c = compare(["linear", "dummy"])
    c.report()
    for file in files(RESULTS):
        if file.suffix not in (".json", ".md", ".png"):
            file.unlink()
    for ref in (c.folder, "latest"):
        opened = fl.load_comparison(ref)
        assert list(opened.summary()["auc"]) == pytest.approx(list(c.summary()["auc"]))
        assert "linear" in repr(opened)
    assert list(fl.runs()["run_id"]) == [c.record.run_id]
    assert opened.swap("linear", "dummy", measure=False).overall != "PASS"


STALLING = """
import time
from pathlib import Path

from sklearn.naive_bayes import GaussianNB


class Stalling(GaussianNB):
    def fit(self, X, y):
        with open("fits.log", "a") as log:
            log.write("x")
        while Path("stall").exists() and Path("fits.log").stat().st_size > 18:
            time.sleep(0.05)
        return super().fit(X, y)
"""
BACKTEST = """
import fineness_lab as fl
from stalling import Stalling

panel = fl.synthetic_panel(markets=600, dates=120, quotes=1)
b = fl.backtest(panel, model=Stalling(), stride=5, jobs=1)
made = len(open("fits.log").read())
clean = fl.backtest(panel, model=Stalling(), stride=5, jobs=1, out=None)
print(len(b.steps), b.fits, made, b.predictions.equals(clean.predictions))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_killed_backtest_resumes_where_it_stopped():
    log = Path("fits.log")
    Path("stalling.py").write_text(STALLING), Path("script.py").write_text(BACKTEST)
    Path("stall").touch(), log.touch()
    with subprocess.Popen([sys.executable, "script.py"], start_new_session=True) as killed:
        try:
            while log.stat().st_size <= 18:
                assert killed.poll() is None
                time.sleep(0.05)
            time.sleep(1)  # for the eighteenth fit to be stored
        finally:
            if killed.poll() is None:
                os.killpg(killed.pid, signal.SIGKILL)
    Path("stall").unlink(), log.write_text("")
    done = python("script.py")
    # Five refits were left, and one stored one is made anew, since the model is the user's code.
    assert done.stdout.split() == ["23", "6", "6", "True"], done.stderr


def test_a_large_array_as_a_parameter_leaves_a_record_that_opens():
    lookup = np.random.default_rng(0).normal(size=2_625_000)
    c = compare({"mine": Threshold(lookup=lookup)})
    record = fl.load_record("latest")
    assert (record.folder / "record.json").stat().st_size < 1e6
    assert fl.load_comparison(record).metric("mine").value == c.metric("mine").value
    assert fl.reproduce(record, jobs=1).status == "reproduced"


@pytest.mark.parametrize(
    "names", [(1, "1"), ("a", "A"), ("a/b", "a_b"), ("a", "a_ss0_ms0")], ids=str
)
@pytest.mark.parametrize("fitted", [True, False], ids=["fitted", "supplied"])
def test_models_with_like_names_are_refused_or_kept_apart(names, fitted):
    y, p = forecasts()
    try:
        if fitted:
            c = compare(dict(zip(names, ["linear", "dummy"], strict=True)))
        else:
            c = fl.compare_predictions(y, dict(zip(names, [p, 1 - p], strict=True)))
    except fl.InputError:
        assert not list(RESULTS.glob("runs/*/*/record.json"))
        return
    for result in (c, fl.load_comparison(c.folder)):
        assert result.summary()["auc"].nunique() == 2
    stored = [file.name.casefold() for file in c.folder.iterdir()]
    assert len(set(stored)) == len(stored)


def test_pairs_whose_joined_names_are_equal_keep_a_file_each():
    def analysis_files(names, out):
        y, p = forecasts()
        c = fl.compare_predictions(y, {name: p ** (1 + n) for n, name in enumerate(names)}, out=out)
        c.swap(*names[:2]), c.swap(*names[2:])
        return len(files(c.analyze()))

    expected = analysis_files(["a", "b", "c", "d"], "plain")
    for word in ("vs", "to"):
        try:
            assert analysis_files(["a", f"b_{word}_c", f"a_{word}_b", "c"], word) == expected
        except fl.InputError as refusal:
            assert f"_{word}_" in str(refusal)


def test_a_folder_read_while_it_is_rewritten_gives_a_whole_run():
    def write(seed):
        y, p = forecasts(seed)
        return scores(fl.compare_predictions(y, {"old": p, "new": p**2}))

    def scores(c):
        return tuple(c.metric(model, "brier").value for model in ("old", "new"))

    whole, seen = {write(0)}, set()
    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(lambda: {write(seed) for seed in range(1, 12)})
        while not writing.done():
            seen.add(scores(fl.load_comparison(RESULTS / "predictions")))
    assert seen and seen <= whole | writing.result()


def test_a_failed_promotion_uses_up_no_version():
    record = compare(["linear"]).record
    obstacle = RESULTS / "champion.json"
    (obstacle / "in the way").mkdir(parents=True)
    with pytest.raises(fl.LabError):
        fl.promote(record)
    with pytest.raises(fl.LabError):
        fl.load_record("v1")
    shutil.rmtree(obstacle)
    assert fl.promote(record).version == "v1"


def test_results_can_be_pickled():
    y, p = forecasts()
    features = pd.DataFrame({"p": p})
    supplied = [fl.compare_predictions(y, {"linear": p}, features, out=o) for o in (None, RESULTS)]
    for c in (*supplied, compare(["linear"]), fl.load_comparison("latest")):
        shown = repr(c)
        copy = pickle.loads(pickle.dumps(c))
        assert repr(copy) == shown
        assert (copy.metric("linear", "brier") - c.metric("linear", "brier")).se == 0


def test_a_report_grows_with_the_models_and_not_the_pairs():
    def size(count):
        y, p = forecasts(n=1000)
        rng, out = np.random.default_rng(1), f"{count} models"
        models = {f"m{n}": (p + rng.random(len(p))) / 2 for n in range(count)}
        c = fl.compare_predictions(y, models, out=out)
        c.report()
        written = [file for file in files(out) if file.suffix != ".png"]
        return np.array([len(written), sum(file.stat().st_size for file in written)])

    # Four times the models make twenty times the pairs.
    assert (size(16) / size(4) < 5).all()
