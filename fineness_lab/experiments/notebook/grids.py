"""Run a notebook over a grid, or open one that was run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fineness_lab.engine import journal, store
from fineness_lab.engine.execution import Resources, run_experiment
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.workers import resolve_jobs
from fineness_lab.errors import InputError, require_number
from fineness_lab.experiments.notebook.grid import Grid
from fineness_lab.experiments.notebook.grid_config import configured
from fineness_lab.experiments.notebook.grid_experiment import GridExperiment
from fineness_lab.experiments.notebook.launch import Launch
from fineness_lab.experiments.notebook.parameters import prepare
from fineness_lab.experiments.notebook.runs import DEFAULT_TIMEOUT, with_output
from fineness_lab.experiments.notebook.stored import NotebookConfig
from fineness_lab.experiments.notebook.template import Template, load_template


def run_grid(
    template: str | Path | Template,
    grid: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    seeds: int | Sequence[int] | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    timeout: float = DEFAULT_TIMEOUT,
    force: bool = False,
) -> Grid:
    """Run a notebook for each setting and seed, side by side, each time in a new kernel.

    A run that fails is reported, and the others go on. Called again, it runs only what is missing.

    Parameters
    ----------
    template : str or Path
        The path of a notebook, or the name of a built-in template.
    grid : dict or list of dict
        A list of values for each parameter, of which every combination runs; or the settings
        themselves. There may be 10,000 runs.
    seeds : int or list of int, optional
        How many seeds, from 0, or the seeds themselves; by default one. Each seeds the global
        generators, and is given to a parameter named ``seed``.
    parameters : dict, optional
        Values that every run gets.
    out : str or Path, optional
        The output folder; by default ``results``.
    jobs : int, optional
        Runs at a time; by default one a core. Each has one thread.
    cluster : dask.distributed.Client or str, optional
        A Dask client or a scheduler's address. Its workers must see the working folder.
    timeout : float
        Seconds for each run.
    force : bool
        Run everything, and reuse no earlier run.

    Returns
    -------
    Grid
        If every run fails, `NotebookFailed` is raised.

    Examples
    --------
    >>> try:
    ...     fl.run_grid("backtest", {"min_egde": [0.02, 0.05]}, seeds=3)
    ... except fl.InputError as error:
    ...     print(error)
    backtest has no parameter 'min_egde'. Did you mean 'min_edge'?
    """
    template = template if isinstance(template, Template) else load_template(template)
    if template.built_in and template.name == "reproduce":
        raise InputError("A reproduction cannot be run over a grid.")
    parameters, out = with_output(template, dict(parameters or {}), out)
    base, root = prepare(template, parameters), store.output_root(out)
    config = configured(base, NotebookConfig.describing(base, root), grid, seeds)
    base = replace(base, values={name: base.values[name] for name in config.given})
    launch = Launch(root, Path.cwd(), require_number("timeout", timeout, 1e-3), in_grid=True)
    experiment = GridExperiment(config, base, {}, launch)
    _, record = run_experiment(
        experiment, root, Resources(resolve_jobs(jobs), cluster), force=force
    )
    if (result := Grid(record)).outcome:
        journal.note("verdict", outcome=result.outcome)
    return result


def load_grid(
    ref: str | Path | ReproducibilityRecord = "latest", *, out: str | Path = store.DEFAULT_OUT
) -> Grid:
    """Open a stored grid. None of its code is run.

    Parameters
    ----------
    ref : str, Path or ReproducibilityRecord
        The run, or anything that `load_record` takes.
    out : str or Path
        The output folder.

    Returns
    -------
    Grid

    Examples
    --------
    >>> c = fl.compare("wine", models="weak", cv="2x1")
    >>> try:
    ...     fl.load_grid("latest")
    ... except fl.InputError as error:
    ...     print(error)
    That is the record of a comparison, and not of a grid.
    """
    return Grid(ref if isinstance(ref, ReproducibilityRecord) else load_record(ref, out=out))
