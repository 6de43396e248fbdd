"""The `fineness-lab` command: arguments and exit codes, and no logic."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from fineness_lab import __version__
from fineness_lab.cli import certification, comparison, history, notebooks, ranking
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
    for group in (notebooks, comparison, ranking, history, certification):
        group.add_commands(commands)
    arguments = parser.parse_args(
        notebooks.mark_negative_values(sys.argv[1:] if argv is None else argv)
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As under `python -m`, the user's modules in this folder can be imported by name.
    sys.path.insert(0, os.getcwd())
    # joblib says this on import where nothing can be written. The lab's workers do not need it.
    warnings.filterwarnings("ignore", ".*joblib will operate in serial mode")
    try:
        code = arguments.run(arguments)
        # A failure to write the output is reported here, and not as Python exits.
        print(end="", flush=True)
        return code
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough.
        return _stop(COULD_NOT_RUN)
    except LabError as error:
        return _stop(COULD_NOT_RUN, str(error))
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        return _stop(COULD_NOT_RUN, f"Cannot read or write: {error.strerror or error}{place}.")
    except KeyboardInterrupt as error:
        return _stop(
            INTERRUPTED, f"interrupted{str(error).removeprefix('Interrupted').rstrip('.')}"
        )


def _stop(code: int, message: str = "") -> int:
    line = message and f"fineness-lab: {' '.join(message.splitlines())}\n"
    for stream, text in ((sys.stdout, ""), (sys.stderr, line)):
        try:
            print(text, end="", file=stream, flush=True)
        except OSError:
            # Otherwise Python tries again as it exits, complains, and changes the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return code
