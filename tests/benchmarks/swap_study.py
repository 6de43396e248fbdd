"""How often is a swap's verdict wrong? `python tests/benchmarks/swap_study.py [TRIALS [FIRST]]`.

Each trial draws a task, a metric, a size, slices, weights or dependence, and a candidate. All rows
are synthetic. The truth comes from 100,000 more rows of the same world.
"""

import sys
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from coverage_metrics import error_q95, shared, top_tenth, wape
from scipy.special import expit, softmax

import fineness_lab as fl
from fineness_lab.estimates import Units
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import as_metric
from fineness_lab.metrics.scored import Scored

POPULATION, PLAIN = 100_000, 6


def recall(truth, said, sample_weight=1.0):
    return (truth * said * sample_weight).sum() / (truth * sample_weight).sum()


def profit(truth, said, sample_weight=None):
    return np.average(said * np.where(truth, 4, -1), weights=sample_weight)


def median(truth, said, sample_weight=None):
    return np.quantile(np.abs(truth - said), 0.5, weights=sample_weight, method="inverted_cdf")


def squared(truth, said, sample_weight=None):
    return np.average((truth - said) ** 2, weights=sample_weight)


CLASSES = ["accuracy", "balanced_accuracy", "matthews_corrcoef", "f1_macro", "precision_weighted"]
CLASSES += ["auc", "log_loss", "brier", "average_precision"]
BINARY = [*CLASSES, "f1", "precision", "recall@0.2", "net_benefit@0.2", "f1@best"]
BINARY += [fl.cost(false_negative=5, false_positive=1), fl.Metric(top_tenth, True)]
BINARY += [fl.Metric(recall, True), fl.Metric(profit, True, threshold=0.2)]
VALUES = ["rmse", "mae", "r2", "mse", "median_ae", "max_error"]
VALUES += [fl.Metric(f, False) for f in (error_q95, wape, median, squared)]
TASKS = {"balanced": BINARY, "rare": BINARY, "easy": BINARY, "four classes": CLASSES}
TASKS |= dict.fromkeys(("normal", "heavy", "counts", "exact in a slice"), VALUES)
# The size of the candidate's errors, as a multiple of the incumbent's: elsewhere, and in slice 0.
CANDIDATES = {
    "equal": lambda rng: (1, 1),
    "worse": lambda rng: (rng.uniform(1.03, 1.5),) * 2,
    "better": lambda rng: (rng.uniform(0.3, 0.8),) * 2,
    "equal but in a slice": lambda rng: (1, rng.uniform(1.2, 6)),
    "better but in a slice": lambda rng: (0.3, rng.uniform(1.2, 6)),
}


@dataclass(frozen=True)
class World:
    task: str
    metric: fl.Metric
    how: str
    candidate: str
    n: int
    shares: np.ndarray
    sizes: tuple[float, float]
    alike: float

    @classmethod
    def drawn(cls, rng):
        task, candidate = (rng.choice(list(x)) for x in (TASKS, CANDIDATES))
        metric = as_metric(TASKS[task][rng.integers(len(TASKS[task]))])
        how, n = rng.choice(["", "", "weights", "groups", "dates"]), rng.choice([600, 2000, 6000])
        first, others = rng.choice([0.02, 0.06, 0.2]), rng.dirichlet([2] * rng.integers(2, 10))
        shares = np.r_[first, (1 - first) * others]
        sizes, alike = CANDIDATES[candidate](rng), rng.choice([0, 0.9, 0.995])
        return cls(task, metric, how, candidate, n, shares, sizes, alike)

    def rows(self, rng, n):
        """Each row's slice, and the two models' predictions."""
        units, weights, noise = shared(rng, n, self.how)
        site = rng.choice(len(self.shares), n, p=self.shares)
        if self.how == "groups" and self.alike:  # Here a group lies in one slice.
            site = site[units.groups]
        width = 4 if self.task == "four classes" else 1
        x, luck, common, *own = (np.stack([noise() for _ in range(width)], 1) for _ in range(5))
        errors = [self.alike * common + (1 - self.alike**2) ** 0.5 * e for e in own]
        scales = [1.0, np.where(site == 0, *self.sizes[::-1])[:, None]]
        if self.task == "heavy":
            errors = [np.sinh(0.9 * e) for e in errors]
        if self.task == "exact in a slice":
            harmed = self.sizes[1] > 1
            scales = [(site > 0)[:, None], scales[1] * ((site > 0) | harmed)[:, None]]
        errors = [e * scale for e, scale in zip(errors, scales, strict=True)]
        if TASKS[self.task] is VALUES:
            y = 10 * np.exp(0.5 * x[:, 0])
            given = [y + 2.2 * e[:, 0] for e in errors]
            y, *given = np.round([y, *given], 0 if self.task == "counts" else 12)
        elif width > 1:
            logits = 2 * x + [1, 0, 0, -2]
            y, given = (logits + luck).argmax(1), [softmax(logits + e, 1) for e in errors]
        else:
            logit = {"balanced": 2 * x, "rare": 2 * x - 5, "easy": 30 * x}[self.task]
            y = (1.7 * luck < logit)[:, 0].astype(int)
            given = [expit((logit + 1.5 * e) * [-1, 1]) for e in errors]
        return site, [Scored(y, p[None], units, weights=weights) for p in given]

    def drops(self, rng, n):
        """What is lost on all the rows, and in each slice."""
        site, both = self.rows(rng, n)
        decided = [scoring.decided(self.metric, replace(s, units=Units(n))) for s in both]
        parts = [np.arange(n), *(np.flatnonzero(site == k) for k in range(len(self.shares)))]
        parts = parts if n == POPULATION else parts[:2]
        old, new = np.array([[_value(m, s, rows) for rows in parts] for m, s in decided])
        lost = self.metric.sign * (old - new)
        base = np.abs(np.where(old, old, new)) if self.metric.relative else 1
        return np.where(lost == 0, 0, lost / base), lost


