import json
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fineness_lab as fl
from fineness_lab.engine.devices import gpu, resolve_device
from fineness_lab.models import fitting
from fineness_lab.models.features import Features
from fineness_lab.models.fitted import Refused
from fineness_lab.models.spec import (
    Model,
    checked_model,
    resolve_models,
    restored_model,
    with_params,
)
from fineness_lab.models.training import Training

EXTRAS = {
    "xgboost": {},
    "catboost": {"iterations": 60},
    "autogluon": {"hyperparameters": {"GBM": {}}},
}


def fit_model(model, features, y, n_classes, preprocess="ordinal"):
    return fitting.fit_model(model, Training(features, y, n_classes, preprocess=preprocess))


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 4)), columns=["a:b", "x[0]", "a b", "a_b"])
    table["text"] = pd.Series(rng.choice(["red", "blue", None], 300), dtype="string")
    table["day"] = pd.date_range("2020-01-01", periods=300)
    table["empty"] = np.nan
    return table, (table["a:b"] > 0).to_numpy(int)


@pytest.mark.parametrize("preprocess", ["ordinal", "native"])
@pytest.mark.parametrize("name", ["histgb", "lightgbm", "linear", "random_forest", "weak", *EXTRAS])
def test_awkward_names_text_and_unseen_categories_work_in_any_column_order(
    awkward, name, preprocess
):
    if name in EXTRAS and not find_spec(name):
        pytest.skip(f"the extra {name} is not installed")
    table, y = awkward
    model = checked_model(Model(name, EXTRAS.get(name, {})))
    fitted = fit_model(model, Features.of(table), y, 2, preprocess=preprocess)
    predicted = fitted.predict(table.assign(text="unseen").iloc[:, ::-1])
    assert (predicted.argmax(axis=1) == y).mean() > 0.95
    values = table["a:b"].to_numpy()
    fitted = fit_model(model, Features.of(table), values, 0, preprocess=preprocess)
    assert np.corrcoef(fitted.predict(table), values)[0, 1] > 0.75


def test_lightgbm_is_lightgbm_with_its_own_defaults():
    x = np.random.default_rng(0).normal(size=(300, 3))
    features, model = Features.of(pd.DataFrame(x).rename(columns=str)), checked_model("lightgbm")
    y = np.digitize(x[:, 0], [-0.5, 0.5])
    theirs = LGBMClassifier(verbose=-1, n_jobs=1).fit(x, y).predict_proba(x)
    assert fit_model(model, features, y, 3).predict(features) == pytest.approx(theirs)
    theirs = LGBMRegressor(verbose=-1, n_jobs=1, n_estimators=7).fit(x, x[:, 0]).predict(x)
    ours = fit_model(with_params(model, {"n_estimators": 7}), features, x[:, 0], 0)
    assert ours.predict(features) == pytest.approx(theirs)


@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(verbose=-1, n_jobs=1),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["text"]), ("passthrough", ["a:b"])),
            LogisticRegression(),
        ),
        "sklearn.naive_bayes.GaussianNB",
    ],
)
def test_any_estimator_fits_and_comes_back_from_its_description(awkward, estimator):
    table, y = awkward
    table = table.assign(text=table["text"].fillna("none"))  # scikit-learn's encoders refuse pd.NA
    model = checked_model(estimator)
    description, pickled = model.stored
    assert pickled is None
    again = restored_model(json.loads(json.dumps(description)), None)
    first, second = (fit_model(m, Features.of(table), y, 2).predict(table) for m in (model, again))
    assert (first == second).all()
    assert (first.argmax(axis=1) == y).mean() > 0.9


def test_categories_outside_the_training_rows_change_nothing():
    table = pd.DataFrame({"text": ["b", "d", "f"] * 30 + ["a", "c", "e"]})
    y, train = np.arange(90) % 3.0, np.arange(90)
    predictions = [
        fit_model(checked_model(LinearRegression()), features, y, 0).predict(features)
        for features in (Features.of(table).take(train), Features.of(table[:90]))
    ]
    assert (predictions[0] == predictions[1]).all()


@pytest.mark.parametrize(
    ("estimator", "n_classes"), [(LinearRegression(), 2), (LogisticRegression(), 0)]
)
def test_a_model_for_another_task_refuses(awkward, estimator, n_classes):
    with pytest.raises(Refused):
        fit_model(checked_model(estimator), Features.of(awkward[0]), awkward[1], n_classes)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (["lightgmb"], "Did you mean 'lightgbm'"),
        ([Model("lightgbm", {"num_leavs": 3})], "Did you mean 'num_leaves'"),
        ([Model("histgb", {"depth": 3})], "no such parameter"),
        (["no_such_package.Model"], "Install its package"),
        (["weak", "weak"], "Two models are named"),
        ([Model("dummy", tune=3)], "needs a space"),
        ([42], "Cannot make"),
    ],
)
def test_a_bad_model_is_refused_by_name(models, message):
    with pytest.raises(fl.InputError, match=message):
        resolve_models(models)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("fineness_lab.models.spec.find_spec", lambda name: None)
    with pytest.raises(fl.LabError, match=r'pip install "\.\[catboost\]"'):
        checked_model("catboost")


def test_credentials_are_never_stored():
    class Hosted(LogisticRegression):
        def __init__(self, api_key=None):
            self.api_key = api_key

    for model in (Model(Hosted("hunter2")), Model("some.Hosted", {"api_key": "hunter2"})):
        assert "hunter2" not in str(model.stored)


@pytest.mark.skipif(gpu() is not None, reason="this machine has a GPU")
def test_cuda_never_falls_back_in_silence():
    assert resolve_device("auto") == "cpu"
    with pytest.raises(fl.LabError, match="no NVIDIA GPU"):
        resolve_device("cuda")
