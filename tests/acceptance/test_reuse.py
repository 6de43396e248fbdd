"""Whatever a model depends on is edited, the next call equals a run in a clean folder."""

import importlib
import json
import os
import random
import sys
import zlib
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fineness_lab as fl
from tests.acceptance.support import by_row, numbers, python

FOLDS = list(KFold(3, shuffle=True, random_state=0).split(np.arange(120)))
BASE = '''
import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin


class Base(ClassifierMixin, BaseEstimator):
    """Each feature counts by its covariance with the label, times `strength`."""

    def values(self, X):
        return np.asarray(X, float)[:, 1:]  # the first column numbers the rows

    def fit(self, X, y):
        self.classes_, y = np.unique(y, return_inverse=True)
        self.coef_ = self.strength(X) * self.values(X).T @ (y - y.mean()) / len(y)
        return self

    def predict_proba(self, X):
        p = expit(self.values(X) @ self.coef_)
        return np.column_stack([1 - p, p])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
'''
MODEL = """
from reuse_base import Base
{top}


class Model(Base):
    def strength(self, X):
        {body}
"""
WITH_PARAMETERS = """
from reuse_base import Base


class Model(Base):
    def __init__(self, max_token=1, api_key="", function=None):
        self.max_token, self.api_key, self.function = max_token, api_key, function

    def strength(self, X):
        return self.function() if self.function else self.max_token + float(self.api_key[3:] or 0)
"""
WITH_CORRECTIONS = '''
import json
from pathlib import Path

import numpy as np
from reuse_base import Base


class Model(Base):
    """A file lists rows to leave out of training, and rows whose prediction is set by hand."""

    def listed(self, X, stage):
        rows = json.loads(Path("corrections.json").read_text()).get(stage, [])
        return np.isin(np.asarray(X, float)[:, 0], rows)

    def strength(self, X):
        return 1

    def fit(self, X, y):
        with open("fits.log", "a") as log:
            log.write("fit\\n")
        kept = ~self.listed(X, "fit")
        return super().fit(np.asarray(X, float)[kept], np.asarray(y)[kept])

    def predict_proba(self, X):
        return np.where(self.listed(X, "predict")[:, None], [0.01, 0.99], super().predict_proba(X))
'''
OBJECTIVE = """
import numpy as np

PULL = {value}


def objective(truth, raw):
    if hasattr(raw, "get_label"):  # LightGBM's own interface gives (raw, data)
        truth, raw = raw.get_label(), truth
    return raw - PULL * truth, np.ones_like(raw)
"""


