"""The commands `swap`, `analyze`, `report` and `predictions`."""

import os
from argparse import BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from fineness_lab.cli.exits import DONE, FOR_OUTCOME
from fineness_lab.errors import InputError

_LIMITS = (
    "max_failed_splits",
    "max_quality_drop",
    "max_disagreement",
    "max_confident_disagreement",
    "max_ece_increase",
    "max_slice_drop",
    "max_latency_ratio",
    "max_memory_ratio",
)
_FOLDER = "a comparison's folder, such as results/wine"


def add_commands(commands: Any) -> None:
    swap = commands.add_parser("swap", help="decide whether a candidate can replace a model")
    swap.add_argument("folder", metavar="DIR", help=f"{_FOLDER}, or a run")
    swap.add_argument("incumbent")
    swap.add_argument("candidate")
    swap.add_argument("--metric", help="a name such as f1 or recall@0.2, or an import path")
    swap.add_argument("--by", action="append", default=[], metavar="COLUMN", help="slice by it")
    swap.add_argument("--data", help="the table, where the folder does not say how to find it")
    swap.add_argument(
        "--measure",
        action=BooleanOptionalAction,
        help="measure latency and memory; for models that are not built in, this runs their code",
    )
    for name in _LIMITS:
        swap.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="X")
    swap.set_defaults(run=_swap)

    analyze = commands.add_parser("analyze", help="write a comparison's analysis files")
    analyze.add_argument("folder", metavar="DIR", help=_FOLDER)
    analyze.add_argument("--data", help="the table, where the folder does not say how to find it")
    analyze.set_defaults(run=_analyze)

    report = commands.add_parser("report", help="write the report of an output folder")
    report.add_argument("folder", metavar="DIR", nargs="?", default="results")
    report.set_defaults(run=_report)

    files = commands.add_parser("predictions", help="compare predictions that you already have")
    files.add_argument("truth", metavar="FILE", help="a table with the target, and any features")
    files.add_argument(
        "models", nargs="+", metavar="NAME=SOURCE", help="a file, or a column of FILE"
    )
    files.add_argument("--target", required=True)
    files.add_argument("--key", help="the column on which files are joined")
    for option in ("group", "time", "weight", "positive", "task", "metric", "study"):
        files.add_argument(f"--{option}")
    files.add_argument("--out", default="results")
    files.set_defaults(run=_predictions)


def _swap(arguments: Namespace) -> int:
    from fineness_lab.experiments.comparison.comparison import load_comparison

    limits = {name: value for name in _LIMITS if (value := getattr(arguments, name)) is not None}
    comparison = load_comparison(arguments.folder, data=arguments.data)
    options = {"metric": arguments.metric, "by": arguments.by, "measure": arguments.measure}
    swap = comparison.swap(arguments.incumbent, arguments.candidate, **options, **limits)
    print(swap, *(f"Note: {flag.text}" for flag in comparison.flags), sep="\n")
    return FOR_OUTCOME[swap.overall]


def _analyze(arguments: Namespace) -> int:
    from fineness_lab.experiments.comparison.comparison import load_comparison

    comparison = load_comparison(arguments.folder, data=arguments.data)
    print(f"{comparison}\nWrote {os.path.relpath(comparison.analyze())}")
    return DONE


def _report(arguments: Namespace) -> int:
    from fineness_lab.display.comparison.report import write_report
    from fineness_lab.engine.project import in_project
    from fineness_lab.experiments.comparison.comparison import load_comparison
    from fineness_lab.experiments.comparison.folder_format import dataset_folders

    folder = in_project(arguments.folder)
    comparisons = [load_comparison(path) for path in dataset_folders(folder) or [folder]]
    print(f"Wrote {os.path.relpath(write_report(comparisons))}")
    return DONE


def _predictions(arguments: Namespace) -> int:
    from fineness_lab.experiments.comparison.prediction_files import compare_prediction_files

    pairs = [
        text.split("=", 1) if "=" in text else (Path(text).stem, text) for text in arguments.models
    ]
    if len(models := dict(pairs)) < len(pairs):
        raise InputError("Two predictions have one name. Write them as old=FILE new=FILE.")
    names = ("key", "group", "time", "weight", "positive", "task", "metric", "study", "out")
    options = {name: getattr(arguments, name) for name in names}
    comparison = compare_prediction_files(arguments.truth, arguments.target, models, **options)
    print(f"{comparison}\nWrote {os.path.relpath(str(comparison.folder))}")
    return DONE
