"""Print the default swap verdict for each ordered pair of four models on five shared tables."""

import sys
import tempfile
from collections import Counter
from itertools import permutations

from harness import SHARED_DATA

import fineness_lab as fl

MODELS = ["dummy", "weak", "linear", "lightgbm"]
TABLES = {
    "Telco-Customer-Churn.csv": {"target": "Churn", "drop": "customerID"},
    "bank-additional.csv": {"target": "y", "drop": "duration"},
    "credit-default.csv": {"target": "default payment next month", "drop": "ID"},
    "AmesHousing.txt": {"target": "SalePrice", "drop": ["Order", "PID"]},
    "hour.csv": {"target": "cnt", "drop": ["instant", "casual", "registered"], "time": "dteday"},
}

if __name__ == "__main__":
    out, counts = sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp(), Counter()
    for file, options in TABLES.items():
        c = fl.compare(SHARED_DATA / "tables" / file, models=MODELS, out=out, **options)
        print(f"\n{c}")
        for pair in permutations(MODELS, 2):
            swap = c.swap(*pair, measure=False, save=False)
            counts[swap.quality, swap.overall] += 1
            print(f"  {' to '.join(pair)}: {swap.overall}. {swap.sentence}", flush=True)
    print(
        *(f"{quality}, {outcome}: {n}" for (quality, outcome), n in sorted(counts.items())),
        sep="\n",
    )