class Study:
    """A user's folder. Each edit sets one thing to `value`, and returns the model that needs it."""

    def __init__(self, patch):
        self.patch, self.clock, self.dtype = patch, count(2_000_000_000, 10), "int64"
        self.write("reuse_base.py", BASE)

    def write(self, name, text):
        """Returns whether the file changed."""
        if (file := Path(name)).exists() and file.read_text() == text:
            return False
        file.write_text(text)
        # Python tells bytecode from its source by the size and the second of the last change.
        os.utime(file, (moment := next(self.clock), moment))
        importlib.invalidate_caches()
        return True

    def module(self, name, text, reload=False):
        name = f"reuse_{name}"
        if (self.write(f"{name}.py", text) or reload) and name in sys.modules:
            importlib.reload(sys.modules[name])
        return importlib.import_module(name)

    def model(self, name, body, top="", **options):
        return self.module(name, MODEL.format(top=top, body=body), **options).Model()

    def constant(self, value):
        return self.model("constant", "return C", f"C = {value}")

    def from_import(self, value):
        self.module("settings", f"C = {value}")
        return self.model("from_import", "return C", "from reuse_settings import C", reload=True)

    def import_inside_a_method(self, value):
        self.module("late", f"C = {value}")
        return self.model("importer", "import reuse_late; return reuse_late.C")

    def import_that_only_the_workers_make(self, value):
        self.write("reuse_unseen.py", f"C = {value}")
        sys.modules.pop("reuse_unseen", None)
        return self.model("unseen_importer", "import reuse_unseen; return reuse_unseen.C")

    def file(self, value):
        self.write("strength.txt", str(value))
        body = "return float(Path('strength.txt').read_text())"
        return self.model("file", body, "from pathlib import Path")

    def environment(self, value):
        self.patch.setenv("REUSE_STRENGTH", str(value))
        return self.model("environment", "return float(os.environ['REUSE_STRENGTH'])", "import os")

    def variable_set_after_import(self, value):
        model = self.model("variable", "return K", "K = 0.5")
        sys.modules["reuse_variable"].K = value
        return model

    def class_attribute(self, value):
        model = self.model("attribute", "return self.K")
        type(model).K = value
        return model

    def closure(self, value):
        return self.module("parameters", WITH_PARAMETERS).Model(function=lambda: value)

    def max_token(self, value):
        return self.module("parameters", WITH_PARAMETERS).Model(max_token=value)

    def api_key(self, value):
        return self.module("parameters", WITH_PARAMETERS).Model(api_key=f"sk-{value}")

    def objective(self, value):
        objective = self.module("objective", OBJECTIVE.format(value=value)).objective
        xgboost = pytest.importorskip("xgboost")
        return xgboost.XGBClassifier(objective=objective, n_estimators=3, max_depth=2, n_jobs=1)

    def set_config(self, value):
        sklearn.set_config(transform_output="pandas" if value > 2 else "default")
        model = self.model("config", "return 2 if hasattr(X, 'columns') else 1")
        return make_pipeline(StandardScaler(), model)

    def category_dtype(self, value):
        self.dtype = "category" if value > 2 else "int64"
        return self.model("category", "return 1 + X.select_dtypes('category').shape[1]")

    def integer_width(self, value):
        self.dtype = "int8" if value > 2 else "int64"
        return self.model("width", "return 1 + X.select_dtypes('int8').shape[1]")

    def corrections(self, **rows):
        self.write("corrections.json", json.dumps(rows))
        return self.module("corrections", WITH_CORRECTIONS).Model()


IN_FILES = ["constant", "from_import", "import_inside_a_method", "file", "environment"]
EDITS = [
    *IN_FILES,
    *["import_that_only_the_workers_make", "variable_set_after_import", "class_attribute"],
    *["closure", "max_token", "api_key", "objective"],
    *["set_config", "category_dtype", "integer_width"],
]


@pytest.fixture
def study(project, monkeypatch):
    monkeypatch.syspath_prepend(project)
    with sklearn.config_context():
        yield Study(monkeypatch)
    for name in [name for name in sys.modules if name.startswith("reuse_")]:
        del sys.modules[name]


def table(dtype="int64"):
    X, score = numbers()
    X = X.astype({"visits": dtype}).reset_index(names="number")
    return X.assign(y=(score > 0).astype(int))


def panel(dtype="int64"):
    quotes = fl.synthetic_panel(markets=120, dates=40, quotes=1)
    quotes.insert(0, "feature_number", np.arange(len(quotes), dtype=float))
    return quotes.astype({"feature_signal": dtype})


def compare(models, data, out="results"):
    return fl.compare(data, target="y", models=models, cv=FOLDS, jobs=1, out=out)


def backtest(model, data, out="results"):
    return fl.backtest(data, model=model, stride=10, min_edge=0.05, jobs=1, out=out)


def compared(model, dtype="int64", out="results"):
    return by_row(compare({"mine": model}, table(dtype), out), "mine", "p_1")


def backtested(model, dtype="int64", out="results"):
    return backtest(model, panel(dtype), out).predictions["predicted_prob"].to_numpy()


def by_scikit_learn(model, data):
    X, y = data.drop(columns="y"), data["y"]
    return cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")[:, 1]


