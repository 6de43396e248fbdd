"""`compare`: from a table and some models to a recorded comparison."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.engine.data import load_data
from fineness_lab.engine.environment import capture_environment
from fineness_lab.engine.files import digest, sha256
from fineness_lab.engine.seeds import checked_seed, resolve_seeds
from fineness_lab.engine.store import DEFAULT_OUT, new_run_id, output_root
from fineness_lab.engine.workers import resolve_jobs, warm_up
from fineness_lab.errors import InputError, require_choice, require_integer
from fineness_lab.experiments.comparison.cell import CellId, Plan
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.layout import folder_name
from fineness_lab.experiments.comparison.problem import Problem, columns_named
from fineness_lab.experiments.comparison.recording import Recording, recorded
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.splits import Split, make_splits, parse_cv
from fineness_lab.experiments.comparison.sweep import Resources, cell_ids, fit_cells, worker_modules
from fineness_lab.experiments.comparison.testbed import Testbed
from fineness_lab.metrics.builtin import metrics_for
from fineness_lab.models import Model, resolve_models
from fineness_lab.models.devices import resolve_device
from fineness_lab.tables import BUILTIN, find_column

SMOKE_TRAIN_ROWS, SMOKE_TEST_ROWS = 500, 200


def compare(
    data: pd.DataFrame | str | Path,
    target: str | None = None,
    models: Any = ("histgb", "lightgbm"),
    cv: str = "5x2",
    seeds: Iterable[int] | int = (0,),
    drop: Iterable[str] | str = (),
    group: str | None = None,
    time: str | None = None,
    out: str | Path = DEFAULT_OUT,
    *,
    name: str | None = None,
    task: str | None = None,
    metric: str | None = None,
    categorical: Iterable[str] | str = (),
    preprocess: str = "ordinal",
    copies: str = "auto",
    vouch: Iterable[str] | str = (),
    cv_seed: int = 0,
    test_size: float = 0.25,
    tune: int = 0,
    device: str = "cpu",
    jobs: int | None = None,
    cluster: Any = None,
    timeout: float | None = None,
    memory_limit_mb: float | None = None,
    force: bool = False,
    retain: bool = False,
    smoke: bool = False,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
) -> Comparison:
    """Fit each model on the same splits, and record the run under `out`.

    `data` is a DataFrame, a path or a built-in name. `models` is a list of names, import paths or
    estimators, or {name: model}. `cv` is "holdout" or "KxR". `group` keeps each group on one side
    of a split, and `time` predicts only forward; neither column is a feature. `vouch` names
    features that give the target away but really are known in time. See docs/comparison.md.
    """
    specs = resolve_models(models)
    if require_integer("tune", tune):
        specs = {
            n: replace(m, tune=m.tune or tune) if m.search_space else m for n, m in specs.items()
        }
        if not any(model.tune for model in specs.values()):
            raise InputError("None of these models has parameters to tune. Give Model(space=...).")
    if cluster is None and (force or not _was_run_before(data, name, out)):
        warm_up(jobs, worker_modules(specs))
    loaded = load_data(data, read_options)
    table = loaded.table
    if target is None and not (isinstance(data, str) and data in BUILTIN):
        raise InputError(f"Name the target column, such as target={table.columns[-1]!r}.")
    folds, repeats = parse_cv(cv)
    require_choice("preprocess rule", preprocess, ("ordinal", "native"))
    typed = [n for n, dtype in table.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
    target = find_column(table.columns, "target" if target is None else target, "target column")
    config: dict[str, Any] = {
        "target": target,
        "task": task,
        "models": {name: model.stored[0] for name, model in specs.items()},
        # Forward splits have one order, so repeating them would add nothing.
        "cv": f"{folds}x{repeats if time is None else 1}" if folds else "holdout",
        "cv_seed": checked_seed(cv_seed),
        "test_size": test_size,
        "seeds": _checked_seeds(seeds),
        "drop": columns_named(table, drop, "column to drop"),
        "group": None if group is None else find_column(table.columns, group, "group column"),
        "time": None if time is None else find_column(table.columns, time, "time column"),
        "categorical": columns_named(table, categorical, "categorical column") + typed,
        "vouch": columns_named(table, vouch, "column to vouch for"),
        "preprocess": preprocess,
        "copies": copies,
        "device": resolve_device(device) if cluster is None or device != "cuda" else device,
        "timeout": timeout,
        "memory_limit_mb": memory_limit_mb,
        "smoke": bool(smoke),
    }
    if target in (config["group"], config["time"], *config["drop"]):
        raise InputError(f"The target {target!r} cannot also be dropped, the group or the time.")
    plan, available = make_plan(table, config, specs, retain)
    problem = plan.problem
    config |= {"task": problem.target.task, "metric": main_metric(problem.target.task, metric)}
    testbed = testbed_of(plan, config, loaded.fingerprint.content_sha256)
    reading = replace(loaded.reading, left_out=len(table) - len(problem.target.known))
    source = Source(lambda: table, lambda: plan, reading)
    empty = Comparison(str(name or loaded.name), testbed, {}, config, source)

    settings = [config[key] for key in ("drop", "group", "time", "categorical", "copies", "smoke")]
    rows_key = digest([testbed.key, testbed.cv, settings])
    versions = [rows_key, preprocess, config["device"], capture_environment()]
    code = {name: model.code_sha256() for name, model in specs.items()}
    keys = {c: digest([versions, code[c.model], c]) for c in cell_ids(plan, config["seeds"])}
    workers = min(resolve_jobs(jobs), len(keys))

    def facts(cell: CellId) -> dict[str, Any]:
        split, whole = plan.splits[cell.split], available[cell.split]
        return {
            "device_requested": device,
            "device": config["device"],
            "threads": 1,
            "jobs": workers,
            "timings_indicative": workers > 1 or cluster is not None,
            "preprocess_requested": preprocess,
            "n_train": len(split.train),
            "n_test": len(split.test),
            "n_train_available": len(whole.train),
            "n_test_available": len(whole.test),
            "model_retention": "failed" if retain else "disabled",
        }

    pickles = {d["pickle"]: content for d, content in (m.stored for m in specs.values()) if content}
    recording = Recording(
        loaded,
        resolve_seeds(config["seeds"][0]),
        keys,
        rows_key,
        facts,
        pickles,
        keep_data,
        force,
        retain,
    )
    resources = Resources(jobs, cluster, timeout, memory_limit_mb)
    root = output_root(out) / "smoke" / new_run_id() if smoke else output_root(out)
    comparison = recorded(empty, root, recording, lambda cells: fit_cells(plan, cells, resources))
    if smoke:
        comparison.report()
    return comparison


def make_plan(
    table: pd.DataFrame, config: dict[str, Any], models: dict[str, Model], retain: bool = False
) -> tuple[Plan, dict[int, Split]]:
    """The plan, and its splits as they were before a smoke run cut them down."""
    problem = Problem.of(table, config)
    whole = make_splits(problem, config["cv"], config["cv_seed"], config["test_size"])
    splits = whole
    if config["smoke"]:
        pick = np.random.RandomState(config["cv_seed"]).permutation
        train, test = pick(whole[0].train)[:SMOKE_TRAIN_ROWS], pick(whole[0].test)[:SMOKE_TEST_ROWS]
        splits = [Split(whole[0].id, np.sort(train), np.sort(test))]
    by_id = {split.id: split for split in splits}
    plan = Plan(problem, by_id, models, config["preprocess"], config["device"], retain)
    return plan, {split.id: split for split in whole}


def testbed_of(plan: Plan, config: dict[str, Any], data_sha256: str) -> Testbed:
    problem, tests = plan.problem, {number: split.test for number, split in plan.splits.items()}
    rows = [sha256(test.astype("<i8").tobytes()) for test in tests.values()]
    key = digest([data_sha256, config["target"], problem.target.task, rows])
    folds = parse_cv(config["cv"])[0]
    return Testbed(problem.target, tests, key, config["cv"], folds, problem.groups, problem.times)


def main_metric(task: str, metric: str | None) -> str:
    available = list(metrics_for(task == "classification"))
    require_choice("metric", metric or available[0], available)
    return metric or available[0]


def _was_run_before(data: Any, name: str | None, out: str | Path) -> bool:
    """A guess, which spares starting workers for a call that may find every fit stored."""
    stem = Path(data).stem if isinstance(data, str | Path) else "table"
    return (output_root(out) / folder_name(str(name or stem))).is_dir()


def _checked_seeds(seeds: Any) -> list[int]:
    listed = seeds if isinstance(seeds, Iterable) and not isinstance(seeds, str) else [seeds]
    checked = list(dict.fromkeys(map(checked_seed, listed)))
    if not checked:
        raise InputError("seeds must hold at least one seed.")
    return checked
