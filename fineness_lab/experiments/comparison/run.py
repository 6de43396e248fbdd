"""`compare`: from a table and some models to a recorded comparison."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.engine.data import RunData, in_memory, load_data
from fineness_lab.engine.devices import resolve_device
from fineness_lab.engine.execution import Resources
from fineness_lab.engine.seeds import checked_seed
from fineness_lab.engine.store import DEFAULT_OUT, new_run_id, output_root
from fineness_lab.engine.workers import resolve_jobs, warm_up
from fineness_lab.errors import InputError, require_choice, require_integer, require_number
from fineness_lab.experiments.comparison.comparison import Comparison
from fineness_lab.experiments.comparison.config import OWN_SPLITS, ComparisonConfig
from fineness_lab.experiments.comparison.experiment import ComparisonExperiment
from fineness_lab.experiments.comparison.fit import run_task
from fineness_lab.experiments.comparison.folder_format import folder_name
from fineness_lab.experiments.comparison.own_metric import with_metric
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.problem import Problem, class_numbers_of, columns_named
from fineness_lab.experiments.comparison.splits import checked_splits, parse_cv
from fineness_lab.metrics.builtin import MetricLike
from fineness_lab.models.estimators import estimator_type
from fineness_lab.models.spec import Model, new_estimator, resolve_models, sklearn_settings
from fineness_lab.progress import interruptible
from fineness_lab.tables import BUILTIN, find_column
from fineness_lab.tables.frames import as_column, index_levels, tidy


@interruptible()
def compare(
    data: Any,
    target: Any = None,
    models: Any = ("histgb", "lightgbm"),
    cv: Any = "5x2",
    seeds: Iterable[int] | int = (0,),
    drop: Iterable[str] | str = (),
    group: Any = None,
    time: Any = None,
    out: str | Path | None = DEFAULT_OUT,
    *,
    name: str | None = None,
    study: str | None = None,
    task: str | None = None,
    metric: MetricLike | None = None,
    weight: Any = None,
    positive: Any = None,
    categorical: Iterable[str] | str = (),
    preprocess: str = "ordinal",
    copies: str = "auto",
    vouch: Iterable[str] | str = (),
    cv_seed: int = 0,
    test_size: float = 0.25,
    tune: int = 0,
    race: bool = False,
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
    """Fit each model on the same splits, score it with error bars, and record the run.

    Your own estimators run as scikit-learn would run them: a clone gets the table's own names and
    types, and the labels as they are written.

    Parameters
    ----------
    data : DataFrame, array, str or Path
        A pandas, polars or other Arrow frame, an array of rows, a file, or one of
        ``"breast_cancer"``, ``"wine"``, ``"diabetes"`` and ``"digits"``.
    target : str or array
        The column to predict, or one value a row. Rows without a target are left out.
    models : list or dict
        Built-in names, import paths, estimators or `Model` objects; a dict names them.
    cv : str, splitter or list
        ``"5x2"`` is five folds twice, stratified by class. Also ``"holdout"``, a scikit-learn
        splitter, or a list of (train, test) row positions.
    seeds : int or list of int
        Model seeds, which fill in each ``random_state`` that is None. Metrics are their mean.
    drop : str or list of str
        Columns that are no features. They do not change the folds.
    group : str or array, optional
        Rows of one group stay on one side of a split, and count as one unit in errors.
    time : str or array, optional
        Each block of dates is predicted from the earlier ones only.
    out : str, Path or None
        The output folder. None stores nothing.
    name : str, optional
        The data set's name, and so its folder's. By default that of the file.
    study : str, optional
        Only runs of the same study count as attempts at one question.
    task : {"classification", "regression"}, optional
        By default it is found from the target and the estimators.
    metric : str, scorer or Metric, optional
        What the headline, the slices, the swap and `tune` judge, as for `Comparison.metric`. By
        default the headline uses the Brier score or RMSE, and a swap holds accuracy and AUC.
    weight : str or array, optional
        Each row's weight, in fitting and in every metric. It is no feature.
    positive : optional
        The class that a recall, a cost or a threshold is about. Labels such as 1, True and
        ``"yes"`` need no naming.
    categorical : str or list of str
        Columns of numbers that built-in models should treat as categories.
    preprocess : {"ordinal", "native"}
        With ``"native"``, built-in boosters split on categories directly.
    copies : {"auto", "together", "ignore"}
        Whether rows with equal features form a group. ``"auto"`` leaves natural repeats alone.
    vouch : str or list of str
        What the lab asked about and you know to be sound: a feature that really is known in time,
        a column whose groups also occur in new rows, or a model that was trained on other rows.
    cv_seed : int
        The seed of the splits.
    test_size : float
        The share of rows in a holdout.
    tune : int
        Optuna trials for each model that has a search space, inside its training rows.
    race : bool
        Fit the splits in rounds, and give no more to a model that is clearly behind on the
        headline's metric. Those that finish have the numbers of a full run; see `dropped`.
    device : {"cpu", "cuda", "auto"}
        Where XGBoost, CatBoost, AutoGluon and estimators with a ``device`` run.
    jobs : int, optional
        Worker processes; by default one a core. It changes no result.
    cluster : Dask client or address, optional
        Run the fits there.
    timeout, memory_limit_mb : float, optional
        The seconds and the megabytes that one fit may take.
    force : bool
        Fit again even what is cached.
    retain : bool
        Keep the fitted models, for `Comparison.fitted`.
    smoke : bool
        A quick trial on one split of at most 500 and 200 rows, kept apart under ``smoke/``.
    keep_data : bool
        Keep a table that has no file beside the run, so that it can be reproduced.
    read_options : dict, optional
        Options of `read_table`, for a file.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> c = fl.compare(X, y, models={"svm": SVC(), "stump": "weak"}, cv="3x1")
    >>> c.difference("svm", "stump", "accuracy").value > 0.2
    True
    """
    specs = _tuned(resolve_models(models), require_integer("tune", tune))
    if cluster is None and (force or not _was_run_before(data, name, out)):
        warm_up(jobs, [run_task.__module__, *(m for spec in specs.values() for m in spec.modules)])
    if out is None and (retain or smoke):
        raise InputError("retain and smoke write files, so they need an output folder.")
    is_builtin = isinstance(data, str) and data in BUILTIN
    loaded, roles = _with_roles(
        data,
        read_options,
        target="target" if target is None and is_builtin else target,
        group=group,
        time=time,
        weight=weight,
    )
    table = loaded.table
    if roles["target"] is None:
        raise InputError(f"Name the target column, such as target={table.columns[-1]!r}.")
    require_choice("preprocess rule", preprocess, ("ordinal", "native"))
    typed = [n for n, dtype in table.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
    own = not isinstance(cv, str | int)
    config = ComparisonConfig(
        target=roles["target"],
        task=task or _task_of(specs, table[roles["target"]]),
        group=roles["group"],
        time=roles["time"],
        weight=roles["weight"],
        study=None if study is None else str(study),
        models={name: model.stored[0] for name, model in specs.items()},
        cv=OWN_SPLITS if own else _scheme(cv, forward=time is not None),
        splitter=(type(cv).__name__ if hasattr(cv, "split") else "given") if own else None,
        cv_seed=checked_seed(cv_seed),
        test_size=require_number("test_size", test_size, 0.01, 0.95),
        seeds=_checked_seeds(seeds),
        drop=columns_named(table, drop, "column to drop"),
        categorical=columns_named(table, categorical, "categorical column") + typed,
        vouch=columns_named(
            table, vouch, "column to vouch for", also=[*specs, "rows", *_index_levels(data)]
        ),
        preprocess=preprocess,
        copies=copies,
        sklearn=sklearn_settings(*specs.values()),
        device=resolve_device(device) if cluster is None or device != "cuda" else device,
        timeout=timeout and require_number("timeout", timeout, 1e-3),
        memory_limit_mb=memory_limit_mb
        and require_number("memory_limit_mb", memory_limit_mb, 1e-3),
        smoke=bool(smoke),
        race=bool(race),
    )
    if config.target in (config.group, config.time, config.weight, *config.drop):
        raise InputError(
            f"The target {config.target!r} cannot also be dropped, the group, time or weight."
        )
    _require_one_cycle(table, config.time)
    problem = Problem.of(loaded, config)
    for model in specs.values():
        features = problem.features.without(model.drop)
        if model.builtin:
            features.require_finite()
    config = replace(
        config,
        task=problem.target.task,
        positive=None if positive is None else class_numbers_of([positive], problem.target)[0],
    )
    config, pickled_metric = with_metric(config, metric, problem.target)
    splits = checked_splits(cv, problem) if own else []
    plan = Plan.of(problem, config, specs, splits)
    reading = replace(loaded.reading, left_out=len(table) - len(problem.target.known))
    workers = min(resolve_jobs(jobs), len(specs) * len(plan.splits) * len(config.seeds))
    facts = {
        "device_requested": device,
        "jobs": workers,
        "timings_indicative": workers > 1 or cluster is not None,
    }
    experiment = ComparisonExperiment(
        config,
        replace(loaded, reading=reading),
        str(name or loaded.name),
        plan,
        splits,
        retain,
        facts,
        pickled_metric,
    )
    root = None if out is None else output_root(out)
    root = root / "smoke" / new_run_id() if root and smoke else root
    comparison = experiment.recorded(
        root, Resources(jobs, cluster), force=force, keep_data=keep_data
    )
    if smoke:
        comparison.report()
    return comparison


def _tuned(models: dict[str, Model], trials: int) -> dict[str, Model]:
    if trials and not any(model.search_space for model in models.values()):
        raise InputError("None of these models has parameters to tune. Give Model(space=...).")
    return {
        n: replace(m, tune=m.tune or trials) if trials and m.search_space else m
        for n, m in models.items()
    }


def _with_roles(
    data: Any, read_options: Mapping[str, Any] | None, **roles: Any
) -> tuple[RunData, dict[str, Any]]:
    """The table, and the column of each role. One that was given as values joins the table."""
    levels = _index_levels(data)
    roles = {role: levels.get(v, v) if isinstance(v, str) else v for role, v in roles.items()}
    arrays = {
        role: v for role, v in roles.items() if v is not None and not pd.api.types.is_scalar(v)
    }
    if not arrays or read_options or isinstance(data, str | Path):
        loaded = load_data(data, read_options)
        table, form, name = loaded.table, loaded.form, loaded.name
    else:
        (table, form), name = tidy(data), "table"
    index = table.index if form.index is None else form.index
    for role, values in arrays.items():
        column = as_column(values, role)
        if len(column) != len(table):
            raise InputError(
                f"{role} has {len(column):,} values, and the table {len(table):,} rows."
            )
        by_label = isinstance(values, pd.Series | pd.DataFrame) and isinstance(
            data, pd.Series | pd.DataFrame
        )
        if by_label and not column.index.equals(index) and column.index.isin(index).all():
            raise InputError(
                f"The table and {role} have the same index in another order. Line them up, "
                "or pass an array to match them by position."
            )
        added, its_form = tidy(column.reset_index(drop=True).to_frame(f"({role})"))
        table = table.assign(**{f"({role})": added.iloc[:, 0]})
        form, roles[role] = replace(form, columns=form.columns | its_form.columns), f"({role})"
    if arrays:
        loaded = replace(in_memory(table, form), name=name)
    return loaded, {
        r: None if v is None else find_column(table.columns, v, f"{r} column")
        for r, v in roles.items()
    }


def _index_levels(data: Any) -> dict[str, pd.Index]:
    return index_levels(data.index, [*map(str, data)]) if isinstance(data, pd.DataFrame) else {}


def _require_one_cycle(table: pd.DataFrame, time: str | None) -> None:
    """A month is an order in time only within one year."""
    units = {"year": 0, "yr": 0, "quarter": 4, "month": 12, "mnth": 12, "week": 53, "day": 366}
    units |= {"weekday": 7, "hour": 24, "hr": 24}
    if time is None or table[time].dtype.kind not in "iuf":
        return
    longer = list(takewhile(time.lower().__ne__, units))
    if table[time].max() <= units.get(time.lower(), -math.inf):
        for name in (name for name in table if name.lower() in longer):
            ordered = table.sort_values([time, name])[name].dropna()
            if ordered.dtype.kind in "iuf" and not ordered.is_monotonic_increasing:
                raise InputError(
                    f"{time!r} starts again in each {name!r}, so it is no order in time. Give a "
                    f"column of whole dates, or time=table[{time!r}] if it is one."
                )


def _task_of(models: Mapping[str, Model], target: pd.Series) -> str | None:
    """Numbers can be classes or quantities. Estimators that are all of one type settle it."""
    kinds = {estimator_type(new_estimator(model)) for model in models.values() if not model.builtin}
    kinds &= {"classifier", "regressor"}
    if target.dtype.kind not in "iuf" or len(kinds) != 1:
        return None
    if kinds == {"regressor"}:
        return "regression"
    return "classification" if (target.dropna() % 1 == 0).all() else None


def _scheme(cv: Any, forward: bool) -> str:
    folds, repeats = parse_cv(cv)
    # Forward splits have one order, so repeating them would add nothing.
    return f"{folds}x{1 if forward else repeats}" if folds else "holdout"


def _was_run_before(data: Any, name: str | None, out: str | Path | None) -> bool:
    """A guess, which spares starting workers for a call that may find every fit cached."""
    stem = Path(data).stem if isinstance(data, str | Path) else "table"
    return out is not None and (output_root(out) / folder_name(str(name or stem))).is_dir()


def _checked_seeds(seeds: Any) -> list[int]:
    listed = seeds if isinstance(seeds, Iterable) and not isinstance(seeds, str) else [seeds]
    checked = sorted(set(map(checked_seed, listed)))  # Their order must decide nothing.
    if not checked:
        raise InputError("seeds must hold at least one seed.")
    return checked
