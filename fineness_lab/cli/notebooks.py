"""Commands that execute notebooks: run, reproduce, demo and lab."""

import argparse
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fineness_lab.cli.exits import DONE, FOR_OUTCOME
from fineness_lab.errors import InputError

# No argument can hold this character.
_VALUE = "\0"
_FIRST_NOTEBOOK = Path("notebooks", "01_start_here.ipynb")


def mark_negative_values(argv: Sequence[str]) -> list[str]:
    """Before Python 3.14, argparse takes the -1e-3 of `-p rate -1e-3` for an option."""
    marked = list(argv)
    for place, (option, value) in enumerate(zip(argv, argv[2:], strict=False), 2):
        if option in ("-p", "--parameter", "--grid") and re.match(r"-(\.?\d|inf\b)", value):
            marked[place] = _VALUE + value
    return marked


def add_commands(commands: Any) -> None:
    """Each command sets `run`: a function of the parsed arguments that gives the exit code."""
    demo = commands.add_parser("demo", help="do the whole job on built-in data")
    demo.set_defaults(run=_demo)

    # With no prefix that can be typed, every argument is left for JupyterLab.
    lab = commands.add_parser(
        "lab", help="open the guided notebooks in JupyterLab", prefix_chars="\0", add_help=False
    )
    lab.add_argument("arguments", nargs=argparse.REMAINDER)
    lab.set_defaults(run=_lab)

    run = commands.add_parser("run", help="execute a template or any notebook, and record the run")
    run.add_argument(
        "template", help="benchmark, backtest, certify, rank, or the path of a notebook"
    )
    run.add_argument(
        "-p",
        "--parameter",
        nargs=2,
        type=lambda text: text.removeprefix(_VALUE),
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter; repeat it to extend a list",
    )
    run.add_argument("-f", "--file", help="parameters in YAML or JSON; -p overrides them")
    run.add_argument("--seed", type=int, help="seeds the generators and a parameter `seed` (0)")
    run.add_argument(
        "--grid",
        nargs=2,
        type=lambda text: text.removeprefix(_VALUE),
        action="append",
        default=[],
        metavar=("NAME", "V1,V2"),
        help="run each of these values; repeat it for every combination",
    )
    run.add_argument("--seeds", type=int, metavar="N", help="run each setting with N seeds")
    run.add_argument("--jobs", type=int, help="runs of a grid at a time (one a core)")
    run.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler, for a grid")
    run.add_argument("--force", action="store_true", default=None, help="reuse no run of a grid")
    run.set_defaults(run=_run)

    again = commands.add_parser("reproduce", help="compute a recorded run again; runs its code")
    again.add_argument("ref", metavar="REF", help="latest, a run id or its start, a folder, a file")
    again.add_argument("--data", metavar="PATH", help="the run's data, if it has moved")
    again.add_argument(
        "--allow-data-mismatch",
        action="store_true",
        default=None,
        help="run on other data too; that never counts as reproduced",
    )
    again.add_argument("--rtol", type=float, help="relative tolerance (1e-9)")
    again.add_argument("--atol", type=float, help="absolute tolerance (1e-12)")
    again.add_argument("--jobs", type=int, help="worker processes (one a core)")
    again.add_argument(
        "--code", choices=["current", "recorded"], help="your modules as they are, or as they were"
    )
    again.add_argument(
        "--rebuild",
        action="store_true",
        default=None,
        help="run under the recorded versions, which uv installs into a temporary environment",
    )
    again.set_defaults(run=_reproduce)

    for command in (demo, run, again):
        command.add_argument("--out", metavar="DIR", help="the output folder (results)")
    for command in (run, again):
        command.add_argument(
            "--timeout", type=float, metavar="SECONDS", help="wall-clock limit (six hours)"
        )


