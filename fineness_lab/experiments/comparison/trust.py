"""The evidence on which a comparison earns its level."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fineness_lab.engine.files import read_json
from fineness_lab.engine.record import metric_values
from fineness_lab.errors import InputError, LabError
from fineness_lab.experiments.comparison import layout, ranking
from fineness_lab.experiments.comparison.cell import CellId, Plan
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.controls import Controls
from fineness_lab.experiments.comparison.copies import copy_groups
from fineness_lab.experiments.comparison.loading import load_comparison, restored_models
from fineness_lab.experiments.comparison.problem import group_codes
from fineness_lab.experiments.comparison.recount import Fold, recount
from fineness_lab.experiments.comparison.splits import Split
from fineness_lab.experiments.comparison.suspects import suspects_in, suspects_of
from fineness_lab.models import Features
from fineness_lab.models.spec import code_of
from fineness_lab.tables import as_dates
from fineness_lab.trust.checks import RunChecks, RunLedger, require
from fineness_lab.trust.giveaways import GIVES_AWAY, Suspect


def certify(c: Comparison) -> RunLedger:
    record = c.record
    if record and "models" in record.config and set(c.models) - set(record.config["models"]):
        # A folder gathers the fits of several runs, and a level belongs to one.
        c = load_comparison(record)
    checks, code = RunChecks(record), []
    checks.add_stored_data(lambda: c.source.table)
    _add_giveaways(checks, c)
    checks.add_stored_files(lambda: _current_copies(c))
    plan = None
    with suppress(LabError):
        plan = c.source.plan
    if plan is None or record is None:
        reason = (
            "The lab did not see the models trained, so it cannot tell that these rows were new."
        )
        checks.cap_at_l1("splits", reason, "Fit the models with fl.compare.")
    else:
        if set(record.config["models"]) - set(plan.models):
            plan = replace(plan, models=restored_models(record))
        _add_splits(checks, c, plan)
        controls = Controls(c, plan)
        checks.add_controls(controls.chance, controls.planted, "shuffled labels")
        code = code_of(plan.models.values())
    recorded = record.metrics if record else metric_values(c.recorded_metrics())
    checks.add_recomputation(recorded, lambda corrupt: _recounted(c, corrupt))
    data = f"data {record.data.content_sha256[:12]}" if record else "these rows"
    return checks.verify(f"{data}; {ranking.design(c)}", code)


def _add_giveaways(checks: RunChecks, c: Comparison) -> None:
    def examine(suspects: list[Suspect]) -> None:
        for suspect in suspects:
            cleared = suspect.score < GIVES_AWAY or suspect.vouched(c.config.get("vouch", ()))
            require(cleared, str(suspect))

    def copied() -> list[Suspect]:
        return suspects_in(Features.signal(c.testbed.target.y), c.testbed)

    checks.add(
        "data",
        "no feature gives the target away",
        examine,
        lambda: suspects_of(c),
        {"copy the target into a feature": copied},
        "Drop what gives it away with drop=, or vouch= for it if it really is known in time.",
    )


def _add_splits(checks: RunChecks, c: Comparison, plan: Plan) -> None:
    """Who belongs together is read again from the table, not taken from the splitter."""
    problem, config, table = plan.problem, c.config, c.source.table
    rule = "together" if config["copies"] == "together" else "auto"
    kinds = {"row": np.arange(len(table))}
    if (copies := copy_groups(problem.features, problem.times, rule)) is not None:
        kinds["copied row"] = copies
    if config["group"]:
        kinds["group"] = group_codes(table[config["group"]], problem.target.known)
    dates = as_dates(table[config["time"]], config["time"]) if config["time"] else None

    def examine(splits: list[Split]) -> None:
        for split in splits:
            for kind, codes in kinds.items():
                shared = np.isin(codes[split.test], codes[split.train]).sum()
                require(
                    not shared,
                    f"{shared:,} test rows of split {split.id} share a {kind} with training",
                )
            if dates is not None:
                in_order = dates.iloc[split.train].max() < dates.iloc[split.test].min()
                require(in_order, f"split {split.id} trains on dates that it is tested on")
            require(np.array_equal(split.test, c.testbed.tests[split.id]), "other rows were scored")

    first = next(iter(plan.splits.values()))
    faults: dict[str, Callable[[], Any]] = {
        "train on a test row": lambda: [replace(first, train=np.append(first.train, first.test[0]))]
    }
    if dates is not None:
        faults["train on the later dates"] = lambda: [Split(first.id, first.test, first.train)]
    for kind, codes in kinds.items():
        if (twins := np.flatnonzero(np.bincount(codes)[codes] > 1)).size:
            pair = np.flatnonzero(codes == codes[twins[0]])
            faults[f"split a {kind}"] = [Split(first.id, pair[:1], pair[1:])].copy
    name, remedy = "nothing is on both sides of a split", 'Run again with copies="auto".'
    checks.add("splits", name, examine, lambda: list(plan.splits.values()), faults, remedy)


def _current_copies(c: Comparison) -> dict[Path, str]:
    """The prediction files in the current folder that still claim to be this run's."""
    found = {}
    for cell_id, cell in c.cells.items() if c.folder and c.record else ():
        assert c.folder and c.record
        path = c.folder / f"{layout.cell_stem(cell_id)}.pred.npy"
        expected = c.record.files.get(f"{c.folder.name}/{path.name}")
        with suppress(InputError):
            stored = read_json(path.with_suffix("").with_suffix(".json"))
            if expected and not cell.failure and stored.get("pred_sha256") == expected:
                found[path] = expected
    return found


def _recounted(c: Comparison, corrupt: bool) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for model in c.models[: 1 if corrupt else None]:
        splits, seed = c.completed(model), c.seeds(model)[0]
        folds: list[Fold] = []
        for split in splits:
            predicted = np.array(c.cells[CellId(model, split, seed)].predicted, float)
            y = c.testbed.target.y[c.testbed.tests[split]]
            if corrupt and not folds and c.classes:
                predicted[0] = np.arange(len(c.classes)) == predicted[0].argmin()
            elif corrupt and not folds:
                predicted[0] += np.abs(predicted[0] - y[0]) * 3 + 100 * y.std()
            folds.append((y, predicted))
        repeats = len(c.testbed.arrangement(splits).folds)
        metrics |= {f"{model}.{name}": value for name, value in recount(folds, repeats).items()}
    return metrics
