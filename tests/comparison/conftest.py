import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_folder(project):
    pass


@pytest.fixture
def table():
    """Synthetic: `y` depends on `a`, and less on `b`."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    frame["kind"] = rng.choice(["x", "y", "z"], 400, p=[0.6, 0.37, 0.03])
    return frame.assign(y=np.where(frame.a + frame.b / 2 + rng.normal(size=400) > 0, "yes", "no"))


@pytest.fixture
def forecasts():
    """Synthetic outcomes and the probabilities that they were drawn from."""

    def make(n, seed=0):
        rng = np.random.default_rng(seed)
        p = rng.beta(0.5, 0.5, n)
        return (rng.random(n) < p).astype(int), p

    return make
