import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import fineness_lab as fl


def predictions(c):
    return {cell_id: cell.predicted.tobytes() for cell_id, cell in c.results.fits.items()}


def reused(table, model, **options):
    return fl.compare(table, "y", {"m": model}, **{"cv": "2x1"} | options).record.details[
        "fits_reused"
    ]


def test_fits_that_raise_refuse_crash_or_hang_become_records(table):
    class Faulty(LogisticRegression):
        def fit(self, x, y):
            if self.C == 2:
                os._exit(9)
            time.sleep(100 if self.C == 3 else 0)
            raise RuntimeError(f"no {os.path.expanduser('~/luck')}")

    models = {"ok": "linear", "raises": Faulty(), "dies": Faulty(C=2), "hangs": Faulty(C=3)}
    c = fl.compare(table, "y", models | {"refuses": LinearRegression()}, cv="holdout", timeout=4)
    records = {
        m: json.loads((c.folder / f"{m}_ss0_ms0.json").read_text()) for m in [*models, "refuses"]
    }
    assert c.models == ["ok"]
    assert records["raises"]["error"] == "RuntimeError: no ~/luck"
    assert (records["dies"]["error_kind"], records["dies"]["worker_exit_code"]) == ("crash", 9)
    assert records["hangs"]["error"] == "timeout after 4s"
    assert "is a regressor" in records["refuses"]["refused"]
    assert c.swap("ok", "hangs").overall == "FAIL"
    assert "1 of 1 fits of dies failed" in repr(fl.load_comparison(c.folder))


def test_a_fit_is_reused_only_if_nothing_changed(table, monkeypatch):
    assert [reused(table, "weak") for _ in range(2)] == [0, 2]
    assert reused(table, "weak", force=True) == 0
    assert reused(table, fl.Model("weak", {"max_depth": 2})) == 0
    assert [reused(table, "weak"), reused(table, "weak", cv_seed=1), reused(table, "weak")] == [
        0
    ] * 3
    assert [reused(table, "weak", drop="a"), reused(table, "weak")] == [0, 0]
    monkeypatch.setattr("fineness_lab.engine.environment.package_version", lambda name: "99")
    assert reused(table, "weak") == 0
    table.loc[0, "c"] += 1
    assert reused(table, "weak") == 0


def test_a_fit_is_not_reused_once_the_users_code_changed(table, project, monkeypatch):
    monkeypatch.syspath_prepend(project)
    source = (
        "from sklearn.linear_model import LogisticRegression\n"
        "class Mine(LogisticRegression):\n"
        "    def predict_proba(self, x):\n"
        "        return super().predict_proba(x)[:, ::{}]\n"
    )
    auc = []
    for step in (1, -1):
        (project / "my_model.py").write_text(source.format(step))
        auc.append(fl.compare(table, "y", "my_model.Mine", cv="2x1").metric("Mine", "auc").value)
    del sys.modules["my_model"]
    assert auc[1] == pytest.approx(1 - auc[0])


def test_a_folder_gathers_other_models_but_never_two_settings_of_one(table):
    fl.compare(table, "y", {"m": "weak", "other": "dummy"}, cv="2x1", seeds=[0, 1])
    c = fl.compare(table, "y", {"m": "linear"}, cv="2x1", seeds=[1])
    opened = fl.load_comparison(c.folder)
    assert {(cell.model, cell.seed) for cell in opened.results.fits} == {
        ("m", 1),
        ("other", 0),
        ("other", 1),
    }


def test_a_damaged_fit_is_made_again(table):
    c = fl.compare(table, "y", "weak", cv="2x1")
    np.save(c.folder / "weak_ss0_ms0.pred.npy", np.full((200, 2), 0.5))
    with pytest.raises(fl.InputError, match=r"weak_ss0_ms0\.pred\.npy was changed"):
        fl.load_comparison(c.folder)
    assert predictions(fl.compare(table, "y", "weak", cv="2x1")) == predictions(c)


def test_a_killed_sweep_resumes_to_the_same_predictions(project):
    call = {"data": "wine", "models": ["random_forest"], "cv": "5x3"}
    script = f"import fineness_lab as fl; fl.compare(**{call!r})"
    with subprocess.Popen([sys.executable, "-c", script]) as sweep:
        while len(list(project.glob("results/.cache/[!.]*"))) < 3 and sweep.poll() is None:
            time.sleep(0.005)
        sweep.kill()
    resumed = fl.compare(**call)
    assert 3 <= resumed.record.details["fits_reused"] < 15
    assert predictions(resumed) == predictions(fl.compare(**call, jobs=1, out="other"))


def test_a_dask_cluster_gives_the_same_predictions(table):
    distributed = pytest.importorskip("distributed")
    call = {"target": "y", "models": ["lightgbm", "histgb"], "cv": "2x1"}
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        by_address = fl.compare(table, **call, cluster=cluster.scheduler_address, out="address")
        with distributed.Client(cluster) as client:
            by_client = fl.compare(table, **call, cluster=client, out="client")
    assert (
        predictions(by_address) == predictions(by_client) == predictions(fl.compare(table, **call))
    )
