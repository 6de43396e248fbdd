"""A leaderboard of 84 language models, and races of twenty models against skore."""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from harness import SHARED_DATA, Row, peer_seconds, timed
from twenty_models import numeric_table, twenty_models

import fineness_lab as fl

SKORE = """
import sys, time, warnings, pandas as pd, skore
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold
sys.path.insert(0, sys.argv[1])
from twenty_models import twenty_models
warnings.simplefilter("ignore")
table = pd.read_parquet("table.parquet")
classify = table.y.nunique() == 2
splitter = RepeatedStratifiedKFold if classify else RepeatedKFold
# The first pass, on few rows, starts its workers.
for rows, repeats, count in ((table[:300], 1, 2), (table, 2, 20)):
    start = time.perf_counter()
    folds = splitter(n_splits=5, n_repeats=repeats, random_state=0)
    x, y = rows.drop(columns="y"), rows.y
    reports = {
        name: skore.CrossValidationReport(model, x, y, splitter=folds, n_jobs=2)
        for name, model in list(twenty_models(classify).items())[-count:]
    }
    skore.ComparisonReport(reports).metrics.summarize().frame()
print(time.perf_counter() - start)
"""


def complete_block():
    long = pd.read_parquet(SHARED_DATA / "scores" / "livebench.parquet")
    wide = long.pivot_table("score", "question_id", "model")
    return wide.loc[:, wide.count() >= 1000].dropna()


def compared(table, race):
    """A new output folder each time, so that no fit is reused. The result is shown too."""
    models = twenty_models(classify=table.y.nunique() == 2)
    repr(fl.compare(table, "y", models, race=race, out=tempfile.mkdtemp(dir=".")))


def rows():
    block = complete_block()
    assert block.shape == (864, 84)
    separated = fl.rank(block).separated
    assert separated >= 2700
    job = f"Rank and record 84 models on 864 items: {separated:,} pairs apart"
    yield Row(job, timed(lambda: fl.rank(block).frame()), goal=("extra", 1))
    path = SHARED_DATA / "scores" / "livebench.parquet"
    yield Row("All of LiveBench, from its file", timed(lambda: fl.rank(path).frame()))
    compared(numeric_table(SHARED_DATA, "Bank")[:300], True)
    for name in ("Telco", "Credit", "Seoul"):
        (table := numeric_table(SHARED_DATA, name)).to_parquet("table.parquet")
        job, race = f"Race twenty models, {name}", timed(partial(compared, table, True), 1)
        full = timed(partial(compared, table, False), 1)
        yield Row(job, race, "the full comparison", full, ("faster", 3))
        yield Row(job, race, "skore", peer_seconds(SKORE, Path(__file__).parent), ("faster", 4))
