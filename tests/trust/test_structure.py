"""The probe finds groups and order that a random split ignores, and nothing in clean tables."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from threadpoolctl import threadpool_limits

from fineness_lab.models.features import Features
from fineness_lab.trust.structure import Probe, planted, probe, sample_rows


def arguments(x, y, n_classes=0, dates=(), categorical=(), **columns):
    """Named columns follow those of `x`."""
    names = [*(f"x{j}" for j in range(x.shape[1])), *columns]
    categorical, dates = ([names.index(name) for name in some] for some in (categorical, dates))
    return np.column_stack([x, *columns.values()]), names, categorical, dates, y, n_classes


def found(*table, **options):
    return [(finding.kind, finding.column) for finding in probe(*table, **options).findings]


def grouped(n=400, size=10, spread=0.2, shuffle=True):
    rng = np.random.default_rng(0)
    groups = (rng.permutation(n) if shuffle else np.arange(n)) // size
    x = rng.normal(size=(n, 6))[groups] + spread * rng.normal(size=(n, 6))
    return x, x[:, 0] + rng.normal(size=n)[groups] + 0.3 * rng.normal(size=n), groups


def drifting(n=400):
    rng = np.random.default_rng(0)
    x, day = rng.normal(size=(n, 3)), np.arange(n) // 2
    return x, x[:, 0] + 4 * day / day.max() + 0.3 * rng.normal(size=n), day


def test_a_column_of_groups_is_named_with_scores_like_those_of_scikit_learn():
    x, y, groups = grouped()
    table = arguments(x, y, site=groups, code=groups * 7 % 40)
    (finding,) = probe(*table).findings
    assert (finding.kind, finding.measure) == ("column", "R2")
    assert {finding.column, *finding.also} == {"site", "code"}
    model = ExtraTreesRegressor(50, max_features=0.5, random_state=0)
    random, held_out = (
        r2_score(y, cross_val_predict(model, table[0], y, cv=list(splits)))
        for splits in (KFold(3).split(x), GroupKFold(3).split(x, groups=groups))
    )
    assert finding.random == pytest.approx(random, abs=0.04)
    assert finding.held_out == pytest.approx(held_out, abs=2 * finding.held_out_se)
    # Forty groups say less than 400 rows.
    assert 3 * finding.random_se < finding.held_out_se < finding.gap / 2


@pytest.mark.parametrize("size", [2, 10, 40])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_shuffled_groups_without_an_id_show_as_neighbours(size, n_classes):
    x, y, _ = grouped(600, size, spread=0.1)
    table = arguments(x, (y > np.median(y)).astype(int) if n_classes else y, n_classes)
    assert found(*table) == [("neighbours", None)]
    assert found(*table, settled=["rows"]) == []


def test_a_measurement_made_once_a_group_marks_the_groups():
    x, y, groups = grouped(size=20, spread=100)
    height = np.random.default_rng(0).normal(170, 10, 20).round(1)[groups]
    assert found(*arguments(x, y - 0.99 * x[:, 0], height=height)) == [("column", "height")]


def test_groups_that_lie_together_show_as_blocks():
    x, y, _ = grouped(shuffle=False)
    assert found(*arguments(x, y)) == [("blocks", None)]
    assert found(*arguments(x, y), settled=["rows"]) == []


def test_drift_is_found_by_its_dates_in_any_row_order_and_else_as_blocks():
    x, y, day = drifting()
    for rows in np.arange(400), np.random.default_rng(0).permutation(400):
        table = arguments(x[rows], y[rows], dates=["when"], when=day[rows])
        assert found(*table) == [("dates", "when")]
        assert found(*table, settled=["when"]) == []
    assert found(*arguments(x, y)) == [("blocks", None)]
    (finding,) = probe(*arguments(x, y, number=3 * np.arange(400))).findings
    assert (finding.kind, finding.also) == ("blocks", ("number",))


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_settled_structure_is_not_found_again_under_another_name(shuffle):
    x, y, groups = grouped(shuffle=shuffle)
    table = arguments(x, y, site=groups, height=np.sin(groups), sex=groups % 2)
    assert found(*table, settled=["site"]) == []
    assert found(*table, groups=groups) == []
    assert found(*table, settled=["sex"]) != []


def test_named_groups_do_not_hide_coarser_ones_or_the_real_ones():
    x, y, groups = grouped(shuffle=False, size=20)
    table = arguments(x, y, site=groups)
    for named in np.arange(400) // 2, np.arange(400) % 25:
        assert found(*table, groups=named) == [("column", "site")]


def test_small_scattered_groups_are_found_in_a_long_table():
    x, y, groups = grouped(60_000, size=4, spread=0.05)
    rows = sample_rows(len(y))
    assert len(rows) < len(y) and (np.diff(rows) > 0).all() and rows[-1] > 0.99 * len(y)
    assert found(*arguments(x[rows], y[rows], key=groups[rows])) == [("column", "key")]
    assert found(*arguments(x[rows], y[rows])) == [("neighbours", None)]


def clean_tables():
    rng = np.random.default_rng(0)
    x, noise, category = rng.normal(size=(400, 4)), rng.normal(size=400), rng.integers(12, size=400)
    y = x[:, 0] + 0.3 * noise
    effect = 3 * rng.normal(size=12)[category]
    by_target, by_feature, grid = np.argsort(y), np.argsort(x[:, 0]), np.round(x)
    return {
        "strong category": arguments(x, y + effect, categorical=["kind"], kind=category),
        "one-hot category": arguments(np.hstack([x, np.eye(12)[category]]), y + effect),
        "sorted by target": arguments(x[by_target], y[by_target]),
        "sorted by feature": arguments(x[by_feature], y[by_feature]),
        "smooth": arguments(x[:, :2], np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1])),
        "bent sheet": arguments(*datasets.make_swiss_roll(400, random_state=0)),
        "class clumps": arguments(*datasets.make_blobs(400, 5, centers=10, random_state=0), 10),
        "repeats": arguments(grid, grid[:, 0] * grid[:, 1] + 0.1 * noise),
        "idle dates": arguments(x, y, dates=["when"], when=np.arange(400) // 3),
        "wine": arguments(*datasets.load_wine(return_X_y=True), 3),
        "breast cancer": arguments(*datasets.load_breast_cancer(return_X_y=True), 2),
        "diabetes": arguments(*datasets.load_diabetes(return_X_y=True)),
    }


@pytest.mark.parametrize("name", CLEAN := clean_tables())
def test_a_clean_table_has_no_finding_until_one_is_planted(name):
    assert probe(*CLEAN[name]) == Probe("probed", len(CLEAN[name][0]))
    assert found(*planted(*CLEAN[name])) != []


def test_it_says_when_it_cannot_tell():
    x, y, _ = grouped()
    assert probe(*arguments(x[:20], y[:20])).status == "too few rows"
    assert probe(*arguments(x, y), groups=np.zeros(400, int)).status == "too few rows"
    for features, target in (x, np.random.default_rng(1).permutation(y)), (x, 0 * y), (0 * x, y):
        assert probe(*arguments(features, target)) == Probe("no skill", 400)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_awkward_tables_give_finite_scores_and_a_planted_leak_is_found(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([30, 40, 90]), rng.integers(1, 8)
    x = np.round(rng.standard_cauchy((n, p)) * rng.choice([0, 0.3, 3, 1e200], p))
    x[rng.random((n, p)) < rng.choice([0, 0.2, 0.95, 1], p, p=[0.5, 0.3, 0.1, 0.1])] = np.nan
    n_classes = int(rng.choice([0, 2, 25]))
    y = np.nan_to_num(x[:, 0]).argsort().argsort()
    table = arguments(x, y * n_classes // n if n_classes else y * 1e-200, n_classes, dates=["x0"])
    result = probe(*table, groups=rng.integers(2 + seed, size=n) if seed % 3 == 0 else None)
    json.dumps(asdict(result), allow_nan=False)
    assert found(*planted(*table)) != []


def test_a_probe_repeats_on_any_threads_leaves_global_streams_alone_and_can_be_stored():
    table = arguments(*grouped()[:2])
    stream = np.random.get_state()[1:3]
    with threadpool_limits(1):
        first = probe(*table)
    assert first.findings and probe(*table) == first
    np.testing.assert_equal(np.random.get_state()[1:3], stream)
    assert Probe.from_dict(json.loads(json.dumps(asdict(first)))) == first


def encoded(table, target):
    features, y = Features.of(table.drop(columns=target)), table[target]
    names = features.encoder.names
    dates = [names.index(name) for name in features.encoder.dates]
    y, n_classes = (pd.factorize(y)[0], 2) if y.nunique() == 2 else (y.to_numpy(float), 0)
    return features.values, names, features.categorical, dates, y, n_classes


@pytest.mark.parametrize("drop", [[], ["motor_UPDRS"]])
@pytest.mark.parametrize("form", ["whole", "no id", "shuffled"])
def test_the_patients_of_the_parkinsons_table_are_found(shared_data, form, drop):
    table = pd.read_csv(shared_data / "tables/parkinsons_updrs.data", sep="\t")
    table = table.sample(frac=1, random_state=0) if form == "shuffled" else table
    column = "subject#" if form == "whole" else "age"
    given = encoded(table.drop(columns=drop + ["subject#"] * (form != "whole")), "total_UPDRS")
    assert found(*given) == [("column", column)]
    assert found(*given, settled=[column]) == []
    assert found(*given, groups=table["subject#"].to_numpy()) == []


@pytest.mark.parametrize(
    ("file", "target", "drop", "date"),
    [
        ("hour.csv", "cnt", [], "dteday"),
        ("hour.csv", "cnt", ["casual", "registered", "instant"], "dteday"),
        ("SeoulBikeData.csv", "Rented Bike Count", [], "Date"),
    ],
)
def test_the_dates_of_the_bike_tables_are_found(shared_data, file, target, drop, date):
    table = pd.read_csv(shared_data / "tables" / file, encoding="cp1252").drop(columns=drop)
    table[date] = pd.to_datetime(table[date], dayfirst=date == "Date")
    assert found(*encoded(table, target)) == [("dates", date)]
    assert found(*encoded(table, target), settled=[date]) == []


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("Telco-Customer-Churn.csv", {"na_values": " "}),
        ("credit-default.csv", {"header": 1}),
        ("AmesHousing.txt", {"sep": "\t"}),
    ],
)
def test_real_tables_of_independent_rows_are_clear(shared_data, file, options):
    table = pd.read_csv(shared_data / "tables" / file, **options)
    assert probe(*encoded(table, table.columns[-1])) == Probe("probed", 2000)