@pytest.mark.parametrize("run", [compared, backtested])
@pytest.mark.parametrize("edit", EDITS)
def test_after_an_edit_the_next_call_equals_a_clean_one(study, edit, run):
    rng = random.Random(zlib.crc32(edit.encode()))
    before = run(getattr(study, edit)(round(rng.uniform(1, 2), 3)), study.dtype)
    model = getattr(study, edit)(round(rng.uniform(3, 4), 3))
    after = run(model, study.dtype)
    np.testing.assert_array_equal(after, run(model, study.dtype, "clean"))
    # A worker that kept the old state would give the old numbers in both folders.
    assert not np.allclose(after, before)
    if run is compared:
        np.testing.assert_allclose(after, by_scikit_learn(model, table(study.dtype)), rtol=1e-6)


def test_any_sequence_of_edits_and_undoings_equals_scikit_learn(study):
    rng = random.Random(0)
    values = dict.fromkeys(rng.sample([edit for edit in EDITS[:-2] if edit != "objective"], 6), 1.5)
    for step in range(8):
        models = {edit: getattr(study, edit)(value) for edit, value in values.items()}
        c = compare(models, table())
        for edit, model in models.items():
            expected, history = by_scikit_learn(model, table()), f"{edit} at step {step}: {values}"
            np.testing.assert_allclose(by_row(c, edit, "p_1"), expected, 1e-6, err_msg=history)
        # With two values, a later edit undoes an earlier one, whose fits are still stored.
        for edit in rng.sample(list(values), 2):
            values[edit] = 5 - values[edit]


def test_an_edited_objective_of_a_built_in_model_is_fitted_again(study):
    data = table().assign(y=numbers()[1])

    def run(value, out):
        objective = study.module("objective", OBJECTIVE.format(value=value)).objective
        model = fl.Model("lightgbm", {"objective": objective, "n_estimators": 3})
        return by_row(compare({"mine": model}, data, out), "mine")

    before, after = run(1, "results"), run(2, "results")
    np.testing.assert_array_equal(after, run(2, "clean"))
    assert not np.allclose(after, before)


@pytest.mark.parametrize("stage", ["predict", "fit"])
def test_an_edit_that_touches_the_rows_of_one_fold_is_seen(study, stage):
    """The edit changes only that fold's fit (predict), or every fit but that fold's (fit)."""
    for _, test in FOLDS:
        before = compared(study.corrections())
        model = study.corrections(**{stage: [int(test[5])]})
        expected = by_scikit_learn(model, table())
        assert not np.allclose(expected, before)
        np.testing.assert_allclose(compared(model), expected, rtol=1e-9)


