import numpy as np
import pytest
from sklearn.tree import ExtraTreeClassifier

import fineness_lab as fl


def test_all_seeds_count_in_any_order(project):
    models = {"tree": ExtraTreeClassifier(max_depth=2), "dummy": "dummy"}
    a, b = (
        fl.compare("wine", models=models, cv="holdout", seeds=seeds, jobs=1)
        for seeds in ([2, 0, 1], [0, 2, 1])
    )
    each = [a.metric("tree", "accuracy", seed=seed) for seed in range(3)]
    values, mean = [e.value for e in each], a.metric("tree", "accuracy")
    assert np.ptp(values) > 0.05
    assert mean.value == pytest.approx(np.mean(values))
    assert mean.se**2 == pytest.approx((sum(each) / 3).se ** 2 + np.var(values, ddof=1) / 3)
    assert b.metric("tree", "accuracy").ci() == mean.ci()
    assert a.record.metrics["tree.accuracy"] == pytest.approx(mean.value)
    assert fl.reproduce(a.record).status == "reproduced"
