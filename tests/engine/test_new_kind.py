"""A whole new kind of experiment, which gets the rest from the engine."""

import os
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import fineness_lab as fl
from fineness_lab.engine.config import Config
from fineness_lab.engine.data import load_data
from fineness_lab.engine.execution import Resources, run_experiment
from fineness_lab.engine.experiment import Assembly, Experiment, Output, Task
from fineness_lab.engine.store import output_root
from fineness_lab.usercode import user_modules


@dataclass(frozen=True)
class BootstrapConfig(Config):
    column: str
    batches: int


def resample(values, batch):
    with open("calls.log", "a") as log:
        print(os.getpid(), file=log)
    if batch >= 4 and os.path.exists("power cut"):
        os._exit(1)
    draws = np.random.default_rng(batch).choice(values, (200, len(values)))
    return Output(arrays={"means": draws.mean(axis=1)})


class Bootstrap(Experiment):
    kind, config_type = "bootstrap", BootstrapConfig

    def tasks(self):
        return [Task(batch) for batch in range(self.config.batches)]

    def worker(self):
        return partial(resample, self.data.table[self.config.column].to_numpy())

    def assemble(self, outputs):
        if failures := [output.failure for output in outputs.values() if output.failure]:
            raise fl.LabError(failures[0])
        spread = np.concatenate([output.arrays["means"] for output in outputs.values()]).std()
        return Assembly(spread, {"spread": spread})


def bootstrap(column="alcohol"):
    """The result, the record, and the process of each task that ran."""
    Path("calls.log").write_text("")
    experiment = Bootstrap(BootstrapConfig(column, 6), load_data("wine"), fl.resolve_seeds())
    spread, record = run_experiment(experiment, output_root(), Resources(jobs=2))
    return spread, record, list(map(int, Path("calls.log").read_text().split()))


def test_it_gets_workers_resuming_a_record_and_reproduction(project, monkeypatch):
    # The cache key holds the state of every loaded user module, and other tests leave theirs.
    for name in user_modules():
        if not __name__.startswith(name):
            monkeypatch.delitem(sys.modules, name)
    Path("power cut").touch()
    with pytest.raises(fl.LabError, match="died"):
        bootstrap()
    Path("power cut").unlink()

    spread, record, processes = bootstrap()
    assert len(processes) == 2 + 1  # those that were lost, and one that vouches for the rest
    assert os.getpid() not in processes
    alcohol = fl.use_data("wine")["alcohol"]
    assert spread == pytest.approx(alcohol.sem(), rel=0.06)

    assert fl.load_record("latest") == record
    assert list(fl.runs(kind="bootstrap").value) == [spread]
    assert fl.reproduce("latest").status == "reproduced"
    assert len(Path("calls.log").read_text().split()) == 3 + 6
    assert len(bootstrap("hue")[2]) == 6
