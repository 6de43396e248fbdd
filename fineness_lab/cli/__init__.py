"""The `fineness-lab` command: arguments and exit codes, and no logic."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from fineness_lab import __version__
from fineness_lab.cli import certification, comparison, export, history, notebooks
from fineness_lab.cli.exits import COULD_NOT_RUN, INTERRUPTED
from fineness_lab.errors import LabError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(COULD_NOT_RUN, f"{self.prog}: {message} (see --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(
        prog="fineness-lab",
        description="Can I trust this number?",
        epilog="Exit codes: 0 done or passed, 1 negative result, 2 could not run, 3 inconclusive.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (notebooks, comparison, history, export, certification):
        group.add_commands(commands)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As under `python -m`, the user's modules in this folder can be imported by name.
    sys.path.insert(0, os.getcwd())
    try:
        return arguments.run(arguments)
    except LabError as error:
        print(f"fineness-lab: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return COULD_NOT_RUN
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Without this, Python complains at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        print("fineness-lab: interrupted", file=sys.stderr)
        return INTERRUPTED
