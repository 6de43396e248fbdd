"""The settings of a ranking."""

from dataclasses import dataclass, field

from fineness_lab.engine.config import Config


@dataclass(frozen=True)
class RankingConfig(Config):
    """A long table has a `model` and a `score` column, and a wide one has neither.

    `item` has the columns that together name an item; with none, each row is one. `models` are
    those to rank; in a long table, none means all. `by` is "mean", "wins" or "auto". `measure` and
    `unit` are the words for a score and an item; `doubts` are notes on the scores.
    """

    model: str | None = None
    score: str | None = None
    item: list[str] = field(default_factory=list)
    group: str | None = None
    models: list[str] = field(default_factory=list)
    higher_is_better: bool = True
    by: str = "auto"
    measure: str = "score"
    unit: str = "item"
    doubts: list[str] = field(default_factory=list)
