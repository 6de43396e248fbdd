"""What can still cross a split that goes forward in time: copies, and a target that looks ahead."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fineness_lab.experiments.comparison.copies import copy_groups
from fineness_lab.experiments.comparison.plan import Plan


def forward_questions(plan: Plan) -> Iterator[str]:
    if plan.config.time and (share := _share_copied(plan)) > 0.05:
        yield (
            f"{share:.0%} of the rows repeat the features and the target of a row with another "
            "time. Were they oversampled, or exported twice? If so, remove the copies, and if not, "
            'say vouch="rows".'
        )
    if _may_overlap(plan):
        yield (
            "Each test set starts right after the training rows, and is over before the target has "
            "moved on. Does the target look several rows ahead? If so, leave that gap, as with "
            'TimeSeriesSplit(gap=), and if not, say vouch="rows".'
        )


def _share_copied(plan: Plan) -> float:
    problem = plan.problem
    if (copies := copy_groups(problem.features, None, "auto")) is None:
        return 0.0
    rows = pd.DataFrame({"set": copies, "time": problem.times, "y": problem.target.y})
    rows = rows.iloc[problem.target.known].drop_duplicates(["set", "time"])
    repeats, alike = (rows.duplicated(names).sum() for names in (["set"], ["set", "y"]))
    # Fixed traits of a shop also repeat, but its sales do not.
    return alike / len(rows) if alike >= 0.99 * repeats else 0.0


def _may_overlap(plan: Plan) -> bool:
    """A mean over the next h rows has a correlation of 1 - 1/h with its neighbour."""
    splits, problem = list(plan.splits.values()), plan.problem
    if len(splits) < 10 or any(s.test.min() != s.train.max() + 1 for s in splits):
        return False
    y = pd.Series(problem.target.y, dtype=float)
    if not y.autocorr() > max(0.7, 1 - 1 / np.median([len(s.test) for s in splits])):
        return False
    # With the last target as a feature, the user has said that it is known in time.
    return not (pd.DataFrame(problem.features.values).corrwith(y.shift()) > 0.9999).any()
