"""The commands `runs`, `trust`, `promote` and `export`."""

import json
import sys
import warnings
from argparse import Namespace
from contextlib import suppress
from typing import Any

from fineness_lab.cli.exits import DONE, INCONCLUSIVE, NEGATIVE
from fineness_lab.errors import InputError


def add_commands(commands: Any) -> None:
    runs = commands.add_parser("runs", help="list the history, or set two runs side by side")
    runs.add_argument("refs", nargs="*", metavar="REF", help="two runs to set side by side")
    runs.add_argument(
        "--kind", help="comparison, backtest, certification, notebook, grid or ranking"
    )
    runs.add_argument("--name", help="part of the run's name")
    runs.add_argument("--data", metavar="HASH", help="the start of the data's fingerprint")
    runs.add_argument("--since", metavar="DATE")
    runs.add_argument("--level", help="this level or higher")
    runs.add_argument(
        "--config",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="a setting or a notebook's parameter that the run must have; VALUE is JSON or text",
    )
    runs.add_argument("--limit", type=int)
    runs.set_defaults(run=_runs)

    trust = commands.add_parser("trust", help="find a run's trust level now; runs its code")
    trust.add_argument("ref", metavar="REF")
    trust.set_defaults(run=_trust)

    promote = commands.add_parser("promote", help="make a run the champion; runs its code")
    promote.add_argument("ref", metavar="REF")
    promote.add_argument("--level", default="L2", help="the least level that it must have (L2)")
    promote.add_argument("--out", metavar="DIR", help="the output folder (results)")
    promote.set_defaults(run=_promote)

    export = commands.add_parser("export", help="write a run as one self-contained HTML page")
    export.add_argument("ref", metavar="REF", help="a run id, a folder, a record file or latest")
    export.add_argument("-o", "--file", help="the page; by default named after the run")
    export.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    export.set_defaults(run=_export)

    for command in (runs, trust, export):
        command.add_argument("--out", metavar="DIR", default="results", help="the output folder")


def _runs(arguments: Namespace) -> int:
    from fineness_lab.display.history import runs_text
    from fineness_lab.engine.side_by_side import compare_runs
    from fineness_lab.trust.listing import runs

    if arguments.refs:
        if len(arguments.refs) != 2:
            raise InputError("Name two runs to set side by side, or none to list them all.")
        print(compare_runs(*arguments.refs, out=arguments.out))
        return DONE
    names = ("out", "kind", "name", "data", "since", "level", "limit")
    config = {name: _value(text) for name, text in arguments.config}
    with warnings.catch_warnings(record=True, action="always") as damaged:
        table = runs(config=config, **{name: getattr(arguments, name) for name in names})
    for warning in damaged:
        print(f"fineness-lab: {warning.message}", file=sys.stderr)
    print(runs_text(table))
    return DONE


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    return text


def _trust(arguments: Namespace) -> int:
    from fineness_lab.engine.experiment import trust_in
    from fineness_lab.engine.lookup import load_record

    found = trust_in(load_record(arguments.ref, out=arguments.out), arguments.ref)
    print(f"{found.level}: {found.reason}")
    return INCONCLUSIVE if found.outdated else DONE if found.level >= "L2" else NEGATIVE


def _promote(arguments: Namespace) -> int:
    from fineness_lab.trust.promotion import NotPromoted, promote

    try:
        print(promote(arguments.ref, arguments.level, out=arguments.out))
    except NotPromoted as refusal:
        print(refusal)
        return NEGATIVE
    return DONE


def _export(arguments: Namespace) -> int:
    from fineness_lab.display.page import export_html

    options = {"out": arguments.out, "overwrite": arguments.overwrite}
    print(export_html(arguments.ref, arguments.file, **options))
    return DONE
