"""How often the best of thirty backtests without signal passes its gate.

    python tests/benchmarks/attempts_study.py [TRIALS]

Prices are fair and there is no fee, so the true profit lies on the gate's limit. Each try has its
own noise feature, its own filter of the markets and its own seed.
"""

import sys
import tempfile

import numpy as np

import fineness_lab as fl

OPTIONS = {"stride": 20, "min_edge": 0.02, "costs": {"taker_bps": 0}, "keep_data": False, "jobs": 1}


def trial(number):
    """Whether any try passes: as its card shows it at the end, when it is made, and uncorrected."""
    rng = np.random.default_rng(number)
    panel = fl.synthetic_panel(0, markets=500, dates=60, quotes=1, seed=number)
    panel = panel.drop(columns=list(panel.filter(like="feature_")))
    tries, when_made = [], []
    with tempfile.TemporaryDirectory() as out:
        for seed in range(30):
            rows = panel[rng.random(len(panel)) < rng.uniform(0.5, 0.9)]
            rows = rows.assign(**{f"feature_{seed}": rng.random(len(rows))})
            params = {"n_estimators": 10}
            tries.append(fl.backtest(rows, model_params=params, seed=seed, out=out, **OPTIONS))
            when_made.append(bool(tries[-1].gate()))
        return any(b.gate() for b in tries), any(when_made), any(b.book.gate() for b in tries)


if __name__ == "__main__":
    passed = np.array([trial(n) for n in range(int(sys.argv[1]) if sys.argv[1:] else 200)])
    for name, count in zip(
        ("the best of 30", "any, when it was made", "uncorrected"), passed.sum(axis=0), strict=True
    ):
        print(f"{name}: {count} of {len(passed)} trials")
