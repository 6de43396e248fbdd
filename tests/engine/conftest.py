from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl
from fineness_lab.engine import store
from fineness_lab.engine.config import Config
from fineness_lab.engine.data import load_data
from fineness_lab.engine.execution import record_of
from fineness_lab.engine.experiment import Assembly, Experiment


class Mean(Experiment):
    """It has no tasks, and draws from numpy's global generator."""

    kind, config_type = "mean", Config

    @classmethod
    def restore(cls, record, data):
        return cls(Config(), data, record.seeds)

    def tasks(self):
        return []

    def worker(self):
        raise NotImplementedError

    def assemble(self, outputs):
        x = self.data.table["x"]
        mean = fl.Estimate.from_samples(x + np.random.normal(size=len(x)))
        return Assembly(None, {"mean": mean, "rows": len(x), "first": x[0]})


@pytest.fixture
def table():
    return pd.DataFrame({"x": [1.5, 2.5, 4.0, 8.0], "y": list("abab")})


@pytest.fixture
def save(project, table):
    """Commits a small run."""

    def commit(data=table, out="results", run_id="", keep_data=True):
        root, experiment = (
            store.output_root(out),
            Mean(Config(), load_data(data), fl.resolve_seeds(3)),
        )
        with fl.seeded(experiment.seeds):
            assembly = experiment.assemble({})
        record = record_of(experiment, assembly, experiment.data.located(root, keep_data))
        return store.commit(root, replace(record, run_id=run_id, name=""), {"values.txt": b"1 2 3"})

    return commit
