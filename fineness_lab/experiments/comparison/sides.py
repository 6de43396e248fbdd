"""Whether splits keep apart what must be apart. That is read from the table, not the splitter."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from fineness_lab.engine.data import RunData
from fineness_lab.experiments.comparison.config import OWN_SPLITS
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.problem import Problem, group_codes
from fineness_lab.experiments.comparison.splits import Split
from fineness_lab.tables import as_dates

# The share of test rows that the user's own splits may part from their copies.
_FEW_COPIES = 0.02


class Sides:
    def __init__(self, data: RunData, plan: Plan) -> None:
        config, table, problem = plan.config, data.table, plan.problem
        if config.copies == "ignore":
            problem = Problem.of(data, replace(config, copies="auto"))
        self.kinds = {"row": np.arange(len(table))}
        own = config.cv == OWN_SPLITS
        if (copies := problem.copies) is not None:
            # Equal features with another target leak nothing, so the user's splits may part them.
            pairs = np.column_stack([copies, np.nan_to_num(problem.target.y) * own])
            self.kinds["copied row"] = np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
        if config.group:
            self.kinds["group"] = group_codes(table[config.group], problem.target.known)
        self.dates = as_dates(table[config.time], config.time) if config.time else None
        self.allowed = {"copied row": _FEW_COPIES} if own else {}
        self.remedy = "Let the lab split, with group= or time=." if own else 'Use copies="auto".'

    def fault(self, splits: Iterable[Split]) -> str | None:
        for split in splits:
            for kind, codes in self.kinds.items():
                shared = np.isin(codes[split.test], codes[split.train]).sum()
                if shared > self.allowed.get(kind, 0) * len(split.test):
                    return f"{shared:,} test rows of split {split.id} share a {kind} with training"
            dates = self.dates
            if dates is not None and dates.iloc[split.train].max() >= dates.iloc[split.test].min():
                return f"split {split.id} trains on dates that it is tested on"
        return None

    def planted(self, first: Split) -> dict[str, Callable[[], list[Split]]]:
        """Splits with each fault that this table allows."""
        faults = {
            "train on a test row": replace(first, train=np.append(first.train, first.test[0]))
        }
        if self.dates is not None:
            faults["train on the later dates"] = Split(first.id, first.test, first.train)
        for kind, codes in self.kinds.items():
            if (twins := np.flatnonzero(np.bincount(codes)[codes] > 1)).size:
                pair = np.flatnonzero(codes == codes[twins[0]])
                faults[f"split a {kind}"] = Split(first.id, pair[:1], pair[1:])
        return {name: [split].copy for name, split in faults.items()}
