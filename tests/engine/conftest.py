import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl
from fineness_lab.engine import recipes, store
from fineness_lab.engine.data import load_data


def measure(record, table, jobs):
    noisy = table["x"] + np.random.normal(size=len(table))
    return {"mean": fl.Estimate.from_samples(noisy), "rows": len(table), "first": table["x"][0]}


@pytest.fixture
def table():
    return pd.DataFrame({"x": [1.5, 2.5, 4.0, 8.0], "y": list("abab")})


@pytest.fixture
def save(project, table, monkeypatch):
    """Commits a small run, of a kind whose recipe draws from numpy's global generator."""
    monkeypatch.setitem(sys.modules, "mean_recipe", SimpleNamespace(rerun=measure))
    monkeypatch.setitem(recipes._RECIPES, "mean", "mean_recipe")

    def commit(data=table, out="results", run_id=None, keep_data=True):
        root, loaded, seeds = store.output_root(out), load_data(data), fl.resolve_seeds(3)
        with fl.seeded(seeds):
            metrics = measure(None, loaded.table, None)
        located = loaded.located(root, keep_data)
        with store.new_run(root, run_id) as run:
            run.put("values.txt", b"1 2 3")
            return run.commit(fl.ReproducibilityRecord.capture("mean", seeds, {}, located, metrics))

    return commit
