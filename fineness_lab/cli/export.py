"""The command `export`."""

from argparse import Namespace
from typing import Any

from fineness_lab.cli.exits import DONE


def add_commands(commands: Any) -> None:
    export = commands.add_parser("export", help="write a run as one self-contained HTML page")
    export.add_argument("ref", metavar="REF", help="a run id, a folder, a record file or latest")
    export.add_argument("-o", "--file", help="the page; by default named after the run")
    export.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    export.add_argument("--out", metavar="DIR", default="results", help="the output folder")
    export.set_defaults(run=_export)


def _export(arguments: Namespace) -> int:
    from fineness_lab.display.page import export_html

    options = {"out": arguments.out, "overwrite": arguments.overwrite}
    print(export_html(arguments.ref, arguments.file, **options))
    return DONE
