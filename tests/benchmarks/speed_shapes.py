"""Comparisons on shapes that nothing was tuned on, beside the bare fits."""

from functools import partial

from harness import Row, Timing, timed
from speed_comparison import bare, fresh, synthetic

import fineness_lab as fl


def rows():
    shapes = {
        "500 columns": synthetic(3_000, 500),
        "50 classes": synthetic(3_000, classes=50).groupby("y").filter(lambda g: len(g) > 5),
        "text columns of 10,000 values": synthetic(30_000, 10, words=10_000),
        "300,000 rows": synthetic(300_000),
    }
    for shape, table in shapes.items():
        kept = []
        ours = timed(lambda t=table, k=kept: k.append(fresh(t, cv="3x1")), 1)
        yield Row(
            f"Six fits, {shape}", ours, "bare cross_validate", timed(partial(bare, table, 3, 1), 1)
        )
        c = kept[0]
        analysis = timed(lambda c=c: (c.swap(measure=False), c.certify(), c.report()), 1)
        yield Row(f"Swap, certify and report, {shape}", analysis, "the run", ours)
    models = {
        f"m{leaves}": fl.Model("lightgbm", {"num_leaves": leaves}) for leaves in range(4, 36, 4)
    }
    table, kept = synthetic(10_000), []
    ours = timed(lambda: kept.append(fresh(table, models=models)), 1)
    fitting = Timing(sum(cell.record["fit_s"] for cell in kept[0].results.fits.values()) / 2)
    yield Row("Eighty fits of eight models", ours, "its fits alone", fitting)
    yield Row("Report on eight models", timed(kept[0].report, 1), "the run", ours)