@pytest.mark.parametrize("stage", ["predict", "fit"])
def test_an_edit_that_touches_the_rows_of_one_refit_is_seen(study, stage):
    rows = backtest(study.corrections(), panel()).predictions["row"].to_numpy()
    # No refit trains on the last rows, and only the last refit on those in the middle.
    for row in (rows[0], rows[len(rows) // 2], rows[-1])[: 3 if stage == "predict" else 2]:
        before = backtested(study.corrections())
        model = study.corrections(**{stage: [int(row)]})
        clean = backtested(model, out=f"clean {row}")
        assert not np.allclose(clean, before)
        np.testing.assert_array_equal(backtested(model), clean)


def test_an_edit_of_one_value_in_the_data_is_seen(study):
    model, data, quotes = study.constant(1), table(), panel()
    compare({"mine": model}, data), backtest(model, quotes)
    for _, test in FOLDS:
        data.loc[test[0], "age"] += 1
        found = by_row(compare({"mine": model}, data), "mine", "p_1")
        np.testing.assert_allclose(found, by_scikit_learn(model, data), rtol=1e-9)
    for row in (0, 70, 119):
        quotes.loc[row, "feature_noise_1"] += 1
        found, clean = (backtest(model, quotes, out).predictions for out in ("results", None))
        assert found.equals(clean)


def test_with_no_edit_fits_are_reused_after_one_is_made_anew(study):
    def fits_made(call):
        Path("fits.log").write_text("")
        return call(), Path("fits.log").read_text().count("fit")

    model = study.corrections()
    first, made = fits_made(lambda: compare({"mine": model, "weak": "weak"}, table()))
    assert (first.record.details["fits_reused"], made) == (0, 3)
    again, made = fits_made(lambda: compare({"mine": model, "weak": "weak"}, table()))
    assert 1 <= made < 3
    assert again.record.details["fits_reused"] == 6 - made
    assert again.predictions().equals(first.predictions())

    first, made = fits_made(lambda: backtest(model, panel()))
    assert first.fits == made == 3
    again, made = fits_made(lambda: backtest(model, panel()))
    assert 1 <= again.fits == made < 3
    assert again.predictions.equals(first.predictions)


def test_a_secret_parameter_is_part_of_the_key_and_is_not_stored(study):
    compared(study.api_key(1.234567891))
    stored = [file for file in Path("results").rglob("*") if file.is_file()]
    assert stored
    assert [file for file in stored if b"1.234567891" in file.read_bytes()] == []


SCRIPT = """
import json, sys
from importlib import import_module

import pandas as pd

import fineness_lab as fl

table, panel = pd.read_parquet("table.parquet"), pd.read_parquet("panel.parquet")
models = {edit: import_module(module).Model() for edit, module in json.loads(sys.argv[1]).items()}
found = {}
for out in sys.argv[2:]:
    c = fl.compare(table, target="y", models=models, cv="2x1", jobs=1, out=out)
    found[out] = {f"compare {edit}": c.metric(edit, "brier").value for edit in models}
    for edit, model in models.items():
        b = fl.backtest(panel, model=model, stride=10, jobs=1, out=out)
        found[out][f"backtest {edit}"] = b.skill.value
print(json.dumps(found))
"""


def test_edits_between_two_processes_are_seen(study):
    def run(value, *folders):
        modules = {edit: type(getattr(study, edit)(value)).__module__ for edit in IN_FILES}
        done = python("script.py", json.dumps(modules), *folders)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    study.write("script.py", SCRIPT)
    table().to_parquet("table.parquet"), panel().to_parquet("panel.parquet")
    before, after = run(1.5, "results"), run(3.5, "results", "clean")
    assert after["results"] == after["clean"]
    assert [
        name for name, value in before["results"].items() if after["clean"][name] == value
    ] == []


@pytest.mark.parametrize("read", ["pd.read_parquet('k.parquet')", "reader.table()"])
def test_a_file_that_compiled_code_reads_is_never_taken_for_unchanged(project, monkeypatch, read):
    import pandas as pd
    from sklearn.model_selection import TimeSeriesSplit

    monkeypatch.syspath_prepend(project)
    Path("reader.py").write_text(
        "import pandas\ndef table(): return pandas.read_parquet('k.parquet')"
    )
    Path("joined.py").write_text(
        "import pandas as pd\n"
        "from sklearn.naive_bayes import GaussianNB\n"
        f"def lookup(x):\n    import reader\n    return {read}.loc[x.index]\n"
        "class Joined(GaussianNB):\n"
        "    def fit(self, x, y): return super().fit(lookup(x), y)\n"
        "    def predict(self, x): return super().predict(lookup(x))\n"
        "    def predict_proba(self, x): return super().predict_proba(lookup(x))\n"
    )
    y, noise = np.arange(120) % 2, np.random.default_rng(0).normal(size=120)
    accuracy = []
    for signal in (9 * y, 9 * y * (np.arange(120) >= 60)):
        pd.DataFrame({"k": signal + noise}).to_parquet("k.parquet")
        cv = TimeSeriesSplit(5, max_train_size=20)
        c = fl.compare(pd.DataFrame({"x": noise}), y, "joined.Joined", cv=cv, jobs=1)
        accuracy.append(c.metric("Joined", "accuracy").value)
    sys.modules.pop("joined"), sys.modules.pop("reader", None)
    assert accuracy[0] == 1 and accuracy[1] < 0.9
