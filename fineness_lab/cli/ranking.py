"""The command `rank`."""

import os
from argparse import Namespace
from typing import Any

from fineness_lab.cli.exits import DONE


def add_commands(commands: Any) -> None:
    rank = commands.add_parser("rank", help="rank models on scores that you already have")
    rank.add_argument("file", metavar="FILE", help="a row a score, or a column a model")
    rank.add_argument("--model", metavar="COL", help="the column of models, in a long table")
    rank.add_argument("--item", metavar="COL", action="append", help="what names an item")
    rank.add_argument("--score", metavar="COL", help="the column of scores, in a long table")
    rank.add_argument("--group", metavar="COL", help="items of one group count as one unit")
    rank.add_argument("--models", metavar="NAME", nargs="+", help="rank only these")
    rank.add_argument("--by", choices=("auto", "mean", "wins"), default="auto")
    way = rank.add_mutually_exclusive_group()
    for word, value in (("higher", True), ("lower", False)):
        way.add_argument(f"--{word}-is-better", dest="higher", action="store_const", const=value)
    rank.add_argument("--out", default="results")
    rank.set_defaults(run=_rank)


def _rank(arguments: Namespace) -> int:
    from fineness_lab.experiments.ranking.run import rank
    from fineness_lab.metrics.ranking import as_text

    names = ("model", "item", "score", "group", "models", "by", "out")
    options = {name: getattr(arguments, name) for name in names}
    found = rank(arguments.file, higher_is_better=arguments.higher, **options)
    assert found.record and found.record.folder
    print(f"{as_text(found, len(found.scores))}\nWrote {os.path.relpath(found.record.folder)}")
    return DONE
