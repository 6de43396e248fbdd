"""A metric with its interval, against 1,000 resamples with `scipy.stats.bootstrap`."""

from dataclasses import replace
from functools import partial

import numpy as np
from coverage_metrics import amounts, error_q95, f2, two_classes
from harness import Row, timed
from scipy.stats import bootstrap
from sklearn import metrics as sk

from fineness_lab.estimates import Units
from fineness_lab.metrics.builtin import score

ROWS = 100_000


def rows():
    rng = np.random.default_rng(0)
    classes, values = two_classes(rng, ROWS)[0], amounts(rng, ROWS)[0]
    decided, ranked = ((classes, x[0]) for x in (classes.answer, classes.score))
    fitted = values, values.predicted[0]
    # The bootstrap gets scikit-learn's function or, where one is short, a faster line of numpy.
    jobs = [
        ("accuracy", lambda y, p: np.mean(y == p), *decided),
        ("f1", sk.f1_score, *decided),
        ("matthews_corrcoef", sk.matthews_corrcoef, *decided),
        (
            "cost(false_negative=5, false_positive=1)",
            lambda y, p: np.mean((y != p) * (1 + 4 * y)),
            *decided,
        ),
        ("auc", sk.roc_auc_score, *ranked),
        ("average_precision", sk.average_precision_score, *ranked),
        ("mape", sk.mean_absolute_percentage_error, *fitted),
        ("rmsle", sk.root_mean_squared_log_error, *fitted),
        ("median_ae", sk.median_absolute_error, *fitted),
        (f2, f2, *decided),
        (sk.cohen_kappa_score, sk.cohen_kappa_score, *decided),
        (error_q95, error_q95, *fitted),
    ]
    for metric, function, scored, predicted in jobs:

        def ours(metric=metric, scored=scored):
            # A fresh copy, so that nothing is kept from the call before.
            return score(replace(scored, units=Units(ROWS)), metric).ci()

        options = {"paired": True, "vectorized": False, "method": "percentile", "batch": 20}
        theirs = partial(bootstrap, (scored.y, predicted), function, n_resamples=1000, **options)
        built_in = isinstance(metric, str)
        job = f"{metric if built_in else f'The function {metric.__name__}'}, {ROWS:,} rows"
        goal = ("faster", 100 if built_in else 20)
        yield Row(job, timed(ours, 7), "scipy's bootstrap", timed(theirs, 1), goal)
