"""How often do all the intervals of ranks hold? `python tests/benchmarks/coverage_ranks.py`

Equal models share a range of true ranks, and a model's interval must hold the whole range.
"""

import sys

import numpy as np
import pandas as pd

from fineness_lab.metrics.items import ItemScores
from fineness_lab.metrics.ranking import Ranking

# Twelve groups, of which one holds 46% of the items.
UNEVEN = np.repeat(np.arange(12), [276, *[30] * 9, 27, 27])
SCORES = {
    "right or wrong": lambda skill, rng: (skill + rng.logistic(size=skill.shape) > 0) * 1.0,
    "nearly always right": lambda skill, rng: (skill + rng.logistic(size=skill.shape) > -3) * 1.0,
    "1 to 5": lambda skill, rng: np.clip(np.rint(3 + skill + rng.normal(size=skill.shape)), 1, 5),
    "normal": lambda skill, rng: skill + rng.normal(size=skill.shape),
    "lognormal": lambda skill, rng: np.exp(skill + rng.normal(size=skill.shape)),
}
DESIGNS = {
    "20 items": {"items": 20},
    "5 items": {"items": 5},
    "20 items, by wins": {"items": 20, "signs": True},
    "40 items, a third missing": {"items": 40, "missing": 1 / 3},
    "12 uneven groups": {"items": len(UNEVEN), "groups": UNEVEN},
}


def holds(rng, skills, kind, items, groups=None, signs=False, missing=0.0):
    """Items differ in difficulty, and each model has its own luck with each group."""
    skill = skills + rng.normal(size=(items, 1))
    if groups is not None:
        skill = skill + rng.normal(0, 0.5, (groups.max() + 1, len(skills)))[groups]
    table = pd.DataFrame(SCORES[kind](skill, rng)).mask(rng.random(skill.shape) < missing)
    scores = ItemScores(table, "study", groups, signs)
    frame = Ranking(scores.scores(), between=scores.difference).frame().sort_index()
    best, worst = 1 + (skills > skills[:, None]).sum(1), (skills >= skills[:, None]).sum(1)
    return bool((frame.rank_low <= best).all() and (worst <= frame.rank_high).all())


def coverage(trials, skills, kind, design):
    rng = np.random.default_rng([len(skills), list(SCORES).index(kind)])
    return np.mean([holds(rng, skills, kind, **DESIGNS[design]) for _ in range(trials)])


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 400
    fields = {
        "2 equal": np.zeros(2),
        "8 equal": np.zeros(8),
        "8 nearly equal": np.arange(8) * 0.02,
        "Two tiers of 4": np.repeat([0, 3.0], 4),
    }
    print(f"| Design | Scores | {' | '.join(fields)} |\n{'|---' * (2 + len(fields))}|")
    for design in DESIGNS:
        for kind in SCORES:
            cells = (f"{coverage(trials, x, kind, design):.1%}" for x in fields.values())
            print(f"| {design} | {kind} | {' | '.join(cells)} |", flush=True)