def _run(arguments: argparse.Namespace) -> int:
    from fineness_lab.experiments.notebook.template import load_template
    from fineness_lab.experiments.notebook.typed import typed_parameters

    template = load_template(arguments.template)
    parameters = typed_parameters(template, arguments.parameter, arguments.file)
    if arguments.grid or arguments.seeds is not None:
        return _grid(template, parameters, arguments)
    for option in _given(arguments, "jobs", "cluster", "force"):
        raise InputError(f"--{option} needs --grid or --seeds. For a parameter, use -p {option}.")
    run = _execute(template, parameters, **_given(arguments, "out", "seed", "timeout"))
    return FOR_OUTCOME.get(run.outcome, DONE)


def _grid(template: Any, parameters: dict[str, Any], arguments: argparse.Namespace) -> int:
    from fineness_lab.experiments.notebook.grids import run_grid
    from fineness_lab.experiments.notebook.typed import typed_grid

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    grid, seeds = typed_grid(template, arguments.grid), arguments.seeds
    if (first := arguments.seed) is not None:
        seeds = range(first, first + (1 if seeds is None else seeds))
    # A file of parameters may hold a value for what the grid varies.
    typed = {name for name, _ in arguments.parameter}
    fixed = {name: v for name, v in parameters.items() if name in typed or name not in grid}
    options = _given(arguments, "out", "jobs", "cluster", "timeout", "force")
    result = run_grid(template, grid, seeds, parameters=fixed, **options)
    print(f"{result!r}\nRun:      {result.record.run_id}", flush=True)
    return FOR_OUTCOME.get(result.outcome or "", DONE)


def _reproduce(arguments: argparse.Namespace) -> int:
    parameters = _given(arguments, "ref", "data", "allow_data_mismatch", "rtol", "atol", "jobs")
    parameters |= _given(arguments, "code", "rebuild")
    run = _execute("reproduce", parameters, **_given(arguments, "out", "timeout"))
    return FOR_OUTCOME.get(run.outcome, DONE)


def _demo(arguments: argparse.Namespace) -> int:
    """The reproduction sets the exit code. The other verdicts are about the data, not the lab."""

    def step(title: str, template: str, **parameters: str) -> Any:
        print(f"== {title}", flush=True)
        run = _execute(template, parameters, out=arguments.out)
        print()
        return run

    title = "Compare models on scikit-learn's breast cancer data"
    folder = step(title, "benchmark", data="breast_cancer").folders[-1]
    again = step("Compute that again from its record", "reproduce", ref=str(folder))
    step("Backtest a forecaster on a synthetic panel", "backtest")
    print("== The comparison's ledger, now that it has been reproduced", flush=True)
    from fineness_lab.experiments.comparison.comparison import load_comparison

    print(load_comparison(folder).certify(), end="\n\n")
    # Where the command was run by its path, its name alone would not be found.
    by_path = Path(sys.argv[0]).stem == "fineness-lab" and not shutil.which("fineness-lab")
    lab = shlex.join([sys.argv[0] if by_path else "fineness-lab", "lab"])
    if _FIRST_NOTEBOOK.is_file():
        print(f"Next: open {_FIRST_NOTEBOOK}. `{lab}` does that in JupyterLab.")
    else:
        print(f"Next: `{lab}` copies the guided notebooks and opens {_FIRST_NOTEBOOK}.")
    return FOR_OUTCOME[again.outcome or "FAIL"]


def _lab(arguments: argparse.Namespace) -> int:
    from fineness_lab.experiments.notebook.lab import open_lab

    return open_lab(arguments.arguments)


def _execute(template: Any, parameters: dict[str, Any], **options: Any) -> Any:
    """Run a notebook, print what came of it, and give the run."""
    from fineness_lab.engine.store import run_id_of
    from fineness_lab.experiments.notebook.runs import run_notebook

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # jsonschema's optional check of IRIs, which no notebook uses, takes most of a second to load.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    run = run_notebook(template, parameters, **options)
    lines = [run.summary]
    lines += [f"Run:      {run_id_of(folder)}" for folder in run.folders]
    if run.notebook:
        inside = run.notebook.is_relative_to(Path.cwd())
        lines.append(f"Notebook: {os.path.relpath(run.notebook) if inside else run.notebook}")
    print("\n".join(filter(None, lines)), flush=True)
    return run


def _given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}
