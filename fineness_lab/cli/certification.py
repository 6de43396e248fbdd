"""Commands for certification: check, verify and mutants."""

import argparse
from typing import Any

from fineness_lab.cli.exits import DONE, FOR_OUTCOME, NEGATIVE


def add_commands(commands: Any) -> None:
    """Each command sets `run`: a function of the parsed arguments that gives the exit code."""
    check = commands.add_parser("check", help="run every check against its mutations")
    check.add_argument("--rates", type=int, metavar="SEEDS", help="also measure error rates")
    check.set_defaults(run=_check)

    verify = commands.add_parser("verify", help="fail if a ledger claims more than it has")
    verify.add_argument(
        "--ledger",
        default="fineness.ledger.yaml",
        metavar="FILE",
        help="YAML or JSON (%(default)s)",
    )
    verify.set_defaults(run=_verify)

    mutants = commands.add_parser("mutants", help="see which generated changes a check misses")
    mutants.add_argument(
        "--module", "--function", required=True, metavar="NAME", help="the code to mutate"
    )
    mutants.add_argument("--check", metavar="NAME", help="the check, if there are several")
    mutants.add_argument("--limit", type=int, metavar="N", help="the most mutants to make")
    mutants.add_argument("--jobs", type=int, help="worker processes (one a core)")
    mutants.add_argument("--allow-jit", action="store_true", help="mutate numba code too")
    mutants.set_defaults(run=_mutants)

    for command in (check, verify, mutants):
        command.add_argument(
            "--import",
            dest="imports",
            action="append",
            default=[],
            required=command is not verify,
            metavar="MODULE",
            help="a module, .py file or notebook that has checks; may be repeated",
        )
        command.add_argument("--seed", type=int, default=0, help="the seed of every run (0)")
    for command in (check, mutants):
        command.add_argument(
            "--timeout", type=float, metavar="SECONDS", help="for each run of broken code"
        )


def _check(arguments: argparse.Namespace) -> int:
    from fineness_lab.certification.engine import run_all
    from fineness_lab.certification.loading import load_checks
    from fineness_lab.certification.rates import error_rates
    from fineness_lab.certification.registry import REGISTRY

    load_checks(arguments.imports)
    REGISTRY.require_checks()
    options = {"seed": arguments.seed, "timeout": arguments.timeout}
    results = run_all(**options)
    print(results, flush=True)
    if arguments.rates is not None:
        for result in (result for result in results if result.passed):
            print(f"\n{error_rates(result.name, arguments.rates, **options)}")
    return FOR_OUTCOME[results.outcome]


def _verify(arguments: argparse.Namespace) -> int:
    from fineness_lab.certification.ledger import Ledger
    from fineness_lab.certification.loading import load_checks

    ledger = Ledger.load(arguments.ledger)
    load_checks(arguments.imports)
    verified = ledger.certify(seed=arguments.seed)
    print(verified)
    return DONE if verified else NEGATIVE


def _mutants(arguments: argparse.Namespace) -> int:
    from fineness_lab.engine.workers import warm_up

    # The workers start while the checks are imported here.
    warm_up(arguments.jobs, ["fineness_lab.certification.mutants.worker"])

    from fineness_lab.certification.loading import find_target, load_checks
    from fineness_lab.certification.mutants.run import mutants
    from fineness_lab.certification.registry import REGISTRY

    target = find_target(arguments.module, load_checks(arguments.imports))
    names = ("seed", "limit", "timeout", "jobs", "allow_jit")
    options = {name: getattr(arguments, name) for name in names}
    print(mutants(target, REGISTRY.find_or_only(arguments.check).name, **options))
    return DONE