def _value(metric, scored, rows):
    try:
        return scoring.value(metric, scored.take(rows)) if len(rows) else np.nan
    except fl.InputError:
        return np.nan


def trial(seed):
    rng = np.random.default_rng(seed)
    world = World.drawn(rng)
    site, (old, new) = world.rows(rng, world.n)
    c = fl.compare_predictions(
        old.y,
        {"old": old.predicted[0], "new": new.predicted[0]},
        pd.DataFrame({"site": site}),
        old.units.groups,
        times=old.units.times,
        weight=old.weights,
        task="classification" if old.is_classification else "regression",
        classes=range(old.predicted.shape[-1]) if old.is_classification else None,
        out=None,
    )
    # Limits on other things than quality are off, so that they hide no wrong verdict.
    off = dict.fromkeys(("max_disagreement", "max_confident_disagreement", "max_ece_increase"))
    options = {"metric": world.metric, "by": "site", "save": False, **off}
    swap, strict = (c.swap("old", "new", **options, **o) for o in ({}, {"max_slice_drop": 0.05}))
    truth = np.zeros(2) if world.candidate == "equal" else world.drops(rng, POPULATION)[0]
    entry = next((e for e in swap.slices.entries if e.name == "site = 0"), None)
    low, high = entry.estimate.ci() if entry and entry.rows >= 30 else (np.nan, np.nan)
    # Harm is plain if it lies so many true standard errors past the limit, in 30 rows or more.
    harm = 0.0
    if truth[1] > 0.05 and not np.isnan(low):
        again = [world.drops(rng, world.n)[1][1] for _ in range(15)]
        harm = np.mean(again) * (1 - 0.05 / truth[1]) / np.std(again, ddof=1)
    facts = {key: str(getattr(world, key)) for key in ("task", "metric", "how", "candidate", "n")}
    return facts | {
        "seed": seed,
        "drop": truth[0],
        "slice": truth[1],
        "harm": harm,
        "low": low,
        "high": high,
        "quality": swap.quality,
        "verdict": swap.overall,
        "strict": strict.overall,
    }


def faults(t):
    """For each way of being wrong: the trials in which it could happen, and those where it did."""
    passed, failed, equal = t.verdict == "PASS", t.verdict == "FAIL", t.candidate == "equal"
    # A maximum has no true value, only a true direction.
    has_truth, harmed = t.metric != "max_error", t.candidate.str.endswith("slice")
    measured = has_truth & np.isfinite(t.high - t.low) & t.slice.notna()
    return {
        "An equal candidate fails": (equal, failed),
        "An equal one is called better or worse": (equal, t.quality != "undecided"),
        "A better one fails": ((t.candidate == "better") & (t["drop"] < 0), failed),
        "One that is past the quality limit passes": (has_truth & (t["drop"] > 0.01), passed),
        "One that is past a given slice limit passes": (
            harmed & (t.slice > 0.05) & t.low.notna(),
            t.strict == "PASS",
        ),
        "One that plainly harms a slice passes": (harmed & (t.harm > PLAIN), passed),
        "One that plainly harms a slice does not fail": (harmed & (t.harm > PLAIN), ~failed),
        "A slice's interval lies above the truth": (measured, t.low > t.slice + 1e-9),
        "A slice's interval lies below the truth": (measured, t.high < t.slice - 1e-9),
    }


def study(trials, first=0):
    with warnings.catch_warnings(action="ignore"):
        return pd.DataFrame(map(trial, range(first, first + trials)))


if __name__ == "__main__":
    table = study(*map(int, sys.argv[1:] or [2000]))
    for name, (could, did) in faults(table).items():
        wrong = table[could & did]
        print(f"| {name} | {len(wrong)} of {could.sum():,} | {len(wrong) / could.sum():.1%} |")
        print("   ", dict(wrong.metric.value_counts().head(4).astype(str)), file=sys.stderr)
