"""The evidence on which a comparison earns its level."""

from contextlib import suppress

import numpy as np

from fineness_lab.engine.record import metric_values
from fineness_lab.errors import LabError
from fineness_lab.experiments.comparison import ranking, stored
from fineness_lab.experiments.comparison.controls import Controls
from fineness_lab.experiments.comparison.fit import FitId
from fineness_lab.experiments.comparison.flags import blocking, flags_of, suspects_in, suspects_of
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.recount import Fold, recount
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.sides import Sides
from fineness_lab.experiments.comparison.splits import Split
from fineness_lab.experiments.comparison.stored import Origin
from fineness_lab.experiments.comparison.structure import probe_of, probed, questions_of
from fineness_lab.models.features import Features
from fineness_lab.trust.checks import Checked, RunChecks, RunLedger, require
from fineness_lab.trust.giveaways import GIVES_AWAY, Suspect
from fineness_lab.trust.levels import Level, against, found_open, level_of


def certify(results: Results, origin: Origin) -> RunLedger:
    """A folder may gather several runs. Each has a level of its own, and the lowest counts."""
    parts = [(results, origin)]
    if len(origin.runs) > 1 or (origin.record and set(results.models) - origin.records.keys()):
        parts = [stored.find(record, results.source.data.table, "") for record in origin.runs]
        parts += [(results, Origin())] if set(results.models) - origin.records.keys() else []
    checked = results.cached("checked", list[Checked])
    checked[:] = [_check(*part) for part in parts]
    return min((each.ledger() for each in checked), key=lambda ledger: ledger.level)


def present_level(results: Results, origin: Origin) -> RunLedger | Level | None:
    if checked := results.cached("checked", list[Checked]):
        return min((each.ledger() for each in checked), key=lambda ledger: ledger.level)
    levels = [level_of(record) for record in origin.runs]
    lowest = min(
        (level for level in levels if level is not None), key=lambda x: x.level, default=None
    )
    uncovered = None in levels or set(results.models) - origin.records.keys()
    for question in questions_of(results)[:1]:
        cap = Level("L1", f"Scores may not hold: {question.figures}.", question.remedy, "splits")
        lowest = found_open(origin.record, lowest, cap)
    return None if uncovered and lowest else lowest


def doubts(results: Results, origin: Origin, a: str, b: str) -> tuple[str, ...]:
    """Why no verdict can be given on these two models, whatever their numbers."""
    runs = {record.run_id: record for model in (a, b) if (record := origin.records.get(model))}
    held = (doubt for record in runs.values() for doubt in against(record))
    return *held, *(flag.text for flag in blocking(results, a, b))


def _check(results: Results, origin: Origin) -> Checked:
    results.require_arrays()
    record, checks, plan = origin.record, RunChecks(origin.record), None
    checks.add_stored_data(lambda: results.source.data.table)
    _add_giveaways(checks, results)
    checks.add_stored_files(
        lambda: stored.shown_files(origin.folder) if origin.folder and origin.is_current else {}
    )
    with suppress(LabError):
        plan = results.source.plan if record or results.source.made else None
    if plan is None:
        reason = (
            "The lab did not see the models trained, so it cannot tell that these rows were new."
        )
        checks.cap_at_l1("splits", reason, "Fit the models with fl.compare.")
    else:
        _add_splits(checks, results, plan)
        _add_structure(checks, results, plan)
        _add_controls(checks, results, stored.plan_with_models(results, origin, results.models))
    recorded = record.metrics if record else metric_values(results.recorded_metrics())
    checks.add_recomputation(recorded, lambda corrupt: _recounted(results, corrupt))
    data = f"data {record.data.content_sha256[:12]}" if record else "these rows"
    return checks.verify(f"{data}; {ranking.design(results)}")


def _add_giveaways(checks: RunChecks, results: Results) -> None:
    def examine(suspects: list[Suspect]) -> None:
        for suspect in suspects:
            require(
                suspect.score < GIVES_AWAY or suspect.vouched(results.config.vouch), str(suspect)
            )

    def copied() -> list[Suspect]:
        return suspects_in(Features.signal(results.test_sets.target.y), results.test_sets)

    checks.add(
        "data",
        "no feature gives the target away",
        examine,
        lambda: suspects_of(results),
        {"copy the target into a feature": copied},
        "Drop what gives it away with drop=, or vouch= for it if it really is known in time.",
    )


def _add_structure(checks: RunChecks, results: Results, plan: Plan) -> None:
    if (found := probed(results)) is None or (plant := probe_of(plan, plant=True)) is None:
        return
    questions = questions_of(results)

    def examine(problems: list[str]) -> None:
        require(not problems, "".join(problems[:1]))

    too_few = ["there are too few rows or groups to look for any"] * (
        found.status == "too few rows"
    )
    checks.add(
        "splits",
        "no hidden group or order lifts the score",
        examine,
        lambda: [question.figures for question in questions] + too_few,
        {
            "repeat rows in groups that share their target": lambda: [
                f.kind for f in plant().findings
            ]
        },
        questions[0].remedy if questions else "Run it on more rows.",
        asks=True,
    )


def _add_controls(checks: RunChecks, results: Results, plan: Plan) -> None:
    controls = Controls(plan)
    checks.add_controls(controls.chance, controls.planted, "shuffled labels")
    real = {}
    for name, model in plan.models.items():
        if not model.builtin and name not in results.config.vouch:
            fit_id, fit = next(iter(results.successes(name).items()))
            truth = results.test_sets.target.y[results.test_sets.tests[fit_id.split]]
            real[name] = (
                controls.skill(truth, np.asarray(fit.predicted)).value if len(truth) > 1 else 0.0
            )
    if real:
        checks.add_memory(controls.remembered, real, controls.perfect)
    for flag in flags_of(results):
        if flag.kind == "beforehand":
            reason, _, remedy = flag.text.partition("made before the split. ")
            checks.cap_at_l1("predictions", f"{reason}made before the split.", remedy)
        elif flag.kind in ("order", "prepared"):
            reason, _, remedy = flag.text.rpartition("? ")
            checks.cap_at_l1("data", f"{reason}?", remedy)
        elif flag.kind == "failure":
            remedy = "Mend that model or leave it out, and run again."
            checks.cap_at_l1("predictions", f"{flag.text.rstrip('.')}.", remedy)


def _add_splits(checks: RunChecks, results: Results, plan: Plan) -> None:
    sides, splits = Sides(results.source.data, plan), list(plan.splits.values())

    def examine(splits: list[Split]) -> None:
        require(not (fault := sides.fault(splits)), str(fault))
        for split in splits:
            scored = results.test_sets.tests[split.id]
            require(np.array_equal(split.test, scored), "other rows were scored")

    name = "nothing is on both sides of a split"
    checks.add("splits", name, examine, splits.copy, sides.planted(splits[0]), sides.remedy)


def _recounted(results: Results, corrupt: bool) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for model in results.models[: 1 if corrupt else None]:
        seeds = results.scored_seeds(model)[
            : 1 if results.config.recorded_seeds == "first" else None
        ]
        each = [_recounted_seed(results, model, seed, corrupt) for seed in seeds]
        names = (name for name in each[0] if results.has(model, name))
        metrics |= {f"{model}.{name}": float(np.mean([x[name] for x in each])) for name in names}
    return metrics


def _recounted_seed(results: Results, model: str, seed: int, corrupt: bool) -> dict[str, float]:
    splits = results.completed(model)
    folds: list[Fold] = []
    for split in splits:
        fit = results.fits[FitId(model, split, seed)]
        predicted, y = (
            np.array(fit.predicted, float),
            results.test_sets.target.y[results.test_sets.tests[split]],
        )
        answers = fit.answers.copy() if results.classes else predicted
        if corrupt and not folds and results.classes:
            answers[0] = y[0] if answers[0] != y[0] else (y[0] + 1) % len(results.classes)
        elif corrupt and not folds:
            predicted[0] += np.abs(predicted[0] - y[0]) * 3 + 100 * y.std()
        weights, rows = results.test_sets.target.weights, results.test_sets.tests[split]
        folds.append((y, predicted, answers, np.ones(len(y)) if weights is None else weights[rows]))
    repeats = len(results.test_sets.arrangement(splits).folds)
    return recount(folds, repeats, 0 if results.config.positive == 0 else 1)
